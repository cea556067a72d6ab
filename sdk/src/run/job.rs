//! Facts about a running job, and the running of another.

use std::path::PathBuf;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, Value};

/// A job and its run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct JobInfo {
    /// The job's name.
    pub name: String,
    /// Its project's name.
    pub project: String,
    /// The named context that it runs with, or `Default`.
    pub context_name: String,
    /// Six random letters and digits that stand for this run.
    pub pid: String,
    /// The `pid` of the job that started it, or its own.
    pub father_pid: String,
    /// The `pid` of the outermost job.
    pub root_pid: String,
    /// The name of its time zone, if it is not the machine's.
    pub timezone: Option<String>,
    /// How many threads the kernel may use.
    pub threads: usize,
    /// The folder of its file, where a relative path in its code starts.
    pub folder: PathBuf,
    /// Whether it runs as a test or a preview, which must change nothing outside the process.
    pub rehearsal: bool,
    /// Whether `--now` has fixed its clock, so that what it writes should hold no other time.
    pub has_fixed_clock: bool,
}

impl JobInfo {
    /// The zone that the current time, and text with an offset, are turned into.
    pub fn zone(&self) -> Result<TimeZone> {
        Ok(match &self.timezone {
            Some(name) => TimeZone::get(name)?,
            None => TimeZone::system(),
        })
    }
}

/// A job for [`Run::run_job`](super::Run::run_job) to run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ChildJob {
    /// Its file.
    pub path: PathBuf,
    /// The named context to run it with.
    pub context_name: Option<String>,
    /// Whether it gets each of the parent's context values that it declares too.
    pub pass_context: bool,
    /// Context values that win over all others.
    pub context: Vec<(String, Value)>,
    /// What its `globalMap` starts with.
    pub globals: Vec<(String, Value)>,
}

/// How a child job ended.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ChildOutcome {
    /// The status that it would have exited with.
    pub exit_code: i32,
    /// Its first failure, which names the job and the component.
    pub error: Option<Error>,
}
