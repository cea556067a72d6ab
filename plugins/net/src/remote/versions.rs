//! Files that are overwritten on their server after the run has read them, and that must not be taken away unread.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use rowmill_sdk::{Lifetime, prelude::*, tracing};

use super::Notes;

/// The version of each file that the run has read on one server or in one bucket: its ETag, or its size and time.
pub struct Versions {
    read: Arc<Mutex<HashMap<String, Option<String>>>>,
    notes: Notes,
}

impl Versions {
    pub fn of(place: &str, run: &Run) -> Result<Self> {
        let place = format!("versions {place}");
        Ok(Self { read: run.shared(Lifetime::RootJob, &place)?, notes: Notes { place, run: run.clone() } })
    }

    /// Records the `version` of `path` that the run reads. With none, the run has put its own file there.
    pub fn note(&self, path: &str, version: Option<String>) -> Result<()> {
        if version.is_none() && self.read(path)?.is_none() {
            return Ok(());
        }
        self.read.lock()?.insert(path.into(), version.clone());
        self.notes.remember_version(path, version)
    }

    /// The version of `path` that the run has read, if it has read one.
    pub fn read(&self, path: &str) -> Result<Option<String>> {
        let read = self.read.lock()?.get(path).cloned();
        read.map_or_else(|| self.notes.version(path), Ok)
    }

    /// Whether `path` must stay for the next run, because its `current` version is not the one that was read.
    pub fn must_stay(&self, path: &str, current: impl FnOnce() -> Result<Option<String>>) -> Result<bool> {
        let Some(read) = self.read(path)? else { return Ok(false) };
        let has_changed = current()?.is_some_and(|current| current != read);
        if has_changed {
            tracing::warn!("{path} has changed since the run read it, so it stays");
        }
        Ok(has_changed)
    }
}
