//! The calls between the kernel and the SDK inside a pack. Pack authors use the traits built on them.
#![allow(missing_docs, reason = "not part of the pack author's API")]

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{
    Batch, Blob, Descriptor, Effects, Error, Handle, JobInfo, Lineage, Position, Reach, Run, Schema, Type,
    control::ChildJob,
    interface,
    language::{Compiled, CompilerRef, Function, LanguageRef, NamesRef, ProgramSource, Recipe},
    spread::Spread,
};

pub type Json = serde_json::Value;

interface! {
    /// A span of the kernel's log. It closes when this is dropped.
    pub trait LogSpan => LogSpanRef {
        fn enter() -> ();
        fn exit() -> ();
    }
}

interface! {
    /// A loaded pack.
    pub trait Pack => PackRef {
        fn describe(component: String) -> Descriptor;
        fn plan(component: String, settings: Json, request: PlanRequest) -> Planned;
        fn prime(component: String, settings: Json, run: Run) -> ();
        fn command(name: String, arguments: Vec<String>) -> i32;
        fn service(name: String) -> Handle;
        fn language() -> LanguageRef;
        fn function(name: String) -> Function;
        fn recheck(component: String, settings: Json, request: PlanRequest) -> ();
    }
}

#[derive(Serialize, Deserialize)]
pub struct PlanRequest {
    pub name: String,
    pub label: Option<String>,
    pub job: JobInfo,
    /// Whether this is `check`, which has no data and no credentials.
    pub checking: bool,
    /// The settings that hold a stand-in, each as its first key.
    pub unknown_settings: Vec<String>,
    /// The main inputs, then the lookups.
    pub inputs: Vec<PlanInput>,
    pub main_inputs: usize,
    pub read_ports: Vec<String>,
    pub die_on_error: bool,
    pub planner: PlannerRef,
    /// In a task, the ports as they were planned for the whole subjob.
    #[serde(default)]
    pub settled: Vec<PlannedPort>,
    /// Whether this is `check --connect`, so that the planner takes the calls of a probe.
    #[serde(default)]
    pub probing: bool,
    /// While probing, all the keys that lead to each stand-in.
    #[serde(default)]
    pub unknown_keys: Vec<Vec<String>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PlanInput {
    pub component: String,
    pub port: String,
    pub schema: Schema,
}

interface! {
    /// The kernel, as a component sees it while it is planned.
    pub trait Planner => PlannerRef {
        fn compile(source: ProgramSource) -> Compiled;
        fn compiler() -> (CompilerRef, NamesRef);
        fn check_job(path: PathBuf) -> ();
        fn service(name: String) -> Option<Handle>;
        fn run() -> Run;
        fn hide(secret: String) -> ();
        /// Gives whether the test has passed on the data that a run will find.
        fn probed(finding: Finding) -> bool;
        fn probe_makes(resources: Vec<String>) -> ();
        fn probe_rows() -> ();
        fn probe_job(child: ChildJob, unknown: Vec<String>) -> ();
    }
}

/// What came of one test of a probe.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Finding {
    pub what: String,
    pub needs: Vec<String>,
    /// The setting whose stand-in kept the test from being made.
    pub unknown_setting: Option<String>,
    pub failure: Option<Error>,
}

/// What planning found. The ports are given even after a mistake, so that `check` can go on.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Planned {
    pub ports: Vec<PlannedPort>,
    pub effects: Effects,
    /// What it touches with these settings, if that is not what its descriptor says.
    pub reach: Option<Reach>,
    /// See [`Plan::may_use_up_input`](crate::Plan::may_use_up_input).
    pub may_use_up_input: Option<bool>,
    pub lineage: Vec<Lineage>,
    /// The files of the jobs that it runs.
    pub children: Vec<PathBuf>,
    pub claims: Vec<Claim>,
    /// Variables that the descriptor could not list, such as the columns of a current row.
    pub variables: Vec<(String, Type)>,
    pub listens_to: Vec<String>,
    /// For each input that it needs only some columns of, those that it reads itself.
    pub reads_only: BTreeMap<usize, Vec<usize>>,
    pub carried: Vec<Carried>,
    pub spread: Option<Spread>,
    /// See [`Plan::row_wise`](crate::Plan::row_wise).
    pub row_wise: bool,
    /// See [`Plan::unobservable`](crate::Plan::unobservable).
    pub unobservable: bool,
    /// See [`Plan::recipe`](crate::Plan::recipe).
    pub recipe: Option<Recipe>,
    /// See [`Plan::repeats_for_items`](crate::Plan::repeats_for_items).
    pub repeats_for_items: bool,
    /// See [`Plan::reads_item_file`](crate::Plan::reads_item_file).
    pub item_file: Option<String>,
    /// Whether data went into the plan, so that the next run of the subjob needs a new one.
    pub single_use: bool,
    pub mistakes: Vec<Error>,
    pub work: Option<StarterRef>,
}

impl Planned {
    pub fn failed(error: Error) -> Self {
        Self { mistakes: error.into_each(), ..Self::default() }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PlannedPort {
    pub name: String,
    /// Absent if only data can tell.
    pub schema: Option<Schema>,
}

/// A column of a port that is a copy of one of the first input's.
#[derive(Clone, Serialize, Deserialize)]
pub struct Carried {
    pub port: usize,
    pub to: usize,
    pub from: usize,
}

/// Something outside the process that a component holds until its subjob ends.
#[derive(Clone, Serialize, Deserialize)]
pub struct Claim {
    pub resource: String,
    /// Whether it is a mistake for another component of the subjob to claim it too.
    pub sole: bool,
    /// Whether only one subjob at a time can hold it.
    #[serde(default)]
    pub exclusive: bool,
}

interface! {
    /// A planned component, which can be run many times.
    pub trait Starter => StarterRef {
        fn start(run: Run) -> StepRef;
    }
}

interface! {
    /// One run of a component. Its inputs arrive one after another, lookups first.
    pub trait Step => StepRef {
        fn process(input: usize, rows: Batch, position: Position, call: CallRef) -> Emitted;
        fn end_input(input: usize) -> ();
        /// Comes after the last input, so at once for a source, and gives the rows still to come.
        fn finish() -> Option<SplitsRef>;
    }
}

interface! {
    /// Rows that are cut into splits in order, and read in parallel.
    pub trait Splits => SplitsRef {
        fn cut() -> Option<Cut>;
        fn read(split: Handle, position: Position, call: CallRef) -> Emitted;
        fn close() -> ();
    }
}

#[derive(Serialize, Deserialize)]
pub struct Cut {
    pub split: Handle,
    /// How much is done, and of how much.
    pub progress: Option<(u64, u64)>,
}

interface! {
    /// The kernel, as a step sees it during one call.
    pub trait Call => CallRef {
        /// Waits until all earlier rows have passed this step.
        fn take_turn() -> ();
        fn pass_turn() -> ();
        fn may_hold_back() -> bool;
        /// Sends rows on before the call returns.
        fn emit(emitted: Emitted) -> ();
    }
}

/// The reason that rows are dropped for when no step reads their port. The kernel counts them into a
/// source's `NB_LINE` by this key, so its spelling is part of the protocol.
pub fn unread_reason(port: &str) -> String {
    format!("nothing reads `{port}`")
}

/// What a step did with some rows.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Emitted {
    /// At most one batch for each port that is read.
    pub batches: Vec<(usize, Batch)>,
    /// Rows that were delivered, and that nothing reads further.
    pub delivered: u64,
    /// Rows that were let go, by reason.
    pub dropped: Vec<(String, u64)>,
    /// Rows that could not be handled, whether they went to the reject port or were let go.
    pub bad_rows: u64,
    /// The causes of the first few of them.
    pub first_bad: Vec<Error>,
    pub printed: Option<Blob>,
    /// What stopped the step. The batches hold the rows ahead of it.
    pub failure: Option<Error>,
}
