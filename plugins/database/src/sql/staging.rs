//! The statements that change many rows by key at once, through a temporary table.

use rowmill_sdk::sql::Insert;

use super::Dialect;

#[derive(Debug)]
pub struct Staging {
    /// The temporary table, which has the columns of the rows.
    pub stage: Insert,
    pub create: Vec<String>,
    pub clear: String,
    /// With none, the stage lasts as long as the session.
    pub drop: Option<String>,
    /// Sets the columns of the target's rows that have a staged key.
    pub update: String,
    /// Deletes those rows.
    pub delete: String,
    /// Takes out of the stage the keys that the target has.
    pub forget_present: String,
    /// Copies the stage to the target.
    pub insert: String,
}

impl Staging {
    /// `key`, `updated` and `inserted` are among the columns of `target`. `number` sets this stage
    /// apart from others. `has_whole_key` says that the key is all whole numbers. Some dialects have no temporary table that is safe in a transaction.
    pub fn new(
        dialect: Dialect,
        number: usize,
        target: &Insert,
        [key, updated, inserted]: [&[String]; 3],
        has_whole_key: bool,
    ) -> Option<Self> {
        let each = |names: &[String], between: &str, spell: &dyn Fn(&str) -> String| {
            names.iter().map(|name| spell(name)).collect::<Vec<_>>().join(between)
        };
        let (table, columns, keys) = (&target.table, target.columns.join(", "), key.join(", "));
        let stage = format!("{}rowmill_stage_{number}", if dialect == Dialect::SqlServer { "#" } else { "" });
        let no_rows = format!("SELECT {columns} FROM {table} WHERE 1 = 0");
        let same_key = each(key, " AND ", &|name| format!("t.{name} = s.{name}"));
        let joined = format!("{table} AS t JOIN {stage} AS s ON {same_key}");
        let set = |owner: &str| each(updated, ", ", &|name| format!("{owner}{name} = s.{name}"));

        // Keys that differ in case may be equal to the database. Its unique index finds those repeats.
        let temporary = format!("CREATE TEMPORARY TABLE {stage}");
        let index = format!("CREATE UNIQUE INDEX rowmill_key_{number} ON {stage} ({keys})");
        let copy = format!("{temporary} AS {no_rows}");
        let update_from = format!("UPDATE {table} AS t SET {} FROM {stage} AS s WHERE {same_key}", set(""));
        let (create, update) = match dialect {
            // It joins well without the index, and numbers have no case.
            Dialect::Postgres if has_whole_key => (vec![copy], update_from),
            Dialect::Sqlite | Dialect::Postgres => (vec![copy, index], update_from),
            Dialect::Snowflake => (vec![copy], update_from),
            Dialect::MySql => (
                vec![format!("{temporary} (UNIQUE ({keys})) {no_rows}")],
                format!("UPDATE {joined} SET {}", set("t.")),
            ),
            // The union keeps an identity column from being one in the stage too.
            Dialect::SqlServer => (
                vec![
                    format!("SELECT {columns} INTO {stage} FROM {table} WHERE 1 = 0 UNION ALL {no_rows}"),
                    index,
                ],
                format!("UPDATE t SET {} FROM {joined}", set("")),
            ),
            Dialect::Oracle | Dialect::Standard => return None,
        };
        let [delete, forget_present] =
            [(table, "t", &stage, "s"), (&stage, "s", table, "t")].map(|(victim, own, other, others)| {
                match dialect {
                    Dialect::Postgres | Dialect::Snowflake => {
                        format!("DELETE FROM {victim} AS {own} USING {other} AS {others} WHERE {same_key}")
                    }
                    Dialect::Sqlite => {
                        let own_keys = each(key, ", ", &|name| format!("{own}.{name}"));
                        format!("DELETE FROM {victim} WHERE ({keys}) IN (SELECT {own_keys} FROM {joined})")
                    }
                    _ => format!("DELETE {own} FROM {joined}"),
                }
            });
        let (clear, drop) = match dialect {
            // Without the word TEMPORARY it would commit, as TRUNCATE would.
            Dialect::MySql => (format!("DELETE FROM {stage}"), Some(format!("DROP TEMPORARY TABLE {stage}"))),
            // Dropping any table commits.
            Dialect::Snowflake => (dialect.truncate(&stage), None),
            _ => (dialect.truncate(&stage), Some(format!("DROP TABLE {stage}"))),
        };
        let inserted = inserted.join(", ");
        let insert = format!("INSERT INTO {table} ({inserted}) SELECT {inserted} FROM {stage}");
        let stage = Insert { table: stage, columns: target.columns.clone() };
        Some(Self { stage, create, clear, drop, update, delete, forget_present, insert })
    }
}
