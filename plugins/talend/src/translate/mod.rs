//! From Talend's jobs to Rowmill's.
//!
//! This is what all components have in common: their order, links, schemas, context and Java. What
//! each one's settings mean is in `components`, which sees this module through a [`Step`].

mod context;
mod draft;
mod expand;
mod layout;
mod notice;
mod order;
mod passwords;
mod paths;
mod rewrite;
mod shared;
mod step;

use std::{cell::RefCell, collections::BTreeMap, path::PathBuf};

use draft::Draft;
pub use expand::PARENT_CONTEXT_MAP;
use layout::Layout;
pub use notice::{Notice, Topic};
pub use paths::PathMap;
pub use rewrite::RowName;
use shared::Shared;
pub use step::Step;

use crate::project::{Item, Job, Workspace};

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
}

/// What all the jobs of one import have in common.
pub struct Import<'a> {
    pub workspace: &'a Workspace,
    paths: &'a [PathMap],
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

pub fn workspace(workspace: &Workspace, paths: &[PathMap]) -> Translation {
    let import = Import { workspace, paths, layout: Layout::new(workspace), shared: RefCell::default() };
    let (mut files, mut jobs) = (BTreeMap::new(), Vec::new());
    for (item, job) in &workspace.jobs {
        let expanded = match job {
            Ok(job) => expand::job(workspace, item, job),
            Err(error) => expand::unreadable(error),
        };
        let scope = Scope::translated(&import, item, &expanded);
        let file = import.layout.job(item).to_owned();
        scope.report_passwords();
        files.insert(file.clone(), scope.text());
        jobs.push(Imported {
            name: item.name.clone(),
            source: workspace.source(item),
            file,
            components: job.as_ref().unwrap_or(&expanded).nodes.len(),
            notices: scope.draft.into_inner().notices.into_iter().collect(),
        });
    }
    files.extend(import.shared.into_inner().files);
    Translation { files, jobs }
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
        if self.job.settings.is_on("MULTI_THREAD_EXECATION") {
            self.notice(Topic::Differs, "subjobs that ran side by side run one after another");
        }
        running.into_iter().for_each(|node| Step::new(self, node).translate());
    }

    /// How this job names another's file.
    pub fn path_to(&self, job: &Item) -> String {
        self.import.layout.relative(self.item, self.import.layout.job(job))
    }

    fn notice(&self, topic: Topic, text: impl Into<String>) {
        self.draft.borrow_mut().notices.insert(Notice { topic, text: text.into() });
    }
}
