//! Hidden folders for work in progress, which a kill doesn't leave behind for good.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use rowmill_sdk::{Lifetime, Result, Run, error};
use rowmill_sdk_os::{hide, is_at, try_lock};

use super::{
    pack_key,
    target::{if_exists, open_to_lock},
};

/// The file in the folder that its process keeps locked. It lists the adopted files, each with a NUL after it.
const HELD: &str = "held";

/// For each folder that the run has swept, the scratch folder that lasts as long as the run, if there is one.
type Swept = Mutex<HashMap<PathBuf, Option<Arc<Scratch>>>>;

/// A hidden folder that is deleted when this is dropped. On Unix only this user can open it.
///
/// If the process is killed, the next run that makes one in the same place deletes it.
pub struct Scratch {
    path: PathBuf,
    held: File,
    named: AtomicU64,
    _emptied: Emptied,
}

/// Removes the folder after `held` is closed. On some drives of Windows a deleted file stays until then.
struct Emptied(PathBuf);

impl Drop for Emptied {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}

impl Scratch {
    /// How the name of such a folder starts.
    pub const PREFIX: &str = ".rowmill-scratch-";

    /// Makes one in `folder`, which must exist.
    pub fn new(folder: &Path, run: &Run) -> Result<Self> {
        let scratch = Self::create(folder)?;
        // Once in a run is enough, and a loop would otherwise list a growing folder for each item.
        swept(run)?.lock()?.entry(folder.into()).or_insert_with(|| {
            scratch.sweep(folder);
            None
        });
        Ok(scratch)
    }

    /// The one in `folder` that lasts until the outermost job ends.
    pub fn of_run(folder: &Path, run: &Run) -> Result<Arc<Self>> {
        let swept = swept(run)?;
        let known = swept.lock()?.get(folder).cloned().flatten();
        // The job may have deleted the folder and made it again.
        if let Some(scratch) = known.filter(|scratch| scratch.path.exists()) {
            return Ok(scratch);
        }
        let scratch = Arc::new(Self::new(folder, run)?);
        let mut swept = swept.lock()?;
        let lasting = swept.entry(folder.into()).or_default();
        lasting.take_if(|other| !other.path.exists());
        Ok(lasting.get_or_insert(scratch).clone())
    }

    fn create(folder: &Path) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix(Self::PREFIX);
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        loop {
            let made = builder.tempdir_in(folder);
            let path =
                made.map_err(|cause| error!("nothing can be made in {}: {cause}", folder.display()))?.keep();
            // Where this fails, a kill leaves the folder for good.
            let _ = hide(&path);
            // Until it is held, another run may take it for a leftover.
            if let Some(scratch) = Self::hold(path)? {
                return Ok(scratch);
            }
        }
    }

    /// Takes the folder at `path`, unless a live process holds it or it has gone.
    fn hold(path: PathBuf) -> io::Result<Option<Self>> {
        let Some(held) = if_exists(open_to_lock(&path.join(HELD)))? else { return Ok(None) };
        let is_ours = try_lock(&held)? && is_at(&held, &path.join(HELD))?;
        Ok(is_ours.then(|| Self { _emptied: Emptied(path.clone()), path, held, named: 0.into() }))
    }

    /// Deletes this user's leftovers in `folder`. What can't be deleted is no reason to fail a job.
    fn sweep(&self, folder: &Path) {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let is_leftover = entry.file_name().to_string_lossy().starts_with(Self::PREFIX)
                && Some(&*entry.file_name()) != self.path.file_name()
                && entry.metadata().is_ok_and(|facts| facts.is_dir() && self.has_owner_of(&facts));
            if is_leftover {
                drop(Self::hold(entry.path()));
            }
        }
    }

    #[cfg(unix)]
    fn has_owner_of(&self, other: &fs::Metadata) -> bool {
        use std::os::unix::fs::MetadataExt;
        // A folder that came out of an archive or a copy is not private, and what it lists is not ours.
        other.mode() & 0o077 == 0 && self.held.metadata().is_ok_and(|held| held.uid() == other.uid())
    }

    /// A folder that came out of an archive is not hidden. It can't be made private here, since its files would stay so.
    #[cfg(windows)]
    fn has_owner_of(&self, other: &fs::Metadata) -> bool {
        const HIDDEN: u32 = 2;
        std::os::windows::fs::MetadataExt::file_attributes(other) & HIDDEN != 0
    }

    /// A path in the folder that has not been given before.
    pub fn new_path(&self) -> PathBuf {
        self.path.join(self.named.fetch_add(1, Relaxed).to_string())
    }

    /// Has the file `name`, which is beside this folder, deleted along with it.
    pub fn adopt(&self, name: &str) -> io::Result<()> {
        (&self.held).write_all(format!("{name}\0").as_bytes())
    }
}

fn swept(run: &Run) -> Result<Arc<Swept>> {
    run.shared(Lifetime::RootJob, &pack_key("the scratch folders"))
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let adopted = io::Seek::rewind(&mut self.held).and_then(|()| io::read_to_string(&self.held));
        let adopted = adopted.unwrap_or_default();
        let names = adopted.split_inclusive('\0').filter_map(|name| name.strip_suffix('\0'));
        for name in names.filter(|name| Path::new(name).file_name() == Some(name.as_ref())) {
            let path = self.path.with_file_name(name);
            // The job may have moved or deleted it.
            if let Err(error) = if_exists(fs::remove_file(&path)) {
                tracing::warn!("can't delete {}: {error}", path.display());
            }
        }
        let _ = fs::remove_dir_all(&self.path);
    }
}
