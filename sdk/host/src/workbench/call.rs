//! A run on behalf of another program, which may give the job rows and take rows from it.

use rowmill_sdk::{Value, interface};
use serde::{Deserialize, Serialize};

use super::{Outline, Rehearsal};

/// How such a run differs from one that the command line starts.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Call {
    /// As `-p`.
    pub context: Vec<(String, Value)>,
    /// What changes the job's components, if anything does.
    pub adapter: Option<AdapterRef>,
    /// Whether the adapted job is only rehearsed, so that it writes nothing and leaves no history.
    pub rehearses: bool,
    /// Whether the command uses standard output itself, so that what the job prints goes to the log.
    pub takes_output: bool,
}

interface! {
    /// Chooses the parts that a job runs with.
    pub trait Adapter => AdapterRef {
        /// `children` are the jobs that `job` runs, at any depth, as far as a check can tell.
        /// `feeds` pairs each writer with each component that names the same file or table to read it. Outside
        /// a rehearsal the writers run, and [`Rehearsal::for_writers`] is not used.
        fn parts(job: Outline, children: Vec<Outline>, feeds: Vec<(String, String)>) -> Rehearsal;
    }
}
