//! Letting components set variables that are needed before they run, such as a watermark's `MARK`.

use std::sync::Arc;

use rowmill_sdk::{Reach, Result};

use super::Attempt;
use crate::{
    packs::ComponentType,
    plan::{Mode, Runtime},
    problem::Problem,
    threads::lock,
};

/// Primes the components of the subjob that is `starting`, and any other whose settings have changed.
pub fn prime(attempt: &Arc<Attempt>, starting: &[usize]) -> Result<(), Problem> {
    let frame = &attempt.frame;
    if !frame.job.primes {
        return Ok(());
    }
    for subjob in &frame.job.graph.subjobs {
        for &id in &subjob.components {
            let component = frame.job.component(id);
            let Some(kind) = component.kind.as_deref().filter(|kind| is_primed(attempt, kind)) else {
                continue;
            };
            let outcome = if starting.contains(&id) {
                prime_one(attempt, id, kind, Mode::Run, true)
            } else if subjob.in_loop {
                // Its item may not be there yet, and a real failure comes again when its subjob starts.
                let mode = if frame.items.is_empty() { Mode::Check } else { Mode::Run };
                prime_one(attempt, id, kind, mode, false).or(Ok(()))
            } else {
                prime_one(attempt, id, kind, Mode::Check, false)
            };
            outcome.map_err(|error| component.failure(error))?;
        }
    }
    Ok(())
}

/// A rehearsal primes no writer, since that may have effects.
fn is_primed(attempt: &Attempt, kind: &ComponentType) -> bool {
    kind.descriptor.primes && !(attempt.frame.run.info.rehearsal && kind.descriptor.reach == Reach::Writes)
}

/// Does nothing while some setting has no value, or, unless it must `always`, if none has changed.
fn prime_one(
    attempt: &Arc<Attempt>,
    id: usize,
    kind: &ComponentType,
    mode: Mode,
    always: bool,
) -> Result<()> {
    let run = &attempt.frame.run;
    let Some(settings) = attempt.planner().known_settings(id, mode) else { return Ok(()) };
    let last = lock(&run.primed).insert(id, settings.clone());
    if !always && last.as_ref() == Some(&settings) {
        return Ok(());
    }
    kind.pack(&run.info).prime(kind.name.clone(), settings, attempt.clone().run_of(id))
}
