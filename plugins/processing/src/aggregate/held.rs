//! The groups that are in memory, and how they come out in the order that they were first seen.

use std::sync::Mutex;

use rowmill_sdk::prelude::*;

use super::groups::{Grouping, Partial, Totals};
use crate::{
    keys::{KeyTable, Routed},
    partitions::Shard,
    sieve::{FIRST, ranks_of_numbers},
    store::{cells, memory::Slabs},
};

/// The groups of one partition, by the numbers that its table has given them.
pub struct Groups {
    pub table: KeyTable,
    pub totals: Totals,
}

impl Groups {
    pub fn new(grouping: &Grouping) -> Self {
        Self { table: KeyTable::default(), totals: Totals::new(&grouping.aggregates) }
    }

    /// Merges the rows of a partition into their groups, and gives their ranks. `partial` is in `routed`'s order.
    pub fn add(
        &mut self,
        grouping: &Grouping,
        partial: &Partial,
        routed: &Routed,
        partition: usize,
    ) -> Result<Vec<u8>> {
        let known = self.table.len();
        let numbers = routed.number(partition, &mut self.table)?;
        self.totals.merge(
            partial,
            routed.range(partition).start,
            &numbers,
            self.table.len(),
            &grouping.aggregates,
        )?;
        Ok(ranks_of_numbers(&numbers, known))
    }
}

impl Shard for Groups {
    fn bytes(&self) -> usize {
        self.table.bytes() + self.totals.bytes()
    }
}

/// The groups that one batch has started, in the order of their first rows.
#[derive(Clone)]
pub struct Started {
    keys: Batch,
    /// The partition of each, as a column of bytes.
    partitions: Column,
}

impl Started {
    pub fn new(keys: &Batch, routed: &Routed, ranks: &[u8], slabs: &Mutex<Slabs>) -> Result<Self> {
        let are_first = cells::equal_to(ranks, FIRST);
        let partitions = vec![cells::from_words(Type::Byte, routed.partitions.clone(), None)?];
        let partitions = Batch::new(keys.len(), partitions)?.filter(&are_first)?;
        Ok(Self {
            keys: cells::in_slabs(&keys.filter(&are_first)?, slabs)?,
            partitions: cells::in_slabs(&partitions, slabs)?.column(0).clone(),
        })
    }

    fn slices(self, most: usize) -> impl Iterator<Item = Self> {
        (0..self.keys.len()).step_by(most).map(move |start| {
            let count = most.min(self.keys.len() - start);
            Self { keys: self.keys.slice(start, count), partitions: self.partitions.slice(start, count) }
        })
    }
}

/// All the groups so far, in the order of their first rows.
#[derive(Default)]
pub struct Register {
    started: Vec<Started>,
    count: usize,
    bytes: usize,
}

/// Groups that follow one another, and make one batch.
pub struct Part {
    started: Vec<Started>,
    /// In each partition, the number of the first of these groups.
    firsts: Vec<usize>,
}

impl Register {
    pub fn push(&mut self, started: Started) {
        if !started.keys.is_empty() {
            self.count += started.keys.len();
            self.bytes += started.keys.memory_size() + started.keys.len();
            self.started.push(started);
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The groups in parts of a batch's size, given the `totals` of each partition.
    pub fn into_parts(self, totals: &[Totals]) -> impl Iterator<Item = Part> + use<> {
        let bytes = self.bytes + totals.iter().map(Totals::bytes).sum::<usize>();
        let most = (cells::BATCH_BYTES * self.count / bytes.max(1)).clamp(1, Batch::USUAL_ROWS);
        let mut slices = self.started.into_iter().flat_map(move |started| started.slices(most));
        let mut next = vec![0; totals.len()];
        std::iter::from_fn(move || {
            let mut part = Part { started: Vec::new(), firsts: next.clone() };
            let mut count = 0;
            while count < most
                && let Some(started) = slices.next()
            {
                count += started.keys.len();
                cells::words::<u8>(&started.partitions)
                    .iter()
                    .for_each(|&partition| next[usize::from(partition)] += 1);
                part.started.push(started);
            }
            (count > 0).then_some(part)
        })
    }
}

impl Part {
    /// Each group's state, as a row that stands for all that the group has had.
    pub fn partial(self, totals: &[Totals]) -> Result<Partial> {
        let keys = Batch::concat(&Vec::from_iter(self.started.iter().map(|started| started.keys.clone())))?;
        if let [only] = totals {
            return only.partial(keys, self.firsts[0]);
        }
        let mut counts = vec![0; totals.len()];
        let mut places = Vec::with_capacity(keys.len());
        for started in &self.started {
            places.extend(cells::words::<u8>(&started.partitions).iter().map(|&partition| {
                let count = &mut counts[usize::from(partition)];
                *count += 1;
                (usize::from(partition), *count - 1)
            }));
        }
        let pieces = totals.iter().zip(self.firsts).zip(counts);
        let pieces =
            pieces.map(|((totals, first), count)| totals.partial(Batch::new(count, Vec::new())?, first));
        Partial::interleave(keys, &pieces.collect::<Result<Vec<_>>>()?, &places)
    }
}
