//! Time zones. A date is what the job's clocks show, so an instant needs the zone.

use std::sync::OnceLock;

use rowmill_sdk::{
    DateTime, Error, JobInfo, Result,
    jiff::{Timestamp, tz::TimeZone},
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
        millis_in(self.get()?, time)
    }

    /// What the job's clocks show at an instant.
    pub fn time_at(&self, millis: i64) -> Result<DateTime> {
        time_in(self.get()?, millis)
    }

    /// The pattern of `Date.toString`.
    pub fn usual_pattern(&self) -> Result<&DatePattern> {
        let make = || Ok(DatePattern::java("EEE MMM dd HH:mm:ss zzz yyyy")?.in_zone(self.get()?.clone()));
        self.usual_pattern.get_or_init(make).as_ref().map_err(Clone::clone)
    }
}

/// The milliseconds from 1970 in UTC at which the clocks of `zone` show `time`.
pub fn millis_in(zone: &TimeZone, time: DateTime) -> Result<i64> {
    let shown = TimeZone::UTC.to_datetime(Timestamp::from_microsecond(time.0)?);
    // Of an hour that comes twice, Java takes the second.
    Ok(zone.to_ambiguous_timestamp(shown).later()?.as_microsecond().div_euclid(1000))
}

/// What the clocks of `zone` show at an instant.
pub fn time_in(zone: &TimeZone, millis: i64) -> Result<DateTime> {
    let instant = Timestamp::from_millisecond(millis).map_err(|_| date_overflow())?;
    let offset = i64::from(zone.to_offset(instant).seconds()) * DateTime::SECOND;
    DateTime::from_micros(instant.as_microsecond() + offset).ok_or_else(date_overflow)
}

pub fn date_overflow() -> Error {
    exception("ArithmeticException", "overflow: dates end at the years 1 and 9999".into())
}
