//! The little of JSON Schema that settings use, for the kernel that checks them and the tools that describe them.

use serde_json::Value as Json;

/// What kind of value a setting's schema asks for.
pub enum Shape<'a> {
    /// A table of settings.
    Table,
    /// A list, with the schema of its items.
    List(&'a Json),
    /// Any one of these schemas.
    Either(Vec<&'a Json>),
    /// A type that the kernel resolves, such as a path or a schema.
    Format(&'a str),
    /// One of these words.
    Choice(Vec<&'a str>),
    /// `true` or `false`.
    Boolean,
    /// A whole number.
    Integer,
    /// Any number.
    Number,
    /// Plain text.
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
    /// The shape of `schema`.
    pub fn of(schema: &'a Json) -> Self {
        let is = |schema: &Json, kind: &str| match &schema["type"] {
            Json::Array(kinds) => kinds.iter().any(|listed| listed == kind),
            only => only == kind,
        };
        let branches = || Self::branches(schema).filter(|branch| branch["type"] != "null");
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

    /// The schemas that `schema` combines.
    pub fn branches(schema: &Json) -> impl Iterator<Item = &Json> {
        ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten()
    }

    /// Whether any setting in `schema`, at any depth, has one of these `formats`.
    pub fn uses_format(schema: &Json, formats: &[&str]) -> bool {
        match schema {
            Json::Object(keys) => {
                schema["format"].as_str().is_some_and(|format| formats.contains(&format))
                    || keys.values().any(|inner| Self::uses_format(inner, formats))
            }
            Json::Array(items) => items.iter().any(|inner| Self::uses_format(inner, formats)),
            _ => false,
        }
    }
}

/// The texts that `schema` allows, if it allows nothing else.
fn choices(schema: &Json) -> Option<Vec<&str>> {
    match (&schema["enum"], &schema["const"]) {
        (Json::Array(choices), _) => Some(choices.iter().filter_map(Json::as_str).collect()),
        (_, Json::String(only)) => Some(vec![only]),
        _ if schema["type"] == "null" => Some(Vec::new()),
        _ if Shape::branches(schema).next().is_none() => None,
        _ => Some(Shape::branches(schema).map(choices).collect::<Option<Vec<_>>>()?.concat()),
    }
}
