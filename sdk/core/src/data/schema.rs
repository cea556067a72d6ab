//! The names and types of a flow's columns.

use std::borrow::Cow;

use schemars::{JsonSchema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::{Type, Value};
use crate::{Result, error};

/// One column of a [`Schema`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Field {
    /// Its name in the job.
    pub name: String,
    /// Its type.
    #[serde(rename = "type")]
    pub kind: Type,
    /// Whether it may hold null.
    pub nullable: bool,
    /// Whether it is part of the row's key.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub key: bool,
    /// What an empty or unset field becomes, already of the column's type.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
    /// How a date is spelled, in the letters of Java's `SimpleDateFormat`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pattern: Option<String>,
    /// Its width, for formats and tables that have one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub length: Option<u32>,
    /// Its name or path in the file, if that differs from `name`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
}

impl Field {
    /// A nullable column with nothing but a name and a type.
    pub fn new(name: impl Into<String>, kind: Type) -> Self {
        let name = name.into();
        Self {
            name,
            kind,
            nullable: true,
            key: false,
            default: None,
            pattern: None,
            length: None,
            source: None,
        }
    }

    /// The same column, but allowed to hold null.
    pub fn or_null(&self) -> Self {
        Self { nullable: true, ..self.clone() }
    }

    /// A name without its case, spaces or underscores, which is how a file's header is matched.
    pub fn plain_name(name: &str) -> String {
        let counts = |letter: &char| !letter.is_whitespace() && !matches!(letter, '_' | '\u{feff}');
        name.chars().filter(counts).flat_map(char::to_lowercase).collect()
    }

    /// Its name outside the job.
    pub fn source_name(&self) -> &str {
        self.source.as_deref().unwrap_or(&self.name)
    }
}

/// The columns of a flow, in order. As a setting, it is a name from `[schemas]` or an inline table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Schema(Vec<Field>);

impl Schema {
    /// The most columns that a flow may have.
    pub const MAX_COLUMNS: usize = 10_000;

    /// Where the column `name` is, if there is one.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|field| field.name == name)
    }

    /// Where the column `name` is, or an error that offers the nearest name.
    pub fn find(&self, name: &str) -> Result<usize> {
        self.position(name)
            .ok_or_else(|| error!("there is no column named `{name}`").suggest(name, self.names()))
    }

    /// The columns' names.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|field| field.name.as_str())
    }

    /// Puts `field` in the place of the column with its name, or else last, and gives its position.
    pub fn set(&mut self, field: Field) -> usize {
        let position = self.position(&field.name).unwrap_or(self.0.len());
        self.0.splice(position..(position + 1).min(self.0.len()), [field]);
        position
    }
}

impl std::ops::Deref for Schema {
    type Target = Vec<Field>;

    fn deref(&self) -> &Vec<Field> {
        &self.0
    }
}

impl std::ops::DerefMut for Schema {
    fn deref_mut(&mut self) -> &mut Vec<Field> {
        &mut self.0
    }
}

impl FromIterator<Field> for Schema {
    fn from_iter<I: IntoIterator<Item = Field>>(fields: I) -> Self {
        Self(fields.into_iter().collect())
    }
}

impl JsonSchema for Schema {
    fn schema_name() -> Cow<'static, str> {
        "Schema".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> schemars::Schema {
        json_schema!({ "type": ["string", "object"], "format": "schema" })
    }
}
