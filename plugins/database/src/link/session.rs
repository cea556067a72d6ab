//! A connection and its transaction, which any number of components may share.

use std::sync::{
    Arc, Mutex, MutexGuard, Weak,
    atomic::{AtomicBool, Ordering},
    mpsc,
};

use rowmill_sdk::{
    ErrorKind, Handle, Lifetime,
    prelude::*,
    sql::{ConnectionRef, Insert, Receiver, ReceiverRef, SqlColumn, Statement},
};

use super::{
    Endpoint,
    faults::{is_statement_fault, undoes_transaction},
    reading::{POLL, Reading, Readings},
};
use crate::sql::{Dialect, Effect, Step};

pub struct Session {
    pub dialect: Dialect,
    endpoint: Arc<Endpoint>,
    pub auto_commit: bool,
    /// The queries on this database, over any connection of the run.
    readings: Arc<Readings>,
    state: Mutex<State>,
    closed: AtomicBool,
}

#[settings]
#[derive(Clone, Copy)]
pub struct Manners {
    /// What becomes of work that is still uncommitted when the connection closes.
    #[default(Uncommitted::Fail)]
    uncommitted: Uncommitted,
    /// Lets a table action commit the work before it, as MySQL and Oracle would. Otherwise they are
    /// given it on another connection.
    #[default]
    table_actions_commit: bool,
}

#[settings]
pub enum Uncommitted {
    /// Rolls it back, and fails the job.
    Fail,
    /// Rolls it back, with a warning.
    Rollback,
    /// Commits it, unless the connection closes because the job has failed.
    Commit,
}

#[derive(Default)]
struct State {
    /// None once it is closed.
    connection: Option<ConnectionRef>,
    in_transaction: bool,
    has_undone_work: bool,
    /// Those of its tDBConnection, if it has one.
    manners: Option<Manners>,
    /// Why the transaction must not be committed.
    spoiled: Option<String>,
    /// The query that the connection is busy with.
    reading: Weak<Reading>,
}

/// A session that one component has to itself.
pub struct Held<'a> {
    session: &'a Session,
    state: MutexGuard<'a, State>,
}

#[derive(Default)]
struct AllRows(Mutex<Vec<Batch>>);

impl Receiver for AllRows {
    fn rows(&self, rows: Batch) -> Result<()> {
        self.0.lock()?.push(rows);
        Ok(())
    }
}

impl Session {
    pub fn connect(run: &Run, endpoint: &Arc<Endpoint>, auto_commit: bool) -> Result<Arc<Self>> {
        let connection = if run.job()?.rehearsal { endpoint.rehearse() } else { endpoint.connect(false) };
        Self::open(run, endpoint, connection?, auto_commit)
    }

    pub(super) fn open(
        run: &Run,
        endpoint: &Arc<Endpoint>,
        connection: ConnectionRef,
        auto_commit: bool,
    ) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            dialect: Dialect::of(&connection.product()?),
            endpoint: endpoint.clone(),
            auto_commit,
            closed: AtomicBool::new(false),
            readings: run.shared(Lifetime::RootJob, &format!("{} readers", endpoint.key))?,
            state: Mutex::new(State { connection: Some(connection), ..State::default() }),
        }))
    }

    /// The session that was shared as `Handle::new(session)`, unless it has been closed.
    pub fn inside(shared: &Handle) -> Option<Arc<Self>> {
        shared
            .open::<Arc<Self>>()
            .map(Arc::unwrap_or_clone)
            .filter(|session| !session.closed.load(Ordering::Relaxed))
    }

    /// Waits for the session. A query that is half read has the rest of its rows put aside, since
    /// its reader may be waiting for the caller.
    pub fn hold(&self) -> Result<Held<'_>> {
        let mut state = self.state.lock()?;
        if let Some(reading) = std::mem::take(&mut state.reading).upgrade() {
            reading.put_aside()?;
        }
        Ok(Held { session: self, state })
    }

    /// Does `work` for each of `rows`, and lists those for which it gave an inner error. If the job
    /// `stops` at a bad row, so does this.
    pub fn each_row<T>(
        &self,
        run: &Run,
        rows: impl IntoIterator<Item = T>,
        stops: bool,
        mut work: impl FnMut(&mut Held, T) -> Result<Result<()>>,
    ) -> Result<Vec<BadRow>> {
        self.watched(run, |held| {
            let mut bad = Vec::new();
            for (position, row) in rows.into_iter().enumerate() {
                run.check_stopped()?;
                bad.extend(work(held, row)?.err().map(|error| BadRow::new(position, error)));
                if stops && !bad.is_empty() {
                    break;
                }
            }
            Ok(bad)
        })
    }

    /// Holds the session for work that may take long, and cancels it if a signal comes.
    pub fn watched<T>(&self, run: &Run, work: impl FnOnce(&mut Held) -> Result<T>) -> Result<T> {
        let mut held = self.hold()?;
        let connection = held.connection()?.clone();
        let (working, done) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                while done.recv_timeout(POLL) == Err(mpsc::RecvTimeoutError::Timeout) {
                    if run.check_signal().is_err_and(|error| error.kind == ErrorKind::Stopped) {
                        return connection.cancel();
                    }
                }
                Ok(())
            });
            let _working = working;
            work(&mut held).or_else(|error| run.check_stopped().and(Err(error)))
        })
    }
}

impl Held<'_> {
    pub fn dialect(&self) -> Dialect {
        self.session.dialect
    }

    fn connection(&self) -> Result<&ConnectionRef> {
        self.state.connection.as_ref().ok_or_else(|| error!("the connection has been closed"))
    }

    /// Undoes what is uncommitted, and disconnects.
    pub fn close(&mut self) {
        // The database undoes the work of a connection that is lost, so there is nothing to add.
        self.rollback().unwrap_or_else(|error| rowmill_sdk::tracing::debug!("{error}"));
        self.state.connection = None;
        self.session.closed.store(true, Ordering::Relaxed);
    }

    /// Of several tDBConnections with one shared name, the first says how it closes.
    pub fn adopt(&mut self, manners: Manners) {
        self.state.manners.get_or_insert(manners).table_actions_commit |= manners.table_actions_commit;
    }

    /// If there is work that is neither committed nor rolled back, what is to become of it.
    pub fn pending_work(&self) -> Option<Uncommitted> {
        self.state.in_transaction.then(|| self.state.manners.map_or(Uncommitted::Fail, |own| own.uncommitted))
    }

    pub fn has_undone_work(&self) -> bool {
        self.state.has_undone_work
    }

    /// Whether [`Held::attempt`] can undo several statements.
    pub fn can_undo(&self) -> bool {
        self.session.auto_commit || self.dialect().savepoint().is_some()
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
            outcome => Ok(outcome),
        }
    }

    /// Runs a statement as it is. A change comes after [`Held::expect`] or inside [`Held::attempt`].
    pub fn execute(&mut self, statement: impl Into<Statement>) -> Result<u64> {
        let outcome = self.connection()?.execute(statement.into());
        self.note(outcome)
    }

    pub fn insert(&mut self, insert: &Insert, rows: Batch) -> Result<()> {
        let outcome = self.connection()?.insert(insert.clone(), rows);
        self.note(outcome)
    }

    /// After a deadlock, say, the database has undone the transaction, and would commit what follows.
    fn note<T>(&mut self, outcome: Result<T>) -> Result<T> {
        outcome.inspect_err(|error| {
            if undoes_transaction(error) {
                self.spoil("the database has rolled the transaction back");
            }
        })
    }

    /// The columns of a query. If there is no such table, the transaction goes on all the same.
    pub fn describe(&mut self, query: Statement) -> Result<Vec<SqlColumn>> {
        let describe = |held: &mut Self| held.connection()?.describe(query);
        match self.state.in_transaction && self.dialect().errors_end_transactions() {
            true => self.attempt(describe)?,
            false => describe(self),
        }
    }

    /// Starts a query, whose rows are read as they are wanted.
    pub fn read(&mut self, run: &Run, query: Statement) -> Result<Arc<Reading>> {
        let reading = Reading::start(run, self.connection()?.clone(), query)?;
        self.state.reading = Arc::downgrade(&reading);
        self.session.readings.add(&reading)?;
        Ok(reading)
    }

    /// All the rows of a small query, in at least one batch.
    pub fn fetch(&mut self, query: Statement) -> Result<Vec<Batch>> {
        let all = Arc::new(AllRows::default());
        self.connection()?.query(query, ReceiverRef::sharing(all.clone()))?;
        Ok(std::mem::take(&mut *all.0.lock()?))
    }

    pub fn finds_any(&mut self, query: Statement) -> Result<bool> {
        Ok(self.fetch(query)?.iter().any(|rows| !rows.is_empty()))
    }

    /// Runs a statement of the job's, and gives the number of rows that it changed.
    pub fn run(&mut self, step: Step) -> Result<u64> {
        match step.effect {
            Effect::Begin => self.begin().map(|()| 0),
            Effect::Commit => self.commit().map(|()| 0),
            Effect::Rollback => self.rollback().map(|()| 0),
            effect => self.expect(effect).and_then(|()| self.execute(step.statement)),
        }
    }

    /// Makes way for a statement with this effect.
    pub fn expect(&mut self, effect: Effect) -> Result<()> {
        self.check_sound()?;
        if effect == Effect::Definition || !self.dialect().reads_snapshots() {
            self.session.readings.put_aside()?;
        }
        if self.session.auto_commit || effect == Effect::Setting { Ok(()) } else { self.begin() }
    }

    /// Creates, drops or truncates a table, without committing anybody's work.
    pub fn define(&mut self, sql: String) -> Result<()> {
        if !self.dialect().commits_definitions() {
            return self.expect(Effect::Definition).and_then(|()| self.execute(sql)).map(drop);
        }
        self.session.readings.put_aside()?;
        if self.state.manners.is_some_and(|manners| manners.table_actions_commit) {
            self.commit()?;
        }
        if !self.state.in_transaction {
            return self.execute(sql).map(drop);
        }
        let aside = self.session.endpoint.connect(false)?;
        if self.dialect() == Dialect::MySql {
            // If the transaction has used the table, the default is to wait for it for a day.
            aside.execute("SET SESSION lock_wait_timeout = 5".into())?;
        }
        aside.execute(sql.into()).map(drop).map_err(|error| {
            error.help("this database can't do that to a table that uncommitted work has used: commit first, or use `clear`")
        })
    }

    /// Does all of `work` or none of it. The inner error is that of work that has been undone, after
    /// which the session can go on.
    pub fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<Result<T>> {
        self.expect(Effect::Change)?;
        if !self.state.in_transaction {
            self.begin()?;
            let outcome = work(self).and_then(|done| self.commit().map(|()| done));
            return match outcome {
                Err(error) if self.rollback().is_err() => Err(error),
                outcome => Ok(outcome),
            };
        }
        let Some((set, back, release)) = self.dialect().savepoint() else { return Ok(work(self)) };
        self.execute(set)?;
        let outcome = work(self);
        if let Err(error) = &outcome
            && self.execute(back).is_err()
        {
            self.spoil("a failed statement could not be undone");
            return Err(error.clone());
        }
        if let Some(release) = release.filter(|_| self.state.in_transaction) {
            self.execute(release)?;
        }
        Ok(outcome)
    }

    fn begin(&mut self) -> Result<()> {
        if !self.state.in_transaction {
            self.connection()?.begin()?;
            self.state.in_transaction = true;
        }
        Ok(())
    }

    /// Keeps the transaction from being committed.
    pub fn spoil(&mut self, reason: &str) {
        self.state.spoiled = self.state.in_transaction.then(|| reason.into());
    }

    /// Does what can be done to know that a commit will succeed.
    pub fn prepare(&mut self) -> Result<()> {
        self.check_sound()?;
        match self.dialect().before_commit().filter(|_| self.state.in_transaction) {
            Some(check) => self.execute(check).map(drop).context(|| self.cannot_commit()),
            None => Ok(()),
        }
    }

    pub fn commit(&mut self) -> Result<()> {
        if self.state.in_transaction {
            self.expect(Effect::Change)?;
            self.connection()?.commit().context(|| self.cannot_commit())?;
            self.state.in_transaction = false;
        }
        Ok(())
    }

    pub fn rollback(&mut self) -> Result<()> {
        self.state.spoiled = None;
        self.state.has_undone_work |= self.state.in_transaction && !self.session.auto_commit;
        if std::mem::take(&mut self.state.in_transaction) { self.connection()?.rollback() } else { Ok(()) }
    }

    fn check_sound(&self) -> Result<()> {
        self.state
            .spoiled
            .as_ref()
            .map_or(Ok(()), |reason| Err(Error::new(reason).context(self.cannot_commit())))
    }

    fn cannot_commit(&self) -> String {
        format!("can't commit to {}", self.session.endpoint.name)
    }
}
