//! The changes that a job is rehearsed with.

use indexmap::IndexMap;
use rowmill_sdk::{
    Plan, Result, Schema, Work, interface,
    protocol::{PlanRequest, Planned},
};
use serde::{Deserialize, Serialize};

/// What takes the place of some of a job's components, and what is added to it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rehearsal {
    /// Runs in place of each component that [writes](rowmill_sdk::Reach::Writes), in child jobs too.
    pub for_writers: Part,
    /// By the component's name, which is `job/component` in a child job. Such a component is checked
    /// as usual, but opens nothing.
    pub replaced: IndexMap<String, Part>,
    /// Further components, by name.
    pub added: IndexMap<String, Added>,
}

/// A component that a rehearsal adds to the job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Added {
    /// The ports that it reads, as `input` names them.
    pub inputs: Vec<String>,
    /// What it does.
    pub part: Part,
}

/// The ports of a component, each with its columns unless only data can tell.
type Ports = IndexMap<String, Option<Schema>>;

interface! {
    /// A component that is in no pack's list. [`Part::planned_by`] makes one.
    #[doc(hidden)]
    pub trait Player => Part {
        /// Plans it in place of a component with these ports.
        fn plan(request: PlanRequest, ports: Ports) -> Planned;
    }
}

impl Part {
    /// `plan` does what [`Component::plan`](rowmill_sdk::Component::plan) does. It also gets the ports of the
    /// component that it replaces, and should declare them all.
    ///
    /// Its work ends the rehearsal quietly if it fails with
    /// [`OutputClosed`](rowmill_sdk::ErrorKind::OutputClosed).
    pub fn planned_by(plan: impl Fn(&Plan, &Ports) -> Result<Work> + Send + Sync + 'static) -> Self {
        Self::new(Planning(plan))
    }
}

struct Planning<F>(F);

impl<F: Fn(&Plan, &Ports) -> Result<Work> + Send + Sync + 'static> Player for Planning<F> {
    fn plan(&self, request: PlanRequest, ports: Ports) -> Result<Planned> {
        let plan = Plan::new(request);
        let work = (self.0)(&plan, &ports);
        Ok(plan.conclude(work))
    }
}
