//! Setting equal rows aside as they come, so that only the rows that differ have to be sorted.
//!
//! A row waits in a hash table until the other side gives its equal. Two files in much the same order
//! leave few rows waiting, whatever their size.

use std::{
    collections::{VecDeque, hash_map::Entry},
    hash::BuildHasher,
};

use foldhash::{HashMap, fast::FixedState};
use rowmill_sdk::{arrow_array::UInt32Array, prelude::*};

use super::{cells::Cells, columns::Columns, packed::Packed};

/// About what the tables take for each row of a held batch.
const ROW_BYTES: usize = 64;
/// A batch is cut down to its waiting rows once they are only one in so many.
const SPARSE: usize = 8;

#[derive(Default)]
pub struct Waiting {
    /// By fingerprint, the earliest row that waits. All the rows that wait with one fingerprint are of one side.
    first: HashMap<u64, Place>,
    /// The others, in the order that they came.
    later: HashMap<u64, VecDeque<Place>>,
    /// Each batch so far, unless none of its rows is left.
    batches: Vec<Option<Box<Held>>>,
    pub bytes: usize,
}

#[derive(Clone, Copy)]
struct Place {
    batch: u32,
    /// Where the row was when its batch came.
    row: u32,
}

struct Held {
    /// 0 for the old side, and 1 for the new.
    which: usize,
    rows: Packed,
    /// Once the batch has been cut down, where each row was when it came.
    first_places: Option<Vec<u32>>,
    /// Whether each row has yet to meet an equal one.
    is_left: Vec<bool>,
    left: usize,
    bytes: usize,
}

impl Held {
    fn new(which: usize, rows: Packed, first_places: Option<Vec<u32>>) -> Self {
        let left = rows.len();
        let bytes = rows.memory_size() + left * ROW_BYTES;
        Self { which, rows, first_places, is_left: vec![true; left], left, bytes }
    }

    fn position(&self, row: u32) -> usize {
        self.first_places.as_ref().map_or(row as usize, |rows| rows.partition_point(|&other| other < row))
    }

    fn is_sparse(&self) -> bool {
        self.left <= self.is_left.len() / SPARSE
    }

    fn left_positions(&self) -> UInt32Array {
        (0..self.is_left.len() as u32).filter(|&row| self.is_left[row as usize]).collect()
    }

    fn cut_down(&self, columns: &Columns) -> Result<Self> {
        let left = self.left_positions();
        let first_place = |&row: &u32| self.first_places.as_ref().map_or(row, |places| places[row as usize]);
        let rows = Packed::new(&columns.spell(self.which, self.rows.unpack(&left)?))?;
        Ok(Self::new(self.which, rows, Some(left.values().iter().map(first_place).collect())))
    }
}

impl Waiting {
    /// Takes rows of the side `which`, and gives how many of them have met an equal row of the other side.
    pub fn add(&mut self, which: usize, cells: &Cells, columns: &Columns) -> Result<u64> {
        let batch = u32::try_from(self.batches.len())?;
        let rows = Packed::new(cells)?;
        let fingerprints = match columns.has_tolerance() {
            // Rows that may be near each other must pair in their order, here or once they are sorted.
            true => columns.fingerprints(cells, 0..rows.len()),
            false => (0..rows.len()).map(|row| FixedState::default().hash_one(rows.row(row))).collect(),
        };
        self.batches.push(Some(Box::new(Held::new(which, rows, None))));
        // Each step has a loop of its own, so that its reads from memory overlap.
        let candidates = fingerprints.into_iter().zip(0..).filter_map(|(fingerprint, row)| {
            Some((row as usize, self.meet(fingerprint, which, Place { batch, row })?))
        });
        let candidates = Vec::from_iter(candidates);
        let Some((Some(added), earlier)) = self.batches.split_last_mut() else { return Ok(0) };
        self.bytes += added.bytes;
        let located = Vec::from_iter(candidates.into_iter().filter_map(|(row, place)| {
            let other = earlier[place.batch as usize].as_ref()?;
            let position = other.position(place.row);
            Some((row, place.batch, position, other.rows.row(position)))
        }));
        let equal = located.into_iter().filter(|&(row, .., other)| added.rows.row(row) == other);
        let equal = Vec::from_iter(equal.map(|(row, batch, position, _)| (row, batch, position)));

        let mut touched = vec![batch];
        for &(row, other_batch, position) in &equal {
            let Some(other) = &mut earlier[other_batch as usize] else { continue };
            (added.is_left[row], other.is_left[position]) = (false, false);
            added.left -= 1;
            other.left -= 1;
            touched.extend(other.is_sparse().then_some(other_batch));
        }
        for batch in touched {
            let slot = &mut self.batches[batch as usize];
            let Some(held) = slot.take_if(|held| held.is_sparse()) else { continue };
            self.bytes -= held.bytes;
            if held.left > 0 {
                self.bytes += slot.insert(Box::new(held.cut_down(columns)?)).bytes;
            }
        }
        Ok(equal.len() as u64)
    }

    /// Takes out the other side's earliest row with this fingerprint. With none, the row at `place` waits.
    #[inline(always)]
    fn meet(&mut self, fingerprint: u64, which: usize, place: Place) -> Option<Place> {
        let mut first = match self.first.entry(fingerprint) {
            Entry::Occupied(first) => first,
            Entry::Vacant(free) => {
                free.insert(place);
                return None;
            }
        };
        if self.batches[first.get().batch as usize].as_ref().is_some_and(|held| held.which == which) {
            self.later.entry(fingerprint).or_default().push_back(place);
            return None;
        }
        let Some(later) = self.later.get_mut(&fingerprint) else { return Some(first.remove()) };
        let taken = first.insert(later.pop_front()?);
        if later.is_empty() {
            self.later.remove(&fingerprint);
        }
        Some(taken)
    }

    /// Takes out all the rows that have met no equal one, each batch with its side.
    pub fn give_up(&mut self) -> impl Iterator<Item = Result<(usize, Batch)>> + use<> {
        let batches = std::mem::take(self).batches.into_iter().flatten();
        batches.map(|held| Ok((held.which, held.rows.unpack(&held.left_positions())?)))
    }
}
