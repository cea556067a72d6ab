//! Keeps a program from outliving its job, even if the thread that started it is stuck or the job is killed.

use std::{
    io::Write,
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    sync::mpsc::{RecvTimeoutError, Sender, channel},
    thread,
    time::Duration,
};

use rowmill_sdk::prelude::*;
use rustix::process::{Pid, Signal, kill_process_group};

const NAP: Duration = Duration::from_millis(50);

/// Watches over a program's process group until it is dropped.
pub struct Guard {
    /// A shell that kills the group if its input ends with no line, as it does when this process dies.
    watcher: Option<Child>,
    /// Dropping it ends the thread that kills the group on a signal.
    _running: Sender<()>,
}

pub fn kill_group(group: Pid) {
    // This fails only if there is nothing left to kill.
    let _ = kill_process_group(group, Signal::KILL);
}

impl Guard {
    pub fn start(program: &Child, run: &Run) -> Self {
        let group = Pid::from_child(program);
        let run = run.clone();
        let (running, dropped) = channel();
        thread::spawn(move || {
            while dropped.recv_timeout(NAP) == Err(RecvTimeoutError::Timeout) {
                if run.check_signal().is_err() {
                    return kill_group(group);
                }
            }
        });
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"read -r line || kill -s KILL -- "-$0""#, &program.id().to_string()]);
        shell.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // A machine with no shell does without.
        Self { watcher: shell.spawn().ok(), _running: running }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        if let Some(watcher) = &mut self.watcher {
            // These fail only if it has gone already.
            let _ = watcher.stdin.as_mut().map(|input| input.write_all(b"\n"));
            let _ = watcher.wait();
        }
    }
}
