//! The runs that the page has started. They go on if its tab is closed.

use std::{
    collections::{HashMap, VecDeque},
    io::{BufRead, BufReader, Read},
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
    thread,
};

use rowmill_sdk::{Context, Result, bail};
use serde::Serialize;
use serde_json::{Value as Json, json};

use crate::lock;

/// How much of the end of a log is kept. A job may print all its rows.
const MOST_LINES: usize = 2_000;
const LONGEST_LINE: usize = 2_000;

/// The latest run of each job, by the name of its file.
#[derive(Default)]
pub struct Runs(Mutex<HashMap<String, Arc<Run>>>);

struct Run {
    child: Mutex<Child>,
    progress: Mutex<Progress>,
}

#[derive(Clone, Default, Serialize)]
pub struct Progress {
    /// The history knows the run by this number.
    process: u32,
    running: bool,
    succeeded: bool,
    /// By component and port, the rows so far.
    sent: Json,
    log: VecDeque<Line>,
    /// How many lines came before those of `log`.
    omitted: usize,
}

#[derive(Clone, Serialize)]
struct Line {
    /// That of the log, or `printed`.
    level: String,
    text: String,
}

impl Runs {
    /// `command` is a `rowmill run --follow`.
    pub fn start(&self, job: &str, command: &mut Command) -> Result<()> {
        let mut runs = lock(&self.0);
        if runs.get(job).is_some_and(|run| lock(&run.progress).running) {
            bail!("{job} is running already");
        }
        let mut child =
            command.stdin(Stdio::null()).stdout(Stdio::null()).spawn().context(|| "can't start rowmill")?;
        let log = child.stderr.take();
        let progress =
            Progress { process: child.id(), running: true, sent: json!({}), ..Progress::default() };
        let run = Arc::new(Run { child: Mutex::new(child), progress: Mutex::new(progress) });
        runs.insert(job.into(), run.clone());
        thread::Builder::new().spawn(move || log.map(|log| run.follow(log)))?;
        Ok(())
    }

    pub fn progress(&self, job: &str) -> Option<Progress> {
        lock(&self.0).get(job).map(|run| lock(&run.progress).clone())
    }

    pub fn stop(&self, job: &str) -> Result<()> {
        let run = lock(&self.0).get(job).cloned();
        let Some(run) = run else { return Ok(()) };
        let mut child = lock(&run.child);
        // Once it has been waited for, its number may be another process's.
        if child.try_wait()?.is_none() { ask_to_stop(&mut child) } else { Ok(()) }
    }
}

/// The job rolls back and runs its postjob, as after Ctrl-C.
#[cfg(unix)]
fn ask_to_stop(child: &mut Child) -> Result<()> {
    use rustix::process::{Pid, Signal, kill_process};
    Ok(kill_process(Pid::from_child(child), Signal::TERM)?)
}

/// There is no signal to send. A killed job commits nothing more.
#[cfg(not(unix))]
fn ask_to_stop(child: &mut Child) -> Result<()> {
    Ok(child.kill()?)
}

impl Run {
    fn follow(&self, log: impl Read) {
        for line in BufReader::new(log).split(b'\n').map_while(Result::ok) {
            // What is no JSON comes from a crash, or from a program that the job has started.
            let entry = serde_json::from_slice(&line).ok().filter(Json::is_object);
            lock(&self.progress)
                .note(entry.unwrap_or_else(|| json!({ "message": String::from_utf8_lossy(&line) })));
        }
        let status = lock(&self.child).wait();
        let mut progress = lock(&self.progress);
        match status {
            Ok(status) if status.code().is_some() => progress.succeeded = status.success(),
            Ok(status) => progress.add("error", &format!("the job's process ended with {status}")),
            Err(error) => progress.add("error", &error.to_string()),
        }
        progress.running = false;
    }
}

impl Progress {
    fn note(&mut self, mut entry: Json) {
        if entry["sent"].is_object() {
            self.sent = entry["sent"].take();
        } else if let Some(printed) = entry["printed"].as_str() {
            self.add("printed", printed);
        } else {
            let text = |key: &str| entry[key].as_str();
            let message = text("message").unwrap_or_default();
            let component = text("component").map(|name| format!("{name}: "));
            let component = component.filter(|prefix| !message.starts_with(prefix)).unwrap_or_default();
            let help = text("help").map(|help| format!("\nhelp: {help}")).unwrap_or_default();
            self.add(text("level").unwrap_or("info"), &(component + message + &help));
        }
    }

    fn add(&mut self, level: &str, text: &str) {
        for line in text.lines() {
            let shown = &line[..line.floor_char_boundary(LONGEST_LINE)];
            let text = if shown.len() < line.len() { format!("{shown}…") } else { shown.into() };
            self.log.push_back(Line { level: level.into(), text });
        }
        let surplus = self.log.len().saturating_sub(MOST_LINES);
        self.omitted += self.log.drain(..surplus).count();
    }
}
