//! The driver for `postgres://` URLs.
//!
//! It speaks through `postgres-protocol` rather than a whole client, which lets it ask for each
//! column in binary or as text, so that every type can be read, and needs no async runtime.

mod bound;
mod copy;
mod login;
mod options;
mod pipe;
mod pipeline;
mod socket;
mod types;
mod wire;

use std::{collections::HashMap, sync::Mutex};

use fallible_iterator::FallibleIterator;
use login::{Canceller, Login};
use postgres_protocol::{Oid, message::backend::Message};
use rowmill_sdk::{Decimal, Handle, jiff::tz::TimeZone, prelude::*};
use rowmill_sdk_sql::{
    Address, Collector, Connection, ConnectionRef, Driver, DriverRef, Insert, ReceiverRef, SqlColumn,
    Statement,
};
use wire::{Described, Wire};

rowmill_sdk::pack! {
    name: "postgres",
    needs: ["instant"],
    services: { "sql/postgres": driver, "sql-copy/postgres": pipe::copier, "sql-pipeline/postgres": pipeline::pipeline },
}

const PRODUCT: &str = "PostgreSQL";

/// The most values in one `INSERT`, where `COPY` can't be used.
const INSERT_VALUES: usize = 4096;

/// The most statements whose values' types are remembered.
const REMEMBERED: usize = 256;

/// The digits of the largest `money`.
const MONEY_DIGITS: i64 = 19;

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
        let Login { wire, canceller } = login::log_in(address, &zone)?;
        let state =
            Mutex::new(State { wire, targets: Vec::new(), inferred: HashMap::new(), money_scale: None });
        Ok(ConnectionRef::new(Open { state, zone, canceller }))
    }
}

struct Open {
    state: Mutex<State>,
    zone: TimeZone,
    canceller: Canceller,
}

struct State {
    wire: Wire,
    /// The types of the columns that rows have gone to, for the tables that take `COPY`.
    targets: Vec<(Insert, Option<Vec<Oid>>)>,
    /// The types that the server has inferred for the values of some statements.
    inferred: HashMap<String, Vec<Oid>>,
    money_scale: Option<u8>,
}

impl State {
    /// A statement's SQL and its values, as the server is to get them.
    fn bind(&mut self, statement: &Statement) -> Result<(String, Vec<Value>)> {
        let plain = bound::text(statement, &[]);
        if !bound::needs_types(statement) {
            return Ok((plain, statement.values().to_vec()));
        }
        if !self.inferred.contains_key(&plain) {
            if self.inferred.len() == REMEMBERED {
                self.inferred.clear();
            }
            self.inferred.insert(plain.clone(), self.wire.parameter_types(&plain)?);
        }
        let inferred = &self.inferred[&plain];
        Ok((bound::text(statement, inferred), bound::values(statement, inferred)?))
    }

    fn execute(&mut self, statement: &Statement) -> Result<u64> {
        let (sql, values) = self.bind(statement)?;
        if statement.is_deferrable && self.wire.defer(&sql)? {
            return Ok(0);
        }
        self.wire.run(&sql, &values, &[], |_| Ok(()))
    }

    /// If one of `columns` is `money`, its decimal places, which the server's locale decides.
    fn money_scale(&mut self, columns: &[Described]) -> Result<u8> {
        if self.money_scale.is_none() && columns.iter().any(|column| column.oid == types::MONEY) {
            // A row for each place spares reading a value.
            let places = "SELECT FROM generate_series(1, scale(CAST(CAST(1 AS money) AS numeric)))";
            self.money_scale = Some(self.wire.run(places, &[], &[], |_| Ok(()))?.try_into()?);
        }
        Ok(self.money_scale.unwrap_or_default())
    }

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
        state.inferred.clear();
        let described = state.wire.describe(&bound::text(&statement, &[]))?;
        let money_scale = state.money_scale(&described)?;
        let column = |column: &Described| match column.oid {
            types::MONEY => SqlColumn::decimal(&column.name, MONEY_DIGITS, money_scale.into()),
            _ => types::column(column),
        };
        Ok(described.iter().map(column).collect())
    }

    fn query(&self, statement: Statement, receiver: ReceiverRef) -> Result<()> {
        let mut state = self.state.lock()?;
        let (sql, values) = state.bind(&statement)?;
        let described = state.wire.describe(&sql)?;
        let money_scale = state.money_scale(&described)?;
        let binary_kind =
            |oid| if oid == types::MONEY { Some(Type::BigDecimal) } else { types::binary_kind(oid) };
        let kinds: Vec<_> =
            described.iter().map(|column| binary_kind(column.oid).map(|kind| (column.oid, kind))).collect();
        let receiver = receiver.named(described.iter().map(|column| &column.name));
        let formats: Vec<i16> = kinds.iter().map(|kind| kind.is_some().into()).collect();
        let mut collector = Collector::new(kinds.iter().map(|kind| Some((*kind)?.1)), receiver);
        state.wire.run(&sql, &values, &formats, |message| {
            let Message::DataRow(row) = message else { return Ok(()) };
            let mut cells = row.ranges();
            for (column, kind) in kinds.iter().enumerate() {
                let cell =
                    cells.next()?.ok_or_else(|| error!("the query's columns changed while it started"))?;
                match (cell.and_then(|range| row.buffer().get(range)), kind) {
                    (None, _) => collector.push(column, &Value::Null),
                    (Some(text), None) => collector.push_text(column, text),
                    (Some(coins), Some((types::MONEY, _))) => {
                        let coins = i64::from_be_bytes(coins.try_into()?);
                        collector.push(column, &Decimal::new(coins.into(), money_scale.into()).into())
                    }
                    (Some(bytes), Some((oid, _))) => collector.push(column, &types::decode(*oid, bytes)?),
                }
            }
            collector.end_row()
        })?;
        collector.finish()
    }

    fn execute(&self, statement: Statement) -> Result<u64> {
        self.state.lock()?.execute(&statement)
    }

    fn insert(&self, insert: Insert, rows: Batch) -> Result<()> {
        let mut state = self.state.lock()?;
        let types = state.copy_types(&insert)?;
        let encoder = types.as_ref().and_then(|types| copy::Encoder::new(&rows, types, &self.zone));
        if let Some(encoder) = encoder {
            let sql =
                format!("COPY {} ({}) FROM STDIN (FORMAT binary)", insert.table, insert.columns.join(", "));
            return state.wire.copy(&sql, |send| encoder.encode(send));
        }
        // COPY takes the values of an identity column, so what stands in for it must too.
        let has_identity = "SELECT FROM pg_attribute a WHERE attrelid = $1::regclass \
                            AND to_jsonb(a) ->> 'attidentity' = 'a'";
        let overrides = types.is_some()
            && state.wire.run(has_identity, &[insert.table.as_str().into()], &[], |_| Ok(()))? > 0;
        insert.runs(&rows, INSERT_VALUES).try_for_each(|run| {
            let mut statement = Statement::default();
            let mut values = run.clone().flat_map(|row| rows.row(row));
            let mut sql = insert.text(run.len(), |_| "\0".into());
            if overrides {
                sql = sql.replacen(" VALUES (\0", " OVERRIDING SYSTEM VALUE VALUES (\0", 1);
            }
            for piece in sql.split('\0') {
                statement.push(piece);
                values.next().map(|value| statement.bind(value));
            }
            state.execute(&statement).map(drop)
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
        let mut state = self.state.lock()?;
        state.wire.forget_deferred();
        state.execute(&"ROLLBACK".into()).map(drop)
    }

    fn cancel(&self) -> Result<()> {
        self.canceller.cancel()
    }
}
