//! Queries that change rows by a function, as one that takes them from a queue does. A view may hide the call.

use std::{
    collections::{HashMap, HashSet},
    sync::Mutex,
};

use rowmill_sdk::{Lifetime, prelude::*};

use super::{Session, statements::fetch};
use crate::sql::{Dialect, Tables};

/// The users' volatile functions, and the views that lead to one. One that takes a row can be called as `row.name`.
const IN_POSTGRES: &str = "WITH RECURSIVE functions AS (\
    SELECT oid, proname, proargtypes[0] AS argument FROM pg_proc WHERE provolatile = 'v' AND oid >= 16384 \
    AND prolang NOT IN (SELECT oid FROM pg_language WHERE lanname IN ('c', 'internal'))), \
    users (kind, id) AS (SELECT CAST('pg_proc' AS regclass), oid FROM functions \
    UNION SELECT CAST('pg_class' AS regclass), ev_class FROM users \
    JOIN pg_depend ON refclassid = kind AND refobjid = id AND classid = CAST('pg_rewrite' AS regclass) \
    JOIN pg_rewrite ON pg_rewrite.oid = objid JOIN pg_class ON pg_class.oid = ev_class AND relkind = 'v') \
    SELECT CASE WHEN typtype IN ('c', 'p') THEN 'named' ELSE 'called' END, CAST(proname AS text), '' \
    FROM functions LEFT JOIN pg_type ON pg_type.oid = argument \
    UNION SELECT 'named', CAST(relname AS text), '' FROM users JOIN pg_class ON pg_class.oid = id \
    WHERE kind = CAST('pg_class' AS regclass)";

/// The users' functions that are not declared to leave the data as it is, and all views, since a user who may
/// only read one is not shown its definition.
const IN_MYSQL: &str = "SELECT 'called', routine_name, routine_schema FROM information_schema.routines \
    WHERE routine_type = 'FUNCTION' AND sql_data_access NOT IN ('NO SQL', 'READS SQL DATA') \
    AND routine_schema NOT IN ('sys', 'mysql') \
    UNION ALL SELECT 'view', table_name, table_schema FROM information_schema.views \
    WHERE table_schema NOT IN ('sys', 'mysql', 'information_schema')";

/// The SQLSTATE of a change in a transaction that may only read.
const READ_ONLY: &str = "25006";

/// What one database has, by names in lower case. It is read once in a run.
#[derive(Default)]
struct Takers {
    /// Those that change rows if a bracket follows them.
    called: HashSet<String>,
    /// Those that may do so wherever they stand.
    named: HashSet<String>,
    /// The views that are yet to be tried, each with its names in SQL.
    views: HashMap<String, Vec<String>>,
}

/// Whether a query of `tables` may change rows. In SQLite and SQL Server no function can.
pub fn may_change_rows(tables: &Tables, session: &Session, run: &Run) -> Result<bool> {
    let query = match session.dialect {
        Dialect::Postgres => IN_POSTGRES,
        Dialect::MySql => IN_MYSQL,
        // There, a function commits its changes by itself, or the catalogue doesn't tell of them.
        Dialect::Oracle | Dialect::Standard(_) if let Some(function) = tables.unknown_function() => {
            return run
                .note_input_used_up(format!("had called `{function}`, which may change rows"))
                .map(|()| false);
        }
        _ => return Ok(false),
    };
    let key = format!("{} takers", session.peer.endpoint.key);
    let known = run.shared::<Mutex<Option<Takers>>>(Lifetime::RootJob, &key)?;
    let mut known = known.lock()?;
    let takers = known.take().map_or_else(|| Takers::read(query, session, run), Ok)?;
    known.insert(takers).are_in(tables, session, run)
}

impl Takers {
    fn read(query: &str, session: &Session, run: &Run) -> Result<Self> {
        let mut takers = Self::default();
        // A server that only speaks this database's protocol may have another catalogue.
        for rows in session.hold(run)?.enquire(|held| held.fetch(query.into()))?.unwrap_or_default() {
            for row in 0..rows.len() {
                let [kind, name, schema] = [0, 1, 2].map(|column| rows.column(column).value(row).to_string());
                match kind.as_str() {
                    "called" => _ = takers.called.insert(name.to_lowercase()),
                    "named" => _ = takers.named.insert(name.to_lowercase()),
                    _ => {
                        let view = [&schema, &name].map(|part| session.dialect.quote(part)).join(".");
                        takers.views.entry(name.to_lowercase()).or_default().push(view);
                    }
                }
            }
        }
        Ok(takers)
    }

    fn are_in(&mut self, tables: &Tables, session: &Session, run: &Run) -> Result<bool> {
        for name in &tables.named {
            for view in self.views.remove(name).unwrap_or_default() {
                if !run.job()?.rehearsal && changes_rows(&view, session, run)? {
                    self.named.insert(name.clone());
                }
            }
        }
        Ok(!self.called.is_disjoint(&tables.called) || !self.named.is_disjoint(&tables.named))
    }
}

/// In a transaction that may only read, MySQL refuses to open a view that could change rows, even for no row.
fn changes_rows(view: &str, session: &Session, run: &Run) -> Result<bool> {
    let aside = session.peer.endpoint.connect(run, true)?;
    let opened = session.watchdog.during(run, &aside, || {
        aside.execute("SET SESSION TRANSACTION READ ONLY".into())?;
        fetch(&aside, format!("SELECT 1 FROM {view} LIMIT 0").into())
    });
    Ok(opened.is_err_and(|error| error.code.as_deref() == Some(READ_ONLY)))
}
