//! Locks: files and tables that the prejob fills from the job's own text, and that the postjob empties again.
//!
//! A lock holds none of the job's input, and marks none as done. So nothing needs protecting from it, the postjob
//! may release it after a failure, and a resumed run takes it again.

use std::{
    collections::{BTreeSet, HashMap},
    path::PathBuf,
};

use rowmill_sdk::{Reach, control::Starts};

use super::{Data, Job, data::words};
use crate::settings::holes;

/// What a component does with a lock.
#[derive(Clone, Copy, PartialEq)]
pub enum LockUse {
    Checks,
    Takes,
    Releases,
}

impl Job {
    pub fn lock_use(&self, id: usize) -> Option<LockUse> {
        self.lock_uses.get_or_init(|| self.find_lock_uses()).get(&id).copied()
    }

    /// Whether all that `subjob` does outside the process is to check and take locks.
    pub fn takes_lock(&self, subjob: usize) -> bool {
        let components = self.graph.subjobs[subjob].components.iter();
        let mut reaching = components.filter(|&&id| self.reach_of(id) != Reach::Nothing).peekable();
        reaching.peek().is_some()
            && reaching.all(|&id| matches!(self.lock_use(id), Some(LockUse::Checks | LockUse::Takes)))
    }

    fn find_lock_uses(&self) -> HashMap<usize, LockUse> {
        let (prejob, postjob) = (self.components_under(Starts::First), self.components_under(Starts::Last));
        if prejob.is_empty() || postjob.is_empty() {
            return HashMap::new();
        }
        let all = self.graph.subjobs.iter().flat_map(|subjob| &subjob.components);
        let all = Vec::from_iter(all.map(|&id| (id, Data::of(self, [id]))));
        let use_of = |id: usize, data: &Data, lock: &PathBuf| match self.reach_of(id) {
            Reach::Reads if prejob.contains(&id) => Some(LockUse::Checks),
            _ if data.sole_target() != Some(lock) => None,
            _ if data.deletes() || self.has_setting(id, "folders") => {
                postjob.contains(&id).then_some(LockUse::Releases)
            }
            _ => (prejob.contains(&id) && self.writes_own_text(id, data)).then_some(LockUse::Takes),
        };
        let mut found = HashMap::new();
        for lock in
            all.iter().filter(|(id, _)| postjob.contains(id)).filter_map(|(_, data)| data.sole_target())
        {
            let users = all.iter().filter(|(_, data)| data.names(lock));
            let uses: Option<Vec<_>> =
                users.map(|(id, data)| Some((*id, use_of(*id, data, lock)?))).collect();
            found.extend(
                uses.into_iter()
                    .filter(|uses| {
                        [LockUse::Takes, LockUse::Releases]
                            .iter()
                            .all(|due| uses.iter().any(|(_, role)| role == due))
                    })
                    .flatten(),
            );
        }
        found
    }

    /// The components of the subjobs that start at this point of the job, and of those that they trigger, less loops.
    fn components_under(&self, starts: Starts) -> BTreeSet<usize> {
        let subjobs = &self.graph.subjobs;
        let roots = (0..subjobs.len()).filter(|&subjob| subjobs[subjob].starts == Some(starts));
        let reached = self.graph.reached_from(roots).into_iter().map(|subjob| &subjobs[subjob]);
        reached.filter(|subjob| !subjob.in_loop).flat_map(|subjob| subjob.components.clone()).collect()
    }

    /// Whether what the component writes is spelled out in the job, and owes nothing to what others have read.
    fn writes_own_text(&self, writer: usize, data: &Data) -> bool {
        let is_variable = |word: &str| word == "globalMap" || self.file.components.contains_key(word);
        self.graph.upstream_of(writer).into_iter().all(|id| {
            let texts = self.component(id).settings.texts();
            let mut named = texts.iter().flat_map(|(_, text)| holes(text)).flat_map(words);
            let is_spelled_out = match (id == writer, self.graph.inputs[id].is_empty()) {
                (true, true) => data.fills() || self.only_touches(id),
                (true, false) => true,
                (false, is_source) => is_source && self.has_setting(id, "rows"),
            };
            is_spelled_out && !named.any(is_variable)
        })
    }

    /// Whether the component takes a path and nothing else, and so has nothing to put there.
    pub fn only_touches(&self, id: usize) -> bool {
        self.component(id).descriptor().is_some_and(|descriptor| {
            descriptor.confined
                && descriptor.settings["properties"].as_object().is_some_and(|all| all.len() == 1)
        })
    }

    /// Whether the component's type takes the setting `key`.
    pub fn has_setting(&self, id: usize, key: &str) -> bool {
        self.component(id)
            .descriptor()
            .is_some_and(|descriptor| descriptor.settings["properties"].get(key).is_some())
    }

    fn reach_of(&self, id: usize) -> Reach {
        self.component(id).descriptor().map_or(Reach::Nothing, |descriptor| descriptor.reach)
    }
}
