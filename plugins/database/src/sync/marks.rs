//! Which of a table's rows a run reads, going by a column that grows.

use rowmill_sdk::{prelude::*, serde_json};
use rowmill_sdk_marks::{MarkState, Scale};
use rowmill_sdk_sql::Statement;

use super::{
    Syncing,
    catalogue::{Side, TableColumn, position},
    copy::TableCopy,
};
use crate::{link::Held, sql::Dialect, sqlite::RESPELL_IN_QUERY};

/// The rows whose `column` is `start` or more. A null can't be compared with a mark, so its row is always among them.
/// So is SQLite's empty text, which often stands for null.
pub struct Window {
    column: String,
    start: Value,
}

impl Window {
    /// The same rows in the target, whose column is `copy`. That may hold SQLite's times as text.
    pub fn in_target(&self, copy: &TableColumn) -> Self {
        let is_text = copy.field().kind == Type::String;
        let start = if is_text { self.start.to_string().into() } else { self.start.clone() };
        Self { column: copy.name().into(), start }
    }

    /// Adds the `WHERE` clause that picks these rows.
    pub fn narrow(&self, sql: String, side: &Side) -> Statement {
        let column = side.dialect.quote(&self.column);
        let mut statement = Statement::from(format!("{sql} WHERE {column} >= "));
        statement.bind(self.start.clone()).push(&format!(" OR {column} IS NULL"));
        if side.dialect == Dialect::Sqlite {
            statement.push(&format!(" OR {column} = ''"));
        }
        statement
    }
}

/// A table's mark as the last run stored it, and as this one will.
pub struct Marks {
    /// The position of the marked column.
    pub position: usize,
    stored: Option<MarkState>,
    next: MarkState,
}

impl TableCopy<'_> {
    /// Takes the new mark ahead of the rows, so that a row which comes in between is read again rather than missed.
    /// A table that lacks the column has no marks, nor has one whose rows are all replaced.
    pub(super) fn marks(
        &self,
        source: &mut Held,
        stored: Option<serde_json::Value>,
    ) -> Result<Option<Marks>> {
        let Syncing { from, job, .. } = self.sync;
        let found = self.sync.rules.incremental.iter().find_map(|name| position(&self.columns, name));
        let is_replaced = self.key.is_empty() && self.sync.rules.deletes;
        let Some(position) = found.filter(|_| !is_replaced) else { return Ok(None) };
        let field = self.columns[position].field();
        // SQLite has no type for times, and they are often declared as text.
        let is_text_time = from.dialect == Dialect::Sqlite && field.kind == Type::String;
        let Some(scale) = Scale::of(if is_text_time { Type::DateTime } else { field.kind }) else {
            return Err(error!("`{}` is a {}, which has no mark", field.name, field.kind)
                .help("name a column of dates, times or numbers in `incremental`"));
        };
        let column = from.dialect.quote(&field.name);
        let has_value = if from.dialect == Dialect::Sqlite { "<> ''" } else { "IS NOT NULL" };
        let mut highest = Statement::from(format!(
            "SELECT MAX({column}) FROM {} WHERE {column} {has_value}",
            self.source_name()
        ));
        if let Some(horizon) = scale.horizon(self.sync.run.now()?) {
            highest.push(&format!(" AND {column} <= ")).bind(scale.value(&horizon));
        }
        let highest = source.fetch_value(highest).map_err(|error| match error.help.as_deref() {
            Some(RESPELL_IN_QUERY) => error.help(
                "spell the source's times as yyyy-MM-dd HH:mm:ss, or name another column in `incremental`",
            ),
            _ => error,
        });
        let highest = Some(highest?).filter(|value| !value.is_null());
        let mark = highest.map(|value| scale.point(value, job)).transpose();
        let mark = mark.map_err(|error| error.in_column(&field.name))?;
        let stored = stored.map(|json| MarkState::from_json(json, job)).transpose()?;
        let stored = stored.filter(|stored| stored.column == field.name && stored.scale == scale);
        let next =
            MarkState { column: field.name, scale, zone: job.zone()?, start: None, mark, passed: Vec::new() };
        // A lookback that doesn't suit the column should fail the first run, and not the second.
        scale.distance(self.sync.rules.lookback.as_ref(), job)?;
        Ok(Some(Marks { position, stored, next }))
    }

    /// The rows that may have changed since the last run, unless all may.
    pub(super) fn window(&self, marks: &mut Marks) -> Result<Option<Window>> {
        let Marks { stored: Some(stored), next, .. } = marks else { return Ok(None) };
        let lookback = next.scale.distance(self.sync.rules.lookback.as_ref(), &self.sync.job)?;
        let Some(floor) = stored.floor(&lookback)? else { return Ok(None) };
        let column = next.column.clone();
        if !self.key.is_empty() {
            // The source's highest value goes back if it is restored from a backup.
            let floor = next.floor(&lookback)?.map_or(floor.clone(), |present| present.min(floor));
            return Ok(Some(Window { column, start: next.scale.value(&floor) }));
        }
        // With no key, a highest value that goes back means that the source has been pruned.
        next.mark = next.mark.take().max(stored.mark.clone());
        Ok(Some(Window { column, start: next.scale.value(&floor) }))
    }
}

impl Marks {
    pub fn to_store(&self) -> Result<serde_json::Value> {
        self.next.to_json()
    }
}
