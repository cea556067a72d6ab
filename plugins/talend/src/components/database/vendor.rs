//! Whose database a component is for.

use crate::project::Node;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Vendor {
    Postgres,
    MySql,
    SqlServer,
    Oracle,
    Sqlite,
    Snowflake,
    Db2,
    Access,
    /// Any, by its JDBC URL.
    Jdbc,
    /// One that is reached through an ODBC data source.
    Other,
}

use Vendor::*;

/// What comes after the `t` in the names of each vendor's components.
const PREFIXES: [(Vendor, &[&str]); 10] = [
    (Postgres, &["Postgresql", "PostgresPlus", "Greenplum"]),
    (MySql, &["Mysql", "AmazonMysql", "AmazonAurora"]),
    (SqlServer, &["MSSql", "SQLDWH", "AzureSynapse"]),
    (Oracle, &["Oracle", "AmazonOracle"]),
    (Sqlite, &["SQLite"]),
    (Snowflake, &["Snowflake"]),
    (Db2, &["DB2"]),
    (Access, &["Access"]),
    (Jdbc, &["JDBC"]),
    (
        Other,
        &[
            "AS400",
            "EXA",
            "Firebird",
            "Informix",
            "Ingres",
            "Interbase",
            "MaxDB",
            "Netezza",
            "ParAccel",
            "Redshift",
            "SAPHana",
            "Sybase",
            "Teradata",
            "VectorWise",
            "Vertica",
        ],
    ),
];

/// The vendor of a component such as `tMysqlInput`, and what follows its name.
pub fn split(kind: &str) -> Option<(Vendor, &str)> {
    let kind = kind.strip_prefix('t')?;
    PREFIXES
        .iter()
        .find_map(|(vendor, names)| Some((*vendor, names.iter().find_map(|name| kind.strip_prefix(name))?)))
}

/// For a tCreateTable, its vendor and the parameter that names its connection.
pub fn of_create_table(node: &Node) -> Option<(Vendor, &'static str)> {
    Some(match node.value("DBTYPE") {
        "POSTGRE" => (Postgres, "CONNECTION_POSTGRE"),
        "POSTGREPLUS" => (Postgres, "CONNECTION_POSTGREPLUS"),
        "GREENPLUM" => (Postgres, "CONNECTION_GREENPLUM"),
        "MYSQL" => (MySql, "CONNECTION_MYSQL"),
        "MSSQL" => (SqlServer, "CONNECTION_MSSQL"),
        "DBORACLE" => (Oracle, "CONNECTION_ORACLE"),
        "SQLITE" => (Sqlite, "CONNECTION_SQLITE"),
        "DB2" => (Db2, "CONNECTION_DB2"),
        _ => return None,
    })
}

impl Vendor {
    pub fn of(node: &Node) -> Self {
        let named = split(&node.kind).map(|(vendor, _)| vendor);
        named.or_else(|| Some(of_create_table(node)?.0)).unwrap_or(Other)
    }

    pub fn has_native_driver(self) -> bool {
        matches!(self, Postgres | MySql | SqlServer | Sqlite)
    }

    /// Whether Talend quotes the names of its tables and columns.
    pub fn quotes_names(self) -> bool {
        matches!(self, Postgres | MySql | SqlServer | Sqlite | Access)
    }
}
