//! Whether a writer adds to a file, replaces it, or must stop.

use std::{
    fs::File,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
};

use rowmill_sdk::{RealPath, Result, Run, error};

use super::{
    Destination,
    ledger::{LedgerEntry, MOVE_AWAY},
    target::{Stamp, resolve},
    transaction::Context,
    unfinished,
};

/// Who may add to a file that this run has written, when `append` is not set.
#[derive(Clone)]
pub(super) enum Sharing {
    /// Nobody, with this advice.
    Never(&'static str),
    /// Only the component that wrote it.
    Alone,
    /// Any component whose rows have this hash.
    Rows(u64),
    /// Any component that writes this format.
    Sections(&'static str),
}

impl Destination {
    /// Says what the rows look like: the names of the columns, and whatever decides their spelling. Another
    /// component of the run adds to the file only if it has said the same, and has the same framing.
    pub fn holding(self, rows: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        rows.hash(&mut hasher);
        Self { sharing: Sharing::Rows(hasher.finish()), ..self }
    }

    /// For a `format` in which each component of the run has a section of its own, as the sheets of a workbook.
    pub fn in_sections(self, format: &'static str) -> Self {
        Self { sharing: Sharing::Sections(format), ..self }
    }

    /// For a file that can't be added to. Writing one that this run has written fails with `help`, unless
    /// `append` is false.
    pub fn written_once(self, help: &'static str) -> Self {
        Self { sharing: Sharing::Never(help), ..self }
    }

    /// For a file that is replaced each time, by a component with no `append`. One that holds what a failed run
    /// has taken from its source is protected, as if `append` were not set.
    pub fn downloaded(self) -> Self {
        Self { is_download: true, ..self }
    }

    fn shape(&self) -> Option<u64> {
        let mut hasher = DefaultHasher::new();
        match self.sharing {
            Sharing::Never(_) | Sharing::Alone => return None,
            Sharing::Rows(rows) => rows.hash(&mut hasher),
            Sharing::Sections(format) => format.hash(&mut hasher),
        }
        self.framing.hash_format(&mut hasher);
        Some(hasher.finish())
    }

    /// What the ledger says of the file once this has been committed.
    pub(super) fn entry(&self) -> LedgerEntry {
        LedgerEntry {
            component: self.component.to_string(),
            shape: self.shape(),
            is_fetched: self.is_download,
            ..LedgerEntry::default()
        }
    }

    /// Whether the rows that were last committed are known to look as these do.
    pub(super) fn has_shape_of(&self, earlier: &LedgerEntry) -> bool {
        earlier.shape == self.shape() && (earlier.shape.is_some() || *earlier.component == *self.component)
    }

    /// Whether the rows go after those of a file that exists. It fails if they may not replace them either.
    pub(super) fn adds(&self, earlier: Option<&LedgerEntry>) -> Result<bool> {
        match (self.append, earlier) {
            (Some(true), _) => Ok(true),
            (None, Some(earlier)) => self.check_follows(earlier).map(|()| true),
            (_, None) if !self.may_replace => {
                Err(error!("it exists already")
                    .help("write to another file, or set `replace = true` to lose it"))
            }
            (None, None) | (Some(false), _) => Ok(false),
        }
    }

    /// Refuses to lose the rows of a failed run unasked, by replacing them with `successor` or with nothing.
    pub(super) fn check_loses_nothing(
        &self,
        earlier: Option<&LedgerEntry>,
        successor: Option<&File>,
        run: &Run,
    ) -> Result<()> {
        let help = match (self.append, earlier) {
            (_, None) if self.is_download => MOVE_AWAY,
            (None, None) if matches!(self.sharing, Sharing::Never(_)) => {
                "move it away, or write to another file"
            }
            (None, None) => {
                "move it away, or set `append`: true adds the remaining rows to it, and false loses those it holds"
            }
            _ => return Ok(()),
        };
        unfinished::check_finished(&self.real_place()?, successor, help, run)
    }

    /// Refuses to add unasked to a file that has taken the place of this run's, whose rows are then gone.
    pub(super) fn check_not_replaced(&self, earlier: Option<&LedgerEntry>, now: Stamp) -> Result<()> {
        let left = earlier.and_then(|earlier| earlier.stamp);
        if self.append.is_none() && left.is_some_and(|left| left.is_of_another_file(now)) {
            return Err(error!("another run or program has replaced it since this run wrote to it").help(
                "give each run a file of its own, or set `append = true` to add to whatever is there",
            ));
        }
        Ok(())
    }

    fn check_follows(&self, earlier: &LedgerEntry) -> Result<()> {
        let writer = &earlier.component;
        match self.sharing {
            Sharing::Never(help) => {
                Err(error!("{writer} has written it before in this run, and it can't be added to").help(help))
            }
            _ if **writer != *self.component && !self.has_shape_of(earlier) => Err(error!(
                "{writer} has written it in this run, and not with these columns in this format"
            )
            .help(
                "write to another file, or set `append`: true keeps what it holds, and false replaces that",
            )),
            Sharing::Rows(_) | Sharing::Alone if earlier.was_read => {
                Err(error!("{writer} has written it in this run, and it has been read since")
                    .help("set `append`: true adds these rows to it, and false makes them its new version"))
            }
            _ => Ok(()),
        }
    }

    /// For a writer that got no rows: whether an earlier run's file at `path` stays, because nothing is new.
    /// It can't stay where a later subjob would take its rows for this run's.
    pub(super) fn leaves_old(&self, path: &Path, context: &Context) -> Result<bool> {
        let is_of_last_run = self.append.is_none()
            && context.run.has_no_new_rows()?
            && path.exists()
            && context.ledger.entry_of(path)?.is_none();
        if !is_of_last_run {
            return Ok(false);
        }
        let leaves = !context.run.may_take_files_later()?;
        let fate = if leaves { "left as it was" } else { "emptied, as a later subjob may take it" };
        tracing::info!("there are no new rows, so {} is {fate}", self.path.display());
        Ok(leaves)
    }

    /// As [`Destination::real_path`], where a folder of parts may stand too.
    pub(super) fn real_place(&self) -> Result<PathBuf> {
        self.path.real_path().or_else(|_| resolve(&self.path))
    }

    /// For the run's first commit to the file. An unfinished run's rows are gone then, unless they are added to.
    pub(super) fn note_first_commit(&self, run: &Run) -> Result<()> {
        let place = self.real_place()?;
        match self.append {
            Some(true) => unfinished::note_output(&place, run),
            _ => unfinished::lower_flag(&place, run),
        }
    }

    /// Tells of committed rows, which a second attempt would add to and the next run may replace.
    pub(super) fn note_lasting(&self, run: &Run) -> Result<()> {
        if self.append != Some(false) || self.is_download {
            unfinished::note_output(&self.real_place()?, run)?;
        }
        match self.append {
            Some(false) => run.note_replaceable(format!("its rows in {}", self.path.display())),
            _ if matches!(self.sharing, Sharing::Never(_)) => {
                run.note_lasting(format!("{} is written", self.path.display()))
            }
            _ => run.note_lasting(format!("rows are committed to {}", self.path.display())),
        }
    }
}
