//! A reader that is being worked out, and its TOML.

use rowmill_sdk::prelude::*;
use rowmill_sdk_host::workbench::Account;
use toml::Value as Toml;

use super::{sample, types::Guess};
use crate::{
    reader::{Reader, literal},
    stream::{self, Tap},
    words,
};

pub struct Draft {
    pub reader: Reader,
    /// One, unless the file has several types of record.
    pub records: Vec<Record>,
    pub notes: Vec<String>,
    /// The notes that ask the user to look at something.
    pub warnings: Vec<String>,
}

pub struct Record {
    /// The name of its port and its code, in a file with several.
    pub kind: Option<(String, String)>,
    pub columns: Vec<Guess>,
}

impl Draft {
    pub fn new(reader: Reader, columns: Vec<Guess>) -> Self {
        Self::of_records(reader, vec![Record { kind: None, columns }])
    }

    pub fn of_records(reader: Reader, records: Vec<Record>) -> Self {
        Self { reader, records, notes: Vec::new(), warnings: Vec::new() }
    }

    /// Reads up to `limit` rows with it, going on past bad ones, and gives how many were good.
    pub fn read(&self, limit: usize) -> Result<(usize, Account)> {
        let reader = self.reader.clone().with("die_on_error", false);
        let port = self.records[0].kind.as_ref().map_or("read".into(), |(port, _)| format!("read.{port}"));
        // The first type of record may be rare, so it is the lines that are limited.
        let reader = reader.with_any("limit", self.records[0].kind.as_ref().map(|_| limit as i64));
        let mut rows = Tap { limit, ..Tap::of_text(self.job(&reader, "read"), &port) }.open()?;
        let count = rows.by_ref().map(|batch| batch.len()).sum();
        let account = rows.end()?;
        stream::succeeded(&account).map(|()| (count, account))
    }

    /// Fails unless it can read, and notes the rows that it can't.
    pub fn try_out(&mut self, limit: usize) -> Result<()> {
        let (rows, account) = self.read(limit)?;
        if let (count @ 1.., cause) = sample::bad_rows(&account) {
            self.warnings.push(format!(
                "{} would fail the job, unless its `reject` port is read. The first: {}",
                words::counted(count, "bad row"),
                cause.unwrap_or_default()
            ));
        }
        if rows == limit && !self.is_typed_by_source() {
            self.notes
                .push(format!("The types are those of the first {}.", words::counted(limit as u64, "row")));
        }
        Ok(())
    }

    fn is_typed_by_source(&self) -> bool {
        matches!(self.reader.settings["type"].as_str(), Some("tDBInput" | "tFileInputParquet"))
    }

    /// What the user should look at.
    pub fn doubts(&self) -> impl Iterator<Item = String> {
        let columns =
            self.records.iter().flat_map(|record| &record.columns).filter(|guess| guess.is_doubtful);
        let of_columns =
            columns.filter_map(|guess| Some(format!("`{}`: {}", guess.field.name, guess.note.as_ref()?)));
        self.warnings.iter().cloned().chain(of_columns).map(|doubt| words::visible(&doubt))
    }

    pub fn to_toml(&self, name: &str) -> String {
        let comments =
            self.warnings.iter().chain(&self.notes).map(|note| format!("# {}\n", words::visible(note)));
        let comments: String = comments.collect();
        let gap = if comments.is_empty() { "" } else { "\n" };
        format!("{comments}{gap}{}", self.job(&self.reader, name))
    }

    fn job(&self, reader: &Reader, name: &str) -> String {
        let mut text = format!("{}[components.{}]\n", reader.context(), key(name));
        text.extend(
            reader.settings.iter().map(|(setting, value)| format!("{setting} = {}\n", one_line(value))),
        );
        let mut schemas = String::new();
        for Record { kind, columns } in &self.records {
            let schema = kind.as_ref().map_or(name.into(), |(port, _)| format!("{name}_{port}"));
            text += &match kind {
                Some((port, code)) => {
                    format!(
                        "records.{} = {{ code = {}, schema = {} }}\n",
                        key(port),
                        quote(code),
                        quote(&schema)
                    )
                }
                None => format!("schema = {}\n", quote(&schema)),
            };
            schemas += &format!("\n[schemas.{}]\n", key(&schema));
            schemas.extend(columns.iter().map(column));
        }
        text + &schemas
    }
}

fn column(Guess { field, note, .. }: &Guess) -> String {
    let details = [
        field.pattern.as_deref().map(|pattern| format!(", pattern = {}", quote(pattern))),
        field.length.map(|length| format!(", length = {length}")),
        field.source.as_deref().map(|source| format!(", source = {}", quote(source))),
    ];
    let (kind, details) = (quote(&field.kind.to_string()), details.into_iter().flatten().collect::<String>());
    let value = if details.is_empty() { kind } else { format!("{{ type = {kind}{details} }}") };
    let comment = note.as_ref().map(|note| format!("  # {}", words::visible(note))).unwrap_or_default();
    format!("{} = {value}{comment}\n", key(&field.name))
}

/// The setting that gives `text`.
fn quote(text: &str) -> String {
    one_line(&literal(text).into())
}

/// A line break or a tab in a string is spelled out, so that it can be seen.
fn one_line(value: &Toml) -> String {
    match value.as_str() {
        Some(text) if text.contains(['\n', '\t']) => rowmill_sdk::serde_json::Value::from(text).to_string(),
        _ => value.to_string(),
    }
}

fn key(name: &str) -> String {
    let is_bare =
        !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if is_bare { name.into() } else { one_line(&name.into()) }
}
