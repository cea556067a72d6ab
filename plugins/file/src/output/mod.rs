//! The components that write files.

mod delimited;
mod encode;

pub use delimited::FileOutputDelimited;
