//! Leaving a subjob's rows to a pack's command, which may run some of its steps in other processes.
//!
//! Such a process [resumes](snapshot) the steps from a snapshot, and sends back a [report](report).

mod report;
mod snapshot;

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use indexmap::IndexMap;
use rowmill_sdk::{
    Effects, Error, Result, Run, Value, Variable, error,
    protocol::{Json, Planned, PlannedPort},
    spread::Role,
    workbench::{DelegateRef, Engine, Engines, Export, Feed, Member, Outlet, Part, Step, Steps},
};
pub use snapshot::resume;

use crate::{
    flow::{self, Link, Node},
    plan::{self, Blueprint},
    problem::Problem,
    run::{Attempt, Frame},
    threads::lock,
};

/// One try of a subjob, or in a task, some of its steps.
struct Subjob {
    attempt: Arc<Attempt>,
    nodes: IndexMap<String, Arc<Node>>,
    /// The steps that have been in a flow here, by their positions.
    ran_here: Mutex<BTreeSet<usize>>,
    /// Those that tasks have reported on.
    ran_elsewhere: Mutex<BTreeSet<usize>>,
    /// The first failure, whose component and place would not survive the way through the delegate.
    failure: Mutex<Option<Problem>>,
}

/// Has `delegate` move the rows of planned components, each of which comes after all that it reads.
pub fn run(delegate: &DelegateRef, attempt: &Arc<Attempt>, plans: &[Arc<Blueprint>]) -> Result<(), Problem> {
    let subjob = Subjob::planned(attempt, plans);
    let outcome = delegate.run(subjob.steps(), Engine::sharing(subjob.clone()));
    let failure = lock(&subjob.failure).take();
    let outcome = outcome.map_err(|error| failure.unwrap_or_else(|| error.into()));
    subjob.count_inputs();
    subjob.nodes.values().for_each(|node| node.conclude(outcome.is_ok()));
    outcome
}

/// Shows `delegate` each subjob of a job that has been checked.
pub fn preview(delegate: &DelegateRef, frame: &Frame) -> Result<()> {
    let attempt = Attempt::new(frame.clone());
    for components in frame.job.graph.subjobs.iter().map(|subjob| &subjob.components) {
        let subjob = Subjob::planned(&attempt, &plan::foreseen(&attempt, components));
        let names = components.iter().map(|&id| frame.job.component(id).name.clone());
        let unplanned = names.filter(|name| !subjob.nodes.contains_key(name)).collect();
        delegate.preview(subjob.steps(), unplanned, Engine::sharing(subjob.clone()))?;
    }
    Ok(())
}

impl Subjob {
    fn new(attempt: &Arc<Attempt>, nodes: Vec<Arc<Node>>) -> Arc<Self> {
        let nodes = nodes.into_iter().map(|node| (node.name().to_owned(), node)).collect();
        let (ran_here, ran_elsewhere, failure) = Default::default();
        Arc::new(Self { attempt: attempt.clone(), nodes, ran_here, ran_elsewhere, failure })
    }

    fn planned(attempt: &Arc<Attempt>, plans: &[Arc<Blueprint>]) -> Arc<Self> {
        Self::new(attempt, flow::nodes(attempt, plans, &flow::links(attempt, plans), &[]))
    }

    fn node(&self, name: &str) -> Result<(usize, &Arc<Node>)> {
        let found = self.nodes.get_full(name).map(|(position, _, node)| (position, node));
        found.ok_or_else(|| error!("the subjob has no step named `{name}`"))
    }

    fn steps(&self) -> Steps {
        self.nodes.iter().map(|(name, node)| (name.clone(), self.step(node))).collect()
    }

    fn step(&self, node: &Node) -> Step {
        let (job, planned) = (&self.attempt.frame.job, &node.plan.planned);
        let feed = |link: &crate::job::graph::Link| {
            (!link.reloaded)
                .then(|| Feed { from: job.component(link.from).name.clone(), port: link.port.clone() })
        };
        let outlet = |(port, wanted): (&PlannedPort, &Vec<bool>)| {
            (
                port.name.clone(),
                Outlet { schema: port.schema.clone().unwrap_or_default(), wanted: wanted.clone() },
            )
        };
        let (kind, mut step) = (job.component(node.plan.id).kind.as_deref(), Step::default());
        step.kind = kind.map(|kind| kind.name.clone()).unwrap_or_default();
        step.inputs = job.graph.inputs[node.plan.id].iter().map(feed).collect();
        step.ports = planned.ports.iter().zip(&node.host.wanted).map(outlet).collect();
        step.reach = planned.reach.or(kind.map(|kind| kind.descriptor.reach)).unwrap_or_default();
        (step.main_inputs, step.iterates) = (node.main_inputs(), node.iterates());
        (step.effects, step.spread) = (planned.effects.clone(), planned.spread.clone());
        step.effects.local |= !self.can_travel(&planned.effects);
        step
    }

    /// Whether a snapshot can hold all that a step reads.
    fn can_travel(&self, effects: &Effects) -> bool {
        let is_variable = |name: &str| ["context.", "global."].iter().any(|start| name.starts_with(start));
        effects.reads.iter().all(|name| name == Effects::CLOCK || is_variable(name))
            && !self.globals_read(effects).any(|(_, value)| matches!(value, Value::Handle(_)))
    }

    fn globals_read(&self, effects: &Effects) -> impl Iterator<Item = (String, Value)> {
        let globals = &self.attempt.frame.globals;
        let keys = if effects.reads.is_empty() { Vec::new() } else { globals.keys() };
        let read = keys.into_iter().filter(|key| effects.may_read(&Variable::Global(key.clone()).effect()));
        read.map(|key| (key.clone(), globals.get(&key)))
    }

    fn fail(&self, problem: Problem) -> Error {
        lock(&self.failure).get_or_insert(problem).clone().into_error()
    }

    fn wire(&self, members: &IndexMap<String, Member>) -> Result<(Vec<Arc<Node>>, Vec<Link>)> {
        let (mut nodes, mut links) = (Vec::<Arc<Node>>::new(), Vec::new());
        for (to, (name, member)) in members.iter().enumerate() {
            let first = links.len();
            for (input, feed) in member.inputs.iter().enumerate() {
                let Some(Feed { from, port }) = feed else { continue };
                let found = members
                    .get_index_of(from)
                    .and_then(|from| Some((from, nodes.get(from)?.plan.port(port)?)));
                let (from, port) = found.ok_or_else(|| error!("`{name}` comes before `{from}.{port}`"))?;
                links.push(Link { from, port, to, input });
            }
            let (position, node) = self.node(&member.step)?;
            let Some(part) = &member.part else {
                lock(&self.ran_here).insert(position);
                nodes.push(node.clone());
                continue;
            };
            let feeds = members.values().flat_map(|reader| reader.inputs.iter().flatten());
            let read = feeds.filter(|feed| feed.from == *name).map(|feed| feed.port.clone()).collect();
            let inputs: Vec<_> = links[first..].iter().map(|link| (&*nodes[link.from], link.port)).collect();
            nodes.push(self.part(node.plan.id, part, &inputs, read)?);
        }
        Ok((nodes, links))
    }

    /// The node of a part that takes these inputs, each as its node and its port.
    fn part(
        &self,
        id: usize,
        part: &Part,
        inputs: &[(&Node, usize)],
        read: Vec<String>,
    ) -> Result<Arc<Node>> {
        let inputs = inputs.iter().map(|(node, port)| (node.name(), &node.plan.planned.ports[*port]));
        let planned: Planned =
            part.plan(plan::request_of_part(&self.attempt, id, inputs, read), IndexMap::new())?;
        Error::all(planned.mistakes.clone())?;
        Ok(Arc::new(Node::of_part(&self.attempt, Blueprint::of_part(id, planned, Default::default()))))
    }
}

impl Engines for Subjob {
    fn run_of(&self, step: String) -> Result<Run> {
        Ok(Run::sharing(self.node(&step)?.1.host.clone()))
    }

    fn assign(&self, step: String, role: Role) -> Result<()> {
        *lock(&self.node(&step)?.1.host.role) = role;
        Ok(())
    }

    fn flow(&self, members: IndexMap<String, Member>) -> Result<()> {
        let wired = self.wire(&members).map_err(Problem::from);
        wired
            .and_then(|(nodes, links)| flow::join(&self.attempt, nodes, &links))
            .map_err(|problem| self.fail(problem))
    }

    fn export(&self, steps: Vec<String>) -> Result<Export> {
        snapshot::export(self, &steps)
    }

    fn report(&self) -> Result<Json> {
        Ok(serde_json::to_value(self.own_report())?)
    }

    fn absorb(&self, reports: Vec<Json>) -> Result<()> {
        let reports = reports.into_iter().map(serde_json::from_value).collect::<Result<_, _>>()?;
        self.take_in(reports).map_err(|problem| self.fail(problem))
    }
}
