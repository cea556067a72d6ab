//! tFileOutputParquet.

use std::{
    collections::BTreeMap,
    fs::File,
    sync::{Arc, Mutex},
};

use arrow_schema::{Field as ArrowField, Schema as ArrowSchema, SchemaRef};
use parquet::{
    arrow::arrow_writer::{
        ArrowColumnChunk, ArrowRowGroupWriterFactory, ArrowWriter, ArrowWriterOptions, compute_leaves,
    },
    basic::Compression as Codec,
    column::writer::ColumnCloseResult,
    file::{
        metadata::ParquetMetaDataReader,
        properties::{EnabledStatistics, WriterProperties},
        writer::SerializedFileWriter,
    },
};
use rowmill_sdk::{
    files::{Assembly, Destination, OutputFile, Picker},
    prelude::*,
    text::Formatter,
};

/// A row group ends with the batch that brings it to either of these.
const GROUP_ROWS: usize = 100_000;
const GROUP_BYTES: usize = 128 << 20;
/// A column whose distinct values outgrow this is written plainly, which is faster and no larger.
const DICTIONARY_BYTES: usize = 64 << 10;

/// Writes rows to a Parquet file, and passes them on.
///
/// The file is committed as tFileOutputDelimited's is, but adding rows to it costs a copy of the old
/// ones, which must have the same columns. A `datetime` is a timestamp in microseconds with no zone. A
/// `char` is a string, and so is a `decimal` with no fixed scale.
///
/// ```toml
/// [components.orders]
/// type = "tFixedFlowInput"
/// schema = { id = "int", placed = "date" }
/// rows = [[1, "2024-01-31"]]
///
/// [components.write]
/// type = "tFileOutputParquet"
/// input = "orders"
/// file = "orders.parquet"
/// compression = "zstd"
///
/// [components.read]
/// type = "tFileInputParquet"
/// file = "orders.parquet"
/// on_subjob_ok = "write"
///
/// [components.show]
/// type = "tLogRow"
/// input = "read"
/// header = true
/// ```
///
/// ```text
/// id|placed
/// 1|2024-01-31
/// ```
#[settings]
pub struct FileOutputParquet {
    /// The file to write, or `-` for standard output.
    file: FilePath,
    /// Whether rows are added to the file. If it is not set, the file is replaced the first time that
    /// the component writes it in a run, and added to after that.
    append: Option<bool>,
    /// Whether a file that exists may be replaced. If false, that fails the job.
    #[default(true)]
    replace: bool,
    /// Picks columns by name, and gives their order and their types. A column's `source` is its name in
    /// the file, and its `default` stands in for null. A value that its new type can't hold exactly
    /// makes a bad row.
    schema: Option<Schema>,
    /// How the pages are compressed.
    #[default(Compression::Snappy)]
    compression: Compression,
}

#[settings]
enum Compression {
    Snappy,
    Zstd,
    Gzip,
    Lz4,
    None,
}

struct Planned {
    picker: Picker,
    layout: SchemaRef,
    properties: WriterProperties,
    destination: Destination,
    main: Port,
}

impl Component for FileOutputParquet {
    fn describe() -> Descriptor {
        Descriptor::transform().rejects().sets("FILE_NAME", Type::String, "The file's absolute path.")
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let main = plan.output("main", plan.input());
        plan.reject_output(plan.input());
        let destination =
            Destination::plan(plan, &self.file, self.append).may_replace(self.replace).assembled(join);
        let picker = Picker::typed(self.schema, plan)?;
        if picker.fields.is_empty() {
            bail!("there are no columns to write");
        }
        let columns = picker
            .fields
            .iter()
            .map(|field| ArrowField::new(field.source_name(), field.kind.arrow(), field.nullable));
        let layout = Arc::new(ArrowSchema::new(columns.collect::<Vec<_>>()));
        let codec = match self.compression {
            Compression::Snappy => Codec::SNAPPY,
            Compression::Zstd => Codec::ZSTD(Default::default()),
            Compression::Gzip => Codec::GZIP(Default::default()),
            Compression::Lz4 => Codec::LZ4_RAW,
            Compression::None => Codec::UNCOMPRESSED,
        };
        let properties = WriterProperties::builder()
            .set_compression(codec)
            .set_dictionary_page_size_limit(DICTIONARY_BYTES)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .build();
        let planned = Arc::new(Planned { picker, layout, properties, destination, main });
        Ok(Work::transform(move |run| {
            run.set_own("FILE_NAME", planned.destination.name())?;
            let options = ArrowWriterOptions::new()
                .with_properties(planned.properties.clone())
                .with_skip_arrow_metadata(true);
            let writer = ArrowWriter::try_new_with_options(
                planned.destination.open(run)?,
                planned.layout.clone(),
                options,
            )?;
            let (file, encoders) = writer.into_serialized_writer()?;
            let written = Mutex::new(Written { file, waiting: BTreeMap::new() });
            Ok(Writing { planned: planned.clone(), encoders, filling: Ordered::default(), written })
        }))
    }
}

/// Row groups fill in order, are encoded on whichever thread filled them, and are written in order.
struct Writing {
    planned: Arc<Planned>,
    encoders: ArrowRowGroupWriterFactory,
    filling: Ordered<Group>,
    written: Mutex<Written>,
}

#[derive(Default)]
struct Group {
    number: usize,
    batches: Vec<Batch>,
    rows: usize,
    bytes: usize,
}

struct Written {
    file: SerializedFileWriter<OutputFile>,
    /// Encoded groups, by number, that are ahead of one that isn't.
    waiting: BTreeMap<usize, Vec<ArrowColumnChunk>>,
}

impl Writing {
    fn write(&self, group: Group) -> Result<()> {
        let encoders = self.encoders.create_column_writers(group.number)?;
        let chunks = encoders.into_iter().zip(self.planned.layout.fields()).enumerate().map(
            |(position, (mut encoder, field))| {
                for rows in &group.batches {
                    let column = plain_decimals(rows.column(position))?;
                    compute_leaves(field, column.array())?.iter().try_for_each(|leaf| encoder.write(leaf))?;
                }
                Ok(encoder.close()?)
            },
        );
        let chunks = chunks.collect::<Result<_>>()?;

        let Written { file, waiting } = &mut *self.written.lock()?;
        waiting.insert(group.number, chunks);
        while let Some(chunks) = waiting.remove(&file.flushed_row_groups().len()) {
            let mut row_group = file.next_row_group()?;
            chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut row_group))?;
            row_group.close()?;
        }
        Ok(())
    }
}

/// A `decimal` column may hold `1E+3`, which is written as `1000`.
fn plain_decimals(column: &Column) -> Result<Column> {
    if column.kind() != Type::BigDecimal {
        return Ok(column.clone());
    }
    Ok(Column::from_texts(
        column.values().map(|value| (!value.is_null()).then(|| Formatter::default().text(&value))),
    ))
}

impl Transform for Writing {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let mut bad = Vec::new();
        let picked = self.planned.picker.pick(&rows, &mut bad)?;
        let good = out.reject_among(&rows, bad)?;
        let picked = picked.filter(&good)?;
        // String columns of one batch share a buffer, so the largest column says more than their sum.
        let bytes = picked.columns().iter().map(|column| column.array().get_buffer_memory_size()).max();

        let mut group = out.turn(&self.filling)?;
        (group.rows, group.bytes) = (group.rows + picked.len(), group.bytes + bytes.unwrap_or(0));
        group.batches.push(picked);
        let is_full =
            group.rows >= GROUP_ROWS || (group.bytes >= GROUP_BYTES && group.rows >= Batch::USUAL_ROWS);
        let next = Group { number: group.number + 1, ..Group::default() };
        let full = is_full.then(|| std::mem::replace(&mut *group, next));
        drop(group);
        full.map_or(Ok(()), |full| self.write(full))?;
        out.deliver(self.planned.main, rows.filter(&good)?)
    }

    fn finish(&self, _run: &Run) -> Result<Option<Rest>> {
        let last = std::mem::take(&mut *self.filling.lock()?);
        if last.rows > 0 {
            self.write(last)?;
        }
        self.written.lock()?.file.finish()?;
        Ok(None)
    }
}

/// The row groups of the old file and then the new ones, copied without being decoded.
fn join(parts: Assembly) -> Result<File> {
    let Some(old) = parts.old.as_ref().filter(|old| old.metadata().is_ok_and(|facts| facts.len() > 0)) else {
        return Ok(parts.written);
    };
    let footer = |file| ParquetMetaDataReader::new().parse_and_finish(file);
    let sources = [(old, footer(old)?), (&parts.written, footer(&parts.written)?)];
    let [old_facts, new_facts] = sources.each_ref().map(|(_, footer)| footer.file_metadata());
    if old_facts.schema_descr().columns() != new_facts.schema_descr().columns() {
        return Err(error!(
            "its columns or their types differ from those of the new rows, so those can't be added"
        )
        .help("write the same columns, or write to another file"));
    }
    let properties =
        WriterProperties::builder().set_key_value_metadata(old_facts.key_value_metadata().cloned()).build();
    let mut joined = SerializedFileWriter::new(
        parts.scratch()?,
        old_facts.schema_descr().root_schema_ptr(),
        properties.into(),
    )?;
    for (file, footer) in &sources {
        for group in footer.row_groups() {
            let mut copy = joined.next_row_group()?;
            for column in group.columns() {
                let chunk = ColumnCloseResult {
                    bytes_written: column.compressed_size() as u64,
                    rows_written: group.num_rows() as u64,
                    metadata: column.clone(),
                    bloom_filter: None,
                    column_index: None,
                    offset_index: None,
                };
                copy.append_column(*file, chunk)?;
            }
            copy.close()?;
        }
    }
    Ok(joined.into_inner()?)
}
