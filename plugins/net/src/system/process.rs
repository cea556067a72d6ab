//! A running program, whose output is read without ever blocking past a stop or its time limit.

use std::{
    io::{self, Read, Write},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{
        Arc,
        mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel},
    },
    thread,
    time::{Duration, Instant},
};

use rowmill_sdk::{Period, prelude::*};
use rowmill_sdk_os::{self as os, ProcessGroup};

use super::{
    guard::Guard,
    lines::{LineBuffer, Lines, Stream},
    watch::{Exit, Running, Watching},
};

const PATIENCE: Duration = Duration::from_millis(50);

pub struct Process {
    child: Child,
    lines: Receiver<io::Result<Lines>>,
    started: Instant,
    timeout: Option<Period>,
    status: Option<ExitStatus>,
    /// Whether its output is turned into UTF-8, from the code page that the system gives a program.
    recodes: bool,
    group: Arc<ProcessGroup>,
    _guard: Guard,
}

impl Process {
    pub fn start(command: &mut Command, stdin: &str, watching: &Watching, run: &Run) -> Result<Self> {
        // With a group of its own, all that it starts can be killed with it.
        let (mut child, group) =
            ProcessGroup::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()))?;
        let group = Arc::new(group);
        let (Some(mut input), Some(output), Some(errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            bail!("its pipes could not be made");
        };
        let ((sender, lines), text) = (sync_channel(4), stdin.to_owned());
        // A program need not read all its input.
        thread::spawn(move || input.write_all(text.as_bytes()));
        forward(output, Stream::Output, sender.clone());
        forward(errors, Stream::Errors, sender);
        Ok(Self {
            _guard: Guard::start(&child, group.clone(), run),
            group,
            child,
            lines,
            started: Instant::now(),
            timeout: watching.timeout,
            recodes: cfg!(windows) && watching.encoding.is_none(),
            status: None,
        })
    }

    fn is_late(&self) -> bool {
        self.timeout.is_some_and(|Period(limit)| self.started.elapsed() > limit)
    }

    fn check(&self, run: &Run) -> Result<()> {
        match self.timeout {
            Some(Period(limit)) if self.is_late() => {
                Err(error!("it was still running after {limit:?}, and was killed").help("raise `timeout`"))
            }
            _ => run.check_stopped(),
        }
    }
}

impl Running for Process {
    fn next_lines(&mut self, run: &Run) -> Result<Option<Lines>> {
        loop {
            self.check(run)?;
            match self.lines.recv_timeout(PATIENCE) {
                Ok(Ok((stream, lines))) if self.recodes => {
                    return Ok(Some((stream, os::printed_text(&lines).into())));
                }
                Ok(lines) => return Ok(Some(lines?)),
                Err(RecvTimeoutError::Disconnected) => return Ok(None),
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
    }

    fn wait(&mut self, run: &Run) -> Result<Exit> {
        let mut pause = Duration::from_micros(100);
        loop {
            if let Some(status) = self.child.try_wait()? {
                self.status = Some(status);
                // A signal may be why it has ended.
                return run
                    .check_signal()
                    .map(|()| Exit { code: status.code(), description: status.to_string() });
            }
            self.check(run)?;
            thread::sleep(pause);
            pause = PATIENCE.min(pause * 2);
        }
    }

    /// A program that has run out of time is killed, so it counts too.
    fn has_failed(&self) -> bool {
        self.status.map_or_else(|| self.is_late(), |status| !status.success())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.status.is_some() {
            return self.group.release();
        }
        self.group.kill();
        // These fail only if there is nothing left to kill.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn forward(pipe: impl Read + Send + 'static, stream: Stream, sender: SyncSender<io::Result<Lines>>) {
    thread::spawn(move || {
        let send = |lines| sender.send(Ok((stream, lines))).map_err(io::Error::other);
        read_lines(pipe, send).or_else(|error| sender.send(Err(error)))
    });
}

fn read_lines(mut pipe: impl Read, send: impl Fn(Vec<u8>) -> io::Result<()>) -> io::Result<()> {
    let mut buffer = LineBuffer::default();
    let mut block = vec![0; 64 << 10];
    while let count @ 1.. = pipe.read(&mut block)? {
        buffer.push(&block[..count])?.map_or(Ok(()), &send)?;
    }
    buffer.finish().map_or(Ok(()), send)
}
