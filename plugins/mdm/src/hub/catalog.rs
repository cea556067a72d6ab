//! A hub's containers, their models, and its views.

use std::sync::Arc;

use rowmill_sdk::{Context, Error, Result, error, serde_json};
use rusqlite::{OptionalExtension, params};

use super::{
    Hub,
    shelf::{Item, Shelf},
};
use crate::{
    model::{Model, Part, Place},
    store::{Area, Container, Key, refusal},
    view::View,
    xml::Element,
};

/// A container that has its model.
pub struct Stock {
    pub name: String,
    stamp: String,
    pub model: Arc<Model>,
    /// Those of master, then those of staging.
    shelves: Vec<Shelf>,
}

impl Stock {
    fn new(name: &str, stamp: String, xsd: &str) -> Result<Self> {
        let model = Arc::new(Model::from_xsd(xsd)?);
        let places = [Area::Master, Area::Staging]
            .into_iter()
            .flat_map(|area| (0..model.entities.len()).map(move |entity| (area, entity)));
        let shelves = places.map(|(area, entity)| Shelf::new(&stamp, &model, entity, area)).collect();
        Ok(Self { name: name.into(), stamp, model, shelves })
    }

    pub fn shelf(&self, area: Area, entity: usize) -> &Shelf {
        &self.shelves[entity + if area == Area::Master { 0 } else { self.model.entities.len() }]
    }

    /// The shelf of the entity that a record or a key names.
    pub fn shelf_named(&self, area: Area, entity: &str) -> Result<&Shelf> {
        Ok(self.shelf(area, self.model.entity(entity).map_err(|error| error.with_code(refusal::INVALID))?))
    }
}

impl Hub {
    /// The first column of what `query` gives.
    pub(super) fn list(&self, query: &str) -> Result<Vec<String>> {
        Ok(self.db.prepare_cached(query)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    /// The text that `query` gives for `name`, if it gives any.
    pub(super) fn look_up(&self, query: &str, name: &str) -> Result<Option<String>> {
        Ok(self.db.prepare_cached(query)?.query_row([name], |row| row.get(0)).optional()?.flatten())
    }

    pub fn containers(&self) -> Result<Vec<String>> {
        self.list("SELECT name FROM containers ORDER BY name")
    }

    fn container_fact(&self, query: &str, name: &str) -> Result<String> {
        if let Some(fact) = self.look_up(query, name)? {
            return Ok(fact);
        }
        let known = self.containers()?;
        Err(match known.iter().any(|known| known == name) {
            true => {
                error!("the container `{name}` has no data model").help("give it one with `rowmill hub init`")
            }
            false => error!("the hub has no container `{name}`").suggest(name, known),
        })
    }

    pub fn xsd(&self, container: &str) -> Result<String> {
        self.container_fact("SELECT xsd FROM containers WHERE name = ?", container)
    }

    pub(super) fn stock(&mut self, name: &str) -> Result<Arc<Stock>> {
        let stamp = self.container_fact("SELECT stamp FROM containers WHERE name = ?", name)?;
        if let Some(stock) = self.stocks.get(name).filter(|stock| stock.stamp == stamp) {
            return Ok(stock.clone());
        }
        let stock = Arc::new(Stock::new(name, stamp, &self.xsd(name)?)?);
        self.stocks.insert(name.into(), stock.clone());
        Ok(stock)
    }

    fn all_stocks(&mut self) -> Result<Vec<Arc<Stock>>> {
        let names = self.list("SELECT name FROM containers WHERE xsd NOT NULL")?;
        names.iter().map(|name| self.stock(name)).collect()
    }

    pub fn item(&mut self, container: &Container, key: &Key) -> Result<Item> {
        self.reading(|hub| {
            let stock = hub.stock(&container.name)?;
            stock.shelf_named(container.area, &key.entity)?.item(&hub.db, &stock.model, &key.ids)
        })
    }

    pub fn put_container(&mut self, name: &str) -> Result<()> {
        if name.is_empty() || name.contains('#') {
            return Err(error!("{name:?} can't name a container")
                .help("every container has its staging area already"));
        }
        self.writing(|hub| {
            Ok(hub.db.execute("INSERT OR IGNORE INTO containers (name) VALUES (?)", [name]).map(drop)?)
        })
    }

    /// Gives the container `name` its model. The records that it has must fit the new one.
    pub fn put_model(&mut self, name: &str, xsd: &str) -> Result<()> {
        let stamp = uuid::Uuid::new_v4().simple().to_string()[..12].into();
        let new = Stock::new(name, stamp, xsd)?;
        self.writing(|hub| {
            hub.put_container(name)?;
            let old = match hub.look_up("SELECT xsd FROM containers WHERE name = ?", name)? {
                Some(same) if same == xsd => return Ok(()),
                Some(_) => Some(hub.stock(name)?),
                None => None,
            };
            new.shelves.iter().try_for_each(|shelf| shelf.create(&hub.db, &new.model))?;
            for shelf in old.iter().flat_map(|old| &old.shelves) {
                // It is a failure and no refusal, since the hub has changed by now.
                let misfit = |error: Error| error!("a record of `{name}` doesn't fit the new model: {error}");
                hub.carry_over(shelf, &new).map_err(misfit)?;
                shelf.drop(&hub.db)?;
            }
            hub.db.execute(
                "UPDATE containers SET xsd = ?, stamp = ? WHERE name = ?",
                params![xsd, new.stamp, name],
            )?;
            hub.create_indexes()
        })
    }

    fn carry_over(&self, old: &Shelf, stock: &Stock) -> Result<()> {
        let mut rows = self.db.prepare(&format!("SELECT rowid FROM {}", old.table))?;
        let (mut read, mut writer) = (old.reader(&self.db)?, self.writer(stock, old.area));
        for row in rows.query_map([], |row| row.get(0))? {
            let item = read(row?)?;
            writer.restore(Element::parse(&item.xml)?, &item)?;
        }
        writer.finish().map(drop)
    }

    pub fn view_names(&self) -> Result<Vec<String>> {
        self.list("SELECT name FROM views ORDER BY name")
    }

    pub fn view(&self, name: &str) -> Result<View> {
        match self.look_up("SELECT definition FROM views WHERE name = ?", name)? {
            Some(definition) => serde_json::from_str(&definition).context(|| format!("view `{name}`")),
            None => Err(error!("the hub has no view `{name}`").suggest(name, self.view_names()?)),
        }
    }

    /// Adds or replaces a view, which must fit the model of some container.
    pub fn put_view(&mut self, view: &View) -> Result<()> {
        self.writing(|hub| {
            let mut stocks = hub.all_stocks()?;
            stocks.sort_by_key(|stock| stock.model.entity(view.entity()).is_err());
            let layouts: Vec<_> = stocks.iter().map(|stock| view.layout(&stock.model)).collect();
            if !layouts.iter().any(Result::is_ok) {
                let first = layouts.into_iter().find_map(Result::err);
                return Err(first.unwrap_or_else(|| {
                    error!("the view `{}` needs a container with a data model", view.name)
                }));
            }
            hub.db.execute(
                "REPLACE INTO views VALUES (?, ?)",
                params![view.name, serde_json::to_string(view)?],
            )?;
            hub.create_indexes()
        })
    }

    /// Makes the indexes that the models and the views call for, where they are missing.
    pub(super) fn create_indexes(&mut self) -> Result<()> {
        let views = self.view_names()?.iter().map(|name| self.view(name)).collect::<Result<Vec<_>>>()?;
        for stock in self.all_stocks()? {
            let paths = views.iter().flat_map(|view| &view.searchable);
            let searchable: Vec<_> = paths.filter_map(|path| stock.model.locate(path).ok()).collect();
            for shelf in &stock.shelves {
                let searched = |field| {
                    searchable.contains(&Place { entity: shelf.entity, part: Part::Field(field, None) })
                };
                shelf.create_indexes(&self.db, &stock.model, searched)?;
            }
        }
        Ok(())
    }
}
