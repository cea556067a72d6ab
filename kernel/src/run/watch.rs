//! Giving up on work that doesn't stop after a signal.

use std::{
    sync::{
        Mutex,
        atomic::Ordering::Relaxed,
        mpsc::{RecvTimeoutError, channel},
    },
    time::{Duration, Instant},
};

use rowmill_sdk::{Result, error};

use crate::threads::{self, Cancel, lock};

/// How long work has to stop by itself.
const GRACE: Duration = Duration::from_secs(1);
/// How often the watch looks for a signal.
const GLANCE: Duration = Duration::from_millis(50);
/// How soon a sleep notices that it should stop.
const NAP: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Watch {
    /// When each postjob or catcher that is running began.
    cleanups: Mutex<Vec<Instant>>,
}

impl Watch {
    /// Runs a postjob or a catcher, which may take its time after the signal that came before it.
    pub fn cleaning_up<T>(&self, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        lock(&self.cleanups).push(started);
        let done = work();
        let mut cleanups = lock(&self.cleanups);
        cleanups.iter().position(|other| *other == started).map(|position| cleanups.swap_remove(position));
        done
    }

    /// Runs `work` on a new thread, and gives nothing if it is stuck after a signal. No thread can be
    /// pulled out of a pack or a system call, so a stuck one is left to end with the process.
    pub fn run<T: Send + 'static>(
        &self,
        cancel: &Cancel,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<Option<T>> {
        let (sender, done) = channel();
        threads::spawn(move || sender.send(work()).ok())?;
        let mut signalled = cancel.received().map(|_| Instant::now());
        let mut deadline = signalled.map(|now| now + GRACE);
        loop {
            let looked = Instant::now();
            match done.recv_timeout(GLANCE) {
                Ok(outcome) => return Ok(Some(outcome)),
                Err(RecvTimeoutError::Disconnected) => return Err(error!("the kernel panicked")),
                Err(RecvTimeoutError::Timeout) => {}
            }
            // Signals that come close together are one, as those of `timeout` are.
            if cancel.is_fresh.swap(false, Relaxed)
                && signalled.is_none_or(|earlier| earlier + GRACE < looked)
            {
                signalled = Some(looked);
                deadline = deadline.or(Some(looked + GRACE));
            }
            let Some(signalled) = signalled else { continue };
            if lock(&self.cleanups).iter().any(|&started| started >= signalled) {
                deadline = Some(Instant::now() + GRACE);
            } else if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                return Ok(None);
            }
        }
    }
}

/// Waits for `duration`, or until `check` fails.
pub fn sleep(duration: Duration, check: impl Fn() -> Result<()>) -> Result<()> {
    let started = Instant::now();
    while let Some(left) = duration.checked_sub(started.elapsed()) {
        check()?;
        std::thread::sleep(left.min(NAP));
    }
    check()
}
