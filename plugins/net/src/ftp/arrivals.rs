//! Files that arrive on a server after the run has listed their folder, and that must not be taken away unread.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
};

use rowmill_sdk::{Lifetime, prelude::*, tracing};

use super::connection::Site;
use crate::remote::Link;

/// What a run knows of one folder.
pub struct Arrivals(Arc<Mutex<Folder>>);

#[derive(Default)]
struct Folder {
    /// The component that has first listed it. A later one may list the files only to put them away.
    lister: Option<String>,
    known: HashSet<String>,
}

impl Arrivals {
    pub fn of(link: &Link<Site>, directory: &str, run: &Run) -> Result<Self> {
        // A path from the root may name the folder that one from the user's home does.
        let parts = Vec::from_iter(directory.split('/').filter(|part| !["", "."].contains(part)));
        let key = format!("ftp/folder {} {}", link.server(run)?.name(), parts.join("/"));
        run.shared(Lifetime::RootJob, &key).map(Self)
    }

    pub fn note_listing(&self, names: Vec<String>, run: &Run) -> Result<()> {
        let (mut folder, component) = (self.0.lock()?, format!("{} {}", run.job()?.name, run.component()?));
        if *folder.lister.get_or_insert_with(|| component.clone()) == component {
            folder.known.extend(names);
        }
        Ok(())
    }

    /// Records files that the run has downloaded, or has put there itself.
    pub fn note_known(&self, names: impl IntoIterator<Item = String>) -> Result<()> {
        self.0.lock()?.known.extend(names);
        Ok(())
    }

    /// Those of `names` that may be moved or deleted.
    pub fn without_late(&self, mut names: Vec<String>) -> Result<Vec<String>> {
        let folder = self.0.lock()?;
        names.retain(|name| {
            let is_late = folder.lister.is_some() && !folder.known.contains(name);
            if is_late {
                tracing::warn!(
                    "{name} arrived on the server after the run had listed its input, so it stays"
                );
            }
            !is_late
        });
        Ok(names)
    }
}
