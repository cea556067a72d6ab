//! Text as values.

mod column;
mod convert;
mod date;
mod groups;
mod kernels;
mod number;
mod parser;
mod reading;
mod shared;
#[cfg(test)]
mod tests;
mod usual;
mod widths;

pub use groups::{Groups, regex};
pub use parser::{Parser, ReadOptions, Spelling, quoted};
pub use shared::{SharedText, Span, TextBuffer};
pub use widths::{Ruler, Units, WidthOptions, Widths};
