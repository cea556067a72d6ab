//! The components that write text files.

mod delimited;
mod dialect;
mod encode;
mod multischema;
mod pivot;
mod positional;
mod text_file;
mod writing;

pub use delimited::FileOutputDelimited;
pub use multischema::FileOutputMsDelimited;
pub use pivot::PivotToColumnsDelimited;
pub use positional::FileOutputPositional;
