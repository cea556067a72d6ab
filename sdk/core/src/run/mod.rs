//! What the kernel gives a component while it runs.

mod job;
mod task;
mod variable;

use std::{any::Any, sync::Arc, time::Duration};

pub use job::JobInfo;
use serde::{Deserialize, Serialize};
use task::EachPart;
#[doc(hidden)]
pub use task::{Task, TaskRef};
pub use variable::Variable;

use crate::{
    Batch, Blob, DateTime, Error, ExchangeRef, Handle, Result, Value,
    control::{ChildJob, ChildOutcome, ContextEntry, Event, Loaded, ProgressRef, Reloaded},
    error, interface,
    language::{Evaluated, HistoryRef},
    memory::{Budget, KeptRef, ReservationRef},
    spread::Role,
};

interface! {
    /// The kernel's side of a [`Run`].
    #[doc(hidden)]
    pub trait Runner => Run {
        /// The job that is running.
        fn job() -> JobInfo;
        /// The current time in the job's zone, or the time that `--now` has fixed.
        fn now() -> DateTime;

        /// The values of some variables. One that was never set is null.
        fn get(variables: Vec<Variable>) -> Vec<Value>;
        /// Sets a variable, and returns its previous value, as Java's `put` does. A context value is converted
        /// to its declared type.
        fn set(variable: Variable, value: Value) -> Value;
        /// Takes an entry out of `globalMap`, and returns its value, or null if there was none.
        fn remove_global(key: String) -> Value;
        /// The keys of `globalMap`.
        fn global_keys() -> Vec<String>;
        /// The component's own name, which its variables start with.
        fn component() -> String;
        /// Every context variable.
        fn context() -> Vec<ContextEntry>;
        /// Sets a context variable from data, unless the command line has set it.
        fn load_context(name: String, value: Value) -> Loaded;

        /// Writes to standard output at once.
        fn print(text: Blob) -> ();
        /// `text` with every secret starred out.
        fn mask(text: String) -> String;
        /// Keeps a secret that was learned during the run out of all that the kernel shows.
        fn hide(secret: String) -> ();
        /// Hands events to the job's catchers.
        fn publish(events: Vec<Event>) -> ();
        /// The events that this catcher's subjob was started for.
        fn events() -> Vec<Event>;

        /// Runs the subjobs that iterate over this component, with these variables set.
        fn iterate(item: Vec<(Variable, Value)>) -> ();
        /// As `iterate`, for each of `items`. Each variable takes the column at the position beside it. Gives
        /// how many items have succeeded, and what has kept the next from doing so. Where nothing in the loop can
        /// tell, the kernel runs many items at once.
        fn iterate_rows(variables: Vec<(Variable, usize)>, items: Batch) -> (usize, Option<Error>);
        /// What [`Run::take_evaluated`] gives.
        fn evaluated_ahead() -> Option<Result<Evaluated>>;
        /// The values that variables had for the rows which this step is handling, by their serial numbers.
        fn history() -> Option<HistoryRef>;
        /// Holds `value` until the rows that this thread is handling have left the subjob. Gives false, and holds
        /// nothing, if a step may keep some of their values for later.
        fn hold_with_rows(value: Handle) -> bool;
        /// Runs the components that feed `lookup`, with these variables set, and gives its rows.
        fn reload(lookup: Reloaded, variables: Vec<(Variable, Value)>) -> Vec<Batch>;
        /// Runs another job to its end.
        fn run_job(child: ChildJob) -> ChildOutcome;
        /// Lets the job go on, but has it fail at its end, unless this attempt of the subjob is retried.
        fn fail_at_end(error: Error) -> ();
        /// Fails if the work has been told to stop. Call it in any loop that may run for long.
        fn check_stopped() -> ();
        /// Fails only if a signal has come. Use this instead of `check_stopped` on a thread that the pack has
        /// started, since the kernel can't tell whether that thread's rows come before a failed row.
        fn check_signal() -> ();
        /// Waits, and fails as soon as the work is told to stop.
        fn sleep(duration: Duration) -> ();

        /// Has `transaction` committed or aborted when `lifetime` ends.
        fn enlist(lifetime: Lifetime, transaction: TransactionRef) -> ();
        /// Says that rows which this component counted as delivered have been rolled back. With no
        /// number, they are all that it delivered in this run of the subjob, which has ended.
        fn undo_rows(rows: Option<u64>) -> ();
        /// Tells of work that nothing will undo, and that a second attempt would do again, such as
        /// "3 rows are committed to `orders`". A `retry` that would repeat it is then refused.
        fn note_lasting(what: String) -> ();
        /// As `note_lasting`, for work that is undone if the job with this `pid` fails, such as that on a
        /// connection which the job has opened. A `retry` outside that job stays allowed.
        fn note_lasting_in_job(what: String, pid: String) -> ();
        /// Tells of rows that a second attempt would replace or do without, such as "its rows in out.csv". A `retry` of
        /// the job is then refused if the job has also used up input, since those rows would not come again.
        fn note_replaceable(what: String) -> ();
        /// Says that the transaction of the connection which is shared under `key` has ended. A connection is a
        /// value that a component shares for the job after it has enlisted for the job. Until a commit, a resumed
        /// run would repeat the subjobs that have written on it.
        fn note_transaction_end(key: String, is_committed: bool) -> ();
        /// Says that work on the connection which is shared under `key` commits with its subjob.
        fn note_auto_commit(key: String) -> ();
        /// Keeps a fact about this subjob's output, for a run that resumes this one and skips the subjob. It must
        /// hold no secret. All components have the same keys, and the latest value counts.
        fn remember(key: String, fact: serde_json::Value) -> ();
        /// What a subjob that this run skips has [remembered](Run::remember) under `key`.
        fn recall(key: String) -> Option<serde_json::Value>;
        /// Keeps a fact by which to tell whether the output `name` at `place`, such as a file on a server, is still as
        /// this subjob has left it. Null forgets the output. Gives the fact that it had, or null. A resumed run writes
        /// nothing until a component's [`recheck`](crate::Component::recheck) has checked the place.
        fn note_output(place: String, name: String, fact: serde_json::Value) -> serde_json::Value;
        /// The name and the fact of each output of skipped work at `place`, unless that has been checked.
        fn unchecked_outputs(place: String) -> Vec<(String, serde_json::Value)>;
        /// Says that the outputs at `place` are as they were left, or tells of a `loss`, which stops the run.
        fn note_outputs_checked(place: String, loss: Option<Error>) -> ();
        /// Has `task` run at the very end if the run has failed and may be resumed. What it
        /// [remembers](Run::remember) is kept, whichever subjobs are skipped.
        fn at_failure(task: TaskRef) -> ();
        /// Whether this subjob, or one that it runs inside, has a `retry`.
        fn may_be_retried() -> bool;
        /// A name for the outermost loop that this subjob runs in, unless it runs in none.
        fn outermost_loop() -> Option<String>;
        /// Tells of work after which a rerun may not get the same input, such as "moved in/a.csv". Call it before
        /// that work is committed. If the run then fails, the next one won't replace its files and lose their rows.
        fn note_input_used_up(what: String) -> ();
        /// Has the kernel write the file `flag` once the run has used up some input, with a sentence on what did
        /// so, and delete it if the run succeeds. A `flag` that is no absolute path is a name, such as a table's.
        fn flag_if_input_is_used_up(flag: String) -> ();
        /// The sentence in `flag`, if a run has raised it.
        fn read_flag(flag: String) -> Option<String>;
        /// Takes `flag` down, whichever run has raised it.
        fn lower_flag(flag: String) -> ();
        /// Whether this subjob cleans up after a failure: in an error branch, or in the postjob of a job that has failed.
        fn follows_failure() -> bool;
        /// A writer whose rows would be rolled back if this subjob, or one that it runs inside, failed now.
        fn uncommitted_writer() -> Option<String>;
        /// The number of the current item in each loop that this subjob runs in.
        fn loop_position() -> Vec<usize>;
        /// Tells of rows in an output that other runs can reach, such as a table or a file on a server. If this
        /// component `replaces` what was there, a failed run that had written to `name` can't be resumed.
        fn note_shared_output(name: String, replaces: bool) -> ();
        /// Says that this component passes only rows that no earlier run has, and has found none.
        fn note_no_new_rows() -> ();
        /// Whether all of this component's rows come through components that have found no new rows. A writer
        /// then keeps what the run before wrote, since those rows will never come again.
        fn has_no_new_rows() -> bool;
        /// Whether a later subjob of this job, or of one that has called it, may read, copy or send a file.
        fn may_take_files_later() -> bool;
        /// The value that [`Run::share`] has put under `key`, in this subjob or job, or in an enclosing one.
        fn find_shared(key: String) -> Option<Handle>;
        /// Lets other components find `value` under `key` until `lifetime` ends. If the key already has a value
        /// for that lifetime, the earlier value stays. Returns the value that the key now has.
        fn share(lifetime: Lifetime, key: String, value: Handle) -> Handle;
        /// Stops sharing whatever [`Run::find_shared`] would find.
        fn unshare(key: String) -> ();

        /// As [`Plan::service`](crate::Plan::service).
        fn service(name: String) -> Option<Handle>;

        /// What this component last saved for `scope`, in this run or an earlier one.
        fn load_state(scope: Option<String>) -> Option<serde_json::Value>;
        /// Saves state. It is stored after the outputs, and only if the whole job succeeds.
        fn save_state(scope: Option<String>, state: serde_json::Value) -> ();
        /// Like [`Run::save_state`], but the kernel asks `progress` for the state once, when the job has
        /// succeeded. So a loop pays nothing for each item, and [`Run::load_state`] goes on giving the
        /// state that the run started with.
        fn track_state(scope: Option<String>, progress: ProgressRef) -> ();
        /// Stops this run's state from being stored. Call it when rows that the state covers were rolled back.
        fn hold_back_state(reason: String) -> ();

        /// Keeps rows in memory if there is room, and otherwise on disk.
        fn keep(rows: Batch) -> KeptRef;
        /// Keeps rows on disk.
        fn spill(rows: Batch) -> KeptRef;
        /// A place to [keep](Run::keep) batches by partition and position.
        fn exchange(partitions: usize) -> ExchangeRef;
        /// Starts counting memory that the step holds itself.
        fn reserve() -> ReservationRef;
        /// How much memory there is for steps to hold.
        fn budget() -> Budget;
        /// What [`Run::wanted`] gives, for the port at this position.
        fn wanted_columns(port: usize) -> Vec<bool>;
        /// Whether a step of this subjob works best in [bulk](crate::Effects::bulk).
        fn favours_bulk() -> bool;
        /// Which part of its work the step is to do, if that is [spread](crate::spread) over tasks.
        fn role() -> Role;
        /// Runs `task` for each number below `count`, on the kernel's threads.
        fn spread(count: usize, task: TaskRef) -> ();
    }
}

/// How long something is shared, or when a transaction ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Lifetime {
    /// This run of this subjob.
    Subjob,
    /// This run of this job.
    Job,
    /// The run of the outermost job.
    RootJob,
}

interface! {
    /// Work that is kept only if its subjob, or its job, succeeds. [`Run::enlist`] hands one to the kernel.
    ///
    /// A [`Sink`](crate::Sink) is already a transaction. Implement this for work that writes no rows, or that
    /// ends with the job instead of the subjob.
    ///
    /// # Threads
    /// The kernel calls it on the thread that ends its [`Lifetime`], after the rows of that lifetime have stopped.
    ///
    /// # Example
    /// ```
    /// use std::{fs, path::PathBuf};
    ///
    /// use rowmill_sdk::{Lifetime, Transaction, TransactionRef, prelude::*};
    ///
    /// /// Deletes a file once the job has succeeded.
    /// struct Deletion(PathBuf);
    ///
    /// impl Transaction for Deletion {
    ///     fn prepare(&self) -> Result<()> {
    ///         Ok(fs::metadata(&self.0).map(drop)?)
    ///     }
    ///
    ///     fn commit(&self) -> Result<()> {
    ///         Ok(fs::remove_file(&self.0)?)
    ///     }
    ///
    ///     fn abort(&self) -> Result<()> {
    ///         Ok(())
    ///     }
    /// }
    ///
    /// fn delete_at_end(file: PathBuf, run: &Run) -> Result<()> {
    ///     run.enlist(Lifetime::Job, TransactionRef::new(Deletion(file)))
    /// }
    /// ```
    pub trait Transaction => TransactionRef {
        /// Does all that can still fail. All prepare before any commits.
        fn prepare() -> ();
        /// Lets the work be seen.
        fn commit() -> ();
        /// Undoes the work. It comes instead of a commit, or after one that failed.
        fn abort() -> ();
    }
}

fn source_key(source: &str) -> String {
    format!("rowmill/source {source}")
}

impl Run {
    /// Records that the run has read from `source`, which may be any name for a server or a store.
    pub fn note_source(&self, source: &str) -> Result<()> {
        self.share(Lifetime::RootJob, source_key(source), Handle::new(())).map(drop)
    }

    /// Whether [`Run::note_source`] was told of `source`. A change to it may then
    /// [use up input](Run::note_input_used_up).
    pub fn has_read_from(&self, source: &str) -> Result<bool> {
        Ok(self.find_shared(source_key(source))?.is_some())
    }

    /// The value of one variable.
    pub fn value(&self, variable: Variable) -> Result<Value> {
        Ok(self.get(vec![variable])?.pop().unwrap_or_default())
    }

    /// Sets one of this component's variables, such as `NB_FILE`.
    pub fn set_own(&self, name: &str, value: impl Into<Value>) -> Result<()> {
        self.set(Variable::of(&self.component()?, name), value.into()).map(drop)
    }

    /// This pack's value that is shared under `key` for `lifetime`, which starts as `T::default()`.
    pub fn shared<T: Any + Default + Send + Sync>(&self, lifetime: Lifetime, key: &str) -> Result<Arc<T>> {
        let shared = self.share(lifetime, key.into(), Handle::new(T::default()))?;
        shared.open().ok_or_else(|| error!("`{key}` is in use by another pack"))
    }

    /// Runs `task` for each number below `count`, on the kernel's threads, and gives the results.
    pub fn in_parallel<T: Send + 'static>(
        &self,
        count: usize,
        task: impl Fn(usize) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Vec<T>> {
        let (sender, results) = std::sync::mpsc::channel();
        self.spread(count, TaskRef::new(EachPart(move |part| Ok(sender.send((part, task(part)?))?))))?;
        let mut results: Vec<_> = results.try_iter().collect();
        results.sort_by_key(|(part, _)| *part);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }
}
