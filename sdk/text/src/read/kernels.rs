//! The usual spellings of numbers and dates, read eight bytes at a time.
//!
//! Each kernel gets a cell's length and the bytes from its start. It gives `None` for any cell that it
//! doesn't vouch for, good or bad, and the plain parser decides those.

use rowmill_sdk::{Date, DateTime};

use super::shared::Window;

pub(super) const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// All the powers of ten that a type holds.
macro_rules! powers_of_ten {
    ($one:literal, $ten:literal) => {{
        let (mut powers, mut next) = ([$one; _], 1);
        while next < powers.len() {
            powers[next] = powers[next - 1] * $ten;
            next += 1;
        }
        powers
    }};
}
pub(super) const POWERS_OF_TEN: [u64; 20] = powers_of_ten!(1, 10);
const WIDE_POWERS_OF_TEN: [u128; 39] = powers_of_ten!(1, 10);
const DOUBLE_POWERS_OF_TEN: [f64; 20] = powers_of_ten!(1.0, 10.0);

/// Eight bytes, the first of them lowest.
#[inline(always)]
pub(super) fn word(window: &Window, at: usize) -> u64 {
    window[at..].first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes))
}

/// The top bit of the first byte that is above 9, and perhaps of later ones.
#[inline(always)]
pub(super) fn non_digits(digits: u64) -> u64 {
    (digits.wrapping_add(0x7676_7676_7676_7676) | digits) & 0x8080_8080_8080_8080
}

/// The number that eight digits spell, by joining them in twos, in fours, and then all.
#[inline(always)]
pub(super) fn join(digits: u64) -> u64 {
    let twos = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (twos.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// From 1 to 8 bytes as digits, with zeros ahead of them.
#[inline(always)]
fn aligned(window: &Window, at: usize, count: usize) -> u64 {
    (word(window, at) ^ ZEROS) << (64 - 8 * count)
}

/// The number that from 1 to 8 digits spell.
#[inline(always)]
fn few_digits(window: &Window, at: usize, count: usize) -> Option<u64> {
    let digits = aligned(window, at, count);
    if non_digits(digits) == 0 { Some(join(digits)) } else { None }
}

/// The number that `count` digits spell, if they are from 1 to 19.
#[inline(always)]
fn digits(window: &Window, at: usize, count: usize) -> Option<u64> {
    match count {
        1..=8 => few_digits(window, at, count),
        9..=16 => {
            Some(few_digits(window, at, count - 8)? * 100_000_000 + few_digits(window, at + count - 8, 8)?)
        }
        17..=19 => {
            let high =
                few_digits(window, at, count - 16)? * 100_000_000 + few_digits(window, at + count - 16, 8)?;
            Some(high * 100_000_000 + few_digits(window, at + count - 8, 8)?)
        }
        _ => None,
    }
}

/// Digits, perhaps after a minus sign.
#[inline(always)]
pub(super) fn integer(window: &Window, length: usize) -> Option<i64> {
    if (1..=8).contains(&length)
        && let Some(number) = few_digits(window, 0, length)
    {
        return Some(number as i64);
    }
    let sign = usize::from(window[0] == b'-');
    let size = i64::try_from(digits(window, sign, length.wrapping_sub(sign))?).ok()?;
    Some(if sign == 1 { -size } else { size })
}

/// A number with its point taken out.
#[derive(Clone, Copy)]
pub(super) struct Scaled<N = u64> {
    pub negative: bool,
    pub unscaled: N,
    /// Its digits after the point.
    pub places: usize,
}

impl<N: Default + PartialEq> Scaled<N> {
    /// Whether the cell that it was read from, which groups no thousands, has a digit on each side of any point,
    /// no spare zeros in front, and no sign on zero.
    #[inline(always)]
    pub fn is_tidy(&self, window: &Window, length: usize) -> bool {
        let sign = usize::from(self.negative);
        let shortest = sign + 1 + usize::from(self.places > 0) + self.places;
        let has_whole = (length == shortest) | (length > shortest) & (window[sign] != b'0');
        let ends_in_digit = window.get(length.wrapping_sub(1)).is_some_and(u8::is_ascii_digit);
        has_whole & ends_in_digit & !(self.negative & (self.unscaled == N::default()))
    }
}

impl Scaled {
    /// What brings it to `scale` places, if it has no more than that.
    #[inline(always)]
    pub fn factor(&self, scale: u8) -> Option<u64> {
        POWERS_OF_TEN.get(usize::from(scale).wrapping_sub(self.places)).copied()
    }

    /// The double that is nearest to its size, unless it is too near a tie between two.
    #[inline(always)]
    pub fn nearest_double(&self) -> Option<f64> {
        /// For each power of ten, an exponent, and two to that divided by the power, which has 63 bits.
        const RECIPROCALS: [(u32, u64); POWERS_OF_TEN.len()] = {
            let (mut reciprocals, mut places) = ([(0, 0); _], 0);
            while places < reciprocals.len() {
                let exponent = 63 + POWERS_OF_TEN[places].ilog2();
                reciprocals[places] = (exponent, ((1 << exponent) / POWERS_OF_TEN[places] as u128) as u64);
                places += 1;
            }
            reciprocals
        };
        // Both sides are exact, so the division rounds once. That holds up to 2^53, but the numbers of
        // one column would often fall on both sides of that.
        if self.unscaled < POWERS_OF_TEN[14] {
            return Some(self.unscaled as i64 as f64 / DOUBLE_POWERS_OF_TEN[self.places]);
        }
        let ((exponent, reciprocal), shift) = (RECIPROCALS[self.places], self.unscaled.leading_zeros());
        // Two fractions are cut off, so the true quotient is less than 2 above this one.
        let quotient = ((u128::from(self.unscaled << shift) * u128::from(reciprocal)) >> 64) as i64;
        let power_of_two = f64::from_bits(u64::from(1023 + 64 - exponent - shift) << 52);
        (quotient as f64 == quotient.saturating_add(2) as f64).then_some(quotient as f64 * power_of_two)
    }
}

impl Scaled<u128> {
    /// Its size with `scale` places, if it has no more than that.
    #[inline(always)]
    pub fn rescaled(&self, scale: u8) -> Option<u128> {
        match usize::from(scale).wrapping_sub(self.places) {
            0 => Some(self.unscaled),
            added => self.unscaled.checked_mul(*WIDE_POWERS_OF_TEN.get(added)?),
        }
    }
}

/// As [`scaled`], for up to 38 digits.
#[inline(always)]
pub(super) fn wide(window: &Window, length: usize, point: u8, thousands: Option<u8>) -> Option<Scaled<u128>> {
    if length <= 19 {
        let Scaled { negative, unscaled, places } = scaled(window, length, point, thousands)?;
        return Some(Scaled { negative, unscaled: unscaled.into(), places });
    }
    let negative = window[0] == b'-';
    let (at, count) = (usize::from(negative), length - usize::from(negative));
    let whole = leading_digits(window, at);
    let (unscaled, places) = match count {
        ..=38 if whole >= count => (wide_digits(window, at, count)?, 0),
        ..=39 if whole < count && window[at + whole] == point => {
            let places = count - whole - 1;
            let fraction = wide_digits(window, at + whole + 1, places)?;
            (wide_digits(window, at, whole)? * WIDE_POWERS_OF_TEN[places] + fraction, places)
        }
        _ => return None,
    };
    Some(Scaled { negative, unscaled, places })
}

/// As [`digits`], for up to 38.
#[inline(always)]
fn wide_digits(window: &Window, at: usize, count: usize) -> Option<u128> {
    match count {
        ..=19 => digits(window, at, count).map(u128::from),
        _ => Some(
            u128::from(digits(window, at, count - 19)?) * WIDE_POWERS_OF_TEN[19]
                + u128::from(digits(window, at + count - 19, 19)?),
        ),
    }
}

/// How many digits follow each other from `at` on, up to 40.
#[inline(always)]
fn leading_digits(window: &Window, at: usize) -> usize {
    for count in (0..40).step_by(8) {
        let others = non_digits(word(window, at + count) ^ ZEROS);
        if others != 0 {
            return count + others.trailing_zeros() as usize / 8;
        }
    }
    40
}

/// Whether a number is spelled just as [`Decimal::to_exact_text`](rowmill_sdk::Decimal::to_exact_text) would.
#[inline(always)]
pub(super) fn is_exact(window: &Window, length: usize) -> bool {
    scaled(window, length, b'.', None).is_some_and(|number| number.is_tidy(window, length))
}

/// Up to 19 digits, perhaps with a minus sign, a point, and thousands in threes.
#[inline(always)]
pub(super) fn scaled(window: &Window, length: usize, point: u8, thousands: Option<u8>) -> Option<Scaled> {
    let negative = window[0] == b'-';
    let (at, count) = (usize::from(negative), length.wrapping_sub(usize::from(negative)));
    let plain = match count {
        1..=8 => short(aligned(window, at, count), count, point),
        9..=20 => long(window, at, count, point),
        _ => None,
    };
    let (unscaled, places) = match plain {
        Some(plain) => plain,
        None => grouped(window.get(at..length)?, point, thousands?)?,
    };
    Some(Scaled { negative, unscaled, places })
}

#[inline(always)]
fn short(digits: u64, count: usize, point: u8) -> Option<(u64, usize)> {
    let others = non_digits(digits);
    if others == 0 {
        return Some((join(digits), 0));
    }
    // The digits ahead of the point move up into its place.
    let shift = others.trailing_zeros() - 7;
    let ahead = (1 << shift) - 1;
    let closed = (digits & ahead) << 8 | digits & (!ahead << 8);
    let is_number = (digits >> shift) as u8 == point ^ b'0' && non_digits(closed) == 0 && count > 1;
    is_number.then(|| (join(closed), 7 - shift as usize / 8))
}

#[inline(always)]
fn long(window: &Window, at: usize, count: usize, point: u8) -> Option<(u64, usize)> {
    let whole = leading_digits(window, at);
    if whole >= count || window[at + whole] != point {
        return Some((digits(window, at, count)?, 0));
    }
    let places = count - whole - 1;
    Some((
        digits(window, at, whole)? * POWERS_OF_TEN[places] + digits(window, at + whole + 1, places)?,
        places,
    ))
}

fn grouped(text: &[u8], point: u8, thousands: u8) -> Option<(u64, usize)> {
    let whole = text.iter().position(|&byte| byte == point).unwrap_or(text.len());
    if whole % 4 == 0 || text[0] == b'0' {
        return None;
    }
    let mut unscaled = 0u64;
    for (at, &byte) in text.iter().enumerate().filter(|&(at, _)| at != whole) {
        if at < whole && (whole - at) % 4 == 0 {
            (byte == thousands).then_some(())?;
        } else {
            unscaled = unscaled.checked_mul(10)?.checked_add(char::from(byte).to_digit(10)?.into())?;
        }
    }
    Some((unscaled, text.len().saturating_sub(whole + 1)))
}

/// Eight bytes that are held against a layout, where `0` is any digit.
struct Pairs {
    /// In each byte, the two digits from there.
    pairs: u64,
    fits: bool,
}

impl Pairs {
    #[inline(always)]
    fn of(word: u64, layout: &[u8; 8]) -> Self {
        let marks = u64::from_le_bytes(layout.map(|byte| if byte == b'0' { 0 } else { 0xff }));
        let digits = word ^ u64::from_le_bytes(*layout);
        let pairs = digits.wrapping_mul(10).wrapping_add(digits >> 8);
        Self { pairs, fits: non_digits(digits) | digits & marks == 0 }
    }

    #[inline(always)]
    fn at(&self, place: u32) -> u32 {
        (self.pairs >> (8 * place)) as u32 & 0xff
    }
}

/// The day of `yyyy-MM-dd`, from its words at 0 and 2, and whether they spell one.
#[inline(always)]
pub(super) fn day([start, rest]: [u64; 2]) -> (Date, bool) {
    let (start, rest) = (Pairs::of(start, b"0000-00-"), Pairs::of(rest, b"00-00-00"));
    let (day, exists) = Date::nearest(start.at(0) * 100 + rest.at(0), rest.at(3), rest.at(6));
    (day, start.fits & rest.fits & exists)
}

/// As [`day`], with `HH:mm:ss` after a space or a `T`, from two more words at 10 and 11.
#[inline(always)]
pub(super) fn second([start, rest, gap, clock]: [u64; 4]) -> (DateTime, bool) {
    let ((day, is_day), clock) = (day([start, rest]), Pairs::of(clock, b"00:00:00"));
    let (hour, minute, second) = (clock.at(0), clock.at(3), clock.at(6));
    let seconds = i64::from((hour * 60 + minute) * 60 + second);
    let is_gap = (gap as u8 == b' ') | (gap as u8 == b'T');
    let is_clock = clock.fits & (hour < 24) & (minute < 60) & (second < 60);
    (DateTime(day.midnight().0 + seconds * DateTime::SECOND), is_day & is_gap & is_clock)
}

/// `yyyy-MM-dd`.
#[inline(always)]
pub(super) fn date(window: &Window, length: usize) -> Option<Date> {
    let (day, is_day) = day([word(window, 0), word(window, 2)]);
    (is_day && length == 10).then_some(day)
}

/// `yyyy-MM-dd`, perhaps with a time as [`second`] takes it, and up to six more digits.
#[inline(always)]
pub(super) fn date_time(window: &Window, length: usize) -> Option<DateTime> {
    let micros = match length {
        19 => 0,
        10 => return date(window, length).map(Date::midnight),
        21..=26 if window[19] == b'.' => digits(window, 20, length - 20)? * POWERS_OF_TEN[26 - length],
        _ => return None,
    };
    let (time, is_time) = second([0, 2, 10, 11].map(|at| word(window, at)));
    is_time.then(|| DateTime(time.0 + micros as i64))
}
