//! Reading one argument for many rows. Each reader looks at its vector's layout once.

use rowmill_sdk::{
    Date, DateTime,
    arrow_array::{Array, ArrowPrimitiveType, StringViewArray, types::*},
    arrow_buffer::{BooleanBuffer, NullBuffer},
};

use super::{Columns, Narrow, Wide, argument::Passed, inline_view};
use crate::{
    run::{Cells, Env, JavaDate, Vector},
    types::Ty,
    value::{Class, Val},
};

pub trait Reader<'v> {
    fn open(columns: &mut Columns<'v>) -> Self;
}

fn next<'v>(columns: &mut Columns<'v>) -> &'v Vector {
    columns.arguments.split_off_first().expect("the checker has counted the arguments")
}

/// A Rust type whose columns are an Arrow array of numbers.
pub trait Number: Copy {
    type Arrow: ArrowPrimitiveType;

    fn wrap(native: <Self::Arrow as ArrowPrimitiveType>::Native) -> Self;
    fn native(self) -> <Self::Arrow as ArrowPrimitiveType>::Native;
    fn of_value(value: &Val) -> Option<Self>;
}

macro_rules! numbers {
    ($($rust:ident $(.$field:tt)?: $arrow:ty, $wrap:expr;)*) => {$(
        impl Number for $rust {
            type Arrow = $arrow;

            #[inline(always)]
            fn wrap(native: <$arrow as ArrowPrimitiveType>::Native) -> Self {
                $wrap(native)
            }

            #[inline(always)]
            fn native(self) -> <$arrow as ArrowPrimitiveType>::Native {
                self$(.$field)?
            }

            fn of_value(value: &Val) -> Option<Self> {
                Self::of(value)
            }
        }
    )*};
}

numbers! {
    i32: Int32Type, Self::from;
    i64: Int64Type, Self::from;
    f32: Float32Type, Self::from;
    f64: Float64Type, Self::from;
    Date.0: Date32Type, Self;
    DateTime.0: TimestampMicrosecondType, |date| JavaDate(date).clock();
    JavaDate.0: TimestampMicrosecondType, Self;
    Narrow.0: Decimal64Type, Self;
    Wide.0: Decimal128Type, Self;
}

/// A constant has no `values`, so the check of the index also tells the two apart.
pub struct Numbers<'v, T: Number> {
    values: &'v [<T::Arrow as ArrowPrimitiveType>::Native],
    nulls: Option<&'v NullBuffer>,
    same: Option<T>,
}

impl<'v, T: Number> Reader<'v> for Numbers<'v, T> {
    fn open(columns: &mut Columns<'v>) -> Self {
        match next(columns) {
            Vector::Column(column) => {
                Self { values: column.numbers::<T::Arrow>(), nulls: column.validity(), same: None }
            }
            other => Self { values: &[], nulls: None, same: T::of_value(other.same()) },
        }
    }
}

impl<T: Number> Numbers<'_, T> {
    #[inline(always)]
    pub fn get(&self, row: usize) -> Option<T> {
        match self.values.get(row) {
            Some(_) if self.nulls.is_some_and(|nulls| nulls.is_null(row)) => None,
            Some(value) => Some(T::wrap(*value)),
            None => self.same,
        }
    }
}

pub struct Booleans<'v> {
    bits: Option<&'v BooleanBuffer>,
    nulls: Option<&'v NullBuffer>,
    same: Option<bool>,
}

impl<'v> Reader<'v> for Booleans<'v> {
    fn open(columns: &mut Columns<'v>) -> Self {
        match next(columns) {
            Vector::Column(column) => {
                Self { bits: Some(column.booleans().values()), nulls: column.validity(), same: None }
            }
            other => Self { bits: None, nulls: None, same: bool::of(other.same()) },
        }
    }
}

impl Booleans<'_> {
    #[inline(always)]
    pub fn get(&self, row: usize) -> Option<bool> {
        self.bits.map_or(self.same, |bits| {
            self.nulls.is_none_or(|nulls| nulls.is_valid(row)).then(|| bits.value(row))
        })
    }
}

pub struct Texts<'v> {
    array: Option<&'v StringViewArray>,
    same: Option<&'v str>,
    same_view: Option<u128>,
}

impl<'v> Reader<'v> for Texts<'v> {
    fn open(columns: &mut Columns<'v>) -> Self {
        Self::new(next(columns))
    }
}

impl<'v> Texts<'v> {
    /// Appends a row's text, or `null`. A short one is copied with its whole view, which needs no call.
    #[inline(always)]
    pub fn append(&self, row: usize, out: &mut Vec<u8>) {
        let view = self.array.map_or(self.same_view, |array| array.is_valid(row).then(|| array.views()[row]));
        match view.filter(|view| *view as u32 <= 12) {
            Some(view) => {
                let end = out.len() + view as u32 as usize;
                out.extend_from_slice(&(view >> 32).to_le_bytes());
                out.truncate(end);
            }
            None => out.extend_from_slice(self.get(row).unwrap_or("null").as_bytes()),
        }
    }

    pub fn new(vector: &'v Vector) -> Self {
        match vector {
            Vector::Column(column) => Self { array: Some(column.texts()), same: None, same_view: None },
            other => {
                let same = other.same().as_str();
                Self { array: None, same, same_view: same.and_then(inline_view) }
            }
        }
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Option<&'v str> {
        match self.array {
            Some(array) if array.is_valid(row) => Some(array.value(row)),
            _ => self.same,
        }
    }
}

pub struct Objects<'v, T> {
    values: &'v [Val],
    same: Option<&'v T>,
}

impl<'v, T: Class> Reader<'v> for Objects<'v, T> {
    fn open(columns: &mut Columns<'v>) -> Self {
        match next(columns) {
            Vector::Values(values) => Self { values, same: None },
            other => Self { values: &[], same: other.same().object() },
        }
    }
}

impl<'v, T: Class> Objects<'v, T> {
    #[inline(always)]
    pub fn get(&self, row: usize) -> Option<&'v T> {
        self.values.get(row).map_or(self.same, Val::object)
    }
}

/// Reads any vector, a value at a time.
pub struct Values<'v> {
    cells: Cells<'v>,
    current: Val,
}

impl<'v> Reader<'v> for Values<'v> {
    fn open(columns: &mut Columns<'v>) -> Self {
        Self { cells: next(columns).cells(), current: Val::NULL }
    }
}

impl Values<'_> {
    #[inline]
    pub fn get<'a, T: Passed<'a>>(&'a mut self, row: usize) -> Option<T> {
        T::of(self.cells.lend(row, &mut self.current))
    }
}

pub struct Rest<'v> {
    cells: Vec<Cells<'v>>,
    current: Vec<Val>,
}

impl<'v> Reader<'v> for Rest<'v> {
    fn open(columns: &mut Columns<'v>) -> Self {
        let cells: Vec<_> = columns.arguments.iter().map(Vector::cells).collect();
        Self { current: vec![Val::NULL; cells.len()], cells }
    }
}

impl Rest<'_> {
    #[inline]
    pub fn get(&mut self, row: usize) -> &[Val] {
        self.current.iter_mut().zip(&self.cells).for_each(|(current, cells)| *current = cells.get(row));
        &self.current
    }
}

pub struct Buffer(pub String);

impl Reader<'_> for Buffer {
    fn open(_columns: &mut Columns) -> Self {
        Self(String::new())
    }
}

pub struct Hidden<'v>(pub &'v Env, pub Ty);

impl<'v> Reader<'v> for Hidden<'v> {
    fn open(columns: &mut Columns<'v>) -> Self {
        Self(columns.env, columns.ty)
    }
}
