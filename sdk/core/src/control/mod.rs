//! For components that steer a job: catchers, child jobs, context loaders, watermarks and reloaded lookups.

mod event;
mod items;

use std::path::PathBuf;

pub use event::Event;
#[doc(hidden)]
pub use items::{ItemsOutcome, ItemsOutcomeRef};
use serde::{Deserialize, Serialize};

use crate::{Error, Lookup, Type, Value, interface};

/// When a subjob with no trigger starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Starts {
    /// Before all others.
    First,
    /// In file order.
    #[default]
    InOrder,
    /// After all others, even after a failure or a signal.
    Last,
    /// Whenever there are events of the kinds given to [`Plan::listen_to`](crate::Plan::listen_to).
    OnEvent,
}

/// A port whose rows the component asks for again and again, with [`Run::reload`](crate::Run::reload).
/// The components that feed it run only then.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Reloaded(pub usize);

impl From<Reloaded> for Lookup {
    fn from(reloaded: Reloaded) -> Self {
        Self(reloaded.0)
    }
}

/// A job for [`Run::run_job`](crate::Run::run_job) to run.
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

/// One context variable.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ContextEntry {
    /// Its name.
    pub name: String,
    /// Its type. A path and a secret are strings.
    pub kind: Type,
    /// Whether its value must not be shown.
    pub secret: bool,
    /// Its value now.
    pub value: Value,
}

/// What [`Run::load_context`](crate::Run::load_context) did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Loaded {
    /// It set the variable.
    Set,
    /// It left the variable, because the command line or a parent job has set it.
    Overridden,
    /// The job declares no such variable.
    Unknown,
}

interface! {
    /// How far an incremental load has come, for [`Run::track_state`](crate::Run::track_state) to store.
    ///
    /// # Threads
    /// The kernel calls `state` on the thread that ends the job, and `undo` on the thread that ends the failed
    /// subjob. The component may still hold the value too, so both take `&self`.
    ///
    /// # Example
    /// ```
    /// use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
    ///
    /// use rowmill_sdk::{Result, control::Progress, serde_json::Value};
    ///
    /// struct HighestId {
    ///     at_start: i64,
    ///     now: AtomicI64,
    /// }
    ///
    /// impl Progress for HighestId {
    ///     fn state(&self) -> Result<Option<Value>> {
    ///         Ok(Some(self.now.load(Relaxed).into()))
    ///     }
    ///
    ///     fn undo(&self) -> Result<()> {
    ///         self.now.store(self.at_start, Relaxed);
    ///         Ok(())
    ///     }
    /// }
    /// ```
    pub trait Progress => ProgressRef {
        /// The whole state to store, if there is any. Only the last progress of a scope is asked.
        fn state() -> Option<serde_json::Value>;
        /// Forgets this progress, because its subjob has failed, or the one that ran its job.
        fn undo() -> ();
    }
}
