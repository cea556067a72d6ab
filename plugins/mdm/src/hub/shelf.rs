//! The tables that hold one entity's records, in master or in staging.
//!
//! - `T` has a row for each record: its key, a column `fN` for each other single field, and its XML.
//! - `T_values` has a row for each value of a field that repeats.
//! - `T_text` is the full-text index, which only master has, and `T_terms` lists its words.

use rowmill_sdk::{Result, error};
use rusqlite::{Connection, OptionalExtension, ToSql, types::Assign};

use crate::{
    model::{Cell, Entity, Kind, Model},
    store::{Area, Key, refusal},
};

pub struct Shelf {
    pub table: String,
    pub entity: usize,
    pub area: Area,
    /// The fields that have a column `fN`.
    pub columns: Vec<usize>,
    pub has_lists: bool,
    /// Takes the key, the time, the source, the XML and then the columns. It passes over a key that exists.
    pub insert: String,
    /// Takes the same.
    pub update: String,
    /// Takes the row and the text of each leaf.
    pub index_text: String,
}

/// A record as it is kept.
pub struct Item {
    pub row: i64,
    pub xml: String,
    pub time: i64,
    pub task: Option<String>,
    pub source: Option<String>,
}

impl ToSql for Cell {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Integer(number) => number.to_sql(assign),
            Self::Real(number) => number.to_sql(assign),
            Self::Text(text) => text.to_sql(assign),
            Self::Bytes(bytes) => bytes.to_sql(assign),
        }
    }
}

/// The column of a field that doesn't repeat.
pub fn column(entity: &Entity, field: usize) -> String {
    if entity.keys == [field] { "key".into() } else { format!("f{field}") }
}

/// `, fN` for each field.
fn more_columns(fields: &[usize]) -> String {
    fields.iter().map(|field| format!(", f{field}")).collect()
}

fn leaves(entity: &Entity) -> Vec<usize> {
    entity.leaves().map(|(number, ..)| number).collect()
}

impl Shelf {
    pub fn new(stamp: &str, model: &Model, number: usize, area: Area) -> Self {
        let entity = &model.entities[number];
        let table = format!("{}_{stamp}_{number}", if area == Area::Master { "master" } else { "staging" });
        let (lists, mut columns): (Vec<_>, Vec<_>) =
            leaves(entity).into_iter().partition(|&field| entity.fields[field].many);
        columns.retain(|&field| entity.keys != [field]);
        let (names, marks) = (more_columns(&columns), ", ?".repeat(columns.len()));
        let (texts, text_marks) = (more_columns(&leaves(entity)), ", ?".repeat(entity.leaves().count()));
        Self {
            insert: format!(
                "INSERT OR IGNORE INTO {table} (key, time, source, xml{names}) VALUES (?, ?, ?, ?{marks})"
            ),
            update: format!(
                "UPDATE {table} SET (time, source, xml{names}) = (?2, ?3, ?4{marks}) WHERE key = ?1"
            ),
            index_text: format!("REPLACE INTO {table}_text (rowid{texts}) VALUES (?{text_marks})"),
            table,
            entity: number,
            area,
            columns,
            has_lists: !lists.is_empty(),
        }
    }

    pub fn create(&self, db: &Connection, model: &Model) -> Result<()> {
        let (table, entity) = (&self.table, &model.entities[self.entity]);
        let first = entity.fields[entity.keys[0]].simple.as_ref();
        // With a whole number as the row's id, every index gives its rows in key order.
        let key = match first.map(|simple| &simple.kind) {
            Some(Kind::Integer(_)) if entity.keys.len() == 1 => "key INTEGER PRIMARY KEY",
            _ => "id INTEGER PRIMARY KEY, key UNIQUE",
        };
        db.execute_batch(&format!(
            "CREATE TABLE {table} ({key}{}, time INTEGER, task TEXT, source TEXT, xml TEXT);
             CREATE TABLE {table}_values (
                 record INTEGER, field INTEGER, position INTEGER, value, PRIMARY KEY (record, field, position)
             ) WITHOUT ROWID",
            more_columns(&self.columns)
        ))?;
        if self.area == Area::Master {
            db.execute_batch(&format!(
                "CREATE VIRTUAL TABLE {table}_text USING fts5(
                     content = '', contentless_delete = 1, tokenize = 'unicode61 remove_diacritics 0'{}
                 );
                 CREATE VIRTUAL TABLE {table}_terms USING fts5vocab({table}_text, row)",
                more_columns(&leaves(entity))
            ))?;
        }
        Ok(())
    }

    pub fn drop(&self, db: &Connection) -> Result<()> {
        let drop = |suffix| db.execute_batch(&format!("DROP TABLE IF EXISTS {}{suffix}", self.table));
        Ok(["_terms", "_text", "_values", ""].into_iter().try_for_each(drop)?)
    }

    /// Indexes the parts of the key, the foreign keys and the fields that are `searched`.
    pub fn create_indexes(
        &self,
        db: &Connection,
        model: &Model,
        searched: impl Fn(usize) -> bool,
    ) -> Result<()> {
        let (table, entity) = (&self.table, &model.entities[self.entity]);
        let create = |name: &str, on: &str| {
            db.execute_batch(&format!("CREATE INDEX IF NOT EXISTS {table}_by_{name} ON {table}{on}"))
        };
        if entity.keys.len() > 1 {
            create("key", &format!("({})", &more_columns(&entity.keys)[1..]))?;
        }
        for (number, field, _) in
            entity.leaves().filter(|(number, _, simple)| simple.reference.is_some() || searched(*number))
        {
            if field.many {
                create("value", "_values (field, value)")?;
            } else if self.columns.contains(&number) {
                create(&format!("f{number}"), &format!("(f{number})"))?;
            }
        }
        Ok(())
    }

    pub fn drop_indexes(&self, db: &Connection) -> Result<()> {
        let mut query =
            db.prepare("SELECT name FROM sqlite_schema WHERE type = 'index' AND name GLOB ? || '_by_*'")?;
        let names: Vec<String> =
            query.query_map([&self.table], |row| row.get(0))?.collect::<Result<_, _>>()?;
        Ok(names.iter().try_for_each(|name| db.execute_batch(&format!("DROP INDEX \"{name}\"")))?)
    }

    pub fn count(&self, db: &Connection) -> Result<i64> {
        Ok(db.query_row(&format!("SELECT count(*) FROM {}", self.table), [], |row| row.get(0))?)
    }

    /// The row that has this key, if any does.
    pub fn row_of(&self, db: &Connection, key: &Cell) -> Result<Option<i64>> {
        let mut query = db.prepare_cached(&format!("SELECT rowid FROM {} WHERE key = ?", self.table))?;
        Ok(query.query_row([key], |row| row.get(0)).optional()?)
    }

    /// What reads the record in a row.
    pub fn reader<'a>(&self, db: &'a Connection) -> Result<impl FnMut(i64) -> Result<Item> + use<'a>> {
        let mut query = db
            .prepare_cached(&format!("SELECT xml, time, task, source FROM {} WHERE rowid = ?", self.table))?;
        Ok(move |id| {
            Ok(query.query_row([id], |row| {
                Ok(Item {
                    row: id,
                    xml: row.get(0)?,
                    time: row.get(1)?,
                    task: row.get(2)?,
                    source: row.get(3)?,
                })
            })?)
        })
    }

    /// The record with these ids, which must exist.
    pub fn item(&self, db: &Connection, model: &Model, ids: &[String]) -> Result<Item> {
        let key = || Key { entity: model.entities[self.entity].name.clone(), ids: ids.into() };
        let cell =
            model.key(self.entity, ids).map_err(|error| error.context(key()).with_code(refusal::INVALID))?;
        let row = self.row_of(db, &cell)?;
        self.reader(db)?(
            row.ok_or_else(|| error!("there is no record {}", key()).with_code(refusal::UNKNOWN_KEY))?,
        )
    }
}
