//! Stopping on a signal, and giving up on work that doesn't stop.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
        mpsc::{RecvTimeoutError, channel},
    },
    time::{Duration, Instant},
};

use rowmill_sdk::{ErrorKind, Result, error};
use signal_hook::{consts::signal, flag, low_level::signal_name};

use crate::threads::{self, lock};

/// How long work has to stop by itself.
const GRACE: Duration = Duration::from_secs(1);
/// How often the watch looks for a signal.
const GLANCE: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Signals {
    /// The number of the last signal, or 0.
    last: Arc<AtomicUsize>,
    /// Whether one has come since the watch last looked.
    is_fresh: Arc<AtomicBool>,
    /// When each postjob or catcher that is running began.
    cleanups: Mutex<Vec<Instant>>,
}

impl Signals {
    /// Has SIGINT, SIGTERM and SIGHUP stop the work. After that, Ctrl-C ends the process at once. A second
    /// SIGTERM doesn't, since `timeout` sends one to the process and another to its group.
    pub fn listen(&self) -> Result<()> {
        let stopping = Arc::new(AtomicBool::new(false));
        flag::register_conditional_default(signal::SIGINT, stopping.clone())?;
        for signal in [signal::SIGINT, signal::SIGTERM].into_iter().chain(hangup()) {
            flag::register(signal, stopping.clone())?;
            flag::register_usize(signal, self.last.clone(), signal as usize)?;
            flag::register(signal, self.is_fresh.clone())?;
        }
        Ok(())
    }

    pub fn received(&self) -> Option<u8> {
        Some(self.last.load(Relaxed) as u8).filter(|&signal| signal != 0)
    }

    /// Fails once a signal has come.
    pub fn check(&self) -> Result<()> {
        let Some(signal) = self.received() else { return Ok(()) };
        Err(error!("stopped by {}", signal_name(signal.into()).unwrap_or("a signal"))
            .of_kind(ErrorKind::Stopped))
    }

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
    pub fn watch<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<Option<T>> {
        let (sender, done) = channel();
        threads::spawn_main(move || sender.send(work()).ok())?;
        let mut signalled = self.received().map(|_| Instant::now());
        let mut deadline = signalled.map(|now| now + GRACE);
        loop {
            let looked = Instant::now();
            match done.recv_timeout(GLANCE) {
                Ok(outcome) => return Ok(Some(outcome)),
                Err(RecvTimeoutError::Disconnected) => return Err(error!("the kernel panicked")),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if self.is_fresh.swap(false, Relaxed) && signalled.is_none_or(|earlier| earlier + GRACE < looked)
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

/// SIGHUP, unless `nohup` has set it to be ignored. Only Linux tells that to safe code.
#[cfg(target_os = "linux")]
fn hangup() -> Option<i32> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    let ignored = u64::from_str_radix(ignored.trim(), 16).ok()?;
    (ignored & (1 << (signal::SIGHUP - 1)) == 0).then_some(signal::SIGHUP)
}

#[cfg(not(target_os = "linux"))]
fn hangup() -> Option<i32> {
    None
}
