//! The Rust types that a function's parameters may have.

use rowmill_sdk::{Date, DateTime, Decimal};

use super::{
    Effect, Fault, Parameter,
    reader::{Booleans, Buffer, Numbers, Objects, Reader, Rest, Texts, Values},
};
use crate::{
    heap::{Contents, Reading},
    run::JavaDate,
    run::{Env, Vector, Zone},
    types::Ty,
    value::{Char, Class, Val},
};

/// What is left of one call's arguments.
pub struct Row<'a> {
    pub arguments: &'a [Val],
    /// The type of the result.
    pub ty: Ty,
    pub env: &'a Env,
    pub buffer: Option<&'a mut String>,
}

/// What is left of a call's arguments for many rows.
pub struct Columns<'v> {
    pub arguments: &'v [Vector],
    pub rows: usize,
    /// The type of the result.
    pub ty: Ty,
    pub env: &'v Env,
}

pub trait Argument<'a>: Sized {
    const PARAMETER: Parameter;
    type Reader<'v>: Reader<'v>;

    fn take(row: &mut Row<'a>) -> Result<Self, Fault>;
    fn read(reader: &'a mut Self::Reader<'_>, row: usize) -> Result<Self, Fault>;
}

/// An argument that Java passes. The checker has seen to its type, so `None` stands for null.
pub trait Passed<'a>: Sized {
    const PASSED: Parameter;
    type Reader<'v>: Reader<'v>;

    fn of(value: &'a Val) -> Option<Self>;
    fn at(reader: &'a mut Self::Reader<'_>, row: usize) -> Option<Self>;
}

impl<'a, T: Passed<'a>> Argument<'a> for T {
    const PARAMETER: Parameter = T::PASSED;
    type Reader<'v> = T::Reader<'v>;

    #[inline(always)]
    fn take(row: &mut Row<'a>) -> Result<Self, Fault> {
        row.arguments.split_off_first().and_then(T::of).ok_or(Fault::Null)
    }

    #[inline(always)]
    fn read(reader: &'a mut Self::Reader<'_>, row: usize) -> Result<Self, Fault> {
        T::at(reader, row).ok_or(Fault::Null)
    }
}

impl<'a, T: Passed<'a>> Passed<'a> for Option<T> {
    const PASSED: Parameter = Parameter { nullable: true, ..T::PASSED };
    type Reader<'v> = T::Reader<'v>;

    #[inline(always)]
    fn of(value: &'a Val) -> Option<Self> {
        Some(T::of(value))
    }

    #[inline(always)]
    fn at(reader: &'a mut Self::Reader<'_>, row: usize) -> Option<Self> {
        Some(T::at(reader, row))
    }
}

const fn required(ty: Ty) -> Parameter {
    Parameter { ty: Some(ty), nullable: false, ..Parameter::HIDDEN }
}

/// The unscaled value of a [`Ty::Fixed`] of up to 18 digits.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Narrow(pub i64);

/// The unscaled value of a larger [`Ty::Fixed`].
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Wide(pub i128);

/// A `byte[]` that the function reads.
pub type Bytes<'a> = Reading<'a, Vec<u8>>;

/// Each line has a Rust type, its Java type, how to find it in a value, and the reader of its columns.
macro_rules! passed {
    ($($rust:ty: $ty:expr, |$value:ident| $found:expr, $reader:ty;)*) => {$(
        impl<'a> Passed<'a> for $rust {
            const PASSED: Parameter = required($ty);
            type Reader<'v> = $reader;

            #[inline(always)]
            fn of($value: &'a Val) -> Option<Self> {
                $found
            }

            #[inline(always)]
            fn at(reader: &'a mut Self::Reader<'_>, row: usize) -> Option<Self> {
                reader.get(row)
            }
        }
    )*};
}

passed! {
    bool: Ty::Boolean, |value| value.if_boolean(), Booleans<'v>;
    i32: Ty::Int, |value| value.if_int(), Numbers<'v, Self>;
    i64: Ty::Long, |value| value.if_long(), Numbers<'v, Self>;
    f32: Ty::Float, |value| value.if_float(), Numbers<'v, Self>;
    f64: Ty::Double, |value| value.if_double(), Numbers<'v, Self>;
    Date: Ty::Day, |value| value.if_day(), Numbers<'v, Self>;
    DateTime: Ty::Date, |value| value.if_date().map(JavaDate::clock), Numbers<'v, Self>;
    JavaDate: Ty::Date, |value| value.if_date(), Numbers<'v, Self>;
    Narrow: Ty::Fixed(18, 0), |value| Some(Narrow(value.as_big_decimal()?.parts()?.0 as i64)), Numbers<'v, Self>;
    Wide: Ty::Fixed(38, 0), |value| Some(Wide(value.as_big_decimal()?.parts()?.0)), Numbers<'v, Self>;
    &'a str: Ty::String, |value| value.as_str(), Texts<'v>;
    i8: Ty::Byte, |value| value.if_byte(), Values<'v>;
    i16: Ty::Short, |value| value.if_short(), Values<'v>;
    Char: Ty::Char, |value| value.if_char(), Values<'v>;
    &'a Decimal: Ty::BigDecimal, |value| value.as_big_decimal(), Values<'v>;
    Bytes<'a>: Ty::Bytes, |value| value.as_bytes().map(Contents::read), Values<'v>;
}

impl<'a> Passed<'a> for &'a Val {
    const PASSED: Parameter = Parameter { nullable: true, ..required(Ty::Object) };
    type Reader<'v> = Values<'v>;

    #[inline(always)]
    fn of(value: &'a Val) -> Option<Self> {
        Some(value)
    }

    fn at(reader: &'a mut Self::Reader<'_>, row: usize) -> Option<Self> {
        reader.get(row)
    }
}

impl<'a, T: Class> Passed<'a> for &'a T {
    const PASSED: Parameter = Parameter { prepare: T::PREPARE, ..required(T::TYPE) };
    type Reader<'v> = Objects<'v, T>;

    #[inline(always)]
    fn of(value: &'a Val) -> Option<Self> {
        value.object()
    }

    #[inline(always)]
    fn at(reader: &'a mut Self::Reader<'_>, row: usize) -> Option<Self> {
        reader.get(row)
    }
}

/// An object that the function changes, and the value that holds it.
pub struct Mut<'a, T>(pub &'a T, pub &'a Val);

impl<T> Clone for Mut<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Mut<'_, T> {}

impl<'a, T: Class> Passed<'a> for Mut<'a, T> {
    const PASSED: Parameter = {
        let class = if let Ty::Class(class, _) = T::TYPE { class } else { "[]" };
        Parameter { effect: Some(Effect::Mutates(class)), ..required(T::TYPE) }
    };
    type Reader<'v> = Values<'v>;

    #[inline(always)]
    fn of(value: &'a Val) -> Option<Self> {
        Some(Self(value.object()?, value))
    }

    fn at(reader: &'a mut Self::Reader<'_>, row: usize) -> Option<Self> {
        reader.get(row)
    }
}

/// A `byte[]` that the function changes.
pub struct MutBytes<'a>(pub &'a Contents<Vec<u8>>);

impl<'a> Passed<'a> for MutBytes<'a> {
    const PASSED: Parameter = Parameter { effect: Some(Effect::Mutates("byte[]")), ..required(Ty::Bytes) };
    type Reader<'v> = Values<'v>;

    #[inline(always)]
    fn of(value: &'a Val) -> Option<Self> {
        value.as_bytes().map(Self)
    }

    fn at(reader: &'a mut Self::Reader<'_>, row: usize) -> Option<Self> {
        reader.get(row)
    }
}

impl<'a> Argument<'a> for &'a [Val] {
    const PARAMETER: Parameter = Parameter { ty: Some(Ty::Object), rest: true, ..Parameter::HIDDEN };
    type Reader<'v> = Rest<'v>;

    #[inline(always)]
    fn take(row: &mut Row<'a>) -> Result<Self, Fault> {
        Ok(row.arguments)
    }

    #[inline]
    fn read(reader: &'a mut Self::Reader<'_>, row: usize) -> Result<Self, Fault> {
        Ok(reader.get(row))
    }
}

impl<'a> Argument<'a> for &'a mut String {
    const PARAMETER: Parameter = Parameter::HIDDEN;
    type Reader<'v> = Buffer;

    #[inline(always)]
    fn take(row: &mut Row<'a>) -> Result<Self, Fault> {
        let buffer = row.buffer.take().expect("a function has one buffer at most");
        buffer.clear();
        Ok(buffer)
    }

    #[inline(always)]
    fn read(reader: &'a mut Self::Reader<'_>, _row: usize) -> Result<Self, Fault> {
        reader.0.clear();
        Ok(&mut reader.0)
    }
}

/// The type that the checker gave the call, for a function that can give any.
pub struct Target(pub Ty);

/// An argument that Java doesn't pass.
macro_rules! hidden {
    ($rust:ty, $effect:expr, |$env:pat_param, $ty:pat_param| $make:expr) => {
        impl<'a> $crate::table::Argument<'a> for $rust {
            const PARAMETER: $crate::table::Parameter =
                $crate::table::Parameter { effect: $effect, ..$crate::table::Parameter::HIDDEN };
            type Reader<'v> = $crate::table::reader::Hidden<'v>;

            #[inline]
            fn take(row: &mut $crate::table::Row<'a>) -> Result<Self, $crate::table::Fault> {
                let ($env, $ty) = (row.env, row.ty);
                Ok($make)
            }

            #[inline]
            fn read(reader: &'a mut Self::Reader<'_>, _row: usize) -> Result<Self, $crate::table::Fault> {
                let ($env, $ty) = (reader.0, reader.1);
                Ok($make)
            }
        }
    };
}
pub(super) use hidden;

hidden!(&'a Zone, None, |env, _| env.zone());
hidden!(Target, None, |_, ty| Target(ty));
