//! The kernel's answers to a running component.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use rowmill_sdk::{
    Batch, Blob, Budget, ChildJob, ChildOutcome, ContextEntry, DateTime, Error, Event, ExchangeRef, Handle,
    JobInfo, KeptRef, Lifetime, Loaded, Reloaded, ReservationRef, Result, Runner, TaskRef, TransactionRef,
    Value, Variable, error, protocol::Json, spread::Role,
};

use super::{Attempt, child, events, loops::Loop, resources::Resources, state::Key, subjob};
use crate::{
    console::{self, secrets},
    flow::Exchange,
    job::Component,
    problem::Problem,
    threads::{self, lock},
};

/// How soon a sleep notices that it should stop.
const NAP: Duration = Duration::from_millis(20);

pub const NB_LINE: &str = "NB_LINE";

/// The kernel, as one component sees it in one try of its subjob.
pub struct Host {
    attempt: Arc<Attempt>,
    id: usize,
    pub own_loop: Loop,
    /// For each port and each of its columns, whether a step below reads it.
    pub wanted: Vec<Vec<bool>>,
    pub favours_bulk: bool,
    pub role: Mutex<Role>,
    has_set_row_count: AtomicBool,
}

impl Host {
    pub fn new(attempt: Arc<Attempt>, id: usize) -> Self {
        Self {
            own_loop: Loop::new(attempt.clone(), id),
            attempt,
            id,
            wanted: Vec::new(),
            favours_bulk: false,
            role: Mutex::default(),
            has_set_row_count: AtomicBool::new(false),
        }
    }

    pub fn own(&self) -> &Component {
        self.attempt.frame.job.component(self.id)
    }

    /// Sets `NB_LINE`, unless the component has.
    pub fn offer_row_count(&self, rows: u64) {
        if !self.has_set_row_count.load(Relaxed) {
            self.attempt.frame.set_own(&self.own().name, NB_LINE, Value::integer(rows as i64));
        }
    }

    fn resources(&self, lifetime: Lifetime) -> &Resources {
        match lifetime {
            Lifetime::Subjob => &self.attempt.resources,
            Lifetime::Job => &self.attempt.frame.run.resources,
            Lifetime::RootJob => {
                self.attempt.visible_resources().last().unwrap_or(&self.attempt.frame.run.resources)
            }
        }
    }
}

impl Runner for Host {
    fn job(&self) -> Result<JobInfo> {
        Ok(self.attempt.frame.run.info.clone())
    }

    fn now(&self) -> Result<DateTime> {
        Ok(self.attempt.frame.run.now())
    }

    fn get(&self, variables: Vec<Variable>) -> Result<Vec<Value>> {
        variables.iter().map(|variable| self.attempt.frame.get(variable)).collect()
    }

    fn set(&self, variable: Variable, value: Value) -> Result<Value> {
        if matches!(&variable, Variable::Global(key) if key.ends_with(NB_LINE))
            && variable == Variable::of(&self.own().name, NB_LINE)
        {
            self.has_set_row_count.store(true, Relaxed);
        }
        self.attempt.frame.set(&variable, value)
    }

    fn remove_global(&self, key: String) -> Result<Value> {
        Ok(self.attempt.frame.globals.remove(&key))
    }

    fn global_keys(&self) -> Result<Vec<String>> {
        Ok(self.attempt.frame.globals.keys())
    }

    fn component(&self) -> Result<String> {
        Ok(self.own().name.clone())
    }

    fn context(&self) -> Result<Vec<ContextEntry>> {
        Ok(self.attempt.frame.run.context.entries())
    }

    fn load_context(&self, name: String, value: Value) -> Result<Loaded> {
        self.attempt.frame.run.context.load(&name, value)
    }

    fn print(&self, text: Blob) -> Result<()> {
        console::print(&text)
    }

    fn mask(&self, text: String) -> Result<String> {
        Ok(secrets::mask(&text))
    }

    fn publish(&self, events: Vec<Event>) -> Result<()> {
        events::publish(&self.attempt.frame, Some(&self.own().name), events);
        Ok(())
    }

    fn events(&self) -> Result<Vec<Event>> {
        Ok(self.attempt.frame.events.as_deref().cloned().unwrap_or_default())
    }

    fn iterate(&self, item: Vec<(Variable, Value)>) -> Result<()> {
        self.own_loop.iterate(item)
    }

    fn reload(&self, lookup: Reloaded, variables: Vec<(Variable, Value)>) -> Result<Vec<Batch>> {
        let graph = &self.attempt.frame.job.graph;
        let link = graph.inputs[self.id].get(lookup.0).ok_or_else(|| error!("it has no such lookup"))?;
        let frame = self.attempt.inner_frame();
        variables.into_iter().try_for_each(|(variable, value)| frame.set(&variable, value).map(drop))?;
        let rows = subjob::collect(&frame, graph.subjob_holding(link.from), link.from, &link.port);
        rows.map_err(Problem::into_error)?.drain()
    }

    fn run_job(&self, job: ChildJob) -> Result<ChildOutcome> {
        child::run(&self.attempt, job)
    }

    fn fail_at_end(&self, error: Error) -> Result<()> {
        let failure = self.own().failure(error);
        lock(&self.attempt.frame.run.late_failure).get_or_insert(failure);
        Ok(())
    }

    fn check_stopped(&self) -> Result<()> {
        self.attempt.check_stopped()
    }

    fn check_signal(&self) -> Result<()> {
        self.attempt.frame.check_signal()
    }

    fn sleep(&self, duration: Duration) -> Result<()> {
        sleep(duration, || self.attempt.check_stopped())
    }

    fn enlist(&self, lifetime: Lifetime, transaction: TransactionRef) -> Result<()> {
        self.resources(lifetime).enlist(&self.own().name, transaction);
        Ok(())
    }

    fn find_shared(&self, key: String) -> Result<Option<Handle>> {
        Ok(self.attempt.find_shared(&key))
    }

    fn share(&self, lifetime: Lifetime, key: String, value: Handle) -> Result<Handle> {
        Ok(lock(&self.resources(lifetime).shared).entry(key).or_insert_with(|| value.clone()).clone())
    }

    fn unshare(&self, key: String) -> Result<()> {
        self.attempt.visible_resources().find_map(|resources| lock(&resources.shared).remove(&key));
        Ok(())
    }

    fn service(&self, name: String) -> Result<Option<Handle>> {
        self.attempt.frame.job.scope.file.packs.service(&name)
    }

    fn load_state(&self, scope: Option<String>) -> Result<Option<Json>> {
        let frame = &self.attempt.frame;
        let key = Key::new(frame, &self.own().name, scope);
        let saved = lock(&self.attempt.saved_state)
            .iter()
            .rfind(|saved| saved.key == key)
            .map(|saved| saved.value.clone());
        saved.map_or_else(|| frame.run.session.state.load(frame, &key), |value| Ok(Some(value)))
    }

    fn save_state(&self, scope: Option<String>, state: Json) -> Result<()> {
        let frame = &self.attempt.frame;
        let saved =
            frame.run.session.state.prepare(frame, Key::new(frame, &self.own().name, scope), state)?;
        lock(&self.attempt.saved_state).push(saved);
        Ok(())
    }

    fn hold_back_state(&self, reason: String) -> Result<()> {
        self.attempt.frame.run.session.state.hold_back(&reason);
        Ok(())
    }

    fn keep(&self, rows: Batch) -> Result<KeptRef> {
        self.attempt.frame.memory().keep(rows).map(KeptRef::new)
    }

    fn spill(&self, rows: Batch) -> Result<KeptRef> {
        self.attempt.check_stopped()?;
        self.attempt.frame.memory().spill(&rows).map(KeptRef::new)
    }

    fn exchange(&self, partitions: usize) -> Result<ExchangeRef> {
        Ok(ExchangeRef::new(Exchange::new(self.attempt.frame.memory(), partitions)))
    }

    fn reserve(&self) -> Result<ReservationRef> {
        Ok(ReservationRef::new(self.attempt.frame.memory().reserve()))
    }

    fn budget(&self) -> Result<Budget> {
        Ok(self.attempt.frame.memory().budget())
    }

    fn wanted_columns(&self, port: usize) -> Result<Vec<bool>> {
        self.wanted
            .get(port)
            .cloned()
            .ok_or_else(|| error!("which columns are wanted is not known until rows move"))
    }

    fn favours_bulk(&self) -> Result<bool> {
        Ok(self.favours_bulk)
    }

    fn role(&self) -> Result<Role> {
        Ok(lock(&self.role).clone())
    }

    fn spread(&self, count: usize, task: TaskRef) -> Result<()> {
        threads::spread(self.attempt.frame.run.session.threads, count, |part| {
            self.attempt.frame.check_signal()?;
            task.run(part)
        })
    }
}

/// Waits for `duration`, or until `check` fails.
pub fn sleep(duration: Duration, check: impl Fn() -> Result<()>) -> Result<()> {
    let started = Instant::now();
    while let Some(left) = duration.checked_sub(started.elapsed()) {
        check()?;
        std::thread::sleep(left.min(NAP));
    }
    check()
}
