//! What a task has done, and taking that in as if it had happened here.

use std::collections::HashSet;

use indexmap::IndexMap;
use rowmill_sdk::{Error, Event, Value, protocol::Emitted};
use serde::{Deserialize, Serialize};

use super::Subjob;
use crate::{
    console,
    problem::Problem,
    run::{
        events,
        stats::{Counts, Sample},
    },
    threads::lock,
};

#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    steps: IndexMap<String, Done>,
    /// The entries of `globalMap` that it has set.
    variables: Vec<(String, Value)>,
    /// Each line, after its level.
    log: Vec<(String, String)>,
    events: Vec<Event>,
    late_failure: Option<Failure>,
    failure: Option<Failure>,
}

#[derive(Serialize, Deserialize)]
struct Done {
    counts: Counts,
    sample: Sample,
    bad_rows: u64,
    first_bad: Vec<Error>,
}

/// The component and the error.
type Failure = (Option<String>, Error);

impl Subjob {
    pub(super) fn own_report(&self) -> Report {
        let (frame, failure) = (&self.attempt.frame, lock(&self.failure).take());
        let outcome = self.attempt.resources.end(failure.map_or(Ok(()), Err));
        let done = |&position: &usize| {
            let node = &self.nodes[position];
            let ((bad_rows, first_bad), counts) = (node.bad_rows(), node.counts());
            (node.name().to_owned(), Done { sample: counts.sample.clone(), counts, bad_rows, first_bad })
        };
        let plain = |problem: Problem| (problem.component, problem.error);
        Report {
            steps: lock(&self.ran_here).iter().map(done).collect(),
            variables: frame
                .globals
                .own()
                .into_iter()
                .filter(|(_, value)| !matches!(value, Value::Handle(_)))
                .collect(),
            log: console::diverted_log(),
            events: frame.run.session.task.iter().flat_map(|task| lock(&task.events).split_off(0)).collect(),
            late_failure: lock(&frame.run.late_failure).take().map(plain),
            failure: outcome.err().map(plain),
        }
    }

    pub(super) fn take_in(&self, mut reports: Vec<Report>) -> Result<(), Problem> {
        // Of tasks that hold stretches of rows, those after a failure stand for rows that were never reached.
        let is_last =
            |report: &Report| report.failure.as_ref().is_some_and(|(_, error)| error.serial.is_none());
        reports.truncate(reports.iter().position(is_last).map_or(usize::MAX, |failed| failed + 1));

        let frame = &self.attempt.frame;
        // What every task says of its settings is said once.
        let mut said = HashSet::new();
        for Report { log, .. } in &reports {
            log.iter()
                .filter(|line| !said.contains(line))
                .for_each(|(level, message)| console::log(level, message));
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

    fn problem(&self, (component, error): Failure) -> Problem {
        match component.and_then(|name| self.nodes.get(&name)) {
            Some(node) => node.failure(error),
            None => error.into(),
        }
    }

    /// It fails if a step has had more bad rows, in all tasks together, than it may.
    fn add_counts(&self, reports: &[Report]) -> Result<(), Problem> {
        let (mut outcome, mut reported) = (Ok(()), Vec::new());
        for (position, (name, node)) in self.nodes.iter().enumerate() {
            let mut bad = Emitted::default();
            for done in reports.iter().filter_map(|report| report.steps.get(name)) {
                node.add_counts(&Counts { sample: done.sample.clone(), ..done.counts.clone() });
                bad.bad_rows += done.bad_rows;
                bad.first_bad.extend(done.first_bad.iter().cloned());
                if lock(&self.ran_elsewhere).insert(position) {
                    reported.push(node);
                }
            }
            bad.first_bad.sort_by_key(|error| error.serial);
            outcome = outcome.and(node.tally(&bad).map_err(|error| node.failure(error)));
        }
        self.count_inputs();
        reported.iter().for_each(|node| node.offer_row_count());
        outcome
    }

    /// What a task gets is no guide, since each has a whole lookup, and rows may be summed up on their way.
    pub(super) fn count_inputs(&self) {
        let job = &self.attempt.frame.job;
        for node in lock(&self.ran_elsewhere).iter().map(|&position| &self.nodes[position]) {
            node.recount_inputs(job.graph.inputs[node.plan.id].iter().map(|link| {
                let from = self.nodes.get(&job.component(link.from).name);
                from.and_then(|from| from.counts().ports.get(&link.port).copied()).unwrap_or(0)
            }));
        }
    }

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
