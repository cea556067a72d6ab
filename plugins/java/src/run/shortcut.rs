//! The commonest conditions, computed for whole columns with no branch for each row.

use rowmill_sdk::arrow_buffer::BooleanBuffer;

use super::Vector;
use crate::table::{Function, inline_view};

/// What `function` gives, if it is `!` or compares with a short text, and no row is null.
pub fn shortcut(function: &Function, arguments: &[Vector]) -> Option<BooleanBuffer> {
    match (function.names[0], arguments) {
        ("operator !", [Vector::Column(column)]) if column.validity().is_none() => {
            Some(!column.booleans().values())
        }
        (
            "operator ==" | "String.equals",
            [Vector::Column(column), Vector::Same(text)] | [Vector::Same(text), Vector::Column(column)],
        ) if column.validity().is_none() => {
            let (wanted, views) = (inline_view(text.as_str()?)?, column.texts().views());
            Some(BooleanBuffer::collect_bool(views.len(), |row| views[row] == wanted))
        }
        _ => None,
    }
}
