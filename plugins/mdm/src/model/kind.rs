//! The types of fields, and the values that their texts stand for.

use std::{cmp::Ordering, ops::RangeInclusive};

use regex::Regex;
use rowmill_sdk::{
    Result, bail, error,
    jiff::{Timestamp, civil, tz::TimeZone},
};
use rowmill_sdk_text::quoted;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Text,
    Boolean,
    Integer(RangeInclusive<i64>),
    Decimal,
    Double,
    Date,
    DateTime,
    Time,
}

/// A value in a form that sorts as its type does. A hub stores these, so they are part of its format.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub enum Cell {
    Integer(i64),
    Real(f64),
    Text(String),
    Bytes(Vec<u8>),
}

impl Cell {
    /// One value for the parts of a key.
    pub fn composite(parts: &[Self]) -> Self {
        let mut joined = Vec::new();
        for part in parts {
            let bytes = match part {
                Self::Integer(number) => &number.to_be_bytes()[..],
                Self::Real(number) => &number.to_be_bytes(),
                Self::Text(text) => text.as_bytes(),
                Self::Bytes(bytes) => bytes,
            };
            joined.extend((bytes.len() as u32).to_be_bytes().iter().chain(bytes));
        }
        Self::Bytes(joined)
    }
}

impl Kind {
    /// The kind of one of XML Schema's own types.
    pub fn built_in(name: &str) -> Option<Self> {
        let whole = |least: i64, most: i64| Self::Integer(least..=most);
        Some(match name {
            "string" | "normalizedString" | "token" | "anyURI" | "language" | "Name" | "NCName" | "QName"
            | "NMTOKEN" | "NMTOKENS" | "ID" | "IDREF" | "IDREFS" | "base64Binary" | "hexBinary"
            | "duration" | "gYear" | "gYearMonth" | "gMonth" | "gMonthDay" | "gDay" | "anySimpleType"
            | "anyType" => Self::Text,
            "boolean" => Self::Boolean,
            "integer" | "long" => whole(i64::MIN, i64::MAX),
            "int" => whole(i32::MIN.into(), i32::MAX.into()),
            "short" => whole(i16::MIN.into(), i16::MAX.into()),
            "byte" => whole(i8::MIN.into(), i8::MAX.into()),
            "nonNegativeInteger" | "unsignedLong" => whole(0, i64::MAX),
            "unsignedInt" => whole(0, u32::MAX.into()),
            "unsignedShort" => whole(0, u16::MAX.into()),
            "unsignedByte" => whole(0, u8::MAX.into()),
            "positiveInteger" => whole(1, i64::MAX),
            "nonPositiveInteger" => whole(i64::MIN, 0),
            "negativeInteger" => whole(i64::MIN, -1),
            "decimal" => Self::Decimal,
            "double" | "float" => Self::Double,
            "date" => Self::Date,
            "dateTime" => Self::DateTime,
            "time" => Self::Time,
            _ => return None,
        })
    }

    /// Reads `text`. It is no more lenient than Talend's server, which takes a condition whose value
    /// it can't read to be true.
    pub fn cell(&self, text: &str) -> Result<Cell> {
        let cell = match self {
            Self::Text => Some(Cell::Text(text.into())),
            Self::Boolean => text.parse::<bool>().ok().map(|truth| Cell::Integer(truth.into())),
            Self::Integer(range) => {
                text.parse().ok().filter(|number| range.contains(number)).map(Cell::Integer)
            }
            Self::Decimal => sortable_decimal(text).map(Cell::Bytes),
            Self::Double => text.parse::<f64>().ok().filter(|number| number.is_finite()).map(Cell::Real),
            Self::Date => day(text).map(Cell::Integer),
            Self::DateTime => moment(text).map(Cell::Integer),
            Self::Time => moment(&format!("1970-01-01T{text}")).map(Cell::Integer),
        };
        cell.ok_or_else(|| error!("{} is not {}", quoted(text), self.described()))
    }

    fn described(&self) -> String {
        match self {
            Self::Text => "text",
            Self::Boolean => "`true` or `false`",
            Self::Integer(range) => {
                return format!("a whole number from {} to {}", range.start(), range.end());
            }
            Self::Decimal => "a decimal such as 12.50",
            Self::Double => "a number",
            Self::Date => "a date such as 2024-01-31",
            Self::DateTime => "a date and time such as 2024-01-31T09:30:00",
            Self::Time => "a time such as 09:30:00",
        }
        .into()
    }
}

/// Whether `text` starts as `shape` does, where a 0 stands for any digit.
fn starts_like(text: &str, shape: &str) -> bool {
    let fits = |(own, wanted): (u8, u8)| if wanted == b'0' { own.is_ascii_digit() } else { own == wanted };
    text.len() >= shape.len() && text.bytes().zip(shape.bytes()).all(fits)
}

/// A date's zone is checked, but leaves it the same day.
fn day(text: &str) -> Option<i64> {
    let (date, zone) = text.split_at_checked("0000-00-00".len())?;
    if !zone.is_empty() {
        zone.starts_with(['Z', '+', '-']).then(|| moment(&format!("{date}T00:00:00{zone}")))??;
    }
    moment(&format!("{date}T00:00:00"))
}

/// Microseconds since 1970. A time with no zone counts as UTC.
fn moment(text: &str) -> Option<i64> {
    const SHAPE: &str = "0000-00-00T00:00:00";
    if !starts_like(text, SHAPE) {
        return None;
    } else if text[SHAPE.len()..].contains(['Z', '+', '-']) {
        return text.parse::<Timestamp>().ok().map(Timestamp::as_microsecond);
    }
    let epoch = TimeZone::UTC.to_datetime(Timestamp::UNIX_EPOCH);
    text.parse::<civil::DateTime>().ok()?.duration_since(epoch).as_micros().try_into().ok()
}

/// The digits before and after the point, without the zeros that mean nothing.
fn digits(text: &str) -> Option<(&str, &str)> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let sound = whole.len() + fraction.len() > 0
        && whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
    sound.then(|| (whole.trim_start_matches('0'), fraction.trim_end_matches('0')))
}

/// Bytes that sort as the decimal does, at any precision: its sign, how many digits it has before
/// the point, and its digits. All but the sign is inverted for a negative one.
fn sortable_decimal(text: &str) -> Option<Vec<u8>> {
    let (whole, fraction) = digits(text)?;
    let negative = text.starts_with('-') && whole.len() + fraction.len() > 0;
    let size = u16::try_from(whole.len()).ok()?.to_be_bytes();
    let magnitude = size.into_iter().chain(whole.bytes()).chain(fraction.bytes()).chain([0]);
    Some(
        [u8::from(!negative)]
            .into_iter()
            .chain(magnitude.map(|byte| if negative { !byte } else { byte }))
            .collect(),
    )
}

/// A rule that narrows a type.
#[derive(Clone)]
pub enum Facet {
    OneOf(Vec<Cell>, Vec<String>),
    Length(RangeInclusive<usize>),
    /// The value must match one of these.
    Pattern(Regex, String),
    /// The value must stand to the limit in one of these ways.
    Bound(&'static [Ordering], Cell, String),
    Digits {
        total: usize,
        fraction: usize,
    },
}

impl Facet {
    pub fn check(&self, text: &str, cell: &Cell) -> Result<()> {
        let broken = match self {
            Self::OneOf(cells, texts) if !cells.contains(cell) => {
                format!("is not one of {}", texts.join(", "))
            }
            Self::Length(range) => match text.chars().count() {
                length if length < *range.start() => format!("has fewer than {} characters", range.start()),
                length if length > *range.end() => format!("has more than {} characters", range.end()),
                _ => return Ok(()),
            },
            Self::Pattern(pattern, written) if !pattern.is_match(text) => {
                format!("does not match `{written}`")
            }
            Self::Bound(allowed, limit, written)
                if !cell.partial_cmp(limit).is_some_and(|order| allowed.contains(&order)) =>
            {
                format!("must be {written}")
            }
            Self::Digits { total, fraction } => match digits(text) {
                Some((_, after)) if after.len() > *fraction => {
                    format!("has more than {fraction} decimal places")
                }
                Some((before, after)) if before.len() + after.len() > *total => {
                    format!("has more than {total} digits")
                }
                _ => return Ok(()),
            },
            _ => return Ok(()),
        };
        bail!("{} {broken}", quoted(text))
    }
}

#[cfg(test)]
mod tests {
    use rowmill_sdk::bigdecimal::BigDecimal;

    use super::*;

    #[test]
    fn decimals_sort_as_their_values_do() {
        let mut random = fastrand::Rng::with_seed(4);
        let mut decimal = || {
            let sign = ["", "-", "+"][random.usize(..3)];
            let mut run = || {
                (0..random.usize(1..5)).map(|_| ['0', '0', '1', '9'][random.usize(..4)]).collect::<String>()
            };
            format!("{sign}{}.{}", run(), run())
        };
        for _ in 0..20_000 {
            let (one, other) = (decimal(), decimal());
            let exact = |text: &str| text.parse::<BigDecimal>().unwrap();
            assert_eq!(
                sortable_decimal(&one).cmp(&sortable_decimal(&other)),
                exact(&one).cmp(&exact(&other)),
                "{one} and {other}"
            );
        }
    }

    #[test]
    fn one_moment_is_equal_in_every_zone() {
        let cell = |text| Kind::DateTime.cell(text).unwrap();
        assert_eq!(cell("2024-01-31T09:30:00"), cell("2024-01-31T11:30:00.000+02:00"));
        assert!(cell("9999-12-31T23:59:59") > cell("0001-01-01T00:00:00"));
        assert_eq!(Kind::Date.cell("2024-01-31+09:00").unwrap(), Kind::Date.cell("2024-01-31").unwrap());
    }
}
