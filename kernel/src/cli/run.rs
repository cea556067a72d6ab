//! `rowmill run`.

use std::{
    fs,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use bytesize::ByteSize;
use rowmill_sdk::{
    Context, Result,
    workbench::{Account, DelegateRef},
};

use super::{ContextArguments, invalid, status, summary::Summary};
use crate::{
    console::{self, Style},
    delegate,
    memory::{self, Memory},
    packs::Packs,
    plan::check,
    problem::{Checked, FAILED, Problem},
    run::{self, Options, Session},
    workbench,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The job's TOML file
    job: PathBuf,
    #[command(flatten)]
    context: ContextArguments,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// How much memory to use before rows go to disk, as in 512MiB [default: half of what there is]
    #[arg(long, value_name = "SIZE", value_parser = memory::parse_size)]
    memory: Option<usize>,
    /// Where to keep state [default: .rowmill/state beside the job]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// Fix the clock, as in "2024-01-31 09:00:00"
    #[arg(long, value_name = "TIME")]
    now: Option<String>,
    /// Write the run's counts and times to a JSON file
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// Write a page that shows the job with its counts, times, rejects and failures
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    pub style: Style,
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

/// Parses words that a pack's command has passed on, and gives the exit status of `then`.
pub fn with_words(words: Vec<String>, then: impl FnOnce(Arguments) -> u8) -> u8 {
    match <Passed as clap::Parser>::try_parse_from(words) {
        Ok(Passed { arguments, .. }) => {
            console::start(arguments.style);
            then(arguments)
        }
        Err(usage) => status(usage.print().map(|()| usage.exit_code() as u8).map_err(Into::into)),
    }
}

/// Checks the job, and shows each of its subjobs to `delegate`.
pub fn preview(arguments: Arguments, packs: Arc<Packs>, connect: bool, delegate: &DelegateRef) -> u8 {
    let session =
        Session::new(packs, Options { now: arguments.now, checks_with_data: connect, ..Options::default() });
    let checked = || -> Checked<_> {
        let frame = run::open(&session, session.read(&arguments.job)?, &arguments.context.given()?, None)?;
        check::job(&frame).map(|_| frame)
    };
    match checked() {
        Ok(frame) => status(delegate::preview(delegate, &frame).map(|()| 0)),
        Err(mistakes) => invalid(&mistakes),
    }
}

pub fn main(arguments: Arguments, packs: Arc<Packs>, delegate: Option<DelegateRef>) -> u8 {
    let started = Instant::now();
    let Arguments { job, context, threads, memory, state, now, stats, report, .. } = arguments;
    let report =
        report.map(|path| workbench::presenter(&packs, "--report").map(|presenter| (path, presenter)));
    let report = match report.transpose() {
        Ok(report) => report,
        Err(error) => return invalid(&[error.into()]),
    };
    let session = Session::new(
        packs,
        Options {
            threads: threads.map(usize::from),
            memory: Some(Memory::new(memory)),
            now,
            state_folder: state,
            keeps_account: report.is_some(),
            delegate,
            ..Options::default()
        },
    );
    let run = || -> Checked<_> {
        let frame = run::open(&session, session.read(&job)?, &context.given()?, None)?;
        session.stop_on_signals().map_err(|error| vec![error.into()])?;
        Ok((run::run(&frame)?, frame))
    };
    let (outcome, frame) = match run() {
        Ok(ended) => ended,
        Err(mistakes) => return invalid(&mistakes),
    };
    // The process is about to end, and a large job takes a while to free.
    std::mem::forget(frame.job.clone());
    if let spilled @ 1.. = session.memory.spilled() {
        tracing::info!("{} did not fit in memory, and went through temporary files", ByteSize(spilled));
    }
    let store_state = |()| session.state.commit().map_err(Problem::from).inspect_err(console::report);
    let failure = outcome.and_then(store_state).err();
    let exit_code = match (&failure, session.signal()) {
        (None, _) => 0,
        (Some(_), Some(signal)) => 128 + signal,
        (Some(failure), None) => failure.exit_status(),
    };

    let time = started.elapsed();
    let summary =
        Summary::new(frame.run.info.clone(), failure.as_ref(), exit_code, time, session.stats.all());
    summary.show();
    let stats = stats.map(|path| write(&path, summary.to_json()?));
    let report = report.map(|(path, presenter)| {
        let account = Account { exit_code, ..workbench::account(&frame, failure.as_ref(), time) };
        write(&path, presenter.report(account)?)
    });
    let errors = stats.into_iter().chain(report).filter_map(Result::err);
    errors.fold(exit_code, |exit_code, error| {
        console::report(&error.into());
        exit_code.max(FAILED)
    })
}

fn write(path: &Path, text: String) -> Result<()> {
    let folder = Path::new(".").join(path.parent().unwrap_or(path));
    let written = fs::create_dir_all(folder).and_then(|()| fs::write(path, text));
    written.context(|| format!("can't write {}", path.display()))
}
