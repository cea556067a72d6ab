//! How a text file starts, and how new rows are joined to old ones.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
};

use crate::{Result, error, files::Encoding, text::quoted};

/// What a file has besides its rows. By default it has nothing, and bytes are added just as they are.
#[derive(Default)]
pub struct Framing {
    encoding: Encoding,
    header: Option<String>,
    row_separator: String,
    opening: Vec<u8>,
    /// What a whole last row may end with, encoded. The first is the one that we write.
    row_ends: Vec<Vec<u8>>,
}

impl Framing {
    /// A file of rows that each end with `row_separator`, under a `header` that is given without one.
    pub fn text(encoding: Encoding, header: Option<String>, row_separator: &str) -> Result<Self> {
        let encoded = |text: &str| {
            let mut bytes = Vec::new();
            encoding.encode(text, &mut bytes).map(|()| bytes).map_err(|letter| encoding.lacks(letter))
        };
        let others: &[_] = if row_separator.ends_with(['\n', '\r']) { &["\n", "\r"] } else { &[] };
        let row_ends = [row_separator].iter().chain(others).map(|end| encoded(end)).collect::<Result<_>>()?;
        let first_line = header.as_ref().map_or(String::new(), |header| format!("{header}{row_separator}"));
        let first_line = encoded(&first_line).map_err(|error| error.context("in the header"))?;
        let opening = [encoding.mark(), &first_line].concat();
        Ok(Self { encoding, header, row_separator: row_separator.into(), opening, row_ends })
    }

    /// What a new file starts with.
    pub(super) fn opening(&self) -> &[u8] {
        &self.opening
    }

    /// What must come between the old rows of `file` and the new ones. It fails if they can't share a file.
    pub(super) fn joint(&self, file: &File) -> Result<&[u8]> {
        let Some(own_end) = self.row_ends.first() else { return Ok(&[]) };
        let length = file.metadata()?.len();
        let start = read_at(file, 0, 4 * self.opening.len() + 1024)?;
        let (marked, mark_length) = Encoding::from_mark(&start).unwrap_or((self.encoding, 0));
        if marked.unmarked() != self.encoding.unmarked() {
            return Err(error!(
                "it is in {}, so rows in {} can't be added to it",
                marked.unmarked(),
                self.encoding
            )
            .help(format!("set `encoding = \"{}\"`", marked.unmarked())));
        }
        if length == mark_length as u64 {
            return Ok(&self.opening[if length == 0 { 0 } else { self.encoding.mark().len() }..]);
        }
        self.check_header(&start[mark_length..])?;
        let end = read_at(file, length.saturating_sub(own_end.len() as u64), own_end.len())?;
        Ok(if self.row_ends.iter().any(|row_end| end.ends_with(row_end)) { &[] } else { own_end })
    }

    fn check_header(&self, start: &[u8]) -> Result<()> {
        let Some(header) = &self.header else { return Ok(()) };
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

/// Up to `most` bytes of `file`, from `offset` on.
pub(super) fn read_at(mut file: &File, offset: u64, most: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(most);
    file.seek(SeekFrom::Start(offset))?;
    file.take(most as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
