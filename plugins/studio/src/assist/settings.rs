//! The setting that a cursor is in: its neighbours, its values and its meaning, all from its JSON Schema.

use std::{fs, path::Path};

use rowmill_sdk::{RealPath, Result};
use rowmill_sdk_host::workbench::{Account, Outline, Outlined, Shape};
use serde_json::Value as Json;
use toml::Table;

use super::{Completion, Cursor, Kind, Source};
use crate::catalogue::{Catalogue, format_of, schema_at, summary};

pub struct Setting<'a> {
    pub catalogue: &'static Catalogue,
    pub cursor: &'a Cursor,
    pub account: Account,
    /// The job's own file, and then those that it includes, each with its folder.
    pub files: Vec<(Table, Box<Path>)>,
    /// The schemas of the table that holds it. A component has its type's, and that of the keys which all take.
    holders: Vec<Json>,
    schema: Json,
}

impl<'a> Setting<'a> {
    pub fn at(source: &Source, cursor: &'a Cursor) -> Result<Self> {
        let mut setting = Self {
            catalogue: Catalogue::get()?,
            cursor,
            account: source.outline(cursor.text.clone())?,
            files: with_includes(&source.setup.path, &cursor.text),
            holders: Vec::new(),
            schema: Json::Null,
        };
        let frame = &setting.catalogue.job;
        let mut schemas = vec![frame.clone()];
        for (depth, key) in cursor.keys.iter().enumerate() {
            setting.holders = schemas;
            let inner =
                setting.holders.iter().map(|holder| schema_at(holder, key)).filter(|inner| inner.is_object());
            schemas = inner.map(|inner| expanded(inner, frame)).collect();
            if depth == 1
                && let Some(step) = setting.step()
            {
                schemas.insert(0, step.descriptor.settings.clone());
            }
        }
        setting.schema = schemas.into_iter().next().unwrap_or_default();
        Ok(setting)
    }

    pub fn job(&self) -> Option<&Outline> {
        self.account.jobs.first()
    }

    /// The name of the component that it is a setting of.
    pub fn owner(&self) -> Option<&str> {
        self.cursor.keys.get(1).filter(|_| self.cursor.keys[0] == "components").map(String::as_str)
    }

    pub fn step(&self) -> Option<&Outlined> {
        let name = self.owner()?;
        self.steps().find(|step| step.name == name)
    }

    /// The components that the job's own file has.
    pub fn steps(&self) -> impl Iterator<Item = &Outlined> {
        let all = self
            .job()
            .into_iter()
            .flat_map(|job| job.components.iter().chain(job.composites.iter().map(|used| &used.step)));
        all.filter(|step| step.composite.is_none())
    }

    pub fn format(&self) -> Option<&str> {
        format_of(&self.schema).or_else(|| format_of(&self.schema["items"]))
    }

    pub fn is_code(&self) -> bool {
        matches!(self.format(), Some("expression" | "code"))
            || self.cursor.keys.last().is_some_and(|key| key == "condition")
    }

    pub fn about(&self) -> String {
        let described =
            [&self.schema].into_iter().chain(self.holders.first().filter(|_| self.cursor.keys.len() > 3));
        described.map(summary).find(|about| !about.is_empty()).unwrap_or_default()
    }

    pub fn about_value(&self, value: &str) -> String {
        let chosen =
            self.values("").into_iter().find(|choice| choice.label == value && !choice.about.is_empty());
        chosen.map_or_else(|| self.about(), |choice| choice.about)
    }

    /// The keys that its table takes.
    pub fn sibling_keys(&self) -> Vec<Completion> {
        let mut keys = Vec::<Completion>::new();
        let tables =
            self.holders.iter().flat_map(|holder| [holder].into_iter().chain(Shape::branches(holder)));
        for (key, schema) in tables.filter_map(|table| table["properties"].as_object()).flatten() {
            if !keys.iter().any(|known| known.label == *key) {
                keys.push(
                    Completion::new(Kind::Property, key, format_of(schema).unwrap_or_default())
                        .about(summary(schema)),
                );
            }
        }
        keys
    }

    /// What it may be set to. `before` is what has been typed of that.
    pub fn values(&self, before: &str) -> Vec<Completion> {
        let keys: Vec<_> =
            self.cursor.keys.iter().map(String::as_str).filter(|key| !key.is_empty()).collect();
        match (&keys[..], self.format()) {
            (["components", _, "type"], _) => {
                let kinds = self.catalogue.components.iter();
                kinds
                    .map(|kind| {
                        Completion::new(Kind::Class, &kind.name, &kind.pack)
                            .about(summary(&kind.descriptor.settings))
                    })
                    .collect()
            }
            (["components", _, "input"], _) | (_, Some("port" | "reloaded-port")) => {
                match before.split_once('.') {
                    Some((name, _)) => self.ports_of(name),
                    None => self.other_components(),
                }
            }
            (["components", _, key], _) if key.starts_with("on_") || *key == "iterate" => {
                self.other_components()
            }
            (["components", _, "run_if", "after"], _) | (_, Some("component")) => self.other_components(),
            (["components", _, "use"], _) => self.names_under("settings"),
            (["default_context"], _) => self.names_under("contexts"),
            (_, Some("schema")) => self.names_under("schemas"),
            (["components", .., "schema", _] | ["components", .., "schema", _, "type"], _)
            | (_, Some("type")) => choices(&self.catalogue.job["definitions"]["type"]),
            _ => choices(&self.schema),
        }
    }

    fn other_components(&self) -> Vec<Completion> {
        let others = self.steps().filter(|step| Some(&*step.name) != self.owner());
        others.map(|step| Completion::new(Kind::Namespace, &step.name, &step.kind)).collect()
    }

    fn ports_of(&self, name: &str) -> Vec<Completion> {
        let ports = self.steps().filter(|step| step.name == name).flat_map(|step| step.ports.keys());
        ports.map(|port| Completion::new(Kind::Constant, port, "port")).collect()
    }

    fn names_under(&self, key: &str) -> Vec<Completion> {
        let names = self.files.iter().filter_map(|(file, _)| file.get(key)?.as_table()).flat_map(Table::keys);
        names.map(|name| Completion::new(Kind::Constant, name, key)).collect()
    }
}

/// `schema` with its own references, and those of its branches, replaced by what they name.
fn expanded(schema: &Json, frame: &Json) -> Json {
    let named = schema["$ref"].as_str().and_then(|name| frame.pointer(name.strip_prefix('#')?));
    let mut whole = named.unwrap_or(schema).clone();
    if let Some(branches) = whole.get_mut("anyOf").and_then(Json::as_array_mut) {
        branches.iter_mut().for_each(|branch| *branch = expanded(branch, frame));
    }
    if let Some(about) = schema.get("description") {
        whole["description"] = about.clone();
    }
    whole
}

fn choices(schema: &Json) -> Vec<Completion> {
    let listed =
        schema["enum"].as_array().into_iter().flatten().chain([&schema["const"]]).filter_map(Json::as_str);
    let flags =
        matches!(Shape::of(schema), Shape::Boolean).then_some(["true", "false"]).into_iter().flatten();
    let about = if schema["const"].is_string() { summary(schema) } else { String::new() };
    let own = listed.chain(flags).map(|choice| Completion::new(Kind::Constant, choice, "").about(&about));
    own.chain(Shape::branches(schema).flat_map(choices)).collect()
}

/// The texts of a key that takes one or a list.
pub fn texts<'a>(table: &'a Table, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let value = table.get(key);
    value
        .into_iter()
        .chain(value.and_then(toml::Value::as_array).into_iter().flatten())
        .filter_map(toml::Value::as_str)
}

fn with_includes(path: &Path, text: &str) -> Vec<(Table, Box<Path>)> {
    let mut files = Vec::new();
    let mut seen = Vec::new();
    let mut waiting = vec![(path.to_owned(), text.to_owned())];
    while let Some((path, text)) = waiting.pop() {
        let table = text.parse().unwrap_or_default();
        for included in texts(&table, "include").filter_map(|name| path.with_file_name(name).real_path().ok())
        {
            if included.is_file() && !seen.contains(&included) {
                waiting.extend(fs::read_to_string(&included).map(|text| (included.clone(), text)));
                seen.push(included);
            }
        }
        files.push((table, path.parent().unwrap_or(&path).into()));
    }
    files
}
