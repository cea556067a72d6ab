//! Talend's projects, as their files say them.

mod column;
mod files;
mod item;
mod job;
mod node;
mod xml;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

pub use column::Column;
use files::{Files, PROJECT_FILE};
use indexmap::{IndexMap, map::Entry};
pub use item::Item;
use item::Kind;
pub use job::{Context, Job, JobletUse, Link, Role, Variable};
pub use node::{Node, Parameter, Row};
use rowmill_sdk::{Result, error};
pub use xml::{Attributes, Element};

use crate::parallel;

/// Why a job's file can't be read, if it still has the marks that Git has left in it.
pub const MERGE_CONFLICT: &str = "a file with an unresolved merge conflict";

/// One or more projects, with the latest version of each item that is not in the recycle bin.
pub struct Workspace {
    files: Files,
    items: Vec<Item>,
    /// The jobs that were asked for, and those that they run.
    pub jobs: Vec<(Item, Result<Job>)>,
    /// The source of each of the user's routines.
    pub routines: Vec<(Item, String)>,
    project_names: HashMap<PathBuf, String>,
}

impl Workspace {
    pub fn read(path: &Path) -> Result<Self> {
        let files = Files::open(path)?;
        let items = latest_items(&files);
        let of_kind = |kind| items.iter().filter(move |item| item.kind == kind);
        let routines =
            of_kind(Kind::Routine).filter_map(|item| Some((item.clone(), files.text(&item.path).ok()?)));
        let mut waiting: Vec<_> =
            of_kind(Kind::Job).filter(|item| item.path.starts_with(&files.wanted)).cloned().collect();
        if waiting.is_empty() && files.has(&files.wanted) {
            // An old version, or a deleted job, that was named by its own file.
            waiting.extend(Some(Item::read(&files, &files.wanted)).filter(|item| item.kind == Kind::Job));
        }
        let (routines, project_names) = (routines.collect(), project_names(&files));
        let mut workspace = Self { files, items, jobs: Vec::new(), routines, project_names };
        while !waiting.is_empty() {
            let jobs = parallel::map(&waiting, |item| workspace.read_job(item));
            workspace.jobs.extend(waiting.into_iter().zip(jobs));
            waiting = workspace.all_children();
            waiting.retain(|child| workspace.jobs.iter().all(|(item, _)| item.path != child.path));
        }
        Ok(workspace)
    }

    /// The jobs that were not asked for, in the projects of those that were.
    pub fn other_jobs(&self) -> Vec<(Item, Result<Job>)> {
        let is_other = |item: &&Item| {
            let asked = || self.jobs.iter().map(|(asked, _)| asked);
            item.kind == Kind::Job
                && asked().all(|asked| asked.path != item.path)
                && asked().any(|asked| asked.project == item.project)
        };
        let others: Vec<_> = self.items.iter().filter(is_other).collect();
        parallel::map(&others, |&item| (item.clone(), self.read_job(item)))
    }

    fn read_job(&self, item: &Item) -> Result<Job> {
        let text = self.files.text(&item.path)?;
        match xml::parse(&text) {
            Err(_) if text.contains("\n<<<<<<< ") || text.starts_with("<<<<<<< ") => {
                Err(error!("{MERGE_CONFLICT}"))
            }
            root => Job::read(&root?),
        }
    }

    fn all_children(&self) -> Vec<Item> {
        let mut children = IndexMap::new();
        for (caller, job) in &self.jobs {
            let nodes = job.iter().flat_map(|job| &job.nodes);
            children.extend(nodes.flat_map(|node| self.children(caller, node)).map(|own| (&own.path, own)));
        }

        children.into_values().cloned().collect()
    }

    /// The jobs that a tRunJob names. Only one that chooses at run time has several.
    pub fn children(&self, caller: &Item, node: &Node) -> Vec<&Item> {
        if node.kind != "tRunJob" {
            return Vec::new();
        }
        let ids = node.value("PROCESS:PROCESS_TYPE_PROCESS").split(';');
        let child = |id: &str| {
            let by_id = self.find(caller, |item| item.kind == Kind::Job && item.id == without_project(id));
            by_id.or_else(|| {
                self.find(caller, |item| item.kind == Kind::Job && item.name == node.value("PROCESS"))
            })
        };
        ids.filter_map(child).collect()
    }

    pub fn job(&self, item: &Item) -> Option<&Job> {
        self.jobs.iter().find(|(own, _)| own.path == item.path)?.1.as_ref().ok()
    }

    /// The joblet that a node of this kind stands for.
    pub fn joblet(&self, caller: &Item, kind: &str) -> Option<Result<Job>> {
        Some(self.read_job(self.find(caller, |item| item.kind == Kind::Joblet && item.name == kind)?))
    }

    /// The name of the repository's item with this id.
    pub fn name_of(&self, user: &Item, id: &str) -> Option<&str> {
        self.find(user, |item| item.id == without_project(id)).map(|item| item.name.as_str())
    }

    /// An item of the user's own project, or else of another, which it may refer to.
    fn find(&self, user: &Item, fits: impl Fn(&Item) -> bool) -> Option<&Item> {
        self.items.iter().filter(|item| fits(item)).min_by_key(|item| item.project != user.project)
    }

    /// What Talend's `projectName` is for an item.
    pub fn project_name(&self, item: &Item) -> Option<&str> {
        self.project_names.get(&item.project).map(String::as_str)
    }

    /// Where an item's file is, for people.
    pub fn source(&self, item: &Item) -> PathBuf {
        self.files.root.join(&item.path)
    }
}

/// An id may start with the name of its project, as in `SHOP:_a1b2`.
fn without_project(id: &str) -> &str {
    id.rsplit(':').next().unwrap_or(id)
}

fn latest_items(files: &Files) -> Vec<Item> {
    let paths: Vec<_> =
        files.names().filter(|name| name.extension().is_some_and(|end| end == "item")).collect();
    let mut latest = IndexMap::new();
    for item in parallel::map(&paths, |path| Item::read(files, path)) {
        match latest.entry((item.project.clone(), item.folder.clone(), item.kind, item.id.clone())) {
            Entry::Vacant(entry) => _ = entry.insert(item),
            Entry::Occupied(mut entry) if entry.get().age() < item.age() => _ = entry.insert(item),
            Entry::Occupied(_) => {}
        }
    }
    latest.into_values().filter(|item| !item.deleted).collect()
}

fn project_names(files: &Files) -> HashMap<PathBuf, String> {
    let named = |path: &Path| {
        let root = xml::parse(&files.text(path).ok()?).ok()?;
        let name = root.child("Project")?.get("technicalLabel");
        Some((path.parent()?.into(), name.into()))
    };
    files.names().filter(|name| name.ends_with(PROJECT_FILE)).filter_map(named).collect()
}
