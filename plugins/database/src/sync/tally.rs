//! Noticing that a table with no key would lose a pruned row, which shares its `incremental` value with another.

use std::collections::BTreeMap;

use rowmill_sdk::prelude::*;
use rowmill_sdk_sql::Statement;

use super::{Syncing, catalogue::TableColumn, changes::OR_START_ANEW, marks::Window};
use crate::link::Held;

/// How many rows the target has for each value of the marked column, from the mark on.
pub struct Tally {
    column: String,
    query: Statement,
    counts: BTreeMap<String, u64>,
}

impl Tally {
    pub fn of(
        target: &mut Held,
        sync: &Syncing,
        table: &str,
        copy: &TableColumn,
        window: Option<&Window>,
    ) -> Result<Self> {
        let quoted = sync.to.dialect.quote(copy.name());
        let select = format!("SELECT {quoted}, COUNT(*) FROM {table}");
        let mut query = match window {
            Some(window) => window.in_target(copy).narrow(select, &sync.to),
            None => select.into(),
        };
        query.push(&format!(" GROUP BY {quoted}"));
        Ok(Self { column: copy.name().into(), counts: count(target, &query)?, query })
    }

    /// Comes when the rows of each value that the source still has have been replaced.
    pub fn check_none_fewer(self, target: &mut Held) -> Result<()> {
        let now = count(target, &self.query)?;
        match self.counts.iter().find(|(value, count)| now.get(*value).is_none_or(|now| now < count)) {
            None => Ok(()),
            Some((value, _)) => Err(error!(
                "it has no key, and the source has pruned only some of the rows whose `{}` is {value}, which the copy would lose",
                self.column
            )
            .help(format!("name its key in `keys`, {OR_START_ANEW}"))),
        }
    }
}

fn count(target: &mut Held, query: &Statement) -> Result<BTreeMap<String, u64>> {
    let found = target.fetch(query.clone())?;
    let pairs = found.iter().flat_map(|rows| rows.column(0).values().zip(rows.column(1).values()));
    // A row with no value may have got one since, and is then copied under that.
    let pairs = pairs.filter(|(value, _)| !value.is_null() && value.as_str() != Some(""));
    Ok(pairs.map(|(value, count)| (value.to_string(), count.to_string().parse().unwrap_or(0))).collect())
}
