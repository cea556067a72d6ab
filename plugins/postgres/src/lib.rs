//! The driver for `postgres://` URLs.
//!
//! It speaks through `postgres-protocol` rather than a whole client, which lets it ask for each
//! column in binary or as text, so that every type can be read, and needs no async runtime.

mod copy;
mod login;
mod socket;
mod types;
mod wire;

use std::sync::Mutex;

use fallible_iterator::FallibleIterator;
use postgres_protocol::{Oid, message::backend::Message};
use rowmill_sdk::{
    Handle,
    jiff::tz::TimeZone,
    prelude::*,
    sql::{
        Address, Collector, Connection, ConnectionRef, Driver, DriverRef, Insert, ReceiverRef, SqlColumn,
        Statement,
    },
};
use wire::Wire;

rowmill_sdk::pack! { name: "postgres", needs: ["instant"], services: { "sql/postgres": driver } }

const PRODUCT: &str = "PostgreSQL";

/// The most values in one `INSERT`, where `COPY` can't be used.
const INSERT_VALUES: usize = 4096;

fn driver() -> Handle {
    DriverRef::new(Postgres).0
}

struct Postgres;

impl Driver for Postgres {
    fn product(&self) -> Result<String> {
        Ok(PRODUCT.into())
    }

    fn connect(&self, address: Address) -> Result<ConnectionRef> {
        let zone = address.zone()?;
        let (wire, cancel_key) = login::log_in(&address, &zone)?;
        let state = Mutex::new(State { wire, targets: Vec::new() });
        Ok(ConnectionRef::new(Open { state, zone, address, cancel_key }))
    }
}

struct Open {
    state: Mutex<State>,
    zone: TimeZone,
    address: Address,
    cancel_key: (i32, i32),
}

struct State {
    wire: Wire,
    /// The types of the columns that rows have gone to, for the tables that take `COPY`.
    targets: Vec<(Insert, Option<Vec<Oid>>)>,
}

fn numbered(number: usize) -> String {
    format!("${number}")
}

/// A statement's SQL. Beside a date, the server would take a time for a date too, and cut it.
fn text(statement: &Statement) -> String {
    statement.text(|number| match statement.values()[number - 1] {
        Value::DateTime(time) if time.time_of_day() != 0 => format!("CAST(${number} AS timestamp)"),
        _ => numbered(number),
    })
}

impl State {
    fn copy_types(&mut self, insert: &Insert) -> Result<Option<Vec<Oid>>> {
        if let Some((_, types)) = self.targets.iter().find(|(known, _)| known == insert) {
            return Ok(types.clone());
        }
        // COPY refuses views and row security, and passes over rules.
        let takes_copy = "SELECT FROM pg_class WHERE oid = $1::regclass \
                          AND relkind IN ('r', 'p') AND NOT relrowsecurity AND NOT relhasrules";
        let mut types = None;
        if self.wire.run(takes_copy, &[insert.table.as_str().into()], &[], |_| Ok(()))? > 0 {
            let columns = format!("SELECT {} FROM {}", insert.columns.join(", "), insert.table);
            types = Some(self.wire.describe(&columns)?.iter().map(|column| column.oid).collect());
        }
        self.targets.push((insert.clone(), types.clone()));
        Ok(types)
    }
}

impl Connection for Open {
    fn product(&self) -> Result<String> {
        Ok(PRODUCT.into())
    }

    fn describe(&self, statement: Statement) -> Result<Vec<SqlColumn>> {
        let mut state = self.state.lock()?;
        // A writer describes its table first, which may be a new one with an old name.
        state.targets.clear();
        Ok(state.wire.describe(&text(&statement))?.iter().map(types::column).collect())
    }

    fn query(&self, statement: Statement, receiver: ReceiverRef) -> Result<()> {
        let wire = &mut self.state.lock()?.wire;
        let sql = text(&statement);
        let kinds: Vec<_> = wire
            .describe(&sql)?
            .iter()
            .map(|column| types::binary_kind(column.oid).map(|kind| (column.oid, kind)))
            .collect();
        let formats: Vec<i16> = kinds.iter().map(|kind| kind.is_some().into()).collect();
        let mut collector = Collector::new(kinds.iter().map(|kind| Some((*kind)?.1)), receiver);
        wire.run(&sql, statement.values(), &formats, |message| {
            let Message::DataRow(row) = message else { return Ok(()) };
            let mut cells = row.ranges();
            for (column, kind) in kinds.iter().enumerate() {
                let cell =
                    cells.next()?.ok_or_else(|| error!("the query's columns changed while it started"))?;
                match (cell.and_then(|range| row.buffer().get(range)), kind) {
                    (None, _) => collector.push(column, &Value::Null),
                    (Some(text), None) => collector.push_text(column, text),
                    (Some(bytes), Some((oid, _))) => {
                        collector.push(column, &types::decode(*oid, bytes, &self.zone)?)
                    }
                }
            }
            collector.end_row()
        })?;
        collector.finish()
    }

    fn execute(&self, statement: Statement) -> Result<u64> {
        self.state.lock()?.wire.run(&text(&statement), statement.values(), &[], |_| Ok(()))
    }

    fn insert(&self, insert: Insert, rows: Batch) -> Result<()> {
        let mut state = self.state.lock()?;
        let encoder =
            state.copy_types(&insert)?.and_then(|types| copy::Encoder::new(&rows, &types, &self.zone));
        if let Some(encoder) = encoder {
            let sql =
                format!("COPY {} ({}) FROM STDIN (FORMAT binary)", insert.table, insert.columns.join(", "));
            return state.wire.copy(&sql, |send| encoder.encode(send));
        }
        insert.runs(&rows, INSERT_VALUES).try_for_each(|run| {
            let values: Vec<Value> = run.clone().flat_map(|row| rows.row(row)).collect();
            state.wire.run(&insert.text(run.len(), numbered), &values, &[], |_| Ok(())).map(drop)
        })
    }

    fn begin(&self) -> Result<()> {
        self.execute("BEGIN".into()).map(drop)
    }

    fn commit(&self) -> Result<()> {
        // The server would answer with a rollback, and no error.
        if self.state.lock()?.wire.transaction_failed()? {
            return Err(error!("a statement of the transaction has failed").with_code("25P02"));
        }
        self.execute("COMMIT".into()).map(drop)
    }

    fn rollback(&self) -> Result<()> {
        self.execute("ROLLBACK".into()).map(drop)
    }

    fn cancel(&self) -> Result<()> {
        login::cancel(&self.address, self.cancel_key)
    }
}
