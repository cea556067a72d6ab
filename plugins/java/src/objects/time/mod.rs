//! The core of `java.time`, to the microsecond. `library/time.java` builds the rest on it.

pub mod text;

use std::cmp::Ordering;

use rowmill_sdk::{Date, DateTime, Result, jiff::tz};

use super::date::TimeZone;
use crate::{
    exception::throw,
    functions::talend::date::add_months,
    run::{JavaDate, Zone, date_overflow, micros_in, time_in},
    table::{Target, access::Clock, enumeration, plain_functions},
    types::Ty,
    value::{Class, Val},
};

enumeration!(ChronoUnit as "ChronoUnit" in units: MICROS MILLIS SECONDS MINUTES HOURS DAYS WEEKS MONTHS YEARS);
enumeration!(DayOfWeek as "DayOfWeek" in days: MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY SUNDAY);
enumeration!(
    Month as "Month" in months: JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER
);

impl ChronoUnit {
    /// Its length, unless it is made of months.
    fn micros(self) -> Option<i64> {
        let factors = [1, 1000, 1000, 60, 60, 24, 7];
        factors.get(..=self as usize).map(|factors| factors.iter().product())
    }

    fn months(self) -> i64 {
        if self == Self::YEARS { 12 } else { 1 }
    }
}

/// A `LocalDate`, `LocalTime`, `LocalDateTime`, `ZonedDateTime` or `Instant`.
#[derive(Clone)]
pub struct Temporal {
    class: &'static str,
    /// What its clocks show. A `LocalTime` is on the first day of 1970.
    time: DateTime,
    /// For the last two, the zone and the microseconds from 1970 in UTC. An `Instant` is in UTC.
    instant: Option<(tz::TimeZone, i64)>,
}

impl Class for Temporal {
    const TYPE: Ty = Ty::Class("Temporal", &[]);

    fn own_type(&self) -> Ty {
        Ty::Class(self.class, &[])
    }

    fn write(&self, out: &mut String, _zone: &Zone) -> Result<()> {
        text::write_usual(self, out)
    }

    fn equals(&self, other: &Self) -> bool {
        (self.class, self.time, self.position()) == (other.class, other.time, other.position())
    }

    fn hash_code(&self) -> i32 {
        Val::long(self.time.0).hash_code()
    }

    fn compare(&self, other: &Self) -> Option<Ordering> {
        Some(self.position().cmp(&other.position()))
    }
}

impl Temporal {
    /// As much of `time` in `zone` as `class` holds.
    fn new(class: &'static str, time: DateTime, zone: &tz::TimeZone) -> Result<Self> {
        let time = match class {
            "LocalDate" => time.date().midnight(),
            "LocalTime" => DateTime(time.time_of_day()),
            "LocalDateTime" => time,
            _ => return Self::at(class, micros_in(zone, time, true), zone),
        };
        Ok(Self { class, time, instant: None })
    }

    fn at(class: &'static str, micros: i64, zone: &tz::TimeZone) -> Result<Self> {
        let zone = if class == "Instant" { &tz::TimeZone::UTC } else { zone };
        let time = time_in(zone, micros)?;
        match class {
            "Instant" | "ZonedDateTime" => Ok(Self { class, time, instant: Some((zone.clone(), micros)) }),
            _ => Self::new(class, time, zone),
        }
    }

    fn zone(&self) -> &tz::TimeZone {
        static UTC: tz::TimeZone = tz::TimeZone::UTC;
        self.instant.as_ref().map_or(&UTC, |(zone, _)| zone)
    }

    fn position(&self) -> i64 {
        self.instant.as_ref().map_or(self.time.0, |(_, micros)| *micros)
    }

    fn with_time(&self, time: Option<DateTime>) -> Result<Self> {
        Self::new(self.class, time.ok_or_else(date_overflow)?, self.zone())
    }
}

fn day_of(year: i32, month: i32, day: i32) -> Result<Date> {
    let Some(found) = Date::new(year as u32, month as u32, day as u32) else {
        throw!(DateTimeException, "there is no day {day} in month {month} of {year}")
    };
    Ok(found)
}

plain_functions!(
    #[java(
        "static LocalDate.now -> LocalDate",
        "static LocalTime.now -> LocalTime",
        "static LocalDateTime.now -> LocalDateTime",
        "static ZonedDateTime.now -> ZonedDateTime",
        "static OffsetDateTime.now -> ZonedDateTime",
        "static Instant.now -> Instant"
    )]
    fn now(class: Target, clock: Clock, zone: &[Val]) -> Result<Temporal> {
        let own = clock.zone().get()?;
        let zone = zone.first().and_then(Val::object::<TimeZone>).map_or(own, |zone| &zone.0);
        Temporal::at(class.0.class(), clock.now()?.moment(own).0, zone)
    }

    /// LocalDate.of(2024, 1, 31).plusMonths(1) => 2024-02-29
    #[java("static LocalDate.of -> LocalDate")]
    fn date_of(year: i32, month: i32, day: i32) -> Result<Temporal> {
        Temporal::new("LocalDate", day_of(year, month, day)?.midnight(), &tz::TimeZone::UTC)
    }

    #[java("static LocalTime.of -> LocalTime")]
    fn time_of(hour: i32, minute: i32, second: i32, nanos: i32) -> Result<Temporal> {
        let parts = [(hour, 24), (minute, 60), (second, 60), (nanos, 1_000_000_000)];
        if !parts.iter().all(|(part, end)| (0..*end).contains(part)) {
            throw!(DateTimeException, "there is no time {hour}:{minute}:{second} and {nanos} ns");
        }
        let micros =
            i64::from((hour * 60 + minute) * 60 + second) * DateTime::SECOND + i64::from(nanos / 1000);
        Temporal::new("LocalTime", DateTime(micros), &tz::TimeZone::UTC)
    }

    #[java("static LocalDateTime.of -> LocalDateTime", "LocalDate.atTime -> LocalDateTime")]
    fn joined(day: &Temporal, time: &Temporal) -> Result<Temporal> {
        Temporal::new(
            "LocalDateTime",
            DateTime(day.time.date().midnight().0 + time.time.time_of_day()),
            day.zone(),
        )
    }

    #[java("static Instant.ofEpochMilli -> Instant")]
    fn of_millis(millis: i64) -> Result<Temporal> {
        Temporal::at("Instant", millis.saturating_mul(1000), &tz::TimeZone::UTC)
    }

    #[java("Instant.toEpochMilli")]
    fn millis(instant: &Temporal) -> i64 {
        instant.position().div_euclid(1000)
    }

    #[java(
        "Temporal.toLocalDate -> LocalDate",
        "Temporal.toLocalTime -> LocalTime",
        "Temporal.toLocalDateTime -> LocalDateTime",
        "LocalDate.atStartOfDay -> LocalDateTime",
        "ZonedDateTime.toInstant -> Instant",
        "ZonedDateTime.toOffsetDateTime -> ZonedDateTime"
    )]
    fn convert(own: &Temporal, class: Target) -> Result<Temporal> {
        Temporal::at(class.0.class(), own.position(), own.zone())
    }

    /// Instant.ofEpochMilli(0).atZone(ZoneId.of("Asia/Tokyo")) => 1970-01-01T09:00+09:00[Asia/Tokyo]
    #[java(
        "Temporal.atZone -> ZonedDateTime",
        "Temporal.atOffset -> ZonedDateTime",
        "LocalDate.atStartOfDay -> ZonedDateTime",
        "LocalDateTime.toInstant -> Instant",
        "ZonedDateTime.withZoneSameInstant -> ZonedDateTime",
        "ZonedDateTime.withOffsetSameInstant -> ZonedDateTime",
        "static ZonedDateTime.of -> ZonedDateTime",
        "static ZonedDateTime.ofInstant -> ZonedDateTime",
        "static LocalDateTime.ofInstant -> LocalDateTime",
        "static LocalDate.ofInstant -> LocalDate"
    )]
    fn in_zone(own: &Temporal, zone: &TimeZone, class: Target) -> Result<Temporal> {
        match own.instant {
            Some((_, micros)) => Temporal::at(class.0.class(), micros, &zone.0),
            None => Temporal::new(class.0.class(), own.time, &zone.0),
        }
    }

    #[java("ZonedDateTime.getZone")]
    fn zone_of(own: &Temporal) -> TimeZone {
        TimeZone(own.zone().clone())
    }

    #[java(
        "Date.toInstant -> Instant",
        "Date.toLocalDate -> LocalDate",
        "Date.toLocalDateTime -> LocalDateTime"
    )]
    fn from_date(time: JavaDate, class: Target, zone: &Zone) -> Result<Temporal> {
        Temporal::at(class.0.class(), time.moment(zone.get()?).0, zone.get()?)
    }

    #[java("static Date.from")]
    pub fn to_date(own: &Temporal, zone: &Zone) -> Result<JavaDate> {
        own.instant.as_ref().map_or(Ok(own.time.into()), |(_, micros)| {
            JavaDate::at(rowmill_sdk::Instant(*micros), zone.get()?)
        })
    }

    /// Hours and less are time that elapses, and days and more move the hands of the clock.
    #[java("Temporal.plus -> T")]
    fn plus(own: &Temporal, count: i64, unit: &ChronoUnit) -> Result<Temporal> {
        let Some(length) = unit.micros() else {
            return own.with_time(add_months(own.time, count.clamp(-200_000, 200_000) * unit.months()));
        };
        let moved = |from: i64| from.saturating_add(count.saturating_mul(length));
        match own.instant {
            Some((_, micros)) if length < DateTime::DAY => Temporal::at(own.class, moved(micros), own.zone()),
            _ => own.with_time(DateTime::from_micros(moved(own.time.0))),
        }
    }

    /// ChronoUnit.MONTHS.between(LocalDate.of(2024, 1, 31), LocalDate.of(2024, 2, 29)) => 0
    #[java("Temporal.until")]
    fn until(own: &Temporal, other: &Temporal, unit: &ChronoUnit) -> Result<i64> {
        let other = match own.instant {
            Some(_) => Temporal::at(own.class, other.position(), own.zone())?,
            None => own.with_time(Some(other.time))?,
        };
        Ok(match unit.micros() {
            Some(length @ ..DateTime::DAY) => (other.position() - own.position()) / length,
            Some(length) => (other.time.0 - own.time.0) / length,
            None => crate::functions::talend::date::whole_months(other.time, own.time) / unit.months(),
        })
    }

    #[java("Temporal.truncatedTo -> T")]
    fn truncated(own: &Temporal, unit: &ChronoUnit) -> Result<Temporal> {
        let Some(length @ ..=DateTime::DAY) = unit.micros() else {
            throw!(DateTimeException, "a time can't be cut to {unit:?}")
        };
        own.with_time(Some(DateTime(own.time.0 - own.time.time_of_day() % length)))
    }

    /// The same time on another day.
    #[java("Temporal.withDate -> T")]
    fn on_day(own: &Temporal, year: i32, month: i32, day: i32) -> Result<Temporal> {
        own.with_time(Some(DateTime(day_of(year, month, day)?.midnight().0 + own.time.time_of_day())))
    }

    #[java("Temporal.getYear")]
    fn year(own: &Temporal) -> i32 {
        own.time.date().parts().0 as i32
    }

    #[java("Temporal.getMonth")]
    fn month(own: &Temporal) -> Month {
        Month::ALL[own.time.date().parts().1 as usize - 1]
    }

    #[java("Temporal.getMonthValue")]
    fn month_value(own: &Temporal) -> i32 {
        own.time.date().parts().1 as i32
    }

    /// LocalDate.of(2024, 2, 3).lengthOfMonth() => 29
    #[java("Temporal.lengthOfMonth")]
    fn month_length(own: &Temporal) -> i32 {
        let (year, month, _) = own.time.date().parts();
        (29..=31).rev().find(|&day| Date::new(year, month, day).is_some()).unwrap_or(28) as i32
    }

    #[java("Temporal.getDayOfMonth")]
    fn day(own: &Temporal) -> i32 {
        own.time.date().parts().2 as i32
    }

    #[java("Temporal.getDayOfWeek")]
    fn weekday(own: &Temporal) -> DayOfWeek {
        DayOfWeek::ALL[own.time.date().weekday() as usize - 1]
    }

    #[java("Temporal.toEpochDay")]
    fn epoch_day(own: &Temporal) -> i64 {
        own.time.date().0.into()
    }

    #[java("Temporal.toNanoOfDay")]
    fn nano_of_day(own: &Temporal) -> i64 {
        own.time.time_of_day() * 1000
    }

    #[java("Month.getValue")]
    fn month_number(month: &Month) -> i32 {
        *month as i32 + 1
    }

    #[java("DayOfWeek.getValue")]
    fn weekday_number(day: &DayOfWeek) -> i32 {
        *day as i32 + 1
    }
);
