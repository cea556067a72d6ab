//! What components remember from run to run: one file for each job.

mod file;
mod origin;
mod storing;

use std::{
    collections::{HashMap, hash_map::Entry as Slot},
    path::{Path, PathBuf},
    sync::{Mutex, OnceLock},
};

use file::{Entry, Key, StateFile};
use indexmap::IndexMap;
use origin::Origin;
pub use origin::names_in;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rowmill_sdk::{Context, RealPath, Result, control::ProgressRef, error, protocol::Json};
use storing::Use;
pub use storing::{CarriedMark, Committer};

use super::{Attempt, Frame};
use crate::{job::JobFile, threads::lock};

/// Where state is kept, and how strictly it is matched to a run.
#[derive(Default)]
pub struct StateOptions {
    pub folder: Option<PathBuf>,
    /// Whether the user has said that the source is the same, whatever its settings are now.
    pub same_source: bool,
}

/// Each job's file is locked from its first use to the end of the process.
pub struct Store {
    options: StateOptions,
    /// A rehearsal stores nothing, so it takes no lock and makes no folder.
    will_store: bool,
    files: Mutex<HashMap<PathBuf, StateFile>>,
    /// The progress to ask for each entry's value when it is stored.
    tracked: Mutex<HashMap<Address, ProgressRef>>,
    uses: Mutex<IndexMap<Address, Use>>,
    /// Why the state must not move in this run.
    held_back: OnceLock<String>,
}

/// A state file, and an entry in it.
pub type Address = (PathBuf, Key);

/// What one attempt has done to the state, which is taken back if the attempt fails.
#[derive(Default)]
pub struct Changes {
    /// Entries that become the run's when the attempt commits.
    saved: Vec<(Address, Entry)>,
    /// The entries that its child jobs have replaced, as they were.
    replaced: HashMap<Address, Option<Entry>>,
    /// Its own progress, and that of its child jobs.
    progress: Vec<ProgressRef>,
}

impl Store {
    pub fn new(options: StateOptions, will_store: bool) -> Self {
        let (files, tracked, uses, held_back) = Default::default();
        Self { options, will_store, files, tracked, uses, held_back }
    }

    /// What the component `id` last saved for `scope`.
    pub fn load(&self, attempt: &Attempt, id: usize, scope: Option<&str>) -> Result<Option<Json>> {
        let (address, stored) = self.find(&attempt.frame, id, scope)?;
        let changes = lock(&attempt.state);
        let unstaged =
            changes.saved.iter().rfind(|(saved, _)| *saved == address).map(|(_, entry)| entry.clone());
        Ok(unstaged.or(stored).map(|entry| Json::clone(&entry.value)).filter(|value| !value.is_null()))
    }

    pub fn save(&self, attempt: &Attempt, id: usize, scope: Option<&str>, value: Json) -> Result<()> {
        let (address, mut entry) = self.renewed(&attempt.frame, id, scope)?;
        entry.value = value.into();
        lock(&attempt.state).saved.push((address, entry));
        Ok(())
    }

    pub fn track(
        &self,
        attempt: &Attempt,
        id: usize,
        scope: Option<&str>,
        progress: ProgressRef,
    ) -> Result<()> {
        let (address, entry) = self.renewed(&attempt.frame, id, scope)?;
        lock(&self.tracked).insert(address.clone(), progress.clone());
        let mut changes = lock(&attempt.state);
        changes.saved.push((address, entry));
        changes.progress.push(progress);
        Ok(())
    }

    /// Makes what `attempt` has saved the state that the rest of the run sees.
    pub fn stage(&self, attempt: &Attempt) {
        let Changes { saved, mut replaced, progress } = std::mem::take(&mut *lock(&attempt.state));
        for (address, entry) in saved {
            lock(&self.uses).entry(address.clone()).and_modify(|used| used.commits += 1);
            attempt.frame.unit.iter().for_each(|unit| unit.note_mark(address.clone()));
            let earlier = self.put(&address, Some(entry));
            replaced.entry(address).or_insert(earlier);
        }
        // The subjob that ran this job may have taken its rows, and may still fail.
        if let Some(caller) = attempt.caller() {
            let mut changes = lock(&caller.state);
            changes.progress.extend(progress);
            for (address, earlier) in replaced {
                changes.replaced.entry(address).or_insert(earlier);
            }
        }
    }

    /// Forgets what a failed `attempt` and its child jobs have done to the state.
    pub fn take_back(&self, attempt: &Attempt) {
        let Changes { replaced, progress, .. } = std::mem::take(&mut *lock(&attempt.state));
        for (address, earlier) in replaced {
            self.put(&address, earlier);
        }
        if let Some(error) = progress.iter().rev().find_map(|progress| progress.undo().err()) {
            attempt
                .frame
                .hold_back_state(&format!("the progress of a failed subjob could not be undone: {error}"));
        }
    }

    /// The folder that the user has chosen in place of the one beside each job.
    pub fn chosen_folder(&self) -> Option<&Path> {
        self.options.folder.as_deref()
    }

    /// Whether any run has opened the state of `job`.
    pub fn is_used_by(&self, job: &JobFile) -> bool {
        self.path_of(job).with_extension("lock").exists()
    }

    fn path_of(&self, job: &JobFile) -> PathBuf {
        const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
        let folder = self.options.folder.clone().unwrap_or_else(|| job.folder().join(".rowmill/state"));
        folder.join(format!("{}.json", utf8_percent_encode(&job.name, UNSAFE)))
    }

    pub fn hold_back(&self, frame: &Frame, reason: &str) {
        frame.committers().for_each(|(_, committer)| committer.hold_back());
        self.held_back.get_or_init(|| reason.into());
    }

    /// Sets or removes an entry, and gives the one that was there.
    fn put(&self, (path, key): &Address, entry: Option<Entry>) -> Option<Entry> {
        let mut files = lock(&self.files);
        let file = files.get_mut(path)?;
        match entry {
            Some(entry) => file.entries.insert(key.clone(), entry),
            None => file.entries.shift_remove(key),
        }
    }

    /// The component's entry as this run would store it, but with its old value. By now the settings that
    /// choose its source are final, so this is where another source is refused.
    fn renewed(&self, frame: &Frame, id: usize, scope: Option<&str>) -> Result<(Address, Entry)> {
        let (address, stored) = self.find(frame, id, scope)?;
        let origin = Origin::of(frame, id, scope.is_some(), &address.1.salt);
        if let Some(stored) = stored.as_ref().filter(|_| !self.options.same_source) {
            stored.origin.check_source(&origin)?;
        }
        self.note_live_use(frame, id, scope.is_some(), &address)?;
        let entry =
            Entry::new(&address.1, scope, origin, stored.map(|entry| entry.value).unwrap_or_default());
        Ok((address, entry))
    }

    fn find(&self, frame: &Frame, id: usize, scope: Option<&str>) -> Result<(Address, Option<Entry>)> {
        let job = &frame.job.file;
        let path = self.path_of(job);
        let mut files = lock(&self.files);
        // A resumed run has opened the files of its marks already, by their real paths.
        let real = (!files.contains_key(&path)).then(|| real_path(&path));
        let path = real.filter(|real| files.contains_key(real)).unwrap_or(path);
        let file = match files.entry(path.clone()) {
            Slot::Occupied(slot) => slot.into_mut(),
            Slot::Vacant(slot) => {
                let opened = StateFile::open(&path, &job.project, self.will_store);
                slot.insert(opened.context(|| format!("the state in {}", path.display()))?)
            }
        };
        // Beside the job, the file can only be this job's, even if their folder has been renamed.
        if self.options.folder.is_some() && file.project != job.project {
            let (name, other) = (&job.name, &file.project);
            let error =
                error!("{} holds the state of a job `{name}` of the project `{other}`", path.display());
            return Err(error.help(format!(
                "if this is that job, set `project = \"{other}\"`; if not, give it another `name`"
            )));
        }
        file.project.clone_from(&job.project);

        let key = file.key(&frame.job.component(id).name, &frame.run.info.context_name, scope);
        let entry = file.entries.get(&key).cloned();
        if let Some(entry) = entry.as_ref().filter(|_| scope.is_none()) {
            entry.origin.check_given(frame, self.options.same_source)?;
        }
        Ok(((path, key), entry))
    }
}

/// The file itself may not exist yet.
pub fn real_path(path: &Path) -> PathBuf {
    let in_real_folder = || Some(path.parent()?.real_path().ok()?.join(path.file_name()?));
    in_real_folder().unwrap_or_else(|| path.into())
}
