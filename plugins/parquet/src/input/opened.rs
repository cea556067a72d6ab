//! One Parquet file.

use std::{fs::File, io, path::Path, sync::Arc};

use arrow_schema::{DataType, Field as ArrowField, Fields, Schema as ArrowSchema};
use parquet::{
    arrow::{
        ProjectionMask,
        arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder},
    },
    basic::{ConvertedType, LogicalType, Type as Physical},
    file::metadata::RowGroupMetaData,
    schema::types::ColumnDescriptor,
};
use rowmill_sdk::prelude::*;
use rowmill_sdk_arrow::kind_of;
use rowmill_sdk_files::InputFile;

use super::{
    decoder::{Decoder, MOST_LANES},
    limits,
    shared_file::SharedFile,
};

const MAGIC: &[u8] = b"PAR1";

/// A file whose footer has been read.
pub struct Opened {
    pub name: Arc<str>,
    file: File,
    footer: ArrowReaderMetadata,
}

impl Opened {
    pub fn new(mut input: InputFile) -> Result<Self> {
        let name = input.name().clone();
        if input.peek(MAGIC.len())? != MAGIC {
            bail!("{name} is not a Parquet file");
        }
        let mut open = || -> Result<_> {
            let file = seekable(&mut input)?;
            // The Arrow types that its writer had in mind would only be more layouts to handle.
            let footer =
                ArrowReaderMetadata::load(&file, ArrowReaderOptions::new().with_skip_arrow_metadata(true))?;
            let leaves = footer.parquet_schema().columns();
            let fields = footer.schema().fields().iter().map(|field| {
                let leaf = leaves.iter().find(|leaf| is_leaf_of(leaf, field));
                let is_legacy = leaf.is_some_and(|leaf| leaf.physical_type() == Physical::INT96);
                let is_integer = leaf
                    .is_some_and(|leaf| matches!(leaf.physical_type(), Physical::INT32 | Physical::INT64));
                let is_enum = leaf.is_some_and(|leaf| leaf.converted_type() == ConvertedType::ENUM);
                ArrowField::clone(field).with_data_type(match field.data_type() {
                    DataType::Utf8 => DataType::Utf8View,
                    DataType::Binary if is_enum => DataType::Utf8View,
                    DataType::Binary => DataType::BinaryView,
                    // In nanoseconds, these would wrap around after the year 2262. Spark and Hive write them in UTC.
                    DataType::Timestamp(..) if is_legacy => Type::Instant.arrow(),
                    // These would only be widened and narrowed again.
                    &DataType::Decimal128(precision @ ..=Type::NARROW_PRECISION, scale) if is_integer => {
                        DataType::Decimal64(precision, scale)
                    }
                    other => other.clone(),
                })
            });
            let options =
                ArrowReaderOptions::new().with_schema(ArrowSchema::new(fields.collect::<Vec<_>>()).into());
            Ok((file, ArrowReaderMetadata::try_new(footer.metadata().clone(), options)?))
        };
        let (file, footer) = open().context(|| format!("can't read {name}"))?;
        Ok(Self { name, file, footer })
    }

    pub fn columns(&self) -> &Fields {
        self.footer.schema().fields()
    }

    pub fn is_uuid(&self, column: &ArrowField) -> bool {
        let mut leaves = self.footer.parquet_schema().columns().iter();
        *column.data_type() == DataType::FixedSizeBinary(16)
            && leaves
                .any(|leaf| is_leaf_of(leaf, column) && leaf.logical_type_ref() == Some(&LogicalType::Uuid))
    }

    /// One of its columns, as a job with no schema gets it.
    pub fn field(&self, column: &ArrowField) -> Result<Field> {
        let (name, layout) = (column.name(), column.data_type());
        let kind = if self.is_uuid(column) { Some(Type::String) } else { kind_of(layout) };
        kind.map(|kind| Field::new(name, kind)).ok_or_else(|| {
            error!("{}: the column `{name}` holds {layout}, which can't be read", self.name)
                .help("give a `schema` that leaves it out")
        })
    }

    /// The rows of the columns at these positions.
    pub fn decoder(self, columns: &[usize], max_page_mib: u64) -> Result<Decoder> {
        let mask_of =
            |columns: &[usize]| ProjectionMask::roots(self.footer.parquet_schema(), columns.iter().copied());
        let mask = mask_of(columns);
        let chunks =
            self.footer.metadata().row_groups().iter().flat_map(|group| group.columns().iter().enumerate());
        for (_, chunk) in chunks.filter(|(leaf, _)| mask.leaf_included(*leaf)) {
            limits::check_chunk(&self.file, chunk, max_page_mib)
                .map_err(|error| error.in_column(chunk.column_descr().name()).context(&self.name))?;
        }
        // The widest row group counts, and each value has a view or a number besides its bytes.
        let group_row_bytes =
            |group: &RowGroupMetaData| group.total_byte_size() as u64 / group.num_rows().max(1) as u64;
        let row_bytes = self.footer.metadata().row_groups().iter().map(group_row_bytes).max().unwrap_or(0);
        let row_bytes = row_bytes.saturating_add((columns.len() * size_of::<u128>()) as u64);
        let start = || -> Result<_> {
            let mut counts = self.footer.metadata().row_groups().iter().map(|group| group.num_rows());
            let rows = counts.try_fold(0u64, |rows, count| rows.checked_add(count.try_into().ok()?));
            let file = SharedFile::new(self.file)?;
            let readers = columns.chunks(columns.len().div_ceil(MOST_LANES).max(1)).map(|lane| {
                let builder =
                    ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), self.footer.clone());
                builder.with_projection(mask_of(lane)).with_batch_size(Batch::USUAL_ROWS).build()
            });
            let rows = rows.ok_or_else(|| error!("its footer is damaged"))?;
            Ok(Decoder::new(self.name.clone(), rows, row_bytes, readers.collect::<Result<_, _>>()?))
        };
        start().context(|| format!("can't read {}", self.name))
    }
}

fn is_leaf_of(leaf: &ColumnDescriptor, column: &ArrowField) -> bool {
    matches!(leaf.path().parts(), [name] if name == column.name())
}

/// The file itself, or a copy if it came out of a pipe or an archive.
fn seekable(input: &mut InputFile) -> Result<File> {
    let (path, mut start) = (Path::new(&**input.name()), [0; MAGIC.len()]);
    if path.is_file()
        && let Ok(mut file) = File::open(path)
        && io::Read::read_exact(&mut file, &mut start).is_ok_and(|()| start == MAGIC)
    {
        // A loop that adds to the file uses an old version again, unless a reader still holds that.
        // Windows keeps no old versions, and there the lock would keep writers out.
        #[cfg(unix)]
        let _ = file.try_lock_shared();
        return Ok(file);
    }
    let mut copy = tempfile::tempfile()?;
    io::copy(input, &mut copy)?;
    Ok(copy)
}
