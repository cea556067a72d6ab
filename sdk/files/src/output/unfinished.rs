//! Files that hold the rows of a loop which has put its inputs away and has not finished.
//!
//! The rerun of such a loop gets only the inputs that are left, so replacing the file would lose the rows of
//! the others. A hidden flag beside the file says so until the run succeeds, and so outlasts a kill.

use std::{
    collections::{HashMap, HashSet},
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use rowmill_sdk::{Context as _, Lifetime, Result, Run, Transaction, TransactionRef, error, interface};

use super::target::{beside, if_exists};

/// Every pack looks here, so the first to ask keeps the list for them all.
const KEY: &str = "rowmill/the files of the run's loops";

interface! {
    /// What each loop of a run has written, and whether it has put inputs away.
    pub(super) trait LoopFiles => LoopFilesRef {
        /// Records that an item of `loop_name` has committed rows to `path`, which a rerun would replace.
        fn note_output(loop_name: String, path: String) -> ();
        /// Records that an item of `loop_name` is about to move or delete an input.
        fn note_input_taken(loop_name: String) -> ();
    }
}

#[derive(Clone, Default)]
struct Loops(Arc<Mutex<HashMap<String, Loop>>>);

#[derive(Default)]
struct Loop {
    outputs: HashSet<PathBuf>,
    /// From then on, each of its outputs is flagged.
    has_taken_inputs: bool,
}

impl LoopFiles for Loops {
    fn note_output(&self, loop_name: String, path: String) -> Result<()> {
        let mut loops = self.0.lock()?;
        let state = loops.entry(loop_name).or_default();
        if state.outputs.insert(path.clone().into()) && state.has_taken_inputs {
            raise_flag(Path::new(&path))?;
        }
        Ok(())
    }

    fn note_input_taken(&self, loop_name: String) -> Result<()> {
        let mut loops = self.0.lock()?;
        loops.entry(loop_name).or_default();
        // One loop may load the files, and a later one put them away.
        for state in loops.values_mut().filter(|state| !state.has_taken_inputs) {
            state.has_taken_inputs = true;
            state.outputs.iter().try_for_each(|path| raise_flag(path))?;
        }
        Ok(())
    }
}

impl Transaction for Loops {
    fn prepare(&self) -> Result<()> {
        Ok(())
    }

    fn commit(&self) -> Result<()> {
        let loops = self.0.lock()?;
        let flagged = loops.values().filter(|state| state.has_taken_inputs);
        flagged.flat_map(|state| &state.outputs).try_for_each(|path| lower_flag(path))
    }

    fn abort(&self) -> Result<()> {
        Ok(())
    }
}

impl LoopFilesRef {
    fn of(run: &Run) -> Result<Self> {
        let loops = Loops::default();
        let offered = Self::new(loops.clone());
        let shared = Self(run.share(Lifetime::RootJob, KEY.into(), offered.0.clone())?);
        if shared.0 == offered.0 {
            run.enlist(Lifetime::RootJob, TransactionRef::new(loops))?;
        }
        Ok(shared)
    }
}

/// Says that this component is about to move or delete a file, local or remote, that was there before the
/// run. If it is in a loop and the run fails, the next run won't replace the files that the loop has written.
pub fn note_input_taken(run: &Run) -> Result<()> {
    run.outermost_loop()?.map_or(Ok(()), |name| LoopFilesRef::of(run)?.note_input_taken(name))
}

/// Records that rows are committed to the real `path`, and that the next run would replace them unasked.
pub(super) fn note_output(path: &Path, run: &Run) -> Result<()> {
    let Some(name) = run.outermost_loop()? else { return Ok(()) };
    LoopFilesRef::of(run)?.note_output(name, path.to_string_lossy().into())
}

/// Fails if an earlier run has left the real `path` unfinished.
pub(super) fn check_finished(path: &Path) -> Result<()> {
    if !flag(path).exists() {
        return Ok(());
    }
    Err(error!("it holds rows from a run that failed after its loop had moved or deleted their files").help(
        "move it away, or set `append`: true adds the remaining rows to it, and false loses those it holds",
    ))
}

fn flag(path: &Path) -> PathBuf {
    beside(path, "unfinished")
}

fn raise_flag(path: &Path) -> Result<()> {
    // The job may have deleted the file's folder, and then there is nothing to keep.
    if_exists(fs::write(flag(path), ""))
        .map(drop)
        .context(|| format!("can't write beside {}", path.display()))
}

pub(super) fn lower_flag(path: &Path) -> Result<()> {
    Ok(if_exists(fs::remove_file(flag(path))).map(drop)?)
}
