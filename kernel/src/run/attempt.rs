//! One attempt of one subjob, and all that ends with it.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock},
};

use rowmill_sdk::{Handle, Result, Run, control::ChildJob, protocol::Emitted};

use super::{
    Frame, child,
    host::ComponentHost,
    probe,
    resources::Resources,
    resume::Connection,
    retry::{Allowance, Tentative},
    state::Changes,
    totals::Totals,
    turns::Turns,
};
use crate::{
    flow::{Environment, Stop},
    plan::{Blueprint, CheckedJob, JobPlanner, Probing, Runtime},
    problem::{Checked, Problem},
    threads::lock,
};

pub struct Attempt {
    pub frame: Frame,
    pub resources: Resources,
    pub(super) stop: Arc<Stop>,
    pub(super) state: Mutex<Changes>,
    /// The retries that may follow it: those of its loops, and last its own.
    pub(super) retries: Vec<Arc<Allowance>>,
    /// Present while a retry may still take its place.
    tentative: Mutex<Option<Tentative>>,
    /// Work that it has done for good, and that a retry would repeat.
    pub(super) lasting: OnceLock<String>,
    /// What has used up input in a subjob inside it, such as one of a child job.
    pub(super) used_input: OnceLock<String>,
    /// Its components that have told of using up input.
    pub(super) takers: Mutex<HashSet<usize>>,
    /// Rows that a subjob inside it has delivered, and that a retry would replace or do without.
    pub(super) replaceable: OnceLock<String>,
    /// The first of its writers, other than those of rejected rows.
    pub(super) writer: OnceLock<String>,
    /// The components that pass only new rows, and have found none.
    pub(super) exhausted: Mutex<HashSet<usize>>,
    /// The failure of one of its loop's items, which has been reported and handled there.
    pub(super) item_failure: Mutex<Option<Problem>>,
    pub(super) totals: Mutex<Totals>,
    /// Set once it has a turn. The subjobs that run inside it then take their turns here.
    pub(super) inner_turns: OnceLock<Turns>,
}

impl Attempt {
    /// An attempt that nothing retries.
    pub fn new(frame: Frame) -> Arc<Self> {
        Self::with_retries(frame, Vec::new())
    }

    pub(super) fn with_retries(frame: Frame, retries: Vec<Arc<Allowance>>) -> Arc<Self> {
        let cancel = (!frame.must_finish).then(|| frame.session().cancel.clone());
        Arc::new(Self {
            frame,
            resources: Resources::default(),
            stop: Arc::new(Stop::new(cancel)),
            state: Mutex::default(),
            tentative: Mutex::new(retries.iter().any(|retry| retry.has_left()).then(Tentative::new)),
            retries,
            lasting: OnceLock::new(),
            used_input: OnceLock::new(),
            takers: Mutex::default(),
            replaceable: OnceLock::new(),
            writer: OnceLock::new(),
            exhausted: Mutex::default(),
            item_failure: Mutex::default(),
            totals: Mutex::default(),
            inner_turns: OnceLock::new(),
        })
    }

    pub fn planner(self: &Arc<Self>) -> JobPlanner {
        let Frame { job, run, .. } = &self.frame;
        JobPlanner {
            job: job.clone(),
            info: run.info.clone(),
            context: run.context.clone(),
            options: run.session.plan_options.clone(),
            runtime: self.clone(),
            probing: None,
            parameters: Arc::default(),
        }
    }

    /// What its rows are moved with.
    pub fn environment(&self) -> Environment {
        let session = self.frame.session();
        Environment {
            pool: session.pool.clone(),
            memory: session.memory.clone(),
            console: session.console.clone(),
            stop: self.stop.clone(),
            history: None,
        }
    }

    /// Calls `hold` if a retry may still take this attempt's place.
    pub(super) fn if_tentative<T>(&self, hold: impl FnOnce(&mut Tentative) -> T) -> Option<T> {
        if self.retries.is_empty() { None } else { lock(&self.tentative).as_mut().map(hold) }
    }

    /// Lets what was held back happen, since no retry will follow.
    pub(super) fn confirm(&self) -> Result<()> {
        let tentative = lock(&self.tentative).take();
        tentative.map_or(Ok(()), |tentative| tentative.confirm(&self.frame))
    }

    /// Forgets what was held back, ahead of a retry.
    pub(super) fn discard(&self) -> Result<()> {
        let tentative = lock(&self.tentative).take();
        tentative.map_or(Ok(()), |tentative| tentative.discard(&self.frame))
    }

    /// The frame of a subjob that runs inside this one, such as that of a reloaded lookup.
    pub(super) fn inner_frame(self: &Arc<Self>) -> Frame {
        Frame { outer: Some(self.clone()), places: None, ..self.frame.clone() }
    }

    /// The frame of the subjobs that its loop starts.
    pub(super) fn loop_frame(self: &Arc<Self>) -> Frame {
        Frame { retries: self.retries.clone(), ..self.inner_frame() }
    }

    /// Whether every way from a source to the component `id` leads through one that has found no new rows.
    pub(super) fn has_no_new_rows(&self, id: usize) -> bool {
        let (graph, exhausted) = (&self.frame.job.graph, lock(&self.exhausted));
        let (mut waiting, mut visited) = (vec![id], HashSet::new());
        while let Some(next) = waiting.pop() {
            let inputs = &graph.inputs[next][..graph.main_inputs[next]];
            if inputs.is_empty() {
                return false;
            }
            let open = inputs.iter().filter(|link| link.port != "main" || !exhausted.contains(&link.from));
            waiting.extend(open.map(|link| link.from).filter(|&from| visited.insert(from)));
        }
        true
    }

    /// This attempt, and then each that it runs inside, from the nearest outwards.
    pub(super) fn outwards(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |attempt| attempt.frame.outer.as_deref())
    }

    fn is_outermost_of_its_job(&self) -> bool {
        self.frame.outer.as_ref().is_none_or(|outer| !Arc::ptr_eq(&outer.frame.run, &self.frame.run))
    }

    /// The attempt that ran this one's job, if that is a child job.
    pub(super) fn caller(&self) -> Option<&Self> {
        self.outwards().find(|attempt| attempt.is_outermost_of_its_job())?.frame.outer.as_deref()
    }

    /// The resources of each attempt and each job that this one is in, from the nearest outwards.
    pub(super) fn visible_resources(&self) -> impl Iterator<Item = &Resources> {
        self.outwards().flat_map(|attempt| {
            let of_job = attempt.is_outermost_of_its_job().then_some(&attempt.frame.run.resources);
            [Some(&attempt.resources), of_job].into_iter().flatten()
        })
    }

    /// What is known of the transactions of `shared`, if it is a connection that has some.
    pub(super) fn find_connection(&self, shared: &Handle) -> Option<Arc<Connection>> {
        self.visible_resources().find_map(|resources| {
            lock(&resources.connections)
                .iter()
                .rfind(|(known, _)| known == shared)
                .map(|(_, found)| found.clone())
        })
    }

    pub(super) fn find_shared(&self, key: &str) -> Option<Handle> {
        self.visible_resources().find_map(|resources| lock(&resources.shared).get(key).cloned())
    }
}

impl Runtime for Attempt {
    fn run_of(self: Arc<Self>, component: usize) -> Run {
        Run::new(ComponentHost::new(self, component))
    }

    fn check_child(self: Arc<Self>, path: &Path) -> Result<()> {
        child::check(&self, path)
    }

    fn checked_child(self: Arc<Self>, path: &Path) -> Option<(PathBuf, CheckedJob)> {
        child::checked(&self, path)
    }

    fn probe_child(self: Arc<Self>, child: ChildJob, probing: Probing) -> Checked<()> {
        child::open(&self, child).map(|frame| probe::probe_checked(&frame, probing))
    }

    fn first_rows(self: Arc<Self>, plan: &Blueprint) -> Result<Emitted> {
        probe::first_rows(self, plan)
    }
}
