//! What a run has seen of a folder or a bucket, for a run that resumes it and skips the listing.

use std::hash::{DefaultHasher, Hash, Hasher};

use rowmill_sdk::prelude::*;

pub struct Notes {
    pub place: String,
    pub run: Run,
}

impl Notes {
    /// The kernel records it, and a name could hold a word that is also a password.
    fn key(&self, what: &str, name: &str) -> String {
        let mut hasher = DefaultHasher::new();
        (&self.place, name).hash(&mut hasher);
        format!("{what} {}", hasher.finish())
    }

    pub fn remember_lister(&self, prefix: &str, component: &str) -> Result<()> {
        self.run.remember(self.key("lister", prefix), component.into())
    }

    /// The component that has listed `prefix` in skipped work.
    pub fn lister(&self, prefix: &str) -> Result<Option<String>> {
        Ok(self.run.recall(self.key("lister", prefix))?.and_then(|note| note.as_str().map(String::from)))
    }

    pub fn remember_known(&self, name: &str) -> Result<()> {
        self.run.remember(self.key("known", name), true.into())
    }

    pub fn remember_version(&self, name: &str, version: Option<String>) -> Result<()> {
        self.run.remember(self.key("version", name), version.into())
    }

    /// The version of `name` that skipped work has read.
    pub fn version(&self, name: &str) -> Result<Option<String>> {
        Ok(self.run.recall(self.key("version", name))?.and_then(|note| note.as_str().map(String::from)))
    }

    pub fn is_known(&self, name: &str) -> Result<bool> {
        Ok(self.run.recall(self.key("known", name))?.is_some())
    }
}
