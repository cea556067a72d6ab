//! Values, laid out as a driver takes them.

use rowmill_sdk::prelude::*;

use crate::{
    manager::{C_BINARY, C_DOUBLE, C_FLOAT, C_WCHAR, NULL_DATA},
    types::*,
};

/// Text and bytes that are longer than this have to be bound as a long type.
const SHORT: usize = 2000;

/// One `?`, with a value for each row.
pub struct Parameter {
    pub c_type: i16,
    pub sql_type: i16,
    pub size: usize,
    pub scale: i16,
    /// The room for each value in `bytes`.
    pub width: usize,
    pub bytes: Vec<u8>,
    pub lengths: Vec<isize>,
}

impl Parameter {
    /// All but floats and bytes go as text, which each driver can turn into its exact types.
    pub fn new(kind: Type, values: &[Value]) -> Self {
        let cells: Vec<Option<Vec<u8>>> = values.iter().map(encode).collect();
        let longest = cells.iter().flatten().map(Vec::len).max().unwrap_or(0);
        let letters = (longest / 2).max(1);
        let (c_type, sql_type, size, scale) = match kind {
            Type::Float => (C_FLOAT, REAL, 7, 0),
            Type::Double => (C_DOUBLE, DOUBLE, 15, 0),
            Type::Bytes => {
                (C_BINARY, if longest > SHORT { LONGVARBINARY } else { VARBINARY }, longest.max(1), 0)
            }
            Type::Boolean => (C_WCHAR, BIT, 1, 0),
            Type::Byte | Type::Short | Type::Int => (C_WCHAR, INTEGER, 10, 0),
            // Oracle's driver has no BIGINT.
            Type::Long => (C_WCHAR, DECIMAL, 19, 0),
            Type::Decimal { precision, scale } => (C_WCHAR, DECIMAL, precision.into(), scale.into()),
            Type::BigDecimal => {
                let scales =
                    values.iter().map(|value| if let Value::Decimal(own) = value { own.scale() } else { 0 });
                let scale = scales.max().unwrap_or(0).max(0);
                (C_WCHAR, DECIMAL, (letters + scale as usize).min(letters.max(38)), scale as i16)
            }
            Type::Date => (C_WCHAR, TYPE_DATE, 10, 0),
            Type::DateTime => (C_WCHAR, TYPE_TIMESTAMP, 26, 6),
            Type::String | Type::Char | Type::Instant => {
                (C_WCHAR, if letters > SHORT { WLONGVARCHAR } else { WVARCHAR }, letters, 0)
            }
        };
        // A driver steps through floats by their own size, and may look for a zero after text.
        let width = match kind {
            Type::Float => size_of::<f32>(),
            Type::Double => size_of::<f64>(),
            _ => longest + 2,
        };
        let mut bytes = vec![0; width * cells.len()];
        for (room, cell) in bytes.chunks_mut(width).zip(&cells) {
            cell.iter().for_each(|cell| room[..cell.len()].copy_from_slice(cell));
        }
        let lengths = cells.iter().map(|cell| cell.as_ref().map_or(NULL_DATA, |cell| cell.len() as isize));
        Self { c_type, sql_type, size, scale, width, bytes, lengths: lengths.collect() }
    }
}

fn encode(value: &Value) -> Option<Vec<u8>> {
    let wide = |text: &str| text.encode_utf16().flat_map(u16::to_ne_bytes).collect();
    Some(match value {
        Value::Null => return None,
        Value::Float(number) => number.to_ne_bytes().into(),
        Value::Double(number) => number.to_ne_bytes().into(),
        Value::Bytes(bytes) => bytes.clone(),
        Value::Boolean(truth) => wide(if *truth { "1" } else { "0" }),
        other => wide(&other.to_string()),
    })
}
