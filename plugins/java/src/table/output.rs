//! The Rust types that a function's result may have.

use std::borrow::Cow;

use rowmill_sdk::{Date, DateTime, Decimal};

use super::{
    Fault, Narrow, Wide,
    argument::Passed,
    reader::Number,
    sink::{NumberSink, Plain, Sink, fill},
    text_sink::TextSink,
};
use crate::{
    limits::{check_items, check_text},
    native::Kind,
    objects::Array,
    run::JavaDate,
    run::Vector,
    types::Ty,
    value::{Char, Class, Val},
};

pub trait Output: Sized {
    const TYPE: Ty;
    const NULLABLE: bool = false;
    const FRESH: bool = false;
    type Sink: Sink;

    /// `ty` is the type that the checker gave the call.
    fn into_val(self, ty: Ty) -> Result<Val, Fault>;
    fn add_to(self, sink: &mut Self::Sink) -> Result<(), Fault>;
}

impl<T: Output> Output for Option<T> {
    const TYPE: Ty = T::TYPE;
    const NULLABLE: bool = true;
    const FRESH: bool = T::FRESH;
    type Sink = T::Sink;

    #[inline(always)]
    fn into_val(self, ty: Ty) -> Result<Val, Fault> {
        self.map_or(Ok(Val::NULL), |value| value.into_val(ty))
    }

    #[inline(always)]
    fn add_to(self, sink: &mut T::Sink) -> Result<(), Fault> {
        match self {
            Some(value) => return value.add_to(sink),
            None => sink.push_null(),
        }
        Ok(())
    }
}

impl<T: Output> Output for rowmill_sdk::Result<T> {
    const TYPE: Ty = T::TYPE;
    const NULLABLE: bool = T::NULLABLE;
    const FRESH: bool = T::FRESH;
    type Sink = T::Sink;

    #[inline(always)]
    fn into_val(self, ty: Ty) -> Result<Val, Fault> {
        self?.into_val(ty)
    }

    #[inline(always)]
    fn add_to(self, sink: &mut T::Sink) -> Result<(), Fault> {
        self?.add_to(sink)
    }
}

/// Each line has a Rust type, its Java type, its value, its sink, and how it is added to that.
macro_rules! outputs {
    ($($rust:ty: $java:expr, |$own:pat_param, $ty:pat_param| $value:expr, $sink:ty, $push:expr;)*) => {$(
        impl Output for $rust {
            const TYPE: Ty = $java;
            const NULLABLE: bool = matches!($java, Ty::Object);
            const FRESH: bool = matches!($java, Ty::Bytes);
            type Sink = $sink;

            #[inline(always)]
            fn into_val(self, ty: Ty) -> Result<Val, Fault> {
                let ($own, $ty) = (self, ty);
                Ok($value)
            }

            #[inline(always)]
            fn add_to(self, sink: &mut Self::Sink) -> Result<(), Fault> {
                $push(self, sink)
            }
        }
    )*};
}

outputs! {
    bool: Ty::Boolean, |value, _| Val::boolean(value), Plain<bool>, push_boolean;
    i32: Ty::Int, |number, _| Val::int(number), NumberSink<Self>, push_number;
    i64: Ty::Long, |number, _| Val::long(number), NumberSink<Self>, push_number;
    f32: Ty::Float, |number, _| Val::float(number), NumberSink<Self>, push_number;
    f64: Ty::Double, |number, _| Val::double(number), NumberSink<Self>, push_number;
    Date: Ty::Day, |day, _| Val::day(day), NumberSink<Self>, push_number;
    DateTime: Ty::Date, |time, _| Val::date(time.into()), NumberSink<Self>, push_number;
    JavaDate: Ty::Date, |date, _| Val::date(date), NumberSink<Self>, push_number;
    Narrow: Ty::Fixed(18, 0), |number, ty| fixed(number.0.into(), ty), NumberSink<Self>, push_number;
    Wide: Ty::Fixed(38, 0), |number, ty| fixed(number.0, ty), NumberSink<Self>, push_number;
    &str: Ty::String, |text, _| string(text)?, TextSink, push_text;
    String: Ty::String, |text, _| string(&text)?, TextSink, push_text;
    MadeText: Ty::String, |text, _| text.0, TextSink, push_text;
    Cow<'_, str>: Ty::String, |text, _| string(&text)?, TextSink, push_text;
    (): Ty::Void, |(), _| Val::NULL, Vec<Val>, push_value;
    i8: Ty::Byte, |number, _| Val::byte(number), Vec<Val>, push_value;
    i16: Ty::Short, |number, _| Val::short(number), Vec<Val>, push_value;
    Char: Ty::Char, |letter, _| Val::char(letter), Vec<Val>, push_value;
    Decimal: Ty::BigDecimal, |number, _| Val::decimal(number), Vec<Val>, push_value;
    Vec<u8>: Ty::Bytes, |bytes, _| Val::new_bytes(bytes), Vec<Val>, push_value;
    Val: Ty::Object, |value, _| value, Vec<Val>, push_value;
}

/// A string that is a value already, for a function that can't lend its text.
pub struct MadeText(pub Val);

impl AsRef<str> for MadeText {
    fn as_ref(&self) -> &str {
        self.0.as_str().unwrap_or_default()
    }
}

fn fixed(unscaled: i128, ty: Ty) -> Val {
    Val::decimal(Decimal::new(unscaled, if let Ty::Fixed(_, scale) = ty { scale.into() } else { 0 }))
}

#[inline(always)]
fn string(text: &str) -> Result<Val, Fault> {
    check_text(text.len())?;
    Ok(text.into())
}

#[inline(always)]
fn push_boolean(value: bool, sink: &mut Plain<bool>) -> Result<(), Fault> {
    sink.values.push(value);
    Ok(())
}

#[inline(always)]
fn push_number<T: Number>(number: T, sink: &mut NumberSink<T>) -> Result<(), Fault> {
    sink.0.values.push(number.native());
    Ok(())
}

#[inline(always)]
fn push_text(text: impl AsRef<str>, sink: &mut TextSink) -> Result<(), Fault> {
    sink.push(text.as_ref())
}

#[inline]
fn push_value<T: Output>(value: T, sink: &mut Vec<Val>) -> Result<(), Fault> {
    sink.push(value.into_val(T::TYPE)?);
    Ok(())
}

/// A new object of whatever type the checker has given the call.
pub struct Fresh(pub Val);

impl Output for Fresh {
    const TYPE: Ty = Ty::Object;
    const FRESH: bool = true;
    type Sink = Vec<Val>;

    fn into_val(self, _ty: Ty) -> Result<Val, Fault> {
        Ok(self.0)
    }

    fn add_to(self, sink: &mut Vec<Val>) -> Result<(), Fault> {
        push_value(self, sink)
    }
}

impl<T: Class> Output for T {
    const TYPE: Ty = <T as Class>::TYPE;
    const FRESH: bool = T::MUTABLE;
    type Sink = Vec<Val>;

    #[inline(always)]
    fn into_val(self, _ty: Ty) -> Result<Val, Fault> {
        Ok(Val::new_object(self))
    }

    fn add_to(self, sink: &mut Vec<Val>) -> Result<(), Fault> {
        push_value(self, sink)
    }
}

impl<T: Output> Output for Vec<T> {
    const TYPE: Ty = Ty::Array(&T::TYPE);
    const FRESH: bool = true;
    type Sink = Vec<Val>;

    fn into_val(self, _ty: Ty) -> Result<Val, Fault> {
        check_items(self.len())?;
        if let (Ty::Array(item), false) = (Self::TYPE, T::NULLABLE)
            && const { Kind::of(&T::TYPE).is_some() }
        {
            let values = self.into_iter().map(|value| value.into_val(T::TYPE).unwrap_or_default());
            return Ok(Val::new_object(Array::of_primitives(item, values)));
        }
        let mut items = Vec::with_capacity(self.len());
        for item in self {
            items.push(item.into_val(T::TYPE)?);
        }
        Ok(Val::new_object(Array::new(Self::TYPE, items)))
    }

    fn add_to(self, sink: &mut Vec<Val>) -> Result<(), Fault> {
        push_value(self, sink)
    }
}

impl Vector {
    /// These values, each null or of the type `ty`, in the layout that its readers expect.
    pub fn from_values(ty: Ty, values: Vec<Val>) -> Self {
        fn pack<'a, T: Passed<'a> + Output>(ty: Ty, values: &'a [Val]) -> Vector {
            fill(values.len(), ty, &mut Vec::new(), |row, sink| T::of(&values[row]).add_to(sink))
        }
        match ty {
            Ty::Boolean => pack::<bool>(ty, &values),
            Ty::Int => pack::<i32>(ty, &values),
            Ty::Long => pack::<i64>(ty, &values),
            Ty::Float => pack::<f32>(ty, &values),
            Ty::Double => pack::<f64>(ty, &values),
            Ty::Day => pack::<Date>(ty, &values),
            Ty::Date => pack::<JavaDate>(ty, &values),
            Ty::Fixed(..=18, _) => pack::<Narrow>(ty, &values),
            Ty::Fixed(..) => pack::<Wide>(ty, &values),
            Ty::String => Self::Column(rowmill_sdk::Column::from_texts(values.iter().map(Val::as_str))),
            Ty::Null | Ty::Void => Self::NULL,
            _ => Self::Values(values.into()),
        }
    }
}
