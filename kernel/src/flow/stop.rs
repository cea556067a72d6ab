//! Telling the steps of a flow to stop.

use std::{
    cell::Cell,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use rowmill_sdk::{Error, ErrorKind, Result, error};

use crate::threads::Cancel;

/// The number that work outside any morsel goes by. It comes after every morsel, so any failure stops it.
pub(super) const AFTER_ALL: u64 = u64::MAX;

thread_local! {
    /// The number of the morsel that this thread carries.
    static MORSEL: Cell<u64> = const { Cell::new(AFTER_ALL) };
}

/// Whether a flow, or the later rows in it, must stop.
pub struct Stop {
    /// Absent for a postjob or a catcher, which goes on after a signal.
    cancel: Option<Cancel>,
    /// The lowest number of a morsel that has failed.
    failed_at: AtomicU64,
}

impl Stop {
    pub fn new(cancel: Option<Cancel>) -> Self {
        Self { cancel, failed_at: AFTER_ALL.into() }
    }

    /// Fails after a signal, and for the rows after a failure. Earlier rows go on, since one of them
    /// may be the first bad one.
    pub fn check(&self) -> Result<()> {
        self.cancel.as_ref().map_or(Ok(()), Cancel::check)?;
        if self.failed_at.load(Relaxed) < MORSEL.get() { Err(stopped()) } else { Ok(()) }
    }

    pub(super) fn fail_at(&self, morsel: u64) {
        self.failed_at.fetch_min(morsel, Relaxed);
    }
}

/// Runs `work` as the thread that carries `morsel`.
pub(super) fn carrying<T>(morsel: u64, work: impl FnOnce() -> T) -> T {
    let outer = MORSEL.replace(morsel);
    let done = work();
    MORSEL.set(outer);
    done
}

/// What a step is told when something else has failed.
pub fn stopped() -> Error {
    error!("stopped after another failure").of_kind(ErrorKind::Stopped)
}
