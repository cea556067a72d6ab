//! Rows as one run of bytes each, so that two are compared at once, and an earlier one is fetched with few misses
//! of the cache.

use rowmill_sdk::{
    arrow_array::{UInt32Array, builder::StringViewBuilder},
    prelude::*,
};

use super::cells::{Cells, Spelled};
use crate::table::INLINE;

/// Stands in place of the length of a cell that is null.
const NULL_LENGTH: u32 = u32::MAX;

pub struct Packed {
    /// Each spelled cell of each row, after its length.
    bytes: Vec<u8>,
    /// Where each row starts, and then where the last one ends.
    starts: Vec<usize>,
    pairs: usize,
    /// The columns as they were read.
    columns: Vec<Kept>,
}

enum Kept {
    /// It is the same as the spelled cells of the pair with this number.
    InRows(usize),
    Apart(Column),
}

impl Packed {
    pub fn new(cells: &Cells) -> Result<Self> {
        let lengths =
            cells.spelled.iter().flat_map(|spelled| &spelled.views).map(|&view| view as u32 as usize);
        let size = lengths.sum::<usize>() + size_of::<u32>() * cells.spelled.len() * cells.len();
        let mut bytes = vec![0; size + size_of::<u128>()];
        let mut starts = Vec::with_capacity(cells.len() + 1);
        let mut end = 0;
        for row in 0..cells.len() {
            starts.push(end);
            for spelled in &cells.spelled {
                // A view starts with the length, and a short text follows that.
                let view = spelled.views[row];
                let head = if view == Spelled::NULL { NULL_LENGTH.into() } else { view };
                bytes[end..][..size_of::<u128>()].copy_from_slice(&head.to_le_bytes());
                end += size_of::<u32>();
                if view as u32 > INLINE {
                    let text = spelled.text(row).unwrap_or_default();
                    bytes[end..][..text.len()].copy_from_slice(text.as_bytes());
                }
                end += view as u32 as usize;
            }
        }
        starts.push(end);

        let mut pairs = vec![None; cells.batch.columns().len()];
        for (pair, spelled) in cells.spelled.iter().enumerate() {
            spelled.copy_of.inspect(|&column| pairs[column] = Some(pair));
        }
        let keep = |(column, pair): (&Column, Option<usize>)| {
            Ok(match (pair, column.kind()) {
                (Some(pair), _) => Kept::InRows(pair),
                // These would keep alive all the text that they were read from.
                (_, kind @ (Type::String | Type::Char | Type::BigDecimal)) => {
                    Kept::Apart(Column::new(kind, column.texts().gc())?)
                }
                _ => Kept::Apart(column.clone()),
            })
        };
        let columns = cells.batch.columns().iter().zip(pairs).map(keep).collect::<Result<_>>()?;
        Ok(Self { bytes, starts, pairs: cells.spelled.len(), columns })
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Bytes that are the same exactly for rows whose spelled cells are.
    #[inline]
    pub fn row(&self, row: usize) -> &[u8] {
        &self.bytes[self.starts[row]..self.starts[row + 1]]
    }

    pub fn memory_size(&self) -> usize {
        let apart = self.columns.iter().map(|kept| match kept {
            Kept::InRows(_) => 0,
            Kept::Apart(column) => column.array().get_buffer_memory_size(),
        });
        self.bytes.len() + size_of_val(&self.starts[..]) + apart.sum::<usize>()
    }

    /// Some of the rows, as they were read.
    pub fn unpack(&self, rows: &UInt32Array) -> Result<Batch> {
        let mut texts = Vec::from_iter((0..self.pairs).map(|_| StringViewBuilder::with_capacity(rows.len())));
        for &row in rows.values() {
            let mut rest = self.row(row as usize);
            for texts in &mut texts {
                let Some((length, after)) = rest.split_first_chunk() else {
                    bail!("a packed row is cut short")
                };
                let length = Some(u32::from_le_bytes(*length)).filter(|&length| length != NULL_LENGTH);
                let text;
                (text, rest) = after.split_at(length.unwrap_or(0) as usize);
                texts.append_option(length.and(Some(str::from_utf8(text)?)));
            }
        }
        let columns = self.columns.iter().map(|kept| match kept {
            Kept::InRows(pair) => Column::new(Type::String, texts[*pair].finish()),
            Kept::Apart(column) => column.take(rows),
        });
        Batch::new(rows.len(), columns.collect::<Result<_>>()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packed_rows_are_equal_as_their_cells_are_and_come_back_whole() -> Result<()> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = |_| {
            let text = "é".repeat([0, 6, 7][random.usize(..3)]) + ["", "\0"][random.usize(..2)];
            (random.u8(..6) > 0).then_some(text)
        };
        let batch =
            Batch::new(200, Vec::from_iter((0..3).map(|_| Column::from_texts((0..200).map(&mut text)))))?;
        let spelled = [2, 0].map(|column| Spelled::new(batch.column(column).texts().clone(), Some(column)));
        let packed = Packed::new(&Cells { batch: batch.clone(), spelled: spelled.into() })?;
        let compared = batch.select(&[0, 2]);
        for (row, other) in (0..200).flat_map(|row| (0..200).map(move |other| (row, other))) {
            assert_eq!(packed.row(row) == packed.row(other), compared.row(row) == compared.row(other));
        }
        let rows: UInt32Array = (0..200).step_by(3).collect();
        for (column, expected) in packed.unpack(&rows)?.columns().iter().zip(batch.take(&rows)?.columns()) {
            assert_eq!(column.array(), expected.array());
        }
        Ok(())
    }
}
