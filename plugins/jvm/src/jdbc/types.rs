//! JDBC's types, and how the values of each are read.

use rowmill_sdk::{Date, prelude::*};
use rowmill_sdk_sql::{
    Product::{self, *},
    SqlColumn, sql_server,
};

use crate::wire::{Reader, tag};

// The numbers of `java.sql.Types`.
const NULL: i32 = 0;
const CHAR: i32 = 1;
const NUMERIC: i32 = 2;
const DECIMAL: i32 = 3;
const INTEGER: i32 = 4;
const SMALLINT: i32 = 5;
const FLOAT: i32 = 6;
const REAL: i32 = 7;
const DOUBLE: i32 = 8;
const VARCHAR: i32 = 12;
const BOOLEAN: i32 = 16;
const DATE: i32 = 91;
const TIME: i32 = 92;
const TIMESTAMP: i32 = 93;
const OTHER: i32 = 1111;
const BLOB: i32 = 2004;
const TIMESTAMP_WITH_TIMEZONE: i32 = 2014;
const BINARY: i32 = -2;
const VARBINARY: i32 = -3;
const LONGVARBINARY: i32 = -4;
const BIGINT: i32 = -5;
const TINYINT: i32 = -6;
const BIT: i32 = -7;
const NVARCHAR: i32 = -9;
const NCHAR: i32 = -15;

// Those that `OracleTypes` and `microsoft.sql.Types` add.
const ORACLE_BINARY_FLOAT: i32 = 100;
const ORACLE_BINARY_DOUBLE: i32 = 101;
const ORACLE_TIMESTAMPTZ: i32 = -101;
const ORACLE_TIMESTAMPLTZ: i32 = -102;
const MICROSOFT_DATETIMEOFFSET: i32 = -155;

/// The scale that Oracle gives a `NUMBER` that was declared with none, and a `FLOAT`.
const ORACLE_ANY_SCALE: i32 = -127;

/// `Cells.java`'s getter for MySQL's `tinyint(1)`.
const FLAG: u8 = 64;
/// Its getter for MySQL's dates and times.
const SPELLED_TIME: u8 = 65;

/// Beside a getter, it lets Java give the server's own text instead, for [`parse_sent`].
pub const OR_AS_SENT: u8 = 128;

/// A column of a result.
#[derive(Clone)]
pub struct Described {
    pub column: SqlColumn,
    /// How Java reads its values.
    pub getter: u8,
}

/// What `ResultSetMetaData` says of a column.
struct Metadata<'a> {
    name: &'a str,
    sql_type: i32,
    /// In lower case.
    type_name: String,
    precision: i32,
    scale: i32,
    is_signed: bool,
}

impl Described {
    pub fn read(reply: &mut Reader, product: Product) -> Result<Self> {
        let metadata = Metadata {
            name: reply.text()?,
            sql_type: reply.int()?,
            type_name: reply.text()?.to_lowercase(),
            precision: reply.int()?,
            scale: reply.int()?,
            is_signed: reply.boolean()?,
        };
        let column = column(&metadata, product);
        let getter = match (column.kind.unwrap_or(Type::String), product) {
            (Type::Boolean, MySql) => FLAG,
            (Type::Date | Type::DateTime | Type::Instant, MySql) => SPELLED_TIME,
            (kind @ (Type::Int | Type::Long | Type::Decimal { .. } | Type::BigDecimal), Postgres)
            | (kind @ (Type::Date | Type::String), Postgres) => getter(kind) | OR_AS_SENT,
            (kind, _) => getter(kind),
        };
        Ok(Self { column, getter })
    }
}

fn column(metadata: &Metadata, product: Product) -> SqlColumn {
    let &Metadata { name, sql_type, precision, scale, .. } = metadata;
    let type_name = metadata.type_name.as_str();
    let is_unsigned = product == MySql && !metadata.is_signed;
    let kind = match (sql_type, type_name, product) {
        // SQLite's values have their own types, whatever the column says.
        (.., Sqlite) => return SqlColumn::new(name, None),
        (_, "uuid" | "uniqueidentifier", _) | (_, "bit" | "money", Postgres) => Type::String,
        (_, "year", MySql) => Type::Short,
        (_, "bit", MySql) if precision > 1 => Type::Long,
        (BIT, _, HyperSql) if precision > 1 => Type::String,
        (BIT | BOOLEAN, ..) => Type::Boolean,
        (TINYINT, _, MySql | H2 | HyperSql) if !is_unsigned => Type::Byte,
        (SMALLINT, "smallint unsigned" | "smallint", _) if is_unsigned => Type::Int,
        (TINYINT | SMALLINT, ..) => Type::Short,
        (INTEGER, ..) if is_unsigned => Type::Long,
        (INTEGER, ..) => Type::Int,
        (BIGINT, "bigint unsigned" | "bigint", _) if is_unsigned => return SqlColumn::decimal(name, 20, 0),
        (BIGINT, ..) => Type::Long,
        (_, "decfloat", _) | (FLOAT | DOUBLE, _, Oracle) => Type::BigDecimal,
        // A computed number has no precision, and its scale of 0 means nothing.
        (NUMERIC | DECIMAL, ..) if precision <= 0 || scale == ORACLE_ANY_SCALE => Type::BigDecimal,
        (NUMERIC | DECIMAL, ..) => return SqlColumn::decimal(name, precision.into(), scale.into()),
        (REAL, ..) | (ORACLE_BINARY_FLOAT, _, Oracle) => Type::Float,
        (FLOAT | DOUBLE, ..) | (ORACLE_BINARY_DOUBLE, _, Oracle) => Type::Double,
        // Oracle's DATE has a time of day.
        (DATE, _, Oracle) => Type::DateTime,
        (DATE, ..) => Type::Date,
        (TIMESTAMP_WITH_TIMEZONE, ..)
        | (ORACLE_TIMESTAMPTZ | ORACLE_TIMESTAMPLTZ, _, Oracle)
        | (MICROSOFT_DATETIMEOFFSET, _, SqlServer)
        | (TIMESTAMP, "timestamptz", Postgres)
        | (TIMESTAMP, "timestamp", MySql) => Type::Instant,
        (TIMESTAMP, ..) => Type::DateTime,
        (BINARY | VARBINARY | LONGVARBINARY | BLOB, ..) => Type::Bytes,
        _ => Type::String,
    };
    let mut column = SqlColumn::new(name, kind);
    match kind {
        Type::DateTime | Type::Instant => {
            column.ticks_per_minute =
                sql_server::ticks_per_minute(type_name).filter(|_| product == SqlServer);
            // Other drivers give 0 for "not known".
            let tells_scale = !matches!(product, Other | Snowflake) && column.ticks_per_minute.is_none();
            column.scale = i16::try_from(scale).ok().filter(|places| tells_scale && (0..6).contains(places));
        }
        Type::String => {
            let is_sized =
                matches!(sql_type, CHAR | VARCHAR | NCHAR | NVARCHAR) && type_name.contains("char");
            column.length =
                u32::try_from(precision).ok().filter(|length| is_sized && (1..1 << 20).contains(length));
            column.respells =
                matches!(type_name, "uuid" | "uniqueidentifier" | "jsonb" | "time" | "interval" | "inet");
            column.lacks_empty = column.respells || matches!(sql_type, TIME | OTHER);
        }
        _ => {}
    }
    column
}

/// The tag of the values that Java should give for this type.
pub fn getter(kind: Type) -> u8 {
    match kind {
        Type::Boolean => tag::BOOLEAN,
        Type::Byte => tag::BYTE,
        Type::Short => tag::SHORT,
        Type::Int => tag::INT,
        Type::Long => tag::LONG,
        Type::Float => tag::FLOAT,
        Type::Double => tag::DOUBLE,
        Type::Decimal { .. } | Type::BigDecimal => tag::DECIMAL,
        Type::Date => tag::DATE,
        Type::DateTime => tag::DATETIME,
        Type::Instant => tag::INSTANT,
        Type::Bytes => tag::BYTES,
        Type::String | Type::Char => tag::TEXT,
    }
}

/// The value that PostgreSQL has spelled, for a getter other than that of text. There is none for one that its type can't
/// hold, such as `NaN`, `infinity` or a date before the year 1.
#[inline]
pub fn parse_sent(text: &[u8], getter: u8) -> Option<Value> {
    let text = str::from_utf8(text).ok()?;
    Some(match getter {
        tag::INT => Value::Int(text.parse().ok()?),
        tag::LONG => Value::Long(text.parse().ok()?),
        tag::DECIMAL => Value::Decimal(text.parse().ok()?),
        tag::DATE if matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _]) => Value::Date(
            Date::new(text[..4].parse().ok()?, text[5..7].parse().ok()?, text[8..].parse().ok()?)?,
        ),
        _ => return None,
    })
}

/// The JDBC type that a null of this type is bound as.
pub fn sql_type(kind: Option<Type>) -> i32 {
    let Some(kind) = kind else { return NULL };
    match kind {
        Type::Boolean => BOOLEAN,
        Type::Byte | Type::Short | Type::Int => INTEGER,
        Type::Long => BIGINT,
        Type::Float => REAL,
        Type::Double => DOUBLE,
        Type::Decimal { .. } | Type::BigDecimal => DECIMAL,
        Type::Date => DATE,
        Type::DateTime => TIMESTAMP,
        Type::Instant => TIMESTAMP_WITH_TIMEZONE,
        Type::Bytes => VARBINARY,
        Type::String | Type::Char => VARCHAR,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn described(product: Product, sql_type: i32, type_name: &str, precision: i32, scale: i32) -> SqlColumn {
        column(
            &Metadata { name: "c", sql_type, type_name: type_name.into(), precision, scale, is_signed: true },
            product,
        )
    }

    #[test]
    fn oracles_numbers_and_dates_lose_nothing() {
        for (precision, scale) in [(0, ORACLE_ANY_SCALE), (126, ORACLE_ANY_SCALE), (0, 0)] {
            let column = described(Oracle, NUMERIC, "number", precision, scale);
            assert_eq!((column.kind, column.scale), (Some(Type::BigDecimal), None));
        }
        assert_eq!(described(Oracle, NUMERIC, "number", 5, -2).scale, Some(-2));
        let date = described(Oracle, TIMESTAMP, "date", 7, 0);
        assert_eq!((date.kind, date.scale), (Some(Type::DateTime), Some(0)));
        assert_eq!(
            described(Oracle, ORACLE_TIMESTAMPLTZ, "timestamp with local time zone", 0, 6).kind,
            Some(Type::Instant)
        );
    }

    #[test]
    fn sql_servers_types_keep_their_ranges() {
        assert_eq!(described(SqlServer, TINYINT, "tinyint", 3, 0).kind, Some(Type::Short));
        assert_eq!(described(SqlServer, TIMESTAMP, "datetime", 23, 3).ticks_per_minute, Some(18_000));
        assert_eq!(described(SqlServer, BINARY, "timestamp", 8, 0).kind, Some(Type::Bytes));
        assert_eq!(
            described(SqlServer, MICROSOFT_DATETIMEOFFSET, "datetimeoffset", 34, 7).kind,
            Some(Type::Instant)
        );
        assert_eq!(described(SqlServer, NVARCHAR, "nvarchar", i32::MAX / 2, 0).length, None);
    }
}
