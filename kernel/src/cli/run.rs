//! `rowmill run`.

use std::{
    fs,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use bytesize::ByteSize;
use rowmill_sdk::{Context, Result, workbench::Account};

use super::{ContextArguments, invalid, summary::Summary};
use crate::{
    console::{self, Style},
    memory::{self, Memory},
    packs::Packs,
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

pub fn main(arguments: Arguments, packs: Arc<Packs>) -> u8 {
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
