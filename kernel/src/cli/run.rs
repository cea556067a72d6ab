//! `rowmill run`.

use std::{
    num::NonZeroUsize,
    path::PathBuf,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Instant,
};

use super::{ContextArguments, invalid, summary::Summary};
use crate::{
    console::{self, Style},
    packs::Packs,
    problem::{Checked, FAILED, Problem},
    run::{self, Options, Session},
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
    /// Where to keep state [default: .rowmill/state beside the job]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// Fix the clock, as in "2024-01-31 09:00:00"
    #[arg(long, value_name = "TIME")]
    now: Option<String>,
    /// Write the run's counts and times to a JSON file
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    #[command(flatten)]
    pub style: Style,
}

pub fn main(arguments: Arguments, packs: Arc<Packs>) -> u8 {
    let started = Instant::now();
    let Arguments { job, context, threads, state, now, stats, .. } = arguments;
    let session = Session::new(
        packs,
        Options { threads: threads.map(usize::from), now, state_folder: state, ..Options::default() },
    );
    let run = || -> Checked<_> {
        let frame = run::open(&session, session.read(&job)?, &context.given()?, None)?;
        session.stop_on_signals().map_err(|error| vec![error.into()])?;
        Ok((run::run(&frame)?, frame.run.info.clone()))
    };
    let (outcome, job) = match run() {
        Ok(ended) => ended,
        Err(mistakes) => return invalid(&mistakes),
    };
    let failure = outcome.and_then(|()| store_state(&session)).err();
    let exit_code = match (&failure, session.signal()) {
        (None, _) => 0,
        (Some(_), Some(signal)) => 128 + signal,
        (Some(failure), None) => failure.exit_status(),
    };

    let summary = Summary::new(job, failure.as_ref(), exit_code, started.elapsed(), session.stats.all());
    summary.show();
    match stats.map_or(Ok(()), |path| summary.write(&path)) {
        Ok(()) => exit_code,
        Err(error) => {
            console::report(&error.into());
            exit_code.max(FAILED)
        }
    }
}

/// State moves last, and only if no subjob failed, recovered or not.
fn store_state(session: &Session) -> Result<(), Problem> {
    if session.has_failed.load(Relaxed) {
        return Ok(());
    }
    session.state.commit().map_err(Problem::from).inspect_err(console::report)
}
