//! Setting equal rows aside as they come, so that only the rows that differ have to be sorted.
//!
//! A row waits in a hash table until the other side gives its equal. Two files in much the same order
//! leave few rows waiting, whatever their size.

use std::collections::{VecDeque, hash_map::Entry};

use foldhash::HashMap;
use rowmill_sdk::{arrow_buffer::BooleanBuffer, prelude::*};

use super::{cells::Cells, columns::Columns};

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
    cells: Cells,
    /// Once the batch has been cut down, where each row was when it came.
    first_places: Option<Vec<u32>>,
    /// Whether each row has yet to meet an equal one.
    is_left: Vec<bool>,
    left: usize,
    bytes: usize,
}

impl Held {
    fn new(which: usize, cells: Cells, first_places: Option<Vec<u32>>) -> Self {
        let rows = cells.len();
        let bytes = cells.bytes() + rows * ROW_BYTES;
        Self { which, cells, first_places, is_left: vec![true; rows], left: rows, bytes }
    }

    fn position(&self, row: u32) -> usize {
        self.first_places.as_ref().map_or(row as usize, |rows| rows.partition_point(|&other| other < row))
    }

    fn is_sparse(&self) -> bool {
        self.left <= self.is_left.len() / SPARSE
    }

    fn left_rows(&self) -> Result<Batch> {
        self.cells.batch.filter(&BooleanBuffer::from(&self.is_left[..]))
    }

    fn cut_down(&self, columns: &Columns) -> Result<Self> {
        let rows = (0..self.is_left.len()).filter(|&row| self.is_left[row]);
        let places = rows.map(|row| self.first_places.as_ref().map_or(row as u32, |places| places[row]));
        let without_other_texts = |column: &Column| match column.kind() {
            Type::String | Type::Char | Type::BigDecimal => Column::new(column.kind(), column.texts().gc()),
            _ => Ok(column.clone()),
        };
        let left = self.left_rows()?;
        let left =
            left.with_columns(left.columns().iter().map(without_other_texts).collect::<Result<_>>()?)?;
        Ok(Self::new(self.which, columns.spell(self.which, left), Some(places.collect())))
    }
}

impl Waiting {
    /// Takes rows of the side `which`, and gives how many of them have met an equal row of the other side.
    pub fn add(&mut self, which: usize, cells: Cells, columns: &Columns) -> Result<u64> {
        let batch = u32::try_from(self.batches.len())?;
        let fingerprints = columns.fingerprints(&cells, 0..cells.len());
        self.batches.push(Some(Box::new(Held::new(which, cells, None))));
        // The tables are searched in a loop of their own, so that its reads from memory overlap.
        let mut candidates = Vec::new();
        for (fingerprint, row) in fingerprints.into_iter().zip(0..) {
            if let Some(other) = self.meet(fingerprint, which, Place { batch, row }) {
                candidates.push((row as usize, other));
            }
        }
        let Some((Some(added), earlier)) = self.batches.split_last_mut() else { return Ok(0) };
        self.bytes += added.bytes;
        let mut sparse = Vec::new();
        candidates.sort_by_key(|(_, other)| other.batch);
        for of_batch in candidates.chunk_by(|(_, one), (_, next)| one.batch == next.batch) {
            let other_batch = of_batch[0].1.batch;
            let Some(other) = &mut earlier[other_batch as usize] else { continue };
            let mut rows =
                Vec::from_iter(of_batch.iter().map(|&(row, place)| (row, other.position(place.row))));
            columns.keep_equal(&added.cells, &other.cells, &mut rows);
            for &(row, other_row) in &rows {
                (added.is_left[row], other.is_left[other_row]) = (false, false);
            }
            added.left -= rows.len();
            other.left -= rows.len();
            sparse.extend(other.is_sparse().then_some(other_batch));
        }
        let met = added.is_left.len() - added.left;
        sparse.extend(added.is_sparse().then_some(batch));
        for batch in sparse {
            let slot = &mut self.batches[batch as usize];
            let Some(held) = slot.take() else { continue };
            self.bytes -= held.bytes;
            if held.left > 0 {
                self.bytes += slot.insert(Box::new(held.cut_down(columns)?)).bytes;
            }
        }
        Ok(met as u64)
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
        batches.map(|held| Ok((held.which, held.left_rows()?)))
    }
}
