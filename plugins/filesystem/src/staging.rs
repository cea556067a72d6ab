//! Many files that appear in a folder together, when their subjob succeeds.

use std::{
    collections::{BTreeSet, HashSet},
    fs, io,
    path::{Path, PathBuf},
    sync::Mutex,
};

use rowmill_sdk::{Lifetime, Transaction, TransactionRef, prelude::*};
use rowmill_sdk_files::{Scratch, WrittenFiles, check_removable, real_place};

use crate::{compare, paths};

/// What to do about a file that is already there.
#[settings]
pub enum IfExists {
    /// Replaces it.
    Replace,
    /// Keeps it, and leaves the new one out.
    Skip,
    /// Fails the job.
    Fail,
}

/// Files wait in a hidden folder inside their target, from where each is taken to its place.
pub struct Staging {
    target: PathBuf,
    if_exists: Option<IfExists>,
    is_move: bool,
    run: Run,
    written: WrittenFiles,
    waiting: Scratch,
    folders: Vec<PathBuf>,
    /// By where each goes.
    files: IndexMap<PathBuf, Waiting>,
    /// The places of `files`, as the system tells them apart.
    names: HashSet<String>,
    /// What is deleted once they are all in place, each with the place of its copy.
    moved: Vec<(PathBuf, PathBuf)>,
}

struct Waiting {
    path: PathBuf,
    /// Whether another file had its place when it was added.
    replaces: bool,
    /// Whether a failure may leave it as the only copy of rows that are yet to be loaded.
    is_protected: bool,
}

impl Staging {
    pub fn new(target: &Path, if_exists: Option<IfExists>, is_move: bool, run: &Run) -> Result<Self> {
        let open = || -> Result<_> {
            fs::create_dir_all(target)?;
            let target = target.real_path()?;
            Ok((Scratch::new(&target, run)?, target))
        };
        let (waiting, target) = open().context(|| format!("can't write in {}", target.display()))?;
        Ok(Self {
            target,
            if_exists,
            is_move,
            run: run.clone(),
            written: WrittenFiles::of(run)?,
            waiting,
            folders: Vec::new(),
            files: IndexMap::new(),
            names: HashSet::new(),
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
        rowmill_sdk_text::check_file_names(&inner.to_string_lossy())?;
        let place = self.target.join(inner);
        let existing = place.ancestors().skip(1).find_map(|folder| folder.real_path().ok());
        if inner != Path::new("") && !existing.is_some_and(|folder| folder.starts_with(&self.target)) {
            bail!("{} would be outside {}", inner.display(), self.target.display());
        }
        Ok(place)
    }

    pub fn add_folder(&mut self, inner: &Path) -> Result<()> {
        self.folders.push(self.place(inner)?);
        Ok(())
    }

    /// Has `make` make the file `inner` from `source`, at the path that it is given. Says whether it was wanted.
    pub fn add_file(
        &mut self,
        inner: &Path,
        source: &Path,
        make: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<bool> {
        let place = self.place(inner)?;
        let name = rowmill_sdk_os::path_key(&place.to_string_lossy());
        if !self.names.insert(name.clone()) {
            bail!("two files would both be {}", place.display());
        }
        let replaces = is_taken(&place)?;
        let path = self.waiting.new_path();
        // With no `if_exists`, the answer depends on the bytes and on what else moves.
        if replaces && self.if_exists.is_some() && !self.may_replace(&place, &path)? {
            self.names.remove(&name);
            return Ok(false);
        }
        make(&path).context(|| inner.display())?;
        self.written.note_copy(&place, source, &self.run)?;
        // What is moved after it was read has been put away.
        let is_protected =
            if self.is_move { !self.written.has_read(source)? } else { self.if_exists.is_none() };
        self.files.insert(place, Waiting { path, replaces, is_protected });
        Ok(true)
    }

    /// Has the commit delete `source`, whose copy is `inner`.
    pub fn add_moved(&mut self, source: PathBuf, inner: &Path) {
        self.moved.push((source, self.target.join(inner)));
    }

    /// Whether the file `new` takes the place of the one at `place`, or is left out. It fails if neither is right.
    fn may_replace(&self, place: &Path, new: &Path) -> Result<bool> {
        let shown = place.display();
        let problem = match (self.if_exists, self.written.writer(place)?) {
            (Some(IfExists::Replace), _) => return Ok(true),
            (Some(IfExists::Skip), _) => return Ok(false),
            (Some(IfExists::Fail), _) => bail!("{shown} is there already"),
            (None, Some(writer)) => error!("{writer} has written {shown} in this run"),
            (None, None) if self.is_move => error!("{shown} is there already, with other contents"),
            (None, None) => {
                return self.written.check_replaces(place, new, &self.run).context(|| shown).map(|()| true);
            }
        };
        // Nothing is lost then, and a move that was killed before it deleted its source can be run again.
        if place.is_file() && compare::are_identical([place, new], false, &self.run)? {
            return Ok(true);
        }
        Err(problem
            .help("give each file a name of its own; `if_exists = \"replace\"` would lose the old one"))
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

    pub fn enlist(self) -> Result<()> {
        self.check_folders()?;
        let leaving: HashSet<_> = self.moved.iter().filter_map(|(source, _)| real_place(source)).collect();
        for (place, file) in
            self.files.iter().filter(|(place, file)| file.replaces && !leaving.contains(*place))
        {
            self.may_replace(place, &file.path)?;
        }
        self.run.clone().enlist(Lifetime::Subjob, TransactionRef::new(Enlisted(Mutex::new(Some(self)))))
    }

    /// Whether one of the new files takes the place of `source`, as when a folder's contents move up.
    fn has_replaced(&self, source: &Path) -> bool {
        real_place(source).is_some_and(|place| self.files.contains_key(&place))
    }

    /// Takes a file to its place, and gives whether it was wanted there.
    fn put(&self, place: &Path, file: &Waiting) -> Result<bool> {
        fs::create_dir_all(paths::folder(place))?;
        // Unlike a rename, a link fails if another run or another item of a loop has taken the name since.
        let linked = (!file.replaces).then(|| fs::hard_link(&file.path, place));
        match linked {
            Some(Ok(())) => {}
            Some(Err(error))
                if error.kind() == io::ErrorKind::AlreadyExists
                    && !self.may_replace(place, &file.path)? =>
            {
                return Ok(false);
            }
            _ => rowmill_sdk_os::rename(&file.path, place)?,
        }
        if file.is_protected {
            self.written.protect_copy(place, &self.run)?;
        }
        self.written.note(place).map(|()| true)
    }

    /// Has the names of the copies reach their disk, if the sources are about to go from another. A power cut
    /// could otherwise take both.
    #[cfg(unix)]
    fn sync_copies(&self) {
        let device = |path: &Path| {
            path.symlink_metadata().map(|facts| std::os::unix::fs::MetadataExt::dev(&facts)).ok()
        };
        let crossing = self.moved.iter().filter(|(source, place)| device(source) != device(place));
        let folders: BTreeSet<_> = crossing.map(|(_, place)| paths::folder(place)).collect();
        // Some drives can't sync a folder, and a folder may let files be written and not listed.
        folders
            .into_iter()
            .for_each(|folder| drop(fs::File::open(folder).and_then(|folder| folder.sync_all())));
    }

    /// Fails before any file has moved, if another program holds one that the commit would replace or delete.
    fn prepare(&self) -> Result<()> {
        for (place, _) in self.files.iter().filter(|(_, file)| file.replaces) {
            check_removable(place).context(|| format!("can't write {}", place.display()))?;
        }
        let mut sources = self.moved.iter().map(|(source, _)| source);
        sources.try_for_each(|source| {
            check_removable(source).context(|| format!("can't move {}", source.display()))
        })
    }

    fn commit(self) -> Result<()> {
        self.folders.iter().try_for_each(|folder| fs::create_dir_all(folder).context(|| folder.display()))?;
        let mut left_out = HashSet::new();
        for (place, file) in &self.files {
            if !self.put(place, file).context(|| format!("can't write {}", place.display()))? {
                left_out.insert(place);
            }
        }
        if let Some((source, _)) = self.moved.first() {
            self.run.note_lasting(format!("{} is moved to {}", source.display(), self.target.display()))?;
        }
        #[cfg(unix)]
        self.sync_copies();
        // A folder comes before what it holds, and stays if a file in it was left out.
        let arrived = self.moved.iter().rev().filter(|(_, place)| !left_out.contains(place));
        for (source, _) in arrived.filter(|(source, _)| !self.has_replaced(source)) {
            self.written.note_taken(source, &self.run)?;
            match source.is_dir() && !source.is_symlink() {
                true => drop(fs::remove_dir(source)),
                false => rowmill_sdk_os::remove_file(source)
                    .context(|| format!("can't remove {}", source.display()))?,
            }
        }
        Ok(())
    }
}

/// Whether a file has the name `place`. It fails if a folder has.
fn is_taken(place: &Path) -> Result<bool> {
    match place.symlink_metadata() {
        Ok(existing) if existing.is_dir() => bail!("{} is a folder", place.display()),
        found => Ok(found.is_ok()),
    }
}

struct Enlisted(Mutex<Option<Staging>>);

impl Transaction for Enlisted {
    fn prepare(&self) -> Result<()> {
        self.0.lock()?.as_ref().map_or(Ok(()), Staging::prepare)
    }

    fn commit(&self) -> Result<()> {
        self.0.lock()?.take().map_or(Ok(()), Staging::commit)
    }

    fn abort(&self) -> Result<()> {
        self.0.lock()?.take();
        Ok(())
    }
}
