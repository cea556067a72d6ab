//! The counts that `run --follow` logs while rows move.

use std::{
    sync::mpsc::{RecvTimeoutError, channel},
    thread,
    time::Duration,
};

use rowmill::run::Frame;
use serde_json::json;
use tracing::Level;

const INTERVAL: Duration = Duration::from_millis(200);

/// Does `work`, and meanwhile logs the rows at each port, if the run is followed.
pub fn while_running<T>(frame: &Frame, work: impl FnOnce() -> T) -> T {
    let session = frame.session();
    if !session.console.is_followed() {
        return work();
    }
    let (running, ended) = channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let sent = session.stats.sent_so_far(&frame.run.info.name);
                session.console.show_json(Level::INFO, json!({ "sent": sent }));
            }
        });
        let outcome = work();
        drop(running);
        outcome
    })
}
