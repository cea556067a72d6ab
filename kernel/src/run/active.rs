//! A component while its subjob runs: what joins its node in the flow to its job.

use std::sync::{Arc, Mutex, atomic::Ordering::Relaxed};

use rowmill_sdk::{
    Batch, Effects, Error, Result, Run, error,
    language::{ChainRef, ChainSource, HistoryRef, StepResults},
    protocol::{Emitted, StepRef},
    spread::Role,
};

use super::{Attempt, ComponentStats, host::ComponentHost, totals};
use crate::{
    flow::{Node, NodeSpec, Owner, RejectPolicy},
    plan::Blueprint,
    problem::Problem,
    threads::lock,
};

#[derive(Clone)]
pub struct ActiveComponent {
    pub plan: Arc<Blueprint>,
    pub host: Arc<ComponentHost>,
    pub node: Arc<Node>,
}

impl ActiveComponent {
    /// `wanted` says, for each port and each of its columns, whether a step below reads it.
    pub(super) fn new(
        attempt: &Arc<Attempt>,
        plan: Arc<Blueprint>,
        wanted: Vec<Vec<bool>>,
        favours_bulk: bool,
    ) -> Self {
        let main_inputs = attempt.frame.job.graph.main_inputs[plan.id];
        let mut host = ComponentHost::new(attempt.clone(), plan.id);
        host.wanted = wanted;
        host.favours_bulk = favours_bulk;
        let notes = attempt.frame.item_notes.as_ref();
        if let Some(results) = notes.and_then(|notes| lock(&notes.results).remove(&plan.id)) {
            host.evaluated_ahead = Mutex::new(results.into());
        }
        let failure = notes.and_then(|notes| lock(&notes.failures).remove(&plan.id));
        let role = failure.map(Role::FailedItem).or_else(|| plan.item_file.clone().map(Role::ItemFile));
        host.role = Mutex::new(role.unwrap_or_default());
        Self::with_host(host, plan, main_inputs, true)
    }

    /// A step that does only a share of its component's work, as in a task. The component as a whole sets
    /// `NB_LINE`, ends its loop and warns of bad rows.
    pub fn share(
        attempt: &Arc<Attempt>,
        plan: Blueprint,
        wanted: Vec<Vec<bool>>,
        main_inputs: usize,
    ) -> Self {
        let mut host = ComponentHost::new(attempt.clone(), plan.id);
        host.wanted = wanted;
        Self::with_host(host, Arc::new(plan), main_inputs, false)
    }

    fn with_host(mut host: ComponentHost, plan: Arc<Blueprint>, main_inputs: usize, is_whole: bool) -> Self {
        let declared = host.component().descriptor().map(|descriptor| descriptor.reach);
        host.reach = plan.planned.reach.or(declared).unwrap_or_default();
        let frame = &host.attempt.frame;
        let spec = NodeSpec {
            name: host.component().name.clone(),
            planned: plan.planned.clone(),
            main_inputs,
            iterates: host.component().iterates(),
            rejects: RejectPolicy {
                keeps_rows: frame.job.graph.read_ports[plan.id].iter().any(|port| port == "reject"),
                warns: is_whole && frame.held_output.is_none(),
                max_rejects: plan.common.max_rejects,
            },
            keeps_sample: frame.session().keeps_account,
        };
        let host = Arc::new(host);
        let node = Node::new(spec, Arc::new(NodeOwner { plan: plan.clone(), host: host.clone(), is_whole }));
        let frame = &host.attempt.frame;
        if frame.session().console.is_followed() && !frame.planner().is_child_job() {
            frame.session().stats.follow(&node);
        }
        Self { plan, host, node }
    }

    pub fn name(&self) -> &str {
        &self.node.spec.name
    }

    pub fn failure(&self, error: Error) -> Problem {
        let component = self.host.component();
        component.failure(self.host.attempt.frame.job.file.with_advice_for_part(component, error))
    }

    pub fn set_row_count(&self) {
        self.host.offer_row_count(self.node.row_count());
    }

    /// Adds its counts to the run's. It comes when the subjob's rows have stopped moving, for whatever reason.
    pub fn conclude(&self, succeeded: bool) {
        self.conclude_runs(succeeded, 1);
    }

    /// As [`ActiveComponent::conclude`], for rows that stand for so many runs of the subjob.
    pub(super) fn conclude_runs(&self, succeeded: bool, runs: u64) {
        if !succeeded {
            self.set_row_count();
            // The subjob has its failure already.
            let _ = self.host.iteration.end(false);
        }
        self.node.rejects.warn_of_total(self.name());
        let is_source = self.node.spec.main_inputs == 0;
        let lines = self.node.row_count();
        let mut counts = std::mem::take(&mut *self.node.counts());
        totals::note(&self.host.attempt, self.plan.id, runs, lines, counts.rejected);
        counts.balance(is_source, if succeeded { "not passed on" } else { "stopped by the failure" });
        self.host.delivered.store(counts.out, Relaxed);
        counts.runs = runs;
        let frame = &self.host.attempt.frame;
        let has_rows = !is_source || !self.plan.planned.ports.is_empty();
        frame.session().stats.record(ComponentStats::new(frame, self.plan.id, has_rows, counts));
    }
}

struct NodeOwner {
    plan: Arc<Blueprint>,
    host: Arc<ComponentHost>,
    is_whole: bool,
}

impl NodeOwner {
    fn hide_secrets(&self, port: usize, rows: &Batch) {
        let secrets = &self.host.attempt.frame.session().console.secrets;
        for &(_, column) in self.plan.secret_columns.iter().filter(|(holder, _)| *holder == port) {
            let values = rows.columns().get(column).into_iter().flat_map(|column| column.values());
            values.for_each(|value| secrets.hide(&value.to_string()));
        }
    }
}

impl Owner for NodeOwner {
    fn start(self: Arc<Self>) -> Result<StepRef> {
        let work = self.plan.planned.work.as_ref().ok_or_else(|| error!("it could not be planned"))?;
        work.start(Run::sharing(self.host.clone()))
    }

    fn failure(&self, error: Error) -> Problem {
        let component = self.host.component();
        component.failure(self.host.attempt.frame.job.file.with_advice_for_part(component, error))
    }

    fn inspect(&self, emitted: &Emitted) {
        emitted.batches.iter().for_each(|(port, rows)| self.hide_secrets(*port, rows));
    }

    fn print(&self, text: &[u8]) -> Result<()> {
        self.host.print_rows(text)
    }

    fn end(&self, row_count: u64) -> Result<()> {
        if !self.is_whole {
            return Ok(());
        }
        self.host.offer_row_count(row_count);
        self.host.iteration.end(true)
    }

    fn is_writer(&self) -> bool {
        self.host.reach == rowmill_sdk::Reach::Writes
    }

    fn link(&self, source: ChainSource, effects: &Effects) -> Result<Option<ChainRef>> {
        if self.is_whole { self.host.attempt.frame.link(source, effects) } else { Ok(None) }
    }

    fn run(self: Arc<Self>) -> Option<Run> {
        Some(Run::sharing(self.host.clone()))
    }

    fn hand_results(&self, results: StepResults) {
        *lock(&self.host.evaluated_ahead) = results.into();
    }

    fn hand_history(&self, history: Option<HistoryRef>) {
        *lock(&self.host.history) = history;
    }
}
