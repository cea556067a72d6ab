//! The readers that take a file a line at a time, and cut each line in a way of their own.

mod full_row;
mod positional;
mod regex;

pub use full_row::FileInputFullRow;
pub use positional::FileInputPositional;
pub use regex::FileInputRegex;
