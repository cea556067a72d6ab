//! A driver's exception as an error with a SQLSTATE, which tells a bad row from a lost connection.

use rowmill_sdk::prelude::*;
use rowmill_sdk_sql::{Product, lost, mysql, sql_server};

use crate::failure::Failure;

pub fn explain(failure: Failure, product: Product) -> Error {
    if let Some(error) = failure.of_setup() {
        return error;
    }
    // A batch's exception repeats the statement with its values, and has the database's own behind it.
    let refusals = failure.0.iter().filter_map(|thrown| Some((thrown, thrown.sql.as_ref()?)));
    let telling = refusals.clone().find(|(thrown, _)| !thrown.class.contains("BatchUpdateException"));
    let Some((thrown, (given, number))) = telling.or(refusals.clone().next()) else { return failure.into() };
    let error = Error::new(thrown.message.split_whitespace().collect::<Vec<_>>().join(" "));
    match state(product, given, *number) {
        state if state.starts_with("08") && product != Product::Other => lost(error),
        state => error.with_code(state),
    }
}

/// Several drivers give a state that says nothing, or too little, and the vendor's number says more.
fn state(product: Product, given: &str, number: i32) -> &str {
    let better = match (product, number) {
        _ if given.starts_with("08") => None,
        (Product::MySql, _) => number.try_into().ok().and_then(mysql::state_of),
        (Product::SqlServer, 1..) => Some(sql_server::state_of(number.cast_unsigned())),
        (Product::Oracle, 12899 | 1461) => Some("22001"),
        (Product::Oracle, 1407) => Some("23502"),
        (Product::Oracle, 1722) => Some("22018"),
        (Product::Oracle, 1013) => Some("57014"),
        // The job's own code has raised it.
        (Product::Oracle, 20_000..=20_999) => Some("45000"),
        (Product::Oracle, 28 | 1012 | 3113 | 3114 | 17_002 | 17_008 | 17_410) => Some("08006"),
        (Product::H2, 90_007 | 90_067 | 90_098 | 90_121) => Some("08006"),
        (Product::Sqlite, 19) => Some("23000"),
        _ => None,
    };
    better.unwrap_or(if given.is_empty() { "HY000" } else { given })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vendors_number_tells_a_bad_row_where_its_state_does_not() {
        assert_eq!(state(Product::Oracle, "72000", 12899), "22001");
        assert_eq!(state(Product::Oracle, "23000", 1), "23000");
        assert_eq!(state(Product::SqlServer, "S0001", 2628), "22001");
        assert_eq!(state(Product::SqlServer, "08S01", 10054), "08S01");
        assert_eq!(state(Product::Other, "", 7), "HY000");
    }
}
