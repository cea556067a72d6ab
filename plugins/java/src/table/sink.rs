//! Collecting a function's results for many rows.

use rowmill_sdk::{
    Column, Type,
    arrow_array::{Array, ArrowPrimitiveType, BooleanArray, PrimitiveArray},
    arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer},
};

use super::{Fault, reader::Number};
use crate::{run::Vector, types::Ty, value::Val};

/// The positions at which a call failed, each with its cause.
pub type Faults = Vec<(usize, Fault)>;

pub trait Sink {
    fn new(rows: usize) -> Self;
    fn push_null(&mut self);
    fn finish(self, ty: Ty) -> Vector;
}

/// The column loop. `push` adds one row's value, or fails and adds nothing.
#[inline(always)]
pub fn fill<S: Sink>(
    rows: usize,
    ty: Ty,
    faults: &mut Faults,
    mut push: impl FnMut(usize, &mut S) -> Result<(), Fault>,
) -> Vector {
    let mut sink = S::new(rows);
    for row in 0..rows {
        if let Err(fault) = push(row, &mut sink) {
            std::hint::cold_path();
            faults.push((row, fault));
            sink.push_null();
        }
    }
    sink.finish(ty)
}

fn column(kind: Type, array: impl Array + 'static) -> Vector {
    Vector::Column(Column::new(kind, array).expect("a sink has the layout of its type"))
}

/// Values, and the positions of those that stand for null.
pub struct Plain<T> {
    pub values: Vec<T>,
    nulls: Vec<usize>,
}

impl<T: Default> Plain<T> {
    pub(super) fn with_capacity(rows: usize) -> Self {
        Self { values: Vec::with_capacity(rows), nulls: Vec::new() }
    }

    #[inline]
    pub(super) fn add_null(&mut self) {
        self.nulls.push(self.values.len());
        self.values.push(T::default());
    }

    #[inline]
    pub(super) fn map<U>(self, change: impl FnMut(T) -> U) -> Plain<U> {
        Plain { values: self.values.into_iter().map(change).collect(), nulls: self.nulls }
    }

    pub(super) fn validity(&self) -> Option<NullBuffer> {
        (!self.nulls.is_empty()).then(|| {
            let mut valid = BooleanBufferBuilder::new(self.values.len());
            valid.append_n(self.values.len(), true);
            self.nulls.iter().for_each(|&row| valid.set_bit(row, false));
            valid.finish().into()
        })
    }
}

pub struct NumberSink<T: Number>(pub Plain<<T::Arrow as ArrowPrimitiveType>::Native>);

impl<T: Number> Sink for NumberSink<T> {
    fn new(rows: usize) -> Self {
        Self(Plain::with_capacity(rows))
    }

    #[inline]
    fn push_null(&mut self) {
        self.0.add_null();
    }

    fn finish(self, ty: Ty) -> Vector {
        let (kind, nulls) = (ty.column().expect("a number has a column type"), self.0.validity());
        column(
            kind,
            PrimitiveArray::<T::Arrow>::new(self.0.values.into(), nulls).with_data_type(kind.arrow()),
        )
    }
}

impl Sink for Plain<bool> {
    fn new(rows: usize) -> Self {
        Self::with_capacity(rows)
    }

    fn push_null(&mut self) {
        self.add_null();
    }

    fn finish(self, _ty: Ty) -> Vector {
        let bits = BooleanBuffer::collect_bool(self.values.len(), |row| self.values[row]);
        column(Type::Boolean, BooleanArray::new(bits, self.validity()))
    }
}

impl Sink for Vec<Val> {
    fn new(rows: usize) -> Self {
        Self::with_capacity(rows)
    }

    fn push_null(&mut self) {
        self.push(Val::NULL);
    }

    fn finish(self, ty: Ty) -> Vector {
        Vector::from_values(ty, self)
    }
}
