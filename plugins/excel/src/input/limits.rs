//! Refusing a zipped workbook that would fill memory, before its parser has taken that memory.

use std::{
    io::{self, Cursor, Read, Seek, SeekFrom},
    ops::Range,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use rowmill_sdk::prelude::*;
use rowmill_sdk_files::MAX_RECORD_BYTES;
use zip::ZipArchive;

/// The most that a part which is held in memory may unpack to.
const MAX_PART: u64 = 1 << 30;
/// Deflate packs 1,032 bytes into one at best, so fewer packed bytes than this can't hold too long a row.
const HARMLESS_BYTES: usize = MAX_RECORD_BYTES / 1032;

pub type Archive = ZipArchive<Cursor<Arc<[u8]>>>;

/// Looking for too long a row means unpacking a part once more. So that is put off until the parser has
/// read so much without giving a cell that it could be inside one, which in a usual sheet never happens.
pub struct Guard {
    archive: Archive,
    large_parts: Vec<LargePart>,
    read_since_cell: AtomicUsize,
}

struct LargePart {
    index: usize,
    packed: Range<u64>,
    verdict: OnceLock<Result<()>>,
}

impl Guard {
    /// The sheets of an xlsx file are streamed, so only they may be of any size.
    pub fn new(mut archive: Archive) -> Result<Self> {
        if archive.has_duplicate_names() {
            bail!("it is damaged: several of its parts have one name");
        }
        let mut large_parts = Vec::new();
        for index in 0..archive.len() {
            let part = archive.by_index_raw(index)?;
            let name = part.name()?;
            if part.size() > MAX_PART && !is_sheet(&name) {
                bail!("its part {name} unpacks to more than 1 GiB");
            }
            if part.size() > MAX_RECORD_BYTES as u64 && name.ends_with(".xml") {
                let start = part.data_start().unwrap_or_default();
                let packed = start..start.saturating_add(part.compressed_size());
                large_parts.push(LargePart { index, packed, verdict: OnceLock::new() });
            }
        }
        Ok(Self { archive, large_parts, read_since_cell: AtomicUsize::new(0) })
    }

    #[inline]
    pub fn note_cell(&self) {
        self.read_since_cell.store(0, Relaxed);
    }

    /// Why it has stopped the parser, if it has.
    pub fn refusal(&self) -> Option<Error> {
        self.large_parts.iter().find_map(|part| part.verdict.get()?.clone().err())
    }

    fn check_read(&self, position: u64, count: usize) -> Result<()> {
        let is_harmless = self.read_since_cell.fetch_add(count, Relaxed) + count < HARMLESS_BYTES;
        match self.large_parts.iter().find(|part| !is_harmless && part.packed.contains(&position)) {
            Some(part) => part.verdict.get_or_init(|| check_rows(self.archive.clone(), part.index)).clone(),
            None => Ok(()),
        }
    }
}

fn is_sheet(part: &str) -> bool {
    part.starts_with("xl/worksheets/") && part.ends_with(".xml")
}

/// Fails if a part goes on too long without the end of a row, of a shared string, or of any other tag.
fn check_rows(mut archive: Archive, index: usize) -> Result<()> {
    let mut part = archive.by_index(index)?;
    let end_of_row = match &*part.name()? {
        name if is_sheet(name) || name == "content.xml" => "row>",
        "xl/sharedStrings.xml" => "si>",
        _ => ">",
    };
    let mut block = vec![0; 1 << 20];
    let mut length = 0;
    while let count @ 1.. = part.read(&mut block)? {
        length = memchr::memmem::rfind(&block[..count], end_of_row.as_bytes())
            .map_or(length + count, |at| count - at);
        if length > MAX_RECORD_BYTES {
            return Err(row_too_long());
        }
    }
    Ok(())
}

pub fn row_too_long() -> Error {
    error!("a row is longer than the limit of {} MiB", MAX_RECORD_BYTES >> 20)
}

/// The bytes of a zipped workbook, as its parser reads them.
#[derive(Clone)]
pub struct Guarded {
    pub bytes: Cursor<Arc<[u8]>>,
    pub guard: Arc<Guard>,
}

impl Read for Guarded {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let checked = self.guard.check_read(self.bytes.position(), into.len());
        checked.map_err(|error| io::Error::other(error.to_string()))?;
        self.bytes.read(into)
    }
}

impl Seek for Guarded {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.bytes.seek(to)
    }
}
