//! Where a component's database is: its own settings, or those of a connection.

use serde_json::json;

use super::{
    values,
    vendor::{self, Vendor},
};
use crate::{
    java::{self, Piece},
    project::Node,
    translate::{Step, Topic, words},
};

/// The parameters that say where a database is, and who connects.
const ADDRESS: &str = "HOST SERVER PORT DBNAME USER PASS PROPERTIES URL CONNECTION_TYPE RAC_URL JDBC_URL \
    LOCAL_SERVICE_NAME ACCOUNT WAREHOUSE ROLE ACTIVE_DIR_AUTH USE_SSL USE_TNS_FILE TNS_FILE SPECIFY_DATASOURCE_ALIAS \
    DATASOURCE_ALIAS AUTHENTICATION SNOWFLAKE_SCHEMA USE_TRANSACTION";
/// Those that pick a JDBC driver, or that Talend itself passes over.
const DRIVER: &str = "TYPE DB_VERSION DB_DRIVER DRIVER DRIVER_JAR DRIVER_CLASS MAPPING ENCODING DISABLE_CBC_PROTECTION \
    SSL_TRUSTSERVER_TRUSTSTORE SSL_TRUSTSERVER_PASSWORD SSL_KEYSTORE SSL_KEYSTORE_PASSWORD TNS_EDITOR \
    DRIVER_VERSION USE_LOG_FILE LOG_FILE LOG_LEVEL USE_STRING_PROPERTIES ENTRY_PROPERTIES";
const SCHEMA: [&str; 3] = ["SCHEMA_DB", "DB_SCHEMA", "TABLESCHEMA"];

const NO_TLS: &str = "sslmode=disable";
const NO_TLS_NOTICE: &str = "sslmode=disable: take it out if the server has a certificate that verifies";

pub fn ignore(step: &Step, names: &str) {
    step.ignore(&names.split_whitespace().collect::<Vec<_>>());
}

/// A number as part of a text. Talend has it with or without quotes.
pub fn digits(step: &Step, name: &str) -> Option<String> {
    step.number(name).map(|number| number.as_str().map_or_else(|| number.to_string(), String::from))
}

/// The name of the connection that a component uses or ends, if it has one.
pub fn connection_of(node: &Node) -> Option<&str> {
    let always_shares = ["Commit", "Rollback", "Close", "TableList", "ColumnList", "LastInsertId"];
    let always_shares = always_shares.iter().any(|end| node.kind.ends_with(end));
    let parameter = vendor::of_create_table(node).map_or("CONNECTION", |(_, parameter)| parameter);
    (always_shares || node.is_on("USE_EXISTING_CONNECTION")).then(|| node.value(parameter))
}

/// The node that holds a component's address.
pub fn owner<'a>(step: &Step<'a>) -> &'a Node {
    connection_of(step.node).and_then(|name| step.scope.job.node(name)).unwrap_or(step.node)
}

/// The schema that Talend puts ahead of a table's name.
pub fn db_schema(step: &Step) -> Option<String> {
    if step.switch("USE_ALTERNATE_SCHEMA", &["ALTERNATE_SCHEMA"]) {
        return step.text("ALTERNATE_SCHEMA");
    }
    let takes_one = !matches!(Vendor::of(step.node), Vendor::MySql | Vendor::Sqlite);
    schema_of(owner(step))
        .filter(|_| takes_one)
        .map(|java| step.text_of(java))
        .filter(|schema| !schema.is_empty())
}

/// The Java of the schema that a component names.
pub fn schema_of(node: &Node) -> Option<&str> {
    SCHEMA.iter().map(|name| node.value(name)).find(|java| !java::is_blank(java))
}

/// Sets `connection`, or else `url` and what goes with it.
pub fn link(step: &Step) {
    step.ignore(&["USE_EXISTING_CONNECTION", "CONNECTION"]);
    match connection_of(step.node) {
        Some(name) if step.scope.job.node(name).is_none() => {
            step.block("its connection is missing or switched off", &format!("CONNECTION = {name}"));
        }
        Some(name) => step.set("connection", name),
        None => address(step),
    }
    ignore(step, ADDRESS);
    ignore(step, DRIVER);
    step.ignore(&SCHEMA);
}

fn address(step: &Step) {
    for name in ["ACTIVE_DIR_AUTH", "USE_TNS_FILE"].into_iter().filter(|name| step.flag(name)) {
        step.block_setting(name);
    }
    if !matches!(step.word("AUTHENTICATION"), "" | "BASIC") {
        step.block_setting("AUTHENTICATION");
    }
    let vendor = Vendor::of(step.node);
    if step.node.kind.starts_with("tRedshift") && !matches!(step.word("JDBC_URL"), "" | "STANDARD") {
        step.block_setting("JDBC_URL");
    }
    // Informix may be told to do without transactions.
    if !step.flag_or("USE_TRANSACTION", true) {
        step.block_setting("USE_TRANSACTION");
    }
    let wants_tls = step.flag("USE_SSL");
    let given = |name| step.text(name).filter(|text| !text.is_empty());
    let mut options = given("PROPERTIES").filter(|_| !matches!(vendor, Vendor::Access | Vendor::Other));
    let host = given("HOST").or_else(|| given("SERVER")).unwrap_or("localhost".into());
    let port = digits(step, "PORT").map_or(String::new(), |port| format!(":{port}"));
    let database = given("DBNAME").unwrap_or_default();
    let on_network = |scheme: &str, path: &str| {
        let url = format!("{scheme}://{host}{port}/{path}");
        if wants_tls { url } else { without_tls(step, &host, url) }
    };
    let is_windows_login = |options: &mut String| options.to_lowercase().contains("integratedsecurity=true");
    let url = match vendor {
        Vendor::Postgres => on_network("postgres", &database),
        Vendor::MySql => on_network("mysql", &database),
        Vendor::SqlServer if options.take_if(is_windows_login).is_some() => {
            step.notice(Topic::Differs, "a Windows login to SQL Server needs Microsoft's ODBC Driver 18");
            let server = format!("Server={host}{};Database={database}", port.replacen(':', ",", 1));
            let url = format!(
                "odbc:Driver={{ODBC Driver 18 for SQL Server}};{server};Trusted_Connection=yes;Encrypt=no"
            );
            return step.set_connection(json!({ "url": url }));
        }
        Vendor::SqlServer => on_network("mssql", &database),
        Vendor::Db2 => on_network("db2", &database),
        Vendor::Oracle => match step.word("CONNECTION_TYPE") {
            "ORACLE_SERVICE_NAME" => on_network("oracle", &database),
            "ORACLE_SID" | "" => on_network("oracle", &format!("?sid={database}")),
            "ORACLE_OCI" => format!("oracle:{}", given("LOCAL_SERVICE_NAME").unwrap_or_default()),
            "ORACLE_RAC" => jdbc_url(step, "RAC_URL"),
            _ => jdbc_url(step, "JDBC_URL"),
        },
        Vendor::Snowflake => {
            let keys = [("schema", "SNOWFLAKE_SCHEMA"), ("warehouse", "WAREHOUSE"), ("role", "ROLE")];
            let pairs: Vec<_> =
                keys.iter().filter_map(|(key, name)| Some(format!("{key}={}", given(name)?))).collect();
            let url = format!(
                "snowflake://{}.snowflakecomputing.com/{database}",
                given("ACCOUNT").unwrap_or_default()
            );
            if pairs.is_empty() { url } else { format!("{url}?{}", pairs.join("&")) }
        }
        Vendor::Sqlite => format!("sqlite:{}", file(step, "DBFILE_SQLITE")),
        Vendor::Access => {
            format!("odbc:Driver={{Microsoft Access Driver (*.mdb, *.accdb)}};DBQ={}", file(step, "DBNAME"))
        }
        Vendor::Jdbc => jdbc_url(step, "URL"),
        Vendor::Other => {
            step.notice(
                Topic::Differs,
                format!("{} needs an ODBC data source named {database}", step.node.kind),
            );
            format!("odbc:DSN={database}")
        }
    };
    if matches!(vendor, Vendor::Oracle | Vendor::Snowflake | Vendor::Db2 | Vendor::Access) {
        step.notice(
            Topic::Differs,
            format!("{vendor:?} is reached through its ODBC driver, which must be installed"),
        );
    }
    // A descriptor names its own protocol, and an ODBC source has its own settings.
    let takes_tls =
        url.contains("://") || url.contains("jdbc:oracle:") && !url.to_lowercase().contains("(protocol");
    if wants_tls {
        step.notice(
            Topic::Differs,
            "USE_SSL reads no Java trust store: the machine or its driver must trust the server",
        );
    } else if url.contains("jdbc:oracle:") && !url.to_lowercase().contains("(protocol") {
        options = Some(options.map_or(NO_TLS.into(), |own| format!("{NO_TLS}&{own}")));
        step.notice(Topic::Differs, NO_TLS_NOTICE);
    }
    let user = given("USER").filter(|_| vendor != Vendor::Sqlite);
    let place = match url.contains(&host) {
        false => step.name_for(&url),
        true if is_local(&host) => String::new(),
        true => step.name_for(&host),
    };
    let account = user.as_ref().map(|user| words(&format!("{vendor:?} {place} {}", step.name_for(user))));
    step.set_connection(json!({
        "url": without_password(step, &url, account.as_deref()),
        "options": options.map(|options| without_password(step, &options, account.as_deref())),
        "tls": (wants_tls && takes_tls).then_some(true),
        "driver_class": (vendor == Vendor::Jdbc).then(|| carry_driver(step, &url)),
        "username": user,
        "password": account.and_then(|account| password(step, &account)),
    }));
}

/// Adds a tJDBC component's driver to the job's `jars`, unless Rowmill takes its URL without, and gives its class.
fn carry_driver(step: &Step, url: &str) -> Option<String> {
    let scheme = url.strip_prefix("jdbc:").and_then(|rest| rest.split(':').next());
    if matches!(scheme, Some("postgresql" | "mysql" | "mariadb" | "sqlserver" | "jtds" | "sqlite")) {
        return None;
    }
    let jars = step.rows("DRIVER_JAR");
    // These go through ODBC, as the vendor's own components do, until their JARs are there.
    let has_odbc = matches!(scheme, Some("oracle" | "db2" | "snowflake"));
    let missing = jars.iter().find_map(|row| step.scope.missing_jar(row.get("JAR_NAME")));
    if let Some(jar) = missing.filter(|_| has_odbc) {
        let how =
            format!("its ODBC driver, which must be installed. For JDBC, supply {jar} and import again");
        step.notice(Topic::Differs, format!("jdbc:{} is reached through {how}", scheme.unwrap_or_default()));
        return None;
    }
    jars.iter().for_each(|row| step.scope.need_jar(row.get("JAR_NAME")));
    step.text("DRIVER_CLASS").filter(|class| !class.is_empty() && !jars.is_empty())
}

fn file(step: &Step, parameter: &str) -> String {
    let own = step.path(parameter).filter(|_| step.node.kind == "tCreateTable");
    own.or_else(|| step.path("DBNAME")).unwrap_or_default()
}

fn is_local(host: &str) -> bool {
    matches!(host, "localhost" | "127.0.0.1")
}

/// Talend's drivers verify no server unless their options say so, and those still count.
fn without_tls(step: &Step, host: &str, url: String) -> String {
    let insists =
        [".windows.net", ".azure.com", ".azuresynapse.net"].iter().any(|cloud| host.ends_with(cloud));
    if insists || is_local(host) {
        return url;
    }
    step.notice(Topic::Differs, NO_TLS_NOTICE);
    format!("{url}{}{NO_TLS}", if url.contains('?') { '&' } else { '?' })
}

/// A JDBC URL is read as it is. What Java joins into it may hold its punctuation.
fn jdbc_url(step: &Step, parameter: &str) -> String {
    let mut pieces = step.java(parameter).map(|java| step.pieces_of(java)).unwrap_or_default();
    for piece in pieces.iter_mut().skip(1) {
        if let Piece::Java(java) = piece {
            *java = format!("raw({java})");
        }
    }
    java::template(&pieces)
}

/// A URL or its options, with a secret in place of a password that is spelled out in it.
fn without_password(step: &Step, text: &str, account: Option<&str>) -> String {
    let lower = text.to_ascii_lowercase();
    let after = |mark: &str, from: usize| lower[from..].find(mark).map(|at| from + at + mark.len());
    let keyed = after("password=", 0).or_else(|| after("pwd=", 0));
    let keyed = keyed.map(|start| start..text[start..].find(['&', ';']).map_or(text.len(), |at| start + at));
    let in_login = || {
        let start = if lower.contains("oracle:") { after("/", 0) } else { after(":", after("//", 0)?) }?;
        Some(start..text.rfind('@')?).filter(|span| !span.is_empty())
    };
    match keyed.or_else(in_login).filter(|span| !span.is_empty() && !text[span.clone()].starts_with("{{")) {
        Some(span) => {
            format!("{}{}{}", &text[..span.start], step.secret(account, "password"), &text[span.end..])
        }
        None => text.into(),
    }
}

/// Talend encrypts even a reference to the context. A user that comes from there tells which it was.
fn password(step: &Step, account: &str) -> Option<String> {
    let user = step.word("USER").strip_prefix("context.").unwrap_or_default();
    let twins = [
        ("Login", "Password"),
        ("userId", "password"),
        ("User", "Password"),
        ("Username", "Password"),
        ("USER", "PASSWORD"),
        ("user", "password"),
        ("username", "password"),
    ];
    let twin = twins.iter().filter_map(|(own, other)| Some(format!("{}{other}", user.strip_suffix(own)?)));
    let is_encrypted = step.node.parameters.get("PASS").is_some_and(|own| own.field == "PASSWORD");
    let mut twin = twin.filter(|name| is_encrypted && values::variable(step, name).is_some());
    twin.next()
        .map(|name| step.text_of(&format!("context.{name}")))
        .or_else(|| step.password("PASS", Some(account)))
}
