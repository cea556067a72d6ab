//! The statements that write one row.

use rowmill_sdk::prelude::*;
use rowmill_sdk_sql::Statement;

/// What a column is set to.
pub struct Term<'a> {
    pub sql: &'a str,
    /// What the first `?` in it stands for.
    pub value: Option<Value>,
}

impl From<Value> for Term<'_> {
    fn from(value: Value) -> Self {
        Self { sql: "?", value: Some(value) }
    }
}

impl Term<'_> {
    fn add_to(self, statement: &mut Statement) {
        match self.sql.split_once('?').zip(self.value) {
            Some(((before, after), value)) => statement.push(before).bind(value).push(after),
            None => statement.push(self.sql),
        };
    }
}

/// `INSERT INTO table (column, …) VALUES (term, …)`, with `clause` ahead of `VALUES`.
pub fn insert(table: &str, clause: &str, terms: Vec<(&str, Term)>) -> Statement {
    insert_with("INSERT", table, clause, terms)
}

/// The same, with another `verb` ahead of `INTO`.
pub fn insert_with(verb: &str, table: &str, clause: &str, terms: Vec<(&str, Term)>) -> Statement {
    let columns: Vec<&str> = terms.iter().map(|(column, _)| *column).collect();
    let mut statement =
        Statement::from(format!("{verb} INTO {table} ({}){clause} VALUES (", columns.join(", ")));
    for (number, (_, term)) in terms.into_iter().enumerate() {
        term.add_to(statement.push(if number == 0 { "" } else { ", " }));
    }
    statement.push(")").is_fitted = true;
    statement
}

/// `UPDATE table SET column = term, …`.
pub fn update<'a>(table: &str, terms: impl IntoIterator<Item = (&'a str, Term<'a>)>) -> Statement {
    let mut statement = Statement::from(format!("UPDATE {table} SET "));
    statement.is_fitted = true;
    assign(&mut statement, terms);
    statement
}

/// Adds `column = term, …`.
pub fn assign<'a>(statement: &mut Statement, terms: impl IntoIterator<Item = (&'a str, Term<'a>)>) {
    for (number, (column, term)) in terms.into_iter().enumerate() {
        term.add_to(statement.push(if number == 0 { "" } else { ", " }).push(column).push(" = "));
    }
}

/// Adds `WHERE column = value AND …`, in which null equals null.
pub fn where_equal<'a>(statement: Statement, values: impl Iterator<Item = (&'a str, Value)>) -> Statement {
    where_terms(statement, values.map(|(column, value)| (column, value.into())))
}

/// The same, for columns that SQL may compute.
pub fn where_terms<'a>(statement: Statement, terms: impl Iterator<Item = (&'a str, Term<'a>)>) -> Statement {
    add_tests(statement, " WHERE ", "", terms)
}

/// Adds the same tests to a `WHERE` clause, for columns of the table called `t`.
pub fn and_equal<'a>(statement: Statement, values: impl Iterator<Item = (&'a str, Value)>) -> Statement {
    add_tests(statement, " AND ", "t.", values.map(|(column, value)| (column, value.into())))
}

fn add_tests<'a>(
    mut statement: Statement,
    opening: &str,
    owner: &str,
    terms: impl Iterator<Item = (&'a str, Term<'a>)>,
) -> Statement {
    statement.is_fitted = true;
    for (number, (column, term)) in terms.enumerate() {
        statement.push(if number == 0 { opening } else { " AND " }).push(owner).push(column);
        match term {
            Term { sql: "?", value: Some(Value::Null) } => _ = statement.push(" IS NULL"),
            term => term.add_to(statement.push(" = ")),
        }
    }
    statement
}
