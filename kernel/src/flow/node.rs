//! One step of a flow: starting it, calling it, and counting what goes in and out.

use std::{
    sync::{Arc, Mutex, MutexGuard, OnceLock},
    time::{Duration, Instant},
};

use rowmill_sdk::{
    Effects, Error, Result, Run,
    language::{ChainRef, ChainSource, HistoryRef, StepResults},
    protocol::{Emitted, Planned, StepRef, unread_reason},
};
use tracing::Span;

use super::{
    Counts, Environment, RejectPolicy,
    rejects::Rejects,
    stop::{AFTER_ALL, carrying},
};
use crate::{problem::Problem, threads::lock};

/// The reason that bad rows are dropped for, when no step reads them.
const BAD_ROWS: &str = "bad rows";

/// What a node needs from the layer that runs its job.
pub trait Owner: Send + Sync {
    fn start(self: Arc<Self>) -> Result<StepRef>;

    /// Lays an error to the step's component.
    fn failure(&self, error: Error) -> Problem;

    /// Sees what the step has given, before any other step does.
    fn inspect(&self, emitted: &Emitted);

    fn print(&self, text: &[u8]) -> Result<()>;

    /// Comes after the step's last row, with its [`Node::row_count`].
    fn end(&self, row_count: u64) -> Result<()>;

    /// Whether the step may send its rows out of the process.
    fn is_writer(&self) -> bool {
        false
    }

    /// Links a chain that starts at this step and has these effects, if that can be done.
    fn link(&self, _source: ChainSource, _effects: &Effects) -> Result<Option<ChainRef>> {
        Ok(None)
    }

    /// What that chain calls the kernel through.
    fn run(self: Arc<Self>) -> Option<Run> {
        None
    }

    /// Takes what a chain has computed for the step's next batch.
    fn hand_results(&self, _results: StepResults) {}

    /// Takes the history that the serial numbers of the step's next batch lead into.
    fn hand_history(&self, _history: Option<HistoryRef>) {}
}

/// What is settled about a step before rows move.
pub struct NodeSpec {
    pub name: String,
    pub planned: Arc<Planned>,
    /// How many of its inputs are main ones. The rest are lookups.
    pub main_inputs: usize,
    /// Whether it runs other subjobs for its rows.
    pub iterates: bool,
    pub rejects: RejectPolicy,
    /// Whether to keep some of its rejected rows, for a report.
    pub keeps_sample: bool,
}

pub struct Node {
    pub spec: NodeSpec,
    pub rejects: Rejects,
    pub(super) owner: Arc<dyn Owner>,
    pub(super) span: Span,
    step: OnceLock<StepRef>,
    counts: Mutex<Counts>,
}

impl Node {
    pub fn new(spec: NodeSpec, owner: Arc<dyn Owner>) -> Arc<Self> {
        let span = tracing::info_span!("step", component = %spec.name);
        let rejects = Rejects::new(spec.rejects);
        Arc::new(Self { spec, rejects, owner, span, step: OnceLock::new(), counts: Mutex::default() })
    }

    pub fn counts(&self) -> MutexGuard<'_, Counts> {
        lock(&self.counts)
    }

    /// What `NB_LINE` holds. As in Talend, a source counts its bad rows, but not the lines that it passes over.
    pub fn row_count(&self) -> u64 {
        let counts = self.counts();
        if self.spec.main_inputs > 0 {
            return counts.rows_in;
        }
        let dropped_as = |reason: &str| counts.dropped_as.get(reason).copied().unwrap_or(0);
        let unread =
            || self.spec.planned.ports.iter().map(|port| dropped_as(&unread_reason(&port.name))).sum::<u64>();
        counts.out + counts.rejected + if counts.dropped > 0 { dropped_as(BAD_ROWS) + unread() } else { 0 }
    }

    /// Its step, which starts when it is first needed. That is never while rows are moving.
    pub(super) fn step(&self) -> Result<&StepRef> {
        if let Some(step) = self.step.get() {
            return Ok(step);
        }
        let step = self.owner.clone().start()?;
        Ok(self.step.get_or_init(|| step))
    }

    /// Calls its step outside any pipeline.
    pub(super) fn call<T>(
        &self,
        Environment { pool, stop, .. }: &Environment,
        call: impl FnOnce(&StepRef) -> Result<T>,
    ) -> Result<T, Problem> {
        let _in_step = self.span.enter();
        let started = Instant::now();
        let serial_start = pool.clock.now();
        let result = carrying(AFTER_ALL, || stop.check().and_then(|()| call(self.step()?)));
        self.count_time(started.elapsed(), pool.clock.since(serial_start));
        result.map_err(|error| self.owner.failure(error))
    }

    pub(super) fn count_time(&self, time: Duration, serial_time: Duration) {
        let mut counts = self.counts();
        counts.time += time;
        counts.serial_time += serial_time;
    }

    pub(super) fn count_in(&self, input: usize, rows: usize) {
        let mut counts = self.counts();
        match input < self.spec.main_inputs {
            true => counts.rows_in += rows as u64,
            false => counts.lookup_rows += rows as u64,
        }
    }

    pub(super) fn count_out(&self, emitted: &Emitted) {
        let ports = &self.spec.planned.ports;
        let mut counts = self.counts();
        for (port, rows) in &emitted.batches {
            counts.send(ports.get(*port).map_or("", |port| &port.name), rows.len() as u64);
        }
        if self.spec.keeps_sample {
            counts.sample.take_from(emitted, ports.iter().position(|port| port.name == "reject"));
        }
        counts.out += emitted.delivered;
        emitted.dropped.iter().for_each(|(reason, rows)| counts.drop_rows(reason, *rows));
        if !self.spec.rejects.keeps_rows {
            counts.drop_rows(BAD_ROWS, emitted.bad_rows);
        }
    }

    /// Comes after its last row.
    pub(super) fn end(&self) -> Result<(), Problem> {
        self.owner.end(self.row_count()).map_err(|error| self.owner.failure(error))
    }
}
