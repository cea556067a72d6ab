//! The order of rows by their keys' bytes, in parts that can each be had by another thread.
//!
//! A row's entry is one number: the first bytes in which keys differ at all, above the row's batch
//! and its place in it. So most comparisons read no key, and equal keys keep their order.

use std::{ops::Range, sync::Arc};

use rowmill_sdk::{
    arrow_array::{Array, BinaryViewArray},
    prelude::*,
};

use crate::store::memory;

/// The rows of one sorted run, whose entries fit the cache. Tests want many runs from few rows.
const RUN_ROWS: usize = if cfg!(test) { 20 } else { 1 << 18 };

/// One in this many entries of a run is a sample, and one in as many samples starts a part.
const SAMPLING: usize = if cfg!(test) { 3 } else { Batch::USUAL_ROWS.isqrt() };

/// What sorting takes for each row.
pub const ENTRY_BYTES: usize = size_of::<u128>();

pub struct Order {
    entries: Arc<Entries>,
    runs: Vec<Vec<u128>>,
    /// The first entry of each part.
    firsts: Vec<u128>,
}

/// How entries are made and read.
struct Entries {
    keys: Vec<BinaryViewArray>,
    /// The bytes of a key that its entry holds.
    held: Vec<usize>,
    /// Whether keys differ in those bytes only.
    is_whole: bool,
    row_bits: u32,
    /// The bits for the batch and the row together.
    place_bits: u32,
}

impl Order {
    /// Sorts the rows of batches with these keys, on all threads.
    pub fn new(keys: Vec<BinaryViewArray>, run: &Run) -> Result<Self> {
        let batches = Arc::new(runs(&keys));
        let (shared, own) = (keys.clone(), batches.clone());
        let differing =
            run.in_parallel(batches.len(), move |run| Ok(differing(&shared, own[run].clone())))?;
        let entries = Arc::new(Entries::new(keys, &differing));
        let shared = entries.clone();
        let runs = run.in_parallel(batches.len(), move |run| Ok(shared.run(batches[run].clone())))?;
        Ok(Self::of_runs(entries, runs))
    }

    fn of_runs(entries: Arc<Entries>, runs: Vec<Vec<u128>>) -> Self {
        let mut samples: Vec<u128> =
            runs.iter().flat_map(|run| run.iter().step_by(SAMPLING)).copied().collect();
        entries.sort(&mut samples);
        Self { entries, runs, firsts: samples.into_iter().step_by(SAMPLING).collect() }
    }

    pub fn parts(&self) -> usize {
        self.firsts.len()
    }

    /// The rows of one part in order, each as its batch and its row.
    pub fn part(&self, part: usize) -> Vec<(usize, usize)> {
        let start = |run: &[u128], part: usize| {
            let before = |&first| run.partition_point(|&entry| self.entries.is_before(entry, first));
            self.firsts.get(part).map_or(run.len(), before)
        };
        let slices: Vec<_> =
            self.runs.iter().map(|run| &run[start(run, part)..start(run, part + 1)]).collect();
        let mut entries = slices.concat();
        // This sort finds the slices that are in order, and only merges them.
        entries.sort();
        self.entries.break_ties(&mut entries);
        entries.into_iter().map(|entry| self.entries.place(entry)).collect()
    }
}

/// As [`Order`], for a few rows, on this thread alone.
pub fn sorted(keys: Vec<BinaryViewArray>) -> Vec<(usize, usize)> {
    let (all, differing) = (0..keys.len(), differing(&keys, 0..keys.len()));
    let entries = Entries::new(keys, &[differing]);
    entries.run(all).into_iter().map(|entry| entries.place(entry)).collect()
}

/// The batches of each run. They depend on the input alone, and so then do the parts.
fn runs(keys: &[BinaryViewArray]) -> Vec<Range<usize>> {
    let (mut runs, mut start, mut rows) = (Vec::new(), 0, 0);
    for (batch, own) in keys.iter().enumerate() {
        rows += own.len();
        if rows >= RUN_ROWS || batch + 1 == keys.len() {
            runs.push(start..batch + 1);
            (start, rows) = (batch + 1, 0);
        }
    }
    runs
}

/// For each byte of the keys in `batches`, whether any differs there from the very first key.
fn differing(keys: &[BinaryViewArray], batches: Range<usize>) -> Vec<u8> {
    let first = keys[0].value(0);
    let (mut differences, mut longest) = (vec![0; first.len()], 0);
    for key in keys[batches].iter().flat_map(BinaryViewArray::bytes_iter) {
        longest = longest.max(key.len());
        differences.iter_mut().zip(first.iter().zip(key)).for_each(|(any, (first, own))| *any |= first ^ own);
    }
    differences.resize(longest.max(first.len()), 1);
    differences
}

impl Entries {
    fn new(keys: Vec<BinaryViewArray>, differing: &[Vec<u8>]) -> Self {
        let bits = |count: usize| count.next_power_of_two().ilog2();
        let row_bits = bits(keys.iter().map(Array::len).max().unwrap_or(0));
        let place_bits = row_bits + bits(keys.len());
        let longest = differing.iter().map(Vec::len).max().unwrap_or(0);
        let differs =
            |&byte: &usize| differing.iter().any(|run| run.get(byte).is_some_and(|&bits| bits != 0));
        let mut bytes = (0..longest).filter(differs);
        let held = bytes.by_ref().take((u128::BITS - place_bits) as usize / 8).collect();
        Self { is_whole: bytes.next().is_none(), keys, held, row_bits, place_bits }
    }

    /// The sorted entries of some batches.
    fn run(&self, batches: Range<usize>) -> Vec<u128> {
        let mut entries = Vec::new();
        memory::reserve(&mut entries, self.keys[batches.clone()].iter().map(Array::len).sum());
        for batch in batches {
            entries.extend(self.keys[batch].bytes_iter().zip(batch << self.row_bits..).map(
                |(key, place)| {
                    let held = self.held.iter().map(|&byte| key.get(byte).copied().unwrap_or(0));
                    held.fold(0, |number, byte| number << 8 | u128::from(byte)) << self.place_bits
                        | place as u128
                },
            ));
        }
        self.sort(&mut entries);
        entries
    }

    fn sort(&self, entries: &mut [u128]) {
        entries.sort_unstable();
        self.break_ties(entries);
    }

    /// Orders by their whole keys the neighbours whose entries hold the same bytes.
    fn break_ties(&self, entries: &mut [u128]) {
        if !self.is_whole {
            let ties = entries.chunk_by_mut(|left, right| (left ^ right) >> self.place_bits == 0);
            ties.filter(|tied| tied.len() > 1)
                .for_each(|tied| tied.sort_by_cached_key(|&entry| self.key(entry)));
        }
    }

    fn is_before(&self, left: u128, right: u128) -> bool {
        match self.is_whole || (left ^ right) >> self.place_bits != 0 {
            true => left < right,
            false => (self.key(left), left) < (self.key(right), right),
        }
    }

    fn place(&self, entry: u128) -> (usize, usize) {
        let place = (entry & ((1 << self.place_bits) - 1)) as usize;
        (place >> self.row_bits, place & ((1 << self.row_bits) - 1))
    }

    fn key(&self, entry: u128) -> &[u8] {
        let (batch, row) = self.place(entry);
        self.keys[batch].value(row)
    }
}

#[cfg(test)]
mod tests {
    use std::cmp::Ordering;

    use super::*;
    use crate::{samples, sort::key::SortKey};

    #[test]
    fn the_parts_are_a_plain_stable_sort() -> Result<()> {
        for seed in 0..400 {
            let mut random = fastrand::Rng::with_seed(seed);
            let rows = samples::batch(&mut random, 4);
            let columns = || rows.columns().iter().enumerate();
            let schema =
                columns().map(|(number, column)| Field::new(number.to_string(), column.kind())).collect();
            let descending: Vec<_> = columns().map(|_| random.bool()).collect();
            let by = columns()
                .map(|(number, _)| format!("{number} {}", if descending[number] { "desc" } else { "asc" }));
            let key = SortKey::new(&schema, &by.collect::<Vec<_>>())?;

            let size = random.usize(1..30);
            let encode = |part| Ok((&key.encode(&part)?).into());
            let keys: Vec<BinaryViewArray> = rows.slices(size).map(encode).collect::<Result<_>>()?;
            let batches = runs(&keys);
            let differing: Vec<_> = batches.iter().map(|run| differing(&keys, run.clone())).collect();
            let entries = Arc::new(Entries::new(keys, &differing));
            let order =
                Order::of_runs(entries.clone(), batches.into_iter().map(|run| entries.run(run)).collect());
            let sorted =
                (0..order.parts()).flat_map(|part| order.part(part)).map(|(batch, row)| batch * size + row);

            let mut expected: Vec<usize> = (0..rows.len()).collect();
            expected.sort_by(|&left, &right| {
                columns().fold(Ordering::Equal, |so_far, (number, column)| {
                    let own = samples::compare(&column.value(left), &column.value(right));
                    so_far.then(if descending[number] { own.reverse() } else { own })
                })
            });
            assert_eq!(sorted.collect::<Vec<_>>(), expected, "seed {seed}");
        }
        Ok(())
    }
}
