//! Finding every mistake that needs no data and no credentials, all in one go.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use rowmill_sdk::{Error, ErrorKind, Field, Result, Type, Value, control::Starts, error};
use rowmill_sdk_text::Convert;

use super::{
    Blueprint, Footprint, JobPlanner, Mode, Taken,
    graph::Firing,
    mistakes::{Mistake, problems},
    values::Values,
};
use crate::{
    job::{Component, Condition},
    problem::{Checked, Problem, unless_any},
    settings::Evaluator,
    threads::lock,
};

/// With fewer subjobs than this to check, a further thread would not pay for itself.
const SUBJOBS_A_THREAD: usize = 16;

/// What a run needs to know of the whole job before it starts.
#[derive(Clone, Default)]
pub struct CheckedJob {
    /// Whether some component may set context variables.
    pub sets_context: bool,
    /// Each catcher's subjob, with the kinds of event that it wants.
    pub catchers: Vec<(usize, Vec<String>)>,
    /// The connections that it, or a child of it, takes from the jobs around it.
    pub borrowed: Vec<String>,
    /// The files and tables that it, or a child of it, may take.
    pub taken: Arc<[Taken]>,
    /// Whether other context values may enable components that this check has left out.
    pub may_enable_more: bool,
    /// That of each subjob, if the job is a child job or has a `parallel`, or the run is resumed.
    pub footprints: Arc<[Footprint]>,
}

impl CheckedJob {
    /// The mistake in running a job that uses `connection` with `commit_state`.
    pub fn borrowing_mistake(connection: &str) -> Error {
        error!(
            "the child uses the connection `{connection}` of another job, which may yet roll its rows back"
        )
        .help("remove `commit_state`, or give the child a connection of its own")
    }
}

/// The blueprints and the mistakes of each subjob, by its position.
type PlannedSubjobs = BTreeMap<usize, (Vec<Arc<Blueprint>>, Vec<Mistake>)>;

impl JobPlanner {
    /// Checks the job. A second call gives the first one's answer.
    pub fn check(&self) -> Checked<CheckedJob> {
        self.job.checked.get_or_init(|| self.check_anew()).clone()
    }

    fn check_anew(&self) -> Checked<CheckedJob> {
        let job = &self.job;
        let known = job.file.mistakes.iter().chain(&job.graph.mistakes);
        let mut mistakes: Vec<Mistake> = known.cloned().map(Mistake::from).collect();
        if !job.file.routines.is_empty() {
            let errors = job.expressions.compiler(&self.info).err().into_iter().flat_map(Error::into_each);
            mistakes.extend(errors.map(|error| Problem::from(error).into()));
        }

        let mut checked = CheckedJob::default();
        let (mut footprints, mut taken) = (Vec::new(), Vec::new());
        let has_parallel_loop = job
            .file
            .components
            .values()
            .any(|component| component.common.table().is_ok_and(|keys| keys.contains_key("parallel")));
        let needs_footprints = job.file.parallel.is_some()
            || has_parallel_loop
            || self.is_child_job()
            || self.options.is_resumed;
        for (position, (plans, found)) in self.plan_subjobs().map_err(|error| vec![error.into()])? {
            let subjob = &job.graph.subjobs[position];
            mistakes.extend(found);
            checked.sets_context |= subjob.components.iter().any(|&id| self.may_set_context(id, &plans));
            checked.borrowed.extend(subjob.components.iter().flat_map(|&id| self.borrowed(id, &plans)));
            mistakes.extend(plans.iter().filter_map(|plan| {
                let error = CheckedJob::borrowing_mistake(&self.borrowed_against_commit(plan)?);
                Some(Mistake::from(job.component(plan.id).mistake(error.at(["commit_state"]))))
            }));
            taken.extend(subjob.components.iter().flat_map(|&id| self.taken_by(id, &plans)));
            footprints.extend(needs_footprints.then(|| self.footprint(position, &plans)));
            if subjob.starts == Some(Starts::OnEvent) {
                let kinds = plans.iter().flat_map(|plan| plan.planned.listens_to.clone());
                checked.catchers.push((position, kinds.collect()));
            }
            mistakes.extend(
                subjob.fires.iter().flat_map(|firing| self.check_condition(firing)).map(Mistake::from),
            );
        }

        checked.footprints = footprints.into();
        let mut switches = job.file.components.values().filter_map(|component| component.enabled.as_ref());
        checked.may_enable_more = switches.any(|enabled| enabled.flag().is_err());
        checked.taken = taken.into();

        // A child job is checked once, whatever values its parent will pass.
        let context_may_change = checked.sets_context || self.is_child_job();
        let certain =
            mistakes.into_iter().filter(|mistake| !(mistake.depends_on_context && context_may_change));
        unless_any(Problem::in_file_order(problems(certain)), checked)
    }

    pub(super) fn may_set_context(&self, id: usize, plans: &[Arc<Blueprint>]) -> bool {
        match plans.iter().find(|plan| plan.id == id) {
            Some(plan) if plan.planned.work.is_some() => plan.planned.effects.may_write("context.*"),
            _ => self.job.component(id).descriptor().is_some_and(|descriptor| descriptor.sets_context),
        }
    }

    fn plan_subjobs(&self) -> Result<PlannedSubjobs> {
        let all = Arc::new(Mutex::new(PlannedSubjobs::new()));
        let (planner, planned) = (self.clone(), all.clone());
        let plan = move |subjob: usize| {
            let mut mistakes = Vec::new();
            let plans =
                planner.plan_all(&planner.job.graph.subjobs[subjob].components, Mode::Check, &mut mistakes);
            lock(&planned).insert(subjob, (plans, mistakes));
        };
        // An iterator is planned ahead of its loop, which may name the columns of its current row.
        let graph = &self.job.graph;
        let has_iterator = |&subjob: &usize| {
            graph.subjobs[subjob].components.iter().any(|&id| self.job.component(id).iterates())
        };
        let (iterators, others): (Vec<_>, Vec<_>) =
            graph.sort_by_triggers().0.into_iter().partition(has_iterator);
        iterators.into_iter().for_each(&plan);

        let helpers =
            if self.is_child_job() { 0 } else { (others.len() / SUBJOBS_A_THREAD).saturating_sub(1) };
        self.options.pool.spread(others.len(), helpers, move |position| {
            plan(others[position]);
            Ok(())
        })?;
        Ok(std::mem::take(&mut lock(&all)))
    }

    fn check_condition(&self, firing: &Firing) -> Vec<Problem> {
        let Some(condition) = &firing.condition else { return Vec::new() };
        let Condition { expression, written } = condition;
        let compiled = self.job.expressions.scalar(written.at.scope(), expression, &self.info);
        let errors = match compiled.map(|compiled| compiled.kind) {
            Ok(None | Some(Type::Boolean)) => Vec::new(),
            Ok(Some(kind)) => {
                vec![
                    error!("a condition should give a boolean, but this gives {kind}")
                        .at(&expression.setting),
                ]
            }
            Err(error) => error.into_each(),
        };
        let real = errors.into_iter().filter(|error| error.kind != ErrorKind::NeedsData);
        real.map(|error| written.problem_within(error).in_component(&self.job.component(firing.holder).name))
            .collect()
    }

    /// Whether each component is enabled, with the context as the job starts.
    pub fn enabled(&self) -> Checked<Vec<bool>> {
        let mut problems = Vec::new();
        let file = &self.job.file;
        let mut is_enabled = |component, id| {
            self.is_enabled(component, id).map_err(|found| problems.extend(found)).unwrap_or(true)
        };
        let mut flags = vec![true; file.components.len()];
        // What is inside a disabled composite is not looked at.
        let composites =
            file.composites.values().rev().map(|composite| (&composite.outside, composite.parts.clone()));
        let components = file.components.values().enumerate().map(|(id, component)| (component, id..id + 1));
        for (component, ids) in composites.chain(components) {
            if flags[ids.clone()].contains(&true) && !is_enabled(component, ids.start) {
                flags[ids].fill(false);
            }
        }
        unless_any(problems, flags)
    }

    fn is_enabled(&self, component: &Component, id: usize) -> Checked<bool> {
        let Some(item) = &component.enabled else { return Ok(true) };
        let mut values = Values::new(self, id, Mode::Check);
        let mut resolver = self.resolver(&mut values);
        let flag = resolver.resolve(item, &serde_json::json!({ "type": "boolean", "default": true }));
        let mut problems: Vec<_> = resolver.found.mistakes.into_iter().map(|(_, problem)| problem).collect();
        if problems.is_empty() && values.is_incomplete && self.context.missing().is_empty() {
            let error = error!("`enabled` is settled before the job starts, so it can only use the context");
            problems.push(item.problem(error.help("to decide during the run, write `run_if`")));
        }
        let problems = problems.into_iter().map(|problem| problem.in_component(&component.name));
        unless_any(problems.collect(), flag != Some(false.into()))
    }

    /// Whether the condition of a trigger on the component `holder` holds now.
    pub fn holds(&self, holder: usize, condition: &Condition) -> Result<bool, Problem> {
        let problem = |error: Error| match error.place {
            Some(_) => condition.written.problem_within(error),
            None => error.into(),
        };
        self.test(holder, condition)
            .map_err(|error| problem(error).in_component(&self.job.component(holder).name))
    }

    fn test(&self, holder: usize, Condition { expression, written }: &Condition) -> Result<bool> {
        let evaluated = Values::new(self, holder, Mode::Run).evaluate(written.at.scope(), expression)?;
        let value = evaluated.map(|evaluated| evaluated.value).unwrap_or_default();
        match value.convert(&Field::new("", Type::Boolean), &self.info)? {
            Value::Boolean(holds) => Ok(holds),
            _ => Err(error!("this condition gives null").at(&expression.setting)),
        }
    }
}
