//! What `check --connect` needs of a run: a source's first rows, and a child job with its context.

use std::sync::Arc;

use rowmill_sdk::{
    Position, Result, Run,
    protocol::{Call, CallRef, Emitted},
};

use super::{Attempt, Frame, host::ComponentHost};
use crate::{
    plan::{Blueprint, Probed, Probing},
    problem::Checked,
    threads::lock,
};

/// Checks a job, and then tests its files, logins and tables.
pub fn probe(frame: &Frame) -> Checked<Probed> {
    frame.planner().check()?;
    let probing = Probing::default();
    let probed = probing.probed.clone();
    probe_checked(frame, probing);
    Ok(std::mem::take(&mut lock(&probed)))
}

pub(super) fn probe_checked(frame: &Frame, probing: Probing) {
    let attempt = Attempt::new(frame.clone());
    if !probing.is_rechecking() {
        attempt.planner().probe(probing);
    } else if frame.run.context.fetch_secrets().is_ok() {
        attempt.planner().recheck(probing);
    }
    // The connections that the probes have shared hold the attempt and the run.
    attempt.resources.release();
    frame.run.resources.release();
}

/// Reads a source until it has given some rows, good or bad.
pub(super) fn first_rows(attempt: Arc<Attempt>, plan: &Blueprint) -> Result<Emitted> {
    let Some(work) = &plan.planned.work else { return Ok(Emitted::default()) };
    let mut host = ComponentHost::new(attempt, plan.id);
    let widths = plan.planned.ports.iter().map(|port| port.schema.as_ref().map_or(0, |schema| schema.len()));
    host.wanted = widths.map(|width| vec![true; width]).collect();
    let Some(splits) = work.start(Run::new(host))?.finish()? else { return Ok(Emitted::default()) };
    for number in 0.. {
        let Some(cut) = splits.cut()? else { return splits.close().map(|()| Emitted::default()) };
        let emitted = splits.read(cut.split, Position(number, 0), CallRef::new(Alone))?;
        if let Some(failure) = emitted.failure {
            return Err(failure);
        }
        if !emitted.batches.is_empty() || !emitted.dropped.is_empty() || emitted.bad_rows > 0 {
            return Ok(emitted);
        }
    }
    Ok(Emitted::default())
}

/// The call of a step that has no other step to wait for, or to send rows to.
struct Alone;

impl Call for Alone {
    fn take_turn(&self) -> Result<()> {
        Ok(())
    }

    fn pass_turn(&self) -> Result<()> {
        Ok(())
    }

    fn may_hold_back(&self) -> Result<bool> {
        Ok(true)
    }

    fn emit(&self, emitted: Emitted) -> Result<()> {
        emitted.failure.map_or(Ok(()), Err)
    }
}
