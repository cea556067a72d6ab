//! The fast path, for a pattern whose every field has its digits in a fixed place.

use super::Item;
use crate::{
    Date, DateTime,
    text::write::{Window, ascii, spread},
};

/// The widest text that has a layout.
const WIDTH: usize = 32;
/// The place of a field that the pattern lacks. Its digits are put past the end, to spare a branch.
const ABSENT: u8 = WIDTH as u8;

/// A time with its digits [`spread`].
#[derive(Clone, Copy)]
pub(in crate::text) struct TimeDigits {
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
        let (day, seconds, micros) = Self::split(time);
        Self { day: spread(Self::day_number(day)), clock: spread(Self::clock_number(seconds)), micros }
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

/// Where the digits of a pattern such as `dd/MM/yyyy` are.
#[derive(Clone, Debug)]
pub(in crate::text) struct Layout {
    /// The text, with a zero for each digit.
    template: [u8; WIDTH],
    width: u8,
    /// The places of the year, month, day, hour, minute, second and fraction.
    places: [u8; 7],
    /// 0, 3 or 6.
    fraction_digits: u8,
    /// A bit for each byte of literal text.
    literals: u32,
}

impl Layout {
    pub const DATE: Self = Self::usual(10, [0, 5, 8, ABSENT, ABSENT, ABSENT, ABSENT], 0);
    pub const SECONDS: Self = Self::usual(19, [0, 5, 8, 11, 14, 17, ABSENT], 0);
    pub const MICROSECONDS: Self = Self::usual(26, [0, 5, 8, 11, 14, 17, 20], 6);

    /// One of the spellings of a column with no pattern, which are only ever written.
    const fn usual(width: u8, places: [u8; 7], fraction_digits: u8) -> Self {
        Self { template: *b"0000-00-00 00:00:00.000000      ", width, places, fraction_digits, literals: 0 }
    }

    pub(super) fn of(items: &[Item], as_java: bool) -> Option<Self> {
        let (mut layout, mut at) = (Self::usual(0, [ABSENT; 7], 0), 0);
        for item in items {
            let (field, count) = match *item {
                // A digit beside a field would be read as part of it.
                Item::Literal(ref text) if text.contains(|letter: char| letter.is_ascii_digit()) => {
                    return None;
                }
                Item::Literal(ref text) => {
                    layout.template.get_mut(at..at + text.len())?.copy_from_slice(text.as_bytes());
                    (at..at + text.len()).for_each(|place| layout.literals |= 1 << place);
                    at += text.len();
                    continue;
                }
                Item::Field { letter: b'y', count: 4 } => (0, 4),
                Item::Field { letter, count: 2 } => (1 + b"MdHms".iter().position(|&it| it == letter)?, 2),
                Item::Field { letter: b'S', count } if count == 3 || (count == 6 && !as_java) => {
                    layout.fraction_digits = count as u8;
                    (6, count)
                }
                Item::Field { .. } => return None,
            };
            if std::mem::replace(&mut layout.places[field], at as u8) != ABSENT || at + count > WIDTH {
                return None;
            }
            at += count;
        }
        Some(Self { width: at as u8, ..layout })
    }

    /// What it writes, with a zero for each digit.
    pub fn template(&self) -> &[u8] {
        &self.template[..self.width.into()]
    }

    /// Puts `time`, and gives its length.
    #[inline(always)]
    pub fn put(&self, window: &mut Window, time: TimeDigits) -> usize {
        window[..WIDTH].copy_from_slice(&self.template);
        let mut put = |field: usize, digits: &[u8]| {
            // The `min` tells the compiler that every place is inside the window.
            let place = usize::from(self.places[field].min(ABSENT));
            window[place..place + digits.len()].copy_from_slice(digits);
        };
        let (day, clock) = (ascii(time.day), ascii(time.clock));
        put(0, &day[..4]);
        put(1, &day[4..6]);
        put(2, &day[6..]);
        if self.has_clock() {
            put(3, &clock[2..4]);
            put(4, &clock[4..6]);
            put(5, &clock[6..]);
        }
        match self.fraction_digits {
            0 => {}
            3 => put(6, &ascii(spread(time.micros))[2..5]),
            _ => put(6, &ascii(spread(time.micros))[2..]),
        }
        self.width.into()
    }

    #[inline(always)]
    fn has_clock(&self) -> bool {
        self.places[3..6] != [ABSENT; 3]
    }

    /// The time that `text` spells, if it has just this layout and every field is in its range.
    #[inline]
    pub(super) fn read(&self, text: &[u8]) -> Option<DateTime> {
        if text.len() != usize::from(self.width) {
            return None;
        }
        let (mut literals, mut valid) = (self.literals, true);
        while literals != 0 {
            let at = literals.trailing_zeros() as usize;
            valid &= text[at] == self.template[at];
            literals &= literals - 1;
        }
        let mut number = |field: usize, digits: usize, otherwise: u32| {
            let start = usize::from(self.places[field]);
            text.get(start..start + digits).map_or(otherwise, |digits| {
                digits.iter().fold(0, |sum, digit| {
                    valid &= digit.is_ascii_digit();
                    sum * 10 + u32::from(digit & 15)
                })
            })
        };
        let day = Date::new(number(0, 4, 1970), number(1, 2, 1), number(2, 2, 1))?;
        let (hour, minute, second) = match self.has_clock() {
            true => (number(3, 2, 0), number(4, 2, 0), number(5, 2, 0)),
            false => (0, 0, 0),
        };
        let micros = match self.fraction_digits {
            0 => 0,
            3 => number(6, 3, 0) * 1000,
            _ => number(6, 6, 0),
        };
        let clock = i64::from(hour * 3600 + minute * 60 + second) * DateTime::SECOND + i64::from(micros);
        (valid && hour < 24 && minute < 60 && second < 60).then(|| DateTime(day.midnight().0 + clock))
    }
}
