//! Moments, and how a time zone turns them into times on its clocks and back.

use jiff::{
    Timestamp,
    tz::{AmbiguousOffset, Offset, TimeZone},
};
use serde::{Deserialize, Serialize};

use super::{DateTime, Value};
use crate::{Result, error};

/// A moment, in microseconds from 1970-01-01 00:00:00 UTC. It is the same in every time zone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Instant(pub i64);

/// The moments at which the clocks of a zone show some time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occurs {
    /// Just this one.
    Once(Instant),
    /// The earlier and the later one, because the clocks were put back.
    Twice(Instant, Instant),
    /// None, because the clocks were put forward. At this moment they would have shown the time.
    Never(Instant),
}

impl Instant {
    /// That moment, if it is in the years 1 to 9999 in UTC.
    #[inline]
    pub fn from_micros(micros: i64) -> Option<Self> {
        DateTime::from_micros(micros).map(|time| Self(time.0))
    }

    /// The moment at which clocks that are `offset` seconds ahead of UTC show `time`.
    #[inline]
    pub fn at_offset(time: DateTime, offset: i32) -> Self {
        Self(time.0.saturating_sub(i64::from(offset) * DateTime::SECOND))
    }

    /// How many seconds the clocks of `zone` are ahead of UTC at this moment.
    pub fn offset(self, zone: &TimeZone) -> i32 {
        zone.to_offset(self.timestamp()).seconds()
    }

    /// What clocks that are `offset` seconds ahead of UTC show. It may lie just outside the years 1 to 9999.
    #[inline]
    pub fn clock_at(self, offset: i32) -> DateTime {
        DateTime(self.0.saturating_add(i64::from(offset) * DateTime::SECOND))
    }

    /// What the clocks of `zone` show at this moment.
    pub fn clock_in(self, zone: &TimeZone) -> Result<DateTime> {
        DateTime::from_micros(self.clock_at(self.offset(zone)).0).ok_or_else(|| {
            error!("{} is outside the years 1 to 9999 in the job's time zone", Value::from(self))
        })
    }

    /// What a reader spells for a column that is declared `string`: the time on the clocks of `zone`, or
    /// the moment itself if they show that time twice.
    pub fn unambiguous_in(self, zone: &TimeZone) -> Value {
        let time = self.clock_in(zone).ok().filter(|time| time.instant_in(zone).is_ok());
        time.map_or(self.into(), Value::from)
    }

    /// The start of its second. The calendar library's years end a day short of ours.
    #[doc(hidden)]
    pub fn timestamp(self) -> Timestamp {
        let nearest = if self.0 < 0 { Timestamp::MIN } else { Timestamp::MAX };
        Timestamp::from_second(self.0.div_euclid(DateTime::SECOND)).unwrap_or(nearest)
    }
}

impl DateTime {
    /// When the clocks of `zone` show this time.
    pub fn occurs_in(self, zone: &TimeZone) -> Occurs {
        let at = |offset: Offset| Instant::at_offset(self, offset.seconds());
        let on_clocks = Offset::UTC.to_datetime(Instant(self.0).timestamp());
        match zone.to_ambiguous_timestamp(on_clocks).offset() {
            AmbiguousOffset::Unambiguous { offset } => Occurs::Once(at(offset)),
            AmbiguousOffset::Fold { before, after } => Occurs::Twice(at(before), at(after)),
            AmbiguousOffset::Gap { before, .. } => Occurs::Never(at(before)),
        }
    }

    /// The moment at which the clocks of `zone` show this time, unless they do so twice or never.
    pub fn instant_in(self, zone: &TimeZone) -> Result<Instant> {
        let time = Value::from(self);
        let doubt = match self.occurs_in(zone) {
            Occurs::Once(moment) => {
                let far = || error!("{time} is outside the years 1 to 9999 in UTC");
                return Instant::from_micros(moment.0).ok_or_else(far);
            }
            Occurs::Twice(..) => {
                error!("{time} comes twice in the job's time zone, so it names no one moment")
            }
            Occurs::Never(_) => error!("{time} is skipped in the job's time zone, so it names no moment"),
        };
        Err(doubt.help(
            "make the column an `instant` from its source on, give the time its offset, \
             or set the job's `timezone` to the zone that the times are in",
        ))
    }
}

impl Occurs {
    /// The moment that Java and PostgreSQL take: of an hour that comes twice, the second.
    pub fn latest(self) -> Instant {
        let (Self::Once(moment) | Self::Twice(_, moment) | Self::Never(moment)) = self;
        moment
    }
}
