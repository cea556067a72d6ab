//! Digits, eight at a time.
//!
//! Each kernel fills the start of a [`Window`] and gives the length. It may scribble on the rest, which
//! is what lets it store whole words and not branch on the number of digits.
#![allow(missing_docs, reason = "only the kits use these")]

use crate::{Date, DateTime};

/// Room for any number or fixed-width date, and for what its last store overshoots.
pub type Window = [u8; 64];

pub const EIGHT_DIGITS: u64 = 100_000_000;
pub const SIXTEEN_DIGITS: u64 = EIGHT_DIGITS * EIGHT_DIGITS;
const ZEROS: u64 = u64::from_le_bytes(*b"00000000");

/// Appends what a kernel puts in a window.
#[inline]
pub fn append(out: &mut Vec<u8>, kernel: impl FnOnce(&mut Window) -> usize) {
    let mut window = [0; _];
    let end = out.len() + kernel(&mut window);
    out.extend_from_slice(&window);
    out.truncate(end);
}

/// The digits of a number below 10⁸, one in each byte and the first in the lowest. Each step halves
/// the groups in all lanes at once, dividing by a multiplication and a shift.
#[inline(always)]
pub fn spread(number: u32) -> u64 {
    let (number, high) = (u64::from(number), u64::from(number / 10_000));
    let fours = high | (number - high * 10_000) << 32;
    let high = ((fours * 10_486) >> 20) & 0x7F_0000_007F;
    let twos = high | (fours - high * 100) << 16;
    let high = ((twos * 103) >> 10) & 0x000F_000F_000F_000F;
    high | (twos - high * 10) << 8
}

/// As [`spread`] for many numbers, in steps that become vector code. One past 10⁸ gives nonsense.
#[inline(always)]
pub fn spread_all<const N: usize>(numbers: &[u32; N]) -> [u64; N] {
    let (mut fours, mut twos, mut ones) = ([[0; 2]; N], [[[0; 2]; 2]; N], [[[0; 2]; 4]; N]);
    for (halves, number) in fours.iter_mut().zip(numbers) {
        *halves = [(number / 10_000) as u16, (number % 10_000) as u16];
    }
    for (halves, four) in twos.as_flattened_mut().iter_mut().zip(fours.as_flattened()) {
        *halves = [four / 100, four % 100];
    }
    for (halves, two) in ones.as_flattened_mut().iter_mut().zip(twos.as_flattened().as_flattened()) {
        *halves = ((two / 10) | (two % 10) << 8).to_le_bytes();
    }
    let mut words = [0; N];
    for (word, digits) in words.iter_mut().zip(ones.as_flattened().as_flattened().as_chunks().0) {
        *word = u64::from_le_bytes(*digits);
    }
    words
}

/// The spread digits of `number`, which the kernels use only if it has eight or fewer.
#[inline(always)]
pub fn short_digits(number: i64) -> u64 {
    spread((number.unsigned_abs() % EIGHT_DIGITS) as u32)
}

/// Spread digits as text.
#[inline(always)]
pub fn ascii(digits: u64) -> [u8; 8] {
    (digits | ZEROS).to_le_bytes()
}

#[inline(always)]
fn put_word(window: &mut Window, at: usize, digits: u64) {
    window[at..at + 8].copy_from_slice(&ascii(digits));
}

/// Puts spread digits without their leading zeros, but at least `least` of them, and gives the end.
#[inline(always)]
fn put_trimmed(window: &mut Window, at: usize, digits: u64, least: usize) -> usize {
    let zeros = (digits | 1 << (64 - 8 * least)).trailing_zeros() as usize / 8;
    put_word(window, at, digits >> (8 * zeros));
    at + 8 - zeros
}

/// Puts a number of more than eight digits, and gives the end and its last eight.
#[inline]
fn put_long(window: &mut Window, at: usize, number: u64) -> (usize, u64) {
    let (high, low) = (number / EIGHT_DIGITS, spread((number % EIGHT_DIGITS) as u32));
    let at = if high < EIGHT_DIGITS {
        put_trimmed(window, at, spread(high as u32), 1)
    } else {
        let at = put_trimmed(window, at, spread((high / EIGHT_DIGITS) as u32), 1);
        put_word(window, at, spread((high % EIGHT_DIGITS) as u32));
        at + 8
    };
    put_word(window, at, low);
    (at + 8, low)
}

/// The digits of a number's size, which have been spread ahead of time.
pub trait Digits: Copy {
    /// Puts at least `least` of them, and gives the end and the last eight.
    fn put(self, window: &mut Window, at: usize, size: u64, least: usize) -> (usize, u64);
}

/// The [`short_digits`] of any number.
impl Digits for u64 {
    #[inline(always)]
    fn put(self, window: &mut Window, at: usize, size: u64, least: usize) -> (usize, u64) {
        if size < EIGHT_DIGITS {
            (put_trimmed(window, at, self, least), self)
        } else {
            put_long(window, at, size)
        }
    }
}

/// All the digits of a number below 10¹⁶.
impl Digits for [u64; 2] {
    #[inline(always)]
    fn put(self, window: &mut Window, at: usize, _: u64, least: usize) -> (usize, u64) {
        // With no digits of its own the first half is written over, which spares a branch.
        let [high, low] = self;
        let zeros = high.trailing_zeros();
        put_word(window, at, high.wrapping_shr(zeros & !7));
        let least = std::hint::select_unpredictable(high == 0, least, 8);
        (put_trimmed(window, at + 8 - zeros as usize / 8, low, least), low)
    }
}

/// A whole number.
#[inline(always)]
pub fn integer(window: &mut Window, number: i64, digits: impl Digits) -> usize {
    window[0] = b'-';
    digits.put(window, usize::from(number < 0), number.unsigned_abs(), 1).0
}

/// The most places that [`decimal`] takes.
pub const FEW_PLACES: u8 = 7;

/// `unscaled` × 10<sup>−scale</sup>, with `point` ahead of its fraction.
#[inline(always)]
pub fn decimal(window: &mut Window, unscaled: i64, digits: impl Digits, scale: u8, point: u8) -> usize {
    let places = usize::from(scale.min(FEW_PLACES));
    window[0] = b'-';
    let (end, last) = digits.put(window, usize::from(unscaled < 0), unscaled.unsigned_abs(), places + 1);
    if places == 0 {
        return end;
    }
    // The fraction is put again, after the point.
    let fraction = ((last | ZEROS) >> (64 - 8 * places)) << 8 | u64::from(point);
    window[(end - places) % 32..][..8].copy_from_slice(&fraction.to_le_bytes());
    end + 1
}

/// The size of any 128 bits, eight digits at a time.
#[inline(always)]
pub fn eights(number: i128) -> [u32; 5] {
    // Dividing 128 bits is a slow call. Ten to the 16th is 2^16 times this, and 64 bits are divided by multiplying.
    const ODD: u64 = SIXTEEN_DIGITS >> 16;
    let size = number.unsigned_abs();
    let (mut high, mut rest) = (u128::from((size >> 64) as u64 / ODD), (size >> 64) as u64 % ODD);
    for shift in [40, 16] {
        let next = rest << 24 | (size >> shift) as u64 & 0xff_ffff;
        (high, rest) = (high << 24 | u128::from(next / ODD), next % ODD);
    }
    let (low, top) = (rest << 16 | size as u64 & 0xffff, (high >> 16) as u64 / ODD);
    let middle = (high as u64).wrapping_sub(top.wrapping_mul(SIXTEEN_DIGITS));
    [top, middle / EIGHT_DIGITS, middle % EIGHT_DIGITS, low / EIGHT_DIGITS, low % EIGHT_DIGITS]
        .map(|eight| eight as u32)
}

/// As [`decimal`], for up to 38 places. `text` has the number's [`eights`] as [`ascii`], and then any five
/// more words, which let the copy have one length wherever it starts.
#[inline(always)]
pub fn wide_decimal(window: &mut Window, is_negative: bool, text: &[[u8; 8]], scale: u8, point: u8) -> usize {
    const DIGITS: usize = 40;
    let mut zeros = 0;
    for word in text[..DIGITS / 8].iter().rev() {
        let in_word = (u64::from_le_bytes(*word) ^ ZEROS).trailing_zeros() as usize / 8;
        zeros = in_word + in_word / 8 * zeros;
    }
    let (digits, places) = (text.as_flattened(), usize::from(scale));
    let (at, first) = (usize::from(is_negative), zeros.min(DIGITS - places - 1));
    let (whole_end, end) = (at + DIGITS - places - first, at + DIGITS - first + 1);
    window[0] = b'-';
    window[at..at + DIGITS].copy_from_slice(&digits[first..first + DIGITS]);
    window[whole_end] = point;
    window[whole_end + 1..end].copy_from_slice(&digits[DIGITS - places..DIGITS]);
    if places == 0 { whole_end } else { end }
}

/// A double as a whole number of [`FEW_PLACES`], if that reads back the same and Java gives it no exponent.
/// No two numbers of 15 digits are one double, so without its last zeros that is the shortest spelling.
#[inline(always)]
pub fn as_decimal(number: f64) -> Option<i64> {
    let unscaled = (number * 1e7).round_ties_even() as i64;
    let is_plain = matches!(number.abs(), 0.0 | 1e-3..1e7);
    (is_plain && (unscaled as f64 / 1e7).to_bits() == number.to_bits()).then_some(unscaled)
}

/// A double, given what [`as_decimal`] makes of it.
#[inline(always)]
pub fn short_double(window: &mut Window, unscaled: i64, digits: [u64; 2], point: u8) -> usize {
    let last_zeros = (digits[1].leading_zeros() as usize / 8).min(usize::from(FEW_PLACES) - 1);
    decimal(window, unscaled, digits, FEW_PLACES, point) - last_zeros
}

pub trait Float: zmij::Float + Into<f64> + std::fmt::LowerExp + Copy {}
impl Float for f32 {}
impl Float for f64 {}

/// A `float` or a `double` as Java prints it: the fewest digits that read back the same, and with an
/// exponent unless it is from 0.001 up to ten million. `shortest` is what `zmij` makes of it.
#[inline]
pub fn float(window: &mut Window, number: impl Float, shortest: &str) -> usize {
    let wide = number.into();
    let text = match wide.abs() {
        0.0 | 1e-3..1e7 => shortest,
        size if size.is_nan() => "NaN",
        f64::INFINITY => ["Infinity", "-Infinity"][usize::from(wide < 0.0)],
        // Java always prints two digits, and among the very smallest numbers the second isn't zero.
        size if size < if size_of_val(&number) == 4 { 1e-43 } else { 1e-322 } => {
            return scientific(window, &format!("{number:.1e}"));
        }
        _ => return scientific(window, shortest),
    };
    window[..text.len()].copy_from_slice(text.as_bytes());
    text.len()
}

/// Respells a number that isn't zero, such as `12000000.0` or `1e-7`, as `1.2E7` or `1.0E-7`.
fn scientific(window: &mut Window, text: &str) -> usize {
    let (plain, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let (sign, plain) = plain.split_at(usize::from(plain.starts_with('-')));
    let from_first = plain.trim_start_matches(['0', '.']);
    let (point, first) = (plain.find('.').unwrap_or(plain.len()), plain.len() - from_first.len());
    let exponent = exponent.parse().unwrap_or(0) + point as i32 - first as i32 - i32::from(first < point);

    let (first, rest) = from_first.trim_end_matches(['0', '.']).split_at(1);
    let mut buffer = itoa::Buffer::new();
    let (before, after) = rest.split_once('.').unwrap_or((rest, if rest.is_empty() { "0" } else { "" }));
    [sign, first, ".", before, after, "E", buffer.format(exponent)].iter().fold(0, |at, part| {
        window[at..at + part.len()].copy_from_slice(part.as_bytes());
        at + part.len()
    })
}

/// A time with its digits [`spread`].
#[derive(Clone, Copy)]
pub struct TimeDigits {
    pub date: Date,
    /// Of [`TimeDigits::day_number`].
    pub day: u64,
    /// Of [`TimeDigits::clock_number`].
    pub clock: u64,
    /// Not spread, since few times have any.
    pub micros: u32,
}

impl TimeDigits {
    #[inline(always)]
    pub fn of(time: DateTime) -> Self {
        let (date, seconds, micros) = Self::split(time);
        Self { date, day: spread(Self::day_number(date)), clock: spread(Self::clock_number(seconds)), micros }
    }

    /// The day, the seconds since its midnight, and the microseconds after those.
    #[inline(always)]
    pub fn split(time: DateTime) -> (Date, u32, u32) {
        // Unsigned division is the cheaper.
        let micros = time.0.wrapping_sub(Date::MIN.midnight().0) as u64;
        let seconds = micros / DateTime::SECOND as u64;
        let day = Date(((seconds / 86_400) as i32).wrapping_add(Date::MIN.0));
        (day, (seconds % 86_400) as u32, (micros % DateTime::SECOND as u64) as u32)
    }

    /// `yyyyMMdd` as a number.
    #[inline(always)]
    pub fn day_number(day: Date) -> u32 {
        let (year, month, day) = day.parts();
        year * 10_000 + month * 100 + day
    }

    /// `HHmmss` as a number.
    #[inline(always)]
    pub fn clock_number(seconds: u32) -> u32 {
        seconds + 40 * (seconds / 60) + 4000 * (seconds / 3600)
    }
}

/// Puts `yyyy-MM-dd`.
#[inline(always)]
pub fn date(window: &mut Window, time: TimeDigits) -> usize {
    let day = ascii(time.day);
    window[..4].copy_from_slice(&day[..4]);
    window[4..10].copy_from_slice(b"-00-00");
    window[5..7].copy_from_slice(&day[4..6]);
    window[8..10].copy_from_slice(&day[6..]);
    10
}

/// Puts `yyyy-MM-dd HH:mm:ss`, with three or six more digits if there is a fraction.
#[inline(always)]
pub fn date_time(window: &mut Window, time: TimeDigits) -> usize {
    date(window, time);
    let clock = ascii(time.clock);
    window[10..18].copy_from_slice(b" 00:00:0");
    window[11..13].copy_from_slice(&clock[2..4]);
    window[14..16].copy_from_slice(&clock[4..6]);
    window[17..19].copy_from_slice(&clock[6..]);
    if time.micros == 0 {
        return 19;
    }
    window[19] = b'.';
    window[20..26].copy_from_slice(&ascii(spread(time.micros))[2..]);
    if time.micros.is_multiple_of(1000) { 23 } else { 26 }
}
