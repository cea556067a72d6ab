//! The SQL that the components write and read, with no connection involved.

mod dialect;
mod script;
mod staging;
mod tokens;

pub use dialect::Dialect;
pub use script::{Effect, Step, check_script, script};
pub use staging::Staging;
