//! The statements and the queries of a session that is held.

use std::sync::{Arc, Mutex};

use rowmill_sdk::prelude::*;
use rowmill_sdk_sql::{ConnectionRef, Insert, Receiver, ReceiverRef, SqlColumn, Statement};

use super::{Held, reading::Reading};

#[derive(Default)]
struct AllRows(Mutex<Vec<Batch>>);

impl Receiver for AllRows {
    fn rows(&self, rows: Batch) -> Result<()> {
        self.0.lock()?.push(rows);
        Ok(())
    }

    fn names(&self, _names: Vec<String>) -> Result<()> {
        Ok(())
    }
}

/// All the rows of a small query, in at least one batch.
pub(super) fn fetch(connection: &ConnectionRef, query: Statement) -> Result<Vec<Batch>> {
    let all = Arc::new(AllRows::default());
    connection.query(query, ReceiverRef::sharing(all.clone()))?;
    Ok(std::mem::take(&mut *all.0.lock()?))
}

impl Held<'_> {
    /// Runs a statement as it is. A change comes after [`Held::expect`] or inside [`Held::attempt`].
    pub fn execute(&mut self, statement: impl Into<Statement>) -> Result<u64> {
        self.state.is_as_new = false;
        self.call(|connection| connection.execute(statement.into()))
    }

    /// Sets or releases a savepoint. The driver may save a round trip by sending this with the next request.
    pub(super) fn execute_deferrable(&mut self, sql: String) -> Result<()> {
        let mut statement = Statement::from(sql);
        statement.is_deferrable = true;
        self.execute(statement).map(drop)
    }

    pub fn insert(&mut self, insert: &Insert, rows: Batch) -> Result<()> {
        self.state.is_as_new = false;
        self.call(|connection| connection.insert(insert.clone(), rows))
    }

    /// The columns of a query. If there is no such table, the transaction goes on all the same.
    pub fn describe(&mut self, query: Statement) -> Result<Vec<SqlColumn>> {
        self.enquire(|held| held.call(|connection| connection.describe(query)))?
    }

    /// Asks the server something that changes nothing. After the inner error, the transaction goes on.
    pub fn enquire<T>(&mut self, ask: impl FnOnce(&mut Self) -> Result<T>) -> Result<Result<T>> {
        match self.in_transaction() && self.dialect().errors_end_transactions() {
            true => self.check_sound().and_then(|()| self.behind_savepoint(ask)),
            false => Ok(ask(self)),
        }
    }

    /// Starts a query, whose rows are read as they are wanted.
    pub fn read(&mut self, query: Statement) -> Result<Arc<Reading>> {
        self.state.is_as_new = false;
        let reading = Reading::start(self.run, &self.session.watchdog, self.connection()?.clone(), query)?;
        self.state.reading = Arc::downgrade(&reading);
        self.session.peer.readings.add(&reading)?;
        Ok(reading)
    }

    /// All the rows of a small query, in at least one batch.
    pub fn fetch(&mut self, query: Statement) -> Result<Vec<Batch>> {
        self.state.is_as_new = false;
        self.call(|connection| fetch(connection, query))
    }

    /// The first value that a query gives, or null.
    pub fn fetch_value(&mut self, query: impl Into<Statement>) -> Result<Value> {
        let found = self.fetch(query.into())?;
        Ok(found.iter().flat_map(|rows| rows.column(0).values()).next().unwrap_or_default())
    }

    /// The number that a query gives. Each database has its own type for that.
    pub fn count(&mut self, query: impl Into<Statement>) -> Result<u64> {
        Ok(self.fetch_value(query)?.to_string().parse().unwrap_or(0))
    }

    pub fn finds_any(&mut self, query: Statement) -> Result<bool> {
        Ok(self.fetch(query)?.iter().any(|rows| !rows.is_empty()))
    }
}
