//! Text as values.

mod column;
mod convert;
mod date;
mod doubles;
mod kernels;
mod number;
mod parser;
mod reading;
mod shared;
mod talend;
#[cfg(test)]
mod tests;
mod usual;
mod utf8;

pub use convert::{Convert, ConvertColumn};
pub(crate) use date::is_too_fine;
pub use parser::{Parser, ReadOptions, Spelling, TOTAL_HELP, is_total_label, quoted, starts_as_total};
pub use shared::{SharedText, Span, TextBuffer};
