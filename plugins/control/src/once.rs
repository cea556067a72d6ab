//! Running a program for a component that has no input.

use rowmill_sdk::{
    language::{Program, Taken},
    prelude::*,
};

/// What the one section of `program` gives for a single row of no columns.
pub fn evaluate(program: &Program, run: &Run) -> Result<Taken> {
    let mut evaluated = program.run_with(1, |_| bail!("it has no input columns"), true, run)?;
    match evaluated.failures.pop() {
        Some(failure) => Err(failure.error),
        None => Ok(evaluated.sections.remove(0)),
    }
}
