//! tStatCatcher.

use rowmill_sdk::{control::Event, prelude::*};

use super::{Cell, MONITORING};

/// Gives a row when the job begins and ends, and likewise for each component with `stats = true`.
///
/// The columns are `moment`, `pid`, `father_pid`, `root_pid`, `system_pid`, `project`, `job`,
/// `job_repository_id`, `job_version`, `context`, `origin`, `message_type`, `message` and `duration`.
/// `origin` is null for the job itself. `message_type` is `begin` or `end`, and an `end` row has
/// `success` or `failure` as its message, and a duration in milliseconds. `job_repository_id` and
/// `job_version` are null.
///
/// ```toml
/// [components.work]
/// type = "tSleep"
/// pause = "1ms"
/// stats = true
///
/// [components.caught]
/// type = "tStatCatcher"
///
/// [components.brief]
/// type = "tMap"
/// input = "caught"
/// outputs.main.pass = ["origin", "message_type", "message"]
///
/// [components.show]
/// type = "tLogRow"
/// input = "brief"
/// ```
///
/// ```text
/// |begin|
/// work|begin|
/// work|end|success
/// |end|success
/// ```
#[settings]
pub struct StatCatcher {}

const CELLS: [Cell; 3] = [
    ("message_type", Type::String, |event, _| event.kind.as_str().into()),
    ("message", Type::String, |event, _| match event.field("success") {
        Value::Boolean(success) => if success { "success" } else { "failure" }.into(),
        _ => Value::Null,
    }),
    ("duration", Type::Long, |event, _| event.field("milliseconds").as_long().into()),
];

impl Component for StatCatcher {
    fn describe() -> Descriptor {
        super::descriptor()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        Ok(super::catch(plan, [Event::BEGIN, Event::END], [&MONITORING[..], &CELLS].concat()))
    }
}
