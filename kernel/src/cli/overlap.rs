//! Keeping two runs of a job with the same values apart.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    process, thread,
    time::{Duration, Instant},
};

use jiff::SignedDuration;
use rowmill::{
    job::{Component, Overlap},
    packs,
    plan::Mode,
    private,
    run::Frame,
};
use rowmill_sdk::{Context, RealPath, Result, error, protocol::Json, secrets::without_passwords};
use rowmill_sdk_host::manage;
use rowmill_sdk_os as os;

/// How often a run that waits tries the lock.
const GLANCE: Duration = Duration::from_millis(50);

/// The sole right to run a job with some values. The system takes it back from a process that is killed.
pub struct RunLock {
    path: PathBuf,
    _file: File,
}

impl Drop for RunLock {
    /// Values such as a date make a new file for each run.
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Waits until no other run has the job with these values, as far as the job says to. `run_id` is for the
/// next run to name.
pub fn wait_for_turn(frame: &Frame, run_id: &str) -> Result<Option<RunLock>> {
    if frame.job.file.overlap == Overlap::Allow {
        return Ok(None);
    }
    let first_try = lock_path(frame).and_then(|path| Ok((try_take(&path, run_id)?, path)));
    match first_try {
        Ok((Some(lock), _)) => Ok(Some(lock)),
        // A job with mistakes reports them at once. Runs that read standard input each have rows of their own.
        Ok(_) if frame.planner().check().is_err() || reader_of_standard_input(frame).is_some() => Ok(None),
        Ok((None, path)) => wait(frame, &path, run_id).map(Some),
        // A home that can't be written is usual in a container, which holds only the one run.
        Err(error) => {
            tracing::warn!(
                "another run could overlap this one: {error}. Set ROWMILL_HOME, or `overlap = \"allow\"` in the job"
            );
            Ok(None)
        }
    }
}

fn wait(frame: &Frame, path: &Path, run_id: &str) -> Result<RunLock> {
    let (job, session) = (&frame.job.file, frame.session());
    let limit = SignedDuration::try_from(job.overlap_wait).unwrap_or(SignedDuration::MAX);
    let started = Instant::now();
    let mut has_told = false;
    loop {
        thread::sleep(GLANCE);
        session.cancel.check()?;
        if let Some(lock) = try_take(path, run_id)? {
            return Ok(lock);
        }
        let holder = fs::read_to_string(path).ok().filter(|holder| !holder.is_empty());
        let holder = holder.unwrap_or_else(|| "a run that has just started".into());
        if session.state.is_used_by(job) {
            return Err(error!("the job's state is locked by another run of this job: {holder}"));
        }
        if job.overlap == Overlap::Fail {
            return Err(error!("`{}` is already running with the same values: {holder}", job.name));
        }
        if started.elapsed() >= job.overlap_wait {
            let error =
                error!("after {limit:#}, `{}` is still running with the same values: {holder}", job.name);
            return Err(error.help("if it may take longer, raise `overlap_wait` in the job"));
        }
        if !std::mem::replace(&mut has_told, true) {
            tracing::warn!(
                "`{}` is already running with the same values: waiting up to {limit:#} for {holder}",
                job.name
            );
        }
    }
}

/// Secrets are no part of the name, which could give a short one away.
fn lock_path(frame: &Frame) -> Result<PathBuf> {
    let job = frame.job.file.path.real_path().unwrap_or_else(|_| frame.job.file.path.clone());
    let values = frame.run.context.passed_in.iter().map(|(name, value)| (name, without_passwords(value)));
    let state = frame.session().state.chosen_folder().map(std::path::absolute).transpose()?;
    let state = state.as_deref().map(Path::to_string_lossy);
    let key = (job.to_string_lossy(), &frame.run.info.context_name, Vec::from_iter(values), state);
    let digest = manage::checksum(&serde_json::to_vec(&key)?);
    Ok(packs::home()?.join("locks").join(digest))
}

fn try_take(path: &Path, run_id: &str) -> Result<Option<RunLock>> {
    let take = || -> Result<_> {
        private::create_folder(path.parent().unwrap_or(path))?;
        loop {
            let mut file = os::open(private::options().write(true).create(true).truncate(false), path)?;
            if !os::try_lock(&file)? {
                return Ok(None);
            }
            // The last holder may have deleted the file since it was opened, and then its lock keeps nobody out.
            if !os::is_at(&file, path)? {
                continue;
            }
            // The lock holds even if a full disk has no room for the holder's name.
            let holder = format!("run {run_id}, process {}", process::id());
            let _ = file.write_all(holder.as_bytes()).and_then(|()| file.set_len(holder.len() as u64));
            return Ok(Some(RunLock { path: path.into(), _file: file }));
        }
    };
    take().context(|| format!("can't lock {}", path.display()))
}

/// The first component that reads standard input, and that no command has replaced.
pub fn reader_of_standard_input(frame: &Frame) -> Option<&Component> {
    let graph = &frame.job.graph;
    let components = graph.subjobs.iter().flat_map(|subjob| &subjob.components);
    let sources = components.filter(|&&id| graph.main_inputs[id] == 0);
    let is_standard_input = |setting: &Json| matches!(setting["path"].as_str(), Some("-" | "/dev/stdin"));
    let reads_it = |id: &&usize| {
        let settings = frame.planner().known_settings(**id, Mode::Check).unwrap_or_default();
        settings.as_object().is_some_and(|settings| settings.values().any(is_standard_input))
    };
    let parts = frame.session().drive.parts();
    let mut readers = sources.filter(reads_it).map(|&id| frame.job.component(id));
    readers.find(|reader| parts.is_none_or(|parts| !parts.replaced.contains_key(&reader.name)))
}
