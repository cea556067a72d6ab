//! tAssertCatcher.

use rowmill_sdk::{control::Event, prelude::*};

use super::{Cell, JOB, MOMENT, ORIGIN, PID, PROJECT};
use crate::assert::ASSERTION;

/// Gives a row for each result of a tAssert, and for each failure in the job other than tDie.
///
/// The columns are `moment`, `pid`, `project`, `job`, `language`, `origin`, `status`, `substatus` and
/// `description`. `status` is `Ok` or `Failed`. `substatus` is `--`, `Test logically failed`, or
/// for a failure `Job execution error`, with its message as the description.
///
/// ```toml
/// [components.sums]
/// type = "tAssert"
/// condition = "1 + 1 == 2"
/// description = "sums work"
///
/// [components.caught]
/// type = "tAssertCatcher"
///
/// [components.brief]
/// type = "tMap"
/// input = "caught"
/// outputs.main.pass = ["origin", "status", "description"]
///
/// [components.show]
/// type = "tLogRow"
/// input = "brief"
/// ```
///
/// ```text
/// sums|Ok|sums work
/// ```
#[settings]
pub struct AssertCatcher {
    /// Whether to catch tAssert's results.
    #[default(true)]
    catch_assert: bool,
    /// Whether to catch the failures of other components.
    #[default(true)]
    catch_failures: bool,
}

const CELLS: [Cell; 9] = [
    MOMENT,
    PID,
    PROJECT,
    JOB,
    ("language", Type::String, |_, _| "java".into()),
    ORIGIN,
    ("status", Type::String, |event, _| verdict(event).0.into()),
    ("substatus", Type::String, |event, _| verdict(event).1.into()),
    ("description", Type::String, |event, _| {
        event.field(if event.kind == ASSERTION { "description" } else { "message" })
    }),
];

/// The status and the substatus.
fn verdict(event: &Event) -> (&'static str, &'static str) {
    match event.field("holds") {
        Value::Boolean(true) => ("Ok", "--"),
        Value::Boolean(false) => ("Failed", "Test logically failed"),
        _ => ("Failed", "Job execution error"),
    }
}

impl Component for AssertCatcher {
    fn describe() -> Descriptor {
        super::descriptor()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let kinds = super::chosen([(self.catch_assert, ASSERTION), (self.catch_failures, Event::FAILURE)]);
        Ok(super::catch(plan, kinds, CELLS.into()))
    }
}
