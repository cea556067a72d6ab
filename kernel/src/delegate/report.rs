//! What a task has done, and taking that in as if it had happened here.

use std::collections::HashSet;

use indexmap::IndexMap;
use rowmill_sdk::{Error, Value, control::Event};
use serde::{Deserialize, Serialize};
use tracing::Level;

use super::DelegatedSubjob;
use crate::{
    flow::{Counts, Sample},
    plan::graph::Link,
    problem::Problem,
    run::events,
    threads::lock,
};

#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    steps: IndexMap<String, Done>,
    /// The entries of `globalMap` that it has set.
    variables: Vec<(String, Value)>,
    /// Each message of its log, after the message's level.
    log: Vec<(String, String)>,
    events: Vec<Event>,
    late_failure: Option<TaskFailure>,
    failure: Option<TaskFailure>,
}

#[derive(Serialize, Deserialize)]
struct Done {
    counts: Counts,
    sample: Sample,
    bad_rows: u64,
    first_bad: Vec<Error>,
}

/// The name of a component, and its error.
type TaskFailure = (Option<String>, Error);

impl DelegatedSubjob {
    pub(super) fn make_report(&self) -> Report {
        let frame = &self.attempt.frame;
        let failure = lock(&self.failure).take();
        let outcome = self.attempt.resources.end(failure.map_or(Ok(()), Err));
        let done = |&position: &usize| {
            let step = &self.steps[position];
            let (bad_rows, first_bad) = step.node.rejects.so_far();
            let counts = step.node.counts().clone();
            (step.name().to_owned(), Done { sample: counts.sample.clone(), counts, bad_rows, first_bad })
        };
        let plain = |problem: Problem| (problem.component, problem.error);
        Report {
            steps: lock(&self.ran_here).iter().map(done).collect(),
            variables: frame
                .globals
                .of_this_layer()
                .into_iter()
                .filter(|(_, value)| !matches!(value, Value::Handle(_)))
                .collect(),
            log: frame.session().console.take_diverted_log(),
            events: frame.run.catchers.take_recorded(),
            late_failure: lock(&frame.run.late_failure).take().map(plain),
            failure: outcome.err().map(plain),
        }
    }

    pub(super) fn take_in(&self, mut reports: Vec<Report>) -> Result<(), Problem> {
        // Tasks hold stretches of rows in order. A local run would not have reached those after a failure.
        let is_last =
            |report: &Report| report.failure.as_ref().is_some_and(|(_, error)| error.serial.is_none());
        reports.truncate(reports.iter().position(is_last).map_or(usize::MAX, |failed| failed + 1));

        let frame = &self.attempt.frame;
        // Every task gives the same warnings about its settings, and once is enough.
        let mut said = HashSet::new();
        for Report { log, .. } in &reports {
            log.iter().filter(|line| !said.contains(line)).for_each(|(level, message)| {
                frame.session().console.log(
                    level.parse().unwrap_or(Level::INFO),
                    message.clone(),
                    Default::default(),
                )
            });
            said.extend(log);
        }
        let tallied = self.add_counts(&reports);
        self.add_variables(&reports);
        let mut failures = Vec::new();
        for report in reports {
            for event in report.events {
                events::publish(frame, event.origin.clone().as_deref(), vec![event]);
            }
            if let Some(failure) = report.late_failure {
                lock(&frame.run.late_failure).get_or_insert(self.problem(failure));
            }
            failures.extend(report.failure);
        }
        let first = failures.into_iter().min_by_key(|(_, error)| error.serial);
        tallied.and(first.map_or(Ok(()), |failure| Err(self.problem(failure))))
    }

    fn problem(&self, (component, error): TaskFailure) -> Problem {
        match component.and_then(|name| self.steps.get(&name)) {
            Some(step) => step.failure(error),
            None => error.into(),
        }
    }

    /// It fails if a step has had more bad rows, in all tasks together, than it may.
    fn add_counts(&self, reports: &[Report]) -> Result<(), Problem> {
        let mut outcome = Ok(());
        let mut reported = Vec::new();
        for (position, (name, step)) in self.steps.iter().enumerate() {
            let mut bad_rows = 0;
            let mut causes = Vec::new();
            for done in reports.iter().filter_map(|report| report.steps.get(name)) {
                step.node.counts().merge(&Counts { sample: done.sample.clone(), ..done.counts.clone() });
                bad_rows += done.bad_rows;
                causes.extend(done.first_bad.iter().cloned());
                if lock(&self.ran_elsewhere).insert(position) {
                    reported.push(step);
                }
            }
            causes.sort_by_key(|error| error.serial);
            outcome = outcome
                .and(step.node.rejects.add(name, bad_rows, &causes).map_err(|error| step.failure(error)));
        }
        self.count_inputs();
        reported.iter().for_each(|step| step.set_row_count());
        outcome
    }

    /// Sets the rows that came into each step from the rows that the steps above it sent. What the tasks took in
    /// is no guide, since each has a whole lookup, and rows may be summed up on their way.
    pub(super) fn count_inputs(&self) {
        let job = &self.attempt.frame.job;
        let sent = |link: &Link| {
            let from = self.steps.get(&job.component(link.from).name);
            from.and_then(|from| from.node.counts().ports.get(&link.port).copied()).unwrap_or(0)
        };
        for step in lock(&self.ran_elsewhere).iter().map(|&position| &self.steps[position]) {
            let rows: Vec<u64> = job.graph.inputs[step.plan.id].iter().map(sent).collect();
            let (main, lookups) = rows.split_at(step.node.spec.main_inputs);
            let mut counts = step.node.counts();
            counts.rows_in = main.iter().sum();
            counts.lookup_rows = lookups.iter().sum();
        }
    }

    /// Sets the variables that the tasks have set. Whole numbers are counts, so they are added up.
    fn add_variables(&self, reports: &[Report]) {
        let mut totals = IndexMap::<&str, Value>::new();
        for (key, value) in reports.iter().flat_map(|report| &report.variables) {
            let total = totals.entry(key).or_default();
            *total = match (&*total, value) {
                (&Value::Long(sum), &Value::Long(more)) => Value::Long(sum + more),
                (sum, more) => {
                    sum.as_long().zip(more.as_long()).map_or(more.clone(), |(a, b)| Value::integer(a + b))
                }
            };
        }
        totals.into_iter().for_each(|(key, value)| drop(self.attempt.frame.globals.set(key, &value)));
    }
}
