//! A program's output, cut at line ends.

use std::io;

/// The longest line.
pub const MAX_TEXT: usize = 64 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Output,
    Errors,
}

/// Whole lines, but for the very last.
pub type Lines = (Stream, Vec<u8>);

/// Holds the start of a line until its end comes.
#[derive(Default)]
pub struct LineBuffer(Vec<u8>);

impl LineBuffer {
    /// Takes in some bytes, and gives the lines that they complete.
    pub fn push(&mut self, bytes: &[u8]) -> io::Result<Option<Vec<u8>>> {
        let end = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        self.0.extend_from_slice(&bytes[..end]);
        let lines = (end > 0).then(|| std::mem::take(&mut self.0));
        self.0.extend_from_slice(&bytes[end..]);
        if self.0.len() > MAX_TEXT {
            return Err(io::Error::other("it printed a line of more than 64 MiB"));
        }
        Ok(lines)
    }

    /// A last line that has no end.
    pub fn finish(&mut self) -> Option<Vec<u8>> {
        Some(std::mem::take(&mut self.0)).filter(|line| !line.is_empty())
    }
}
