//! The columns of a table that Talend creates.

use super::vendor::Vendor::{self, *};
use crate::project::Column;

/// The SQL that follows a column's name.
pub fn definition(column: &Column, vendor: Vendor) -> String {
    let mut sql = sized_type(column, vendor);
    let default = column.default.as_str();
    let quoted = default.strip_prefix(['"', '\'']).and_then(|rest| rest.strip_suffix(['"', '\'']));
    match quoted {
        _ if matches!(default, "" | "\"\"") => {}
        Some(text) => sql += &format!(" DEFAULT '{}'", text.replace("''", "'").replace('\'', "''")),
        None => sql += &format!(" DEFAULT {default}"),
    }
    if column.nullable { sql } else { sql + " NOT NULL" }
}

/// Its type, with the sizes that this type takes.
pub fn sized_type(column: &Column, vendor: Vendor) -> String {
    let name =
        Some(column.database_type.trim()).filter(|own| !own.is_empty()).unwrap_or(usual_type(column, vendor));
    let (length, places) = (column.length, column.precision.unwrap_or(0));
    match (name, vendor, length) {
        ("VARCHAR" | "NVARCHAR" | "VARBINARY", SqlServer, None | Some(8001..)) => format!("{name}(MAX)"),
        // Talend would ask for a length of 0, which holds nothing.
        ("VARCHAR", MySql, None) => if column.key { "VARCHAR(255)" } else { "TEXT" }.into(),
        ("VARCHAR" | "VARCHAR2", Oracle | Db2 | Other, None) => format!("{name}(4000)"),
        ("DEC" | "DECIMAL" | "NUMERIC" | "NUMBER", _, Some(length))
        | ("FLOAT" | "DOUBLE", MySql, Some(length)) => {
            format!("{name}({length},{places})")
        }
        (
            "CHAR" | "NCHAR" | "VARCHAR" | "NVARCHAR" | "VARCHAR2" | "NVARCHAR2" | "VARBINARY" | "RAW",
            _,
            Some(length),
        )
        | ("FLOAT", SqlServer, Some(length @ ..=53))
        | ("BINARY" | "BIT", MySql, Some(length)) => format!("{name}({length})"),
        ("DATETIME2" | "TIME", SqlServer, _) | ("TIMESTAMP", Oracle, _) => format!("{name}({places})"),
        _ => name.into(),
    }
}

/// The type that Talend picks for a column that names none.
fn usual_type(column: &Column, vendor: Vendor) -> &'static str {
    match (column.kind.as_str(), vendor) {
        ("Boolean", MySql | SqlServer | Sqlite) => "BIT",
        ("Boolean", Oracle) => "SMALLINT",
        ("Boolean", _) => "BOOLEAN",
        ("Byte" | "Short", _) => "SMALLINT",
        ("Integer", _) => "INT",
        ("Long", Oracle) => "NUMBER",
        ("Long", _) => "BIGINT",
        ("Float", MySql | Oracle) => "FLOAT",
        ("Float", _) => "REAL",
        ("Double", MySql) => "DOUBLE",
        ("Double", _) => "DOUBLE PRECISION",
        ("BigDecimal", _) => "DECIMAL",
        ("Character", _) => "CHAR",
        ("Date", Oracle | Snowflake) => "DATE",
        ("Date", MySql | SqlServer | Sqlite | Access) => "DATETIME",
        ("Date", _) => "TIMESTAMP",
        ("byte[]", Postgres) => "BYTEA",
        ("byte[]", SqlServer) => "VARBINARY",
        ("byte[]", Snowflake) => "BINARY",
        ("byte[]", _) => "BLOB",
        (_, Oracle) => "VARCHAR2",
        _ => "VARCHAR",
    }
}
