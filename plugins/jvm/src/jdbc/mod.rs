//! The SQL driver that passes everything on to a JDBC driver in the job's `jars`.

mod connection;
mod faults;
mod fractions;
mod product;
mod session;
mod types;
mod url;

use std::{collections::BTreeMap, path::PathBuf, sync::Mutex};

use rowmill_sdk::{Handle, prelude::*};
use rowmill_sdk_sql::{
    Address, ConnectionRef, DialectRules, Dialects, DialectsRef, Driver, DriverRef, JdbcJars, JdbcJarsRef,
};

use crate::jars;

/// What each product that has been connected to has said of its SQL.
static RULES: Mutex<BTreeMap<String, DialectRules>> = Mutex::new(BTreeMap::new());

/// The schemes that would otherwise go through ODBC, each with the class of its vendor's driver.
const PREFERRED_DRIVERS: [(&str, &str); 3] = [
    ("oracle", "oracle.jdbc.OracleDriver"),
    ("db2", "com.ibm.db2.jcc.DB2Driver"),
    ("snowflake", "net.snowflake.client.jdbc.SnowflakeDriver"),
];

struct Jdbc;

pub fn driver() -> Handle {
    DriverRef::new(Jdbc).0
}

pub fn dialects() -> Handle {
    DialectsRef::new(Jdbc).0
}

pub fn jar_inspector() -> Handle {
    JdbcJarsRef::new(Jdbc).0
}

impl Driver for Jdbc {
    fn product(&self) -> Result<String> {
        Ok(String::new())
    }

    fn connect(&self, address: Address) -> Result<ConnectionRef> {
        let (session, facts) = session::Session::connect(&address)?;
        RULES.lock()?.insert(facts.product_name.clone(), product::rules(session.product, &facts));
        Ok(ConnectionRef::new(connection::Open::new(session, facts.product_name, address.zone()?)?))
    }
}

impl Dialects for Jdbc {
    fn rules(&self, product: String) -> Result<Option<DialectRules>> {
        Ok(RULES.lock()?.get(&product).cloned())
    }
}

impl JdbcJars for Jdbc {
    fn prefers(&self, scheme: String, jars: Vec<PathBuf>) -> Result<bool> {
        let preferred = PREFERRED_DRIVERS.iter().find(|(listed, _)| *listed == scheme);
        preferred.map_or(Ok(false), |(_, class)| jars::has_class(&jars, class))
    }

    fn check(&self, jars: Vec<PathBuf>) -> Result<()> {
        jars::expand(&jars).map(drop)
    }
}
