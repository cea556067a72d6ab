//! Which rows to copy out of a column. It is worked out once, and applied to each column of a batch.

use std::ops::Range;

use arrow_array::{Array, UInt32Array};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, BooleanBufferBuilder, NullBuffer, bit_util};

/// The rows that `take` or `filter` keeps.
pub(crate) enum Selection<'a> {
    /// Rows in any order. A null position gives a null.
    Positions(&'a UInt32Array),
    /// The rows whose bit is set in `keep`, of which there are `count`.
    Mask { keep: &'a BooleanBuffer, count: usize, kept: Kept },
}

/// The set bits of a mask, in the form that is faster to copy by.
pub(crate) enum Kept {
    Rows(Vec<u32>),
    Runs(Vec<Range<usize>>),
}

impl<'a> Selection<'a> {
    pub fn mask(keep: &'a BooleanBuffer, count: usize) -> Self {
        // Above about nine rows in ten, the runs are long enough to pay for a call to `memcpy` each.
        let kept = if count > keep.len() / 10 * 9 {
            Kept::Runs(keep.set_slices().map(|(start, end)| start..end).collect())
        } else {
            let mut rows = Vec::with_capacity(count);
            rows.extend(keep.set_indices_u32());
            Kept::Rows(rows)
        };
        Self::Mask { keep, count, kept }
    }

    /// Copies of the selected values. Under a null position is one of `values`, or zero.
    pub fn values<T: ArrowNativeType>(&self, values: &[T]) -> Vec<T> {
        let at = |rows: &[u32]| rows.iter().map(|&row| values[row as usize]).collect();
        match self {
            Self::Positions(positions) if positions.null_count() == 0 => at(positions.values()),
            Self::Positions(positions) => (positions.values().iter().enumerate())
                .map(|(slot, &row)| match values.get(row as usize) {
                    Some(&value) => value,
                    None if positions.is_null(slot) => T::default(),
                    None => panic!("there is no row {row} among {}", values.len()),
                })
                .collect(),
            Self::Mask { kept: Kept::Rows(rows), .. } => at(rows),
            Self::Mask { kept: Kept::Runs(runs), count, .. } => {
                let mut selected = Vec::with_capacity(*count);
                runs.iter().for_each(|run| selected.extend_from_slice(&values[run.clone()]));
                selected
            }
        }
    }

    /// The selected bits. A null position gives an unset bit.
    pub fn bits(&self, bits: &BooleanBuffer) -> BooleanBuffer {
        match self {
            Self::Positions(positions) => {
                let rows: &[u32] = positions.values();
                match positions.nulls() {
                    None => BooleanBuffer::collect_bool(rows.len(), |slot| bits.value(rows[slot] as usize)),
                    Some(nulls) => BooleanBuffer::collect_bool(rows.len(), |slot| {
                        nulls.is_valid(slot) && bits.value(rows[slot] as usize)
                    }),
                }
            }
            Self::Mask { keep, count, .. } => {
                let mut selected = BooleanBufferBuilder::new(*count);
                let words = bits.bit_chunks().iter_padded();
                for (word, mask) in words.zip(keep.bit_chunks().iter_padded()).filter(|(_, mask)| *mask != 0)
                {
                    selected.append_word(bit_util::compress(word, mask), mask.count_ones() as usize);
                }
                selected.build()
            }
        }
    }

    /// Which of the selected rows hold a value, given which of all rows do.
    pub fn nulls(&self, nulls: Option<&NullBuffer>) -> Option<NullBuffer> {
        match (nulls, self) {
            (Some(nulls), _) => {
                Some(NullBuffer::new(self.bits(nulls.inner()))).filter(|selected| selected.null_count() > 0)
            }
            (None, Self::Positions(positions)) => positions.nulls().cloned(),
            (None, Self::Mask { .. }) => None,
        }
    }
}
