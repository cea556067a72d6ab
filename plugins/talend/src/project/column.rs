//! A column of a Talend schema.

use serde_json::{Value, json};

use super::Attributes;
use super::xml::Element;
use crate::java;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Column {
    pub name: String,
    /// Talend's name for its type, such as `Integer`.
    pub kind: String,
    pub nullable: bool,
    pub key: bool,
    pub length: Option<u32>,
    /// The number of decimal places.
    pub precision: Option<u32>,
    /// How a date is spelled, in Java.
    pub pattern: String,
    /// What an empty field becomes, in Java. In a database's schema it is SQL.
    pub default: String,
    /// Its name in a database.
    pub database_name: String,
    /// Its type in a database.
    pub database_type: String,
}

impl Column {
    /// The types of an Object and of a List column that holds its values as `ObjectText` encodes them.
    pub const OBJECT_TEXT: &str = "encoded Object";
    pub const LIST_TEXT: &str = "encoded List";

    pub(super) fn read(element: &Element) -> Self {
        let name = element.get("name");
        let database_name = Some(element.get("originalDbColumnName")).filter(|own| !own.is_empty());
        Self {
            key: element.is("key"),
            nullable: element.is("nullable"),
            length: element.get("length").parse().ok().filter(|&length| length > 0),
            precision: element.get("precision").parse().ok(),
            pattern: as_java(element.get("pattern").trim()),
            default: element.get("defaultValue").trim().into(),
            database_name: database_name.unwrap_or(name).into(),
            database_type: element.get("sourceType").into(),
            ..Self::new(name, element.get("type"))
        }
    }

    pub fn new(name: &str, kind: &str) -> Self {
        let kind = kind.strip_prefix("id_").unwrap_or(kind).into();
        Self { name: name.into(), kind, nullable: true, database_name: name.into(), ..Self::default() }
    }

    /// Its type in a job, if there is one. A Date has a time of day whatever its pattern shows.
    pub fn rowmill_type(&self) -> Option<&'static str> {
        Some(match self.kind.as_str() {
            "String" | "Object" | "Document" | "" => "string",
            "List" | Self::OBJECT_TEXT | Self::LIST_TEXT => "string",
            "Integer" => "int",
            "Long" => "long",
            "Short" => "short",
            "Byte" => "byte",
            "Float" => "float",
            "Double" => "double",
            "BigDecimal" => "decimal",
            "Boolean" => "boolean",
            "Character" => "char",
            "Date" => "datetime",
            "byte[]" => "bytes",
            _ => return None,
        })
    }

    /// What it holds in place of null, in Java, if it is a primitive. Any other type takes null
    /// whatever the schema says.
    pub fn zero(&self) -> Option<&'static str> {
        let zero = match self.kind.as_str() {
            "Integer" => "0",
            "Long" => "0L",
            "Short" => "(short) 0",
            "Byte" => "(byte) 0",
            "Float" => "0f",
            "Double" => "0.0",
            "Boolean" => "false",
            "Character" => "' '",
            _ => return None,
        };
        (!self.nullable).then_some(zero)
    }

    /// The same as a setting's value.
    pub fn zero_value(&self) -> Option<Value> {
        self.zero().map(|_| match self.kind.as_str() {
            "Boolean" => json!(false),
            "Character" => json!(" "),
            _ => json!(0),
        })
    }

    pub fn is_encoded(&self) -> bool {
        matches!(&*self.kind, Self::OBJECT_TEXT | Self::LIST_TEXT)
    }

    /// Java for the value that Talend's code sees, given the Java for what the column holds.
    pub fn reading(&self, held: &str) -> String {
        match &*self.kind {
            Self::OBJECT_TEXT => format!("ObjectText.decode({held})"),
            Self::LIST_TEXT => format!("((List) ObjectText.decode({held}))"),
            _ => held.into(),
        }
    }

    pub fn is_number(&self) -> bool {
        matches!(&*self.kind, "Integer" | "Long" | "Short" | "Byte" | "Float" | "Double" | "BigDecimal")
    }

    /// The class of its values in a job's Java.
    pub fn java_type(&self) -> &str {
        if self.rowmill_type() == Some("string") { "String" } else { &self.kind }
    }

    /// The name of a number's type as a primitive, as in `intValue()`.
    pub fn primitive_type(&self) -> &str {
        self.rowmill_type().unwrap_or_default()
    }

    pub fn is_primitive(&self) -> bool {
        self.zero().is_some()
    }

    /// The Java of its pattern, if it is a date. Other columns keep stale ones.
    pub fn date_pattern(&self) -> Option<&str> {
        let is_blank =
            self.pattern.is_empty() || java::constant(&self.pattern).is_some_and(|own| own.is_empty());
        (self.kind == "Date" && !is_blank).then_some(&self.pattern)
    }
}

/// A pattern that was typed with no quotes, or with one too few or too many, as the literal that was meant.
fn as_java(pattern: &str) -> String {
    let is_bare = pattern.contains("yy") && !pattern.contains('"') && !pattern.starts_with("context.");
    let has_odd_quote = pattern.matches('"').count() % 2 == 1 && !pattern.contains('\\');
    if is_bare || has_odd_quote { java::quote(pattern.trim_matches('"')) } else { pattern.into() }
}
