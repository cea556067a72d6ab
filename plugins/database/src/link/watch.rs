//! A watchdog that ends a session's wait: after a signal, or when the job is waiting for itself.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc::{self, RecvTimeoutError},
    },
    time::{Duration, Instant},
};

use rowmill_sdk::prelude::*;
use rowmill_sdk_sql::ConnectionRef;

use super::{
    apart::{POLL, apart, cancel},
    deadlock::Peer,
};

/// How long a call waits before the server is first asked why. Each further pause is twice as long.
const FIRST_PROBE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// The SQLSTATE of a statement that was cancelled.
const CANCELLED: &str = "57014";

pub struct Watchdog {
    watched: Arc<Watched>,
    /// Dropping it ends the thread.
    _running: mpsc::Sender<()>,
}

struct Watched {
    peer: Arc<Peer>,
    call: Mutex<Option<Call>>,
    /// Whether the call has been cancelled for a signal, and has not returned.
    is_stuck: AtomicBool,
}

/// A call to the driver that is under way.
struct Call {
    run: Run,
    connection: ConnectionRef,
    started: Instant,
    next_probe: Duration,
    /// Why it has been cancelled.
    verdict: Option<Error>,
}

impl Watchdog {
    pub fn start(peer: Arc<Peer>) -> Result<Arc<Self>> {
        let watched = Arc::new(Watched { peer, call: Mutex::default(), is_stuck: false.into() });
        let (running, stop) = mpsc::channel();
        let on_thread = watched.clone();
        std::thread::Builder::new().name("watchdog".into()).spawn(move || -> Result<()> {
            while stop.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                on_thread.look()?;
            }
            Ok(())
        })?;
        Ok(Arc::new(Self { watched, _running: running }))
    }

    /// Makes a call that may wait for the database. If it is cancelled, its error says why.
    pub fn during<T>(
        &self,
        run: &Run,
        connection: &ConnectionRef,
        call: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        *self.watched.call.lock()? = Some(Call {
            run: run.clone(),
            connection: connection.clone(),
            started: Instant::now(),
            next_probe: FIRST_PROBE,
            verdict: None,
        });
        let outcome = call();
        let verdict = self.watched.call.lock()?.take().and_then(|call| call.verdict);
        self.watched.is_stuck.store(false, Relaxed);
        outcome.map_err(|error| verdict.map_or(error, |verdict| verdict.with_code(CANCELLED)))
    }

    pub fn is_stuck(&self) -> bool {
        self.watched.is_stuck.load(Relaxed)
    }
}

impl Watched {
    fn look(&self) -> Result<()> {
        // The lock is held while a call is cancelled, so that the request can't hit the next call.
        let mut current = self.call.lock()?;
        let Some(call) = current.as_mut() else { return Ok(()) };
        if let Err(signal) = call.run.check_signal() {
            self.is_stuck.store(true, Relaxed);
            call.verdict = Some(signal);
            cancel(&call.connection);
            return Ok(());
        }
        let waited = call.started.elapsed();
        if waited < call.next_probe {
            return Ok(());
        }
        call.next_probe = waited + waited.min(LONGEST_PAUSE);
        let started = call.started;
        let run = call.run.clone();
        drop(current);

        let (peer, waiter) = (self.peer.clone(), run.clone());
        let found = apart(move || peer.find_deadlock(&waiter), || run.check_signal());
        let deadlock = found.unwrap_or_else(|error| {
            rowmill_sdk::tracing::debug!("can't tell what a statement is waiting for: {error}");
            None
        });
        let mut current = self.call.lock()?;
        if let Some(call) = current.as_mut().filter(|call| deadlock.is_some() && call.started == started) {
            call.verdict = deadlock;
            cancel(&call.connection);
        }
        Ok(())
    }
}
