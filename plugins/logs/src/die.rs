//! tDie.

use rowmill_sdk::{ErrorKind, Inputs, RowTemplate, prelude::*};

use crate::notice::{self, Message};

/// Fails the job with a message and an exit status.
///
/// On a flow it fires at the first row, so with no rows the job goes on. Its subjob's outputs are
/// aborted. Error branches, catchers and tPostjob still run.
///
/// This job exits with 4:
///
/// ```toml
/// [components.orders]
/// type = "tFixedFlowInput"
/// schema = { id = "int", price = "int" }
/// rows = [[1, 30], [2, -5]]
///
/// [components.negative]
/// type = "tFilterRow"
/// input = "orders"
/// condition = "price < 0"
///
/// [components.stop]
/// type = "tDie"
/// input = "negative"
/// message = "order {{ id }} has a negative price"
///
/// [components.report]
/// type = "tJava"
/// on_subjob_error = "orders"
/// code = "System.out.println(stop.DIE_MESSAGE);"
/// ```
///
/// ```text
/// order 2 has a negative price
/// ```
#[settings]
pub struct Die {
    /// What to say, by default `the end is near`. On a flow it may use the row's columns.
    message: Option<RowTemplate>,
    /// The run's exit status. A code outside 1 to 255 gives the status 1.
    #[default(4)]
    code: i32,
    /// For tLogCatcher: 1 to 6 stand for trace, debug, info, warning, error and fatal.
    #[default(5)]
    #[schemars(range(min = 1, max = 6))]
    priority: i32,
    /// Ends the whole run as a signal would: no error branch or later subjob runs, in a parent job either,
    /// but the catchers and tPostjob do.
    #[default]
    exit: bool,
}

impl Component for Die {
    fn describe() -> Descriptor {
        Descriptor::with_inputs(Inputs::Optional)
            .reach(Reach::Nothing)
            .sets("DIE_MESSAGE", Type::String, "The message.")
            .sets("DIE_MESSAGES", Type::String, "The message, under Talend's other name for it.")
            .sets("DIE_CODE", Type::Int, "The code.")
            .sets("DIE_PRIORITY", Type::Int, "The priority.")
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let Self { message, code, priority, exit } = self;
        let kind = if exit { ErrorKind::Stopped } else { ErrorKind::Failure };
        let message = Message::plan(message.as_ref(), "the end is near", plan)?;
        plan.effects(|effects| effects.ordered = true);
        Ok(Work::alone_or_on_flow(plan, move |rows, out| {
            let text = message.texts(&rows.slice(0, 1), out)?.concat();
            out.set_own("DIE_MESSAGE", text.as_str())?;
            out.set_own("DIE_MESSAGES", text.as_str())?;
            out.set_own("DIE_CODE", code)?;
            out.set_own("DIE_PRIORITY", priority)?;
            out.publish(vec![notice::event(notice::DIE, &text, code, priority)])?;
            Err(Error::new(text).of_kind(kind).with_exit_code(if (1..=255).contains(&code) {
                code
            } else {
                1
            }))
        }))
    }
}
