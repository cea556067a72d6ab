//! The commands with which a program such as Studio looks through a hub. Each prints JSON.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use rowmill_sdk::{
    Result, error,
    serde_json::{self, Value as Json, json},
};
use serde::Deserialize;

use crate::{
    filter::{Condition, Filter, Function, Predicate},
    hub::{Hub, PATIENCE, key_of},
    model::{Field, Kind},
    store::{Container, Journal, Key, Method, OnRefusal, Put, Search, Store, Subject},
    xml::Element,
};

#[derive(clap::Subcommand)]
pub enum Browse {
    /// Lists a hub's views, as JSON
    Views { file: PathBuf },
    /// Gives the first rows of a view that hold some words, each with its record's key, as JSON
    Search {
        file: PathBuf,
        view: String,
        words: Option<String>,
        /// How many rows to give
        #[arg(long, value_name = "N", default_value = "200")]
        limit: u64,
    },
    /// Gives a record with its model's fields and its changes, as JSON
    Get { file: PathBuf, container: String, entity: String, ids: Vec<String> },
    /// Changes a record, unless another has. Standard input is JSON, with its XML `before` and `after`
    Put { file: PathBuf, container: String },
}

#[derive(Deserialize)]
struct Edit {
    before: String,
    after: String,
}

impl Browse {
    pub fn run(self) -> Result<()> {
        let (Self::Views { file }
        | Self::Search { file, .. }
        | Self::Get { file, .. }
        | Self::Put { file, .. }) = &self;
        let mut hub = Hub::open(file, PATIENCE)?;
        let answer = match self {
            Self::Views { .. } => {
                json!(hub.view_names()?.iter().map(|name| hub.view(name)).collect::<Result<Vec<_>>>()?)
            }
            Self::Search { view, words, limit, .. } => hub.reading(|hub| search(hub, view, words, limit))?,
            Self::Get { container, entity, ids, .. } => {
                get(&mut hub, &Container::master(&container), &Key { entity, ids })?
            }
            Self::Put { container, .. } => {
                put(&mut hub, &Container::master(&container), serde_json::from_reader(io::stdin())?)?
            }
        };
        Ok(writeln!(io::stdout(), "{answer}")?)
    }
}

fn search(hub: &mut Hub, view: String, words: Option<String>, limit: u64) -> Result<Json> {
    let container = hub.container_of(&view)?;
    let model = hub.model(&container)?;
    let width = hub.view(&view)?.viewable.len();
    let filter = words.filter(|words| !words.trim().is_empty()).map_or(Filter::NONE, |value| {
        let function = Function::WholeContentContains;
        Filter::One(Condition { path: String::new(), function, value, predicate: Predicate::None })
    });
    let search = Search { container, subject: Subject::View(view), filter, order: None, spell_threshold: -1 };
    let mut found = hub.find(&search, Some(limit))?;
    let mut records = hub.records(&mut found)?.into_iter();
    let mut rows = Vec::new();
    hub.rows(&mut found, 0, None, &mut |xml| {
        let cells: Vec<_> =
            Element::parse(xml)?.children.into_iter().take(width).map(|cell| cell.text).collect();
        let Key { entity, ids } = key_of(&model, &records.next().unwrap_or_default())?;
        rows.push(json!({ "entity": entity, "ids": ids, "cells": cells }));
        Ok(())
    })?;
    Ok(json!({ "container": search.container.name, "rows": rows }))
}

fn get(hub: &mut Hub, container: &Container, key: &Key) -> Result<Json> {
    let model = hub.model(container)?;
    let entity = &model.entities[model.entity(&key.entity)?];
    let describe = |number: usize, field: &Field, kind: &Kind| {
        let is_key = entity.keys.contains(&number);
        json!({ "path": field.path, "type": type_name(kind), "required": field.required, "many": field.many, "key": is_key })
    };
    let fields: Vec<_> =
        entity.leaves().map(|(number, field, simple)| describe(number, field, &simple.kind)).collect();
    Ok(json!({ "xml": hub.get(container, key)?, "fields": fields, "changes": hub.changes(container, key)? }))
}

fn type_name(kind: &Kind) -> &'static str {
    match kind {
        Kind::Text => "text",
        Kind::Boolean => "boolean",
        Kind::Integer(_) => "integer",
        Kind::Decimal | Kind::Double => "number",
        Kind::Date => "date",
        Kind::DateTime => "date and time",
        Kind::Time => "time",
    }
}

fn put(hub: &mut Hub, container: &Container, Edit { before, after }: Edit) -> Result<Json> {
    let key = key_of(&*hub.model(container)?, &before)?;
    let journal = Journal::Usual("Rowmill".into());
    let put = Put { container: container.clone(), method: Method::Create, journal, batch: 1 };
    // A failure leaves the changes uncommitted. Writing takes the hub's lock, so nobody comes between the two steps.
    hub.hold_changes();
    hub.writing(|hub| match hub.get(container, &key)? == before {
        true => Ok(()),
        false => {
            Err(error!("{key} has changed since it was read").help("open it again, and repeat the edit"))
        }
    })?;
    let written = hub.put(&put, vec![Element::parse(&after)?], OnRefusal::Stop)?.remove(0)?;
    if (&written.entity, &written.ids) != (&key.entity, &key.ids) {
        return Err(error!("a record's key can't be changed"));
    }
    hub.commit()?;
    get(hub, container, &key)
}
