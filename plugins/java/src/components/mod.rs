//! The components that run statements.

mod flex;
mod once;
mod row;

use std::sync::Arc;

pub use flex::JavaFlex;
pub use once::Java;
pub use row::JavaRow;
use rowmill_sdk::{Code, Descriptor, Inputs, Plan, Reach, Result, error, language::NamesRef};

use crate::{compiler::Compiler, syntax::Span};

fn descriptor(inputs: Inputs) -> Descriptor {
    Descriptor::with_inputs(inputs).reach(Reach::Nothing).sets_context()
}

/// The job's compiler, which holds its routines.
fn compiler(plan: &Plan) -> Result<(Arc<Compiler>, NamesRef)> {
    let (compiler, names) = plan.compiler()?;
    Ok((compiler.0.open().ok_or_else(|| error!("the job's language is not this pack's Java"))?, names))
}

fn source(code: &Code) -> Span {
    Span::of_setting(&code.0)
}
