//! tAssert.

use std::sync::atomic::{AtomicBool, Ordering};

use rowmill_sdk::{Inputs, Lifetime, RowTemplate, control::Event, prelude::*};

use crate::notice::Message;

/// The kind of an assertion's event. Its fields are `holds` and `description`.
pub const ASSERTION: &str = "assertion";

/// Tests a condition. If the condition is false, the job fails at its end.
///
/// The job goes on meanwhile, so one run shows every false assertion, and its outputs are written.
/// To stop at once, use tDie. On a flow it tests each row, and the rows pass through. tAssertCatcher
/// gets every result, true or false.
///
/// ```toml
/// [components.orders]
/// type = "tFixedFlowInput"
/// schema = { id = "int", price = "int" }
/// rows = [[1, 30], [2, 5]]
///
/// [components.priced]
/// type = "tAssert"
/// input = "orders"
/// condition = "price > 0"
/// description = "order {{ id }} has a price"
///
/// [components.show]
/// type = "tLogRow"
/// input = "priced"
/// ```
///
/// ```text
/// 1|30
/// 2|5
/// ```
#[settings]
pub struct Assert {
    /// What should be true.
    condition: Expression,
    /// What that means, for people. On a flow it may use the row's columns.
    description: Option<RowTemplate>,
    /// Whether a false condition fails the job. If not, only tAssertCatcher hears of it, as in Talend.
    #[default(true)]
    fail_job: bool,
}

impl Component for Assert {
    fn describe() -> Descriptor {
        Descriptor::with_inputs(Inputs::Optional).reach(Reach::Nothing)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let description = plan.report(Message::plan(self.description.as_ref(), "", plan));
        let (Some(condition), Some(description)) =
            (plan.report(plan.condition(&self.condition)), description)
        else {
            return Ok(Work::alone_or_on_flow(plan, |rows, _| Ok(rows)));
        };
        let failed_key = format!("assert/{}", plan.name());
        plan.effects(|effects| effects.ordered = true);
        Ok(Work::alone_or_on_flow(plan, move |rows, out| {
            let (holds, bad) = condition.test(&rows, out)?;
            if let Some(bad) = bad.iter().min_by_key(|bad| bad.row) {
                return Err(bad.located(&rows));
            }
            let texts = description.texts(&rows, out)?;
            let first_false = holds.iter().position(|holds| !holds).filter(|_| self.fail_job);
            // The first false row stands for all in the log. The catcher gets each of them.
            if let Some(row) = first_false
                && !out.shared::<AtomicBool>(Lifetime::Subjob, &failed_key)?.swap(true, Ordering::Relaxed)
            {
                let error = match texts[row].as_str() {
                    "" => error!("the assertion `{}` is false", self.condition.text),
                    text => error!("the assertion `{}` is false: {text}", self.condition.text),
                };
                out.fail_at_end(BadRow::new(row, error).located(&rows))?;
            }
            let event = |(holds, text)| Event::new(ASSERTION).with("holds", holds).with("description", text);
            out.publish(holds.iter().zip(texts).map(event).collect())?;
            Ok(rows)
        }))
    }
}
