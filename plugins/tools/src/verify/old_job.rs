//! The old job's process, and what a signal does to it.

use std::{
    fs::{self, File},
    path::Path,
    process::{self, Child, Command, Stdio},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use rowmill_sdk::{Period, prelude::*};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::command;

const NAP: Duration = Duration::from_millis(20);
/// How long the old job has to end by itself, once it has been told to.
const GRACE: Duration = Duration::from_secs(5);

/// Holds the process while it runs.
pub struct OldJob(Arc<Mutex<Option<Child>>>);

impl OldJob {
    /// From now on, a signal stops the old job, removes the `sandbox` folder and ends this process. Each server
    /// then rolls back what Rowmill's side has done.
    pub fn watch_for_signals(sandbox: &Path) -> Result<Self> {
        let received = Arc::new(AtomicUsize::new(0));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register_usize(signal, received.clone(), signal as usize)?;
        }
        let running = Arc::new(Mutex::new(None));
        let watched = running.clone();
        let sandbox = sandbox.to_owned();
        thread::Builder::new().spawn(move || {
            while received.load(Relaxed) == 0 {
                thread::sleep(NAP);
            }
            // The lock is held to the end, so that the old job is neither started nor compared.
            let mut running = watched.lock();
            let child = running.as_mut().ok().and_then(|running| running.as_mut());
            command::show(match child.map(stop) {
                Some(()) => "error: stopped by a signal. The old job's outputs may be half written\n",
                None => "error: stopped by a signal\n",
            });
            // A writer may add a file during the first try.
            let _ = fs::remove_dir_all(&sandbox).or_else(|_| fs::remove_dir_all(&sandbox));
            process::exit(128 + received.load(Relaxed) as i32);
        })?;
        Ok(Self(running))
    }

    /// Runs `script` with its standard output in the file `printed`, and says how it failed, if it did.
    pub fn run(&self, script: &str, timeout: Option<Period>, printed: &Path) -> Result<Option<String>> {
        let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
        let mut command = Command::new(shell);
        command.args([flag, script]).stdin(Stdio::null()).stdout(File::create(printed)?);
        // With a group of its own, the JVM that a script starts can be stopped with it.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let started = Instant::now();
        loop {
            let mut running = self.0.lock()?;
            let child = match &mut *running {
                Some(child) => child,
                None => running.insert(command.spawn().context(|| "can't start the old job")?),
            };
            let failure = match (child.try_wait()?, timeout) {
                (Some(status), _) => {
                    (!status.success()).then(|| format!("it failed ({status}), and Rowmill's didn't"))
                }
                (None, Some(Period(limit))) if started.elapsed() > limit => {
                    stop(child);
                    Some(format!("it was stopped after {limit:?}, so its outputs may be half written"))
                }
                (None, _) => {
                    drop(running);
                    thread::sleep(NAP);
                    continue;
                }
            };
            *running = None;
            return Ok(failure);
        }
    }
}

/// Each call here fails only if there is nothing left to stop.
fn stop(child: &mut Child) {
    #[cfg(unix)]
    {
        use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
        let group = Pid::from_child(child);
        let _ = kill_process_group(group, Signal::TERM);
        let told = Instant::now();
        while told.elapsed() < GRACE && child.try_wait().is_ok() && test_kill_process_group(group).is_ok() {
            thread::sleep(NAP);
        }
        let _ = kill_process_group(group, Signal::KILL);
    }
    let _ = child.kill();
    let _ = child.wait();
}
