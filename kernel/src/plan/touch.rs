//! All that a subjob may use outside its job, including what the job's file doesn't name. Subjobs that may use the
//! same thing run in the job's order.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use rowmill_sdk::{Effects, Reach};

use super::{
    Blueprint, Data, Job,
    data::{in_folder, words},
    effects_of,
};
use crate::job::Component;

/// Programs that use no file but those that their arguments name.
const PLAIN_TOOLS: [&str; 20] = [
    "sleep", "echo", "printf", "true", "false", "exit", "test", "touch", "cat", "cp", "mv", "rm", "mkdir",
    "sort", "head", "tail", "wc", "gzip", "bzip2", "xz",
];
/// The settings that lead to a server.
pub const SERVER_KEYS: [&str; 6] = ["url", "uri", "endpoint", "host", "bucket", "connection"];
/// Words with which SQL reads or writes a file.
const SQL_FOR_FILES: [&str; 7] = ["copy", "infile", "outfile", "bulk", "attach", "vacuum", "utl_file"];

#[derive(Clone, PartialEq)]
pub struct Touch {
    place: Place,
    access: Access,
}

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Reads,
    /// Adds rows to a table, which has them in no order.
    Inserts,
    Changes,
}

#[derive(Clone, PartialEq)]
enum Place {
    Anything,
    AnyFile,
    /// An absolute path, or one that starts with a `{{ }}`.
    File(PathBuf),
    /// A word in the arguments of a plain tool, which may be part of a file's name.
    Word(String),
    /// Only the product tells databases apart, since one has many addresses and a view may lead to another.
    Database(Option<&'static str>),
    /// A file or folder that may be, or hold, a database whose URL only the run can tell.
    DatabaseFile,
    /// Any other server, which may have any database behind it.
    Server,
    /// A sequence or a static field, which all the jobs of a run share.
    Value(String),
}

impl Touch {
    pub const ANYTHING: Self = Self { place: Place::Anything, access: Access::Changes };

    /// Why the order of the two may matter, as the end of a sentence.
    pub fn meets(&self, other: &Self) -> Option<&'static str> {
        if self.access == other.access && self.access != Access::Changes {
            return None;
        }
        self.place.meets(&other.place).or_else(|| other.place.meets(&self.place))
    }

    /// Those of the component `id`, less those of its child jobs. `plan` is absent if `check` could not plan it.
    pub fn of(job: &Job, id: usize, plan: Option<&Blueprint>) -> Vec<Self> {
        let component = job.component(id);
        let Some(descriptor) = component.descriptor() else { return Vec::new() };
        if plan.is_none() && descriptor.sets_context {
            return vec![Self::ANYTHING];
        }
        let mut touches = Vec::from_iter(plan.into_iter().flat_map(effects_of).flat_map(Self::of_code));
        // A stand-in for the method says nothing of the request.
        let planned = plan.and_then(|plan| plan.planned.reach);
        let has_unknown_method = setting(component, "method").is_some_and(|method| method.contains("{{"));
        let reach = if has_unknown_method { Reach::Writes } else { planned.unwrap_or(descriptor.reach) };
        if reach == Reach::Nothing || only_opens_or_ends_connection(component, reach) {
            return touches;
        }
        let mut add = |place, access| touches.push(Self { place, access });
        let data = Data::of(job, [id]);
        if data.runs_program() {
            match plain_words(component) {
                Some(words) => words.into_iter().for_each(|word| add(Place::Word(word), Access::Changes)),
                None => add(Place::Anything, Access::Changes),
            }
            return touches;
        }

        let access = if reach == Reach::Reads { Access::Reads } else { Access::Changes };
        let (folder, mut names_file) = (job.file.folder(), false);
        for (path, is_read) in data.files() {
            let access = if is_read { Access::Reads } else { Access::Changes };
            names_file = true;
            if path
                .iter()
                .next()
                .and_then(OsStr::to_str)
                .is_some_and(|start| start.len() > 2 && start.ends_with(':'))
            {
                add(Place::Server, access);
                continue;
            }
            let extension = path.extension().and_then(OsStr::to_str);
            if !is_read
                && extension.is_none_or(|extension| extension.contains("db") || extension.contains("sqlite"))
            {
                add(Place::DatabaseFile, access);
            }
            add(Place::File(in_folder(folder, path)), access);
        }

        let has = |key: &&str| component.settings.table().is_ok_and(|settings| settings.contains_key(*key));
        if ["query", "table", "procedure"].iter().any(has) {
            let query = setting(component, "query").unwrap_or_default().to_lowercase();
            if words(&query).any(|word| SQL_FOR_FILES.contains(&word)) || query.contains("raw(") {
                add(Place::Anything, access);
            }
            let access = if data.only_inserts() { Access::Inserts } else { access };
            database_of(job, component).into_iter().for_each(|place| add(place, access));
        } else if SERVER_KEYS.iter().any(has)
            || !(names_file || reach == Reach::Reads && job.graph.main_inputs[id] > 0)
        {
            let is_download = descriptor.confined && names_file && !has(&"method");
            let access = if is_download { Access::Reads } else { access };
            add(Place::Server, access);
        }
        touches
    }

    /// Those of code with these effects.
    pub fn of_code(effects: &Effects) -> Vec<Self> {
        let reads = effects.reads.iter().map(|name| (name, Access::Reads));
        let writes = effects.writes.iter().map(|name| (name, Access::Changes));
        let touches = reads.chain(writes).filter_map(|(name, access)| {
            let place = match name.split('.').next()? {
                "files" => Place::AnyFile,
                "sequence" | "static" => Place::Value(name.clone()),
                _ => return None,
            };
            Some(Self { place, access })
        });
        touches.chain(effects.foreign.then_some(Self::ANYTHING)).collect()
    }

    /// The touch of a child job, as its caller sees it. `value_of` gives the context values that the call spells out.
    pub fn in_call<'a>(&self, value_of: impl Fn(&str) -> Option<&'a str>) -> Self {
        let Place::File(path) = &self.place else { return self.clone() };
        let path = path.to_string_lossy();
        let mut parts = path.split("{{");
        let mut filled = parts.next().unwrap_or_default().to_owned();
        for (hole, rest) in parts.map(|part| part.split_once("}}").unwrap_or((part, ""))) {
            // At the start of a path, a value may bring a folder of its own.
            let value =
                hole.trim().strip_prefix("context.").and_then(&value_of).filter(|_| !filled.is_empty());
            filled.extend([value.unwrap_or("{{}}"), rest]);
        }
        Self { place: Place::File(filled.into()), ..*self }
    }
}

impl Place {
    fn meets(&self, other: &Self) -> Option<&'static str> {
        use Place::*;
        const FILE: &str = "both may use the same file";
        match (self, other) {
            (Anything, _) => Some("a program, a child job or code in one of them may use anything"),
            (AnyFile, AnyFile | File(_) | Word(_)) | (Word(_), File(_) | Database(None)) => Some(FILE),
            (Word(one), Word(other)) => other.starts_with(one).then_some(FILE),
            (File(one), File(other)) => may_be_same_file(one, other).then_some(FILE),
            (Database(one), Database(other)) if one.is_some() && one != other => None,
            (Database(_), Database(_)) | (Database(None), DatabaseFile | AnyFile) => {
                Some("both may use the same database")
            }
            (Server, Server | Database(_)) => Some("both may use the same server"),
            (Value(one), Value(other)) => (one == other || one.ends_with('*'))
                .then_some("both may use the same sequence or static field"),
            _ => None,
        }
    }
}

fn setting<'a>(component: &'a Component, key: &str) -> Option<&'a str> {
    component.settings.table().ok()?.get(key)?.text().ok()
}

/// The URL of a component, or of its connection.
fn url_of<'a>(job: &'a Job, component: &'a Component) -> &'a str {
    let connection = setting(component, "connection").and_then(|name| job.file.components.get(name));
    setting(connection.unwrap_or(component), "url").unwrap_or_default()
}

/// Such a component needs no touch, since the connection's users have theirs.
pub fn only_opens_or_ends_connection(component: &Component, reach: Reach) -> bool {
    let settings =
        component.descriptor().and_then(|descriptor| descriptor.settings["properties"].as_object());
    settings.is_some_and(|settings| match reach {
        Reach::Reads => settings.contains_key("auto_commit"),
        _ => {
            settings.contains_key("connection")
                && settings.keys().all(|key| key == "connection" || key == "close")
        }
    })
}

fn database_of(job: &Job, component: &Component) -> Vec<Place> {
    let url = url_of(job, component);
    let (scheme, rest) = url.strip_prefix("jdbc:").unwrap_or(url).split_once(':').unwrap_or_default();
    let product = match scheme {
        "sqlite" if !rest.starts_with("file:") => {
            let file = rest.strip_prefix("//").unwrap_or(rest).split('?').next().unwrap_or_default();
            return vec![Place::File(in_folder(job.file.folder(), file.as_ref())), Place::DatabaseFile];
        }
        "postgres" | "postgresql" => Some("postgres"),
        "mysql" | "mariadb" => Some("mysql"),
        "mssql" | "sqlserver" | "jtds" => Some("mssql"),
        "oracle" => Some("oracle"),
        _ => None,
    };
    vec![Place::Database(product)]
}

/// The words in a program's arguments, if it runs only plain tools and spells out all that they get.
fn plain_words(component: &Component) -> Option<Vec<String>> {
    let settings = component.settings.table().ok()?;
    let script = settings.get("command").or(settings.get("shell"))?.texts();
    let script = Vec::from_iter(script.into_iter().map(|(_, text)| text)).join(" ").to_lowercase();
    if script.contains(['$', '`', '{', '(', '*', '?', '[', '~', '%', '\\'])
        || settings.contains_key("directory")
    {
        return None;
    }
    let mut found = Vec::new();
    for command in script.replace(">&", ">").split([';', '&', '|', '\n']) {
        let mut arguments = command.split_whitespace();
        match arguments.next() {
            None => continue,
            Some("sleep" | "exit") if !command.contains('>') => continue,
            Some(tool) if PLAIN_TOOLS.contains(&tool) => {}
            Some(_) => return None,
        }
        let arguments =
            arguments.flat_map(|argument| argument.split(['<', '>'])).filter(|name| !name.is_empty());
        for argument in arguments.filter(|argument| !(argument.starts_with('-') && argument.len() == 2)) {
            // `.` and `/` hold files that they don't name.
            argument
                .trim_end_matches('/')
                .rsplit('/')
                .next()
                .filter(|name| !name.trim_matches('.').is_empty())?;
            let stems = argument.split(['/', '=']).filter_map(|name| words(name).next());
            found.extend(stems.map(String::from));
        }
    }
    Some(found)
}

/// Whether one path may be the other, lie inside it, or be made from it, as a part or an archive is.
fn may_be_same_file(one: &Path, other: &Path) -> bool {
    let either_starts = |one: &str, other: &str| one.starts_with(other) || other.starts_with(one);
    let stem = |path: &Path| {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        name.split_once('.').filter(|_| !name.contains(['{', '}'])).map(|(stem, _)| stem.to_owned())
    };
    if stem(one).zip(stem(other)).is_some_and(|(one, other)| !either_starts(&one, &other)) {
        return one.starts_with(other) || other.starts_with(one);
    }
    // What a value is followed by says nothing of where the path leads.
    let start = |path: &Path| {
        let text = path.with_extension("").to_string_lossy().to_lowercase();
        text.split("{{").next().unwrap_or_default().to_owned()
    };
    either_starts(&start(one), &start(other))
}
