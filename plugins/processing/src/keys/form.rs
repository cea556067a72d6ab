//! Bringing key columns to a form in which equal values have equal bytes.

use rowmill_sdk::{
    Decimal, Instant, JobInfo,
    arrow_array::types::{Float32Type, Float64Type},
    jiff::tz::TimeZone,
    prelude::*,
};

use crate::store::cells;

const MICROSECONDS_A_DAY: i64 = 86_400_000_000;

/// How the values of a key column are compared.
#[derive(Clone, Debug)]
pub enum Form {
    /// As they are.
    Plain,
    /// As 64-bit integers, after multiplying by this.
    Scaled(i64),
    /// Moments, as the times that the clocks of this zone show.
    Clocks(TimeZone),
    /// As floats, with one zero and one NaN.
    Float,
    /// As the digits of numbers of any type. A float has the digits that it prints with.
    Digits,
    /// As text in lower case.
    Caseless,
}

impl Form {
    /// The form for comparing values of one type.
    pub fn of(kind: Type) -> Self {
        match kind {
            Type::Float | Type::Double => Self::Float,
            Type::BigDecimal => Self::Digits,
            _ => Self::Plain,
        }
    }

    /// The forms for comparing values of two types, each given with its name for messages.
    pub fn common(
        (stored, left): (&str, Type),
        (sought, right): (&str, Type),
        job: &JobInfo,
    ) -> Result<[Self; 2]> {
        let on_clocks = |kind| -> Result<Self> {
            Ok(match kind {
                Type::Date => Self::Scaled(MICROSECONDS_A_DAY),
                Type::Instant => Self::Clocks(job.zone()?),
                _ => Self::Plain,
            })
        };
        Ok(match (left, right) {
            _ if left == right => [left; 2].map(Self::of),
            (Type::String | Type::Char, Type::String | Type::Char) => [Self::Plain, Self::Plain],
            _ if left.is_temporal() && right.is_temporal() => [on_clocks(left)?, on_clocks(right)?],
            _ if left.is_number() && right.is_number() => {
                Self::scaled(left, right).unwrap_or([Self::Digits, Self::Digits])
            }
            _ => {
                return Err(error!(
                    "the lookup's `{stored}` ({left}) can't be compared with `{sought}` ({right})"
                )
                .help("convert one of them first, with a tConvertType or an expression"));
            }
        })
    }

    /// Brings both to the larger scale, if no value of either type then overflows.
    fn scaled(left: Type, right: Type) -> Option<[Self; 2]> {
        let digits = |kind| match kind {
            Type::Byte | Type::Short | Type::Int => Some((10, 0)),
            Type::Long => Some((19, 0)),
            Type::Decimal { precision: precision @ ..=Type::NARROW_PRECISION, scale } => {
                Some((precision, scale))
            }
            _ => None,
        };
        let (left, right) = (digits(left)?, digits(right)?);
        let form = |(precision, scale): (u8, u8)| {
            let added = left.1.max(right.1) - scale;
            (added == 0 || precision + added <= Type::NARROW_PRECISION)
                .then(|| Self::Scaled(10i64.pow(added.into())))
        };
        Some([form(left)?, form(right)?])
    }

    pub fn apply(&self, column: &Column) -> Result<Column> {
        let nulls = column.validity().cloned();
        match (self, column.kind()) {
            (Self::Plain, _) => Ok(column.clone()),
            (Self::Scaled(factor), _) => {
                let scaled = cells::longs(column).iter().map(|number| number.wrapping_mul(*factor)).collect();
                cells::from_words::<i64>(Type::Long, scaled, nulls)
            }
            (Self::Clocks(zone), _) => column.map_times(Type::DateTime, |micros| {
                Ok(Instant(micros).clock_at(Instant(micros).offset(zone)).0)
            }),
            // Adding zero turns -0.0 into 0.0.
            (Self::Float, Type::Float) => {
                let plain = |number: &f32| if number.is_nan() { f32::NAN } else { number + 0.0 };
                cells::from_words(
                    Type::Float,
                    column.numbers::<Float32Type>().iter().map(plain).collect(),
                    nulls,
                )
            }
            (Self::Float, _) => {
                let plain = |number: &f64| if number.is_nan() { f64::NAN } else { number + 0.0 };
                cells::from_words(
                    Type::Double,
                    column.numbers::<Float64Type>().iter().map(plain).collect(),
                    nulls,
                )
            }
            (Self::Digits, _) => Ok(Column::from_texts(column.values().map(digits))),
            (Self::Caseless, _) => {
                Ok(Column::from_texts(column.texts().iter().map(|text| text.map(str::to_lowercase))))
            }
        }
    }
}

/// A number in plain digits, with no zeros at the end of its fraction.
fn digits(number: Value) -> Option<String> {
    let mut text = match number {
        Value::Float(number) => (number + 0.0).to_string(),
        Value::Double(number) => (number + 0.0).to_string(),
        Value::Decimal(number) => Decimal::to_string(&number),
        other => other.as_long()?.to_string(),
    };
    if text.contains('.') {
        text.truncate(text.trim_end_matches('0').trim_end_matches('.').len());
    }
    Some(text)
}
