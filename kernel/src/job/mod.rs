//! A job as its files say it: read, with its includes, but not yet checked.

mod component;
mod composite;
pub mod context;
mod overlap;
mod values;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::Duration,
};

pub use component::{Common, Component, Condition, PortName, Retry, TOTALS, Trigger, When};
pub use composite::{Composite, Definition, FoundPort, PARAMETERS, Parameter, ParameterKind};
use composite::{Expansion, NAME_KEY};
use context::Declaration;
use indexmap::{IndexMap, IndexSet};
pub use overlap::Overlap;
use rowmill_sdk::{RealPath, Variable, error, language::Named};
pub use values::{ContextValues, DEFAULT_CONTEXT, Given, GivenValue};

use crate::{
    document::{self, Item, Table},
    packs::Packs,
    problem::{Checked, Problem},
    secrets::Secrets,
    source::{SourceFile, scoped},
};

const SHARED_KEYS: [&str; 11] = [
    "description",
    "include",
    "packs",
    "routines",
    "jars",
    "imports",
    "pure",
    "context",
    "contexts",
    "schemas",
    "settings",
];
const JOB_KEYS: [&str; 10] = [
    "name",
    "project",
    "timezone",
    "default_context",
    "keep_going",
    "parallel",
    "assume_independent",
    "wrap_integers",
    "components",
    "tests",
];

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
    /// How many subjobs may run at a time, if the job says.
    pub parallel: Option<usize>,
    /// Whether work runs side by side unless the job's file shows a dependency, rather than only if it shows none.
    pub assumes_independent: bool,
    pub wraps_integers: bool,
    pub overlap: Overlap,
    /// How long a run waits for an earlier one.
    pub overlap_wait: Duration,
    pub packs: Arc<Packs>,
    pub routines: Vec<PathBuf>,
    /// Absolute, so that a child job and its parent spell an entry alike.
    pub jars: IndexSet<PathBuf>,
    pub imports: Vec<String>,
    pub pure: Vec<String>,
    pub context: IndexMap<String, Declaration>,
    pub named_contexts: IndexMap<String, Table>,
    /// These, the components and the composites are all kept by their full names.
    pub schemas: Table,
    /// With the parts of each composite in its place.
    pub components: IndexMap<String, Component>,
    /// Each comes after those inside it.
    pub composites: IndexMap<String, Composite>,
    /// For the `globalMap` key of a part's variable, the keys that composites show it under.
    pub variable_copies: HashMap<String, Vec<String>>,
    /// The mistakes found while reading. The rest is checked all the same, to show every mistake in one go.
    pub mistakes: Vec<Problem>,
    /// By the scope and the local name of a component, the positions of those that take it as an input. It is
    /// filled when it is first needed.
    pub readers: OnceLock<HashMap<(String, String), IndexSet<usize>>>,
}

impl JobFile {
    /// The components whose `input` names `component`, in file order.
    pub fn readers_of(&self, component: &Component) -> impl Iterator<Item = &Component> {
        let readers = self.readers.get_or_init(|| {
            let mut readers = HashMap::<_, IndexSet<_>>::new();
            for (id, reader) in self.components.values().enumerate() {
                for input in &reader.inputs {
                    readers.entry((reader.scope().into(), input.component.clone())).or_default().insert(id);
                }
            }
            readers
        });
        let found = readers.get(&(component.scope().into(), component.local_name().into()));
        found.into_iter().flatten().map(|&id| &self.components[id])
    }

    /// Fails only if a file can't be read or parsed. `text` stands in for what the file holds.
    pub fn read(path: &Path, text: Option<String>, packs: &Packs, secrets: &Arc<Secrets>) -> Checked<Self> {
        let table = match text {
            Some(text) => document::parse(SourceFile::new(path, text)),
            None => document::read(path),
        };
        let table = table.map_err(|problem| vec![problem])?;
        if let Some(name) = table.get(NAME_KEY).filter(|name| name.text().is_ok()) {
            let error = error!("this file defines a component, and is no job");
            let help = format!("use it in a job, with `type = {:?}`", path.display().to_string());
            return Err(vec![name.problem(error.help(help))]);
        }
        let name_of =
            |path: Option<&std::ffi::OsStr>| path.unwrap_or_default().to_string_lossy().into_owned();
        let real_path = path.real_path().unwrap_or_else(|_| path.into());
        let job = Self {
            path: path.into(),
            name: name_of(path.file_stem()),
            project: name_of(real_path.parent().and_then(Path::file_name)),
            ..Self::default()
        };
        let mut reader = Reader { job, secrets: secrets.clone(), open: vec![real_path], ..Reader::default() };
        reader
            .shared_parts(&table, &[&SHARED_KEYS[..], &JOB_KEYS, &overlap::KEYS].concat())
            .map_err(|problem| vec![problem])?;
        reader.job_parts(&table, packs).map_err(|problem| vec![problem])?;
        Ok(reader.job)
    }

    /// Whether a file is a job, and not one that jobs include or use. A file that can't be parsed may be either.
    pub fn may_be_at(path: &Path) -> bool {
        document::read(path)
            .map_or(true, |table| table.contains_key("components") && !table.contains_key(NAME_KEY))
    }

    /// The variables of the component or the composite with this full name, if there is one.
    pub fn variables_of(&self, owner: &str) -> Option<Vec<Named>> {
        let Some(component) = self.components.get(owner) else {
            return Some(self.composites.get(owner)?.variables.clone());
        };
        let named =
            |(name, kind): (&str, _)| Named { name: name.into(), variable: Variable::of(owner, name), kind };
        Some(Component::variables_of(component.descriptor()).map(named).collect())
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }
}

fn positive_count(item: &Item) -> Result<usize, Problem> {
    let count = item.value()?.to_string().parse().ok().filter(|&count| count > 0 && item.text().is_err());
    count.ok_or_else(|| item.mismatch("a whole number from 1"))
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
    expansion: Expansion,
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
            let is_listed = |path: &PathBuf| {
                let real_path = path.real_path().ok();
                let is_same = |other: &PathBuf| real_path.is_some() && other.real_path().ok() == real_path;
                self.job.routines.contains(path) || self.job.routines.iter().any(is_same)
            };
            self.job.routines.extend(path.filter(|path| !is_listed(path)));
        }
        for item in table.get("jars").into_iter().flat_map(Item::items) {
            let path = self.note(item.text()).map(|path| item.at.file.folder().join(path));
            self.job.jars.extend(path.map(|path| std::path::absolute(&path).unwrap_or(path)));
        }
        let [imports, pure] = ["imports", "pure"].map(|key| {
            let items = table.get(key).into_iter().flat_map(Item::items);
            items.filter_map(|item| self.note(item.text()).map(String::from)).collect::<Vec<_>>()
        });
        self.job.imports.extend(imports);
        self.job.pure.extend(pure);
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
        self.job.schemas.extend(schemas.map(|(name, item)| (scoped(item.at.scope(), name), item.clone())));
        self.settings.extend(settings.map(owned));
        let packs = self.section(table, "packs");
        self.packs.extend(packs.map(owned));
        Ok(())
    }

    /// Reads the same keys of a composite's file. Its context variables join the job's, unless the job has them.
    fn definition_parts(&mut self, table: &Table) -> Result<(), Problem> {
        let context = std::mem::take(&mut self.job.context);
        let named_contexts = std::mem::take(&mut self.job.named_contexts);
        let included = std::mem::take(&mut self.included);
        self.packs.clear();
        self.shared_parts(table, &Definition::keys())?;
        self.included = included;
        self.job.mistakes.extend(
            self.packs.iter().filter_map(|(name, item)| self.job.packs.check_chosen(name, item).err()),
        );
        self.job.mistakes.extend(context::check_named(&self.job, &self.secrets));

        let declared = std::mem::replace(&mut self.job.context, context);
        let named = std::mem::replace(&mut self.job.named_contexts, named_contexts);
        self.job.join_context(declared, named);
        Ok(())
    }

    fn include(&mut self, item: &Item) -> Result<(), Problem> {
        let path = item.at.file.folder().join(item.text()?);
        let real_path = path.real_path().unwrap_or_else(|_| path.clone());
        if self.open.contains(&real_path) {
            return Err(item.problem(error!("the includes form a cycle: {} includes itself", path.display())));
        }
        if self.included.contains(&real_path) {
            return Ok(());
        }
        let file =
            SourceFile::read_for(&path, item.at.file.usage.clone()).map_err(|error| item.problem(error))?;
        self.expansion.bytes += file.text.len();
        let table = document::parse(file)?;
        self.open.push(real_path);
        self.shared_parts(&table, &SHARED_KEYS)?;
        self.included.extend(self.open.pop());
        Ok(())
    }

    /// Reads the keys that only the job's own file may hold.
    fn job_parts(&mut self, table: &Table, packs: &Packs) -> Result<(), Problem> {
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
        self.job.parallel = table.get("parallel").and_then(|item| self.note(positive_count(item)));
        let mut flag = |key| table.get(key).and_then(|item| self.note(item.flag())).unwrap_or(false);
        let assumes_independent = flag("assume_independent");
        (self.job.keep_going, self.job.wraps_integers) = (flag("keep_going"), flag("wrap_integers"));
        self.job.assumes_independent = assumes_independent;
        self.job.overlap = self.note(overlap::choice(table)).unwrap_or_default();
        self.job.overlap_wait = self.note(overlap::wait(table)).unwrap_or_default();

        let folder = self.job.folder().to_owned();
        self.job.packs = Arc::new(packs.for_job(&folder, &self.packs, &mut self.job.mistakes));
        let expanded = self.add_components(table);
        // Even after a failure, this must hide the secrets among the named contexts.
        self.job.mistakes.extend(context::check_named(&self.job, &self.secrets));
        expanded?;
        if self.job.components.is_empty() {
            let error = error!("{} has no components", self.job.path.display());
            self.job.mistakes.push(error.help("add one under `[components.NAME]`").into());
        }
        Ok(())
    }
}
