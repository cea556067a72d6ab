//! Rows as the bytes of a text file, where a value that the file can't hold makes a bad row.

use std::cell::Cell;

use rowmill_sdk::{JobInfo, arrow_array::cast::AsArray, prelude::*};
use rowmill_sdk_files::{Encoding, Picker};
use rowmill_sdk_lines::{LineWriter, SpellColumn};
use rowmill_sdk_text::{Formatter, quoted};

use super::text_file::TextFile;

/// The most that a thread keeps of a buffer between batches.
const KEPT: usize = 8 << 20;

thread_local! {
    static SPARE: Cell<[Vec<u8>; 2]> = const { Cell::new([Vec::new(), Vec::new()]) };
}

/// A format's way to lay out rows.
pub trait Lines: Send + Sync + 'static {
    /// Appends `rows` as UTF-8. If it adds any to `bad`, what it has appended is thrown away.
    fn lay_out(&self, rows: &Batch, text: &mut Vec<u8>, bad: &mut Vec<BadRow>) -> Result<()>;
}

impl Lines for LineWriter {
    fn lay_out(&self, rows: &Batch, text: &mut Vec<u8>, _: &mut Vec<BadRow>) -> Result<()> {
        crate::verbatim::write(self, rows, text);
        Ok(())
    }
}

pub struct Encoder {
    picker: Picker,
    pub formatters: Vec<Formatter>,
    encoding: Encoding,
    checks_encoding: bool,
    /// Whether a `schema` converts the columns.
    converts: bool,
}

/// The bytes of some lines, in buffers that the thread uses again.
pub struct Encoded([Vec<u8>; 2]);

impl Encoder {
    pub fn new(schema: Option<Schema>, input: &Schema, file: &TextFile, job: &JobInfo) -> Result<Self> {
        let converts = schema.is_some();
        let picker = Picker::new(schema, input, job.clone())?;
        let formatters = Formatter::for_each(&picker.fields, &file.numbers, job)?;
        Ok(Self {
            picker,
            formatters,
            encoding: file.encoding,
            checks_encoding: file.check_encoding,
            converts,
        })
    }

    /// Whether it can write any row that arrives.
    pub fn takes_every_row(&self) -> bool {
        let has_bytes = self.fields().iter().any(|field| field.kind == Type::Bytes);
        !self.converts && !has_bytes && (self.encoding.is_unicode() || !self.checks_encoding)
    }

    /// The columns that are written.
    pub fn fields(&self) -> &Schema {
        &self.picker.fields
    }

    /// The name of each column in the file, and its pattern.
    pub fn spelled_columns(&self) -> Vec<(&str, Option<&str>)> {
        self.fields().iter().map(|field| (field.source_name(), field.pattern.as_deref())).collect()
    }

    /// Rejects the bad ones among `rows`, and gives the others with their bytes.
    pub fn encode_good(&self, rows: Batch, lines: &impl Lines, out: &mut Out) -> Result<(Batch, Encoded)> {
        let mut bad = Vec::new();
        let picked = self.pick(&rows, &mut bad)?;
        if let Ok(encoded) = self.try_encode(&picked, lines, &mut bad)?
            && bad.is_empty()
        {
            return Ok((rows, encoded));
        }
        self.find_unwritable(&picked, &mut bad)?;
        let good = out.reject(rows, bad)?;
        self.encode(&good, lines).map(|encoded| (good, encoded))
    }

    /// The bytes of rows that are known to be good.
    pub fn encode(&self, rows: &Batch, lines: &impl Lines) -> Result<Encoded> {
        let picked = self.pick(rows, &mut Vec::new())?;
        self.try_encode(&picked, lines, &mut Vec::new())?.map_err(|letter| self.encoding.lacks(letter))
    }

    /// The columns that are written, from those that arrive, and the rows with a value that can't be.
    pub fn check(&self, rows: &Batch) -> Result<(Batch, Vec<BadRow>)> {
        let mut bad = Vec::new();
        let picked = self.pick(rows, &mut bad)?;
        self.find_unwritable(&picked, &mut bad)?;
        Ok((picked, bad))
    }

    fn pick(&self, rows: &Batch, bad: &mut Vec<BadRow>) -> Result<Batch> {
        let picked = self.picker.pick(rows, bad)?;
        for (field, column) in
            self.fields().iter().zip(picked.columns()).filter(|(field, _)| field.kind == Type::Bytes)
        {
            for (row, bytes) in column.array().as_binary_view().iter().enumerate() {
                if bytes.is_some_and(|bytes| str::from_utf8(bytes).is_err()) {
                    bad.push(BadRow::new(row, error!("its bytes are not UTF-8 text").in_column(&field.name)));
                }
            }
        }
        Ok(picked)
    }

    /// The bytes, or else the first character that the encoding lacks.
    fn try_encode(
        &self,
        picked: &Batch,
        lines: &impl Lines,
        bad: &mut Vec<BadRow>,
    ) -> Result<Result<Encoded, char>> {
        let mut encoded = Encoded(SPARE.take());
        let [bytes, text] = &mut encoded.0;
        if self.encoding.is_utf8() {
            return lines.lay_out(picked, bytes, bad).map(|()| Ok(encoded));
        }
        lines.lay_out(picked, text, bad)?;
        let text = str::from_utf8(text)?;
        if !self.checks_encoding {
            self.encoding.encode_lossy(text, bytes);
            return Ok(Ok(encoded));
        }
        Ok(self.encoding.encode(text, bytes).map(|()| encoded))
    }

    /// Adds to `bad` each row that has a character which the encoding lacks.
    fn find_unwritable(&self, picked: &Batch, bad: &mut Vec<BadRow>) -> Result<()> {
        if self.encoding.is_unicode() || !self.checks_encoding {
            return Ok(());
        }
        for (field, texts) in self.fields().iter().zip(Formatter::spell_each(&self.formatters, picked)?) {
            for row in (0..picked.len()).filter(|&row| !texts.row(row).is_ascii()) {
                let text = str::from_utf8(texts.row(row))?;
                if let Err(lack) = self.encoding.encoded(text) {
                    let error = error!("{} can't be written: the encoding {lack}", quoted(text));
                    bad.push(BadRow::new(row, error.in_column(&field.name)));
                }
            }
        }
        Ok(())
    }
}

impl Encoded {
    pub fn bytes(&self) -> &[u8] {
        &self.0[0]
    }
}

impl Drop for Encoded {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(Vec::clear);
        if self.0.iter().all(|buffer| buffer.capacity() <= KEPT) {
            SPARE.set(std::mem::take(&mut self.0));
        }
    }
}
