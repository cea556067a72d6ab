//! XML as JSON in which each element keeps its name, and a name that repeats has an array.

use rowmill_sdk::prelude::*;

use super::value::{Json, as_java_double, without_last_zeros};
use crate::document::{Axis, Document, Id, Kind};

/// What differs between the uses of this convention.
pub struct Named<'a> {
    /// What goes ahead of an attribute's name.
    pub attribute_mark: &'a str,
    /// The names that have an array even when they come once.
    pub arrays: &'a [String],
    /// The value of an element that has only this text.
    pub scalar: fn(&str) -> Json,
}

/// Some nodes of a document that was made from JSON, as the members of an object. With `is_whole`, the
/// first node's own value.
pub fn nodes_as_json(document: &Document, nodes: &[Id], is_whole: bool) -> String {
    let scalar = |text: &str| if text.is_empty() { Json::Null } else { Json::text_or_embedded(text) };
    let named = Named { attribute_mark: "@", arrays: &[], scalar };
    match nodes {
        &[first, ..] if is_whole || document.kind(first) == Kind::Root => named.value(document, first),
        _ => named.object(document, nodes.iter().copied()),
    }
    .written()
}

/// A number or a boolean if that would be written just as `text` is, and otherwise a string.
pub fn guessed(text: &str) -> Json {
    let is_whole = text.parse::<i64>().is_ok_and(|number| number.to_string() == text);
    if is_whole || matches!(text, "true" | "false") || as_java_double(text).as_deref() == Some(text) {
        Json::Bare(without_last_zeros(text).into())
    } else {
        Json::Text(text.into())
    }
}

impl Named<'_> {
    pub fn value(&self, document: &Document, node: Id) -> Json {
        let mut inner = document.along(Axis::Attribute, node);
        if inner.is_empty() && document.elements(node).next().is_none() {
            return (self.scalar)(&document.string_value(node));
        }
        inner.extend(document.along(Axis::Child, node));
        self.object(document, inner.into_iter())
    }

    fn object(&self, document: &Document, nodes: impl Iterator<Item = Id>) -> Json {
        let mut members = IndexMap::<String, Vec<Json>>::new();
        for node in nodes {
            let name = match document.kind(node) {
                Kind::Element => document.local_name(node).into(),
                Kind::Attribute => format!("{}{}", self.attribute_mark, document.local_name(node)),
                Kind::Text if !document.own_text(node).trim().is_empty() => "$".into(),
                _ => continue,
            };
            members.entry(name).or_default().push(self.value(document, node));
        }
        let member = |(name, mut values): (String, Vec<Json>)| {
            let is_array = values.len() > 1 || self.arrays.contains(&name);
            (name, if is_array { Json::Array(values) } else { values.swap_remove(0) })
        };
        Json::Object(members.into_iter().map(member).collect())
    }
}
