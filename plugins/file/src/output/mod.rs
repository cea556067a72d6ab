//! The components that write files.

mod delimited;
mod encode;
mod pick;

pub use delimited::FileOutputDelimited;
