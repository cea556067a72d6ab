//! The components that run statements.

mod flex;
mod once;
mod row;

use std::sync::Arc;

pub use flex::JavaFlex;
pub use once::Java;
pub use row::JavaRow;
use rowmill_sdk::{Code, Descriptor, Inputs, Plan, Reach, Result, error, language::NamesRef};

use crate::{
    compiler::Compiler,
    run::{FILES, Program},
    syntax::Span,
};

fn descriptor(inputs: Inputs) -> Descriptor {
    Descriptor::with_inputs(inputs).reach(Reach::Nothing).sets_context()
}

/// The job's compiler, which holds its routines.
fn compiler(plan: &Plan) -> Result<(Arc<Compiler>, NamesRef)> {
    let (compiler, names) = plan.compiler()?;
    Ok((compiler.0.open().ok_or_else(|| error!("the job's language is not this pack's Java"))?, names))
}

/// Declares the effects of code that runs once. They order no rows, so only a probe needs them all.
fn declare_once(plan: &Plan, program: &Program) {
    if plan.probe().is_some() {
        return plan.effects(|effects| effects.merge(&program.effects));
    }
    plan.effects(|effects| {
        // `check` must not hold a variable's first value against the settings that read it later.
        let context = program.effects.writes.iter().filter(|name| name.starts_with("context."));
        effects.writes.extend(context.cloned());
        // A JAR may take the run's input away.
        effects.foreign |= program.effects.foreign;
        // A command that leaves out a job's writes must know of those in code, and of what may read them.
        effects.reads.extend(program.effects.may_read(FILES).then(|| FILES.into()));
        effects.writes.extend(program.effects.may_write(FILES).then(|| FILES.into()));
    });
}

fn source(code: &Code) -> Span {
    Span::of_setting(&code.0)
}
