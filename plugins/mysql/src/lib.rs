//! The driver for `mysql://` URLs, which serves MariaDB too.

mod types;
mod zone;

use std::sync::Mutex;

use mysql::{
    Conn, Opts, OptsBuilder, SslOpts,
    consts::{CapabilityFlags, ColumnType},
    prelude::Queryable,
};
use rowmill_sdk::{ErrorKind, Handle, prelude::*};
use rowmill_sdk_sql::{
    Address, CONNECT_TIMEOUT, Collector, Connection, ConnectionRef, Driver, DriverRef, Gives, Insert,
    KEEPALIVE, ReceiverRef, SqlColumn, Statement, lost,
};
use zone::SessionZone;

rowmill_sdk::pack! { name: "mysql", needs: ["instant"], services: { "sql/mysql": driver } }

const PRODUCT: &str = "MySQL";

/// The server's code for a database that doesn't exist.
const NO_DATABASE: u16 = 1049;

/// The most values in one `INSERT`.
const INSERT_VALUES: usize = 8192;

/// Without this mode, the server cuts a value that doesn't fit, and only warns.
const STRICT: &str = "SET NAMES utf8mb4, autocommit = 1, \
                      sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_ALL_TABLES')";

/// With the default, a transaction can't read a table that was created after its first query.
const ISOLATION: &str = "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED";

fn driver() -> Handle {
    DriverRef::new(MySql).0
}

struct MySql;

impl Driver for MySql {
    fn product(&self) -> Result<String> {
        Ok(PRODUCT.into())
    }

    fn connect(&self, mut address: Address) -> Result<ConnectionRef> {
        let creates = address.take_option("createDatabaseIfNotExist").is_some_and(|wanted| wanted == "true");
        let to_create = address.database.take_if(|_| creates);
        address.refuse_options()?;
        let options: Opts = OptsBuilder::new()
            .ip_or_hostname(Some(&address.host))
            .tcp_port(address.port.unwrap_or(3306))
            .prefer_socket(false)
            .user(address.username.as_ref())
            .pass(address.password.as_ref())
            .db_name(address.database.as_ref())
            .ssl_opts(address.tls.then(|| SslOpts::default().with_root_cert_path(address.tls_ca.clone())))
            .tcp_connect_timeout(Some(CONNECT_TIMEOUT))
            .tcp_keepalive_time_ms(Some(KEEPALIVE.as_millis() as u32))
            // An update that changes nothing has still found its row.
            .additional_capabilities(CapabilityFlags::CLIENT_FOUND_ROWS)
            .into();
        let mut server = Conn::new(options.clone()).map_err(|error| match error {
            mysql::Error::MySqlError(_) => explain(error),
            other if address.tls => cause(other)
                .help("if the server's certificate has an authority of its own, name that in `tls_ca`"),
            other => cause(other),
        })?;
        [STRICT, ISOLATION].iter().try_for_each(|sql| server.query_drop(sql)).map_err(explain)?;
        if let Some(name) = to_create.map(|name| name.replace('`', "``")) {
            if !address.describes_only {
                server.query_drop(format!("CREATE DATABASE IF NOT EXISTS `{name}`")).map_err(explain)?;
            }
            server.query_drop(format!("USE `{name}`")).map_err(|error| match error {
                mysql::Error::MySqlError(refusal)
                    if address.describes_only && refusal.code == NO_DATABASE =>
                {
                    error!("only the run creates the database `{name}`").of_kind(ErrorKind::NeedsData)
                }
                other => explain(other),
            })?;
        }
        let zone = SessionZone::set(&mut server, address.zone()?)?;
        Ok(ConnectionRef::new(Open {
            id: server.connection_id(),
            server: Mutex::new(server),
            options,
            takes_moments: address.knows_instants || zone.clock.server_knows_zone || zone.clock.is_steady(),
            zone,
        }))
    }
}

struct Open {
    server: Mutex<Conn>,
    id: u32,
    options: Opts,
    zone: SessionZone,
    /// An older pack writes a `TIMESTAMP` as a time on the job's clocks, which the server must then know.
    takes_moments: bool,
}

impl Open {
    fn columns(&self, described: &[mysql::Column]) -> Result<Vec<SqlColumn>> {
        match described.iter().find(|column| column.column_type() == ColumnType::MYSQL_TYPE_TIMESTAMP) {
            Some(column) if !self.takes_moments => Err(error!(
                "`{}` is a TIMESTAMP, and the server doesn't know the job's time zone",
                column.name_str()
            )
            .help("load the server's time zone tables, or set `timezone = \"UTC\"` in the job")),
            _ => Ok(described.iter().map(types::column).collect()),
        }
    }

    /// Readies the session for `statement`. Gives its values, and the session's offset if that is fixed.
    fn ready(
        &self,
        server: &mut Conn,
        statement: &Statement,
        gives: Gives,
    ) -> Result<(Vec<mysql::Value>, Option<i32>)> {
        let offset = self.zone.clock.offset_for(statement, gives)?;
        self.zone.move_to(server, offset)?;
        Ok((self.bound(statement.values().iter().cloned(), offset)?, offset))
    }

    fn bound(&self, values: impl Iterator<Item = Value>, offset: Option<i32>) -> Result<Vec<mysql::Value>> {
        values.map(|value| types::bound(self.zone.clock.bound(value, offset)?)).collect()
    }
}

impl Connection for Open {
    fn product(&self) -> Result<String> {
        Ok(PRODUCT.into())
    }

    fn describe(&self, statement: Statement) -> Result<Vec<SqlColumn>> {
        let mut server = self.server.lock()?;
        let prepared = server.prep(types::text(&statement)).map_err(explain)?;
        let columns = prepared.columns();
        // If it stayed cached, it would keep the columns of a table that has since been replaced.
        server.close(prepared).map_err(explain)?;
        self.columns(&columns)
    }

    fn query(&self, statement: Statement, receiver: ReceiverRef) -> Result<()> {
        let mut server = self.server.lock()?;
        let prepared = server.prep(types::text(&statement)).map_err(explain)?;
        let has_moments =
            prepared.columns().iter().any(|column| column.column_type() == ColumnType::MYSQL_TYPE_TIMESTAMP);
        let (values, offset) =
            self.ready(&mut server, &statement, if has_moments { Gives::Moments } else { Gives::Rows })?;
        let mut results = server.exec_iter(prepared, values).map_err(explain)?;
        let described = results.columns().as_ref().to_vec();
        let columns = self.columns(&described)?;
        let receiver = receiver.named(described.iter().map(mysql::Column::name_str));
        let mut collector = Collector::new(vec![None; columns.len()], receiver);
        for row in results.by_ref() {
            for (position, value) in row.map_err(explain)?.unwrap().into_iter().enumerate() {
                let kind = columns[position].kind;
                let value = match types::read(value, &described[position], kind) {
                    Value::DateTime(time) if kind == Some(Type::Instant) => {
                        self.zone.clock.read(time, offset)
                    }
                    value => value,
                };
                collector.push(position, &value);
            }
            collector.end_row()?;
        }
        drain(results)?;
        collector.finish()
    }

    fn execute(&self, statement: Statement) -> Result<u64> {
        let mut server = self.server.lock()?;
        let sql = types::text(&statement);
        let (values, _) = self.ready(&mut server, &statement, Gives::Nothing)?;
        // Some statements can't be prepared.
        match values.is_empty() {
            true => drain(server.query_iter(&sql).map_err(explain)?),
            false => drain(server.exec_iter(&sql, values).map_err(explain)?),
        }
    }

    fn insert(&self, insert: Insert, rows: Batch) -> Result<()> {
        let mut server = self.server.lock()?;
        let offset = self.zone.clock.offset_for_rows(&rows);
        self.zone.move_to(&mut server, offset)?;
        insert.runs(&rows, INSERT_VALUES).try_for_each(|run| {
            let sql = insert.text(run.len(), |_| "?".into());
            let values = self.bound(run.flat_map(|row| rows.row(row)), offset)?;
            server.exec_drop(sql, values).map_err(explain)
        })
    }

    /// Unlike `BEGIN`, this lasts past a statement that commits by itself, such as `CREATE TABLE`.
    fn begin(&self) -> Result<()> {
        self.execute("SET autocommit = 0".into()).map(drop)
    }

    fn commit(&self) -> Result<()> {
        self.execute("COMMIT; SET autocommit = 1".into()).map(drop)
    }

    fn rollback(&self) -> Result<()> {
        self.execute("ROLLBACK; SET autocommit = 1".into()).map(drop)
    }

    fn cancel(&self) -> Result<()> {
        let mut other = Conn::new(self.options.clone()).map_err(explain)?;
        other.query_drop(format!("KILL QUERY {}", self.id)).map_err(explain)
    }
}

/// Reads every result to its end, where an error may still wait, and gives the rows that were matched.
fn drain<P: mysql::prelude::Protocol>(mut results: mysql::QueryResult<P>) -> Result<u64> {
    let mut rows = 0;
    while let Some(mut result) = results.iter() {
        rows += result.affected_rows();
        result.try_for_each(|row| row.map(drop)).map_err(explain)?;
    }
    Ok(rows)
}

fn explain(error: mysql::Error) -> Error {
    let mysql::Error::MySqlError(refusal) = error else {
        return if error.is_connectivity_error() { lost(cause(error)) } else { cause(error) };
    };
    // The server gives these a state that says nothing.
    let state = match refusal.code {
        1265 | 1366 => "22000",
        1364 => "23502",
        3819 => "23514",
        1317 | 1927 => "57014",
        _ => &refusal.state,
    };
    Error::new(&refusal.message).with_code(state)
}

/// The client's own message wraps each cause in the name of its variant.
fn cause(error: mysql::Error) -> Error {
    match error {
        mysql::Error::IoError(cause) => cause.into(),
        mysql::Error::CodecError(cause) => cause.into(),
        mysql::Error::DriverError(cause) => cause.into(),
        other => other.into(),
    }
}
