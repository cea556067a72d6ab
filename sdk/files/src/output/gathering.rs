//! Putting together the parts that tasks write: end to end in one file, or apart in a folder.
//!
//! Each attempt of a task writes a whole small file of its own, in a hidden folder beside the target. Only
//! one attempt of each task is taken, so a retry doubles nothing.

use std::{
    fs::{self, File},
    io::{self, Seek, SeekFrom},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use rowmill_sdk::{Result, Transaction, bail, error, spread::PartsRef};
use tempfile::TempDir;

use super::{
    Destination,
    body::{Body, Outlet},
    lock::Lock,
    target::{beside, if_exists, nearest_folder},
    transaction::Context,
};

const PART: &str = "part-";

pub(super) struct Gathering {
    folder: TempDir,
    parts: Option<PartsRef>,
    /// The bytes ahead of each part's rows.
    opening: u64,
}

impl Gathering {
    pub fn begin(to: &Destination, target: &Path, parts: Option<PartsRef>) -> Result<Self> {
        let (above, name) = (nearest_folder(target)?, beside(target, "parts-"));
        let folder = TempDir::with_prefix_in(name.file_name().unwrap_or_default(), above)
            .map_err(|cause| error!("no folder can be made in {}: {cause}", above.display()))?;
        #[cfg(unix)]
        {
            use std::os::unix::fs::PermissionsExt;
            // Tasks may run as another user. Whoever may write beside the target may write here, but can't list it.
            let writers = above.metadata()?.permissions().mode() & 0o022;
            fs::set_permissions(&folder, fs::Permissions::from_mode(0o700 | writers | writers >> 1))?;
        }
        parts.iter().try_for_each(|parts| parts.write_in(folder.path().into()))?;
        Ok(Self { folder, parts, opening: to.framing.opening.len() as u64 })
    }

    fn written(&self) -> Result<Vec<PathBuf>> {
        self.parts.as_ref().map_or(Ok(Vec::new()), PartsRef::written)
    }

    /// Moves the rows of each part to the end of `content`, and gives whether there were any.
    pub fn join(self, mut content: &File) -> Result<bool> {
        let mut bytes = 0;
        for path in self.written()? {
            let mut part = File::open(&path)?;
            part.seek(SeekFrom::Start(self.opening))?;
            bytes += io::copy(&mut part, &mut content)?;
            fs::remove_file(path)?;
        }
        Ok(bytes > 0)
    }
}

/// One part, as it is written.
pub(super) struct Part(pub Arc<Body>);

impl Part {
    pub fn create(to: &Destination, path: &Path) -> Result<Self> {
        let file = File::create_new(path).map_err(|cause| {
            error!("a task can't write its part: {cause}").help(
                "its folder must be at the same path on every machine, and let the executors' user write",
            )
        })?;
        let body = Body::new(to, Outlet::File(file));
        body.send(&to.framing.opening).map(|()| Self(body))
    }
}

/// A network drive may tell of a failed write only when the file is synced.
impl Transaction for Part {
    fn prepare(&self) -> Result<()> {
        self.0.end()?;
        Ok(self.0.file()?.sync_data()?)
    }

    fn commit(&self) -> Result<()> {
        Ok(())
    }

    fn abort(&self) -> Result<()> {
        Ok(())
    }
}

/// A folder of parts, which takes the place of the old one at the commit.
pub(super) struct Folder {
    destination: Destination,
    path: PathBuf,
    context: Context,
    /// For the rows that come to this process.
    pub own: Part,
    gathering: Gathering,
    lock: Mutex<Option<Lock>>,
}

impl Folder {
    pub fn open(to: Destination, path: PathBuf, context: Context, parts: Option<PartsRef>) -> Result<Self> {
        let gathering = Gathering::begin(&to, &path, parts)?;
        let own = Part::create(&to, &gathering.folder.path().join("own"))?;
        let folder = Self { destination: to, path, context, gathering, own, lock: Mutex::default() };
        folder.kept().map(|_| folder)
    }

    fn staged(&self, name: &str) -> PathBuf {
        self.gathering.folder.path().join(name)
    }

    /// The old parts that stay. It fails if the target is anything but a folder of parts.
    fn kept(&self) -> Result<Vec<PathBuf>> {
        if self.path.is_file() {
            return Err(error!("it is a file, and not a folder of parts")
                .help("move it away, or write to another name"));
        }
        let Some(entries) = if_exists(self.path.read_dir())? else { return Ok(Vec::new()) };
        let mut old: Vec<_> = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
        let is_part = |path: &&PathBuf| {
            path.is_file() && path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PART))
        };
        if let Some(other) = old.iter().find(|path| !is_part(path)) {
            bail!("it holds {}, which is not a part", other.display());
        }
        old.sort();
        let earlier = self.context.ledger.entry_of(&self.path)?;
        self.destination.check_loses_nothing(earlier.as_ref(), None, &self.context.run)?;
        Ok(if self.destination.adds(earlier.as_ref())? { old } else { Vec::new() })
    }

    fn stage(&self) -> Result<()> {
        self.own.0.end()?;
        let (target, new) = (&self.path, self.staged("new"));
        fs::create_dir_all(target.parent().unwrap_or(target))?;
        *self.lock.lock()? = Some(Lock::take(target, &self.context)?);
        fs::create_dir(&new)?;
        if let Some(old) = if_exists(target.metadata())? {
            fs::set_permissions(&new, old.permissions())?;
        }

        // The extensions, such as `.csv.gz`, tell a reader what a part holds.
        let name = target.file_name().unwrap_or_default().to_string_lossy();
        let extensions = name.find('.').map_or("", |dot| &name[dot..]);
        let mut names = (0..).map(|number| format!("{PART}{number:06}{extensions}"));
        let kept = self.kept()?;
        for (part, name) in kept.iter().zip(&mut names) {
            fs::hard_link(part, new.join(name))?;
        }
        let mut parts = Vec::new();
        for part in [self.staged("own")].into_iter().chain(self.gathering.written()?) {
            parts.extend((part.metadata()?.len() > self.gathering.opening).then_some(part));
        }
        if parts.is_empty() && self.destination.leaves_old(target, &self.context)? {
            return Ok(fs::remove_dir_all(new)?);
        }
        if parts.is_empty() && kept.is_empty() && !self.own.0.is_discarded() {
            parts.push(self.staged("own"));
        }
        for (part, name) in parts.iter().zip(names) {
            // Windows can't rename a folder in which a file is open, as this process's part is.
            match cfg!(windows) && *part == self.staged("own") {
                true => fs::copy(part, new.join(&name)).map(drop)?,
                false => fs::rename(part, new.join(&name))?,
            }
            self.context.syncs.sync_later(&target.join(name))?;
        }
        target.ancestors().take(2).try_for_each(|folder| self.context.syncs.sync_later(folder))
    }

    fn swap(&self) -> Result<()> {
        if !self.staged("new").exists() {
            return self.release();
        }
        let had_old = if_exists(fs::rename(&self.path, self.staged("old")))?.is_some();
        fs::rename(self.staged("new"), &self.path).or_else(|cause| {
            had_old.then(|| fs::rename(self.staged("old"), &self.path)).transpose().and(Err(cause))
        })?;
        if self.context.ledger.entry_of(&self.path)?.is_none() {
            self.destination.note_first_commit(&self.context.run)?;
        }
        self.context.ledger.note_file(&self.path, self.destination.entry())?;
        self.destination.note_lasting(&self.context.run)?;
        self.release()
    }

    fn release(&self) -> Result<()> {
        self.lock.lock()?.take().map_or(Ok(()), Lock::release)?;
        // On Windows the open part may keep it, until both are dropped.
        match if_exists(fs::remove_dir_all(&self.gathering.folder)) {
            Err(error) if !cfg!(windows) => Err(error.into()),
            _ => Ok(()),
        }
    }
}

impl Transaction for Folder {
    fn prepare(&self) -> Result<()> {
        self.stage().map_err(|error| self.destination.failed(error))
    }

    fn commit(&self) -> Result<()> {
        self.swap().map_err(|error| self.destination.failed(error))
    }

    fn abort(&self) -> Result<()> {
        self.context.run.undo_rows(None)?;
        self.release().map_err(|error| self.destination.failed(error))
    }
}
