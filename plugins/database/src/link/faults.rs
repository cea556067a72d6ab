//! What a database's error means for the rows that follow, by its SQLSTATE.

use rowmill_sdk::Error;

fn is_of(error: &Error, classes: &[&str]) -> bool {
    error.code.as_deref().is_some_and(|state| classes.iter().any(|class| state.starts_with(class)))
}

/// Whether it is about a row's values, rather than the SQL or the connection: bad data, a broken
/// constraint, a trigger's refusal, a view's check, or a value too big to index.
pub fn is_row_fault(error: &Error) -> bool {
    is_of(error, &["21", "22", "23", "27", "44", "45", "54", "P0"])
}

/// Whether it is about one statement, so that the next may succeed. A lost connection, a transaction
/// that has been undone, a lack of resources and a shutdown are not.
pub fn is_statement_fault(error: &Error) -> bool {
    error.code.is_some() && !is_of(error, &["08", "25", "40", "53", "57", "58"])
}

/// Whether the server or the connection failed it, so that it says nothing about the statement.
pub fn is_session_fault(error: &Error) -> bool {
    error.code.is_some() && !is_statement_fault(error)
}

pub fn is_lost(error: &Error) -> bool {
    is_of(error, &["08"])
}

/// Whether the database has rolled the transaction back, as it does after a deadlock.
pub fn undoes_transaction(error: &Error) -> bool {
    is_of(error, &["40"])
}
