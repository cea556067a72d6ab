//! Seeded columns for property tests. Their values repeat often, and lie near the edges.

use fastrand::Rng;
use rowmill_sdk::{Date, DateTime, Decimal, prelude::*};

const KINDS: [Type; 16] = [
    Type::String,
    Type::Boolean,
    Type::Byte,
    Type::Short,
    Type::Int,
    Type::Long,
    Type::Float,
    Type::Double,
    Type::Decimal { precision: 10, scale: 2 },
    Type::Decimal { precision: 30, scale: 4 },
    Type::BigDecimal,
    Type::Date,
    Type::DateTime,
    Type::Instant,
    Type::Char,
    Type::Bytes,
];

fn text(random: &mut Rng) -> String {
    let length = [0, 1, 2, 7, 11, 12, 13, 31, 40][random.usize(..9)];
    "a".repeat(length) + ["", "\0", "\u{1}", "é"][random.usize(..4)]
}

fn value(random: &mut Rng, kind: Type) -> Value {
    let small = random.i8(-2..3);
    let float = [f64::NAN, f64::NEG_INFINITY, -1.5, -0.0, 0.0, 2.0][random.usize(..6)];
    match kind {
        Type::String => text(random).into(),
        Type::Boolean => random.bool().into(),
        Type::Byte => small.into(),
        Type::Short => i16::from(small).into(),
        Type::Int => i32::from(small).saturating_mul(i32::MAX).into(),
        Type::Long => i64::from(small).saturating_mul(i64::MAX).into(),
        Type::Float => (float as f32).into(),
        Type::Double => float.into(),
        Type::Decimal { .. } | Type::BigDecimal => {
            Decimal::new(i128::from(small) * [1, 10, 11, 100][random.usize(..4)], random.i32(-1..3)).into()
        }
        Type::Date => Date(small.into()).into(),
        Type::DateTime => DateTime(small.into()).into(),
        Type::Instant => rowmill_sdk::Instant(small.into()).into(),
        Type::Char => ['a', 'é', '\0'][random.usize(..3)].into(),
        Type::Bytes => text(random).into_bytes().into(),
    }
}

/// Some rows of up to `most_columns` columns, half of them strings, which start inside their buffers.
pub fn batch(random: &mut Rng, most_columns: usize) -> Batch {
    let rows = random.usize(4..120);
    let columns = (0..random.usize(1..=most_columns)).map(|_| {
        let kind = if random.bool() { Type::String } else { KINDS[random.usize(..KINDS.len())] };
        let has_nulls = random.bool();
        let values = (0..rows).map(|_| (!has_nulls || random.u8(..5) > 0).then(|| value(random, kind)));
        Column::from_values(kind, values).unwrap()
    });
    Batch::new(rows, columns.collect()).unwrap().slice(3, rows - 3)
}

/// The order of two values of one type, written plainly.
pub fn compare(left: &Value, right: &Value) -> std::cmp::Ordering {
    let floats =
        |left: f64, right: f64| left.partial_cmp(&right).unwrap_or(left.is_nan().cmp(&right.is_nan()));
    match (left, right) {
        (Value::Null, _) | (_, Value::Null) => right.is_null().cmp(&left.is_null()),
        (Value::String(left), Value::String(right)) => left.cmp(right),
        (Value::Boolean(left), Value::Boolean(right)) => left.cmp(right),
        (Value::Float(left), Value::Float(right)) => floats((*left).into(), (*right).into()),
        (Value::Double(left), Value::Double(right)) => floats(*left, *right),
        (Value::Decimal(left), Value::Decimal(right)) => left.cmp(right),
        (Value::Date(left), Value::Date(right)) => left.0.cmp(&right.0),
        (Value::DateTime(left), Value::DateTime(right)) => left.0.cmp(&right.0),
        (Value::Instant(left), Value::Instant(right)) => left.0.cmp(&right.0),
        (Value::Char(left), Value::Char(right)) => left.cmp(right),
        (Value::Bytes(left), Value::Bytes(right)) => left.cmp(right),
        _ => left.as_long().cmp(&right.as_long()),
    }
}
