//! Running one subjob, and then what it triggers.

use std::{sync::Arc, time::Instant};

use rowmill_sdk::{ErrorKind, Event, Reach, Value};

use super::{Attempt, Frame, events, host, retry::Allowance};
use crate::{
    console::{self, secrets},
    delegate,
    flow::{self, Exchange, PortRows, Rewiring},
    job::{Retry, When},
    plan::{self, Blueprint, Mode, check},
    problem::Problem,
    threads::lock,
};

/// A failed try.
struct Failure {
    problem: Problem,
    /// Whether it is that of an item of the subjob's loop, and so has been announced already.
    is_inner: bool,
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self { problem, is_inner: false }
    }
}

/// Runs a subjob and all that it triggers. The failure that it gives has been reported.
pub fn run(frame: &Frame, subjob: usize) -> Result<(), Problem> {
    run_rewired(frame, subjob, &Rewiring::default())
}

pub fn run_rewired(frame: &Frame, subjob: usize, rewiring: &Rewiring) -> Result<(), Problem> {
    let outcome = with_retries(frame, subjob, rewiring);
    if let Err(Failure { problem, is_inner: false }) = &outcome {
        announce(frame, problem);
    }
    events::deliver(frame, false);
    match outcome {
        Ok(()) => fire(frame, subjob, &[When::ComponentOk, When::SubjobOk], None).map(drop),
        Err(Failure { problem, .. }) if problem.ends_run() || frame.check_signal().is_err() => Err(problem),
        Err(Failure { problem, is_inner }) => {
            let origin = problem.component.as_deref().filter(|_| !is_inner);
            match fire(frame, subjob, &[When::ComponentError, When::SubjobError], origin) {
                Ok(true) => Ok(()),
                _ => Err(problem),
            }
        }
    }
}

/// Reports a failure, and tells the catchers.
pub fn announce(frame: &Frame, problem: &Problem) {
    frame.run.session.state.hold_back("a subjob failed");
    let component = problem.component.as_ref().map(|name| frame.full_name(name));
    let shown = Problem { component, ..problem.clone() };
    console::report(&shown);
    frame.run.session.note_failure(shown);

    let message = secrets::mask(&problem.error.to_string());
    if let Some(component) = &problem.component {
        frame.set_own(component, "ERROR_MESSAGE", message.as_str().into());
    }
    if problem.error.kind != ErrorKind::OutputClosed {
        let event =
            Event::new(Event::FAILURE).with("message", message).with("exit_code", problem.error.exit_code);
        events::publish(frame, problem.component.as_deref(), vec![event]);
    }
}

/// Runs the subjobs that these kinds of trigger start, and says whether one of them `recovers`.
/// Of the components' error triggers, only those of `origin` fire.
fn fire(frame: &Frame, subjob: usize, kinds: &[When], origin: Option<&str>) -> Result<bool, Problem> {
    let (job, mut started, mut recovers) = (&frame.job, Vec::new(), false);
    let mut failure = None;
    let firings = kinds
        .iter()
        .flat_map(|&when| job.graph.subjobs[subjob].fires.iter().filter(move |own| own.when == when));
    for firing in firings {
        let is_error = matches!(firing.when, When::ComponentError | When::SubjobError);
        let is_elsewhere =
            firing.when == When::ComponentError && origin != Some(&job.component(firing.after).name);
        if is_elsewhere || started.contains(&firing.target) {
            continue;
        }
        if let Some(condition) = &firing.condition {
            let holds = check::holds(&Attempt::new(frame.clone()), firing.holder, condition);
            if !holds
                .map_err(|error| job.component(firing.holder).failure(error))
                .inspect_err(|own| announce(frame, own))?
            {
                continue;
            }
        }
        started.push(firing.target);
        match run(frame, firing.target) {
            Ok(()) if is_error => recovers |= commons(frame, firing.target).any(|common| common.recovers),
            Ok(()) => {}
            // One error branch may send the mail that another could not log.
            Err(problem) if is_error => failure = failure.or(Some(problem)),
            Err(problem) => return Err(problem),
        }
    }
    failure.map_or(Ok(recovers), Err)
}

/// The kernel's settings of a subjob's components. Planning the subjob reports their mistakes.
pub fn commons(frame: &Frame, subjob: usize) -> impl Iterator<Item = crate::job::Common> {
    let attempt = Attempt::new(frame.clone());
    frame.job.graph.subjobs[subjob].components.iter().filter_map(move |&id| plan::common(&attempt, id).ok())
}

/// The `retry` among a subjob's components that allows the most.
fn allowance(frame: &Frame, subjob: usize) -> Option<Arc<Allowance>> {
    let has_retry =
        |&id: &usize| frame.job.component(id).common.table().is_ok_and(|keys| keys.contains_key("retry"));
    frame.job.graph.subjobs[subjob].components.iter().any(has_retry).then_some(())?;
    commons(frame, subjob)
        .filter_map(|common| common.retry)
        .max_by_key(|retry| retry.times)
        .map(Allowance::new)
}

fn with_retries(frame: &Frame, subjob: usize, rewiring: &Rewiring) -> Result<(), Failure> {
    let components = &frame.job.graph.subjobs[subjob].components;
    let retries: Vec<_> = frame.retries.iter().cloned().chain(allowance(frame, subjob)).collect();
    loop {
        let attempt = Attempt::with_retries(frame.clone(), retries.clone());
        let Err(failure) = try_once(&attempt, components, rewiring) else { return Ok(()) };
        let Some((Retry { times, wait }, number)) = next_retry(&attempt, &failure) else {
            // The subjob has its failure already.
            let _ = attempt.confirm();
            return Err(failure);
        };
        attempt.discard().map_err(Problem::from)?;
        let cause = failure.problem.into_error();
        tracing::warn!("{cause}; trying again in {:?}, {number} of {times}", wait.0);
        host::sleep(wait.0, || frame.check_signal()).map_err(Problem::from)?;
    }
}

/// The `retry` that the next attempt goes by, and that attempt's number, if there is to be one.
fn next_retry(attempt: &Attempt, failure: &Failure) -> Option<(Retry, u32)> {
    if failure.problem.ends_run() || !attempt.retries.iter().any(|allowance| allowance.has_left()) {
        return None;
    }
    if let Some(work) = attempt.lasting.get() {
        if !failure.is_inner {
            tracing::warn!("there is no retry, since it would do again what can't be undone: {work}");
        }
        return None;
    }
    attempt.retries.iter().rev().find_map(|allowance| Some((allowance.retry.clone(), allowance.take()?)))
}

/// Runs some components with no triggers, and gives the rows at one of their ports. The failure that
/// it gives has not been reported.
pub fn collect(
    frame: &Frame,
    components: &[usize],
    component: usize,
    port: &str,
) -> Result<Arc<Exchange>, Problem> {
    let tap = PortRows::new(frame, component, port);
    let rewiring = Rewiring { taps: vec![tap.clone()], ..Rewiring::default() };
    try_once(&Attempt::new(frame.clone()), components, &rewiring)
        .map(|()| tap.rows)
        .map_err(|failure| failure.problem)
}

fn try_once(attempt: &Arc<Attempt>, components: &[usize], rewiring: &Rewiring) -> Result<(), Failure> {
    let frame = &attempt.frame;
    frame.check_signal().map_err(Problem::from)?;
    let plans = prime(attempt, components)
        .and_then(|()| plan::for_run(attempt, components).map_err(report_all_but_first));
    let plans = plans.or_else(|problem| attempt.resources.end(Err(problem)).map(|()| Vec::new()))?;

    let name = |plan: &Blueprint| Some(frame.job.component(plan.id).name.as_str());
    let watched = || plans.iter().filter(|plan| plan.common.stats);
    watched().for_each(|plan| events::publish(frame, name(plan), vec![Event::new(Event::BEGIN)]));
    let started = Instant::now();
    for plan in &plans {
        frame.set_own(&frame.job.component(plan.id).name, "ERROR_MESSAGE", Value::Null);
    }

    let outcome = holding_claims(frame, &plans, || {
        let is_rewired = !rewiring.given.is_empty() || !rewiring.taps.is_empty();
        let outcome = match &frame.run.session.delegate {
            Some(delegate) if !is_rewired => delegate::run(delegate, attempt, &plans),
            _ => flow::run(attempt, &plans, rewiring),
        };
        attempt.resources.end(outcome.and_then(|()| Ok(frame.check_signal()?)))
    });
    match outcome {
        Ok(()) => frame.run.session.state.stage(attempt),
        Err(_) => frame.run.session.state.take_back(attempt),
    }
    let outcome = outcome.and_then(|()| Ok(attempt.confirm()?));
    watched()
        .for_each(|plan| events::publish(frame, name(plan), vec![events::end(outcome.is_ok(), started)]));
    let inner = lock(&attempt.inner_failure).take();
    outcome.map_err(|problem| match inner {
        Some(problem) => Failure { problem, is_inner: true },
        None => problem.into(),
    })
}

fn report_all_but_first(mut problems: Vec<Problem>) -> Problem {
    problems.drain(1..).for_each(|problem| console::report(&problem));
    problems.remove(0)
}

fn holding_claims<T>(frame: &Frame, plans: &[Arc<Blueprint>], work: impl FnOnce() -> T) -> T {
    let held = &frame.run.session.claims;
    let own = || plans.iter().flat_map(|plan| &plan.planned.claims).map(|claim| &claim.resource);
    lock(held).extend(own().cloned());
    let done = work();
    let mut held = lock(held);
    for resource in own() {
        held.iter().position(|other| other == resource).map(|position| held.swap_remove(position));
    }
    done
}

/// Lets components set the variables that are needed before they run. Those of `starting` always do,
/// and the others whenever their settings are known and have changed.
fn prime(attempt: &Arc<Attempt>, starting: &[usize]) -> Result<(), Problem> {
    let (job, run) = (&attempt.frame.job, &attempt.frame.run);
    for (subjob, &id) in
        job.graph.subjobs.iter().flat_map(|own| own.components.iter().map(move |id| (own, id)))
    {
        let component = job.component(id);
        let Some(kind) = component.kind.as_ref().filter(|kind| kind.descriptor.primes) else { continue };
        if run.session.rehearsal.is_some() && kind.descriptor.reach == Reach::Writes {
            continue;
        }
        let is_starting = starting.contains(&id);
        // Outside its loop there is no item, and the state of no item is not this component's.
        let is_outside_loop = subjob.in_loop && attempt.frame.items.is_empty();
        let mode = if is_starting || (subjob.in_loop && !is_outside_loop) { Mode::Run } else { Mode::Check };
        let Some(settings) = plan::resolve_settings(attempt, id, mode) else { continue };
        let has_changed = lock(&run.primed).insert(id, settings.clone()).is_none_or(|last| last != settings);
        if is_starting || has_changed {
            match kind.pack(&attempt.frame.run.info).prime(kind.name.clone(), settings, attempt.handle(id)) {
                Err(error) if is_starting || !subjob.in_loop => return Err(component.failure(error)),
                _ => {}
            }
        }
    }
    Ok(())
}
