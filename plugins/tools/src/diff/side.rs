//! The rows of one side of a comparison.

use std::{
    collections::HashSet,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use rowmill_sdk::{Splits, prelude::*};
use rowmill_sdk_host::workbench::{Account, Added, Part};

use super::{Options, columns::Columns};
use crate::{
    command,
    infer::Tree,
    preview,
    reader::{Format, Location, Reader},
    stream::{self, Stream, Tap},
    words,
};

/// Sorts the rows that a part named `rows` gives. Equal rows of one key meet whatever their order.
const SORT: &str = r#"components.sorted = { type = "tSortRow", input = "rows", by = ["key", "content"] }"#;

/// One row, in a batch whose last column is its line.
#[derive(Clone)]
pub struct Row {
    batch: Arc<Batch>,
    at: usize,
}

impl Row {
    pub fn value(&self, column: usize) -> Value {
        self.batch.column(column).value(self.at)
    }

    /// The text of a string that is not null.
    pub fn text(&self, column: usize) -> Option<&str> {
        let column = self.batch.column(column);
        let is_text =
            column.kind() == Type::String && column.validity().is_none_or(|valid| valid.is_valid(self.at));
        is_text.then(|| column.texts().value(self.at))
    }

    pub fn line(&self) -> Value {
        self.value(self.batch.columns().len() - 1)
    }

    /// What a sorted side is sorted by.
    pub fn key(&self) -> &str {
        self.text(self.batch.columns().len() - 3).unwrap_or_default()
    }
}

pub struct Side {
    /// As the user wrote it, without a password.
    pub name: String,
    pub schema: Schema,
    /// Whether its format has no null but an empty field.
    pub is_text: bool,
    /// If its cells are JSON, the columns of objects whose members are all columns too.
    pub json_shells: Option<HashSet<String>>,
    is_file: bool,
    /// Dropped ahead of `stream`, so that a sort that is no longer wanted stops taking rows.
    unsorted: Option<Unsorted>,
    stream: Stream,
    rows_read: i64,
    current: Option<Row>,
    notes: Vec<String>,
}

struct Unsorted {
    side: Arc<Mutex<Option<Side>>>,
    is_abandoned: Arc<AtomicBool>,
}

impl Drop for Unsorted {
    fn drop(&mut self) {
        self.is_abandoned.store(true, Relaxed);
        // The kernel may keep the part that shares it, and its job must not be left running.
        drop(self.side.lock().map(|mut side| side.take()));
    }
}

impl Side {
    /// If it `is_whole`, what lies outside its rows is compared too. If it `is_exact`, the other side has
    /// the same format, so all that the format tells apart counts.
    pub fn open(location: &Location, is_whole: bool, is_exact: bool, options: &Options) -> Result<Self> {
        let (Location { address, part, format }, mut notes) = (location, Vec::new());
        let reader = || Reader::new(location, &options.reader);
        let mut json_shells = None;
        let tap = match format {
            Format::Job => {
                let tap = preview::tap(options.job.setup(address.as_ref())?, part.clone())?;
                tap.ok_or_else(|| error!("{address} has mistakes"))?
            }
            Format::Delimited | Format::Json | Format::Xml if options.lines => {
                reader()?.without(&["loop"]).of_lines().with("keep_empty", true).tap(usize::MAX)
            }
            Format::Json | Format::Xml => {
                let tree = Tree::find(reader()?, *format, usize::MAX)?;
                let found = tree.reader.settings.get("loop").and_then(toml::Value::as_str);
                let found = found.filter(|_| part.is_none() && !is_whole);
                notes.extend(found.map(|path| format!("{address}: only the rows at {path} were compared")));
                json_shells = (is_exact && *format == Format::Json).then(|| tree.shells());
                tree.whole_rows(*format, is_exact).tap(usize::MAX)
            }
            _ => reader()?.tap(usize::MAX),
        };
        let mut stream = tap.open()?;
        let name = command::mask(&part.as_ref().map_or(address.clone(), |part| format!("{address}#{part}")))?;
        let Some(schema) = stream.schema.clone() else {
            stream::succeeded(&stream.end()?)?;
            bail!("the job never came to {name}");
        };
        let is_text =
            matches!(format, Format::Delimited | Format::Excel) || (*format == Format::Xml && !is_exact);
        let is_file = !matches!(format, Format::Job | Format::Database);
        Ok(Self {
            name,
            schema,
            is_text,
            json_shells,
            is_file,
            unsorted: None,
            stream,
            rows_read: 0,
            current: None,
            notes,
        })
    }

    /// The same rows in the order of their keys. `which` is 0 for the old side, and 1 for the new.
    pub fn sorted(self, which: usize, columns: &Columns, options: &Options) -> Result<Self> {
        let own =
            self.schema.iter().enumerate().map(|(at, field)| Field::new(format!("column{at}"), field.kind));
        let extra = [("key", Type::String), ("content", Type::Long), ("line", Type::Long)];
        let wider: Schema = own.chain(extra.map(|(name, kind)| Field::new(name, kind))).collect();
        let (name, schema, is_text, is_file) =
            (self.name.clone(), self.schema.clone(), self.is_text, self.is_file);
        let unsorted = Unsorted { side: Arc::new(Mutex::new(Some(self))), is_abandoned: Arc::default() };

        let shared = (unsorted.side.clone(), unsorted.is_abandoned.clone(), columns.clone());
        let part = Part::planned_by(move |plan, _| {
            let (main, shared) = (plan.output("main", &wider), shared.clone());
            Ok(Work::source(move |_| {
                let (side, is_abandoned, columns) = shared.clone();
                let batches = std::iter::from_fn(move || match is_abandoned.load(Relaxed) {
                    true => Some(Err(stream::enough())),
                    false => side.lock().ok()?.as_mut()?.next_batch().map(Ok),
                });
                Ok(Splits::new(batches, move |rows, out: &mut Out| {
                    out.send(main, with_keys(rows, which, &columns)?)
                }))
            }))
        });
        let mut tap = Tap::of_text(SORT.into(), "sorted");
        tap.setup.memory.clone_from(&options.memory);
        tap.rehearsal.added.insert("rows".into(), Added { inputs: Vec::new(), part });
        let (unsorted, stream, notes) = (Some(unsorted), tap.open()?, Vec::new());
        Ok(Self {
            name,
            schema,
            is_text,
            json_shells: None,
            is_file,
            unsorted,
            stream,
            rows_read: 0,
            current: None,
            notes,
        })
    }

    /// With each row's line in its file, or else its number, as the last column.
    fn next_batch(&mut self) -> Option<Batch> {
        let rows = self.stream.next()?;
        if self.unsorted.is_some() {
            return Some(rows);
        }
        let origin = rows.origin().filter(|_| self.is_file);
        let line =
            |row: usize| origin.map_or(self.rows_read + row as i64 + 1, |origin| origin.line(row) as i64);
        let lines = Column::from_values(Type::Long, (0..rows.len()).map(line)).ok()?;
        self.rows_read += rows.len() as i64;
        Batch::new(rows.len(), [rows.columns(), &[lines]].concat()).ok()
    }

    /// Fails unless all its rows were read. It gives notes on what was not compared.
    pub fn end(mut self) -> Result<Vec<String>> {
        let account = self.stream.end()?;
        if let Some(unsorted) = self.unsorted.take() {
            stream::succeeded(&account)?;
            let side = unsorted.side.lock()?.take();
            return side.map_or(Ok(Vec::new()), Self::end);
        }
        stream::succeeded(&account)?;
        self.notes.extend(self.is_file.then(|| passed_over(&self.name, &account)).flatten());
        Ok(self.notes)
    }
}

impl Iterator for Side {
    type Item = Row;

    fn next(&mut self) -> Option<Row> {
        let following = self.current.take().map(|row| Row { at: row.at + 1, ..row });
        let following = following.filter(|row| row.at < row.batch.len());
        self.current = following.or_else(|| Some(Row { batch: Arc::new(self.next_batch()?), at: 0 }));
        self.current.clone()
    }
}

fn with_keys(rows: Batch, which: usize, columns: &Columns) -> Result<Batch> {
    let batch = Arc::new(rows);
    let rows = || (0..batch.len()).map(|at| Row { batch: batch.clone(), at });
    let keys = Column::from_texts(rows().map(|row| Some(columns.key(which, &row))));
    let contents =
        Column::from_values(Type::Long, rows().map(|row| columns.fingerprint(which, &row) as i64))?;
    let (own, line) = batch.columns().split_at(batch.columns().len() - 1);
    Batch::new(batch.len(), [own, &[keys, contents], line].concat())
}

fn passed_over(name: &str, account: &Account) -> Option<String> {
    let tally = account.jobs.first()?.components.first()?.tally.as_ref()?;
    let reasons: Vec<_> =
        tally.dropped.iter().map(|(why, count)| format!("{why}: {}", words::grouped(*count))).collect();
    (!reasons.is_empty()).then(|| format!("{name}: passed over {}", reasons.join(", ")))
}
