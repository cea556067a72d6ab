//! `DateTimeFormatter`, and the ISO 8601 that `java.time` writes and reads by default.

use std::fmt::Write;

use rowmill_sdk::{
    Date, DateTime, Error, Result,
    jiff::{civil, fmt::temporal::Pieces, tz, tz::Offset},
};
use rowmill_sdk_text::{DatePattern, quoted};

use super::{Temporal, TimeZone};
use crate::{
    exception::{exception, throw},
    functions::locale::Locale,
    run::time_in,
    table::{Target, enumeration, plain_functions},
    types::Ty,
    value::{Class, Prepare, Val},
};

enumeration!(ResolverStyle as "ResolverStyle" in resolver_styles: STRICT SMART LENIENT);

/// A pattern in the letters of `DateTimeFormatter`.
struct Letters {
    pattern: DatePattern,
    /// Whether it has `y`, the year of an era, but no era.
    lacks_era: bool,
}

impl Class for Letters {
    const TYPE: Ty = Ty::String;
    const PREPARE: Option<Prepare> = Some(|pattern, _| {
        let mut parts: Vec<String> = pattern.split('\'').map(String::from).collect();
        let has = |letter| parts.iter().step_by(2).any(|unquoted| unquoted.contains(letter));
        let lacks_era = has('y') && !has('G');
        for unquoted in parts.iter_mut().step_by(2) {
            if unquoted.contains(['[', ']']) || unquoted.replace("SSS", "").contains('S') {
                throw!(
                    IllegalArgumentException,
                    "{} has an optional part or an odd fraction",
                    quoted(pattern)
                );
            }
            *unquoted = unquoted.replace('u', "y");
        }
        let pattern = parts.join("'");
        let compiled =
            if pattern.contains("SSSS") { DatePattern::new(&pattern) } else { DatePattern::java(&pattern) };
        // A year of two digits is from 2000 to 2099.
        let present = Date::new(2080, 1, 1).unwrap_or(Date::MIN).midnight();
        Ok(Val::new_object(Self { pattern: compiled?.lenient(false).as_of(present), lacks_era }))
    });
}

#[derive(Clone)]
struct Formatter {
    /// With none, it is ISO 8601 with seconds.
    pattern: Option<DatePattern>,
    zone: Option<tz::TimeZone>,
    lacks_era: bool,
    style: ResolverStyle,
}

impl Class for Formatter {
    const TYPE: Ty = Ty::Class("DateTimeFormatter", &[]);
}

fn unread(error: Error) -> Error {
    error.with_code("DateTimeParseException")
}

/// Appends a time in ISO 8601, with no zone. Unless it is `full`, seconds that are zero are left out.
fn write_iso(own: &Temporal, full: bool, out: &mut String) -> Result<()> {
    let ((year, month, day), of_day) = (own.time.date().parts(), own.time.time_of_day());
    let (seconds, micros) = (of_day / DateTime::SECOND, of_day % DateTime::SECOND);
    if own.class != "LocalTime" {
        write!(out, "{year:04}-{month:02}-{day:02}{}", if own.class == "LocalDate" { "" } else { "T" })?;
    }
    if own.class != "LocalDate" {
        write!(out, "{:02}:{:02}", seconds / 3600, seconds / 60 % 60)?;
        if full || of_day % (60 * DateTime::SECOND) != 0 {
            write!(out, ":{:02}", seconds % 60)?;
        }
        match micros {
            0 => {}
            _ if micros % 1000 == 0 => write!(out, ".{:03}", micros / 1000)?,
            _ => write!(out, ".{micros:06}")?,
        }
    }
    Ok(())
}

fn write_offset(own: &Temporal, out: &mut String) -> Result<()> {
    let minutes = (own.time.0 - own.position()) / (60 * DateTime::SECOND);
    match minutes {
        _ if own.instant.is_none() => {}
        0 => out.push('Z'),
        _ => write!(
            out,
            "{}{:02}:{:02}",
            if minutes < 0 { '-' } else { '+' },
            minutes.abs() / 60,
            minutes.abs() % 60
        )?,
    }
    Ok(())
}

/// Appends `toString()`.
pub(super) fn write_usual(own: &Temporal, out: &mut String) -> Result<()> {
    write_iso(own, own.class == "Instant", out)?;
    write_offset(own, out)?;
    out.extend(own.zone().iana_name().filter(|name| *name != "UTC").map(|name| format!("[{name}]")));
    Ok(())
}

pub fn parse_iso(text: &str, class: &'static str) -> Result<Temporal> {
    let pieces = match class {
        "LocalTime" => Pieces::from(civil::date(1970, 1, 1).to_datetime(text.parse()?)),
        _ => Pieces::parse(text)?,
    };
    let (offset, is_zoned) = (pieces.to_numeric_offset(), matches!(class, "Instant" | "ZonedDateTime"));
    if pieces.time().is_some() == (class == "LocalDate") || offset.is_some() != is_zoned {
        throw!(DateTimeParseException, "{} is not a {class} in ISO 8601", quoted(text));
    }
    let offset = offset.unwrap_or(Offset::UTC);
    let micros =
        offset.to_timestamp(pieces.date().to_datetime(pieces.time().unwrap_or_default()))?.as_microsecond();
    Temporal::at(class, micros, &pieces.to_time_zone()?.unwrap_or(tz::TimeZone::fixed(offset)))
}

plain_functions!(
    /// It takes the letters of `SimpleDateFormat`, and `u` for the year. A day that doesn't exist is an error.
    ///
    /// LocalDate.parse("31/01/24", DateTimeFormatter.ofPattern("dd/MM/uu")) => 2024-01-31
    #[java("static DateTimeFormatter.ofPattern")]
    fn of_pattern(letters: &Letters) -> Formatter {
        Formatter { pattern: Some(letters.pattern.clone()), lacks_era: letters.lacks_era, ..local_iso() }
    }

    #[java("const DateTimeFormatter.ISO_LOCAL_DATE_TIME")]
    fn local_iso() -> Formatter {
        Formatter { pattern: None, zone: None, lacks_era: false, style: ResolverStyle::SMART }
    }

    #[java("DateTimeFormatter.withLocale")]
    fn with_locale(own: &Formatter, locale: &Locale) -> Formatter {
        Formatter {
            pattern: own.pattern.clone().map(|pattern| pattern.in_locale(locale.dates)),
            ..own.clone()
        }
    }

    #[java("DateTimeFormatter.withZone")]
    fn with_zone(own: &Formatter, zone: &TimeZone) -> Formatter {
        Formatter { zone: Some(zone.0.clone()), ..own.clone() }
    }

    /// With `LENIENT`, a pattern's 30 February runs over into March. With `STRICT`, as in Java, `y` needs an era.
    ///
    /// LocalDate.parse("30/02/2023", DateTimeFormatter.ofPattern("dd/MM/uuuu").withResolverStyle(ResolverStyle.LENIENT)) => 2023-03-02
    #[java("DateTimeFormatter.withResolverStyle")]
    fn with_resolver_style(own: &Formatter, style: &ResolverStyle) -> Formatter {
        let pattern = own.pattern.clone().map(|pattern| pattern.lenient(*style == ResolverStyle::LENIENT));
        Formatter { pattern, style: *style, ..own.clone() }
    }

    #[java("Temporal.format")]
    fn format(own: &Temporal, formatter: &Formatter) -> Result<String> {
        let zone = formatter.zone.as_ref().filter(|_| own.instant.is_some()).unwrap_or(own.zone());
        let (time, mut text) = (time_in(zone, own.position())?, String::new());
        match &formatter.pattern {
            Some(pattern) if pattern.has_time() && own.class == "LocalDate" => {
                throw!(DateTimeException, "a LocalDate has no time of day for {}", quoted(pattern.as_str()))
            }
            Some(pattern) if own.instant.is_none() => Ok(pattern.format(time)),
            Some(pattern) => Ok(pattern.clone().in_zone(zone.clone()).format(time)),
            None => {
                write_iso(&Temporal { time, ..own.clone() }, true, &mut text)?;
                // Here a fraction has no zeros at its end.
                Ok(if text.contains('.') { text.trim_end_matches('0').into() } else { text })
            }
        }
    }

    /// LocalDateTime.parse("2024-01-31T09:30:00") => 2024-01-31T09:30
    #[java(
        "static LocalDate.parse -> LocalDate",
        "static LocalTime.parse -> LocalTime",
        "static LocalDateTime.parse -> LocalDateTime",
        "static ZonedDateTime.parse -> ZonedDateTime",
        "static OffsetDateTime.parse -> ZonedDateTime",
        "static Instant.parse -> Instant"
    )]
    fn parse_usual(text: &str, class: Target) -> Result<Temporal> {
        parse_iso(text, class.0.class()).map_err(unread)
    }

    #[java(
        "static LocalDate.parse -> LocalDate",
        "static LocalTime.parse -> LocalTime",
        "static LocalDateTime.parse -> LocalDateTime"
    )]
    fn parse(text: &str, formatter: &Formatter, class: Target) -> Result<Temporal> {
        if formatter.style == ResolverStyle::STRICT && formatter.lacks_era && class.0.class() != "LocalTime" {
            throw!(DateTimeParseException, "a strict formatter needs `u` for the year, or an era beside `y`");
        }
        let time = match &formatter.pattern {
            Some(pattern)
                if pattern.as_str().split('\'').step_by(2).any(|part| part.contains(['z', 'Z', 'X'])) =>
            {
                Err(exception(
                    "DateTimeException",
                    "reading a zone by a DateTimeFormatter is not supported".into(),
                ))
            }
            Some(pattern) => pattern.parse(text),
            None => parse_iso(text, "LocalDateTime").map(|own| own.time),
        };
        Temporal::new(class.0.class(), time.map_err(unread)?, &tz::TimeZone::UTC)
    }
);
