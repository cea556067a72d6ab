//! Conversions between types. Null stays null.

use rowmill_sdk::{Date, DateTime, Decimal, Result, Rounding, Value, serde_json};

use crate::{
    exception::{exception, throw},
    objects::Timestamp,
    run::{JavaDate, Zone},
    table::{Target, functions},
    types::Ty,
    value::{Char, Kind, Val, Variant},
};

/// Whether `value` has the type `to` as it is.
#[inline]
pub fn is_already(value: &Val, to: &Ty) -> bool {
    match (to, value.any_object()) {
        (Ty::Class(class, _) | Ty::Own([class, ..], _), Some(object)) => object.is_a(class),
        (Ty::String, None) if value.as_str().is_some() => true,
        _ => Kind::of(to).is_some_and(|kind| value.is(kind)) || has_other_type(value, to),
    }
}

fn has_other_type(value: &Val, to: &Ty) -> bool {
    let innermost = |mut ty: Ty| {
        while let Ty::Array(item) = ty {
            ty = *item;
        }
        ty
    };
    match (value.ty(), *to) {
        (Ty::Null, _) | (_, Ty::Object) => true,
        (from @ Ty::Array(_), to @ Ty::Array(_)) => {
            // The words of one primitive mean nothing as another.
            let (from, to) = (innermost(from), innermost(to));
            from == to || !from.has_primitive() || !to.has_primitive()
        }
        (from, Ty::Class(..) | Ty::Own(..)) => from.is_a(to.class()),
        (from, to) => from == to,
    }
}

/// `value` in the type `to`, or an error if any of it would be lost. A float is the nearest one.
pub fn exactly(value: &Val, to: Ty) -> Result<Val> {
    if is_already(value, &to) {
        return Ok(value.clone());
    }
    if let Some(copy) = crate::jars::copied(value, to) {
        return copy;
    }
    let from = value.ty();
    let converted = match to {
        Ty::Date if let Some(time) = value.as_time() => Some(Val::date(time)),
        _ if let Some(time) = value.as_time().filter(|_| to == Ty::TIMESTAMP) => {
            Some(Val::new_object(Timestamp::from(time)))
        }
        Ty::Day if let Some(time) = value.as_time().map(JavaDate::clock) => {
            if time.time_of_day() != 0 {
                return Err(exception(
                    "ArithmeticException",
                    format!("{} has a time of day, which a date can't hold", value.shown()),
                )
                .help("make the column a `datetime`"));
            }
            Some(Val::day(time.date()))
        }
        _ if from.is_number() && to.is_number() => number(value, to),
        _ => throw!(ClassCastException, "{} has the type {from}, not {to}", value.shown()),
    };
    converted.ok_or_else(|| unfit(value, to))
}

fn number(value: &Val, to: Ty) -> Option<Val> {
    match to {
        Ty::Double => value.as_double().map(Val::double),
        Ty::Float => {
            let (wide, near) = value
                .as_double()
                .map(|wide| (wide, value.as_long().map_or(wide as f32, |whole| whole as f32)))?;
            (near.is_finite() || !wide.is_finite()).then_some(Val::float(near))
        }
        Ty::BigDecimal => value.as_decimal().map(Val::decimal),
        Ty::Fixed(precision, scale) => {
            Some(Val::decimal(Decimal::new(value.as_decimal()?.fit(precision, scale)?, scale.into())))
        }
        _ => integer(value.as_long().or_else(|| value.as_decimal()?.unscaled_at(0)?.try_into().ok())?, to),
    }
}

fn integer(whole: i64, to: Ty) -> Option<Val> {
    match to {
        Ty::Byte => whole.try_into().ok().map(Val::byte),
        Ty::Short => whole.try_into().ok().map(Val::short),
        Ty::Char => u16::try_from(whole).ok().map(|unit| Val::char(Char(unit.into()))),
        Ty::Int => whole.try_into().ok().map(Val::int),
        _ => Some(Val::long(whole)),
    }
}

#[cold]
fn unfit(value: &Val, to: Ty) -> rowmill_sdk::Error {
    let scale = if let Ty::Fixed(_, scale) = to { scale.into() } else { 0 };
    if to.rank() < Ty::Float.rank()
        && value.as_decimal().is_some_and(|own| own.strip_trailing_zeros().scale() > scale)
    {
        return exception(
            "ArithmeticException",
            format!("{} has more decimal places than the type {to}", value.shown()),
        )
        .help(format!("round it, as in `x.setScale({scale}, RoundingMode.HALF_UP)`"));
    }
    exception("ArithmeticException", format!("overflow: {} does not fit the type {to}", value.shown()))
}

functions!(
    /// (Integer) (Object) 7L => 7
    /// (Integer) (Object) "7" => error has the type String, not int
    #[java("operator exactly")]
    fn convert(value: &Val, to: Target) -> Result<Val> {
        exactly(value, to.0)
    }

    /// A cast that narrows a number. It cuts off a fraction, and to `byte` or `char` the upper bits.
    ///
    /// (int) -2.9 => -2
    /// (byte) 200 => -56
    /// (int) 3e10 => error overflow
    #[java("operator cast")]
    pub fn cast(value: &Val, to: Target) -> Result<Val> {
        let whole = match value.variant() {
            Variant::Null => return Ok(Val::NULL),
            _ if to.0 == Ty::Float => return exactly(value, to.0),
            Variant::Decimal(number) => number.with_scale(0, Rounding::Down)?.unscaled_at(0),
            _ => value.as_long().map(i128::from).or_else(|| value.as_double().map(|number| number as i128)),
        };
        let narrowed = whole.and_then(|whole| i64::try_from(whole).ok()).and_then(|whole| match to.0 {
            Ty::Byte => Some(Val::byte(whole as i8)),
            Ty::Char => Some(Val::char(Char((whole as u16).into()))),
            ty => integer(whole, ty),
        });
        narrowed.ok_or_else(|| {
            exception(
                "ArithmeticException",
                format!("overflow: {} does not fit the type {}", value.shown(), to.0),
            )
        })
    }

    /// A cast that never overflows, as in Java: a float stops at the type's limit, and any other number
    /// drops its upper bits.
    #[java("operator truncate")]
    pub fn truncate(value: &Val, to: Target) -> Result<Val> {
        let whole = match value.variant() {
            Variant::Float(_) | Variant::Double(_) if to.0 == Ty::Long => {
                value.as_double().map(|number| number as i64)
            }
            Variant::Float(_) | Variant::Double(_) => value.as_double().map(|number| (number as i32).into()),
            Variant::Decimal(number) => {
                number.with_scale(0, Rounding::Down)?.unscaled_at(0).map(|whole| whole as i64)
            }
            _ => value.as_long(),
        };
        let lower = whole.map(|whole| match to.0 {
            Ty::Long => Val::long(whole),
            Ty::Short => Val::short(whole as i16),
            _ => Val::int(whole as i32),
        });
        cast(lower.as_ref().unwrap_or(value), to)
    }

    /// An object, for a column that has no type of its own.
    #[java("operator text")]
    fn text<'a>(value: &Val, zone: &Zone, out: &'a mut String) -> Result<Option<&'a str>> {
        if value.is_null() { Ok(None) } else { value.write(out, zone).map(|()| Some(out.as_str())) }
    }

    /// An object with its type, if it is a value that a column could hold.
    #[java("operator typed")]
    fn typed<'a>(value: &Val, out: &'a mut String) -> Result<Option<&'a str>> {
        match Value::from(value.clone()) {
            Value::Null | Value::String(_) | Value::Handle(_) => return Ok(None),
            plain => out.push_str(&serde_json::to_string(&plain)?),
        }
        Ok(Some(out.as_str()))
    }

    #[java("operator widen")]
    fn char_to_int(letter: Option<Char>) -> Option<i32> {
        letter.map(|letter| letter.0 as i32)
    }

    #[java("operator widen")]
    fn int_to_long(number: Option<i32>) -> Option<i64> {
        number.map(i64::from)
    }

    #[java("operator widen")]
    fn int_to_float(number: Option<i32>) -> Option<f32> {
        number.map(|number| number as f32)
    }

    #[java("operator widen")]
    fn int_to_double(number: Option<i32>) -> Option<f64> {
        number.map(f64::from)
    }

    #[java("operator widen")]
    fn long_to_double(number: Option<i64>) -> Option<f64> {
        number.map(|number| number as f64)
    }

    #[java("operator widen")]
    fn float_to_double(number: Option<f32>) -> Option<f64> {
        number.map(f64::from)
    }

    #[java("operator widen")]
    fn day_to_date(day: Option<Date>) -> Option<DateTime> {
        day.map(Date::midnight)
    }
);
