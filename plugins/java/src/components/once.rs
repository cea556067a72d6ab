//! tJava.

use std::sync::Arc;

use rowmill_sdk::{
    Code, Inputs,
    language::{Calculation, ScalarRef},
    prelude::*,
};

use crate::{check::Checker, run::State};

/// Runs Java statements once.
///
/// With an `input`, the code runs before the first row, and the rows pass through unchanged. For
/// code that sees each row, use tJavaRow. [Expressions](../expressions.md) says what Java there is.
///
/// ```toml
/// [context]
/// names = "Ada,Bo"
///
/// [components.greet]
/// type = "tJava"
/// code = '''
/// for (String name : context.names.split(",")) {
///     System.out.println("hello " + name);
/// }
/// '''
/// ```
///
/// ```text
/// hello Ada
/// hello Bo
/// ```
#[settings]
pub struct Java {
    /// The statements. They may assign to `context` and put things in `globalMap`.
    #[default]
    code: Code,
}

impl Component for Java {
    fn describe() -> Descriptor {
        super::descriptor(Inputs::Optional)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let main = plan.input_port().map(|_| plan.output("main", plan.input()));
        let (compiler, names) = super::compiler(plan)?;
        let program = Checker::new(&compiler, Some(&names)).once(&super::source(&self.code), false)?;
        super::declare_once(plan, &program);
        let program = Arc::new(program);
        if main.is_none() {
            let calculation = Calculation::new(ScalarRef::sharing(program.clone()).0, []);
            plan.recipe(vec![Calculation { effects: program.effects.clone(), ..calculation }], Vec::new());
        }
        let act = move |run: &Run| match run.take_evaluated() {
            Some(evaluated) => evaluated?.failures.pop().map_or(Ok(()), |failure| Err(failure.error)),
            None => program.run(Some(run), &mut State::default(), None).map(drop),
        };
        Ok(match main {
            None => Work::action(act),
            Some(main) => Work::transform(move |run| act(run).map(|()| PassOn(main))),
        })
    }
}

struct PassOn(Port);

impl Transform for PassOn {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        out.deliver(self.0, rows)
    }
}
