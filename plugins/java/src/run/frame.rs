//! The slots of the column evaluator, each with a value for every row of the batch.

use rowmill_sdk::Result;

use super::{Vector, rows::Rows};
use crate::{types::Ty, value::Val};

pub struct Frame<'p> {
    pub types: &'p [Ty],
    rows: usize,
    slots: Vec<Slot>,
}

/// Code mostly reads a slot for the very rows that it last used it for, so those are kept packed.
#[derive(Clone)]
struct Slot {
    whole: Vector,
    recent: Option<(Rows, Vector)>,
    /// Whether `recent` holds values that `whole` lacks.
    ahead: bool,
}

impl<'p> Frame<'p> {
    pub fn new(types: &'p [Ty], rows: usize) -> Self {
        Self {
            types,
            rows,
            slots: vec![Slot { whole: Vector::NULL, recent: None, ahead: false }; types.len()],
        }
    }

    pub fn read(&mut self, slot: usize, rows: &Rows) -> Result<Vector> {
        if let Some(recent) = self.recent(slot, rows) {
            return Ok(recent.clone());
        }
        self.settle(slot)?;
        let slot = &mut self.slots[slot];
        if rows.len() == self.rows {
            return Ok(slot.whole.clone());
        }
        Ok(slot.recent.insert((rows.clone(), slot.whole.take(rows)?)).1.clone())
    }

    pub fn write(&mut self, slot: usize, rows: &Rows, values: Vector) -> Result<()> {
        if rows.len() == self.rows {
            self.slots[slot] = Slot { whole: values, recent: None, ahead: false };
            return Ok(());
        }
        if self.recent(slot, rows).is_none() {
            self.settle(slot)?;
        }
        let slot = &mut self.slots[slot];
        (slot.recent, slot.ahead) = (Some((rows.clone(), values)), true);
        Ok(())
    }

    /// The rows for which a slot is not null.
    pub fn rows_set(&mut self, slot: usize) -> Result<Rows> {
        if let Slot { whole: Vector::Same(Val::Null), recent: Some((rows, recent)), .. } = &self.slots[slot]
            && !recent.same().is_null()
        {
            return Ok(rows.clone());
        }
        self.settle(slot)?;
        Ok((!&self.slots[slot].whole.nulls(self.rows)).set_indices_u32().collect())
    }

    fn recent(&self, slot: usize, rows: &Rows) -> Option<&Vector> {
        let (own, values) = self.slots[slot].recent.as_ref()?;
        (own.ptr_eq(rows) || own == rows).then_some(values)
    }

    fn settle(&mut self, position: usize) -> Result<()> {
        let slot = &mut self.slots[position];
        if std::mem::take(&mut slot.ahead) {
            slot.whole = Vector::merge(self.types[position], self.rows, &slot.whole, slot.recent.as_slice())?;
        }
        Ok(())
    }
}
