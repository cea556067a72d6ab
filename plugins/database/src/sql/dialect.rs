//! What differs from one database to the next.

use std::sync::Mutex;

use rowmill_sdk::{Field, Result, Type};
use rowmill_sdk_sql::{DialectRules, Product, SavepointSql};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Sqlite,
    Postgres,
    MySql,
    SqlServer,
    Oracle,
    Snowflake,
    /// Any other, with the rules that its driver has brought.
    Standard(&'static DialectRules),
}

use Dialect::*;

impl Dialect {
    pub const STANDARD: Self = Standard(&DialectRules::STANDARD);
    pub const ALL: [Self; 7] = [Self::STANDARD, Sqlite, Postgres, MySql, SqlServer, Oracle, Snowflake];

    /// The dialect of the product that a driver names.
    pub fn of(product: &str) -> Self {
        match Product::of(product) {
            Product::Sqlite => Sqlite,
            Product::Postgres => Postgres,
            Product::MySql => MySql,
            Product::SqlServer => SqlServer,
            Product::Oracle => Oracle,
            Product::Snowflake => Snowflake,
            _ => Self::STANDARD,
        }
    }

    /// The dialect that a driver has brought. One copy of each is kept for good, which lets a dialect be `Copy`.
    pub fn with_rules(rules: DialectRules) -> Result<Self> {
        static KEPT: Mutex<Vec<&'static DialectRules>> = Mutex::new(Vec::new());
        let mut kept = KEPT.lock()?;
        let known = kept.iter().copied().find(|known| **known == rules);
        Ok(Standard(known.unwrap_or_else(|| *kept.push_mut(Box::leak(Box::new(rules))))))
    }

    /// What its driver has said of it. For a dialect that is built in, that is nothing.
    pub fn rules(self) -> &'static DialectRules {
        if let Standard(rules) = self { rules } else { const { &DialectRules::STANDARD } }
    }

    /// Whether a query that is half read lets other connections change its rows.
    pub fn reads_snapshots(self) -> bool {
        matches!(self, Postgres | MySql | Oracle | Snowflake)
    }

    /// Whether creating, dropping or truncating a table commits the open transaction.
    pub fn commits_definitions(self) -> bool {
        matches!(self, MySql | Oracle | Snowflake) || self.rules().commits_definitions
    }

    /// Whether a statement that fails takes the whole transaction with it, unless it has a savepoint.
    pub fn errors_end_transactions(self) -> bool {
        self == Postgres
    }

    /// What raises the errors that would otherwise wait for the commit.
    pub fn before_commit(self) -> Option<&'static str> {
        matches!(self, Postgres | Oracle).then_some("SET CONSTRAINTS ALL IMMEDIATE")
    }

    pub fn has_savepoints(self) -> bool {
        self.savepoint("").is_some()
    }

    /// Snowflake has none, and a database that we don't know may have none.
    pub fn savepoint(self, name: &str) -> Option<SavepointSql> {
        let sql = match self {
            Sqlite | Postgres => SavepointSql::standard(),
            MySql | Oracle => SavepointSql { release: None, ..SavepointSql::standard() },
            SqlServer => SavepointSql {
                set: "SAVE TRANSACTION NAME".into(),
                back: "ROLLBACK TRANSACTION NAME".into(),
                release: None,
            },
            Snowflake | Standard(_) => self.rules().savepoints.clone()?,
        };
        Some(sql.named(name))
    }

    /// The query for a text that tells this server from others, and for its number for the connection.
    pub fn identity_query(self) -> Option<&'static str> {
        match self {
            // Behind a pooler the process changes, so the driver puts a number at the end of the application's name.
            Postgres => Some(
                "SELECT CAST(EXTRACT(EPOCH FROM pg_postmaster_start_time()) AS text), COALESCE(\
                 CAST(substring(current_setting('application_name') FROM ' #([0-9]{8,18})$') AS bigint), pg_backend_pid())",
            ),
            MySql => Some("SELECT CONCAT(@@hostname, ':', @@port), CONNECTION_ID()"),
            _ => None,
        }
    }

    /// The queries for the numbers of the connections that the connection `waiter` is waiting for.
    pub fn blockers_of(self, waiter: i64) -> Vec<String> {
        match self {
            Postgres => vec![format!(
                "WITH RECURSIVE sessions AS (SELECT pid, COALESCE(\
                 CAST(substring(application_name FROM ' #([0-9]{{8,18}})$') AS bigint), pid) AS number FROM pg_stat_activity), \
                 chain (pid) AS (SELECT unnest(pg_blocking_pids(pid)) FROM sessions WHERE number = {waiter} \
                 UNION SELECT unnest(pg_blocking_pids(pid)) FROM chain) SELECT number FROM chain JOIN sessions USING (pid)"
            )],
            MySql => vec![
                // MariaDB's row locks, and then MySQL's.
                format!(
                    "SELECT holder.trx_mysql_thread_id FROM information_schema.innodb_lock_waits \
                     JOIN information_schema.innodb_trx holder ON holder.trx_id = blocking_trx_id \
                     JOIN information_schema.innodb_trx waiter ON waiter.trx_id = requesting_trx_id \
                     WHERE waiter.trx_mysql_thread_id = {waiter}"
                ),
                format!("SELECT blocking_pid FROM sys.innodb_lock_waits WHERE waiting_pid = {waiter}"),
                // No table names the holder of a lock on a whole table, and the wait may last a year. So
                // after a while, each connection that has been idle for all of that wait is a suspect.
                format!(
                    "SELECT idle.id FROM information_schema.processlist waiter, information_schema.processlist idle \
                     WHERE waiter.id = {waiter} AND waiter.state LIKE 'Waiting for table%lock' AND waiter.time >= 7 \
                     AND idle.command = 'Sleep' AND idle.time >= waiter.time - 1"
                ),
            ],
            _ => Vec::new(),
        }
    }

    /// A query for the names that lead to other tables, each with `read` if reading it does so too, or with
    /// `linked` if only a foreign key ties it to another.
    pub fn indirect_names(self) -> Option<&'static str> {
        Some(match self {
            Sqlite => {
                "SELECT tbl_name, iif(type = 'view', 'read', 'written') FROM sqlite_schema WHERE type IN ('view', 'trigger') \
                 UNION SELECT link.\"table\", 'written' FROM sqlite_schema, pragma_foreign_key_list(name) link \
                 WHERE type = 'table' AND (on_delete GLOB '[CS]*' OR on_update GLOB '[CS]*') \
                 UNION SELECT iif(side, name, link.\"table\"), 'linked' \
                 FROM sqlite_schema, pragma_foreign_key_list(name) link, (SELECT 0 AS side UNION SELECT 1) WHERE type = 'table'"
            }
            Postgres => {
                "SELECT CAST(relname AS text), 'read' FROM pg_class WHERE (relkind IN ('v', 'f') OR relhassubclass) AND oid >= 16384 \
                 UNION SELECT proname, 'read' FROM pg_proc WHERE (provolatile <> 'i' OR prosrc ILIKE '%select%from%') AND oid >= 16384 \
                 UNION SELECT relname, 'written' FROM pg_class WHERE oid IN (\
                 SELECT tgrelid FROM pg_trigger WHERE NOT tgisinternal UNION SELECT ev_class FROM pg_rewrite WHERE ev_type <> '1' \
                 UNION SELECT inhparent FROM pg_inherits \
                 UNION SELECT confrelid FROM pg_constraint WHERE confdeltype IN ('c', 'n', 'd') OR confupdtype IN ('c', 'n', 'd')) \
                 UNION SELECT relname, 'linked' FROM pg_class WHERE oid IN (\
                 SELECT unnest(ARRAY[conrelid, confrelid]) FROM pg_constraint WHERE contype = 'f')"
            }
            // A server's other databases count too, except where this one has a table of the same name.
            MySql => {
                "SELECT name, kind FROM (\
                 SELECT table_schema AS db, table_name AS name, 'read' AS kind FROM information_schema.tables WHERE table_type = 'VIEW' \
                 UNION SELECT routine_schema, routine_name, 'read' FROM information_schema.routines \
                 UNION SELECT event_object_schema, event_object_table, 'written' FROM information_schema.triggers \
                 UNION SELECT unique_constraint_schema, referenced_table_name, 'written' FROM information_schema.referential_constraints \
                 WHERE delete_rule IN ('CASCADE', 'SET NULL') OR update_rule IN ('CASCADE', 'SET NULL') \
                 UNION SELECT constraint_schema, table_name, 'linked' FROM information_schema.referential_constraints \
                 UNION SELECT unique_constraint_schema, referenced_table_name, 'linked' FROM information_schema.referential_constraints) indirect \
                 WHERE db = DATABASE() OR db NOT IN ('sys', 'mysql') \
                 AND name NOT IN (SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE())"
            }
            SqlServer | Oracle | Snowflake | Standard(_) => return None,
        })
    }

    pub fn quote(self, name: &str) -> String {
        match self {
            // SQLite reads a double-quoted name that matches no column as a string.
            MySql | Sqlite => format!("`{}`", name.replace('`', "``")),
            SqlServer => format!("[{}]", name.replace(']', "]]")),
            Postgres | Oracle | Snowflake | Standard(_) => {
                let quote = self.rules().quote;
                format!("{quote}{}{quote}", name.replace(quote, &format!("{quote}{quote}")))
            }
        }
    }

    /// A name as it stands in SQL. One that isn't a plain word is quoted in any case.
    pub fn name(self, name: &str, quote: bool) -> String {
        let is_plain = name.starts_with(|letter: char| letter.is_alphabetic() || letter == '_')
            && name.chars().all(|letter| letter.is_alphanumeric() || "_$#".contains(letter));
        if quote || !is_plain { self.quote(name) } else { name.into() }
    }

    pub fn truncate(self, table: &str) -> String {
        match self {
            Sqlite | Snowflake | Standard(_) => format!("DELETE FROM {table}"),
            _ => format!("TRUNCATE TABLE {table}"),
        }
    }

    /// The query that gives a row if `table` has any.
    pub fn any_row(self, table: &str) -> String {
        match self {
            Sqlite | Postgres | MySql | Snowflake => format!("SELECT 1 FROM {table} LIMIT 1"),
            SqlServer => format!("SELECT TOP 1 1 FROM {table}"),
            Oracle | Standard(_) => format!("SELECT 1 FROM {table} FETCH FIRST 1 ROWS ONLY"),
        }
    }

    /// What follows the name of a new column of the type `sql`.
    pub fn column_definition(self, field: &Field, sql: &str) -> String {
        let null = match (field.nullable && !field.key, self) {
            (false, _) => " NOT NULL",
            // Its default depends on the session's settings.
            (true, SqlServer) => " NULL",
            // Left to itself, an older MySQL forbids null there, and sets the column at each update.
            (true, MySql) if field.kind == Type::Instant => " NULL",
            (true, _) => "",
        };
        format!("{sql}{null}")
    }

    /// The type of a new column that holds every value of `field`, as far as the database has one.
    pub fn column_type(self, field: &Field) -> String {
        let is_sized_text =
            field.kind == Type::String && (field.key || field.length.is_some_and(|length| length > 0));
        if let Some((_, name)) =
            self.rules().column_types.iter().find(|(kind, _)| *kind == field.kind && !is_sized_text)
        {
            return name.clone();
        }
        let name = match (field.kind, self) {
            (Type::String, _) => return self.text_type(field.length, field.key),
            (Type::Char, SqlServer) => "NVARCHAR(2)",
            (Type::Char, _) => return self.text_type(Some(1), field.key),
            (Type::Boolean, SqlServer) => "BIT",
            (Type::Boolean, Oracle) => "NUMBER(1)",
            (Type::Boolean, _) => "BOOLEAN",
            (Type::Byte, MySql) => "TINYINT",
            (Type::Byte | Type::Short, Oracle) => "NUMBER(5)",
            (Type::Byte | Type::Short, _) => "SMALLINT",
            (Type::Int, Oracle) => "NUMBER(10)",
            // A key that SQLite knows as INTEGER is the row's own number, and needs no index.
            (Type::Int, _) | (Type::Long, Sqlite) => "INTEGER",
            (Type::Long, Oracle) => "NUMBER(19)",
            (Type::Long, _) => "BIGINT",
            (Type::Float, MySql) => "FLOAT",
            (Type::Float, Oracle) => "BINARY_FLOAT",
            (Type::Float, _) => "REAL",
            (Type::Double, Oracle) => "BINARY_DOUBLE",
            (Type::Double, _) => "DOUBLE PRECISION",
            // SQLite keeps a number as a double, and a column with TEXT in its type as it is.
            (Type::Decimal { precision: precision @ 16.., scale }, Sqlite) => {
                return format!("DECIMAL_TEXT({precision},{scale})");
            }
            (Type::Decimal { precision, scale }, _) => return format!("DECIMAL({precision},{scale})"),
            // As text, 1.5 and 1.50 would be two keys.
            (Type::BigDecimal, Sqlite) if field.key => "DECIMAL",
            (Type::BigDecimal, Sqlite) => "DECIMAL_TEXT",
            (Type::BigDecimal, Postgres) => "NUMERIC",
            (Type::BigDecimal, MySql) => "DECIMAL(65,30)",
            (Type::BigDecimal, Oracle) => "NUMBER",
            (Type::BigDecimal, SqlServer | Snowflake | Standard(_)) => "DECIMAL(38,10)",
            (Type::Date, _) => "DATE",
            (Type::DateTime, Sqlite) => "DATETIME",
            (Type::DateTime, MySql) => "DATETIME(6)",
            (Type::DateTime, SqlServer) => "DATETIME2(6)",
            (Type::DateTime, _) => "TIMESTAMP(6)",
            (Type::Instant, Sqlite) => "TIMESTAMP_UTC",
            (Type::Instant, MySql) if field.nullable && !field.key => "TIMESTAMP(6)",
            // With no default, an older MySQL sets the column at each update.
            (Type::Instant, MySql) => "TIMESTAMP(6) DEFAULT CURRENT_TIMESTAMP(6)",
            (Type::Instant, SqlServer) => "DATETIMEOFFSET(6)",
            (Type::Instant, _) => "TIMESTAMP(6) WITH TIME ZONE",
            (Type::Bytes, Postgres) => "BYTEA",
            (Type::Bytes, Snowflake) => "BINARY",
            (Type::Bytes, MySql | SqlServer) if field.key => "VARBINARY(255)",
            (Type::Bytes, MySql) => "LONGBLOB",
            (Type::Bytes, SqlServer) => "VARBINARY(MAX)",
            (Type::Bytes, _) => "BLOB",
        };
        name.into()
    }

    /// Some databases can't index text of any length, so a key gets the longest that they can.
    fn text_type(self, length: Option<u32>, key: bool) -> String {
        match (self, length.filter(|&length| length > 0)) {
            (MySql, None) if key => "VARCHAR(255)".into(),
            (MySql, None | Some(16_384..)) => "LONGTEXT".into(),
            (SqlServer, None) if key => "NVARCHAR(450)".into(),
            (SqlServer, None | Some(4001..)) => "NVARCHAR(MAX)".into(),
            (SqlServer, Some(length)) => format!("NVARCHAR({length})"),
            (Oracle, Some(4001..)) => "CLOB".into(),
            (Oracle, length) => format!("VARCHAR2({} CHAR)", length.unwrap_or(4000)),
            (Sqlite | Postgres | Snowflake, None) => "TEXT".into(),
            (_, length) => format!("VARCHAR({})", length.unwrap_or(4000)),
        }
    }
}
