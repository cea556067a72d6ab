//! Running one subjob: plan it, move its rows, commit or abort, and then start what it triggers.

use std::{sync::Arc, time::Instant};

use rowmill_sdk::{ErrorKind, Reach, Value, control::Event};

use super::{
    Attempt, Frame, events,
    prime::prime,
    resume::run_unless_done,
    retry::with_retries,
    timeline, totals, triggers, turns,
    wiring::{self, ComponentRows, Detour},
};
use crate::{console::LogFormat, flow::Exchange, plan::Blueprint, problem::Problem, threads::lock};

/// Why an attempt has failed.
pub struct Failure {
    pub problem: Problem,
    /// Whether it is the failure of an item of the subjob's loop, and so has been announced already.
    pub is_of_item: bool,
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self { problem, is_of_item: false }
    }
}

/// Runs a subjob and all that it triggers. The failure that it gives has been reported.
pub fn run(frame: &Frame, subjob: usize) -> Result<(), Problem> {
    run_with(frame, subjob, &Detour::None)
}

pub fn run_with(frame: &Frame, subjob: usize, detour: &Detour) -> Result<(), Problem> {
    lock(&frame.run.started).insert(subjob);
    let components = &frame.job.graph.subjobs[subjob].components;
    let span = span_of(frame, components);
    let started = Instant::now();
    let alone = frame.places.as_ref().map(|places| places.alone(subjob));
    let run = |frame: &Frame| with_retries(frame, subjob, |attempt| run_attempt(attempt, components, detour));
    let outcome = span.in_scope(|| run_unless_done(frame, subjob, run));
    drop(alone);
    drop(span);
    timeline::note_subjob(frame, subjob, started, outcome.as_ref().err().map(|failure| &failure.problem));
    if let Err(Failure { problem, is_of_item: false }) = &outcome {
        announce(frame, problem);
    }
    events::deliver(frame, false);
    match outcome {
        Ok(()) => triggers::fire_ok(frame, subjob),
        Err(failure) => triggers::fire_error(frame, subjob, failure),
    }
}

/// Runs a subjob once for several items of a loop, with no retry and no triggers. The failure that it gives has not
/// been reported.
pub fn run_jointly(frame: &Frame, subjob: usize, detour: &Detour) -> Result<(), Problem> {
    let components = &frame.job.graph.subjobs[subjob].components;
    // With its output held, a step doesn't warn of bad rows, which undo the group.
    let frame = &Frame { held_output: Some(Arc::default()), ..frame.clone() };
    let run = |frame: &Frame| run_attempt(&Attempt::new(frame.clone()), components, detour);
    span_of(frame, components)
        .in_scope(|| run_unless_done(frame, subjob, run))
        .map_err(|failure| failure.problem)
}

fn span_of(frame: &Frame, components: &[usize]) -> tracing::Span {
    tracing::info_span!("subjob", subjob = %components.first().map_or("", |&id| &frame.job.component(id).name))
}

/// Reports a failure, and tells the catchers.
pub fn announce(frame: &Frame, problem: &Problem) {
    let session = frame.session();
    frame.hold_back_state("a subjob failed");
    let component = problem.component.as_ref().map(|name| frame.full_name(name));
    let shown = Problem { component, ..problem.clone() };
    // A person finds the component by its name, but a program that reads the log needs its line.
    let failed = problem.component.as_ref().and_then(|name| frame.job.file.components.get(name));
    let start = failed
        .filter(|_| session.console.style().format == LogFormat::Json)
        .map(|failed| &failed.written.key_at);
    session.console.report(&Problem { at: shown.at.as_ref().or(start).cloned(), ..shown.clone() });
    session.note_failure(shown);

    let message = session.console.secrets.mask(&problem.error.to_string());
    if let Some(component) = &problem.component {
        frame.set_variable_of(component, "ERROR_MESSAGE", message.as_str().into());
    }
    if problem.error.kind != ErrorKind::OutputClosed {
        let event =
            Event::new(Event::FAILURE).with("message", message).with("exit_code", problem.error.exit_code);
        events::publish(frame, problem.component.as_deref(), vec![event]);
    }
}

/// Runs some components once, with no triggers, and gives the rows at one port of `component`. The failure
/// that it gives has not been reported.
pub fn collect(
    frame: &Frame,
    components: &[usize],
    component: usize,
    port: &str,
) -> Result<Arc<Exchange>, Problem> {
    let tap = ComponentRows::empty(frame, component, port);
    let outcome = run_attempt(&Attempt::new(frame.clone()), components, &Detour::Tap(tap.clone()));
    outcome.map(|()| tap.rows).map_err(|failure| failure.problem)
}

fn run_attempt(attempt: &Arc<Attempt>, components: &[usize], detour: &Detour) -> Result<(), Failure> {
    let frame = &attempt.frame;
    frame.check_signal().map_err(Problem::from)?;
    let plans = match plan(attempt, components) {
        Ok(plans) => plans,
        // Planning may have opened a file or a connection.
        Err(problem) => return Ok(attempt.resources.end(Err(problem))?),
    };

    let name = |plan: &Blueprint| frame.job.component(plan.id).name.as_str();
    let watched = || plans.iter().filter(|plan| plan.common.stats).map(|plan| Some(name(plan)));
    watched().for_each(|origin| events::publish(frame, origin, vec![Event::new(Event::BEGIN)]));
    let started = Instant::now();
    plans.iter().for_each(|plan| frame.set_variable_of(name(plan), "ERROR_MESSAGE", Value::Null));

    let reading = frame.run.used_input.begin_reading(frame, &plans);
    let outcome = holding_claims(frame, &plans, || {
        let _turn = match turns::take(attempt, &plans) {
            Ok(turn) => turn,
            Err(signal) => return attempt.resources.end(Err(signal.into())),
        };
        let outcome = wiring::move_rows(attempt, &plans, detour);
        attempt.resources.end(outcome.and_then(|()| Ok(frame.check_signal()?)))
    });
    match outcome {
        Ok(()) => frame.session().state.stage(attempt),
        Err(_) => {
            frame.run.used_input.take_back(reading);
            frame.session().state.take_back(attempt)
        }
    }
    let outcome = outcome.inspect(|()| totals::commit(attempt)).and_then(|()| Ok(attempt.confirm()?));
    totals::publish(attempt, components);
    if let (Ok(()), Some(notes)) = (&outcome, &frame.item_notes) {
        lock(&notes.plans).extend(plans.iter().map(|plan| (plan.id, plan.clone())));
    }
    watched().for_each(|origin| events::publish(frame, origin, vec![events::end(outcome.is_ok(), started)]));

    let item_failure = lock(&attempt.item_failure).take();
    outcome.map_err(|problem| match item_failure {
        Some(problem) => Failure { problem, is_of_item: true },
        None => problem.into(),
    })
}

/// Of several mistakes, the first is the subjob's failure, and the others are reported here.
fn plan(attempt: &Arc<Attempt>, components: &[usize]) -> Result<Vec<Arc<Blueprint>>, Problem> {
    prime(attempt, components)?;
    let frame = &attempt.frame;
    let plans = attempt.planner().plan_for_run(components).map_err(|mut problems| {
        problems.drain(1..).for_each(|problem| frame.session().console.report(&problem));
        problems.remove(0)
    })?;
    frame.committers().for_each(|(_, committer)| committer.note_outputs(frame, &plans));
    frame.unit.iter().try_for_each(|unit| unit.note_plans(frame, &plans))?;
    attempt.presume_used_input(&plans)?;
    let is_writer = |plan: &&Arc<Blueprint>| {
        let (graph, descriptor) = (&frame.job.graph, frame.job.component(plan.id).descriptor());
        descriptor.is_some_and(|descriptor| descriptor.confined && descriptor.reach == Reach::Writes)
            && graph.inputs[plan.id].iter().any(|link| link.port != "reject")
    };
    if let Some(writer) = plans.iter().find(is_writer) {
        attempt.writer.get_or_init(|| frame.full_name(&frame.job.component(writer.id).name));
    }
    Ok(plans)
}

/// Does `work` with the subjob's files and databases noted as held, so that no catcher waits for one of them.
fn holding_claims<T>(frame: &Frame, plans: &[Arc<Blueprint>], work: impl FnOnce() -> T) -> T {
    let held = &frame.session().claims;
    let claimed = || plans.iter().flat_map(|plan| &plan.planned.claims).map(|claim| &claim.resource);
    lock(held).extend(claimed().cloned());
    let done = work();
    let mut held = lock(held);
    for resource in claimed() {
        held.iter().position(|other| other == resource).map(|position| held.swap_remove(position));
    }
    done
}
