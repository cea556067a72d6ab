//! One run of one job, from its prejob to its postjob.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Instant,
};

use jiff::tz::TimeZone;
use rowmill_sdk::{DateTime, Error, Event, Field, JobInfo, Starts, Type, Value, protocol::Json};

use super::{
    Attempt, Frame, Session,
    context::{Context, DEFAULT_NAME, Given},
    events::{self, Catchers},
    resources::Resources,
    stopped, subjob,
};
use crate::{
    console,
    plan::{Scope, check},
    problem::{Checked, Problem, unless},
    threads::lock,
};

pub struct JobRun {
    pub session: Arc<Session>,
    pub info: JobInfo,
    pub context: Context,
    pub resources: Resources,
    pub catchers: Catchers,
    /// What lets the job go on, but fails it at its end.
    pub late_failure: Mutex<Option<Problem>>,
    /// The settings that each component was last primed with.
    pub primed: Mutex<HashMap<usize, Json>>,
    fixed_now: Option<DateTime>,
    zone: std::sync::OnceLock<TimeZone>,
}

impl JobRun {
    pub fn now(&self) -> DateTime {
        self.fixed_now.unwrap_or_else(|| {
            let (now, zone) =
                (jiff::Timestamp::now(), self.zone.get_or_init(|| self.info.zone().unwrap_or(TimeZone::UTC)));
            // Java's clock has milliseconds, and jobs expect no more digits than that.
            DateTime(
                now.as_millisecond() * 1000 + i64::from(zone.to_offset(now).seconds()) * DateTime::SECOND,
            )
        })
    }
}

/// Sets up a run of a job, inside `outer` if it is a child. Nothing has run yet.
pub fn open(
    session: &Arc<Session>,
    scope: Arc<Scope>,
    given: &Given,
    outer: Option<Arc<Attempt>>,
) -> Checked<Frame> {
    let info = describe(session, &scope, given, outer.as_deref());
    let fixed_now = match session
        .now
        .as_deref()
        .map(|now| Value::from(now).convert(&Field::new("", Type::DateTime), &info))
    {
        Some(Ok(Value::DateTime(now))) => Some(now),
        Some(Err(error)) => return Err(vec![error.context("--now").into()]),
        _ => None,
    };
    // Wiring hides the job's passwords, so it comes before anything that can quote the job.
    let written =
        scope.file.components.values().map(|own| own.enabled.as_ref().and_then(|item| item.flag().ok()));
    let job = session.wire(&scope, written.map(|flag| flag.unwrap_or(true)).collect());
    let context = Context::new(scope.clone(), info.clone(), given);
    let context = context.map_err(|problems| [scope.file.mistakes.clone(), problems].concat())?;

    let (resources, catchers, late_failure, primed, zone) = Default::default();
    let run = JobRun {
        session: session.clone(),
        info,
        context,
        resources,
        catchers,
        late_failure,
        primed,
        fixed_now,
        zone,
    };
    let must_finish = outer.as_ref().is_some_and(|outer| outer.frame.must_finish);
    let frame = Frame {
        run: Arc::new(run),
        job,
        globals: Arc::default(),
        outer,
        items: Vec::new(),
        retries: Vec::new(),
        events: None,
        must_finish,
    };
    Ok(Frame { job: session.wire(&scope, check::enabled(&frame)?), ..frame })
}

fn describe(session: &Session, scope: &Scope, given: &Given, outer: Option<&Attempt>) -> JobInfo {
    if let Some(task) = &session.task {
        let mut info = task.job.clone();
        info.threads = session.threads;
        return info;
    }
    let parent = outer.map(|outer| &outer.frame.run.info);
    let mut info = JobInfo::default();
    (info.name, info.project) = (scope.file.name.clone(), scope.file.project.clone());
    info.context_name =
        given.context_name.clone().or(scope.file.default_context.clone()).unwrap_or(DEFAULT_NAME.into());
    info.pid = std::iter::repeat_with(fastrand::alphanumeric).take(6).collect();
    info.father_pid = parent.map_or(&info.pid, |parent| &parent.pid).clone();
    info.root_pid = parent.map_or(&info.pid, |parent| &parent.root_pid).clone();
    info.timezone = scope.file.timezone.clone();
    info.threads = session.threads;
    info.has_fixed_clock = session.now.is_some();
    (info.folder, info.rehearsal) = (scope.file.folder().into(), session.rehearsal.is_some());
    info
}

/// Checks a job and runs it. The outer error is an invalid job, and the inner one the run's first
/// failure, which has been reported.
pub fn run(frame: &Frame) -> Checked<Result<(), Problem>> {
    let summary = check::job(frame)?;
    // A rehearsal needs no credentials for the components that it leaves out.
    let may_lack_values = summary.sets_context || frame.run.session.rehearsal.is_some();
    unless(if may_lack_values { Vec::new() } else { frame.run.context.missing() }, ())?;
    frame.run.catchers.open(frame, summary.catchers);

    let begin = events::stamp(frame, None, Event::new(Event::BEGIN));
    let unfinished = &frame.run.session.unfinished;
    lock(unfinished).push(Unfinished { frame: frame.clone(), started: Instant::now() });
    let mut failures = Vec::new();
    run_roots(frame, Starts::First, &mut failures);
    // A catcher may need the context or the connection that the prejob sets up.
    events::enqueue(frame, vec![begin]);
    run_roots(frame, Starts::InOrder, &mut failures);

    let is_this = |job: &mut Unfinished| Arc::ptr_eq(&job.frame.run, &frame.run);
    let this = lock(unfinished).extract_if(.., is_this).next();
    // If the job is gone, this thread was taken for stuck, and another has finished the job.
    Ok(this.map_or_else(|| Err(stopped().into()), |job| job.finish(failures)))
}

/// As [`run`], for the outermost job of a process. A signal stops it, even in a wait that nothing can end.
pub fn run_until_signal(frame: &Frame) -> Checked<Result<(), Problem>> {
    let session = &frame.run.session;
    let failed = |error: Error| vec![Problem::from(error)];
    session.signals.listen().map_err(failed)?;
    // A delegate has other processes to stop, and must not be left before it has.
    if session.delegate.is_some() {
        return run(frame);
    }
    let running = frame.clone();
    if let Some(outcome) = session.signals.watch(move || run(&running)).map_err(failed)? {
        return outcome;
    }

    let failure = Problem::from(session.signals.check().err().unwrap_or_else(stopped));
    let mut unfinished = std::mem::take(&mut *lock(&session.unfinished));
    tracing::warn!("a subjob has not stopped within a second, so the job ends without it");
    let mut announced = Some(failure.clone());
    while let Some(job) = unfinished.pop() {
        let (failure, announced) = (failure.clone(), announced.take());
        let finish = move || {
            announced.iter().for_each(|failure| subjob::announce(&job.frame, failure));
            job.finish(vec![failure])
        };
        let _already_failed = session.signals.watch(finish).map_err(failed)?;
    }
    announced.iter().for_each(console::report);
    Ok(Err(failure))
}

/// A job that has begun, and has yet to run its postjob.
pub struct Unfinished {
    frame: Frame,
    started: Instant,
}

impl Unfinished {
    /// Runs the postjob and the last catchers, ends the job's transactions, and gives its first failure.
    fn finish(self, mut failures: Vec<Problem>) -> Result<(), Problem> {
        let frame = Frame { must_finish: true, ..self.frame };
        let session = &frame.run.session;
        session.signals.cleaning_up(|| run_roots(&frame, Starts::Last, &mut failures));
        events::deliver(&frame, true);

        let outcome = end(&frame, failures.into_iter().next().map_or(Ok(()), Err));
        events::publish(&frame, None, vec![events::end(outcome.is_ok(), self.started)]);
        events::deliver(&frame, true);
        // The catchers of those last events may have failed, or begun transactions of their own.
        let outcome = outcome.and(end(&frame, Ok(())));
        frame.run.catchers.close();
        frame.run.resources.release();
        if outcome.is_err() {
            session.state.hold_back("a job failed");
        }
        outcome
    }
}

fn run_roots(frame: &Frame, starts: Starts, failures: &mut Vec<Problem>) {
    let subjobs = frame.job.graph.subjobs.iter().enumerate();
    for (id, _) in subjobs.filter(|(_, subjob)| subjob.starts == Some(starts)) {
        let keeps_going = frame.job.scope.file.keep_going && !failures.iter().any(Problem::ends_run);
        if failures.is_empty() || keeps_going || starts == Starts::Last {
            failures.extend(subjob::run(frame, id).err());
        }
    }
}

/// Ends the job's own transactions, and reports a failure that is new.
fn end(frame: &Frame, outcome: Result<(), Problem>) -> Result<(), Problem> {
    let late = lock(&frame.run.late_failure).take().inspect(console::report);
    let outcome = outcome.and(late.map_or(Ok(()), Err));
    let had_failed = outcome.is_err();
    let outcome = frame.run.resources.settle(outcome);
    if let (Err(failure), false) = (&outcome, had_failed) {
        subjob::announce(frame, failure);
    }
    outcome
}
