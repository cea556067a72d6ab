//! Files that arrive on a server after the run has listed their folder, and that must not be taken away unread.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
};

use rowmill_sdk::{Lifetime, prelude::*, tracing};

use super::connection::Site;
use crate::remote::{Link, Notes};

/// What a run knows of one folder.
pub struct Arrivals {
    folder: Arc<Mutex<Folder>>,
    notes: Notes,
}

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
        let folder = run.shared::<Mutex<Folder>>(Lifetime::RootJob, &key)?;
        let notes = Notes { place: key, run: run.clone() };
        if let lister @ None = &mut folder.lock()?.lister {
            *lister = notes.lister("")?;
        }
        Ok(Self { folder, notes })
    }

    pub fn note_listing(&self, names: Vec<String>, run: &Run) -> Result<()> {
        let component = format!("{} {}", run.job()?.name, run.component()?);
        if *self.folder.lock()?.lister.get_or_insert_with(|| component.clone()) != component {
            return Ok(());
        }
        self.notes.remember_lister("", &component)?;
        self.note_known(names)
    }

    /// Records files that the run has downloaded, or has put there itself.
    pub fn note_known(&self, names: impl IntoIterator<Item = String>) -> Result<()> {
        let known = &mut self.folder.lock()?.known;
        let mut new = names.into_iter().filter(|name| known.insert(name.clone()));
        new.try_for_each(|name| self.notes.remember_known(&name))
    }

    /// Those of `names` that may be moved or deleted.
    pub fn without_late(&self, names: Vec<String>) -> Result<Vec<String>> {
        let (folder, mut taken) = (self.folder.lock()?, Vec::new());
        for name in names {
            if folder.lister.is_none() || folder.known.contains(&name) || self.notes.is_known(&name)? {
                taken.push(name);
            } else {
                tracing::warn!(
                    "{name} arrived on the server after the run had listed its input, so it stays"
                );
            }
        }
        Ok(taken)
    }
}
