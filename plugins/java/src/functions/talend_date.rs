//! Talend's `TalendDate`.

use rowmill_sdk::{Date, DateTime, Result, text::DatePattern};

use crate::{
    exception::{exception, throw},
    spell,
    table::{access::Clock, functions},
    types::Ty,
    value::{Class, Prepare, Val},
};

impl Class for DatePattern {
    const TYPE: Ty = Ty::String;
    const PREPARE: Option<Prepare> =
        Some(|pattern, zone| Ok(Val::new_object(Self::java(pattern)?.in_zone_of(&zone.job)?)));
}

/// The same day and time some months on, or the last day of that month if it is shorter.
pub fn add_months(time: DateTime, months: i64) -> Option<DateTime> {
    let (year, month, day) = time.date().parts();
    let months = u32::try_from(i64::from(year * 12 + month - 1) + months).ok()?;
    let (year, month) = (months / 12, months % 12 + 1);
    Some(DateTime(
        Date::new(year, month, day.min(Date::days_in(year, month)))?.midnight().0 + time.time_of_day(),
    ))
}

functions!(
    #[java("static TalendDate.getCurrentDate")]
    fn now(clock: Clock) -> Result<DateTime> {
        clock.now()
    }

    #[java("static TalendDate.formatDate")]
    pub fn format_date<'a>(pattern: &DatePattern, time: DateTime, out: &'a mut String) -> &'a str {
        spell::append(out, |bytes| pattern.write(time, bytes));
        out
    }

    #[java("static TalendDate.parseDate")]
    pub fn parse_date(pattern: &DatePattern, text: &str) -> Result<DateTime> {
        pattern.parse_start(text).map(|(time, _)| time).map_err(|error| error.with_code("ParseException"))
    }

    /// TalendDate.formatDate("dd/MM/yyyy", TalendDate.addDate(TalendDate.parseDate("yyyy-MM-dd", "2024-01-31"), 1, "MM")) => 29/02/2024
    #[java("static TalendDate.addDate")]
    pub fn add_date(time: Option<DateTime>, count: i32, unit: &str) -> Result<Option<DateTime>> {
        let (Some(time), count) = (time, i64::from(count)) else { return Ok(None) };
        let add = |micros: i64| DateTime::from_micros(time.0.checked_add(count.checked_mul(micros)?)?);
        let moved = match unit {
            "yyyy" => add_months(time, 12 * count),
            "MM" => add_months(time, count),
            "dd" => add(DateTime::DAY),
            "HH" => add(3600 * DateTime::SECOND),
            "mm" => add(60 * DateTime::SECOND),
            "ss" => add(DateTime::SECOND),
            "SSS" => add(1000),
            _ => {
                throw!(RuntimeException, "{unit:?} is not one of the units yyyy, MM, dd, HH, mm, ss and SSS")
            }
        };
        moved.map(Some).ok_or_else(|| {
            exception("ArithmeticException", "overflow: dates end at the years 1 and 9999".into())
        })
    }
);
