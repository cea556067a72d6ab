//! Arrow arrays from a file or from another program, as columns of Rowmill's types.
#![warn(missing_docs)]

use std::{collections::HashMap, sync::Arc};

use arrow_schema::{DataType, TimeUnit};
use rowmill_sdk::{
    Date, DateTime, JobInfo,
    arrow_array::{
        Array, ArrayRef, ArrowPrimitiveType, BinaryViewArray, StringViewArray, UInt32Array, cast::AsArray,
        types::*,
    },
    prelude::*,
};
use rowmill_sdk_text::{Convert, ConvertColumn, Formatter};

const MILLISECONDS_A_DAY: i64 = 86_400_000;

/// `array` as a column of `field`'s type. A value that the type can't hold exactly becomes null, and joins `bad`.
/// `is_uuid` says that the values are UUIDs of 16 bytes.
pub fn convert(
    array: &ArrayRef,
    is_uuid: bool,
    field: &Field,
    job: &JobInfo,
    bad: &mut Vec<BadRow>,
) -> Result<Column> {
    let mut refuse = |row, error: Error| bad.push(BadRow::new(row, error.in_column(&field.name)));
    let column = match field.kind {
        kind if is_uuid && kind != Type::Bytes => uuids_of(array),
        Type::String => texts_of(array, &mut refuse)?,
        _ => column_of(array, &mut refuse)?,
    };
    match (column.kind(), field.kind) {
        (Type::Instant, Type::String) => spell_moments(&column, job)?,
        _ => column,
    }
    .convert(field, job, bad)
}

/// A `decimal` column may hold `1E+3`, which other programs get as `1000`. Any other column stays as it is.
pub fn plain_decimals(column: &Column) -> Result<Column> {
    if column.kind() != Type::BigDecimal {
        return Ok(column.clone());
    }
    Ok(Column::from_texts(
        column.values().map(|value| (!value.is_null()).then(|| Formatter::default().text(&value))),
    ))
}

/// The type that holds the values of an array, if there is one.
pub fn kind_of(layout: &DataType) -> Option<Type> {
    Some(match *layout {
        DataType::Boolean => Type::Boolean,
        DataType::Int8 => Type::Byte,
        DataType::Int16 | DataType::UInt8 => Type::Short,
        DataType::Int32 | DataType::UInt16 => Type::Int,
        DataType::Int64 | DataType::UInt32 => Type::Long,
        DataType::UInt64 => Type::Decimal { precision: 20, scale: 0 },
        DataType::Float16 | DataType::Float32 => Type::Float,
        DataType::Float64 => Type::Double,
        DataType::Decimal32(precision, scale @ 0..)
        | DataType::Decimal64(precision, scale @ 0..)
        | DataType::Decimal128(precision, scale @ 0..)
            if scale as u8 <= precision =>
        {
            Type::Decimal { precision, scale: scale as u8 }
        }
        DataType::Date32 | DataType::Date64 => Type::Date,
        DataType::Timestamp(_, None) => Type::DateTime,
        DataType::Timestamp(_, Some(_)) => Type::Instant,
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => Type::String,
        DataType::Null | DataType::Time32(_) | DataType::Time64(_) => Type::String,
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView | DataType::FixedSizeBinary(_) => {
            Type::Bytes
        }
        DataType::Dictionary(_, ref values) => return kind_of(values),
        _ => return None,
    })
}

/// `array` as a column of the type that [`kind_of`] gives. A value that it can't hold joins `bad`.
fn column_of(array: &ArrayRef, mut bad: &mut dyn FnMut(usize, Error)) -> Result<Column> {
    let Some(kind) = kind_of(array.data_type()) else { bail!("it has a type that can't be read") };
    let array: ArrayRef = match array.data_type() {
        DataType::Null => return Ok(Column::nulls(kind, array.len())),
        DataType::Dictionary(..) => return looked_up(array, kind, bad),
        DataType::Utf8 => Arc::new(StringViewArray::from(array.as_string::<i32>())),
        DataType::LargeUtf8 => Arc::new(StringViewArray::from(array.as_string::<i64>())),
        DataType::Binary => Arc::new(BinaryViewArray::from(array.as_binary::<i32>())),
        DataType::LargeBinary => Arc::new(BinaryViewArray::from(array.as_binary::<i64>())),
        DataType::UInt8 => map::<UInt8Type, Int16Type>(array, kind, Into::into),
        DataType::UInt16 => map::<UInt16Type, Int32Type>(array, kind, Into::into),
        DataType::UInt32 => map::<UInt32Type, Int64Type>(array, kind, Into::into),
        DataType::UInt64 => map::<UInt64Type, Decimal128Type>(array, kind, Into::into),
        DataType::Float16 => map::<Float16Type, Float32Type>(array, kind, Into::into),
        DataType::Decimal32(..) => map::<Decimal32Type, Decimal64Type>(array, kind, Into::into),
        DataType::Decimal128(..=Type::NARROW_PRECISION, _) => {
            map::<Decimal128Type, Decimal64Type>(array, kind, |unscaled| unscaled as i64)
        }
        DataType::FixedSizeBinary(_) => Arc::new(BinaryViewArray::from_iter(array.as_fixed_size_binary())),
        DataType::Date32 => checked::<Date32Type, Date32Type>(array, kind, &mut bad, |days| day(days.into())),
        DataType::Date64 => checked::<Date64Type, Date32Type>(array, kind, &mut bad, |millis| {
            if millis % MILLISECONDS_A_DAY == 0 { day(millis / MILLISECONDS_A_DAY) } else { Err(HAS_TIME) }
        }),
        DataType::Timestamp(unit, _) => {
            let in_range = |micros: Option<i64>| {
                micros.and_then(DateTime::from_micros).map(|time| time.0).ok_or(OUT_OF_RANGE)
            };
            type Micros = TimestampMicrosecondType;
            match unit {
                TimeUnit::Second => checked::<TimestampSecondType, Micros>(array, kind, &mut bad, |it| {
                    in_range(it.checked_mul(DateTime::SECOND))
                }),
                TimeUnit::Millisecond => {
                    checked::<TimestampMillisecondType, Micros>(array, kind, &mut bad, |it| {
                        in_range(it.checked_mul(1000))
                    })
                }
                TimeUnit::Microsecond => {
                    checked::<Micros, Micros>(array, kind, &mut bad, |it| in_range(Some(it)))
                }
                TimeUnit::Nanosecond => {
                    checked::<TimestampNanosecondType, Micros>(array, kind, &mut bad, |it| {
                        if it % 1000 == 0 { in_range(Some(it / 1000)) } else { Err(TOO_FINE) }
                    })
                }
            }
        }
        DataType::Time32(TimeUnit::Second) => return Ok(clocks::<Time32SecondType>(array, 1_000_000_000)),
        DataType::Time32(_) => return Ok(clocks::<Time32MillisecondType>(array, 1_000_000)),
        DataType::Time64(TimeUnit::Nanosecond) => return Ok(clocks::<Time64NanosecondType>(array, 1)),
        DataType::Time64(_) => return Ok(clocks::<Time64MicrosecondType>(array, 1000)),
        _ => array.clone(),
    };
    Column::from_array(kind, array)
}

/// The values that a dictionary's keys stand for. A bad one counts against each row that has it.
fn looked_up(array: &ArrayRef, kind: Type, bad: &mut dyn FnMut(usize, Error)) -> Result<Column> {
    let dictionary = array.as_any_dictionary();
    if dictionary.values().is_empty() {
        return Ok(Column::nulls(kind, array.len()));
    }
    let mut faults = HashMap::new();
    let values = column_of(dictionary.values(), &mut |key, error| drop(faults.insert(key, error)))?;
    let keys = dictionary.normalized_keys();
    for (row, key) in keys.iter().enumerate().filter(|&(row, _)| array.is_valid(row)) {
        faults.get(key).into_iter().for_each(|error| bad(row, error.clone()));
    }
    let keys = keys.into_iter().map(u32::try_from).collect::<Result<Vec<_>, _>>()?;
    values.take(&UInt32Array::new(keys.into(), array.nulls().cloned()))
}

/// As [`column_of`], for a string column. Bytes that are no text join `bad`.
fn texts_of(array: &ArrayRef, bad: &mut dyn FnMut(usize, Error)) -> Result<Column> {
    let column = column_of(array, bad)?;
    if column.kind() != Type::Bytes {
        return Ok(column);
    }
    let texts = column.values().enumerate().map(|(row, value)| match value {
        Value::Bytes(bytes) => str::from_utf8(&bytes).map(Value::from).unwrap_or_else(|_| {
            bad(row, error!("it holds bytes that are not UTF-8 text; make the column `bytes`"));
            Value::Null
        }),
        null => null,
    });
    Column::from_values(Type::String, texts)
}

/// UUIDs of 16 bytes, in their usual spelling.
fn uuids_of(array: &ArrayRef) -> Column {
    Column::from_texts(array.as_fixed_size_binary().iter().map(|bytes| {
        let mut text = format!("{:032x}", u128::from_be_bytes(bytes?.try_into().ok()?));
        [20, 16, 12, 8].into_iter().for_each(|at| text.insert(at, '-'));
        Some(text)
    }))
}

fn spell_moments(moments: &Column, job: &JobInfo) -> Result<Column> {
    let zone = job.zone()?;
    let text = Field::new("", Type::String);
    let spelled = moments.values().map(|value| match value {
        Value::Instant(moment) => moment.unambiguous_in(&zone).convert(&text, job),
        null => Ok(null),
    });
    Column::from_values(Type::String, spelled.collect::<Result<Vec<_>>>()?)
}

fn day(days: i64) -> Result<i32, &'static str> {
    i32::try_from(days).ok().filter(|days| (Date::MIN.0..=Date::MAX.0).contains(days)).ok_or(OUT_OF_RANGE)
}

const HAS_TIME: &str = "it has a time of day, which a date can't hold";
const OUT_OF_RANGE: &str = "it is outside the years 1 to 9999";
const TOO_FINE: &str = "it is finer than the microseconds that a datetime holds";

fn map<From: ArrowPrimitiveType, To: ArrowPrimitiveType>(
    array: &ArrayRef,
    kind: Type,
    convert: impl Fn(From::Native) -> To::Native,
) -> ArrayRef {
    Arc::new(array.as_primitive::<From>().unary::<_, To>(convert).with_data_type(kind.arrow()))
}

/// As [`map`], where a value that can't be converted is bad, and becomes null.
fn checked<From: ArrowPrimitiveType, To: ArrowPrimitiveType>(
    array: &ArrayRef,
    kind: Type,
    bad: &mut impl FnMut(usize, Error),
    convert: impl Fn(From::Native) -> Result<To::Native, &'static str>,
) -> ArrayRef {
    let values = array.as_primitive::<From>();
    let converted = values.try_unary::<_, To, _>(&convert).unwrap_or_else(|_| {
        let each = values.iter().enumerate();
        each.map(|(row, value)| convert(value?).map_err(|cause| bad(row, Error::new(cause))).ok()).collect()
    });
    Arc::new(converted.with_data_type(kind.arrow()))
}

/// Times of day, which no type of ours holds, as `HH:mm:ss` and any fraction.
fn clocks<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &ArrayRef, nanoseconds: i64) -> Column {
    Column::from_texts(array.as_primitive::<T>().iter().map(|time| {
        let nanos = time?.into().saturating_mul(nanoseconds);
        let (seconds, fraction) = (nanos / 1_000_000_000, format!(".{:09}", nanos % 1_000_000_000));
        let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
        Some(format!("{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60))
    }))
}
