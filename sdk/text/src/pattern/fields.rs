//! From a time to the value of each letter, and from the letters that were read back to a time.

use rowmill_sdk::{Date, DateTime};

use super::DateLocale;

/// The days in 400 years, after which the calendar repeats.
const CYCLE: i64 = 146_097;

/// The first day of a month, counted from 1970-01-01. Any year will do, and a month past 12 rolls over.
fn first_of(year: i64, month: i64) -> i64 {
    let (years, month) = (year - 1 + (month - 1).div_euclid(12), (month - 1).rem_euclid(12) + 1);
    let in_first_cycle = Date::new(years.rem_euclid(400) as u32 + 1, month as u32, 1).unwrap_or_default();
    years.div_euclid(400) * CYCLE + i64::from(in_first_cycle.0)
}

/// The last day up to `day` that is a `weekday`.
fn on_or_before(day: i64, weekday: i64) -> i64 {
    day - (day + 4 - weekday).rem_euclid(7)
}

impl DateLocale {
    /// The day that starts week 1 of the year or the month that starts on `first`.
    fn week_one(&self, first: i64) -> i64 {
        on_or_before(first + self.first_week_days - 1, self.first_weekday)
    }
}

/// A time, taken apart.
pub(super) struct Parts {
    days: i64,
    year: i64,
    month: i64,
    day: i64,
    clock: i64,
}

impl Parts {
    pub fn of(time: DateTime) -> Self {
        let (year, month, day) = time.date().parts();
        let (days, clock) = (time.date().0.into(), time.time_of_day());
        Self { days, year: year.into(), month: month.into(), day: day.into(), clock }
    }

    /// The number that `letter` stands for. For `S` it is in microseconds.
    pub fn value(&self, letter: u8, locale: &DateLocale) -> i64 {
        let seconds = self.clock / DateTime::SECOND;
        let week_since = |first| (self.days - locale.week_one(first)).div_euclid(7) + 1;
        let week_year = || {
            let has_begun = |year: &i64| week_since(first_of(*year, 1)) > 0;
            [self.year + 1, self.year].into_iter().find(has_begun).unwrap_or(self.year - 1)
        };
        match letter {
            b'y' => self.year,
            b'Y' => week_year(),
            b'M' | b'L' => self.month,
            b'w' => week_since(first_of(week_year(), 1)),
            b'W' => week_since(self.days - self.day + 1),
            b'D' => self.days - first_of(self.year, 1) + 1,
            b'd' => self.day,
            b'F' => (self.day - 1) / 7 + 1,
            b'E' | b'u' => Date(self.days as i32).weekday().into(),
            b'a' => seconds / 43_200,
            b'H' => seconds / 3600,
            b'k' => (seconds / 3600 + 23) % 24 + 1,
            b'K' => seconds / 3600 % 12,
            b'h' => (seconds / 3600 + 11) % 12 + 1,
            b'm' => seconds / 60 % 60,
            b's' => seconds % 60,
            b'S' => self.clock % DateTime::SECOND,
            // The era.
            _ => 1,
        }
    }
}

/// The fields that a text gave. Where they compete, the later one wins, as in Java's `Calendar`.
pub(super) struct Fields {
    /// By letter. A rank of zero is a field that wasn't given.
    ranks: [u8; 64],
    values: [i64; 64],
    given: u8,
}

fn slot(letter: u8) -> usize {
    usize::from(letter % 64)
}

impl Fields {
    pub fn new() -> Self {
        Self { ranks: [0; _], values: [0; _], given: 0 }
    }

    pub fn set(&mut self, letter: u8, value: i64) {
        let (letter, value) = match (letter, value) {
            (b'L', _) => (b'M', value),
            (b'u', _) => (b'E', value),
            (b'k', 24) => (b'H', 0),
            (b'k', _) => (b'H', value),
            (b'h', 12) => (b'K', 0),
            (b'h', _) => (b'K', value),
            same => same,
        };
        self.given = self.given.saturating_add(1);
        (self.ranks[slot(letter)], self.values[slot(letter)]) = (self.given, value);
    }

    fn rank(&self, letter: u8) -> u8 {
        self.ranks[slot(letter)]
    }

    fn get(&self, letter: u8, otherwise: i64) -> i64 {
        if self.rank(letter) > 0 { self.values[slot(letter)] } else { otherwise }
    }

    /// The time that they add up to, each rolling over into the next.
    pub fn time(&self, locale: &DateLocale) -> Option<DateTime> {
        let hour = match self.rank(b'K') > 0 || self.rank(b'H') == 0 {
            true if self.rank(b'K').max(self.rank(b'a')) > self.rank(b'H') => {
                self.get(b'K', 0) + 12 * self.get(b'a', 0)
            }
            _ => self.get(b'H', 0),
        };
        let seconds = ((self.day(locale) * 24 + hour) * 60 + self.get(b'm', 0)) * 60 + self.get(b's', 0);
        let micros = seconds.checked_mul(DateTime::SECOND)?.checked_add(self.get(b'S', 0))?;
        // `99-99-9999` stands for "never", and runs over past the last day that there is.
        DateTime::from_micros(micros)
            .or_else(|| (self.get(b'y', 0) == 9999 && micros > 0).then(|| Date::MAX.midnight()))
    }

    /// Whether the year is that of a week, which overrules the month and its day.
    fn is_week_date(&self) -> bool {
        self.rank(b'Y') > self.rank(b'y')
    }

    fn day(&self, locale: &DateLocale) -> i64 {
        let year = if self.get(b'G', 1) == 1 { self.get(b'y', 1970) } else { 1 - self.get(b'y', 1970) };
        let month_start = first_of(year, self.get(b'M', 1));
        let weekday = self.get(b'E', locale.first_weekday);
        let in_week = |first, week: i64| on_or_before(locale.week_one(first) + 6, weekday) + 7 * (week - 1);
        if self.is_week_date() {
            let week = self.get(b'w', 1) + (weekday - 1).div_euclid(7);
            return in_week(first_of(self.get(b'Y', year), 1), week);
        }

        // A week counts only with a weekday, unless nothing else names a day.
        let (rank, of_weekday) = (|letter| self.rank(letter), self.rank(b'E'));
        let with_weekday = |letter| rank(letter).max(of_weekday) * u8::from(rank(letter).min(of_weekday) > 0);
        let latest = |ways: &[(u8, u8)]| ways.iter().filter(|way| way.0 > 0).max().map(|way| way.1);
        let whole = [b'W', b'F', b'w'].map(|letter| (with_weekday(letter), letter));
        let way =
            latest(&[(rank(b'd'), b'd'), (rank(b'D'), b'D'), whole[0], whole[1], whole[2]]).or_else(|| {
                latest(&[(rank(b'W'), b'W'), (rank(b'F').max(of_weekday), b'F'), (rank(b'w'), b'w')])
            });
        match way {
            Some(b'D') => first_of(year, 1) + self.get(b'D', 1) - 1,
            Some(b'w') => in_week(first_of(year, 1), self.get(b'w', 1)),
            Some(b'W') => in_week(month_start, self.get(b'W', 1)),
            Some(b'F') => on_or_before(month_start + 7 * self.get(b'F', 1) - 1, weekday),
            _ => month_start + self.get(b'd', 1) - 1,
        }
    }

    /// Whether each of them is true of `time`, so that none has rolled over or been overruled.
    pub fn all_hold_for(&self, time: DateTime, locale: &DateLocale) -> bool {
        let parts = Parts::of(time);
        let letters: &[u8] = if self.is_week_date() { b"YwEaHKmsS" } else { b"GyYMwWDdFEaHKmsS" };
        let mut given = letters.iter().filter(|&&letter| self.rank(letter) > 0);
        given.all(|&letter| self.get(letter, 0) == parts.value(letter, locale))
    }
}
