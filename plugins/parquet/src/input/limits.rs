//! Refusing what is too long. A page is unpacked whole, so its size is checked before that takes the memory.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use bytes::Bytes;
use parquet::{
    column::page::PageReader,
    errors::Result as ParquetResult,
    file::{
        metadata::ColumnChunkMetaData,
        reader::{ChunkReader, Length},
        serialized_reader::SerializedPageReader,
    },
};
use rowmill_sdk::{
    arrow_array::{ArrayRef, cast::AsArray},
    prelude::*,
};
use rowmill_sdk_files::MAX_RECORD_BYTES;

pub fn too_long() -> Error {
    error!("a value is longer than the limit of {} MiB", MAX_RECORD_BYTES >> 20)
}

pub fn first_too_long(array: &ArrayRef) -> Option<usize> {
    let parts = array.as_string_view_opt().map(|texts| (texts.views(), texts.data_buffers()));
    let parts =
        parts.or_else(|| array.as_binary_view_opt().map(|bytes| (bytes.views(), bytes.data_buffers())));
    let (views, _) =
        parts.filter(|(_, buffers)| buffers.iter().any(|buffer| buffer.len() > MAX_RECORD_BYTES))?;
    // A view starts with its length.
    views.iter().position(|&view| view as u32 as usize > MAX_RECORD_BYTES)
}

/// Fails if the footer or a page's header shows that a column of one row group holds too much.
pub fn check_chunk(file: &File, chunk: &ColumnChunkMetaData, max_page_mib: u64) -> Result<()> {
    let most = max_page_mib.saturating_mul(1 << 20);
    if chunk.uncompressed_size() / chunk.num_values().max(1) > MAX_RECORD_BYTES as i64 {
        return Err(too_long());
    }
    if chunk.uncompressed_size() as u64 <= most {
        return Ok(());
    }
    let headers = Arc::new(PageHeaders { file: file.try_clone()?, largest: AtomicU64::new(0) });
    let mut pages = SerializedPageReader::new(headers.clone(), chunk, chunk.num_values() as usize, None)?;
    while pages.peek_next_page()?.is_some() {
        pages.skip_next_page()?;
    }
    let largest = headers.largest.load(Relaxed);
    if largest <= most {
        return Ok(());
    }
    let mebibytes = largest.div_ceil(1 << 20);
    Err(error!("a page unpacks to {mebibytes} MiB, which is over the limit of {max_page_mib} MiB").help(
        format!(
            "leave the column out, or raise `max_page_mib` if none of its values is longer than {} MiB",
            MAX_RECORD_BYTES >> 20
        ),
    ))
}

/// A file that notes the sizes in the page headers that are read from it, which the crate keeps to itself.
struct PageHeaders {
    file: File,
    largest: AtomicU64,
}

impl Length for PageHeaders {
    fn len(&self) -> u64 {
        self.file.len()
    }
}

impl ChunkReader for PageHeaders {
    type T = BufReader<File>;

    fn get_read(&self, start: u64) -> ParquetResult<Self::T> {
        /// In Thrift's compact protocol: the next field, which is an `i32` of 7 bits a byte, with its sign last.
        const NEXT_NUMBER: u8 = 0x15;
        let mut reader = self.file.get_read(start)?;
        if let [NEXT_NUMBER, _kind, NEXT_NUMBER, size @ ..] = reader.fill_buf()?
            && let Some(last) = size.iter().take(5).position(|byte| byte & 0x80 == 0)
        {
            let signed = size[..=last].iter().rfold(0, |high, byte| (high << 7) | u64::from(byte & 0x7F));
            self.largest.fetch_max(signed >> 1, Relaxed);
        }
        Ok(reader)
    }

    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        self.file.get_bytes(start, length)
    }
}
