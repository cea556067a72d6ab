//! Objects that arrive after the run has listed their prefix, and that must not be deleted unread.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
};

use rowmill_sdk::{Lifetime, prelude::*};

use crate::remote::Notes;

/// A key that no object has, which is noted with each listing.
const ANY_LISTING: &str = "";

/// What a run knows of one bucket.
pub struct Arrivals {
    keys: Arc<Mutex<Keys>>,
    notes: Notes,
    has_skipped_listing: bool,
}

#[derive(Default)]
struct Keys {
    /// The component that has first listed each prefix. A later one may list the objects only to put
    /// them away.
    listers: HashMap<String, String>,
    known: HashSet<String>,
    late: HashSet<String>,
}

impl Arrivals {
    pub fn of(endpoint: &str, bucket: &str, run: &Run) -> Result<Self> {
        let place = format!("s3/keys {endpoint} {bucket}");
        let keys = run.shared(Lifetime::RootJob, &place)?;
        let notes = Notes { place, run: run.clone() };
        Ok(Self { keys, has_skipped_listing: notes.is_known(ANY_LISTING)?, notes })
    }

    /// Records all the `objects` under `prefix`, each with its size.
    pub fn note_listing(&self, prefix: &str, objects: &[(String, u64)], run: &Run) -> Result<()> {
        let component = format!("{} {}", run.job()?.name, run.component()?);
        let first = self.lister(prefix)?.unwrap_or_else(|| component.clone());
        self.notes.remember_lister(prefix, &first)?;
        self.notes.remember_known(ANY_LISTING)?;
        self.keys.lock()?.listers.insert(prefix.into(), first);
        for (key, _) in objects {
            let mut is_listed_by_other = false;
            for start in (0..=key.len()).filter_map(|end| key.get(..end)) {
                is_listed_by_other |= self.lister(start)?.is_some_and(|lister| lister != component);
            }
            match is_listed_by_other {
                true => _ = self.keys.lock()?.late.insert(key.clone()),
                false => self.note_known(key)?,
            }
        }
        Ok(())
    }

    fn lister(&self, prefix: &str) -> Result<Option<String>> {
        let lister = self.keys.lock()?.listers.get(prefix).cloned();
        if lister.is_none() && self.has_skipped_listing { self.notes.lister(prefix) } else { Ok(lister) }
    }

    /// Records an object that the run has read, or has put there itself.
    pub fn note_known(&self, key: &str) -> Result<()> {
        if self.keys.lock()?.known.insert(key.into()) { self.notes.remember_known(key) } else { Ok(()) }
    }

    pub fn is_late(&self, key: &str) -> Result<bool> {
        let keys = self.keys.lock()?;
        Ok(keys.late.contains(key) && !keys.known.contains(key) && !self.notes.is_known(key)?)
    }
}
