//! PostgreSQL undoes rows and definitions alike. Only its sequences go on past a rollback, unless they were
//! altered in the same transaction, which gives them new storage.

use std::collections::{BTreeSet, HashSet};

use rowmill_sdk::prelude::*;
use rowmill_sdk_sql::{ConnectionRef, Statement};

use super::{Ruling, server::Guard, texts, words::Words};
use crate::sql::{Dialect, Effect};

/// The first words of the statements that a transaction can hold.
const UNDOABLE: &str = "alter analyze call comment create delete do drop explain grant insert lock merge \
    refresh reset revoke select set show table truncate update values with";

/// Calls that reach past the database's transaction.
const ESCAPES: [&str; 4] = ["dblink", "lo_export", "pg_terminate_backend", "pg_reload_conf"];

/// Each sequence, once for each table that takes values from it.
const SEQUENCES: &str = "SELECT CAST(CAST(seqrelid AS regclass) AS text), CAST(seqincrement AS text), \
    CASE WHEN pg_has_role(sequence.relowner, 'USAGE') THEN 'owned' END, lower(taker.relname) \
    FROM pg_sequence JOIN pg_class sequence ON sequence.oid = seqrelid AND sequence.relpersistence <> 't' \
    LEFT JOIN (SELECT objid, refobjid FROM pg_depend WHERE classid = CAST('pg_class' AS regclass) AND deptype = 'i' \
    UNION SELECT refobjid, adrelid FROM pg_depend JOIN pg_attrdef ON classid = CAST('pg_attrdef' AS regclass) \
    AND pg_attrdef.oid = objid) link (giver, taker) ON giver = seqrelid LEFT JOIN pg_class taker ON taker.oid = link.taker";

/// The tables whose defaults may reach a sequence that the catalogue doesn't tie to them.
const HIDDEN_DEFAULTS: &str = "SELECT CAST(relname AS text) FROM pg_class WHERE oid IN (\
    SELECT adrelid FROM pg_attrdef WHERE pg_get_expr(adbin, adrelid) LIKE '%nextval(%::text%' OR oid IN (\
    SELECT objid FROM pg_depend WHERE classid = CAST('pg_attrdef' AS regclass) AND refclassid = CAST('pg_proc' AS regclass)) \
    UNION SELECT attrelid FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid WHERE typdefault LIKE '%(%')";

const FOREIGN_TABLES: &str = "SELECT CAST(relname AS text) FROM pg_class WHERE relkind = 'f'";

/// A partition counts as its whole table. The locks tell of statements that found no row, and the counts of
/// rows that were rolled back.
const WRITTEN: &str = "SELECT format('%I.%I', nspname, relname) FROM pg_class \
    JOIN pg_namespace ON pg_namespace.oid = relnamespace \
    WHERE relkind IN ('r', 'p', 'm') AND relpersistence <> 't' AND pg_class.oid >= 16384 AND pg_class.oid IN (\
    SELECT COALESCE(CAST(pg_partition_root(id) AS oid), id) FROM (\
    SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND mode IN ('RowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock') \
    UNION SELECT relid FROM pg_stat_xact_user_tables WHERE n_tup_ins + n_tup_upd + n_tup_del > 0) changed (id))";

const STAMPS: &str = "SELECT format('%I.%I', nspname, whole.relname), \
    string_agg(concat_ws(' ', part.relfilenode, part.relnatts, n_tup_ins, n_tup_upd, n_tup_del), ',' ORDER BY relid) \
    FROM pg_stat_user_tables JOIN pg_class part ON part.oid = relid AND part.relkind IN ('r', 'p', 'm') AND part.relpersistence <> 't' \
    JOIN pg_class whole ON whole.oid = COALESCE(CAST(pg_partition_root(relid) AS oid), relid) \
    JOIN pg_namespace ON pg_namespace.oid = whole.relnamespace GROUP BY 1";

pub struct Postgres {
    connection: ConnectionRef,
    is_in_transaction: bool,
    tables_at_start: Vec<String>,
    /// Read ahead of the first change, and again after a definition.
    catalogue: Option<Catalogue>,
    /// The sequences whose values a rollback will restore, each with how many savepoints had been set by then.
    protected: IndexMap<String, u64>,
}

struct Catalogue {
    /// The rows of [`SEQUENCES`].
    sequences: Vec<[String; 4]>,
    /// The names through which a statement may reach any sequence, such as that of a table with a trigger.
    indirect: HashSet<String>,
    foreign_tables: HashSet<String>,
}

impl Catalogue {
    fn read(connection: &ConnectionRef) -> Result<Self> {
        let names = |query: &str| -> Result<HashSet<String>> {
            Ok(texts(connection, query)?.into_iter().map(|[name]| name.to_lowercase()).collect())
        };
        let mut indirect = names(Dialect::Postgres.indirect_names().unwrap_or_default())?;
        indirect.extend(names(HIDDEN_DEFAULTS)?);
        indirect.extend(["nextval", "setval", "do", "call"].map(String::from));
        Ok(Self {
            sequences: texts(connection, SEQUENCES)?,
            indirect,
            foreign_tables: names(FOREIGN_TABLES)?,
        })
    }
}

impl Postgres {
    pub fn begin(connection: ConnectionRef) -> Result<Self> {
        let tables_at_start = texts(&connection, STAMPS)?.into_iter().map(|[table]| table).collect();
        connection.begin()?;
        // A second login of the job would otherwise wait for ever for this transaction's locks.
        connection.execute("SET LOCAL lock_timeout = '30s'".into())?;
        Ok(Self {
            connection,
            is_in_transaction: true,
            tables_at_start,
            catalogue: None,
            protected: IndexMap::new(),
        })
    }

    fn protect_sequences(&mut self, catalogue: &Catalogue, words: &Words, savepoints: u64) -> Result<Ruling> {
        let named = &words.tables.named;
        let reaches_any = !named.is_disjoint(&catalogue.indirect);
        let inserts = words.find(&["insert", "default"]).is_some();
        for [sequence, increment, right, table] in &catalogue.sequences {
            let is_reached = reaches_any || (inserts && named.contains(table));
            if !is_reached || self.protected.contains_key(sequence) {
                continue;
            }
            if right != "owned" {
                return Ok(Ruling::Skip(format!(
                    "it may advance the sequence {sequence}, which only its owner can undo"
                )));
            }
            let alter = Statement::from(format!("ALTER SEQUENCE {sequence} INCREMENT BY {increment}"));
            let connection = self.connection.clone();
            if let Err(error) = self.shield(false, &mut || connection.execute(alter.clone()).map(drop)) {
                return Ok(Ruling::Skip(format!("the sequence {sequence} can't be protected: {error}")));
            }
            self.protected.insert(sequence.clone(), savepoints);
        }
        Ok(Ruling::Run)
    }
}

impl Guard for Postgres {
    fn admit(&mut self, words: &Words, savepoints: u64) -> Result<Ruling> {
        let text = words.text.to_lowercase();
        if let Some(escape) = ESCAPES.iter().find(|escape| text.contains(*escape)) {
            return Ok(Ruling::Skip(format!("a rollback doesn't undo `{escape}`")));
        }
        let is_outside_transactions = words.effect == Some(Effect::Setting) && words.verb() != "set";
        if words.effect.is_none()
            || is_outside_transactions
            || !UNDOABLE.split(' ').any(|verb| verb == words.verb())
        {
            return Ok(Ruling::Skip("a rollback may not undo this statement".into()));
        }
        if words.effect == Some(Effect::Query) {
            return Ok(Ruling::Run);
        }
        let catalogue = self.catalogue.take().map_or_else(|| Catalogue::read(&self.connection), Ok)?;
        let ruling = match words.tables.written.is_disjoint(&catalogue.foreign_tables) {
            true => self.protect_sequences(&catalogue, words, savepoints),
            false => Ok(Ruling::Skip("a rollback may not undo a change to a foreign table".into())),
        };
        // After these, a name may stand for another sequence.
        if matches!(words.effect, Some(Effect::Definition | Effect::Setting)) || words.verb() == "do" {
            self.protected.clear();
        } else {
            self.catalogue = Some(catalogue);
        }
        ruling
    }

    fn shield(&mut self, only_reads: bool, call: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        if !self.is_in_transaction {
            return call();
        }
        let execute = |sql: &str| self.connection.execute(sql.into()).map(drop);
        execute("SAVEPOINT sandbox")?;
        if only_reads {
            execute("SET LOCAL transaction_read_only = on")?;
        }
        let outcome = call();
        let undone =
            if only_reads || outcome.is_err() { execute("ROLLBACK TO SAVEPOINT sandbox") } else { Ok(()) };
        outcome.and(undone.and_then(|()| execute("RELEASE SAVEPOINT sandbox")))
    }

    fn rolled_back(&mut self, savepoint: u64) -> Result<()> {
        self.protected.retain(|_, savepoints_before| *savepoints_before <= savepoint);
        self.catalogue = None;
        Ok(())
    }

    fn written_tables(&self) -> Result<BTreeSet<String>> {
        let now = self.table_stamps()?;
        let dropped = self.tables_at_start.iter().filter(|table| !now.contains_key(*table)).cloned();
        Ok(texts(&self.connection, WRITTEN)?.into_iter().map(|[table]| table).chain(dropped).collect())
    }

    fn key_of(&self, table: &str) -> Result<Option<Vec<String>>> {
        let mut query = Statement::from("SELECT CAST(attname AS text) FROM (SELECT to_regclass(");
        query.bind(table.into()).push(
            ")) found (id) LEFT JOIN pg_index ON indrelid = id AND indisprimary \
             LEFT JOIN pg_attribute ON attrelid = id AND attnum = ANY (indkey) WHERE id IS NOT NULL ORDER BY attnum",
        );
        let rows = texts(&self.connection, query)?;
        Ok((!rows.is_empty())
            .then(|| rows.into_iter().flat_map(|[name]| (!name.is_empty()).then_some(name)).collect()))
    }

    fn table_stamps(&self) -> Result<IndexMap<String, String>> {
        Ok(texts(&self.connection, STAMPS)?.into_iter().map(|[table, stamp]| (table, stamp)).collect())
    }

    fn discarded(&mut self) -> Result<()> {
        self.is_in_transaction = false;
        // Undone rows are counted too, and if that came late they would pass for the old job's. A server that
        // lacks this function is one that hands its counts on within the second.
        let _ = self.connection.execute("SELECT pg_stat_force_next_flush()".into());
        Ok(())
    }
}
