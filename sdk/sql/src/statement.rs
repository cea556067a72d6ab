//! SQL with its values kept apart.

use std::ops::Range;

use rowmill_sdk::{Batch, Type, Value};
use serde::{Deserialize, Serialize};

/// One SQL statement, and the values that are bound to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Statement {
    text: String,
    /// Where in the text each value stands.
    places: Vec<usize>,
    values: Vec<Value>,
    /// Whether each value is known to have the type of the column that it meets.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_fitted: bool,
    /// Whether it only sets or releases a savepoint, so that a driver may keep it back and send it with the next
    /// request. If it fails then, that request and all later ones must fail, until the transaction is rolled back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_deferrable: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    outputs: Vec<Output>,
}

/// A parameter of a procedure through which a value comes out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Output {
    /// Its place among the statement's [values](Statement::values), from 0.
    pub position: usize,
    /// The type that is wanted of it.
    pub kind: Type,
    /// Whether the value in that place goes in first.
    pub goes_in: bool,
}

impl Statement {
    /// Adds SQL.
    pub fn push(&mut self, sql: &str) -> &mut Self {
        self.text.push_str(sql);
        self
    }

    /// Adds a bound value.
    pub fn bind(&mut self, value: Value) -> &mut Self {
        self.places.push(self.text.len());
        self.values.push(value);
        self
    }

    /// The same statement, with SQL ahead of it and after it.
    pub fn between(mut self, before: &str, after: &str) -> Self {
        self.text = [before, &self.text, after].concat();
        self.places.iter_mut().for_each(|place| *place += before.len());
        self
    }

    /// Adds a parameter through which a value comes out, after `value` has gone in, if there is one.
    pub fn bind_output(&mut self, kind: Type, value: Option<Value>) -> &mut Self {
        self.outputs.push(Output { position: self.values.len(), kind, goes_in: value.is_some() });
        self.bind(value.unwrap_or_default())
    }

    /// The parameters whose values the statement gives as its one row, when it is run as a query. Only
    /// a driver that [asks for them](crate::DialectRules::binds_outputs) gets any.
    pub fn outputs(&self) -> &[Output] {
        &self.outputs
    }

    /// Its values, in order.
    pub fn values(&self) -> &[Value] {
        &self.values
    }

    /// Its SQL, with what `marker` gives for each value's number, from 1.
    pub fn text(&self, marker: impl Fn(usize) -> String) -> String {
        let mut text = String::new();
        let mut start = 0;
        for (position, &place) in self.places.iter().enumerate() {
            text.extend([&self.text[start..place], &marker(position + 1)]);
            start = place;
        }
        text + &self.text[start..]
    }

    /// Its SQL, with `?` for each value.
    pub fn with_question_marks(&self) -> String {
        self.text(|_| "?".into())
    }
}

impl<T: Into<String>> From<T> for Statement {
    fn from(sql: T) -> Self {
        Self { text: sql.into(), ..Self::default() }
    }
}

/// Where [`Connection::insert`](super::Connection::insert) puts its rows. The names are ready to
/// stand in SQL.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Insert {
    /// The table.
    pub table: String,
    /// The table's column for each column of the rows.
    pub columns: Vec<String>,
}

impl Insert {
    /// An `INSERT` of `rows` rows, with what `marker` gives for each value's number, from 1.
    pub fn text(&self, rows: usize, marker: impl Fn(usize) -> String) -> String {
        let width = self.columns.len();
        let row = |row| (1..=width).map(|column| marker(row * width + column)).collect::<Vec<_>>().join(", ");
        let rows: Vec<String> = (0..rows).map(row).collect();
        format!("INSERT INTO {} ({}) VALUES ({})", self.table, self.columns.join(", "), rows.join("), ("))
    }

    /// Cuts `rows` into the runs that one statement each inserts, with at most `values` values or
    /// else one row. Runs have only a few lengths, so that their statements are prepared once.
    pub fn runs(&self, rows: &Batch, values: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let (count, most) = (rows.len(), (values / self.columns.len().max(1)).max(1));
        let mut start = 0;
        std::iter::from_fn(move || {
            let length = 1 << (count - start).min(most).checked_ilog2()?;
            start += length;
            Some(start - length..start)
        })
    }
}
