//! Time zones. A date is what the job's clocks show, so an instant needs the zone.

use std::sync::OnceLock;

use rowmill_sdk::{DateTime, Error, Instant, JobInfo, Occurs, Result, jiff::tz::TimeZone};
use rowmill_sdk_text::DatePattern;

use super::JavaDate;
use crate::exception::exception;

/// The job's time zone, which is looked up only if something needs it.
#[derive(Default)]
pub struct Zone {
    pub job: JobInfo,
    zone: OnceLock<Result<TimeZone>>,
    usual_pattern: OnceLock<Result<DatePattern>>,
}

impl Zone {
    pub fn new(job: JobInfo) -> Self {
        Self { job, ..Self::default() }
    }

    pub fn get(&self) -> Result<&TimeZone> {
        self.zone.get_or_init(|| self.job.zone()).as_ref().map_err(Clone::clone)
    }

    /// The milliseconds from 1970 in UTC of a date.
    pub fn to_millis(&self, date: JavaDate) -> Result<i64> {
        Ok(date.moment(self.get()?).0.div_euclid(1000))
    }

    /// What the job's clocks show at an instant.
    pub fn time_at(&self, millis: i64) -> Result<JavaDate> {
        JavaDate::at(Instant(millis.saturating_mul(1000)), self.get()?)
    }

    /// The pattern of `Date.toString`.
    pub fn usual_pattern(&self) -> Result<&DatePattern> {
        let make = || Ok(DatePattern::java("EEE MMM dd HH:mm:ss zzz yyyy")?.in_zone(self.get()?.clone()));
        self.usual_pattern.get_or_init(make).as_ref().map_err(Clone::clone)
    }
}

/// The microseconds from 1970 in UTC at which the clocks of `zone` show `time`. Of an hour that comes
/// twice, `java.time` takes the `first`, and the older classes the second.
pub fn micros_in(zone: &TimeZone, time: DateTime, first: bool) -> i64 {
    match time.occurs_in(zone) {
        Occurs::Twice(earlier, _) if first => earlier.0,
        occurs => occurs.latest().0,
    }
}

/// What the clocks of `zone` show at an instant.
pub fn time_in(zone: &TimeZone, micros: i64) -> Result<DateTime> {
    Instant(micros).clock_in(zone).map_err(|_| date_overflow())
}

pub fn date_overflow() -> Error {
    exception("ArithmeticException", "overflow: dates end at the years 1 and 9999".into())
}
