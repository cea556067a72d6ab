//! The process's signals.

use std::sync::{Arc, atomic::AtomicBool};

use rowmill::threads::Cancel;
use rowmill_sdk::Result;
use signal_hook::consts::signal;

/// Has SIGINT, SIGTERM and SIGHUP cancel a run. After that, Ctrl-C ends the process at once. A second
/// SIGTERM doesn't, since `timeout` sends one to the process and another to its group.
#[cfg(unix)]
pub fn forward_to(cancel: &Cancel) -> Result<()> {
    use signal_hook::flag;
    let stopping = Arc::new(AtomicBool::new(false));
    flag::register_conditional_default(signal::SIGINT, stopping.clone())?;
    for signal in [signal::SIGINT, signal::SIGTERM].into_iter().chain(hangup()) {
        flag::register(signal, stopping.clone())?;
        flag::register_usize(signal, cancel.signal.clone(), signal as usize)?;
        flag::register(signal, cancel.is_fresh.clone())?;
    }
    Ok(())
}

/// The same for the console's events.
#[cfg(windows)]
pub fn forward_to(cancel: &Cancel) -> Result<()> {
    use std::sync::atomic::Ordering::SeqCst;
    let (cancel, stopping) = (cancel.clone(), Arc::new(AtomicBool::new(false)));
    Ok(rowmill_sdk_os::on_console_event(move |signal| {
        let was_stopping = stopping.swap(true, SeqCst);
        cancel.signal.store(signal as usize, SeqCst);
        cancel.is_fresh.store(true, SeqCst);
        !(was_stopping && signal == signal::SIGINT)
    })?)
}

/// SIGHUP, unless `nohup` has set it to be ignored. Only Linux tells that to safe code.
#[cfg(target_os = "linux")]
fn hangup() -> Option<i32> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    let ignored = u64::from_str_radix(ignored.trim(), 16).ok()?;
    (ignored & (1 << (signal::SIGHUP - 1)) == 0).then_some(signal::SIGHUP)
}

#[cfg(all(unix, not(target_os = "linux")))]
fn hangup() -> Option<i32> {
    None
}
