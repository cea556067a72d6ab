//! Jobs that another job runs.

use std::{path::Path, sync::Arc};

use rowmill_sdk::{ChildJob, ChildOutcome, Error, Result, error};

use super::{
    Attempt, Frame,
    context::{Given, GivenValue},
};
use crate::{
    console,
    plan::{Scope, check},
    problem::{Checked, INVALID, Problem},
    threads::lock,
};

/// Reads a job, unless it is one of those that led here.
fn read(parent: &Attempt, path: &Path) -> Checked<Arc<Scope>> {
    let scope = parent.frame.run.session.read(path)?;
    let mut callers: Vec<_> = parent.outwards().map(|attempt| &attempt.frame.job.scope).collect();
    callers.dedup_by(|one, other| Arc::ptr_eq(one, other));
    let Some(start) = callers.iter().position(|caller| Arc::ptr_eq(caller, &scope)) else { return Ok(scope) };
    let names: Vec<_> =
        callers[..=start].iter().rev().chain([&&scope]).map(|job| job.file.name.as_str()).collect();
    Err(vec![error!("the jobs run each other in a cycle: {}", names.join(" runs ")).into()])
}

pub fn check(parent: &Arc<Attempt>, path: &Path) -> Result<()> {
    let session = &parent.frame.run.session;
    // Two threads that entered a cycle of jobs at different places would wait for each other's check.
    let _one_at_a_time = parent.frame.outer.is_none().then(|| lock(&session.checking_child));
    let frame = read(parent, path)
        .and_then(|scope| super::open(session, scope, &Given::default(), Some(parent.clone())));
    let problems = frame.and_then(|frame| check::job(&frame)).err().unwrap_or_default();
    Error::all(problems.into_iter().map(Problem::into_error))
}

pub fn run(parent: &Arc<Attempt>, child: ChildJob) -> Result<ChildOutcome> {
    let name = child.path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let (exit_code, failure) = match open(parent, child).and_then(|frame| super::run(&frame)) {
        Ok(Ok(())) => return Ok(ChildOutcome::default()),
        Ok(Err(failure)) if failure.ends_run() => return Err(failure.error),
        Ok(Err(failure)) => (failure.exit_status(), failure),
        Err(mut mistakes) => {
            parent.frame.run.session.state.hold_back("a child job could not start");
            mistakes.iter().for_each(console::report);
            (INVALID, mistakes.remove(0))
        }
    };
    // Its place and its help have been shown, and its exit code is for the parent to pass on.
    let error = error!("the job `{name}` failed: {}", failure.into_error());
    Ok(ChildOutcome { exit_code: exit_code.into(), error: Some(error) })
}

fn open(parent: &Arc<Attempt>, child: ChildJob) -> Checked<Frame> {
    let scope = read(parent, &child.path)?;
    let folder = parent.frame.job.scope.file.folder();
    let passed = if child.pass_context { parent.frame.run.context.values() } else { Vec::new() };
    let listed = child.context.into_iter().map(|(name, value)| GivenValue {
        name,
        value,
        folder: folder.into(),
        at: None,
    });
    // A child that is given no context of its own takes the parent's, if it has one of that name.
    let inherited = Some(&parent.frame.run.info.context_name)
        .filter(|name| scope.file.named_contexts.contains_key(*name));
    let given = Given {
        context_name: child.context_name.or(inherited.cloned()),
        weak: passed.into_iter().filter(|value| scope.file.context.contains_key(&value.name)).collect(),
        strong: listed.collect(),
    };
    let frame = super::open(&parent.frame.run.session, scope, &given, Some(parent.clone()))?;
    child.globals.iter().for_each(|(key, value)| drop(frame.globals.set(key, value)));
    Ok(frame)
}
