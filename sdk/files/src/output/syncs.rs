//! What a run has written that has yet to reach the disk.

use std::{
    collections::{BTreeSet, HashSet},
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
};

use rowmill_sdk::{Context, Lifetime, Result, Run, Transaction, TransactionRef};

use super::{
    pack_key,
    target::{if_exists, nearest_folder},
};

/// How many waits for the disk a run can afford without anyone noticing.
const FEW: usize = 16;

#[derive(Default)]
pub(super) struct Syncs {
    enlisted: AtomicBool,
    early_syncs: AtomicUsize,
    /// Files and folders. They are synced when the run ends, which is before its state is stored.
    unsynced: Mutex<BTreeSet<PathBuf>>,
}

impl Syncs {
    pub fn of(run: &Run) -> Result<Arc<Self>> {
        let syncs = run.shared::<Self>(Lifetime::RootJob, &pack_key("the files to sync"))?;
        if !syncs.enlisted.swap(true, Relaxed) {
            run.enlist(Lifetime::RootJob, TransactionRef::sharing(syncs.clone()))?;
        }
        Ok(syncs)
    }

    /// Whether a change of `size` bytes to an existing file should reach the disk before it shows,
    /// so that even a power cut leaves the old file or the new one. A loop of small changes would
    /// spend all its time on that.
    pub fn affords_sync(&self, size: u64) -> bool {
        size >= 1 << 20 || self.early_syncs.fetch_add(1, Relaxed) < FEW
    }

    pub fn sync_later(&self, path: &Path) -> Result<()> {
        self.unsynced.lock()?.insert(path.into());
        Ok(())
    }

    /// Makes the folders above `path` that are missing.
    pub fn create_folders(&self, path: &Path) -> Result<()> {
        let nearest = nearest_folder(path)?;
        for folder in path.ancestors().skip(1) {
            self.sync_later(folder)?;
            if folder == nearest {
                break;
            }
            std::fs::create_dir_all(folder)?;
        }
        Ok(())
    }

    fn sync(&self) -> Result<()> {
        // A catcher of the job's end writes after this.
        self.enlisted.store(false, Relaxed);
        let paths = std::mem::take(&mut *self.unsynced.lock()?);
        let (many, mut devices) = (paths.len() > FEW, HashSet::new());
        paths.iter().try_for_each(|path| {
            let describe = || format!("can't write {} to its disk", path.display());
            // The job may have moved or deleted it since.
            match if_exists(open_to_sync(path)).context(describe)?.flatten() {
                Some(file) if many => sync_device(&file, &mut devices).context(describe),
                Some(file) => file.sync_all().context(describe),
                None => Ok(()),
            }
        })
    }
}

impl Transaction for Syncs {
    fn prepare(&self) -> Result<()> {
        self.sync()
    }

    fn commit(&self) -> Result<()> {
        self.sync()
    }

    /// The subjobs that did succeed keep their outputs.
    fn abort(&self) -> Result<()> {
        self.sync()
    }
}

/// Gives nothing where it can't be synced, as with a folder that may be written and not listed, and on Windows
/// with any folder or a file that another program has opened since.
fn open_to_sync(path: &Path) -> io::Result<Option<File>> {
    match File::options().read(true).write(cfg!(windows)).open(path) {
        Err(error)
            if error.kind() == io::ErrorKind::PermissionDenied || rowmill_sdk_os::is_in_use(&error) =>
        {
            Ok(None)
        }
        opened => opened.map(Some),
    }
}

/// Syncs all that is on the device of `file` in one go, unless that is among those `done`.
#[cfg(target_os = "linux")]
fn sync_device(file: &File, done: &mut HashSet<u64>) -> io::Result<()> {
    use std::os::unix::fs::MetadataExt;
    if done.insert(file.metadata()?.dev()) { Ok(rustix::fs::syncfs(file)?) } else { Ok(()) }
}

#[cfg(not(target_os = "linux"))]
fn sync_device(file: &File, _: &mut HashSet<u64>) -> io::Result<()> {
    file.sync_all()
}
