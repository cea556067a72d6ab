//! Undoing one failed attempt of a subjob in a transaction that outlives it.
use rowmill_sdk_files::HeldRows;
use rowmill_sdk_sql::SavepointSql;

use super::{
    Held, Load,
    ledger::{Author, Entry, Repeat},
};
use crate::sql::Dialect;
use rowmill_sdk::prelude::*;

const SAVEPOINT: &str = "rowmill_attempt";

/// MySQL's number for the warning that some tables could not be rolled back.
const INCOMPLETE_ROLLBACK: &str = "1196";

/// The attempt whose changes are the last in the transaction, with nobody else's among them.
#[derive(Clone, Copy)]
pub(super) struct Undoable {
    attempt: usize,
    /// If false, the attempt began the transaction.
    has_savepoint: bool,
}

impl Held<'_> {
    /// Begins a transaction unless one is open, and marks where the author's attempt starts in it.
    pub(super) fn begin_own(&mut self) -> Result<()> {
        let Some(author) = self.author else { return self.begin() };
        let attempt = author.attempt;
        if self.state.undoable.is_none_or(|undoable| undoable.attempt != attempt) {
            self.release_savepoint()?;
            let has_savepoint = self.in_transaction();
            self.begin()?;
            if self.undoes_failed_work(author) && self.state.ledger.of_attempt(attempt).next().is_none() {
                let savepoint = self.dialect().savepoint(SAVEPOINT).filter(|_| has_savepoint);
                let is_marked =
                    savepoint.map(|savepoint| self.execute_deferrable(savepoint.set)).transpose()?.is_some();
                self.state.undoable =
                    (is_marked || !has_savepoint).then_some(Undoable { attempt, has_savepoint });
            }
        }
        self.state.ledger.add(author, 0, Repeat::Nothing);
        Ok(())
    }

    fn undoes_failed_work(&self, author: &Author) -> bool {
        author.may_be_retried || !self.state.manners.is_some_and(|manners| manners.keep_failed_work)
    }

    fn release_savepoint(&mut self) -> Result<()> {
        let has_savepoint = self.state.undoable.take().is_some_and(|undoable| undoable.has_savepoint);
        let savepoint = self.dialect().savepoint(SAVEPOINT).filter(|_| has_savepoint);
        savepoint.and_then(|savepoint| savepoint.release).map_or(Ok(()), |sql| self.execute_deferrable(sql))
    }

    /// As [`Author::begin_load`], if there is an author.
    pub fn begin_load<T>(
        &mut self,
        load: Load,
        empties: bool,
        prepare: impl FnOnce(&mut Held) -> Result<T>,
    ) -> Result<T> {
        match self.author {
            Some(author) => author.begin_load(load, empties, self, prepare),
            None => prepare(self),
        }
    }

    /// Records work that the author has just done, for which it counts `rows` as delivered.
    pub fn credit(&mut self, rows: u64, repeat: Repeat) -> Result<()> {
        let Some(author) = self.author else { return Ok(()) };
        let repeat = author.weigh(repeat, self)?;
        if self.in_transaction() {
            self.state.ledger.add(author, rows, repeat);
            return Ok(());
        }
        author.note_committed(rows, repeat)?;
        if repeat > Repeat::Harmless {
            author.note_lasting(|| format!("is committed to {}", self.session.peer.endpoint.name))?;
        }
        Ok(())
    }

    /// Records work that the author does to a table that no rollback reaches.
    pub fn credit_without_transaction(&mut self, repeat: Repeat) -> Result<()> {
        let Some(author) = self.author else { return Ok(()) };
        author.note_delivered()?;
        let repeat = author.weigh(repeat, self)?;
        self.tell_of_used_input()?;
        if repeat > Repeat::Harmless { author.note_lasting(in_myisam) } else { Ok(()) }
    }

    /// Leaves the work of an attempt that has succeeded in the transaction.
    pub(super) fn keep_attempt(&mut self, attempt: usize) -> Result<()> {
        // A retry of this subjob, or of one around it, would find the work still there. A retry of the
        // whole job that opened the connection would not, since that job's failure undoes the work.
        for entry in self.state.ledger.of_attempt(attempt).filter(|entry| entry.repeat > Repeat::Harmless) {
            let what = "its work stays in a transaction that the retry would go on with";
            entry.author.run.note_lasting_in_job(what.into(), self.session.job.clone())?;
        }
        let with_rows = || self.state.ledger.of_attempt(attempt).filter(|entry| entry.has_rows());
        with_rows().try_for_each(|entry| entry.author.note_delivered())?;
        if with_rows().next().is_some() {
            self.state.held_rows = Some(HeldRows::in_transaction(format!("{:p}", self.session), self.run)?);
        }
        self.state.ledger.end_attempt(attempt);
        Ok(())
    }

    /// Undoes the work of an attempt that has failed. If that would undo somebody else's too, the work
    /// is kept from being repeated or committed.
    pub(super) fn undo_attempt(&mut self, attempt: usize) -> Result<()> {
        let most_harmful = self.state.ledger.of_attempt(attempt).max_by_key(|entry| entry.repeat);
        let Some((author, repeat)) = most_harmful.map(|entry| (entry.author.clone(), entry.repeat)) else {
            return Ok(());
        };
        match self.state.undoable.filter(|undoable| undoable.attempt == attempt) {
            Some(Undoable { has_savepoint: false, .. }) => return self.undo_transaction(),
            Some(_) if self.return_to_savepoint(attempt)? => return Ok(()),
            Some(_) => {
                self.spoil("the work of a failed subjob could not be undone");
                self.run.note_lasting(
                    "the transaction is lost, with the work that earlier subjobs did in it".into(),
                )?;
            }
            None if !self.undoes_failed_work(&author) || repeat == Repeat::Nothing => {}
            // The retry will write the same rows over it.
            None if author.may_be_retried && repeat == Repeat::Harmless => {}
            None => {
                let obstacle = match self.dialect().has_savepoints() {
                    true => {
                        "can't be undone without what other subjobs did on the connection at the same time"
                    }
                    false => "can't be undone by itself, since this database has no savepoints",
                };
                self.note_attempt_lasting(attempt, obstacle)?;
                self.spoil(&format!("a subjob has failed, and its work {obstacle}"));
            }
        }
        self.state.ledger.end_attempt(attempt);
        Ok(())
    }

    fn return_to_savepoint(&mut self, attempt: usize) -> Result<bool> {
        let Some(savepoint) = self.dialect().savepoint(SAVEPOINT) else { return Ok(false) };
        self.state.undoable = None;
        if self.return_to(savepoint).is_err() {
            return Ok(false);
        }
        let undone = self.state.ledger.take_attempt(attempt);
        undone.iter().try_for_each(Entry::note_undone)?;
        if self.may_stay_in_myisam(&undone) {
            self.note_what_stays(&undone)?;
        }
        Ok(true)
    }

    /// Undoes the work since a savepoint was set, and releases it.
    pub(super) fn return_to(&mut self, SavepointSql { back, release, .. }: SavepointSql) -> Result<()> {
        self.clean_up(move |connection| {
            [Some(back), release]
                .into_iter()
                .flatten()
                .try_for_each(|sql| connection.execute(sql.into()).map(drop))
        })?;
        // The transaction was sound when the savepoint was set.
        self.state.spoiled = None;
        Ok(())
    }

    fn note_attempt_lasting(&self, attempt: usize, fate: &str) -> Result<()> {
        self.state.ledger.of_attempt(attempt).try_for_each(|entry| entry.note_lasting(|| fate.into()))
    }

    /// Whether the job's own SQL may have changed a table with no transactions, ahead of a retry.
    pub(super) fn may_stay_in_myisam(&self, undone: &[Entry]) -> bool {
        let may_repeat = |entry: &Entry| entry.repeat == Repeat::Unknown && entry.author.may_be_retried;
        self.dialect() == Dialect::MySql
            && undone.iter().any(may_repeat)
            && self.session.opener.check_signal().is_ok()
    }

    /// Comes straight after a rollback, which warns if it could not reach every table.
    pub(super) fn note_what_stays(&mut self, undone: &[Entry]) -> Result<()> {
        // `SHOW WARNINGS` can't be prepared, as a query must be.
        let warning = self
            .execute("GET DIAGNOSTICS CONDITION 1 @rowmill_warning = MYSQL_ERRNO")
            .and_then(|_| self.fetch_value("SELECT CAST(@rowmill_warning AS CHAR)"));
        _ = self.execute("SET @rowmill_warning = NULL");
        if !warning.is_ok_and(|warning| warning.to_string() == INCOMPLETE_ROLLBACK) {
            return Ok(());
        }
        undone.iter().try_for_each(|entry| entry.note_lasting(in_myisam))
    }
}

fn in_myisam() -> String {
    "is in a table whose engine has no transactions".into()
}
