//! tFileOutputParquet.

mod append;
mod chunk;
mod groups;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use arrow_schema::{Field as ArrowField, Schema as ArrowSchema, SchemaRef};
use chunk::Chunk;
use groups::{Compact, Group, group_bytes};
use parquet::{
    arrow::arrow_writer::{
        ArrowColumnChunk, ArrowRowGroupWriterFactory, ArrowWriter, ArrowWriterOptions, compute_leaves,
    },
    basic::Compression as Codec,
    file::{
        properties::{EnabledStatistics, WriterProperties},
        writer::SerializedFileWriter,
    },
    schema::types::ColumnDescPtr,
};
use rowmill_sdk::{memory::ReservationRef, prelude::*};
use rowmill_sdk_arrow::plain_decimals;
use rowmill_sdk_files::{Destination, OutputFile, Picker};

/// A column whose distinct values outgrow this is written plainly, which is faster and no larger.
const DICTIONARY_BYTES: usize = 64 << 10;

/// Writes rows to a Parquet file, and passes them on.
///
/// The file is committed as tFileOutputDelimited's is, but adding rows to it costs a copy of the old
/// ones in each run, and they must have the same columns. A `datetime` is a timestamp in microseconds with no zone, and
/// an `instant` is one in UTC. A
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
    /// Whether rows are added to the file. If it is not set, the file is replaced the first time that a
    /// run writes it, and [added to](../jobs.md#output-files) after that.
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

impl Compression {
    fn codec(self) -> Codec {
        match self {
            Self::Snappy => Codec::SNAPPY,
            Self::Zstd => Codec::ZSTD(Default::default()),
            Self::Gzip => Codec::GZIP(Default::default()),
            Self::Lz4 => Codec::LZ4_RAW,
            Self::None => Codec::UNCOMPRESSED,
        }
    }
}

/// How rows are encoded.
#[derive(Clone)]
struct Format {
    layout: SchemaRef,
    properties: WriterProperties,
}

impl Format {
    fn options(&self) -> ArrowWriterOptions {
        ArrowWriterOptions::new().with_properties(self.properties.clone()).with_skip_arrow_metadata(true)
    }
}

struct Planned {
    picker: Picker,
    format: Format,
    compression: Compression,
    destination: Destination,
    main: Port,
}

impl Component for FileOutputParquet {
    fn describe() -> Descriptor {
        Descriptor::transform().confined().rejects().sets(
            "FILE_NAME",
            Type::String,
            "The file's absolute path.",
        )
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let main = plan.output("main", plan.input());
        plan.reject_output(plan.input());
        let destination = Destination::plan(plan, &self.file, self.append).may_replace(self.replace);
        let picker = Picker::typed(self.schema, plan)?;
        if picker.fields.is_empty() {
            bail!("there are no columns to write");
        }
        let columns = picker
            .fields
            .iter()
            .map(|field| ArrowField::new(field.source_name(), field.kind.arrow(), field.nullable));
        let layout = Arc::new(ArrowSchema::new(columns.collect::<Vec<_>>()));
        let properties = WriterProperties::builder()
            .set_compression(self.compression.codec())
            .set_dictionary_page_size_limit(DICTIONARY_BYTES)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .build();
        let format = Format { layout, properties };
        let for_joining = format.clone();
        let destination = destination
            .holding(("Parquet", &format.layout))
            .assembled(move |parts| append::join(parts, &for_joining));
        let planned = Arc::new(Planned { picker, format, compression: self.compression, destination, main });
        Ok(Work::transform(move |run| {
            run.set_own("FILE_NAME", planned.destination.name())?;
            let writer = ArrowWriter::try_new_with_options(
                planned.destination.open(run)?,
                planned.format.layout.clone(),
                planned.format.options(),
            )?;
            let (file, encoders) = writer.into_serialized_writer()?;
            let columns = file.schema_descr().columns().to_vec();
            let written = Mutex::new(Written { file, waiting: BTreeMap::new() });
            Ok(Writing {
                planned: planned.clone(),
                columns,
                encoders,
                filling: Ordered::default(),
                written,
                memory: run.reserve()?,
            })
        }))
    }
}

/// Row groups fill in order, are encoded on whichever thread filled them, and are written in order.
struct Writing {
    planned: Arc<Planned>,
    columns: Vec<ColumnDescPtr>,
    encoders: ArrowRowGroupWriterFactory,
    filling: Ordered<Group>,
    written: Mutex<Written>,
    memory: ReservationRef,
}

struct Written {
    file: SerializedFileWriter<OutputFile>,
    /// Encoded groups, by number, that are ahead of one that isn't.
    waiting: BTreeMap<usize, Vec<Encoded>>,
}

/// One column of a group.
enum Encoded {
    Here(Chunk),
    ByTheCrate(ArrowColumnChunk),
}

impl Writing {
    /// Whether the group `filling` may fill while all before it that are not written yet are encoded.
    fn has_room(&self, filling: usize) -> Result<bool> {
        let unwritten = filling - self.written.lock()?.file.flushed_row_groups().len();
        // A group that is being encoded may be held twice.
        self.memory.resize((2 * unwritten + 1) * group_bytes(self.planned.picker.fields.len()))
    }

    fn write(&self, group: Group) -> Result<()> {
        let number = group.number;
        let encoders = self.encoders.create_column_writers(number)?;
        let columns = encoders.into_iter().zip(self.planned.format.layout.fields()).zip(&self.columns);
        let chunks = columns.zip(group.into_columns()).map(|(((mut encoder, field), column), pieces)| {
            let pieces =
                pieces.into_iter().map(|piece| plain_decimals(&piece)).collect::<Result<Vec<_>>>()?;
            if let Some(chunk) = chunk::encode(&pieces, column, self.planned.compression) {
                return chunk.map(Encoded::Here);
            }
            // The crate may end a page after any piece, and the pieces end where batches do.
            let whole = Column::concat(pieces[0].kind(), &pieces)?;
            compute_leaves(field, whole.array())?.iter().try_for_each(|leaf| encoder.write(leaf))?;
            Ok(Encoded::ByTheCrate(encoder.close()?))
        });
        let chunks = chunks.collect::<Result<_>>()?;

        let Written { file, waiting } = &mut *self.written.lock()?;
        waiting.insert(number, chunks);
        while let Some(chunks) = waiting.remove(&file.flushed_row_groups().len()) {
            let mut row_group = file.next_row_group()?;
            chunks.into_iter().try_for_each(|chunk| match chunk {
                Encoded::Here(Chunk { pages, facts }) => row_group.append_column(&pages, facts),
                Encoded::ByTheCrate(chunk) => chunk.append_to_row_group(&mut row_group),
            })?;
            row_group.close()?;
        }
        Ok(())
    }
}

impl Transform for Writing {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let mut bad = Vec::new();
        let picked = self.planned.picker.pick(&rows, &mut bad)?;
        let good = out.reject_among(&rows, bad)?;
        let picked = Compact::new(&picked.filter(&good)?)?;

        let mut filling = out.turn(&self.filling)?;
        let full = filling.add(&picked)?;
        drop(picked);
        // Keeping the turn keeps the next group from filling while this one is encoded.
        let turn = (!full.is_empty() && !self.has_room(filling.number)?).then_some(filling);
        full.into_iter().try_for_each(|group| self.write(group))?;
        drop(turn);
        out.deliver(self.planned.main, rows.filter(&good)?)
    }

    fn finish(&self, _run: &Run) -> Result<Option<Rest>> {
        self.filling.lock()?.take()?.map_or(Ok(()), |last| self.write(last))?;
        self.memory.resize(0)?;
        let file = &mut self.written.lock()?.file;
        if file.flushed_row_groups().is_empty() {
            file.inner().note_no_rows();
        }
        file.finish()?;
        Ok(None)
    }
}
