//! Tables as delimited files, so that one side's rows can wait for the other's.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use rowmill_sdk::{
    prelude::*,
    sandbox::{SandboxedDatabaseRef, TableReceiver, TableReceiverRef},
};

use crate::{
    reader::{Format, Location, Reader, ReaderOptions},
    stream::{self, Tap},
    table::{self, NULL},
};

#[derive(Clone, Default)]
pub struct Dump {
    pub file: PathBuf,
    pub columns: Vec<String>,
    /// The columns of its primary key.
    pub key: Vec<String>,
    pub rows: u64,
}

/// What a table is called in a finding.
pub fn subject(table: &str, database: &str) -> String {
    format!("table {table} in {database}")
}

struct Dumping {
    parts: Mutex<(csv::Writer<File>, Dump)>,
    nulls_are_empty: bool,
}

impl Dumping {
    fn start(folder: &Path, nulls_are_empty: bool) -> Result<Self> {
        let (file, path) = tempfile::Builder::new().suffix(".csv").tempfile_in(folder)?.keep()?;
        let writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(file);
        Ok(Self { parts: Mutex::new((writer, Dump { file: path, ..Dump::default() })), nulls_are_empty })
    }

    fn cell(&self, value: &Value) -> String {
        let text = table::text(value);
        match value {
            _ if self.nulls_are_empty => text,
            Value::Null => NULL.into(),
            // A text must not pass for null.
            _ if text.trim_start_matches('\\') == NULL => format!("\\{text}"),
            _ => text,
        }
    }

    fn finish(&self) -> Result<Dump> {
        let (writer, dump) = &mut *self.parts.lock()?;
        writer.flush()?;
        Ok(dump.clone())
    }
}

impl TableReceiver for Dumping {
    fn columns(&self, names: Vec<String>, key: Vec<String>) -> Result<()> {
        let (writer, dump) = &mut *self.parts.lock()?;
        writer.write_record(&names)?;
        dump.columns = names;
        dump.key = key;
        Ok(())
    }

    fn rows(&self, rows: Batch) -> Result<()> {
        let (writer, dump) = &mut *self.parts.lock()?;
        for row in 0..rows.len() {
            writer.write_record(rows.row(row).iter().map(|value| self.cell(value)))?;
        }
        dump.rows += rows.len() as u64;
        Ok(())
    }
}

/// Writes a table to a new file in `folder`, if there is such a table.
pub fn dump_from_server(
    server: &SandboxedDatabaseRef,
    table: &str,
    folder: &Path,
    nulls_are_empty: bool,
) -> Result<Option<Dump>> {
    let dumping = Arc::new(Dumping::start(folder, nulls_are_empty)?);
    let exists = server.read_table(table.into(), TableReceiverRef::sharing(dumping.clone()))?;
    exists.then(|| dumping.finish()).transpose()
}

pub fn is_sqlite(path: &Path) -> bool {
    let mut start = [0; 16];
    let is_read = path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    is_read && start == *b"SQLite format 3\0"
}

/// The database that `path` would serve, if it is named as SQLite names its logs and journals.
pub fn without_sqlite_suffix(path: &Path) -> Option<PathBuf> {
    ["-wal", "-shm", "-journal"]
        .iter()
        .find_map(|suffix| path.to_str()?.strip_suffix(suffix))
        .map(PathBuf::from)
}

/// Whether it is a log with changes that its database's file doesn't have yet.
pub fn holds_sqlite_changes(path: &Path) -> bool {
    path.to_string_lossy().ends_with("-wal") && path.metadata().is_ok_and(|facts| facts.len() > 0)
}

fn sqlite_query(file: &Path, query: String) -> Result<Tap> {
    let address = format!("sqlite:{}", file.display());
    let location = Location { address, part: Some(query), format: Format::Database };
    Ok(Reader::new(&location, &ReaderOptions::default())?.tap(usize::MAX))
}

/// The tables of an SQLite file, each with its columns and its key.
pub fn sqlite_tables(file: &Path) -> Result<IndexMap<String, Dump>> {
    let query = "select owner.name as owner, field.name as field, iif(pk, 'key', '') as role \
        from sqlite_schema owner, pragma_table_info(owner.name) field \
        where owner.type = 'table' and owner.name not glob 'sqlite_*' order by owner.name, cid";
    let mut tables: IndexMap<String, Dump> = IndexMap::new();
    for rows in sqlite_query(file, query.into())?.collect()?.batches {
        for row in 0..rows.len() {
            let [table, column, role] =
                [0, 1, 2].map(|position| rows.column(position).value(row).to_string());
            let table = tables.entry(table).or_default();
            table.key.extend((role == "key").then(|| column.clone()));
            table.columns.push(column);
        }
    }
    Ok(tables)
}

/// Writes the rows of one of [`sqlite_tables`] to a new file in `folder`.
pub fn dump_from_sqlite(file: &Path, table: &str, shape: &Dump, folder: &Path) -> Result<Dump> {
    let quoted = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
    // A column may hold values of any type, whatever it declares, so each is read as its exact text.
    let as_text = |column: &String| {
        let name = quoted(column);
        format!("iif(typeof({name}) in ('text', 'null'), {name}, quote({name})) as {name}")
    };
    let columns: Vec<String> = shape.columns.iter().map(as_text).collect();
    let mut stream =
        sqlite_query(file, format!("select {} from {}", columns.join(", "), quoted(table)))?.open()?;
    let dumping = Dumping::start(folder, false)?;
    dumping.columns(shape.columns.clone(), shape.key.clone())?;
    stream.by_ref().try_for_each(|rows| dumping.rows(rows))?;
    stream::succeeded(&stream.end()?)?;
    dumping.finish()
}
