//! Recording a run under `ROWMILL_HOME`, in the format that [`rowmill_sdk_host::history`] describes.

use std::{
    env,
    fs::{self, File},
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use jiff::{ToSpan, civil::Date};
use rowmill::{packs, private};
use rowmill_sdk::{Context, Error, Result, error, protocol::Json};
use rowmill_sdk_host::history::{self, INDEX, Record, RunSummary};

const DAYS_VARIABLE: &str = "ROWMILL_HISTORY_DAYS";
const DEFAULT_DAYS: u16 = 30;

/// A run that the history shows as running.
pub struct Entry {
    day: PathBuf,
    index: File,
    /// Locked for as long as this process lives.
    record: File,
    /// How many days to keep, if this run is the first of its day, and so prunes the history.
    prunes_to: Option<u16>,
}

impl Entry {
    /// Gives nothing if the history is switched off or can't be written, since it never fails a job.
    pub fn begin(run: &RunSummary) -> Option<Self> {
        Self::try_begin(run).unwrap_or_else(|error| {
            warn(&error);
            None
        })
    }

    fn try_begin(run: &RunSummary) -> Result<Option<Self>> {
        let days = days_to_keep()?;
        if days == 0 {
            return Ok(None);
        }
        let day = history::folder(&packs::home()?).join(run.day());
        let open = || -> Result<Self> {
            let path = day.join(run.file_name());
            let (record, is_new_day) = match private::create(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    private::create_folder(&day)?;
                    (private::create(&path)?, true)
                }
                created => (created?, false),
            };
            // Nobody else knows of the file until it is listed.
            rowmill_sdk_os::try_lock(&record)?;
            let index = private::options().append(true).create(true).open(day.join(INDEX))?;
            let mut entry = Self { day: day.clone(), index, record, prunes_to: is_new_day.then_some(days) };
            entry.list(run)?;
            Ok(entry)
        };
        open().context(|| format!("can't write in {}", day.display())).map(Some)
    }

    /// One write adds the whole line, so the lines of many processes don't mix. The line break comes first, so
    /// that a line which a full disk cut short spoils no other.
    fn list(&mut self, run: &RunSummary) -> Result<()> {
        Ok(self.index.write_all(format!("\n{}", serde_json::to_string(run)?).as_bytes())?)
    }

    pub fn end(mut self, mut record: Record) {
        record.subjobs.clear();
        for job in &mut record.account.jobs {
            let composites = job.composites.iter_mut().map(|composite| &mut composite.step);
            for step in job.components.iter_mut().chain(composites) {
                // A type's reference page is most of its descriptor, and tells nothing of the run.
                step.descriptor.settings = Json::Null;
                step.descriptor.variables.clear();
                step.resolved.clear();
            }
        }
        let mut store = || -> Result<()> { Ok(self.record.write_all(&serde_json::to_vec(&record)?)?) };
        let stored = store();
        if let Err(error) = self.list(&record.run).and(stored) {
            warn(&error.context(self.day.display()));
        }
        if let Some(days) = self.prunes_to {
            prune(&self.day, days);
        }
    }
}

fn days_to_keep() -> Result<u16> {
    match env::var(DAYS_VARIABLE).ok().filter(|days| !days.is_empty()) {
        Some(days) => days.parse().map_err(|_| error!("{DAYS_VARIABLE} should be a number of days")),
        None => Ok(DEFAULT_DAYS),
    }
}

fn warn(error: &Error) {
    tracing::warn!("this run is not in the history: {error}. {DAYS_VARIABLE}=0 switches the history off");
}

/// Deletes the days that are more than `days` before `today`. What it can't delete is left for tomorrow.
fn prune(today: &Path, days: u16) {
    let date_of = |day: &Path| day.file_name()?.to_str()?.parse::<Date>().ok();
    let Some(oldest) = date_of(today).map(|today| today.saturating_sub(i32::from(days).days())) else {
        return;
    };
    let folders = today.parent().and_then(|runs| runs.read_dir().ok()).into_iter().flatten().flatten();
    for folder in folders.map(|entry| entry.path()) {
        if date_of(&folder).is_some_and(|date| date < oldest) {
            let _ = fs::remove_dir_all(folder);
        }
    }
}
