//! Writes records.

use std::collections::{BTreeMap, HashMap, hash_map::Entry};

use rowmill_sdk::{Result, error};
use rusqlite::{OptionalExtension, ToSql, params, params_from_iter};

use super::{
    Hub,
    catalog::Stock,
    now,
    shelf::{Item, Shelf},
};
use crate::{
    model::{self, Checked, Generator, Rules},
    store::{Area, Container, Key, Method, OnRefusal, Put, refusal},
    xml::Element,
};

/// How many records a transaction adds to a table before it may set the table's indexes aside.
const LARGE_LOAD: i64 = 20_000;
/// How many records may wait to have their words indexed.
const MAX_WAITING: usize = 16_384;

/// What the open transaction has added. Once that doubles a table, it is quicker to build the table's
/// indexes again at the end than to keep them up.
#[derive(Default)]
pub struct Growth {
    /// For each table, the records added, and those that it had, once they have been counted.
    tables: HashMap<String, (i64, Option<i64>)>,
    indexes_dropped: bool,
}

impl Hub {
    pub(super) fn writer<'a>(&'a self, stock: &'a Stock, area: Area) -> Writer<'a> {
        let (waiting, counters, added) = Default::default();
        Writer { hub: self, stock, area, time: now(), waiting, counters, added }
    }

    pub(super) fn write_records(
        &mut self,
        put: &Put,
        records: Vec<Element>,
        on_refusal: OnRefusal,
    ) -> Result<Vec<Result<Key>>> {
        let stock = self.stock(&put.container.name)?;
        let mut writer = self.writer(&stock, put.container.area);
        let outcomes = on_refusal.each(records, |record| writer.put(put, record))?;
        for (entity, count) in writer.finish()? {
            self.note_growth(stock.shelf(put.container.area, entity), count)?;
        }
        Ok(outcomes)
    }

    pub(super) fn write_task(&mut self, container: &Container, key: &Key, task: &str) -> Result<()> {
        let stock = self.stock(&container.name)?;
        let shelf = stock.shelf_named(container.area, &key.entity)?;
        self.store_task(
            shelf,
            shelf.item(&self.db, &stock.model, &key.ids)?.row,
            Some(task).filter(|task| !task.is_empty()),
        )
    }

    fn store_task(&self, shelf: &Shelf, row: i64, task: Option<&str>) -> Result<()> {
        self.db
            .prepare_cached(&format!("UPDATE {} SET task = ? WHERE rowid = ?", shelf.table))?
            .execute(params![task, row])?;
        Ok(())
    }

    fn note_growth(&mut self, shelf: &Shelf, count: i64) -> Result<()> {
        let (added, had) = self.growth.tables.entry(shelf.table.clone()).or_default();
        *added += count;
        if *added >= LARGE_LOAD && had.is_none() {
            *had = Some(shelf.count(&self.db)? - *added);
        }
        if had.is_some_and(|had| *added > had) {
            *had = Some(i64::MAX);
            self.growth.indexes_dropped = true;
            shelf.drop_indexes(&self.db)?;
        }
        Ok(())
    }

    pub(super) fn restore_indexes(&mut self) -> Result<()> {
        if self.growth.indexes_dropped {
            self.create_indexes()?;
            self.growth = Growth::default();
        }
        Ok(())
    }
}

/// Writes one batch. It checks a record fully before it changes anything for it.
pub struct Writer<'a> {
    hub: &'a Hub,
    stock: &'a Stock,
    area: Area,
    time: i64,
    /// Records whose words are not indexed yet, by entity and row. The index is much quicker when it
    /// gets rows in order, with no other statement between them.
    waiting: BTreeMap<(usize, i64), Checked>,
    /// The last number of each AUTO_INCREMENT field that has been met, by entity and field.
    counters: HashMap<(usize, usize), i64>,
    added: BTreeMap<usize, i64>,
}

impl Writer<'_> {
    fn put(&mut self, put: &Put, mut record: Element) -> Result<Key> {
        let (db, model) = (&self.hub.db, &self.stock.model);
        let shelf = self.stock.shelf_named(self.area, record.local_name())?;
        let entity = &model.entities[shelf.entity];
        if let Method::Merge | Method::Patch(_) = put.method {
            let mut old = Element::parse(&shelf.item(db, model, &model.ids(shelf.entity, &record)?)?.xml)?;
            if let Method::Patch(patch) = &put.method {
                let pivot = patch.pivot_in(entity).map_err(|error| error.with_code(refusal::INVALID))?;
                patch.apply(entity, pivot, &mut old, &record);
            } else {
                model::merge(entity, 0, &mut old, record);
            }
            record = old;
        }
        self.generate(shelf.entity, &mut record)?;

        let lenient =
            self.area == Area::Staging || matches!(put.method, Method::Load { validate: false, .. });
        let checked =
            model.check_record(shelf.entity, &mut record, if lenient { Rules::Types } else { Rules::All })?;
        let key = Key { entity: entity.name.clone(), ids: checked.ids.clone() };
        if !lenient {
            self.check_references(shelf, &checked)?;
        }
        if matches!(put.method, Method::Load { insert_only: true, .. })
            && shelf.row_of(db, &checked.key)?.is_some()
        {
            return Err(error!("there is a record {key} already").with_code(refusal::DUPLICATE_KEY));
        }

        let (xml, source) = (record.to_xml(), put.journal.report().map(|report| report.source.as_str()));
        let (_, created) = self.store(shelf, checked, &xml, self.time, source)?;
        if let Some(source) = put.journal.source()
            && self.area == Area::Master
        {
            let action = if created { "create" } else { "update" };
            let entry = params![self.time, self.hub.user, source, action, self.stock.name, entity.name, xml];
            db.prepare_cached("INSERT INTO journal VALUES (?, ?, ?, ?, ?, ?, ?)")?.execute(entry)?;
        }
        Ok(key)
    }

    /// Writes a record that was kept under an earlier model, with all that was kept beside it.
    pub fn restore(&mut self, mut record: Element, item: &Item) -> Result<()> {
        let shelf = self.stock.shelf_named(self.area, record.local_name())?;
        let checked = self.stock.model.check_record(shelf.entity, &mut record, Rules::Types)?;
        let key = Key { entity: record.local_name().into(), ids: checked.ids.clone() };
        self.generate(shelf.entity, &mut record.clone())?;
        match self.store(shelf, checked, &record.to_xml(), item.time, item.source.as_deref())? {
            (row, true) => self.hub.store_task(shelf, row, item.task.as_deref()),
            _ => Err(error!("two records would have the key {key}")),
        }
    }

    /// Fills the blank fields that generate their values, and keeps each counter above the values given.
    fn generate(&mut self, entity: usize, record: &mut Element) -> Result<()> {
        for (number, field, simple) in self.stock.model.entities[entity].leaves() {
            let Some(generator) = simple.generator.filter(|_| !field.many) else { continue };
            let text = &mut field.path.split('/').fold(&mut *record, Element::entry).text;
            match (generator, text.trim()) {
                (Generator::Uuid, "") => *text = uuid::Uuid::new_v4().to_string(),
                (Generator::Uuid, _) => {}
                (Generator::Counter, "") => {
                    let last = self.counter(entity, number)?;
                    *last =
                        last.checked_add(1).ok_or_else(|| error!("`{}` has no number left", field.path))?;
                    *text = last.to_string();
                }
                (Generator::Counter, given) => {
                    let last = self.counter(entity, number)?;
                    *last = given.parse().unwrap_or(0).max(*last);
                }
            }
        }
        Ok(())
    }

    fn counter_name(&self, entity: usize, field: usize) -> String {
        let entity = &self.stock.model.entities[entity];
        format!("{}/{}", entity.name, entity.fields[field].path)
    }

    fn counter(&mut self, entity: usize, field: usize) -> Result<&mut i64> {
        let name = self.counter_name(entity, field);
        Ok(match self.counters.entry((entity, field)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let mut query = self
                    .hub
                    .db
                    .prepare_cached("SELECT last FROM counters WHERE container = ? AND field = ?")?;
                new.insert(
                    query.query_row([&self.stock.name, &name], |row| row.get(0)).optional()?.unwrap_or(0),
                )
            }
        })
    }

    fn check_references(&self, shelf: &Shelf, record: &Checked) -> Result<()> {
        let entities = &self.stock.model.entities;
        for value in &record.values {
            let field = &entities[shelf.entity].fields[value.field];
            let Some(reference) = field.simple.as_ref().and_then(|simple| simple.reference.as_ref()) else {
                continue;
            };
            let own = reference.entity == shelf.entity && value.cell == record.key;
            let target = self.stock.shelf(self.area, reference.entity);
            if reference.enforced && !own && target.row_of(&self.hub.db, &value.cell)?.is_none() {
                let (from, to) = (&entities[shelf.entity].name, &entities[reference.entity].name);
                return Err(error!(
                    "`{from}/{}` points at {to} {}, which doesn't exist",
                    field.path, value.text
                )
                .with_code(refusal::FOREIGN_KEY));
            }
        }
        Ok(())
    }

    /// Gives the record's row, and whether that is new.
    fn store(
        &mut self,
        shelf: &Shelf,
        record: Checked,
        xml: &str,
        time: i64,
        source: Option<&str>,
    ) -> Result<(i64, bool)> {
        let (db, fields) = (&self.hub.db, &self.stock.model.entities[shelf.entity].fields);
        let mut cells = vec![None; fields.len()];
        record.values.iter().for_each(|value| cells[value.field] = Some(&value.cell));
        let fixed: [&dyn ToSql; 4] = [&record.key, &time, &source, &xml];
        let values = || {
            params_from_iter(
                fixed.into_iter().chain(shelf.columns.iter().map(|&field| &cells[field] as &dyn ToSql)),
            )
        };

        let created = db.prepare_cached(&shelf.insert)?.execute(values())? == 1;
        let row = if created {
            *self.added.entry(shelf.entity).or_default() += 1;
            db.last_insert_rowid()
        } else {
            db.prepare_cached(&shelf.update)?.execute(values())?;
            shelf.row_of(db, &record.key)?.ok_or_else(|| error!("the hub did not take the record"))?
        };
        if shelf.has_lists {
            if !created {
                db.prepare_cached(&format!("DELETE FROM {}_values WHERE record = ?", shelf.table))?
                    .execute([row])?;
            }
            let mut insert =
                db.prepare_cached(&format!("INSERT INTO {}_values VALUES (?, ?, ?, ?)", shelf.table))?;
            let mut positions = vec![0; fields.len()];
            for value in record.values.iter().filter(|value| fields[value.field].many) {
                positions[value.field] += 1;
                insert.execute(params![row, value.field as i64, positions[value.field], value.cell])?;
            }
        }
        if self.area == Area::Master {
            self.waiting.insert((shelf.entity, row), record);
        }
        if self.waiting.len() >= MAX_WAITING {
            self.index_words()?;
        }
        Ok((row, created))
    }

    fn index_words(&mut self) -> Result<()> {
        for ((entity, row), record) in std::mem::take(&mut self.waiting) {
            let model = &self.stock.model.entities[entity];
            let mut texts = vec![None::<String>; model.fields.len()];
            for value in record.values {
                match &mut texts[value.field] {
                    Some(earlier) => earlier.extend(["\n", &value.text]),
                    none => *none = Some(value.text),
                }
            }
            let texts = model.leaves().map(|(field, ..)| &texts[field] as &dyn ToSql);
            let mut index = self.hub.db.prepare_cached(&self.stock.shelf(self.area, entity).index_text)?;
            index.execute(params_from_iter([&row as &dyn ToSql].into_iter().chain(texts)))?;
        }
        Ok(())
    }

    /// Gives how many records each entity has gained.
    pub fn finish(mut self) -> Result<BTreeMap<usize, i64>> {
        self.index_words()?;
        for (&(entity, field), last) in &self.counters {
            let counter = params![self.stock.name, self.counter_name(entity, field), last];
            self.hub.db.prepare_cached("REPLACE INTO counters VALUES (?, ?, ?)")?.execute(counter)?;
        }
        Ok(self.added)
    }
}
