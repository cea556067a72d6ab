//! Compressed output, chosen by the file's extension as it is for input.

use std::{
    fs::File,
    io::{self, BufWriter, Read, Seek, Write},
    path::Path,
};

use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use rowmill_sdk::{Result, error};
use zip::{ZipWriter, write::SimpleFileOptions};

use super::Assembly;
use crate::input::has_extension;

/// Past this level, Deflate takes twice as long to save a few bytes in a hundred.
const DEFLATE_LEVEL: u32 = 3;

/// A format in which compressed pieces may follow one another. So blocks are packed on many
/// threads, and an append is only more pieces.
#[derive(Clone, Copy)]
pub(super) enum Codec {
    Gzip,
    Zstd,
}

impl Codec {
    pub fn of(path: &Path) -> Option<Self> {
        let known = [("gz", Self::Gzip), ("zst", Self::Zstd)];
        known.into_iter().find(|(extension, _)| has_extension(path, extension)).map(|(_, codec)| codec)
    }

    pub fn pack(self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Self::Gzip => {
                let mut encoder = GzEncoder::new(Vec::new(), Compression::new(DEFLATE_LEVEL));
                encoder.write_all(bytes)?;
                encoder.finish()
            }
            Self::Zstd => zstd::bulk::compress(bytes, zstd::DEFAULT_COMPRESSION_LEVEL),
        }
    }

    pub fn unpack(self, mut file: &File) -> io::Result<Box<dyn Read + '_>> {
        file.rewind()?;
        Ok(match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(file)),
            Self::Zstd => Box::new(zstd::Decoder::new(file)?),
        })
    }
}

/// An archive that holds what was written, under the archive's own name less `.zip`. If that leaves
/// no extension, it gets `usual_extension`.
pub(super) fn zip(mut parts: Assembly, usual_extension: &str) -> Result<File> {
    if parts.old.is_some() {
        return Err(error!("rows can't be added to a zip archive").help(
            "write a `.gz` file or give each archive its own name; `append = false` would replace it",
        ));
    }
    let mut name = Path::new(parts.path.file_stem().unwrap_or_default()).to_path_buf();
    if name.extension().is_none() {
        name.set_extension(usual_extension);
    }
    let options = SimpleFileOptions::default()
        .compression_level(Some(DEFLATE_LEVEL.into()))
        .last_modified_time(parts.now.try_into().unwrap_or_default())
        .large_file(parts.written.metadata()?.len() >= 1 << 31);
    let mut archive = ZipWriter::new(BufWriter::new(parts.scratch()?));
    archive.start_file(name.to_string_lossy(), options)?;
    io::copy(&mut parts.written, &mut archive)?;
    Ok(archive.finish()?.into_inner()?)
}
