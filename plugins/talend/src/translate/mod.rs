//! From Talend's jobs to Rowmill's.
//!
//! This is what all components have in common: their order, links, schemas, context and Java. What
//! each one's settings mean is in `components`, which sees this module through a [`Step`].

mod awaited;
mod context;
mod draft;
mod expand;
mod groups;
mod jars;
mod joblets;
mod layout;
mod lenient;
mod maps;
mod notice;
mod order;
mod passwords;
mod paths;
pub mod places;
mod positions;
mod rewrite;
mod shared;
mod step;
mod stubs;
mod wrap;

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap, HashSet},
    path::{Path, PathBuf},
};

use draft::Draft;
pub use expand::PARENT_CONTEXT_MAP;
use groups::Groups;
use layout::Layout;
pub use layout::relative;
pub use maps::Maps;
pub use notice::{Notice, Topic};
pub use order::subjob;
use places::Places;
pub use rewrite::RowName;
use shared::Shared;
pub use step::{Property, Step, words};

use stubs::Stubs;

use crate::{
    project::{Item, Job, Node, Workspace},
    recipes::{Recipe, Recipes},
};

pub struct Translation {
    /// The text of each job, shared file and routine.
    pub files: BTreeMap<PathBuf, String>,
    pub jobs: Vec<Imported>,
}

pub struct Imported {
    pub name: String,
    pub source: PathBuf,
    pub file: PathBuf,
    pub components: usize,
    pub notices: Vec<Notice>,
    pub places: Places,
}

/// What all the jobs of one import have in common.
pub struct Import<'a> {
    pub workspace: &'a Workspace,
    maps: &'a Maps,
    recipes: &'a Recipes,
    stubs: Stubs,
    /// Whether the output folder has a file already.
    is_supplied: &'a dyn Fn(&Path) -> bool,
    /// All the jobs of the projects, as they are translated, by the paths of their items.
    jobs: HashMap<&'a PathBuf, &'a Job>,
    /// The paths of those that another job runs.
    children: HashSet<PathBuf>,
    groups: Groups,
    layout: Layout,
    shared: RefCell<Shared>,
}

/// One job, while it is translated.
pub struct Scope<'a> {
    pub import: &'a Import<'a>,
    pub item: &'a Item,
    pub job: &'a Job,
    draft: RefCell<Draft>,
}

/// `is_supplied` says whether the output folder has a file already.
pub fn workspace(
    workspace: &Workspace,
    maps: &Maps,
    recipes: &Recipes,
    makes_stubs: bool,
    is_supplied: &dyn Fn(&Path) -> bool,
) -> Translation {
    // A group has the same values whichever jobs are imported, so the projects' other jobs count too.
    let others = workspace.other_jobs();
    let all = || workspace.jobs.iter().chain(&others);
    let expanded = all().map(|(item, job)| match job {
        Ok(job) => expand::job(workspace, item, job),
        Err(error) => expand::unreadable(error),
    });
    let mut expanded: Vec<_> = expanded.collect();
    maps.rewrite(&mut expanded);
    let items = || all().map(|(item, _)| item).zip(&expanded);
    let children =
        items().flat_map(|(item, job)| job.nodes.iter().flat_map(|node| workspace.children(item, node)));
    let layout = Layout::new(workspace);
    let import = Import {
        workspace,
        maps,
        recipes,
        // A stub that an earlier import wrote may have been filled in, so the jobs go on using it.
        stubs: Stubs::gather(items(), &layout, |file: &Path| makes_stubs || is_supplied(file)),
        is_supplied,
        jobs: items().map(|(item, job)| (&item.path, job)).collect(),
        children: children.map(|child| child.path.clone()).collect(),
        groups: groups::gather(items()),
        layout,
        shared: RefCell::default(),
    };

    let (mut files, mut jobs) = (BTreeMap::new(), Vec::new());
    for ((item, job), expanded) in workspace.jobs.iter().zip(&expanded) {
        let scope = Scope::translated(&import, item, expanded);
        let file = import.layout.job(item).to_owned();
        scope.report_passwords();
        files.insert(file.clone(), scope.text());
        files.extend(job.as_ref().ok().and_then(|job| positions::file(&file, job)));
        jobs.push(Imported {
            name: item.name.clone(),
            source: workspace.source(item),
            file,
            components: job.as_ref().unwrap_or(expanded).nodes.len(),
            places: scope.places(),
            notices: scope.draft.into_inner().notices.into_iter().collect(),
        });
    }
    files.extend(import.shared.into_inner().files);
    Translation { files, jobs }
}

impl Import<'_> {
    /// The jobs that get the whole context of a job, from it or through others.
    fn heirs(&self, item: &Item, job: &Job) -> Vec<&Job> {
        let (mut heirs, mut seen, mut waiting) = (Vec::new(), HashSet::new(), vec![(item, job)]);
        while let Some((item, job)) = waiting.pop() {
            let passing = job.nodes.iter().filter(|node| node.is_on("TRANSMIT_WHOLE_CONTEXT"));
            for child in passing.flat_map(|node| self.workspace.children(item, node)) {
                if let Some(&heir) = self.jobs.get(&child.path).filter(|_| seen.insert(&child.path)) {
                    heirs.push(heir);
                    waiting.push((child, heir));
                }
            }
        }
        heirs
    }
}

impl<'a> Scope<'a> {
    fn translated(import: &'a Import, item: &'a Item, job: &'a Job) -> Self {
        let scope = Self { import, item, job, draft: RefCell::default() };
        scope.translate_nodes();
        // Only the components further down tell which columns must be kept for them.
        let kept = scope.draft.borrow().kept.clone();
        if !kept.is_empty() {
            scope.draft.replace(Draft { kept, ..Draft::default() });
            scope.translate_nodes();
        }
        scope
    }

    fn translate_nodes(&self) {
        let running = order::running(self.job);
        for node in self.job.nodes.iter().filter(|node| !running.iter().any(|own| own.name == node.name)) {
            self.notice(Topic::LeftOut, format!("a {} that nothing starts or feeds", node.kind));
        }
        if !self.job.switched_off.is_empty() {
            self.notice(Topic::LeftOut, "components that were switched off");
        }
        if order::most_at_once(self.job) > 1 && order::parallel(self.job).is_none() {
            self.notice(Topic::Differs, "subjobs that ran side by side run one after another");
        }
        for switch in expand::unknown_switches(self.job) {
            self.notice(Topic::Differs, format!("the job's setting {switch} is passed over"));
        }
        running.into_iter().for_each(|node| Step::new(self, node).translate());
    }

    /// What a component that the importer doesn't know becomes. A stub is written once it is used.
    fn recipe(&self, node: &Node) -> Option<&'a Recipe> {
        self.import.recipes.get(&node.kind).or_else(|| {
            let stub = self.import.stubs.find(self.item, self.job, node)?;
            let files = &mut self.import.shared.borrow_mut().files;
            files.entry(stub.recipe.kind.clone().into()).or_insert_with(|| stub.text.clone());
            Some(&stub.recipe)
        })
    }

    /// Whether a component of this type may have run earlier: in this job, or in one that runs it.
    pub fn may_follow(&self, kind: &str) -> bool {
        let is_child = self.import.children.contains(&self.item.path);
        self.job.has(kind) || is_child && self.import.jobs.values().any(|job| job.has(kind))
    }

    /// How this job names another's file.
    pub fn path_to(&self, job: &Item) -> String {
        self.import.layout.relative(self.item, self.import.layout.job(job))
    }

    fn notice(&self, topic: Topic, text: impl Into<String>) {
        self.draft.borrow_mut().notices.insert(Notice { topic, text: text.into() });
    }
}
