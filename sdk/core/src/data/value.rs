//! One value of any type.

use std::borrow::Cow;

use schemars::{JsonSchema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Date, DateTime, Decimal, Instant, Type};
use crate::{Handle, boundary::translate::without_instants};

/// A variable's value, or one cell of a column. As a setting, it is any TOML scalar or `{{ }}`,
/// with its type kept; a TOML float is a decimal, so that it keeps the digits that were written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", remote = "Self")]
#[allow(missing_docs, reason = "each is the value of the type with its name")]
pub enum Value {
    #[default]
    Null,
    String(String),
    Boolean(bool),
    Byte(i8),
    Short(i16),
    Int(i32),
    Long(i64),
    Float(#[serde(with = "float_text")] f32),
    Double(#[serde(with = "float_text")] f64),
    Decimal(Decimal),
    Date(Date),
    DateTime(DateTime),
    Char(char),
    Bytes(Vec<u8>),
    /// An object that only its own pack can open. No column holds one.
    Handle(Handle),
    Instant(Instant),
}

impl Value {
    /// Its type. Null and handles have none.
    pub fn kind(&self) -> Option<Type> {
        Some(match self {
            Self::Null | Self::Handle(_) => return None,
            Self::String(_) => Type::String,
            Self::Boolean(_) => Type::Boolean,
            Self::Byte(_) => Type::Byte,
            Self::Short(_) => Type::Short,
            Self::Int(_) => Type::Int,
            Self::Long(_) => Type::Long,
            Self::Float(_) => Type::Float,
            Self::Double(_) => Type::Double,
            Self::Decimal(_) => Type::BigDecimal,
            Self::Date(_) => Type::Date,
            Self::DateTime(_) => Type::DateTime,
            Self::Instant(_) => Type::Instant,
            Self::Char(_) => Type::Char,
            Self::Bytes(_) => Type::Bytes,
        })
    }

    /// A whole number as an `int` if it fits, or else as a `long`.
    pub fn integer(number: i64) -> Self {
        i32::try_from(number).map_or(Self::Long(number), Self::Int)
    }

    /// Whether it is null.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Its text, if it is a string.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// Its number, if it is an integer of any width.
    pub fn as_long(&self) -> Option<i64> {
        match *self {
            Self::Byte(number) => Some(number.into()),
            Self::Short(number) => Some(number.into()),
            Self::Int(number) => Some(number.into()),
            Self::Long(number) => Some(number),
            _ => None,
        }
    }
}

macro_rules! from_rust {
    ($($kind:ty => $variant:ident),*) => {$(
        impl From<$kind> for Value {
            fn from(value: $kind) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

from_rust!(
    String => String, &str => String, bool => Boolean, i8 => Byte, i16 => Short, i32 => Int, i64 => Long,
    f32 => Float, f64 => Double, Decimal => Decimal, Date => Date, DateTime => DateTime, char => Char,
    Vec<u8> => Bytes, Handle => Handle, Instant => Instant
);

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // With `remote = "Self"`, serde's own code is this inherent function.
        match Self::deserialize(deserializer)? {
            Self::Instant(moment) if let Some(translator) = without_instants() => {
                translator.clock(moment).map(Self::DateTime).map_err(de::Error::custom)
            }
            value => Ok(value),
        }
    }
}

impl JsonSchema for Value {
    fn schema_name() -> Cow<'static, str> {
        "Value".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> schemars::Schema {
        json_schema!({ "type": ["string", "number", "boolean"], "format": "value" })
    }
}

/// JSON numbers have no NaN or infinity, so floats cross as text.
mod float_text {
    use std::{fmt, str::FromStr};

    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(number: &impl fmt::Debug, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{number:?}"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>, F: FromStr<Err: fmt::Display>>(
        from: D,
    ) -> Result<F, D::Error> {
        String::deserialize(from)?.parse().map_err(de::Error::custom)
    }
}
