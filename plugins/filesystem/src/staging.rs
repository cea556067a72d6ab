//! Many files that appear in a folder together, when their subjob succeeds.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    sync::Mutex,
};

use rowmill_sdk::{Lifetime, Transaction, TransactionRef, prelude::*};
use tempfile::TempDir;

/// How the name of a staging folder starts.
pub const PREFIX: &str = ".rowmill-";

/// What to do about a file that is already there.
#[settings]
#[derive(Default)]
pub enum IfExists {
    /// Replaces it.
    #[default]
    Replace,
    /// Keeps it, and leaves the new one out.
    Skip,
    /// Fails the job.
    Fail,
}

/// Files wait in a hidden folder inside their target, from where a rename takes each to its place.
pub struct Staging {
    target: PathBuf,
    if_exists: IfExists,
    waiting: TempDir,
    folders: Vec<PathBuf>,
    /// Where each file goes, and where it waits.
    files: IndexMap<PathBuf, PathBuf>,
    /// What is deleted once they are all in place.
    pub moved: Vec<PathBuf>,
}

impl Staging {
    pub fn new(target: &Path, if_exists: IfExists) -> Result<Self> {
        let open = || -> Result<_> {
            fs::create_dir_all(target)?;
            Ok((target.canonicalize()?, tempfile::Builder::new().prefix(PREFIX).tempdir_in(target)?))
        };
        let (target, waiting) = open().context(|| format!("can't write in {}", target.display()))?;
        Ok(Self {
            target,
            if_exists,
            waiting,
            folders: Vec::new(),
            files: IndexMap::new(),
            moved: Vec::new(),
        })
    }

    pub fn target(&self) -> &Path {
        &self.target
    }

    pub fn file_count(&self) -> usize {
        self.files.len()
    }

    /// Where `inner` will be, unless a link that is in the target already would lead it outside.
    fn place(&self, inner: &Path) -> Result<PathBuf> {
        let place = self.target.join(inner);
        let existing = place.ancestors().skip(1).find_map(|folder| folder.canonicalize().ok());
        if inner != Path::new("") && !existing.is_some_and(|folder| folder.starts_with(&self.target)) {
            bail!("{} would be outside {}", inner.display(), self.target.display());
        }
        Ok(place)
    }

    pub fn add_folder(&mut self, inner: &Path) -> Result<()> {
        self.folders.push(self.place(inner)?);
        Ok(())
    }

    /// Has `make` make the file `inner` at the path that it is given. Says whether it was wanted.
    pub fn add_file(&mut self, inner: &Path, make: impl FnOnce(&Path) -> Result<()>) -> Result<bool> {
        let place = self.place(inner)?;
        match (place.symlink_metadata(), self.if_exists) {
            _ if self.files.contains_key(&place) => bail!("two files would both be {}", place.display()),
            (Ok(existing), _) if existing.is_dir() => bail!("{} is a folder", place.display()),
            (Ok(_), IfExists::Fail) => bail!("{} is there already", place.display()),
            (Ok(_), IfExists::Skip) => return Ok(false),
            _ => {}
        }
        let waiting = self.waiting.path().join(self.files.len().to_string());
        make(&waiting).context(|| inner.display())?;
        self.files.insert(place, waiting);
        Ok(true)
    }

    /// Refuses a file where a folder has to be, which would stop the commit half way.
    fn check_folders(&self) -> Result<()> {
        let parents = self.files.keys().filter_map(|place| place.parent());
        let folders = self.folders.iter().map(PathBuf::as_path).chain(parents);
        let needed: BTreeSet<&Path> = folders.flat_map(Path::ancestors).collect();
        for folder in needed {
            if self.files.contains_key(folder) || folder.is_file() {
                bail!("{} would be both a file and a folder", folder.display());
            }
        }
        Ok(())
    }

    pub fn enlist(self, run: &Run) -> Result<()> {
        self.check_folders()?;
        run.enlist(Lifetime::Subjob, TransactionRef::new(Enlisted(Mutex::new(Some(self)))))
    }

    /// Whether one of the new files takes the place of `source`, as when a folder's contents move up.
    fn has_replaced(&self, source: &Path) -> bool {
        let folder = crate::paths::folder(source).canonicalize().ok();
        folder
            .zip(source.file_name())
            .is_some_and(|(folder, name)| self.files.contains_key(&folder.join(name)))
    }

    fn commit(self) -> Result<()> {
        self.folders.iter().try_for_each(|folder| fs::create_dir_all(folder).context(|| folder.display()))?;
        for (place, waiting) in &self.files {
            let put =
                || fs::create_dir_all(crate::paths::folder(place)).and_then(|()| fs::rename(waiting, place));
            put().context(|| format!("can't write {}", place.display()))?;
        }
        // A folder comes before what it holds, and stays if a file in it was left out.
        for source in self.moved.iter().rev().filter(|source| !self.has_replaced(source)) {
            match source.is_dir() && !source.is_symlink() {
                true => drop(fs::remove_dir(source)),
                false => fs::remove_file(source).context(|| format!("can't remove {}", source.display()))?,
            }
        }
        Ok(())
    }
}

struct Enlisted(Mutex<Option<Staging>>);

impl Transaction for Enlisted {
    fn prepare(&self) -> Result<()> {
        Ok(())
    }

    fn commit(&self) -> Result<()> {
        self.0.lock()?.take().map_or(Ok(()), Staging::commit)
    }

    fn abort(&self) -> Result<()> {
        self.0.lock()?.take();
        Ok(())
    }
}
