//! What all the jobs of one command share.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use rowmill_sdk::{
    Event, JobInfo,
    workbench::{DelegateRef, Rehearsal},
};

use super::{
    job::Unfinished,
    signals::Signals,
    state::{StateOptions, Store},
    stats::Stats,
};
use crate::{
    job::{Component, JobFile},
    memory::Memory,
    packs::Packs,
    plan::{Job, Scope},
    problem::{Checked, Problem},
    threads::lock,
};

/// How many failures an account tells of.
const NOTED_FAILURES: usize = 100;

#[derive(Default)]
pub struct Options {
    pub threads: Option<usize>,
    /// The budget to stay within, if not the default.
    pub memory: Option<Arc<Memory>>,
    /// The time that the clock is fixed at, as it was typed.
    pub now: Option<String>,
    pub state: StateOptions,
    /// Whether `check` may open files and connections to learn their columns.
    pub checks_with_data: bool,
    /// Whether to keep what a report tells besides the counts.
    pub keeps_account: bool,
    pub rehearsal: Option<Rehearsal>,
    /// What moves each subjob's rows, if the kernel does not.
    pub delegate: Option<DelegateRef>,
    pub task: Option<Task>,
}

/// What a process has that runs some steps of another's job.
pub struct Task {
    pub job: JobInfo,
    /// For that job's catchers.
    pub events: Mutex<Vec<Event>>,
}

pub struct Session {
    pub packs: Arc<Packs>,
    pub threads: usize,
    pub memory: Arc<Memory>,
    pub now: Option<String>,
    pub checks_with_data: bool,
    pub keeps_account: bool,
    pub rehearsal: Option<Rehearsal>,
    pub delegate: Option<DelegateRef>,
    pub task: Option<Task>,
    pub state: Store,
    pub stats: Stats,

    pub failures: Mutex<Vec<Problem>>,
    /// What the running subjobs hold, once for each holder.
    pub claims: Mutex<Vec<String>>,
    pub checking_child: Mutex<()>,
    pub signals: Signals,
    /// The jobs that have begun and have yet to run their postjob, the outermost first.
    pub unfinished: Mutex<Vec<Unfinished>>,
    scopes: Mutex<HashMap<PathBuf, Arc<Scope>>>,
    jobs: Mutex<BTreeMap<JobKey, Arc<Job>>>,
}

/// A job's file, and which of its components are enabled.
type JobKey = (PathBuf, Vec<bool>);

impl Session {
    pub fn new(packs: Arc<Packs>, options: Options) -> Arc<Self> {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        Arc::new(Self {
            packs,
            threads: options.threads.unwrap_or_else(cores),
            memory: options.memory.unwrap_or_else(|| Memory::new(None)),
            now: options.now,
            checks_with_data: options.checks_with_data,
            keeps_account: options.keeps_account,
            state: Store::new(options.state, options.rehearsal.is_none()),
            rehearsal: options.rehearsal,
            delegate: options.delegate,
            task: options.task,
            failures: Mutex::default(),
            stats: Stats::default(),

            claims: Mutex::default(),
            checking_child: Mutex::default(),
            signals: Signals::default(),
            unfinished: Mutex::default(),
            scopes: Mutex::default(),
            jobs: Mutex::default(),
        })
    }

    /// Reads a job, once.
    pub fn read(&self, path: &Path) -> Checked<Arc<Scope>> {
        let known = lock(&self.scopes).get(&real_path(path)).cloned();
        known.map_or_else(|| Ok(self.keep(JobFile::read(path, None, &self.packs)?)), Ok)
    }

    /// Reads the outermost job, from `text` if there is one, with what a rehearsal adds to it.
    pub fn read_root(&self, path: &Path, text: Option<String>) -> Checked<Arc<Scope>> {
        let mut file = JobFile::read(path, text, &self.packs)?;
        for (name, added) in self.rehearsal.iter().flat_map(|rehearsal| &rehearsal.added) {
            file.components.insert(name.clone(), Component::added(name, &added.inputs));
        }
        Ok(self.keep(file))
    }

    fn keep(&self, file: JobFile) -> Arc<Scope> {
        lock(&self.scopes).entry(real_path(&file.path)).or_insert(Scope::new(file)).clone()
    }

    /// The jobs that have been checked, by their paths.
    pub fn checked_jobs(&self) -> Vec<Arc<Job>> {
        let jobs = lock(&self.jobs);
        jobs.values().filter(|job| job.checked.get().is_some()).cloned().collect()
    }

    pub fn note_failure(&self, failure: Problem) {
        let mut failures = lock(&self.failures);
        if failures.len() < NOTED_FAILURES {
            failures.push(failure);
        }
    }

    /// Wires a job, once for each choice of components.
    pub fn wire(&self, scope: &Arc<Scope>, enabled: Vec<bool>) -> Arc<Job> {
        let mut jobs = lock(&self.jobs);
        let entry = jobs.entry((scope.file.path.clone(), enabled));
        entry.or_insert_with_key(|(_, enabled)| Arc::new(Job::new(scope.clone(), enabled))).clone()
    }
}

fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}
