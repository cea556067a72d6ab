//! Rows as one run of bytes each, so that two are compared at once, and an earlier one is fetched with few misses
//! of the cache.

use rowmill_sdk::{
    arrow_array::{UInt32Array, builder::StringViewBuilder},
    arrow_buffer::Buffer,
    prelude::*,
};

use super::cells::{Cells, Spelled};
use crate::table::INLINE;

/// A cell starts with its length in one byte, or with one of these. After `LONG` comes the length in four.
const NULL: u8 = 254;
const LONG: u8 = 255;

/// A text up to this length is copied as a block, whose end the next cell writes over.
const BLOCK: usize = 32;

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

impl Kept {
    fn apart(column: Column) -> Result<Self> {
        Ok(Self::Apart(match column.kind() {
            // These would keep alive all the text that they were read from.
            kind @ (Type::String | Type::Char | Type::BigDecimal) => Column::new(kind, column.texts().gc())?,
            _ => column,
        }))
    }
}

/// Puts a cell at the start of `room`, and gives its size. A view starts with the length, and then has a short
/// text itself, or else a long one's buffer and offset in its second half.
#[inline(always)]
fn put_cell(view: u128, buffers: &[Buffer], room: &mut [u8]) -> usize {
    let length = view as u32 as usize;
    if length <= INLINE as usize {
        room[0] = if view == Spelled::NULL { NULL } else { length as u8 };
        room[1..=INLINE as usize].copy_from_slice(&view.to_le_bytes()[4..]);
        return 1 + length;
    }
    let text = &buffers[(view >> 64) as u32 as usize][(view >> 96) as usize..];
    room[0] = length as u8;
    match text.first_chunk::<BLOCK>() {
        Some(block) if length <= BLOCK => room[1..=BLOCK].copy_from_slice(block),
        _ if length < NULL.into() => room[1..=length].copy_from_slice(&text[..length]),
        _ => {
            room[0] = LONG;
            room[1..5].copy_from_slice(&(length as u32).to_le_bytes());
            room[5..][..length].copy_from_slice(&text[..length]);
            return 5 + length;
        }
    }
    1 + length
}

/// Takes the first cell off a packed row.
fn take_cell<'a>(row: &mut &'a [u8]) -> Result<Option<&'a str>> {
    let (length, rest) = match *row {
        [NULL, rest @ ..] => (None, rest),
        [LONG, a, b, c, d, rest @ ..] => (Some(u32::from_le_bytes([*a, *b, *c, *d])), rest),
        [length, rest @ ..] => (Some((*length).into()), rest),
        [] => bail!("a packed row is cut short"),
    };
    let text;
    (text, *row) = rest.split_at(length.unwrap_or(0) as usize);
    Ok(length.and(Some(str::from_utf8(text)?)))
}

impl Packed {
    pub fn new(cells: &Cells) -> Result<Self> {
        let views = cells.spelled.iter().map(|spelled| &spelled.views[..]);
        let size_of_cell =
            |&view: &u128| 1 + view as u32 as usize + if view as u32 >= NULL.into() { 4 } else { 0 };
        let size: usize = views.map(|views| views.iter().map(size_of_cell).sum::<usize>()).sum();
        let mut bytes = vec![0; size + BLOCK];
        let sources =
            Vec::from_iter(cells.spelled.iter().map(|spelled| (&spelled.views[..], spelled.buffers())));
        let mut starts = Vec::with_capacity(cells.len() + 1);
        let mut end = 0;
        for row in 0..cells.len() {
            starts.push(end);
            for &(views, buffers) in &sources {
                end += put_cell(views[row], buffers, &mut bytes[end..]);
            }
        }
        starts.push(end);

        let mut pairs = vec![None; cells.batch.columns().len()];
        for (pair, spelled) in cells.spelled.iter().enumerate() {
            spelled.copy_of.inspect(|&column| pairs[column] = Some(pair));
        }
        let keep = |(column, pair): (&Column, Option<usize>)| {
            pair.map_or_else(|| Kept::apart(column.clone()), |pair| Ok(Kept::InRows(pair)))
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

    /// A copy of some of the rows.
    pub fn take(&self, rows: &UInt32Array) -> Result<Self> {
        let taken = || rows.values().iter().map(|&row| self.row(row as usize));
        let mut bytes = Vec::with_capacity(taken().map(<[u8]>::len).sum());
        let mut starts = Vec::with_capacity(rows.len() + 1);
        starts.push(0);
        for row in taken() {
            bytes.extend_from_slice(row);
            starts.push(bytes.len());
        }
        let columns = self.columns.iter().map(|kept| match kept {
            Kept::InRows(pair) => Ok(Kept::InRows(*pair)),
            Kept::Apart(column) => Kept::apart(column.take(rows)?),
        });
        Ok(Self { bytes, starts, pairs: self.pairs, columns: columns.collect::<Result<_>>()? })
    }

    /// Some of the rows, as they were read.
    pub fn unpack(&self, rows: &UInt32Array) -> Result<Batch> {
        let mut texts = Vec::from_iter((0..self.pairs).map(|_| StringViewBuilder::with_capacity(rows.len())));
        for &row in rows.values() {
            let mut rest = self.row(row as usize);
            for texts in &mut texts {
                texts.append_option(take_cell(&mut rest)?);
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
            let text =
                "é".repeat([0, 6, 7, 16, 126, 127, 128][random.usize(..7)]) + ["", "\0"][random.usize(..2)];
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
        let all_taken = packed.take(&rows)?.unpack(&(0..rows.len() as u32).collect())?;
        for unpacked in [packed.unpack(&rows)?, all_taken] {
            for (column, expected) in unpacked.columns().iter().zip(batch.take(&rows)?.columns()) {
                assert_eq!(column.array(), expected.array());
            }
        }
        Ok(())
    }
}
