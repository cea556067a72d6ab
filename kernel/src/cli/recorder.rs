//! Telling the history, and any pack that observes runs, when a run starts and how it ends.

use std::{env, path::Path, process, sync::Arc};

use jiff::Timestamp;
use rowmill::{
    job::ContextValues,
    packs::{Pack, Packs},
    run::{Frame, Session},
};
use rowmill_sdk::{RealPath, Result};
use rowmill_sdk_host::{
    history::{FORMAT, OBSERVER, ObserverRef, Outcome, Record, RunSummary, spell_time},
    workbench::Account,
};

use super::{history::Entry, summary::Summary};

/// How many letters of an error or of a value a list of runs keeps.
const LONGEST_TEXT: usize = 500;

/// The observers whose environment variables are set.
pub fn observers(packs: &Packs) -> Vec<ObserverRef> {
    let is_asked_for = |service: &&String| {
        let variable = service.strip_prefix(OBSERVER).filter(|name| !name.is_empty());
        variable.and_then(env::var_os).is_some_and(|value| !value.is_empty())
    };
    let open = |pack: &Pack| {
        let service = pack.manifest.services.iter().find(is_asked_for)?;
        or_warn(pack.load().and_then(|loaded| loaded.service(service.clone()))).map(ObserverRef)
    };
    packs.iter().filter_map(open).collect()
}

pub struct Recorder {
    run: RunSummary,
    /// Its values are listed only at the end, since a job may yet use one as a password.
    context: Option<Arc<ContextValues>>,
    entry: Option<Entry>,
    observers: Vec<ObserverRef>,
}

impl Recorder {
    /// A job that could not be opened has no `frame`.
    pub fn begin(
        path: &Path,
        frame: Option<&Frame>,
        started: Timestamp,
        mut observers: Vec<ObserverRef>,
    ) -> Self {
        let real_path = path.real_path().or_else(|_| std::path::absolute(path)).unwrap_or_default();
        let mut run = RunSummary {
            format: FORMAT,
            job: path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            path: real_path.to_string_lossy().into_owned(),
            process: process::id(),
            started: spell_time(started),
            ..RunSummary::default()
        };
        let mut pid = std::iter::repeat_with(fastrand::alphanumeric).take(6).collect::<String>();
        if let Some(frame) = frame {
            let info = &frame.run.info;
            pid.clone_from(&info.pid);
            run.job.clone_from(&info.name);
            run.project.clone_from(&info.project);
            run.context.clone_from(&info.context_name);
        }
        run.id = format!("{}-{pid}", started.strftime("%Y%m%d-%H%M%S"));
        observers.retain(|observer| or_warn(observer.begin(run.clone())).is_some());
        let context = frame.map(|frame| frame.run.context.clone());
        Self { entry: Entry::begin(&run), run, context, observers }
    }

    pub fn id(&self) -> &str {
        &self.run.id
    }

    /// Whether anything will read the run's account.
    pub fn wants_account(&self) -> bool {
        self.entry.is_some() || !self.observers.is_empty()
    }

    pub fn end(self, session: &Session, summary: &Summary, outcome: Outcome, account: Account) {
        let mut run = RunSummary {
            values: self.context.map(|context| context.shown_values()).unwrap_or_default(),
            ended: Some(spell_time(Timestamp::now())),
            seconds: Some(summary.seconds),
            outcome,
            exit_code: Some(summary.exit_code),
            error: summary.error.clone(),
            ..self.run
        };
        run.error.iter_mut().chain(run.values.values_mut()).for_each(shorten);
        let record = Record { run, account, ..session.timeline.take(&session.console.secrets) };
        let for_observers = (!self.observers.is_empty()).then(|| record.clone());
        // The history comes first, since an observer may wait for a server.
        if let Some(entry) = self.entry {
            entry.end(record);
        }
        if let Some(mut record) = for_observers {
            forget_rows(&mut record.account);
            for observer in &self.observers {
                or_warn(observer.end(record.clone()));
            }
        }
    }
}

/// Takes out the samples of rejected rows that a report shows.
pub fn forget_rows(account: &mut Account) {
    for job in &mut account.jobs {
        let composites = job.composites.iter_mut().map(|composite| &mut composite.step);
        for tally in job.components.iter_mut().chain(composites).filter_map(|step| step.tally.as_mut()) {
            tally.rejects.clear();
            tally.causes.clear();
        }
    }
}

fn shorten(text: &mut String) {
    if let Some((end, _)) = text.char_indices().nth(LONGEST_TEXT) {
        text.replace_range(end.., "…");
    }
}

fn or_warn<T>(outcome: Result<T>) -> Option<T> {
    outcome.map_err(|error| error.into_each().iter().for_each(|error| tracing::warn!("{error}"))).ok()
}
