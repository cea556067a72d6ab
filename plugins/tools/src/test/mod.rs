//! `rowmill test`.

mod case;
mod expect;
mod given;
mod junit;
mod rows;
mod spec;

use std::{
    fs,
    path::{Path, PathBuf},
    time::Instant,
};

use case::Verdict;
use rowmill_sdk::{Context, Result, error};
use spec::TestFile;

use crate::{
    command::{self, FAILED, INVALID},
    words,
};

/// Run the tests in jobs. Nothing is written or sent, and no state moves
#[derive(clap::Parser)]
#[command(bin_name = "rowmill test", no_binary_name = true)]
pub struct Arguments {
    /// Jobs, or folders to look for them in
    #[arg(default_value = ".")]
    jobs: Vec<PathBuf>,
    /// Run only the tests whose names hold this
    #[arg(short = 'k', long, value_name = "TEXT")]
    filter: Option<String>,
    /// Rewrite the expected rows that differ, as the job gives them now
    #[arg(long)]
    update: bool,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

/// One test that has run.
struct Ran {
    job: PathBuf,
    name: String,
    verdict: Verdict,
    seconds: f64,
}

pub fn main(arguments: Arguments) -> Result<i32> {
    let (mut jobs, mut results, mut untested) = (Vec::new(), Vec::new(), 0);
    arguments.jobs.iter().try_for_each(|path| find_jobs(path, &mut jobs))?;
    for path in &jobs {
        let ran = run_file(path, &arguments, &mut untested)?;
        results.extend(ran);
    }
    if let Some(path) = &arguments.junit {
        command::write_file(path, &junit::write(&results))?;
    }
    if results.is_empty() {
        let help = "add a `[tests.NAME]` with `given` and `expect` rows";
        return Err(command::invalid(match &arguments.filter {
            Some(text) => error!("no test has {text:?} in its name"),
            None => error!("there are no tests to run").help(help),
        }));
    }
    command::print(&summary(&results, untested))?;
    Ok(results.iter().map(|ran| ran.verdict.exit_status()).max().unwrap_or(0))
}

/// Adds `path`, or the jobs under it in name order.
fn find_jobs(path: &Path, jobs: &mut Vec<PathBuf>) -> Result<()> {
    if !path.is_dir() {
        jobs.push(path.into());
        return Ok(());
    }
    let entries = fs::read_dir(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = entries.context(|| format!("can't read {}", path.display()))?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries.iter().filter(|entry| !entry.file_name().to_string_lossy().starts_with('.')) {
        let path = entry.path();
        let is_job = || {
            path.extension().is_some_and(|extension| extension == "toml")
                && fs::read_to_string(&path).is_ok_and(|text| spec::looks_like_a_job(&text))
        };
        if entry.file_type()?.is_dir() || is_job() {
            find_jobs(path.strip_prefix(".").unwrap_or(&path), jobs)?;
        }
    }
    Ok(())
}

fn run_file(path: &Path, arguments: &Arguments, untested: &mut u64) -> Result<Vec<Ran>> {
    let report = |name: &str, verdict: Verdict, started: Instant| {
        let ran =
            Ran { job: path.into(), name: name.into(), verdict, seconds: started.elapsed().as_secs_f64() };
        command::print(&ran.to_text()).map(|()| ran)
    };
    let file = match TestFile::read(path) {
        Ok(file) => file,
        Err(error) => return Ok(vec![report("tests", case::invalid(error)?, Instant::now())?]),
    };
    *untested += u64::from(file.tests.is_empty());
    let (mut results, mut edits) = (Vec::new(), Vec::new());
    let is_wanted =
        |test: &&spec::Test| arguments.filter.as_ref().is_none_or(|text| test.name.contains(text));
    for test in file.tests.iter().filter(is_wanted) {
        let started = Instant::now();
        let verdict = case::run(path, test, arguments.update.then_some(&mut edits))?;
        results.push(report(&test.name, verdict, started)?);
    }
    file.apply(edits)?;
    Ok(results)
}

impl Verdict {
    fn exit_status(&self) -> i32 {
        match self {
            Self::Passed | Self::Updated(_) => 0,
            Self::Failed(_) => FAILED,
            Self::Invalid(_) => INVALID,
        }
    }
}

impl Ran {
    fn to_text(&self) -> String {
        let (word, details) = match &self.verdict {
            Verdict::Passed => ("ok", ""),
            Verdict::Updated(details) => ("updated", details.as_str()),
            Verdict::Failed(details) => ("FAILED", details.as_str()),
            Verdict::Invalid(details) => ("INVALID", details.as_str()),
        };
        let lines = details.trim_end().lines().map(|line| format!("    {line}").trim_end().to_owned() + "\n");
        let details: String = lines.collect();
        let gap = if details.is_empty() { "" } else { "\n" };
        format!("{word:7} {}: {}\n{details}{gap}", self.job.display(), words::visible(&self.name))
    }
}

fn summary(results: &[Ran], untested: u64) -> String {
    let count = |is: fn(&Verdict) -> bool| results.iter().filter(|ran| is(&ran.verdict)).count();
    let counts = [
        (count(|verdict| matches!(verdict, Verdict::Passed)), "passed"),
        (count(|verdict| matches!(verdict, Verdict::Updated(_))), "updated"),
        (count(|verdict| matches!(verdict, Verdict::Failed(_))), "failed"),
        (count(|verdict| matches!(verdict, Verdict::Invalid(_))), "invalid"),
    ];
    let mut parts: Vec<_> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{count} {what}"))
        .collect();
    parts.extend((untested > 0).then(|| format!("{} with no tests", words::counted(untested, "job"))));
    parts.join(", ") + "\n"
}
