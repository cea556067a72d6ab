//! Opening what a reader reads: find the files, unpack them, and decode their text.

mod container;
mod decode;
mod file;
mod find;
mod glob;
mod pipe;
mod ports;
mod remote;
mod share;
mod text;
mod zip;

pub use file::InputFile;
pub(super) use find::has_extension;
pub use find::{InputFiles, Missing};
pub use glob::GLOB_OPTIONS;
pub use ports::{FileColumn, FilePorts, FileRejects};
pub use remote::{Pieces, PiecesRef, Scheme, SchemeRef};
pub use share::{Located, Share, by_file};
pub use text::{Block, TextInput, TextReader};

/// The most bytes that one record may have, in any format.
pub const MAX_RECORD_BYTES: usize = 64 << 20;
