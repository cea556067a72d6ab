//! XML as the Java library json-lib turns it into JSON, which is how Talend's tWriteJSONField works.

use rowmill_sdk::prelude::*;

use super::value::{Json, as_java_double, without_last_zeros};
use crate::document::{Axis, Document, Id, Kind};

pub struct JsonLib<'a> {
    pub document: &'a Document<'a>,
    /// Whether an empty element is `""`, in place of `[]`.
    pub empty_strings: bool,
}

/// The types that an element may name in its attribute `type`.
const TYPES: [&str; 5] = ["boolean", "number", "integer", "float", "string"];

impl<'a> JsonLib<'a> {
    pub fn root(&self, root: Id) -> Result<Json> {
        let kind = self.kind(root, "string");
        if self.is_empty(root) {
            Ok(Json::Null)
        } else if self.is_array(root, true) {
            self.array(root, kind)
        } else {
            self.object(root, kind)
        }
    }

    fn hint(&self, element: Id, name: &str) -> Option<&'a str> {
        let attribute = self.document.in_tag(element).find(|&id| self.document.name(id) == name)?;
        Some(self.document.own_text(attribute).trim())
    }

    fn is_of_class(&self, element: Id, class: &str) -> bool {
        self.hint(element, "class").is_some_and(|named| named.eq_ignore_ascii_case(class))
    }

    /// The type that an element names, or else the one that it inherits.
    fn kind(&self, element: Id, inherited: &'static str) -> &'static str {
        let named = self.hint(element, "type").unwrap_or_default();
        TYPES.into_iter().find(|kind| kind.eq_ignore_ascii_case(named)).unwrap_or(inherited)
    }

    /// The attributes that are data, and no hints.
    fn attributes(&self, element: Id) -> Vec<Id> {
        let mut attributes = self.document.along(Axis::Attribute, element);
        attributes.retain(|&id| !matches!(self.document.name(id), "class" | "type"));
        attributes
    }

    /// The elements inside, and the texts that are not blank.
    fn content(&self, element: Id) -> Vec<Id> {
        let mut content = self.document.along(Axis::Child, element);
        content.retain(|&id| match self.document.kind(id) {
            Kind::Text => !self.document.own_text(id).trim().is_empty(),
            kind => kind == Kind::Element,
        });
        content
    }

    fn is_empty(&self, element: Id) -> bool {
        self.document.along(Axis::Child, element).is_empty() && self.attributes(element).is_empty()
    }

    fn has_only_text(&self, element: Id) -> bool {
        matches!(self.document.along(Axis::Child, element)[..], [only] if self.document.kind(only) == Kind::Text)
    }

    /// Unless its class says so, an element is an array if it has nothing, or several elements of one name.
    fn is_array(&self, element: Id, is_root: bool) -> bool {
        if self.is_of_class(element, "array") {
            return true;
        }
        if !self.attributes(element).is_empty() {
            return false;
        }
        if self.has_only_text(element) {
            return is_root;
        }
        let content = self.content(element);
        let is_item = |&id: &Id| {
            self.document.kind(id) == Kind::Element
                && self.document.name(id) == self.document.name(content[0])
        };
        content.len() != 1 && content.iter().all(is_item)
    }

    fn array(&self, element: Id, kind: &'static str) -> Result<Json> {
        let item = |id| match self.document.kind(id) {
            Kind::Text => Ok(text(self.document.own_text(id))),
            _ if self.document.is_nil(id) => Ok(Json::Null),
            // An item that has any attribute is not converted to its type.
            _ if self.document.along(Axis::Attribute, id).is_empty() => self.member(id, kind),
            _ if self.is_empty(id) => Ok(Json::Null),
            _ => self.untyped(id, self.kind(id, kind)),
        };
        self.content(element).into_iter().map(item).collect::<Result<_>>().map(Json::Array)
    }

    fn object(&self, element: Id, kind: &'static str) -> Result<Json> {
        let document = self.document;
        let mut members = IndexMap::<String, Json>::new();
        for id in self.attributes(element).into_iter().chain(self.content(element)) {
            let (name, value) = match document.kind(id) {
                Kind::Attribute => (format!("@{}", document.local_name(id)), text(document.own_text(id))),
                Kind::Text => ("#text".into(), text(document.own_text(id))),
                _ => (document.local_name(id).into(), self.member(id, kind)?),
            };
            // A name that repeats joins the first one's array, even if that array was a value of its own.
            match members.get_mut(&name) {
                Some(Json::Array(items)) => items.push(value),
                Some(first) => *first = Json::Array(vec![std::mem::replace(first, Json::Null), value]),
                None => drop(members.insert(name, value)),
            }
        }
        Ok(Json::Object(members.into_iter().collect()))
    }

    /// An object below the root, which is only its text if it has nothing else.
    fn inner_object(&self, element: Id, kind: &'static str) -> Result<Json> {
        Ok(match self.object(element, kind)? {
            Json::Object(mut members) if matches!(&members[..], [(name, _)] if name == "#text") => {
                members.swap_remove(0).1
            }
            object => object,
        })
    }

    fn member(&self, element: Id, inherited: &'static str) -> Result<Json> {
        let kind = self.kind(element, inherited);
        let written = || self.document.string_value(element);
        match kind {
            _ if self.document.is_nil(element) => Ok(Json::Null),
            _ if self.is_of_class(element, "array") => self.array(element, kind),
            _ if self.is_of_class(element, "object") && self.is_empty(element) => Ok(Json::Null),
            _ if self.is_of_class(element, "object") => self.inner_object(element, kind),
            "boolean" => Ok(Json::Bare(written().eq_ignore_ascii_case("true").to_string())),
            "string" if self.empty_strings && self.is_empty(element) => Ok(Json::Text(String::new())),
            "string" => self.untyped(element, inherited),
            _ => number(&written())
                .map_err(|error| error.context(format!("`<{}>`", self.document.name(element)))),
        }
    }

    fn untyped(&self, element: Id, kind: &'static str) -> Result<Json> {
        if self.is_array(element, false) {
            self.array(element, kind)
        } else if self.has_only_text(element) && self.attributes(element).is_empty() {
            Ok(text(&self.document.string_value(element)))
        } else {
            self.inner_object(element, kind)
        }
    }
}

fn text(text: &str) -> Json {
    if text == "null" { Json::Null } else { Json::text_or_embedded(&text.replace("\r\n", "\n")) }
}

/// A number keeps its digits if JSON allows its spelling.
fn number(text: &str) -> Result<Json> {
    let double = as_java_double(text.trim()).ok_or_else(|| error!("{text:?} is not a number"))?;
    let spelled = match Json::parse(text) {
        Ok(Json::Bare(digits)) => digits,
        _ => text.parse::<i64>().map_or(double, |whole| whole.to_string()),
    };
    Ok(Json::Bare(without_last_zeros(&spelled).into()))
}
