//! The files, folders and tables that components name in their settings.

use std::{
    collections::BTreeSet,
    path::{self, Path, PathBuf},
};

use rowmill_sdk::Reach;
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
    /// Whether SQL or a table's name comes from a variable, in a component that only reads, and in one that writes.
    reads_unknown_table: bool,
    writes_unknown_table: bool,
    /// Whether it runs a program, which may use any file or table.
    runs_program: bool,
    /// The words of its programs that look like the names of data files.
    program_files: BTreeSet<String>,
    /// The databases that it queries, and those that it changes. A view or a trigger may join any of their tables.
    queried: BTreeSet<String>,
    altered: BTreeSet<String>,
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
                if matches!(key.as_str(), "query" | "table" | "procedure")
                    && descriptor.reach != Reach::Nothing
                {
                    let is_query = descriptor.reach == Reach::Reads
                        || texts.clone().flat_map(words).any(|word| word.eq_ignore_ascii_case("select"));
                    let database = database_of(job, component);
                    data.queried.extend(is_query.then(|| database.clone()));
                    data.altered.extend((descriptor.reach == Reach::Writes).then_some(database));
                }
                let named: Vec<PathBuf> = match key.as_str() {
                    _ if descriptor.reach == Reach::Nothing => continue,
                    "query" => {
                        texts.for_each(|query| data.add_query(query, descriptor.reach));
                        continue;
                    }
                    "table" => texts.filter_map(table).collect(),
                    _ if Shape::uses_format(&descriptor.settings["properties"][key], &["path"]) => {
                        texts.filter(|text| *text != "-").map(fixed_part).collect()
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
        if matches!(key, "command" | "shell" | "powershell") && reach == Reach::Writes {
            self.runs_program = true;
            self.program_files.extend(texts.iter().flat_map(|text| data_files(text)));
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.read.extend(other.read);
        self.filled.extend(other.filled);
        self.changed.extend(other.changed);
        self.emptied.extend(other.emptied);
        self.reads_unknown_table |= other.reads_unknown_table;
        self.writes_unknown_table |= other.writes_unknown_table;
        self.runs_program |= other.runs_program;
        self.program_files.extend(other.program_files);
        self.queried.extend(other.queried);
        self.altered.extend(other.altered);
    }

    fn with_paths(&self, change: impl Fn(&PathBuf) -> Option<PathBuf>) -> Self {
        let [read, filled, changed, emptied] = [&self.read, &self.filled, &self.changed, &self.emptied]
            .map(|paths| paths.iter().filter_map(&change).collect::<Vec<_>>());
        Self { read, filled, changed, emptied, ..self.clone() }
    }

    /// The data of a job in the folder `from`, as a job in the folder `to` would name it.
    pub fn moved(&self, from: &Path, to: &Path) -> Self {
        self.with_paths(|path| {
            if path.has_root() || path.to_string_lossy().starts_with("{{") {
                return Some(path.clone());
            }
            let mut whole = from.to_owned();
            for part in path.components() {
                if part == path::Component::ParentDir { _ = whole.pop() } else { whole.push(part) }
            }
            Some(whole.strip_prefix(to).unwrap_or(&whole).into())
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
        self.feeds_where(other, |one, other| one.starts_with(other) || other.starts_with(one))
    }

    /// As [`Data::feeds`], and also where only the run can tell. Two programs are taken to be independent,
    /// unless they name the same file.
    pub fn may_feed(&self, other: &Self) -> bool {
        let uses_tables = other.reads_unknown_table
            || other.writes_unknown_table
            || other.all().any(|path| path.starts_with(TABLES));
        let writes_tables = self.all().skip(self.read.len()).any(|path| path.starts_with(TABLES));
        self.feeds_where(other, may_be_same_place)
            || !self.altered.is_disjoint(&other.queried)
            || !self.program_files.is_disjoint(&other.program_files)
            || (self.writes_unknown_table && uses_tables)
            || (writes_tables && other.reads_unknown_table)
            || (self.runs_program && (uses_tables || other.all().next().is_some()))
    }

    fn feeds_where(&self, other: &Self, meet: impl Fn(&Path, &Path) -> bool) -> bool {
        let overlap = |these: &[&Vec<PathBuf>], those: &[&Vec<PathBuf>]| {
            let those = || those.iter().copied().flatten();
            these.iter().copied().flatten().any(|one| those().any(|other| meet(one, other)))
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

    /// Those that are read come first.
    fn all(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.read, &self.filled, &self.changed, &self.emptied].into_iter().flatten()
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

/// How a component, or its connection, spells its database.
fn database_of(job: &Job, component: &Component) -> String {
    fn text<'a>(component: &'a Component, key: &str) -> Option<&'a str> {
        component.settings.table().ok()?.get(key)?.text().ok()
    }
    let connection = text(component, "connection").and_then(|name| job.file.components.get(name));
    let parts =
        ["connection", "url", "host", "database"].map(|key| text(connection.unwrap_or(component), key));
    parts.map(Option::unwrap_or_default).join(" ")
}

/// The names in a command that have an extension, other than those of programs and servers.
fn data_files(command: &str) -> impl Iterator<Item = String> {
    const PROGRAMS: [&str; 10] = ["sh", "py", "pl", "rb", "js", "jar", "exe", "bat", "cmd", "ps1"];
    let outside_values = command.split("{{").map(|part| part.rsplit("}}").next().unwrap_or(part));
    let words = outside_values
        .flat_map(|text| text.split(|letter: char| letter.is_whitespace() || "\"'<>|&;=()".contains(letter)));
    words.filter(|word| !word.contains("://")).filter_map(|word| {
        let name = word.rsplit(['/', '\\']).next()?;
        let (stem, extension) = name.rsplit_once('.')?;
        let is_data = extension.starts_with(char::is_alphabetic) && !PROGRAMS.contains(&extension);
        (is_data && !stem.is_empty()).then(|| name.into())
    })
}

/// A writer's `append`, if the job gives it as a plain flag.
pub fn append_of(writer: &Component) -> Option<bool> {
    writer.settings.table().ok()?.get("append")?.flag().ok()
}

/// Whether one path may be the other or lie inside it, whatever values they get and however they are spelled.
fn may_be_same_place(one: &Path, other: &Path) -> bool {
    let is_nested = one.starts_with(other) || other.starts_with(one);
    if one.starts_with(TABLES) || other.starts_with(TABLES) {
        return is_nested && one.starts_with(TABLES) == other.starts_with(TABLES);
    }
    let file_name = |path: &Path| {
        let name = path.file_name()?.to_string_lossy();
        (path.extension().is_some() && !name.contains(['{', '}'])).then(|| name.into_owned())
    };
    if file_name(one).zip(file_name(other)).is_some_and(|(one, other)| one != other) {
        return is_nested;
    }
    let leads_back = |path: &Path| path.components().any(|part| part == path::Component::ParentDir);
    let (one_text, other_text) = (one.to_string_lossy(), other.to_string_lossy());
    // What a value is followed by says nothing of where the path leads.
    let may_become = |text: &str, other: &str| {
        text.split_once("{{").is_some_and(|(start, _)| other.starts_with(start) || start.starts_with(other))
    };
    is_nested
        || one.is_absolute() != other.is_absolute()
        || leads_back(one) != leads_back(other)
        || may_become(&one_text, &other_text)
        || may_become(&other_text, &one_text)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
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
