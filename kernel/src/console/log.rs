//! The `tracing` subscriber, for the kernel's events and those that packs forward.

use std::fmt;

use tracing::{Event, Level, Metadata, Subscriber, field::Field, span};

use super::{LogFormat, level, show, show_json, style};

pub fn install() {
    // It is only ever set here.
    let _ = tracing::subscriber::set_global_default(Log);
}

struct Log;

impl Subscriber for Log {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.is_event() && *metadata.level() <= level()
    }

    fn event(&self, event: &Event) {
        let mut message = String::new();
        event.record(&mut |_: &Field, value: &dyn fmt::Debug| message = format!("{value:?}"));
        match (style().log_format, *event.metadata().level()) {
            (LogFormat::Json, level) => show_json(level, serde_json::json!({ "message": message })),
            (_, Level::WARN) => show(&format!("warning: {message}")),
            (_, level) => show(&format!("{}: {message}", level.as_str().to_lowercase())),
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
