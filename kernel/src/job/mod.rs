//! A job as its files say it: read, with its includes, but not yet checked.

mod component;
pub mod context;
mod values;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

pub use component::{Common, Component, PortName, Retry, When};
use context::Declaration;
use indexmap::IndexMap;
use rowmill_sdk::error;
pub use values::{ContextValues, DEFAULT_CONTEXT, Given, GivenValue};

use crate::{
    document::{self, Item, Table},
    packs::Packs,
    problem::{Checked, Problem},
    secrets::Secrets,
    source::SourceFile,
};

const SHARED_KEYS: [&str; 8] =
    ["description", "include", "packs", "routines", "context", "contexts", "schemas", "settings"];
const JOB_KEYS: [&str; 8] =
    ["name", "project", "timezone", "default_context", "keep_going", "wrap_integers", "components", "tests"];

/// A job's file, with all that it includes.
#[derive(Default)]
pub struct JobFile {
    pub path: PathBuf,
    pub name: String,
    pub project: String,
    pub description: Option<String>,
    pub timezone: Option<String>,
    /// The named context to run with when the caller names none.
    pub default_context: Option<String>,
    pub keep_going: bool,
    pub wraps_integers: bool,
    pub packs: Arc<Packs>,
    pub routines: Vec<PathBuf>,
    pub context: IndexMap<String, Declaration>,
    pub named_contexts: IndexMap<String, Table>,
    pub schemas: Table,
    pub components: IndexMap<String, Component>,
    /// The mistakes found while reading. The rest is checked all the same, to show every mistake in one go.
    pub mistakes: Vec<Problem>,
}

impl JobFile {
    /// Fails only if a file can't be read or parsed. `text` stands in for what the file holds.
    pub fn read(path: &Path, text: Option<String>, packs: &Packs, secrets: &Arc<Secrets>) -> Checked<Self> {
        let table = match text {
            Some(text) => document::parse(Arc::new(SourceFile { path: path.into(), text })),
            None => document::read(path),
        };
        let table = table.map_err(|problem| vec![problem])?;
        let name_of =
            |path: Option<&std::ffi::OsStr>| path.unwrap_or_default().to_string_lossy().into_owned();
        let real_path = path.canonicalize().unwrap_or_else(|_| path.into());
        let job = Self {
            path: path.into(),
            name: name_of(path.file_stem()),
            project: name_of(real_path.parent().and_then(Path::file_name)),
            ..Self::default()
        };
        let mut reader = Reader { job, secrets: secrets.clone(), open: vec![real_path], ..Reader::default() };
        reader
            .shared_parts(&table, &[&SHARED_KEYS[..], &JOB_KEYS].concat())
            .map_err(|problem| vec![problem])?;
        reader.job_parts(&table, packs);
        Ok(reader.job)
    }

    /// Whether a file is a job, and not one that jobs include. A file that can't be parsed may be either.
    pub fn may_be_at(path: &Path) -> bool {
        document::read(path).map_or(true, |table| table.contains_key("components"))
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }
}

#[derive(Default)]
struct Reader {
    job: JobFile,
    secrets: Arc<Secrets>,
    /// `[packs]` and `[settings]`, from all the files so far.
    packs: Table,
    settings: Table,
    /// The files that are being read, each included by the one before.
    open: Vec<PathBuf>,
    included: Vec<PathBuf>,
}

impl Reader {
    fn note<T>(&mut self, result: Result<T, Problem>) -> Option<T> {
        result.map_err(|problem| self.job.mistakes.push(problem)).ok()
    }

    fn section<'a>(
        &mut self,
        table: &'a Table,
        key: &str,
    ) -> impl Iterator<Item = (&'a String, &'a Item)> + use<'a> {
        table.get(key).and_then(|item| self.note(item.table())).into_iter().flatten()
    }

    /// Reads the keys that an included file may hold too. A value that is read later wins.
    fn shared_parts(&mut self, table: &Table, keys: &[&str]) -> Result<(), Problem> {
        self.job.mistakes.extend(document::unknown_keys(table, keys, "key"));
        for item in table.get("include").into_iter().flat_map(Item::items) {
            self.include(item)?;
        }
        for item in table.get("routines").into_iter().flat_map(Item::items) {
            let path = self.note(item.text()).map(|path| item.at.file.folder().join(path));
            self.job.routines.extend(path.filter(|path| !self.job.routines.contains(path)));
        }
        for (name, item) in self.section(table, "context") {
            match Declaration::read(name, item, self.job.context.get(name), &self.secrets) {
                Ok(declaration) => drop(self.job.context.insert(name.clone(), declaration)),
                Err(problems) => self.job.mistakes.extend(problems),
            }
        }
        for (name, item) in self.section(table, "contexts") {
            let values = self.note(item.table()).cloned().unwrap_or_default();
            self.job.named_contexts.entry(name.clone()).or_default().extend(values);
        }
        let owned = |(name, item): (&String, &Item)| (name.clone(), item.clone());
        let (schemas, settings) = (self.section(table, "schemas"), self.section(table, "settings"));
        self.job.schemas.extend(schemas.map(owned));
        self.settings.extend(settings.map(owned));
        let packs = self.section(table, "packs");
        self.packs.extend(packs.map(owned));
        Ok(())
    }

    fn include(&mut self, item: &Item) -> Result<(), Problem> {
        let path = item.at.file.folder().join(item.text()?);
        let real_path = path.canonicalize().unwrap_or_else(|_| path.clone());
        if self.open.contains(&real_path) {
            return Err(item.problem(error!("the includes form a cycle: {} includes itself", path.display())));
        }
        if self.included.contains(&real_path) {
            return Ok(());
        }
        let table = document::read(&path).map_err(|problem| match problem.at {
            Some(_) => problem,
            None => item.problem(problem.error),
        })?;
        self.open.push(real_path);
        self.shared_parts(&table, &SHARED_KEYS)?;
        self.included.extend(self.open.pop());
        Ok(())
    }

    /// Reads the keys that only the job's own file may hold.
    fn job_parts(&mut self, table: &Table, packs: &Packs) {
        let mut text = |key| table.get(key).and_then(|item| self.note(item.text())).map(String::from);
        let (name, project, timezone) = (text("name"), text("project"), text("timezone"));
        (self.job.description, self.job.default_context) = (text("description"), text("default_context"));
        self.job.name = name.unwrap_or(std::mem::take(&mut self.job.name));
        self.job.project = project.unwrap_or(std::mem::take(&mut self.job.project));
        self.job.timezone = timezone.and_then(|zone| {
            let unknown =
                error!("there is no time zone named `{zone}`").help("write one like \"Europe/Paris\"");
            self.note(
                jiff::tz::TimeZone::get(&zone).map(|_| zone).map_err(|_| table["timezone"].problem(unknown)),
            )
        });
        let mut flag = |key| table.get(key).and_then(|item| self.note(item.flag())).unwrap_or(false);
        (self.job.keep_going, self.job.wraps_integers) = (flag("keep_going"), flag("wrap_integers"));
        self.job.mistakes.extend(context::check_named(&self.job, &self.secrets));

        let folder = self.job.folder().to_owned();
        let packs = Arc::new(packs.for_job(&folder, &self.packs, &mut self.job.mistakes));
        self.job.packs = packs.clone();
        for (name, item) in self.section(table, "components") {
            let component = Component::read(name, item, &self.settings, &packs, &mut self.job.mistakes);
            component.hide_secrets(&self.secrets);
            self.job.components.insert(name.clone(), component);
        }
        if self.job.components.is_empty() {
            let error = error!("{} has no components", self.job.path.display());
            self.job.mistakes.push(error.help("add one under `[components.NAME]`").into());
        }
    }
}
