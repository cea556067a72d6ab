//! What a subjob sees of its job's run: its variables, and the loops and jobs that it is in.

use std::sync::{Arc, Mutex};

use rowmill_sdk::{
    Effects, Result, Value, Variable,
    control::Event,
    language::{ChainRef, ChainSource, LINKER, LinkerRef},
};
use rowmill_sdk_host::workbench::Shape;

use super::{
    Attempt, Drive, JobRun, Session,
    arrivals::Arrivals,
    globals::Globals,
    groups::ItemNotes,
    resume::{Recording, Unit},
    retry::Allowance,
    side_by_side::Places,
    state::Committer,
};
use crate::{
    job::{Common, context::Flavour},
    plan::{self, Footprint, Job, JobPlanner},
    problem::Problem,
    threads::lock,
};

#[derive(Clone)]
pub struct Frame {
    pub run: Arc<JobRun>,
    pub job: Arc<Job>,
    pub globals: Arc<Globals>,
    pub arrivals: Arc<Arrivals>,
    /// The attempt whose loop, or whose child job, this is in.
    pub outer: Option<Arc<Attempt>>,
    /// The component of this job whose loop is the nearest that this is in.
    pub iterator: Option<usize>,
    /// The current item of each loop that this is in.
    pub items: Vec<(Variable, Value)>,
    /// The retries of the iterators that this is in, the nearest last.
    pub retries: Vec<Arc<Allowance>>,
    /// In a catcher, the events that it was started for.
    pub events: Option<Arc<Vec<Event>>>,
    /// Present for an item that runs singly, in a loop that may run others in groups.
    pub item_notes: Option<Arc<ItemNotes>>,
    /// In a group of items that may yet be undone, what they have printed.
    pub held_output: Option<Arc<Mutex<Vec<u8>>>>,
    /// Whether this is a postjob or a catcher, and so goes on after a signal.
    pub must_finish: bool,
    /// Whether this is an error branch, or the postjob of a job that has failed.
    pub follows_failure: bool,
    /// Present where subjobs may run side by side.
    pub places: Option<Arc<Places>>,
    /// The run of a subjob that this is in, if the run may be resumed.
    pub unit: Option<Arc<Unit>>,
    /// What tells the current item of the nearest loop from the others in that unit.
    pub item_key: u64,
    /// The position of that item in its loop.
    pub item_number: usize,
    pub recording: Recording,
}

impl Frame {
    /// Whether a subjob that has yet to start has a source or an action with a path among its settings.
    pub(super) fn may_take_files_later(&self) -> bool {
        let (graph, started) = (&self.job.graph, lock(&self.run.started));
        let later = graph.subjobs.iter().enumerate().filter(|(subjob, _)| !started.contains(subjob));
        let heads =
            later.flat_map(|(_, subjob)| &subjob.components).filter(|&&id| graph.main_inputs[id] == 0);
        heads
            .filter_map(|&id| self.job.component(id).kind.as_ref())
            .any(|kind| Shape::uses_format(&kind.descriptor.settings, &["path"]))
    }

    pub(super) fn recording(&self) -> Recording {
        if self.must_finish { Recording::Never } else { self.recording }
    }

    /// This frame, and then that of each attempt which it is in.
    pub(super) fn outwards(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |frame| Some(&frame.outer.as_ref()?.frame))
    }

    /// Whether it is in a loop of its job, or of a job that has called it.
    pub(super) fn is_in_any_loop(&self) -> bool {
        self.outwards().any(|frame| frame.iterator.is_some())
    }

    /// The child jobs with `commit_state` that it is in, each with its `pid`, from the nearest outwards.
    pub(super) fn committers(&self) -> impl Iterator<Item = (&str, &Committer)> {
        self.outwards().filter_map(|frame| Some((frame.run.info.pid.as_str(), frame.run.committer.get()?)))
    }

    /// Keeps the state of this job, and of each job around it, from being stored.
    pub(super) fn hold_back_state(&self, reason: &str) {
        self.session().state.hold_back(self, reason);
        self.unit.iter().for_each(|unit| unit.hold_back_state(&self.session().console.secrets.mask(reason)));
    }

    pub(super) fn fail_at_end(&self, failure: Problem) {
        let message = || self.session().console.secrets.mask(&failure.clone().into_error().to_string());
        self.unit.iter().for_each(|unit| unit.note_late_failure(message()));
        lock(&self.run.late_failure).get_or_insert(failure);
    }

    /// Notes that a variable has changed, for a run that may resume this one.
    pub(super) fn note_set(&self, variable: &Variable) {
        self.unit.iter().for_each(|unit| unit.note_set(&self.run.info, variable));
    }

    pub fn session(&self) -> &Arc<Session> {
        &self.run.session
    }

    /// A planner for work outside any subjob, such as checking the job or testing a trigger's condition.
    pub fn planner(&self) -> JobPlanner {
        Attempt::new(self.clone()).planner()
    }

    /// That of each subjob, if the run is resumed or the job has a `parallel`.
    pub(super) fn footprints(&self) -> Arc<[Footprint]> {
        let checked = self.job.checked.get().and_then(|checked| checked.as_ref().ok());
        checked.map(|checked| checked.footprints.clone()).unwrap_or_default()
    }

    pub fn check_signal(&self) -> Result<()> {
        if self.must_finish { Ok(()) } else { self.session().cancel.check() }
    }

    /// A component's name among all the jobs of the run. In a child job it is `job/component`.
    pub fn full_name(&self, component: &str) -> String {
        plan::full_name(&self.run.info, component)
    }

    pub fn get(&self, variable: &Variable) -> Result<Value> {
        match variable {
            Variable::Context(name) => self.run.context.get(name),
            Variable::Global(key) => Ok(self.globals.get(key)),
        }
    }

    /// Sets a variable, and gives its earlier value, which `globalMap.put` returns and a retry puts back.
    pub fn set(&self, variable: &Variable, value: Value) -> Result<Value> {
        self.note_set(variable);
        match variable {
            Variable::Context(name) => self.run.context.set(name, value),
            Variable::Global(key) => Ok(self.set_global(key, &value)),
        }
    }

    fn set_global(&self, key: &str, value: &Value) -> Value {
        for copy in self.job.file.variable_copies.get(key).into_iter().flatten() {
            self.note_set(&Variable::Global(copy.clone()));
            self.globals.set(copy, value);
        }
        self.globals.set(key, value)
    }

    /// Gives a variable the value that it had before some work that is undone.
    pub(super) fn restore(&self, variable: &Variable, value: Value) -> Result<()> {
        match variable {
            Variable::Global(key) if value.is_null() => {
                self.note_set(variable);
                self.globals.remove(key)
            }
            _ => self.set(variable, value)?,
        };
        Ok(())
    }

    pub(super) fn linker(&self) -> Result<Option<LinkerRef>> {
        Ok(self.job.file.packs.service(LINKER)?.map(LinkerRef))
    }

    /// Links code that has these `effects`, unless its steps must run it themselves.
    pub(super) fn link(&self, source: ChainSource, effects: &Effects) -> Result<Option<ChainRef>> {
        // A chain tells the kernel only of a variable's last value, but it must see each secret and each path.
        let is_watched = |name: &str| effects.may_write(&Variable::Context(name.into()).effect());
        let mut context = self.job.file.context.iter();
        let sets_watched = context.any(|(name, declared)| {
            matches!(declared.flavour, Flavour::Secret | Flavour::Path) && is_watched(name)
        });
        // A delegate's rows have serial numbers of their own.
        if sets_watched || matches!(self.session().drive, Drive::Delegate(_)) {
            return Ok(None);
        }
        self.linker()?.map_or(Ok(None), |linker| linker.link(source))
    }

    /// Sets one of a component's variables, such as `NB_LINE`.
    pub fn set_variable_of(&self, component: &str, name: &str, value: Value) {
        let variable = Variable::of(component, name);
        if let Variable::Global(key) = &variable {
            self.note_set(&variable);
            self.set_global(key, &value);
        }
    }

    /// The kernel's settings of those of a subjob's components that have the setting `key`. One with a
    /// mistake is passed over, since planning the subjob will report it.
    pub(super) fn commons_with(&self, subjob: usize, key: &str) -> impl Iterator<Item = Common> {
        let has_key = move |&&id: &&usize| {
            self.job.component(id).common.table().is_ok_and(|keys| keys.contains_key(key))
        };
        let subjob = &self.job.graph.subjobs[subjob];
        subjob
            .components
            .iter()
            .chain(&subjob.also_configured_by)
            .filter(has_key)
            .filter_map(|&id| self.planner().common(id).ok())
    }
}
