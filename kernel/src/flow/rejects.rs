//! What a step's bad rows lead to: a warning, or past `max_rejects` a failure.

use std::sync::Mutex;

use rowmill_sdk::{Error, Result};

use crate::threads::lock;

/// How many of the bad rows that a step drops are shown.
const SHOWN: u64 = 5;

#[derive(Clone, Copy, Default)]
pub struct RejectPolicy {
    /// Whether a step reads the `reject` port. If none does, bad rows are dropped.
    pub keeps_rows: bool,
    /// Whether the first dropped ones are logged. A task leaves that to the process that has the job.
    pub warns: bool,
    pub max_rejects: Option<u64>,
}

/// The bad rows of one step.
pub struct Rejects {
    pub policy: RejectPolicy,
    /// How many there have been, and the causes of as many as are shown.
    seen: Mutex<(u64, Vec<Error>)>,
}

impl Rejects {
    pub fn new(policy: RejectPolicy) -> Self {
        Self { policy, seen: Mutex::default() }
    }

    /// How many there have been, and the first few causes.
    pub fn so_far(&self) -> (u64, Vec<Error>) {
        lock(&self.seen).clone()
    }

    /// Whether [`Rejects::add`] could still fail or show something, and so must be called in row order.
    pub fn need_order(&self) -> bool {
        self.policy.max_rejects.is_some() || (!self.policy.keeps_rows && lock(&self.seen).0 < SHOWN)
    }

    /// Takes in `rows` more bad rows of the step `name`, the first of which have these `causes`.
    pub fn add(&self, name: &str, rows: u64, causes: &[Error]) -> Result<()> {
        let (count, first) = &mut *lock(&self.seen);
        let limit = self.policy.max_rejects.unwrap_or(u64::MAX);
        if self.policy.warns && !self.policy.keeps_rows {
            let room = SHOWN.min(limit).saturating_sub(*count) as usize;
            causes.iter().take(room).for_each(|cause| tracing::warn!("`{name}` dropped a bad row: {cause}"));
        }
        *count += rows;
        first.extend(causes.iter().take(SHOWN as usize - first.len()).cloned());
        match first.first() {
            Some(cause) if *count > limit => Err(cause
                .clone()
                .context(format!("there are more bad rows than `max_rejects = {limit}`; the first"))),
            _ => Ok(()),
        }
    }

    /// Tells of the dropped rows that were not shown one by one.
    pub fn warn_of_total(&self, name: &str) {
        let (dropped, _) = *lock(&self.seen);
        if dropped > SHOWN && !self.policy.keeps_rows {
            tracing::warn!("`{name}` dropped {dropped} bad rows in all");
        }
    }
}
