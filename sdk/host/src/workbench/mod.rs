//! What a command can do with jobs: check and outline them, rehearse them with no effect outside the
//! process, and run them its own way.

mod account;
mod call;
mod delegate;
mod rehearsal;
mod shape;

use std::path::PathBuf;

pub use account::*;
pub use call::*;
pub use delegate::*;
pub use rehearsal::{Added, Part, Rehearsal};
use rowmill_sdk::{
    Descriptor, Error, JobInfo, Result, Run, Value, interface,
    language::{Compiled, Function, ProgramSource, Routine},
    sandbox::SandboxRef,
};
use serde::{Deserialize, Serialize};
pub use shape::Shape;

use crate::host;

interface! {
    /// The kernel's side of the workbench. [`open`] gives it.
    pub trait Bench => Workbench {
        /// Checks a job as `rowmill check` does, and describes it. Nothing is shown.
        fn outline(setup: Setup) -> Account;
        /// Checks a job and runs it, with nothing written, printed or shown, and no state moved.
        fn rehearse(setup: Setup, rehearsal: Rehearsal) -> Account;
        /// As `rehearse`, but [confined](Descriptor::confined) writers run, and write to `sandbox`.
        fn rehearse_in(sandbox: SandboxRef, setup: Setup, rehearsal: Rehearsal) -> Account;
        /// Does what `rowmill run` does with these words, but leaves each subjob's rows to `delegate`. Gives the
        /// exit status.
        fn run(words: Vec<String>, delegate: DelegateRef) -> i32;
        /// Does what `rowmill run` does with these words, for a command that uses standard input itself. Gives the
        /// exit status.
        fn call(words: Vec<String>, call: Call) -> i32;
        /// Stops the job that `run` or `call` has started, as SIGTERM does.
        fn interrupt() -> ();
        /// Checks the job that such words name, and shows `delegate` each subjob. `connect` is as for
        /// `check`. Gives the exit status.
        fn preview(words: Vec<String>, connect: bool, delegate: DelegateRef) -> i32;
        /// Plans the steps of an [`Export`], in another process. From then on the log is kept for their report.
        fn resume(snapshot: serde_json::Value, threads: usize, memory: usize) -> (PlannedSteps, Engine);
        /// `texts` with every secret that a job has named starred out.
        fn mask(texts: Vec<String>) -> Vec<String>;
        /// An error as the kernel would show it, beside the line that it points at.
        fn explain(error: Error) -> Message;
        /// Compiles a program in a job that has nothing but `routines` and the settings of `job`, and gives a run of
        /// that job to evaluate it in.
        fn compile(routines: Vec<Routine>, source: ProgramSource, job: JobInfo) -> (Compiled, Run);
        /// All that the installed packs offer to jobs. It loads each of them.
        fn catalogue() -> Catalogue;
        /// See [`Presenter::arrange`].
        fn arrange(job: Outline, sizes: Vec<(f64, f64)>) -> Vec<(f64, f64)>;
    }
}

/// The workbench of the kernel that loaded this pack.
pub fn open() -> Result<Workbench> {
    host()?.workbench()
}

/// A job, and what it is started with.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Setup {
    /// Its file.
    pub path: PathBuf,
    /// Its text, if that is not to be read from the file.
    pub text: Option<String>,
    /// As `--context`.
    pub context_name: Option<String>,
    /// As `--context-file`.
    pub context_files: Vec<PathBuf>,
    /// As `-p`.
    pub context: Vec<(String, Value)>,
    /// Where the relative paths among those values start.
    pub context_folder: PathBuf,
    /// As `--now`.
    pub now: Option<String>,
    /// As `--state`.
    pub state_folder: Option<PathBuf>,
    /// As `--memory`.
    pub memory: Option<String>,
    /// As `check --connect`.
    pub connect: bool,
    /// Whether to leave the `settings` and `variables` out of each component's descriptor. Those are the
    /// reference page of its type, and most of a large job's account.
    pub is_brief: bool,
}

impl Setup {
    /// The job in a file, with its own context.
    pub fn of(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), ..Self::default() }
    }
}

interface! {
    /// Makes what the kernel's own commands are asked for, but know no format of. It is offered as the
    /// service [`PRESENTER`].
    pub trait Presenter => PresenterRef {
        /// The page for `run --report`.
        fn report(run: Account) -> String;
        /// The page for `components TYPE`, of the one component or function in `offering`.
        fn reference_page(offering: Offering, common: serde_json::Value) -> String;
        /// The list for `components`, in Markdown if it is the reference's index.
        fn reference_list(offerings: Vec<Offering>, as_index: bool) -> String;
        /// The text for `components --json-schema`. `common` is the schema of the settings that the
        /// kernel reads on any component, and `column` that of a column.
        fn job_schema(
            components: Vec<(String, Descriptor)>,
            common: serde_json::Value,
            column: serde_json::Value,
        ) -> String;
        /// The top left corner of each component's box on a canvas, given the width and the height of each.
        fn arrange(job: Outline, sizes: Vec<(f64, f64)>) -> Vec<(f64, f64)>;
    }
}

/// What a job may be made of.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Catalogue {
    /// One for each pack that has components or functions.
    pub offerings: Vec<Offering>,
    /// The JSON Schema of the settings that the kernel reads on any component.
    pub common: serde_json::Value,
    /// The JSON Schema of a whole job, as `components --json-schema` prints it, but without any component's settings.
    pub job: serde_json::Value,
}

/// What one pack offers to jobs.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Offering {
    /// The pack's name.
    pub pack: String,
    /// The pack's version.
    pub version: String,
    /// Its components, each after its name.
    pub components: Vec<(String, Descriptor)>,
    /// Its functions.
    pub functions: Vec<Function>,
}

/// The name of the [`Presenter`] service.
pub const PRESENTER: &str = "presenter";
