//! The slots of the column evaluator, each with a value for every row of the batch.

use rowmill_sdk::Result;

use super::{
    Vector,
    rows::{Rows, mask, pick},
};
use crate::tree::Body;

pub struct Frame<'p> {
    pub body: &'p Body,
    rows: usize,
    slots: Vec<Slot>,
}

/// Code mostly reads a slot for the very rows that it last used it for, so those are kept packed.
#[derive(Clone)]
struct Slot {
    whole: Vector,
    /// What has been written for some rows and is not yet in `whole`, the latest last.
    written: Vec<(Rows, Vector)>,
    /// What was last read for some rows.
    read: Option<(Rows, Vector)>,
}

impl Slot {
    fn of(whole: Vector) -> Self {
        Self { whole, written: Vec::new(), read: None }
    }
}

fn is_same(rows: &Rows, others: &Rows) -> bool {
    rows.ptr_eq(others) || rows == others
}

fn are_apart(rows: &Rows, others: &Rows) -> bool {
    let end = rows.last().max(others.last()).map_or(0, |last| *last as usize + 1);
    (&mask(rows, end) & &mask(others, end)).count_set_bits() == 0
}

impl<'p> Frame<'p> {
    const MOST_WRITTEN: usize = 16;

    pub fn new(body: &'p Body, rows: usize) -> Self {
        Self { body, rows, slots: vec![Slot::of(Vector::NULL); body.slots.len()] }
    }

    pub fn read(&mut self, position: usize, rows: &Rows) -> Result<Vector> {
        let slot = &self.slots[position];
        if let Some((_, values)) =
            slot.written.last().into_iter().chain(&slot.read).find(|(own, _)| is_same(own, rows))
        {
            return Ok(values.clone());
        }
        // One branch need not wait for what another has written.
        if rows.len() == self.rows || !slot.written.iter().all(|(own, _)| are_apart(own, rows)) {
            self.settle(position)?;
        }
        let slot = &mut self.slots[position];
        if rows.len() == self.rows {
            return Ok(slot.whole.clone());
        }
        Ok(slot.read.insert((rows.clone(), slot.whole.take(rows)?)).1.clone())
    }

    pub fn write(&mut self, position: usize, rows: &Rows, values: Vector) -> Result<()> {
        let slot = &mut self.slots[position];
        if rows.len() == self.rows {
            *slot = Slot::of(values);
            return Ok(());
        }
        slot.read = None;
        slot.written.pop_if(|(own, _)| is_same(own, rows));
        slot.written.push((rows.clone(), values));
        if slot.written.len() > Self::MOST_WRITTEN { self.settle(position) } else { Ok(()) }
    }

    /// The rows for which a slot is not null.
    pub fn rows_set(&mut self, position: usize, all: &Rows) -> Result<Rows> {
        let slot = &self.slots[position];
        if let (Vector::Same(whole), [(rows, values)]) = (&slot.whole, &slot.written[..])
            && whole.is_null()
            && !values.same().is_null()
        {
            return Ok(rows.clone());
        }
        self.settle(position)?;
        Ok(pick(all, &!&self.slots[position].whole.nulls(self.rows)))
    }

    fn settle(&mut self, position: usize) -> Result<()> {
        let slot = &mut self.slots[position];
        if !slot.written.is_empty() {
            *slot =
                Slot::of(Vector::merge(self.body.slots[position], self.rows, &slot.whole, &slot.written)?);
        }
        Ok(())
    }
}
