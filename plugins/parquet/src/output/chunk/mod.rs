//! Encoding one row group's column of whole numbers or of texts. Columns of other types go to the crate's encoder.
//!
//! That encoder must be ready for nested columns and for values that have yet to come. Here the whole column is at
//! hand, so a dictionary is tried only while it may pay, and the null bits are copied as they are.

mod hybrid;
#[cfg(test)]
mod tests;
mod values;

use std::io::Write;

use bytes::Bytes;
use foldhash::{HashMap, HashMapExt};
use parquet::{
    basic::{Encoding, PageType, Type as Physical, ZstdLevel},
    column::{
        page::{CompressedPage, Page, PageWriter},
        writer::ColumnCloseResult,
    },
    file::{
        metadata::{ColumnChunkMetaData, PageEncodingStats},
        writer::{SerializedPageWriter, TrackedWrite},
    },
    schema::types::ColumnDescPtr,
};
use rowmill_sdk::{
    arrow_array::types::*,
    arrow_buffer::{BooleanBuffer, BooleanBufferBuilder},
    prelude::*,
};
use values::{Plain, numbers, texts};

use super::{Compression, DICTIONARY_BYTES};

/// A page ends after the step of rows that brings it to either of these.
const PAGE_BYTES: usize = 1 << 20;
const PAGE_ROWS: usize = 20_000;
const STEP_ROWS: usize = 128;

/// If no more than so few of the first values repeat, there are too many different ones for a dictionary.
const SAMPLE: usize = 1024;
const FEW_REPEATS: usize = 24;

/// The pages of a column, and what the footer says of them.
pub struct Chunk {
    pub pages: Bytes,
    pub facts: ColumnCloseResult,
}

/// Encodes the rows of `pieces`, if they have a type that is encoded here. Where the pieces end doesn't matter.
pub fn encode(pieces: &[Column], column: &ColumnDescPtr, compression: Compression) -> Option<Result<Chunk>> {
    let encoder = || Encoder::new(pieces, column, compression);
    Some(match (pieces.first()?.kind(), column.physical_type()) {
        (Type::String | Type::Char | Type::Bytes, _) => encoder().encode(&texts(pieces)),
        (Type::Byte, _) => encoder().encode(&numbers::<Int8Type, i32>(pieces, Into::into)),
        (Type::Short, _) => encoder().encode(&numbers::<Int16Type, i32>(pieces, Into::into)),
        (Type::Int, _) => encoder().encode(&numbers::<Int32Type, i32>(pieces, Into::into)),
        (Type::Long, _) => encoder().encode(&numbers::<Int64Type, i64>(pieces, Into::into)),
        (Type::Date, _) => encoder().encode(&numbers::<Date32Type, i32>(pieces, Into::into)),
        (Type::DateTime | Type::Instant, _) => {
            encoder().encode(&numbers::<TimestampMicrosecondType, i64>(pieces, Into::into))
        }
        // Parquet keeps a decimal in 32 bits only if its precision fits them.
        (Type::Decimal { .. }, Physical::INT32) => {
            encoder().encode(&numbers::<Decimal64Type, i32>(pieces, |unscaled| unscaled as i32))
        }
        (Type::Decimal { .. }, Physical::INT64) => {
            encoder().encode(&numbers::<Decimal64Type, i64>(pieces, Into::into))
        }
        _ => return None,
    })
}

struct Encoder<'a> {
    column: &'a ColumnDescPtr,
    compression: Compression,
    /// Which rows hold a value.
    valid: BooleanBuffer,
    pages: TrackedWrite<Vec<u8>>,
    unpacked_bytes: usize,
}

/// The different values of a column, and the number of each row's among them.
struct Dictionary<T> {
    values: Vec<T>,
    numbers: Vec<u16>,
}

impl<T: Plain> Dictionary<T> {
    fn of(all: &[T]) -> Option<Self> {
        let mut known = HashMap::with_capacity(all.len().min(SAMPLE));
        let mut values = Vec::new();
        let mut numbers = vec![0; all.len()];
        let mut bytes = 0;
        for (numbers, step) in numbers.chunks_mut(SAMPLE).zip(all.chunks(SAMPLE)) {
            let is_first = values.is_empty();
            for (number, &value) in numbers.iter_mut().zip(step) {
                *number = known.get(&value).copied().unwrap_or_else(|| {
                    // Each value takes four bytes or more, so the limit is passed long before this could wrap.
                    let number = values.len() as u16;
                    bytes += value.size();
                    values.push(value);
                    known.insert(value, number);
                    number
                });
            }
            if bytes > DICTIONARY_BYTES || (is_first && values.len() + FEW_REPEATS >= SAMPLE) {
                return None;
            }
        }
        (!values.is_empty()).then_some(Self { values, numbers })
    }
}

impl<'a> Encoder<'a> {
    fn new(pieces: &[Column], column: &'a ColumnDescPtr, compression: Compression) -> Self {
        let mut valid = BooleanBufferBuilder::new(pieces.iter().map(Column::len).sum());
        for piece in pieces {
            match piece.validity() {
                Some(of_piece) => valid.append_buffer(of_piece.inner()),
                None => valid.append_n(piece.len(), true),
            }
        }
        Self {
            column,
            compression,
            valid: valid.finish(),
            pages: TrackedWrite::new(Vec::new()),
            unpacked_bytes: 0,
        }
    }

    /// `values` are those of the rows that are not null.
    fn encode<T: Plain>(mut self, values: &[T]) -> Result<Chunk> {
        let rows = self.valid.len();
        if self.column.max_def_level() == 0 && values.len() < rows {
            bail!("the column `{}` may not hold null", self.column.name());
        }
        let dictionary = Dictionary::of(values);
        let encoding = if dictionary.is_some() { Encoding::RLE_DICTIONARY } else { Encoding::PLAIN };
        let mut counts = Vec::new();
        if let Some(Dictionary { values, .. }) = &dictionary {
            let mut page = Vec::new();
            T::put_all(values, &mut page);
            let num_values = values.len() as u32;
            self.write(page, |buf| Page::DictionaryPage {
                buf,
                num_values,
                encoding: Encoding::PLAIN,
                is_sorted: false,
            })?;
            counts.push(PageEncodingStats {
                page_type: PageType::DICTIONARY_PAGE,
                encoding: Encoding::PLAIN,
                count: 1,
            });
        }
        let data_start = self.pages.bytes_written();
        let count = self.write_rows(values, dictionary.as_ref(), encoding)?;
        counts.push(PageEncodingStats { page_type: PageType::DATA_PAGE, encoding, count });

        let different = dictionary.as_ref().map_or(values, |dictionary| &dictionary.values);
        let pages = Bytes::from(self.pages.into_inner()?);
        let metadata = ColumnChunkMetaData::builder(self.column.clone())
            .set_compression(self.compression.codec())
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, encoding])
            .set_page_encoding_stats(counts)
            .set_total_compressed_size(pages.len() as i64)
            .set_total_uncompressed_size(self.unpacked_bytes as i64)
            .set_num_values(rows as i64)
            .set_dictionary_page_offset(dictionary.as_ref().map(|_| 0))
            .set_data_page_offset(data_start as i64)
            .set_statistics(T::statistics(values::bounds(different), (rows - values.len()) as u64))
            .build()?;
        let facts = ColumnCloseResult {
            bytes_written: pages.len() as u64,
            rows_written: rows as u64,
            metadata,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        Ok(Chunk { pages, facts })
    }

    /// Writes the data pages, and gives how many they are.
    fn write_rows<T: Plain>(
        &mut self,
        values: &[T],
        dictionary: Option<&Dictionary<T>>,
        encoding: Encoding,
    ) -> Result<i32> {
        let (mut row, mut value, mut pages) = (0, 0, 0);
        while row < self.valid.len() {
            let (first_row, first_value, mut bytes) = (row, value, 0);
            while row < self.valid.len() && row - first_row < PAGE_ROWS && bytes < PAGE_BYTES {
                let step = self.valid.slice(row, STEP_ROWS.min(self.valid.len() - row));
                let of_step = &values[value..][..step.count_set_bits()];
                bytes += match dictionary {
                    Some(_) => size_of::<u16>() * of_step.len(),
                    None => of_step.iter().map(T::size).sum(),
                };
                row += step.len();
                value += of_step.len();
            }
            let valid = self.valid.slice(first_row, row - first_row);
            let mut page = Vec::with_capacity(valid.len() / 8 + bytes + 64);
            if self.column.max_def_level() > 0 {
                hybrid::put_levels(&valid, &mut page);
            }
            match dictionary {
                Some(Dictionary { values, numbers }) => {
                    hybrid::put_numbers(&numbers[first_value..value], values.len(), &mut page)
                }
                None => T::put_all(&values[first_value..value], &mut page),
            }
            self.write(page, |buf| Page::DataPage {
                buf,
                num_values: valid.len() as u32,
                encoding,
                def_level_encoding: Encoding::RLE,
                rep_level_encoding: Encoding::RLE,
                statistics: None,
            })?;
            pages += 1;
        }
        Ok(pages)
    }

    fn write(&mut self, bytes: Vec<u8>, page_of: impl FnOnce(Bytes) -> Page) -> Result<()> {
        let size = bytes.len();
        let packed = match self.compression {
            Compression::Snappy => snap::raw::Encoder::new().compress_vec(&bytes)?,
            Compression::Zstd => zstd::bulk::compress(&bytes, ZstdLevel::default().compression_level())?,
            Compression::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
                encoder.write_all(&bytes)?;
                encoder.finish()?
            }
            Compression::Lz4 => lz4_flex::block::compress(&bytes),
            Compression::None => bytes,
        };
        let page = CompressedPage::new(page_of(packed.into()), size);
        self.unpacked_bytes += SerializedPageWriter::new(&mut self.pages).write_page(page)?.uncompressed_size;
        Ok(())
    }
}
