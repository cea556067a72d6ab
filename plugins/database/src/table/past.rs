//! The versions of a dimension that have ended, which tell a row that comes again from a change.

use std::collections::HashMap;

use rowmill_sdk::DateTime;

/// A version that has ended.
#[derive(Clone, Copy)]
pub struct Ended {
    pub start: Option<DateTime>,
    pub end: Option<DateTime>,
    /// A hash of its type 2 values.
    pub values: u64,
}

/// Each key's ended versions, from the oldest on.
pub type Past = HashMap<Vec<u8>, Vec<Ended>>;

/// Whether a row from before the start of its key's current version tells nothing new. If the dimension has
/// no version for that time, the row must agree with the first version or the current one.
pub fn is_replay(past: &[Ended], current: u64, values: u64, time: DateTime) -> bool {
    let is_in_force = |version: &&Ended| {
        let has_started = version.start.is_none_or(|start| start <= time);
        // Of several versions at one time, all but the last end as they start.
        has_started && (version.start == Some(time) || version.end.is_none_or(|end| time < end))
    };
    let in_force: Vec<u64> = past.iter().filter(is_in_force).map(|version| version.values).collect();
    match in_force[..] {
        [] => values == current || past.first().is_some_and(|first| first.values == values),
        _ => in_force.contains(&values),
    }
}

/// Rows of one key that go back to an earlier version's values, at no time that could tell whether
/// they are a change. They are a replay if they go on through each later version up to the current one.
#[derive(Clone)]
pub struct Retracing<Row> {
    /// The values of the versions that the rows may be retracing, ending with the current one.
    trail: Vec<u64>,
    /// For each way that the rows fit the trail, where the latest row stands on it.
    places: Vec<usize>,
    rows: Vec<Row>,
    /// How many of the rows, from the first, are known to be a replay.
    replayed: usize,
}

impl<Row> Retracing<Row> {
    /// None if no version of the `trail` has these `values`.
    pub fn start(trail: Vec<u64>, values: u64) -> Option<Self> {
        let places: Vec<usize> = (0..trail.len()).filter(|&place| trail[place] == values).collect();
        (!places.is_empty()).then_some(Self { trail, places, rows: Vec::new(), replayed: 0 })
    }

    /// Takes the next row, or gives it back if it leaves the trail.
    pub fn follow(&mut self, row: Row, values: u64) -> Option<Row> {
        if self.places.first().is_some_and(|&place| self.trail[place] != values) {
            self.places.iter_mut().for_each(|place| *place += 1);
            self.places.retain(|&place| self.trail.get(place) == Some(&values));
        }
        if self.places.is_empty() {
            return Some(row);
        }
        if self.places.last() == Some(&(self.trail.len() - 1)) {
            self.replayed = self.rows.len();
        }
        self.rows.push(row);
        None
    }

    /// The rows that are still to take effect. The one that has reached the current version is among
    /// them, since its other columns may have changed.
    pub fn into_changes(mut self) -> Vec<Row> {
        self.rows.split_off(self.replayed)
    }
}
