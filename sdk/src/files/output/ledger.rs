//! What a whole run has written: who adds to which file, and what has yet to reach the disk.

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

use super::{own_key, target::if_exists};
use crate::{Context, Lifetime, Result, Run, Transaction, TransactionRef};

/// How many waits for the disk a run can afford without anyone noticing.
const FEW: usize = 16;

/// A component, and a file that it writes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Writer {
    pub component: Arc<str>,
    pub path: PathBuf,
}

#[derive(Default)]
pub(super) struct Ledger {
    enlisted: AtomicBool,
    written: Mutex<HashSet<Writer>>,
    early_syncs: AtomicUsize,
    /// Files and folders. They are synced when the run ends, which is before its state is stored.
    unsynced: Mutex<BTreeSet<PathBuf>>,
}

impl Ledger {
    pub fn of(run: &Run) -> Result<Arc<Self>> {
        let ledger = run.shared::<Self>(Lifetime::RootJob, &own_key("the files written"))?;
        if !ledger.enlisted.swap(true, Relaxed) {
            run.enlist(Lifetime::RootJob, TransactionRef::sharing(ledger.clone()))?;
        }
        Ok(ledger)
    }

    pub fn has_written(&self, writer: &Writer) -> Result<bool> {
        Ok(self.written.lock()?.contains(writer))
    }

    /// Gives whether this is the first time.
    pub fn note_written(&self, writer: Writer) -> Result<bool> {
        Ok(self.written.lock()?.insert(writer))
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

impl Transaction for Ledger {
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

/// Gives nothing where it can't be synced, as with a folder that may be written and not listed.
fn open_to_sync(path: &Path) -> io::Result<Option<File>> {
    match File::options().read(true).write(cfg!(windows)).open(path) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(None),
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
