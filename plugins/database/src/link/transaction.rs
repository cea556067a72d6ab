//! The transaction of a session that is held.

use std::{
    sync::{Arc, MutexGuard, Weak, atomic::Ordering::Relaxed},
    time::Instant,
};

use rowmill_sdk::{Transaction, prelude::*};
use rowmill_sdk_files::HeldRows;
use rowmill_sdk_sql::ConnectionRef;

use super::{
    Manners, Session, Uncommitted,
    apart::{GRACE, apart, silent},
    faults::{is_lost, is_row_fault, is_statement_fault, undoes_transaction},
    ledger::{Author, Entry, Ledger, Repeat},
    reading::Reading,
    retry::Undoable,
    spare::Parked,
};
use crate::sql::{Dialect, Effect, Step};

pub(super) struct State {
    /// None once it is closed.
    connection: Option<ConnectionRef>,
    has_undone_work: bool,
    /// As `has_undone_work`, since the kernel was last told of the end of a transaction.
    has_untold_rollback: bool,
    /// Whether it has only changed rows, and so has no setting or temporary table that a new one would lack.
    pub is_as_new: bool,
    /// Those of its tDBConnection, if it has one.
    pub manners: Option<Manners>,
    /// Why the transaction must not be committed.
    pub spoiled: Option<String>,
    /// The query that the connection is busy with.
    pub reading: Weak<Reading>,
    pub ledger: Ledger,
    /// Present while the transaction has the rows of a subjob that has ended.
    pub held_rows: Option<HeldRows>,
    pub undoable: Option<Undoable>,
    /// Who will have used up input, and how, if the transaction commits.
    used_input: Option<(Run, &'static str)>,
}

impl State {
    pub fn new(connection: ConnectionRef) -> Self {
        Self {
            connection: Some(connection),
            has_undone_work: false,
            has_untold_rollback: false,
            is_as_new: true,
            manners: None,
            spoiled: None,
            reading: Weak::new(),
            ledger: Ledger::default(),
            held_rows: None,
            undoable: None,
            used_input: None,
        }
    }
}

/// A session that one component has to itself.
pub struct Held<'a> {
    pub(super) session: &'a Session,
    pub(super) state: MutexGuard<'a, State>,
    pub(super) run: &'a Run,
    /// Whose changes these are. A component that only reads, commits or closes has none.
    pub(super) author: Option<&'a Arc<Author>>,
}

impl Held<'_> {
    pub fn dialect(&self) -> Dialect {
        self.session.dialect
    }

    pub(super) fn connection(&self) -> Result<&ConnectionRef> {
        self.state.connection.as_ref().ok_or_else(|| error!("the connection has been closed"))
    }

    /// Whether inserts go by PostgreSQL's `COPY`, as they don't through ODBC or JDBC.
    pub fn copies(&self) -> bool {
        self.session.peer.endpoint.dialect == Some(Dialect::Postgres)
    }

    /// Whether a statement gives the number of rows that it matched. An ODBC driver may count only those that
    /// changed, as MySQL's do, or those of a trigger, or none at all.
    pub fn counts_matches(&self) -> bool {
        let is_native = self.session.peer.endpoint.dialect == Some(self.dialect());
        match self.dialect() {
            Dialect::Postgres | Dialect::Oracle | Dialect::Snowflake => true,
            Dialect::Sqlite | Dialect::MySql | Dialect::SqlServer => is_native,
            Dialect::Standard(rules) => rules.counts_matches,
        }
    }

    pub fn commits_each_batch(&self) -> bool {
        self.session.auto_commit
    }

    /// Whether the work of a subjob stays uncommitted until the subjob ends, and is undone if it fails.
    pub fn ends_with_subjob(&self) -> bool {
        !self.session.auto_commit && !self.state.manners.is_some_and(|manners| manners.keep_failed_work)
    }

    pub fn in_transaction(&self) -> bool {
        self.session.peer.in_transaction.load(Relaxed)
    }

    /// Fails if the work has been told to stop. Only a signal stops what is written [after a failure](super::Client::before_abort).
    pub fn check_stopped(&self) -> Result<()> {
        match self.author.is_some_and(|author| author.is_winding_up.load(Relaxed)) {
            true => self.run.check_signal(),
            false => self.run.check_stopped(),
        }
    }

    /// Calls the driver, under the watchdog's eye.
    pub(super) fn call<T>(&mut self, call: impl FnOnce(&ConnectionRef) -> Result<T>) -> Result<T> {
        let connection = self.connection()?;
        let outcome = self.session.watchdog.during(self.run, connection, || call(connection));
        // After a deadlock the database would commit what follows alone, and so would a driver that
        // reconnects by itself.
        match &outcome {
            Err(error) if undoes_transaction(error) => {
                self.spoil("the database has rolled the transaction back")
            }
            Err(error) if is_lost(error) => {
                self.spoil("the connection was lost, and the transaction with it")
            }
            _ => {}
        }
        outcome
    }

    /// Closes a session that has committed. In a loop, the next item may get its connection.
    pub fn park_or_close(&mut self) {
        if self.state.is_as_new
            && !self.session.auto_commit
            && let Ok(Some(parked)) = Parked::of(self.run, &self.session.peer.endpoint)
            && let Some(connection) = self.state.connection.take()
        {
            // Without it, the next item connects again.
            _ = parked.keep(connection);
        }
        self.close();
    }

    /// Undoes what is uncommitted, and disconnects.
    pub fn close(&mut self) {
        // The database undoes the work of a connection that is lost, so there is nothing to add.
        self.rollback().unwrap_or_else(|error| rowmill_sdk::tracing::debug!("{error}"));
        self.session.closed.store(true, Relaxed);
        if let Some(connection) = self.state.connection.take() {
            let hang_up = move || {
                drop(connection);
                Ok(())
            };
            _ = self.unless_silent(hang_up);
        }
    }

    /// Makes a call that must run to its end, unless a signal has come and the server doesn't answer.
    fn unless_silent(&self, call: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
        if self.dialect() == Dialect::Sqlite {
            return call();
        }
        let started = Instant::now();
        apart(call, || match started.elapsed() > GRACE && self.session.opener.check_signal().is_err() {
            true => Err(silent()),
            false => Ok(()),
        })
    }

    /// Of several tDBConnections with one shared name, the first says how it closes.
    pub fn adopt(&mut self, manners: Manners) {
        self.state.manners.get_or_insert(manners).table_actions_commit |= manners.table_actions_commit;
    }

    /// If there is work that is neither committed nor rolled back, what is to become of it.
    pub fn pending_work(&self) -> Option<Uncommitted> {
        let uncommitted = match self.session.opener.check_signal() {
            Ok(()) => self.state.manners.map_or(Uncommitted::Fail, |manners| manners.uncommitted),
            // The job has failed already, and the rest of its tPostjob is still to run.
            Err(_) => Uncommitted::Rollback,
        };
        self.in_transaction().then_some(uncommitted)
    }

    /// Whether any work has been rolled back since the last call, as by the job's own SQL.
    pub fn take_rollback(&mut self) -> bool {
        std::mem::take(&mut self.state.has_untold_rollback)
    }

    pub fn has_undone_work(&self) -> bool {
        self.state.has_undone_work
    }

    /// Whether [`Held::attempt`] can undo several statements.
    pub fn can_undo(&self) -> bool {
        self.session.auto_commit || self.dialect().has_savepoints()
    }

    /// Does one row's `work`, which is one statement or `several`. The inner error is the row's own.
    /// If the job `goes_on` after that, the row leaves nothing behind.
    pub fn tolerating<T>(
        &mut self,
        goes_on: bool,
        several: bool,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Result<T>> {
        let leaves_traces =
            !self.session.auto_commit && (several || self.dialect().errors_end_transactions());
        match if goes_on && leaves_traces { self.attempt(work)? } else { work(self) } {
            Err(error) if !is_statement_fault(&error) => Err(error),
            // Without advice of its own, it would get that of going on past bad rows, and so past all of them.
            Err(error) if !is_row_fault(&error) && error.help.is_none() => {
                Ok(Err(error.help("check the SQL, its names and the user's rights")))
            }
            outcome => Ok(outcome),
        }
    }

    /// Runs a statement of the job's, and gives the number of rows that it changed.
    pub fn run(&mut self, step: Step) -> Result<u64> {
        match step.effect {
            Effect::Begin => return self.check_sound().and_then(|()| self.begin_own()).map(|()| 0),
            Effect::Commit => return self.commit().map(|()| 0),
            Effect::Rollback => return self.rollback().map(|()| 0),
            effect => self.expect(effect)?,
        }
        if step.effect == Effect::Definition && self.dialect().commits_definitions() {
            // The server commits ahead of the statement, even of one that then fails.
            self.note_committed()?;
        }
        // In MySQL, `:=` sets a variable of the session.
        self.state.is_as_new &= matches!(step.verb.as_str(), "insert" | "update" | "delete" | "merge")
            && !step.statement.with_question_marks().contains(":=");
        let deletion = (step.verb == "delete").then(|| step.statement.with_question_marks());
        let execute = |held: &mut Self| held.call(|connection| connection.execute(step.statement));
        let rows = match deletion {
            Some(sql) => self.guarding_delete(&sql, execute),
            None => execute(self),
        }?;
        self.credit(0, if step.is_idempotent { Repeat::Harmless } else { Repeat::Unknown })?;
        Ok(rows)
    }

    /// Makes way for a statement with this effect.
    pub fn expect(&mut self, effect: Effect) -> Result<()> {
        self.make_way(effect)?;
        let needs_transaction = !self.session.auto_commit && effect != Effect::Setting;
        if needs_transaction || self.in_transaction() { self.begin_own() } else { Ok(()) }
    }

    fn make_way(&mut self, effect: Effect) -> Result<()> {
        self.check_sound()?;
        if effect == Effect::Definition || !self.dialect().reads_snapshots() {
            self.session.peer.readings.put_aside()?;
        }
        Ok(())
    }

    /// Creates, drops or truncates a table, without committing anybody's work.
    pub fn define(&mut self, sql: String) -> Result<()> {
        if !self.dialect().commits_definitions() {
            return self.expect(Effect::Definition).and_then(|()| self.execute(sql)).map(drop);
        }
        self.session.peer.readings.put_aside()?;
        if self.state.manners.is_some_and(|manners| manners.table_actions_commit) {
            self.commit()?;
        }
        if !self.in_transaction() {
            return self.execute(sql).map(drop);
        }
        if self.dialect().rules().definitions_wait_for_all {
            return Err(error!(
                "this database can't do that to a table while the connection has uncommitted work"
            )
            .help("commit first, or set `table_actions_commit = true` on the tDBConnection"));
        }
        let aside = self.session.peer.endpoint.connect(self.run, false)?;
        let defined = self.session.watchdog.during(self.run, &aside, || {
            if self.dialect() == Dialect::MySql {
                // If the transaction has used the table, the default is to wait for it for a day.
                aside.execute("SET SESSION lock_wait_timeout = 5".into())?;
            }
            aside.execute(sql.into())
        });
        defined.map(drop).map_err(|error| {
            error.help("this database can't do that to a table that uncommitted work has used: commit first, or use `clear`")
        })
    }

    /// Does all of `work` or none of it. The inner error is that of work that has been undone, after
    /// which the session can go on.
    pub fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<Result<T>> {
        self.expect(Effect::Change)?;
        if self.in_transaction() {
            return self.behind_savepoint(work);
        }
        self.begin()?;
        match work(self).and_then(|done| self.commit().map(|()| done)) {
            Err(error) if self.rollback().is_err() => Err(error),
            outcome => Ok(outcome),
        }
    }

    pub(super) fn behind_savepoint<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Result<T>> {
        let Some(savepoint) = self.dialect().savepoint("rowmill") else { return Ok(work(self)) };
        self.execute_deferrable(savepoint.set)?;
        let outcome = work(self);
        if let Err(error) = &outcome
            && self.execute(savepoint.back).is_err()
        {
            self.spoil("a failed statement could not be undone");
            return Err(error.clone());
        }
        if let Some(release) = savepoint.release.filter(|_| self.in_transaction()) {
            self.execute_deferrable(release)?;
        }
        Ok(outcome)
    }

    pub(super) fn begin(&mut self) -> Result<()> {
        if self.in_transaction() {
            return Ok(());
        }
        let peer = &self.session.peer;
        *peer.beginner.lock()? = Some(self.run.clone());
        // It is set first, since the watchdog takes it to mean that the session wants to write.
        peer.in_transaction.store(true, Relaxed);
        let begun = self.call(ConnectionRef::begin).inspect_err(|_| self.forget_transaction());
        *peer.beginner.lock()? = None;
        begun
    }

    fn forget_transaction(&mut self) {
        self.session.peer.in_transaction.store(false, Relaxed);
        self.state.spoiled = None;
        self.state.undoable = None;
        self.state.used_input = None;
    }

    /// Keeps the transaction from being committed.
    pub fn spoil(&mut self, reason: &str) {
        if self.in_transaction() {
            self.state.spoiled.get_or_insert_with(|| reason.into());
        }
    }

    /// Does what can be done to know that a commit will succeed.
    pub fn prepare(&mut self) -> Result<()> {
        self.check_sound()?;
        match self.dialect().before_commit().filter(|_| self.in_transaction()) {
            Some(check) => self
                .call(|connection| connection.execute(check.into()))
                .map(drop)
                .context(|| self.cannot_commit()),
            None => Ok(()),
        }
    }

    pub fn commit(&mut self) -> Result<()> {
        if !self.in_transaction() {
            return Ok(());
        }
        self.make_way(Effect::Change)?;
        self.tell_of_used_input()?;
        if let Err(error) = self.call(ConnectionRef::commit) {
            let error = error.context(self.cannot_commit());
            if is_lost(&error) {
                // The server may have committed before its answer was lost.
                self.note_all_lasting("may have been committed to")?;
            } else if self.dialect().errors_end_transactions() {
                self.spoil("an earlier commit has failed, and rolled the transaction back");
            }
            return Err(error);
        }
        self.forget_transaction();
        self.note_committed()
    }

    /// Records a change after which a rerun may get other rows. One that is rolled back uses up nothing.
    pub fn note_input_used_up(&mut self, what: &'static str) -> Result<()> {
        self.state.used_input.get_or_insert_with(|| (self.run.clone(), what));
        if self.in_transaction() { Ok(()) } else { self.tell_of_used_input() }
    }

    pub(super) fn tell_of_used_input(&mut self) -> Result<()> {
        self.state.used_input.take().map_or(Ok(()), |(run, what)| run.note_input_used_up(what.into()))
    }

    fn note_committed(&mut self) -> Result<()> {
        self.tell_of_used_input()?;
        self.note_all_lasting("is committed to")?;
        let committed = self.state.ledger.take_all();
        self.state.undoable = None;
        committed.iter().try_for_each(Entry::note_committed)?;
        self.state.held_rows.take().map_or(Ok(()), |rows| rows.commit())
    }

    fn note_all_lasting(&self, fate: &str) -> Result<()> {
        let fate = || format!("{fate} {}", self.session.peer.endpoint.name);
        self.state.ledger.entries().iter().try_for_each(|entry| entry.note_lasting(fate))
    }

    pub fn rollback(&mut self) -> Result<()> {
        let undoes_work = self.in_transaction() && !self.session.auto_commit;
        self.state.has_undone_work |= undoes_work;
        self.state.has_untold_rollback |= undoes_work || self.state.spoiled.is_some();
        self.undo_transaction()
    }

    /// As [`Held::rollback`], for work that the kernel knows to have failed.
    pub(super) fn undo_transaction(&mut self) -> Result<()> {
        if !self.in_transaction() {
            return Ok(());
        }
        self.state.held_rows.take().map_or(Ok(()), |rows| rows.abort())?;
        let undone = self.state.ledger.take_all();
        undone.iter().try_for_each(Entry::note_undone)?;
        if self.may_stay_in_myisam(&undone) && self.execute("ROLLBACK").is_ok() {
            self.note_what_stays(&undone)?;
        }
        self.forget_transaction();
        // After a signal, a server that is gone undoes the work by itself.
        self.clean_up(|connection| connection.rollback()).or_else(|error| {
            match self.session.opener.check_signal() {
                Ok(()) => Err(error),
                Err(_) => Ok(()),
            }
        })
    }

    /// Undoes work, which a signal doesn't cancel. A server that is silent then loses its connection.
    pub(super) fn clean_up(
        &mut self,
        undo: impl FnOnce(ConnectionRef) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let connection = self.connection()?.clone();
        let outcome = self.unless_silent(move || undo(connection));
        if outcome.is_err() && self.session.opener.check_signal().is_err() {
            // If a thread was left behind, it has the connection until the process ends.
            self.state.connection = None;
        }
        outcome
    }

    pub(super) fn check_sound(&self) -> Result<()> {
        self.state
            .spoiled
            .as_ref()
            .map_or(Ok(()), |reason| Err(Error::new(reason).context(self.cannot_commit())))
    }

    fn cannot_commit(&self) -> String {
        format!("can't commit to {}", self.session.peer.endpoint.name)
    }
}
