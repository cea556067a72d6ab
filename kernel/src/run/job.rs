//! One run of one job, from its prejob to its postjob.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
    sync::{Arc, Mutex, OnceLock},
    time::Instant,
};

use jiff::tz::TimeZone;
use rowmill_sdk::{
    DateTime, Error, Field, JobInfo, Type, Value,
    control::{Event, Starts},
    protocol::Json,
};
use rowmill_sdk_text::Convert;

use super::{
    Attempt, Drive, Frame, Session,
    events::{self, Catchers},
    resources::Resources,
    resume::{self, Recording},
    side_by_side::{self, Places},
    state::Committer,
    subjob,
    used_input::UsedInput,
};
use crate::{
    flow::stopped,
    job::{ContextValues, DEFAULT_CONTEXT, Given, JobFile},
    plan::Expressions,
    problem::{Checked, Problem, unless_any},
    threads::lock,
};

pub struct JobRun {
    pub session: Arc<Session>,
    pub info: Arc<JobInfo>,
    pub context: Arc<ContextValues>,
    pub resources: Resources,
    pub catchers: Catchers,
    /// A failure, such as a false assertion, that lets the job go on and fails it at its end.
    pub late_failure: Mutex<Option<Problem>>,
    /// The settings that each component was last primed with.
    pub primed: Mutex<HashMap<usize, Json>>,
    /// The subjobs that have started at least once.
    pub started: Mutex<HashSet<usize>>,
    /// The child jobs that have passed their check, which a loop need not repeat for each item.
    pub(super) sound_children: Mutex<HashSet<PathBuf>>,
    /// Child jobs share that of the outermost job.
    pub used_input: Arc<UsedInput>,
    /// Set for a child job with `commit_state`.
    pub(super) committer: OnceLock<Committer>,
    fixed_now: Option<DateTime>,
    zone: OnceLock<TimeZone>,
}

impl JobRun {
    pub fn now(&self) -> DateTime {
        self.fixed_now.unwrap_or_else(|| {
            let now = jiff::Timestamp::now();
            let zone = self.zone.get_or_init(|| self.info.zone().unwrap_or(TimeZone::UTC));
            // Java's clock has milliseconds, and jobs expect no more digits than that.
            DateTime(
                now.as_millisecond() * 1000 + i64::from(zone.to_offset(now).seconds()) * DateTime::SECOND,
            )
        })
    }
}

/// Sets up a run of a job, inside `outer` if it is a child job. Nothing has run yet.
pub fn open(
    session: &Arc<Session>,
    job: Arc<Expressions>,
    given: &Given,
    outer: Option<Arc<Attempt>>,
) -> Checked<Frame> {
    let info = describe(session, &job.file, given, outer.as_deref());
    open_as(session, job, info, given, outer)
}

/// As [`open`], with the facts of a run that another process has begun.
pub fn open_as(
    session: &Arc<Session>,
    job: Arc<Expressions>,
    info: JobInfo,
    given: &Given,
    outer: Option<Arc<Attempt>>,
) -> Checked<Frame> {
    let info = Arc::new(info);
    let fixed_now =
        session.now.as_deref().map(|now| Value::from(now).convert(&Field::new("", Type::DateTime), &info));
    let fixed_now = match fixed_now {
        Some(Ok(Value::DateTime(now))) => Some(now),
        Some(Err(error)) => return Err(vec![error.context("--now").into()]),
        _ => None,
    };
    let context = ContextValues::new(&job.file, info.clone(), given, session.console.secrets.clone());
    let context = context.map_err(|problems| [job.file.mistakes.clone(), problems].concat())?;
    let run = JobRun {
        session: session.clone(),
        info,
        context: Arc::new(context),
        resources: Resources::default(),
        catchers: Catchers::default(),
        late_failure: Mutex::default(),
        primed: Mutex::default(),
        started: Mutex::default(),
        sound_children: Mutex::default(),
        used_input: outer.as_ref().map(|outer| outer.frame.run.used_input.clone()).unwrap_or_default(),
        committer: OnceLock::new(),
        fixed_now,
        zone: OnceLock::new(),
    };

    // `enabled` may be an expression, and evaluating that takes a wired job. So the job is first wired
    // with only the plain flags heeded.
    let plain_flags = job
        .file
        .components
        .values()
        .map(|component| component.enabled.as_ref().and_then(|item| item.flag().ok()));
    let frame = Frame {
        run: Arc::new(run),
        job: session.wire(&job, plain_flags.map(|flag| flag.unwrap_or(true)).collect()),
        globals: Arc::default(),
        arrivals: Arc::default(),
        must_finish: outer.as_ref().is_some_and(|outer| outer.frame.must_finish),
        follows_failure: false,
        places: None,
        unit: outer.as_ref().and_then(|outer| outer.frame.unit.clone()),
        item_key: 0,
        item_number: 0,
        recording: outer.as_ref().map_or(Recording::Each, |outer| outer.frame.recording),
        outer,
        iterator: None,
        items: Vec::new(),
        retries: Vec::new(),
        events: None,
        item_notes: None,
        held_output: None,
    };
    Ok(Frame { job: session.wire(&job, frame.planner().enabled()?), ..frame })
}

fn describe(session: &Session, file: &JobFile, given: &Given, outer: Option<&Attempt>) -> JobInfo {
    let parent = outer.map(|outer| &outer.frame.run.info);
    let mut info = JobInfo::default();
    info.name = file.name.clone();
    info.project = file.project.clone();
    info.context_name =
        given.context_name.clone().or(file.default_context.clone()).unwrap_or(DEFAULT_CONTEXT.into());
    info.pid = std::iter::repeat_with(fastrand::alphanumeric).take(6).collect();
    info.father_pid = parent.map_or(&info.pid, |parent| &parent.pid).clone();
    info.root_pid = parent.map_or(&info.pid, |parent| &parent.root_pid).clone();
    info.timezone = file.timezone.clone();
    info.wraps_integers = file.wraps_integers;
    let inherited = parent.map_or(&[][..], |parent| &parent.jars);
    info.jars =
        inherited.iter().chain(file.jars.iter().filter(|jar| !inherited.contains(jar))).cloned().collect();
    info.imports = file.imports.clone();
    info.pure = file.pure.clone();
    info.threads = session.pool.limit();
    info.has_fixed_clock = session.now.is_some();
    info.folder = file.folder().into();
    info.rehearsal = matches!(session.drive, Drive::Rehearse { .. });
    info.sandbox = session.drive.sandbox().cloned();
    info
}

/// Checks a job and runs it. The outer error is an invalid job, and the inner one the run's first
/// failure, which has been reported.
pub fn run(frame: &Frame) -> Checked<Result<(), Problem>> {
    let _in_run = tracing::info_span!("run", job = %frame.run.info.name).entered();
    let checked = frame.planner().check()?;
    // A rehearsal needs no credentials for the components that it leaves out.
    let may_lack_values = checked.sets_context || frame.run.info.rehearsal;
    unless_any(if may_lack_values { Vec::new() } else { frame.run.context.missing() }, ())?;
    let unit = match frame.session().start.filter(|_| frame.outer.is_none()) {
        Some(start) => resume::begin(frame, start).map_err(|refusal| vec![refusal.into()])?,
        None => frame.unit.clone(),
    };
    let frame = &Frame { unit, ..frame.clone() };
    if let Err(failure) = frame.run.context.fetch_secrets() {
        subjob::announce(frame, &failure);
        return Ok(Err(failure));
    }
    if frame.outer.is_none() {
        resume::check_outputs(frame).map_err(|refusal| vec![refusal.into()])?;
    }
    frame.run.catchers.open(frame, checked.catchers);

    // The local time takes the machine's time zones to be listed, which would slow a short run.
    let is_wanted = frame.run.catchers.listen_to(Event::BEGIN);
    let begin = is_wanted.then(|| events::stamp(frame, None, Event::new(Event::BEGIN)));
    let unfinished = &frame.session().unfinished;
    lock(unfinished).push(Unfinished { frame: frame.clone(), started: Instant::now() });
    let mut failures = Vec::new();
    run_roots(frame, Starts::First, &mut failures);
    // A catcher may need the context or the connection that the prejob sets up.
    events::enqueue(frame, Vec::from_iter(begin));
    // A rehearsal is to give the same result each time.
    let limit = frame
        .job
        .file
        .parallel
        .filter(|&limit| limit > 1 && matches!(frame.session().drive, Drive::Run | Drive::Adapted(_)));
    let places = limit.map(|limit| Arc::new(Places::new(limit, checked.footprints)));
    run_roots(&Frame { places, ..frame.clone() }, Starts::InOrder, &mut failures);
    if frame.outer.is_none() && failures.is_empty() {
        let unchecked = resume::require_outputs(frame).map_err(Problem::from);
        failures.extend(unchecked.inspect_err(|failure| subjob::announce(frame, failure)).err());
    }

    let is_this = |job: &mut Unfinished| Arc::ptr_eq(&job.frame.run, &frame.run);
    let this = lock(unfinished).extract_if(.., is_this).next();
    // If the job is gone, this thread was taken for stuck, and another has finished the job.
    Ok(this.map_or_else(|| Err(stopped().into()), |job| job.finish(failures)))
}

/// As [`run`], for the outermost job of a process. A signal stops it, even in a wait that nothing can end.
pub fn run_until_signal(frame: &Frame) -> Checked<Result<(), Problem>> {
    let session = &frame.run.session;
    let failed = |error: Error| vec![Problem::from(error)];
    // A delegate has other processes to stop, and must not be left before it has.
    if let Drive::Delegate(_) = session.drive {
        return run(frame);
    }
    let running = frame.clone();
    if let Some(outcome) = session.watch.run(&session.cancel, move || run(&running)).map_err(failed)? {
        return outcome;
    }

    let failure = Problem::from(session.cancel.check().err().unwrap_or_else(stopped));
    let mut unfinished = std::mem::take(&mut *lock(&session.unfinished));
    tracing::warn!("a subjob has not stopped within a second, so the job ends without it");
    let mut announced = Some(failure.clone());
    while let Some(job) = unfinished.pop() {
        let (failure, announced) = (failure.clone(), announced.take());
        let finish = move || {
            announced.iter().for_each(|failure| subjob::announce(&job.frame, failure));
            job.finish(vec![failure])
        };
        let _already_failed = session.watch.run(&session.cancel, finish).map_err(failed)?;
    }
    announced.iter().for_each(|failure| session.console.report(failure));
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
        let follows_failure = !failures.is_empty() || lock(&self.frame.run.late_failure).is_some();
        let frame = Frame { must_finish: true, follows_failure, ..self.frame };
        let session = &frame.run.session;
        session.watch.cleaning_up(|| run_roots(&frame, Starts::Last, &mut failures));
        events::deliver(&frame, true);

        let outcome = end(&frame, failures.into_iter().next().map_or(Ok(()), Err));
        events::publish(&frame, None, vec![events::end(outcome.is_ok(), self.started)]);
        events::deliver(&frame, true);
        // The catchers of those last events may have failed, or begun transactions of their own.
        let outcome = outcome.and(end(&frame, Ok(())));
        if frame.outer.is_none() {
            let settled = frame.run.used_input.settle(outcome.is_ok());
            settled.unwrap_or_else(|error| tracing::warn!("{error}"));
        }
        frame.run.catchers.close();
        frame.run.resources.release();
        if outcome.is_err() {
            frame.hold_back_state("a job failed");
        }
        outcome
    }
}

/// Runs the subjobs that have no trigger, and that start at this point of the job.
fn run_roots(frame: &Frame, starts: Starts, failures: &mut Vec<Problem>) {
    let subjobs = frame.job.graph.subjobs.iter().enumerate();
    let roots: Vec<_> =
        subjobs.filter(|(_, subjob)| subjob.starts == Some(starts)).map(|(id, _)| id).collect();
    let stops = |failure: &Problem| {
        starts != Starts::Last && !failure.is_recovered && (!frame.job.file.keep_going || failure.ends_run())
    };
    if !failures.iter().any(stops) {
        failures.extend(
            side_by_side::run_all(frame, &roots, stops).into_iter().filter(|failure| !failure.is_recovered),
        );
    }
}

/// Ends the job's own transactions, and reports a failure that is new.
fn end(frame: &Frame, outcome: Result<(), Problem>) -> Result<(), Problem> {
    let late =
        lock(&frame.run.late_failure).take().inspect(|failure| frame.session().console.report(failure));
    let outcome = outcome.and(late.map_or(Ok(()), Err));
    let had_failed = outcome.is_err();
    let outcome = frame.run.resources.settle(outcome);
    if let (Err(failure), false) = (&outcome, had_failed) {
        subjob::announce(frame, failure);
    }
    outcome
}
