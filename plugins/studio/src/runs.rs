//! The runs that the page has started. They go on if its tab is closed.

use std::{
    collections::{HashMap, VecDeque},
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdin, Command, Stdio},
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

/// Has `rowmill call` run the job as it is, with no rows given or read.
const PLAIN_REQUEST: &[u8] = b"{}\n\n";

/// The latest run of each job, by the name of its file.
#[derive(Default)]
pub struct Runs(Mutex<HashMap<String, Arc<Run>>>);

struct Run {
    /// Closing it stops the run, which works on Windows too, where there is no signal to send.
    input: Mutex<Option<ChildStdin>>,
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
    /// `command` is a `rowmill call --follow`.
    pub fn start(&self, job: &str, command: &mut Command) -> Result<()> {
        let mut runs = lock(&self.0);
        if runs.get(job).is_some_and(|run| lock(&run.progress).running) {
            bail!("{job} is running already");
        }
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().context(|| "can't start rowmill")?;
        let mut input = child.stdin.take();
        // A process that has ended already says why in its log.
        let _ = input.as_mut().map(|input| input.write_all(PLAIN_REQUEST));
        let progress =
            Progress { process: child.id(), running: true, sent: json!({}), ..Progress::default() };
        let run = Arc::new(Run { input: Mutex::new(input), progress: Mutex::new(progress) });
        runs.insert(job.into(), run.clone());
        thread::Builder::new().spawn(move || run.follow(child))?;
        Ok(())
    }

    pub fn progress(&self, job: &str) -> Option<Progress> {
        lock(&self.0).get(job).map(|run| lock(&run.progress).clone())
    }

    /// The job rolls back and runs its postjob, as after Ctrl-C.
    pub fn stop(&self, job: &str) {
        if let Some(run) = lock(&self.0).get(job) {
            lock(&run.input).take();
        }
    }
}

impl Run {
    fn follow(&self, mut child: Child) {
        let log = child.stderr.take().into_iter().flat_map(|log| BufReader::new(log).split(b'\n'));
        for line in log.map_while(Result::ok) {
            // What is no JSON comes from a crash, or from a program that the job has started.
            let entry = serde_json::from_slice(&line).ok().filter(Json::is_object);
            lock(&self.progress)
                .note(entry.unwrap_or_else(|| json!({ "message": String::from_utf8_lossy(&line) })));
        }
        let status = child.wait();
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
