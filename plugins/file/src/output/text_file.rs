//! The settings that all writers of text share.

use rowmill_sdk::prelude::*;
use rowmill_sdk_files::{Destination, Encoding, Framing, InputFiles, OutputFile};
use rowmill_sdk_text::WriteOptions;

use crate::records::spelled_out;

#[settings]
pub struct TextFile {
    /// The file to write, or `-` for standard output. One named `.gz`, `.zst` or `.zip` is compressed.
    pub file: FilePath,
    /// Whether rows are added to the file. If it is not set, the file is replaced the first time that a
    /// run writes it, and [added to](../jobs.md#output-files) after that.
    pub append: Option<bool>,
    /// Whether a file that exists may be replaced. If false, that fails the job.
    #[default(true)]
    replace: bool,
    /// Whether a file is written when there are no rows. If false, the one that it would have replaced
    /// is removed.
    #[default(true)]
    keep_empty: bool,
    /// The file's encoding. `UTF-8-BOM` starts it with the byte-order mark that Excel looks for.
    #[default]
    pub encoding: Encoding,
    /// Makes a row with a character that the `encoding` lacks a bad row. If false, it is written as `?`.
    #[default(true)]
    pub check_encoding: bool,
    /// What ends each row. By default it is `"\n"`, or `"\r\n"` with `append = true` to a file whose lines
    /// end so.
    row_separator: Option<String>,
    #[serde(flatten)]
    pub numbers: WriteOptions,
}

pub fn descriptor() -> Descriptor {
    Descriptor::transform().confined().rejects().sets("FILE_NAME", Type::String, "The file's absolute path.")
}

impl TextFile {
    pub fn row_separator(&self) -> String {
        match &self.row_separator {
            Some(separator) => spelled_out(separator),
            None if self.append == Some(true) && self.has_windows_lines() == Some(true) => "\r\n".into(),
            None => "\n".into(),
        }
    }

    /// Whether the file's first line ends as on Windows. What is wrong with it is left for the writing to say.
    fn has_windows_lines(&self) -> Option<bool> {
        self.file.is_file().then_some(())?;
        let file = InputFiles::find_any(&self.file, None).ok()?.next()?.ok()?;
        let start = file.text(Some(self.encoding)).ok()?.next_block(64 << 10, 0).ok()?.read().ok()?;
        Some(start[..memchr::memchr(b'\n', &start)?].ends_with(b"\r"))
    }

    /// Ends a file that got no rows.
    pub fn end_empty(&self, file: &OutputFile) -> Result<()> {
        file.note_no_rows();
        if self.keep_empty { Ok(()) } else { file.discard() }
    }

    pub fn claim(&self, plan: &Plan) -> Destination {
        Destination::plan(plan, &self.file, self.append).may_replace(self.replace)
    }

    /// `claimed`, once its header is known. `layout` is all that decides how its rows look, and `extension`
    /// is the usual one for its format.
    pub fn frame(
        &self,
        claimed: Destination,
        header: Option<String>,
        layout: &str,
        extension: &'static str,
    ) -> Result<Destination> {
        let framing = Framing::text(self.encoding, header, &self.row_separator());
        let rows = format!("{layout} {:?}", self.numbers);
        Ok(claimed.holding(rows).of_kind(extension).framed(framing.map_err(|error| error.at(["encoding"]))?))
    }
}
