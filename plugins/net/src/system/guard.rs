//! Keeps a program from outliving its job, even if the thread that started it is stuck or the job is killed.

use std::{
    io::Write,
    process::{Child, Stdio},
    sync::{
        Arc,
        mpsc::{RecvTimeoutError, Sender, channel},
    },
    thread,
    time::Duration,
};

use rowmill_sdk::prelude::*;
use rowmill_sdk_os::{self as os, ProcessGroup};

const NAP: Duration = Duration::from_millis(50);

/// Watches over a program's process group until it is dropped.
pub struct Guard {
    /// A shell that kills the group if its input ends with no line, as it does when this process dies.
    watcher: Option<Child>,
    /// Dropping it ends the thread that kills the group on a signal.
    _running: Sender<()>,
}

impl Guard {
    pub fn start(program: &Child, group: Arc<ProcessGroup>, run: &Run) -> Self {
        let run = run.clone();
        let (running, dropped) = channel();
        thread::spawn(move || {
            while dropped.recv_timeout(NAP) == Err(RecvTimeoutError::Timeout) {
                if run.check_signal().is_err() {
                    return group.kill();
                }
            }
        });
        // Windows ends the group by itself, and a machine with no shell does without.
        Self { watcher: cfg!(unix).then(|| watch(program)).flatten(), _running: running }
    }
}

fn watch(program: &Child) -> Option<Child> {
    let mut shell = os::shell(r#"read -r line || kill -s KILL -- "-$0""#);
    shell.arg(program.id().to_string()).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    ProcessGroup::spawn(&mut shell).ok().map(|(shell, _)| shell)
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
