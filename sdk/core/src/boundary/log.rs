//! Each library has a `tracing` of its own, so a pack's events and spans are forwarded to the kernel's.

use std::{
    collections::HashMap,
    fmt::{self, Write},
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use tracing::{Event, Metadata, Subscriber, field::Field, level_filters::LevelFilter, span};

use super::host::HostLog;
use crate::protocol::LogSpanRef;

struct Forwarder {
    host: HostLog,
    level: LevelFilter,
    pack_crate: &'static str,
    last_id: AtomicU64,
    /// The kernel's twin of each open span that the log shows, with the number of the span's clones.
    spans: Mutex<HashMap<span::Id, (LogSpanRef, usize)>>,
}

pub(crate) fn forward_to(host: HostLog, pack_crate: &'static str) {
    let level = host.log_level().ok().and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::INFO);
    let forwarder =
        Forwarder { host, level, pack_crate, last_id: AtomicU64::new(0), spans: Mutex::default() };
    // It is set already when a pack is linked into a test that has its own.
    let _ = tracing::subscriber::set_global_default(forwarder);
}

impl Forwarder {
    fn spans(&self) -> MutexGuard<'_, HashMap<span::Id, (LogSpanRef, usize)>> {
        self.spans.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn twin(&self, id: &span::Id) -> Option<LogSpanRef> {
        self.spans().get(id).map(|(twin, _)| twin.clone())
    }
}

/// Adds a field to a line: the message as it is, and any other as ` name=value`.
fn add_field(line: &mut String, field: &Field, value: &dyn fmt::Debug) {
    let _ = match field.name() {
        "message" => write!(line, "{value:?}"),
        name => write!(line, " {name}={value:?}"),
    };
}

impl Subscriber for Forwarder {
    fn enabled(&self, metadata: &Metadata) -> bool {
        // What a pack's libraries have to say is not addressed to the job's author.
        let is_ours = [self.pack_crate, "rowmill_"].iter().any(|name| metadata.target().starts_with(name));
        // A warning names its spans at any level, so the kernel decides which spans to keep.
        is_ours && (metadata.is_span() || *metadata.level() <= self.level)
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.level.max(LevelFilter::INFO))
    }

    fn event(&self, event: &Event) {
        let mut line = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| add_field(&mut line, field, value));
        let _ = self.host.log(event.metadata().level().to_string(), line);
    }

    fn new_span(&self, attributes: &span::Attributes) -> span::Id {
        let mut description = attributes.metadata().name().to_owned();
        attributes
            .record(&mut |field: &Field, value: &dyn fmt::Debug| add_field(&mut description, field, value));
        let id = span::Id::from_u64(self.last_id.fetch_add(1, Relaxed) + 1);
        if let Ok(Some(twin)) = self.host.open_span(description) {
            self.spans().insert(id.clone(), (twin, 1));
        }
        id
    }

    fn enter(&self, id: &span::Id) {
        self.twin(id).map(|twin| twin.enter());
    }

    fn exit(&self, id: &span::Id) {
        self.twin(id).map(|twin| twin.exit());
    }

    fn clone_span(&self, id: &span::Id) -> span::Id {
        self.spans().entry(id.clone()).and_modify(|(_, clones)| *clones += 1);
        id.clone()
    }

    fn try_close(&self, id: span::Id) -> bool {
        let mut spans = self.spans();
        let Some((_, clones)) = spans.get_mut(&id) else { return false };
        *clones -= 1;
        *clones == 0 && spans.remove(&id).is_some()
    }

    fn record(&self, _: &span::Id, _: &span::Record) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
}
