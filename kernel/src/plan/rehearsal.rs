//! Planning in a rehearsal, where a command's own parts take the place of some components.

use std::{collections::HashMap, sync::Arc};

use indexmap::IndexMap;
use rowmill_sdk::{
    Reach,
    protocol::Planned,
    workbench::{Part, Rehearsal},
};

use super::{Blueprint, Mistake, Mode, component};
use crate::run::Attempt;

pub(super) fn plan(
    rehearsal: &Rehearsal,
    attempt: &Arc<Attempt>,
    id: usize,
    upstream: &HashMap<usize, Arc<Blueprint>>,
    mode: Mode,
    mistakes: &mut Vec<Mistake>,
) -> Option<Arc<Blueprint>> {
    let own = attempt.frame.job.component(id);
    let name = attempt.frame.full_name(&own.name);
    let stand_in = |part, real, mistakes| play(part, real, attempt, id, upstream, mode, mistakes);
    if let Some(added) = rehearsal.added.get(&name) {
        return stand_in(&added.part, None, mistakes);
    }
    if mode == Mode::Check {
        return component::plan(attempt, id, upstream, mode, mistakes);
    }
    if let Some(part) = rehearsal.replaced.get(&name) {
        let real = component::plan(attempt, id, upstream, Mode::Check, &mut Vec::new());
        return stand_in(part, real, mistakes);
    }

    // A writer is planned as `check` would, which opens nothing, unless that shows it only reads.
    let declared = own.descriptor()?.reach;
    let writes = |plan: &Option<Arc<Blueprint>>| {
        plan.as_ref().and_then(|plan| plan.planned.reach).unwrap_or(declared) == Reach::Writes
    };
    let mut found = Vec::new();
    let mut real = None;
    if declared == Reach::Writes {
        real = component::plan(attempt, id, upstream, Mode::Check, &mut found);
    }
    if !writes(&real) {
        found.clear();
        real = component::plan(attempt, id, upstream, Mode::Run, &mut found);
    }
    mistakes.extend(found);
    if writes(&real) { stand_in(&rehearsal.for_writers, real, mistakes) } else { real }
}

/// Plans `part` as the component `id`, whose own plan is `real`.
fn play(
    part: &Part,
    real: Option<Arc<Blueprint>>,
    attempt: &Arc<Attempt>,
    id: usize,
    upstream: &HashMap<usize, Arc<Blueprint>>,
    mode: Mode,
    mistakes: &mut Vec<Mistake>,
) -> Option<Arc<Blueprint>> {
    let job = &attempt.frame.job;
    let inputs = component::input_schemas(job, id, upstream, mistakes)?;
    let declared = real.iter().flat_map(|real| &real.planned.ports);
    let mut ports: IndexMap<_, _> = declared.map(|port| (port.name.clone(), port.schema.clone())).collect();
    for port in &job.graph.read_ports[id] {
        ports.entry(port.clone()).or_default();
    }

    let common = real.map(|real| real.common.clone()).unwrap_or_default();
    let request = component::request(attempt, id, &inputs, &common, mode == Mode::Check);
    let mut planned = part.plan(request, ports).unwrap_or_else(Planned::failed);
    let failures = planned.mistakes.drain(..).map(|error| job.component(id).failure(error));
    mistakes.extend(failures.map(Mistake::from));
    Some(Arc::new(Blueprint::of_part(id, planned, common)))
}
