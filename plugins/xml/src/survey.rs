//! Notices a path that finds nothing only because of letter case or a namespace.
//!
//! Such a path would give no rows, or a column of nulls, in silence.

use std::sync::{
    OnceLock,
    atomic::{AtomicBool, Ordering},
};

use rowmill_sdk::{Error, error};

use crate::document::{Document, Id, Kind};

/// What one path has found in one input.
#[derive(Default)]
pub struct Finds {
    any: AtomicBool,
    /// Where a node is that it would find if names were compared loosely.
    near: OnceLock<String>,
}

impl Finds {
    #[inline]
    pub fn note_hit(&self) {
        if !self.has_hit() {
            self.any.store(true, Ordering::Relaxed);
        }
    }

    #[inline]
    pub fn has_hit(&self) -> bool {
        self.any.load(Ordering::Relaxed)
    }

    /// Tries `find_loosely`, for as long as that can tell something new.
    pub fn note_miss(&self, document: &Document, find_loosely: impl FnOnce() -> Option<Id>) {
        if !self.has_hit()
            && self.near.get().is_none()
            && let Some(near) = find_loosely()
        {
            let step = |id| {
                format!(
                    "{}{}",
                    if document.kind(id) == Kind::Attribute { "@" } else { "" },
                    document.name(id)
                )
            };
            let mut steps: Vec<_> = document.lineage(near).map(step).collect();
            steps.reverse();
            self.near.get_or_init(|| steps.join("/"));
        }
    }

    /// The complaint about `path`, if there is one once the input has ended.
    pub fn complaint(&self, path: &str) -> Option<Error> {
        let near = self.near.get().filter(|_| !self.has_hit())?;
        Some(error!("`{path}` finds nothing, but there is `{near}`").help(
            "match its letter case and prefixes, or set `ignore_namespaces = true`; if it is another node, set `check_names = false`",
        ))
    }
}
