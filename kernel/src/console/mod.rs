//! All that the kernel shows. Standard output carries data only, and everything else goes to
//! standard error, with its secrets starred out.

mod diagnostic;
mod hold;
mod log;
pub mod progress;
pub mod secrets;

use std::{
    io::{self, Write},
    sync::Mutex,
};

pub use diagnostic::{render, report};
pub use hold::holding;
pub use log::{divert_log, diverted_log, log};
use rowmill_sdk::{Error, ErrorKind, Result, protocol::Json};
use tracing::Level;

use crate::threads::lock;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum LogFormat {
    /// Lines for people
    #[default]
    Text,
    /// One JSON object on each line
    Json,
}

#[derive(Clone, Copy, Default, clap::Args)]
pub struct Style {
    /// How to write the log on standard error
    #[arg(long, value_enum, default_value_t)]
    pub log_format: LogFormat,
    /// Show only warnings and errors
    #[arg(long, short)]
    pub quiet: bool,
    /// Show debugging messages too
    #[arg(long, short, conflicts_with = "quiet")]
    pub verbose: bool,
}

static STYLE: Mutex<Option<Style>> = Mutex::new(None);

/// Sets the style, before anything is shown.
pub fn start(style: Style) {
    *lock(&STYLE) = Some(style);
    log::install();
}

pub fn style() -> Style {
    lock(&STYLE).unwrap_or_default()
}

pub fn level() -> Level {
    match style() {
        Style { quiet: true, .. } => Level::WARN,
        Style { verbose: true, .. } => Level::TRACE,
        _ => Level::INFO,
    }
}

/// Writes data to standard output.
pub fn print(bytes: &[u8]) -> Result<()> {
    if hold::is_on() {
        return Ok(());
    }
    let written = progress::hidden_for_output(|| {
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
pub fn show(text: &str) {
    write_line(secrets::mask(text));
}

/// A message with its secrets starred, and with escapes for all that could start a line or steer a terminal.
pub fn one_line(message: &str) -> String {
    let mut line = String::new();
    for letter in secrets::mask(message).chars() {
        let turns_text = matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        match (letter.is_control() && letter != '\t') || turns_text {
            true => line.extend(letter.escape_default()),
            false => line.push(letter),
        }
    }
    line
}

/// Writes one entry of the JSON log.
pub fn show_json(level: Level, fields: Json) {
    let mut entry = serde_json::json!({
        "time": jiff::Timestamp::now().to_string(),
        "level": level.as_str().to_lowercase(),
    });
    if let (Some(entry), Json::Object(fields)) = (entry.as_object_mut(), secrets::mask_json(fields)) {
        entry.extend(fields.into_iter().filter(|(_, value)| !value.is_null()));
    }
    write_line(entry.to_string());
}

fn write_line(mut line: String) {
    line.push('\n');
    if hold::keep(&line) {
        return;
    }
    // If standard error has gone, there is nowhere to say so.
    let _ = progress::hidden(|| io::stderr().write_all(line.as_bytes()));
}
