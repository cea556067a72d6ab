//! Values as text.

mod digits;
mod formatter;
mod lines;
mod scalar;
#[cfg(test)]
mod tests;

pub(super) use digits::{Window, append, ascii, spread};
pub use formatter::{Formatter, WriteOptions};
pub use lines::{Delimiters, LineWriter, Spelled, guard_formula};
pub use scalar::{
    write_date, write_date_time, write_decimal, write_double, write_float, write_instant, write_integer,
    write_unscaled, write_value,
};
