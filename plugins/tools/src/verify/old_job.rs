//! The old job's process, and what a signal does to it.

use std::{
    fs::{self, File},
    path::Path,
    process::{self, Child, Stdio},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use rowmill_sdk::{Period, prelude::*};
use rowmill_sdk_os::{self as os, ProcessGroup};

use super::finding::{Finding, Outcome};
use crate::command;

const NAP: Duration = Duration::from_millis(20);
/// How long the old job's programs have to end by themselves, once they have been told to or their script has ended.
const GRACE: Duration = Duration::from_secs(5);

/// Holds the process while it runs.
pub struct OldJob(Arc<Mutex<Option<(Child, ProcessGroup)>>>);

impl OldJob {
    /// From now on, a signal stops the old job, removes the `sandbox` folder and ends this process. Each server
    /// then rolls back what Rowmill's side has done.
    pub fn watch_for_signals(sandbox: &Path) -> Result<Self> {
        let received = Arc::new(AtomicUsize::new(0));
        #[cfg(windows)]
        {
            let received = received.clone();
            os::on_console_event(move |signal| {
                received.store(signal as usize, Relaxed);
                true
            })?;
        }
        #[cfg(unix)]
        for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM] {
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

    /// Runs `script` with its standard output in the file `printed`, and says so if it failed or didn't finish.
    pub fn run(&self, script: &str, timeout: Option<Period>, printed: &Path) -> Result<Option<Finding>> {
        let mut command = os::shell(script);
        command.stdin(Stdio::null()).stdout(File::create(printed)?);
        let started = Instant::now();
        let mut ended = None;
        loop {
            let mut running = self.0.lock()?;
            let started_job = match &mut *running {
                Some(started_job) => started_job,
                // With a group of its own, the JVM that a script starts can be stopped with it.
                None => {
                    running.insert(ProcessGroup::spawn(&mut command).context(|| "can't start the old job")?)
                }
            };
            let failure = match (started_job.0.try_wait()?, timeout) {
                (Some(status), _) if !status.success() => {
                    started_job.1.release();
                    Some((Outcome::Differs, format!("it failed ({status}), and Rowmill's didn't")))
                }
                (Some(_), _) if !started_job.1.is_ending() => {
                    started_job.1.release();
                    None
                }
                (Some(_), _) if ended.get_or_insert_with(Instant::now).elapsed() > GRACE => {
                    started_job.1.release();
                    Some((Outcome::NotCompared, "it left a program running, which may write more".into()))
                }
                (None, Some(Period(limit))) if started.elapsed() > limit => {
                    stop(started_job);
                    let summary =
                        format!("it was stopped after {limit:?}, so its outputs may be half written");
                    Some((Outcome::Differs, summary))
                }
                _ => {
                    drop(running);
                    thread::sleep(NAP);
                    continue;
                }
            };
            *running = None;
            return Ok(failure.map(|(outcome, summary)| Finding::new("the old job", outcome, summary)));
        }
    }
}

/// Each call here fails only if there is nothing left to stop.
fn stop((child, group): &mut (Child, ProcessGroup)) {
    let told = Instant::now();
    if group.terminate() {
        while told.elapsed() < GRACE && child.try_wait().is_ok() && group.is_ending() {
            thread::sleep(NAP);
        }
    }
    group.kill();
    let _ = child.kill();
    let _ = child.wait();
}
