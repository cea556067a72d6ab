//! Starting the subjobs that another one's end triggers.

use super::{Frame, subjob};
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

/// Runs the error branches of a subjob that failed in the component `origin`, and gives whether the job has
/// recovered: one of them says so, and all have succeeded.
pub fn fire_error(frame: &Frame, subjob: usize, origin: Option<&str>) -> bool {
    let mut started = Vec::new();
    let mut recovers = false;
    let mut all_succeeded = true;
    for firing in firings(frame, subjob, [When::ComponentError, When::SubjobError]) {
        let is_of_another =
            firing.when == When::ComponentError && origin != Some(&frame.job.component(firing.after).name);
        if is_of_another || started.contains(&firing.target) {
            continue;
        }
        started.push(firing.target);
        // The rest run even after a failure: one branch may send the mail that another could not log.
        match subjob::run(frame, firing.target) {
            Ok(()) => recovers |= frame.commons_with(firing.target, "recovers").any(|common| common.recovers),
            Err(_) => all_succeeded = false,
        }
    }
    recovers && all_succeeded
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
