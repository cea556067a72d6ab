//! tFileInputJSON.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use rowmill_sdk::{Origin, prelude::*, tracing};
use rowmill_sdk_files::{Encoding, FileColumn, FilePorts, InputFile, InputFiles, Missing};

use super::{
    Loop, Mapping,
    cut::{Chunk, Cutter, Descent, Record},
    rows::{Columns, Rows},
    survey::Survey,
};
use crate::tape::{Kind, Node, Tape};

/// Reads rows from a file of JSON or JSON Lines.
///
/// Paths follow RFC 9535, with its functions. They may also leave out `$.`, and have signs such as `-` in a name.
///
/// A value that is missing or null gives the column's `default`, or null. Numbers keep their digits, and may be
/// `NaN` or `Infinity`. A row that is no object, where the columns are members, is a bad row. An
/// object or an array goes into a string column as JSON text. So do the matches of a path that can match
/// several values. The job fails if the file has nothing at `loop`, or has none of the columns. A column
/// that no row of a file has causes a warning. In JSON Lines a broken line is a bad row, unless the file is cut short
/// in it. In other JSON it fails the job. A broken file of a glob is one bad row, if it has at most 512 KiB or
/// its fault is within those.
///
/// A file of any size streams, if `loop` is some names and then `[*]` or a filter, and no `source` has
/// `$` or `../`. Otherwise a document is one record, which may have 64 MiB. Values nest 200 deep at most.
///
/// `orders.json`:
///
/// ```json
/// {"shop": "north", "orders": [
///   {"id": 1, "total": 12.50, "buyer": {"name": "Ada"}},
///   {"total": 7, "id": 2}
/// ]}
/// ```
///
/// ```toml
/// [components.orders]
/// type = "tFileInputJSON"
/// file = "orders.json"
/// loop = "$.orders[*]"
/// schema.id = "int"
/// schema.total = "decimal"
/// schema.buyer = { type = "string", source = "buyer.name" }
/// schema.shop = { type = "string", source = "$.shop" }
///
/// [components.show]
/// type = "tLogRow"
/// input = "orders"
/// ```
///
/// ```text
/// 1|12.50|Ada|north
/// 2|7||north
/// ```
#[settings]
pub struct FileInput {
    /// A file or a glob, which may be compressed, or `-` for standard input.
    file: FilePath,
    #[serde(flatten)]
    mapping: Mapping,
    /// Whether each line is a JSON document. By default that is so for a `.jsonl` or `.ndjson` file, and
    /// for a file whose first line is a whole document with more after it.
    lines: Option<bool>,
    /// Its encoding. By default it is UTF-8, or what a byte-order mark says.
    encoding: Option<Encoding>,
    /// What to do if there is no file.
    #[default]
    missing: Missing,
    #[serde(flatten)]
    file_column: FileColumn,
}

struct Planned {
    settings: FileInput,
    way: Loop,
    columns: Columns,
    descent: Option<Descent>,
    ports: FilePorts,
}

impl Component for FileInput {
    fn describe() -> Descriptor {
        Descriptor::source().reach(Reach::Reads).rejects()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        rowmill_sdk_files::probe_rows(plan, &self.file, self.missing);
        let ports = FilePorts::declare(plan, &self.file, &self.mapping.schema, &self.file_column)?;
        let columns = Columns::plan(&self.mapping, plan.job())?;
        let way = self.mapping.plan_loop(&columns)?;
        let descent = Descent { names: way.names.clone(), into_array: way.steps_for_item().is_some() };
        let descent = Some(descent).filter(|_| !columns.look_outside() && !way.rest.filters_look_outside());
        plan.spreads(rowmill_sdk_files::by_file(&self.file, self.missing));
        let planned = Arc::new(Planned { settings: self, way, columns, descent, ports });
        Ok(Work::source(move |run| {
            let files = InputFiles::find(&planned.settings.file, planned.settings.missing, run)?;
            Ok(Reading {
                planned: planned.clone(),
                cutting: Mutex::new((files.skipping_empty(), None)),
                seen: Mutex::default(),
                survey: Survey::new(&planned.columns),
            })
        }))
    }
}

struct Reading {
    planned: Arc<Planned>,
    cutting: Mutex<(InputFiles, Option<Cutter>)>,
    /// One for each file.
    seen: Mutex<Vec<Arc<Seen>>>,
    survey: Survey,
}

/// What a file has turned out to hold. A file in which nothing is found is a mistake, not a blank.
struct Seen {
    name: Arc<str>,
    has_place: AtomicBool,
    /// For each column, whether any row has it.
    columns: Vec<AtomicBool>,
    is_rejected: AtomicBool,
    /// The members of some row that has any.
    members: Mutex<Vec<String>>,
}

impl Seen {
    fn has_any_column(&self) -> bool {
        self.columns.iter().any(|is_found| is_found.load(Relaxed))
    }

    /// What is wrong with the file, once all of it has been read.
    fn fault(&self, mapping: &Mapping) -> Result<Option<Error>> {
        let name = &self.name;
        if !self.has_place.load(Relaxed) {
            return Ok(Some(error!("{name} has nothing at {}, which is the `loop`", mapping.rows_at)));
        }
        let members = self.members.lock()?;
        // With `zip`, an empty array has no match for any column.
        if mapping.zip || members.is_empty() || self.has_any_column() {
            return Ok(None);
        }
        let shown = members[..members.len().min(10)].join("`, `");
        Ok(Some(error!("no row of {name} has any of the columns; one has `{shown}`")
            .help("set `loop` to where the rows are, as in \"$.items[*]\"; a `source` starts at the row unless it has `$`")))
    }
}

enum Split {
    Records {
        chunk: Chunk,
        seen: Arc<Seen>,
        is_whole_file: bool,
    },
    /// The name of a file that has given no rows, and what is wrong with it.
    Broken(String, Error),
}

impl Reading {
    /// Names the files in which no row has a column that other files have, as if each had been read alone.
    fn warn_of_lacking_files(&self) -> Result<()> {
        let seen = self.seen.lock()?;
        let read = seen.iter().filter(|file| file.has_any_column() && !file.is_rejected.load(Relaxed));
        for (position, name) in self.planned.columns.names().enumerate() {
            let (having, lacking): (Vec<_>, Vec<_>) =
                read.clone().partition(|file| file.columns[position].load(Relaxed));
            if let (Some(other), [first, more @ ..]) = (having.first(), &lacking[..]) {
                let more =
                    if more.is_empty() { String::new() } else { format!(" or of {} more", more.len()) };
                tracing::warn!(
                    "no row of {}{more} has the column `{name}`, which {} has",
                    first.name,
                    other.name
                );
            }
        }
        Ok(())
    }

    /// Opens a file, and cuts its first chunk. A fault that shows by then can still reject the whole file.
    fn begin(&self, mut file: InputFile) -> Result<Option<(Cutter, Split)>> {
        let Planned { settings, descent, ports, columns, .. } = &*self.planned;
        // No line starts a list and stops there, whatever the file's name says.
        let opens_list = matches!(file.peek(8)?, [b'[', b'\r' | b'\n', ..]);
        let is_lines = settings.lines.unwrap_or_else(|| !opens_list && crate::is_named_as_lines(file.name()));
        // No lines are no rows, but no text is no document.
        let has_no_lines = is_lines && file.peek(8)?.trim_ascii().is_empty();
        let name = file.name().clone();
        let lines = settings.lines.or(is_lines.then_some(true));
        let mut cutter = Cutter::new(file.text(settings.encoding)?, descent.clone(), lines);
        let chunk = cutter.next_chunk()?;
        if let Some(cause) = cutter.failure.take_if(|cause| ports.is_bad_file(cause)) {
            return Err(cause);
        }
        let seen = Arc::new(Seen {
            name,
            has_place: (has_no_lines || cutter.has_entered).into(),
            columns: columns.names().map(|_| false.into()).collect(),
            is_rejected: false.into(),
            members: Mutex::default(),
        });
        let Some(chunk) = chunk else { return seen.fault(&settings.mapping)?.map_or(Ok(None), Err) };
        self.seen.lock()?.push(seen.clone());
        Ok(Some((cutter, Split::Records { is_whole_file: chunk.is_last, chunk, seen })))
    }
}

impl Source for Reading {
    type Split = Split;

    fn next_split(&self, _run: &Run) -> Result<Option<Split>> {
        let (files, current) = &mut *self.cutting.lock()?;
        if let Some(cutter) = current
            && let Some(chunk) = cutter.next_chunk()?
            && let Some(seen) = self.seen.lock()?.last().cloned()
        {
            return Ok(Some(Split::Records { chunk, seen, is_whole_file: false }));
        }
        *current = None;
        while let Some(file) = files.next() {
            match file.and_then(|file| self.begin(file)) {
                Ok(None) => {}
                Ok(Some((cutter, split))) => {
                    *current = Some(cutter);
                    return Ok(Some(split));
                }
                Err(cause) => return Ok(Some(Split::Broken(files.last_name().into(), cause))),
            }
        }
        Ok(None)
    }

    fn read(&self, split: Split, out: &mut Out) -> Result<()> {
        let Planned { settings, way, ports, .. } = &*self.planned;
        let (chunk, seen, is_whole_file) = match split {
            Split::Records { chunk, seen, is_whole_file } => (chunk, seen, is_whole_file),
            Split::Broken(name, cause) => return ports.reject_file(&name, cause, out),
        };
        let mut has_sent = false;
        let mut cut_short = None;
        let mut misfits = 0;
        let mut batch = Building {
            rows: Rows::new(&self.planned.columns),
            chunk: &chunk,
            written: Vec::new(),
            counted: (0, chunk.first_line),
            is_one_of_several: InputFiles::may_be_several(&self.planned.settings.file),
            is_zipped: self.planned.settings.mapping.zip,
        };
        let (mut tape, mut sent, mut members) = (Tape::lenient(), Ok(()), Vec::new());
        for (range, record) in &chunk.records {
            let text = &chunk.text[range.clone()];
            let is_one_row = match record {
                Record::Misfit(line) => {
                    misfits += batch.push_misfit(&settings.mapping, &format!("see line {line}"), range);
                    continue;
                }
                Record::Item => way.steps_for_item().is_some_and(<[_]>::is_empty),
                Record::Place | Record::Document | Record::UnendedLine => way.steps.is_empty(),
            };
            if is_one_row
                && !batch.rows.is_full()
                && let Some(length) = batch.rows.push_flat(text)
            {
                batch.written.push(range.start..range.start + length);
                continue;
            }
            let node = match tape.parse(text) {
                Ok(node) => node,
                Err(malformed) => {
                    seen.has_place.store(true, Relaxed);
                    let is_cut_short = *record == Record::UnendedLine && malformed.is_at_end(text);
                    let error = malformed.error(text);
                    if is_cut_short {
                        cut_short = Some(error.clone().context(&seen.name));
                    }
                    batch.rows.push_bad(if is_cut_short { BadRow::cut_short(error) } else { error });
                    batch.written.push(range.clone());
                    continue;
                }
            };
            if matches!(record, Record::Document | Record::UnendedLine)
                && let Some(cause) = way.misfit(node)
            {
                misfits += batch.push_misfit(&settings.mapping, &cause, range);
            }
            let mut row = |row: Node| {
                if members.is_empty() && row.kind() == Kind::Object {
                    members.extend(row.children().map(|member| member.key().to_string()));
                }
                batch.rows.push(row);
                let start = range.start + row.offset();
                batch.written.resize(batch.rows.len(), start..start + row.written().len());
                if batch.rows.is_full() && sent.is_ok() {
                    sent = batch.send(ports, out);
                    has_sent = true;
                }
            };
            match record {
                Record::Item => way.rows_of_item(node, &mut row),
                Record::Place | Record::Misfit(_) => way.rows(node, &mut row),
                Record::Document | Record::UnendedLine => way.enter(node).into_iter().for_each(|place| {
                    seen.has_place.store(true, Relaxed);
                    way.rows(place, &mut row);
                }),
            }
            if batch.rows.pushed == 0 {
                let taken = match record {
                    Record::Item => way.steps.len() - way.steps_for_item().unwrap_or_default().len(),
                    Record::Place => way.names.len(),
                    Record::Document | Record::UnendedLine | Record::Misfit(_) => 0,
                };
                self.survey.note_no_rows(&way.steps, taken, node)?;
            }
        }
        self.survey.note_rows(&batch.rows)?;
        for (column, &is_found) in seen.columns.iter().zip(&batch.rows.found) {
            column.fetch_or(is_found, Relaxed);
        }
        if !members.is_empty() {
            *seen.members.lock()? = members;
        }
        if is_whole_file
            && !has_sent
            && !out.stops_at_bad_row()
            && let Some(cause) = cut_short.or(seen.fault(&settings.mapping)?)
            && ports.is_bad_file(&cause)
        {
            seen.is_rejected.store(true, Relaxed);
            return ports.reject_file(&seen.name, cause, out);
        }
        out.drop_rows(misfits, "documents without the `loop`");
        sent.and_then(|()| batch.send(ports, out))
    }

    fn close(&self, _run: &Run) -> Result<()> {
        let Planned { settings: FileInput { file, mapping, .. }, way, columns, .. } = &*self.planned;
        for seen in self.seen.lock()?.iter().filter(|seen| !seen.is_rejected.load(Relaxed)) {
            seen.fault(mapping)?.map_or(Ok(()), Err)?;
        }
        if !mapping.check_names {
            return Ok(());
        }
        let source = file.display().to_string();
        self.survey.judge_columns(&source, columns)?;
        self.warn_of_lacking_files()?;
        self.survey.complaint(&source, &mapping.rows_at, &way.steps)?.map_or(Ok(()), Err)
    }
}

/// The rows of a chunk that have not been sent yet.
struct Building<'a> {
    rows: Rows<'a>,
    chunk: &'a Chunk,
    /// Where each is in the chunk.
    written: Vec<std::ops::Range<usize>>,
    /// A place in the chunk, and its line.
    counted: (usize, u64),
    is_one_of_several: bool,
    is_zipped: bool,
}

impl Building<'_> {
    /// Makes a bad row of a document that lacks the loop's list, or else gives 1 for the count of dropped ones.
    fn push_misfit(&mut self, mapping: &Mapping, cause: &str, range: &std::ops::Range<usize>) -> usize {
        if !mapping.check_names {
            return 1;
        }
        let error = error!("the document has nothing at {}, which is the `loop`: {cause}", mapping.rows_at);
        let help = "if it may be absent, set `check_names = false`";
        self.rows.push_bad(error.help(help).with_code(BadRow::MALFORMED));
        self.written.push(range.clone());
        0
    }

    fn line_at(&mut self, at: usize) -> i64 {
        let (from, line) = self.counted;
        let breaks = memchr::memchr_iter(b'\n', &self.chunk.text.as_bytes()[from.min(at)..from.max(at)])
            .count() as u64;
        self.counted = (at, if at >= from { line + breaks } else { line - breaks });
        self.counted.1 as i64
    }

    fn send(&mut self, ports: &FilePorts, out: &mut Out) -> Result<()> {
        let written = std::mem::take(&mut self.written);
        let lines = written.iter().map(|row| self.line_at(row.start)).collect();
        let (columns, mut bad) = self.rows.take()?;
        // A zipped row has no text of its own, and its whole document would be too much for each.
        if !self.is_zipped {
            bad.iter_mut()
                .for_each(|bad| bad.record = Some(self.chunk.text[written[bad.row].clone()].into()));
        }
        let rows = Batch::new(written.len(), columns)?.with_origin(
            Origin::on_lines(self.chunk.name.clone(), lines).among_several(self.is_one_of_several),
        );
        ports.send(&self.chunk.name, rows, bad, out).map(drop)
    }
}
