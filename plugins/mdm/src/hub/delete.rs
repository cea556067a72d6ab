//! Deletes records.

use rowmill_sdk::{Result, error, serde_json};
use rusqlite::{OptionalExtension, params};

use super::{
    Hub,
    catalog::Stock,
    now,
    query::Query,
    shelf::{Shelf, column},
};
use crate::{
    filter::Filter,
    model::Users,
    store::{Area, Key, OnRefusal, Removal, refusal},
    view::Layout,
    xml::Element,
};

/// The rows to delete, which each statement takes as a JSON list in its first parameter.
const DOOMED: &str = "(SELECT value FROM json_each(?1))";

impl Hub {
    pub(super) fn delete_keys(
        &mut self,
        removal: &Removal,
        keys: Vec<Key>,
        on_refusal: OnRefusal,
    ) -> Result<Vec<Result<()>>> {
        self.restore_indexes()?;
        let stock = self.stock(&removal.container.name)?;
        on_refusal.each(keys, |key| {
            let shelf = stock.shelf_named(removal.container.area, &key.entity)?;
            self.remove(&stock, shelf, &[shelf.item(&self.db, &stock.model, &key.ids)?.row], removal)
        })
    }

    pub(super) fn delete_matches(&mut self, removal: &Removal, entity: &str, filter: &Filter) -> Result<u64> {
        self.restore_indexes()?;
        let (stock, filter) = (self.stock(&removal.container.name)?, filter.within(entity));
        let layout = Layout::of_entity(stock.model.entity(entity)?);
        stock.model.check_delete(layout.entities[0], &filter)?;
        let mut rows = Vec::new();
        Query::new(&self.db, &stock, removal.container.area, &layout, Users::None).run(
            &filter,
            None,
            None,
            |row| {
                rows.extend(row);
                Ok(())
            },
        )?;
        self.remove(&stock, stock.shelf(removal.container.area, layout.entities[0]), &rows, removal)?;
        Ok(rows.len() as u64)
    }

    fn remove(&self, stock: &Stock, shelf: &Shelf, rows: &[i64], removal: &Removal) -> Result<()> {
        let (rows, table, entity) =
            (serde_json::to_string(rows)?, &shelf.table, &stock.model.entities[shelf.entity].name);
        let run = |statement: String, values: &[&dyn rusqlite::ToSql]| {
            self.db.prepare_cached(&statement)?.execute(values)
        };
        let doomed = format!("FROM {table} WHERE rowid IN {DOOMED}");
        if shelf.area == Area::Master {
            self.check_unreferenced(stock, shelf, &rows, removal.force)?;
            run(format!("DELETE FROM {table}_text WHERE rowid IN {DOOMED}"), &[&rows])?;
            if let Some(source) = removal.journal.source() {
                let entry = params![rows, now(), self.user, source, stock.name, entity];
                run(format!("INSERT INTO journal SELECT ?2, ?3, ?4, 'delete', ?5, ?6, xml {doomed}"), entry)?;
            }
        }
        if removal.recycle {
            let entry = params![rows, now(), self.user, stock.name, shelf.area == Area::Staging, entity];
            run(format!("INSERT INTO recycle_bin SELECT ?2, ?3, ?4, ?5, ?6, xml {doomed}"), entry)?;
        }
        if shelf.has_lists {
            run(format!("DELETE FROM {table}_values WHERE record IN {DOOMED}"), &[&rows])?;
        }
        Ok(run(format!("DELETE {doomed}"), &[&rows]).map(drop)?)
    }

    /// Fails if a record that stays points at one of `rows`.
    fn check_unreferenced(&self, stock: &Stock, shelf: &Shelf, rows: &str, force: bool) -> Result<()> {
        let model = &stock.model;
        for (number, entity) in model.entities.iter().enumerate() {
            for (field, about, simple) in entity.leaves() {
                let Some(reference) = &simple.reference else { continue };
                if reference.entity != shelf.entity
                    || !reference.enforced
                    || (force && reference.may_override)
                {
                    continue;
                }
                let other = &stock.shelf(Area::Master, number).table;
                let (pointers, row) = match about.many {
                    true => (
                        format!("{other}_values other ON other.field = {field} AND other.value"),
                        "other.record",
                    ),
                    false => (format!("{other} other ON other.{}", column(entity, field)), "other.rowid"),
                };
                let stays =
                    if number == shelf.entity { format!("AND {row} NOT IN {DOOMED}") } else { String::new() };
                // Without the `+`, SQLite would convert each pointer to the key's type, and use no index on them.
                let query = format!(
                    "SELECT own.xml FROM {} own CROSS JOIN {pointers} = +own.key WHERE own.rowid IN {DOOMED} {stays}",
                    shelf.table
                );
                let held: Option<String> =
                    self.db.prepare_cached(&query)?.query_row([rows], |row| row.get(0)).optional()?;
                if let Some(xml) = held {
                    let ids = model.ids(shelf.entity, &Element::parse(&xml)?)?;
                    let key = Key { entity: model.entities[shelf.entity].name.clone(), ids };
                    return Err(error!(
                        "{key} can't be deleted, since a `{}/{}` points at it",
                        entity.name, about.path
                    )
                    .with_code(refusal::FOREIGN_KEY));
                }
            }
        }
        Ok(())
    }
}
