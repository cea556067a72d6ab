//! A cell's value, in the type of its column.

use rowmill_sdk::{Decimal, JobInfo, prelude::*};
use rowmill_sdk_text::{Convert, Formatter, Parser, ReadOptions, Spelling, WriteOptions};

use super::{
    FileInputExcel,
    cell::{Cell, digits, is_length_of_time, time_of},
};

pub struct CellReader {
    /// For cells of text.
    texts: Parser,
    /// For the digits of a number, which have no separators whatever the job says of text.
    digits: Parser,
    /// For a date in a string column.
    dates: Option<Formatter>,
    nulls: Vec<String>,
    keeps_zeros: bool,
    checks_formulas: bool,
    drops_noise: bool,
    job: JobInfo,
}

impl CellReader {
    pub fn new(
        field: &Field,
        settings: &FileInputExcel,
        dates: Option<Formatter>,
        job: &JobInfo,
    ) -> Result<Self> {
        let options = &settings.text;
        let plain = ReadOptions { thousands_separator: None, decimal_separator: None, ..options.clone() };
        Ok(Self {
            texts: Parser::new(field, options, job)?,
            digits: Parser::new(field, &plain, job)?,
            dates,
            nulls: options.null.clone(),
            keeps_zeros: settings.leading_zeros,
            checks_formulas: settings.check_formulas,
            drops_noise: options.spelling == Spelling::Usual,
            job: job.clone(),
        })
    }

    pub fn read(&self, cell: Option<&Cell>) -> Result<Value> {
        let Some(cell) = cell else { return self.texts.parse("") };
        let field = self.texts.field();
        let refuse = |error: Error| Err(error.in_column(&field.name));
        match (cell, field.kind) {
            (Cell::Text(text), _) => self.texts.parse(text),
            (Cell::Uncalculated(_), _) if self.checks_formulas => refuse(
                error!("the cell holds a formula with no saved result, as it was never calculated")
                    .help("open the workbook in a spreadsheet, have it calculated, and save it"),
            ),
            (Cell::Uncalculated(stand_in), _) => self.read(stand_in.as_deref()),
            (Cell::Error(error), _) if !self.nulls.iter().any(|null| **null == **error) => {
                refuse(error!("the cell holds {error}"))
            }
            (Cell::Number(_) | Cell::Padded(..), Type::Date | Type::DateTime | Type::Instant)
                if field.pattern.is_none() =>
            {
                refuse(error!("{} is a number, and its cell is not formatted as a date", cell.text()))
            }
            // A pattern such as `ddMMyyyy` needs the zeros as a string does.
            (&Cell::Padded(number, zeros), kind)
                if self.keeps_zeros && (kind == Type::String || kind.is_temporal()) =>
            {
                let sign = if number < 0.0 { "-" } else { "" };
                self.digits.parse(&format!("{sign}{}{}", "0".repeat(zeros.into()), digits(number.abs())))
            }
            (&(Cell::Number(number) | Cell::Padded(number, _)), _) => self.number(number),
            (Cell::Time(time), kind) if kind.is_number() && is_length_of_time(time) => {
                self.digits.parse(&digits(time.as_f64()))
            }
            (Cell::Time(time), kind) if kind != Type::String => match time_of(time) {
                Some(time) => Value::DateTime(time).convert(field, &self.job),
                None => {
                    refuse(error!("the cell's date, day {} of the workbook, does not exist", time.as_f64()))
                }
            },
            (Cell::Time(time), _) if let Some((dates, time)) = self.dates.as_ref().zip(time_of(time)) => {
                self.texts.parse(&dates.text(&Value::DateTime(time)))
            }
            (Cell::IsoDate(text), kind) if kind.is_temporal() => {
                Value::from(&**text).convert(&Field::new(&field.name, kind), &self.job)
            }
            _ => self.digits.parse(&cell.text()),
        }
    }

    fn number(&self, number: f64) -> Result<Value> {
        let kind = self.digits.field().kind;
        let small = number as i32;
        let is_small = f64::from(small) == number;
        match kind {
            Type::Double if self.nulls.is_empty() => return Ok(number.into()),
            Type::Int if is_small && self.nulls.is_empty() => return Ok(small.into()),
            Type::Long if is_small && self.nulls.is_empty() => return Ok(i64::from(small).into()),
            Type::Decimal { precision, scale }
                if self.nulls.is_empty()
                    && let Some(unscaled) = as_unscaled(number, precision, scale) =>
            {
                return Ok(Decimal::new(unscaled.into(), scale.into()).into());
            }
            _ => {}
        }
        let text = digits(number);
        let is_suspect = self.drops_noise && text.len() > FEWEST_NOISY_DIGITS;
        match is_suspect.then(|| without_noise(number, kind)).flatten() {
            Some(meant) => self.digits.parse(&digits(meant)),
            None => self.digits.parse(&text),
        }
    }
}

/// A number as so many of a decimal's last place, if those few digits are its shortest spelling and fit the type.
fn as_unscaled(number: f64, precision: u8, scale: u8) -> Option<i64> {
    /// No two numbers of so few digits are one double, and none of them can be taken for noise.
    const FEW_DIGITS: u8 = 11;
    let unit = 10i64.checked_pow(scale.into())? as f64;
    let unscaled = (number * unit).round();
    let fits = unscaled.abs() < 10i64.pow(precision.min(FEW_DIGITS).into()) as f64;
    (fits && unscaled / unit == number).then_some(unscaled as i64)
}

/// A program that saves 15 digits may leave out a few zeros at their end.
const FEWEST_NOISY_DIGITS: usize = 13;

/// The short number that a calculation has missed by a hair, as `100.1 - 100` gives 0.0999999999999943.
/// A subtraction moves a double's noise ahead of the 15th digit.
fn without_noise(number: f64, kind: Type) -> Option<f64> {
    /// How near it must be, in units of the last decimal place.
    const HAIR: f64 = 1e-6;
    /// The places of a column that states none. Amounts of money have no more.
    const USUAL_PLACES: u8 = 4;
    let significant =
        format!("{number:e}").bytes().take_while(|&byte| byte != b'e').filter(u8::is_ascii_digit).count();
    let (places, is_stated) = match kind {
        Type::Decimal { scale, .. } => (scale, true),
        Type::Byte | Type::Short | Type::Int | Type::Long => (0, true),
        _ => (USUAL_PLACES, false),
    };
    let scale = 10f64.powi(places.into());
    let meant = (number * scale).round() / scale;
    let miss = (number - meant).abs();
    // A column that could hold all the digits loses only those that can't have been typed, and no tiny number.
    let is_noise = match is_stated {
        true => significant >= FEWEST_NOISY_DIGITS,
        false => significant > 15 && miss < number.abs() * 1e-9,
    };
    (is_noise && miss * scale < HAIR && number.abs() * scale < 1e15).then_some(meant)
}

pub fn date_formatter(pattern: &str, job: &JobInfo) -> Result<Formatter> {
    let mut field = Field::new("", Type::DateTime);
    field.pattern = Some(pattern.into());
    Formatter::new(&field, &WriteOptions::default(), job)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_decimal_is_what_its_digits_give() -> Result<()> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut taken = 0;
        for _ in 0..20_000 {
            let precision = random.u8(1..=24);
            let scale = random.u8(..=precision);
            let limit = 10i64.pow(random.u32(..14));
            let number: f64 = format!("{}e-{}", random.i64(-limit..limit), random.u8(..12)).parse()?;
            let Some(unscaled) = as_unscaled(number, precision, scale) else { continue };
            let field = Field::new("", Type::Decimal { precision, scale });
            let plain =
                Parser::new(&field, &ReadOptions::default(), &JobInfo::default())?.parse(&digits(number))?;
            assert_eq!(
                Value::from(Decimal::new(unscaled.into(), scale.into())).to_string(),
                plain.to_string()
            );
            assert!(without_noise(number, field.kind).is_none());
            taken += 1;
        }
        assert!(taken > 2000);
        Ok(())
    }
}
