//! Finding every mistake that needs no data and no credentials, all in one go.

use std::{
    collections::{BTreeMap, HashSet},
    sync::{Arc, Mutex},
};

use rowmill_sdk::{ErrorKind, Expression, Field, JobInfo, Starts, Type, Value, error};

use super::{Blueprint, Mistake, Mode, plan_all, values::Values};
use crate::{
    job::{Component, graph::Firing},
    problem::{Checked, Problem, unless},
    run::{Attempt, Frame},
    settings::Resolver,
    threads::{self, lock},
};

/// With fewer, a further thread would not pay for itself.
const SUBJOBS_A_THREAD: usize = 16;

/// What a run needs to know of the whole job before it starts.
#[derive(Clone, Default)]
pub struct Summary {
    /// Whether some component may set context variables.
    pub sets_context: bool,
    /// Each catcher's subjob, with the kinds of event that it wants.
    pub catchers: Vec<(usize, Vec<String>)>,
}

/// Checks a job, once.
pub fn job(frame: &Frame) -> Checked<Summary> {
    frame.job.checked.get_or_init(|| check(frame)).clone()
}

fn check(frame: &Frame) -> Checked<Summary> {
    let (job, attempt) = (&frame.job, Attempt::new(frame.clone()));
    let known = job.scope.file.mistakes.iter().chain(&job.graph.mistakes);
    let mut mistakes: Vec<Mistake> = known.cloned().map(Mistake::from).collect();
    if !job.scope.file.routines.is_empty() {
        let errors =
            job.scope.compiler(&frame.run.info).err().into_iter().flat_map(|error| error.into_each());
        mistakes.extend(errors.map(|error| Problem::from(error).into()));
    }

    let mut summary = Summary::default();
    for (subjob, (plans, found)) in plan_subjobs(&attempt) {
        let own = &job.graph.subjobs[subjob];
        mistakes.extend(found);
        summary.sets_context |=
            own.components.iter().any(|&id| match plans.iter().find(|plan| plan.id == id) {
                Some(plan) if plan.planned.work.is_some() => plan.planned.effects.may_write("context.*"),
                _ => job.component(id).descriptor().is_some_and(|descriptor| descriptor.sets_context),
            });
        if own.starts == Some(Starts::OnEvent) {
            summary
                .catchers
                .push((subjob, plans.iter().flat_map(|plan| plan.planned.listens_to.clone()).collect()));
        }
        mistakes
            .extend(own.fires.iter().flat_map(|firing| check_condition(frame, firing)).map(Mistake::from));
    }

    // A child is checked once, whatever values its parent will pass.
    let context_may_change = summary.sets_context || frame.outer.is_some();
    let certain = mistakes.into_iter().filter(|mistake| !(mistake.from_context && context_may_change));
    unless(in_file_order(certain.map(|mistake| mistake.problem).collect()), summary)
}

/// The plans and the mistakes of each subjob, by its position.
fn plan_subjobs(attempt: &Arc<Attempt>) -> BTreeMap<usize, (Vec<Arc<Blueprint>>, Vec<Mistake>)> {
    let (Frame { job, run, outer, .. }, all) = (&attempt.frame, Mutex::new(BTreeMap::new()));
    let plan = |subjob: usize| {
        let mut mistakes = Vec::new();
        let plans = plan_all(attempt, &job.graph.subjobs[subjob].components, Mode::Check, &mut mistakes);
        lock(&all).insert(subjob, (plans, mistakes));
    };
    // An iterator is planned ahead of its loop, which may name the columns of its current row.
    let iterates = |id: &usize| job.component(*id).descriptor().is_some_and(|own| own.iterates);
    let (first, others): (Vec<_>, Vec<_>) = job
        .graph
        .sort_by_triggers()
        .0
        .into_iter()
        .partition(|&own| job.graph.subjobs[own].components.iter().any(iterates));
    first.into_iter().for_each(plan);

    let threads = if outer.is_none() { run.session.threads.min(others.len() / SUBJOBS_A_THREAD) } else { 1 };
    let _infallible = threads::spread(threads, others.len(), |at| {
        plan(others[at]);
        Ok(())
    });
    std::mem::take(&mut lock(&all))
}

fn check_condition(frame: &Frame, firing: &Firing) -> Vec<Problem> {
    let Some(condition) = &firing.condition else { return Vec::new() };
    let errors = match frame.job.scope.scalar(condition, &frame.run.info).map(|compiled| compiled.kind) {
        Ok(None | Some(Type::Boolean)) => Vec::new(),
        Ok(Some(kind)) => {
            vec![error!("a condition should give a boolean, but this gives {kind}").at(&condition.setting)]
        }
        Err(error) => error.into_each(),
    };
    let real = errors.into_iter().filter(|error| error.kind != ErrorKind::NeedsData);
    real.map(|error| frame.job.component(firing.holder).mistake(error)).collect()
}

/// Sorted, and with a mistake in something shared, such as a schema, shown once.
fn in_file_order(mut problems: Vec<Problem>) -> Vec<Problem> {
    let place = |problem: &Problem| problem.at.as_ref().map(|at| (at.file.path.clone(), at.range.start));
    problems.sort_by_cached_key(place);
    let mut seen = HashSet::new();
    problems.retain(|problem| seen.insert((place(problem), problem.error.message.clone())));
    problems
}

/// Whether each component is enabled, with the context as the job starts.
pub fn enabled(frame: &Frame) -> Checked<Vec<bool>> {
    let attempt = Attempt::new(frame.clone());
    let (mut flags, mut problems) = (Vec::new(), Vec::new());
    for (id, component) in frame.job.scope.file.components.values().enumerate() {
        let flag = is_enabled(&attempt, id, component).map_err(|found| problems.extend(found));
        flags.push(flag.unwrap_or(true));
    }
    unless(problems, flags)
}

fn is_enabled(attempt: &Arc<Attempt>, id: usize, component: &Component) -> Checked<bool> {
    let Some(item) = &component.enabled else { return Ok(true) };
    let (frame, mut values) = (&attempt.frame, Values::new(attempt, id, Mode::Check));
    let mut resolver = Resolver::new(&frame.job.scope.file, &frame.run.info, &mut values);
    let flag = resolver.resolve(item, &serde_json::json!({ "type": "boolean", "default": true }));
    let mut problems: Vec<_> = resolver.found.mistakes.into_iter().map(|(_, problem)| problem).collect();
    if problems.is_empty() && values.incomplete && frame.run.context.missing().is_empty() {
        let error = error!("`enabled` is settled before the job starts, so it can only use the context");
        problems.push(item.problem(error.help("to decide during the run, write `run_if`")));
    }
    unless(
        problems.into_iter().map(|problem| problem.in_component(&component.name)).collect(),
        flag != Some(false.into()),
    )
}

/// Whether a trigger's condition holds now.
pub fn holds(attempt: &Arc<Attempt>, holder: usize, condition: &Expression) -> rowmill_sdk::Result<bool> {
    let info: &JobInfo = &attempt.frame.run.info;
    let value = attempt.frame.job.scope.scalar(condition, info)?.scalar.value(attempt.handle(holder))?;
    match value.convert(&Field::new("", Type::Boolean), info)? {
        Value::Boolean(holds) => Ok(holds),
        _ => Err(error!("this condition gives null").at(&condition.setting)),
    }
}
