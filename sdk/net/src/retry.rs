//! Sending a request again, after a pause that doubles or that the server asks for.

use std::time::Duration;

use rowmill_sdk::{Error, Result, jiff, tracing};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
/// A server that asks for a longer wait gets no retry.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// The retries that are left for one request.
pub struct Retries {
    left: u32,
    pause: Duration,
}

impl Retries {
    /// Allows `times` retries.
    pub fn new(times: u32) -> Self {
        Self { left: times, pause: FIRST_PAUSE }
    }

    /// Logs a failed attempt and has `sleep` wait for the next, or gives false if there is to be none.
    /// `retry_after` is the answer's `Retry-After` header.
    ///
    /// ```
    /// use rowmill_sdk_net::retry::Retries;
    ///
    /// let mut retries = Retries::new(3);
    /// let mut waits = Vec::new();
    /// for retry_after in [None, Some("7"), Some("86400"), None, None] {
    ///     let cause = rowmill_sdk::error!("the server is busy");
    ///     retries.wait(&cause, retry_after, |wait| Ok(waits.push(wait.as_millis()))).unwrap();
    /// }
    /// assert_eq!(waits, [250, 7000, 1000]);
    /// ```
    pub fn wait(
        &mut self,
        cause: &Error,
        retry_after: Option<&str>,
        sleep: impl FnOnce(Duration) -> Result<()>,
    ) -> Result<bool> {
        let wait = retry_after.and_then(asked_wait).unwrap_or(self.pause);
        if self.left == 0 || wait > LONGEST_WAIT {
            return Ok(false);
        }
        tracing::warn!("{cause}; trying again in {wait:?}");
        self.left -= 1;
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
        sleep(wait).map(|()| true)
    }
}

/// The wait that a `Retry-After` header asks for, in seconds or as a date.
pub fn asked_wait(header: &str) -> Option<Duration> {
    if let Ok(seconds) = header.trim().parse() {
        return Some(Duration::from_secs(seconds));
    }
    let time = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header).ok()?;
    Some(time.duration_since(jiff::Timestamp::now()).try_into().unwrap_or_default())
}
