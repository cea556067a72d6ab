//! ODBC's types, and how their values are read.

use rowmill_sdk::{Instant, jiff::Timestamp, prelude::*};
use rowmill_sdk_sql::{Product, SqlColumn, spell_offset};

use crate::manager::{C_BINARY, C_DOUBLE, C_FLOAT, C_WCHAR, Described};

const CHAR: i16 = 1;
const NUMERIC: i16 = 2;
pub const DECIMAL: i16 = 3;
pub const INTEGER: i16 = 4;
const SMALLINT: i16 = 5;
const FLOAT: i16 = 6;
pub const REAL: i16 = 7;
pub const DOUBLE: i16 = 8;
const VARCHAR: i16 = 12;
pub const TYPE_DATE: i16 = 91;
const TYPE_TIME: i16 = 92;
pub const TYPE_TIMESTAMP: i16 = 93;
const TYPE_TIMESTAMP_WITH_TIMEZONE: i16 = 95;
/// SQL Server's `datetimeoffset`.
const SS_TIMESTAMPOFFSET: i16 = -155;
const BINARY: i16 = -2;
pub const VARBINARY: i16 = -3;
pub const LONGVARBINARY: i16 = -4;
const BIGINT: i16 = -5;
const TINYINT: i16 = -6;
pub const BIT: i16 = -7;
const WCHAR: i16 = -8;
pub const WVARCHAR: i16 = -9;
pub const WLONGVARCHAR: i16 = -10;
const GUID: i16 = -11;

/// ODBC can't say that a column has no limit, so drivers make one up.
pub fn column(described: &Described, product: Product) -> SqlColumn {
    let Described { name, size, scale, .. } = described;
    let is_unsigned = described.is_unsigned && product == Product::MySql;
    let kind = match (described.sql_type, size, scale) {
        (SMALLINT, ..) if is_unsigned => Type::Int,
        (INTEGER, ..) if is_unsigned => Type::Long,
        (BIGINT, ..) if is_unsigned => return SqlColumn::decimal(name, 20, 0),
        (NUMERIC | DECIMAL, 28, 6) if product == Product::Postgres => Type::BigDecimal,
        (FLOAT | DOUBLE, 18.., _) if product == Product::Oracle => Type::BigDecimal,
        (NUMERIC | DECIMAL, ..) => return SqlColumn::decimal(name, *size as i64, (*scale).into()),
        (BIT, ..) => Type::Boolean,
        (INTEGER, ..) if product == Product::Sqlite => Type::Long,
        (TINYINT | SMALLINT, ..) => Type::Short,
        (INTEGER, ..) => Type::Int,
        (BIGINT, ..) => Type::Long,
        (REAL, ..) => Type::Float,
        (FLOAT | DOUBLE, ..) => Type::Double,
        (TYPE_DATE, ..) => Type::Date,
        (TYPE_TIMESTAMP_WITH_TIMEZONE | SS_TIMESTAMPOFFSET, ..) => Type::Instant,
        (TYPE_TIMESTAMP, ..) if holds_moments(&described.type_name.to_lowercase(), product) => Type::Instant,
        (TYPE_TIMESTAMP, ..) => Type::DateTime,
        (BINARY | VARBINARY | LONGVARBINARY, ..) => Type::Bytes,
        (CHAR | VARCHAR | WCHAR | WVARCHAR, 1..255, _) if product != Product::Sqlite => {
            return SqlColumn::new(name, Type::String).with_length(Some(*size as u32));
        }
        _ => Type::String,
    };
    let mut column = SqlColumn::new(name, kind);
    column.lacks_empty = matches!(described.sql_type, GUID | TYPE_TIME);
    column
}

/// Most drivers give one number to timestamps with a zone and without.
fn holds_moments(type_name: &str, product: Product) -> bool {
    let has_zone = ["timestamptz", "_tz", "_ltz", "with time zone", "with local time zone"];
    (product == Product::MySql && type_name == "timestamp")
        || (product != Product::Sqlite && has_zone.iter().any(|end| type_name.ends_with(end)))
}

/// What a column is asked for as. As text, the driver loses no digit and makes up no date.
pub fn c_type(kind: Option<Type>) -> i16 {
    match kind {
        Some(Type::Bytes) => C_BINARY,
        Some(Type::Float) => C_FLOAT,
        Some(Type::Double) => C_DOUBLE,
        _ => C_WCHAR,
    }
}

/// `offset` is the session's, if that is fixed. A moment with no offset is otherwise in the job's zone.
pub fn decode(bytes: &[u8], kind: Option<Type>, offset: Option<i32>) -> Result<Value> {
    Ok(match c_type(kind) {
        C_BINARY => bytes.to_vec().into(),
        C_FLOAT => f32::from_ne_bytes(bytes.try_into()?).into(),
        C_DOUBLE => f64::from_ne_bytes(bytes.try_into()?).into(),
        _ => {
            let units = bytes.as_chunks().0.iter().copied().map(u16::from_ne_bytes);
            let mut text = char::decode_utf16(units).collect::<Result<String, _>>()?;
            // A clock may tick in less than our microseconds.
            if let (Some(Type::DateTime | Type::Instant), Some((whole, rest))) = (kind, text.split_once('.'))
                && let digits @ 7.. = rest.bytes().take_while(u8::is_ascii_digit).count()
            {
                text.drain(whole.len() + 7..=whole.len() + digits);
            }
            if let (Some(Type::Instant), Some(offset), Some((_, clock))) =
                (kind, offset, text.split_once(':'))
                && clock.bytes().all(|byte| byte.is_ascii_digit() || b":.".contains(&byte))
            {
                text.push_str(&spell_offset(offset));
                // As text, the session's offset would show in a column that is declared `string`.
                if let Ok(moment) = text.parse::<Timestamp>() {
                    return Ok(Instant(moment.as_microsecond()).into());
                }
            }
            text.into()
        }
    })
}
