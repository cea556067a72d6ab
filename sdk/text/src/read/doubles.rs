//! Doubles in plain digits, read for 64 cells at a time.
//!
//! The digits, the nearest double and the check of the spelling each wait for the one before. With a loop for
//! each, the processor works on many cells at once. The number of places differs from cell to cell, so the digits
//! are read with no branch, and that loop becomes vector code.

use std::hint::select_unpredictable;

use super::{
    Span,
    kernels::{POWERS_OF_TEN, Scaled, ZEROS, join, non_digits},
    usual::{CELLS, Swept},
};
use crate::lanes::{Lanes, Vectorized};

/// The longest cell that is read here.
const LONGEST: usize = 24;
/// A one in each byte.
const ONES: u64 = u64::MAX / 0xff;

/// Reads those of the `chosen` cells that are digits, perhaps with a minus sign and a point among them.
pub(super) struct Doubles<'a> {
    pub bytes: &'a [u8],
    pub cells: &'a [Span],
    pub chosen: u64,
    pub point: u8,
    /// If not, no cell counts as verbatim.
    pub checks_spelling: bool,
    pub values: &'a mut [f64],
}

/// The text of some cells, with each part in an array of its own.
struct Texts {
    /// The [`LONGEST`] bytes that end with each cell, as words.
    ends: [[u64; CELLS]; LONGEST / 8],
    /// The first two bytes of each.
    starts: [u64; CELLS],
    lengths: [u64; CELLS],
}

/// What a cell spells, if it `is_read`.
struct Digits {
    number: Scaled,
    is_read: bool,
    /// Whether it has no spare zeros in front, and no sign on zero.
    is_tidy: bool,
}

impl Vectorized for Doubles<'_> {
    type Output = Swept;

    #[inline(always)]
    fn run(self, lanes: impl Lanes) -> Swept {
        let Texts { ends, starts, lengths } = &Texts::of(self.bytes, self.cells);
        let (mut unscaled, mut places, mut signs) = ([0; CELLS], [0; CELLS], [0; CELLS]);
        let mut marks = [0; CELLS];
        for row in 0..CELLS {
            let words = [ends[0][row], ends[1][row], ends[2][row]];
            let Digits { number, is_read, is_tidy } = digits(words, starts[row], lengths[row], self.point);
            unscaled[row] = select_unpredictable(is_read, number.unscaled, 0);
            places[row] = select_unpredictable(is_read, number.places, 0);
            signs[row] = u64::from(number.negative) << 63;
            marks[row] = u8::from(is_read) | u8::from(is_read & is_tidy) << 1;
        }
        let (mut sizes, mut units) = ([0.0; CELLS], [0; CELLS]);
        for row in 0..self.cells.len().min(CELLS) {
            let number = Scaled { negative: false, unscaled: unscaled[row], places: places[row] };
            sizes[row] = number.nearest_double().unwrap_or_else(|| near_tie(number));
            units[row] = POWERS_OF_TEN[number.places];
        }
        for (value, (size, sign)) in self.values.iter_mut().zip(sizes.iter().zip(&signs)) {
            *value = f64::from_bits(size.to_bits() | sign);
        }
        let read = lanes.find(&marks, [1, 3]) & self.chosen;
        if !self.checks_spelling {
            return Swept { read, verbatim: 0 };
        }
        for row in 0..CELLS {
            let last_digit = (ends[2][row] >> 56) & 0xf;
            marks[row] &= u8::from(is_shortest(unscaled[row], last_digit, units[row], sizes[row])) << 1;
        }
        Swept { read, verbatim: lanes.find(&marks, [2]) & read }
    }
}

impl Texts {
    /// A cell that is absent gets no length.
    #[inline(always)]
    fn of(bytes: &[u8], cells: &[Span]) -> Self {
        let mut texts = Self { ends: [[0; CELLS]; _], starts: [0; CELLS], lengths: [0; CELLS] };
        for (row, cell) in cells.iter().enumerate().take(CELLS) {
            let start = bytes.get(cell.start as usize..).and_then(<[u8]>::first_chunk);
            let Some((&start, ahead)) = start.zip(bytes.get(..cell.end as usize)) else { continue };
            let padded;
            let end = match ahead.last_chunk::<LONGEST>() {
                Some(end) => end,
                None => {
                    padded = after_zeros(ahead);
                    &padded
                }
            };
            for (words, &word) in texts.ends.iter_mut().zip(end.as_chunks().0) {
                words[row] = u64::from_le_bytes(word);
            }
            texts.starts[row] = u16::from_le_bytes(start).into();
            texts.lengths[row] = cell.len() as u64;
        }
        texts
    }
}

/// The first few bytes of a text, as the end of a cell.
#[cold]
fn after_zeros(bytes: &[u8]) -> [u8; LONGEST] {
    let mut end = [0; LONGEST];
    end[LONGEST - bytes.len()..].copy_from_slice(bytes);
    end
}

/// The number that the last `length` bytes of `words` spell. `start` has the first two of those.
#[inline(always)]
fn digits(words: [u64; 3], start: u64, length: u64, point: u8) -> Digits {
    let negative = start & 0xff == u64::from(b'-');
    let count = length.wrapping_sub(negative.into());
    // The sign, and whatever is ahead of the cell, become zeros.
    let word = |number: usize| {
        let skipped = ((LONGEST - 8 * number) as u64).saturating_sub(count);
        select_unpredictable(skipped < 8, (words[number] ^ ZEROS) & u64::MAX << (8 * skipped % 64), 0)
    };
    let (high, middle, low) = (word(0), word(1), word(2));

    // The top bit of each byte that is no digit. Only one may be, and that must be the point.
    let (in_high, in_middle, in_low) = (non_digits(high), non_digits(middle), non_digits(low));
    let others = in_high >> 2 | in_middle >> 1 | in_low;
    let points = ONES * u64::from(point ^ b'0');
    let strays = |word: u64, marks: u64| (word ^ points) & (marks << 1).wrapping_sub(marks >> 7);
    let is_number = strays(high, in_high)
        | strays(middle, in_middle)
        | strays(low, in_low)
        | others & others.wrapping_sub(1)
        == 0;

    // The digits ahead of the point move up into its place.
    let has_point = others != 0;
    let up_to = |mark: u64, onward: u64| select_unpredictable(onward != 0, (mark << 1).wrapping_sub(1), 0);
    let moved = [up_to(in_high, others), up_to(in_middle, in_middle | in_low), up_to(in_low, in_low)];
    let closed =
        |word: u64, before: u64, moved: u64| join((word << 8 | before >> 56) & moved | word & !moved);
    let (high, middle, low) =
        (closed(high, 0, moved[0]), closed(middle, high, moved[1]), closed(low, middle, moved[2]));
    let unscaled = high.wrapping_mul(POWERS_OF_TEN[16]).wrapping_add(middle * POWERS_OF_TEN[8] + low);
    let unmoved = ((!moved[0] & ONES) + (!moved[1] & ONES) + (!moved[2] & ONES)).wrapping_mul(ONES) >> 56;
    let places = select_unpredictable(has_point, unmoved, 0);

    let least_count = 1 + u64::from(has_point) + places;
    let fits = (length <= LONGEST as u64) & (high < 1000) & (places < POWERS_OF_TEN.len() as u64);
    let is_read =
        is_number & fits & (length >= least_count + u64::from(negative)) & (has_point == (places > 0));
    let starts_with_zero = select_unpredictable(negative, start >> 8, start & 0xff) == u64::from(b'0');
    let is_tidy = ((count == least_count) | !starts_with_zero) & !(negative & (unscaled == 0));
    Digits { number: Scaled { negative, unscaled, places: places as usize }, is_read, is_tidy }
}

/// Whether `unscaled` over `unit`, a power of ten, has the digits that Java prints for `size`, the double nearest
/// to it: the fewest that read back the same, and of those the closest.
#[inline(always)]
fn is_shortest(unscaled: u64, last_digit: u64, unit: u64, size: f64) -> bool {
    let is_whole = (unit == 10) & (last_digit == 0);
    // Both numbers are multiplied by the powers of two and of ten that make them whole. Neighbouring doubles are
    // then `unit` apart, and neighbouring last digits `1 << shift`.
    let shift = 1075u64.wrapping_sub(size.to_bits() >> 52) % 64;
    let mantissa = size.to_bits() & ((1 << 52) - 1) | 1 << 52;
    // They are within half a `unit` of each other, so the bits that overflow are the same in both.
    let excess = (unscaled << shift).wrapping_sub(mantissa.wrapping_mul(unit));
    let is_closest = (excess as i64).unsigned_abs() << 1 < 1 << shift;
    // The last digit can go so many steps down and up, and still read back as `size`.
    let (down, up) = ((unit / 2).wrapping_add(excess) >> shift, (unit / 2).wrapping_sub(excess) >> shift);
    let needs_last_digit = (last_digit > down) & (10u64.wrapping_sub(last_digit) > up);
    (size < 1e7) & (is_whole | (size >= 1e-3) & (unit > 1) & is_closest & needs_last_digit)
}

/// The double that is nearest to a number's size, which the standard library finds however near a tie it is.
#[cold]
fn near_tie(number: Scaled) -> f64 {
    format!("{}e-{}", number.unscaled, number.places).parse().expect("digits and an exponent are a double")
}
