//! Many items of a loop as one run of their only subjob, whose first component has declared that it can serve them.
//!
//! | That component | Gets | If an item fails |
//! |---|---|---|
//! | an action, such as a statement | its code's results for all the items | those before it stay done, and it fails singly with that error |
//! | a reader | one item's file after another | the group is undone, and its items run in smaller groups and at last singly |
//!
//! Each item has a record of its own, so a resumed run knows it by its values. The item after a group always runs
//! singly, and leaves its own counts in variables such as `NB_LINE`.

use std::{
    collections::HashMap,
    ops::Range,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use rowmill_sdk::{
    Effects, Error, Expression, FilePath, Result, Run, Variable,
    control::{ItemsOutcome, ItemsOutcomeRef},
    language::{ChainRef, ChainSource, Chained, ChainedStep, HistoryRef, StepResults},
    spread::Role,
};

use super::{
    Body, MOST_ROWS, SMALLEST_GROUP, check_drops_no_rows, item_files,
    plan::{is_plain, is_steady},
    variables_of,
};
use crate::{
    flow,
    plan::Blueprint,
    problem::Problem,
    run::{
        ActiveComponent, Attempt, Frame,
        host::ComponentHost,
        loops::Items,
        resume::Input,
        subjob,
        wiring::{self, Detour},
    },
    threads::lock,
};

/// A larger file takes so long to read that a commit of its own costs next to nothing.
const LARGEST_FILE: u64 = 1 << 20;
/// The most bytes that a group reads, and so may have to read again.
const MOST_BYTES: u64 = 16 << 20;

/// How a loop runs its subjob for many items at once.
pub struct Joint {
    pub subjob: usize,
    plans: Vec<Arc<Blueprint>>,
    /// Runs the first component's code for each item, and records the item's variables for the steps below.
    /// Absent for a reader below which no step uses them.
    head: Option<ChainRef>,
    /// The columns of the items that `head` takes.
    columns: Vec<usize>,
    /// The variables that a reader's path is made from, each with its column.
    path_variables: Vec<(Variable, usize)>,
}

/// What has come of a group.
#[derive(Default)]
pub struct Progress {
    /// How many items it had.
    pub tried: usize,
    /// How many of the first of those have succeeded.
    pub done: usize,
    /// The failure of the next, if that has been tried.
    pub failure: Option<Error>,
}

impl Joint {
    /// The size of the largest group.
    pub const MOST_ITEMS: usize = MOST_ROWS;

    /// `plans` are those of an item that has just succeeded, and `variables` are what each item sets.
    pub fn plan(
        frame: &Frame,
        bodies: &[Body],
        plans: &HashMap<usize, Arc<Blueprint>>,
        variables: &[(Variable, usize)],
    ) -> Option<Self> {
        let [Body { components, gathered: None }] = bodies else { return None };
        let graph = &frame.job.graph;
        let subjob = graph.subjobs.iter().position(|subjob| subjob.components == *components)?;
        let plans: Vec<_> = components.iter().map(|id| plans.get(id).cloned()).collect::<Option<_>>()?;
        let (first, steps) = plans.split_first()?;
        let is_row_wise = |step: &Arc<Blueprint>| step.planned.row_wise && graph.inputs[step.id].len() == 1;
        let can_serve = match &first.planned.item_file {
            Some(_) => steps.iter().all(|step| is_row_wise(step) && !step.planned.effects.needs_order()),
            None => first.planned.repeats_for_items && steps.is_empty(),
        };
        let is_retried = !frame.retries.is_empty() || frame.commons_with(subjob, "retry").next().is_some();
        if !can_serve || is_retried || !plans.iter().all(|plan| is_plain(plan)) {
            return None;
        }

        let mut effects = Effects::default();
        plans.iter().for_each(|plan| effects.merge(&plan.planned.effects));
        let mut counts = plans.iter().flat_map(|plan| variables_of(frame, plan.id));
        // The code runs ahead of the items' work, and may run again.
        let leaves_traces = effects.irreversible || effects.opaque || effects.foreign || effects.prints;
        if leaves_traces
            || !effects.writes.is_empty()
            || effects.may_read("files")
            || counts.any(|variable| effects.may_read(&variable.effect()))
        {
            return None;
        }

        let read_by = |effects: &Effects| {
            Vec::from_iter(
                variables.iter().filter(|(variable, _)| effects.may_read(&variable.effect())).cloned(),
            )
        };
        let path_variables = read_by(&effects_of_path(frame, &plans, variables)?);
        let (used, columns): (Vec<_>, Vec<_>) = read_by(&effects).into_iter().unzip();
        let mut head = None;
        if first.planned.repeats_for_items || !used.is_empty() {
            let step = ChainedStep {
                name: frame.job.component(first.id).name.clone(),
                recipe: first.planned.recipe.clone().unwrap_or_default(),
                input: None,
            };
            let mut source = ChainSource {
                steps: vec![step],
                variables: used.into_iter().zip(0..).collect(),
                keeps_history: !steps.is_empty(),
            };
            // An item whose code fails runs singly, even where that only makes a bad row.
            source.steps[0].recipe.stops_at_bad_row = true;
            head = Some(frame.link(source, &effects).ok()??);
        }
        Some(Self { subjob, plans, head, columns, path_variables })
    }

    /// Runs the subjob for as many of the items in `rows` as it can. `keys` has what a resumed run knows each by.
    /// After a failure, which has not been reported, some of their work may be done.
    pub fn run(
        &self,
        frame: &Frame,
        items: &Items,
        rows: Range<usize>,
        keys: &[u64],
    ) -> Result<Progress, Problem> {
        let is_reader = self.plans[0].planned.item_file.is_some();
        let files = if is_reader { self.files_of(frame, items, rows.clone())? } else { Vec::new() };
        let tried = if is_reader { files.len() } else { rows.len() };
        let mut count = tried;
        let (mut results, mut history) = (StepResults::new(), None);
        if let Some(head) = &self.head {
            let run = Run::new(ComponentHost::new(Attempt::new(frame.clone()), self.plans[0].id));
            let Chained { rows: evaluated, results: of_steps, history: of_items, .. } =
                head.run(items.rows.slice(rows.start, count).select(&self.columns), None, run)?;
            (count, history) = (evaluated, of_items);
            results = of_steps.into_iter().flatten().collect();
        }
        if count < SMALLEST_GROUP || results.iter().any(Result::is_err) {
            return Ok(Progress { tried, ..Progress::default() });
        }

        // Whatever stops the group, the job then sees the first item that is not done.
        items.set(frame, rows.start)?;
        let group = Arc::new(Group {
            subjob: self.subjob,
            keys: keys[..count].into(),
            inputs: files.iter().map(Input::new).collect(),
            files,
            results: Mutex::new(results),
            history,
            progress: Mutex::default(),
            is_settled: AtomicBool::new(!is_reader),
        });
        // No run looks for the group itself, so any key will do that no item has.
        let frame = Frame { item_key: fastrand::u64(..), ..frame.clone() };
        match subjob::run_jointly(&frame, self.subjob, &Detour::Joint(group.clone())) {
            Ok(()) => Ok(Progress { tried, ..std::mem::take(&mut *lock(&group.progress)) }),
            Err(problem) if group.is_settled.load(Relaxed) => Err(problem),
            Err(_) => Ok(Progress { tried, ..Progress::default() }),
        }
    }

    /// The files of the first items in `rows`, up to one that must be read singly.
    fn files_of(&self, frame: &Frame, items: &Items, rows: Range<usize>) -> Result<Vec<FilePath>> {
        // An observer is told of the first files that a reader is planned for.
        if frame.session().plan_options.is_observed && lock(&frame.job.declared[self.plans[0].id]).has_room()
        {
            return Ok(Vec::new());
        }
        let claims = self.plans.iter().flat_map(|plan| &plan.planned.claims);
        let outputs: Vec<_> =
            claims.filter_map(|claim| rowmill_sdk_os::identity_at(claim.resource.as_ref()).ok()).collect();
        let (planner, mut files, mut bytes) = (frame.planner(), Vec::new(), 0);
        for row in rows {
            for (variable, column) in &self.path_variables {
                frame.set(variable, items.rows.column(*column).value(row))?;
            }
            let Some(file) = planner.item_file(&self.plans[0]) else { break };
            // A pipe can't be read again, and an output would lack the rows of the group's earlier items.
            let facts = file.metadata().ok().filter(|facts| facts.is_file() && facts.len() <= LARGEST_FILE);
            let is_input = || rowmill_sdk_os::identity_at(&file).is_ok_and(|found| !outputs.contains(&found));
            let Some(facts) = facts.filter(|_| bytes < MOST_BYTES && is_input()) else { break };
            bytes += facts.len();
            files.push(file);
        }
        Ok(files)
    }
}

/// What a reader's path is made from. Gives nothing if another `{{ }}` may differ among the items, or if the path
/// depends on more than the item.
fn effects_of_path(frame: &Frame, plans: &[Arc<Blueprint>], item: &[(Variable, usize)]) -> Option<Effects> {
    let (mut of_item, mut of_path) = (Effects::default(), Effects::default());
    of_item.writes.extend(item.iter().map(|(variable, _)| variable.effect()));
    for plan in plans {
        let is_in_path =
            |expression: &Expression| expression.setting.first() == plan.planned.item_file.as_ref();
        for expression in plan.expressions() {
            let compiled =
                frame.job.expressions.scalar(super::JOB_SCOPE, expression, &frame.run.info).ok()?;
            let is_known = |name: &String| {
                (is_in_path(expression) && of_item.writes.contains(name)) || is_steady(frame, name, &of_item)
            };
            let effects = &compiled.effects;
            if effects.needs_order() || effects.foreign || !effects.reads.iter().all(is_known) {
                return None;
            }
            of_path.merge(effects);
        }
    }
    Some(of_path)
}

/// The items of one run of the subjob.
pub struct Group {
    subjob: usize,
    keys: Vec<u64>,
    /// For a reader, each item's file, and what is recorded of reading it.
    files: Vec<FilePath>,
    inputs: Vec<Input>,
    /// For an action, what its code has given.
    results: Mutex<StepResults>,
    history: Option<HistoryRef>,
    progress: Mutex<Progress>,
    /// Whether a failure from now on may leave work behind, so that no item may run again.
    is_settled: AtomicBool,
}

impl Group {
    /// Takes the place of moving the rows of one item.
    pub fn move_rows(
        self: &Arc<Self>,
        attempt: &Arc<Attempt>,
        plans: &[Arc<Blueprint>],
    ) -> Result<(), Problem> {
        let components = match self.files.is_empty() {
            true => self.repeat_action(attempt, plans)?,
            false => self.read_files(attempt, plans)?,
        };
        let (frame, done) = (&attempt.frame, lock(&self.progress).done);
        components.iter().for_each(|component| component.conclude_runs(true, done as u64));
        frame
            .unit
            .iter()
            .for_each(|unit| unit.note_items(frame, self.subjob, &self.keys[..done], &self.inputs));
        Ok(())
    }

    fn repeat_action(
        self: &Arc<Self>,
        attempt: &Arc<Attempt>,
        plans: &[Arc<Blueprint>],
    ) -> Result<Vec<ActiveComponent>, Problem> {
        let components = wiring::activate(attempt, plans);
        let ActiveComponent { host, node, .. } = &components[0];
        *lock(&host.role) =
            Role::Items { count: self.keys.len(), outcome: ItemsOutcomeRef::sharing(self.clone()) };
        *lock(&host.evaluated_ahead) = std::mem::take(&mut *lock(&self.results)).into();
        let outcome =
            flow::run(&attempt.environment(), std::slice::from_ref(node), &[], &flow::Rewiring::None);
        // A transaction keeps its writers' hosts, and need not keep the group.
        *lock(&host.role) = Role::Whole;
        outcome.map(|()| components)
    }

    fn read_files(
        &self,
        attempt: &Arc<Attempt>,
        plans: &[Arc<Blueprint>],
    ) -> Result<Vec<ActiveComponent>, Problem> {
        let files = self.files[..self.keys.len()].to_vec();
        let source = item_files::reading(&plans[0], files, self.history.is_some())?;
        let components =
            wiring::move_group(attempt, &[&[source], &plans[1..]].concat(), self.history.clone())?;
        check_drops_no_rows(&components)?;
        attempt.resources.prepare()?;
        self.is_settled.store(true, Relaxed);
        lock(&self.progress).done = self.keys.len();
        Ok(components)
    }
}

impl ItemsOutcome for Group {
    fn report(&self, done: usize, failure: Option<Error>) -> Result<()> {
        let tried = self.keys.len();
        *lock(&self.progress) = Progress { tried, done: done.min(tried), failure };
        Ok(())
    }
}
