//! tSortRow.
//!
//! Each batch is turned into two columns of bytes: a key that sorts as the row should, and the packed
//! row. At the end only small entries that point at them are sorted, and each row moves once.
//!
//! Rows that outgrow memory are sorted in the same way and spilled as a run, and the runs are merged.

pub mod key;
pub mod order;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use key::SortKey;
use order::Order;
use rowmill_sdk::{
    Position, Splits,
    arrow_array::BinaryViewArray,
    memory::ReservationRef,
    prelude::*,
    spread::{KeyerRef, Spread},
};

use crate::{
    spill::{self, Merge, Pages, Spill},
    store::{
        cells,
        memory::Slabs,
        packed::{self, Fetched, Layout},
    },
};

/// Where the keys are in a batch that is held, and where the packed rows are.
const KEYS: usize = 0;
const ROWS: usize = 1;

/// Sorts rows by some of their columns.
///
/// Rows with equal keys keep their order. Null is smallest, strings go by their characters' Unicode
/// numbers, so that `Z` is before `a`, and NaN is the largest float.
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

impl Component for SortRow {
    fn describe() -> Descriptor {
        Descriptor::transform().reach(Reach::Nothing)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let input = plan.input();
        let main = plan.output("main", input);
        let (key, input) = (Arc::new(SortKey::new(input, &self.by)?), input.clone());
        plan.reads_only(key.positions.clone());
        plan.carries_all(main);
        let own = key.clone();
        plan.spreads(Spread::Sorted(KeyerRef::new(move |rows: Batch, _: Run| {
            Ok(Column::new(Type::Bytes, BinaryViewArray::from(&own.encode(&rows)?))?.into())
        })));
        Ok(Work::transform(move |run| {
            let (wanted, kinds) = (run.wanted(main)?, Vec::from_iter(input.iter().map(|field| field.kind)));
            let kept: Vec<usize> = (0..kinds.len()).filter(|&column| wanted[column]).collect();
            let layout = Arc::new(Layout::new(kept.iter().map(|&column| kinds[column])));
            Ok(Sorting {
                key: key.clone(),
                output: Arc::new(Output { main, kinds, kept, layout }),
                slabs: Mutex::new(Slabs::for_budget(run)?),
                held: Mutex::new(Held::new(run)?),
                spilling: Ordered::default(),
            })
        }))
    }
}

struct Sorting {
    key: Arc<SortKey>,
    output: Arc<Output>,
    slabs: Mutex<Slabs>,
    held: Mutex<Held>,
    /// A run takes all rows up to some place, so that equal keys keep their order from run to run.
    spilling: Ordered<()>,
}

struct Output {
    main: Port,
    kinds: Vec<Type>,
    /// The columns that a step below reads, in order.
    kept: Vec<usize>,
    layout: Arc<Layout>,
}

struct Held {
    batches: BTreeMap<Position, Batch>,
    bytes: usize,
    reservation: ReservationRef,
    runs: Vec<Pages>,
}

impl Held {
    fn new(run: &Run) -> Result<Self> {
        Ok(Self { batches: BTreeMap::new(), bytes: 0, reservation: run.reserve()?, runs: Vec::new() })
    }

    fn fits(&self) -> Result<bool> {
        self.reservation.resize(self.bytes)
    }

    /// Takes out the batches up to the one at `last`.
    fn take(&mut self, last: Position) -> Vec<Batch> {
        let batches = Vec::from_iter(self.batches.extract_if(..=last, |_, _| true).map(|(_, batch)| batch));
        self.bytes -= batches.iter().map(bytes).sum::<usize>();
        batches
    }

    fn spill(&mut self, batches: Vec<Batch>, run: &Run) -> Result<()> {
        let spill = Spill::new(run)?;
        let order = Order::new(column(&batches, KEYS), run)?;
        let pages = run.in_parallel(order.parts(), move |part| {
            spill.write(&cells::gather(&batches, &order.part(part))?)
        })?;
        self.runs.push(pages.concat());
        self.fits().map(drop)
    }
}

fn bytes(batch: &Batch) -> usize {
    batch.memory_size() + batch.len() * order::ENTRY_BYTES
}

fn column(batches: &[Batch], position: usize) -> Vec<BinaryViewArray> {
    batches.iter().map(|batch| cells::bytes(batch.column(position))).collect()
}

impl Transform for Sorting {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let keys = self.key.encode(&rows)?;
        let keys = packed::keep(&self.slabs, keys.values().len(), |bytes| {
            bytes[..keys.values().len()].copy_from_slice(keys.values());
            keys.offsets().iter().map(|&start| start as u32).collect()
        })?;
        let packed = self.output.layout.pack(&rows.select(&self.output.kept), &self.slabs)?;
        let batch = Batch::new(rows.len(), vec![keys, packed])?;

        let mut held = self.held.lock()?;
        held.bytes += bytes(&batch);
        held.batches.insert(out.position(), batch);
        if held.fits()? {
            return Ok(());
        }
        drop(held);
        let (_turn, mut held) = (out.turn(&self.spilling)?, self.held.lock()?);
        if held.fits()? {
            return Ok(());
        }
        let batches = held.take(out.position());
        held.spill(batches, out)
    }

    fn finish(&self, run: &Run) -> Result<Option<Rest>> {
        let (mut held, output) =
            (std::mem::replace(&mut *self.held.lock()?, Held::new(run)?), self.output.clone());
        *self.slabs.lock()? = Slabs::default();
        let batches = held.take(Position(u64::MAX, u64::MAX));
        if held.runs.is_empty() {
            let (order, rows) = (Order::new(column(&batches, KEYS), run)?, column(&batches, ROWS));
            return Ok(Some(Rest::new(Splits::new(
                (0..order.parts()).map(Ok),
                move |part, out: &mut Out| {
                    let _counted_until_sent = &held;
                    output.send(&rows, order.part(part), out)
                },
            ))));
        }
        held.spill(batches, run)?;
        let parts = Merge::new(held.runs, &Spill::new(run)?)?.parts();
        Ok(Some(Rest::new(Splits::new(parts, move |part: Vec<Batch>, out: &mut Out| {
            output.send(&column(&part, ROWS), spill::in_order(&part, KEYS), out)
        }))))
    }
}

impl Output {
    /// Sends the packed rows that `order` names, each by its batch and its row.
    fn send(&self, held: &[BinaryViewArray], order: Vec<(usize, usize)>, out: &mut Out) -> Result<()> {
        let locate = |position: usize| (&held[order[position].0], order[position].1);
        #[allow(unsafe_code, reason = "see `Fetched::new`")]
        // SAFETY: `process` packed these columns with this layout.
        let fetched = unsafe { Fetched::new(&self.layout, order.len(), locate) };
        let columns =
            self.kinds.iter().enumerate().map(|(column, &kind)| match self.kept.binary_search(&column) {
                Ok(slot) => fetched.column(slot),
                Err(_) => Ok(Column::nulls(kind, order.len())),
            });
        cells::send_bounded(out, self.main, Batch::new(order.len(), columns.collect::<Result<_>>()?)?)
    }
}
