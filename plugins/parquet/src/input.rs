//! tFileInputParquet.

use std::{
    fs::File,
    io,
    path::Path,
    sync::{Arc, Mutex},
};

use arrow_schema::{DataType, Field as ArrowField, Schema as ArrowSchema};
use parquet::{
    arrow::{
        ProjectionMask,
        arrow_reader::{
            ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
            ParquetRecordBatchReaderBuilder,
        },
    },
    basic::Type as Physical,
};
use rowmill_sdk::{
    ErrorKind, JobInfo, Origin,
    arrow_array::{ArrayRef, RecordBatch, cast::AsArray},
    prelude::*,
    spread::Spread,
};
use rowmill_sdk_files::{InputFile, InputFiles, MAX_RECORD_BYTES, Missing, by_file};
use rowmill_sdk_text::{Convert, ConvertColumn};

use crate::columns::{column_of, kind_of};

const MAGIC: &[u8] = b"PAR1";

/// Reads rows from a Parquet file.
///
/// Columns are found by name, whatever their case, spaces or underscores, and only those that the schema
/// asks for are decoded. A value that its column's type can't hold exactly makes a bad row, whose line
/// is its number in the file. A timestamp that is marked as UTC is turned into the job's zone, and a time
/// of day is a string. Lists, maps and structs can't be read, and neither can Brotli or LZO compression.
///
/// ```toml
/// [components.orders]
/// type = "tFixedFlowInput"
/// schema = { id = "int", price = "decimal(10,2)", note = "string" }
/// rows = [[1, 12.5, "gift"], [2, 8, "plain"]]
///
/// [components.write]
/// type = "tFileOutputParquet"
/// input = "orders"
/// file = "orders.parquet"
///
/// [components.read]
/// type = "tFileInputParquet"
/// file = "orders.parquet"
/// schema = { price = "decimal(10,2)", id = "long" }
/// on_subjob_ok = "write"
///
/// [components.show]
/// type = "tLogRow"
/// input = "read"
/// ```
///
/// ```text
/// 12.50|1
/// 8.00|2
/// ```
#[settings]
pub struct FileInputParquet {
    /// The file, a glob whose matches are read in name order, or `-` for standard input.
    file: FilePath,
    /// What to do if there is no such file, or the glob matches none.
    #[default]
    missing: Missing,
    /// The columns. With none, they are those of the first file.
    schema: Option<Schema>,
    /// The most rows to read, bad ones included.
    limit: Option<u64>,
}

impl Component for FileInputParquet {
    fn describe() -> Descriptor {
        Descriptor::source().rejects().reach(Reach::Reads)
    }

    fn plan(mut self, plan: &Plan) -> Result<Work> {
        rowmill_sdk_files::probe_rows(plan, &self.file, self.missing);
        // Standard input can't be opened again, so the run goes on from where planning stopped.
        let (mut begun, takes_all) = (None, self.schema.is_none());
        let schema = match self.schema.take().or_else(|| plan.settled_output("main").cloned()) {
            Some(schema) => schema,
            None if plan.may_read_data() => {
                let mut files = InputFiles::find(&self.file, self.missing, &plan.run()?)?;
                let first = files.next().map(|file| Opened::new(file?)).transpose()?;
                let schema = first.as_ref().map(Opened::schema).transpose()?.unwrap_or_default();
                begun = Some((files, first));
                schema
            }
            None => {
                plan.unknown_output("main");
                plan.unknown_output("reject");
                return Err(error!("its columns are in its file").of_kind(ErrorKind::NeedsData));
            }
        };
        let main = plan.output("main", &schema);
        plan.reject_output(&schema);
        plan.spreads(match self.limit {
            Some(_) => Spread::Not("it has a `limit`".into()),
            None => by_file(&self.file, self.missing),
        });
        let (planned, begun) = (
            Arc::new(Planned {
                schema,
                takes_all,
                job: plan.job().clone(),
                may_be_several: InputFiles::may_be_several(&self.file),
                main,
            }),
            Mutex::new(begun),
        );
        Ok(Work::source(move |run| {
            let (files, first) = match begun.lock()?.take() {
                Some(begun) => begun,
                None => (InputFiles::find(&self.file, self.missing, run)?, None),
            };
            let current = first.map(|first| first.decoder(&planned)).transpose()?;
            let cursor = Cursor { files, current, rows_left: self.limit.unwrap_or(u64::MAX) };
            Ok(Reading { planned: planned.clone(), cursor: cursor.into() })
        }))
    }
}

/// A file whose footer has been read.
struct Opened {
    name: Arc<str>,
    file: File,
    footer: ArrowReaderMetadata,
}

impl Opened {
    fn new(mut input: InputFile) -> Result<Self> {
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
                let is_legacy = leaves
                    .iter()
                    .any(|leaf| leaf.name() == field.name() && leaf.physical_type() == Physical::INT96);
                ArrowField::clone(field).with_data_type(match field.data_type() {
                    DataType::Utf8 => DataType::Utf8View,
                    DataType::Binary => DataType::BinaryView,
                    // In nanoseconds, these would wrap around after the year 2262. Spark and Hive write them in UTC.
                    DataType::Timestamp(..) if is_legacy => Type::Instant.arrow(),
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

    fn field(&self, column: &ArrowField) -> Result<Field> {
        let (name, layout) = (column.name(), column.data_type());
        kind_of(layout).map(|kind| Field::new(name, kind)).ok_or_else(|| {
            error!("{}: the column `{name}` holds {layout}, which can't be read", self.name)
                .help("give a `schema` that leaves it out")
        })
    }

    fn schema(&self) -> Result<Schema> {
        self.footer.schema().fields().iter().map(|column| self.field(column)).collect()
    }

    /// Where the column is that `field` reads.
    fn find(&self, field: &Field) -> Result<usize> {
        let (columns, name) = (self.footer.schema().fields(), field.source_name());
        let (names, plain) = (|| columns.iter().map(|column| column.name()), Field::plain_name(name));
        let mut alike = names().enumerate().filter(|(_, other)| Field::plain_name(other) == plain);
        match names()
            .position(|other| other == name)
            .or_else(|| alike.next().filter(|_| alike.next().is_none()).map(|it| it.0))
        {
            Some(position) => self.field(&columns[position]).map(|_| position),
            None => Err(error!("{} has no one column named `{name}`", self.name).suggest(name, names())),
        }
    }

    fn decoder(self, Planned { schema, takes_all, .. }: &Planned) -> Result<Decoder> {
        if *takes_all && self.footer.schema().fields().len() > schema.len() {
            return Err(error!("{} has columns that the first file lacks", self.name)
                .help("give a `schema`, to say which columns are wanted"));
        }
        let wanted: Vec<_> = schema.iter().map(|field| self.find(field)).collect::<Result<_>>()?;
        let mut decoded = wanted.clone();
        decoded.sort_unstable();
        decoded.dedup();
        let positions = wanted.iter().map(|column| decoded.partition_point(|other| other < column)).collect();
        let mask = ProjectionMask::roots(self.footer.parquet_schema(), decoded);
        // A page is unpacked whole, so what the footer gives away is refused before any is read.
        let chunks =
            self.footer.metadata().row_groups().iter().flat_map(|group| group.columns().iter().enumerate());
        for (_, chunk) in chunks.filter(|(leaf, _)| mask.leaf_included(*leaf)) {
            if chunk.uncompressed_size() / chunk.num_values().max(1) > MAX_RECORD_BYTES as i64 {
                return Err(too_long().in_column(chunk.column_path().string()).context(&self.name));
            }
        }
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(self.file, self.footer);
        let batches = builder.with_projection(mask).with_batch_size(Batch::USUAL_ROWS).build();
        let batches = batches.context(|| format!("can't read {}", self.name))?;
        Ok(Decoder { name: self.name, batches, positions, next_row: 1 })
    }
}

fn too_long() -> Error {
    error!("a value is longer than the limit of {} MiB", MAX_RECORD_BYTES >> 20)
}

fn first_too_long(array: &ArrayRef) -> Option<usize> {
    let views = array.as_string_view_opt().map(|texts| texts.views());
    let views = views.or_else(|| array.as_binary_view_opt().map(|bytes| bytes.views()))?;
    // A view starts with its length.
    views.iter().position(|&view| view as u32 as usize > MAX_RECORD_BYTES)
}

/// The file itself, or a copy if it came out of a pipe or an archive.
fn seekable(input: &mut InputFile) -> Result<File> {
    let (path, mut start) = (Path::new(&**input.name()), [0; MAGIC.len()]);
    if path.is_file()
        && let Ok(mut file) = File::open(path)
        && io::Read::read_exact(&mut file, &mut start).is_ok_and(|()| start == MAGIC)
    {
        // A loop that adds to the file uses an old version again, unless a reader still holds that.
        let _ = file.try_lock_shared();
        return Ok(file);
    }
    let mut copy = tempfile::tempfile()?;
    io::copy(input, &mut copy)?;
    Ok(copy)
}

struct Decoder {
    name: Arc<str>,
    batches: ParquetRecordBatchReader,
    /// Where each column of the schema is in a decoded batch.
    positions: Vec<usize>,
    next_row: u64,
}

struct Planned {
    schema: Schema,
    /// Whether the job gave no schema, and so wants every column.
    takes_all: bool,
    job: JobInfo,
    may_be_several: bool,
    main: Port,
}

struct Cursor {
    files: InputFiles,
    current: Option<Decoder>,
    rows_left: u64,
}

struct Reading {
    planned: Arc<Planned>,
    cursor: Mutex<Cursor>,
}

impl Source for Reading {
    type Split = (RecordBatch, Origin);

    /// A row group may be of any size, so it is decoded here, a batch at a time, while other threads
    /// carry the earlier batches on.
    fn next_split(&self, _run: &Run) -> Result<Option<Self::Split>> {
        let Cursor { files, current, rows_left } = &mut *self.cursor.lock()?;
        while *rows_left > 0 {
            if let Some(decoder) = current
                && let Some(batch) = decoder.batches.next()
            {
                let batch = batch.context(|| format!("can't read {}", decoder.name))?;
                let (rows, origin) = (
                    (*rows_left).min(batch.num_rows() as u64),
                    Origin::consecutive(decoder.name.clone(), decoder.next_row)
                        .among_several(self.planned.may_be_several),
                );
                (*rows_left, decoder.next_row) = (*rows_left - rows, decoder.next_row + rows);
                return Ok(Some((batch.slice(0, rows as usize).project(&decoder.positions)?, origin)));
            }
            let Some(file) = files.next() else { break };
            *current = Some(Opened::new(file?)?.decoder(&self.planned)?);
        }
        Ok(None)
    }

    fn read(&self, (batch, origin): Self::Split, out: &mut Out) -> Result<()> {
        let (Planned { schema, job, main, .. }, mut bad) = (&*self.planned, Vec::new());
        let columns = schema.iter().zip(batch.columns()).map(|(field, array)| {
            if let Some(row) = first_too_long(array) {
                let place = format!("{}, line {}", origin.source(), origin.line(row));
                return Err(too_long().in_column(&field.name).context(place));
            }
            let column =
                column_of(array, |row, error| bad.push(BadRow::new(row, error.in_column(&field.name))))?;
            match (column.kind(), field.kind) {
                (Type::Instant, Type::String) => spell_moments(&column, job)?,
                _ => column,
            }
            .convert(field, job, &mut bad)
        });
        let rows = Batch::new(batch.num_rows(), columns.collect::<Result<_>>()?)?.with_origin(origin);
        let good = out.reject(rows, bad)?;
        out.send(*main, good)
    }
}

fn spell_moments(moments: &Column, job: &JobInfo) -> Result<Column> {
    let zone = job.zone()?;
    let text = Field::new("", Type::String);
    let spelled = moments.values().map(|value| match value {
        Value::Instant(moment) => moment.unambiguous_in(&zone).convert(&text, job),
        null => Ok(null),
    });
    Column::from_values(Type::String, spelled.collect::<Result<Vec<_>>>()?)
}
