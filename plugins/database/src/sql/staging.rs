//! The statements that change many rows by key at once, through a temporary table.

use std::sync::atomic::{AtomicUsize, Ordering};

use rowmill_sdk_sql::Insert;

use super::{Computed, Dialect};

/// The stage's column for how many rows of the flow a staged row stands for.
const WEIGHT: &str = "rowmill_rows";

#[derive(Debug)]
pub struct Staging {
    /// The temporary table, which has the columns of the rows, and then their weight if it is weighed.
    pub stage: Insert,
    pub create: Vec<String>,
    /// Whether a commit drops the stage, so that `create` comes again ahead of each batch.
    pub is_dropped_by_commit: bool,
    /// Has the staged rows' key become what the job's SQL makes of it, if that computes the key.
    pub compute_key: Option<String>,
    pub clear: String,
    /// With none, the stage lasts as long as the session.
    pub drop: Option<String>,
    pub is_weighed: bool,
    dialect: Dialect,
    table: String,
    /// Each column of the key, with the stage's name for it.
    key: Vec<(String, String)>,
    /// Each column that is set, with its value for the staged row `s`.
    updated: Vec<(String, String)>,
    inserted: Vec<(String, String)>,
}

/// The statements that join the stage to the target, which they call `t`.
pub struct Joins {
    /// Sets the columns of the target's rows that have a staged key. It ends in its `WHERE` clause.
    pub update: String,
    /// Deletes those rows.
    pub delete: String,
    /// Takes out of the stage the keys that the target has.
    pub forget_present: String,
    /// Counts the staged rows whose key the target has, by their weight.
    pub count_present: String,
    /// Counts the target's rows that have a staged key. It ends in its `WHERE` clause.
    pub count_matched: String,
    pub has_nulls: bool,
}

fn each<'a>(
    pairs: impl IntoIterator<Item = &'a (String, String)>,
    between: &str,
    spell: impl Fn(&str, &str) -> String,
) -> String {
    pairs.into_iter().map(|(name, other)| spell(name, other)).collect::<Vec<_>>().join(between)
}

impl Staging {
    /// A stage for the columns of `target`, which are all its key.
    pub fn of_keys(dialect: Dialect, target: &Insert, has_whole_key: bool) -> Option<Self> {
        let key: Vec<usize> = (0..target.columns.len()).collect();
        Self::new(dialect, target, [&key, &[], &[]], &[], has_whole_key, false)
    }

    /// `key`, `updated` and `inserted` are positions among the columns of `target`. `has_whole_key` says that the
    /// key is all whole numbers. Some dialects have no temporary table that is safe in a transaction.
    pub fn new(
        dialect: Dialect,
        target: &Insert,
        [key, updated, inserted]: [&[usize]; 3],
        computed: &[Computed],
        has_whole_key: bool,
        is_weighed: bool,
    ) -> Option<Self> {
        static STAGES: AtomicUsize = AtomicUsize::new(1);
        let number = STAGES.fetch_add(1, Ordering::Relaxed);
        let table = target.table.clone();
        // A name in an expression must lead to the table's column alone.
        let staged_name = |position: usize| match computed {
            [] => target.columns[position].clone(),
            _ => format!("rowmill_{position}"),
        };
        let values = |positions: &[usize]| -> Vec<(String, String)> {
            let given = positions.iter().map(|&position| {
                let sql = computed
                    .iter()
                    .find(|column| column.own == Some(position) && !key.contains(&position))
                    .map_or("?", |column| &column.sql);
                (
                    target.columns[position].clone(),
                    sql.replacen('?', &format!("s.{}", staged_name(position)), 1),
                )
            });
            let added = computed.iter().filter(|column| column.own.is_none());
            given.chain(added.map(|column| (column.column.clone(), column.sql.clone()))).collect()
        };
        let (updated, inserted) = (values(updated), values(inserted));
        let key_values = computed.iter().filter_map(|column| {
            let staged = staged_name(column.own.filter(|position| key.contains(position))?);
            Some(format!("{staged} = {}", column.sql.replacen('?', &staged, 1)))
        });
        let key_values = Vec::from_iter(key_values).join(", ");
        let named = |position: usize| (target.columns[position].clone(), staged_name(position));
        let key: Vec<_> = key.iter().copied().map(named).collect();
        let all: Vec<_> = (0..target.columns.len()).map(named).collect();
        let keys = each(&key, ", ", |_, staged| staged.into());
        let weight = if is_weighed { format!(", 1000000000 AS {WEIGHT}") } else { String::new() };
        let columns = each(&all, ", ", |name, staged| format!("{name} AS {staged}")) + &weight;
        let stage = format!("{}rowmill_stage_{number}", if dialect == Dialect::SqlServer { "#" } else { "" });
        let no_rows = format!("SELECT {columns} FROM {table} WHERE 1 = 0");

        // Keys that differ in case may be equal to the database. Its unique index finds those repeats.
        let temporary = format!("CREATE TEMPORARY TABLE {stage}");
        let index = format!("CREATE UNIQUE INDEX rowmill_key_{number} ON {stage} ({keys})");
        let copy = format!("{temporary} AS {no_rows}");
        let create = match dialect {
            // Behind a pooler, the next transaction may run in another session, and another client's in this one.
            Dialect::Postgres => {
                let copy =
                    format!("CREATE TEMPORARY TABLE IF NOT EXISTS {stage} ON COMMIT DROP AS {no_rows}");
                let index = index.replacen("INDEX", "INDEX IF NOT EXISTS", 1);
                // It joins well without the index, and numbers have no case.
                if has_whole_key { vec![copy] } else { vec![copy, index] }
            }
            Dialect::Sqlite => vec![copy, index],
            Dialect::Snowflake => vec![copy],
            Dialect::MySql => vec![format!("{temporary} (UNIQUE ({keys})) {no_rows}")],
            // The union keeps an identity column from being one in the stage too.
            Dialect::SqlServer => {
                vec![
                    format!("SELECT {columns} INTO {stage} FROM {table} WHERE 1 = 0 UNION ALL {no_rows}"),
                    index,
                ]
            }
            Dialect::Oracle | Dialect::Standard(_) => return None,
        };
        let (clear, drop) = match dialect {
            // Without the word TEMPORARY it would commit, as TRUNCATE would.
            Dialect::MySql => (format!("DELETE FROM {stage}"), Some(format!("DROP TEMPORARY TABLE {stage}"))),
            // Dropping any table commits.
            Dialect::Snowflake => (dialect.truncate(&stage), None),
            Dialect::Postgres => {
                (dialect.truncate(&stage), Some(format!("DROP TABLE IF EXISTS pg_temp.{stage}")))
            }
            _ => (dialect.truncate(&stage), Some(format!("DROP TABLE {stage}"))),
        };
        let compute_key = (!key_values.is_empty()).then(|| format!("UPDATE {stage} SET {key_values}"));
        let columns = all.into_iter().map(|(_, staged)| staged).chain(is_weighed.then(|| WEIGHT.into()));
        let stage = Insert { table: stage, columns: columns.collect() };
        let is_dropped_by_commit = dialect == Dialect::Postgres;
        Some(Self {
            stage,
            create,
            is_dropped_by_commit,
            compute_key,
            clear,
            drop,
            is_weighed,
            dialect,
            table,
            key,
            updated,
            inserted,
        })
    }

    /// Copies the stage to the target, with `clause` ahead of the `SELECT`.
    pub fn insert(&self, clause: &str) -> String {
        let columns = each(&self.inserted, ", ", |name, _| name.into());
        let values = each(&self.inserted, ", ", |_, value| value.into());
        format!(
            "INSERT INTO {} ({columns}){clause} SELECT {values} FROM {} AS s",
            self.table, self.stage.table
        )
    }

    /// The condition that a row of the target has a key that is not staged. A key with a null never meets it.
    pub fn is_unstaged(&self) -> String {
        let Self { table, key, .. } = self;
        let is_whole = each(key, " AND ", |name, _| format!("{name} IS NOT NULL"));
        let same_key = each(key, " AND ", |name, staged| format!("s.{staged} = {table}.{name}"));
        format!("{is_whole} AND NOT EXISTS (SELECT 1 FROM {} AS s WHERE {same_key})", self.stage.table)
    }

    /// Finds staged keys that the target takes for one. SQLite's stage lacks the target's collations, and the union
    /// lends them.
    pub fn repeated_keys(&self) -> String {
        let Self { table, key, .. } = self;
        let names = each(key, ", ", |name, _| name.into());
        let staged = each(key, ", ", |_, staged| staged.into());
        let keys = format!(
            "SELECT {names} FROM {table} WHERE 1 = 0 UNION ALL SELECT {staged} FROM {}",
            self.stage.table
        );
        self.dialect.any_row(&format!("({keys}) AS s GROUP BY {names} HAVING COUNT(*) > 1"))
    }

    /// The joins for staged rows that all have nulls in the same columns of their key. A test that
    /// let null equal null would keep the database from using an index or a hash table.
    pub fn joins(&self, is_null: &[bool]) -> Joins {
        let Self { dialect, table, key, updated, .. } = self;
        let stage = &self.stage.table;
        let columns_with =
            |nulls| key.iter().zip(is_null).filter(move |pair| *pair.1 == nulls).map(|pair| pair.0);
        let equal = columns_with(false).map(|(name, staged)| format!("t.{name} = s.{staged}"));
        let null =
            columns_with(true).map(|(name, staged)| format!("t.{name} IS NULL AND s.{staged} IS NULL"));
        let same_key = equal.chain(null).collect::<Vec<_>>().join(" AND ");
        let joined = format!("{table} AS t JOIN {stage} AS s ON {same_key}");

        let set = |owner: &str| each(updated, ", ", |name, value| format!("{owner}{name} = {value}"));
        let update = match dialect {
            Dialect::MySql => format!("UPDATE {table} AS t, {stage} AS s SET {} WHERE {same_key}", set("t.")),
            Dialect::SqlServer => {
                format!("UPDATE t SET {} FROM {table} AS t, {stage} AS s WHERE {same_key}", set(""))
            }
            _ => format!("UPDATE {table} AS t SET {} FROM {stage} AS s WHERE {same_key}", set("")),
        };
        let delete_from = |victim: &str, alias: &str, other: &str, other_alias: &str| match dialect {
            Dialect::Postgres | Dialect::Snowflake => {
                format!("DELETE FROM {victim} AS {alias} USING {other} AS {other_alias} WHERE {same_key}")
            }
            Dialect::Sqlite => {
                let victims = |name: &str, staged: &str| if alias == "s" { staged } else { name }.to_owned();
                let is_joined = match each(columns_with(false), ", ", victims) {
                    keys if keys.is_empty() => format!("EXISTS (SELECT 1 FROM {joined})"),
                    keys => {
                        let joined_keys = each(columns_with(false), ", ", |name, staged| {
                            format!("{alias}.{}", victims(name, staged))
                        });
                        format!("({keys}) IN (SELECT {joined_keys} FROM {joined})")
                    }
                };
                let nulls = each(columns_with(true), "", |name, staged| {
                    format!(" AND {} IS NULL", victims(name, staged))
                });
                format!("DELETE FROM {victim} WHERE {is_joined}{nulls}")
            }
            _ => format!("DELETE {alias} FROM {joined}"),
        };
        let keys = each(key, ", ", |_, staged| format!("s.{staged}"));
        let count_present = match self.is_weighed {
            true => format!(
                "SELECT SUM({WEIGHT}) FROM (SELECT DISTINCT {keys}, s.{WEIGHT} FROM {joined}) AS matched"
            ),
            false => format!("SELECT COUNT(*) FROM (SELECT DISTINCT {keys} FROM {joined}) AS matched"),
        };
        Joins {
            update,
            delete: delete_from(table, "t", stage, "s"),
            forget_present: delete_from(stage, "s", table, "t"),
            count_present,
            count_matched: format!("SELECT COUNT(*) FROM {table} AS t, {stage} AS s WHERE {same_key}"),
            has_nulls: is_null.contains(&true),
        }
    }
}
