//! The rows of one side of a comparison.

use std::collections::HashSet;

use rowmill_sdk::{arrow_array::Int64Array, prelude::*};
use rowmill_sdk_host::workbench::Account;

use super::Options;
use crate::{
    command,
    infer::Tree,
    preview,
    reader::{Format, Location, Reader},
    stream::{self, Stream},
    words,
};

/// It gives batches whose last column is each row's line in its file, or else its number.
pub struct Side {
    /// As the user wrote it, without a password.
    pub name: String,
    pub schema: Schema,
    /// Whether its format has no null but an empty field.
    pub is_text: bool,
    /// If its cells are JSON, the columns of objects whose members are all columns too.
    pub json_shells: Option<HashSet<String>>,
    is_file: bool,
    stream: Stream,
    rows_read: i64,
    notes: Vec<String>,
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
        Ok(Self { name, schema, is_text, json_shells, is_file, stream, rows_read: 0, notes })
    }

    /// Fails unless all its rows were read. It gives notes on what was not compared.
    pub fn end(mut self) -> Result<Vec<String>> {
        let account = self.stream.end()?;
        stream::succeeded(&account)?;
        self.notes.extend(self.is_file.then(|| passed_over(&self.name, &account)).flatten());
        Ok(self.notes)
    }
}

impl Iterator for Side {
    type Item = Batch;

    fn next(&mut self) -> Option<Batch> {
        let rows = self.stream.next()?;
        let origin = rows.origin().filter(|_| self.is_file);
        let line =
            |row: usize| origin.map_or(self.rows_read + row as i64 + 1, |origin| origin.line(row) as i64);
        let lines = Column::new(Type::Long, Int64Array::from_iter_values((0..rows.len()).map(line))).ok()?;
        self.rows_read += rows.len() as i64;
        Batch::new(rows.len(), [rows.columns(), &[lines]].concat()).ok()
    }
}

fn passed_over(name: &str, account: &Account) -> Option<String> {
    let tally = account.jobs.first()?.components.first()?.tally.as_ref()?;
    let reasons: Vec<_> =
        tally.dropped.iter().map(|(why, count)| format!("{why}: {}", words::grouped(*count))).collect();
    (!reasons.is_empty()).then(|| format!("{name}: passed over {}", reasons.join(", ")))
}
