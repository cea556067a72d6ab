//! `rowmill verify`. Rowmill runs first, in a sandbox, so the old job then starts from the same files and rows.

mod compare;
mod copies;
mod expected;
mod finding;
mod old_job;
mod page;
mod sandbox;
mod tables;
mod talend;
mod watch;

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
    sync::Arc,
};

use compare::Comparer;
use finding::{Finding, Outcome, Verification};
use old_job::OldJob;
use rowmill_sdk::{Period, prelude::*};
use sandbox::{Outputs, Sandbox};

use crate::{
    command::{self, INVALID},
    diff, words,
};

/// Compare all that a job writes with what Talend's job writes. It exits with 1 if anything differs, and
/// with 2 if something could not be compared
#[derive(clap::Parser)]
#[command(bin_name = "rowmill verify", no_binary_name = true)]
#[command(group = clap::ArgGroup::new("old").required(true))]
pub struct Arguments {
    /// The job's TOML file
    #[arg(id = "file", value_name = "JOB")]
    job: PathBuf,
    /// The shell command that runs the old job. It runs for real, after Rowmill has run on copies
    #[arg(long, value_name = "COMMAND", group = "old")]
    talend: Option<String>,
    /// A folder with the outputs that Talend left earlier
    #[arg(long, value_name = "DIR", group = "old")]
    expected: Option<PathBuf>,
    /// Where to write the page [default: NAME-verify.html, after the job's file]
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Only say what the old job would touch
    #[arg(long, conflicts_with_all = ["expected", "yes", "report"])]
    dry_run: bool,
    /// Start the old job without asking. Only a terminal is asked
    #[arg(long, short, conflicts_with = "expected")]
    yes: bool,
    /// Stop the old job after this long, as in 30m
    #[arg(long, value_name = "TIME", conflicts_with = "expected", value_parser = period)]
    timeout: Option<Period>,
    /// A further folder in which to look for files that the old job writes
    #[arg(long, value_name = "DIR", conflicts_with = "expected")]
    watch: Vec<PathBuf>,
    /// Don't compare the files, tables or components whose names match, as in '*.log' or 'standard output'
    #[arg(long, value_name = "GLOB")]
    leave_out: Vec<glob::Pattern>,
    /// Accept files whose names differ only in their digits, as those with a time in them do
    #[arg(long, conflicts_with = "expected")]
    ignore_digits_in_names: bool,
    /// Where the job's state is kept [default: .rowmill/state beside the job]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    #[command(flatten)]
    options: diff::Options,
}

fn period(text: &str) -> Result<Period, String> {
    text.parse().map_err(|error: Error| error.to_string())
}

pub fn main(arguments: Arguments) -> Result<i32> {
    // As with `diff`, 1 means a difference and 2 means trouble.
    verify(&arguments).map_err(command::invalid)
}

fn verify(arguments: &Arguments) -> Result<i32> {
    let mut setup = arguments.options.job.setup(&arguments.job)?;
    setup.state_folder.clone_from(&arguments.state);
    if command::outline(&setup)?.is_none() {
        return Ok(INVALID);
    }
    if let Some(folder) = arguments.expected.iter().chain(&arguments.watch).find(|folder| !folder.is_dir()) {
        bail!("there is no folder {}", folder.display());
    }
    let stem = arguments.job.file_stem().unwrap_or_default().to_string_lossy();
    let report = arguments.report.clone().unwrap_or_else(|| format!("{stem}-verify.html").into());
    if !arguments.dry_run {
        // An earlier page must not be taken for this run's, and a bad path must show before the old job starts.
        page::write_unfinished(&report)?;
    }

    let folder = sandbox::private_folder()?;
    let old_job = OldJob::watch_for_signals(folder.path())?;
    let sandbox = Arc::new(Sandbox::new(folder.path())?);
    let account = sandbox.run(setup)?;
    let mut verification = Verification::new(account, arguments);
    let outputs = sandbox.finish(&verification.account, arguments.expected.is_some())?;
    let comparer = Comparer::new(arguments, &sandbox.folder);
    verification.findings.extend(outputs.skipped.iter().cloned());

    let failure = verification.failure();
    verification.findings.extend(failure.clone());
    match (&arguments.talend, &arguments.expected) {
        (Some(_), _) if failure.is_some() => {
            let reason = "it was not started, so the starting point is still there for another try";
            verification.findings.push(Finding::new("the old job", Outcome::NotCompared, reason));
        }
        (Some(old_command), _) => {
            command::show(&verification.mask(&announcement(old_command, &outputs))?);
            if arguments.dry_run {
                return Ok(0);
            }
            if !arguments.yes && !is_confirmed()? {
                bail!("the old job was not started");
            }
            talend::compare(&outputs, &old_job, &report, &comparer, &mut verification)?;
        }
        (_, Some(expected)) => {
            verification.findings.extend(expected::compare(&outputs, expected, &comparer)?)
        }
        (None, None) => {}
    }

    verification.conclude(&arguments.leave_out);
    if !arguments.dry_run {
        page::write(&report, &verification)?;
    }
    command::print(&verification.mask(&verification.text())?)?;
    if !arguments.dry_run {
        command::show(&format!("The page is {}\n", report.display()));
    }
    Ok(verification.exit_status())
}

/// What the old job is about to do, as far as Rowmill's run of the same job tells.
fn announcement(old_command: &str, outputs: &Outputs) -> String {
    let files = outputs.files.iter().map(|(path, copy)| match copy {
        None => ("delete", finding::shown(path)),
        Some(_) if path.exists() => ("change", finding::shown(path)),
        Some(_) => ("create", finding::shown(path)),
    });
    let tables = outputs.databases.iter().flat_map(|database| {
        database.tables.keys().map(|table| ("write", tables::subject(table, &database.name)))
    });
    let others = outputs.skipped.iter().map(|skipped| ("run", skipped.subject.clone()));
    let lines: String = files
        .chain(tables)
        .chain(others)
        .map(|(verb, subject)| format!("  {verb:6}  {}\n", words::visible(&subject)))
        .collect();
    format!(
        "Rowmill has run on copies, and has changed nothing.\n\
         The old job runs for real: {}\n\
         If it has the same settings, it will\n{}\
         It takes its paths and servers from its own context, and nothing that it does is undone.\n\n",
        words::visible(old_command),
        if lines.is_empty() { "  write no file and no table\n" } else { &lines },
    )
}

fn is_confirmed() -> Result<bool> {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return Ok(true);
    }
    command::show("Start it? [y/N] ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}
