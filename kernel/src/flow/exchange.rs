//! Where batches wait: a blocking step's partitions, and the spool of an input whose time has not come.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex},
};

use rowmill_sdk::{Batch, Position, Result, error, memory::Kept as _};

use crate::{
    memory::{Kept, Memory},
    threads::lock,
};

type Partition = BTreeMap<Position, VecDeque<Arc<Kept>>>;

/// Batches go in from any thread, and come out of each partition in row order. Those that don't fit in
/// memory wait on disk.
pub struct Exchange {
    memory: Arc<Memory>,
    partitions: Vec<Mutex<Partition>>,
}

impl Exchange {
    pub fn new(memory: &Arc<Memory>, partitions: usize) -> Self {
        Self { memory: memory.clone(), partitions: (0..partitions).map(|_| Mutex::default()).collect() }
    }

    /// The same batches, which can be taken out apart from these.
    pub fn copy(&self) -> Self {
        let partitions = self.partitions.iter().map(|partition| Mutex::new(lock(partition).clone()));
        Self { memory: self.memory.clone(), partitions: partitions.collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.partitions.iter().all(|partition| lock(partition).is_empty())
    }

    /// Takes out all of the first partition.
    pub fn drain(&self) -> Result<Vec<Batch>> {
        self.take_all().map(|kept| kept.rows()).collect()
    }

    /// Moves the batches of `other`'s first partition to the end of this one's.
    pub fn append(&self, other: &Self) {
        let batches = other.take_all();
        let mut partition = lock(&self.partitions[0]);
        let last = partition.last_key_value().map(|(position, _)| *position).unwrap_or_default();
        batches.for_each(|batch| partition.entry(last).or_default().push_back(batch));
    }

    /// Takes out a partition's earliest batch, but leaves the reading of it to any thread.
    pub fn take_kept(&self, partition: usize) -> Result<Option<(Position, Arc<Kept>)>> {
        let mut partition = lock(self.partition(partition)?);
        let Some(mut first) = partition.first_entry() else { return Ok(None) };
        let taken = first.get_mut().pop_front().map(|rows| (*first.key(), rows));
        if first.get().is_empty() {
            first.remove();
        }
        Ok(taken)
    }

    fn take_all(&self) -> impl Iterator<Item = Arc<Kept>> + use<> {
        std::mem::take(&mut *lock(&self.partitions[0])).into_values().flatten()
    }

    fn partition(&self, number: usize) -> Result<&Mutex<Partition>> {
        let count = self.partitions.len();
        self.partitions
            .get(number)
            .ok_or_else(|| error!("an exchange of {count} partitions has no number {number}"))
    }
}

impl rowmill_sdk::memory::Exchange for Exchange {
    fn put(&self, position: Position, parts: Vec<(usize, Batch)>) -> Result<()> {
        for (partition, rows) in parts {
            let kept = Arc::new(self.memory.keep(rows)?);
            lock(self.partition(partition)?).entry(position).or_default().push_back(kept);
        }
        Ok(())
    }

    fn take(&self, partition: usize) -> Result<Option<(Position, Batch)>> {
        self.take_kept(partition)?.map(|(position, kept)| Ok((position, kept.rows()?))).transpose()
    }
}
