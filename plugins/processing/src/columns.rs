//! Settings that name columns of the input.

use rowmill_sdk::prelude::*;

/// Where the column `name` is, which must be a string.
pub fn find_string(schema: &Schema, name: &str) -> Result<usize> {
    let position = schema.find(name)?;
    match schema[position].kind {
        Type::String => Ok(position),
        other => Err(error!("`{name}` has the type {other}, where a string is needed")),
    }
}

/// Where each of the columns in the list `setting` is.
pub fn find_all(schema: &Schema, names: &[String], setting: &str) -> Result<Vec<usize>> {
    let find = |(entry, name): (usize, &String)| {
        match names[..entry].contains(name) {
            true => Err(error!("`{name}` is listed twice")),
            false => schema.find(name),
        }
        .map_err(|error| error.at([setting, &entry.to_string()]))
    };
    all(names.iter().enumerate().map(find))
}

/// Every value, or else every mistake.
pub fn all<T>(outcomes: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut values = Vec::new();
    let mistakes: Vec<_> =
        outcomes.into_iter().filter_map(|outcome| outcome.map(|value| values.push(value)).err()).collect();
    Error::all(mistakes).map(|()| values)
}

/// An expression, or a table that has it as its `value`.
#[settings]
#[serde(untagged)]
pub enum Short<T> {
    Table(T),
    Value(Expression),
}

impl<T> Short<T> {
    pub fn into_table(self, of_value: impl FnOnce(Expression) -> T) -> T {
        match self {
            Self::Table(table) => table,
            Self::Value(value) => of_value(value),
        }
    }
}

/// Whether an expression with this text is a name.
pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_numeric())
        && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
        && !["null", "true", "false"].contains(&name)
}
