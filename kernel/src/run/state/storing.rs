//! When an entry goes to disk: with the outermost job, with a child that has `commit_state`, or with the run
//! that resumes this one.

use std::{
    collections::HashSet,
    fs::File,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use rowmill_sdk::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::{
    Address, Store,
    file::{Entry, StateFile},
    origin::{digest, names_in},
    real_path,
};
use crate::{
    plan::{Blueprint, Data, append_of},
    run::Frame,
    secrets::Secrets,
    settings::holes,
    threads::lock,
};

/// What one run has done with an entry.
#[derive(Default)]
pub(super) struct Use {
    /// How many subjobs have committed with it.
    pub commits: usize,
    /// Which run has read the entry's rows, among a failed one and those that resume it.
    run: u32,
    /// Whether several of those runs have each read some of its pages. The source may have changed between them,
    /// so no mark is sure to cover all the rows below it.
    is_mixed: bool,
    /// The entry as a subjob that this run skips has left it.
    carried: Option<Entry>,
    /// The `pid` of the child that may store it, unless another job has used it too.
    committer: Option<String>,
    /// Once that child has stored it, what was on disk before.
    replaced: Option<Option<Entry>>,
}

/// A run of a child job with `commit_state`, and of the jobs that it runs.
pub struct Committer {
    /// The child's context variables that may differ from one call to the next.
    varying: Vec<String>,
    is_held_back: AtomicBool,
    addresses: Mutex<HashSet<Address>>,
    /// The files that it has written.
    outputs: Mutex<HashSet<PathBuf>>,
    /// Those of them, and the tables, whose rows its next run replaces.
    replaced_files: Mutex<HashSet<PathBuf>>,
    replaced_tables: Mutex<HashSet<String>>,
}

impl Committer {
    pub fn new(varying: Vec<String>) -> Self {
        let (is_held_back, addresses, outputs, replaced_files, replaced_tables) = Default::default();
        Self { varying, is_held_back, addresses, outputs, replaced_files, replaced_tables }
    }

    pub(super) fn hold_back(&self) {
        self.is_held_back.store(true, Relaxed);
    }

    pub fn note_outputs(&self, frame: &Frame, plans: &[Arc<Blueprint>]) {
        let files = plans.iter().flat_map(|plan| &plan.planned.claims).filter(|claim| claim.sole);
        lock(&self.outputs).extend(files.map(|claim| PathBuf::from(&claim.resource)));
        let replacing = plans.iter().filter(|plan| append_of(frame.job.component(plan.id)) != Some(true));
        let files = replacing.flat_map(|plan| &plan.planned.claims).filter(|claim| claim.sole);
        lock(&self.replaced_files).extend(files.map(|claim| PathBuf::from(&claim.resource)));
        let data = Data::of(&frame.job, plans.iter().map(|plan| plan.id));
        lock(&self.replaced_tables).extend(data.emptied_tables().map(String::from));
    }

    /// A file or table that the child of `frame` replaces in each run, and that a job around it has yet to take.
    fn handed_over(&self, frame: &Frame) -> Option<String> {
        let jobs: Vec<_> = frame.outwards().map(|frame| &frame.job.file.path).collect();
        let (files, tables) = (lock(&self.replaced_files), lock(&self.replaced_tables));
        let callers = frame.outwards().filter(|outer| outer.run.info.pid != frame.run.info.pid);
        callers.filter_map(|caller| caller.planner().check().ok()).find_map(|checked| {
            let is_of_another = |child: &PathBuf| !jobs.contains(&child);
            checked.taken.iter().filter(|taken| taken.child.as_ref().is_none_or(is_of_another)).find_map(
                |taken| {
                    let table = || {
                        tables
                            .iter()
                            .find(|table| taken.is_table(table))
                            .map(|table| format!("the table `{table}`"))
                    };
                    taken.find(files.iter()).map(|file| file.display().to_string()).or_else(table)
                },
            )
        })
    }

    /// Writers leave this to the end of the run, but a mark must not reach the disk ahead of its rows.
    fn sync_outputs(&self) -> Result<()> {
        let outputs = lock(&self.outputs);
        let files = outputs.iter().filter(|path| path.is_file());
        let paths = files.flat_map(|path| path.ancestors().take(if cfg!(unix) { 2 } else { 1 }));
        for path in paths.collect::<HashSet<&Path>>() {
            if let Ok(file) = File::options().read(true).write(cfg!(windows)).open(path) {
                file.sync_all().context(|| format!("can't write {} to its disk", path.display()))?;
            }
        }
        Ok(())
    }
}

/// An entry as a subjob has left it, in the record that a later run resumes from.
#[derive(Clone, Serialize, Deserialize)]
pub struct CarriedMark {
    path: PathBuf,
    project: String,
    salt: Arc<str>,
    /// A digest of the value that was on disk.
    base: String,
    entry: Entry,
    /// False for a later item of a loop that shares the entry. Recording its value each time would take quadratic time.
    has_value: bool,
    may_commit_early: bool,
}

impl Store {
    /// Notes that the component `id` uses an entry now.
    pub(super) fn note_live_use(
        &self,
        frame: &Frame,
        id: usize,
        has_scope: bool,
        address: &Address,
    ) -> Result<()> {
        let component = frame.job.component(id);
        let is_in_scope = |name: &&String| {
            let texts = component.settings.texts();
            texts.iter().flat_map(|(_, text)| holes(text)).flat_map(names_in).any(|used| used == *name)
        };
        // With no scope, the entry is refused for other values anyway.
        let committer = frame.committers().next().filter(|_| has_scope);
        let left_out =
            committer.and_then(|(_, committer)| committer.varying.iter().find(|name| !is_in_scope(name)));
        if let Some(name) = left_out.filter(|_| !lock(&self.uses).contains_key(address)) {
            tracing::warn!(
                "the mark of `{}` waits for the outermost job, despite `commit_state`: the calls may read \
                 pages of one source, since `context.{name}` differs among them and is not in its `scope`",
                frame.full_name(&component.name)
            );
        }
        let run = frame.unit.as_ref().map_or(0, |unit| unit.run());
        self.note_use(frame, address, run, left_out.is_none())
    }

    fn note_use(&self, frame: &Frame, address: &Address, run: u32, may_commit_early: bool) -> Result<()> {
        let committer = frame.committers().next().filter(|_| may_commit_early);
        committer.iter().for_each(|(_, committer)| _ = lock(&committer.addresses).insert(address.clone()));
        let pid = committer.map(|(pid, _)| pid.to_owned());
        let mut uses = lock(&self.uses);
        let used = uses.entry(address.clone()).or_insert_with(|| Use {
            run,
            committer: pid.clone(),
            ..Use::default()
        });
        used.is_mixed |= used.run != run;
        if used.committer != pid {
            // The next run must see the rows of this job too, which may be below the mark that the other has stored.
            used.committer = None;
            if let Some(earlier) = used.replaced.take() {
                self.write(vec![(address.clone(), earlier)], &frame.session().console.secrets)?;
            }
        }
        Ok(())
    }

    /// Stores the state of the whole run, which has succeeded.
    pub fn commit(&self, secrets: &Secrets) -> Result<()> {
        let uses = lock(&self.uses);
        let mut news = Vec::new();
        for (address, used) in uses.iter().filter(|(_, used)| used.replaced.is_none()) {
            news.extend(self.latest(address, used)?.map(|entry| (address.clone(), Some(entry))));
        }
        let mixed = uses.iter().find(|(_, used)| used.is_mixed);
        if let Some(reason) = self.held_back.get() {
            if mixed.is_some()
                || news.iter().any(|(_, entry)| entry.as_ref().is_some_and(|entry| !entry.value.is_null()))
            {
                tracing::warn!("the state has not moved, since {reason}; the next run repeats these rows");
            }
            return Ok(());
        }
        if let Some(((_, key), _)) = mixed {
            tracing::warn!(
                "the state has not moved for `{}`, since more than one run has read its rows; the next run repeats them",
                key.component
            );
        }
        self.write(news, secrets)
    }

    /// Stores the entries that only the child job of `frame` has used, if it has `commit_state` and has succeeded.
    pub fn commit_child(&self, frame: &Frame) -> Result<()> {
        let Some(committer) = frame.run.committer.get().filter(|_| self.will_store) else { return Ok(()) };
        let addresses = std::mem::take(&mut *lock(&committer.addresses));
        if committer.is_held_back.load(Relaxed) || addresses.is_empty() {
            return Ok(());
        }
        if let Some(output) = committer.handed_over(frame) {
            tracing::warn!(
                "the marks of `{}` wait for the outermost job, despite `commit_state`: another job may take its rows from \
                 {output}, which its next run replaces",
                frame.run.info.name
            );
            return Ok(());
        }
        committer.sync_outputs()?;
        let mut uses = lock(&self.uses);
        let mut news = Vec::new();
        for address in addresses {
            let is_sole_user = |used: &&mut Use| used.committer.as_ref() == Some(&frame.run.info.pid);
            let Some(used) = uses.get_mut(&address).filter(is_sole_user) else { continue };
            if let Some(entry) = self.latest(&address, used)? {
                used.replaced = Some(lock(&self.files)[&address.0].on_disk.get(&address.1).cloned());
                news.push((address, Some(entry)));
            }
        }
        self.write(news, &frame.session().console.secrets)
    }

    /// The entry as it would be stored now, unless it is to stay as it is.
    fn latest(&self, address: &Address, used: &Use) -> Result<Option<Entry>> {
        if used.is_mixed || used.carried.is_some() {
            return Ok(used.carried.clone().filter(|_| !used.is_mixed));
        }
        let staged = lock(&self.files).get(&address.0).and_then(|file| file.entries.get(&address.1).cloned());
        let Some(mut entry) = staged else { return Ok(None) };
        let progress = lock(&self.tracked).get(address).cloned();
        if let Some(progress) = progress {
            entry.value = progress.state()?.unwrap_or_default().into();
        }
        Ok(Some(entry))
    }

    fn write(&self, news: Vec<(Address, Option<Entry>)>, secrets: &Secrets) -> Result<()> {
        let mut files = lock(&self.files);
        let mut changed = HashSet::new();
        for ((path, key), entry) in news {
            let Some(file) = files.get_mut(&path) else { continue };
            let has_changed = match entry.filter(|entry| !entry.value.is_null()) {
                Some(entry) => {
                    file.on_disk.insert(key, entry);
                    true
                }
                None => file.on_disk.shift_remove(&key).is_some(),
            };
            changed.extend(has_changed.then_some(path));
        }
        changed.iter().try_for_each(|path| {
            files[path].store(path, secrets).context(|| format!("can't store {}", path.display()))
        })
    }

    /// An entry that a subjob has used, for the record of that subjob.
    pub fn carry(&self, frame: &Frame, address: &Address) -> Result<Option<CarriedMark>> {
        let uses = lock(&self.uses);
        let Some(used) = uses.get(address) else { return Ok(None) };
        let latest =
            if used.commits == 1 || !frame.is_in_any_loop() { self.latest(address, used)? } else { None };
        let (path, key) = address;
        let files = lock(&self.files);
        let file = &files[path];
        Ok(Some(CarriedMark {
            path: real_path(path),
            project: file.project.clone(),
            salt: key.salt.clone(),
            base: base(file, address),
            has_value: latest.is_some(),
            entry: latest
                .unwrap_or_else(|| Entry::empty(key))
                .without_secrets(key, &frame.session().console.secrets),
            may_commit_early: used.committer.is_some(),
        }))
    }

    /// Opens the file of a mark from a failed run, ahead of any component. A new file gets the salt of that run.
    pub fn open_carried(&self, mark: &CarriedMark) -> Result<()> {
        let mut files = lock(&self.files);
        if !files.contains_key(&mark.path) {
            let opened = StateFile::open(&mark.path, &mark.project, true);
            let mut file = opened.context(|| format!("the state in {}", mark.path.display()))?;
            if file.on_disk.is_empty() {
                file.salt = mark.salt.clone();
            }
            files.insert(mark.path.clone(), file);
        }
        if files[&mark.path].salt != mark.salt {
            bail!("the state in {} has been replaced since", mark.path.display());
        }
        Ok(())
    }

    /// Takes over a mark that a subjob has reached in the earlier run `run`, and gives its address.
    pub fn restore(&self, frame: &Frame, mark: &CarriedMark, run: u32) -> Result<Address> {
        let address = (mark.path.clone(), lock(&self.files)[&mark.path].key_of(&mark.entry));
        self.note_use(frame, &address, run, mark.may_commit_early)?;
        // Otherwise another run has stored a later mark.
        let is_current = base(&lock(&self.files)[&mark.path], &address) == mark.base;
        let stored = lock(&self.files)[&mark.path].on_disk.get(&address.1).cloned();
        if let Some(used) = lock(&self.uses).get_mut(&address) {
            used.commits += 1;
            used.is_mixed |= !mark.has_value;
            used.carried = stored.filter(|_| !is_current).or_else(|| Some(mark.entry.clone()));
        }
        Ok(address)
    }
}

fn base(file: &StateFile, (_, key): &Address) -> String {
    file.on_disk.get(key).map_or_else(String::new, |entry| digest(&key.salt, &entry.value.to_string()))
}
