//! Starting the subjobs that another one's end triggers.

use super::{
    Frame,
    resume::Recording,
    side_by_side,
    subjob::{self, Failure},
};
use crate::{job::When, plan::graph::Firing, problem::Problem};

/// Runs what a subjob's success starts. A failure among those abandons the rest.
pub fn fire_ok(frame: &Frame, subjob: usize) -> Result<(), Problem> {
    fire_outside(frame, subjob, usize::MAX)
}

/// As [`fire_ok`], for the triggers that are inside fewer composites than `depth`.
fn fire_outside(frame: &Frame, subjob: usize, depth: usize) -> Result<(), Problem> {
    let graph = &frame.job.graph;
    let mut started = Vec::new();
    for level in levels(frame, subjob).filter(|level| level[0].depth < depth) {
        let first: Vec<_> = level.iter().filter(|firing| firing.when == When::ComponentOk).collect();
        let is_due = |firing: &&Firing| match firing.when {
            When::AllOk => frame.arrivals.completes(graph, subjob, firing.target),
            when => when == When::SubjobOk,
        };
        let then: Vec<_> = level.iter().filter(is_due).collect();
        let depth = level[0].depth;
        for firings in [first, then] {
            // A condition may test what the subjob ahead of it has done, and a composite relies on its own order.
            let is_in_order = depth > 0 || firings.iter().any(|firing| firing.condition.is_some());
            for together in firings.chunk_by(|_, _| !is_in_order) {
                let mut targets = Vec::new();
                for firing in together {
                    if !started.contains(&firing.target) && holds(frame, firing)? {
                        started.push(firing.target);
                        targets.push(firing.target);
                    }
                }
                let failures = side_by_side::run_all(frame, &targets, |_| true);
                if let Some(problem) = failures.into_iter().min_by_key(|failure| failure.is_recovered) {
                    // From outside a composite, its subjobs are one, which has now failed.
                    return run_error_branches(frame, subjob, problem.into(), depth);
                }
            }
        }
    }
    Ok(())
}

/// Runs the error branches of a subjob that has failed. The job goes on from there if one of them `recovers`,
/// all have succeeded, and none `unwinds`.
pub fn fire_error(frame: &Frame, subjob: usize, failure: Failure) -> Result<(), Problem> {
    run_error_branches(frame, subjob, failure, usize::MAX)
}

/// As [`fire_error`], for the branches that are inside fewer composites than `depth`.
fn run_error_branches(frame: &Frame, subjob: usize, failure: Failure, depth: usize) -> Result<(), Problem> {
    let Failure { problem, is_of_item } = failure;
    if problem.ends_run() || problem.is_recovered || frame.check_signal().is_err() {
        return Err(problem);
    }
    let has_failed = |firing: &Firing| match problem
        .component
        .as_deref()
        .map(|origin| origin.strip_prefix(&firing.named))
    {
        Some(Some("")) => !is_of_item,
        Some(Some(part)) => part.starts_with('/') && frame.job.file.composites.contains_key(&firing.named),
        _ => false,
    };
    let mut started = Vec::new();
    let mut recovers = false;
    let mut recovered_at = 0;
    let mut resumes = true;
    let mut all_succeeded = true;
    for firing in error_firings(frame, subjob) {
        // A failure that a composite has recovered from is none to those around it.
        if firing.depth >= depth || (firing.depth < recovered_at && all_succeeded) {
            continue;
        }
        let unwinds = frame.commons_with(firing.target, "unwinds").any(|common| common.unwinds);
        let is_of_another =
            unwinds && is_of_item || firing.when == When::ComponentError && !has_failed(firing);
        if is_of_another || started.contains(&firing.target) {
            continue;
        }
        started.push(firing.target);
        resumes &= !unwinds;
        // The rest run even after a failure: one branch may send the mail that another could not log.
        let branch = Frame { recording: Recording::Never, follows_failure: true, ..frame.clone() };
        match subjob::run(&branch, firing.target) {
            Err(problem) if !problem.is_recovered => all_succeeded = false,
            _ => recovers |= frame.commons_with(firing.target, "recovers").any(|common| common.recovers),
        }
        recovered_at = if recovers { firing.depth } else { 0 };
    }
    let is_recovered = recovers && all_succeeded;
    match is_recovered && resumes {
        true => fire_outside(frame, subjob, recovered_at),
        false => Err(Problem { is_recovered, ..problem }),
    }
}

/// The subjob's triggers, by how many composites they are inside. Those inside go ahead of all that are around them.
fn levels(frame: &Frame, subjob: usize) -> impl Iterator<Item = &[Firing]> {
    frame.job.graph.subjobs[subjob].fires.chunk_by(|one, other| one.depth == other.depth)
}

/// The subjob's error branches, in the order in which they run.
fn error_firings(frame: &Frame, subjob: usize) -> impl Iterator<Item = &Firing> {
    levels(frame, subjob).flat_map(|level| {
        let kinds = [When::ComponentError, When::SubjobError];
        kinds.into_iter().flat_map(move |when| level.iter().filter(move |firing| firing.when == when))
    })
}

fn holds(frame: &Frame, firing: &Firing) -> Result<bool, Problem> {
    let Some(condition) = &firing.condition else { return Ok(true) };
    let holds = frame.planner().holds(firing.holder, condition);
    holds.inspect_err(|failure| subjob::announce(frame, failure))
}
