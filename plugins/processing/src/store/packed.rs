//! Rows packed one after another, for steps that fetch them in no particular order.
//!
//! Fetching a row from columns misses the cache once for each column, and again for each long text.
//! A packed row is one short run of bytes: a bit for each null, then each fixed-width value or the
//! end of each text, then the texts.

use std::sync::Arc;

use rowmill_sdk::{
    arrow_buffer::{BooleanBuffer, Buffer, NullBuffer},
    prelude::*,
};

use super::{
    cells::{self, INLINE, with_word},
    memory::{AHEAD, prefetch},
};

/// Short texts are copied as a block of this size, so a buffer needs this much room after its rows.
pub const SLACK: usize = 32;

/// The most bytes of rows in one buffer, whose offsets Arrow keeps in 31 bits.
pub const MAX_BYTES: usize = 1 << 30;

/// Where each column's value is in a packed row.
pub struct Layout {
    slots: Vec<Slot>,
    /// The bytes ahead of the texts.
    head: usize,
}

struct Slot {
    kind: Type,
    offset: usize,
    /// For a text, the offset of the end of the text before it, if there is one.
    after: Option<usize>,
}

/// Where a packed row starts.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub buffer: u32,
    pub offset: u32,
}

impl Layout {
    pub fn new(kinds: impl ExactSizeIterator<Item = Type>) -> Self {
        let (mut head, mut last_text) = (kinds.len().div_ceil(8), None);
        let slots = kinds.map(|kind| {
            let (offset, width) = (head, cells::width(kind));
            head += width.unwrap_or(size_of::<u32>());
            Slot { kind, offset, after: if width.is_none() { last_text.replace(offset) } else { None } }
        });
        Self { slots: slots.collect(), head }
    }

    /// One row of nulls, packed.
    pub fn null_row(&self) -> Result<Buffer> {
        let nulls = Batch::new(1, self.slots.iter().map(|slot| Column::nulls(slot.kind, 1)).collect())?;
        let mut bytes = vec![0; self.head + SLACK];
        self.pack(&nulls, &mut bytes);
        Ok(Buffer::from_vec(bytes))
    }

    /// `rows` in pieces that each fit a buffer, with the bytes that they pack to.
    pub fn measure(&self, rows: Batch) -> Result<Vec<(Batch, usize)>> {
        let texts = rows.columns().iter().filter(|column| cells::width(column.kind()).is_none());
        let lengths =
            texts.map(|column| cells::bytes(column).lengths().map(|length| length as usize).sum::<usize>());
        let size = self.head * rows.len() + lengths.sum::<usize>();
        match rows.len() {
            _ if size <= MAX_BYTES => Ok(vec![(rows, size)]),
            1 => bail!("a row of {size} bytes is too large to keep: the limit is 1 GiB"),
            count => {
                let mut pieces = self.measure(rows.slice(0, count / 2))?;
                pieces.extend(self.measure(rows.slice(count / 2, count - count / 2))?);
                Ok(pieces)
            }
        }
    }

    /// Packs `rows` into `target`, which has room for them and [`SLACK`]. Gives where each row
    /// starts, and then where the last one ends.
    pub fn pack(&self, rows: &Batch, target: &mut [u8]) -> Vec<u32> {
        // The texts go first, since copying them in blocks spills over into the next row.
        let starts = self.pack_texts(rows, target);
        for (slot, column) in self.slots.iter().zip(rows.columns()) {
            let Some(width) = cells::width(slot.kind) else { continue };
            with_word!(width, Word => {
                for (word, &start) in cells::words::<Word>(column).iter().zip(&starts) {
                    put(target, start as usize + slot.offset, word.to_ne_bytes());
                }
            });
        }
        for (byte, columns) in rows.columns().chunks(8).enumerate() {
            let mut bits = vec![0; rows.len()];
            for (bit, column) in columns.iter().enumerate() {
                let nulls = column.validity().map(|valid| !valid.inner());
                nulls.iter().flat_map(BooleanBuffer::set_indices).for_each(|row| bits[row] |= 1 << bit);
            }
            bits.iter().zip(&starts).for_each(|(&bits, &start)| target[start as usize + byte] = bits);
        }
        starts
    }

    fn pack_texts(&self, rows: &Batch, target: &mut [u8]) -> Vec<u32> {
        let columns =
            self.slots.iter().zip(rows.columns()).filter(|(slot, _)| cells::width(slot.kind).is_none());
        let arrays: Vec<_> = columns.map(|(slot, column)| (slot.offset, cells::bytes(column))).collect();
        let texts: Vec<(usize, &[u128], &[Buffer])> = arrays
            .iter()
            .map(|(offset, array)| (*offset, &array.views()[..], &array.data_buffers()[..]))
            .collect();
        let mut starts = Vec::with_capacity(rows.len() + 1);
        let mut end = 0;
        for row in 0..rows.len() {
            let start = end;
            end += self.head;
            for &(offset, views, buffers) in &texts {
                let view = views[row];
                let length = view as u32 as usize;
                if length <= INLINE {
                    put(target, end, (view >> 32).to_le_bytes());
                } else {
                    let text = &buffers[(view >> 64) as u32 as usize][(view >> 96) as usize..];
                    match text.first_chunk::<SLACK>() {
                        Some(block) if length <= SLACK => put(target, end, *block),
                        _ => target[end..end + length].copy_from_slice(&text[..length]),
                    }
                }
                end += length;
                put(target, start + offset, ((end - start) as u32).to_ne_bytes());
            }
            starts.push(start as u32);
        }
        starts.push(end as u32);
        starts
    }
}

#[inline(always)]
fn put<const N: usize>(target: &mut [u8], offset: usize, bytes: [u8; N]) {
    target[offset..offset + N].copy_from_slice(&bytes);
}

#[inline(always)]
fn get<const N: usize>(row: &[u8], offset: usize) -> [u8; N] {
    let mut bytes = [0; N];
    bytes.copy_from_slice(&row[offset..offset + N]);
    bytes
}

/// Some packed rows, whose columns can be had one by one. Their texts are not copied.
pub struct Fetched<'a> {
    layout: &'a Layout,
    buffers: &'a Arc<[Buffer]>,
    /// Each row's place, and its buffer from there on.
    rows: Vec<(Place, &'a [u8])>,
    /// The null bits of all the rows together.
    any_null: Vec<u8>,
}

impl<'a> Fetched<'a> {
    /// Brings the rows at `places` into the cache.
    ///
    /// # Safety
    ///
    /// At each place must be a row that `layout` has packed.
    #[allow(unsafe_code, reason = "the texts were UTF-8 when they were packed, and are not checked again")]
    pub unsafe fn new(layout: &'a Layout, buffers: &'a Arc<[Buffer]>, places: &[Place]) -> Self {
        let tail = |place: &Place| (*place, &buffers[place.buffer as usize][place.offset as usize..]);
        let rows: Vec<_> = places.iter().map(tail).collect();
        let mut any_null = vec![0; layout.slots.len().div_ceil(8)];
        for (position, (_, row)) in rows.iter().enumerate() {
            if let Some((_, later)) = rows.get(position + AHEAD) {
                prefetch(later, 0);
                prefetch(later, 64);
            }
            any_null.iter_mut().zip(*row).for_each(|(any, bits)| *any |= bits);
        }
        Self { layout, buffers, rows, any_null }
    }

    pub fn column(&self, position: usize) -> Result<Column> {
        let Slot { kind, offset, after } = self.layout.slots[position];
        let (byte, bit) = (position / 8, 1 << (position % 8));
        let is_valid = |row: usize| self.rows[row].1[byte] & bit == 0;
        let nulls = (self.any_null[byte] & bit != 0)
            .then(|| NullBuffer::new(BooleanBuffer::collect_bool(self.rows.len(), is_valid)));
        if let Some(width) = cells::width(kind) {
            return with_word!(width, Word => {
                let words = self.rows.iter().map(|(_, row)| Word::from_ne_bytes(get(row, offset)));
                cells::from_words(kind, words.collect(), nulls)
            });
        }
        let views = self.rows.iter().map(|&(place, row)| {
            let start = after.map_or(self.layout.head as u32, |after| u32::from_ne_bytes(get(row, after)));
            let length = u32::from_ne_bytes(get(row, offset)) - start;
            cells::view(&row[start as usize..], length as usize, place.buffer, place.offset + start)
        });
        #[allow(unsafe_code, reason = "see `Fetched::new`")]
        // SAFETY: each view covers one whole value that was packed from a column of this type.
        unsafe {
            cells::from_views(kind, views.collect(), self.buffers.clone(), nulls)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::samples;

    #[test]
    #[allow(unsafe_code, reason = "it tests the unsafe code")]
    fn packed_rows_come_back_as_take_gives_them() -> Result<()> {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let rows = samples::batch(&mut random, 12);
            let layout = Layout::new(rows.columns().iter().map(Column::kind));
            let mut bytes = vec![0xff; layout.measure(rows.clone())?[0].1 + SLACK];
            let starts = layout.pack(&rows, &mut bytes);
            bytes.truncate(bytes.len() - SLACK);
            assert_eq!(starts[rows.len()] as usize, bytes.len());

            let buffers: Arc<[Buffer]> = [layout.null_row()?, Buffer::from_vec(bytes)].into();
            let wanted: Vec<_> = (0..50).map(|_| random.u32(0..=rows.len() as u32).checked_sub(1)).collect();
            let place = |row: u32| Place { buffer: 1, offset: starts[row as usize] };
            let places: Vec<_> = wanted.iter().map(|row| row.map(place).unwrap_or_default()).collect();
            // SAFETY: the places are those that `pack` gave.
            let fetched = unsafe { Fetched::new(&layout, &buffers, &places) };
            for (position, expected) in rows.take(&wanted.into())?.columns().iter().enumerate() {
                let column = fetched.column(position)?;
                column.array().to_data().validate_full()?;
                assert_eq!(column.array(), expected.array(), "seed {seed}");
            }
        }
        Ok(())
    }
}
