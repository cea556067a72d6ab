//! Each library has a `tracing` of its own, so a pack's events are forwarded to the kernel's.

use std::fmt::{self, Write};

use tracing::{Event, Metadata, Subscriber, field::Field, level_filters::LevelFilter, span};

use crate::protocol::HostRef;

struct Forwarder {
    host: HostRef,
    level: LevelFilter,
    pack_crate: &'static str,
}

pub(crate) fn forward_to(host: HostRef, pack_crate: &'static str) {
    let level = host.log_level().ok().and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::INFO);
    // It is set already when a pack is linked into a test that has its own.
    let _ = tracing::subscriber::set_global_default(Forwarder { host, level, pack_crate });
}

impl Subscriber for Forwarder {
    fn enabled(&self, metadata: &Metadata) -> bool {
        // What a pack's libraries have to say is not addressed to the job's author.
        let own = [self.pack_crate, "rowmill_sdk"].iter().any(|name| metadata.target().starts_with(name));
        own && metadata.is_event() && *metadata.level() <= self.level
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.level)
    }

    fn event(&self, event: &Event) {
        let mut line = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            let _ = match field.name() {
                "message" => write!(line, "{value:?}"),
                name => write!(line, " {name}={value:?}"),
            };
        });
        let _ = self.host.log(event.metadata().level().to_string(), line);
    }

    fn new_span(&self, _: &span::Attributes) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}
