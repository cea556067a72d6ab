//! Files that arrive or change on a server during the run, and that must not be taken away unread.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
};

use rowmill_sdk::{Lifetime, prelude::*, tracing};

use super::{
    connection::Site,
    session::{Session, join},
};
use crate::remote::{Link, Notes, Store, Versions};

/// What a run knows of one folder.
pub struct Arrivals {
    folder: Arc<Mutex<Folder>>,
    notes: Notes,
    directory: String,
    versions: Versions,
}

#[derive(Default)]
struct Folder {
    /// The component that has first listed it. A later one may list the files only to put them away.
    lister: Option<String>,
    known: HashSet<String>,
}

impl Arrivals {
    pub fn of(link: &Link<Site>, directory: &str, run: &Run) -> Result<Self> {
        let server = link.server(run)?.name();
        let key = format!("ftp/folder {server} {}", plain(directory));
        let folder = run.shared::<Mutex<Folder>>(Lifetime::RootJob, &key)?;
        let notes = Notes { place: key, run: run.clone() };
        if let lister @ None = &mut folder.lock()?.lister {
            *lister = notes.lister("")?;
        }
        Ok(Self { folder, notes, directory: directory.into(), versions: Versions::of(&server, run)? })
    }

    pub fn note_listing(&self, names: Vec<String>, run: &Run) -> Result<()> {
        let component = format!("{} {}", run.job()?.name, run.component()?);
        if *self.folder.lock()?.lister.get_or_insert_with(|| component.clone()) != component {
            return Ok(());
        }
        self.notes.remember_lister("", &component)?;
        self.note_known(names)
    }

    /// Comes before the file `name` is downloaded.
    pub fn note_download(&self, name: &str, session: &mut Session) -> Result<()> {
        let path = join(&self.directory, name);
        self.versions.note(&plain(&path), version(&path, session)?)?;
        self.note_known([name.to_owned()])
    }

    /// Records a file that the run puts there itself.
    pub fn note_own(&self, name: &str) -> Result<()> {
        self.versions.note(&plain(&join(&self.directory, name)), None)?;
        self.note_known([name.to_owned()])
    }

    fn note_known(&self, names: impl IntoIterator<Item = String>) -> Result<()> {
        let known = &mut self.folder.lock()?.known;
        let mut new = names.into_iter().filter(|name| known.insert(name.clone()));
        new.try_for_each(|name| self.notes.remember_known(&name))
    }

    /// Whether the file `name` must not be moved or deleted, because the run has not seen it as it is now.
    pub fn must_stay(&self, name: &str, session: &mut Session) -> Result<bool> {
        let folder = self.folder.lock()?;
        if folder.lister.is_some() && !folder.known.contains(name) && !self.notes.is_known(name)? {
            tracing::warn!("{name} arrived on the server after the run had listed its input, so it stays");
            return Ok(true);
        }
        drop(folder);
        let path = join(&self.directory, name);
        self.versions.must_stay(&plain(&path), || version(&path, session))
    }
}

/// A path from the root may name what one from the user's home does.
fn plain(path: &str) -> String {
    Vec::from_iter(path.split('/').filter(|part| !["", "."].contains(part))).join("/")
}

fn version(path: &str, session: &mut Session) -> Result<Option<String>> {
    let facts = session.facts(path).context(|| format!("can't look at {path}"))?;
    Ok(facts.map(|facts| format!("{:?} {:?}", facts.size, facts.modified)))
}
