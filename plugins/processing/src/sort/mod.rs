//! tSortRow.
//!
//! Each batch is turned into two columns of bytes: a key that sorts as the row should, and the packed
//! row. At the end only small entries that point at them are sorted, and each row moves once.

mod key;
mod order;

use std::sync::{Arc, Mutex};

use key::SortKey;
use order::Order;
use rowmill_sdk::{
    ExchangeRef, Splits,
    arrow_array::BinaryViewArray,
    arrow_buffer::{Buffer, ScalarBuffer},
    prelude::*,
};

use crate::store::{
    cells,
    memory::{AHEAD, Slabs, prefetch},
    packed::{Fetched, Layout, Place, SLACK},
};

/// A batch of sorted rows ends once it has this many bytes.
const BATCH_BYTES: usize = 8 << 20;

/// Sorts rows by some of their columns.
///
/// Rows with equal keys keep their order. Null is smallest, strings go by their characters' Unicode
/// numbers, so that `Z` is before `a`, and NaN is the largest float. All rows are held in memory.
///
/// ```toml
/// [components.scores]
/// type = "tFixedFlowInput"
/// schema = { team = "string", name = "string", points = "int" }
/// rows = [["red", "Ada", 7], ["blue", "Bo", 9], ["red", "Chi", 12]]
///
/// [components.ranked]
/// type = "tSortRow"
/// input = "scores"
/// by = ["team", "points desc"]
///
/// [components.show]
/// type = "tLogRow"
/// input = "ranked"
/// ```
///
/// ```text
/// blue|Bo|9
/// red|Chi|12
/// red|Ada|7
/// ```
#[settings]
pub struct SortRow {
    /// The columns to sort by, the weightiest first. Each may be followed by `asc` or `desc`.
    by: Vec<String>,
}

struct Planned {
    key: SortKey,
    layout: Layout,
    columns: usize,
    main: Port,
}

impl Component for SortRow {
    fn describe() -> Descriptor {
        Descriptor::transform().reach(Reach::Nothing)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let input = plan.input();
        let main = plan.output("main", input);
        let layout = Layout::new(input.iter().map(|field| field.kind));
        let planned =
            Arc::new(Planned { key: SortKey::new(input, &self.by)?, layout, columns: input.len(), main });
        Ok(Work::transform(move |run| {
            Ok(Sorting { planned: planned.clone(), held: run.exchange(1)?, slabs: Mutex::default() })
        }))
    }
}

struct Sorting {
    planned: Arc<Planned>,
    held: ExchangeRef,
    slabs: Mutex<Slabs>,
}

impl Sorting {
    /// A `bytes` column of `size` bytes in all, which `fill` writes, giving where each value starts and
    /// then where the last ends.
    fn keep(&self, size: usize, fill: impl FnOnce(&mut [u8]) -> Vec<u32>) -> Result<Column> {
        let mut bytes = self.slabs.lock()?.take(size + SLACK);
        let starts = fill(&mut bytes);
        let mut views = self.slabs.lock()?.take((starts.len() - 1) * size_of::<u128>());
        for (view, ends) in views.as_chunks_mut().0.iter_mut().zip(starts.windows(2)) {
            *view = cells::view(&bytes[ends[0] as usize..], (ends[1] - ends[0]) as usize, 0, ends[0])
                .to_ne_bytes();
        }
        let views = ScalarBuffer::from(Buffer::from(views.freeze()));
        #[allow(unsafe_code, reason = "see `cells::from_views`")]
        // SAFETY: the views were just made of these bytes, which need not be UTF-8.
        unsafe {
            cells::from_views(Type::Bytes, views, [Buffer::from(bytes.freeze())].into(), None)
        }
    }
}

impl Transform for Sorting {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let Planned { key, layout, .. } = &*self.planned;
        let mut parts = Vec::new();
        for (rows, size) in layout.measure(rows)? {
            let keys = key.encode(&rows)?;
            let keys = self.keep(keys.values().len(), |bytes| {
                bytes[..keys.values().len()].copy_from_slice(keys.values());
                keys.offsets().iter().map(|&start| start as u32).collect()
            })?;
            let packed = self.keep(size, |bytes| layout.pack(&rows, bytes))?;
            parts.push(Batch::new(rows.len(), vec![keys, packed])?);
        }
        self.held.put(out.position(), vec![(0, Batch::concat(&parts)?)])
    }

    fn finish(&self, run: &Run) -> Result<Option<Rest>> {
        let (mut keys, mut rows) = (Vec::new(), Vec::new());
        while let Some((_, batch)) = self.held.take(0)? {
            keys.push(cells::bytes(batch.column(0)));
            rows.push(cells::bytes(batch.column(1)));
        }
        let (order, planned) = (Order::new(keys, run)?, self.planned.clone());
        Ok(Some(Rest::new(Splits::new((0..order.parts()).map(Ok), move |part, out: &mut Out| {
            planned.send(&rows, order.part(part), out)
        }))))
    }
}

impl Planned {
    /// Sends the packed rows that `order` names, each by its batch and its row.
    fn send(&self, held: &[BinaryViewArray], order: Vec<(usize, usize)>, out: &mut Out) -> Result<()> {
        let packed = order.iter().enumerate().map(|(position, &(batch, row))| {
            if let Some(&(batch, row)) = order.get(position + 2 * AHEAD) {
                prefetch(held[batch].views(), row);
            }
            held[batch].value(row)
        });
        let packed: Vec<&[u8]> = packed.collect();
        let mut rest = &packed[..];
        while !rest.is_empty() {
            let mut size = 0;
            let has_room = |row: &&&[u8]| (size < BATCH_BYTES).then(|| size += row.len()).is_some();
            let rows = rest.split_off(..rest.iter().take_while(has_room).count()).unwrap_or_default();
            out.send(self.main, self.unpack(rows, size)?)?;
        }
        Ok(())
    }

    /// Copies rows side by side, so that a batch lists one buffer and later steps read it in order.
    fn unpack(&self, rows: &[&[u8]], size: usize) -> Result<Batch> {
        let mut bytes = Vec::with_capacity(size + SLACK);
        let places = rows.iter().enumerate().map(|(position, row)| {
            if let Some(later) = rows.get(position + AHEAD) {
                [0, later.len() / 2, later.len()].into_iter().for_each(|byte| prefetch(later, byte));
            }
            let offset = bytes.len() as u32;
            bytes.extend_from_slice(row);
            Place { buffer: 0, offset }
        });
        let places: Vec<_> = places.collect();
        bytes.extend([0; SLACK]);
        let buffers = [Buffer::from_vec(bytes)].into();
        #[allow(unsafe_code, reason = "see `Fetched::new`")]
        // SAFETY: each place has a copy of a row that `process` packed with this layout.
        let fetched = unsafe { Fetched::new(&self.layout, &buffers, &places) };
        Batch::new(rows.len(), (0..self.columns).map(|column| fetched.column(column)).collect::<Result<_>>()?)
    }
}
