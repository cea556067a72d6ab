//! tWarn.

use rowmill_sdk::{Inputs, RowTemplate, Variable, prelude::*, tracing};

use crate::notice::{self, Message};

/// Writes a message to the log and hands it to tLogCatcher.
///
/// On a flow it does so for each row, and the rows pass through. It never changes the exit status.
///
/// ```toml
/// [components.stock]
/// type = "tFixedFlowInput"
/// schema = { item = "string", left = "int" }
/// rows = [["bolt", 2]]
///
/// [components.low]
/// type = "tWarn"
/// input = "stock"
/// message = "only {{ left }} of {{ item }} left"
///
/// [components.report]
/// type = "tJava"
/// on_subjob_ok = "stock"
/// code = "System.out.println(low.WARN_MESSAGES);"
/// ```
///
/// ```text
/// only 2 of bolt left
/// ```
#[settings]
pub struct Warn {
    /// What to say, by default `this is a warning`. On a flow it may use the row's columns.
    message: Option<RowTemplate>,
    /// A number of your choice, for tLogCatcher.
    #[default(42)]
    code: i32,
    /// The level in the log: 1 to 6 stand for trace, debug, info, warning, error and fatal.
    #[default(4)]
    #[schemars(range(min = 1, max = 6))]
    priority: i32,
}

impl Component for Warn {
    fn describe() -> Descriptor {
        Descriptor::with_inputs(Inputs::Optional)
            .reach(Reach::Nothing)
            .sets("WARN_MESSAGES", Type::String, "The last message.")
            .sets("WARN_CODE", Type::Int, "The code.")
            .sets("WARN_PRIORITY", Type::Int, "The priority.")
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let Self { message, code, priority } = self;
        let message = Message::plan(message.as_ref(), "this is a warning", plan)?;
        let name = plan.name().to_owned();
        plan.effects(|effects| effects.writes.push(Variable::of(&name, "WARN_*").effect()));
        Ok(Work::alone_or_on_flow(plan, move |rows, out| {
            let mut texts = message.texts(&rows, out)?;
            for text in &texts {
                match priority {
                    ..=1 => tracing::trace!("{name}: {text}"),
                    2 => tracing::debug!("{name}: {text}"),
                    3 => tracing::info!("{name}: {text}"),
                    4 => tracing::warn!("{name}: {text}"),
                    5.. => tracing::error!("{name}: {text}"),
                }
            }
            let events = texts.iter().map(|text| notice::event(notice::WARN, text, code, priority)).collect();
            out.set_own("WARN_MESSAGES", texts.pop())?;
            out.set_own("WARN_CODE", code)?;
            out.set_own("WARN_PRIORITY", priority)?;
            out.publish(events)?;
            Ok(rows)
        }))
    }
}
