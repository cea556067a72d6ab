//! The driver for `odbc:` URLs, which reaches Oracle and any other database that has an ODBC driver.

mod keys;
mod manager;
mod parameters;
mod types;
mod vendors;

use std::sync::Mutex;

use manager::{Query, Source};
use parameters::Parameter;
use rowmill_sdk::{Handle, JobInfo, prelude::*};
use rowmill_sdk_sql::{
    Address, Collector, Connection, ConnectionRef, Driver, DriverRef, Gives, Insert, Product, ReceiverRef,
    SessionZone, SqlColumn, Statement, lost, mysql,
};
use rowmill_sdk_text::Convert;
use vendors::Vendor;

rowmill_sdk::pack! { name: "odbc", needs: ["instant"], services: { "sql/odbc": any, "sql/oracle": oracle, "sql/snowflake": snowflake, "sql/db2": db2 } }

/// The most rows that go in one call. Each value takes the room of its column's longest.
const INSERT_ROWS: usize = 1024;
const INSERT_BYTES: usize = 16 << 20;

/// The most values in one `INSERT` of several rows.
const INSERT_VALUES: usize = 4096;

fn any() -> Handle {
    DriverRef::new(Odbc(None)).0
}

fn oracle() -> Handle {
    DriverRef::new(Odbc(Some(Vendor::Oracle))).0
}

fn snowflake() -> Handle {
    DriverRef::new(Odbc(Some(Vendor::Snowflake))).0
}

fn db2() -> Handle {
    DriverRef::new(Odbc(Some(Vendor::Db2))).0
}

/// With the vendor that the URL's scheme names.
struct Odbc(Option<Vendor>);

impl Driver for Odbc {
    fn product(&self) -> Result<String> {
        Ok(self.0.map_or("", Vendor::name).into())
    }

    fn connect(&self, mut address: Address) -> Result<ConnectionRef> {
        if let Some(vendor) = self.0 {
            address = vendor.address(address, &manager::installed_drivers()?)?;
        }
        if address.location.is_empty() {
            return Err(
                error!("the URL has no connection string").help("write `odbc:DSN=name`, or `odbc:Driver=…;`")
            );
        }
        if address.tls || address.port.is_some() {
            return Err(error!("`host`, `port` and the settings for TLS don't apply to ODBC")
                .help("put the driver's own keys in the URL"));
        }
        let source = Source::connect(&keys::connection_string(&address))?;
        let product = source.product()?.to_lowercase();
        let zone = SessionZone::set(&product, address.zone()?, |sql| run_plain(&source, sql));
        let mut job = JobInfo::default();
        job.timezone = address.timezone;
        let mut open = Open { source, product, zone, job, turn: Mutex::new(()) };
        if Product::of(&open.product) == Product::MySql {
            open.source.reports_refusals_as_warnings = true;
            // A server that only speaks this protocol may lack the variables.
            let logs_statements = open
                .with_values(&mysql::LOGS_STATEMENTS.into(), None, |query, sql| {
                    query.run(sql).and_then(|()| query.fetch())
                })
                .unwrap_or(false);
            for sql in mysql::session_setup(logs_statements) {
                open.execute(sql.into())?;
            }
        }
        Ok(ConnectionRef::new(open))
    }
}

struct Open {
    source: Source,
    product: String,
    /// Absent if the session has no zone that can be set.
    zone: Option<SessionZone>,
    job: JobInfo,
    turn: Mutex<()>,
}

impl Open {
    fn in_turn<T>(&self, work: impl FnOnce(&Source) -> Result<T>) -> Result<T> {
        let _turn = self.turn.lock()?;
        work(&self.source).map_err(|error| match error.code.as_deref() {
            Some(state) if state.starts_with("08") => lost(error),
            _ => error,
        })
    }

    fn with_values<T>(
        &self,
        statement: &Statement,
        offset: Option<i32>,
        work: impl FnOnce(&mut Query, &str) -> Result<T>,
    ) -> Result<T> {
        let bound =
            |value: &Value| self.parameter(value.kind().unwrap_or(Type::String), vec![value.clone()], offset);
        let parameters = statement.values().iter().map(bound).collect::<Result<_>>()?;
        self.at(offset, |source| {
            work(&mut source.statement(parameters, 1)?, &statement.with_question_marks())
        })
    }

    /// Does `work` in its turn, with the session at `offset` if there is one.
    fn at<T>(&self, offset: Option<i32>, work: impl FnOnce(&Source) -> Result<T>) -> Result<T> {
        self.in_turn(|source| match &self.zone {
            Some(zone) => zone.at(offset, |sql| run_plain(source, sql), || work(source)),
            None => work(source),
        })
    }

    fn offset_for(&self, statement: &Statement, gives: Gives) -> Result<Option<i32>> {
        self.zone.as_ref().map_or(Ok(None), |zone| zone.clock.offset_for(statement, gives))
    }

    /// A moment goes as a time on the session's clocks, or else as text with the job's offset.
    fn parameter(&self, kind: Type, values: Vec<Value>, offset: Option<i32>) -> Result<Parameter> {
        if kind != Type::Instant {
            return Ok(Parameter::new(kind, &values));
        }
        let kind = if self.zone.is_some() { Type::DateTime } else { Type::String };
        let sent = values.into_iter().map(|value| match &self.zone {
            Some(zone) => zone.clock.bound(value, offset),
            None => value.convert(&Field::new("", kind), &self.job),
        });
        Ok(Parameter::new(kind, &sent.collect::<Result<Vec<_>>>()?))
    }

    fn columns(&self, query: &mut Query) -> Result<Vec<SqlColumn>> {
        Ok(query
            .columns()?
            .iter()
            .map(|described| types::column(described, Product::of(&self.product)))
            .collect())
    }

    /// MariaDB's driver can report an array of values as stored when the server has refused it whole. A server
    /// that logs statements takes no arrays at all.
    fn insert_without_arrays(&self, insert: &Insert, rows: &Batch, offset: Option<i32>) -> Result<()> {
        insert.runs(rows, INSERT_VALUES).try_for_each(|run| {
            let sql = insert.text(run.len(), |_| "?".into());
            let cells = run.flat_map(|row| rows.columns().iter().map(move |column| (column, row)));
            let parameters =
                cells.map(|(column, row)| self.parameter(column.kind(), vec![column.value(row)], offset));
            let parameters = parameters.collect::<Result<_>>()?;
            self.at(offset, |source| {
                let mut query = source.statement(parameters, 1)?;
                query.run(&sql).and_then(|()| drain(&mut query))
            })
        })
    }

    fn end(&self, commit: bool) -> Result<()> {
        self.in_turn(|source| source.end_transaction(commit).and_then(|()| source.set_auto_commit(true)))
    }
}

fn run_plain(source: &Source, sql: &str) -> Result<()> {
    source.statement(Vec::new(), 1)?.run(sql)
}

/// Goes through the results that are left, where an error may still wait.
fn drain(query: &mut Query) -> Result<()> {
    while query.next_result()? {}
    Ok(())
}

impl Connection for Open {
    fn product(&self) -> Result<String> {
        Ok(self.product.clone())
    }

    fn describe(&self, statement: Statement) -> Result<Vec<SqlColumn>> {
        self.with_values(&statement, None, |query, sql| query.prepare(sql).and_then(|()| self.columns(query)))
    }

    fn query(&self, statement: Statement, receiver: ReceiverRef) -> Result<()> {
        // Describing costs a round trip, and can only matter in a zone whose offset changes.
        let may_matter = self.zone.as_ref().is_some_and(|zone| zone.clock.has_changes());
        let described = if may_matter { self.describe(statement.clone())? } else { Vec::new() };
        let has_moments = described.iter().any(|column| column.kind == Some(Type::Instant));
        let offset = self.offset_for(&statement, if has_moments { Gives::Moments } else { Gives::Rows })?;
        self.with_values(&statement, offset, |query, sql| {
            query.run(sql)?;
            let mut columns = self.columns(query)?;
            while columns.is_empty() && query.next_result()? {
                columns = self.columns(query)?;
            }
            let receiver = receiver.named(columns.iter().map(|column| &column.name));
            let (mut collector, mut cell) = (Collector::new(vec![None; columns.len()], receiver), Vec::new());
            while !columns.is_empty() && query.fetch()? {
                for (position, column) in columns.iter().enumerate() {
                    let has_value = query.read(position, types::c_type(column.kind), &mut cell)?;
                    collector.push(
                        position,
                        &if has_value { types::decode(&cell, column.kind, offset)? } else { Value::Null },
                    );
                }
                collector.end_row()?;
            }
            drain(query)?;
            collector.finish()
        })
    }

    fn execute(&self, statement: Statement) -> Result<u64> {
        self.with_values(&statement, self.offset_for(&statement, Gives::Nothing)?, |query, sql| {
            query.run(sql)?;
            let rows = query.row_count()?;
            drain(query).map(|()| rows)
        })
    }

    fn insert(&self, insert: Insert, rows: Batch) -> Result<()> {
        let sql = insert.text(1, |_| "?".into());
        let longest = |column: &Column| match column.kind() {
            Type::String => column.texts().lengths().max().unwrap_or(0) as usize,
            Type::Bytes => column
                .values()
                .map(|value| if let Value::Bytes(own) = value { own.len() } else { 0 })
                .max()
                .unwrap_or(0),
            _ => 0,
        };
        let room: usize = rows.columns().iter().map(|column| 2 * longest(column) + 64).sum();
        let most = (INSERT_BYTES / room.max(1)).clamp(1, INSERT_ROWS);
        let offset = self.zone.as_ref().and_then(|zone| zone.clock.offset_for_rows(&rows));
        rows.slices(most).try_for_each(|part| {
            if Product::of(&self.product) == Product::MySql {
                return self.insert_without_arrays(&insert, &part, offset);
            }
            let bound = |column: &Column| self.parameter(column.kind(), column.values().collect(), offset);
            let parameters = part.columns().iter().map(bound).collect::<Result<_>>()?;
            self.at(offset, |source| {
                let mut query = source.statement(parameters, part.len())?;
                query.run(&sql).and_then(|()| drain(&mut query))
            })
        })
    }

    fn begin(&self) -> Result<()> {
        self.in_turn(|source| source.set_auto_commit(false))
    }

    fn commit(&self) -> Result<()> {
        self.end(true)
    }

    fn rollback(&self) -> Result<()> {
        self.end(false)
    }

    fn cancel(&self) -> Result<()> {
        self.source.cancel()
    }
}
