//! Starting the subjobs that another one's end triggers.

use super::{
    Frame,
    subjob::{self, Failure},
};
use crate::{job::When, plan::graph::Firing, problem::Problem};

/// Runs what a subjob's success starts. A failure among those abandons the rest.
pub fn fire_ok(frame: &Frame, subjob: usize) -> Result<(), Problem> {
    let mut started = Vec::new();
    for firing in firings(frame, subjob, [When::ComponentOk, When::SubjobOk]) {
        if !started.contains(&firing.target) && holds(frame, firing)? {
            started.push(firing.target);
            subjob::run(frame, firing.target)?;
        }
    }
    Ok(())
}

/// Runs the error branches of a subjob that has failed. The job goes on from there if one of them `recovers`,
/// all have succeeded, and none `unwinds`.
pub fn fire_error(frame: &Frame, subjob: usize, failure: Failure) -> Result<(), Problem> {
    let Failure { problem, is_of_item } = failure;
    if problem.ends_run() || problem.is_recovered || frame.check_signal().is_err() {
        return Err(problem);
    }
    let origin = problem.component.as_deref().filter(|_| !is_of_item);
    let mut started = Vec::new();
    let mut recovers = false;
    let mut resumes = true;
    let mut all_succeeded = true;
    for firing in firings(frame, subjob, [When::ComponentError, When::SubjobError]) {
        let unwinds = frame.commons_with(firing.target, "unwinds").any(|common| common.unwinds);
        let is_of_another = unwinds && is_of_item
            || firing.when == When::ComponentError && origin != Some(&frame.job.component(firing.after).name);
        if is_of_another || started.contains(&firing.target) {
            continue;
        }
        started.push(firing.target);
        resumes &= !unwinds;
        // The rest run even after a failure: one branch may send the mail that another could not log.
        match subjob::run(frame, firing.target) {
            Err(problem) if !problem.is_recovered => all_succeeded = false,
            _ => recovers |= frame.commons_with(firing.target, "recovers").any(|common| common.recovers),
        }
    }
    let is_recovered = recovers && all_succeeded;
    if is_recovered && resumes { Ok(()) } else { Err(Problem { is_recovered, ..problem }) }
}

/// The subjob's triggers of the first kind, and then those of the second.
fn firings(frame: &Frame, subjob: usize, kinds: [When; 2]) -> impl Iterator<Item = &Firing> {
    let fires = &frame.job.graph.subjobs[subjob].fires;
    kinds.into_iter().flat_map(move |when| fires.iter().filter(move |firing| firing.when == when))
}

fn holds(frame: &Frame, firing: &Firing) -> Result<bool, Problem> {
    let Some(condition) = &firing.condition else { return Ok(true) };
    let holds = frame.planner().holds(firing.holder, condition);
    let holds = holds.map_err(|error| frame.job.component(firing.holder).failure(error));
    holds.inspect_err(|failure| subjob::announce(frame, failure))
}
