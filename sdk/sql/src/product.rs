//! Which database a driver has reached.

/// A database whose ways Rowmill knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is the product with its name")]
pub enum Product {
    Postgres,
    /// MariaDB too.
    MySql,
    SqlServer,
    Oracle,
    Snowflake,
    Sqlite,
    H2,
    HyperSql,
    Derby,
    /// On any system, the AS/400 among them.
    Db2,
    Teradata,
    Other,
}

impl Product {
    /// The product of the name that a driver gives, such as `Microsoft SQL Server`.
    pub fn of(name: &str) -> Self {
        let name = name.to_lowercase();
        let marks = [
            ("sqlite", Self::Sqlite),
            ("postgres", Self::Postgres),
            ("mysql", Self::MySql),
            ("mariadb", Self::MySql),
            ("sql server", Self::SqlServer),
            ("oracle", Self::Oracle),
            ("snowflake", Self::Snowflake),
            ("hsql", Self::HyperSql),
            ("derby", Self::Derby),
            ("db2", Self::Db2),
            ("teradata", Self::Teradata),
        ];
        let marked = marks.iter().find(|(mark, _)| name.contains(mark)).map(|(_, product)| *product);
        marked.unwrap_or(if name == "h2" { Self::H2 } else { Self::Other })
    }
}
