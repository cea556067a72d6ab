//! The progress bar, which a terminal shows once a source has been read for a while.

use std::{
    io::{IsTerminal, stderr, stdout},
    sync::Arc,
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressStyle};

use super::{Console, LogFormat};
use crate::threads::lock;

/// A quicker run would only flicker.
const PATIENCE: Duration = Duration::from_millis(300);

/// How far one source has come. Of sources that run inside each other, the first to be slow gets the bar.
pub struct Progress {
    console: Arc<Console>,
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
    pub fn new(console: &Arc<Console>, name: &str) -> Self {
        Self { console: console.clone(), name: name.into(), started: Instant::now(), state: State::Waiting }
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
        let console = &self.console;
        let is_for_people = console.shows_information() && console.style().format == LogFormat::Text;
        let mut shown = lock(&console.bar);
        if shown.is_some() || !is_for_people || console.is_held() || !stderr().is_terminal() {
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
            *lock(&self.console.bar) = None;
        }
    }
}

impl Console {
    /// Takes the bar off the screen while `write` writes there.
    pub(super) fn without_bar<T>(&self, write: impl FnOnce() -> T) -> T {
        let shown = lock(&self.bar).clone();
        match shown {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }

    /// As [`Console::without_bar`], for standard output, which may not be the screen.
    pub(super) fn without_bar_on_output<T>(&self, write: impl FnOnce() -> T) -> T {
        if lock(&self.bar).is_some() && stdout().is_terminal() { self.without_bar(write) } else { write() }
    }
}
