//! Text to values and back: the one place that knows how each type is spelled.

pub mod lanes;
mod pattern;
mod read;
mod write;

pub use pattern::*;
pub use read::*;
pub use write::*;
