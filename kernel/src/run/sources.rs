//! The files that a run's rows have come from. While each is still as it was read, those rows can come again,
//! whatever a program of the run has done.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    time::SystemTime,
};

use rowmill_sdk::{FilePath, Reach};
use serde::{Deserialize, Serialize};

use super::{Frame, state::real_path};
use crate::plan::{
    Blueprint, Data, FILE_NAMES, SERVER_KEYS, append_of, effects_of, only_opens_or_ends_connection,
};

/// Each flag of a failed run lists its files.
const MOST_FILES: usize = 1000;

/// A file or folder as it was read: its length and its time of change, if it was there.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Source(PathBuf, Option<(u64, SystemTime)>);

impl Source {
    fn at(path: PathBuf) -> Self {
        let stamp = path.metadata().ok().and_then(|facts| Some((facts.len(), facts.modified().ok()?)));
        Self(path, stamp)
    }

    pub fn is_intact(&self) -> bool {
        *self == Self::at(self.0.clone())
    }
}

#[derive(Default)]
pub struct Sources {
    /// Each with the number of attempts that have read it.
    files: HashMap<Source, usize>,
    /// The files that the run has made since its last program, and that so hold only rows of its sources.
    made: HashSet<PathBuf>,
    /// Whether rows may have come from anywhere else.
    pub are_unknown: bool,
}

impl Sources {
    pub fn all(&self) -> Option<Vec<&Source>> {
        (!self.are_unknown).then(|| self.files.keys().collect())
    }

    /// Comes before the component runs, and gives the files that it reads.
    pub fn note(&mut self, frame: &Frame, plan: &Blueprint) -> Vec<Source> {
        if self.are_unknown {
            return Vec::new();
        }
        let is_secret = |path: &PathBuf| {
            path.to_str().is_none_or(|name| frame.session().console.secrets.mask(name) != name)
        };
        let read = self.files_read(frame, plan).filter(|read| !read.iter().any(is_secret));
        self.are_unknown = read.as_ref().is_none_or(|read| self.files.len() + read.len() > MOST_FILES);
        let read = read.into_iter().flatten().filter(|path| !self.are_unknown && !self.made.contains(path));
        let read = Vec::from_iter(read.map(Source::at));
        read.iter().for_each(|source| *self.files.entry(source.clone()).or_default() += 1);
        read
    }

    /// Takes back the files of an attempt that has left no rows.
    pub fn forget(&mut self, read: &[Source]) {
        for source in read {
            if let Some(readers) = self.files.remove(source).filter(|&readers| readers > 1) {
                self.files.insert(source.clone(), readers - 1);
            }
        }
    }

    /// None unless it is known that the component brings in no other rows.
    fn files_read(&mut self, frame: &Frame, plan: &Blueprint) -> Option<Vec<PathBuf>> {
        let (job, id) = (&frame.job, plan.id);
        let Some(descriptor) = job.component(id).descriptor() else { return Some(Vec::new()) };
        let settings = job.component(id).settings.table().ok()?;
        let has = |keys: &[&str]| keys.iter().any(|key| settings.contains_key(*key));
        if effects_of(plan)
            .any(|code| code.foreign || code.reads.iter().any(|name| name.starts_with("files")))
        {
            return None;
        }
        let reach = descriptor.reach;
        let brings_nothing = match reach {
            Reach::Nothing => true,
            _ if job.lock_use(id).is_some() || only_opens_or_ends_connection(job.component(id), reach) => {
                true
            }
            // The later items of a loop in groups are not planned.
            Reach::Reads if frame.item_notes.is_some() || has(&SERVER_KEYS) || has(&["recursive"]) => false,
            Reach::Reads if plan.paths.is_empty() => false,
            Reach::Reads => {
                return Some(plan.paths.iter().map(matches).collect::<Option<Vec<_>>>()?.concat());
            }
            _ if has(&["command", "shell", "powershell"]) => {
                self.made.clear();
                job.graph.read_ports[id].is_empty() && !has(&["capture"])
            }
            _ if has(&["query"]) => !Data::of(job, [id]).may_copy_rows(),
            _ if has(&["method", "procedure"]) => false,
            _ if job.graph.main_inputs[id] > 0 => {
                let claims = plan.planned.claims.iter().filter(|claim| claim.sole);
                if append_of(job.component(id)) != Some(true) {
                    self.made.extend(claims.map(|claim| claim.resource.clone().into()));
                }
                has(&["table"]) || (descriptor.confined && !has(&SERVER_KEYS))
            }
            // A deletion, a mail or a touch.
            _ => job.has_setting(id, "folders") || job.has_setting(id, "subject") || job.only_touches(id),
        };
        brings_nothing.then(Vec::new)
    }
}

/// The files that `named` stands for, unless it is standard input.
fn matches(named: &FilePath) -> Option<Vec<PathBuf>> {
    let real = |path: &Path| real_path(&Path::new(".").join(path));
    let Some(glob) = &named.glob else { return (named.path != Path::new("-")).then(|| vec![real(named)]) };
    let found = glob::glob_with(glob, FILE_NAMES).ok()?.take(MOST_FILES + 1);
    found.map(|path| Some(real(&path.ok()?))).collect()
}
