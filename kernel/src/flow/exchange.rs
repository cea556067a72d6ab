//! Where batches wait: a blocking step's partitions, and the spool of an input whose time has not come.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Mutex,
};

use rowmill_sdk::{Batch, Position, Result, error};

use crate::threads::lock;

type Partition = BTreeMap<Position, VecDeque<Batch>>;

/// Batches go in from any thread, and come out of each partition in row order.
pub struct Exchange(Vec<Mutex<Partition>>);

impl Exchange {
    pub fn new(partitions: usize) -> Self {
        Self((0..partitions).map(|_| Mutex::default()).collect())
    }

    /// The same batches, which can be taken out apart from these.
    pub fn copy(&self) -> Self {
        Self(self.0.iter().map(|partition| Mutex::new(lock(partition).clone())).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|partition| lock(partition).is_empty())
    }

    /// Takes out all of the first partition.
    pub fn drain(&self) -> Vec<Batch> {
        std::mem::take(&mut *lock(&self.0[0])).into_values().flatten().collect()
    }

    /// Moves the batches of `other`'s first partition to the end of this one's.
    pub fn append(&self, other: &Self) {
        let batches = other.drain().into_iter();
        let mut own = lock(&self.0[0]);
        let last = own.last_key_value().map(|(position, _)| *position).unwrap_or_default();
        batches.for_each(|batch| own.entry(last).or_default().push_back(batch));
    }

    fn partition(&self, number: usize) -> Result<&Mutex<Partition>> {
        self.0
            .get(number)
            .ok_or_else(|| error!("an exchange of {} partitions has no number {number}", self.0.len()))
    }
}

impl rowmill_sdk::Exchange for Exchange {
    fn put(&self, position: Position, parts: Vec<(usize, Batch)>) -> Result<()> {
        for (partition, rows) in parts {
            lock(self.partition(partition)?).entry(position).or_default().push_back(rows);
        }
        Ok(())
    }

    fn take(&self, partition: usize) -> Result<Option<(Position, Batch)>> {
        let mut partition = lock(self.partition(partition)?);
        let Some(mut first) = partition.first_entry() else { return Ok(None) };
        let taken = first.get_mut().pop_front().map(|rows| (*first.key(), rows));
        if first.get().is_empty() {
            first.remove();
        }
        Ok(taken)
    }
}
