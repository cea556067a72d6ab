//! Keeping a spreadsheet from running text as a formula.

use std::borrow::Cow;

use arrow_array::cast::AsArray;
use rowmill_sdk::{Batch, Column, Type};

/// `text`, after an apostrophe if a spreadsheet would take it for a formula.
pub fn guard_formula(text: &str) -> Cow<'_, str> {
    if is_formula(text.as_bytes()) { format!("'{text}").into() } else { text.into() }
}

fn is_formula(text: &[u8]) -> bool {
    match text {
        [b'=' | b'@', _, ..] => true,
        [b'+' | b'-', rest @ ..] => !is_unsigned_number(rest),
        // Some spreadsheets pass over these at the start of a field.
        [b'\t' | b'\r' | b'\n', ..] => is_formula(text.trim_ascii_start()),
        _ => false,
    }
}

/// A file that is read with no schema has its numbers as text, and they must stay numbers.
fn is_unsigned_number(text: &[u8]) -> bool {
    let is_digits = |part: &[u8]| part.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b','));
    match text.iter().position(|byte| matches!(byte, b'e' | b'E')).map(|at| text.split_at(at)) {
        Some((digits @ [_, ..], [_, b'+' | b'-', exponent @ ..] | [_, exponent @ ..])) => {
            is_digits(digits) && is_digits(exponent)
        }
        _ => is_digits(text),
    }
}

/// `rows` with each formula guarded, if they have any.
pub(super) fn guard_rows(rows: &Batch) -> Option<Batch> {
    let guarded: Vec<_> = rows.columns().iter().map(guard_column).collect();
    guarded.iter().any(Option::is_some).then_some(())?;
    let columns =
        guarded.into_iter().zip(rows.columns()).map(|(new, old)| new.unwrap_or_else(|| old.clone()));
    Batch::new(rows.len(), columns.collect()).ok()
}

fn guard_column(column: &Column) -> Option<Column> {
    match column.kind() {
        Type::String if column.texts().bytes_iter().any(is_formula) => {
            Some(Column::from_texts(column.texts().iter().map(|text| text.map(guard_formula))))
        }
        Type::Bytes if column.array().as_binary_view().bytes_iter().any(is_formula) => {
            let guard = |bytes| guard_formula(&String::from_utf8_lossy(bytes)).into_owned();
            Some(Column::from_texts(column.array().as_binary_view().iter().map(|bytes| bytes.map(guard))))
        }
        _ => None,
    }
}
