//! tIntervalMatch.

use std::collections::BTreeSet;

use rowmill_sdk::prelude::*;

use super::{Addition, Search};
use crate::{
    keys::{Form, KeyColumns, NONE},
    lookup::Table,
    sort::key::ascending,
};

/// Adds columns from the row of a lookup whose range holds a value.
///
/// Of ranges that overlap, the first in the lookup is used. A null `min` or `max` leaves that end open,
/// and a null value is in no range. Values compare in tSortRow's order.
///
/// ```toml
/// [components.parcels]
/// type = "tFixedFlowInput"
/// schema = { id = "int", grams = "int" }
/// rows = [[1, 250], [2, 1200]]
///
/// [components.rates]
/// type = "tFixedFlowInput"
/// schema = { from = "int", to = "int", postage = "decimal(4,2)" }
/// rows = [[0, 500, 3.10], [501, 2000, 6.40]]
///
/// [components.stamped]
/// type = "tIntervalMatch"
/// input = "parcels"
/// lookup = "rates"
/// column = "grams"
/// min = "from"
/// max = "to"
///
/// [components.show]
/// type = "tLogRow"
/// input = "stamped"
/// ```
///
/// ```text
/// 1|250|3.10
/// 2|1200|6.40
/// ```
#[settings]
pub struct IntervalMatch {
    #[serde(flatten)]
    addition: Addition,
    /// The column of the main input that holds the value.
    column: String,
    /// The lookup's column with the least value of each range.
    min: String,
    /// The lookup's column with the end of each range.
    max: String,
    /// Whether a range holds its `max`.
    #[default(true)]
    includes_max: bool,
}

struct Ranges {
    column: usize,
    ends: [usize; 2],
    /// For the ends, and for the value.
    forms: [Form; 2],
    includes_max: bool,
}

/// A place between values: just ahead of the one with these bytes, or if true, just after it.
type Cut = (Vec<u8>, bool);

impl Component for IntervalMatch {
    fn describe() -> Descriptor {
        Descriptor::transform().reach(Reach::Nothing)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let (input, lookup) = (plan.input(), plan.lookup(self.addition.lookup));
        let find = |schema: &Schema, name, setting| {
            plan.report(schema.find(name).map_err(|error| error.at([setting])))
        };
        let found = (
            find(input, &self.column, "column"),
            find(lookup, &self.min, "min"),
            find(lookup, &self.max, "max"),
        );
        let adder = self.addition.plan(plan, |name| name == self.min || name == self.max)?;
        let (Some(column), Some(min), Some(max)) = found else { return Ok(Work::unplanned()) };
        let kind = lookup[min].kind;
        if lookup[max].kind != kind {
            return Err(error!("`{}` must have the type of `{}`, {kind}", self.max, self.min).at(["max"]));
        }
        let forms = Form::common((&self.min, kind), (&self.column, input[column].kind))
            .map_err(|error| error.at(["column"]))?;
        let ranges = Ranges { column, ends: [min, max], forms, includes_max: self.includes_max };
        plan.reads_only([column]);
        Ok(adder.into_work(plan, KeyColumns::default(), &[min, max], ranges))
    }
}

impl Search for Ranges {
    /// Each cut in order, with the match of the values from there to the next.
    type Index = Vec<(Cut, u32)>;

    fn index(&self, table: &Table) -> Result<Self::Index> {
        let ends = table.columns(self.ends)?;
        let (starts, stops) = (ascending(&ends[0], self.forms[0])?, ascending(&ends[1], self.forms[0])?);
        let mut changes = Vec::new();
        for row in 0..ends[0].len() {
            // Null is smallest, which suits an open start as it is.
            let start = (starts.value(row).to_vec(), false);
            let stop = ends[1].array().is_valid(row).then(|| (stops.value(row).to_vec(), self.includes_max));
            if stop.as_ref().is_none_or(|stop| start < *stop) {
                changes.extend([start].into_iter().chain(stop).map(|cut| (cut, row as u32)));
            }
        }
        changes.sort_unstable();
        let mut open = BTreeSet::new();
        for (_, row) in &mut changes {
            if !open.remove(row) {
                open.insert(*row);
            }
            *row = open.first().copied().unwrap_or(NONE);
        }
        Ok(changes)
    }

    fn matches(&self, rows: &Batch, _table: &Table, cuts: &Self::Index) -> Result<Vec<u32>> {
        let column = rows.column(self.column);
        let values = ascending(column, self.forms[1])?;
        let find = |row| {
            let passed = cuts.partition_point(|((bytes, is_after), _)| {
                (&bytes[..], *is_after) <= (values.value(row), false)
            });
            cuts[..passed].last().filter(|_| column.array().is_valid(row)).map_or(NONE, |(_, found)| *found)
        };
        Ok((0..rows.len()).map(find).collect())
    }
}
