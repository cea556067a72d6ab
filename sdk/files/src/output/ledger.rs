//! Which files a run has written, whatever the pack or the child job, and which it has read.

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
    sync::Mutex,
};

use rowmill_sdk::{JobInfo, Lifetime, RealPath, Result, Run, interface, serde_json};
use rowmill_sdk_os::path_key;
use serde::{Deserialize, Serialize};

use super::{
    intake::IntakeRef,
    target::{Stamp, resolve},
};

/// Every pack looks here, so the first to write a file keeps the ledger for them all.
const KEY: &str = "rowmill/the files of the run";

pub(super) const MOVE_AWAY: &str = "move it away, or delete it if its rows have been loaded";

interface! {
    /// What a run has committed, by the real path of each file.
    pub(super) trait FileLedger => FileLedgerRef {
        /// The last commit to `name`.
        fn entry(name: String) -> Option<LedgerEntry>;
        /// Records a commit, and gives whether it is the first to `name`.
        fn note(name: String, entry: LedgerEntry) -> bool;
        /// Records that a component has opened `name` to read it.
        fn note_read(name: String) -> ();
        /// Whether a component has read `name`, or a file below it.
        fn has_read(name: String) -> bool;
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct LedgerEntry {
    pub component: String,
    /// A hash of the columns and the format, if the component has given them.
    pub shape: Option<u64>,
    pub was_read: bool,
    /// The file as the commit left it, if the component has looked.
    pub stamp: Option<Stamp>,
    /// For a file that is split, the number of its next part.
    pub next_part: usize,
    /// Whether it is a download or a copy, and so may be all that is left of some input.
    pub is_fetched: bool,
}

#[derive(Default)]
struct Entries {
    written: Mutex<HashMap<String, LedgerEntry>>,
    read: Mutex<BTreeSet<PathBuf>>,
}

impl FileLedger for Entries {
    fn entry(&self, name: String) -> Result<Option<LedgerEntry>> {
        Ok(self.written.lock()?.get(&path_key(&name)).cloned())
    }

    fn note(&self, name: String, entry: LedgerEntry) -> Result<bool> {
        Ok(self.written.lock()?.insert(path_key(&name), entry).is_none())
    }

    fn note_read(&self, name: String) -> Result<()> {
        self.read.lock()?.insert(path_key(&name).into());
        self.written.lock()?.entry(path_key(&name)).and_modify(|entry| entry.was_read = true);
        Ok(())
    }

    fn has_read(&self, name: String) -> Result<bool> {
        let path = PathBuf::from(path_key(&name));
        Ok(self.read.lock()?.range(path.clone()..).next().is_some_and(|read| read.starts_with(&path)))
    }
}

impl FileLedgerRef {
    pub fn of(run: &Run) -> Result<Self> {
        run.share(Lifetime::RootJob, KEY.into(), Self::new(Entries::default()).0).map(Self)
    }
}

/// What a run has committed, together with the failed run that it resumes. Otherwise the first item that is left
/// of a loop would replace the rows of the items that are skipped.
#[derive(Clone)]
pub(super) struct Ledger {
    pub of_this_run: FileLedgerRef,
    run: Run,
}

impl Ledger {
    pub fn of(run: &Run) -> Result<Self> {
        Ok(Self { of_this_run: FileLedgerRef::of(run)?, run: run.clone() })
    }

    /// The last commit to `name`.
    pub fn entry(&self, name: String) -> Result<Option<LedgerEntry>> {
        let key = format!("file {name}");
        match self.of_this_run.entry(name)? {
            None => Ok(self.run.recall(key)?.map(serde_json::from_value).transpose()?),
            entry => Ok(entry),
        }
    }

    pub fn note(&self, name: String, entry: LedgerEntry) -> Result<()> {
        // A subjob that fails after its commit changes the file, and leaves no new stamp.
        let lasting = LedgerEntry { stamp: None, ..entry.clone() };
        let mut note = serde_json::to_value(lasting)?;
        // With this, the kernel tells whether the file of a killed run has been cut short.
        note["length"] = entry.stamp.map(Stamp::length).into();
        self.run.remember(format!("file {name}"), note)?;
        self.of_this_run.note(name, entry).map(drop)
    }

    pub fn entry_of(&self, path: &Path) -> Result<Option<LedgerEntry>> {
        self.entry(path.to_string_lossy().into())
    }

    pub fn note_file(&self, path: &Path, entry: LedgerEntry) -> Result<()> {
        self.note_change(path)?;
        self.note(path.to_string_lossy().into(), entry)
    }

    /// To change a file that the run has read, such as a list of what is done, is to use up input.
    pub fn note_change(&self, path: &Path) -> Result<()> {
        let name = path.to_string_lossy().into_owned();
        if self.of_this_run.entry(name.clone())?.is_none() && self.of_this_run.has_read(name)? {
            self.run.note_input_used_up(format!("had changed {}, which the run reads", path.display()))?;
        }
        Ok(())
    }
}

/// A component, among those of all the jobs of a run.
pub(super) fn name_of(component: &str, job: &JobInfo) -> String {
    format!("`{component}` of {}", job.folder.join(&job.name).display())
}

/// `path` with the links to its folder followed.
pub fn real_place(path: &Path) -> Option<PathBuf> {
    Some(Path::new(".").join(path.parent()?).real_path().ok()?.join(path.file_name()?))
}

/// Records that this component is about to move or delete the file `name` on a server.
pub fn note_remote_file_taken(name: &str, run: &Run) -> Result<()> {
    run.note_input_used_up(format!("had moved or deleted {name}"))
}

/// Records that the run reads `path`. Rows that are then written to it may be a new version of its own.
pub(crate) fn note_read(path: &Path, run: &Run) -> Result<()> {
    let real = path.real_path().unwrap_or_else(|_| path.into());
    let (ledger, name) = (FileLedgerRef::of(run)?, real.to_string_lossy().into_owned());
    if let Some(origin) = IntakeRef::of(run)?.note_read(name.clone())?
        && ledger.entry(origin.clone())?.is_none()
    {
        ledger.note_read(origin)?;
    }
    ledger.note_read(name)
}

/// Records that the run has looked for `path` in vain. A rerun may take another way once the file is there.
pub fn note_missing(path: &Path, run: &Run) -> Result<()> {
    let Ok(real) = resolve(path) else { return Ok(()) };
    let (ledger, name) = (FileLedgerRef::of(run)?, real.to_string_lossy().into_owned());
    if ledger.entry(name.clone())?.is_none() { ledger.note_read(name) } else { Ok(()) }
}
