//! The Rust types that a function takes and gives.

use std::borrow::Cow;

use arrow_array::Array;

use crate::{Column, Date, DateTime, Decimal, Error, Instant, Result, Type, Value};

/// What a function can take: `&str`, `bool`, `i8` to `i64`, `f32`, `f64`, `char`, [`Decimal`], [`Date`],
/// [`DateTime`], [`Instant`], `Vec<u8>`, or an `Option` of one.
pub trait Argument<'a>: Sized {
    /// Its type in a job.
    const KIND: Type;

    /// The value in one row, or nothing for a null that it can't hold.
    fn read(column: &'a Column, row: usize) -> Option<Self>;
}

/// One value of a result: any plain [`Argument`], a `String` or a `Cow<str>`.
pub trait ResultValue: Sized {
    /// Its type in a job.
    const KIND: Type;

    /// A column of these values.
    fn collect(values: impl Iterator<Item = Option<Self>>) -> Result<Column>;
}

/// What a function can give: a [`ResultValue`], an `Option` of one, or a `Result` of either.
pub trait Outcome {
    /// The value inside.
    type Value: ResultValue;

    /// The value, null, or what makes the row a bad one.
    fn settle(self) -> Result<Option<Self::Value>>;
}

impl<'a> Argument<'a> for &'a str {
    const KIND: Type = Type::String;

    #[inline]
    fn read(column: &'a Column, row: usize) -> Option<Self> {
        let texts = column.texts();
        texts.is_valid(row).then(|| texts.value(row))
    }
}

impl<'a, T: Argument<'a>> Argument<'a> for Option<T> {
    const KIND: Type = T::KIND;

    fn read(column: &'a Column, row: usize) -> Option<Self> {
        Some(T::read(column, row))
    }
}

macro_rules! texts {
    ($($rust:ty),*) => {$(
        impl ResultValue for $rust {
            const KIND: Type = Type::String;

            fn collect(values: impl Iterator<Item = Option<Self>>) -> Result<Column> {
                Ok(Column::from_texts(values))
            }
        }
    )*};
}

texts!(&str, String, Cow<'_, str>);

macro_rules! values {
    ($($rust:ty => $variant:ident, $kind:ident;)*) => {$(
        impl Argument<'_> for $rust {
            const KIND: Type = Type::$kind;

            #[inline]
            fn read(column: &Column, row: usize) -> Option<Self> {
                match column.value(row) {
                    Value::$variant(value) => Some(value),
                    _ => None,
                }
            }
        }

        impl ResultValue for $rust {
            const KIND: Type = Type::$kind;

            fn collect(values: impl Iterator<Item = Option<Self>>) -> Result<Column> {
                Column::from_values(Type::$kind, values)
            }
        }
    )*};
}

values! {
    bool => Boolean, Boolean;
    i8 => Byte, Byte;
    i16 => Short, Short;
    i32 => Int, Int;
    i64 => Long, Long;
    f32 => Float, Float;
    f64 => Double, Double;
    char => Char, Char;
    Decimal => Decimal, BigDecimal;
    Date => Date, Date;
    DateTime => DateTime, DateTime;
    Instant => Instant, Instant;
    Vec<u8> => Bytes, Bytes;
}

impl<T: ResultValue> Outcome for T {
    type Value = T;

    fn settle(self) -> Result<Option<T>> {
        Ok(Some(self))
    }
}

impl<T: ResultValue> Outcome for Option<T> {
    type Value = T;

    fn settle(self) -> Result<Self> {
        Ok(self)
    }
}

impl<T: Outcome, E: Into<Error>> Outcome for Result<T, E> {
    type Value = T::Value;

    fn settle(self) -> Result<Option<T::Value>> {
        self.map_err(Into::into)?.settle()
    }
}
