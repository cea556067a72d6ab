//! A few rows, each growing in a slot of its own.

use std::cell::Cell;

use crate::text::write::Window;

/// The most rows in a tile. What they fill stays in the fastest cache.
const ROWS: usize = 64;
/// The most that the slots of a tile take, unless one row needs more.
const ROOM: usize = 1 << 20;
const CACHE_LINE: usize = 64;

thread_local! {
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// Up to eight bytes that follow a field, which are put in one store.
#[derive(Clone, Copy)]
pub(super) struct Tail {
    bytes: [u8; 8],
    length: usize,
}

impl Tail {
    /// `text` as one or more tails.
    pub fn split(text: &str) -> Vec<Self> {
        let tail = |start: usize| {
            let (mut bytes, length) = ([0; 8], (text.len() - start).min(8));
            bytes[..length].copy_from_slice(&text.as_bytes()[start..start + length]);
            Self { bytes, length }
        };
        (0..text.len().max(1)).step_by(8).map(tail).collect()
    }

    /// Puts it at `at`, and gives its end.
    #[inline(always)]
    pub fn put(self, bytes: &mut [u8], at: usize) -> usize {
        bytes[at..at + 8].copy_from_slice(&self.bytes);
        at + self.length
    }
}

pub(super) struct Tile<'a> {
    bytes: &'a mut [u8],
    /// The distance between slots.
    stride: usize,
    /// Where the text of each row ends so far.
    ends: [usize; ROWS],
    rows: usize,
}

impl Tile<'_> {
    /// Lends a tile for `rows` lines, none of which is longer than `longest`.
    pub fn with(longest: usize, rows: usize, write: impl FnOnce(&mut Tile)) {
        // Stores overshoot. An odd number of cache lines spreads the slots over the whole cache.
        let stride = ((longest + size_of::<Window>()).div_ceil(CACHE_LINE) | 1) * CACHE_LINE;
        let size = stride * (ROOM / stride).min(rows).clamp(1, ROWS);
        let mut bytes = SPARE.take();
        if bytes.len() < size {
            bytes = vec![0; size];
        }
        write(&mut Tile { bytes: &mut bytes[..size], stride, ends: [0; _], rows: 0 });
        if bytes.len() <= ROOM {
            SPARE.set(bytes);
        }
    }

    /// Empties it, and gives how many of the `wanted` rows it takes.
    #[inline(always)]
    pub fn begin(&mut self, wanted: usize) -> usize {
        self.rows = wanted.min(self.bytes.len() / self.stride);
        self.ends = std::array::from_fn(|row| row * self.stride);
        self.rows
    }

    /// All the slots' bytes, and where each row ends in them.
    #[inline(always)]
    pub fn slots(&mut self) -> (&mut [u8], &mut [usize]) {
        (self.bytes, &mut self.ends[..self.rows])
    }

    #[inline(always)]
    pub fn add_to_all(&mut self, tails: &[Tail]) {
        let (bytes, ends) = self.slots();
        for tail in tails {
            ends.iter_mut().for_each(|end| *end = tail.put(bytes, *end));
        }
    }

    #[inline(always)]
    pub fn lines(&self) -> impl Iterator<Item = &[u8]> {
        self.ends[..self.rows].iter().enumerate().map(|(row, &end)| &self.bytes[row * self.stride..end])
    }
}

/// A bit for each of the rows of a tile, set where `column` holds a value.
#[inline(always)]
pub(super) fn valid_bits(nulls: Option<&arrow_buffer::NullBuffer>, rows: &std::ops::Range<usize>) -> u64 {
    let Some(nulls) = nulls else { return u64::MAX };
    let bits = arrow_buffer::bit_chunk_iterator::BitChunks::new(
        nulls.validity(),
        nulls.offset() + rows.start,
        rows.len(),
    );
    bits.iter().next().unwrap_or_else(|| bits.remainder_bits())
}
