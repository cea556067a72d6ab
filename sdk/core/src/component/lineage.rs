//! Where a column comes from, for reports.

use serde::{Deserialize, Serialize};

use crate::Lookup;

/// How a component makes one column. With none, a column is taken to be its input's of the same name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Lineage {
    /// The port that has the column, or none for every port that has it.
    pub port: Option<String>,
    /// The column's name.
    pub column: String,
    /// The expression or the rule that makes it, unless it is only carried over.
    pub rule: Option<String>,
    /// What it is made from: an input's number, with the main ones first, and a column of that input.
    pub sources: Vec<(usize, String)>,
}

impl Lineage {
    /// A column that is made from nothing yet.
    pub fn of(column: &str) -> Self {
        Self { column: column.into(), ..Self::default() }
    }

    /// The same, at one port only.
    pub fn at(self, port: &str) -> Self {
        Self { port: Some(port.into()), ..self }
    }

    /// The same, made by this expression or rule.
    pub fn by(self, rule: &str) -> Self {
        Self { rule: Some(rule.into()), ..self }
    }

    /// The same, made from one more column: that of a lookup, or else of the main input.
    pub fn using(mut self, lookup: Option<Lookup>, column: &str) -> Self {
        let source = (lookup.map_or(0, |lookup| lookup.0), column.into());
        if !self.sources.contains(&source) {
            self.sources.push(source);
        }
        self
    }
}
