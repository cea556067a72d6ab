//! `java.util.Date`, which holds the values of both `datetime` and `instant` columns.

use std::cmp::Ordering;

use rowmill_sdk::{
    Column, DateTime, Instant, Occurs, Result, Type, Value, arrow_array::types::TimestampMicrosecondType,
    jiff::tz::TimeZone,
};
use rowmill_sdk_text::DatePattern;

use super::{Env, date_overflow, time_in};

/// A time on the job's clocks, with two marks in bits that no time needs. Most functions take a plain
/// [`DateTime`], and never see the marks. In a program's own columns it is held as a `datetime`.
#[derive(Clone, Copy, Debug, Default)]
pub struct JavaDate(pub i64);

/// It came from an `instant`, and is one again when it leaves as a variable.
const FROM_INSTANT: i64 = 1 << 60;
/// It is in the first pass of an hour that comes twice. Java takes any other such time for the second.
const FIRST_PASS: i64 = 1 << 61;

impl JavaDate {
    /// The date that the clocks of `zone` show at `moment`.
    pub fn at(moment: Instant, zone: &TimeZone) -> Result<Self> {
        time_in(zone, moment.0).map(|_| Self::showing(moment, zone))
    }

    /// The value of an `instant`. Its clock may be just past the year 9999, so that it can still be copied.
    pub fn of_instant(moment: Instant, zone: &TimeZone) -> Self {
        Self(Self::showing(moment, zone).0 + FROM_INSTANT)
    }

    fn showing(moment: Instant, zone: &TimeZone) -> Self {
        let clock = moment.clock_at(moment.offset(zone));
        let is_first = matches!(clock.occurs_in(zone), Occurs::Twice(first, _) if first == moment);
        Self(clock.0 + if is_first { FIRST_PASS } else { 0 })
    }

    /// What the job's clocks show.
    #[inline(always)]
    pub fn clock(self) -> DateTime {
        DateTime(self.0 << 4 >> 4)
    }

    #[inline(always)]
    fn marks(self) -> i64 {
        self.0.wrapping_sub(self.clock().0)
    }

    /// Whether it is a time in the years 1 to 9999, with no marks but the known ones.
    pub fn is_valid(self) -> bool {
        DateTime::from_micros(self.clock().0).is_some() && self.marks() & !(FROM_INSTANT | FIRST_PASS) == 0
    }

    /// Whether it is known to be one moment, and more than a time on the clocks.
    #[inline(always)]
    pub fn is_exact(self) -> bool {
        self.marks() != 0
    }

    #[inline(always)]
    fn is_first_pass(self) -> bool {
        self.marks() & FIRST_PASS != 0
    }

    pub fn moment(self, zone: &TimeZone) -> Instant {
        match self.clock().occurs_in(zone) {
            Occurs::Twice(first, _) if self.is_first_pass() => first,
            occurs => occurs.latest(),
        }
    }

    /// Another moment, which is an `instant` if this date is.
    pub fn moved_to(self, moment: Instant, zone: &TimeZone) -> Result<Self> {
        Ok(Self(Self::at(moment, zone)?.0 + (self.marks() & FROM_INSTANT)))
    }

    /// Appends it as `pattern` spells it.
    #[inline]
    pub fn write(self, pattern: &DatePattern, out: &mut Vec<u8>) {
        match self.is_first_pass() && pattern.has_zone() {
            true => pattern.write_instant(self.moment(&job_zone()), out),
            false => pattern.write(self.clock(), out),
        }
    }

    /// Its value in a column of the type `kind`, which is `datetime` or `instant`.
    pub fn to_value(self, kind: Type, zone: &TimeZone) -> Result<Value> {
        let value = match kind {
            Type::Instant => Instant::from_micros(self.moment(zone).0).map(Value::from),
            _ => DateTime::from_micros(self.clock().0).map(Value::from),
        };
        value.ok_or_else(date_overflow)
    }

    /// A column that comes from outside a program, as the program holds it.
    pub fn import(column: &Column) -> Result<Column> {
        if column.kind() != Type::Instant {
            return Ok(column.clone());
        }
        let zone = job_zone();
        column.map_times(Type::DateTime, |micros| Ok(Self::of_instant(Instant(micros), &zone).0))
    }

    /// A program's own column of `dates`, as one of the type `kind`.
    pub fn export(dates: Column, kind: Type) -> Result<Column> {
        let all = dates.numbers::<TimestampMicrosecondType>();
        if kind == Type::DateTime && all.iter().fold(0, |marks, &date| marks | Self(date).marks()) == 0 {
            return Ok(dates);
        }
        let zone = job_zone();
        dates.map_times(kind, |date| {
            let micros =
                if kind == Type::Instant { Self(date).moment(&zone).0 } else { Self(date).clock().0 };
            DateTime::from_micros(micros).map(|_| micros).ok_or_else(date_overflow)
        })
    }

    #[cold]
    fn compare_moments(self, other: Self) -> Ordering {
        let zone = job_zone();
        self.moment(&zone).cmp(&other.moment(&zone))
    }
}

/// The zone of the job whose code this thread is running. The kernel has checked its name.
pub fn job_zone() -> TimeZone {
    Env::current().zone().get().cloned().unwrap_or(TimeZone::UTC)
}

impl From<DateTime> for JavaDate {
    #[inline(always)]
    fn from(time: DateTime) -> Self {
        Self(time.0)
    }
}

impl From<JavaDate> for Value {
    fn from(date: JavaDate) -> Self {
        match date.marks() & FROM_INSTANT {
            0 => date.clock().into(),
            _ => date.moment(&job_zone()).into(),
        }
    }
}

impl Ord for JavaDate {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        match self.is_first_pass() == other.is_first_pass() {
            true => self.clock().cmp(&other.clock()),
            false => self.compare_moments(*other),
        }
    }
}

impl PartialOrd for JavaDate {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for JavaDate {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.clock() == other.clock() && self.is_first_pass() == other.is_first_pass()
    }
}

impl Eq for JavaDate {}
