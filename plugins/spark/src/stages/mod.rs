//! Cutting a subjob into stages.
//!
//! Rows keep their order throughout: the tasks of a stage hold one stretch of them after another. Only a step
//! that needs equal keys together breaks that. It has a stage to itself, its rows carry serial numbers, and a
//! second shuffle puts what it sends back in order.

mod explain;
mod place;

pub use explain::explain;
pub use place::place;
use rowmill_sdk::prelude::*;
use rowmill_sdk_host::workbench::{Outlet, Upstream};
use serde::{Deserialize, Serialize};

#[derive(Default)]
pub struct Stages {
    pub stages: Vec<Stage>,
    pub channels: Vec<Channel>,
    /// Where each step runs.
    pub places: IndexMap<String, Place>,
    /// Why a step runs on the driver, unless that is only because its input does.
    pub reasons: IndexMap<String, String>,
    /// The bytes that the stages' sources read.
    pub input_bytes: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Place {
    Driver,
    Stage(usize),
}

/// Steps that rows pass through in one task.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stage {
    pub start: Start,
    /// Each after those that it reads.
    pub steps: Vec<String>,
}

/// How a stage's rows come to it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Start {
    /// Its first step reads a share of this many bytes, if that is known yet.
    Source(Option<u64>),
    /// Its only step gets all rows of some keys.
    Keys,
    /// Its first step sorts a range of keys.
    Ranges,
    /// What the step with this name has sent is put back in order.
    Order(String),
    /// They are passed on as they are, to a step that must wait for something else.
    Handover,
}

/// The rows of a port, on their way to another process.
#[derive(Clone, Serialize, Deserialize)]
pub struct Channel {
    pub feed: Upstream,
    pub columns: Outlet,
    pub from: Place,
    pub to: Place,
    pub route: Route,
    /// The step and the input that they are for, unless any step there may read them.
    pub reader: Option<(String, usize)>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Route {
    /// To the partition of its key's hash. In a join, this names the lookup's input.
    Hash { lookup: Option<usize> },
    /// To the partition of its key's range.
    Range,
    /// To the partition of its serial number.
    Serial,
    /// A task's rows stay together, as the input `nth` of `inputs` that follow one another.
    Together { nth: usize, inputs: usize },
    /// To every task.
    Broadcast,
}

/// One member of the driver's own flow.
#[derive(Clone, PartialEq)]
pub enum Unit {
    Step(String),
    Stage(usize),
}

impl Stages {
    pub fn channels(&self, keep: impl Fn(&Channel) -> bool) -> impl Iterator<Item = (usize, &Channel)> {
        self.channels.iter().enumerate().filter(move |(_, channel)| keep(channel))
    }

    fn unit_of(&self, step: &str) -> Unit {
        match self.places[step] {
            Place::Driver => Unit::Step(step.into()),
            Place::Stage(stage) => Unit::Stage(stage),
        }
    }

    /// What must be done before `unit`, given where each step's inputs come from.
    fn needs(&self, unit: &Unit, feeds: &impl Fn(&str) -> Vec<Upstream>) -> Vec<Unit> {
        match unit {
            Unit::Step(name) => feeds(name).iter().map(|feed| self.unit_of(&feed.from)).collect(),
            Unit::Stage(stage) => {
                let inlets = self.channels(|channel| channel.to == Place::Stage(*stage));
                let sender = |(_, channel): (usize, &Channel)| match channel.from {
                    Place::Stage(stage) => Unit::Stage(stage),
                    Place::Driver => self.unit_of(&channel.feed.from),
                };
                inlets.map(sender).collect()
            }
        }
    }

    /// Adds `unit` to `order`, after all that it needs.
    fn visit(&self, unit: Unit, feeds: &impl Fn(&str) -> Vec<Upstream>, order: &mut Vec<Unit>) {
        if !order.contains(&unit) {
            self.needs(&unit, feeds).into_iter().for_each(|earlier| self.visit(earlier, feeds, order));
            order.push(unit);
        }
    }

    /// The stages and the driver's steps, each after all that it needs.
    pub fn in_order(&self, steps: &rowmill_sdk_host::workbench::PlannedSteps) -> Vec<Unit> {
        let mut order = Vec::new();
        steps.keys().for_each(|name| self.visit(self.unit_of(name), &feeds_of(steps), &mut order));
        order
    }
}

fn feeds_of(steps: &rowmill_sdk_host::workbench::PlannedSteps) -> impl Fn(&str) -> Vec<Upstream> {
    |name| steps[name].inputs.iter().flatten().cloned().collect()
}

impl Channel {
    /// Only the columns that some step reads.
    pub fn narrow(&self, rows: &Batch) -> Batch {
        rows.select(&Vec::from_iter((0..rows.columns().len()).filter(|&column| self.columns.wanted[column])))
    }

    /// The reverse of [`Channel::narrow`].
    pub fn widen(&self, rows: &Batch) -> Result<Batch> {
        let mut sent = rows.columns().iter().cloned();
        let column = |(field, &is_wanted): (&Field, &bool)| {
            is_wanted.then(|| sent.next()).flatten().unwrap_or_else(|| Column::nulls(field.kind, rows.len()))
        };
        rows.with_columns(self.columns.schema.iter().zip(&self.columns.wanted).map(column).collect())
    }
}
