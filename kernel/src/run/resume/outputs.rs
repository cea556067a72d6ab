//! Whether the files and tables that committed work has written still hold its rows.
//!
//! A file is stamped when its subjob ends or the run fails, and so ahead of error branches and tPostjob. A resumed
//! run is refused unless each file is as it was stamped. A loop's items cost no stamp each.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    fs,
    io::Read,
    path::{Path, PathBuf},
    time::SystemTime,
};

use rowmill_sdk::{Result, bail};
use serde::{Deserialize, Serialize};

use super::{hash, inputs::changed_at, record::Earlier};

/// How the key of a note about a file that a component has committed starts. The file's real path follows.
pub const FILE_NOTE: &str = "file ";

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Output {
    /// Whether its writer appends, and so may share it with other runs.
    may_grow: bool,
    /// Its length and the time of its last change, unless it is still being written.
    stamp: Option<(u64, SystemTime)>,
    /// While it is still being written, how it was after an early commit.
    #[serde(default)]
    start: Option<Start>,
}

/// What stays the same of a file that is only added to.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Start {
    created: Option<SystemTime>,
    /// The number of its first bytes, and their hash.
    bytes: (u64, u64),
}

impl Start {
    const MOST_BYTES: u64 = 4096;

    fn of(path: &Path, most_bytes: u64) -> Option<Self> {
        let (file, mut bytes) = (fs::File::open(path).ok()?, Vec::with_capacity(Self::MOST_BYTES as usize));
        let created = file.metadata().ok()?.created().ok();
        file.take(most_bytes).read_to_end(&mut bytes).ok()?;
        Some(Self { created, bytes: (bytes.len() as u64, hash(bytes)) })
    }
}

/// What the journal is to say of some files from now on. Nothing is asked of one with no [`Output`].
pub type Changes = Vec<(PathBuf, Option<Output>)>;

impl Output {
    pub fn check(&self, path: &Path, earlier: &Earlier) -> Result<()> {
        let is_as_left = |now: (u64, SystemTime)| match self.stamp {
            Some(then) => now == then || (self.may_grow && now.0 >= then.0),
            None => self.is_as_killed(path, now.0, earlier),
        };
        let fate = match stamp(path) {
            None => "is gone",
            Some(now) if !is_as_left(now) => "has been changed since",
            Some(_) => return Ok(()),
        };
        bail!("{} had rows that would be skipped, and {fate}", path.display())
    }

    /// A run that was killed may have added to its file after its last record, so the file needs only to go on
    /// from what was committed.
    fn is_as_killed(&self, path: &Path, length: u64, earlier: &Earlier) -> bool {
        let note = earlier.notes.get(&format!("{FILE_NOTE}{}", path.display()));
        let committed = note.and_then(|(note, _)| note["length"].as_u64());
        let is_untouched = changed_at(path).is_some_and(|changed| changed < earlier.written_at)
            && committed.is_none_or(|committed| length == committed);
        is_untouched
            || (length >= committed.unwrap_or(0)
                && self.start.is_none_or(|start| Start::of(path, start.bytes.0) == Some(start)))
    }
}

#[derive(Default)]
pub struct Outputs {
    /// As the journal has them.
    recorded: BTreeMap<PathBuf, Output>,
    /// Those that the run may have changed since, each with its `may_grow`.
    unsettled: BTreeMap<PathBuf, bool>,
    /// Whether a subjob has done something, such as running a program, that may have changed any of them.
    has_acted: bool,
    /// From the first failure on, a change that no subjob is known to have made may be that of an error branch.
    has_failed: bool,
    /// The hashes of the names of the tables.
    pub tables: HashSet<u64>,
}

impl Outputs {
    pub fn new(recorded: BTreeMap<PathBuf, Output>, tables: HashSet<u64>) -> Self {
        Self { recorded, tables, ..Self::default() }
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.recorded.contains_key(path) || self.unsettled.contains_key(path)
    }

    /// Notes that a subjob writes to `path`. A file counts only once a subjob `has_committed` to it.
    pub fn open(&mut self, path: &Path, may_grow: bool, has_committed: bool) -> Changes {
        let is_open = |output: &Output| {
            output.may_grow == may_grow
                && output.stamp.is_none()
                && (output.start.is_some() || !has_committed)
        };
        if self.recorded.get(path).is_some_and(is_open) && self.unsettled.contains_key(path)
            || !(self.contains(path) || has_committed && path.is_file())
        {
            return Changes::new();
        }
        let open = Output { may_grow, stamp: None, start: Start::of(path, Start::MOST_BYTES) };
        self.unsettled.insert(path.into(), may_grow);
        self.recorded.insert(path.into(), open);
        vec![(path.into(), Some(open))]
    }

    /// Notes that an action may move or delete what is at or below `paths`, or anything if it names none.
    pub fn release(&mut self, paths: &[PathBuf]) -> Changes {
        self.has_acted |= paths.is_empty();
        let below = paths.iter().flat_map(|top| {
            self.recorded
                .range(top.clone()..)
                .map(|(path, _)| path)
                .take_while(move |path| path.starts_with(top))
        });
        let released: BTreeSet<PathBuf> = below.cloned().collect();
        for path in &released {
            self.unsettled.extend(self.recorded.remove(path).map(|output| (path.clone(), output.may_grow)));
        }
        released.into_iter().map(|path| (path, None)).collect()
    }

    /// Stamps the files that the run has changed.
    pub fn settle(&mut self, is_failure: bool) -> Changes {
        let mut files = std::mem::take(&mut self.unsettled);
        if std::mem::take(&mut self.has_acted) && !self.has_failed {
            files.extend(self.recorded.iter().map(|(path, output)| (path.clone(), output.may_grow)));
        }
        self.has_failed |= is_failure;
        let restamp = |(path, may_grow): (PathBuf, bool)| {
            let now = stamp(&path).map(|stamp| Output { may_grow, stamp: Some(stamp), start: None });
            let before = match now {
                Some(now) => self.recorded.insert(path.clone(), now),
                None => self.recorded.remove(&path),
            };
            (before != now).then_some((path, now))
        };
        files.into_iter().filter_map(restamp).collect()
    }
}

fn stamp(path: &Path) -> Option<(u64, SystemTime)> {
    let metadata = fs::metadata(path).ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}
