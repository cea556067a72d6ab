//! tFileInputJSON.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use rowmill_sdk::{Origin, prelude::*};
use rowmill_sdk_files::{Encoding, InputFiles, Missing};

use super::{
    Loop, Mapping,
    cut::{Chunk, Cutter, Descent, Record},
    rows::{Columns, Rows},
    survey::Survey,
};
use crate::{
    path,
    tape::{Kind, Node, Tape},
};

/// Reads rows from a file of JSON or JSON Lines.
///
/// A value that is missing or null gives the column's `default`, or null. Numbers keep their digits. An
/// object or an array goes into a string column as JSON text. So do the matches of a path that can match
/// several values. The job fails if the file has nothing at `loop`, or has none of the columns. A column
/// that no row has causes a warning. In JSON Lines a broken line is a bad row, unless the file is cut short
/// in it. In other JSON it fails the job.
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
}

struct Planned {
    settings: FileInput,
    way: Loop,
    columns: Columns,
    descent: Option<Descent>,
    main: Port,
}

impl Component for FileInput {
    fn describe() -> Descriptor {
        Descriptor::source().reach(Reach::Reads).rejects()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        rowmill_sdk_files::probe_rows(plan, &self.file, self.missing);
        let main = plan.output("main", &self.mapping.schema);
        plan.reject_output(&self.mapping.schema);
        let (way, columns) = (self.mapping.plan_loop()?, Columns::plan(&self.mapping, plan.job())?);
        let descent = Descent { names: way.names.clone(), into_array: way.steps_for_item().is_some() };
        let descent = Some(descent).filter(|_| !columns.look_outside() && !way.rest.filters_look_outside());
        plan.spreads(rowmill_sdk_files::by_file(&self.file, self.missing));
        let planned = Arc::new(Planned { settings: self, way, columns, descent, main });
        Ok(Work::source(move |run| {
            let files = InputFiles::find(&planned.settings.file, planned.settings.missing, run)?;
            Ok(Reading {
                planned: planned.clone(),
                cutting: Mutex::new((files, None)),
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
    has_column: AtomicBool,
    /// The members of some row that has any.
    members: Mutex<Vec<String>>,
}

impl Source for Reading {
    type Split = (Chunk, Arc<Seen>);

    fn next_split(&self, _run: &Run) -> Result<Option<Self::Split>> {
        let (Planned { settings, descent, .. }, (files, cutter)) =
            (&*self.planned, &mut *self.cutting.lock()?);
        let mut seen = self.seen.lock()?;
        loop {
            if let (Some(cutter), Some(seen)) = (&mut *cutter, seen.last()) {
                let chunk = cutter.next_chunk()?;
                seen.has_place.fetch_or(cutter.has_entered, Relaxed);
                if let Some(chunk) = chunk {
                    return Ok(Some((chunk, seen.clone())));
                }
            }
            let Some(mut file) = files.next().transpose()? else { return Ok(None) };
            // No line starts a list and stops there, whatever the file's name says.
            let opens_list = matches!(file.peek(8)?, [b'[', b'\r' | b'\n', ..]);
            let is_lines =
                settings.lines.unwrap_or_else(|| !opens_list && crate::is_named_as_lines(file.name()));
            // No lines are no rows, but no text is no document.
            let has_place = (is_lines && file.peek(8)?.trim_ascii().is_empty()).into();
            seen.push(Arc::new(Seen {
                name: file.name().clone(),
                has_place,
                has_column: false.into(),
                members: Mutex::default(),
            }));
            *cutter = Some(Cutter::new(
                file.text(settings.encoding)?,
                descent.clone(),
                settings.lines.or(is_lines.then_some(true)),
            ));
        }
    }

    fn read(&self, (chunk, seen): Self::Split, out: &mut Out) -> Result<()> {
        let way = &self.planned.way;
        let mut batch = Building {
            rows: Rows::new(&self.planned.columns),
            chunk: &chunk,
            written: Vec::new(),
            counted: (0, chunk.first_line),
            is_one_of_several: InputFiles::may_be_several(&self.planned.settings.file),
            is_zipped: self.planned.settings.mapping.zip,
        };
        let (mut tape, mut sent, mut members) = (Tape::default(), Ok(()), Vec::new());
        for (range, record) in &chunk.records {
            let text = &chunk.text[range.clone()];
            let node = match tape.parse(text) {
                Ok(node) => node,
                Err(malformed) => {
                    seen.has_place.store(true, Relaxed);
                    let is_cut_short = *record == Record::UnendedLine && malformed.is_at_end(text);
                    let error = malformed.error(text);
                    batch.rows.push_bad(if is_cut_short { BadRow::cut_short(error) } else { error });
                    batch.written.push(range.clone());
                    continue;
                }
            };
            let mut row = |row: Node| {
                if members.is_empty() && row.kind() == Kind::Object {
                    members.extend(row.children().map(|member| member.key().to_string()));
                }
                batch.rows.push(row);
                let start = range.start + row.offset();
                batch.written.resize(batch.rows.len(), start..start + row.written().len());
                if batch.rows.is_full() && sent.is_ok() {
                    sent = batch.send(self.planned.main, out);
                }
            };
            match record {
                Record::Item => path::select(way.steps_for_item().unwrap_or_default(), node, &mut row),
                Record::Place => way.rows(node, &mut row),
                Record::Document | Record::UnendedLine => way.enter(node).into_iter().for_each(|place| {
                    seen.has_place.store(true, Relaxed);
                    way.rows(place, &mut row);
                }),
            }
            if batch.rows.pushed == 0 {
                let taken = match record {
                    Record::Item => way.steps.len() - way.steps_for_item().unwrap_or_default().len(),
                    Record::Place => way.names.len(),
                    Record::Document | Record::UnendedLine => 0,
                };
                self.survey.note_no_rows(&way.steps, taken, node)?;
            }
        }
        self.survey.note_rows(&batch.rows);
        seen.has_column.fetch_or(batch.rows.found.contains(&true), Relaxed);
        if !members.is_empty() {
            *seen.members.lock()? = members;
        }
        sent.and_then(|()| batch.send(self.planned.main, out))
    }

    fn close(&self, _run: &Run) -> Result<()> {
        let Planned { settings: FileInput { file, mapping, .. }, way, columns, .. } = &*self.planned;
        for Seen { name, has_place, has_column, members } in self.seen.lock()?.iter().map(Arc::as_ref) {
            let members = members.lock()?;
            if !has_place.load(Relaxed) {
                bail!("{name} has nothing at {}, which is the `loop`", mapping.rows_at);
            }
            // With `zip`, an empty array has no match for any column.
            if !mapping.zip && !members.is_empty() && !has_column.load(Relaxed) {
                let shown = members[..members.len().min(10)].join("`, `");
                return Err(error!("no row of {name} has any of the columns; one has `{shown}`")
                    .help("set `loop` to where the rows are, as in \"$.items[*]\"; a `source` starts at the row unless it has `$`"));
            }
        }
        if !mapping.check_names {
            return Ok(());
        }
        let source = file.display().to_string();
        self.survey.warn_of_columns(&source, columns);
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
    fn line_at(&mut self, at: usize) -> i64 {
        let (from, line) = self.counted;
        let breaks = memchr::memchr_iter(b'\n', &self.chunk.text.as_bytes()[from.min(at)..from.max(at)])
            .count() as u64;
        self.counted = (at, if at >= from { line + breaks } else { line - breaks });
        self.counted.1 as i64
    }

    fn send(&mut self, main: Port, out: &mut Out) -> Result<()> {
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
        let good = out.reject(rows, bad)?;
        out.send(main, good)
    }
}
