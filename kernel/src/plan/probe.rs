//! `check --connect`: planning each component in the order of a run, and letting its pack test what it needs.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
};

use rowmill_sdk::{
    Error, ErrorKind, Reach,
    control::{ChildJob, Starts},
    error,
    protocol::{Finding, PlanRequest},
};

use super::{Blueprint, JobPlanner, Mode, full_name, mistakes::problems, subjob::Upstream, values::Values};
use crate::{
    job::{Common, When},
    problem::Problem,
    threads::lock,
};

/// What the probes of a job, and of the jobs that it runs, have found.
#[derive(Default)]
pub struct Probed {
    pub passed: usize,
    pub mistakes: Vec<Problem>,
    /// A sentence for each test that could not be made.
    pub untested: Vec<String>,
    /// A sentence for each source with bad rows that the job goes on past.
    pub warnings: Vec<String>,
    /// Each resource that the components so far may make, with its maker.
    made: Vec<(String, String)>,
}

/// The probing of one job.
#[derive(Default)]
pub struct Probing {
    pub probed: Arc<Mutex<Probed>>,
    /// The context variables that get their values during the run, each with its setter. `*` is all of them.
    unsettled: Mutex<Vec<(String, String)>>,
    /// Whether the whole job runs only under some condition.
    is_conditional: bool,
    current: Mutex<Current>,
    /// Present if a resumed run only has its outputs checked. It has the failure of each component whose check has
    /// failed, by a checksum of the settings.
    recheck_failures: Option<Arc<Mutex<HashMap<String, Error>>>>,
}

/// What the pack has said of the component that is being planned.
#[derive(Default)]
struct Current {
    is_conditional: bool,
    has_probe: bool,
    lacks_data: bool,
    wants_rows: bool,
    makes: Vec<String>,
    child: Option<(ChildJob, Vec<String>)>,
    /// Why a context variable that it reads has no value here.
    causes: Vec<String>,
}

impl Probing {
    pub fn rechecking(failures: Arc<Mutex<HashMap<String, Error>>>) -> Self {
        Self { recheck_failures: Some(failures), ..Self::default() }
    }

    pub fn is_rechecking(&self) -> bool {
        self.recheck_failures.is_some()
    }

    pub(super) fn note_made(&self, resources: Vec<String>) {
        let mut current = lock(&self.current);
        current.has_probe = true;
        current.makes.extend(resources);
    }

    pub(super) fn want_rows(&self) {
        lock(&self.current).wants_rows = true;
    }

    pub(super) fn want_child(&self, child: ChildJob, unknown: Vec<String>) {
        lock(&self.current).child = Some((child, unknown));
    }

    /// The component that sets a context variable ahead of the current one. A value that the caller
    /// gives stands in for what would be loaded.
    fn setter_of(&self, name: &str, is_given: bool) -> Option<String> {
        let unsettled = lock(&self.unsettled);
        let setting = unsettled.iter().find(|(set, _)| set == name || set == "*" && !is_given);
        setting.map(|(_, setter)| setter.clone())
    }
}

impl JobPlanner {
    /// Probes the whole job, which has passed `check`.
    pub fn probe(&self, probing: Probing) {
        let planner = Self { probing: Some(Arc::new(probing)), ..self.clone() };
        let (mut visited, mut upstream) = (HashSet::new(), Upstream::new());
        for starts in [Starts::First, Starts::InOrder, Starts::Last, Starts::OnEvent] {
            let subjobs = self.job.graph.subjobs.iter().enumerate();
            let roots = subjobs.filter(|(_, subjob)| subjob.starts == Some(starts));
            let mut waiting: Vec<_> = roots.map(|(root, _)| (root, false)).rev().collect();
            while let Some((subjob, is_conditional)) = waiting.pop() {
                if visited.insert(subjob) {
                    planner.probe_subjob(subjob, is_conditional, &mut upstream);
                    waiting.extend(self.started_by(subjob, is_conditional).into_iter().rev());
                }
            }
        }
    }

    /// Has each component that can, in this job and its children, check the outputs of skipped work.
    pub fn recheck(&self, probing: Probing) {
        let probing = Arc::new(probing);
        let planner = Self { probing: Some(probing.clone()), ..self.clone() };
        for &id in self.job.graph.subjobs.iter().flat_map(|subjob| &subjob.components) {
            planner.recheck_component(&probing, id);
            let child = std::mem::take(&mut *lock(&probing.current)).child;
            if let Some((child, unknown)) = child {
                planner.probe_child(&probing, id, child, unknown, false);
            }
        }
    }

    fn recheck_component(&self, probing: &Probing, id: usize) {
        let kind = self.job.component(id).kind.as_ref().filter(|kind| kind.descriptor.rechecks);
        let Some(kind) = kind.filter(|_| self.bind_parameters(id, Mode::Check, &mut Vec::new())) else {
            return;
        };
        let (settings, found) = self.resolve_settings(id, &mut Values::new(self, id, Mode::Check));
        let Some((settings, failures)) = settings.zip(probing.recheck_failures.as_ref()) else { return };
        let checksum = rowmill_sdk_host::manage::checksum(settings.to_string().as_bytes());
        if lock(failures).contains_key(&checksum) {
            return;
        }
        let request = PlanRequest {
            unknown_settings: found.unknown.iter().filter_map(|keys| keys.first().cloned()).collect(),
            unknown_keys: found.unknown,
            main_inputs: 0,
            ..self.request(id, &[], &Common::default(), false)
        };
        if let Err(failure) = kind.pack(&self.info).recheck(kind.name.clone(), settings, request) {
            lock(failures).insert(checksum, failure);
        }
    }

    /// The subjobs that one starts, in the order that they run, each with whether it may be left out.
    fn started_by(&self, subjob: usize, is_conditional: bool) -> Vec<(usize, bool)> {
        let mut firings: Vec<_> = self.job.graph.subjobs[subjob].fires.iter().collect();
        firings.retain(|firing| firing.when != When::Reloaded);
        firings.sort_by_key(|firing| {
            (firing.when != When::EachItem, std::cmp::Reverse(firing.depth), firing.when != When::ComponentOk)
        });
        let started = firings.into_iter().map(|firing| {
            let is_error_branch = matches!(firing.when, When::SubjobError | When::ComponentError);
            (firing.target, is_conditional || is_error_branch || firing.condition.is_some())
        });
        started.collect()
    }

    fn probe_subjob(&self, subjob: usize, is_conditional: bool, upstream: &mut Upstream) {
        let graph = &self.job.graph;
        for lookup in graph.subjobs[subjob].fires.iter().filter(|firing| firing.when == When::Reloaded) {
            self.probe_subjob(lookup.target, is_conditional, upstream);
        }
        for &id in &graph.subjobs[subjob].components {
            upstream.extend(self.probe_component(id, is_conditional, upstream).map(|plan| (id, plan)));
        }
    }

    fn probe_component(
        &self,
        id: usize,
        is_conditional: bool,
        upstream: &Upstream,
    ) -> Option<Arc<Blueprint>> {
        let probing = self.probing.as_ref()?;
        let is_conditional = is_conditional || probing.is_conditional;
        *lock(&probing.current) = Current { is_conditional, ..Current::default() };
        let mut mistakes = Vec::new();
        let plan = self.plan_component(id, upstream, Mode::Check, &mut mistakes);
        let mut current = std::mem::take(&mut *lock(&probing.current));
        let name = self.name_in_run(id);
        let descriptor = self.job.component(id).descriptor()?;

        let reach = plan.as_ref().and_then(|plan| plan.planned.reach).unwrap_or(descriptor.reach);
        if !current.has_probe && reach != Reach::Nothing {
            let reason =
                if plan.is_some() { "it has no test" } else { "the columns of its input are not known" };
            lock(&probing.probed).untested.push(format!("{name}: {reason}"));
            current.makes.extend((reach == Reach::Writes).then(|| "*".into()));
        }
        // Code that acts outside the process, as by writing a file, may make anything.
        let acts = plan.as_ref().is_some_and(|plan| plan.planned.effects.irreversible);
        current.makes.extend((acts && !current.has_probe).then(|| "*".into()));
        if let Some(plan) = plan.as_ref().filter(|_| current.wants_rows && !current.lacks_data) {
            self.probe_rows(probing, plan);
        }
        lock(&probing.probed).mistakes.extend(problems(mistakes));
        lock(&probing.probed).made.extend(current.makes.into_iter().map(|made| (made, name.clone())));
        if let Some((child, unknown)) = current.child {
            self.probe_child(probing, id, child, unknown, is_conditional);
        }

        let set: Vec<&str> = match plan.as_ref().filter(|plan| plan.planned.work.is_some()) {
            Some(plan) => {
                plan.planned.effects.writes.iter().filter_map(|name| name.strip_prefix("context.")).collect()
            }
            None => descriptor.sets_context.then_some("*").into_iter().collect(),
        };
        lock(&probing.unsettled).extend(set.into_iter().map(|variable| (variable.into(), name.clone())));
        plan
    }

    fn probe_rows(&self, probing: &Probing, plan: &Blueprint) {
        let outcome = self.runtime.clone().first_rows(plan);
        let mut probed = lock(&probing.probed);
        match outcome {
            Err(failure) => probed.mistakes.push(self.job.component(plan.id).mistake(failure)),
            Ok(ref rows) if let Some(cause) = rows.first_bad.first() => {
                let name = self.name_in_run(plan.id);
                probed.warnings.push(format!("{name}: {} of its first rows are bad: {cause}", rows.bad_rows));
            }
            Ok(_) => probed.passed += 1,
        }
    }

    fn probe_child(
        &self,
        probing: &Probing,
        id: usize,
        child: ChildJob,
        unknown: Vec<String>,
        is_conditional: bool,
    ) {
        let name = self.name_in_run(id);
        let mut unsettled: Vec<_> = unknown.into_iter().map(|variable| (variable, name.clone())).collect();
        let is_listed = |variable: &String| child.context.iter().any(|(listed, _)| listed == variable);
        let passed =
            self.job.file.context.keys().filter(|variable| child.pass_context && !is_listed(variable));
        for variable in passed {
            let setter = probing.setter_of(variable, self.context.is_given(variable));
            unsettled.extend(setter.map(|setter| (variable.clone(), setter)));
        }
        let probed = probing.probed.clone();
        let recheck_failures = probing.recheck_failures.clone();
        let unsettled = unsettled.into();
        let inner = Probing { probed, unsettled, is_conditional, recheck_failures, ..Probing::default() };
        let mistakes = self.runtime.clone().probe_child(child, inner).err().unwrap_or_default();
        lock(&probing.probed).mistakes.extend(mistakes);
    }

    /// Takes in one test of the component `id`. Gives whether it passed on the data that a run will find.
    pub(super) fn note_finding(&self, probing: &Probing, id: usize, finding: Finding) -> bool {
        let Finding { what, needs, unknown_setting, failure } = finding;
        let (mut probed, mut current) = (lock(&probing.probed), lock(&probing.current));
        current.has_probe = true;
        let is_needed = |made: &str| needs.iter().any(|need| overlap(need, made));
        let maker = probed.made.iter().rev().find(|(made, _)| is_needed(made)).map(|(_, maker)| maker);
        let is_remade = probed.made.iter().any(|(made, _)| !made.contains('*') && is_needed(made));
        let is_trusted = unknown_setting.is_none() && failure.is_none() && !is_remade;
        current.lacks_data |= !is_trusted;

        let reason = match (unknown_setting, failure, maker) {
            (Some(setting), ..) if current.causes.is_empty() => format!("only the run can tell `{setting}`"),
            (Some(_), ..) => current.causes.join("; "),
            (_, None, Some(maker)) if is_remade => format!("{maker} writes it first"),
            (_, None, _) => {
                probed.passed += 1;
                return is_trusted;
            }
            (_, Some(_), Some(maker)) if is_remade => format!("{maker} makes it first"),
            (_, Some(failure), Some(maker)) => {
                format!("{failure}, but {maker} runs first and may see to that")
            }
            (_, Some(failure), _) if failure.kind == ErrorKind::NeedsData => failure.to_string(),
            (_, Some(failure), _) if current.is_conditional && !needs.is_empty() => {
                format!("{failure}, but it runs only under a condition")
            }
            (_, Some(failure), _) => {
                let mistake = |error: Error| self.job.component(id).mistake(error);
                probed.mistakes.extend(failure.into_each().into_iter().map(mistake));
                return false;
            }
        };
        probed.untested.push(format!("{}, {what}: {reason}", self.name_in_run(id)));
        false
    }

    /// While probing, whether a context variable lacks the value that the run will give it.
    pub(super) fn is_unsettled(&self, variable: &str) -> bool {
        let Some(probing) = &self.probing else { return false };
        let cause = match probing.setter_of(variable, self.context.is_given(variable)) {
            Some(setter) => error!("{setter} may set `context.{variable}`"),
            None if let Err(missing) = self.context.get(variable) => missing,
            None => return false,
        };
        let cause = cause.help.as_ref().map_or(cause.to_string(), |help| format!("{cause} ({help})"));
        let causes = &mut lock(&probing.current).causes;
        if !causes.contains(&cause) {
            causes.push(cause);
        }
        true
    }

    fn name_in_run(&self, id: usize) -> String {
        format!("`{}`", full_name(&self.info, &self.job.component(id).name))
    }
}

/// Whether two names of resources may stand for the same one. Only their first and last `*` are heeded.
fn overlap(one: &str, other: &str) -> bool {
    fn ends(name: &str) -> Option<(&str, &str)> {
        Some((name.split_once('*')?.0, name.rsplit_once('*')?.1))
    }
    let covers = |(start, end): (&str, &str), name: &str| {
        name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end))
    };
    match (ends(one), ends(other)) {
        (None, None) => one == other,
        (Some(pattern), None) => covers(pattern, other),
        (None, Some(pattern)) => covers(pattern, one),
        (Some((start, end)), Some((other_start, other_end))) => {
            (start.starts_with(other_start) || other_start.starts_with(start))
                && (end.ends_with(other_end) || other_end.ends_with(end))
        }
    }
}
