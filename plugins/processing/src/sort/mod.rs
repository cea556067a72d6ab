//! tSortRow.
//!
//! Each batch is turned into two columns of bytes: a key that sorts as the row should, and the packed
//! row. At the end only small entries that point at them are sorted, and each row moves once.

pub mod key;
mod order;

use std::sync::{Arc, Mutex};

use key::SortKey;
use order::Order;
use rowmill_sdk::{ExchangeRef, Splits, arrow_array::BinaryViewArray, prelude::*};

use crate::store::{
    cells,
    memory::Slabs,
    packed::{self, Fetched, Layout},
};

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
    layout: Arc<Layout>,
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
        let layout = Arc::new(Layout::new(input.iter().map(|field| field.kind)));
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

impl Transform for Sorting {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let keys = self.planned.key.encode(&rows)?;
        let keys = packed::keep(&self.slabs, keys.values().len(), |bytes| {
            bytes[..keys.values().len()].copy_from_slice(keys.values());
            keys.offsets().iter().map(|&start| start as u32).collect()
        })?;
        let packed = self.planned.layout.pack(&rows, &self.slabs)?;
        self.held.put(out.position(), vec![(0, Batch::new(rows.len(), vec![keys, packed])?)])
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
        let locate = |position: usize| (&held[order[position].0], order[position].1);
        #[allow(unsafe_code, reason = "see `Fetched::new`")]
        // SAFETY: `process` packed these columns with this layout.
        let fetched = unsafe { Fetched::new(&self.layout, order.len(), locate) };
        let columns = (0..self.columns).map(|column| fetched.column(column));
        out.send(self.main, Batch::new(order.len(), columns.collect::<Result<_>>()?)?)
    }
}
