//! The `tracing` subscriber, for the kernel's events and those that packs forward.

use std::{fmt, sync::Mutex};

use tracing::{Event, Level, Metadata, Subscriber, field::Field, span};

use super::{LogFormat, level, one_line, show, show_json, style};
use crate::threads::lock;

/// How many lines a task's report holds.
const MOST_DIVERTED: usize = 100_000;

/// In a task, each line so far after its level.
static DIVERTED: Mutex<Option<Vec<(String, String)>>> = Mutex::new(None);

pub fn install() {
    // It is only ever set here.
    let _ = tracing::subscriber::set_global_default(Log);
}

/// Logs a line that comes from a pack or a task.
pub fn log(level: &str, message: &str) {
    match level.parse() {
        Ok(Level::ERROR) => tracing::error!("{message}"),
        Ok(Level::WARN) => tracing::warn!("{message}"),
        Ok(Level::INFO) | Err(_) => tracing::info!("{message}"),
        Ok(Level::DEBUG) => tracing::debug!("{message}"),
        Ok(Level::TRACE) => tracing::trace!("{message}"),
    }
}

/// From now on, keeps the log for the process that has the job, and knows all its secrets.
pub fn divert_log() {
    lock(&DIVERTED).get_or_insert_default();
}

pub fn diverted_log() -> Vec<(String, String)> {
    lock(&DIVERTED).as_mut().map(std::mem::take).unwrap_or_default()
}

struct Log;

impl Subscriber for Log {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.is_event() && *metadata.level() <= level()
    }

    fn event(&self, event: &Event) {
        let mut message = String::new();
        event.record(&mut |_: &Field, value: &dyn fmt::Debug| message = format!("{value:?}"));
        if let Some(lines) = &mut *lock(&DIVERTED) {
            match lines.len() {
                ..MOST_DIVERTED => lines.push((event.metadata().level().to_string(), message)),
                MOST_DIVERTED => {
                    lines.push((Level::WARN.to_string(), "the rest of a task's log is left out".into()))
                }
                _ => {}
            }
            return;
        }
        match (style().log_format, *event.metadata().level()) {
            (LogFormat::Json, level) => show_json(level, serde_json::json!({ "message": message })),
            (_, Level::WARN) => show(&format!("warning: {}", one_line(&message))),
            (_, level) => show(&format!("{}: {}", level.as_str().to_lowercase(), one_line(&message))),
        }
    }

    fn new_span(&self, _: &span::Attributes) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}
