//! On MySQL a rollback undoes no definition, no `AUTO_INCREMENT` and no row of a MyISAM table. So the job never
//! writes a real table. Each is first hidden behind a temporary copy of the same name, which only this
//! connection sees.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use rowmill_sdk::{prelude::*, sandbox::SandboxRef};
use rowmill_sdk_sql::ConnectionRef;

use super::{Ruling, server::Guard, texts, words::Words};
use crate::sql::Dialect;

const USER_SCHEMAS: &str = "NOT IN ('information_schema', 'performance_schema', 'sys')";

/// Words with which even a query changes something.
const SIDE_EFFECTS: [&str; 4] = ["nextval", "setval", "outfile", "dumpfile"];

/// Words of a `SET` that reaches past the session, or that commits.
const WIDE_SETTINGS: [&str; 8] =
    ["global", "persist", "persist_only", "password", "role", "autocommit", "statement", "transaction"];

/// A database, and a table in it.
type Name = (String, String);

#[derive(Clone, Copy, PartialEq)]
enum Shadow {
    /// It got the real rows when this many savepoints had been set. A rollback past that empties it.
    Filled { savepoints: u64 },
    /// No rollback takes its first rows away.
    Lasting,
    /// The job has dropped the table, so there is no copy, and the real one must not be seen.
    Dropped,
}

pub struct MySql {
    connection: ConnectionRef,
    sandbox: SandboxRef,
    /// The real tables and views, by their names in lower case.
    real: HashMap<String, Vec<Name>>,
    /// The names in the definition of each view. All these names are in lower case.
    views: HashMap<String, HashSet<String>>,
    routines: HashSet<String>,
    with_triggers: HashSet<String>,
    with_cascades: HashSet<String>,
    /// The session's default database, once it has been asked for.
    database: Option<String>,
    copies: BTreeMap<Name, Shadow>,
    written: BTreeSet<Name>,
}

impl MySql {
    pub fn begin(connection: ConnectionRef, sandbox: SandboxRef) -> Result<Self> {
        let names = |query: &str| -> Result<HashSet<String>> {
            Ok(texts(&connection, query)?.into_iter().map(|[name]| name.to_lowercase()).collect())
        };
        let mut real: HashMap<String, Vec<Name>> = HashMap::new();
        for [schema, table] in
            texts(&connection, "SELECT table_schema, table_name FROM information_schema.tables")?
        {
            real.entry(table.to_lowercase()).or_default().push((schema, table));
        }
        let views = format!(
            "SELECT table_name, view_definition FROM information_schema.views WHERE table_schema {USER_SCHEMAS}"
        );
        let views = texts(&connection, views)?.into_iter().map(|[view, definition]| {
            (view.to_lowercase(), Words::of(definition, Dialect::MySql).tables.named)
        });
        let guard = Self {
            real,
            views: views.collect(),
            routines: names(&format!(
                "SELECT routine_name FROM information_schema.routines WHERE routine_type = 'FUNCTION' AND routine_schema {USER_SCHEMAS}"
            ))?,
            with_triggers: names("SELECT event_object_table FROM information_schema.triggers")?,
            with_cascades: names(
                "SELECT referenced_table_name FROM information_schema.referential_constraints \
                 WHERE delete_rule IN ('CASCADE', 'SET NULL') OR update_rule IN ('CASCADE', 'SET NULL')",
            )?,
            database: None,
            copies: BTreeMap::new(),
            written: BTreeSet::new(),
            connection,
            sandbox,
        };
        guard.connection.begin()?;
        Ok(guard)
    }

    fn execute(&self, sql: String) -> Result<()> {
        self.connection.execute(sql.into()).map(drop)
    }

    /// The table that a name stands for, spelled as the real one if there is one.
    fn resolve(&mut self, parts: &[String]) -> Result<Name> {
        let (schema, table) = match parts {
            [schema, table, ..] => (schema.clone(), table.clone()),
            _ => {
                if self.database.is_none() {
                    self.database = texts(&self.connection, "SELECT DATABASE()")?.pop().map(|[name]| name);
                }
                (self.database.clone().unwrap_or_default(), parts.concat())
            }
        };
        // Whether letter case counts depends on the server. A needless copy does no harm, and a missing one would.
        let alike = || self.real.get(&table.to_lowercase()).into_iter().flatten();
        let exact = alike().find(|real| real.0 == schema && real.1 == table);
        let found = exact.or_else(|| alike().find(|real| real.0.eq_ignore_ascii_case(&schema))).cloned();
        Ok(found.unwrap_or((schema, table)))
    }

    fn is_real(&self, name: &Name) -> bool {
        self.real.get(&name.1.to_lowercase()).is_some_and(|names| names.contains(name))
    }

    fn exists(&self, name: &Name) -> bool {
        self.copies.get(name).map_or_else(|| self.is_real(name), |copy| *copy != Shadow::Dropped)
    }

    /// What follows a table's name in its `CREATE TABLE`, without what a temporary table can't have.
    fn definition(&self, name: &Name) -> Result<String> {
        let shown = texts(&self.connection, format!("SHOW CREATE TABLE {}", quoted(name)))?;
        let [_, statement] = shown.into_iter().next().unwrap_or_default();
        let parts = statement.split_once(" (\n").and_then(|(_, rest)| rest.split_once("\n)"));
        let Some((items, options)) = parts else { bail!("it is not a table") };
        if items.to_lowercase().contains("nextval(") {
            bail!("it takes values from a sequence");
        }
        let engines = ["InnoDB", "MyISAM", "Aria", "MEMORY"];
        if !engines.iter().any(|engine| options.starts_with(&format!(" ENGINE={engine} "))) {
            bail!("its engine may keep its rows elsewhere");
        }
        let is_allowed = |item: &&str| {
            let is_foreign_key = item.starts_with("  CONSTRAINT") && item.contains(" FOREIGN KEY (");
            !is_foreign_key && !item.starts_with("  FULLTEXT")
        };
        let items: Vec<&str> = items.split(",\n").filter(is_allowed).collect();
        // Partitions stand on further lines.
        Ok(format!("({}){}", items.join(",\n"), options.lines().next().unwrap_or_default()))
    }

    fn copy(&mut self, name: &Name, savepoints: u64) -> Result<()> {
        if !self.copies.contains_key(name) {
            let (table, definition) = (quoted(name), self.definition(name)?);
            self.execute(format!("CREATE TEMPORARY TABLE {table} {definition} SELECT * FROM {table}"))?;
            let is_undoable = definition.contains(") ENGINE=InnoDB");
            self.copies.insert(
                name.clone(),
                if is_undoable { Shadow::Filled { savepoints } } else { Shadow::Lasting },
            );
        }
        Ok(())
    }

    fn drop_copy(&mut self, name: &Name) -> Result<()> {
        match self.copies.remove(name) {
            None | Some(Shadow::Dropped) => Ok(()),
            Some(_) => self.execute(format!("DROP TEMPORARY TABLE {}", quoted(name))),
        }
    }

    fn define(&mut self, name: Name, copy: Shadow) -> Ruling {
        self.written.insert(name.clone());
        self.copies.insert(name, copy);
        Ruling::Done
    }

    /// Copies each table that is named ahead of the word at `end`.
    fn admit_change(&mut self, words: &Words, end: usize, savepoints: u64) -> Result<Ruling> {
        for position in (1..end).filter(|&position| words.written[position - 1] != ".") {
            let name = self.resolve(&words.name_at(position))?;
            if !self.exists(&name) {
                continue;
            }
            if let Err(error) = self.copy(&name, savepoints) {
                return Ok(Ruling::Skip(format!("no temporary copy of {} can be made: {error}", name.1)));
            }
            let plain = name.1.to_lowercase();
            if self.with_triggers.contains(&plain) {
                self.note(format!("the triggers of {}", name.1), "they don't fire on a temporary copy")?;
            }
            if self.with_cascades.contains(&plain) && words.verb() != "insert" {
                self.note(
                    format!("the foreign keys to {}", name.1),
                    "they don't cascade from a temporary copy",
                )?;
            }
            self.written.insert(name);
        }
        Ok(Ruling::Run)
    }

    fn create(&mut self, words: &Words, is_conditional: bool) -> Result<Ruling> {
        let name = self.resolve(&words.name_at(if is_conditional { 5 } else { 2 }))?;
        if self.exists(&name) {
            let exists = error!("Table '{}' already exists", name.1).with_code("42S01");
            return if is_conditional { Ok(Ruling::Done) } else { Err(exists) };
        }
        let Some(rest) = words
            .text
            .get("create".len()..)
            .filter(|_| words.find(&["foreign", "fulltext", "partition", "?"]).is_none())
        else {
            return Ok(Ruling::Skip("a temporary table can't be defined like this".into()));
        };
        self.execute(format!("CREATE TEMPORARY{rest}"))?;
        Ok(self.define(name, Shadow::Lasting))
    }

    fn drop_table(&mut self, words: &Words, is_conditional: bool) -> Result<Ruling> {
        let name = self.resolve(&words.name_at(if is_conditional { 4 } else { 2 }))?;
        if !self.exists(&name) {
            // It may be a temporary table of the job's own.
            let condition = if is_conditional { "IF EXISTS" } else { "" };
            return self
                .execute(format!("DROP TEMPORARY TABLE {condition} {}", quoted(&name)))
                .map(|()| Ruling::Done);
        }
        self.drop_copy(&name)?;
        Ok(self.define(name, Shadow::Dropped))
    }

    fn truncate(&mut self, words: &Words, position: usize) -> Result<Ruling> {
        let name = self.resolve(&words.name_at(position))?;
        let definition = match self.definition(&name) {
            Ok(definition) => definition,
            Err(error) if error.code.is_some() => return Err(error),
            Err(error) => {
                return Ok(Ruling::Skip(format!("no temporary copy of {} can be made: {error}", name.1)));
            }
        };
        self.drop_copy(&name)?;
        // Of two such options the last counts, and a truncated table numbers its rows from 1 again.
        self.execute(format!("CREATE TEMPORARY TABLE {} {definition} AUTO_INCREMENT=1", quoted(&name)))?;
        Ok(self.define(name, Shadow::Lasting))
    }

    /// Fails as the server would if the statement uses a table that the job has dropped.
    fn refuse_dropped(&mut self, words: &Words) -> Result<()> {
        for (position, word) in words.lower().into_iter().enumerate() {
            if ["from", "join", "into", "update", "truncate", "like"].contains(&word) {
                let name = self.resolve(&words.name_at(position + 1))?;
                if self.copies.get(&name) == Some(&Shadow::Dropped) {
                    return Err(error!("Table '{}' doesn't exist", name.1).with_code("42S02"));
                }
            }
        }
        Ok(())
    }

    /// The names in the views that a statement uses, and in the views that those use.
    fn behind_views(&self, words: &Words) -> HashSet<String> {
        let mut found = HashSet::new();
        let mut waiting: Vec<&String> = words.tables.named.iter().collect();
        while let Some(name) = waiting.pop() {
            waiting.extend(
                self.views.get(name).into_iter().flatten().filter(|inner| found.insert((*inner).clone())),
            );
        }
        found
    }

    fn note(&self, subject: String, reason: &str) -> Result<()> {
        self.sandbox.note_skipped(subject, reason.into())
    }
}

impl Guard for MySql {
    fn admit(&mut self, words: &Words, savepoints: u64) -> Result<Ruling> {
        let lower = words.lower();
        let unknown = || Ok(Ruling::Skip("this statement can't be tried on a temporary copy".into()));
        // The server runs what stands in some comments.
        let hides_code = words.text.contains("/*!") || words.text.contains("/*M!");
        let behind_views = self.behind_views(words);
        let has_side_effect = |name: &str| SIDE_EFFECTS.contains(&name) || self.routines.contains(name);
        let calls = lower.windows(2).filter(|pair| pair[1] == "(").map(|pair| pair[0].trim_matches('`'));
        if let Some(name) =
            calls.chain(behind_views.iter().map(String::as_str)).find(|name| has_side_effect(name))
        {
            return Ok(Ruling::Skip(format!("`{name}` may change real tables")));
        }
        let takes_next_value = lower.windows(3).any(|three| three == ["next", "value", "for"]);
        if words.effect.is_none() || hides_code || takes_next_value || words.find(&SIDE_EFFECTS).is_some() {
            return unknown();
        }
        // A user who may not see a view's definition gets an empty one.
        let is_opaque = |name: &String| self.views.get(name).is_some_and(HashSet::is_empty);
        let has_opaque_view = words.tables.named.iter().chain(&behind_views).any(is_opaque);
        let is_behind_view = |name: &&Name| has_opaque_view || behind_views.contains(&name.1.to_lowercase());
        for (_, table) in self.copies.keys().filter(is_behind_view) {
            self.note(format!("a view of {table}"), "it shows the real rows, without the job's changes")?;
        }
        self.refuse_dropped(words)?;
        let ahead_of = |ends: &[&str]| words.position_outside_brackets(ends);
        match lower[..] {
            ["insert" | "replace", ..] => {
                self.admit_change(words, ahead_of(&["(", "values", "select", "set"]), savepoints)
            }
            ["update", ..] => self.admit_change(words, ahead_of(&["set"]), savepoints),
            ["delete", ..] => self.admit_change(words, ahead_of(&["where"]), savepoints),
            // Dropping a copy would uncover the real table.
            ["create" | "drop", "temporary", "table", ..] => {
                let is_named = |name: &Name| words.tables.named.contains(&name.1.to_lowercase());
                if lower[0] == "drop" && self.copies.keys().any(is_named) {
                    unknown()
                } else {
                    Ok(Ruling::Run)
                }
            }
            ["create", "table", ..] => self.create(words, lower.get(2) == Some(&"if")),
            ["drop", "table", ..] if !lower.contains(&",") => {
                self.drop_table(words, lower.get(2) == Some(&"if"))
            }
            ["truncate", ..] => self.truncate(words, if lower.get(1) == Some(&"table") { 2 } else { 1 }),
            // These change no row.
            ["create", "index", ..] | ["analyze" | "optimize", "table", ..] => Ok(Ruling::Done),
            ["use", _] => {
                self.database = None;
                Ok(Ruling::Run)
            }
            ["set", ..] if words.find(&WIDE_SETTINGS).is_none() => Ok(Ruling::Run),
            _ if words.verb() == "select" || words.verb() == "show" => Ok(Ruling::Run),
            ["with", ..] if words.find(&["insert", "update", "delete"]).is_none() => Ok(Ruling::Run),
            _ => unknown(),
        }
    }

    fn shield(&mut self, _only_reads: bool, call: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        call()
    }

    fn rolled_back(&mut self, savepoint: u64) -> Result<()> {
        // Such a table is back at its real rows, and is copied again when it is next written.
        let is_emptied =
            |copy: &Shadow| matches!(copy, Shadow::Filled { savepoints } if *savepoints > savepoint);
        let emptied = self.copies.iter().filter(|(_, copy)| is_emptied(copy)).map(|(name, _)| name.clone());
        emptied.collect::<Vec<_>>().iter().try_for_each(|name| self.drop_copy(name))
    }

    fn written_tables(&self) -> Result<BTreeSet<String>> {
        Ok(self.written.iter().map(quoted).collect())
    }

    fn key_of(&self, table: &str) -> Result<Option<Vec<String>>> {
        if self.copies.iter().any(|(name, copy)| *copy == Shadow::Dropped && quoted(name) == table) {
            return Ok(None);
        }
        let keys = texts(&self.connection, format!("SHOW KEYS FROM {table} WHERE Key_name = 'PRIMARY'"))?;
        Ok(Some(keys.into_iter().map(|[_, _, _, _, column]| column).collect()))
    }

    fn table_stamps(&self) -> Result<IndexMap<String, String>> {
        // MySQL would give times from a cache. MariaDB has neither the cache nor the setting.
        let _ = self.execute("SET SESSION information_schema_stats_expiry = 0".into());
        let query = "SELECT table_schema, table_name, CONCAT_WS(' ', create_time, update_time) \
            FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type = 'BASE TABLE'";
        let rows = texts(&self.connection, query)?.into_iter();
        Ok(rows.map(|[schema, table, stamp]| (quoted(&(schema, table)), stamp)).collect())
    }

    fn discarded(&mut self) -> Result<()> {
        self.copies.clone().keys().try_for_each(|name| self.drop_copy(name))
    }
}

/// A table as SQL names it. A word after a dot is never a keyword, so plain names need no quotes.
fn quoted((schema, table): &Name) -> String {
    [schema, table].map(|name| Dialect::MySql.name(name, name.contains('#'))).join(".")
}
