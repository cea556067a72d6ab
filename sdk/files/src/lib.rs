//! The one way to open a source, and the one way to commit a file.
#![warn(missing_docs)]

mod encoding;
mod input;
mod output;
mod picker;
mod widths;

pub use encoding::{Decoder, Encoding};
pub use input::*;
pub use output::*;
pub use picker::Picker;
pub use widths::{Ruler, Units, WidthOptions, Widths};
