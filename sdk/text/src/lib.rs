//! Text to values and back: the one place that knows how each type is spelled.
#![warn(missing_docs)]

pub mod documents;
mod formatter;
pub mod lanes;
mod paths;
mod pattern;
mod read;

#[doc(hidden)]
pub use formatter::Style;
pub use formatter::{Formatter, WriteOptions};
pub use paths::{check_file_names, check_native_path};
pub use pattern::*;
pub use read::*;
#[doc(inline)]
pub use rowmill_sdk::spelling::{
    write_date, write_date_time, write_decimal, write_double, write_float, write_instant, write_integer,
    write_unscaled, write_value,
};
