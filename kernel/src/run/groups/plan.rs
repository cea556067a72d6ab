//! Deciding whether anything in a loop could tell that its items run in groups.

use std::{collections::HashMap, sync::Arc};

use rowmill_sdk::{
    Effects, Reach, Variable,
    language::{ChainRef, ChainSource, ChainedStep, Recipe},
};

use super::{JOB_SCOPE, source::GroupSource};
use crate::{
    flow::{Exchange, only_reads_variables_of},
    job::When,
    plan::Blueprint,
    run::{Drive, Frame},
};

/// How a loop runs a group of items.
pub struct Grouping {
    /// The subjobs of one item, in the order in which they run.
    pub parts: Vec<Part>,
    /// The code of all their sources and actions.
    pub head: ChainRef,
    /// The columns of the items that `head` takes.
    pub columns: Vec<usize>,
    /// What all the subjobs read and write.
    pub effects: Effects,
}

/// One subjob of a loop.
pub struct Part {
    /// The blueprints of its source or action, and then of the steps that its rows go through.
    pub plans: Vec<Arc<Blueprint>>,
    pub source: GroupSource,
    /// Where its rows wait for the end of the loop, if only its source runs for each item.
    pub gathered: Option<Arc<Exchange>>,
    /// What the steps after the source read and write.
    flow_effects: Effects,
}

impl Part {
    pub fn has_flow(&self) -> bool {
        self.plans.len() > 1
    }
}

/// The components that run for each item, as one subjob of a loop or as its gathering source.
pub struct Body {
    pub components: Vec<usize>,
    pub gathered: Option<Arc<Exchange>>,
}

/// Adds `subjob` and those that its success triggers. Gives nothing if only a run can tell which those are.
pub fn add_with_triggered(frame: &Frame, subjob: usize, bodies: &mut Vec<Body>) -> Option<()> {
    let subjob = &frame.job.graph.subjobs[subjob];
    let is_repeated = bodies.iter().any(|body| body.components == subjob.components);
    let is_plain = |when| !matches!(when, When::EachItem | When::Reloaded | When::AllOk);
    if is_repeated || !subjob.fires.iter().all(|firing| firing.condition.is_none() && is_plain(firing.when)) {
        return None;
    }
    bodies.push(Body { components: subjob.components.clone(), gathered: None });
    for when in [When::ComponentOk, When::SubjobOk] {
        for firing in subjob.fires.iter().filter(|firing| firing.when == when) {
            add_with_triggered(frame, firing.target, bodies)?;
        }
    }
    Some(())
}

/// Whether groups are out of the question, whatever the loop's subjobs do.
pub fn is_barred(frame: &Frame) -> bool {
    let mut looped =
        frame.job.graph.subjobs.iter().filter(|subjob| subjob.in_loop).flat_map(|subjob| &subjob.components);
    // A composite's parameters get their values as each of its subjobs starts, and its variables are copied.
    let has_composite =
        looped.clone().chain(&frame.iterator).any(|&id| frame.job.component(id).scope() != JOB_SCOPE);
    let primes =
        looped.any(|&id| frame.job.component(id).descriptor().is_some_and(|descriptor| descriptor.primes));
    // Another thread would see the variables of a group that is then undone.
    let mut outwards = frame.outer.iter().flat_map(|outer| outer.outwards());
    let is_parallel = outwards.any(|outer| outer.frame.globals.is_layer() || outer.frame.places.is_some());
    has_composite || primes || is_parallel || !matches!(frame.session().drive, Drive::Run)
}

impl Grouping {
    /// `plans` are those of an item that has just succeeded, and `variables` are what each item sets.
    pub fn plan(
        frame: &Frame,
        bodies: &[Body],
        plans: &HashMap<usize, Arc<Blueprint>>,
        variables: &[(Variable, usize)],
    ) -> Option<Self> {
        let parts: Vec<Part> =
            bodies.iter().map(|body| plan_part(frame, body, plans)).collect::<Option<_>>()?;
        let mut effects = Effects::default();
        for part in &parts {
            effects.merge(&part.source.effects);
            effects.merge(&part.flow_effects);
        }
        let mut item = Effects::default();
        item.writes.extend(variables.iter().map(|(variable, _)| variable.effect()));
        let has_flows = parts.iter().any(Part::has_flow);
        if effects.irreversible
            || effects.ordered
            || !parts.iter().all(|part| keeps_settings(frame, part, &effects, &item))
            || (has_flows && !(can_be_undone(frame, &parts, &effects) && flows_are_apart(&parts, &item)))
        {
            return None;
        }

        let is_used = |variable: &Variable| {
            effects.may_read(&variable.effect()) || effects.may_write(&variable.effect())
        };
        let (used, columns): (Vec<_>, Vec<_>) =
            variables.iter().filter(|(variable, _)| is_used(variable)).cloned().unzip();
        let step = |part: &Part| ChainedStep {
            name: frame.job.component(part.plans[0].id).name.clone(),
            recipe: Recipe::clone(&part.source.recipe),
            input: None,
        };
        let source = ChainSource {
            steps: parts.iter().map(step).collect(),
            variables: used.into_iter().zip(0..).collect(),
            keeps_history: has_flows,
        };
        let head = frame.link(source, &effects).ok()??;
        Some(Self { parts, head, columns, effects })
    }

    pub fn gathers(&self) -> bool {
        self.parts.iter().any(|part| part.gathered.is_some())
    }

    pub fn sets_variables(&self) -> bool {
        self.effects.may_write("global.*") || self.effects.may_write("context.*")
    }

    pub fn has_flows(&self) -> bool {
        self.parts.iter().any(Part::has_flow)
    }
}

/// Whether nothing counts or watches a component's runs one by one.
pub fn is_plain(plan: &Blueprint) -> bool {
    !plan.common.stats
        && plan.common.max_rejects.is_none()
        && !plan.planned.single_use
        && plan.secret_columns.is_empty()
}

fn plan_part(frame: &Frame, body: &Body, plans: &HashMap<usize, Arc<Blueprint>>) -> Option<Part> {
    let graph = &frame.job.graph;
    let plans: Vec<_> = body.components.iter().map(|id| plans.get(id).cloned()).collect::<Option<_>>()?;
    let (first, steps) = plans.split_first()?;
    let descriptor = frame.job.component(first.id).descriptor()?;
    let source = GroupSource::plan(frame, first)?;
    // Bad rows of the source have no way to its `reject` port here.
    let is_read = !graph.read_ports[first.id].is_empty();
    let is_alone =
        descriptor.reach == Reach::Nothing && graph.read_ports[first.id].iter().all(|port| port == "main");
    if !plans.iter().all(|plan| is_plain(plan))
        || !is_alone
        || is_read != source.has_rows()
        || descriptor.gathers != body.gathered.is_some()
        || !steps.iter().all(|step| step.planned.row_wise && graph.inputs[step.id].len() == 1)
    {
        return None;
    }
    let mut flow_effects = Effects::default();
    steps.iter().for_each(|step| flow_effects.merge(&step.planned.effects));
    // Two steps that print would do so batch by batch, and not item by item.
    let printers = steps.iter().filter(|step| step.planned.effects.prints).count();
    (printers < 2).then(|| Part { source, gathered: body.gathered.clone(), flow_effects, plans })
}

/// Whether each `{{ }}`, other than those of the source's rows, gives the same for every item.
fn keeps_settings(frame: &Frame, part: &Part, of_loop: &Effects, item: &Effects) -> bool {
    let expressions = part.plans.iter().flat_map(|plan| {
        let is_of_rows = |expression| plan.id == part.plans[0].id && part.source.evaluates(expression);
        plan.expressions().filter(move |expression| !is_of_rows(expression))
    });
    let mut compiled =
        expressions.map(|expression| frame.job.expressions.scalar(JOB_SCOPE, expression, &frame.run.info));
    let is_steady = |name: &String| !of_loop.may_write(name) && is_steady(frame, name, item);
    compiled.all(|compiled| {
        compiled.is_ok_and(|compiled| {
            !compiled.effects.needs_order() && compiled.effects.reads.iter().all(is_steady)
        })
    })
}

/// Whether `name` stays the same from item to item, unless the loop's code writes it.
pub fn is_steady(frame: &Frame, name: &str, item: &Effects) -> bool {
    // A component's variables change as the loop runs, and so may anything else in `globalMap`.
    let of_component = |owner: &String| name.starts_with(&Variable::of(owner, "").effect());
    let looped =
        frame.job.graph.subjobs.iter().filter(|subjob| subjob.in_loop).flat_map(|subjob| &subjob.components);
    let may_change = item.may_write(name) || name == Effects::CLOCK || name == "files";
    !may_change && !looped.map(|&id| &frame.job.component(id).name).any(of_component)
}

/// Whether a group that has gone wrong can leave no trace, and nothing reads what differs for a group.
fn can_be_undone(frame: &Frame, parts: &[Part], effects: &Effects) -> bool {
    let counts = parts.iter().filter(|part| part.has_flow()).flat_map(|part| &part.plans);
    let mut counts =
        counts.flat_map(|plan| super::variables_of(frame, plan.id)).map(|variable| variable.effect());
    let has_unknown_key =
        effects.writes.iter().any(|name| name.ends_with('*') && !name.starts_with("sequence."));
    // Rows reach a file only when the group commits.
    !effects.opaque
        && !has_unknown_key
        && !effects.may_read("files")
        && !counts.any(|name| effects.may_read(&name))
}

/// Whether it makes no difference that all the sources run first, and then one flow after another.
fn flows_are_apart(parts: &[Part], item: &Effects) -> bool {
    let claims = |part: &Part| {
        let claims = part.plans.iter().flat_map(|plan| &plan.planned.claims);
        claims.map(|claim| claim.resource.clone()).collect::<Vec<_>>()
    };
    parts.iter().enumerate().filter(|(_, part)| part.has_flow()).all(|(position, part)| {
        let flow = &part.flow_effects;
        let (earlier, later) = parts.split_at(position + 1);
        let mut ahead = earlier.iter().map(|earlier| &earlier.source.effects).chain([item]);
        let is_apart = |other: &Part| {
            let both_print = flow.prints && other.flow_effects.prints;
            let shares_file = claims(other).iter().any(|claim| claims(part).contains(claim));
            !both_print
                && !shares_file
                && !flow.conflicts_with(&other.source.effects)
                && !flow.conflicts_with(&other.flow_effects)
        };
        ahead.all(|writer| only_reads_variables_of(flow, writer)) && later.iter().all(is_apart)
    })
}
