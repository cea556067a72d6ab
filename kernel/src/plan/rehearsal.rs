//! Planning in a rehearsal, where a command's own parts take the place of some components.

use std::sync::Arc;

use indexmap::IndexMap;
use rowmill_sdk::{Reach, protocol::Planned};
use rowmill_sdk_host::workbench::{Part, Rehearsal};

use super::{
    Blueprint, JobPlanner, Mode, component::columns_named, full_name, mistakes::Mistake, subjob::Upstream,
};

impl JobPlanner {
    pub(super) fn plan_in_rehearsal(
        &self,
        rehearsal: &Rehearsal,
        id: usize,
        upstream: &Upstream,
        mode: Mode,
        mistakes: &mut Vec<Mistake>,
    ) -> Option<Arc<Blueprint>> {
        let component = self.job.component(id);
        let name = full_name(&self.info, &component.name);
        let stand_in = |part, real, mistakes| self.plan_part(part, real, id, upstream, mode, mistakes);
        if let Some(added) = rehearsal.added.get(&name) {
            return stand_in(&added.part, None, mistakes);
        }
        if mode == Mode::Check {
            return self.plan_component(id, upstream, mode, mistakes);
        }
        if let Some(part) = rehearsal.replaced.get(&name) {
            let real = self.plan_component(id, upstream, Mode::Check, &mut Vec::new());
            return stand_in(part, real, mistakes);
        }

        if !self.info.rehearsal {
            return self.plan_component(id, upstream, mode, mistakes);
        }

        // A possible writer is first planned as `check` would, which opens nothing. Only if that shows
        // that it changes nothing real is it planned for a run.
        let descriptor = component.descriptor()?;
        let declared = descriptor.reach;
        let writes = |plan: &Option<Arc<Blueprint>>| {
            let planned = plan.as_ref().map(|plan| &plan.planned);
            let stays_in_sandbox = self.info.sandbox.is_some()
                && descriptor.confined
                && !planned.is_some_and(|planned| planned.effects.irreversible);
            planned.and_then(|planned| planned.reach).unwrap_or(declared) == Reach::Writes
                && !stays_in_sandbox
        };
        let mut found = Vec::new();
        let mut real = None;
        if declared == Reach::Writes {
            real = self.plan_component(id, upstream, Mode::Check, &mut found);
        }
        if !writes(&real) {
            found.clear();
            real = self.plan_component(id, upstream, Mode::Run, &mut found);
        }
        mistakes.extend(found);
        if writes(&real) { stand_in(&rehearsal.for_writers, real, mistakes) } else { real }
    }

    /// Plans `part` in place of the component `id`, whose own blueprint is `real`.
    fn plan_part(
        &self,
        part: &Part,
        real: Option<Arc<Blueprint>>,
        id: usize,
        upstream: &Upstream,
        mode: Mode,
        mistakes: &mut Vec<Mistake>,
    ) -> Option<Arc<Blueprint>> {
        let inputs = self.input_schemas(id, upstream, mistakes)?;
        let declared = real.iter().flat_map(|real| &real.planned.ports);
        let mut ports: IndexMap<_, _> =
            declared.map(|port| (port.name.clone(), port.schema.clone())).collect();
        for port in &self.job.graph.read_ports[id] {
            ports.entry(port.clone()).or_default();
        }

        let common = real.as_ref().map(|real| real.common.clone()).unwrap_or_default();
        let request = self.request(id, &inputs, &common, mode == Mode::Check);
        let mut planned = part.plan(request, ports).unwrap_or_else(Planned::failed);
        let failures = planned.mistakes.drain(..).map(|error| self.job.component(id).failure(error));
        mistakes.extend(failures.map(Mistake::from));
        let secret_names: Vec<_> = real.iter().flat_map(|real| real.secret_names()).collect();
        let secret_columns = columns_named(&secret_names, &planned.ports);
        Some(Arc::new(Blueprint { secret_columns, ..Blueprint::single_use(id, planned, common) }))
    }
}
