//! Whether a column that is to be written has the values of one that was read.

use rowmill_sdk::{
    arrow_buffer::{Buffer, NullBuffer},
    prelude::*,
};

/// So many rows are compared between two branches.
const STEP: usize = 64;

/// A column as it lies in memory.
pub struct Stored<'a> {
    kind: Type,
    /// The values or the views of the texts, and then what the views point into.
    buffers: Vec<Buffer>,
    /// How many values ahead of the column's own are in the first buffer.
    offset: usize,
    /// The bytes in a value or a view.
    width: usize,
    valid: Option<&'a NullBuffer>,
}

impl<'a> Stored<'a> {
    pub fn of(column: &'a Column) -> Self {
        let (layout, _, _, offset, buffers, _) = column.array().to_data().into_parts();
        let width = layout.primitive_width().unwrap_or(size_of::<u128>());
        Self { kind: column.kind(), buffers, offset, width, valid: column.validity() }
    }

    /// Whether a column of as many rows is this very one.
    pub fn shares_buffers(&self, other: &Self) -> bool {
        self.kind == other.kind
            && self.offset == other.offset
            && are_shared(&self.buffers, &other.buffers)
            && self.valid == other.valid
    }

    /// Whether its rows at `picks` make up `other`. It must not be of booleans, which have no whole bytes.
    pub fn gives(&self, picks: &[u32], other: &Self) -> bool {
        if self.kind != other.kind || !are_shared(&self.buffers[1..], &other.buffers[1..]) {
            return false;
        }
        let has_values = match self.width {
            1 => self.has_values::<1>(picks, other),
            2 => self.has_values::<2>(picks, other),
            4 => self.has_values::<4>(picks, other),
            8 => self.has_values::<8>(picks, other),
            _ => self.has_values::<16>(picks, other),
        };
        has_values
            && match (self.valid, other.valid) {
                (None, others) => others.is_none(),
                (Some(valid), None) => picks.iter().all(|&row| valid.is_valid(row as usize)),
                (Some(valid), Some(others)) => {
                    picks.iter().zip(others).all(|(&row, is_valid)| valid.is_valid(row as usize) == is_valid)
                }
            }
    }

    fn has_values<const WIDTH: usize>(&self, picks: &[u32], other: &Self) -> bool {
        let [values, others] =
            [self, other].map(|column| &column.buffers[0].as_chunks::<WIDTH>().0[column.offset..]);
        let are_equal = |(picks, others): (&[u32], &[[u8; WIDTH]])| {
            picks.iter().zip(others).fold(true, |all, (&row, other)| all & (values[row as usize] == *other))
        };
        picks.chunks(STEP).zip(others.chunks(STEP)).all(are_equal)
    }
}

fn are_shared(buffers: &[Buffer], others: &[Buffer]) -> bool {
    buffers.iter().map(Buffer::as_ptr).eq(others.iter().map(Buffer::as_ptr))
}
