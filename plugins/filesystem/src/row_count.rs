//! tFileRowCount.

use std::io::BufRead;

use rowmill_sdk::prelude::*;
use rowmill_sdk_files::{Encoding, InputFiles, Missing, TextReader};

/// Counts the lines of a text file.
///
/// A last line counts with or without its line break. Quotes mean nothing here, so to count the
/// records of a CSV file, read it and take the reader's `NB_LINE`.
///
/// `names.txt`:
///
/// ```text
/// Ada
///
/// Bo
/// ```
///
/// ```toml
/// [components.lines]
/// type = "tFileRowCount"
/// file = "names.txt"
/// ignore_empty = true
///
/// [components.say]
/// type = "tJava"
/// on_subjob_ok = "lines"
/// code = 'System.out.println(lines.COUNT);'
/// ```
///
/// ```text
/// 2
/// ```
#[settings]
pub struct RowCount {
    /// A file or a glob. It may be compressed, as any reader's may.
    file: FilePath,
    /// What ends a line. By default, any line break does.
    #[schemars(length(min = 1))]
    row_separator: Option<String>,
    /// Whether empty lines are left out.
    #[default]
    ignore_empty: bool,
    /// Its encoding. By default it is UTF-8, or what a byte-order mark says.
    encoding: Option<Encoding>,
    /// What to do if there is no file.
    #[default]
    missing: Missing,
}

impl Component for RowCount {
    fn describe() -> Descriptor {
        Descriptor::source().reach(Reach::Reads).sets("COUNT", Type::Int, "The lines.")
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        plan.probe()
            .inspect(|probe| _ = rowmill_sdk_files::probe_input(probe, "file", &self.file, self.missing));
        Ok(Work::action(move |run| {
            let mut lines = 0;
            for file in InputFiles::find(&self.file, self.missing, run)? {
                lines += self.count(file?.text(self.encoding)?.into_reader(), run)?;
            }
            run.set_own("COUNT", Value::integer(lines))
        }))
    }
}

impl RowCount {
    fn count(&self, mut text: TextReader, run: &Run) -> Result<i64> {
        let separator = self.row_separator.as_deref().unwrap_or("\n").as_bytes();
        let finder = memchr::memmem::Finder::new(separator);
        // The end of the block before, where a separator may have begun.
        let mut window = Vec::new();
        let (mut lines, mut line_has_text, mut after_return) = (0, false, false);
        loop {
            run.check_stopped()?;
            let block = text.fill_buf().map_err(|error| TextReader::cause(&error))?;
            let read = block.len();
            if read == 0 {
                return Ok(lines + i64::from(line_has_text || !window.is_empty()));
            }
            match self.row_separator {
                None if after_return || block.contains(&b'\r') => {
                    unify_line_breaks(block, &mut after_return, &mut window)
                }
                _ => window.extend_from_slice(block),
            }
            text.consume(read);

            let mut start = 0;
            for end in finder.find_iter(&window) {
                lines += i64::from(!self.ignore_empty || line_has_text || end > start);
                (start, line_has_text) = (end + separator.len(), false);
            }
            let settled = window.len().saturating_sub(separator.len() - 1).max(start);
            line_has_text |= settled > start;
            window.drain(..settled);
        }
    }
}

/// Appends `block` with each CR and each CRLF as one LF.
fn unify_line_breaks(block: &[u8], after_return: &mut bool, unified: &mut Vec<u8>) {
    for &byte in block {
        if !(std::mem::replace(after_return, byte == b'\r') && byte == b'\n') {
            unified.push(if byte == b'\r' { b'\n' } else { byte });
        }
    }
}
