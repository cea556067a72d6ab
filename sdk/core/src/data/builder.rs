//! Building a column one value at a time.

use std::sync::Arc;

use arrow_array::{ArrayRef, builder::*};

use super::{Column, Type, Value};
use crate::{Result, bail};

/// Collects [`Value`]s into a [`Column`].
pub struct ColumnBuilder {
    kind: Type,
    values: Values,
}

macro_rules! builders {
    ($($variant:ident($builder:ty)),*) => {
        enum Values {
            $($variant($builder)),*
        }

        impl Values {
            fn push_null(&mut self) {
                match self {
                    $(Self::$variant(builder) => builder.append_null()),*
                }
            }

            fn finish(&mut self) -> ArrayRef {
                match self {
                    $(Self::$variant(builder) => Arc::new(builder.finish())),*
                }
            }
        }
    };
}

builders!(
    Text(StringViewBuilder),
    Boolean(BooleanBuilder),
    Byte(Int8Builder),
    Short(Int16Builder),
    Int(Int32Builder),
    Long(Int64Builder),
    Float(Float32Builder),
    Double(Float64Builder),
    NarrowDecimal(Decimal64Builder),
    WideDecimal(Decimal128Builder),
    Date(Date32Builder),
    Time(TimestampMicrosecondBuilder),
    Bytes(BinaryViewBuilder)
);

impl ColumnBuilder {
    /// An empty column of the type `kind`.
    pub fn new(kind: Type) -> Self {
        let values = match kind {
            Type::String | Type::BigDecimal | Type::Char => Values::Text(StringViewBuilder::with_capacity(0)),
            Type::Boolean => Values::Boolean(BooleanBuilder::with_capacity(0)),
            Type::Byte => Values::Byte(PrimitiveBuilder::with_capacity(0)),
            Type::Short => Values::Short(PrimitiveBuilder::with_capacity(0)),
            Type::Int => Values::Int(PrimitiveBuilder::with_capacity(0)),
            Type::Long => Values::Long(PrimitiveBuilder::with_capacity(0)),
            Type::Float => Values::Float(PrimitiveBuilder::with_capacity(0)),
            Type::Double => Values::Double(PrimitiveBuilder::with_capacity(0)),
            Type::Decimal { precision: ..=Type::NARROW_PRECISION, .. } => {
                Values::NarrowDecimal(PrimitiveBuilder::with_capacity(0).with_data_type(kind.arrow()))
            }
            Type::Decimal { .. } => {
                Values::WideDecimal(PrimitiveBuilder::with_capacity(0).with_data_type(kind.arrow()))
            }
            Type::Date => Values::Date(PrimitiveBuilder::with_capacity(0)),
            Type::DateTime | Type::Instant => {
                Values::Time(PrimitiveBuilder::with_capacity(0).with_data_type(kind.arrow()))
            }
            Type::Bytes => Values::Bytes(BinaryViewBuilder::with_capacity(0)),
        };
        Self { kind, values }
    }

    /// Adds a value, which is null or of the column's type. After an error nothing has been added.
    pub fn push(&mut self, value: &Value) -> Result<()> {
        match (&mut self.values, value, self.kind) {
            (values, Value::Null, _) => values.push_null(),
            (Values::Text(texts), Value::String(text), Type::String) => texts.append_value(text),
            (Values::Text(texts), Value::Char(letter), Type::Char) => {
                texts.append_value(letter.encode_utf8(&mut [0; 4]));
            }
            (Values::Text(texts), Value::Decimal(number), Type::BigDecimal) => {
                texts.append_value(number.to_exact_text());
            }
            (Values::Boolean(values), Value::Boolean(value), _) => values.append_value(*value),
            (Values::Byte(values), Value::Byte(value), _) => values.append_value(*value),
            (Values::Short(values), Value::Short(value), _) => values.append_value(*value),
            (Values::Int(values), Value::Int(value), _) => values.append_value(*value),
            (Values::Long(values), Value::Long(value), _) => values.append_value(*value),
            (Values::Float(values), Value::Float(value), _) => values.append_value(*value),
            (Values::Double(values), Value::Double(value), _) => values.append_value(*value),
            (values, Value::Decimal(number), kind @ Type::Decimal { precision, scale }) => {
                match (values, number.fit(precision, scale)) {
                    (Values::NarrowDecimal(values), Some(unscaled)) => values.append_value(unscaled as i64),
                    (Values::WideDecimal(values), Some(unscaled)) => values.append_value(unscaled),
                    _ => bail!("{number} does not fit a {kind}"),
                }
            }
            (Values::Date(values), Value::Date(date), _) => values.append_value(date.0),
            (Values::Time(values), Value::DateTime(time), Type::DateTime) => values.append_value(time.0),
            (Values::Time(values), Value::Instant(moment), Type::Instant) => values.append_value(moment.0),
            (Values::Bytes(values), Value::Bytes(bytes), _) => values.append_value(bytes),
            (_, value, kind) => match value.kind() {
                Some(other) => bail!("a column of {kind} can't hold a value of {other}"),
                None => bail!("a column of {kind} can't hold an object"),
            },
        }
        Ok(())
    }

    /// Adds a null.
    pub fn push_null(&mut self) {
        self.values.push_null();
    }

    /// The column so far. The builder starts again from empty.
    pub fn finish(&mut self) -> Column {
        Column::unchecked(self.kind, self.values.finish())
    }
}
