//! The files, folders and tables that components name in their settings.

use std::{
    path::{self, Path, PathBuf},
    sync::Arc,
};

use rowmill_sdk::{Reach, RealPath};
use rowmill_sdk_host::workbench::Shape;

use super::Job;
use crate::{job::Component, settings::holes};

/// The folder that tables are taken to be in. No path of a file starts with a NUL.
const TABLES: &str = "/\0";

/// Files, folders and tables, as the settings spell them.
#[derive(Clone, Default)]
pub struct Data {
    read: Vec<PathBuf>,
    /// Those that get rows. Several subjobs may add to one in any order.
    filled: Vec<PathBuf>,
    /// Those of an action, such as a copy, a deletion or an update.
    changed: Vec<PathBuf>,
    /// Those that lose rows which they had.
    emptied: Vec<PathBuf>,
    /// Those that would get the same rows again in a second run.
    appended: Vec<PathBuf>,
    /// The tables whose rows are updated or deleted by SQL that has no value to tell them by.
    swept: Vec<PathBuf>,
    /// Whether SQL or a table's name comes from a variable, in a component that only reads, and in one that writes.
    reads_unknown_table: bool,
    writes_unknown_table: bool,
    /// Whether it runs a program, which may use any file or table.
    runs_program: bool,
}

impl Data {
    pub fn of(job: &Job, components: impl IntoIterator<Item = usize>) -> Self {
        let mut data = Self::default();
        for id in components {
            let component = job.component(id);
            let Some(descriptor) = component.descriptor() else { continue };
            for (key, item) in component.settings.table().into_iter().flatten() {
                let texts = item.texts().into_iter().map(|(_, text)| text);
                data.note_unknown(key, &Vec::from_iter(texts.clone()), descriptor.reach);
                let named: Vec<PathBuf> = match key.as_str() {
                    _ if descriptor.reach == Reach::Nothing => continue,
                    "query" => {
                        texts.for_each(|query| data.add_query(query, descriptor.reach));
                        continue;
                    }
                    "table" => texts.filter_map(table).collect(),
                    _ if Shape::uses_format(&descriptor.settings["properties"][key], &["path"]) => {
                        texts.filter(|text| *text != "-").map(place_of).collect()
                    }
                    _ => continue,
                };
                match (descriptor.reach, job.graph.main_inputs[id]) {
                    (Reach::Writes, 0) => data.changed.extend(named),
                    (Reach::Writes, _) => data.add_output(component, named),
                    _ => data.read.extend(named),
                }
            }
        }
        data
    }

    fn note_unknown(&mut self, key: &str, texts: &[&str], reach: Reach) {
        let mut values = texts.iter().flat_map(|text| holes(text));
        let is_unknown = match key {
            "query" => values.any(|value| value.contains("raw(") || value.contains("identifier(")),
            "table" => values.next().is_some(),
            _ => false,
        };
        self.reads_unknown_table |= is_unknown && reach == Reach::Reads;
        self.writes_unknown_table |= (is_unknown || key == "procedure") && reach == Reach::Writes;
        self.runs_program |= matches!(key, "command" | "shell" | "powershell") && reach == Reach::Writes;
    }

    pub fn merge(&mut self, other: Self) {
        self.read.extend(other.read);
        self.filled.extend(other.filled);
        self.changed.extend(other.changed);
        self.emptied.extend(other.emptied);
        self.reads_unknown_table |= other.reads_unknown_table;
        self.writes_unknown_table |= other.writes_unknown_table;
        self.runs_program |= other.runs_program;
        self.appended.extend(other.appended);
        self.swept.extend(other.swept);
    }

    fn with_paths(&self, change: impl Fn(&PathBuf) -> Option<PathBuf>) -> Self {
        let [read, filled, changed, emptied] = [&self.read, &self.filled, &self.changed, &self.emptied]
            .map(|paths| paths.iter().filter_map(&change).collect::<Vec<_>>());
        Self { read, filled, changed, emptied, ..self.clone() }
    }

    /// The data of a job in `folder`, as any job would name it.
    pub fn resolved(&self, folder: &Path) -> Self {
        self.with_paths(|path| {
            Some(if path.starts_with(TABLES) { path.clone() } else { in_folder(folder, path) })
        })
    }

    /// Less the paths and tables that a value may decide.
    pub fn spelled_out(&self) -> Self {
        let has_unknown_table = self.reads_unknown_table || self.writes_unknown_table;
        self.with_paths(|path| {
            let varies = if path.starts_with(TABLES) {
                has_unknown_table
            } else {
                path.to_string_lossy().contains("{{")
            };
            (!varies).then(|| path.clone())
        })
    }

    fn add_output(&mut self, writer: &Component, named: Vec<PathBuf>) {
        let setting = |key: &str| writer.settings.table().ok()?.get(key);
        let is_other_than = |key, usual: &[&str]| {
            setting(key).and_then(|item| item.text().ok()).is_some_and(|text| !usual.contains(&text))
        };
        if is_other_than("table_action", &["none", "create", "create_if_not_exists"])
            || setting("action").is_some_and(|item| item.text().is_ok_and(|action| action == "delete"))
            || append_of(writer) == Some(false)
        {
            self.emptied.extend(named.clone());
        } else if is_other_than("action", &["insert"]) {
            self.changed.extend(named.clone());
        } else if append_of(writer) == Some(true)
            || ["on_duplicate", "insert_ignore"].iter().all(|key| setting(key).is_none())
                && setting("table").is_some()
        {
            self.appended.extend(named.clone());
        }
        self.filled.extend(named);
    }

    /// Any word may be a table that is read. One that is written follows the statement's verb.
    fn add_query(&mut self, query: &str, reach: Reach) {
        const AHEAD_OF_NAME: [&str; 15] = [
            "into",
            "from",
            "table",
            "view",
            "materialized",
            "temp",
            "temporary",
            "if",
            "not",
            "exists",
            "only",
            "or",
            "replace",
            "ignore",
            "unlogged",
        ];
        self.read.extend(words(query).filter_map(table));
        if reach != Reach::Writes {
            return;
        }
        let query = query.to_lowercase().replace("{{ ", "{{").replace(" }}", "}}");
        for statement in query.split(';') {
            let tokens = statement.split(|letter: char| letter.is_whitespace() || "(),".contains(letter));
            let tokens: Vec<_> = tokens.filter(|token| !token.is_empty()).collect();
            for (position, verb) in tokens.iter().enumerate() {
                let names = tokens[position + 1..].iter().filter(|token| !AHEAD_OF_NAME.contains(token));
                let mut names = names.filter_map(|name| table(name));
                let has = |words: &[&str]| tokens.iter().any(|token| words.contains(token));
                match *verb {
                    "insert" if !has(&["conflict", "duplicate", "exists", "ignore", "replace"]) => {
                        self.appended.extend(names.clone().next());
                    }
                    "update" | "delete" | "truncate" if position == 0 && !picks_known_rows(statement) => {
                        self.swept.extend(names.clone().next());
                    }
                    _ => {}
                }
                match *verb {
                    "insert" | "replace" | "copy" | "into" => self.filled.extend(names.next()),
                    "update" | "merge" | "create" | "alter" | "refresh" => self.changed.extend(names.next()),
                    "delete" => self.emptied.extend(names.next()),
                    "truncate" | "drop" => self.emptied.extend(names),
                    // A procedure may write to any table.
                    "call" | "exec" | "execute" | "do" if position == 0 => self.filled.push(TABLES.into()),
                    _ => {}
                }
            }
        }
    }

    /// Whether `other` may take or change what this has written, or add to what this has emptied.
    pub fn feeds(&self, other: &Self) -> bool {
        let overlap = |these: &[&Vec<PathBuf>], those: &[&Vec<PathBuf>]| {
            let those = || those.iter().copied().flatten();
            these.iter().copied().flatten().any(|one| those().any(|other| is_nested(one, other)))
        };
        overlap(&[&self.filled, &self.changed, &self.emptied], &[&other.read, &other.changed, &other.emptied])
            || overlap(&[&self.emptied], &[&other.filled])
    }

    /// The name of each component that writes or changes some data, with that of each one that reads it.
    pub fn writers_and_readers(job: &Job) -> Vec<(String, String)> {
        let ids = job.graph.subjobs.iter().flat_map(|subjob| &subjob.components);
        let all: Vec<_> = ids.map(|&id| (&job.component(id).name, Self::of(job, [id]))).collect();
        let mut pairs = Vec::new();
        for (reader, taken) in all.iter().filter(|(_, data)| !data.read.is_empty()) {
            let read = Self { read: taken.read.clone(), ..Self::default() };
            let writers = all.iter().filter(|(_, data)| data.feeds(&read));
            pairs.extend(writers.map(|(writer, _)| (writer.to_string(), reader.to_string())));
        }
        pairs
    }

    /// Its files and folders, each with whether it is only read.
    pub(super) fn files(&self) -> impl Iterator<Item = (&PathBuf, bool)> {
        let written = self.filled.iter().chain(&self.changed).map(|path| (path, false));
        self.read.iter().map(|path| (path, true)).chain(written).filter(|(path, _)| !path.starts_with(TABLES))
    }

    /// Whether all that it does to a database is to add its input's rows to a table.
    pub(super) fn only_inserts(&self) -> bool {
        self.read.is_empty() && tables(&self.appended).next().is_some()
    }

    /// Whether its SQL may take rows from one table to another.
    pub fn may_copy_rows(&self) -> bool {
        let copies = |word: &str| ["select", "merge", "copy", "load", "using", "join"].contains(&word);
        self.may_take_any_table() || self.filled.contains(&TABLES.into()) || self.read_tables().any(copies)
    }

    /// The one file or table that it changes, if it takes rows from no other.
    pub(super) fn sole_target(&self) -> Option<&PathBuf> {
        let mut targets = self.filled.iter().chain(&self.changed).chain(&self.emptied);
        targets.next().filter(|first| targets.all(|other| other == *first) && !self.may_copy_rows())
    }

    pub(super) fn names(&self, path: &PathBuf) -> bool {
        [&self.read, &self.filled, &self.changed, &self.emptied].iter().any(|paths| paths.contains(path))
    }

    /// Whether it only takes rows out.
    pub(super) fn deletes(&self) -> bool {
        !self.emptied.is_empty() && self.filled.is_empty() && self.changed.is_empty()
    }

    pub(super) fn fills(&self) -> bool {
        !self.filled.is_empty()
    }

    /// A file or table that it adds to, and that none of `others` empties or deletes.
    pub fn appended_unless_cleared(&self, others: &[Arc<Self>]) -> Option<String> {
        let deleted = others.iter().flat_map(|data| &data.changed).filter(|path| !path.starts_with(TABLES));
        let cleared = Vec::from_iter(others.iter().flat_map(|data| &data.emptied).chain(deleted));
        let output =
            self.appended.iter().find(|path| !cleared.iter().any(|cleared| path.starts_with(cleared)))?;
        Some(format!("`{}`", output.strip_prefix(TABLES).unwrap_or(output).display()))
    }

    pub fn swept_tables(&self) -> impl Iterator<Item = &str> {
        tables(&self.swept)
    }

    pub fn may_take_any_table(&self) -> bool {
        self.reads_unknown_table || self.writes_unknown_table || self.runs_program
    }

    pub fn runs_program(&self) -> bool {
        self.runs_program
    }

    pub fn filled_tables(&self) -> impl Iterator<Item = &str> {
        tables(&self.filled).chain(tables(&self.changed))
    }

    pub fn emptied_tables(&self) -> impl Iterator<Item = &str> {
        tables(&self.emptied)
    }

    pub fn read_tables(&self) -> impl Iterator<Item = &str> {
        tables(&self.read)
    }
}

/// Whether the `where` of a lower-case statement has a value from a row or a component, which can tell the rows that
/// were read from those that came later. The context can't, and neither can a call such as the clock's.
fn picks_known_rows(statement: &str) -> bool {
    let Some((_, condition)) = statement.split_once("where") else { return false };
    holes(condition)
        .any(|value| value.contains("globalmap") || !(value.contains("context.") || value.contains('(')))
}

/// A writer's `append`, if the job gives it as a plain flag.
pub fn append_of(writer: &Component) -> Option<bool> {
    writer.settings.table().ok()?.get("append")?.flag().ok()
}

fn is_nested(one: &Path, other: &Path) -> bool {
    one.starts_with(other) || other.starts_with(one)
}

/// The part of a path setting that holds all its files. A `?` in a value is no wildcard.
fn place_of(path: &str) -> PathBuf {
    let fixed = fixed_part(path);
    if path.starts_with("{{") && fixed.as_os_str().is_empty() { "{{}}".into() } else { fixed }
}

/// `path` as a job in `folder` finds it, with the links followed that are there. A value may lead anywhere if it
/// starts the path, or is raw.
pub(super) fn in_folder(folder: &Path, path: &Path) -> PathBuf {
    let text = path.to_string_lossy();
    if text.starts_with("{{") {
        return path.into();
    } else if text.contains("raw(") {
        return Path::new("{{}}").join(path.file_name().unwrap_or_default());
    }
    let whole = Path::new(".").join(folder).join(path);
    let mut real = PathBuf::new();
    for part in path::absolute(&whole).unwrap_or(whole).components() {
        if part == path::Component::ParentDir {
            _ = real.pop()
        } else {
            real.push(part)
        }
        real = real.real_path().unwrap_or(real);
    }
    real
}

pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

/// A table is known by the last word of its name, which leaves out quotes and the schema.
fn table(name: &str) -> Option<PathBuf> {
    Some(Path::new(TABLES).join(words(name).last()?.to_lowercase()))
}

fn tables(paths: &[PathBuf]) -> impl Iterator<Item = &str> {
    paths.iter().filter_map(|path| path.strip_prefix(TABLES).ok()?.to_str()).filter(|name| !name.is_empty())
}

/// How a glob is compared with the files that it may stand for.
pub const FILE_NAMES: glob::MatchOptions = glob::MatchOptions {
    case_sensitive: !rowmill_sdk_os::IGNORES_CASE,
    require_literal_separator: false,
    require_literal_leading_dot: false,
};

/// A path up to its first wildcard.
pub fn fixed_part(path: &str) -> PathBuf {
    let parts = Path::new(path).components().filter(|part| *part != path::Component::CurDir);
    parts.take_while(|part| !part.as_os_str().to_string_lossy().contains(['*', '?'])).collect()
}
