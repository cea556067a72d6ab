//! Time zones. A date is what the job's clocks show, so an instant needs the zone.

use std::sync::OnceLock;

use rowmill_sdk::{
    DateTime, Error, JobInfo, Result,
    jiff::{
        SignedDuration, Timestamp, civil,
        tz::{AmbiguousOffset, TimeZone},
    },
    text::DatePattern,
};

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

    /// The milliseconds from 1970 in UTC at which the job's clocks show `time`.
    pub fn to_millis(&self, time: DateTime) -> Result<i64> {
        Ok(micros_in(self.get()?, time, false)?.div_euclid(1000))
    }

    /// What the job's clocks show at an instant.
    pub fn time_at(&self, millis: i64) -> Result<DateTime> {
        time_in(self.get()?, millis.saturating_mul(1000))
    }

    /// The pattern of `Date.toString`.
    pub fn usual_pattern(&self) -> Result<&DatePattern> {
        let make = || Ok(DatePattern::java("EEE MMM dd HH:mm:ss zzz yyyy")?.in_zone(self.get()?.clone()));
        self.usual_pattern.get_or_init(make).as_ref().map_err(Clone::clone)
    }
}

/// The microseconds from 1970 in UTC at which the clocks of `zone` show `time`. Of an hour that comes
/// twice, `java.time` takes the `first`, and the older classes the second.
pub fn micros_in(zone: &TimeZone, time: DateTime, first: bool) -> Result<i64> {
    let (year, month, day) = time.date().parts();
    let midnight = civil::Date::new(year as i16, month as i8, day as i8)?.at(0, 0, 0, 0);
    let offset = match zone
        .to_ambiguous_timestamp(midnight + SignedDuration::from_micros(time.time_of_day()))
        .offset()
    {
        AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Gap { before: offset, .. } => offset,
        AmbiguousOffset::Fold { before, after } => {
            if first {
                before
            } else {
                after
            }
        }
    };
    Ok(time.0 - i64::from(offset.seconds()) * DateTime::SECOND)
}

/// What the clocks of `zone` show at an instant.
pub fn time_in(zone: &TimeZone, micros: i64) -> Result<DateTime> {
    let offset = zone.to_offset(Timestamp::from_microsecond(micros).unwrap_or(Timestamp::MAX));
    DateTime::from_micros(micros.saturating_add(i64::from(offset.seconds()) * DateTime::SECOND))
        .ok_or_else(date_overflow)
}

/// What the clocks of `to` show when those of `from` show `time`.
pub fn shifted(time: DateTime, from: &TimeZone, to: &TimeZone) -> Result<DateTime> {
    time_in(to, micros_in(from, time, false)?)
}

pub fn date_overflow() -> Error {
    exception("ArithmeticException", "overflow: dates end at the years 1 and 9999".into())
}
