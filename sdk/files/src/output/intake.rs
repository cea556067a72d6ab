//! The input files of a run, whatever the pack or the child job, so that none goes before its rows are safe.

use std::{
    collections::{HashMap, HashSet},
    fs, io,
    path::{Path, PathBuf},
    sync::Mutex,
};

use glob::{MatchOptions, Pattern};
use rowmill_sdk::{Lifetime, Result, Run, Transaction, TransactionRef, interface};
use rowmill_sdk_os::path_key;

use super::target::beside;

const KEY: &str = "rowmill/the input files of the run";

/// The holder that stands for all the stores in memory, whose rows are safe once the run has succeeded.
const MEMORY: &str = "memory";

/// A warning names at most so many files.
const NAMED: usize = 5;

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
        /// Records that `holder` has taken rows, which may be those of any file that has been read.
        fn note_held(holder: String) -> ();
        /// Keeps the file `name`, which is about to go, for each holder that may have the rows of `target`, its
        /// real path. Gives whether it is the first to be kept for rows in memory.
        fn keep(name: String, target: String) -> bool;
        /// Lets go of the files that were kept for `holder` if its rows are safe, and otherwise saves them.
        fn settle(holder: String, is_safe: bool) -> ();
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
    read_at: HashMap<String, u64>,
    holders: HashMap<String, Held>,
}

#[derive(Default)]
struct Held {
    /// The count of reads when the holder last took rows.
    reads: u64,
    /// Each file that has gone, with its hidden link, unless its drive has no links.
    kept: Vec<(PathBuf, Option<PathBuf>)>,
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
        let options = MatchOptions { require_literal_separator: true, ..crate::GLOB_OPTIONS };
        Ok(!files.listed.contains(&path_key(&name))
            && files.globs.iter().any(|glob| glob.matches_with(&name, options)))
    }

    fn note_copy(&self, copy: String, source: String) -> Result<()> {
        let mut files = self.0.lock()?;
        let origin = files.origins.get(&source).cloned().unwrap_or(source);
        files.origins.insert(copy, origin);
        Ok(())
    }

    fn note_read(&self, name: String) -> Result<Option<String>> {
        let files = &mut *self.0.lock()?;
        files.reads += 1;
        let origin = files.origins.get(&name).cloned();
        files.read_at.extend(origin.iter().cloned().chain([name]).map(|read| (read, files.reads)));
        Ok(origin)
    }

    fn note_held(&self, holder: String) -> Result<()> {
        let files = &mut *self.0.lock()?;
        files.holders.entry(holder).or_default().reads = files.reads;
        Ok(())
    }

    fn keep(&self, name: String, target: String) -> Result<bool> {
        let files = &mut *self.0.lock()?;
        // Another file may arrive under this name.
        files.listed.remove(&path_key(&name));
        let Some(&read_at) = files.read_at.get(&target) else { return Ok(false) };
        let (memory, connections): (Vec<_>, Vec<_>) = files
            .holders
            .iter_mut()
            .filter(|(_, held)| held.reads >= read_at)
            .partition(|(holder, _)| *holder == MEMORY);
        let is_first = connections.is_empty() && memory.iter().any(|(_, held)| held.kept.is_empty());
        for (_, held) in if connections.is_empty() { memory } else { connections } {
            held.kept.push((name.clone().into(), hidden_link(name.as_ref(), held.kept.len())));
        }
        Ok(is_first)
    }

    fn settle(&self, holder: String, is_safe: bool) -> Result<()> {
        let kept = self.0.lock()?.holders.remove(&holder).unwrap_or_default().kept;
        let (mut returned, mut aside, mut lost) = (Vec::new(), Vec::new(), Vec::new());
        for (path, link) in kept {
            match link {
                // The job may have deleted the folder since.
                Some(link) if is_safe => drop(fs::remove_file(link)),
                None if is_safe => {}
                // Rows in memory may have been only a summary, and the rest would be loaded twice.
                Some(link) if holder != MEMORY && fs::hard_link(&link, &path).is_ok() => {
                    drop(fs::remove_file(link));
                    returned.push(path);
                }
                Some(link) if link.exists() => aside.push(link),
                _ => lost.push(path),
            }
        }
        let cause =
            if holder == MEMORY { "were held in memory when the run failed" } else { "were rolled back" };
        warn(&returned, cause, "so they are put back");
        warn(&aside, cause, "so they are kept under these names; rename any that must be loaded again");
        warn(&lost, cause, "and they can't be put back");
        Ok(())
    }
}

fn hidden_link(path: &Path, first_number: usize) -> Option<PathBuf> {
    (first_number..).map(|number| beside(path, &format!("kept-{number}"))).find_map(|link| {
        match fs::hard_link(path, &link) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => None,
            outcome => Some(outcome.ok().map(|()| link)),
        }
    })?
}

fn warn(files: &[PathBuf], cause: &str, outcome: &str) {
    let mut names: Vec<_> = files.iter().take(NAMED).map(|path| path.display().to_string()).collect();
    names.extend((files.len() > NAMED).then(|| format!("and {} more", files.len() - NAMED)));
    if !names.is_empty() {
        tracing::warn!(
            "the rows of files that were moved or deleted {cause}, {outcome}: {}",
            names.join(", ")
        );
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
/// later is then [left for the next run](super::WrittenFiles::without_late_arrivals).
pub fn note_listing(globs: &[String], found: &[PathBuf], run: &Run) -> Result<()> {
    let globs = globs.iter().map(|glob| listed_name(glob.as_ref())).collect::<Result<_>>()?;
    IntakeRef::of(run)?
        .note_listing(globs, found.iter().map(|path| listed_name(path)).collect::<Result<_>>()?)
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
