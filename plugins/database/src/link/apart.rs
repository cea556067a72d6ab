//! Calls that can't be cancelled, and so get a thread that can be left behind.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    time::{Duration, Instant},
};

use rowmill_sdk::{boundary::guard, prelude::*};
use rowmill_sdk_sql::ConnectionRef;

/// How often a wait for the database looks whether it should end.
pub const POLL: Duration = Duration::from_millis(50);

/// How long a server gets to answer once the work has been told to stop.
pub const GRACE: Duration = Duration::from_millis(400);

/// Runs `work` on another thread, and waits until it ends or `keep_waiting` fails.
pub fn apart<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
    mut keep_waiting: impl FnMut() -> Result<()>,
) -> Result<T> {
    let (sender, outcome) = mpsc::channel();
    // Sending fails only if the caller has given up.
    std::thread::Builder::new().name("database".into()).spawn(move || _ = sender.send(guard(work)))?;
    loop {
        match outcome.recv_timeout(POLL) {
            Ok(outcome) => return outcome,
            Err(RecvTimeoutError::Timeout) => keep_waiting()?,
            Err(RecvTimeoutError::Disconnected) => bail!("the call to the database broke off"),
        }
    }
}

/// Asks the server to stop the connection's statement. A server that is silent isn't waited for.
pub fn cancel(connection: &ConnectionRef) {
    let connection = connection.clone();
    let started = Instant::now();
    let in_time = || if started.elapsed() < GRACE { Ok(()) } else { Err(silent()) };
    if let Err(error) = apart(move || connection.cancel(), in_time) {
        rowmill_sdk::tracing::debug!("can't cancel a statement: {error}");
    }
}

pub fn silent() -> Error {
    error!("the server doesn't answer").with_code("08006")
}
