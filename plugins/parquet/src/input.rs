//! tFileInputParquet.

mod decoder;
mod layout;
mod limits;
mod opened;
mod shared_file;

use std::sync::{Arc, Mutex};

use decoder::{Decoder, Failure};
use layout::{Layout, Supply};
use opened::Opened;
use rowmill_sdk::{ErrorKind, JobInfo, Origin, prelude::*, spread::Spread};
use rowmill_sdk_files::{FileColumn, FilePorts, InputFiles, Missing, by_file};
use rowmill_sdk_text::Convert;

/// Reads rows from a Parquet file.
///
/// Columns are found by name, whatever their case, spaces or underscores, and only those that the schema
/// asks for are decoded. A value that its column's type can't hold exactly makes a bad row, whose line
/// is its number in the file. A timestamp that is marked as UTC is turned into the job's zone. A time
/// of day and a UUID are strings. Lists, maps and structs can't be read, and neither can Brotli or LZO compression.
///
/// A folder such as `year=2024` gives its value to that column of the files under it, unless they have the column
/// themselves. Where only some files of a glob have a column, the others give its `default`, or null. On a
/// server, where the files are not searched ahead, such a column needs a `default`.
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
    /// The columns. With none, they are those of all the files, or on a server of the first. Each `key=value`
    /// folder that a wildcard has matched adds a string.
    schema: Option<Schema>,
    /// The most rows to read, bad ones included.
    limit: Option<u64>,
    /// A file is refused if one of its pages unpacks to more than this many MiB. One value may have 64 MiB at most.
    #[default(256)]
    max_page_mib: u64,
    #[serde(flatten)]
    file_column: FileColumn,
}

impl Component for FileInputParquet {
    fn describe() -> Descriptor {
        Descriptor::source().rejects().reach(Reach::Reads)
    }

    fn plan(mut self, plan: &Plan) -> Result<Work> {
        rowmill_sdk_files::probe_rows(plan, &self.file, self.missing);
        // Standard input can't be opened again, so the run goes on from where planning stopped.
        let mut begun = None;
        let takes_all = self.schema.is_none();
        let settled = || plan.settled_output("main").map(|port| self.file_column.own_columns(port));
        let schema = match self.schema.take().or_else(settled) {
            Some(schema) => schema,
            None if plan.may_read_data() => {
                let mut files = InputFiles::find(&self.file, self.missing, &plan.run()?)?.skipping_empty();
                let first = next_opened(&mut files);
                let schema = layout::schema_of(&self.file, first.as_ref().map(|(_, first)| first))?;
                begun = Some((files, first));
                schema
            }
            None => {
                plan.unknown_output("main");
                plan.unknown_output("reject");
                return Err(error!("its columns are in its file").of_kind(ErrorKind::NeedsData));
            }
        };
        let ports = FilePorts::declare(plan, &self.file, &schema, &self.file_column)?;
        plan.spreads(match self.limit {
            Some(_) => Spread::Not("it has a `limit`".into()),
            None => by_file(&self.file, self.missing),
        });
        let planned = Arc::new(Planned { settings: self, schema, takes_all, job: plan.job().clone(), ports });
        let begun = Mutex::new(begun);
        Ok(Work::source(move |run| {
            let Self { file, missing, limit, .. } = &planned.settings;
            let (files, first) = match begun.lock()?.take() {
                Some(begun) => begun,
                None => (InputFiles::find(file, *missing, run)?.skipping_empty(), None),
            };
            let layout = Layout::new(file, planned.takes_all);
            let cursor = Cursor { files, first, layout, next: None, rows_left: limit.unwrap_or(u64::MAX) };
            Ok(Reading { planned: planned.clone(), cursor: cursor.into() })
        }))
    }
}

/// The next file's name, and the file or why it can't be read.
fn next_opened(files: &mut InputFiles) -> Option<(String, Result<Opened>)> {
    let opened = files.next()?.and_then(Opened::new);
    Some((files.last_name().into(), opened))
}

struct Planned {
    settings: FileInputParquet,
    schema: Schema,
    /// Whether the job gave no schema, and so wants every column.
    takes_all: bool,
    job: JobInfo,
    ports: FilePorts,
}

/// One batch of a file.
#[derive(Clone)]
struct Piece {
    decoder: Arc<Decoder>,
    /// For each column of the schema.
    supplies: Arc<[Supply]>,
    batch: u64,
}

struct Cursor {
    files: InputFiles,
    /// The file that planning has opened.
    first: Option<(String, Result<Opened>)>,
    layout: Layout,
    next: Option<Piece>,
    rows_left: u64,
}

enum Split {
    /// With how many of its rows are wanted.
    Rows(Piece, usize),
    /// The name of a file that has given no rows, and what is wrong with it.
    Broken(String, Error),
}

struct Reading {
    planned: Arc<Planned>,
    cursor: Mutex<Cursor>,
}

impl Source for Reading {
    type Split = Split;

    fn next_split(&self, _run: &Run) -> Result<Option<Split>> {
        let Planned { settings, schema, .. } = &*self.planned;
        let Cursor { files, first, layout, next, rows_left } = &mut *self.cursor.lock()?;
        while *rows_left > 0 {
            if let Some(piece) = next.take()
                && let rows @ 1.. = (*rows_left).min(piece.decoder.rows_in(piece.batch) as u64)
            {
                // A broken file's rows don't count towards the limit, so that must be known before the next cut.
                if settings.limit.is_some() && piece.batch == 0 {
                    piece.decoder.try_first_batch()?;
                }
                if !piece.decoder.is_broken() {
                    *rows_left -= rows;
                    *next = Some(Piece { batch: piece.batch + 1, ..piece.clone() });
                }
                return Ok(Some(Split::Rows(piece, rows as usize)));
            }
            let Some((name, opened)) = first.take().or_else(|| next_opened(files)) else { break };
            let piece = opened.and_then(|opened| {
                let (columns, supplies) = layout.supplies(&opened, schema)?;
                Ok(Piece {
                    decoder: opened.decoder(&columns, settings.max_page_mib)?.into(),
                    supplies,
                    batch: 0,
                })
            });
            match piece {
                Ok(piece) => *next = Some(piece),
                Err(cause) => return Ok(Some(Split::Broken(name, cause))),
            }
        }
        Ok(None)
    }

    fn read(&self, split: Split, out: &mut Out) -> Result<()> {
        let Planned { settings, schema, job, ports, .. } = &*self.planned;
        let (Piece { decoder, supplies, batch }, count) = match split {
            Split::Rows(piece, count) => (piece, count),
            Split::Broken(name, cause) => return ports.reject_file(&name, cause, out),
        };
        let arrays = match decoder.take(batch)? {
            Ok(arrays) => arrays,
            Err(Failure { cause, .. }) if batch == 0 => return ports.reject_file(&decoder.name, cause, out),
            // The file's first split rejects it.
            Err(Failure { batch: 0, .. }) => return Ok(()),
            Err(Failure { cause, .. }) => return Err(cause),
        };
        let origin = Origin::consecutive(decoder.name.clone(), Decoder::rows_before(batch) + 1)
            .among_several(InputFiles::may_be_several(&settings.file));
        let mut bad = Vec::new();
        let columns = schema.iter().zip(&*supplies).map(|(field, supply)| {
            let (array, is_uuid) = match supply {
                &Supply::Decoded { position, is_uuid } => (&arrays[position].slice(0, count), is_uuid),
                Supply::Constant(text) => {
                    let value = text.as_deref().map(Value::from).or_else(|| field.default.clone());
                    let value = value.unwrap_or_default().convert(field, job).unwrap_or_else(|error| {
                        bad.extend((0..count).map(|row| BadRow::new(row, error.clone())));
                        Value::Null
                    });
                    return Column::repeat(field.kind, &value, count);
                }
            };
            if let Some(row) = limits::first_too_long(array) {
                let place = format!("{}, line {}", origin.source(), origin.line(row));
                return Err(limits::too_long().in_column(&field.name).context(place));
            }
            rowmill_sdk_arrow::convert(array, is_uuid, field, job, &mut bad)
        });
        let rows = Batch::new(count, columns.collect::<Result<_>>()?)?;
        let name = origin.source().to_string();
        ports.send(&name, rows.with_origin(origin), bad, out).map(drop)
    }
}
