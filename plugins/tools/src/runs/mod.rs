//! `rowmill runs`: the history of runs.

mod store;
mod text;

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use rowmill_sdk::{
    Context, Period, RealPath, Result, error,
    jiff::{Timestamp, civil::DateTime, tz::TimeZone},
    serde::Serialize,
    serde_json,
};
use rowmill_sdk_host::{
    history::{Outcome, Record, RunSummary, spell_time},
    private,
};

use crate::{command, picture};

/// How many runs are listed when nothing says how far back to go.
const USUAL_LIMIT: usize = 50;

/// List earlier runs, with the latest last, or show one
#[derive(clap::Parser)]
#[command(bin_name = "rowmill runs", no_binary_name = true, args_conflicts_with_subcommands = true)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    /// Only the runs of the job with this name, or in this file
    job: Option<String>,
    /// Only the runs that failed, were invalid, were stopped or were killed
    #[arg(long)]
    failed: bool,
    /// Only the runs that started since then, as in 12h, 7d or "2024-01-31 09:00"
    #[arg(long, value_name = "WHEN", value_parser = parse_since)]
    since: Option<Timestamp>,
    /// List only so many of the latest [default: 50, or all with --since]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Print a JSON list
    #[arg(long)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show one run, with its errors, counts, child jobs and context
    Show {
        /// The run's id, or a job's name or file for its latest run
        run: String,
        /// Print all that is recorded, as JSON
        #[arg(long)]
        json: bool,
        /// Write the run's report, as `run --report` does
        #[arg(long, value_name = "FILE", conflicts_with = "json")]
        report: Option<PathBuf>,
    },
}

fn parse_since(text: &str) -> Result<Timestamp, String> {
    if let Ok(Period(period)) = text.parse() {
        return Ok(Timestamp::now().checked_sub(period).unwrap_or(Timestamp::UNIX_EPOCH));
    }
    let local = |_| text.parse::<DateTime>().and_then(|time| TimeZone::system().to_timestamp(time));
    text.parse().or_else(local).map_err(|_| "write a length of time, such as 12h, or a date".into())
}

/// Tells the runs of the job that `written` names, by its name or by its file.
fn is_of_job(written: &str) -> impl Fn(&RunSummary) -> bool {
    let file = Path::new(written).real_path().ok();
    move |run| run.job == written || file.as_deref() == Some(Path::new(&run.path))
}

pub fn main(arguments: Arguments) -> Result<i32> {
    match &arguments.action {
        None => list(&arguments)?,
        Some(Action::Show { run, report: Some(path), .. }) => write_report(find(run)?, path)?,
        Some(Action::Show { run, json: true, .. }) => print_json(&find(run)?)?,
        Some(Action::Show { run, .. }) => command::print(&text::record(&find(run)?))?,
    }
    Ok(0)
}

fn list(Arguments { job, failed, since, limit, json, .. }: &Arguments) -> Result<()> {
    let most = limit.unwrap_or(if since.is_some() { usize::MAX } else { USUAL_LIMIT });
    let first_day = since.map(|since| TimeZone::UTC.to_datetime(since).date());
    let earliest = since.map(spell_time).unwrap_or_default();
    let is_of_job = job.as_deref().map(is_of_job);
    let is_wanted = |run: &RunSummary| {
        run.started >= earliest
            && !(*failed && matches!(run.outcome, Outcome::Running | Outcome::Succeeded))
            && is_of_job.as_ref().is_none_or(|is_of_job| is_of_job(run))
    };
    let mut runs = Vec::new();
    for day in store::days()? {
        if runs.len() > most || Some(day.date) < first_day {
            break;
        }
        runs.extend(day.runs()?.into_iter().filter(is_wanted));
    }
    if runs.len() > most && limit.is_none() {
        command::show(&format!("these are the latest {most} runs: `--since` or `--limit` lists more\n"));
    }
    runs.truncate(most);
    runs.reverse();
    match (json, runs.is_empty()) {
        (true, _) => print_json(&runs),
        // With nothing to tell, cron sends no mail.
        (false, true) => Ok(()),
        (false, false) => command::print(&text::list(&runs)),
    }
}

fn print_json(value: &impl Serialize) -> Result<()> {
    command::print(&(serde_json::to_string_pretty(value)? + "\n"))
}

fn find(written: &str) -> Result<Record> {
    let is_of_job = is_of_job(written);
    let mut days = store::days()?;
    // An id starts with its day, so that day is looked at first.
    days.sort_by_cached_key(|day| !written.starts_with(&day.date.strftime("%Y%m%d-").to_string()));
    for day in days {
        if let Some(run) = day.runs()?.into_iter().find(|run| run.id == written || is_of_job(run)) {
            return Ok(day.record(run));
        }
    }
    Err(error!("the history has no run `{written}`, and no run of a job of that name")
        .help("`rowmill runs` lists the runs"))
}

fn write_report(Record { run, mut account, .. }: Record, path: &Path) -> Result<()> {
    if account.jobs.is_empty() {
        let error = error!("the run {} has no report, since it has recorded no end", run.id);
        return Err(error.help("leave out `--report` to see what is known of it"));
    }
    account.started = text::local_time(&run.started, &TimeZone::system());
    let page = picture::report(&account)?;
    let write = || -> Result<()> {
        fs::create_dir_all(Path::new(".").join(path.parent().unwrap_or(path)))?;
        Ok(private::create(path)?.write_all(page.as_bytes())?)
    };
    write().context(|| format!("can't write {}", path.display()))
}
