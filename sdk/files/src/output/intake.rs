//! The input files of a run, whatever the pack or the child job, so that none goes before its rows are safe.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Mutex,
    time::SystemTime,
};

use glob::{MatchOptions, Pattern};
use rowmill_sdk::{Handle, Lifetime, Result, Run, Transaction, TransactionRef, interface};
use rowmill_sdk_os::path_key;

use super::{
    kept::{KeptFiles, Reason},
    unfinished,
};

/// The number changes when a call is added, since an older pack's object would not answer that.
const KEY: &str = "rowmill/the input files of the run, 3";

/// The holder that stands for all the stores in memory, whose rows are safe once the run has succeeded.
const MEMORY: &str = "memory";

interface! {
    /// What a run has listed, copied and read. A holder has rows that a failure would lose.
    pub(super) trait Intake => IntakeRef {
        /// Records that the run takes the files that match `globs`, and has `found` these.
        fn note_listing(globs: Vec<String>, found: Vec<String>) -> ();
        /// Whether `name` matches the glob of a listing, and was found by none.
        fn is_late(name: String) -> bool;
        /// Records that `copy` is copied or unpacked from `source`.
        fn note_copy(copy: String, source: String) -> ();
        /// Records that `name` is read, and gives the file that it has come from.
        fn note_read(name: String) -> Option<String>;
        /// Whether the file `name` has another length or time than when it was last read or copied.
        fn has_changed(name: String) -> bool;
        /// Records that `holder` has taken rows, which may be those of any file that has been read.
        fn note_held(holder: String) -> ();
        /// Keeps the file `name`, which is about to go, for each holder that may have the rows of `target`, its
        /// real path. Gives whether it is the first to be kept for rows in memory.
        fn keep(name: String, target: String) -> bool;
        /// Lets go of the files that were kept for `holder` if its rows are safe, and otherwise saves them.
        fn settle(holder: String, is_safe: bool) -> ();
        /// Whether `name` is a copy of a file that is still there.
        fn has_source(name: String) -> bool;
        /// The copies of files that are still there.
        fn copies_with_source() -> Vec<String>;
        /// Whether a transaction has rows that are not yet committed.
        fn has_uncommitted_rows() -> bool;
        /// Keeps each file whose rows such a transaction may have, where its folder allows.
        fn keep_uncommitted() -> ();
        /// Those of the `most` files that were read last which are gone. It gives each only once.
        fn vanished(most: u64) -> Vec<String>;
    }
}

#[derive(Default)]
struct Files {
    globs: HashSet<Pattern>,
    listed: HashSet<String>,
    /// The first source of each copy.
    origins: HashMap<String, String>,
    /// Counts the reads, to tell whether a file was read before a holder took rows.
    reads: u64,
    read_at: BTreeMap<PathBuf, u64>,
    /// What each local file was like when it was last read or copied.
    versions: HashMap<String, Version>,
    /// The files that [`Intake::keep_uncommitted`] has yet to look at, each after its count of reads.
    unkept: Vec<(u64, PathBuf)>,
    /// The local files that have been read and are not known to be gone, in that order.
    present: Vec<PathBuf>,
    holders: HashMap<String, Held>,
}

/// A file's length, and its time of change.
type Version = (u64, SystemTime);

fn version_of(name: &str) -> Option<Version> {
    let facts = Path::new(name).metadata().ok()?;
    Some((facts.len(), facts.modified().ok()?))
}

#[derive(Default)]
struct Held {
    /// The count of reads when the holder last took rows.
    reads: u64,
    kept: KeptFiles,
}

#[derive(Default)]
struct SharedFiles(Mutex<Files>);

impl Intake for SharedFiles {
    fn note_listing(&self, globs: Vec<String>, found: Vec<String>) -> Result<()> {
        let mut files = self.0.lock()?;
        files.globs.extend(globs.iter().filter_map(|glob| Pattern::new(glob).ok()));
        files.listed.extend(found.iter().map(|name| path_key(name)));
        Ok(())
    }

    fn is_late(&self, name: String) -> Result<bool> {
        let files = self.0.lock()?;
        let options =
            MatchOptions { require_literal_separator: true, case_sensitive: false, ..crate::GLOB_OPTIONS };
        Ok(!files.listed.contains(&path_key(&name))
            && files.globs.iter().any(|glob| glob.matches_with(&name, options)))
    }

    fn note_copy(&self, copy: String, source: String) -> Result<()> {
        let mut files = self.0.lock()?;
        files.versions.extend(version_of(&source).map(|version| (source.clone(), version)));
        let origin = files.origins.get(&source).cloned().unwrap_or(source);
        files.origins.insert(copy, origin);
        Ok(())
    }

    fn note_read(&self, name: String) -> Result<Option<String>> {
        let files = &mut *self.0.lock()?;
        files.reads += 1;
        files.versions.extend(version_of(&name).map(|version| (name.clone(), version)));
        let origin = files.origins.get(&name).cloned();
        files.unkept.extend(origin.iter().chain([&name]).map(|read| (files.reads, read.into())));
        for read in origin.iter().chain([&name]) {
            if Path::new(read).is_absolute() && !files.read_at.contains_key(Path::new(read)) {
                files.present.push(read.into());
            }
            // A second look at a file, as to count its rows, doesn't make those that are held any safer.
            files.read_at.entry(read.into()).or_insert(files.reads);
        }
        Ok(origin)
    }

    fn has_changed(&self, name: String) -> Result<bool> {
        Ok(self.0.lock()?.versions.get(&name).is_some_and(|&read| version_of(&name) != Some(read)))
    }

    fn note_held(&self, holder: String) -> Result<()> {
        let files = &mut *self.0.lock()?;
        files.holders.entry(holder).or_default().reads = files.reads;
        Ok(())
    }

    fn keep(&self, name: String, target: String) -> Result<bool> {
        let files = &mut *self.0.lock()?;
        files.versions.remove(&target);
        let target = PathBuf::from(target);
        let below = files.read_at.range(target.clone()..).take_while(|(read, _)| read.starts_with(&target));
        let Some(read_at) = below.map(|(_, at)| *at).min() else { return Ok(false) };
        // Another file may arrive under this name.
        files.listed.remove(&path_key(&name));
        let (memory, connections): (Vec<_>, Vec<_>) = files
            .holders
            .iter_mut()
            .filter(|(_, held)| held.reads >= read_at)
            .partition(|(holder, _)| *holder == MEMORY);
        let is_first = connections.is_empty() && memory.iter().any(|(_, held)| held.kept.is_empty());
        let (holders, reason) = if connections.is_empty() {
            (memory, Reason::InMemory)
        } else {
            (connections, Reason::Uncommitted)
        };
        holders.into_iter().try_for_each(|(_, held)| held.kept.keep(name.as_ref(), reason))?;
        Ok(is_first)
    }

    fn settle(&self, holder: String, is_safe: bool) -> Result<()> {
        let held = self.0.lock()?.holders.remove(&holder).unwrap_or_default();
        if is_safe {
            held.kept.discard()
        } else {
            held.kept.save()
        }
        Ok(())
    }

    fn has_source(&self, name: String) -> Result<bool> {
        Ok(self.0.lock()?.origins.get(&name).is_some_and(|source| Path::new(source).exists()))
    }

    fn copies_with_source(&self) -> Result<Vec<String>> {
        let files = self.0.lock()?;
        let copies = files.origins.iter().filter(|(_, source)| Path::new(source).exists());
        Ok(copies.map(|(copy, _)| copy.clone()).collect())
    }

    fn keep_uncommitted(&self) -> Result<()> {
        let Files { holders, unkept, .. } = &mut *self.0.lock()?;
        let mut connections = Vec::from_iter(holders.iter_mut().filter(|(holder, _)| *holder != MEMORY));
        let Some(reads) = connections.iter().map(|(_, held)| held.reads).max() else { return Ok(()) };
        for (read_at, path) in unkept.extract_if(.., |(read_at, _)| *read_at <= reads) {
            for (_, held) in
                connections.iter_mut().filter(|(_, held)| held.reads >= read_at && path.is_file())
            {
                // Nothing can be deleted from a folder in which no link can be made.
                let _ = held.kept.keep(&path, Reason::Uncommitted);
            }
        }
        Ok(())
    }

    fn vanished(&self, most: u64) -> Result<Vec<String>> {
        let present = &mut self.0.lock()?.present;
        let first = present.len().saturating_sub(most.try_into().unwrap_or(usize::MAX));
        let gone = present.extract_if(first.., |path| !path.exists());
        Ok(gone.map(|path| path.to_string_lossy().into()).collect())
    }

    fn has_uncommitted_rows(&self) -> Result<bool> {
        Ok(self.0.lock()?.holders.keys().any(|holder| holder != MEMORY))
    }
}

/// Whether nothing in the run has asked about `what` before.
fn is_first_time(what: &str, run: &Run) -> Result<bool> {
    let offered = Handle::new(());
    Ok(run.share(Lifetime::RootJob, format!("rowmill/{what}"), offered.clone())? == offered)
}

/// Has a run that fails take down the flags of the copies that can be made again.
pub(super) fn release_copies_on_failure(run: &Run) -> Result<()> {
    if is_first_time("the copies of the run", run)? {
        run.enlist(Lifetime::RootJob, TransactionRef::new(Copies(IntakeRef::of(run)?, run.clone())))?;
    }
    Ok(())
}

struct Copies(IntakeRef, Run);

impl Transaction for Copies {
    fn prepare(&self) -> Result<()> {
        Ok(())
    }

    fn commit(&self) -> Result<()> {
        Ok(())
    }

    fn abort(&self) -> Result<()> {
        self.0
            .copies_with_source()?
            .iter()
            .try_for_each(|copy| unfinished::lower_flag(copy.as_ref(), &self.1))
    }
}

impl IntakeRef {
    pub fn of(run: &Run) -> Result<Self> {
        run.share(Lifetime::RootJob, KEY.into(), Self::new(SharedFiles::default()).0).map(Self)
    }
}

/// `path` as a listing has it, however the job has spelled it.
pub(super) fn listed_name(path: &Path) -> Result<String> {
    Ok(std::path::absolute(path)?.components().collect::<PathBuf>().to_string_lossy().into())
}

/// Records that the run takes the files that match `globs` as its input, and has `found` these. One that arrives
/// later is then [left for the next run](super::WrittenFiles::without_unread).
pub fn note_listing(globs: &[String], found: &[PathBuf], run: &Run) -> Result<()> {
    let globs = globs.iter().map(|glob| listed_name(glob.as_ref())).collect::<Result<_>>()?;
    let intake = IntakeRef::of(run)?;
    // A second component may list the files only to put them away, but one that lists again wants what is new.
    let is_new_lister =
        is_first_time(&format!("the listings of {} {}", run.job()?.name, run.component()?), run)?;
    let mut names = Vec::new();
    for path in found {
        let name = listed_name(path)?;
        if !(is_new_lister && intake.is_late(name.clone())?) {
            names.push(name);
        }
    }
    intake.note_listing(globs, names)
}

/// Keeps the file `path`, which is about to go, for as long as a failure would lose its rows.
pub(super) fn keep(path: &Path, target: &Path, run: &Run) -> Result<()> {
    let intake = IntakeRef::of(run)?;
    if intake.keep(listed_name(path)?, target.to_string_lossy().into())? {
        run.enlist(Lifetime::RootJob, TransactionRef::new(HeldRows { intake, holder: MEMORY.into() }))?;
    }
    Ok(())
}

/// Rows that outlast their subjob, and that a failure would still lose. An input file that is moved or deleted
/// meanwhile is kept until they are committed, and is put back if they are aborted.
pub struct HeldRows {
    intake: IntakeRef,
    holder: String,
}

impl HeldRows {
    /// Records that rows have joined the open transaction that `holder` names.
    pub fn in_transaction(holder: String, run: &Run) -> Result<Self> {
        let intake = IntakeRef::of(run)?;
        intake.note_held(holder.clone())?;
        Ok(Self { intake, holder })
    }

    /// Whether a connection has the rows of a subjob that has ended, and has yet to commit them.
    pub fn are_uncommitted(run: &Run) -> Result<bool> {
        IntakeRef::of(run)?.has_uncommitted_rows()
    }

    /// Comes before a program runs, which may move or delete any input, and most likely the files that it is `given`.
    pub fn keep_input(given: &[PathBuf], run: &Run) -> Result<()> {
        IntakeRef::of(run)?.keep_uncommitted()?;
        if !Self::are_uncommitted(run)? {
            // Nothing can be deleted from a folder in which no link can be made.
            given.iter().for_each(|file| drop(keep(file, file, run)));
        }
        Ok(())
    }

    /// Records that the rows which follow have their only copy in the file `path`.
    pub fn note_only_copy(path: &Path, run: &Run) -> Result<()> {
        IntakeRef::of(run)?.note_read(path.to_string_lossy().into()).map(drop)
    }

    /// Comes before that file is deleted, and keeps it while a transaction or a store may have its rows.
    pub fn keep_only_copy(path: &Path, run: &Run) -> Result<()> {
        keep(path, path, run)
    }

    /// Records that rows have joined a store in memory.
    pub fn note_in_memory(run: &Run) -> Result<()> {
        IntakeRef::of(run)?.note_held(MEMORY.into())
    }
}

impl Transaction for HeldRows {
    fn prepare(&self) -> Result<()> {
        Ok(())
    }

    fn commit(&self) -> Result<()> {
        self.intake.settle(self.holder.clone(), true)
    }

    fn abort(&self) -> Result<()> {
        self.intake.settle(self.holder.clone(), false)
    }
}
