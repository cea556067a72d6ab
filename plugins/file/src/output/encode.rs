//! Lines as the bytes of a file, where a character that the encoding lacks makes a bad row.

use std::cell::Cell;

use rowmill_sdk::{
    arrow_array::cast::AsArray,
    files::Encoding,
    prelude::*,
    text::{Formatter, LineWriter},
};

/// The most that a thread keeps of a buffer between batches.
const KEPT: usize = 8 << 20;

thread_local! {
    static SPARE: Cell<[Vec<u8>; 2]> = const { Cell::new([Vec::new(), Vec::new()]) };
}

pub struct Encoder {
    pub lines: LineWriter,
    pub formatters: Vec<Formatter>,
    pub encoding: Encoding,
}

/// The bytes of some lines, in buffers that the thread uses again.
pub struct Encoded([Vec<u8>; 2]);

impl Encoder {
    /// Fails if the encoding lacks any character. [`Encoder::find_unwritable`] then says where.
    pub fn encode(&self, rows: &Batch) -> Result<Encoded> {
        let mut encoded = Encoded(SPARE.take());
        let [bytes, text] = &mut encoded.0;
        if self.encoding.is_utf8() {
            self.lines.write(rows, bytes);
        } else {
            self.lines.write(rows, text);
            self.encoding
                .encode(str::from_utf8(text)?, bytes)
                .map_err(|letter| self.encoding.lacks(letter))?;
        }
        Ok(encoded)
    }

    /// Adds to `bad` each of `rows` that has a character which the encoding lacks.
    pub fn find_unwritable(&self, fields: &Schema, rows: &Batch, bad: &mut Vec<BadRow>) -> Result<()> {
        let (mut text, mut bytes) = (Vec::new(), Vec::new());
        for ((field, formatter), column) in fields.iter().zip(&self.formatters).zip(rows.columns()) {
            for row in 0..rows.len() {
                text.clear();
                bytes.clear();
                formatter.write(column, row, &mut text);
                let text = str::from_utf8(&text)?;
                if let Err(letter) = self.encoding.encode(text, &mut bytes) {
                    let lack = self.encoding.lacks(letter);
                    let error =
                        error!("{} can't be written: the encoding {lack}", rowmill_sdk::text::quoted(text));
                    bad.push(BadRow::new(row, error.in_column(&field.name)));
                }
            }
        }
        Ok(())
    }
}

/// Adds to `bad` each of `rows` with `bytes` that are no text, which a text file can't hold.
pub fn find_binary(fields: &Schema, rows: &Batch, bad: &mut Vec<BadRow>) {
    for (field, column) in fields.iter().zip(rows.columns()).filter(|(field, _)| field.kind == Type::Bytes) {
        for (row, bytes) in column.array().as_binary_view().iter().enumerate() {
            if bytes.is_some_and(|bytes| str::from_utf8(bytes).is_err()) {
                bad.push(BadRow::new(row, error!("its bytes are not UTF-8 text").in_column(&field.name)));
            }
        }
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
