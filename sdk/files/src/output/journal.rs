//! The note of an append that has begun and not committed, and what it says of the file.
//!
//! The note is the content of the file's [lock](super::lock). The rows that are being added stay in a
//! file beside it, so that the bytes of a killed append can be told from those that anyone has added since.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use rowmill_sdk::{Error, RealPath, Result, error};
use serde::{Deserialize, Serialize};

use super::{
    framing::read_at,
    target::{beside, if_exists},
};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Journal {
    format: u32,
    pub append: Append,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Append {
    pub start: u64,
    pub end: u64,
    /// The first bytes that it adds.
    pub first_bytes: Vec<u8>,
    /// Where the other bytes start in the file of [`rows_path`]. Without it, only the first are compared.
    #[serde(default)]
    pub rest_at: Option<u64>,
    /// What the file had from `start` on.
    pub old_closing: Vec<u8>,
}

/// What a file has from the start of an append on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tail {
    /// What it had before.
    Untouched,
    /// Only bytes of the append, which can be cut off.
    Ours,
    /// Another program's bytes, after none of the append or after all of it. No row is torn.
    Changed,
    /// A part of the append, and then other bytes. Nothing shows for sure where one ends and the other begins.
    Mixed,
}

pub(super) fn lock_path(target: &Path) -> PathBuf {
    beside(target, "lock")
}

pub(super) fn rows_path(target: &Path) -> PathBuf {
    beside(target, "rows")
}

impl Journal {
    pub fn new(append: Append) -> Self {
        Self { format: FORMAT, append }
    }

    /// A journal that was itself cut off is of an append that never began, and gives nothing.
    pub fn parse(text: &[u8]) -> Result<Option<Self>> {
        match serde_json::from_slice::<Self>(text) {
            Ok(journal) if journal.format > FORMAT => {
                Err(error!("a newer Rowmill was cut off while it added to it").help("run that one again"))
            }
            parsed => Ok(parsed.ok()),
        }
    }
}

impl Append {
    /// `file` is the one at `target`.
    pub fn tail(&self, mut file: &File, target: &Path) -> io::Result<Tail> {
        let Some(length) = file.metadata()?.len().checked_sub(self.start) else { return Ok(Tail::Changed) };
        let closing = self.old_closing.len();
        if length == closing as u64 && read_at(file, self.start, closing)? == self.old_closing {
            return Ok(Tail::Untouched);
        }
        let mut planned: Box<dyn Read> = Box::new(&self.first_bytes[..]);
        if let Some(offset) = self.rest_at
            && let Some(mut rest) = if_exists(File::open(rows_path(target)))?
        {
            rest.seek(SeekFrom::Start(offset))?;
            planned = Box::new(planned.chain(rest));
        }
        file.seek(SeekFrom::Start(self.start))?;
        let same = common_length(planned, file.take(length))?;
        let whole = self.end.saturating_sub(self.start);
        let is_trusted = self.rest_at.is_none() && same == self.first_bytes.len() as u64 && length <= whole;
        Ok(match same {
            _ if same == length || is_trusted => Tail::Ours,
            _ if same == 0 || same == whole => Tail::Changed,
            _ => Tail::Mixed,
        })
    }

    /// Why a file with a [`Tail::Mixed`] can't be read or added to.
    pub fn torn(&self, target: &Path) -> Error {
        error!("an append to it was cut off, and another program has changed it since").help(format!(
            "its first {} bytes are from before that append: remove the unfinished rows after them, keep \
             what the other program added, and then delete {}",
            self.start,
            lock_path(target).display()
        ))
    }
}

/// How many bytes two streams have in common at their start.
fn common_length(one: impl Read, other: impl Read) -> io::Result<u64> {
    let mut one = BufReader::with_capacity(1 << 16, one);
    let mut other = BufReader::with_capacity(1 << 16, other);
    let mut length = 0;
    loop {
        let same = one.fill_buf()?.iter().zip(other.fill_buf()?).take_while(|(a, b)| a == b).count();
        if same == 0 {
            return Ok(length);
        }
        one.consume(same);
        other.consume(same);
        length += same as u64;
    }
}

/// A file as its last commit left it: its first `length` bytes, and then `closing`.
pub(crate) struct Committed {
    /// Absent for a file that says it is empty, since those of `/proc` do so and are not.
    pub length: Option<u64>,
    pub closing: Vec<u8>,
}

impl Committed {
    /// Leaves out an append to `file`, the one at `path`, that was cut off or is still going on. It changes
    /// nothing and takes no lock, since a reader may have no right to.
    pub fn of(mut file: &File, path: &Path) -> Result<Self> {
        const LOOKS: usize = 100;
        let target = if path.is_symlink() { path.real_path()? } else { path.into() };
        let mut length = file.metadata()?.len();
        for _ in 0..LOOKS {
            let note = read_note(&target)?;
            if let Some(Journal { append, .. }) = Journal::parse(&note)? {
                let tail = append.tail(file, &target)?;
                file.rewind()?;
                match tail {
                    Tail::Untouched | Tail::Ours => {
                        return Ok(Self { length: Some(append.start), closing: append.old_closing });
                    }
                    // The append has ended while it was being looked at.
                    _ if read_note(&target)? != note => continue,
                    Tail::Mixed => return Err(append.torn(&target)),
                    Tail::Changed => {}
                }
            }
            // A length from the middle of an append that has since committed would cut a row.
            let before = std::mem::replace(&mut length, file.metadata()?.len());
            if before == length {
                break;
            }
        }
        Ok(Self { length: (length > 0).then_some(length), closing: Vec::new() })
    }
}

fn read_note(target: &Path) -> io::Result<Vec<u8>> {
    let path = lock_path(target);
    if !path.symlink_metadata().is_ok_and(|facts| facts.is_file() && facts.len() > 0) {
        return Ok(Vec::new());
    }
    if_exists(fs::read(path)).map(Option::unwrap_or_default)
}
