//! Putting the blocks of one partition of a channel in row order.

use std::collections::{BTreeMap, VecDeque};

use rowmill_sdk::{
    arrow_array::{UInt32Array, types::Int64Type},
    arrow_buffer::Buffer,
    memory::KeptRef,
    prelude::*,
};

use crate::{
    stages::{Channel, Route},
    wire::{self, Sender},
};

/// Blocks come in any order, so all wait until the last has come: on disk, if they don't fit.
#[derive(Default)]
pub struct Arrived {
    blocks: BTreeMap<Sender, KeptRef>,
    are_condensed: bool,
}

type Batches = Box<dyn Iterator<Item = Result<Batch>> + Send>;

impl Arrived {
    pub fn add(&mut self, block: &Buffer, run: &Run) -> Result<()> {
        let (from, is_condensed, rows) = wire::read_block(block)?;
        self.are_condensed = is_condensed;
        self.blocks.insert(from, run.keep(rows)?);
        Ok(())
    }

    /// The rows, in batches that fit the cache.
    pub fn in_order(self, channel: Channel) -> impl Iterator<Item = Result<Batch>> + Send {
        let blocks: Batches = match channel.route {
            Route::Serial => Box::new(Merge::new(self.blocks)),
            _ => Box::new(self.blocks.into_values().map(|block| block.rows())),
        };
        let whole = move |rows: Batch| if self.are_condensed { Ok(rows) } else { channel.widen(&rows) };
        blocks.flat_map(move |block| match block {
            Ok(rows) => rows.slices(Batch::USUAL_ROWS).map(&whole).collect(),
            Err(error) => vec![Err(error)],
        })
    }
}

/// Each sender's rows are in the order of their serial numbers, and no two senders have the same number.
struct Merge(Vec<Stream>);

struct Stream {
    /// What is left of its current block.
    rows: Option<Batch>,
    later: VecDeque<KeptRef>,
}

fn serials(rows: &Batch) -> &[i64] {
    rows.serials().map_or(&[], Column::numbers::<Int64Type>)
}

impl Merge {
    fn new(blocks: BTreeMap<Sender, KeptRef>) -> Self {
        let mut streams = BTreeMap::<usize, VecDeque<_>>::new();
        blocks.into_iter().for_each(|((task, _), block)| streams.entry(task).or_default().push_back(block));
        Self(streams.into_values().map(|later| Stream { rows: None, later }).collect())
    }

    /// The rows up to the end of whichever current block ends first.
    fn next_rows(&mut self) -> Result<Option<Batch>> {
        for stream in self.0.iter_mut().filter(|stream| stream.rows.is_none()) {
            stream.rows = stream.later.pop_front().map(|block| block.rows()).transpose()?;
        }
        let ends = self.0.iter().filter_map(|stream| serials(stream.rows.as_ref()?).last().copied());
        let Some(last) = ends.min() else { return Ok(None) };

        let mut due = Vec::new();
        for stream in &mut self.0 {
            let Some(rows) = stream.rows.take() else { continue };
            let count = serials(&rows).partition_point(|&serial| serial <= last);
            due.extend((count > 0).then(|| rows.slice(0, count)));
            stream.rows = (count < rows.len()).then(|| rows.slice(count, rows.len() - count));
        }
        let rows = Batch::concat(&due)?;
        let mut order: Vec<(i64, u32)> = serials(&rows).iter().copied().zip(0..).collect();
        // A stable sort merges the runs that it finds.
        order.sort();
        rows.with_serials(None)?
            .take(&UInt32Array::from_iter_values(order.iter().map(|&(_, row)| row)))
            .map(Some)
    }
}

impl Iterator for Merge {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_rows().transpose()
    }
}
