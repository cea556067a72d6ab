//! What differs between the databases behind JDBC, beyond what their drivers tell.

use rowmill_sdk::{Date, Result, Type, Value, error};
use rowmill_sdk_sql::{
    DialectRules,
    Product::{self, *},
    SavepointSql,
};

use super::session::{BACK_TO_SAVEPOINT, Facts, RELEASE_SAVEPOINT, SET_SAVEPOINT};

/// How many rows a driver is asked to hold at a time. Most would otherwise hold ten, or all.
const FETCH_SIZE: i32 = 2048;

/// Whether its driver takes and gives `java.time` values as they are. MariaDB's and HSQLDB's move them
/// through the JVM's zone.
pub fn knows_java_time(product: Product) -> bool {
    matches!(product, Postgres | SqlServer | Oracle | H2)
}

/// Whether a moment can be bound with its offset.
pub fn takes_offsets(product: Product) -> bool {
    knows_java_time(product) || product == HyperSql
}

/// Whether a null must be bound with its parameter's type, which costs other drivers a round trip to find.
pub fn needs_typed_nulls(product: Product) -> bool {
    matches!(product, Derby | Db2)
}

/// Derby copies a batch's times through the JVM's zone, and so moves those in the hour that spring skips.
pub fn batches_exactly(product: Product) -> bool {
    product != Derby
}

/// What stands for `value` in the job's own SQL. Left to themselves, some products would cut a value to
/// the type that it meets.
pub fn marker(product: Product, value: &Value) -> String {
    let kind = match (product, value) {
        (Postgres | H2 | HyperSql | Derby | Db2, Value::DateTime(_)) => "TIMESTAMP".into(),
        (H2 | HyperSql | Derby | Db2, Value::Float(_) | Value::Double(_)) => "DOUBLE PRECISION".into(),
        (H2 | HyperSql | Derby | Db2, Value::Decimal(number)) if number.scale() > 0 => {
            format!("DECIMAL({},{})", number.precision().max(number.scale().cast_unsigned()), number.scale())
        }
        _ => return "?".into(),
    };
    format!("CAST(? AS {kind})")
}

/// Refuses a value that the driver would change, or fail on with no SQLSTATE for a row.
pub fn check(product: Product, value: &Value) -> Result<()> {
    // The days from 5 to 14 October 1582, which the Julian calendar's end left out.
    let is_skipped = |day: Date| (-141_437..=-141_428).contains(&day.0);
    let (is_refused, state) = match (product, value) {
        (MySql, Value::Float(number)) => (!number.is_finite(), "22003"),
        (MySql, Value::Double(number)) => (!number.is_finite(), "22003"),
        (HyperSql | Derby, Value::Date(day)) => (is_skipped(*day), "22008"),
        (HyperSql | Derby, Value::DateTime(time)) => (is_skipped(time.date()), "22008"),
        _ => return Ok(()),
    };
    if is_refused { Err(error!("the database can't hold {value}").with_code(state)) } else { Ok(()) }
}

pub fn fetch_size(driver_class: &str) -> i32 {
    // Only this value makes MySQL's own driver stream.
    if driver_class.starts_with("com.mysql.") { i32::MIN } else { FETCH_SIZE }
}

/// The SQL of a product that the database pack doesn't know.
pub fn rules(product: Product, facts: &Facts) -> DialectRules {
    let mut rules = DialectRules::default();
    if let Some(quote) = facts.quote.chars().next().filter(|quote| *quote != ' ') {
        rules.quote = quote;
    }
    rules.column_types = column_types(product).iter().map(|&(kind, name)| (kind, name.into())).collect();
    rules.commits_definitions = facts.commits_definitions;
    rules.definitions_wait_for_all = product == HyperSql;
    rules.savepoints = facts.has_savepoints.then(|| SavepointSql {
        set: SET_SAVEPOINT.into(),
        back: BACK_TO_SAVEPOINT.into(),
        release: Some(RELEASE_SAVEPOINT.into()),
    });
    rules.counts_matches = matches!(product, H2 | HyperSql | Derby | Db2);
    rules.selects_by_values = matches!(product, HyperSql | Derby | Db2);
    rules.binds_outputs = true;
    rules
}

/// Where standard SQL's name for a type is not the product's, or holds less than it could.
fn column_types(product: Product) -> &'static [(Type, &'static str)] {
    match product {
        H2 => &[(Type::String, "VARCHAR"), (Type::Bytes, "VARBINARY")],
        HyperSql => &[(Type::String, "LONGVARCHAR"), (Type::Bytes, "LONGVARBINARY")],
        Derby => &[
            (Type::String, "VARCHAR(32672)"),
            (Type::BigDecimal, "DECIMAL(31,10)"),
            (Type::DateTime, "TIMESTAMP"),
            (Type::Instant, "TIMESTAMP"),
        ],
        Db2 => &[
            (Type::Boolean, "SMALLINT"),
            (Type::BigDecimal, "DECFLOAT(34)"),
            (Type::Instant, "TIMESTAMP(6)"),
        ],
        Teradata => &[(Type::Boolean, "BYTEINT"), (Type::BigDecimal, "NUMBER")],
        _ => &[],
    }
}
