//! A cell's value, in the type of its column.

use std::borrow::Cow;

use calamine::{CellErrorType, Data, ExcelDateTime};
use rowmill_sdk::{Date, DateTime, Decimal, JobInfo, prelude::*};
use rowmill_sdk_text::{Convert, Formatter, Parser, ReadOptions, WriteOptions};

use super::workbook::UNCALCULATED;

pub struct CellReader {
    /// For cells of text.
    texts: Parser,
    /// For the digits of a number, which have no separators whatever the job says of text.
    digits: Parser,
    /// For a date in a string column.
    dates: Option<Formatter>,
    nulls: Vec<String>,
    job: JobInfo,
}

impl CellReader {
    pub fn new(
        field: &Field,
        options: &ReadOptions,
        dates: Option<Formatter>,
        job: &JobInfo,
    ) -> Result<Self> {
        let plain = ReadOptions { thousands_separator: None, decimal_separator: None, ..options.clone() };
        let (texts, digits) = (Parser::new(field, options, job)?, Parser::new(field, &plain, job)?);
        Ok(Self { texts, digits, dates, nulls: options.null.clone(), job: job.clone() })
    }

    pub fn read(&self, cell: &Data) -> Result<Value> {
        let field = self.texts.field();
        let refuse = |error: Error| Err(error.in_column(&field.name));
        match (cell, field.kind) {
            (Data::Empty, _) => self.texts.parse(""),
            (Data::String(text), _) => self.texts.parse(text),
            (Data::Error(error), _) if !self.nulls.contains(&error.to_string()) => {
                let refusal = error!("the cell holds {error}");
                // That is the fault of the program that wrote the file, and holds for all its formulas.
                let is_uncalculated = matches!(error, CellErrorType::Other(text) if text == UNCALCULATED);
                refuse(if is_uncalculated {
                    refusal.help("open the workbook in a spreadsheet, and save it")
                } else {
                    refusal
                })
            }
            (&Data::Float(number), Type::Double) if self.nulls.is_empty() => Ok(number.into()),
            (Data::Float(_) | Data::Int(_), Type::Date | Type::DateTime | Type::Instant)
                if field.pattern.is_none() =>
            {
                refuse(error!("{} is a number, and its cell is not formatted as a date", text_of(cell)))
            }
            (Data::DateTime(time), kind) if kind.is_number() && is_length_of_time(time) => {
                self.digits.parse(&digits(time.as_f64()))
            }
            (Data::DateTime(time), kind) if kind != Type::String => match time_of(time) {
                Some(time) => Value::DateTime(time).convert(field, &self.job),
                None => {
                    refuse(error!("the cell's date, day {} of the workbook, does not exist", time.as_f64()))
                }
            },
            (Data::DateTime(time), _) if let Some((dates, time)) = self.dates.as_ref().zip(time_of(time)) => {
                self.texts.parse(&dates.text(&Value::DateTime(time)))
            }
            (Data::DateTimeIso(text), kind) if kind.is_temporal() => {
                Value::from(text.as_str()).convert(&Field::new(&field.name, kind), &self.job)
            }
            _ => self.digits.parse(&text_of(cell)),
        }
    }
}

pub fn date_formatter(pattern: &str, job: &JobInfo) -> Result<Formatter> {
    let mut field = Field::new("", Type::DateTime);
    field.pattern = Some(pattern.into());
    Formatter::new(&field, &WriteOptions::default(), job)
}

/// What a cell holds, as a string column gets it.
pub fn text_of(cell: &Data) -> Cow<'_, str> {
    match cell {
        Data::String(text) | Data::DateTimeIso(text) | Data::DurationIso(text) => text.into(),
        Data::Float(number) => digits(*number).into(),
        Data::DateTime(time) if is_length_of_time(time) => {
            let millis = (time.as_f64().abs() * 86_400_000.0).round() as u64;
            let (sign, seconds) = (if time.as_f64() < 0.0 { "-" } else { "" }, millis / 1000);
            let fraction =
                if millis.is_multiple_of(1000) { String::new() } else { format!(".{:03}", millis % 1000) };
            format!("{sign}{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
                .into()
        }
        Data::DateTime(serial) => match time_of(serial) {
            Some(time) if time.time_of_day() == 0 => Value::Date(time.date()).to_string().into(),
            Some(time) => Value::DateTime(time).to_string().into(),
            None => digits(serial.as_f64()).into(),
        },
        other => other.to_string().into(),
    }
}

/// A number in plain digits, 15 of them at most. Past those, a spreadsheet's sums hold only the noise
/// of binary fractions, and it never shows them. A whole number keeps all its digits.
fn digits(number: f64) -> String {
    let shortest = number.to_string();
    if shortest.len() <= 16 || number.fract() == 0.0 {
        return shortest;
    }
    let rounded = format!("{number:.14e}").parse::<Decimal>().map_or(shortest, |rounded| rounded.to_string());
    if rounded.contains('.') { rounded.trim_end_matches('0').trim_end_matches('.').into() } else { rounded }
}

/// Whether it is a duration, or a time of day with no day.
fn is_length_of_time(time: &ExcelDateTime) -> bool {
    time.is_duration() || time.as_f64() < 1.0
}

fn time_of(serial: &ExcelDateTime) -> Option<DateTime> {
    /// The day after 9999-12-31.
    const END: f64 = 2_958_466.0;
    let (year, month, day, hour, minute, second, millis) = serial.to_ymd_hms_milli();
    let day = match serial.as_f64() {
        // A time with no day is on the day that a pattern with no day gives.
        0.0..1.0 => Date::default(),
        1.0..END => Date::new(year.into(), month.into(), day.into())?,
        _ => return None,
    };
    let seconds = (i64::from(hour) * 60 + i64::from(minute)) * 60 + i64::from(second);
    DateTime::from_micros(day.midnight().0 + seconds * DateTime::SECOND + i64::from(millis) * 1000)
}
