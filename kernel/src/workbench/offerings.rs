//! What the packs say of themselves.

use std::path::Path;

use rowmill_sdk::{Descriptor, Error, Result};
use rowmill_sdk_host::workbench::Offering;

use crate::{job::Definition, packs::Packs, problem::Problem};

/// The plain name and the descriptor of the component type `written`.
pub fn describe(packs: &Packs, written: &str) -> Result<(String, Descriptor)> {
    let Some(path) = packs.definition(written, Path::new(""))? else {
        return packs.component(written).map(|kind| (kind.name.clone(), kind.descriptor.clone()));
    };
    let definition = Definition::read(&path, None, packs).map_err(|problems| {
        Error::all(problems.into_iter().map(Problem::into_error)).expect_err("a failure has a problem")
    })?;
    Ok((definition.kind.clone(), definition.into_descriptor()))
}

/// What each pack offers. One that can't be loaded is left out with a warning.
pub fn offerings(packs: &Packs) -> Vec<Offering> {
    let manifests = packs.iter().map(|pack| &pack.manifest);
    let offering =
        manifests.filter(|manifest| !manifest.components.is_empty() || !manifest.functions.is_empty());
    let described = offering.map(|manifest| {
        let in_pack = |name: &String| format!("{}:{name}", manifest.name);
        let component = |name: &String| describe(packs, &in_pack(name));
        Ok(Offering {
            pack: manifest.name.clone(),
            version: manifest.version.clone(),
            components: manifest.components.iter().map(component).collect::<Result<_>>()?,
            functions: manifest
                .functions
                .iter()
                .filter_map(|name| packs.function(&in_pack(name), &Default::default()).ok()?)
                .collect(),
        })
    });
    described
        .filter_map(|offering: Result<_>| offering.inspect_err(|error| tracing::warn!("{error}")).ok())
        .collect()
}
