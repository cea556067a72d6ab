//! The SQL that the components write and read, with no connection involved.

mod call;
mod dialect;
mod script;
mod staging;
#[cfg(test)]
mod tests;
mod tokens;

pub use call::{Argument, Call};
pub use dialect::Dialect;
pub use script::{Effect, Step, check_script, script};
pub use staging::Staging;
