//! The checks and records of a component that copies, moves or deletes files.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use rowmill_sdk::{RealPath, Result, Run, error};

use super::{
    intake::{self, IntakeRef},
    ledger::{Ledger, LedgerEntry, MOVE_AWAY, name_of, real_place},
    target::resolve,
    unfinished,
};

/// The files that a run has written, for a component that puts files in place without a [`Destination`].
/// Each path must have its folder's links followed.
pub struct WrittenFiles {
    ledger: Ledger,
    component: String,
}

impl WrittenFiles {
    /// Those of the outermost job, and of all the jobs that it runs.
    pub fn of(run: &Run) -> Result<Self> {
        Ok(Self { ledger: Ledger::of(run)?, component: name_of(&run.component()?, &run.job()?) })
    }

    /// The component that last wrote `path`, if one has.
    pub fn writer(&self, path: &Path) -> Result<Option<String>> {
        Ok(self.ledger.entry_of(path)?.map(|entry| entry.component))
    }

    /// Records that this component is about to move or delete `path`, which needs no links followed. That uses up
    /// input unless the run has written all that goes.
    pub fn note_taken(&self, path: &Path, run: &Run) -> Result<()> {
        let Some(place) = real_place(path) else { return Ok(()) };
        let intake = IntakeRef::of(run)?;
        let (mut is_input, mut is_last_copy) = (false, false);
        for file in files_at(&place) {
            let name = file.to_string_lossy().into_owned();
            match self.ledger.entry(name.clone())? {
                Some(entry) if entry.is_fetched && !intake.has_source(name)? => is_last_copy = true,
                Some(_) => unfinished::lower_flag(&file, run)?,
                // An empty file is a lock or a signal, unless a loop goes by it.
                None if file.metadata().is_ok_and(|facts| facts.len() == 0) => {
                    is_input |= run.outermost_loop()?.is_some()
                }
                None => is_input = true,
            }
        }
        if is_input {
            run.note_input_used_up(format!("had moved or deleted {}", path.display()))?;
        }
        if is_input || is_last_copy {
            intake::keep(path, &place.real_path().unwrap_or(place), run)?;
        }
        Ok(())
    }

    /// Comes after a program has run, and records the input files that it has moved or deleted.
    pub fn note_vanished(&self, run: &Run) -> Result<()> {
        // To look for every file after each item would take a loop quadratic time.
        let most = if run.outermost_loop()?.is_some() { 16 } else { u32::MAX.into() };
        for name in IntakeRef::of(run)?.vanished(most)? {
            if self.ledger.entry(name.clone())?.is_none() {
                return run.note_input_used_up(format!("had moved or deleted {name}"));
            }
        }
        Ok(())
    }

    /// Fails if `path` is or holds a failed run's output whose rows may not come again, unless this run has read it.
    /// After a failure, this run's own outputs count too.
    pub fn check_deletes(&self, path: &Path, run: &Run) -> Result<()> {
        let follows_failure = run.follows_failure()?;
        for file in real_place(path).iter().flat_map(|place| files_at(place)) {
            let name = file.to_string_lossy().into_owned();
            let is_copy_of_input = || IntakeRef::of(run)?.has_source(name.clone());
            let is_unknown = self.ledger.entry(name.clone())?.is_none() && !self.has_read(&file)?;
            if is_unknown || (follows_failure && !is_copy_of_input()?) {
                unfinished::check_finished(&file, None, MOVE_AWAY, run)
                    .map_err(|error| error.context(format!("can't delete {}", file.display())))?;
            }
        }
        Ok(())
    }

    /// Whether the run has read `path`, which needs no links followed.
    pub fn has_read(&self, path: &Path) -> Result<bool> {
        let place = real_place(path).unwrap_or_else(|| path.into());
        self.ledger.of_this_run.has_read(place.to_string_lossy().into())
    }

    /// Records that this component copies or unpacks `source` to `copy`. To read the copy is to read the source.
    pub fn note_copy(&self, copy: &Path, source: &Path, run: &Run) -> Result<()> {
        let source = source.real_path().unwrap_or_else(|_| source.into());
        IntakeRef::of(run)?.note_copy(copy.to_string_lossy().into(), source.to_string_lossy().into())
    }

    /// Fails if `path` is a failed run's copy of input that has gone, unless `successor` has its bytes too.
    pub fn check_replaces(&self, path: &Path, successor: &Path, run: &Run) -> Result<()> {
        unfinished::check_finished(path, File::open(successor).ok().as_ref(), MOVE_AWAY, run)
    }

    /// Keeps the next run from replacing the copy at `path` if this run fails and the copy's source is gone.
    pub fn protect_copy(&self, path: &Path, run: &Run) -> Result<()> {
        unfinished::lower_flag(path, run)?;
        unfinished::note_output(path, run)?;
        intake::release_copies_on_failure(run)
    }

    /// Those of the files and folders in `named` that may be moved or deleted. A file stays for the next run if it has
    /// changed since the run read it, or if `named` is a listing and the file has arrived since the run
    /// [listed its input](super::note_listing). It fails if a folder holds such a file.
    pub fn without_unread(&self, named: Vec<PathBuf>, is_listing: bool, run: &Run) -> Result<Vec<PathBuf>> {
        let (intake, mut taken) = (IntakeRef::of(run)?, Vec::new());
        'named: for path in named {
            for file in files_at(&path) {
                let Some(cause) = self.why_unread(&file, is_listing, &intake)? else { continue };
                if file != path {
                    return Err(error!("{} {cause}, and would go unread with its folder", file.display())
                        .help("name the files with a glob, which leaves such a file for the next run"));
                }
                tracing::warn!("{} {cause}, so it stays", file.display());
                continue 'named;
            }
            taken.push(path);
        }
        Ok(taken)
    }

    fn why_unread(&self, file: &Path, is_listing: bool, intake: &IntakeRef) -> Result<Option<&'static str>> {
        let Some(place) = real_place(file).filter(|_| file.is_file()) else { return Ok(None) };
        Ok(if self.writer(&place)?.is_some() {
            None
        } else if intake.has_changed(place.to_string_lossy().into())? {
            Some("has changed since the run read it")
        } else if is_listing && intake.is_late(intake::listed_name(file)?)? && !self.has_read(file)? {
            Some("arrived after the run had listed its input")
        } else {
            None
        })
    }

    /// Records that this component has written `path`, so that no other replaces it unasked.
    pub fn note(&self, path: &Path) -> Result<()> {
        let entry =
            LedgerEntry { component: self.component.clone(), is_fetched: true, ..LedgerEntry::default() };
        self.ledger.note_file(path, entry)
    }

    /// Records that this component changes `path` in some other way, which needs no links followed.
    pub fn note_change(&self, path: &Path) -> Result<()> {
        resolve(path).map_or(Ok(()), |real| self.ledger.note_change(&real))
    }
}

/// `path`, or the files below it if it is a folder, less Rowmill's own. No link is followed.
fn files_at(path: &Path) -> Vec<PathBuf> {
    let (mut waiting, mut files) = (vec![path.to_owned()], Vec::new());
    while let Some(path) = waiting.pop() {
        if path.symlink_metadata().is_ok_and(|facts| facts.is_dir()) {
            let entries = path.read_dir().into_iter().flatten().flatten();
            let entries = entries.filter(|entry| !entry.file_name().to_string_lossy().contains(".rowmill-"));
            waiting.extend(entries.map(|entry| entry.path()));
        } else {
            files.push(path);
        }
    }
    files
}
