//! What the model test and the trap pack tell each other.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The environment variable that holds the faults of a run, as a JSON list.
pub const FAULTS: &str = "TRAP_FAULTS";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fault {
    /// The `site` of the tTrap that it happens in.
    pub site: String,
    pub moment: Moment,
    pub action: Action,
    /// The attempts of that tTrap's subjob that it happens on, counted from 0 in each run.
    pub attempts: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Moment {
    /// When this many rows have passed, or after the last row if there are no more than that.
    AfterRows(usize),
    Prepare,
    Commit,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action {
    Fail,
    Sigterm,
    Sigkill,
    /// Has the system kill the process with SIGXFSZ once `file` has grown by `bytes`, in mid-write.
    LimitGrowth {
        file: PathBuf,
        bytes: u64,
    },
}

/// A line of JSON on standard output.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    /// The fault at this position in the list has happened.
    Fired(usize),
    /// The subjob of a tTrap is about to commit, and these ids have passed that tTrap.
    Prepared { site: String, ids: Vec<i64> },
}
