//! `Date`, `SimpleDateFormat` and `TimeZone`.

use std::{sync::LazyLock, time::Instant};

use rowmill_sdk::{DateTime, Result, jiff::tz};
use rowmill_sdk_text::DatePattern;

use super::{Copyable, ReadMostly};
use crate::{
    exception::throw,
    functions::{
        locale::Locale,
        talend::date::{parse_date, parse_in},
    },
    run::{JavaDate, Zone},
    spell,
    table::{
        Mut,
        access::{Clock, Random},
        functions,
    },
    types::Ty,
    value::{Class, Val},
};

pub struct TimeZone(pub tz::TimeZone);

impl Class for TimeZone {
    const TYPE: Ty = Ty::Class("TimeZone", &[]);

    fn write(&self, out: &mut String, _zone: &Zone) -> Result<()> {
        out.push_str(zone_name(self));
        Ok(())
    }
}

pub struct DateFormat(ReadMostly<Layout>);

/// A pattern, and the zone that its text is in if that is not the job's.
#[derive(Clone)]
struct Layout {
    pattern: DatePattern,
    zone: Option<tz::TimeZone>,
}

impl Copyable for Layout {
    fn item_count(&self) -> usize {
        1
    }
}

impl Class for DateFormat {
    const TYPE: Ty = Ty::Class("SimpleDateFormat", &[]);
    const MUTABLE: bool = true;
}

impl DateFormat {
    fn change(&self, change: impl FnOnce(DatePattern) -> DatePattern) {
        let pattern = &mut self.0.write().pattern;
        *pattern = change(pattern.clone());
    }
}

functions!(
    #[java("new Date")]
    fn now(clock: Clock) -> Result<JavaDate> {
        clock.now()
    }

    /// new Date(86400000L) => Fri Jan 02 00:00:00 UTC 1970
    #[java("new Date")]
    fn of_millis(millis: i64, zone: &Zone) -> Result<JavaDate> {
        zone.time_at(millis)
    }

    /// new Date(-5L).getTime() => -5
    #[java("Date.getTime")]
    fn millis(time: JavaDate, zone: &Zone) -> Result<i64> {
        zone.to_millis(time)
    }

    #[java("static System.currentTimeMillis")]
    fn millis_now(clock: Clock) -> Result<i64> {
        clock.zone().to_millis(clock.now()?)
    }

    #[java("static System.nanoTime")]
    fn nanoseconds(_varies: Random) -> i64 {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        START.elapsed().as_nanos() as i64
    }

    #[java("Date.before")]
    fn is_before(time: JavaDate, other: JavaDate) -> bool {
        time < other
    }

    #[java("Date.after")]
    fn is_after(time: JavaDate, other: JavaDate) -> bool {
        time > other
    }

    #[java("Date.compareTo")]
    fn compare(time: JavaDate, other: JavaDate) -> i32 {
        time.cmp(&other) as i32
    }

    /// The year less 1900.
    #[java("Date.getYear")]
    fn year(time: DateTime) -> i32 {
        time.date().parts().0 as i32 - 1900
    }

    /// From 0 for January.
    #[java("Date.getMonth")]
    fn month(time: DateTime) -> i32 {
        time.date().parts().1 as i32 - 1
    }

    /// The day of the month.
    #[java("Date.getDate")]
    fn day(time: DateTime) -> i32 {
        time.date().parts().2 as i32
    }

    /// The day of the week, from 0 for Sunday.
    ///
    /// new Date(0L).getDay() => 4
    #[java("Date.getDay")]
    fn weekday(time: DateTime) -> i32 {
        time.date().weekday() as i32 % 7
    }

    #[java("Date.getHours")]
    fn hours(time: DateTime) -> i32 {
        (time.time_of_day() / DateTime::SECOND / 3600) as i32
    }

    #[java("Date.getMinutes")]
    fn minutes(time: DateTime) -> i32 {
        (time.time_of_day() / DateTime::SECOND / 60 % 60) as i32
    }

    #[java("Date.getSeconds")]
    fn seconds(time: DateTime) -> i32 {
        (time.time_of_day() / DateTime::SECOND % 60) as i32
    }

    /// A name that isn't known is an error, where Java would take it for GMT.
    ///
    /// TimeZone.getTimeZone("Europe/Pariss") => error no time zone
    #[java("static TimeZone.getTimeZone", "static ZoneId.of", "static ZoneOffset.of")]
    fn find_zone(name: &str) -> Result<TimeZone> {
        let offset = || {
            let signed = Some(name.trim_start_matches("GMT").trim_start_matches("UTC"))
                .filter(|rest| rest.starts_with(['+', '-']))?;
            let split =
                || signed.split_at_checked(if signed.len() > 3 { signed.len() - 2 } else { signed.len() });
            let (hours, minutes) = signed.split_once(':').or_else(split)?;
            let minutes = if minutes.is_empty() { 0 } else { minutes.parse::<u8>().ok()? };
            let seconds = 60 * (60 * i32::from(hours[1..].parse::<u8>().ok()?) + i32::from(minutes));
            tz::Offset::from_seconds(if signed.starts_with('-') { -seconds } else { seconds }).ok()
        };
        match offset()
            .map(tz::TimeZone::fixed)
            .or_else(|| tz::TimeZone::get(if name == "Z" { "UTC" } else { name }).ok())
        {
            Some(zone) => Ok(TimeZone(zone)),
            None => {
                throw!(IllegalArgumentException, "there is no time zone named {}", Val::from(name).shown())
            }
        }
    }

    /// The job's zone.
    #[java("static TimeZone.getDefault", "static ZoneId.systemDefault")]
    fn own_zone(zone: &Zone) -> Result<TimeZone> {
        zone.get().cloned().map(TimeZone)
    }

    #[java("TimeZone.getID", "TimeZone.getId")]
    fn zone_name(zone: &TimeZone) -> &str {
        zone.0.iana_name().unwrap_or("GMT")
    }

    /// new SimpleDateFormat("dd/MM/yyyy").format(new Date(0L)) => 01/01/1970
    #[java("new SimpleDateFormat")]
    fn new_format(pattern: &DatePattern) -> DateFormat {
        DateFormat(ReadMostly::new(Layout { pattern: pattern.clone(), zone: None }))
    }

    #[java("SimpleDateFormat.format")]
    fn format<'a>(format: &DateFormat, time: JavaDate, zone: &Zone, out: &'a mut String) -> Result<&'a str> {
        let Layout { pattern, zone: text_zone } = &*format.0.read();
        match text_zone.is_some() {
            true => {
                let moment = time.moment(zone.get()?);
                spell::append(out, |bytes| pattern.write_instant(moment, bytes))
            }
            false => spell::append(out, |bytes| time.write(pattern, bytes)),
        }
        Ok(out)
    }

    /// new SimpleDateFormat("yyyy-MM-dd").parse("2023-02-30").getMonth() => 2
    #[java("SimpleDateFormat.parse")]
    fn parse(format: &DateFormat, text: &str, zone: &Zone) -> Result<JavaDate> {
        let layout = format.0.read();
        parse_in(parse_date, &layout.pattern, text, layout.zone.as_ref(), zone)
    }

    #[java("SimpleDateFormat.setLenient")]
    fn set_lenient(format: Mut<DateFormat>, lenient: bool) {
        format.0.change(|pattern| pattern.lenient(lenient));
    }

    #[java("SimpleDateFormat.setTimeZone")]
    fn set_zone(format: Mut<DateFormat>, zone: &TimeZone) {
        format.0.0.write().zone = Some(zone.0.clone());
        format.0.change(|pattern| pattern.in_zone(zone.0.clone()));
    }

    #[java("SimpleDateFormat.toPattern")]
    fn pattern_text(format: &DateFormat) -> String {
        format.0.read().pattern.as_str().into()
    }

    #[java("const ZoneOffset.UTC")]
    fn utc() -> TimeZone {
        TimeZone(tz::TimeZone::UTC)
    }

    #[java("TimeZone.toZoneId", "static TimeZone.getTimeZone")]
    fn same_zone(zone: &TimeZone) -> TimeZone {
        TimeZone(zone.0.clone())
    }

    /// new SimpleDateFormat("MMMM", Locale.FRANCE).format(new Date(0L)) => janvier
    #[java("new SimpleDateFormat")]
    fn new_format_in(pattern: &DatePattern, locale: &Locale) -> DateFormat {
        new_format(&pattern.clone().in_locale(locale.dates))
    }

    /// The year is less 1900, and the month is from 0.
    #[java("new Date")]
    fn of_day(year: i32, month: i32, day: i32) -> Result<DateTime> {
        super::calendar::time_of([i64::from(year) + 1900, month.into(), day.into(), 0, 0, 0, 0])
    }

    /// new Date(124, 0, 31, 8, 30) => Wed Jan 31 08:30:00 UTC 2024
    #[java("new Date")]
    fn of_minute(year: i32, month: i32, day: i32, hour: i32, minute: i32) -> Result<DateTime> {
        of_second(year, month, day, hour, minute, 0)
    }

    #[java("new Date")]
    fn of_second(year: i32, month: i32, day: i32, hour: i32, minute: i32, second: i32) -> Result<DateTime> {
        let mut parts = [year, month, day, hour, minute, second, 0].map(i64::from);
        parts[0] += 1900;
        super::calendar::time_of(parts)
    }

    /// It takes `yyyy/MM/dd` and `MM/dd/yyyy`, either of which `HH:mm` or `HH:mm:ss` may follow.
    ///
    /// new Date("1960/01/02") => Sat Jan 02 00:00:00 UTC 1960
    /// new Date("1/31/2024 8:30") => Wed Jan 31 08:30:00 UTC 2024
    #[java("new Date")]
    fn of_text(text: &str) -> Result<DateTime> {
        let numbers = |part: &str, sign| -> Option<Vec<u16>> {
            part.split(sign).map(|digits| digits.parse().ok().filter(|_| !digits.starts_with('+'))).collect()
        };
        let (day, time) = text.trim().split_once(' ').unwrap_or((text.trim(), "0:0"));
        let day = match numbers(day, '/').as_deref() {
            Some(
                &([year @ 100..=9999, month @ 1..=12, day @ ..70]
                | [month @ 1..=12, day @ ..70, year @ 100..=9999]),
            ) => Some([year, month - 1, day]),
            _ => None,
        };
        let time = match numbers(time.trim(), ':').as_deref() {
            Some(&[hour @ ..70, minute @ ..70]) => Some([hour, minute, 0]),
            Some(&[hour @ ..70, minute @ ..70, second @ ..70]) => Some([hour, minute, second]),
            _ => None,
        };
        let Some(([year, month, day], [hour, minute, second])) = day.zip(time) else {
            throw!(IllegalArgumentException, "{text:?} is not a date such as 2024/01/31 or 01/31/2024 08:30")
        };
        super::calendar::time_of([year, month, day, hour, minute, second, 0].map(i64::from))
    }

    #[java("Date.clone")]
    fn copy(time: DateTime) -> DateTime {
        time
    }

    #[java("SimpleDateFormat.format")]
    fn format_millis<'a>(own: &DateFormat, millis: i64, zone: &Zone, out: &'a mut String) -> Result<&'a str> {
        format(own, zone.time_at(millis)?, zone, out)
    }
);
