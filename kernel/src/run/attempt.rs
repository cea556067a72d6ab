//! Where a subjob runs, and one try of it.

use std::{
    cell::Cell,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use rowmill_sdk::{ErrorKind, Event, Handle, Result, Run, Value, Variable, error};

use super::{
    Host, JobRun,
    globals::Globals,
    resources::Resources,
    retry::{Allowance, Tentative},
    state::Changes,
};
use crate::{memory::Memory, plan::Job, problem::Problem, threads::lock};

/// What a subjob sees of its job's run.
#[derive(Clone)]
pub struct Frame {
    pub run: Arc<JobRun>,
    pub job: Arc<Job>,
    pub globals: Arc<Globals>,
    /// The subjob whose loop, or whose child job, this is in.
    pub outer: Option<Arc<Attempt>>,
    /// The current item of each loop that this is in.
    pub items: Vec<(Variable, Value)>,
    /// The retries of the iterators that this is in, the nearest last.
    pub retries: Vec<Arc<Allowance>>,
    /// In a catcher, the events that it was started for.
    pub events: Option<Arc<Vec<Event>>>,
    /// Whether this is cleaning up, and so goes on after a signal.
    pub must_finish: bool,
}

impl Frame {
    pub fn check_signal(&self) -> Result<()> {
        if self.must_finish { Ok(()) } else { self.run.session.signals.check() }
    }

    /// A component's name among all the jobs of the run, which is `job/name` in a child.
    pub fn full_name(&self, component: &str) -> String {
        let info = &self.run.info;
        if info.pid == info.root_pid { component.into() } else { format!("{}/{component}", info.name) }
    }

    pub fn memory(&self) -> &Arc<Memory> {
        &self.run.session.memory
    }

    pub fn get(&self, variable: &Variable) -> Result<Value> {
        match variable {
            Variable::Context(name) => self.run.context.get(name),
            Variable::Global(key) => Ok(self.globals.get(key)),
        }
    }

    /// Gives what it held.
    pub fn set(&self, variable: &Variable, value: Value) -> Result<Value> {
        match variable {
            Variable::Context(name) => self.run.context.set(name, value),
            Variable::Global(key) => Ok(self.globals.set(key, &value)),
        }
    }

    pub fn set_own(&self, component: &str, name: &str, value: Value) {
        if let Variable::Global(key) = Variable::of(component, name) {
            self.globals.set(&key, &value);
        }
    }
}

thread_local! {
    /// The number of the morsel that this thread carries. A pack's own threads come after them all.
    static MORSEL: Cell<u64> = const { Cell::new(u64::MAX) };
}

/// One try of one subjob.
pub struct Attempt {
    pub frame: Frame,
    pub resources: Resources,
    pub state: Mutex<Changes>,
    /// The retries that may follow it: those of its loops, and last its own.
    pub retries: Vec<Arc<Allowance>>,
    /// Present while a retry may still take its place.
    tentative: Mutex<Option<Tentative>>,
    /// Work of its that nothing undoes, and that a retry would repeat.
    pub lasting: OnceLock<String>,
    /// The failure of one of its loop's items, which has been reported and handled there.
    pub inner_failure: Mutex<Option<Problem>>,
    /// The lowest number of a morsel that has failed.
    failed_at: AtomicU64,
}

impl Attempt {
    /// One that nothing retries.
    pub fn new(frame: Frame) -> Arc<Self> {
        Self::with_retries(frame, Vec::new())
    }

    pub fn with_retries(frame: Frame, retries: Vec<Arc<Allowance>>) -> Arc<Self> {
        Arc::new(Self {
            frame,
            resources: Resources::default(),
            state: Mutex::default(),
            tentative: Mutex::new(retries.iter().any(|retry| retry.has_left()).then(Tentative::new)),
            retries,
            lasting: OnceLock::new(),
            inner_failure: Mutex::default(),
            failed_at: u64::MAX.into(),
        })
    }

    /// Calls `hold` if a retry may still take this attempt's place.
    pub fn if_tentative<T>(&self, hold: impl FnOnce(&mut Tentative) -> T) -> Option<T> {
        if self.retries.is_empty() { None } else { lock(&self.tentative).as_mut().map(hold) }
    }

    /// Lets what was held back happen, since no retry will follow.
    pub fn confirm(&self) -> Result<()> {
        let tentative = lock(&self.tentative).take();
        tentative.map_or(Ok(()), |tentative| tentative.confirm(&self.frame))
    }

    /// Forgets what was held back, ahead of a retry.
    pub fn discard(&self) -> Result<()> {
        let tentative = lock(&self.tentative).take();
        tentative.map_or(Ok(()), |tentative| tentative.discard(&self.frame))
    }

    /// What a component calls the kernel through, outside any flow.
    pub fn handle(self: &Arc<Self>, component: usize) -> Run {
        Run::new(Host::new(self.clone(), component))
    }

    /// What some pack offers under `name`, as `component` must call it.
    pub fn service(&self, component: usize, name: &str) -> Result<Option<Handle>> {
        let knows_instants =
            self.frame.job.component(component).kind.as_ref().is_none_or(|kind| kind.knows_instants);
        self.frame.job.scope.file.packs.service_for(name, knows_instants, &self.frame.run.info)
    }

    /// The frame of what runs inside this.
    pub fn inner_frame(self: &Arc<Self>) -> Frame {
        Frame { outer: Some(self.clone()), ..self.frame.clone() }
    }

    /// The frame of the subjobs that its loop starts.
    pub fn loop_frame(self: &Arc<Self>) -> Frame {
        Frame { retries: self.retries.clone(), ..self.inner_frame() }
    }

    pub fn fail_at(&self, morsel: u64) {
        self.failed_at.fetch_min(morsel, Relaxed);
    }

    pub fn has_failed_before(&self, morsel: u64) -> bool {
        self.failed_at.load(Relaxed) < morsel
    }

    /// Fails after a signal, and for the rows after a failure. Earlier rows go on, since one of them
    /// may be the first bad one.
    pub fn check_stopped(&self) -> Result<()> {
        self.frame.check_signal()?;
        if self.has_failed_before(MORSEL.get()) { Err(stopped()) } else { Ok(()) }
    }

    /// Runs `work` as the thread that carries `morsel`.
    pub fn carrying<T>(morsel: u64, work: impl FnOnce() -> T) -> T {
        let outer = MORSEL.replace(morsel);
        let done = work();
        MORSEL.set(outer);
        done
    }

    /// This, and each attempt that it runs inside, from the nearest outwards.
    pub fn outwards(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |attempt| attempt.frame.outer.as_deref())
    }

    fn is_outermost_of_its_job(&self) -> bool {
        self.frame.outer.as_ref().is_none_or(|outer| !Arc::ptr_eq(&outer.frame.run, &self.frame.run))
    }

    /// The attempt that ran this one's job, if that is a child.
    pub fn caller(&self) -> Option<&Self> {
        self.outwards().find(|attempt| attempt.is_outermost_of_its_job())?.frame.outer.as_deref()
    }

    /// The resources that this can see, from the nearest outwards.
    pub fn visible_resources(&self) -> impl Iterator<Item = &Resources> {
        self.outwards().flat_map(|attempt| {
            let of_job = attempt.is_outermost_of_its_job().then_some(&attempt.frame.run.resources);
            [Some(&attempt.resources), of_job].into_iter().flatten()
        })
    }

    pub fn find_shared(&self, key: &str) -> Option<Handle> {
        self.visible_resources().find_map(|resources| lock(&resources.shared).get(key).cloned())
    }
}

/// What a step is told when something else has failed.
pub fn stopped() -> rowmill_sdk::Error {
    error!("stopped after another failure").of_kind(ErrorKind::Stopped)
}
