//! Telling whether a job has changed in what a failed run has done.

use std::path::PathBuf;

use rowmill_sdk::{
    Result, bail,
    secrets::{is_secret_name, without_passwords},
};
use serde::{Deserialize, Serialize};

use super::hash;
use crate::{
    document::{Content, Item},
    job::{Component, JobFile, context::Flavour},
    run::{Frame, Session, state::names_in},
};

/// A subjob that has committed.
#[derive(Serialize, Deserialize)]
pub struct Definition {
    job: PathBuf,
    /// The named context that its job ran with.
    context: String,
    /// Each of its components, with a digest.
    components: Vec<(String, u64)>,
}

impl Definition {
    pub fn of(frame: &Frame, subjob: usize, salt: u64) -> Self {
        let file = &frame.job.file;
        let context = frame.run.info.context_name.clone();
        let components = frame.job.graph.subjobs[subjob].components.iter().map(|&id| frame.job.component(id));
        let with_digest =
            |component: &Component| (component.name.clone(), digest(file, &context, component, salt));
        let components = components.map(with_digest).collect();
        Self {
            job: std::path::absolute(&file.path).unwrap_or_else(|_| file.path.clone()),
            context,
            components,
        }
    }

    pub fn check(&self, session: &Session, salt: u64) -> Result<()> {
        let job = self.job.display();
        // The session would keep the job under this spelling of its path, which then shows in the job's variables.
        let now = JobFile::read(&self.job, None, &session.packs, &session.console.secrets);
        let Ok(now) = now else { bail!("{job} can't be read any more") };
        for (name, then) in &self.components {
            match now.components.get(name) {
                None => bail!("`{name}` has committed, and is no longer in {job}"),
                Some(component) if digest(&now, &self.context, component, salt) != *then => {
                    bail!("`{name}` has committed, and has been changed since, in {job}")
                }
                Some(_) => {}
            }
        }
        Ok(())
    }
}

/// A digest of all that decides what a component does: its type and settings, the schemas and the context defaults
/// that they name, and where its rows come from and go. Triggers, retries and passwords may change.
fn digest(file: &JobFile, context: &str, component: &Component, salt: u64) -> u64 {
    let written = component.written.table().ok();
    let mut items: Vec<&Item> = vec![&component.settings];
    items.extend(["type", "input", "enabled"].iter().filter_map(|key| written?.get(*key)));
    for (_, text) in component.settings.texts() {
        items.extend(file.schemas.get(text));
        for name in names_in(text) {
            let declared = file.context.get(name).filter(|declared| declared.flavour != Flavour::Secret);
            let Some(declared) = declared.filter(|_| !is_secret_name(name)) else { continue };
            let of_context = file.named_contexts.get(context).and_then(|values| values.get(name));
            items.extend(of_context.or(declared.value.as_ref()));
        }
    }
    let readers: Vec<_> = file.readers_of(component).map(|reader| &reader.name).collect();
    hash((salt, items.into_iter().map(hash_item).collect::<Vec<_>>(), readers))
}

pub fn hash_item(item: &Item) -> u64 {
    match &item.content {
        Content::Text(text) => hash(without_passwords(text)),
        Content::Scalar(value) => hash(value.to_string()),
        Content::List(items) => hash(items.iter().map(hash_item).collect::<Vec<_>>()),
        Content::Table(table) => {
            let kept = table.iter().filter(|(key, _)| !is_secret_name(key));
            hash(kept.map(|(key, item)| (key, hash_item(item))).collect::<Vec<_>>())
        }
    }
}
