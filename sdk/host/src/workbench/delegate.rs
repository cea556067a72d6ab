//! Running a job whose rows a command moves its own way, as through a cluster.

use std::path::PathBuf;

use indexmap::IndexMap;
use rowmill_sdk::{
    Effects, Reach, Run, Schema, interface,
    spread::{Role, Spread},
};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::Part;

interface! {
    /// Takes over each subjob once it is planned. Triggers, retries, transactions and state stay the kernel's.
    ///
    /// A pack implements it to run subjobs elsewhere, as `plugins/spark` in Rowmill's source does on a cluster.
    pub trait Delegate => DelegateRef {
        /// Moves the rows of one subjob. It may be called from inside itself, and on many threads.
        fn run(steps: PlannedSteps, engine: Engine) -> ();
        /// Is shown a subjob as `check` plans it. Only a run can plan the components in `unplanned`.
        fn preview(steps: PlannedSteps, unplanned: Vec<String>, engine: Engine) -> ();
    }
}

/// The components of a subjob by name, each after all that it reads.
pub type PlannedSteps = IndexMap<String, PlannedStep>;

/// A planned component.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct PlannedStep {
    /// Its type, such as `tMap`.
    pub kind: String,
    /// Its main inputs, then its lookups. A reloaded lookup has none.
    pub inputs: Vec<Option<Upstream>>,
    /// How many of those are main inputs.
    pub main_inputs: usize,
    /// Its ports, by name.
    pub ports: IndexMap<String, Outlet>,
    /// What it does besides sending rows.
    pub effects: Effects,
    /// What it touches outside the process.
    pub reach: Reach,
    /// Whether other subjobs run for each of its items.
    pub iterates: bool,
    /// How it can be divided, if it has said.
    pub spread: Option<Spread>,
}

/// A port that is read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Upstream {
    /// The name of its step, or of its [`Member`].
    pub from: String,
    /// Its own name.
    pub port: String,
}

/// A port of a [`PlannedStep`].
#[derive(Clone, Serialize, Deserialize)]
pub struct Outlet {
    /// Its columns.
    pub schema: Schema,
    /// For each of them, whether any step reads it.
    pub wanted: Vec<bool>,
}

/// One of the steps of a flow.
#[derive(Clone, Serialize, Deserialize)]
pub struct Member {
    /// The step that it is, or that a part's failure is laid to.
    pub step: String,
    /// What runs in place of that step. All its inputs are main ones, and its rows are not counted.
    pub part: Option<Part>,
    /// Where each input comes from. One with none gets no rows.
    pub inputs: Vec<Option<Upstream>>,
}

interface! {
    /// The kernel, as it stands ready to run one subjob or some steps of it.
    pub trait Engines => Engine {
        /// What a step calls the kernel through.
        fn run_of(step: String) -> Run;
        /// Says what a step is to do here, before it starts.
        fn assign(step: String, role: Role) -> ();
        /// Moves rows through members, by name, each after all that it reads. A step runs in one flow at most.
        fn flow(members: IndexMap<String, Member>) -> ();
        /// What another process needs to [resume](super::Bench::resume) these steps, as things stand.
        fn export(steps: Vec<String>) -> Export;
        /// What the resumed steps have done: their counts, bad rows, variables, log and failure.
        fn report() -> Json;
        /// Takes in the reports of tasks, given in row order, as if the steps had run here. It fails as they did.
        fn absorb(reports: Vec<Json>) -> ();
    }
}

/// Some steps, ready to travel.
#[derive(Clone, Serialize, Deserialize)]
pub struct Export {
    /// Their settings, and the variables that they read. It may hold secrets.
    pub snapshot: Json,
    /// The libraries that the other process must be given with `--packs`.
    pub packs: Vec<PathBuf>,
}
