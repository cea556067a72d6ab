//! Planning one component.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
    sync::Arc,
};

use rowmill_sdk::{
    Error, ErrorKind, Expression, Handle, Result, Run, Schema, error,
    language::{Compiled, CompilerRef, NamesRef, ProgramSource},
    protocol::{Json, PlanInput, PlanRequest, Planned, PlannedPort, Planner, PlannerRef},
};

use super::{Job, Mistake, Mode, values::Values};
use crate::{
    console::secrets,
    job::{Common, Component, document::Node, graph::Link},
    problem::{Checked, Problem},
    run::{Attempt, child},
    settings::{Evaluated, Evaluator, Findings, Resolver},
    threads::lock,
};

/// A planned component.
pub struct Blueprint {
    pub id: usize,
    pub planned: Planned,
    pub common: Common,
    /// The columns that its schema declares secret, each as the positions of its port and of itself.
    pub secret_columns: Vec<(usize, usize)>,
    /// Whether it has no ports besides those that it declared, which a mistake leaves in doubt.
    complete: bool,
    /// What went into the plan.
    values: Vec<(Expression, Evaluated)>,
    pub inputs: Vec<Schema>,
    /// Kept only for a delegate, which may have them planned again elsewhere.
    pub settings: Json,
}

impl Blueprint {
    /// The plan of a command's part, or of a step in a task, which serves once.
    pub fn of_part(id: usize, planned: Planned, common: Common) -> Self {
        let complete = planned.work.is_some();
        Self {
            id,
            planned,
            common,
            secret_columns: Vec::new(),
            complete,
            values: Vec::new(),
            inputs: Vec::new(),
            settings: Json::Null,
        }
    }

    pub fn port(&self, name: &str) -> Option<usize> {
        self.planned.ports.iter().position(|port| port.name == name)
    }

    pub fn reads_context(&self) -> bool {
        self.values.iter().any(|(_, value)| value.reads_context)
    }
}

/// The settings that the kernel reads on a component, for a run.
pub fn common(attempt: &Arc<Attempt>, id: usize) -> Checked<Common> {
    let mut mistakes = Vec::new();
    let common =
        resolve_common(attempt, id, &mut Values::new(attempt, id, Mode::Run), Mode::Run, &mut mistakes);
    crate::problem::unless(mistakes.into_iter().map(|mistake| mistake.problem).collect(), common)
}

/// A component's own settings, if they can all be resolved as things stand.
pub fn resolve_settings(attempt: &Arc<Attempt>, id: usize, mode: Mode) -> Option<Json> {
    let (frame, mut values) = (&attempt.frame, Values::new(attempt, id, mode));
    let mut resolver = Resolver::new(&frame.job.scope.file, &frame.run.info, &mut values);
    let settings = resolver.component(frame.job.component(id), frame.job.graph.main_inputs[id]);
    settings.filter(|_| resolver.found.mistakes.is_empty() && resolver.found.unknown.is_empty())
}

fn resolve_common(
    attempt: &Attempt,
    id: usize,
    values: &mut Values,
    mode: Mode,
    mistakes: &mut Vec<Mistake>,
) -> Common {
    let (frame, component) = (&attempt.frame, attempt.frame.job.component(id));
    if matches!(&component.common.node, Node::Table(table) if table.is_empty()) {
        return Common::default();
    }
    let mut resolver = Resolver::new(&frame.job.scope.file, &frame.run.info, values);
    let json = resolver.resolve(&component.common, Common::schema());
    Sieve { found: &mut resolver.found, component, mode }.keep_own(mistakes);
    json.and_then(|json| serde_json::from_value(json).ok()).unwrap_or_default()
}

pub(super) fn plan(
    attempt: &Arc<Attempt>,
    id: usize,
    upstream: &HashMap<usize, Arc<Blueprint>>,
    mode: Mode,
    mistakes: &mut Vec<Mistake>,
) -> Option<Arc<Blueprint>> {
    let (job, info) = (&attempt.frame.job, &attempt.frame.run.info);
    let component = job.component(id);
    let inputs = input_schemas(job, id, upstream, mistakes);
    let kind = component.kind.as_ref()?;

    let mut values = Values::new(attempt, id, mode);
    let last = lock(&job.last_plans[id]).clone();
    let has_same_inputs =
        |last: &Arc<Blueprint>| inputs.as_ref().is_some_and(|now| now.iter().copied().eq(&last.inputs));
    if let Some(last) = last.filter(has_same_inputs).filter(|last| values.unchanged(&last.values)) {
        return Some(last);
    }

    let earlier_mistakes = mistakes.len();
    let common = resolve_common(attempt, id, &mut values, mode, mistakes);
    let mut resolver = Resolver::new(&job.scope.file, info, &mut values);
    let settings = resolver.component(component, job.graph.main_inputs[id]);
    let mut found = resolver.found;
    let mut sieve = Sieve { found: &mut found, component, mode };
    sieve.keep_own(mistakes);
    let (Some(settings), Some(inputs)) = (settings, inputs) else {
        // Types can't be checked without the columns, but syntax can.
        let errors: Vec<_> =
            sieve.found.expressions.iter().filter_map(|each| values.parse(each).err()).collect();
        mistakes.extend(
            errors.into_iter().flat_map(Error::into_each).map(|error| component.mistake(error).into()),
        );
        return None;
    };

    let checking = mode == Mode::Check && (values.incomplete || !attempt.frame.run.session.checks_with_data);
    let request = PlanRequest {
        unknown_settings: sieve.found.unknown.iter().filter_map(|keys| keys.first().cloned()).collect(),
        ..request(attempt, id, &inputs, &common, checking)
    };
    let kept = if attempt.frame.run.session.delegate.is_some() { settings.clone() } else { Json::Null };
    let mut planned =
        kind.pack(info).plan(kind.name.clone(), settings, request).unwrap_or_else(Planned::failed);
    planned.mistakes.extend(planned.ports.iter().filter_map(|port| check_columns(port).err()));
    let complete = planned.mistakes.is_empty();
    sieve.keep_packs(std::mem::take(&mut planned.mistakes), mistakes);
    if !planned.variables.is_empty() {
        job.scope.declare_row(&component.name, &planned.variables);
    }

    let reusable =
        complete && mistakes.len() == earlier_mistakes && !values.incomplete && !planned.single_use;
    let inputs = inputs.into_iter().cloned().collect();
    let blueprint = Arc::new(Blueprint {
        id,
        secret_columns: columns_named(&found.secret_columns, &planned.ports),
        planned,
        common,
        complete,
        values: values.into_known(),
        inputs,
        settings: kept,
    });
    *lock(&job.last_plans[id]) = reusable.then(|| blueprint.clone());
    Some(blueprint)
}

fn columns_named(names: &[String], ports: &[PlannedPort]) -> Vec<(usize, usize)> {
    let schemas =
        ports.iter().enumerate().filter_map(|(port, planned)| Some((port, planned.schema.as_ref()?)));
    schemas
        .flat_map(|(port, schema)| names.iter().filter_map(move |name| Some((port, schema.position(name)?))))
        .collect()
}

pub fn request(
    attempt: &Arc<Attempt>,
    id: usize,
    inputs: &[&Schema],
    common: &Common,
    checking: bool,
) -> PlanRequest {
    let job = &attempt.frame.job;
    let as_input = |(link, schema): (&Link, &&Schema)| PlanInput {
        component: job.component(link.from).name.clone(),
        port: link.port.clone(),
        schema: (*schema).clone(),
    };
    PlanRequest {
        name: job.component(id).name.clone(),
        label: common.label.clone(),
        job: attempt.frame.run.info.clone(),
        checking,
        unknown_settings: Vec::new(),
        inputs: job.graph.inputs[id].iter().zip(inputs).map(as_input).collect(),
        main_inputs: job.graph.main_inputs[id],
        read_ports: job.graph.read_ports[id].clone(),
        die_on_error: common.die_on_error.unwrap_or(common.max_rejects.is_none()),
        planner: PlannerRef::new(Planning { attempt: attempt.clone(), id }),
        settled: Vec::new(),
    }
}

/// For a delegate's part, with these ports of these components as its inputs.
pub fn request_of_part<'a>(
    attempt: &Arc<Attempt>,
    id: usize,
    inputs: impl Iterator<Item = (&'a str, &'a PlannedPort)>,
    read_ports: Vec<String>,
) -> PlanRequest {
    let as_input = |(component, port): (&str, &PlannedPort)| PlanInput {
        component: component.into(),
        port: port.name.clone(),
        schema: port.schema.clone().unwrap_or_default(),
    };
    let inputs: Vec<_> = inputs.map(as_input).collect();
    PlanRequest {
        main_inputs: inputs.len(),
        inputs,
        read_ports,
        ..request(attempt, id, &[], &Common::default(), false)
    }
}

/// The columns of each of a component's inputs, if they are all known.
pub(super) fn input_schemas<'a>(
    job: &Job,
    id: usize,
    upstream: &'a HashMap<usize, Arc<Blueprint>>,
    mistakes: &mut Vec<Mistake>,
) -> Option<Vec<&'a Schema>> {
    let read = |link: &Link| {
        let schema = input_schema(upstream.get(&link.from)?, link, &job.component(link.from).name);
        schema.map_err(|problem| mistakes.push(problem.in_component(&job.component(id).name).into())).ok()?
    };
    let inputs: Vec<_> = job.graph.inputs[id].iter().map(read).collect();
    inputs.into_iter().collect::<Option<_>>().filter(|_| !job.graph.unwired[id])
}

/// The columns that `link` brings, if they are known.
fn input_schema<'a>(from: &'a Blueprint, link: &Link, name: &str) -> Result<Option<&'a Schema>, Problem> {
    let ports = &from.planned.ports;
    match ports.iter().find(|port| port.name == link.port) {
        Some(port) => Ok(port.schema.as_ref()),
        None if !from.complete => Ok(None),
        None if ports.is_empty() => Err(Problem::new(error!("`{name}` gives no rows"), &link.at)),
        None => {
            let known = ports.iter().map(|port| format!("{name}.{}", port.name));
            let error = error!("`{name}` has no port named `{}`", link.port);
            Err(Problem::new(error.suggest(&format!("{name}.{}", link.port), known), &link.at))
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

/// Tells real mistakes from those that only a stand-in has caused.
struct Sieve<'a> {
    found: &'a mut Findings,
    component: &'a Component,
    mode: Mode,
}

impl Sieve<'_> {
    /// The mistakes that the kernel found in the settings.
    fn keep_own(&mut self, mistakes: &mut Vec<Mistake>) {
        for (keys, problem) in std::mem::take(&mut self.found.mistakes) {
            if self.mode == Mode::Run || !self.found.unknown.contains(&keys) {
                let from_context = self.found.from_context.contains(&keys);
                mistakes.push(Mistake { problem: problem.in_component(&self.component.name), from_context });
            }
        }
    }

    /// The mistakes that the pack found. One that points at no setting may be about any.
    fn keep_packs(&self, errors: Vec<Error>, mistakes: &mut Vec<Mistake>) {
        for error in errors {
            let touches = |settings: &[Vec<String>]| match &error.place {
                _ if error.kind == ErrorKind::Certain => false,
                Some(place) if place.file.is_some() => false,
                Some(place) => settings
                    .iter()
                    .any(|keys| keys.starts_with(&place.setting) || place.setting.starts_with(keys)),
                None => !settings.is_empty(),
            };
            let from_context = touches(&self.found.from_context);
            match self.mode {
                Mode::Check if error.kind == ErrorKind::NeedsData || touches(&self.found.unknown) => {}
                Mode::Check => {
                    mistakes.push(Mistake { problem: self.component.mistake(error), from_context })
                }
                Mode::Run => mistakes.push(self.component.failure(error).into()),
            }
        }
    }
}

struct Planning {
    attempt: Arc<Attempt>,
    id: usize,
}

impl Planner for Planning {
    fn compile(&self, source: ProgramSource) -> Result<Compiled> {
        let frame = &self.attempt.frame;
        frame.job.scope.program(self.id, source, &frame.run.info)
    }

    fn compiler(&self) -> Result<(CompilerRef, NamesRef)> {
        let frame = &self.attempt.frame;
        Ok((frame.job.scope.compiler(&frame.run.info)?, frame.job.scope.names()))
    }

    fn check_job(&self, path: PathBuf) -> Result<()> {
        child::check(&self.attempt, &path)
    }

    fn service(&self, name: String) -> Result<Option<Handle>> {
        self.attempt.service(self.id, &name)
    }

    fn run(&self) -> Result<Run> {
        Ok(self.attempt.handle(self.id))
    }

    fn hide(&self, secret: String) -> Result<()> {
        secrets::hide(&secret);
        Ok(())
    }
}
