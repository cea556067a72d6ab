//! Moving the rows of one subjob. This layer knows steps, and no job.
//!
//! A step takes its inputs one after another, lookups first. So at any time rows flow along a tree from
//! one source, which is a pipeline. Rows for an input whose time has not come wait in a spool, and that
//! is why no shape of job can deadlock.
//!
//! | Module | Decides |
//! |---|---|
//! | `scheduler` | which pipeline runs next |
//! | `stages` | how much order each step of a pipeline needs |
//! | `spans` | whether steps that share variables can still take whole batches |
//! | `pipeline`, `morsel`, `turnstile` | which thread carries which rows, and when it has its turn |
//! | `node`, `counts`, `rejects` | what is counted for each step, and what its bad rows lead to |

mod counts;
mod exchange;
mod held;
mod morsel;
mod node;
mod pipeline;
mod rejects;
mod scheduler;
mod spans;
mod stages;
mod stop;
#[cfg(test)]
mod tests;
mod turnstile;

use std::sync::Arc;

pub use counts::{Counts, Sample};
pub use exchange::Exchange;
pub use held::hold_with_rows;
pub use node::{Node, NodeSpec, Owner};
pub use rejects::RejectPolicy;
pub use scheduler::run;
pub use spans::only_reads_variables_of;
pub use stop::{Stop, stopped};

use rowmill_sdk::language::HistoryRef;

use crate::{console::Console, memory::Memory, threads::Pool};

/// What a flow runs with.
#[derive(Clone)]
pub struct Environment {
    pub pool: Arc<Pool>,
    pub memory: Arc<Memory>,
    pub console: Arc<Console>,
    pub stop: Arc<Stop>,
    /// For a group of a loop's items, the variables of each, which the rows' serial numbers lead to.
    pub history: Option<HistoryRef>,
}

/// Joins a port of one node to an input of a later one. All four are positions.
#[derive(Clone, Copy)]
pub struct Wire {
    pub from: usize,
    pub port: usize,
    pub to: usize,
    pub input: usize,
}

/// Where rows enter or leave a flow from outside.
#[derive(Clone, Default)]
pub enum Rewiring {
    #[default]
    None,
    /// These rows stand in for those of a source, which then doesn't run.
    Given(PortRows),
    /// The rows of this port are kept here too.
    Tap(PortRows),
}

/// Rows that belong to a port of a node.
#[derive(Clone)]
pub struct PortRows {
    pub node: usize,
    pub port: usize,
    pub rows: Arc<Exchange>,
}
