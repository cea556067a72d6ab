//! Making, selecting from and joining arrays, for the Arrow layouts that a column can have.
//!
//! Arrow's own `make_array`, `take`, `filter` and `concat` choose among all of Arrow's types at run time,
//! so calling one links megabytes of code for types that Rowmill lacks into every pack.

use std::{marker::PhantomData, sync::Arc};

use arrow_array::{
    Array, ArrayRef, BooleanArray, GenericByteViewArray, PrimitiveArray,
    builder::{BooleanBuilder, GenericByteViewBuilder, PrimitiveBuilder},
    cast::AsArray,
    types::*,
};
use arrow_buffer::NullBuffer;
use arrow_data::ArrayData;
use arrow_schema::DataType;

use super::{Selection, Type};
use crate::boundary::arrays;

/// The operations on arrays of one layout. Each panics if it is given an array of another layout.
pub(super) trait Kernels {
    fn open(&self, data: ArrayData) -> ArrayRef;
    fn nulls(&self, layout: DataType, rows: usize) -> ArrayRef;
    /// `nulls` are those of the selected rows.
    fn select(&self, array: &dyn Array, selection: &Selection, nulls: Option<NullBuffer>) -> ArrayRef;
    /// `rows` is the sum of the lengths of `arrays`.
    fn concat(&self, layout: DataType, arrays: &[&dyn Array], rows: usize) -> ArrayRef;
}

/// The kernels for the layout that [`Type::arrow`] gives.
pub(super) fn of(kind: Type) -> &'static dyn Kernels {
    match kind {
        Type::String | Type::BigDecimal | Type::Char => &Views::<StringViewType>(PhantomData),
        Type::Bytes => &Views::<BinaryViewType>(PhantomData),
        Type::Boolean => &Booleans,
        Type::Byte => &Numbers::<Int8Type>(PhantomData),
        Type::Short => &Numbers::<Int16Type>(PhantomData),
        Type::Int => &Numbers::<Int32Type>(PhantomData),
        Type::Long => &Numbers::<Int64Type>(PhantomData),
        Type::Float => &Numbers::<Float32Type>(PhantomData),
        Type::Double => &Numbers::<Float64Type>(PhantomData),
        Type::Decimal { precision: ..=Type::NARROW_PRECISION, .. } => &Numbers::<Decimal64Type>(PhantomData),
        Type::Decimal { .. } => &Numbers::<Decimal128Type>(PhantomData),
        Type::Date => &Numbers::<Date32Type>(PhantomData),
        Type::DateTime | Type::Instant => &Numbers::<TimestampMicrosecondType>(PhantomData),
    }
}

struct Numbers<T>(PhantomData<T>);

impl<T: ArrowPrimitiveType> Kernels for Numbers<T> {
    fn open(&self, data: ArrayData) -> ArrayRef {
        Arc::new(PrimitiveArray::<T>::from(data))
    }

    fn nulls(&self, layout: DataType, rows: usize) -> ArrayRef {
        Arc::new(PrimitiveArray::<T>::new_null(rows).with_data_type(layout))
    }

    fn select(&self, array: &dyn Array, selection: &Selection, nulls: Option<NullBuffer>) -> ArrayRef {
        let values = selection.values(array.as_primitive::<T>().values());
        Arc::new(PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(array.data_type().clone()))
    }

    fn concat(&self, layout: DataType, arrays: &[&dyn Array], rows: usize) -> ArrayRef {
        let mut builder = PrimitiveBuilder::<T>::with_capacity(rows).with_data_type(layout);
        arrays.iter().for_each(|array| builder.append_array(array.as_primitive()));
        Arc::new(builder.finish())
    }
}

struct Booleans;

impl Kernels for Booleans {
    fn open(&self, data: ArrayData) -> ArrayRef {
        Arc::new(BooleanArray::from(data))
    }

    fn nulls(&self, _layout: DataType, rows: usize) -> ArrayRef {
        Arc::new(BooleanArray::new_null(rows))
    }

    fn select(&self, array: &dyn Array, selection: &Selection, nulls: Option<NullBuffer>) -> ArrayRef {
        Arc::new(BooleanArray::new(selection.bits(array.as_boolean().values()), nulls))
    }

    fn concat(&self, _layout: DataType, arrays: &[&dyn Array], rows: usize) -> ArrayRef {
        let mut builder = BooleanBuilder::with_capacity(rows);
        arrays.iter().for_each(|array| builder.append_array(array.as_boolean()));
        Arc::new(builder.finish())
    }
}

struct Views<T>(PhantomData<T>);

impl<T: ByteViewType> Kernels for Views<T> {
    fn open(&self, data: ArrayData) -> ArrayRef {
        Arc::new(GenericByteViewArray::<T>::from(data))
    }

    fn nulls(&self, _layout: DataType, rows: usize) -> ArrayRef {
        Arc::new(GenericByteViewArray::<T>::new_null(rows))
    }

    fn select(&self, array: &dyn Array, selection: &Selection, nulls: Option<NullBuffer>) -> ArrayRef {
        Arc::new(arrays::select_views(array.as_byte_view::<T>(), selection, nulls))
    }

    fn concat(&self, _layout: DataType, arrays: &[&dyn Array], rows: usize) -> ArrayRef {
        let mut builder = GenericByteViewBuilder::<T>::with_capacity(rows);
        arrays.iter().for_each(|array| builder.append_array(array.as_byte_view()));
        Arc::new(builder.finish())
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::UInt32Array;
    use arrow_buffer::{BooleanBuffer, NullBuffer};
    use fastrand::Rng;

    use crate::{Batch, Column, Date, DateTime, Decimal, Instant, Type, Value};

    /// Makes a value of some type from a small number.
    type Make = fn(u8) -> Value;

    const TYPES: [(Type, Make); 15] = [
        (Type::String, |n| "é".repeat(n.into()).into()),
        (Type::Bytes, |n| vec![n; n.into()].into()),
        (Type::Char, |n| char::from(b'a' + n).into()),
        (Type::BigDecimal, |n| Decimal::new(n.into(), 1).into()),
        (Type::Boolean, |n| (n % 2 == 0).into()),
        (Type::Byte, |n| (n as i8).into()),
        (Type::Short, |n| i16::from(n).into()),
        (Type::Int, |n| i32::from(n).into()),
        (Type::Long, |n| i64::from(n).into()),
        (Type::Float, |n| f32::from(n).into()),
        (Type::Double, |n| f64::from(n).into()),
        (Type::Decimal { precision: 9, scale: 2 }, |n| Decimal::new(n.into(), 2).into()),
        (Type::Decimal { precision: 30, scale: 2 }, |n| Decimal::new(n.into(), 2).into()),
        (Type::Date, |n| Date(n.into()).into()),
        (Type::DateTime, |n| DateTime(n.into()).into()),
    ];

    /// A column that starts within a byte of its bitmaps, and its values.
    fn sample(random: &mut Rng, kind: Type, make: Make) -> (Column, Vec<Value>) {
        let skipped = random.usize(..10);
        let rows = [0, 1, 64, random.usize(..300)][random.usize(..4)];
        let null_share = [0.0, 0.3][random.usize(..2)];
        let values: Vec<_> = (0..skipped + rows)
            .map(|_| if random.f32() < null_share { Value::Null } else { make(random.u8(..20)) })
            .collect();
        let column = Column::from_values(kind, values.clone()).unwrap();
        (column.slice(skipped, rows), values[skipped..].to_vec())
    }

    fn assert_holds(column: &Column, kind: Type, expected: impl IntoIterator<Item = Value>) {
        assert_eq!(*column.array().data_type(), kind.arrow());
        column.array().to_data().validate_full().unwrap();
        assert_eq!(Vec::from_iter(column.values()), Vec::from_iter(expected), "{kind}");
    }

    #[test]
    fn each_kernel_gives_what_a_plain_list_does() {
        let mut random = Rng::with_seed(1);
        let instants: (Type, Make) = (Type::Instant, |n| Instant(n.into()).into());
        for (kind, make) in TYPES.into_iter().chain([instants]).cycle().take(1600) {
            let (column, values) = sample(&mut random, kind, make);
            let rows = values.len();

            let kept_share = [0.0, 0.1, 0.5, 0.97][random.usize(..4)];
            let keep = BooleanBuffer::collect_bool(rows + 3, |_| random.f32() < kept_share).slice(3, rows);
            let filtered = Batch::new(rows, vec![column.clone()]).unwrap().filter(&keep).unwrap();
            assert_holds(filtered.column(0), kind, keep.set_indices().map(|row| values[row].clone()));

            // A null position may hold any number, even one past the end.
            let may_overshoot = rows == 0 || random.bool();
            let end = rows as u32 + if may_overshoot { 5 } else { 0 };
            let positions: Vec<u32> = (0..random.usize(..100)).map(|_| random.u32(..end)).collect();
            let valid: Vec<bool> = positions
                .iter()
                .map(|&row| !may_overshoot || ((row as usize) < rows && random.bool()))
                .collect();
            let positions =
                UInt32Array::new(positions.into(), may_overshoot.then(|| NullBuffer::from(valid)));
            let taken =
                positions.iter().map(|row| row.map_or(Value::Null, |row| values[row as usize].clone()));
            assert_holds(&column.take(&positions).unwrap(), kind, taken);

            let (other, other_values) = sample(&mut random, kind, make);
            let joined = Column::concat(kind, [&column, &Column::nulls(kind, 2), &other]).unwrap();
            assert_holds(&joined, kind, [values, vec![Value::Null; 2], other_values].concat());
        }
    }

    #[test]
    fn a_mask_or_a_part_that_does_not_fit_is_an_error() {
        let longs = Column::nulls(Type::Long, 2);
        assert!(Column::concat(Type::Int, [&longs]).is_err());
        assert!(Batch::new(2, vec![longs]).unwrap().filter(&BooleanBuffer::new_set(3)).is_err());
    }
}
