//! The rows of one side, with each compared cell as a text that is the same for equal values.

use std::rc::Rc;

use rowmill_sdk::{
    arrow_array::{Array, StringViewArray},
    arrow_buffer::{Buffer, ScalarBuffer},
    prelude::*,
};

use crate::table::INLINE;

pub struct Cells {
    /// The values as they were read. The last column is each row's line.
    pub batch: Batch,
    /// For each pair of columns, [`Columns::spell`](super::columns::Columns::spell) of this side's.
    pub spelled: Vec<Spelled>,
}

impl Cells {
    pub fn len(&self) -> usize {
        self.batch.len()
    }

    pub fn into_rows(self) -> impl Iterator<Item = Row> {
        let cells = Rc::new(self);
        (0..cells.len()).map(move |at| Row { cells: cells.clone(), at })
    }
}

/// One column of texts.
pub struct Spelled {
    texts: StringViewArray,
    /// Arrow's view of each text, which starts with its length, or else [`Spelled::NULL`].
    pub views: ScalarBuffer<u128>,
    /// The position of the column that was read, if these are its texts unchanged.
    pub copy_of: Option<usize>,
}

impl Spelled {
    /// It passes for the view of a short text, and no text has it.
    pub const NULL: u128 = 1 << 127;

    pub fn new(texts: StringViewArray, copy_of: Option<usize>) -> Self {
        let views = match texts.nulls() {
            Some(valid) => texts
                .views()
                .iter()
                .zip(valid)
                .map(|(&view, is_valid)| if is_valid { view } else { Self::NULL })
                .collect(),
            None => texts.views().clone(),
        };
        Self { texts, views, copy_of }
    }

    /// What the views of long texts point into.
    pub fn buffers(&self) -> &[Buffer] {
        self.texts.data_buffers()
    }

    pub fn column(&self) -> Result<Column> {
        Column::new(Type::String, self.texts.clone())
    }

    #[inline(always)]
    pub fn text(&self, row: usize) -> Option<&str> {
        (self.views[row] != Self::NULL).then(|| self.texts.value(row))
    }

    /// Whether a row has the same text as a row of `other`.
    #[inline(always)]
    pub fn is_same(&self, row: usize, other: &Self, other_row: usize) -> bool {
        match self.views[row] {
            view if view as u32 <= INLINE => view == other.views[other_row],
            _ => self.text(row) == other.text(other_row),
        }
    }
}

#[derive(Clone)]
pub struct Row {
    pub cells: Rc<Cells>,
    pub at: usize,
}

impl Row {
    pub fn value(&self, column: usize) -> Value {
        self.cells.batch.column(column).value(self.at)
    }

    pub fn line(&self) -> Value {
        self.value(self.cells.batch.columns().len() - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn views_compare_as_texts_do() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = |_| {
            let text = "é".repeat(random.usize(..9)) + ["", "\0", "a"][random.usize(..3)];
            (random.u8(..8) > 0).then_some(text)
        };
        let texts = Vec::from_iter((0..200).map(&mut text));
        let spelled = Spelled::new(texts.iter().map(Option::as_deref).collect(), None);
        for (row, other) in (0..200).flat_map(|row| (0..200).map(move |other| (row, other))) {
            assert_eq!(spelled.is_same(row, &spelled, other), texts[row] == texts[other]);
        }
    }
}
