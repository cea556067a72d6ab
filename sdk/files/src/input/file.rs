//! One open file, as bytes.

use std::{
    fs::File,
    io::{self, BufReader, Cursor, Read},
    path::Path,
    sync::Arc,
};

use rowmill_sdk::{Error, Result, Run, bail};

use super::{
    TextInput,
    find::has_extension,
    pipe::{self, Carried},
    ports::UNREACHABLE,
};
use crate::{
    Encoding,
    output::{Committed, note_read},
};

/// A file up to this size is read as a stream, since those of `/sys` are shorter than they say.
const SMALL: u64 = 64 << 10;

/// The bytes of a file, a pipe or an archive's entry, already decompressed.
pub struct InputFile {
    pub(super) name: Arc<str>,
    /// What [`InputFile::peek`] has read, and nobody has taken yet.
    pub(super) ahead: Cursor<Vec<u8>>,
    pub(super) rest: Rest,
}

pub(super) enum Rest {
    /// The unread bytes of a plain file, which many threads can read at once.
    Range(FileRange),
    Stream(Box<dyn Read + Send>),
}

impl InputFile {
    /// Any stream of bytes, which messages call `name`.
    pub fn from_reader(name: &str, reader: impl Read + Send + 'static) -> Self {
        Self { name: name.into(), ahead: Cursor::default(), rest: Rest::Stream(Box::new(reader)) }
    }

    pub(super) fn from_range(name: &str, range: FileRange) -> Self {
        Self { name: name.into(), ahead: Cursor::default(), rest: Rest::Range(range) }
    }

    pub(super) fn open(path: &Path, name: &str, unpacks: bool, run: Option<&Run>) -> Result<Self> {
        if path.as_os_str() == "-" {
            pipe::note_drained(Path::new("/dev/stdin"), name, run)?;
            return Ok(Self::from_reader(name, pipe::standard_input(run)?));
        }
        let facts = path.metadata()?;
        if facts.is_dir() {
            let glob = glob_inside(path).unwrap_or_else(|| "*".into());
            bail!(
                "it is a folder; to read the files in it, write a glob such as {}/{glob}",
                name.trim_end_matches('/')
            );
        }
        if !facts.is_file() {
            pipe::note_drained(path, name, run)?;
            if let Some(run) = run.filter(|_| path != Path::new("/dev/null")) {
                run.note_lasting(format!("{name} has been read, and gives its rows only once"))?;
            }
            return Self::unpacked(pipe::open(path, run)?, path, name, unpacks);
        }
        let file = rowmill_sdk_os::open(File::options().read(true), path)?;
        run.map_or(Ok(()), |run| note_read(path, run))?;
        let Committed { length, closing } = Committed::of(&file, path)?;
        if let Some(end) = length.filter(|&length| length > SMALL && closing.is_empty() && !is_packed(path)) {
            return Ok(Self::from_range(name, FileRange { file: Arc::new(file), start: 0, end }));
        }
        // A small file takes one read, however its start is peeked at.
        let buffered = length.unwrap_or(0).min(SMALL) as usize;
        let bytes = BufReader::with_capacity(buffered, file.take(length.unwrap_or(u64::MAX)));
        Self::unpacked(bytes.chain(Cursor::new(closing)), path, name, unpacks)
    }

    pub(super) fn unpacked(
        bytes: impl Read + Send + 'static,
        path: &Path,
        name: &str,
        unpacks: bool,
    ) -> Result<Self> {
        Ok(if unpacks && has_extension(path, "gz") {
            Self::from_reader(name, flate2::read::MultiGzDecoder::new(bytes))
        } else if unpacks && has_extension(path, "zst") {
            Self::from_reader(name, zstd::Decoder::new(bytes)?)
        } else {
            Self::from_reader(name, bytes)
        })
    }

    /// How many bytes a path will give, if it is a plain file.
    pub(super) fn plain_size(path: &Path) -> Option<u64> {
        path.metadata().ok().filter(|facts| facts.is_file() && !is_packed(path)).map(|facts| facts.len())
    }

    /// What messages call it.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// Its next `count` bytes, or all that are left, which will still be read.
    pub fn peek(&mut self, count: usize) -> Result<&[u8]> {
        let start = self.ahead.position() as usize;
        let wanted = (start + count).saturating_sub(self.ahead.get_ref().len());
        let read = (&mut self.rest).take(wanted as u64).read_to_end(self.ahead.get_mut());
        read.map_err(|error| failure(&self.name, error))?;
        let ahead = &self.ahead.get_ref()[start..];
        Ok(&ahead[..count.min(ahead.len())])
    }

    /// Whether it has nothing but a byte-order mark and a line ending, if those.
    pub(super) fn is_empty(&mut self) -> Result<bool> {
        const ENOUGH: usize = 8;
        let start = self.peek(ENOUGH)?;
        let mark = Encoding::from_mark(start).map_or(0, |(_, length)| length);
        Ok(start.len() < ENOUGH && start[mark..].iter().all(|byte| b"\r\n\0".contains(byte)))
    }

    /// Its text, unless it is an archive or the like. A byte-order mark says what the encoding is, and is left out; without one it is
    /// `encoding`, or else UTF-8.
    pub fn text(self, encoding: Option<Encoding>) -> Result<TextInput> {
        TextInput::new(self, encoding)
    }
}

impl Read for InputFile {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        match self.ahead.read(into)? {
            0 => self.rest.read(into),
            count => Ok(count),
        }
    }
}

impl Read for Rest {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Range(range) => range.read(into),
            Self::Stream(stream) => stream.read(into),
        }
    }
}

pub(super) fn is_packed(path: &Path) -> bool {
    ["gz", "zst", "zip"].iter().any(|extension| has_extension(path, extension))
}

/// Why a file could not be read.
pub(super) fn failure(name: &str, error: io::Error) -> Error {
    match error.downcast::<Carried>() {
        Ok(Carried(error)) => error,
        Err(error) => from_io(&error).context(format!("can't read {name}")),
    }
}

/// Tells a failure of the system from what a decompressor has found wrong with the bytes.
pub(super) fn from_io(error: &io::Error) -> Error {
    match error.raw_os_error() {
        Some(_) => Error::from(error).with_code(UNREACHABLE),
        None => error.into(),
    }
}

/// Some bytes of a file. Reading them moves no position that another thread sees.
#[derive(Clone)]
pub(super) struct FileRange {
    pub file: Arc<File>,
    pub start: u64,
    pub end: u64,
}

impl FileRange {
    /// Appends all its bytes, with no zeros written first.
    #[cfg(unix)]
    #[allow(
        unsafe_code,
        reason = "the standard library reads at an offset only into bytes that have been set"
    )]
    pub fn append_to(mut self, bytes: &mut Vec<u8>) -> io::Result<()> {
        bytes.reserve((self.end - self.start) as usize);
        while self.start < self.end {
            let room = &mut bytes.spare_capacity_mut()[..(self.end - self.start) as usize];
            let count = rustix::io::retry_on_intr(|| {
                Ok(rustix::io::pread(&*self.file, &mut *room, self.start)?.0.len())
            })?;
            if count == 0 {
                return Err(cut_short());
            }
            // SAFETY: the read has set this many bytes of the spare capacity.
            unsafe { bytes.set_len(bytes.len() + count) };
            self.start += count as u64;
        }
        Ok(())
    }

    #[cfg(not(unix))]
    pub fn append_to(mut self, bytes: &mut Vec<u8>) -> io::Result<()> {
        self.read_to_end(bytes).map(drop)
    }
}

/// A glob for the files that are like the first in `folder`, or else in its first subfolder.
fn glob_inside(folder: &Path) -> Option<String> {
    let entries = folder.read_dir().ok()?.flatten();
    // Spark and Hive keep their notes in files such as `_SUCCESS`.
    let shown = entries.filter(|entry| !entry.file_name().to_string_lossy().starts_with(['.', '_']));
    let (is_folder, first) =
        shown.map(|entry| (entry.file_type().is_ok_and(|kind| kind.is_dir()), entry.path())).min()?;
    Some(match is_folder {
        true => format!("*/{}", glob_inside(&first)?),
        false => format!("*.{}", first.extension()?.display()),
    })
}

fn cut_short() -> io::Error {
    io::Error::other("it was cut short while it was being read")
}

impl Read for FileRange {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let wanted = self.end.saturating_sub(self.start).min(into.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        #[cfg(unix)]
        let count = std::os::unix::fs::FileExt::read_at(&*self.file, &mut into[..wanted], self.start)?;
        #[cfg(windows)]
        let count = std::os::windows::fs::FileExt::seek_read(&*self.file, &mut into[..wanted], self.start)?;
        if count == 0 {
            return Err(cut_short());
        }
        self.start += count as u64;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_range_is_appended_as_a_plain_read_gives_it() -> io::Result<()> {
        let mut random = fastrand::Rng::with_seed(1);
        let (content, mut file) = (Vec::from_iter((0..5000).map(|_| random.u8(..))), tempfile::tempfile()?);
        file.write_all(&content)?;
        let file = Arc::new(file);
        for _ in 0..200 {
            let (start, ahead) = (random.usize(..content.len()), vec![7; random.usize(..9)]);
            let (end, mut bytes) = (random.usize(start..content.len() + 500), ahead.clone());
            let read =
                FileRange { file: file.clone(), start: start as u64, end: end as u64 }.append_to(&mut bytes);
            assert_eq!(read.ok().map(|()| bytes), content.get(start..end).map(|own| [&ahead, own].concat()));
        }
        Ok(())
    }
}
