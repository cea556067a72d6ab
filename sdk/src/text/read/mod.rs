//! Text as values.

mod column;
mod convert;
mod date;
mod kernels;
mod number;
mod parser;
mod reading;
mod shared;
#[cfg(test)]
mod tests;

pub use parser::{Parser, ReadOptions, quoted};
pub use shared::{SharedText, Span, TextBuffer};
