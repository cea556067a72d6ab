//! A value as another type, where nothing is lost.

use rowmill_sdk::{BadRow, Column, Decimal, Field, JobInfo, Occurs, Result, Type, Value, bail, error};

use super::{
    Parser, ReadOptions,
    number::{self, a},
    parser, quoted,
};
use crate::write_instant;

/// Gives [`Value`] its method `convert`.
pub trait Convert: Sized {
    /// The same value in the type of `field`, or an error if some of it would be lost.
    ///
    /// Text is read as a file's would be, and anything may become a string. A decimal or an integer
    /// may become the nearest float. As a decimal, a float is the digits that it prints as. Moments
    /// and times meet on the job's clocks.
    fn convert(self, field: &Field, job: &JobInfo) -> Result<Self>;
}

/// Gives [`Column`] its method `convert`.
pub trait ConvertColumn: Sized {
    /// Each value as [`Convert::convert`] gives it, with the field's `default` in place of null. One
    /// that can't be converted is null, and joins `bad`.
    fn convert(&self, field: &Field, job: &JobInfo, bad: &mut Vec<BadRow>) -> Result<Self>;
}

impl Convert for Value {
    fn convert(self, field: &Field, job: &JobInfo) -> Result<Self> {
        // A field with no name stands for a lone value, such as a setting.
        let named = |error: rowmill_sdk::Error| {
            if field.name.is_empty() { error } else { error.in_column(&field.name) }
        };
        into_type(self, field, job).map_err(named)
    }
}

impl ConvertColumn for Column {
    fn convert(&self, field: &Field, job: &JobInfo, bad: &mut Vec<BadRow>) -> Result<Self> {
        let keeps_nulls = field.nullable && field.default.is_none();
        if self.kind() == field.kind && (keeps_nulls || self.validity().is_none()) {
            return Ok(self.clone());
        }
        let values = self.values().enumerate().map(|(row, value)| {
            let value = if value.is_null() { field.default.clone().unwrap_or(value) } else { value };
            value.convert(field, job).unwrap_or_else(|error| {
                bad.push(BadRow::new(row, error));
                Value::Null
            })
        });
        Self::from_values(field.kind, values)
    }
}

fn into_type(given: Value, field: &Field, job: &JobInfo) -> Result<Value> {
    let kind = field.kind;
    match (given, kind) {
        (Value::Null, _) if field.nullable => Ok(Value::Null),
        (Value::Null, _) => bail!("it is null, but the column has `nullable = false`"),
        (Value::Handle(_), _) => bail!("an object is not {}", a(kind)),
        (value, _) if value.kind() == Some(kind) => Ok(value),
        (Value::Instant(moment), Type::String) => {
            let mut text = Vec::new();
            write_instant(moment, moment.offset(&job.zone()?), &mut text);
            Ok(String::from_utf8(text)?.into())
        }
        (value, Type::String) => Ok(value.to_string().into()),
        (text @ (Value::String(_) | Value::Char(_)), _) => {
            Parser::new(field, &ReadOptions::default(), job)?.parse(&text.to_string())
        }
        (Value::Date(date), Type::DateTime) => Ok(date.midnight().into()),
        (Value::DateTime(time), Type::Date) => parser::day_of(time, &Value::DateTime(time).to_string()),
        (Value::Date(date), Type::Instant) => {
            // Where the clocks change at midnight, a day still has one first moment.
            let zone = job.zone()?;
            match date.midnight().occurs_in(&zone) {
                Occurs::Twice(first, _) | Occurs::Never(first) => Ok(first.into()),
                Occurs::Once(_) => Ok(date.midnight().instant_in(&zone)?.into()),
            }
        }
        (Value::DateTime(time), Type::Instant) => Ok(time.instant_in(&job.zone()?)?.into()),
        (Value::Instant(moment), Type::Date | Type::DateTime) => {
            into_type(Value::DateTime(moment.clock_in(&job.zone()?)?), field, job)
        }
        (Value::Float(number), Type::Double) if !number.is_finite() => Ok(Value::Double(number.into())),
        (Value::Double(number), Type::Float) if !number.is_finite() => Ok(Value::Float(number as f32)),
        (value, _) if kind.is_number() && value.kind().is_some_and(Type::is_number) => {
            into_number(value, kind)
        }
        (value, _) => bail!("{} is not {}", quoted(&value.to_string()), a(kind)),
    }
}

/// Whether a `long` holds just this number.
fn is_long(number: f64) -> bool {
    number.fract() == 0.0 && (i64::MIN as f64..-(i64::MIN as f64)).contains(&number)
}

fn into_number(given: Value, kind: Type) -> Result<Value> {
    let shown = || given.to_string();
    let unfit = || error!("{} does not fit {}", shown(), a(kind));
    match (&given, kind) {
        (&Value::Double(number), Type::Float) => {
            let near = number as f32;
            let is_same = f64::from(near) == number || near.to_string().parse() == Ok(number);
            is_same.then_some(Value::Float(near)).ok_or_else(unfit)
        }
        (&Value::Float(number), Type::Double) => Ok(Value::Double(number.into())),
        (_, Type::Float) => number::finite(&shown()).map(Value::Float).ok_or_else(unfit),
        (_, Type::Double) => number::finite(&shown()).map(Value::Double).ok_or_else(unfit),
        // A large float prints with zeros in place of its last digits.
        (&Value::Float(number), _) if kind.is_integer() && is_long(number.into()) => {
            into_number(Value::Long(number as i64), kind)
        }
        (&Value::Double(number), _) if kind.is_integer() && is_long(number) => {
            into_number(Value::Long(number as i64), kind)
        }
        (Value::Decimal(number), _) => number::fit(number.clone(), kind, shown),
        (_, _) => match given.as_long() {
            Some(whole) => number::fit(Decimal::new(whole.into(), 0), kind, shown),
            None => number::fit(shown().parse().map_err(|_| unfit())?, kind, shown),
        },
    }
}
