//! Planning: a subjob's settings are resolved, and its packs say what they will do.
//!
//! A subjob is planned when it starts, since a header or a query may decide its columns. `check` is the
//! same planner with some things unknown.

mod blueprint;
mod check;
mod component;
mod data;
mod declared;
mod expressions;
mod footprint;
pub mod graph;
mod item_file;
mod locks;
mod mistakes;
mod names;
mod parameters;
mod probe;
mod rehearsal;
mod request;
mod subjob;
mod taken;
mod touch;
mod values;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock},
};

pub use blueprint::Blueprint;
pub use check::CheckedJob;
pub use data::{Data, FILE_NAMES, append_of, fixed_part};
use declared::Declared;
pub use expressions::Expressions;
pub use footprint::{Footprint, effects_of};
use graph::Graph;
pub use locks::LockUse;
pub use names::NameList;
pub use parameters::ParameterValues;
pub use probe::{Probed, Probing};
use rowmill_sdk::{Handle, JobInfo, Result, Run, control::ChildJob, protocol::Emitted};
use rowmill_sdk_host::workbench::Rehearsal;
pub use taken::Taken;
use touch::Touch;
pub use touch::{SERVER_KEYS, only_opens_or_ends_connection};

use crate::{
    job::{Component, ContextValues, JobFile},
    problem::Checked,
    secrets::Secrets,
    threads::Pool,
};

/// A job with its components wired, and what planning keeps from one run of it to the next.
pub struct Job {
    pub file: Arc<JobFile>,
    pub expressions: Arc<Expressions>,
    pub graph: Graph,
    /// Whether any of its components sets variables ahead of its own subjob.
    pub primes: bool,
    /// Each component's last blueprint, which serves again while its values and inputs stay the same.
    last_blueprints: Vec<Mutex<Option<Arc<Blueprint>>>>,
    /// What each component has declared, for the account.
    pub declared: Vec<Mutex<Declared>>,
    pub checked: OnceLock<Checked<CheckedJob>>,
    lock_uses: OnceLock<HashMap<usize, LockUse>>,
}

impl Job {
    pub fn new(expressions: Arc<Expressions>, enabled: &[bool], secrets: &Secrets) -> Self {
        let mut descriptors = expressions.file.components.values().filter_map(Component::descriptor);
        Self {
            primes: descriptors.any(|descriptor| descriptor.primes),
            file: expressions.file.clone(),
            graph: Graph::new(&expressions.file, enabled, secrets),
            expressions,
            last_blueprints: enabled.iter().map(|_| Mutex::default()).collect(),
            declared: enabled.iter().map(|_| Mutex::default()).collect(),
            checked: OnceLock::new(),
            lock_uses: OnceLock::new(),
        }
    }

    pub fn component(&self, id: usize) -> &Component {
        &self.file.components[id]
    }

    /// What some pack offers under `name`, as the component `id` must call it.
    pub fn service(&self, id: usize, name: &str, info: &JobInfo) -> Result<Option<Handle>> {
        let knows_instants = self.component(id).kind.as_ref().is_none_or(|kind| kind.knows_instants);
        self.file.packs.service_for(name, knows_instants, info)
    }
}

/// Whether values that only a run can give are at hand.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Mode {
    Check,
    Run,
}

/// What planning needs from the layer that runs jobs.
pub trait Runtime: Send + Sync {
    /// What a component, and its expressions, call the kernel through.
    fn run_of(self: Arc<Self>, component: usize) -> Run;

    /// Checks a job that this one would run.
    fn check_child(self: Arc<Self>, path: &Path) -> Result<()>;

    /// What the check of a child job has found, after the path that the run knows the job by.
    fn checked_child(self: Arc<Self>, path: &Path) -> Option<(PathBuf, CheckedJob)>;

    /// Probes a job that this one would run, with the context that it would get.
    fn probe_child(self: Arc<Self>, child: ChildJob, probing: Probing) -> Checked<()>;

    /// The first rows of a source.
    fn first_rows(self: Arc<Self>, plan: &Blueprint) -> Result<Emitted>;
}

/// What is the same for all the jobs of one command.
pub struct PlanOptions {
    pub secrets: Arc<Secrets>,
    pub pool: Arc<Pool>,
    /// The parts that stand in for some components.
    pub rehearsal: Option<Arc<Rehearsal>>,
    /// Whether `check` may open files and connections to learn their columns.
    pub opens_data: bool,
    /// Whether a pack will be told of the run, with its subjobs and its resolved settings.
    pub is_observed: bool,
    /// Whether the run goes on with a failed one.
    pub is_resumed: bool,
    /// Whether blueprints keep their settings, to be planned again in another process.
    pub keeps_settings: bool,
}

/// Plans the components of one job, with the values of one run.
#[derive(Clone)]
pub struct JobPlanner {
    pub job: Arc<Job>,
    pub info: Arc<JobInfo>,
    pub context: Arc<ContextValues>,
    pub options: Arc<PlanOptions>,
    pub runtime: Arc<dyn Runtime>,
    /// Present while `check --connect` tests the job.
    pub probing: Option<Arc<Probing>>,
    pub parameters: Arc<ParameterValues>,
}

impl JobPlanner {
    pub fn is_child_job(&self) -> bool {
        self.info.pid != self.info.root_pid
    }

    fn run_of(&self, component: usize) -> Run {
        self.runtime.clone().run_of(component)
    }
}

/// A component's name among all the jobs of a run. In a child job it is `job/component`.
pub fn full_name(job: &JobInfo, component: &str) -> String {
    if job.pid == job.root_pid { component.into() } else { format!("{}/{component}", job.name) }
}
