//! `TalendDate`. Times are those on the job's own clock, so every day has 24 hours.

use std::sync::LazyLock;

use rowmill_sdk::{Date, DateTime, Instant, Result, jiff::tz::TimeZone};
use rowmill_sdk_text::DatePattern;

use crate::{
    exception::throw,
    functions::{locale, string},
    run::{self, JavaDate, Zone, date_overflow, job_zone},
    spell,
    table::{Spelling, access::Clock, functions},
    types::Ty,
    value::{Class, Prepare, Val},
};

impl Class for DatePattern {
    const TYPE: Ty = Ty::String;
    const PREPARE: Option<Prepare> =
        Some(|pattern, zone| Ok(Val::new_object(Self::java(pattern)?.in_zone_of(&zone.job)?)));
}

/// A pattern in which some letters are spelled another way.
macro_rules! respelled_pattern {
    ($(#[$doc:meta])* $name:ident, $spellings:expr) => {
        $(#[$doc])*
        struct $name(DatePattern);

        impl Class for $name {
            const TYPE: Ty = Ty::String;
            const PREPARE: Option<Prepare> = Some(|pattern, zone| {
                let pattern = $spellings.iter().fold(pattern.to_string(), |pattern, (old, new)| pattern.replace(old, new));
                Ok(Val::new_object(Self(DatePattern::java(&pattern)?.in_zone_of(&zone.job)?)))
            });
        }
    };
}

respelled_pattern!(
    /// That of `getDate`.
    ClockPattern,
    [("CC", "yy"), ("YY", "yy"), ("DD", "dd"), ("hh", "HH")]
);
respelled_pattern!(
    /// That of `TO_DATE` and `TO_CHAR`.
    OraclePattern,
    [
        ("MONTH", "MMMM"), ("MON", "MMM"), ("DAY", "EEEE"), ("DY", "EEE"), ("Y", "y"), ("RR", "yy"), ("HH24", "##"),
        ("HH12", "hh"), ("HH", "hh"), ("##", "HH"), ("MI", "mm"), ("SS", "ss"), ("MS", "SSS"), ("AM", "a"), ("PM", "a"),
        ("DDD", "###"), ("DD", "d"), ("###", "D"),
    ]
);

/// The units that always have the same length.
const UNITS: [(&str, i64); 5] = [
    ("dd", DateTime::DAY),
    ("HH", HOUR),
    ("mm", 60 * DateTime::SECOND),
    ("ss", DateTime::SECOND),
    ("SSS", 1000),
];
const HOUR: i64 = 3600 * DateTime::SECOND;

fn micros_in(unit: &str) -> Result<i64> {
    match UNITS.iter().find(|(name, _)| *name == unit || (unit != "MM" && name.eq_ignore_ascii_case(unit))) {
        Some((_, micros)) => Ok(*micros),
        None => throw!(RuntimeException, "{unit:?} is not one of the units yyyy, MM, dd, HH, mm, ss and SSS"),
    }
}

fn months(time: DateTime) -> i64 {
    let (year, month, _) = time.date().parts();
    i64::from(year * 12 + month - 1)
}

/// The same day and time some months on, or the last day of that month if it is shorter.
pub fn add_months(time: DateTime, count: i64) -> Option<DateTime> {
    let months = u32::try_from(months(time) + count).ok()?;
    let (year, month, day) = (months / 12, months % 12 + 1, time.date().parts().2);
    Some(DateTime(
        Date::new(year, month, day.min(Date::days_in(year, month)))?.midnight().0 + time.time_of_day(),
    ))
}

fn add(time: DateTime, count: i64, unit: &str) -> Result<DateTime> {
    let moved = match unit {
        "yyyy" | "YYYY" => add_months(time, 12 * count),
        "MM" => add_months(time, count),
        _ => count
            .checked_mul(micros_in(unit)?)
            .and_then(|micros| DateTime::from_micros(time.0.checked_add(micros)?)),
    };
    moved.ok_or_else(date_overflow)
}

/// The whole months from `other` to `time`.
pub fn whole_months(time: DateTime, other: DateTime) -> i64 {
    let (early, late) = (time.min(other), time.max(other));
    let in_month = |time: DateTime| (time.date().parts().2, time.time_of_day());
    (months(late) - months(early) - i64::from(in_month(late) < in_month(early))) * time.cmp(&other) as i64
}

fn format_date<'a>(pattern: &DatePattern, time: JavaDate, out: &'a mut String) -> &'a str {
    spell::append(out, |bytes| time.write(pattern, bytes));
    out
}

fn format_in(pattern: &DatePattern, time: JavaDate, job: &Zone, other: TimeZone) -> Result<String> {
    let moment = time.moment(job.get()?);
    let there = run::time_in(&other, moment.0)?;
    if !pattern.has_zone() {
        return Ok(pattern.format(there));
    }
    let mut text = String::new();
    spell::append(&mut text, |bytes| pattern.clone().in_zone(other).write_instant(moment, bytes));
    Ok(text)
}

/// The date that `read` finds in `text`. Unless it has an offset, it is in the `other` zone, or else the job's.
#[inline]
pub fn parse_in(
    read: impl Fn(&DatePattern, &str) -> Result<DateTime>,
    pattern: &DatePattern,
    text: &str,
    other: Option<&TimeZone>,
    job: &Zone,
) -> Result<JavaDate> {
    let moment = match other {
        _ if pattern.has_zone() => Instant(read(&pattern.clone().in_zone(TimeZone::UTC), text)?.0),
        Some(other) => read(pattern, text)?.occurs_in(other).latest(),
        None => return read(pattern, text).map(JavaDate::from),
    };
    JavaDate::at(moment, job.get()?)
}

/// Reads as Talend's own parser does, which only the `parseDate` routines use.
fn parse_as_talend(pattern: &DatePattern, text: &str) -> Result<DateTime> {
    pattern.parse_as_talend(text).map_err(|error| error.with_code("ParseException"))
}

/// Reads as a `SimpleDateFormat` does.
pub fn parse_date(pattern: &DatePattern, text: &str) -> Result<DateTime> {
    pattern.parse_start(text).map(|(time, _)| time).map_err(|error| error.with_code("ParseException"))
}

/// Whether `unit` is shorter than a day. Between moments, such units count time that elapses.
fn elapses(unit: &str) -> bool {
    micros_in(unit).is_ok_and(|micros| micros < DateTime::DAY)
}

#[cold]
fn add_to_moment(date: JavaDate, count: i64, unit: &str, zone: &TimeZone) -> Result<JavaDate> {
    let moved = match elapses(unit) || count == 0 {
        true => Instant(add(DateTime(date.moment(zone).0), count, unit)?.0),
        false => add(date.clock(), count, unit)?.occurs_in(zone).latest(),
    };
    date.moved_to(moved, zone)
}

fn week(time: DateTime, in_year: bool) -> Result<i32> {
    static PATTERNS: LazyLock<[Result<DatePattern>; 2]> = LazyLock::new(|| ["W", "w"].map(DatePattern::java));
    Ok(PATTERNS[usize::from(in_year)].as_ref().map_err(Clone::clone)?.format(time).parse()?)
}

functions!(
    #[java("static TalendDate.getCurrentDate")]
    fn now(clock: Clock) -> Result<JavaDate> {
        clock.now()
    }

    /// The current time as text. `CC` and `YY` are digits of the year, `DD` is the day, and `hh` runs to 23.
    #[java("static TalendDate.getDate")]
    fn now_as_text<'a>(pattern: &ClockPattern, clock: Clock, out: &'a mut String) -> Result<&'a str> {
        Ok(format_date(&pattern.0, clock.now()?, out))
    }

    #[java("static TalendDate.formatDate")]
    fn spell_date(pattern: &DatePattern, time: JavaDate) -> Spelling<'_> {
        Spelling::Time(pattern, time)
    }

    #[java("static TalendDate.formatDateInUTC")]
    fn format_in_utc(pattern: &DatePattern, time: JavaDate, zone: &Zone) -> Result<String> {
        format_in(pattern, time, zone, TimeZone::UTC)
    }

    /// TalendDate.formatDateInTimeZone("HH:mm Z", TalendDate.parseDate("HH", "12"), "Asia/Tokyo") => 21:00 +0900
    #[java("static TalendDate.formatDateInTimeZone")]
    fn format_in_zone(pattern: &DatePattern, time: JavaDate, name: &str, zone: &Zone) -> Result<String> {
        let Ok(other) = TimeZone::get(name) else {
            throw!(IllegalArgumentException, "there is no time zone named {name:?}")
        };
        format_in(pattern, time, zone, other)
    }

    /// TalendDate.formatDateLocale("MMMM", TalendDate.parseDate("MM", "08"), "fr") => août
    #[java("static TalendDate.formatDateLocale")]
    fn format_in_locale(pattern: &DatePattern, time: DateTime, language: &str) -> Result<String> {
        Ok(pattern.clone().in_locale(locale::named(language)?.dates).format(time))
    }

    /// As in Talend, 30 February runs over into March, and text after the date is passed over. Under
    /// `yyyy-MM-dd` and `yyyy-MM-dd HH:mm:ss` the digits must be in the pattern's places, with anything else between them.
    ///
    /// TalendDate.formatDate("d MMM y", TalendDate.parseDate("yyyy-MM-dd", "1950/12/31")) => 31 Dec 1950
    /// TalendDate.parseDate("yyyy-MM-dd", "31-12-1950") => error 31-12-1950
    #[java("static TalendDate.parseDate")]
    fn parse(pattern: &DatePattern, text: &str, zone: &Zone) -> Result<JavaDate> {
        parse_in(parse_as_talend, pattern, text, None, zone)
    }

    /// TalendDate.parseDate("yyyy-MM-dd", "2023-02-30", false) => error 2023-02-30
    #[java("static TalendDate.parseDate")]
    fn parse_date_as_told(
        pattern: &DatePattern,
        text: &str,
        lenient: bool,
        zone: &Zone,
        out: &mut String,
    ) -> Result<JavaDate> {
        // Nothing has run over in a time that is spelled as its text is.
        match parse(pattern, text, zone)? {
            time if lenient || format_date(pattern, time, out) == text => Ok(time),
            _ => parse(&pattern.clone().lenient(false), text, zone),
        }
    }

    #[java("static TalendDate.parseDateInUTC")]
    fn parse_in_utc(pattern: &DatePattern, text: &str, zone: &Zone) -> Result<JavaDate> {
        parse_in(parse_as_talend, pattern, text, Some(&TimeZone::UTC), zone)
    }

    #[java("static TalendDate.parseDateLocale")]
    fn parse_in_locale(pattern: &DatePattern, text: &str, language: &str) -> Result<DateTime> {
        parse_as_talend(&pattern.clone().in_locale(locale::named(language)?.dates), text)
    }

    /// Whether the text is just how the pattern spells some time.
    ///
    /// TalendDate.isDate("2024-02-29", "yyyy-MM-dd") + "|" + TalendDate.isDate("2023-02-29", "yyyy-MM-dd") => true|false
    #[java("static TalendDate.isDate", "static TalendDate.isDateStrict")]
    fn is_date(text: Option<&str>, pattern: &DatePattern, out: &mut String) -> bool {
        let time = text.and_then(|text| pattern.try_parse(text.as_bytes()));
        time.zip(text)
            .is_some_and(|(time, text)| format_date(pattern, time.into(), out).eq_ignore_ascii_case(text))
    }

    /// -1, 0 or 1. Null is earliest.
    #[java("static TalendDate.compareDate")]
    fn compare(time: Option<JavaDate>, other: Option<JavaDate>) -> i32 {
        time.cmp(&other) as i32
    }

    /// The order of the two as the pattern spells them.
    #[java("static TalendDate.compareDate")]
    fn compare_as_text(
        time: Option<JavaDate>,
        other: Option<JavaDate>,
        pattern: Option<&DatePattern>,
    ) -> i32 {
        match (time, other, pattern) {
            (Some(time), Some(other), Some(pattern)) => {
                string::compare(&pattern.format(time.clock()), &pattern.format(other.clock())).signum()
            }
            _ => compare(time, other),
        }
    }

    /// TalendDate.formatDate("dd/MM/yyyy", TalendDate.addDate(TalendDate.parseDate("yyyy-MM-dd", "2024-01-31"), 1, "MM")) => 29/02/2024
    #[java("static TalendDate.addDate")]
    pub fn add_date(time: Option<JavaDate>, count: i32, unit: &str) -> Result<Option<JavaDate>> {
        let moved = |time: JavaDate| match time.is_exact() {
            true => add_to_moment(time, count.into(), unit, &job_zone()),
            false => add(time.clock(), count.into(), unit).map(JavaDate::from),
        };
        time.map(moved).transpose()
    }

    /// TalendDate.addDate("2024-12-31", "yyyy-MM-dd", 1, "dd") => 2025-01-01
    #[java("static TalendDate.addDate")]
    fn add_to_text(
        text: Option<&str>,
        pattern: &DatePattern,
        count: i32,
        unit: &str,
    ) -> Result<Option<String>> {
        text.map(|text| Ok(pattern.format(add(parse_date(pattern, text)?, count.into(), unit)?))).transpose()
    }

    /// The first less the second. `yyyy` and `MM` subtract those fields, and null is 1970.
    ///
    /// TalendDate.diffDate(TalendDate.parseDate("yyyy", "2025"), TalendDate.parseDate("yyyyMMdd", "20241231"), "yyyy") => 1
    #[java("static TalendDate.diffDate")]
    fn difference(time: Option<JavaDate>, other: Option<JavaDate>, unit: Option<&str>) -> Result<i64> {
        let (time, other) = (time.unwrap_or_default(), other.unwrap_or_default());
        Ok(match unit.unwrap_or("SSS") {
            "yyyy" | "YYYY" => months(time.clock()) / 12 - months(other.clock()) / 12,
            "MM" => months(time.clock()) - months(other.clock()),
            unit if (time.is_exact() || other.is_exact()) && elapses(unit) => {
                let zone = job_zone();
                (time.moment(&zone).0 - other.moment(&zone).0) / micros_in(unit)?
            }
            unit => (time.clock().0 - other.clock().0) / micros_in(unit)?,
        })
    }

    #[java("static TalendDate.diffDate", "static TalendDate.diffDateIgnoreDST")]
    fn difference_in_days(time: Option<JavaDate>, other: Option<JavaDate>) -> Result<i64> {
        difference(time, other, Some("dd"))
    }

    #[java("static TalendDate.diffDate")]
    fn difference_ignoring_summer(
        time: Option<JavaDate>,
        other: Option<JavaDate>,
        unit: Option<&str>,
        ignores: bool,
    ) -> Result<i64> {
        let [time, other] =
            [time, other].map(|date| date.map(|date| if ignores { date.clock().into() } else { date }));
        difference(time, other, unit)
    }

    /// The whole `yyyy` or `MM` from the second to the first.
    ///
    /// TalendDate.diffDateFloor(TalendDate.parseDate("yyyy", "2025"), TalendDate.parseDate("yyyyMMdd", "20000102"), "yyyy") => 24
    #[java("static TalendDate.diffDateFloor")]
    fn whole_difference(time: Option<DateTime>, other: Option<DateTime>, unit: &str) -> Result<i64> {
        let whole = whole_months(time.unwrap_or_default(), other.unwrap_or_default());
        match unit {
            "yyyy" | "YYYY" => Ok(whole / 12),
            "MM" => Ok(whole),
            _ => throw!(RuntimeException, "{unit:?} is not one of the units yyyy and MM"),
        }
    }

    /// `MONTH` and `HOUR` run from 0 to 11, and `DAY_OF_WEEK` from 1 for Sunday. Null gives 0.
    ///
    /// TalendDate.getPartOfDate("MONTH", TalendDate.parseDate("MM", "03")) => 2
    /// TalendDate.getPartOfDate("MONHT", TalendDate.parseDate("MM", "03")) => 0
    #[java("static TalendDate.getPartOfDate")]
    pub fn part_of_date(part: &str, time: Option<JavaDate>, zone: &Zone) -> Result<i32> {
        let Some(date) = time else { return Ok(0) };
        let time = date.clock();
        let ((year, month, day), second) =
            (time.date().parts(), (time.time_of_day() / DateTime::SECOND) as u32);
        let value = match part {
            "YEAR" => year,
            "MONTH" => month - 1,
            "DAY_OF_MONTH" => day,
            "DAY_OF_WEEK" => time.date().weekday() % 7 + 1,
            "DAY_OF_YEAR" => (1..month).map(|earlier| Date::days_in(year, earlier)).sum::<u32>() + day,
            "DAY_OF_WEEK_IN_MONTH" => day.div_ceil(7),
            "HOUR" => second / 3600 % 12,
            "HOUR_OF_DAY" => second / 3600,
            "MINUTE" => second / 60 % 60,
            "SECOND" => second % 60,
            "WEEK_OF_MONTH" => return week(time, false),
            "WEEK_OF_YEAR" => return week(time, true),
            "TIMEZONE" => return Ok(((time.0 - date.moment(zone.get()?).0) / HOUR) as i32),
            _ => 0,
        };
        Ok(value as i32)
    }

    /// Sets one field. A month runs from 1 to 12, and what is past a field's range runs over.
    ///
    /// TalendDate.formatDate("MM-dd", TalendDate.setDate(TalendDate.parseDate("yyyyMMdd", "20230131"), 2, "MM")) => 03-03
    #[java("static TalendDate.setDate")]
    fn set_field(time: Option<DateTime>, value: i32, unit: &str) -> Result<Option<DateTime>> {
        let Some(time) = time else { return Ok(None) };
        let (year, month, day) = time.date().parts();
        let now = match unit {
            "yyyy" | "YYYY" => year.into(),
            "MM" => month.into(),
            "dd" => day.into(),
            "HH" => time.time_of_day() / HOUR,
            _ => time.time_of_day() / micros_in(unit)? % if unit == "SSS" { 1000 } else { 60 },
        };
        let days = i64::from(day) - 1;
        add(add(add(time, -days, "dd")?, i64::from(value) - now, unit)?, days, "dd").map(Some)
    }

    #[java("static TalendDate.getFirstDayOfMonth")]
    fn first_day(time: Option<DateTime>) -> Result<Option<DateTime>> {
        set_field(time, 1, "dd")
    }

    /// TalendDate.formatDate("dd HH", TalendDate.getLastDayOfMonth(TalendDate.parseDate("yyyyMM HH", "202402 09"))) => 29 09
    #[java("static TalendDate.getLastDayOfMonth")]
    fn last_day(time: Option<DateTime>) -> Result<Option<DateTime>> {
        let (year, month, _) = time.unwrap_or_default().date().parts();
        set_field(time, Date::days_in(year, month) as i32, "dd")
    }

    /// TalendDate.TO_CHAR(TalendDate.TO_DATE("2024-01-05 13:07", "YYYY-MM-DD HH24:MI"), "DD MON YYYY HH12") => 5 Jan 2024 01
    #[java("static TalendDate.TO_DATE")]
    fn oracle_parse(text: Option<&str>, pattern: &OraclePattern) -> Result<Option<DateTime>> {
        text.filter(|text| !text.is_empty()).map(|text| parse_date(&pattern.0, text)).transpose()
    }

    #[java("static TalendDate.TO_DATE")]
    fn oracle_parse_usual(text: Option<&str>) -> Result<Option<DateTime>> {
        oracle_parse(text, &OraclePattern(DatePattern::java("MM/dd/yyyy HH:mm:ss.SSS")?))
    }

    #[java("static TalendDate.TO_CHAR")]
    fn oracle_format<'a>(
        time: Option<JavaDate>,
        pattern: &OraclePattern,
        out: &'a mut String,
    ) -> Option<&'a str> {
        Some(format_date(&pattern.0, time?, out))
    }

    #[java("static TalendDate.ADD_TO_DATE")]
    fn oracle_add(time: Option<JavaDate>, unit: &str, count: i32) -> Result<Option<JavaDate>> {
        let unit = match unit {
            "Y" | "YY" | "YYY" => "yyyy",
            "MON" | "MONTH" => "MM",
            "D" | "DDD" | "DY" | "DAY" => "dd",
            "HH12" | "HH24" => "HH",
            "MI" => "mm",
            "MS" => "SSS",
            same => same,
        };
        add_date(time, count, unit)
    }
);
