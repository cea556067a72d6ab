//! What all the jobs of one command share.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock},
};

use rowmill_sdk::{RealPath, sandbox::SandboxRef};
use rowmill_sdk_host::workbench::Rehearsal;

use super::{
    Attempt,
    job::Unfinished,
    resume::{Journal, Start},
    state::{StateOptions, Store},
    stats::Stats,
    timeline::Timeline,
    turns::Turns,
    watch::Watch,
};
use crate::{
    console::Console,
    job::{Component, JobFile},
    memory::Memory,
    packs::Packs,
    plan::{Blueprint, Expressions, Job, PlanOptions},
    problem::{Checked, Problem},
    threads::{Cancel, Pool, lock},
};

/// How many failures an account tells of.
const NOTED_FAILURES: usize = 100;

/// How the jobs of a session are driven.
#[derive(Default)]
pub enum Drive {
    /// They run, and the kernel moves their rows.
    #[default]
    Run,
    /// They run, with a command's parts added or in place of some components.
    Adapted(Arc<Rehearsal>),
    /// They are only checked. Readers may open their data to learn its columns, if `opens_data` says so.
    Check { opens_data: bool },
    /// They run with a command's parts in place of their writers, and no state is stored. If there is a
    /// sandbox, the writers that are confined to it run too.
    Rehearse { rehearsal: Arc<Rehearsal>, sandbox: Option<SandboxRef> },
    /// They run, and something else moves each subjob's rows.
    Delegate(Box<dyn RowMover>),
}

impl Drive {
    /// What a command has added to the outermost job, or put in place of components.
    pub fn parts(&self) -> Option<&Arc<Rehearsal>> {
        match self {
            Self::Adapted(parts) | Self::Rehearse { rehearsal: parts, .. } => Some(parts),
            _ => None,
        }
    }

    pub fn sandbox(&self) -> Option<&SandboxRef> {
        if let Self::Rehearse { sandbox, .. } = self { sandbox.as_ref() } else { None }
    }
}

/// Moves a subjob's rows in the kernel's place. Triggers, retries, transactions and state stay the kernel's.
pub trait RowMover: Send + Sync {
    /// `plans` has each component after all that it reads.
    fn move_rows(&self, attempt: &Arc<Attempt>, plans: &[Arc<Blueprint>]) -> Result<(), Problem>;
}

#[derive(Default)]
pub struct Options {
    pub drive: Drive,
    /// What stops the run, for an owner that needs it before the session exists.
    pub cancel: Cancel,
    pub threads: Option<usize>,
    /// The budget to stay within, if not the default.
    pub memory: Option<Arc<Memory>>,
    /// The time that the clock is fixed at, as it was typed.
    pub now: Option<String>,
    pub state: StateOptions,
    /// Present if the run keeps a journal to resume from.
    pub start: Option<Start>,
    /// Whether to keep what a report tells besides the counts.
    pub keeps_account: bool,
    /// Whether its account leaves out the reference page of each component's type.
    pub has_brief_account: bool,
    /// Whether a pack will be told of the run.
    pub is_observed: bool,
}

pub struct Session {
    pub packs: Arc<Packs>,
    pub console: Arc<Console>,
    pub cancel: Cancel,
    pub pool: Arc<Pool>,
    pub memory: Arc<Memory>,
    pub drive: Drive,
    pub now: Option<String>,
    pub keeps_account: bool,
    pub has_brief_account: bool,
    pub state: Store,
    pub stats: Stats,
    pub timeline: Timeline,
    /// The first failures, recovered or not.
    pub failures: Mutex<Vec<Problem>>,

    pub(super) plan_options: Arc<PlanOptions>,
    pub(super) start: Option<Start>,
    pub(super) journal: OnceLock<Arc<Journal>>,
    pub(super) watch: Watch,
    /// The jobs that have begun and have yet to run their postjob, the outermost first.
    pub(super) unfinished: Mutex<Vec<Unfinished>>,
    /// The files and databases that the running subjobs hold, once for each holder.
    pub(super) claims: Mutex<Vec<String>>,
    pub(super) turns: Turns,
    pub(super) checking_child: Mutex<()>,
    /// The job files that have been read, by their real paths.
    files: Mutex<HashMap<PathBuf, Arc<Expressions>>>,
    jobs: Mutex<BTreeMap<JobKey, Arc<Job>>>,
}

/// A job's file, and which of its components are enabled.
type JobKey = (PathBuf, Vec<bool>);

impl Session {
    pub fn new(packs: Arc<Packs>, console: Arc<Console>, options: Options) -> Arc<Self> {
        let Options {
            drive,
            cancel,
            threads,
            memory,
            now,
            state,
            start,
            keeps_account,
            has_brief_account,
            is_observed,
        } = options;
        let pool = Pool::new(threads);
        let plan_options = PlanOptions {
            secrets: console.secrets.clone(),
            pool: pool.clone(),
            rehearsal: drive.parts().cloned(),
            opens_data: matches!(drive, Drive::Check { opens_data: true }),
            is_observed,
            is_resumed: matches!(start, Some(Start::Resume { .. })),
            keeps_settings: is_observed || matches!(drive, Drive::Delegate(_)),
        };
        Arc::new(Self {
            packs,
            console,
            cancel,
            pool,
            memory: memory.unwrap_or_else(|| Memory::new(None)),
            now,
            keeps_account,
            has_brief_account,
            state: Store::new(state, !matches!(drive, Drive::Rehearse { .. })),
            drive,
            stats: Stats::default(),
            timeline: Timeline::default(),
            failures: Mutex::default(),
            plan_options: Arc::new(plan_options),
            start,
            journal: OnceLock::new(),
            watch: Watch::default(),
            unfinished: Mutex::default(),
            claims: Mutex::default(),
            turns: Turns::default(),
            checking_child: Mutex::default(),
            files: Mutex::default(),
            jobs: Mutex::default(),
        })
    }

    /// Stores the state if the outermost job has succeeded, and otherwise leaves the run to be resumed.
    pub fn conclude(&self, outcome: Result<(), Problem>) -> Result<(), Problem> {
        let secrets = &self.console.secrets;
        if matches!(self.drive, Drive::Rehearse { .. }) {
            return outcome;
        }
        let outcome = outcome.and_then(|()| {
            self.state
                .commit(secrets)
                .map_err(Problem::from)
                .inspect_err(|failure| self.console.report(failure))
        });
        self.journal.get().inspect(|journal| journal.end(outcome.is_ok()));
        outcome
    }

    /// Reads a job, unless it has been read before.
    pub fn read(&self, path: &Path) -> Checked<Arc<Expressions>> {
        let known = lock(&self.files).get(&real_path(path)).cloned();
        known
            .map_or_else(|| Ok(self.keep(JobFile::read(path, None, &self.packs, &self.console.secrets)?)), Ok)
    }

    /// Reads the outermost job, from `text` if there is one, with the components that a rehearsal adds.
    pub fn read_root(&self, path: &Path, text: Option<String>) -> Checked<Arc<Expressions>> {
        let mut file = JobFile::read(path, text, &self.packs, &self.console.secrets)?;
        for (name, added) in self.plan_options.rehearsal.iter().flat_map(|rehearsal| &rehearsal.added) {
            file.components.insert(name.clone(), Component::added(name, &added.inputs));
        }
        Ok(self.keep(file))
    }

    fn keep(&self, file: JobFile) -> Arc<Expressions> {
        lock(&self.files).entry(real_path(&file.path)).or_insert(Expressions::new(file)).clone()
    }

    /// The jobs that have been checked, in the order of their paths.
    pub fn checked_jobs(&self) -> Vec<Arc<Job>> {
        let jobs = lock(&self.jobs);
        jobs.values().filter(|job| job.checked.get().is_some()).cloned().collect()
    }

    pub(super) fn note_failure(&self, failure: Problem) {
        let mut failures = lock(&self.failures);
        if failures.len() < NOTED_FAILURES {
            failures.push(failure);
        }
    }

    /// Wires a job, once for each choice of enabled components.
    pub(super) fn wire(&self, expressions: &Arc<Expressions>, enabled: Vec<bool>) -> Arc<Job> {
        let mut jobs = lock(&self.jobs);
        let wired = |(_, enabled): &JobKey| {
            let job = Job::new(expressions.clone(), enabled, &self.console.secrets);
            // A check looks at all the parts of a composite, whichever of its ports are read.
            let needed = job.graph.without_unread_rejects(&job.file, enabled);
            let needed = needed.filter(|_| !matches!(self.drive, Drive::Check { .. }));
            Arc::new(
                needed.map_or(job, |needed| Job::new(expressions.clone(), &needed, &self.console.secrets)),
            )
        };
        jobs.entry((expressions.file.path.clone(), enabled)).or_insert_with_key(wired).clone()
    }
}

fn real_path(path: &Path) -> PathBuf {
    path.real_path().unwrap_or_else(|_| path.into())
}
