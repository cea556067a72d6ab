//! Days and times with no zone, in the Gregorian calendar extended back to the year 1.

use serde::{Deserialize, Serialize};

/// A day, counted from 1970-01-01.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Date(pub i32);

/// A time with no zone, in microseconds from 1970-01-01 00:00:00.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct DateTime(pub i64);

/// Days from 0000-03-01 to 1970-01-01. Counting from March puts the leap day last in each year.
const EPOCH: i32 = 719_468;

impl Date {
    /// 0001-01-01.
    pub const MIN: Self = Self(-719_162);
    /// 9999-12-31.
    pub const MAX: Self = Self(2_932_896);

    /// That day, if there is one in the years 1 to 9999.
    #[inline]
    pub fn new(year: u32, month: u32, day: u32) -> Option<Self> {
        let (date, exists) = Self::nearest(year, month, day);
        exists.then_some(date)
    }

    /// That day with each part brought into its range, and whether all were. It has no branch, since
    /// months are hard to predict, and so that a loop over it becomes vector code.
    #[inline(always)]
    #[doc(hidden)]
    pub fn nearest(given_year: u32, given_month: u32, given_day: u32) -> (Self, bool) {
        let (year, month) = (given_year.clamp(1, 9999), given_month.clamp(1, 12));
        let day = given_day.min(Self::days_in(year, month)).max(1);
        let exists = (year == given_year) & (month == given_month) & (day == given_day);
        let is_early = u32::from(month <= 2);
        let (year, month) = (year - is_early, month + 12 * is_early - 3);
        let days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day - 1;
        (Self(days as i32 - EPOCH), exists)
    }

    /// The length of a month, from 1 to 12.
    #[inline(always)]
    pub fn days_in(year: u32, month: u32) -> u32 {
        let is_leap = year.is_multiple_of(4) & (!year.is_multiple_of(25) | year.is_multiple_of(16));
        std::hint::select_unpredictable(month == 2, 28 + u32::from(is_leap), 30 + ((month ^ (month / 8)) & 1))
    }

    /// Its year, month and day.
    #[inline]
    pub fn parts(self) -> (u32, u32, u32) {
        let quarter_days = 4 * (self.0.clamp(Self::MIN.0, Self::MAX.0) + EPOCH) as u32 + 3;
        let (century, in_century) = (quarter_days / 146_097, (quarter_days % 146_097) | 3);
        let (year, day_of_year) = (century * 100 + in_century / 1461, in_century % 1461 / 4);
        let month = (5 * day_of_year + 2) / 153;
        let day = day_of_year - (153 * month + 2) / 5 + 1;
        let is_early = u32::from(month >= 10);
        (year + is_early, month + 3 - 12 * is_early, day)
    }

    /// Its day of the week, from 1 for Monday to 7 for Sunday.
    #[inline]
    pub fn weekday(self) -> u32 {
        self.0.wrapping_add(3).rem_euclid(7) as u32 + 1
    }

    /// Its first moment.
    #[inline]
    pub fn midnight(self) -> DateTime {
        DateTime(i64::from(self.0) * DateTime::DAY)
    }
}

impl DateTime {
    /// The microseconds in a second.
    pub const SECOND: i64 = 1_000_000;
    /// The microseconds in a day.
    pub const DAY: i64 = 86_400 * Self::SECOND;

    /// That time, if it is in the years 1 to 9999.
    #[inline]
    pub fn from_micros(micros: i64) -> Option<Self> {
        (Date::MIN.midnight().0..Date::MAX.midnight().0 + Self::DAY).contains(&micros).then_some(Self(micros))
    }

    /// Its day.
    #[inline]
    pub fn date(self) -> Date {
        Date(self.0.div_euclid(Self::DAY) as i32)
    }

    /// The microseconds since its midnight.
    #[inline]
    pub fn time_of_day(self) -> i64 {
        self.0.rem_euclid(Self::DAY)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_day_agrees_with_an_independent_calendar() {
        let mut expected = jiff::civil::date(1, 1, 1);
        for days in Date::MIN.0..=Date::MAX.0 {
            let parts = (expected.year() as u32, expected.month() as u32, expected.day() as u32);
            assert_eq!(Date(days).parts(), parts);
            assert_eq!(Date::new(parts.0, parts.1, parts.2), Some(Date(days)));
            expected = expected.tomorrow().unwrap_or(expected);
        }
        assert_eq!(Date::new(1970, 1, 1).map(Date::weekday), Some(4));
        assert_eq!([Date::new(1900, 2, 29), Date::new(2023, 4, 31), Date::new(0, 1, 1)], [None; 3]);
    }
}
