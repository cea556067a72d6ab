//! Running typed trees: over whole columns where the order of rows can't show, else row by row.

mod arrange;
mod callback;
mod chain;
mod columns;
mod date;
mod env;
mod footprint;
mod frame;
mod history;
mod linker;
mod monitor;
mod program;
mod results;
mod rows;
mod sharing;
mod shortcut;
mod vector;
pub mod walker;
mod zone;

pub use callback::call_back;
pub use date::{JavaDate, job_zone};
pub use env::{Env, Key, Space};
pub use footprint::{FILES, visit_all};
pub use linker::linker;
pub use program::{Output, Program};
pub use vector::{Cells, Vector};
pub use walker::{Exit, SendRow, State, Walker};
pub use zone::{Zone, date_overflow, micros_in, time_in};
