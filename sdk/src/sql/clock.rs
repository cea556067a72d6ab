//! Between the job's clock and UTC, for columns that hold a moment. Times are microseconds from 1970.

use jiff::{Timestamp, tz::TimeZone};

use crate::DateTime;

fn instant(micros: i64) -> Timestamp {
    Timestamp::from_microsecond(micros).unwrap_or(if micros < 0 { Timestamp::MIN } else { Timestamp::MAX })
}

/// What the clocks of `zone` say at the moment `utc`.
pub fn from_utc(utc: i64, zone: &TimeZone) -> i64 {
    utc.saturating_add(i64::from(zone.to_offset(instant(utc)).seconds()) * DateTime::SECOND)
}

/// The moment at which the clocks of `zone` say `time`. Of an hour that comes twice, it takes the
/// second, as Java and PostgreSQL do.
pub fn to_utc(time: DateTime, zone: &TimeZone) -> i64 {
    // The calendar library's years end a day short of ours.
    let near = time.0.min(Timestamp::MAX.as_microsecond() - DateTime::DAY);
    let moment = zone.to_ambiguous_timestamp(TimeZone::UTC.to_datetime(instant(near))).later();
    moment.map_or(time.0, |moment| moment.as_microsecond() + (time.0 - near))
}
