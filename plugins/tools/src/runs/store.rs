//! Reading the history that the kernel writes.

use std::{
    cmp::Reverse,
    fs::{self, File},
    io::ErrorKind,
    path::{Path, PathBuf},
};

use indexmap::IndexMap;
use rowmill_sdk::{Context, Result, jiff::civil::Date, serde::Deserialize, serde_json, tracing};
use rowmill_sdk_host::{
    history::{self, FORMAT, INDEX, Outcome, Record, RunSummary},
    manage,
};

/// What the lines of any format have.
#[derive(Deserialize)]
#[serde(crate = "rowmill_sdk::serde")]
struct Versioned {
    format: u32,
}

/// One day's folder.
pub struct Day {
    pub date: Date,
    folder: PathBuf,
}

/// The days that have runs, the latest first.
pub fn days() -> Result<Vec<Day>> {
    let folder = history::folder(&manage::home()?);
    let entries = match folder.read_dir() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.context(|| format!("can't read {}", folder.display()))?,
    };
    let day = |entry: fs::DirEntry| {
        Some(Day { date: entry.file_name().to_str()?.parse().ok()?, folder: entry.path() })
    };
    let mut days: Vec<_> = entries.flatten().filter_map(day).collect();
    days.sort_by_key(|day| Reverse(day.date));
    Ok(days)
}

impl Day {
    /// Its runs, the latest first.
    pub fn runs(&self) -> Result<Vec<RunSummary>> {
        let path = self.folder.join(INDEX);
        let text = match fs::read(&path) {
            // Another process is making the day, or pruning it.
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            text => text.context(|| format!("can't read {}", path.display()))?,
        };
        let mut runs = IndexMap::<String, RunSummary>::new();
        let mut newer_format = None;
        for line in text.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
            match serde_json::from_slice::<RunSummary>(line) {
                Ok(run) if run.format == FORMAT && is_id(&run.id) => drop(runs.insert(run.id.clone(), run)),
                // Any other line was cut short by a full disk, or is being written.
                _ => {
                    let format = serde_json::from_slice(line).ok().map(|Versioned { format }| format);
                    newer_format = newer_format.max(format.filter(|&format| format > FORMAT));
                }
            }
        }
        if let Some(format) = newer_format {
            tracing::warn!("some runs of {} are left out: format {format} takes a newer Rowmill", self.date);
        }
        let mut runs: Vec<_> = runs.into_values().collect();
        runs.iter_mut().filter(|run| run.outcome == Outcome::Running).for_each(|run| self.settle(run));
        runs.sort_unstable_by(|one, other| other.started.cmp(&one.started));
        Ok(runs)
    }

    /// Finds out what has become of a run whose end is not listed.
    fn settle(&self, run: &mut RunSummary) {
        let path = self.folder.join(run.file_name());
        if File::open(&path).and_then(|file| rowmill_sdk_os::is_locked(&file)).unwrap_or(false) {
            return;
        }
        // It may have ended since the list was read.
        match read_record(&path) {
            Some(record) => *run = record.run,
            None => run.outcome = Outcome::Killed,
        }
    }

    /// All that is known of one of its runs. Of one that has not ended, that is only the summary.
    pub fn record(&self, run: RunSummary) -> Record {
        read_record(&self.folder.join(run.file_name())).unwrap_or_else(|| Record { run, ..Record::default() })
    }
}

fn read_record(path: &Path) -> Option<Record> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

/// An id names a file, so it must not lead out of its folder.
fn is_id(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}
