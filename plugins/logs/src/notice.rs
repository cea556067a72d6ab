//! What tDie and tWarn have in common: a message with a code and a priority.

use rowmill_sdk::{RowTemplate, control::Event, language::RowFormatter, prelude::*};

/// A message that may use the columns of a row.
pub struct Message {
    template: Option<RowFormatter>,
    default: &'static str,
}

impl Message {
    pub fn plan(template: Option<&RowTemplate>, default: &'static str, plan: &Plan) -> Result<Self> {
        Ok(Self { template: template.map(|template| plan.template(template)).transpose()?, default })
    }

    /// Its text for each row. A row that it can't be filled in for fails the subjob.
    pub fn texts(&self, rows: &Batch, run: &Run) -> Result<Vec<String>> {
        let Some(template) = &self.template else { return Ok(vec![self.default.into(); rows.len()]) };
        let text = |(row, filled): (usize, Result<rowmill_sdk::Template>)| {
            filled.map(|filled| filled.to_text()).map_err(|error| BadRow::new(row, error).located(rows))
        };
        template.fill(rows, true, run)?.into_iter().enumerate().map(text).collect()
    }
}

/// The kind of a notice's event, which is also its `type` in tLogCatcher's row.
pub const DIE: &str = "tDie";
/// As [`DIE`].
pub const WARN: &str = "tWarn";

pub fn event(kind: &str, message: &str, code: i32, priority: i32) -> Event {
    Event::new(kind).with("message", message).with("code", code).with("priority", priority)
}
