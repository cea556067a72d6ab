//! The one connection through which a sandboxed job reaches a server.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Mutex,
};

use rowmill_sdk::{
    prelude::*,
    sandbox::{SandboxRef, SandboxedDatabase, TableReceiverRef},
};
use rowmill_sdk_sql::{ConnectionRef, Receiver, ReceiverRef};

use super::{Ruling, mysql::MySql, postgres::Postgres, savepoints::Savepoints, words::Words};
use crate::sql::Dialect;

/// The SQLSTATEs of a table that isn't there.
const NO_SUCH_TABLE: [&str; 2] = ["42P01", "42S02"];

/// Keeps the statements of one kind of database from changing what a rollback would not restore.
pub trait Guard: Send {
    /// Prepares for a statement. `savepoints` is how many have been set so far.
    fn admit(&mut self, words: &Words, savepoints: u64) -> Result<Ruling>;
    /// Runs one call so that its failure leaves the transaction open. If it `only_reads`, it may fail
    /// for changing something.
    fn shield(&mut self, only_reads: bool, call: &mut dyn FnMut() -> Result<()>) -> Result<()>;
    /// Is told of a rollback to the savepoint of this number.
    fn rolled_back(&mut self, savepoint: u64) -> Result<()>;
    /// The tables that the job has changed, as SQL names them.
    fn written_tables(&self) -> Result<BTreeSet<String>>;
    /// The columns of a table's primary key, or nothing if there is no such table.
    fn key_of(&self, table: &str) -> Result<Option<Vec<String>>>;
    fn table_stamps(&self) -> Result<IndexMap<String, String>>;
    /// Is told that the transaction has been rolled back for good.
    fn discarded(&mut self) -> Result<()>;
}

pub struct Server {
    name: String,
    pub dialect: Dialect,
    pub connection: ConnectionRef,
    sandbox: SandboxRef,
    pub state: Mutex<State>,
}

pub struct State {
    /// With none, the job can only read.
    pub guard: Option<Box<dyn Guard>>,
    pub savepoints: Savepoints,
    /// The plain names, in lower case, of tables whose changes were skipped, and so can't be compared.
    pub incomplete_tables: HashSet<String>,
    pub is_discarded: bool,
}

impl Server {
    pub fn open(name: String, connection: ConnectionRef, sandbox: SandboxRef) -> Result<Self> {
        let dialect = Dialect::of(&connection.product()?);
        let guard: Option<Box<dyn Guard>> = match dialect {
            Dialect::Postgres => Some(Box::new(Postgres::begin(connection.clone())?)),
            Dialect::MySql => Some(Box::new(MySql::begin(connection.clone(), sandbox.clone())?)),
            _ => None,
        };
        let savepoints = Savepoints::default();
        let state = State { guard, savepoints, incomplete_tables: HashSet::new(), is_discarded: false };
        Ok(Self { name, dialect, connection, sandbox, state: Mutex::new(state) })
    }

    /// Tells of a statement that is not run.
    pub fn note_skipped(&self, state: &mut State, words: &Words, reason: &str) -> Result<()> {
        let tables = words.tables.written.iter().filter(|table| !table.starts_with("rowmill_stage_"));
        let tables: BTreeSet<&String> = tables.collect();
        if words.tables.written.is_empty() {
            return self.note(&format!("`{}`", words.verb().to_uppercase()), reason);
        }
        state.incomplete_tables.extend(tables.iter().copied().cloned());
        tables.iter().try_for_each(|table| self.note(&format!("table {table}"), reason))
    }

    pub fn note(&self, subject: &str, reason: &str) -> Result<()> {
        self.sandbox.note_skipped(format!("{subject} in {}", self.name), reason.into())
    }
}

impl State {
    fn is_complete(&self, table: &str) -> bool {
        let plain = table.rsplit('.').next().unwrap_or(table).trim_matches(['"', '`']);
        !self.incomplete_tables.contains(&plain.to_lowercase())
    }
}

impl SandboxedDatabase for Server {
    fn name(&self) -> Result<String> {
        Ok(self.name.clone())
    }

    fn written_tables(&self) -> Result<Vec<String>> {
        let state = self.state.lock()?;
        let tables = state.guard.as_ref().map(|guard| guard.written_tables()).transpose()?;
        Ok(tables.into_iter().flatten().filter(|table| state.is_complete(table)).collect())
    }

    fn read_table(&self, table: String, receiver: TableReceiverRef) -> Result<bool> {
        let mut state = self.state.lock()?;
        let Some(guard) = &mut state.guard else { bail!("its tables can't be read") };
        let key = match guard.key_of(&table) {
            Ok(Some(key)) => key,
            Err(error) if !error.code.as_deref().is_some_and(|code| NO_SUCH_TABLE.contains(&code)) => {
                return Err(error);
            }
            _ => return Ok(false),
        };
        let rows = ReceiverRef::new(TableRows { receiver, key });
        let query = format!("SELECT * FROM {table}");
        guard.shield(true, &mut || self.connection.query(query.as_str().into(), rows.clone()))?;
        Ok(true)
    }

    fn discard_changes(&self) -> Result<()> {
        let mut state = self.state.lock()?;
        state.is_discarded = true;
        let Some(guard) = &mut state.guard else { return Ok(()) };
        self.connection.rollback()?;
        guard.discarded()
    }

    fn table_stamps(&self) -> Result<IndexMap<String, String>> {
        let state = self.state.lock()?;
        let stamps = state.guard.as_ref().map(|guard| guard.table_stamps()).transpose()?;
        Ok(stamps.into_iter().flatten().filter(|(table, _)| state.is_complete(table)).collect())
    }
}

struct TableRows {
    receiver: TableReceiverRef,
    key: Vec<String>,
}

impl Receiver for TableRows {
    fn rows(&self, rows: Batch) -> Result<()> {
        self.receiver.rows(rows)
    }

    fn names(&self, names: Vec<String>) -> Result<()> {
        self.receiver.columns(names, self.key.clone())
    }
}
