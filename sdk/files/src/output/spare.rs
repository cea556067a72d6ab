//! Adding to a workbook or a Parquet file many times in one run, without copying all of it each time.
//!
//! Such a file can't be changed in place, since a kill would leave it with no index. So the version that a
//! commit replaces is kept, hidden, as a spare. The next commit brings the spare up to date, adds to it, and
//! renames it over the file. The two take turns, and the one that has the name is always whole.

use std::{
    collections::HashMap,
    fs::{self, File},
    ops::Range,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use rowmill_sdk::{Lifetime, Result, Run};
use rowmill_sdk_os::try_lock;

use super::{
    Scratch, pack_key,
    target::{Stamp, open_old, stamp, stamp_at},
};

/// Copying fewer bytes than this costs less than keeping a spare.
const WORTH_KEEPING: u64 = 128 << 10;

/// By the path of the file that each is an earlier version of.
type Spares = Mutex<HashMap<PathBuf, Spare>>;

/// What a new version of a file has in common with the one before it.
#[derive(Clone, Default)]
pub(super) struct Kept {
    /// So many bytes at their start are the same, but for those in `changed`.
    pub length: u64,
    pub changed: Vec<Range<u64>>,
}

pub(super) struct Spare {
    pub path: PathBuf,
    stamp: Stamp,
    /// The version that replaced it.
    successor: Stamp,
    shared: Kept,
    _folder: Arc<Scratch>,
}

impl Drop for Spare {
    fn drop(&mut self) {
        // It is gone if it has been used, and otherwise goes with its folder at the latest.
        let _ = fs::remove_file(&self.path);
    }
}

fn spares(run: &Run) -> Result<Arc<Spares>> {
    run.shared(Lifetime::RootJob, &pack_key("the spare files"))
}

impl Spare {
    /// Keeps the file at `target`, which is about to be replaced by `new`. Both have the
    /// `shared` bytes. Nothing is kept where that is not worth it, or not possible.
    pub fn keep(target: &Path, new: &File, shared: Kept, run: &Run) -> Result<()> {
        let Some(above) = target.parent().filter(|_| cfg!(unix) && shared.length >= WORTH_KEEPING) else {
            return Ok(());
        };
        let folder = Scratch::of_run(above, run)?;
        let path = folder.new_path();
        if fs::hard_link(target, &path).is_ok() {
            let successor = stamp(new)?;
            let spare = Self { stamp: stamp_at(&path)?, path, successor, shared, _folder: folder };
            spares(run)?.lock()?.insert(target.into(), spare);
        }
        Ok(())
    }

    /// Opens it, unless either version has been changed, or somebody else can still see this one.
    fn open(&self, current: &File) -> Option<File> {
        let file = open_old(&self.path).ok()??;
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::nlink(&file.metadata().ok()?) > 1 {
            return None;
        }
        let is_as_left = stamp(&file).ok()? == self.stamp && stamp(current).ok()? == self.successor;
        // A reader that opened it while it had the name holds a shared lock.
        (is_as_left && try_lock(&file).ok()? && file.unlock().is_ok()).then_some(file)
    }
}

/// What one assembly does with the spare.
#[derive(Default)]
pub(super) struct Reuse {
    offered: Option<(Spare, File)>,
    /// The spare, once the new file is being made of it.
    pub used: Option<Spare>,
    /// What the new file keeps of the old one.
    pub kept: Kept,
}

impl Reuse {
    /// Offers the spare of `target`, whose current version is `old`.
    pub fn of(target: &Path, old: &File, run: &Run) -> Result<Self> {
        let spare = spares(run)?.lock()?.remove(target);
        let offered = spare.and_then(|spare| spare.open(old).map(|file| (spare, file)));
        Ok(Self { offered, ..Self::default() })
    }

    /// Gives the spare, if there is one, and which of the first `length` bytes it has already.
    pub fn begin(&mut self, length: u64) -> Option<(File, Kept)> {
        self.kept.length = length;
        let (spare, file) = self.offered.take()?;
        let shared = self.used.insert(spare).shared.clone();
        Some((file, Kept { length: shared.length.min(length), ..shared }))
    }
}
