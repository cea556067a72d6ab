//! The little of JSON Schema that settings use.

use rowmill_sdk::protocol::Json;

use crate::job::document::{Item, Node};

pub enum Shape<'a> {
    Table,
    List(&'a Json),
    Either(Vec<&'a Json>),
    /// A type that the kernel resolves, such as a path or a schema.
    Format(&'a str),
    Choice(Vec<&'a str>),
    Boolean,
    Integer,
    Number,
    Text,
}

const FORMATS: [&str; 13] = [
    "code",
    "component",
    "expression",
    "path",
    "period",
    "port",
    "reloaded-port",
    "row-template",
    "schema",
    "secret",
    "template",
    "type",
    "value",
];

impl<'a> Shape<'a> {
    pub fn of(schema: &'a Json) -> Self {
        let is = |schema: &Json, kind: &str| match &schema["type"] {
            Json::Array(kinds) => kinds.iter().any(|own| own == kind),
            own => own == kind,
        };
        let branches = || branches(schema).filter(|branch| branch["type"] != "null");
        match schema["format"].as_str() {
            Some(format) if FORMATS.contains(&format) => Self::Format(format),
            _ if is(schema, "object") => Self::Table,
            _ if is(schema, "array") => Self::List(&schema["items"]),
            _ if let Some(choices) = choices(schema).filter(|choices| !choices.is_empty()) => {
                Self::Choice(choices)
            }
            _ if branches().next().is_some() => Self::Either(branches().collect()),
            _ if is(schema, "boolean") => Self::Boolean,
            _ if is(schema, "integer") => Self::Integer,
            _ if is(schema, "number") => Self::Number,
            _ => Self::Text,
        }
    }
}

pub fn branches(schema: &Json) -> impl Iterator<Item = &Json> {
    ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten()
}

/// The texts that `schema` allows, if it allows nothing else.
fn choices(schema: &Json) -> Option<Vec<&str>> {
    match (&schema["enum"], &schema["const"]) {
        (Json::Array(choices), _) => Some(choices.iter().filter_map(Json::as_str).collect()),
        (_, Json::String(only)) => Some(vec![only]),
        _ if schema["type"] == "null" => Some(Vec::new()),
        _ if branches(schema).next().is_none() => None,
        _ => Some(branches(schema).map(choices).collect::<Option<Vec<_>>>()?.concat()),
    }
}

/// The one of `schemas` that is meant for an item like this one, or else the first.
pub fn choose<'a>(schemas: &[&'a Json], item: &Item) -> &'a Json {
    schemas.iter().find(|schema| suits(schema, item)).unwrap_or(&schemas[0])
}

fn suits(schema: &Json, item: &Item) -> bool {
    match (Shape::of(schema), &item.node) {
        (Shape::Either(schemas), _) => schemas.iter().any(|schema| suits(schema, item)),
        (Shape::Table | Shape::Format("schema"), Node::Table(_)) | (Shape::List(_), Node::List(_)) => true,
        (Shape::Table | Shape::List(_), _) | (_, Node::Table(_) | Node::List(_)) => false,
        (Shape::Boolean, Node::Scalar(_)) => item.flag().is_ok(),
        (Shape::Integer, Node::Scalar(value)) => value.as_long().is_some(),
        (Shape::Boolean | Shape::Integer | Shape::Number, Node::Text(_)) => false,
        (Shape::Choice(choices), Node::Text(text)) => choices.contains(&text.as_str()),
        _ => true,
    }
}

/// Whether any setting of `schema`, at any depth, names a port.
pub fn has_port(schema: &Json) -> bool {
    match schema {
        Json::Object(keys) => {
            matches!(schema["format"].as_str(), Some("port" | "reloaded-port")) || keys.values().any(has_port)
        }
        Json::Array(items) => items.iter().any(has_port),
        _ => false,
    }
}
