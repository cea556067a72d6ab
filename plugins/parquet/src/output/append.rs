//! Adding row groups to a file.
//!
//! The footer lists every row group and is written anew each time. So small groups at the end of the file
//! are merged with the new one, and a loop of small items leaves few groups and takes linear time.

use std::{
    fs::File,
    io::{self, BufWriter, Read, Seek, SeekFrom},
};

use parquet::{
    arrow::{
        ArrowWriter,
        arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder},
    },
    file::metadata::{
        ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataReader, ParquetMetaDataWriter,
        RowGroupMetaData,
    },
};
use rowmill_sdk::prelude::*;
use rowmill_sdk_files::Assembly;

use super::{
    Format,
    groups::{GROUP_ROWS, group_bytes},
};

/// The length of the `PAR1` that a file starts with.
const MAGIC: u64 = 4;

/// The row groups of the old file and then the new ones. Only those that are merged are decoded.
pub fn join(parts: Assembly, format: &Format) -> Result<File> {
    let Some(old) = parts.old.as_ref().filter(|old| old.metadata().is_ok_and(|facts| facts.len() > 0)) else {
        return Ok(parts.written);
    };
    let old_footer = footer(old)?;
    let new_footer = footer(&parts.written)?;
    let facts = old_footer.file_metadata();
    if facts.schema_descr().columns() != new_footer.file_metadata().schema_descr().columns() {
        return Err(error!(
            "its columns or their types differ from those of the new rows, so those can't be added"
        )
        .help("write the same columns, or write to another file"));
    }
    let kept = &old_footer.row_groups()[..count_kept(old_footer.row_groups(), new_footer.row_groups())];
    let merged = match kept.len() < old_footer.num_row_groups() {
        true => {
            let sources = [(old, &old_footer, kept.len()), (&parts.written, &new_footer, 0)];
            let merged = merge(sources, parts.scratch()?, format)?;
            Some((footer(&merged)?, merged))
        }
        false => None,
    };
    let (added, mut source) =
        merged.as_ref().map_or((&new_footer, &parts.written), |(footer, file)| (footer, file));

    let kept_end = end_of(kept)?;
    let mut joined = parts.keeping(kept_end)?;
    source.seek(SeekFrom::Start(MAGIC))?;
    io::copy(&mut source.take(end_of(added.row_groups())? - MAGIC), &mut joined)?;

    let shift = (kept_end - MAGIC) as i64;
    let groups =
        kept.iter().map(|group| (group, 0)).chain(added.row_groups().iter().map(|group| (group, shift)));
    let groups = (0..).zip(groups).map(|(number, (group, shift))| moved(group, number, shift));
    let groups: Vec<_> = groups.collect::<Result<_>>()?;
    let facts = FileMetaData::new(
        facts.version(),
        groups.iter().map(RowGroupMetaData::num_rows).fold(0, i64::saturating_add),
        facts.created_by().map(String::from),
        facts.key_value_metadata().cloned(),
        facts.schema_descr_ptr(),
        facts.column_orders().cloned(),
    );
    let mut buffered = BufWriter::new(joined);
    ParquetMetaDataWriter::new(&mut buffered, &ParquetMetaData::new(facts, groups)).finish()?;
    Ok(buffered.into_inner()?)
}

fn footer(file: &File) -> Result<ParquetMetaData> {
    Ok(ParquetMetaDataReader::new().parse_and_finish(file)?)
}

/// How many of the `old` groups stay as they are. A group is merged only when that makes it half as large
/// again, so each row is encoded again only a few times.
fn count_kept(old: &[RowGroupMetaData], new: &[RowGroupMetaData]) -> usize {
    let [new] = new else { return old.len() };
    let mut rows = new.num_rows();
    let mut bytes = new.total_byte_size();
    let merges = |group: &&RowGroupMetaData| {
        let is_small = group.num_rows() <= rows.saturating_mul(2);
        rows = rows.saturating_add(group.num_rows());
        bytes = bytes.saturating_add(group.total_byte_size());
        is_small && rows <= GROUP_ROWS as i64 && bytes <= group_bytes(new.num_columns()) as i64
    };
    old.len() - old.iter().rev().take_while(merges).count()
}

/// Writes to `file`, as one row group, the groups of each source from the given one on.
fn merge(sources: [(&File, &ParquetMetaData, usize); 2], file: File, format: &Format) -> Result<File> {
    let mut writer = ArrowWriter::try_new_with_options(file, format.layout.clone(), format.options())?;
    for (source, footer, first) in sources {
        end_of(footer.row_groups())?;
        let options = ArrowReaderOptions::new().with_schema(format.layout.clone());
        let metadata = ArrowReaderMetadata::try_new(footer.clone().into(), options)?;
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(source.try_clone()?, metadata);
        for rows in reader.with_row_groups((first..footer.num_row_groups()).collect()).build()? {
            writer.write(&rows?)?;
        }
    }
    Ok(writer.into_inner()?)
}

fn start_of(column: &ColumnChunkMetaData) -> i64 {
    column.dictionary_page_offset().filter(|&offset| offset != 0).unwrap_or(column.data_page_offset())
}

/// Where the last page of `groups` ends.
fn end_of(groups: &[RowGroupMetaData]) -> Result<u64> {
    groups.iter().flat_map(RowGroupMetaData::columns).try_fold(MAGIC, |end, column| {
        match (u64::try_from(start_of(column)), u64::try_from(column.compressed_size())) {
            (Ok(start), Ok(length)) => Ok(end.max(start + length)),
            _ => bail!("its footer is damaged"),
        }
    })
}

/// `group` with its pages `shift` bytes further on, and without the indexes that stood after the old pages.
fn moved(group: &RowGroupMetaData, number: i32, shift: i64) -> Result<RowGroupMetaData> {
    let columns = group.columns().iter().map(|column| {
        (column.clone().into_builder())
            .set_data_page_offset(column.data_page_offset() + shift)
            .set_dictionary_page_offset(column.dictionary_page_offset().map(|offset| offset + shift))
            .set_bloom_filter_offset(None)
            .set_bloom_filter_length(None)
            .set_column_index_offset(None)
            .set_column_index_length(None)
            .set_offset_index_offset(None)
            .set_offset_index_length(None)
            .build()
    });
    let columns: Vec<_> = columns.collect::<Result<_, _>>()?;
    let start = columns.first().map_or(0, start_of);
    Ok(group
        .clone()
        .into_builder()
        .set_column_metadata(columns)
        .set_ordinal(number)
        .set_file_offset(start)
        .build()?)
}
