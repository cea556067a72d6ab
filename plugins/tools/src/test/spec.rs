//! The `[tests]` of a job, each part with its place in the file.

use std::{
    fs,
    ops::Range,
    path::{Path, PathBuf},
};

use rowmill_sdk::{Place, prelude::*};
use rowmill_sdk_host::workbench::Setup;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use crate::command;

const TEST_KEYS: [&str; 8] =
    ["description", "context", "context_name", "now", "given", "expect", "fails", "logs"];
const GIVEN_KEYS: [&str; 2] = ["rows", "file"];
const EXPECT_KEYS: [&str; 4] = ["rows", "file", "ordered", "count"];

pub struct TestFile {
    path: PathBuf,
    text: String,
    pub tests: Vec<Test>,
}

pub struct Test {
    pub name: String,
    pub setup: Setup,
    pub given: Vec<PortRows>,
    pub expected: Vec<PortRows>,
    /// What the failure that it should end with says.
    pub fails: Option<String>,
    /// What its log should say.
    pub logs: Vec<String>,
}

/// The rows that a test gives or expects at one port.
#[derive(Clone)]
pub struct PortRows {
    pub port: String,
    pub port_at: Place,
    pub rows: Rows,
    /// Where the rows, or what stands for them, are written.
    pub at: Place,
    pub ordered: bool,
}

#[derive(Clone)]
pub enum Rows {
    Inline(String),
    File(PathBuf),
    Count(usize),
}

/// New text for some bytes of the job's file.
pub struct Edit(pub Range<usize>, pub String);

/// Tells a job from the other TOML files of a project. A broken one is taken for a job if it may be one.
pub fn looks_like_a_job(text: &str) -> bool {
    match DeTable::parse(text) {
        Ok(table) => table.get_ref().iter().any(|(key, _)| key.get_ref() == "components"),
        Err(_) => text.contains("components"),
    }
}

impl TestFile {
    pub fn read(path: &Path) -> Result<Self> {
        let text = fs::read_to_string(path).context(|| format!("can't read {}", path.display()))?;
        let tests = read_tests(text.trim_start_matches('\u{feff}'), path)?;
        Ok(Self { path: path.into(), text, tests })
    }

    /// Rewrites the file, if there is anything to change.
    pub fn apply(mut self, mut edits: Vec<Edit>) -> Result<()> {
        if edits.is_empty() {
            return Ok(());
        }
        let mark = self.text.len() - self.text.trim_start_matches('\u{feff}').len();
        let line_break = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        edits.sort_by_key(|Edit(range, _)| std::cmp::Reverse(range.start));
        for Edit(range, text) in edits {
            self.text.replace_range(mark + range.start..mark + range.end, &text.replace('\n', line_break));
        }
        command::write_file(&self.path, &self.text)
    }
}

fn read_tests(text: &str, path: &Path) -> Result<Vec<Test>> {
    let root = DeTable::parse(text).map_err(|error| {
        Error::new(error.message()).at_place(place(path, error.span().unwrap_or_default()))
    })?;
    let tests = entries(root.get_ref(), path).into_iter().find(|entry| entry.key == "tests");
    tests.map_or(Ok(Vec::new()), |tests| tests.table())?.iter().map(Test::read).collect()
}

impl Test {
    fn read(test: &Entry) -> Result<Self> {
        let setup = Setup { context_folder: test.folder().into(), ..Setup::of(test.path) };
        let (given, expected, logs) = Default::default();
        let mut read = Self { name: test.key.into(), setup, given, expected, fails: None, logs };
        for entry in test.table_of(&TEST_KEYS)? {
            match entry.key {
                "context" => {
                    let value = |entry: &Entry| Ok((entry.key.into(), entry.scalar()?.into()));
                    read.setup.context = entry.table()?.iter().map(value).collect::<Result<_>>()?;
                }
                "context_name" => read.setup.context_name = Some(entry.scalar()?),
                "now" => read.setup.now = Some(entry.scalar()?),
                "given" => read.given = ports(&entry, &GIVEN_KEYS)?,
                "expect" => read.expected = ports(&entry, &EXPECT_KEYS)?,
                "fails" => read.fails = Some(entry.part("a part of the failure's message, in quotes")?),
                "logs" => {
                    let text = |item: &Entry| item.part("a part of the log, in quotes");
                    read.logs = entry.items().iter().map(text).collect::<Result<_>>()?;
                }
                _ => {}
            }
        }
        Ok(read)
    }
}

/// Reads `given` or `expect`, in which `a.b` may be written with quotes or without.
fn ports(section: &Entry, keys: &[&str]) -> Result<Vec<PortRows>> {
    let mut found = Vec::new();
    for entry in section.table()? {
        let inner = entry.table().unwrap_or_default();
        if inner.is_empty() || entry.key.contains('.') || inner.iter().any(|own| keys.contains(&own.key)) {
            found.push(PortRows::read(entry.key.into(), &entry, keys)?);
            continue;
        }
        for port in inner {
            found.push(PortRows::read(format!("{}.{}", entry.key, port.key), &port, keys)?);
        }
    }
    Ok(found)
}

impl PortRows {
    fn read(port: String, entry: &Entry, keys: &[&str]) -> Result<Self> {
        const ROWS: &str = "rows of CSV in quotes, or `{ file = \"NAME.csv\" }`";
        let (mut sources, mut ordered) = (Vec::new(), true);
        let parts = match entry.value.get_ref() {
            DeValue::Table(_) => entry.table_of(keys)?,
            _ => vec![Entry { key: "rows", ..entry.clone() }],
        };
        for part in parts {
            let rows = match part.key {
                "rows" => Rows::Inline(part.text(ROWS)?),
                "file" => Rows::File(part.folder().join(part.text("a path in quotes")?)),
                "count" => {
                    Rows::Count(part.scalar()?.parse().map_err(|_| part.mismatch("a number of rows"))?)
                }
                _ => {
                    ordered = part.value.get_ref().as_bool().ok_or_else(|| part.mismatch("true or false"))?;
                    continue;
                }
            };
            sources.push((rows, part.place()));
        }
        let Ok([(rows, at)]) = <[_; 1]>::try_from(sources) else { return Err(entry.mismatch(ROWS)) };
        Ok(Self { port, port_at: place(entry.path, entry.key_at.clone()), rows, at, ordered })
    }
}

/// A key and its value.
#[derive(Clone)]
struct Entry<'a> {
    path: &'a Path,
    key: &'a str,
    key_at: Range<usize>,
    value: &'a Spanned<DeValue<'a>>,
}

fn place(path: &Path, range: Range<usize>) -> Place {
    Place { setting: Vec::new(), file: Some(path.into()), range: Some(range) }
}

/// In file order.
fn entries<'a>(table: &'a DeTable<'a>, path: &'a Path) -> Vec<Entry<'a>> {
    let entries =
        table.iter().map(|(key, value)| Entry { path, key: key.get_ref(), key_at: key.span(), value });
    let mut entries: Vec<_> = entries.collect();
    entries.sort_by_key(|entry| entry.key_at.start);
    entries
}

impl<'a> Entry<'a> {
    fn folder(&self) -> &'a Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    fn place(&self) -> Place {
        place(self.path, self.value.span())
    }

    fn mismatch(&self, wanted: &str) -> Error {
        error!("this should be {wanted}").at_place(self.place())
    }

    fn table(&self) -> Result<Vec<Self>> {
        let table = self.value.get_ref().as_table().ok_or_else(|| self.mismatch("a table"))?;
        Ok(entries(table, self.path))
    }

    /// Its entries, which may have only these keys.
    fn table_of(&self, keys: &[&str]) -> Result<Vec<Self>> {
        let entries = self.table()?;
        let unknown = entries.iter().filter(|entry| !keys.contains(&entry.key)).map(|entry| {
            let error = error!("there is no key named `{}` here", entry.key).suggest(entry.key, keys);
            error.at_place(place(self.path, entry.key_at.clone()))
        });
        Error::all(unknown).map(|()| entries)
    }

    /// The items of a list. Anything else is a list of one.
    fn items(&self) -> Vec<Self> {
        match self.value.get_ref().as_array() {
            Some(items) => items.iter().map(|value| Self { value, ..self.clone() }).collect(),
            None => vec![self.clone()],
        }
    }

    fn text(&self, wanted: &str) -> Result<String> {
        self.value.get_ref().as_str().map(String::from).ok_or_else(|| self.mismatch(wanted))
    }

    /// A text to look for. An empty one would always be found.
    fn part(&self, wanted: &str) -> Result<String> {
        Some(self.text(wanted)?).filter(|text| !text.is_empty()).ok_or_else(|| self.mismatch(wanted))
    }

    /// A single value, as it would be typed on the command line.
    fn scalar(&self) -> Result<String> {
        Ok(match self.value.get_ref() {
            DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())?.to_string(),
            DeValue::Float(number) => number.as_str().into(),
            DeValue::Boolean(flag) => flag.to_string(),
            DeValue::Datetime(time) => time.to_string(),
            _ => self.text("a single value")?,
        })
    }
}
