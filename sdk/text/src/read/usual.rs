//! The one spelling that a program gives every value of a column, read for 64 cells in step.
//!
//! Nothing here branches on a cell, so the loops become vector code. The cells that are spelled in any
//! other way are left for a [kernel](super::kernels).

use std::hint::select_unpredictable;

use super::{
    Span,
    kernels::{self, ZEROS, join, non_digits},
    shared::window_at,
};
use crate::lanes::{Lanes, Vectorized, Width};

pub(super) const CELLS: usize = 64;

#[derive(Clone, Copy)]
pub(super) enum Usual {
    /// Up to 16 bytes, of which the last `scale`, at most 7, come after the `point`.
    Number { scale: u8, point: u8, largest: u64 },
    /// `yyyy-MM-dd`.
    Date,
    /// `yyyy-MM-dd HH:mm:ss`.
    DateTime,
}

/// A bit for each cell of a sweep that was read, and for each of those that a writer would spell the same way.
#[derive(Default)]
pub(super) struct Swept {
    pub read: u64,
    pub verbatim: u64,
}

/// A cell's value, whether it has the usual spelling, and whether it then is verbatim.
type Read = (i64, bool, bool);

impl Usual {
    pub const MOST_PLACES: u8 = 7;

    /// Reads those of the `chosen` cells that have this spelling.
    pub fn sweep<N: TryFrom<i64> + Default>(
        self,
        width: Width,
        bytes: &[u8],
        cells: &[Span],
        chosen: u64,
        values: &mut [N],
    ) -> Swept {
        let mut numbers = [0; CELLS];
        let swept = width.run(Sweep { usual: self, bytes, cells, chosen, numbers: &mut numbers });
        for (value, &number) in values.iter_mut().zip(&numbers) {
            *value = number.try_into().unwrap_or_default();
        }
        swept
    }
}

struct Sweep<'a> {
    usual: Usual,
    bytes: &'a [u8],
    cells: &'a [Span],
    chosen: u64,
    numbers: &'a mut [i64; CELLS],
}

impl Vectorized for Sweep<'_> {
    type Output = Swept;

    #[inline(always)]
    fn run(self, lanes: impl Lanes) -> Swept {
        let marks = match self.usual {
            Usual::Number { scale, point, largest } => self.each::<16, 2>(
                #[inline(always)]
                |words, length| number(words, length, scale.into(), point, largest),
            ),
            Usual::Date => self.each::<16, 2>(
                #[inline(always)]
                |[first, second], length| {
                    let (day, is_day) = kernels::day([first, straddling(first, second, 2)]);
                    (day.0.into(), is_day & (length == 10), true)
                },
            ),
            Usual::DateTime => self.each::<32, 4>(
                #[inline(always)]
                |[first, second, third, _], length| {
                    let words =
                        [first, straddling(first, second, 2), second >> 16, straddling(second, third, 3)];
                    let (time, is_time) = kernels::second(words);
                    (time.0, is_time & (length == 19), words[2] as u8 == b' ')
                },
            ),
        };
        Swept { read: lanes.find(&marks, [1, 3]), verbatim: lanes.find(&marks, [3]) }
    }
}

impl Sweep<'_> {
    /// Gives `read` the first `N` words of each cell, which are its first `BYTES`, and its length. The cell's mark
    /// is 1 if it was read, and 3 if it is verbatim too.
    #[inline(always)]
    fn each<const BYTES: usize, const N: usize>(self, read: impl Fn([u64; N], u64) -> Read) -> [u8; CELLS] {
        let cells = &self.cells[..self.cells.len().min(CELLS)];
        let (mut heads, mut lengths, mut marks) = ([[0; BYTES]; CELLS], [0; CELLS], [0; CELLS]);
        // Loading a word at a time would become the processor's gathers, which are slower than these copies.
        for (head, &cell) in heads.iter_mut().zip(cells) {
            if let Some(window) = window_at(self.bytes, cell) {
                head.copy_from_slice(&window[..BYTES]);
            }
        }
        for (length, cell) in lengths.iter_mut().zip(cells) {
            *length = cell.len() as u64;
        }
        for row in 0..CELLS {
            let mut words = [0; N];
            for (word, bytes) in words.iter_mut().zip(heads[row].as_chunks().0) {
                *word = u64::from_le_bytes(*bytes);
            }
            let (number, is_usual, is_verbatim) = read(words, lengths[row]);
            let is_read = is_usual & (self.chosen >> row & 1 == 1);
            self.numbers[row] = select_unpredictable(is_read, number, 0);
            marks[row] = u8::from(is_read) | u8::from(is_read & is_verbatim) << 1;
        }
        marks
    }
}

/// The eight bytes from `skipped` bytes into `first`, which `second` follows.
#[inline(always)]
fn straddling(first: u64, second: u64, skipped: u32) -> u64 {
    first >> (8 * skipped) | second << (64 - 8 * skipped)
}

/// The number that a cell's first `length` bytes spell, without its point.
#[inline(always)]
fn number([first, second]: [u64; 2], length: u64, scale: u64, point: u8, largest: u64) -> Read {
    // A minus sign becomes a zero.
    let is_negative = first & 0xff == u64::from(b'-');
    let (first, second) = ((first ^ ZEROS) & select_unpredictable(is_negative, !0xff, !0), second ^ ZEROS);

    let first_digit = select_unpredictable(is_negative, first >> 8, first) & 0xff;

    // The digits move up to end with the second word.
    let (is_long, shift) = (length > 8, length.wrapping_mul(8).wrapping_neg() % 64);
    let high = select_unpredictable(is_long, first << shift, 0);
    let low = select_unpredictable(is_long, second << shift | first >> 1 >> (63 - shift), first << shift);

    // Those ahead of the point move up into its place.
    let (place, has_point) = (56 - 8 * (scale % 8), scale > 0);
    let is_point = (low >> place) & 0xff == u64::from(point ^ b'0');
    let closed = low & (!0xff << place) | (low & !(!0 << place)) << 8 | high >> 56;
    let (high, low) = (high << (8 * u64::from(has_point)), select_unpredictable(has_point, closed, low));

    let size = join(high) * 100_000_000 + join(low);
    let is_number = (length > is_negative.into()) & (length <= 16) & (is_point | !has_point);
    let is_read = is_number & (non_digits(high) | non_digits(low) == 0) & (size <= largest);
    // A writer puts at least one digit ahead of the point, no spare zeros, and no sign on zero.
    let shortest = u64::from(is_negative) + 1 + u64::from(has_point) + scale;
    let is_verbatim =
        ((length == shortest) | (length > shortest) & (first_digit != 0)) & !(is_negative & (size == 0));
    (select_unpredictable(is_negative, -(size as i64), size as i64), is_read, is_verbatim)
}
