//! Dividing rows by key into partitions on disk, in each of which they keep their order.

use rowmill_sdk::prelude::*;

use super::{Pages, Spill};
use crate::{keys, store::cells};

const PARTITIONS: usize = 64;

/// A partition that is too large is seldom far too large.
const FURTHER_PARTITIONS: usize = 16;

/// The first column of scattered rows: their [keys](crate::keys::Keys::to_column).
pub const KEY: usize = 0;
/// The second: numbers that rise, by which the rows are put back in order.
pub const NUMBER: usize = 1;

pub struct Scatter {
    pub spill: Spill,
    /// How often these rows have been divided before. Each time needs another hash.
    depth: u32,
    waiting: Vec<Batch>,
    waiting_bytes: usize,
    partitions: Vec<Pages>,
}

impl Scatter {
    pub fn new(spill: Spill, depth: u32) -> Self {
        let count = if depth == 0 { PARTITIONS } else { FURTHER_PARTITIONS };
        Self { spill, depth, waiting: Vec::new(), waiting_bytes: 0, partitions: vec![Vec::new(); count] }
    }

    pub fn push(&mut self, rows: &Batch) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let kinds = |rows: &Batch| rows.columns().iter().map(Column::kind).collect::<Vec<_>>();
        if self.waiting.last().is_some_and(|last| kinds(last) != kinds(rows)) {
            self.flush()?;
        }
        let rows = cells::compact(rows)?;
        self.waiting_bytes += rows.memory_size();
        let enough = self.partitions.len() * self.spill.page_bytes(&rows) / 2;
        self.waiting.push(rows);
        if self.waiting_bytes >= enough {
            self.flush()?;
        }
        Ok(())
    }

    /// The partitions. Of two scatters of one depth, those at the same place have the same keys.
    pub fn finish(mut self) -> Result<Vec<Pages>> {
        self.flush()?;
        Ok(self.partitions)
    }

    fn flush(&mut self) -> Result<()> {
        let count = self.partitions.len();
        let (waiting, mut places) = (std::mem::take(&mut self.waiting), vec![Vec::new(); count]);
        self.waiting_bytes = 0;
        for (batch, rows) in waiting.iter().enumerate() {
            for (row, key) in cells::bytes(rows.column(KEY)).bytes_iter().enumerate() {
                places[keys::hash(&(self.depth, key)) as usize & (count - 1)].push((batch, row));
            }
        }
        let run = self.spill.run.clone();
        let pages = self.spill.run.in_parallel(count, move |partition| {
            let own = Some(&places[partition]).filter(|own| !own.is_empty());
            own.map(|own| run.spill(cells::gather(&waiting, own)?)).transpose()
        })?;
        self.partitions.iter_mut().zip(pages).for_each(|(partition, page)| partition.extend(page));
        Ok(())
    }
}
