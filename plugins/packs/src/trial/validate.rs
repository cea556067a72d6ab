//! The full check of a column, which is too slow for the boundary to make.

use rowmill_sdk::arrow_array::Array;
use rowmill_sdk::{Column, Date, DateTime, Field, Instant, Result, Type, Value, bail};

/// Fails unless `column` is valid Arrow data, and each of its values is one that `field` allows.
pub fn validate(column: &Column, field: &Field) -> Result<()> {
    let check = || {
        if column.kind() != field.kind {
            bail!("it holds {}, but is declared as {}", column.kind(), field.kind);
        }
        column.array().to_data().validate_full()?;
        for row in 0..column.len() {
            if column.array().is_null(row) && !field.nullable {
                bail!("it holds null, but is declared not to");
            }
            if column.array().is_valid(row) && !is_in_range(column, row) {
                bail!("it holds a value that is no {}", field.kind);
            }
        }
        Ok(())
    };
    check().map_err(|error| error.in_column(&field.name))
}

fn is_in_range(column: &Column, row: usize) -> bool {
    match (column.kind(), column.value(row)) {
        (Type::Char, _) => column.texts().value(row).chars().count() == 1,
        (Type::Decimal { precision, scale }, Value::Decimal(number)) => {
            number.fit(precision, scale).is_some()
        }
        (_, Value::Date(date)) => (Date::MIN.0..=Date::MAX.0).contains(&date.0),
        (_, Value::DateTime(time)) => DateTime::from_micros(time.0).is_some(),
        (_, Value::Instant(moment)) => Instant::from_micros(moment.0).is_some(),
        (_, value) => !value.is_null(),
    }
}
