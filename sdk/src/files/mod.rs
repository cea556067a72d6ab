//! The one way to open a source, and the one way to commit a file.

mod encoding;
mod input;
mod output;
mod picker;

pub use encoding::{Decoder, Encoding};
pub use input::*;
pub use output::*;
pub use picker::Picker;
