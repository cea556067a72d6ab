//! Running a job: its subjobs in order, with all that they share.
//!
//! A [`Session`] is one command. Each job in it has a [`JobRun`], each loop item and each catcher a
//! [`Frame`] of that run, and each try of a subjob an [`Attempt`] in a frame. One primitive,
//! [`subjob::run`], serves them all, and may be called from inside itself.

mod attempt;
pub mod child;
pub mod context;
pub mod events;
mod globals;
mod host;
mod job;
mod loops;
mod resources;
mod retry;
mod session;
mod signals;
mod state;
pub mod stats;
mod subjob;

pub use attempt::{Attempt, Frame, stopped};
pub use host::Host;
pub use job::{JobRun, open, run, run_until_signal};
pub use session::{Options, Session, Task};
pub use state::StateOptions;
