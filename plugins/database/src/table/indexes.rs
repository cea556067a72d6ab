//! The indexes by which a database finds the rows of a key.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use rowmill_sdk::{Lifetime, prelude::*, tracing};
use rowmill_sdk_sql::{Insert, Statement};

use super::Table;
use crate::{
    link::Held,
    sql::{Dialect, with_values},
};

/// What the catalogue shows of the indexes on a key.
#[derive(Clone, Copy, PartialEq)]
pub enum KeyIndex {
    /// None that helps, so each search may scan the table.
    Missing,
    Present,
    /// No two rows have the same key, nulls aside.
    Unique,
}

/// Batches that grow stay far below this many scans of their table.
const MANY_SCANS: usize = 200;

/// How often a run has had a table searched for a key that has no index.
pub struct Scans {
    count: Arc<AtomicUsize>,
    writer: String,
    /// The statement that would make the index.
    remedy: String,
    /// Whether the catalogue shows that there is none.
    is_certain: bool,
}

impl Scans {
    /// Comes before so many `more`, and tells the user once that they are too many.
    pub fn note(&self, more: usize) {
        let before = self.count.fetch_add(more, Relaxed);
        if before < MANY_SCANS && before + more >= MANY_SCANS {
            let Self { writer, remedy, .. } = self;
            let slow = "has the whole table scanned for each row or batch, which is slow";
            if self.is_certain {
                tracing::warn!("`{writer}` {slow}. Index its key: {remedy}");
            } else {
                tracing::info!("`{writer}` {slow}, unless its key has an index: {remedy}");
            }
        }
    }
}

impl Table {
    pub fn scans(&self, held: &Held, key: &[&str], run: &Run) -> Result<Scans> {
        let dialect = held.dialect();
        let name = self.quote(&format!("{}_{}", self.table, key.join("_")).replace('.', "_"), dialect);
        let columns = Vec::from_iter(key.iter().map(|column| self.quote(column, dialect))).join(", ");
        let remedy = format!("CREATE INDEX {name} ON {} ({columns})", self.name(dialect));
        let count = run.shared(Lifetime::RootJob, &format!("scans until {remedy}"))?;
        Ok(Scans {
            count,
            writer: run.component()?,
            remedy,
            is_certain: self.indexed_columns(held).is_some(),
        })
    }

    pub fn key_index(&self, held: &mut Held, key: &[&str]) -> Result<KeyIndex> {
        let Some(query) = self.indexed_columns(held) else { return Ok(KeyIndex::Missing) };
        let mut proves_unique: HashMap<String, bool> = HashMap::new();
        let mut helps = false;
        for rows in held.fetch(query)? {
            for row in 0..rows.len() {
                let [index, column, is_unique, is_first] =
                    [0, 1, 2, 3].map(|position| rows.column(position).value(row).to_string());
                let is_in_key = key.contains(&&*column);
                *proves_unique.entry(index).or_insert(is_unique == "y") &= is_in_key;
                helps |= is_in_key && is_first == "y";
            }
        }
        Ok(match proves_unique.into_values().any(|proves| proves) {
            true => KeyIndex::Unique,
            false if helps => KeyIndex::Present,
            false => KeyIndex::Missing,
        })
    }

    /// The query for each column of each index: their two names, and `y` if the index is unique and if the
    /// column is its first.
    fn indexed_columns(&self, held: &Held) -> Option<Statement> {
        let dialect = held.dialect();
        let is_in_own_schema = self.db_schema.is_none() && !self.table.contains('.');
        let (sql, name) = match dialect {
            Dialect::Sqlite if is_in_own_schema => (
                "SELECT list.name, info.name, iif(list.\"unique\", 'y', 'n'), iif(info.seqno = 0, 'y', 'n') \
                 FROM pragma_index_list(?) list, pragma_index_info(list.name) info WHERE NOT list.partial \
                 UNION ALL SELECT '', name, 'y', iif(pk = 1, 'y', 'n') FROM pragma_table_info(?) WHERE pk",
                self.table.clone(),
            ),
            Dialect::Postgres if held.copies() => (
                "SELECT indexrelid, attname, CASE WHEN indisunique THEN 'y' END, CASE WHEN attnum = indkey[0] THEN 'y' END \
                 FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey) \
                 WHERE indrelid = CAST(? AS regclass) AND indisvalid AND indpred IS NULL AND indexprs IS NULL",
                self.name(dialect),
            ),
            Dialect::MySql if self.quote_names || !self.table.contains('.') => {
                let sql = "SELECT index_name, column_name, IF(non_unique = 0, 'y', 'n'), IF(seq_in_index = 1, 'y', 'n') \
                           FROM information_schema.statistics WHERE table_name = ? AND table_schema = ";
                let mut query = with_values(sql, &[&self.table]);
                self.push_mysql_schema(&mut query);
                return Some(query);
            }
            _ => return None,
        };
        Some(with_values(sql, &[&name]))
    }

    /// Indexes `key` in a table that has just been made, where the database names an index for its table.
    pub fn index(&self, held: &mut Held, key: &[Field]) -> Result<()> {
        let dialect = held.dialect();
        let Insert { table, columns } = self.insert(key, dialect);
        let columns = columns.join(", ");
        let is_bounded = |field: &Field| !matches!(field.kind, Type::String | Type::Bytes);
        match dialect {
            Dialect::Sqlite if self.db_schema.is_none() && !self.table.contains('.') => {
                // A table that was renamed has kept its index, and that index its name.
                let name = dialect.quote(&format!("{}_rowmill_key", self.table));
                held.define(format!("CREATE INDEX IF NOT EXISTS {name} ON {table} ({columns})"))
            }
            // An ordinary index refuses long text.
            Dialect::Postgres if key.iter().all(is_bounded) => {
                held.define(format!("CREATE INDEX ON {table} ({columns})"))
            }
            Dialect::Postgres => {
                let first = self.quote(key[0].source_name(), dialect);
                held.define(format!("CREATE INDEX ON {table} USING hash ({first})"))
            }
            Dialect::MySql | Dialect::SqlServer if key.iter().all(is_bounded) => {
                held.define(format!("CREATE INDEX rowmill_key ON {table} ({columns})"))
            }
            _ => Ok(()),
        }
    }
}
