//! A value as another type, where nothing is lost.

use super::{
    Parser, ReadOptions,
    number::{self, a},
    parser, quoted,
};
use crate::{Decimal, Field, JobInfo, Occurs, Result, Type, Value, bail, error, text::write_instant};

impl Value {
    /// The same value in the type of `field`, or an error if some of it would be lost.
    ///
    /// Text is read as a file's would be, and anything may become a string. A decimal or an integer
    /// may become the nearest float. As a decimal, a float is the digits that it prints as. Moments
    /// and times meet on the job's clocks.
    pub fn convert(self, field: &Field, job: &JobInfo) -> Result<Self> {
        self.into_type(field, job).map_err(|error| error.in_column(&field.name))
    }

    fn into_type(self, field: &Field, job: &JobInfo) -> Result<Self> {
        let kind = field.kind;
        match (self, kind) {
            (Self::Null, _) if field.nullable => Ok(Self::Null),
            (Self::Null, _) => bail!("it is null, but the column has `nullable = false`"),
            (Self::Handle(_), _) => bail!("an object is not {}", a(kind)),
            (value, _) if value.kind() == Some(kind) => Ok(value),
            (Self::Instant(moment), Type::String) => {
                let mut text = Vec::new();
                write_instant(moment, moment.offset(&job.zone()?), &mut text);
                Ok(String::from_utf8(text)?.into())
            }
            (value, Type::String) => Ok(value.to_string().into()),
            (text @ (Self::String(_) | Self::Char(_)), _) => {
                Parser::new(field, &ReadOptions::default(), job)?.parse(&text.to_string())
            }
            (Self::Date(date), Type::DateTime) => Ok(date.midnight().into()),
            (Self::DateTime(time), Type::Date) => parser::day_of(time, &Self::DateTime(time).to_string()),
            (Self::Date(date), Type::Instant) => {
                // Where the clocks change at midnight, a day still has one first moment.
                let zone = job.zone()?;
                match date.midnight().occurs_in(&zone) {
                    Occurs::Twice(first, _) | Occurs::Never(first) => Ok(first.into()),
                    Occurs::Once(_) => Ok(date.midnight().instant_in(&zone)?.into()),
                }
            }
            (Self::DateTime(time), Type::Instant) => Ok(time.instant_in(&job.zone()?)?.into()),
            (Self::Instant(moment), Type::Date | Type::DateTime) => {
                Self::DateTime(moment.clock_in(&job.zone()?)?).into_type(field, job)
            }
            (Self::Float(number), Type::Double) if !number.is_finite() => Ok(Self::Double(number.into())),
            (Self::Double(number), Type::Float) if !number.is_finite() => Ok(Self::Float(number as f32)),
            (value, _) if kind.is_number() && value.kind().is_some_and(Type::is_number) => {
                value.into_number(kind)
            }
            (value, _) => bail!("{} is not {}", quoted(&value.to_string()), a(kind)),
        }
    }

    fn into_number(self, kind: Type) -> Result<Self> {
        let shown = || self.to_string();
        let unfit = || error!("{} does not fit {}", shown(), a(kind));
        match (&self, kind) {
            (&Self::Double(number), Type::Float) => {
                let near = number as f32;
                let is_same = f64::from(near) == number || near.to_string().parse() == Ok(number);
                is_same.then_some(Self::Float(near)).ok_or_else(unfit)
            }
            (&Self::Float(number), Type::Double) => Ok(Self::Double(number.into())),
            (_, Type::Float) => number::finite(&shown()).map(Self::Float).ok_or_else(unfit),
            (_, Type::Double) => number::finite(&shown()).map(Self::Double).ok_or_else(unfit),
            (Self::Decimal(number), _) => number::fit(number.clone(), kind, shown),
            (_, _) => match self.as_long() {
                Some(whole) => number::fit(Decimal::new(whole.into(), 0), kind, shown),
                None => number::fit(shown().parse().map_err(|_| unfit())?, kind, shown),
            },
        }
    }
}
