//! Subjobs that each need several exclusive locks take turns, so that none holds a lock that another
//! waits for while it waits for one of that other's.

use std::{
    collections::HashSet,
    sync::{Arc, Condvar, Mutex, PoisonError},
    time::Duration,
};

use rowmill_sdk::Result;

use super::Attempt;
use crate::{plan::Blueprint, threads::lock};

/// How soon a waiting subjob notices a signal.
const GLANCE: Duration = Duration::from_millis(50);

/// The resources of the subjobs whose turn it is.
#[derive(Default)]
pub struct Turns {
    taken: Mutex<HashSet<String>>,
    freed: Condvar,
}

/// One subjob's turn, which ends when it is dropped.
pub struct Turn<'a> {
    turns: &'a Turns,
    resources: HashSet<String>,
}

/// Waits until all the exclusive resources of `plans` are free, and takes them at once. A subjob with
/// fewer than two needs no turn, and so can read and compute while it waits for its lock.
pub fn take<'a>(attempt: &'a Attempt, plans: &[Arc<Blueprint>]) -> Result<Option<Turn<'a>>> {
    let claims = plans.iter().flat_map(|plan| &plan.planned.claims).filter(|claim| claim.exclusive);
    let resources: HashSet<String> = claims.map(|claim| claim.resource.clone()).collect();
    // A catcher may have interrupted the very subjob that it would wait for.
    if resources.len() < 2 || attempt.outwards().any(|outer| outer.frame.events.is_some()) {
        return Ok(None);
    }
    // Subjobs inside a turn wait only for each other, so no wait for a turn leads back to itself.
    let session = attempt.frame.session();
    let turns = attempt.outwards().find_map(|outer| outer.inner_turns.get()).unwrap_or(&session.turns);
    if !turns.try_take(&resources, Duration::ZERO) {
        session.pool.idle(|| -> Result<()> {
            while !turns.try_take(&resources, GLANCE) {
                attempt.frame.check_signal()?;
            }
            Ok(())
        })?;
    }
    attempt.inner_turns.get_or_init(Turns::default);
    Ok(Some(Turn { turns, resources }))
}

impl Turns {
    fn try_take(&self, resources: &HashSet<String>, patience: Duration) -> bool {
        let is_busy = |taken: &mut HashSet<String>| !taken.is_disjoint(resources);
        let waited = self.freed.wait_timeout_while(lock(&self.taken), patience, is_busy);
        let (mut taken, wait) = waited.unwrap_or_else(PoisonError::into_inner);
        if !wait.timed_out() {
            taken.extend(resources.iter().cloned());
        }
        !wait.timed_out()
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        lock(&self.turns.taken).retain(|resource| !self.resources.contains(resource));
        self.turns.freed.notify_all();
    }
}
