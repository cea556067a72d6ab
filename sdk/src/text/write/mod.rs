//! Values as text.

use std::fmt;

use crate::Value;

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Null => Ok(()),
            Self::String(text) => formatter.write_str(text),
            Self::Decimal(number) => number.fmt(formatter),
            other => write!(formatter, "{other:?}"),
        }
    }
}
