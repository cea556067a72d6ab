//! What components remember from run to run: one JSON file for each job.

use std::{
    collections::{BTreeMap, HashMap, hash_map::Entry as Slot},
    fs::{self, File, TryLockError},
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
    sync::{Mutex, OnceLock},
};

use indexmap::IndexMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rowmill_sdk::{Context, Result, Variable, bail, error, protocol::Json};
use serde::{Deserialize, Serialize};

use super::{Attempt, Frame};
use crate::{console::secrets, threads::lock};

const FORMAT: u32 = 1;

/// Each job's file is locked from its first use to the end of the process.
pub struct Store {
    folder: Option<PathBuf>,
    /// A rehearsal stores nothing, so it takes no lock and makes no folder.
    will_store: bool,
    files: Mutex<HashMap<PathBuf, Opened>>,
    /// Why it must not move in this run.
    held_back: OnceLock<String>,
}

struct Opened {
    project: String,
    entries: IndexMap<Key, Entry>,
    has_changed: bool,
    _lock: Option<File>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    project: String,
    entries: Vec<Entry>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key {
    component: String,
    context: String,
    scope: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    #[serde(flatten)]
    pub key: Key,
    /// With no scope: the passed-in values and the loop item of the run that stored it.
    given: BTreeMap<String, String>,
    pub value: Json,
}

/// State that a component has saved, and that its subjob has not yet committed.
pub struct Saved {
    path: PathBuf,
    entry: Entry,
}

/// The entries that have been replaced, as they were.
#[derive(Default)]
pub struct Replaced(HashMap<(PathBuf, Key), Option<Entry>>);

impl std::ops::Deref for Saved {
    type Target = Entry;

    fn deref(&self) -> &Entry {
        &self.entry
    }
}

impl Key {
    pub fn new(frame: &Frame, component: &str, scope: Option<String>) -> Self {
        Self { component: component.into(), context: frame.run.info.context_name.clone(), scope }
    }
}

impl Store {
    pub fn new(folder: Option<PathBuf>, will_store: bool) -> Self {
        Self { folder, will_store, files: Mutex::default(), held_back: OnceLock::new() }
    }

    pub fn load(&self, frame: &Frame, key: &Key) -> Result<Option<Json>> {
        Ok(self.find(frame, key)?.1)
    }

    pub fn prepare(&self, frame: &Frame, key: Key, value: Json) -> Result<Saved> {
        let (path, _) = self.find(frame, &key)?;
        Ok(Saved { path, entry: Entry { given: given(frame, &key), key, value } })
    }

    /// Makes what `attempt` has saved the state that the rest of the run sees.
    pub fn stage(&self, attempt: &Attempt) {
        for Saved { path, entry } in std::mem::take(&mut *lock(&attempt.saved_state)) {
            let mut files = lock(&self.files);
            let Some(opened) = files.get_mut(&path) else { continue };
            let key = entry.key.clone();
            let earlier = opened.entries.insert(key.clone(), entry);
            opened.has_changed = true;
            for caller in attempt.callers() {
                lock(&caller.child_state).0.entry((path.clone(), key.clone())).or_insert(earlier.clone());
            }
        }
    }

    /// Forgets what the child jobs of a failed `attempt` have saved, since it may have taken their rows.
    pub fn take_back(&self, attempt: &Attempt) {
        for ((path, key), earlier) in std::mem::take(&mut lock(&attempt.child_state).0) {
            let mut files = lock(&self.files);
            let Some(opened) = files.get_mut(&path) else { continue };
            match earlier {
                Some(entry) => opened.entries.insert(key, entry),
                None => opened.entries.shift_remove(&key),
            };
        }
    }

    pub fn hold_back(&self, reason: &str) {
        self.held_back.get_or_init(|| reason.into());
    }

    pub fn commit(&self) -> Result<()> {
        for (path, opened) in lock(&self.files).iter().filter(|(_, opened)| opened.has_changed) {
            if let Some(reason) = self.held_back.get() {
                tracing::warn!("the state has not moved, since {reason}; the next run repeats these rows");
                break;
            }
            let entries = opened.entries.values().cloned().collect();
            let stored = Stored { format: FORMAT, project: opened.project.clone(), entries };
            replace(path, &serde_json::to_vec_pretty(&stored)?)
                .context(|| format!("can't store {}", path.display()))?;
        }
        Ok(())
    }

    /// The job's file, and what it holds for `key`.
    fn find(&self, frame: &Frame, key: &Key) -> Result<(PathBuf, Option<Json>)> {
        const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
        let job = &frame.job.scope.file;
        let folder = self.folder.clone().unwrap_or_else(|| job.folder().join(".rowmill/state"));
        let path = folder.join(format!("{}.json", utf8_percent_encode(&job.name, UNSAFE)));
        let mut files = lock(&self.files);
        let opened = match files.entry(path.clone()) {
            Slot::Occupied(slot) => slot.into_mut(),
            Slot::Vacant(slot) => {
                let opened = open(&path, &job.project, self.will_store);
                slot.insert(opened.context(|| format!("the state in {}", path.display()))?)
            }
        };
        // Beside the job, the file can only be this job's, even if their folder has been renamed.
        if self.folder.is_some() && opened.project != job.project {
            let (name, other) = (&job.name, &opened.project);
            return Err(error!(
                "{} holds the state of a job `{name}` of the project `{other}`",
                path.display()
            )
            .help(format!(
                "if this is that job, set `project = \"{other}\"`; if not, give it another `name`"
            )));
        }
        opened.project.clone_from(&job.project);
        let Some(entry) = opened.entries.get(key) else { return Ok((path, None)) };
        check_given(&entry.given, &given(frame, key))?;
        Ok((path, Some(entry.value.clone())))
    }
}

fn given(frame: &Frame, key: &Key) -> BTreeMap<String, String> {
    let items = frame.items.iter().map(|(variable, value)| match variable {
        Variable::Context(name) | Variable::Global(name) => (name.clone(), value.to_string()),
    });
    let all = frame.run.context.passed_in.clone().into_iter().chain(items);
    all.filter(|_| key.scope.is_none()).map(|(name, value)| (name, secrets::mask(&value))).collect()
}

/// Sharing state between different inputs would lose rows, and starting afresh would repeat them.
fn check_given(then: &BTreeMap<String, String>, now: &BTreeMap<String, String>) -> Result<()> {
    let Some(name) = now.keys().chain(then.keys()).find(|name| then.get(*name) != now.get(*name)) else {
        return Ok(());
    };
    let show = |value: Option<&String>| value.map_or("not given".into(), |value| format!("{value:?}"));
    Err(error!(
        "it needs a `scope`: its state was stored when {name} was {}, and now that is {}",
        show(then.get(name)),
        show(now.get(name))
    )
    .help("set `scope` to what tells the inputs apart, such as \"{{ context.region }}\", or to a constant if nothing does"))
}

fn take_lock(path: &Path) -> Result<File> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let lock = File::create(path.with_extension("lock"))?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => bail!("it is locked by another run of this job"),
        locked => locked?,
    }
    Ok(lock)
}

fn open(path: &Path, project: &str, locks: bool) -> Result<Opened> {
    let lock = locks.then(|| take_lock(path)).transpose()?;
    let stored = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            Stored { format: FORMAT, project: project.into(), entries: Vec::new() }
        }
        text => parse(&text?)?,
    };
    let entries = stored.entries.into_iter().map(|entry| (entry.key.clone(), entry)).collect();
    Ok(Opened { project: stored.project, entries, has_changed: false, _lock: lock })
}

fn parse(text: &[u8]) -> Result<Stored> {
    let damaged =
        |error| error!("it is damaged: {error}").help("restore it, or delete it to start from the beginning");
    let json: Json = serde_json::from_slice(text).map_err(damaged)?;
    match json["format"].as_u64() {
        Some(format) if format > FORMAT.into() => {
            bail!("it has format {format}, which takes a newer Rowmill")
        }
        _ => serde_json::from_value(json).map_err(damaged),
    }
}

/// Replaces a file in one step, even across a power cut.
fn replace(path: &Path, content: &[u8]) -> Result<()> {
    let next = path.with_extension("next");
    let mut file = File::create(&next)?;
    file.write_all(content)?;
    file.sync_all()?;
    fs::rename(next, path)?;
    if cfg!(unix) {
        File::open(path.parent().unwrap_or(path))?.sync_all()?;
    }
    Ok(())
}
