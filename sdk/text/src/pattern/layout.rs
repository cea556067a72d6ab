//! The fast path, for a pattern whose every field has a fixed place.

use rowmill_sdk::{
    Date, DateTime,
    spelling::digits::{TimeDigits, Window, ascii, spread},
};

use super::{
    DateLocale, Item,
    locale::{HALVES_OF_THE_DAY, Names},
};

/// The widest text that has a layout.
const WIDTH: usize = 32;
/// The place of a field that the pattern lacks. Its digits are put past the end, to spare a branch.
const ABSENT: u8 = WIDTH as u8;

// The fields, as positions in a layout's `places`. Those from `SHORT_YEAR` on are the rarer ones.
const YEAR: usize = 0;
const MONTH: usize = 1;
const DAY: usize = 2;
const HOUR: usize = 3;
const MINUTE: usize = 4;
const SECOND: usize = 5;
const FRACTION: usize = 6;
const SHORT_YEAR: usize = 7;
const MONTH_NAME: usize = 8;
const WEEKDAY: usize = 9;
const HOUR_OF_TWELVE: usize = 10;
const HALF: usize = 11;

// Only the short English names all have one width.
const MONTHS: Names = DateLocale::ENGLISH.months[1];
const WEEKDAYS: Names = DateLocale::ENGLISH.days[1];

/// Where the fields of a pattern such as `dd/MM/yyyy` are.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The text, with a zero for each byte of a field.
    template: [u8; WIDTH],
    width: u8,
    places: [u8; HALF + 1],
    /// 0, 3 or 6.
    fraction_digits: u8,
    /// A bit for each byte of literal text.
    literals: u32,
}

impl Layout {
    pub(super) fn of(items: &[Item], as_java: bool) -> Option<Self> {
        let mut layout =
            Self { template: [b'0'; _], width: 0, places: [ABSENT; _], fraction_digits: 0, literals: 0 };
        let mut at = 0;
        for item in items {
            let (letter, count) = match *item {
                Item::Field { letter, count } => (letter, count),
                Item::Literal(ref text) => {
                    // A digit beside a field, or a letter after a name, would be read as part of it.
                    let is_field = |letter: char| {
                        letter.is_ascii_digit() || (letter.is_alphabetic() && layout.has_names())
                    };
                    if text.contains(is_field) {
                        return None;
                    }
                    layout.template.get_mut(at..at + text.len())?.copy_from_slice(text.as_bytes());
                    (at..at + text.len()).for_each(|place| layout.literals |= 1 << place);
                    at += text.len();
                    continue;
                }
            };
            let (field, width) = match (letter, count) {
                (b'y', 4) => (YEAR, 4),
                (b'y', 2) => (SHORT_YEAR, 2),
                (b'M', 3) => (MONTH_NAME, 3),
                (b'E', ..=3) => (WEEKDAY, 3),
                (b'h', 2) => (HOUR_OF_TWELVE, 2),
                (b'a', _) => (HALF, 2),
                (b'S', 3 | 6) if count == 3 || !as_java => {
                    layout.fraction_digits = count as u8;
                    (FRACTION, count)
                }
                (_, 2) => (MONTH + b"MdHms".iter().position(|&it| it == letter)?, 2),
                _ => return None,
            };
            if std::mem::replace(&mut layout.places[field], at as u8) != ABSENT || at + width > WIDTH {
                return None;
            }
            at += width;
        }
        layout.is_unambiguous().then_some(Self { width: at as u8, ..layout })
    }

    /// Whether no two fields compete, and none takes its meaning from the lack of another.
    fn is_unambiguous(&self) -> bool {
        let rivals = [(YEAR, SHORT_YEAR), (MONTH, MONTH_NAME), (HOUR, HOUR_OF_TWELVE)];
        rivals.into_iter().all(|(one, other)| !(self.has(one) && self.has(other)))
            && self.has(HOUR_OF_TWELVE) == self.has(HALF)
            && (self.has(DAY) || !self.has(WEEKDAY))
    }

    #[inline(always)]
    fn has(&self, field: usize) -> bool {
        self.places[field] != ABSENT
    }

    /// Whether it spells a month or a weekday, which it does in English.
    pub(super) fn has_names(&self) -> bool {
        self.has(MONTH_NAME) || self.has(WEEKDAY)
    }

    #[inline(always)]
    fn has_clock(&self) -> bool {
        self.places[HOUR..=SECOND] != [ABSENT; 3]
    }

    #[inline(always)]
    fn has_rare_fields(&self) -> bool {
        self.places[SHORT_YEAR..] != [ABSENT; 5]
    }

    /// The bytes that it may write, besides digits.
    pub fn alphabet(&self) -> Vec<u8> {
        let named = [(MONTH_NAME, MONTHS), (WEEKDAY, WEEKDAYS), (HALF, HALVES_OF_THE_DAY)];
        let names = named.into_iter().filter(|(field, _)| self.has(*field)).flat_map(|(_, names)| names);
        names.flat_map(|name| name.bytes()).chain(self.template.into_iter().take(self.width.into())).collect()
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
        put(YEAR, &day[..4]);
        put(MONTH, &day[4..6]);
        put(DAY, &day[6..]);
        if self.has_clock() {
            put(HOUR, &clock[2..4]);
            put(MINUTE, &clock[4..6]);
            put(SECOND, &clock[6..]);
        }
        match self.fraction_digits {
            0 => {}
            3 => put(FRACTION, &ascii(spread(time.micros))[2..5]),
            _ => put(FRACTION, &ascii(spread(time.micros))[2..]),
        }
        if self.has_rare_fields() {
            let number = |digits: &[u8]| (digits[0] & 15) * 10 + (digits[1] & 15);
            let (month, hour) = (number(&day[4..]), number(&clock[2..]));
            let of_twelve = (hour + 11) % 12 + 1;
            put(SHORT_YEAR, &day[2..4]);
            put(MONTH_NAME, &MONTHS[usize::from(month) - 1].as_bytes()[..3]);
            put(WEEKDAY, &WEEKDAYS[time.date.weekday() as usize - 1].as_bytes()[..3]);
            put(HOUR_OF_TWELVE, &[b'0' + of_twelve / 10, b'0' + of_twelve % 10]);
            put(HALF, &HALVES_OF_THE_DAY[usize::from(hour >= 12)].as_bytes()[..2]);
        }
        self.width.into()
    }

    /// The time that `text` spells, if it has just this layout and every field is in its range.
    /// `century` gives the year that two digits stand for.
    #[inline]
    pub(super) fn read(&self, text: &[u8], century: impl FnOnce(i64) -> i64) -> Option<DateTime> {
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
        let (mut year, mut month, day) = (number(YEAR, 4, 1970), number(MONTH, 2, 1), number(DAY, 2, 1));
        let (mut hour, minute, second) = match self.has_clock() {
            true => (number(HOUR, 2, 0), number(MINUTE, 2, 0), number(SECOND, 2, 0)),
            false => (0, 0, 0),
        };
        let micros = match self.fraction_digits {
            0 => 0,
            3 => number(FRACTION, 3, 0) * 1000,
            _ => number(FRACTION, 6, 0),
        };
        if self.has(SHORT_YEAR) {
            year = century(number(SHORT_YEAR, 2, 0).into()).try_into().ok()?;
        }
        if self.has(MONTH_NAME) {
            month = 1 + self.name::<3>(text, MONTH_NAME, MONTHS)?;
        }
        if self.has(HALF) {
            let of_twelve = Some(number(HOUR_OF_TWELVE, 2, 0)).filter(|hour| (1..=12).contains(hour))?;
            hour = of_twelve % 12 + 12 * self.name::<2>(text, HALF, HALVES_OF_THE_DAY)?;
        }
        let day = Date::new(year, month, day)?;
        valid &= !self.has(WEEKDAY) || 1 + self.name::<3>(text, WEEKDAY, WEEKDAYS)? == day.weekday();
        let clock = i64::from(hour * 3600 + minute * 60 + second) * DateTime::SECOND + i64::from(micros);
        (valid && hour < 24 && minute < 60 && second < 60).then(|| DateTime(day.midnight().0 + clock))
    }

    /// Which of `names` a field holds, in any case. All are compared, since it can't be predicted.
    #[inline(always)]
    fn name<const LETTERS: usize>(&self, text: &[u8], field: usize, names: Names) -> Option<u32> {
        let key = |name: &[u8]| {
            name[..LETTERS].iter().fold(0u32, |key, letter| key << 8 | u32::from(letter | 0x20))
        };
        let wanted = key(&text[self.places[field].into()..]);
        let hits =
            names.iter().rfold(0u32, |hits, name| hits << 1 | u32::from(key(name.as_bytes()) == wanted));
        (hits != 0).then(|| hits.trailing_zeros())
    }
}
