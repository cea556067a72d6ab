//! Planning one component.

use std::{collections::HashSet, sync::Arc};

use rowmill_sdk::{
    BadRow, Error, Result, Schema, error,
    protocol::{Json, PlanRequest, Planned, PlannedPort},
};

use super::{
    Blueprint, JobPlanner, Mode,
    graph::Link,
    mistakes::{self, Mistake},
    subjob::Upstream,
    values::Values,
};
use crate::{
    job::Common,
    problem::{Checked, Problem, unless_any},
    settings::{Evaluator, Findings, Resolver},
    threads::lock,
};

impl JobPlanner {
    /// The settings that the kernel reads on a component, with the values of a run.
    pub fn common(&self, id: usize) -> Checked<Common> {
        let mut found = Vec::new();
        let common = self.resolve_common(id, &mut Values::new(self, id, Mode::Run), &mut found);
        unless_any(mistakes::problems(found), common)
    }

    /// The settings that a component's pack reads, if they all have their values by now.
    pub fn known_settings(&self, id: usize, mode: Mode) -> Option<Json> {
        let (settings, found) = self.resolve_settings(id, &mut Values::new(self, id, mode));
        settings.filter(|_| found.mistakes.is_empty() && found.unknown.is_empty())
    }

    pub(super) fn resolver<'a>(&'a self, values: &'a mut Values) -> Resolver<'a> {
        Resolver::new(&self.job.file, &self.info, &self.options.secrets, values)
    }

    pub(super) fn resolve_settings(&self, id: usize, values: &mut Values) -> (Option<Json>, Findings) {
        let component = self.job.component(id);
        let is_for_run = values.mode == Mode::Run;
        let mut resolver = self.resolver(values);
        if let Some(descriptor) = component.descriptor().filter(|_| is_for_run) {
            resolver.path_reach = descriptor.reach;
        }
        let settings = resolver.component(component, self.job.graph.main_inputs[id]);
        (settings, resolver.found)
    }

    fn resolve_common(&self, id: usize, values: &mut Values, mistakes: &mut Vec<Mistake>) -> Common {
        let component = self.job.component(id);
        if component.common.table().is_ok_and(|keys| keys.is_empty()) {
            return Common::default();
        }
        let mode = values.mode;
        let mut resolver = self.resolver(values);
        let json = resolver.resolve(&component.common, Common::schema());
        mistakes.extend(mistakes::in_settings(&mut resolver.found, component, mode));
        json.and_then(|json| serde_json::from_value(json).ok()).unwrap_or_default()
    }

    /// Gives nothing if a mistake, or an input whose columns are not known, keeps the pack from being asked.
    pub(super) fn plan_component(
        &self,
        id: usize,
        upstream: &Upstream,
        mode: Mode,
        mistakes: &mut Vec<Mistake>,
    ) -> Option<Arc<Blueprint>> {
        let component = self.job.component(id);
        let inputs = self.input_schemas(id, upstream, mistakes);
        let kind = component.kind.as_ref()?;
        if !self.bind_parameters(id, mode, mistakes) {
            return None;
        }
        let mut values = Values::new(self, id, mode);
        let is_probing = self.probing.is_some();
        if !is_probing
            && let Some(last) = inputs.as_ref().and_then(|inputs| self.still_valid(id, inputs, &mut values))
        {
            return Some(last);
        }

        let earlier_mistakes = mistakes.len();
        let common = self.resolve_common(id, &mut values, mistakes);
        let (settings, mut found) = self.resolve_settings(id, &mut values);
        mistakes.extend(mistakes::in_settings(&mut found, component, mode));
        let (Some(settings), Some(inputs)) = (settings, inputs) else {
            // Types can't be checked without the columns, but syntax can.
            let errors = found.expressions.iter().filter_map(|expression| values.parse(expression).err());
            mistakes.extend(errors.flat_map(Error::into_each).map(|error| component.mistake(error).into()));
            return None;
        };

        let checking =
            mode == Mode::Check && (values.is_incomplete || !(self.options.opens_data || is_probing));
        let request = PlanRequest {
            unknown_settings: found.unknown.iter().filter_map(|keys| keys.first().cloned()).collect(),
            unknown_keys: if is_probing { found.unknown.clone() } else { Vec::new() },
            ..self.request(id, &inputs, &common, checking)
        };
        let kept_settings = if self.options.keeps_settings { settings.clone() } else { Json::Null };
        let mut planned =
            kind.pack(&self.info).plan(kind.name.clone(), settings, request).unwrap_or_else(Planned::failed);
        planned.mistakes.extend(planned.ports.iter().filter_map(|port| check_columns(port).err()));
        let has_all_ports = planned.mistakes.is_empty();
        mistakes.extend(mistakes::from_pack(std::mem::take(&mut planned.mistakes), &found, component, mode));
        if !planned.variables.is_empty() {
            self.job.expressions.declare_row(&component.name, &planned.variables);
        }

        // In a sandbox, where a path leads depends on what the job has written so far.
        let is_reusable = has_all_ports
            && !is_probing
            && self.info.sandbox.is_none()
            && mistakes.len() == earlier_mistakes
            && !values.is_incomplete
            && !planned.single_use;
        let mut secret_names = found.secret_columns;
        if !secret_names.is_empty() {
            // A record that could not be cut into fields holds its secret at no known place.
            secret_names.push(BadRow::RECORD_COLUMN.into());
        }
        let blueprint = Arc::new(Blueprint {
            id,
            secret_columns: columns_named(&secret_names, &planned.ports),
            planned: Arc::new(planned),
            common,
            inputs: inputs.into_iter().cloned().collect(),
            settings: kept_settings,
            templates: found.templates,
            paths: found.paths,
            item_file: None,
            has_all_ports,
            values: values.into_known(),
        });
        *lock(&self.job.last_blueprints[id]) = is_reusable.then(|| blueprint.clone());
        Some(blueprint)
    }

    /// The component's last blueprint, if its inputs and the values of its `{{ }}` are still the same. A reader's
    /// may serve for another file too.
    fn still_valid(&self, id: usize, inputs: &[&Schema], values: &mut Values) -> Option<Arc<Blueprint>> {
        let last = lock(&self.job.last_blueprints[id]).clone()?;
        if !inputs.iter().copied().eq(&last.inputs) {
            return None;
        }
        if values.are_unchanged(&last.values) {
            return Some(last);
        }
        let next = self.with_item_file(&last, values)?;
        *lock(&self.job.last_blueprints[id]) = Some(next.clone());
        Some(next)
    }

    /// The columns of each of a component's inputs, if they are all known.
    pub(super) fn input_schemas<'a>(
        &self,
        id: usize,
        upstream: &'a Upstream,
        mistakes: &mut Vec<Mistake>,
    ) -> Option<Vec<&'a Schema>> {
        let job = &self.job;
        let read = |link: &Link| {
            let schema = input_schema(upstream.get(&link.from)?, link, &job.component(link.from).name);
            let schema = schema
                .map_err(|problem| mistakes.push(problem.in_component(&job.component(id).name).into()))
                .ok()??;
            let unmet = self.check_required_columns(id, link, schema);
            let is_usable = unmet.is_empty();
            mistakes.extend(unmet.into_iter().map(Mistake::from));
            is_usable.then_some(schema)
        };
        // Every input is looked at, so that the mistakes of all are found.
        let inputs: Vec<_> = job.graph.inputs[id].iter().map(read).collect();
        inputs.into_iter().collect::<Option<_>>().filter(|_| !job.graph.unwired[id])
    }
}

/// The columns that `link` brings, if they are known.
fn input_schema<'a>(from: &'a Blueprint, link: &Link, name: &str) -> Result<Option<&'a Schema>, Problem> {
    let ports = &from.planned.ports;
    match ports.iter().find(|port| port.name == link.port) {
        Some(port) => Ok(port.schema.as_ref()),
        None if !from.has_all_ports => Ok(None),
        None if ports.is_empty() => Err(Problem::new(error!("`{name}` gives no rows"), &link.name.at)),
        None => {
            let known = ports.iter().map(|port| format!("{name}.{}", port.name));
            let error = error!("`{name}` has no port named `{}`", link.port);
            Err(Problem::new(error.suggest(&format!("{name}.{}", link.port), known), &link.name.at))
        }
    }
}

fn check_columns(port: &PlannedPort) -> Result<()> {
    let (Some(schema), name) = (&port.schema, &port.name) else { return Ok(()) };
    let mut seen = HashSet::new();
    match schema.names().find(|column| !seen.insert(*column)) {
        Some(repeated) => Err(error!("its port `{name}` would have two columns named `{repeated}`")),
        // The error columns of a reject come on top of those of another port.
        None if schema.len() > Schema::MAX_COLUMNS && name != "reject" => {
            Err(error!("its port `{name}` would have over 10,000 columns"))
        }
        None => Ok(()),
    }
}

/// The columns that have these names, each as the positions of its port and of itself.
pub(super) fn columns_named(names: &[String], ports: &[PlannedPort]) -> Vec<(usize, usize)> {
    let schemas =
        ports.iter().enumerate().filter_map(|(port, planned)| Some((port, planned.schema.as_ref()?)));
    schemas
        .flat_map(|(port, schema)| names.iter().filter_map(move |name| Some((port, schema.position(name)?))))
        .collect()
}
