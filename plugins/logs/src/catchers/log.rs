//! tLogCatcher.

use rowmill_sdk::{control::Event, prelude::*};

use super::{CONTEXT, Cell, FATHER_PID, JOB, MOMENT, ORIGIN, PID, PROJECT, ROOT_PID};
use crate::notice;

/// Gives a row for each tWarn message, tDie and failure in the job.
///
/// Its subjob runs whenever there are new events, and commits even though the job fails. The columns
/// are `moment`, `pid`, `root_pid`, `father_pid`, `project`, `job`, `context`, `priority`, `type`,
/// `origin`, `message` and `code`. `type` is `tWarn`, `tDie` or, for any other failure, Talend's
/// `Java Exception`, with priority 6 and code 1. Bad rows that were rejected or dropped are not caught.
///
/// ```toml
/// [components.late]
/// type = "tWarn"
/// message = "the feed is late"
///
/// [components.caught]
/// type = "tLogCatcher"
///
/// [components.brief]
/// type = "tMap"
/// input = "caught"
/// outputs.main.pass = ["type", "origin", "message", "code"]
///
/// [components.show]
/// type = "tLogRow"
/// input = "brief"
/// ```
///
/// ```text
/// tWarn|late|the feed is late|42
/// ```
#[settings]
pub struct LogCatcher {
    /// Whether to catch tWarn's messages.
    #[default(true)]
    catch_warn: bool,
    /// Whether to catch tDie.
    #[default(true)]
    catch_die: bool,
    /// Whether to catch the failures of other components.
    #[default(true)]
    catch_failures: bool,
}

const CELLS: [Cell; 12] = [
    MOMENT,
    PID,
    ROOT_PID,
    FATHER_PID,
    PROJECT,
    JOB,
    CONTEXT,
    ("priority", Type::Int, |event, _| if failed(event) { 6.into() } else { event.field("priority") }),
    ("type", Type::String, |event, _| if failed(event) { "Java Exception" } else { &event.kind }.into()),
    ORIGIN,
    ("message", Type::String, |event, _| event.field("message")),
    ("code", Type::Int, |event, _| if failed(event) { 1.into() } else { event.field("code") }),
];

fn failed(event: &Event) -> bool {
    event.kind == Event::FAILURE
}

impl Component for LogCatcher {
    fn describe() -> Descriptor {
        super::descriptor()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let kinds = super::chosen([
            (self.catch_warn, notice::WARN),
            (self.catch_die, notice::DIE),
            (self.catch_failures, Event::FAILURE),
        ]);
        Ok(super::catch(plan, kinds, CELLS.into()))
    }
}
