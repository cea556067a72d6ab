//! Text as values.

mod column;
mod convert;
mod date;
mod kernels;
mod number;
mod parser;
mod reading;
mod shared;
mod talend;
#[cfg(test)]
mod tests;
mod usual;

pub use convert::{Convert, ConvertColumn};
pub use parser::{Parser, ReadOptions, Spelling, quoted};
pub use shared::{SharedText, Span, TextBuffer};
