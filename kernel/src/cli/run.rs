//! `rowmill run`.

use std::{
    fs::{self, File},
    io::{self, Write},
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Instant,
};

use bytesize::ByteSize;
use rowmill::{
    console::Console,
    delegate::{self, Delegation},
    memory::{self, Memory},
    private,
    problem::{Checked, FAILED, INVALID, Problem},
    run::{self, Drive, Frame, Options, Start, StateOptions},
    workbench::{self, CommandLine},
};
use rowmill_sdk::{Context, Result};
use rowmill_sdk_host::{
    history::Outcome,
    workbench::{Account, Call, DelegateRef, Outline},
};

use super::{
    Cli, ContextArguments, LogArguments, follow, overlap,
    recorder::{self, Recorder},
    signals,
    summary::Summary,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The job's TOML file
    pub(super) job: PathBuf,
    #[command(flatten)]
    pub(super) context: ContextArguments,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// How much memory to use before rows go to disk, as in 512MiB [default: half of what there is]
    #[arg(long, value_name = "SIZE", value_parser = memory::parse_size)]
    memory: Option<usize>,
    /// Where to keep state [default: .rowmill/state beside the job]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// Keep the stored marks, although the values that choose the source have changed
    #[arg(long)]
    same_source: bool,
    /// Go on with the job's last failed run, and skip what that has committed
    #[arg(long)]
    resume: bool,
    /// Resume even if tables or uploads are no longer as the failed run left them
    #[arg(long, requires = "resume")]
    trust_outputs: bool,
    /// Fix the clock, as in "2024-01-31 09:00:00"
    #[arg(long, value_name = "TIME")]
    pub(super) now: Option<String>,
    /// Write the run's counts and times to a JSON file
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// Write a page that shows the job with its counts, times, rejects and failures
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Keep a sample of the rejected rows in the history, which otherwise holds no rows
    #[arg(long)]
    keep_rejects: bool,
    /// For a program that shows the run: log as JSON, with what the job prints and the counts so far
    #[arg(long)]
    follow: bool,
    #[command(flatten)]
    pub(super) log: LogArguments,
    /// Whether another program has started the run, and so has taken standard input.
    #[arg(skip)]
    pub(super) is_called: bool,
}

/// The same, as a pack's command passes them on.
#[derive(clap::Parser)]
#[command(override_usage = "rowmill <COMMAND> <JOB> [OPTIONS]", no_binary_name = true)]
struct Passed {
    #[command(flatten)]
    arguments: Arguments,
    /// It has been read ahead of the command.
    #[arg(long, hide = true)]
    packs: Vec<PathBuf>,
}

impl CommandLine for Cli {
    fn run(&self, words: Vec<String>, delegate: DelegateRef) -> u8 {
        self.with_words(words, |arguments| {
            self.console.set_style(arguments.log.style_of_run());
            self.run_job(arguments, Drive::Delegate(Box::new(Delegation(delegate))))
        })
    }

    fn call(&self, words: Vec<String>, call: Call) -> u8 {
        self.with_words(words, |arguments| self.call_job(arguments, call))
    }

    fn interrupt(&self) {
        self.cancel.terminate();
    }

    fn preview(&self, words: Vec<String>, opens_data: bool, delegate: DelegateRef) -> u8 {
        self.with_words(words, |Arguments { job, context, now, .. }| {
            let session =
                self.session(Options { drive: Drive::Check { opens_data }, now, ..Options::default() });
            let checked = || -> Checked<_> {
                let frame = run::open(&session, session.read(&job)?, &context.given()?, None)?;
                frame.planner().check().map(|_| frame)
            };
            match checked() {
                Ok(frame) => self.status(delegate::preview(&delegate, &frame).map(|()| 0)),
                Err(mistakes) => self.invalid(&mistakes),
            }
        })
    }
}

impl Cli {
    /// Parses words that a pack's command has passed on, and gives the exit status of `then`.
    fn with_words(&self, words: Vec<String>, then: impl FnOnce(Arguments) -> u8) -> u8 {
        match <Passed as clap::Parser>::try_parse_from(words) {
            Ok(Passed { arguments, .. }) => {
                self.console.set_style(arguments.log.style());
                then(arguments)
            }
            Err(usage) => self.status(usage.print().map(|()| usage.exit_code() as u8).map_err(Into::into)),
        }
    }

    pub fn run_job(&self, arguments: Arguments, drive: Drive) -> u8 {
        let started = Instant::now();
        let started_at = jiff::Timestamp::now();
        let keep_rejects = arguments.keep_rejects;
        if arguments.follow {
            self.console.be_followed();
        }
        let is_called = arguments.is_called;
        let is_recorded = !matches!(drive, Drive::Rehearse { .. });
        let observers = if is_recorded { recorder::observers(&self.packs) } else { Vec::new() };
        let start = match (&drive, arguments.resume) {
            (Drive::Run, true) => Some(Start::Resume { trusts_outputs: arguments.trust_outputs }),
            (Drive::Run, false) => Some(Start::Afresh),
            (_, true) => {
                return self.invalid(&[rowmill_sdk::error!("only `rowmill run` takes `--resume`").into()]);
            }
            (_, false) => None,
        };
        let Arguments { job, context, threads, memory, state, same_source, now, stats, report, .. } =
            arguments;
        let session = self.session(Options {
            drive,
            cancel: self.cancel.clone(),
            threads: threads.map(usize::from),
            memory: Some(Memory::new(memory)),
            now,
            state: StateOptions { folder: state, same_source },
            start,
            keeps_account: report.is_some() || keep_rejects,
            has_brief_account: report.is_none() && observers.is_empty(),
            is_observed: !observers.is_empty(),
        });
        if stats.is_some() {
            session.pool.clock.start();
        }
        let report = report
            .map(|path| workbench::presenter(&self.packs, "--report").map(|presenter| (path, presenter)));
        let report = match report.transpose() {
            Ok(report) => report,
            Err(error) => return self.invalid(&[error.into()]),
        };

        let open = |file| run::open(&session, file, &context.given()?, None);
        let opened = session.read_root(&job, None).and_then(open);
        let recorder =
            is_recorded.then(|| Recorder::begin(&job, opened.as_ref().ok(), started_at, observers));
        let mut run_lock = None;
        let outcome = opened.clone().and_then(|frame| {
            signals::forward_to(&session.cancel).map_err(|error| vec![error.into()])?;
            if is_called && let Some(reader) = overlap::reader_of_standard_input(&frame) {
                let error =
                    rowmill_sdk::error!("a job that another program calls has no standard input to read");
                return Err(vec![reader.mistake(error.help("name a file, or pass the rows in `given`"))]);
            }
            let turn =
                recorder.as_ref().map_or(Ok(None), |recorder| overlap::wait_for_turn(&frame, recorder.id()));
            match turn.map_err(Problem::from) {
                Ok(lock) => run_lock = lock,
                Err(failure) => {
                    self.console.report(&failure);
                    return Ok(Err(failure));
                }
            }
            follow::while_running(&frame, || run::run_until_signal(&frame))
        });
        let ending = match &outcome {
            Ok(Err(failure)) if failure.ends_run() || session.cancel.received().is_some() => Outcome::Stopped,
            Ok(_) => Outcome::Failed,
            Err(_) => Outcome::Invalid,
        };
        let (mut summary, mut account) = match (outcome, &opened) {
            (Ok(outcome), Ok(frame)) => {
                conclude(frame, outcome, started, recorder.as_ref().is_some_and(Recorder::wants_account))
            }
            (outcome, _) => {
                refuse(&self.console, &job, opened.as_ref().ok(), &outcome.err().unwrap_or_default(), started)
            }
        };
        drop(run_lock);
        // The process is about to end, and a large job takes a while to free.
        std::mem::forget(opened);

        let stats = stats.map(|path| write(&path, summary.to_json()?, |path| File::create(path)));
        let report =
            report.map(|(path, presenter)| write(&path, presenter.report(account.clone())?, private::create));
        for error in stats.into_iter().chain(report).filter_map(Result::err) {
            summary.error.get_or_insert_with(|| self.console.secrets.mask(&error.to_string()));
            summary.exit_code = summary.exit_code.max(FAILED);
            self.console.report(&error.into());
        }

        if !keep_rejects {
            recorder::forget_rows(&mut account);
        }
        let ending = if summary.exit_code == 0 { Outcome::Succeeded } else { ending };
        if let Some(recorder) = recorder {
            recorder.end(&session, &summary, ending, account);
        }
        summary.exit_code
    }
}

/// Stores the state of a job that has run, and shows its counts. The account is empty unless it is wanted.
fn conclude(
    frame: &Frame,
    outcome: Result<(), Problem>,
    started: Instant,
    is_recorded: bool,
) -> (Summary, Account) {
    let session = frame.session();
    let console = &session.console;
    if let spilled @ 1.. = session.memory.spilled() {
        tracing::info!("{} did not fit in memory, and went through temporary files", ByteSize(spilled));
    }
    let failure = session.conclude(outcome).err();
    let exit_code = match (&failure, session.cancel.received()) {
        (None, _) => 0,
        (Some(_), Some(signal)) => 128 + signal,
        (Some(failure), None) => failure.exit_status(),
    };
    let time = started.elapsed();
    let summary = Summary::new(console, &frame.run.info, failure.as_ref(), exit_code, time, session.steps());
    summary.show(console);
    let account = match (session.keeps_account, is_recorded) {
        (true, _) => workbench::account(frame, failure.as_ref(), time),
        (false, true) => workbench::undated_account(frame, failure.as_ref(), time),
        (false, false) => Account::default(),
    };
    (summary, Account { exit_code, ..account })
}

/// Reports the mistakes of a job that can't start. Whoever watches its figures must still hear of the run.
fn refuse(
    console: &Console,
    path: &Path,
    frame: Option<&Frame>,
    mistakes: &[Problem],
    started: Instant,
) -> (Summary, Account) {
    mistakes.iter().for_each(|mistake| console.report(mistake));
    let mut job = frame.map(|frame| (*frame.run.info).clone()).unwrap_or_default();
    let mut account = workbench::account_of_invalid(console, frame, mistakes, started.elapsed());
    if frame.is_none() {
        job.name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        account.jobs.push(Outline { name: job.name.clone(), path: path.into(), ..Outline::default() });
    }
    account.failure = account.mistakes.first().cloned();
    account.failures.clone_from(&account.mistakes);
    (Summary::new(console, &job, mistakes.first(), INVALID, started.elapsed(), Vec::new()), account)
}

fn write(path: &Path, text: String, create: fn(&Path) -> io::Result<File>) -> Result<()> {
    let folder = Path::new(".").join(path.parent().unwrap_or(path));
    let written = fs::create_dir_all(folder).and_then(|()| create(path)?.write_all(text.as_bytes()));
    written.context(|| format!("can't write {}", path.display()))
}
