//! How one column is spelled, given its pattern and the writer's number separators.

use arrow_array::Array;
use jiff::tz::TimeZone;
use rowmill_sdk::{
    Column, Field, JobInfo, Result, Type, Value, error, settings,
    spelling::{write_instant, write_value},
};

use crate::DatePattern;

/// The settings that writers of text share.
#[settings]
#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    /// What groups the digits of numbers in threes. By default nothing does.
    pub thousands_separator: Option<String>,
    /// What comes before the fraction of a number. By default it is `.`, or `,` if `.` groups thousands.
    pub decimal_separator: Option<String>,
}

impl WriteOptions {
    fn separators(&self) -> Result<Separators> {
        let thousands = self.thousands_separator.clone().unwrap_or_default();
        let usual = if thousands == "." { "," } else { "." };
        let point = self.decimal_separator.clone().unwrap_or_else(|| usual.into());
        let confuses = |text: &str| text.contains(|letter: char| letter.is_ascii_digit() || letter == '-');
        if confuses(&thousands) {
            return Err(error!("{thousands:?} can't group thousands").at(["thousands_separator"]));
        }
        if point.is_empty() || confuses(&point) || point == thousands {
            return Err(error!("{point:?} can't mark the fraction of a number")
                .help("use `.` or `,`, and something else as the `thousands_separator`")
                .at(["decimal_separator"]));
        }
        Ok(Separators { thousands, point })
    }
}

/// Spells the values of one column, as UTF-8. Null is nothing.
#[derive(Clone, Debug, Default)]
pub struct Formatter(#[doc(hidden)] pub Style);

#[doc(hidden)]
#[derive(Clone, Debug, Default)]
pub enum Style {
    #[default]
    Plain,
    Pattern(DatePattern),
    /// A moment on the clocks of this zone, with their offset.
    Zoned(TimeZone),
    Separated(Separators),
    /// A float with all its digits.
    Expanded,
}

#[derive(Clone, Debug)]
pub struct Separators {
    pub thousands: String,
    pub point: String,
}

impl Formatter {
    /// The formatter of `field`. Moments, and a pattern that shows a zone, are in the job's zone.
    pub fn new(field: &Field, options: &WriteOptions, job: &JobInfo) -> Result<Self> {
        let separators = options.separators()?;
        let is_usual =
            separators.thousands.is_empty() && (separators.point == "." || field.kind.is_integer());
        Ok(Self(match &field.pattern {
            Some(pattern) if field.kind.is_temporal() => {
                let pattern =
                    DatePattern::new(pattern).and_then(|pattern| pattern.for_column(field.kind, job));
                Style::Pattern(pattern.map_err(|error| error.in_column(&field.name))?)
            }
            None if field.kind == Type::Instant => Style::Zoned(job.zone()?),
            _ if field.kind.is_number() && !is_usual => Style::Separated(separators),
            _ => Style::Plain,
        }))
    }

    /// The same, but a float that would have an exponent is written out, as `10000000` or `0.00010`.
    pub fn without_exponents(self, field: &Field) -> Self {
        if self.is_plain() && matches!(field.kind, Type::Float | Type::Double) {
            Self(Style::Expanded)
        } else {
            self
        }
    }

    /// One formatter for each of `fields`.
    pub fn for_each(fields: &[Field], options: &WriteOptions, job: &JobInfo) -> Result<Vec<Self>> {
        fields.iter().map(|field| Self::new(field, options, job)).collect()
    }

    /// Whether values are spelled as they are with no pattern and no separators.
    pub fn is_plain(&self) -> bool {
        matches!(self.0, Style::Plain)
    }

    /// Appends the value in one row of `column`.
    pub fn write(&self, column: &Column, row: usize, out: &mut Vec<u8>) {
        match column.kind() {
            Type::String | Type::Char if column.texts().is_valid(row) => {
                out.extend_from_slice(column.texts().value(row).as_bytes());
            }
            _ => self.write_value(&column.value(row), out),
        }
    }

    /// Appends a value of the column's type.
    pub fn write_value(&self, value: &Value, out: &mut Vec<u8>) {
        match (&self.0, value) {
            (Style::Pattern(pattern), Value::Date(day)) => pattern.write(day.midnight(), out),
            (Style::Pattern(pattern), Value::DateTime(time)) => pattern.write(*time, out),
            (Style::Pattern(pattern), Value::Instant(moment)) => pattern.write_instant(*moment, out),
            (Style::Zoned(zone), Value::Instant(moment)) => write_instant(*moment, moment.offset(zone), out),
            (Style::Separated(separators), _) => {
                let start = out.len();
                write_value(value, out);
                separators.respell(out, start);
            }
            (Style::Expanded, _) => {
                let expanded = Some(value.to_string()).filter(|text| text.contains('E'));
                let expanded = expanded.and_then(|text| text.parse().ok()).map(Value::Decimal);
                write_value(expanded.as_ref().unwrap_or(value), out);
            }
            _ => write_value(value, out),
        }
    }

    /// A value of the column's type, as text.
    pub fn text(&self, value: &Value) -> String {
        let mut text = Vec::new();
        self.write_value(value, &mut text);
        String::from_utf8_lossy(&text).into_owned()
    }
}

impl Separators {
    /// Puts the separators into the plain number that `out` holds from `start` on.
    fn respell(&self, out: &mut Vec<u8>, start: usize) {
        let end = out.len();
        let first_digit = start + usize::from(out.get(start) == Some(&b'-'));
        let point = (first_digit..end).find(|&at| !out[at].is_ascii_digit()).unwrap_or(end);
        for at in start..end {
            if at > first_digit && at < point && (point - at).is_multiple_of(3) {
                out.extend_from_slice(self.thousands.as_bytes());
            }
            match out[at] {
                b'.' => out.extend_from_slice(self.point.as_bytes()),
                byte => out.push(byte),
            }
        }
        out.drain(start..end);
    }
}
