//! Which items of a loop are done.
//!
//! An item that runs singly is known by its values, so it may come at any place in a resumed run. A group has one
//! record for all its items, which must come at the same places again, unless it records each of them.

use std::sync::{Arc, Mutex};

use rowmill_sdk::{Result, Value, Variable, error};

use super::{Unit, hash, refusal};
use crate::{
    run::{Frame, loops::Items},
    threads::lock,
};

/// How far one loop has come.
#[derive(Default)]
pub struct LoopRecord(Mutex<Progress>);

#[derive(Default)]
struct Progress {
    position: usize,
    /// The sum of the hashes of the items so far.
    sum: u64,
    /// While a recorded group is being skipped: its key, the position of its end, and what `sum` must be there.
    skipping: Option<(u64, usize, u64)>,
}

impl LoopRecord {
    /// Counts an item that runs singly, and gives its key.
    pub fn note_single(&self, item: &[(Variable, Value)]) -> u64 {
        let values = item.iter().filter(|(variable, _)| !is_counter(variable));
        let key = values.fold(0, |key, (_, value)| mix(key, value));
        self.advance(1, key);
        key
    }

    /// What [`LoopRecord::note_single`] would give for each of the items in `rows`.
    pub fn keys_of(items: &Items, rows: std::ops::Range<usize>) -> Vec<u64> {
        let variables = items.variables.iter().filter(|(variable, _)| !is_counter(variable));
        let columns: Vec<_> = variables.map(|(_, column)| items.rows.column(*column)).collect();
        rows.map(|row| columns.iter().fold(0, |key, column| mix(key, &column.value(row)))).collect()
    }

    /// Counts items that have run in one group, and have a record each.
    pub fn note_joint(&self, keys: &[u64]) {
        keys.iter().for_each(|&key| self.advance(1, key));
    }

    /// How many items there have been.
    pub fn position(&self) -> usize {
        lock(&self.0).position
    }

    /// The key of all the items so far.
    pub fn key_of_all(&self) -> u64 {
        lock(&self.0).sum
    }

    fn advance(&self, count: usize, sum: u64) {
        let mut progress = lock(&self.0);
        progress.position += count;
        progress.sum = progress.sum.wrapping_add(sum);
    }

    /// The unit of a group that starts with the next item.
    pub fn begin_group(&self, frame: &Frame) -> Option<Arc<Unit>> {
        frame.unit.as_ref()?.begin_group(frame, self.group_key(frame, lock(&self.0).position))
    }

    fn group_key(&self, frame: &Frame, position: usize) -> u64 {
        let iterator = frame.iterator.map(|id| &frame.job.component(id).name);
        hash((frame.unit.as_ref().map(|unit| unit.key), iterator, position))
    }

    /// Counts the items of a group that have succeeded, and records them if the group `may_be_skipped`.
    pub fn end_group(
        &self,
        frame: &Frame,
        items: &Items,
        rows: std::ops::Range<usize>,
        may_be_skipped: bool,
    ) {
        let Some(unit) = &frame.unit else { return };
        let (count, sum) = (rows.len(), sum_of(items, rows));
        self.advance(count, sum);
        unit.end_group(frame, (may_be_skipped && count > 0).then_some((count, sum)));
    }

    /// Passes over the items from `row` on that a group has done in an earlier run, and gives their number.
    pub fn skip_group(&self, frame: &Frame, items: &Items, row: usize) -> Result<usize> {
        let Some(unit) = &frame.unit else { return Ok(0) };
        let mut progress = lock(&self.0);
        let Progress { position, sum, skipping } = &mut *progress;
        if skipping.is_none() {
            let key = self.group_key(frame, *position);
            let group = unit.find_group(key);
            *skipping = group.map(|(count, of_group)| (key, *position + count, sum.wrapping_add(of_group)));
        }
        let Some((key, end, expected)) = *skipping else { return Ok(0) };
        let count = (end - *position).min(items.rows.len() - row);
        *position += count;
        *sum = sum.wrapping_add(sum_of(items, row..row + count));
        if *position == end {
            if *sum != expected {
                return Err(changed());
            }
            *skipping = None;
            unit.skip_group(frame, key)?;
        }
        Ok(count)
    }

    pub fn is_skipping(&self) -> bool {
        lock(&self.0).skipping.is_some()
    }

    /// Comes after the last item.
    pub fn check_end(&self) -> Result<()> {
        lock(&self.0).skipping.map_or(Ok(()), |_| Err(changed()))
    }
}

fn changed() -> rowmill_sdk::Error {
    refusal(error!("its items have changed among those that have committed"), "the run can't be resumed")
}

fn sum_of(items: &Items, rows: std::ops::Range<usize>) -> u64 {
    LoopRecord::keys_of(items, rows).into_iter().fold(0, u64::wrapping_add)
}

/// An item's number changes when earlier ones are gone, as files are that the loop has moved.
fn is_counter(variable: &Variable) -> bool {
    let is_counter = |key: &str| ["_CURRENT_ITERATION", "_NB_FILE"].iter().any(|end| key.ends_with(end));
    matches!(variable, Variable::Global(key) if is_counter(key))
}

fn mix(key: u64, value: &Value) -> u64 {
    match value {
        Value::Null => hash(key),
        Value::String(text) => hash((key, text)),
        Value::Int(number) => hash((key, number)),
        Value::Long(number) => hash((key, number)),
        other => hash((key, other.to_string())),
    }
}
