//! What a sandboxed job gets in place of a connection.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
};

use rowmill_sdk::{memory::KeptRef, prelude::*, sandbox::SandboxRef};
use rowmill_sdk_sql::{Connection, ConnectionRef, Insert, Receiver, ReceiverRef, SqlColumn, Statement};

use super::{
    Ruling,
    savepoints::{TRANSACTION, Undone},
    server::{Server, State},
    words::Words,
};
use crate::sql::{Dialect, Effect};

/// The SQLSTATE of a change in a read-only transaction.
const READ_ONLY: &str = "25006";

/// One of the sessions that share a server's connection.
pub struct SandboxSession {
    server: Arc<Server>,
    number: usize,
    run: Run,
    /// Whether the connection is working for this session, so that cancelling hits no other.
    is_busy: AtomicBool,
}

impl SandboxSession {
    pub fn new(server: Arc<Server>, run: Run) -> Self {
        static SESSIONS: AtomicUsize = AtomicUsize::new(0);
        Self { server, number: SESSIONS.fetch_add(1, Relaxed), run, is_busy: AtomicBool::new(false) }
    }

    fn with_state<T>(&self, work: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        let mut state = self.server.state.lock()?;
        if state.is_discarded {
            bail!("the sandbox is closed");
        }
        self.is_busy.store(true, Relaxed);
        let outcome = work(&mut state);
        self.is_busy.store(false, Relaxed);
        outcome
    }

    fn words(&self, statement: &Statement) -> Words {
        Words::of(statement.with_question_marks(), self.server.dialect)
    }

    /// Makes the call that runs `words`, if that is safe. It gives nothing if the call is not made.
    fn guarded<T>(&self, mut words: Words, call: impl Fn(&ConnectionRef) -> Result<T>) -> Result<Option<T>> {
        self.with_state(|state| match self.attempt(state, &words, &call) {
            // A query may turn out to call a function that writes.
            Err(error) if words.effect == Some(Effect::Query) && error.code.as_deref() == Some(READ_ONLY) => {
                words.effect = Some(Effect::Change);
                self.attempt(state, &words, &call)
            }
            outcome => outcome,
        })
    }

    fn attempt<T>(
        &self,
        state: &mut State,
        words: &Words,
        call: impl Fn(&ConnectionRef) -> Result<T>,
    ) -> Result<Option<T>> {
        let Server { connection, dialect, .. } = &*self.server;
        let only_reads = words.effect == Some(Effect::Query);
        let Some(guard) = &mut state.guard else {
            if only_reads || words.lower().starts_with(&["alter", "session"]) {
                return call(connection).map(Some);
            }
            let reason = "changes can be tried out only on SQLite, PostgreSQL, MySQL and MariaDB";
            return self.server.note_skipped(state, words, reason).map(|()| None);
        };
        if words.effect == Some(Effect::Definition) && dialect.commits_definitions() {
            let was_open = state.savepoints.is_in_transaction(self.number);
            state.savepoints.release(self.number, TRANSACTION);
            if was_open {
                state.savepoints.set(self.number, TRANSACTION);
            }
        }
        match guard.admit(words, state.savepoints.count)? {
            Ruling::Run => {}
            Ruling::Done => return Ok(None),
            Ruling::Skip(reason) => return self.server.note_skipped(state, words, &reason).map(|()| None),
        }
        if !only_reads && words.effect != Some(Effect::Setting) {
            state.savepoints.before_change(self.number, connection)?;
        }
        let mut given = None;
        guard.shield(only_reads, &mut || call(connection).map(|value| given = Some(value)))?;
        Ok(given)
    }

    fn roll_back_to(&self, name: &str) -> Result<()> {
        self.with_state(|state| match state.savepoints.roll_back(self.number, name, &self.server.connection)? {
            Undone::Nothing => Ok(()),
            Undone::Since(savepoint) => state.guard.iter_mut().try_for_each(|guard| guard.rolled_back(savepoint)),
            Undone::Impossible => self.server.note(
                "a rollback",
                "another of the job's connections had written since, so the work stayed in Rowmill's tables",
            ),
        })
    }

    fn release(&self, name: &str) -> Result<()> {
        self.with_state(|state| {
            state.savepoints.release(self.number, name);
            Ok(())
        })
    }

    fn set_savepoint(&self, name: &str) -> Result<()> {
        self.with_state(|state| {
            // Only PostgreSQL keeps the earlier savepoints of a name.
            if self.server.dialect != Dialect::Postgres {
                state.savepoints.forget(self.number, name);
            }
            state.savepoints.set(self.number, name);
            Ok(())
        })
    }
}

impl Connection for SandboxSession {
    fn product(&self) -> Result<String> {
        self.server.connection.product()
    }

    fn describe(&self, statement: Statement) -> Result<Vec<SqlColumn>> {
        let mut words = self.words(&statement);
        // Describing a statement doesn't run it.
        words.effect = Some(Effect::Query);
        self.guarded(words, |connection| connection.describe(statement.clone()))?.ok_or_else(refused)
    }

    fn query(&self, statement: Statement, receiver: ReceiverRef) -> Result<()> {
        // The receiver may wait for a writer, which needs the connection. So all rows are fetched first.
        let fetch_all = |connection: &ConnectionRef| {
            let result = Arc::new(KeptResult { run: self.run.clone(), parts: Mutex::default() });
            connection.query(statement.clone(), ReceiverRef::sharing(result.clone())).map(|()| result)
        };
        let result = self.guarded(self.words(&statement), fetch_all)?.ok_or_else(refused)?;
        let (names, batches) = std::mem::take(&mut *result.parts.lock()?);
        let receiver = receiver.named(names);
        batches.into_iter().try_for_each(|batch| receiver.rows(batch.rows()?))
    }

    fn execute(&self, statement: Statement) -> Result<u64> {
        let mut words = self.words(&statement);
        let ended = match (words.effect, &words.lower()[..]) {
            (Some(Effect::Begin), _) => Some(self.begin()),
            (Some(Effect::Commit), _) => Some(self.commit()),
            (Some(Effect::Rollback), _) => Some(self.rollback()),
            (_, ["savepoint", name] | ["save", "transaction", name]) => Some(self.set_savepoint(name)),
            (_, ["release", "savepoint", name] | ["release", name]) => Some(self.release(name)),
            (_, ["rollback", "to", "savepoint", name] | ["rollback", "to" | "transaction", name]) => {
                Some(self.roll_back_to(name))
            }
            (_, ["set", "constraints", "all", "immediate"]) if self.server.dialect != Dialect::Postgres => {
                Some(Ok(()))
            }
            _ => None,
        };
        if let Some(outcome) = ended {
            return outcome.map(|()| 0);
        }
        // A query whose rows nobody reads is run for what else it does.
        if words.effect == Some(Effect::Query) {
            words.effect = Some(Effect::Change);
        }
        Ok(self.guarded(words, |connection| connection.execute(statement.clone()))?.unwrap_or(0))
    }

    fn insert(&self, insert: Insert, rows: Batch) -> Result<()> {
        let words = Words::of(insert.text(1, |_| "?".into()), self.server.dialect);
        self.guarded(words, |connection| connection.insert(insert.clone(), rows.clone())).map(drop)
    }

    fn begin(&self) -> Result<()> {
        self.release(TRANSACTION).and_then(|()| self.set_savepoint(TRANSACTION))
    }

    fn commit(&self) -> Result<()> {
        self.release(TRANSACTION)
    }

    fn rollback(&self) -> Result<()> {
        self.roll_back_to(TRANSACTION).and_then(|()| self.release(TRANSACTION))
    }

    fn cancel(&self) -> Result<()> {
        if self.is_busy.load(Relaxed) { self.server.connection.cancel() } else { Ok(()) }
    }
}

fn refused() -> Error {
    error!("`verify` can't run this statement without changing the real database")
}

/// A query's names and rows, in memory or on disk.
struct KeptResult {
    run: Run,
    parts: Mutex<(Vec<String>, Vec<KeptRef>)>,
}

impl Receiver for KeptResult {
    fn rows(&self, rows: Batch) -> Result<()> {
        self.parts.lock()?.1.push(self.run.keep(rows)?);
        Ok(())
    }

    fn names(&self, names: Vec<String>) -> Result<()> {
        self.parts.lock()?.0 = names;
        Ok(())
    }
}

/// A connection to the copy of an SQLite file, which may not reach other files.
pub struct SqliteCopy {
    pub connection: ConnectionRef,
    pub sandbox: SandboxRef,
}

impl SqliteCopy {
    fn checked(&self, statement: Statement) -> Result<Statement> {
        let words = Words::of(statement.with_question_marks(), Dialect::Sqlite);
        let verb = words.verb();
        if verb == "attach" || (verb == "vacuum" && words.find(&["into"]).is_some()) {
            let subject = format!("SQLite's `{}`", verb.to_uppercase());
            self.sandbox.note_skipped(subject, "it would open a file that is not a copy".into())?;
            return Err(refused());
        }
        Ok(statement)
    }
}

impl Connection for SqliteCopy {
    fn product(&self) -> Result<String> {
        self.connection.product()
    }

    fn describe(&self, statement: Statement) -> Result<Vec<SqlColumn>> {
        self.connection.describe(self.checked(statement)?)
    }

    fn query(&self, statement: Statement, receiver: ReceiverRef) -> Result<()> {
        self.connection.query(self.checked(statement)?, receiver)
    }

    fn execute(&self, statement: Statement) -> Result<u64> {
        self.connection.execute(self.checked(statement)?)
    }

    fn insert(&self, insert: Insert, rows: Batch) -> Result<()> {
        self.connection.insert(insert, rows)
    }

    fn begin(&self) -> Result<()> {
        self.connection.begin()
    }

    fn commit(&self) -> Result<()> {
        self.connection.commit()
    }

    fn rollback(&self) -> Result<()> {
        self.connection.rollback()
    }

    fn cancel(&self) -> Result<()> {
        self.connection.cancel()
    }
}
