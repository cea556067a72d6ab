//! Turning a subjob's blueprints into a flow.

use std::sync::Arc;

use rowmill_sdk::{language::HistoryRef, protocol::PlannedPort};

use super::{ActiveComponent, Attempt, Drive, Frame, groups::Group};
use crate::{
    flow::{self, Environment, Exchange, PortRows, Rewiring, Wire},
    plan::Blueprint,
    problem::Problem,
};

/// Where rows enter or leave a subjob besides its components.
pub enum Detour {
    None,
    /// These rows stand in for those of a source, which then doesn't run.
    Given(ComponentRows),
    /// The rows of this port are kept here too.
    Tap(ComponentRows),
    /// The subjob runs for all these items of a loop.
    Joint(Arc<Group>),
}

/// Rows that belong to a port of a component.
#[derive(Clone)]
pub struct ComponentRows {
    pub component: usize,
    pub port: String,
    pub rows: Arc<Exchange>,
}

impl ComponentRows {
    pub fn empty(frame: &Frame, component: usize, port: &str) -> Self {
        Self { component, port: port.into(), rows: Arc::new(Exchange::new(&frame.session().memory, 1)) }
    }

    fn among(&self, plans: &[Arc<Blueprint>]) -> Option<PortRows> {
        let node = plans.iter().position(|plan| plan.id == self.component)?;
        Some(PortRows { node, port: plans[node].port(&self.port)?, rows: self.rows.clone() })
    }
}

/// Moves the rows of planned components, each of which comes after all that it reads.
pub fn move_rows(attempt: &Arc<Attempt>, plans: &[Arc<Blueprint>], detour: &Detour) -> Result<(), Problem> {
    let rewiring = match (detour, &attempt.frame.session().drive) {
        (Detour::None, Drive::Delegate(mover)) => return mover.move_rows(attempt, plans),
        (Detour::Joint(group), _) => return group.move_rows(attempt, plans),
        (Detour::None, _) => None,
        (Detour::Given(rows), _) => rows.among(plans).map(Rewiring::Given),
        (Detour::Tap(rows), _) => rows.among(plans).map(Rewiring::Tap),
    };
    let rewiring = rewiring.unwrap_or_default();
    let wires = wires(attempt, plans);
    let components = activate_wired(attempt, plans, &wires, &rewiring);
    let nodes: Vec<_> = components.iter().map(|component| component.node.clone()).collect();
    let outcome = flow::run(&attempt.environment(), &nodes, &wires, &rewiring);
    let outcome = outcome.map_err(|problem| attempt.with_taken_rows(problem, plans, &nodes));
    for (position, component) in components.iter().enumerate() {
        // A source whose rows were given has been counted where it gave them.
        if !matches!(&rewiring, Rewiring::Given(given) if given.node == position) {
            component.conclude(outcome.is_ok());
        }
    }
    outcome
}

/// Moves the rows of a group of a loop's items, and gives the components, which have yet to be concluded.
pub fn move_group(
    attempt: &Arc<Attempt>,
    plans: &[Arc<Blueprint>],
    history: Option<HistoryRef>,
) -> Result<Vec<ActiveComponent>, Problem> {
    let components = activate(attempt, plans);
    let nodes: Vec<_> = components.iter().map(|component| component.node.clone()).collect();
    let environment = Environment { history, ..attempt.environment() };
    flow::run(&environment, &nodes, &wires(attempt, plans), &Rewiring::None).map(|()| components)
}

/// Makes planned components ready for a flow, though none starts yet.
pub fn activate(attempt: &Arc<Attempt>, plans: &[Arc<Blueprint>]) -> Vec<ActiveComponent> {
    activate_wired(attempt, plans, &wires(attempt, plans), &Rewiring::None)
}

fn activate_wired(
    attempt: &Arc<Attempt>,
    plans: &[Arc<Blueprint>],
    wires: &[Wire],
    rewiring: &Rewiring,
) -> Vec<ActiveComponent> {
    let mut wanted = wanted_from_outside(plans, attempt.frame.session().keeps_account);
    if let Rewiring::Tap(tap) = rewiring {
        wanted[tap.node][tap.port].fill(true);
    }
    want_upwards(&mut wanted, plans, wires);
    let favours_bulk = plans.iter().any(|plan| plan.planned.effects.bulk);
    plans
        .iter()
        .zip(wanted)
        .map(|(plan, wanted)| ActiveComponent::new(attempt, plan.clone(), wanted, favours_bulk))
        .collect()
}

/// The job's links among `plans`, in the order of their readers. A reloaded lookup comes from outside them.
fn wires(attempt: &Attempt, plans: &[Arc<Blueprint>]) -> Vec<Wire> {
    let mut wires = Vec::new();
    for (to, plan) in plans.iter().enumerate() {
        for (input, link) in attempt.frame.job.graph.inputs[plan.id].iter().enumerate() {
            if let Some(from) = plans[..to].iter().rposition(|plan| plan.id == link.from)
                && let Some(port) = plans[from].port(&link.port)
            {
                wires.push(Wire { from, port, to, input });
            }
        }
    }
    wires
}

/// For each component, each of its ports and each column there, whether anything reads the column.
type Wanted = Vec<Vec<Vec<bool>>>;

/// The columns that the kernel reads itself: the secret ones, to hide their values, or for a report `all`.
fn wanted_from_outside(plans: &[Arc<Blueprint>], all: bool) -> Wanted {
    let of_port = |port: &PlannedPort| vec![all; port.schema.as_ref().map_or(0, |schema| schema.len())];
    let of_plan = |plan: &Arc<Blueprint>| {
        let mut ports: Vec<_> = plan.planned.ports.iter().map(of_port).collect();
        plan.secret_columns.iter().for_each(|&(port, column)| ports[port][column] = true);
        ports
    };
    plans.iter().map(of_plan).collect()
}

/// Adds the columns that steps read, working from the end of the subjob upwards.
fn want_upwards(wanted: &mut Wanted, plans: &[Arc<Blueprint>], wires: &[Wire]) {
    // The wires that leave a node come after those that reach it.
    for wire in wires.iter().rev() {
        let reader = &plans[wire.to].planned;
        let Some(read) = reader.reads_only.get(&wire.input) else {
            wanted[wire.from][wire.port].fill(true);
            continue;
        };
        let carried = reader.carried.iter().filter(|carried| {
            wire.input == 0
                && wanted[wire.to].get(carried.port).and_then(|port| port.get(carried.to)) == Some(&true)
        });
        let needed: Vec<usize> = carried.map(|carried| carried.from).chain(read.iter().copied()).collect();
        for column in needed {
            if let Some(is_wanted) = wanted[wire.from][wire.port].get_mut(column) {
                *is_wanted = true;
            }
        }
    }
}
