//! All that the kernel shows. Standard output carries data only, and everything else goes to
//! standard error, with its secrets starred out.

mod diagnostic;
mod log;
mod progress;

use std::{
    io::{self, Write},
    sync::{Arc, Mutex},
};

use indicatif::ProgressBar;
pub use progress::Progress;
use rowmill_sdk::{Error, ErrorKind, Result, protocol::Json, sandbox::SandboxRef};
use tracing::Level;

use crate::{secrets::Secrets, threads::lock};

/// How much of a held log is kept.
const MOST_HELD_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy)]
pub struct Style {
    pub format: LogFormat,
    /// The least important messages that are shown.
    pub level: Level,
    /// Whether each message of a text log starts with the time.
    pub has_times: bool,
}

impl Default for Style {
    fn default() -> Self {
        Self { format: LogFormat::Text, level: Level::INFO, has_times: false }
    }
}

/// Where a run prints and logs.
#[derive(Default)]
pub struct Console {
    pub secrets: Arc<Secrets>,
    style: Mutex<Style>,
    destination: Mutex<Destination>,
    /// The progress bar, while one is shown.
    bar: Mutex<Option<ProgressBar>>,
    /// What takes the standard output of a job that runs in it.
    sandbox: Option<SandboxRef>,
}

#[derive(Default)]
enum Destination {
    #[default]
    Terminal,
    /// As `Terminal`, but a command has taken standard output, so what a job prints is logged.
    Log,
    /// A job is on the workbench: nothing is printed, and the start of the log is kept.
    Held(String),
    /// In a task, each message is kept with its level, for the process that has the job.
    Diverted(Vec<(String, String)>),
    /// Another program shows the run: what is printed joins the JSON log, where its secrets are starred out.
    Followed,
}

impl Console {
    /// A console that shows nothing, for a job that a command checks or rehearses. This one learns its
    /// secrets too, since the command will speak of that job.
    pub fn held(&self, sandbox: Option<SandboxRef>) -> Arc<Self> {
        Arc::new(Self {
            secrets: Arc::new(Secrets::inside(self.secrets.clone())),
            style: Mutex::new(self.style()),
            destination: Mutex::new(Destination::Held(String::new())),
            bar: Mutex::default(),
            sandbox,
        })
    }

    /// What a [held](Console::held) console would have logged.
    pub fn take_held_log(&self) -> String {
        match &mut *lock(&self.destination) {
            Destination::Held(log) => std::mem::take(log),
            _ => String::new(),
        }
    }

    /// From now on, logs what would be printed.
    pub fn print_to_log(&self) {
        *lock(&self.destination) = Destination::Log;
    }

    pub fn style(&self) -> Style {
        *lock(&self.style)
    }

    pub fn set_style(&self, style: Style) {
        *lock(&self.style) = style;
    }

    /// Whether it shows more than warnings and errors.
    pub fn shows_information(&self) -> bool {
        self.style().level >= Level::INFO
    }

    fn is_held(&self) -> bool {
        matches!(*lock(&self.destination), Destination::Held(_))
    }

    /// From now on, all that is shown or printed goes to standard error as lines of JSON.
    pub fn be_followed(&self) {
        self.set_style(Style { format: LogFormat::Json, ..self.style() });
        *lock(&self.destination) = Destination::Followed;
    }

    pub fn is_followed(&self) -> bool {
        matches!(*lock(&self.destination), Destination::Followed)
    }

    /// Writes data to standard output.
    pub fn print(&self, bytes: &[u8]) -> Result<()> {
        if self.is_followed() {
            self.show_json(Level::INFO, serde_json::json!({ "printed": String::from_utf8_lossy(bytes) }));
            return Ok(());
        }
        if self.is_held() {
            return self.sandbox.as_ref().map_or(Ok(()), |sandbox| sandbox.print(bytes.to_vec().into()));
        }
        if matches!(*lock(&self.destination), Destination::Log) {
            let text = self.secrets.mask(&String::from_utf8_lossy(bytes));
            text.lines().for_each(|line| self.log(Level::INFO, line.into(), serde_json::Map::new()));
            return Ok(());
        }
        let written = self.without_bar_on_output(|| {
            let mut output = io::stdout().lock();
            output.write_all(bytes).and_then(|()| output.flush())
        });
        written.map_err(|error| {
            let closed = error.kind() == io::ErrorKind::BrokenPipe;
            let kind = if closed { ErrorKind::OutputClosed } else { ErrorKind::Failure };
            Error::from(error).context("standard output").of_kind(kind)
        })
    }

    /// Writes lines for people to standard error.
    pub fn show(&self, text: &str) {
        self.write_line(self.secrets.mask(text));
    }

    /// As [`Console::show`], after the time if the style has times.
    pub fn show_timed(&self, text: &str) {
        match self.style().has_times {
            true => self.write_line(format!("{:.3} {}", jiff::Timestamp::now(), self.secrets.mask(text))),
            false => self.show(text),
        }
    }

    /// A message with its secrets starred, and with escapes for all that could start a line or steer a terminal.
    pub fn one_line(&self, message: &str) -> String {
        let mut line = String::new();
        for letter in self.secrets.mask(message).chars() {
            let turns_text = matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            match (letter.is_control() && letter != '\t') || turns_text {
                true => line.extend(letter.escape_default()),
                false => line.push(letter),
            }
        }
        line
    }

    /// Writes one entry of the JSON log.
    pub fn show_json(&self, level: Level, fields: Json) {
        let mut entry = serde_json::json!({
            "time": jiff::Timestamp::now().to_string(),
            "level": level.as_str().to_lowercase(),
        });
        if let (Some(entry), Json::Object(fields)) = (entry.as_object_mut(), self.secrets.mask_json(fields)) {
            entry.extend(fields.into_iter().filter(|(_, value)| !value.is_null()));
        }
        self.write_line(entry.to_string());
    }

    fn write_line(&self, mut line: String) {
        line.push('\n');
        if let Destination::Held(log) = &mut *lock(&self.destination) {
            if log.len() < MOST_HELD_BYTES {
                log.push_str(&line);
            }
            return;
        }
        // If standard error has gone, there is nowhere to say so.
        let _ = self.without_bar(|| io::stderr().write_all(line.as_bytes()));
    }
}
