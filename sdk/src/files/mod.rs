//! The one way to open a source, and the one way to commit a file.

mod input;
mod output;

pub use input::*;
pub use output::*;
