//! Telling a run to stop.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
};

use rowmill_sdk::{ErrorKind, Result, error};
use signal_hook::{consts::SIGTERM, low_level::signal_name};

/// A run's cancel token. Its clones share it. It is two plain flags, so that a signal handler can set it.
#[derive(Clone, Default)]
pub struct Cancel {
    /// The number of the last signal, or 0 if none has come.
    pub signal: Arc<AtomicUsize>,
    /// Set by each signal, and cleared by whoever watches for stuck work.
    pub is_fresh: Arc<AtomicBool>,
}

impl Cancel {
    pub fn received(&self) -> Option<u8> {
        Some(self.signal.load(Relaxed) as u8).filter(|&signal| signal != 0)
    }

    /// Does what SIGTERM would, unless a signal has come already.
    pub fn terminate(&self) {
        if self.signal.compare_exchange(0, SIGTERM as usize, Relaxed, Relaxed).is_ok() {
            self.is_fresh.store(true, Relaxed);
        }
    }

    /// Fails once a signal has come.
    pub fn check(&self) -> Result<()> {
        let Some(signal) = self.received() else { return Ok(()) };
        let name = signal_name(signal.into()).unwrap_or("a signal");
        Err(error!("stopped by {name}").of_kind(ErrorKind::Stopped))
    }
}
