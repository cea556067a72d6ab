//! One component, while its subjob runs.

use std::{
    sync::{Arc, Mutex, OnceLock, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use rowmill_sdk::{
    Batch, Error, Result, Run, error,
    protocol::{Emitted, StepRef},
};

use crate::{
    console::secrets,
    plan::Blueprint,
    problem::Problem,
    run::{
        Attempt, Host,
        stats::{ComponentStats, Counts},
    },
    threads::lock,
};

/// How many of the bad rows that a component drops are shown.
const SHOWN: u64 = 5;

pub struct Node {
    pub plan: Arc<Blueprint>,
    attempt: Arc<Attempt>,
    pub host: Arc<Host>,
    /// Whether it is a delegate's own, and only borrows the component's name.
    is_part: bool,
    step: OnceLock<StepRef>,
    counts: Mutex<Counts>,
    bad_rows: Mutex<BadRows>,
}

#[derive(Default)]
struct BadRows {
    count: u64,
    /// As many as are shown.
    first: Vec<Error>,
}

impl Node {
    pub fn new(
        attempt: &Arc<Attempt>,
        plan: Arc<Blueprint>,
        wanted: Vec<Vec<bool>>,
        favours_bulk: bool,
    ) -> Self {
        let mut host = Host::new(attempt.clone(), plan.id);
        (host.wanted, host.favours_bulk) = (wanted, favours_bulk);
        let declared = host.own().descriptor().map(|descriptor| descriptor.reach);
        host.reach = plan.planned.reach.or(declared).unwrap_or_default();
        let (step, counts, bad_rows) = Default::default();
        Self { plan, attempt: attempt.clone(), host: Arc::new(host), is_part: false, step, counts, bad_rows }
    }

    pub fn of_part(attempt: &Arc<Attempt>, plan: Blueprint) -> Self {
        Self { is_part: true, ..Self::new(attempt, Arc::new(plan), Vec::new(), false) }
    }

    pub fn name(&self) -> &str {
        &self.host.own().name
    }

    pub fn failure(&self, error: Error) -> Problem {
        self.host.own().failure(error)
    }

    pub fn main_inputs(&self) -> usize {
        if self.is_part { usize::MAX } else { self.attempt.frame.job.graph.main_inputs[self.plan.id] }
    }

    pub fn iterates(&self) -> bool {
        self.host.own().descriptor().is_some_and(|descriptor| descriptor.iterates)
    }

    /// Its step, which starts when it is first needed. That is never while rows are moving.
    pub fn step(&self) -> Result<&StepRef> {
        if let Some(step) = self.step.get() {
            return Ok(step);
        }
        let work = self.plan.planned.work.as_ref().ok_or_else(|| error!("it could not be planned"))?;
        let step = work.start(Run::sharing(self.host.clone()))?;
        Ok(self.step.get_or_init(|| step))
    }

    /// Calls its step outside any pipeline.
    pub fn timed<T>(&self, call: impl FnOnce(&StepRef) -> Result<T>) -> Result<T, Problem> {
        let started = Instant::now();
        let result =
            Attempt::carrying(u64::MAX, || self.attempt.check_stopped().and_then(|()| call(self.step()?)));
        self.spend(started.elapsed());
        result.map_err(|error| self.failure(error))
    }

    pub fn spend(&self, time: Duration) {
        lock(&self.counts).time += time;
    }

    pub fn count_in(&self, input: usize, rows: usize) {
        let counts = &mut *lock(&self.counts);
        *(if input < self.main_inputs() { &mut counts.rows_in } else { &mut counts.lookup_rows }) +=
            rows as u64;
    }

    pub fn count_out(&self, emitted: &Emitted) {
        let mut counts = lock(&self.counts);
        for (port, rows) in &emitted.batches {
            self.hide_secrets(*port, rows);
            counts.send(self.plan.planned.ports.get(*port).map_or("", |port| &port.name), rows.len() as u64);
        }
        if self.attempt.frame.run.session.keeps_account {
            counts.sample.take_from(emitted, self.plan.port("reject"));
        }
        counts.out += emitted.delivered;
        emitted.dropped.iter().for_each(|(reason, rows)| counts.drop_rows(reason, *rows));
        if !self.keeps_bad_rows() {
            counts.drop_rows("bad rows", emitted.bad_rows);
        }
    }

    fn hide_secrets(&self, port: usize, rows: &Batch) {
        for &(_, column) in self.plan.secret_columns.iter().filter(|(holder, _)| *holder == port) {
            let values = rows.columns().get(column).into_iter().flat_map(|column| column.values());
            values.for_each(|value| secrets::hide(&value.to_string()));
        }
    }

    pub fn counts(&self) -> Counts {
        lock(&self.counts).clone()
    }

    pub fn add_counts(&self, counts: &Counts) {
        lock(&self.counts).merge(counts);
    }

    /// Sets how many rows have come to each input.
    pub fn recount_inputs(&self, rows: impl Iterator<Item = u64>) {
        let rows = Vec::from_iter(rows);
        let (main, lookups) = rows.split_at(self.main_inputs());
        let counts = &mut *lock(&self.counts);
        (counts.rows_in, counts.lookup_rows) = (main.iter().sum(), lookups.iter().sum());
    }

    /// How many there have been, and the first few causes.
    pub fn bad_rows(&self) -> (u64, Vec<Error>) {
        let bad = lock(&self.bad_rows);
        (bad.count, bad.first.clone())
    }

    pub fn rows_out(&self) -> u64 {
        let counts = lock(&self.counts);
        counts.out + counts.rejected + counts.dropped
    }

    fn keeps_bad_rows(&self) -> bool {
        self.attempt.frame.job.graph.read_ports[self.plan.id].iter().any(|port| port == "reject")
    }

    /// Whether [`Node::tally`] could still fail or show something, and so must be called in row order.
    pub fn tallies_in_order(&self) -> bool {
        self.plan.common.max_rejects.is_some()
            || (!self.keeps_bad_rows() && lock(&self.bad_rows).count < SHOWN)
    }

    /// Counts bad rows, shows the first few that are dropped, and fails past `max_rejects`.
    pub fn tally(&self, emitted: &Emitted) -> Result<()> {
        let mut bad = lock(&self.bad_rows);
        let limit = self.plan.common.max_rejects.unwrap_or(u64::MAX);
        // A task's bad rows are shown by the process that has the job, if they are among the first.
        let is_silent = self.keeps_bad_rows() || self.attempt.frame.run.session.task.is_some();
        let room = if is_silent { 0 } else { SHOWN.min(limit).saturating_sub(bad.count) };
        for error in emitted.first_bad.iter().take(room as usize) {
            tracing::warn!("`{}` dropped a bad row: {error}", self.name());
        }
        bad.count += emitted.bad_rows;
        let lacking = SHOWN as usize - bad.first.len();
        bad.first.extend(emitted.first_bad.iter().take(lacking).cloned());
        match bad.first.first() {
            Some(first) if bad.count > limit => Err(first
                .clone()
                .context(format!("there are more bad rows than `max_rejects = {limit}`; the first"))),
            _ => Ok(()),
        }
    }

    /// Comes after its last row.
    pub fn end(&self) -> Result<(), Problem> {
        if self.is_part || self.attempt.frame.run.session.task.is_some() {
            return Ok(());
        }
        self.offer_row_count();
        self.host.own_loop.end(true).map_err(|error| self.failure(error))
    }

    /// As in Talend, a source counts its bad rows, but not the lines that it passes over.
    pub fn offer_row_count(&self) {
        let counts = lock(&self.counts);
        let let_go = counts
            .dropped_as
            .iter()
            .filter(|(reason, _)| *reason == "bad rows" || reason.starts_with("nothing reads"));
        let read = counts.out + counts.rejected + let_go.map(|(_, rows)| rows).sum::<u64>();
        self.host.offer_row_count(if self.main_inputs() == 0 { read } else { counts.rows_in });
    }

    /// Comes when the subjob's rows have stopped moving, for whatever reason.
    pub fn conclude(&self, succeeded: bool) {
        if !succeeded {
            self.offer_row_count();
            // The subjob has its failure already.
            let _ = self.host.own_loop.end(false);
        }
        let dropped = lock(&self.bad_rows).count;
        if dropped > SHOWN && !self.keeps_bad_rows() {
            tracing::warn!("`{}` dropped {dropped} bad rows in all", self.name());
        }
        let mut counts = std::mem::take(&mut *lock(&self.counts));
        counts.balance(
            self.main_inputs() == 0,
            if succeeded { "not passed on" } else { "stopped by the failure" },
        );
        self.host.delivered.store(counts.out, Relaxed);
        let run = &self.attempt.frame.run;
        run.session.stats.record(ComponentStats {
            job: run.info.name.clone(),
            name: self.name().into(),
            kind: self.host.own().kind.as_ref().map(|kind| kind.name.clone()).unwrap_or_default(),
            has_rows: self.main_inputs() > 0 || !self.plan.planned.ports.is_empty(),
            counts,
        });
    }
}
