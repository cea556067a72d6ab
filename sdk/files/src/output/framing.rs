//! What a file has around its rows, and how new rows are joined to old ones.

use std::{
    fs::File,
    hash::{Hash, Hasher},
    io::{self, Read, Seek, SeekFrom},
};

use rowmill_sdk::{Result, error};
use rowmill_sdk_text::quoted;

use super::packing::Codec;
use crate::Encoding;

/// What a file has besides its rows. By default it has nothing, and bytes are added just as they are.
#[derive(Default)]
pub struct Framing {
    pub(super) opening: Vec<u8>,
    pub(super) closing: Vec<u8>,
    joining: Joining,
    codec: Option<Codec>,
}

#[derive(Default)]
enum Joining {
    #[default]
    Bytes,
    Lines(Lines),
    Enclosed {
        between: Vec<u8>,
    },
}

struct Lines {
    encoding: Encoding,
    header: Option<String>,
    row_separator: String,
    /// The header, with its row separator, encoded.
    first_line: Vec<u8>,
    /// What a whole last row may end with, encoded. The first is the one that we write.
    row_ends: Vec<Vec<u8>>,
}

impl Framing {
    /// A file of rows that each end with `row_separator`, under a `header` that is given without one.
    pub fn text(encoding: Encoding, header: Option<String>, row_separator: &str) -> Result<Self> {
        let others: &[_] = if row_separator.ends_with(['\n', '\r']) { &["\n", "\r"] } else { &[] };
        let row_ends =
            [row_separator].iter().chain(others).map(|end| encoding.encoded(end)).collect::<Result<_>>()?;
        let first_line = header.as_ref().map_or(String::new(), |header| format!("{header}{row_separator}"));
        let first_line = encoding.encoded(&first_line).map_err(|error| error.context("in the header"))?;
        let opening = [encoding.mark(), &first_line].concat();
        let lines = Lines { encoding, header, row_separator: row_separator.into(), first_line, row_ends };
        Ok(Self { opening, joining: Joining::Lines(lines), ..Self::default() })
    }

    /// A document, such as a JSON array, whose body stands between an `opening` and a `closing` that
    /// are written for you. A body that is added goes ahead of the closing, after `between` if the old
    /// one isn't empty. A pipe gets a whole document from each run of the subjob.
    pub fn enclosed(opening: Vec<u8>, between: Vec<u8>, closing: Vec<u8>) -> Self {
        Self { opening, closing, joining: Joining::Enclosed { between }, codec: None }
    }

    /// The same, in a compressed file.
    pub(super) fn packed(mut self, codec: Option<Codec>) -> Result<Self> {
        let Some(codec) = codec else { return Ok(self) };
        // Even a file with nothing in it needs one piece, to be of its format.
        (self.opening, self.codec) = (codec.pack(&self.opening)?, Some(codec));
        if let Joining::Enclosed { between } = &mut self.joining {
            (*between, self.closing) = (codec.pack(between)?, codec.pack(&self.closing)?);
        }
        Ok(self)
    }

    /// Feeds `hasher` all that must be the same for two writers to share a file.
    pub(super) fn hash_format(&self, hasher: &mut impl Hasher) {
        (&self.opening, &self.closing).hash(hasher);
        if let Joining::Lines(lines) = &self.joining {
            (lines.encoding.name(), &lines.row_separator).hash(hasher);
        }
    }

    pub(super) fn is_enclosed(&self) -> bool {
        matches!(self.joining, Joining::Enclosed { .. })
    }

    /// What must come between the old rows of `file` and the new ones. It fails if they can't share a
    /// file. One that `is_ours`, from earlier in this run, is not unpacked to find out.
    pub(super) fn joint(&self, file: &File, has_rows: bool, is_ours: bool) -> Result<Vec<u8>> {
        let length = file.metadata()?.len();
        match (&self.joining, self.codec) {
            _ if length == 0 => Ok(self.opening.clone()),
            (Joining::Bytes, _) => Ok(Vec::new()),
            (Joining::Lines(_), Some(_)) if is_ours => Ok(Vec::new()),
            (Joining::Lines(lines), Some(codec)) => {
                let mut text = codec.unpack(file)?;
                let start = read_up_to(&mut text, lines.looked_at())?;
                let mut end = start.clone();
                while let more @ [_, ..] = read_up_to(&mut text, 1 << 16)?.as_slice() {
                    end = [&end[end.len().saturating_sub(lines.looked_at())..], more].concat();
                }
                Ok(codec.pack(lines.joint(&start, &end)?)?)
            }
            (Joining::Lines(lines), None) => {
                let size = lines.looked_at();
                let (start, end) =
                    (read_at(file, 0, size)?, read_at(file, length.saturating_sub(size as u64), size)?);
                Ok(lines.joint(&start, &end)?.into())
            }
            (Joining::Enclosed { between }, _) => {
                let (opening, closing) = (&self.opening, &self.closing);
                let Some(body) = length.checked_sub((opening.len() + closing.len()) as u64) else {
                    return Err(other_document());
                };
                if read_at(file, 0, opening.len())? != *opening
                    || read_at(file, opening.len() as u64 + body, closing.len())? != *closing
                {
                    return Err(other_document());
                }
                Ok(if body > 0 && has_rows { between.clone() } else { Vec::new() })
            }
        }
    }
}

fn other_document() -> rowmill_sdk::Error {
    error!("it doesn't start and end as this component's files do, so rows can't be added to it")
        .help("write to another file; `append = false` would replace all that this one holds")
}

impl Lines {
    /// How much of each end of a file tells whether rows can be added to it.
    fn looked_at(&self) -> usize {
        4 * (self.first_line.len() + self.row_separator.len()) + 1024
    }

    fn joint(&self, start: &[u8], end: &[u8]) -> Result<&[u8]> {
        let (marked, mark_length) = Encoding::from_mark(start).unwrap_or((self.encoding, 0));
        let found = marked.unmarked();
        if found != self.encoding.unmarked() {
            return Err(error!("it is in {found}, so rows in {} can't be added to it", self.encoding)
                .help(format!("set `encoding = \"{found}\"`")));
        }
        if start.len() == mark_length {
            return Ok(&self.first_line);
        }
        self.check_header(&start[mark_length..])?;
        Ok(if self.row_ends.iter().any(|row_end| end.ends_with(row_end)) { &[] } else { &self.row_ends[0] })
    }

    fn check_header(&self, start: &[u8]) -> Result<()> {
        let Some(header) = &self.header else { return Ok(()) };
        if start.starts_with(&self.first_line) {
            return Ok(());
        }
        let mut decoded = Vec::new();
        self.encoding.decoder().decode(start, true, &mut decoded);
        let start = String::from_utf8_lossy(&decoded);
        // A reader takes such headers for the same, and a spreadsheet may have saved the file.
        let plain = |text: &str| text.replace(['"', ' ', '_'], "").to_lowercase();
        let ends_row = |rest: &str| {
            rest.is_empty() || rest.starts_with(['\r', '\n']) || rest.starts_with(&plain(&self.row_separator))
        };
        if plain(&start).strip_prefix(&plain(header)).is_some_and(ends_row) {
            return Ok(());
        }
        let found = start.split(&self.row_separator).next().and_then(|row| row.lines().next());
        let (found, wanted) = (quoted(found.unwrap_or_default()), quoted(header));
        Err(error!("its header is {found}, so rows with the header {wanted} can't be added to it")
            .help("write the same columns with the same separator, or write to another file"))
    }
}

fn read_up_to(reader: impl Read, most: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(most);
    reader.take(most as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Up to `most` bytes of `file`, from `offset` on.
pub(super) fn read_at(mut file: &File, offset: u64, most: usize) -> io::Result<Vec<u8>> {
    file.seek(SeekFrom::Start(offset))?;
    read_up_to(file, most)
}
