//! The types of columns and variables.

use std::{borrow::Cow, fmt, str::FromStr};

use arrow_schema::{DataType, TimeUnit};
use schemars::{JsonSchema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Error, Result, boundary::translate::without_instants, error};

/// The type of a column. Each has one Arrow layout, which [`Type::arrow`] gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// `Utf8View`.
    String,
    /// `Boolean`.
    Boolean,
    /// `Int8`.
    Byte,
    /// `Int16`.
    Short,
    /// `Int32`.
    Int,
    /// `Int64`.
    Long,
    /// `Float32`.
    Float,
    /// `Float64`.
    Double,
    /// `decimal(p,s)`: `Decimal64` up to 18 digits, and `Decimal128` above.
    Decimal {
        /// All its digits, from 1 to 38.
        precision: u8,
        /// Its digits after the point.
        scale: u8,
    },
    /// `decimal`, where each value has its own scale and any number of digits: `Utf8View`, holding
    /// what [`Decimal::to_exact_text`](crate::Decimal::to_exact_text) gives.
    BigDecimal,
    /// `Date32`, in the years 1 to 9999.
    Date,
    /// `Timestamp` in microseconds with no zone, in the years 1 to 9999.
    DateTime,
    /// `Timestamp` in microseconds with the zone `UTC`, in the years 1 to 9999. Only a pack that lists
    /// `instant` under `needs` meets it. Any other gets a `datetime` in the job's zone.
    Instant,
    /// `Utf8View`, holding one character.
    Char,
    /// `BinaryView`.
    Bytes,
}

const NAMES: [(&str, Type); 14] = [
    ("string", Type::String),
    ("boolean", Type::Boolean),
    ("byte", Type::Byte),
    ("short", Type::Short),
    ("int", Type::Int),
    ("long", Type::Long),
    ("float", Type::Float),
    ("double", Type::Double),
    ("decimal", Type::BigDecimal),
    ("date", Type::Date),
    ("datetime", Type::DateTime),
    ("instant", Type::Instant),
    ("char", Type::Char),
    ("bytes", Type::Bytes),
];

impl Type {
    /// The most digits that a `decimal(p,s)` holds in 64 bits.
    pub const NARROW_PRECISION: u8 = 18;
    /// The most digits that a `decimal(p,s)` holds.
    pub const MAX_PRECISION: u8 = 38;

    /// The layout of a column of this type.
    pub fn arrow(self) -> DataType {
        match self {
            Self::String | Self::BigDecimal | Self::Char => DataType::Utf8View,
            Self::Boolean => DataType::Boolean,
            Self::Byte => DataType::Int8,
            Self::Short => DataType::Int16,
            Self::Int => DataType::Int32,
            Self::Long => DataType::Int64,
            Self::Float => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::Decimal { precision: precision @ ..=Self::NARROW_PRECISION, scale } => {
                DataType::Decimal64(precision, scale as i8)
            }
            Self::Decimal { precision, scale } => DataType::Decimal128(precision, scale as i8),
            Self::Date => DataType::Date32,
            Self::DateTime => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::Instant => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Self::Bytes => DataType::BinaryView,
        }
    }

    /// Whether it is `byte`, `short`, `int` or `long`.
    pub fn is_integer(self) -> bool {
        matches!(self, Self::Byte | Self::Short | Self::Int | Self::Long)
    }

    /// Whether it is a decimal of either kind.
    pub fn is_decimal(self) -> bool {
        matches!(self, Self::Decimal { .. } | Self::BigDecimal)
    }

    /// Whether it is an integer, a float or a decimal.
    pub fn is_number(self) -> bool {
        self.is_integer() || self.is_decimal() || matches!(self, Self::Float | Self::Double)
    }

    /// Whether it is `date`, `datetime` or `instant`.
    pub fn is_temporal(self) -> bool {
        matches!(self, Self::Date | Self::DateTime | Self::Instant)
    }
}

impl FromStr for Type {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some(&(_, kind)) = NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)) {
            return Ok(kind);
        }
        let lower = text.to_ascii_lowercase();
        let Some(digits) = lower.strip_prefix("decimal").and_then(|rest| rest.trim().strip_prefix('('))
        else {
            let known = NAMES.map(|(name, _)| name);
            let unknown =
                error!("there is no type named `{text}`").help(format!("the types are {}", known.join(", ")));
            return Err(unknown.suggest(text, known));
        };
        let digits = digits.strip_suffix(')').unwrap_or_default();
        let (precision, scale) = digits.split_once(',').unwrap_or((digits, "0"));
        match (precision.trim().parse(), scale.trim().parse()) {
            (Ok(precision @ 1..=Self::MAX_PRECISION), Ok(scale)) if scale <= precision => {
                Ok(Self::Decimal { precision, scale })
            }
            _ => Err(error!("`{text}` is not a type").help(
                "write `decimal(p,s)`, with p from 1 to 38 and s at most p, or `decimal` for any size",
            )),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Decimal { precision, scale } => write!(formatter, "decimal({precision},{scale})"),
            _ => {
                formatter.write_str(NAMES.iter().find(|(_, kind)| kind == self).map_or("", |(name, _)| name))
            }
        }
    }
}

impl Serialize for Type {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Type {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match deserializer.deserialize_str(TypeName)? {
            Self::Instant if without_instants().is_some() => Self::DateTime,
            kind => kind,
        })
    }
}

/// A type as it was sent, whether or not its receiver knows it.
pub(super) struct Sent(pub Type);

impl<'de> Deserialize<'de> for Sent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(TypeName).map(Self)
    }
}

/// Reads a type without copying its name, since each column has one each time that it crosses.
struct TypeName;

impl de::Visitor<'_> for TypeName {
    type Value = Type;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("the name of a type")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Type, E> {
        text.parse().map_err(E::custom)
    }
}

impl JsonSchema for Type {
    fn schema_name() -> Cow<'static, str> {
        "Type".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> schemars::Schema {
        json_schema!({ "type": "string", "format": "type" })
    }
}
