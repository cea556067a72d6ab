//! Setting equal rows aside as they come, so that only the rows that differ have to be sorted.
//!
//! A row waits in a hash table until the other side gives its equal. Two files in much the same order
//! leave few rows waiting, whatever their size.

use std::{hash::BuildHasher, hint::black_box, sync::LazyLock};

use foldhash::quality::RandomState;
use rowmill_sdk::{arrow_array::UInt32Array, prelude::*};

use super::{
    cells::Cells,
    columns::Columns,
    packed::Packed,
    queues::{BLOCK, Fingerprint, Place, Queues},
};

/// About what the tables take for each row of a held batch.
const ROW_BYTES: usize = 64;
/// A batch is cut down to its waiting rows once they are only one in so many.
const SPARSE: usize = 8;

#[derive(Default)]
pub struct Waiting {
    /// All the rows that wait with one fingerprint are of one side.
    queues: Queues,
    /// Each batch so far, unless none of its rows is left.
    batches: Vec<Option<Box<Held>>>,
    /// Whether rows no longer meet here, and are only held until they are sorted.
    pub is_closed: bool,
    pub bytes: usize,
}

struct Held {
    /// 0 for the old side, and 1 for the new.
    which: usize,
    rows: Packed,
    /// Once the batch has been cut down, where each row was when it began to wait.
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

    fn cut_down(&self) -> Result<Self> {
        let left = self.left_positions();
        let first_place = |&row: &u32| self.first_places.as_ref().map_or(row, |places| places[row as usize]);
        Ok(Self::new(
            self.which,
            self.rows.take(&left)?,
            Some(left.values().iter().map(first_place).collect()),
        ))
    }
}

/// Rows that are ready to meet those of the other side. Each side makes its own, on a thread of its own.
pub struct Arrival {
    rows: Packed,
    fingerprints: Vec<Fingerprint>,
}

impl Arrival {
    pub fn new(cells: &Cells, columns: &Columns) -> Result<Self> {
        /// Seeded afresh in each process, so that no file can be made to crowd the table.
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);
        let (rows, hasher) = (Packed::new(cells)?, &*HASHER);
        let hashes: Vec<_> = match columns.has_tolerance() {
            // Rows that may be near each other must pair in their order, here or once they are sorted.
            true => columns
                .fingerprints(cells, 0..rows.len())
                .iter()
                .map(|print| hasher.hash_one(print))
                .collect(),
            false => (0..rows.len()).map(|row| hasher.hash_one(rows.row(row))).collect(),
        };
        Ok(Self { rows, fingerprints: hashes.into_iter().map(|hash| Fingerprint::MIN | hash).collect() })
    }
}

/// What has become of a row that has just come.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Waits,
    /// It has taken a row with its fingerprint out of the queue, which is not the same. Both are left to be sorted.
    Differs,
    Equal,
}

impl Waiting {
    /// Takes rows of the side `which`, and gives how many of them have met an equal row of the other side.
    pub fn add(&mut self, which: usize, Arrival { rows, fingerprints }: Arrival) -> Result<u64> {
        if self.is_closed {
            self.hold(which, rows);
            return Ok(0);
        }
        let mut outcomes = vec![Outcome::Waits; rows.len()];
        let mut sparse = Vec::new();
        for (first, fingerprints) in (0..).step_by(BLOCK).zip(fingerprints.chunks(BLOCK)) {
            let met = self.meet(which, first, fingerprints);
            self.compare(&rows, &met, &mut outcomes, &mut sparse);
        }
        for batch in sparse {
            let slot = &mut self.batches[batch as usize];
            let Some(held) = slot.take_if(|held| held.is_sparse()) else { continue };
            self.bytes -= held.bytes;
            if held.left > 0 {
                self.bytes += slot.insert(Box::new(held.cut_down()?)).bytes;
            }
        }

        let left =
            Vec::from_iter((0..rows.len() as u32).filter(|&row| outcomes[row as usize] != Outcome::Equal));
        let equal = rows.len() - left.len();
        if !left.is_empty() {
            let batch = u32::try_from(self.batches.len())?;
            for (place, &row) in
                (0..).zip(&left).filter(|&(_, &row)| outcomes[row as usize] == Outcome::Waits)
            {
                self.queues.push(fingerprints[row as usize], Place { batch, row: place });
            }
            self.hold(which, if equal == 0 { rows } else { rows.take(&left.into())? });
        }
        Ok(equal as u64)
    }

    fn hold(&mut self, which: usize, rows: Packed) {
        let held = Held::new(which, rows, None);
        self.bytes += held.bytes;
        self.batches.push(Some(Box::new(held)));
    }

    /// For the rows from `first` on, takes out the other side's earliest row with the same fingerprint.
    fn meet(&mut self, which: usize, first: usize, fingerprints: &[Fingerprint]) -> Vec<(usize, Place)> {
        let is_other_side = |place: Place| {
            self.batches[place.batch as usize].as_ref().is_some_and(|held| held.which != which)
        };
        self.queues.fetch(fingerprints);
        let mut met = Vec::with_capacity(fingerprints.len());
        for (row, &fingerprint) in (first..).zip(fingerprints) {
            met.extend(self.queues.pop_if(fingerprint, is_other_side).map(|place| (row, place)));
        }
        met
    }

    /// Sets the outcomes of the `rows` that have `met` one, and notes the batches that this leaves `sparse`.
    /// Each step has a loop of its own, so that its reads from memory overlap.
    fn compare(
        &mut self,
        rows: &Packed,
        met: &[(usize, Place)],
        outcomes: &mut [Outcome],
        sparse: &mut Vec<u32>,
    ) {
        let mut others = Vec::with_capacity(met.len());
        others.extend(met.iter().map(|&(_, place)| {
            let held = self.batches[place.batch as usize].as_ref()?;
            let position = held.position(place.row);
            Some((position, held.rows.row(position)))
        }));
        let ends =
            |bytes: &[u8]| [0, bytes.len() / 2, bytes.len().wrapping_sub(1)].map(|at| bytes.get(at).copied());
        black_box(
            others
                .iter()
                .flatten()
                .flat_map(|(_, bytes)| ends(bytes))
                .flatten()
                .fold(0, |any, byte| any | byte),
        );
        let equal = met.iter().zip(others).map(|(&(row, _), other)| {
            other.filter(|&(_, bytes)| rows.row(row) == bytes).map(|(position, _)| position)
        });
        for (&(row, place), position) in met.iter().zip(Vec::from_iter(equal)) {
            outcomes[row] = Outcome::Differs;
            if let Some((position, held)) = position.zip(self.batches[place.batch as usize].as_mut()) {
                outcomes[row] = Outcome::Equal;
                held.is_left[position] = false;
                held.left -= 1;
                sparse.extend(held.is_sparse().then_some(place.batch));
            }
        }
    }

    /// Takes out all the rows that have met no equal one, each batch with its side.
    pub fn give_up(&mut self) -> impl Iterator<Item = Result<(usize, Batch)>> + use<> {
        let batches = std::mem::take(self).batches.into_iter().flatten();
        batches.map(|held| Ok((held.which, held.rows.unpack(&held.left_positions())?)))
    }
}
