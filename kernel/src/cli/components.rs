//! `rowmill components`. The kernel gathers what the packs say of themselves, and a pack lays it out.

use rowmill::{job::Common, packs::Packs, settings, workbench};
use rowmill_sdk::Result;
use rowmill_sdk_host::workbench::Offering;

use super::Cli;

#[derive(clap::Args)]
pub struct Arguments {
    /// The component or function to show, as a page of Markdown
    #[arg(value_name = "TYPE")]
    component: Option<String>,
    /// List them as Markdown, with a link to each one's page
    #[arg(long, conflicts_with = "component")]
    index: bool,
    /// Print the JSON Schema of a job, with which an editor completes and checks it
    #[arg(long, conflicts_with_all = ["component", "index"])]
    json_schema: bool,
}

impl Cli {
    pub fn components(&self, arguments: &Arguments) -> u8 {
        match text(arguments, &self.packs) {
            Ok(text) => self.status(self.console.print(text.as_bytes()).map(|()| 0)),
            Err(error) => self.invalid(&[error.into()]),
        }
    }
}

fn text(arguments: &Arguments, packs: &Packs) -> Result<String> {
    let presenter = workbench::presenter(packs, "components")?;
    let common = Common::schema().clone();
    match &arguments.component {
        Some(name) => presenter.reference_page(one_offering(packs, name)?, common),
        None if arguments.json_schema => {
            let named = offerings(packs).into_iter().flat_map(|Offering { pack, components, .. }| {
                components.into_iter().map(move |(name, descriptor)| (format!("{pack}:{name}"), descriptor))
            });
            presenter.job_schema(named.collect(), common, settings::COLUMN.clone())
        }
        None => presenter.reference_list(offerings(packs), arguments.index),
    }
}

/// The component, or else the function, that a job would mean by `name`.
fn one_offering(packs: &Packs, name: &str) -> Result<Offering> {
    let mut offering = Offering::default();
    match packs.component(name) {
        Ok(kind) => {
            offering.pack.clone_from(&kind.pack_name);
            offering.components.push((kind.name.clone(), kind.descriptor.clone()));
        }
        Err(error) => offering.functions.push(packs.function(name)?.ok_or(error)?),
    }
    Ok(offering)
}

/// What each pack offers. One that can't be loaded is left out with a warning.
fn offerings(packs: &Packs) -> Vec<Offering> {
    let manifests = packs.iter().map(|pack| &pack.manifest);
    let offering =
        manifests.filter(|manifest| !manifest.components.is_empty() || !manifest.functions.is_empty());
    let described = offering.map(|manifest| {
        let in_pack = |name: &String| format!("{}:{name}", manifest.name);
        let component =
            |name: &String| Ok((name.clone(), packs.component(&in_pack(name))?.descriptor.clone()));
        Ok(Offering {
            pack: manifest.name.clone(),
            version: manifest.version.clone(),
            components: manifest.components.iter().map(component).collect::<Result<_>>()?,
            functions: manifest
                .functions
                .iter()
                .filter_map(|name| packs.function(&in_pack(name)).ok()?)
                .collect(),
        })
    });
    described
        .filter_map(|offering: Result<_>| offering.inspect_err(|error| tracing::warn!("{error}")).ok())
        .collect()
}
