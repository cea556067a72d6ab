//! Running a job: its subjobs in order, with all that they share.
//!
//! | Type | One for each |
//! |---|---|
//! | [`Session`] | command |
//! | [`JobRun`] | run of a job in that command, child jobs included |
//! | [`Frame`] | item of a loop, and run of a catcher, in that job |
//! | [`Attempt`] | attempt of a subjob in a frame |
//! | `resume::Unit` | run of a subjob in a frame, with all its attempts |
//! | [`ActiveComponent`] | component in that attempt |
//!
//! `subjob::run` is the one way that anything runs. Loops, triggers, catchers and child jobs all call it.

mod active;
mod arrivals;
mod attempt;
mod child;
pub mod events;
mod frame;
mod globals;
mod groups;
mod host;
mod job;
mod loops;
mod prime;
mod probe;
mod resources;
mod resume;
mod retry;
mod session;
mod side_by_side;
mod sources;
mod state;
mod stats;
mod steps;
mod subjob;
mod timeline;
mod totals;
mod triggers;
mod turns;
mod used_input;
mod watch;
mod wiring;

pub use active::ActiveComponent;
pub use attempt::Attempt;
pub use frame::Frame;
pub use job::{JobRun, open, open_as, run, run_until_signal};
pub use probe::probe;
pub use resume::Start;
pub use session::{Drive, Options, RowMover, Session};
pub use state::StateOptions;
pub use stats::ComponentStats;
pub use steps::{StepStats, of_composite};
pub use wiring::activate;
