//! What a person who looks through a hub wants, and a job doesn't: the record behind a row, and its past.

use rowmill_sdk::{Result, error};
use rusqlite::params;
use serde::Serialize;

use super::Hub;
use crate::{
    model::{Model, Rules},
    store::{Container, Key},
    xml::Element,
};

/// One entry of the journal.
#[derive(Serialize)]
pub struct Change {
    /// In milliseconds since 1970.
    time: i64,
    user: String,
    source: String,
    action: String,
    /// The record after the change, or before a delete.
    record: String,
}

impl Hub {
    /// The first container whose model a view fits.
    pub fn container_of(&mut self, view: &str) -> Result<Container> {
        let definition = self.view(view)?;
        let mut names = self.containers()?.into_iter();
        let found =
            names.find(|name| self.stock(name).is_ok_and(|stock| definition.layout(&stock.model).is_ok()));
        found
            .map(|name| Container::master(&name))
            .ok_or_else(|| error!("the view `{view}` fits no container"))
    }

    /// The journal's entries for one record, the earliest first.
    pub fn changes(&mut self, container: &Container, key: &Key) -> Result<Vec<Change>> {
        let model = self.stock(&container.name)?.model.clone();
        // Only an entry that holds the start of the key can be the record's. XML may escape the rest.
        let hint =
            key.ids.first().and_then(|id| id.split(['&', '<', '>', '"', '\'']).next()).unwrap_or_default();
        let mut query = self.db.prepare_cached(
            "SELECT time, user, source, action, record FROM journal \
             WHERE container = ? AND entity = ? AND instr(record, ?) ORDER BY rowid",
        )?;
        let entries = query.query_map(params![container.name, key.entity, hint], |row| {
            Ok(Change {
                time: row.get(0)?,
                user: row.get(1)?,
                source: row.get(2)?,
                action: row.get(3)?,
                record: row.get(4)?,
            })
        })?;
        let mut changes = entries.collect::<Result<Vec<_>, _>>()?;
        changes.retain(|change| key_of(&model, &change.record).is_ok_and(|found| found.ids == key.ids));
        Ok(changes)
    }
}

/// The key of a record that is given as XML.
pub fn key_of(model: &Model, xml: &str) -> Result<Key> {
    let mut record = Element::parse(xml)?;
    let entity = record.local_name().to_owned();
    let ids = model.check_record(model.entity(&entity)?, &mut record, Rules::Types)?.ids;
    Ok(Key { entity, ids })
}
