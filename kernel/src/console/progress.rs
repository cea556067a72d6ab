//! The progress bar, which a terminal shows once a source has been read for a while.

use std::{
    io::{IsTerminal, stderr, stdout},
    sync::Mutex,
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressStyle};

use super::{LogFormat, style};
use crate::threads::lock;

/// A quicker run would only flicker.
const PATIENCE: Duration = Duration::from_millis(300);

/// The one bar. Of sources that run inside each other, the first to be slow gets it.
static SHOWN: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// How far one source has come.
pub struct Progress {
    name: String,
    started: Instant,
    state: State,
}

enum State {
    Waiting,
    Shown(ProgressBar),
    Unwanted,
}

impl Progress {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), started: Instant::now(), state: State::Waiting }
    }

    pub fn update(&mut self, rows: u64, done_of: Option<(u64, u64)>) {
        if matches!(self.state, State::Waiting) && self.started.elapsed() > PATIENCE {
            self.state = self.claim_bar(done_of.is_some());
        }
        if let State::Shown(bar) = &self.state {
            if let Some((done, total)) = done_of {
                bar.set_length(total);
                bar.set_position(done);
            }
            bar.set_message(indicatif::HumanCount(rows).to_string());
        }
    }

    fn claim_bar(&self, has_end: bool) -> State {
        let mut shown = lock(&SHOWN);
        if shown.is_some()
            || style().quiet
            || style().log_format != LogFormat::Text
            || !stderr().is_terminal()
        {
            return State::Unwanted;
        }
        let layout = match has_end {
            true => "{prefix} {wide_bar} {percent}%  {msg} rows, {eta} left",
            false => "{prefix} {msg} rows in {elapsed}",
        };
        let look = ProgressStyle::with_template(layout).unwrap_or_else(|_| ProgressStyle::default_bar());
        State::Shown(
            shown.insert(ProgressBar::no_length().with_style(look).with_prefix(self.name.clone())).clone(),
        )
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let State::Shown(bar) = &self.state {
            bar.finish_and_clear();
            *lock(&SHOWN) = None;
        }
    }
}

/// Takes the bar off the screen while `write` writes there.
pub fn hidden<T>(write: impl FnOnce() -> T) -> T {
    let shown = lock(&SHOWN).clone();
    match shown {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

/// As [`hidden`], for standard output, which may not be the screen.
pub fn hidden_for_output<T>(write: impl FnOnce() -> T) -> T {
    if lock(&SHOWN).is_some() && stdout().is_terminal() { hidden(write) } else { write() }
}
