//! Settings that name columns of the input.

use rowmill_sdk::prelude::*;

/// Where the column `name` is, which must be a string.
pub fn find_string(schema: &Schema, name: &str) -> Result<usize> {
    let position = schema.find(name)?;
    match schema[position].kind {
        Type::String => Ok(position),
        other => Err(error!("`{name}` has the type {other}, where a string is needed")),
    }
}
