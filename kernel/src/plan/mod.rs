//! Planning: a subjob's settings are resolved and its packs say what they will do.
//!
//! A subjob is planned when it starts, since a header or a query may decide its columns. [`check`]
//! is the same planner with some things unknown.

pub mod check;
mod component;
mod rehearsal;
mod scope;
mod values;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock},
};

pub use component::{Blueprint, common, request, request_of_part, resolve_settings};
use rowmill_sdk::{
    error,
    protocol::{Claim, Planned},
};
pub use scope::Scope;

use crate::{
    job::{Component, graph::Graph},
    problem::{Checked, Problem, unless},
    run::Attempt,
    threads::lock,
};

/// A job with its components wired, and what is kept from one run of it to the next.
pub struct Job {
    pub scope: Arc<Scope>,
    pub graph: Graph,
    /// Each component's last plan, which serves again while its values and inputs stay the same.
    last_plans: Vec<Mutex<Option<Arc<Blueprint>>>>,
    /// What each component last declared, if the session keeps an account.
    pub sketches: Vec<Mutex<Planned>>,
    pub checked: OnceLock<Checked<check::Summary>>,
}

impl Job {
    pub fn new(scope: Arc<Scope>, enabled: &[bool]) -> Self {
        let graph = Graph::new(&scope.file, enabled);
        Self {
            scope,
            graph,
            last_plans: enabled.iter().map(|_| Mutex::default()).collect(),
            sketches: enabled.iter().map(|_| Mutex::default()).collect(),
            checked: OnceLock::new(),
        }
    }

    pub fn component(&self, id: usize) -> &Component {
        &self.scope.file.components[id]
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Check,
    Run,
}

/// A mistake that planning found.
pub struct Mistake {
    pub problem: Problem,
    /// Whether another context value might mend it.
    pub from_context: bool,
}

impl From<Problem> for Mistake {
    fn from(problem: Problem) -> Self {
        Self { problem, from_context: false }
    }
}

/// Plans `components`, each of which comes after all that it reads, for a run.
pub fn for_run(attempt: &Arc<Attempt>, components: &[usize]) -> Checked<Vec<Arc<Blueprint>>> {
    let mut mistakes = Vec::new();
    let plans = plan_all(attempt, components, Mode::Run, &mut mistakes);
    let job = &attempt.frame.job;
    if mistakes.is_empty() {
        let is_ready = |id: &&usize| plans.iter().any(|plan| plan.id == **id && plan.planned.work.is_some());
        let unplanned =
            (plans.len() < components.len()).then(|| components.iter().find(|id| !is_ready(id))).flatten();
        let problem = |&id| {
            job.component(id).mistake(
                error!("the columns of its input are not known").help("give what feeds it a `schema`"),
            )
        };
        mistakes.extend(unplanned.map(problem).map(Mistake::from));
    }
    unless(mistakes.into_iter().map(|mistake| mistake.problem).collect(), plans)
}

/// Those of `components` that `check` can plan as a run would, with all that they read.
pub fn foreseen(attempt: &Arc<Attempt>, components: &[usize]) -> Vec<Arc<Blueprint>> {
    let mut ready = Vec::<Arc<Blueprint>>::new();
    for plan in plan_all(attempt, components, Mode::Check, &mut Vec::new()) {
        let mut inputs = attempt.frame.job.graph.inputs[plan.id].iter().filter(|link| !link.reloaded);
        if plan.planned.work.is_some() && inputs.all(|link| ready.iter().any(|from| from.id == link.from)) {
            ready.push(plan);
        }
    }
    ready
}

/// The plans of those of `components` that can be planned.
fn plan_all(
    attempt: &Arc<Attempt>,
    components: &[usize],
    mode: Mode,
    mistakes: &mut Vec<Mistake>,
) -> Vec<Arc<Blueprint>> {
    let (job, session) = (&attempt.frame.job, &attempt.frame.run.session);
    let mut by_id = HashMap::new();
    let mut plans = Vec::new();
    let mut claimed = HashMap::new();
    for &id in components {
        // What feeds a reloaded lookup has no values yet, but its columns are needed now.
        for link in job.graph.inputs[id].iter().filter(|link| link.reloaded && job.graph.mistakes.is_empty())
        {
            let feeding =
                plan_all(attempt, job.graph.subjob_holding(link.from), Mode::Check, &mut Vec::new());
            by_id.extend(feeding.into_iter().map(|plan| (plan.id, plan)));
        }
        let plan = match &session.rehearsal {
            Some(rehearsal) => rehearsal::plan(rehearsal, attempt, id, &by_id, mode, mistakes),
            None => component::plan(attempt, id, &by_id, mode, mistakes),
        };
        let Some(plan) = plan else { continue };
        if session.keeps_account {
            *lock(&job.sketches[id]) = Planned { work: None, ..plan.planned.clone() };
        }
        for Claim { resource, .. } in plan.planned.claims.iter().filter(|claim| claim.sole) {
            if let Some(other) = claimed.insert(resource.clone(), id) {
                let error =
                    error!("`{}` writes {resource} too, in the same subjob", job.component(other).name);
                let problem = job.component(id).mistake(error.help("give each its own file"));
                mistakes.push(Mistake { problem, from_context: plan.reads_context() });
            }
        }
        by_id.insert(id, plan.clone());
        plans.push(plan);
    }
    plans
}
