//! Which files a run has written, whatever the pack or the child job, and so whether a writer adds to one.

use std::{
    collections::{BTreeSet, HashMap},
    fs::File,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    sync::Mutex,
};

use rowmill_sdk::{JobInfo, Lifetime, RealPath, Result, Run, error, interface, serde_json};
use rowmill_sdk_os::path_key;
use serde::{Deserialize, Serialize};

use super::{
    Destination,
    intake::{self, IntakeRef},
    target::{Stamp, resolve},
    transaction::Context,
    unfinished,
};

/// Every pack looks here, so the first to write a file keeps the ledger for them all.
const KEY: &str = "rowmill/the files of the run";

const MOVE_AWAY: &str = "move it away, or delete it if its rows have been loaded";

interface! {
    /// What a run has committed, by the real path of each file.
    pub(super) trait FileLedger => FileLedgerRef {
        /// The last commit to `name`.
        fn entry(name: String) -> Option<LedgerEntry>;
        /// Records a commit, and gives whether it is the first to `name`.
        fn note(name: String, entry: LedgerEntry) -> bool;
        /// Records that a component has opened `name` to read it.
        fn note_read(name: String) -> ();
        /// Whether a component has read `name`, or a file below it.
        fn has_read(name: String) -> bool;
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct LedgerEntry {
    pub component: String,
    /// A hash of the columns and the format, if the component has given them.
    pub shape: Option<u64>,
    pub was_read: bool,
    /// The file as the commit left it, if the component has looked.
    pub stamp: Option<Stamp>,
    /// For a file that is split, the number of its next part.
    pub next_part: usize,
    /// Whether it is a download or a copy, and so may be all that is left of some input.
    pub is_fetched: bool,
}

#[derive(Default)]
struct Entries {
    written: Mutex<HashMap<String, LedgerEntry>>,
    read: Mutex<BTreeSet<PathBuf>>,
}

impl FileLedger for Entries {
    fn entry(&self, name: String) -> Result<Option<LedgerEntry>> {
        Ok(self.written.lock()?.get(&path_key(&name)).cloned())
    }

    fn note(&self, name: String, entry: LedgerEntry) -> Result<bool> {
        Ok(self.written.lock()?.insert(path_key(&name), entry).is_none())
    }

    fn note_read(&self, name: String) -> Result<()> {
        self.read.lock()?.insert(path_key(&name).into());
        self.written.lock()?.entry(path_key(&name)).and_modify(|entry| entry.was_read = true);
        Ok(())
    }

    fn has_read(&self, name: String) -> Result<bool> {
        let path = PathBuf::from(path_key(&name));
        Ok(self.read.lock()?.range(path.clone()..).next().is_some_and(|read| read.starts_with(&path)))
    }
}

impl FileLedgerRef {
    pub fn of(run: &Run) -> Result<Self> {
        run.share(Lifetime::RootJob, KEY.into(), Self::new(Entries::default()).0).map(Self)
    }
}

/// What a run has committed, together with the failed run that it resumes. Otherwise the first item that is left
/// of a loop would replace the rows of the items that are skipped.
#[derive(Clone)]
pub(super) struct Ledger {
    pub of_this_run: FileLedgerRef,
    run: Run,
}

impl Ledger {
    pub fn of(run: &Run) -> Result<Self> {
        Ok(Self { of_this_run: FileLedgerRef::of(run)?, run: run.clone() })
    }

    /// The last commit to `name`.
    pub fn entry(&self, name: String) -> Result<Option<LedgerEntry>> {
        let key = format!("file {name}");
        match self.of_this_run.entry(name)? {
            None => Ok(self.run.recall(key)?.map(serde_json::from_value).transpose()?),
            entry => Ok(entry),
        }
    }

    pub fn note(&self, name: String, entry: LedgerEntry) -> Result<()> {
        // A subjob that fails after its commit changes the file, and leaves no new stamp.
        let lasting = LedgerEntry { stamp: None, ..entry.clone() };
        let mut note = serde_json::to_value(lasting)?;
        // With this, the kernel tells whether the file of a killed run has been cut short.
        note["length"] = entry.stamp.map(Stamp::length).into();
        self.run.remember(format!("file {name}"), note)?;
        self.of_this_run.note(name, entry).map(drop)
    }

    pub fn entry_of(&self, path: &Path) -> Result<Option<LedgerEntry>> {
        self.entry(path.to_string_lossy().into())
    }

    pub fn note_file(&self, path: &Path, entry: LedgerEntry) -> Result<()> {
        self.note_change(path)?;
        self.note(path.to_string_lossy().into(), entry)
    }

    /// To change a file that the run has read, such as a list of what is done, is to use up input.
    fn note_change(&self, path: &Path) -> Result<()> {
        let name = path.to_string_lossy().into_owned();
        if self.of_this_run.entry(name.clone())?.is_none() && self.of_this_run.has_read(name)? {
            self.run.note_input_used_up(format!("had changed {}, which the run reads", path.display()))?;
        }
        Ok(())
    }
}

/// A component, among those of all the jobs of a run.
pub(super) fn name_of(component: &str, job: &JobInfo) -> String {
    format!("`{component}` of {}", job.folder.join(&job.name).display())
}

/// The files that a run has written, for a component that puts files in place without a [`Destination`].
/// Each path must have its folder's links followed.
pub struct WrittenFiles {
    ledger: Ledger,
    component: String,
}

impl WrittenFiles {
    /// Those of the outermost job, and of all the jobs that it runs.
    pub fn of(run: &Run) -> Result<Self> {
        Ok(Self { ledger: Ledger::of(run)?, component: name_of(&run.component()?, &run.job()?) })
    }

    /// The component that last wrote `path`, if one has.
    pub fn writer(&self, path: &Path) -> Result<Option<String>> {
        Ok(self.ledger.entry_of(path)?.map(|entry| entry.component))
    }

    /// Records that this component is about to move or delete `path`, which needs no links followed. That uses up
    /// input unless the run has written all that goes.
    pub fn note_taken(&self, path: &Path, run: &Run) -> Result<()> {
        let Some(place) = real_place(path) else { return Ok(()) };
        let intake = IntakeRef::of(run)?;
        let (mut is_input, mut is_last_copy) = (false, false);
        for file in files_at(&place) {
            let name = file.to_string_lossy().into_owned();
            match self.ledger.entry(name.clone())? {
                Some(entry) if entry.is_fetched && !intake.has_source(name)? => is_last_copy = true,
                Some(_) => unfinished::lower_flag(&file, run)?,
                // An empty file is a lock or a signal, unless a loop goes by it.
                None if file.metadata().is_ok_and(|facts| facts.len() == 0) => {
                    is_input |= run.outermost_loop()?.is_some()
                }
                None => is_input = true,
            }
        }
        if is_input {
            run.note_input_used_up(format!("had moved or deleted {}", path.display()))?;
        }
        if is_input || is_last_copy {
            intake::keep(path, &place.real_path().unwrap_or(place), run)?;
        }
        Ok(())
    }

    /// Comes after a program has run, and records the input files that it has moved or deleted.
    pub fn note_vanished(&self, run: &Run) -> Result<()> {
        // To look for every file after each item would take a loop quadratic time.
        let most = if run.outermost_loop()?.is_some() { 16 } else { u32::MAX.into() };
        for name in IntakeRef::of(run)?.vanished(most)? {
            if self.ledger.entry(name.clone())?.is_none() {
                return run.note_input_used_up(format!("had moved or deleted {name}"));
            }
        }
        Ok(())
    }

    /// Fails if `path` is or holds a failed run's output whose rows may not come again, unless this run has read it.
    /// After a failure, this run's own outputs count too.
    pub fn check_deletes(&self, path: &Path, run: &Run) -> Result<()> {
        let follows_failure = run.follows_failure()?;
        for file in real_place(path).iter().flat_map(|place| files_at(place)) {
            let name = file.to_string_lossy().into_owned();
            let is_copy_of_input = || IntakeRef::of(run)?.has_source(name.clone());
            let is_unknown = self.ledger.entry(name.clone())?.is_none() && !self.has_read(&file)?;
            if is_unknown || (follows_failure && !is_copy_of_input()?) {
                unfinished::check_finished(&file, None, MOVE_AWAY, run)
                    .map_err(|error| error.context(format!("can't delete {}", file.display())))?;
            }
        }
        Ok(())
    }

    /// Whether the run has read `path`, which needs no links followed.
    pub fn has_read(&self, path: &Path) -> Result<bool> {
        let place = real_place(path).unwrap_or_else(|| path.into());
        self.ledger.of_this_run.has_read(place.to_string_lossy().into())
    }

    /// Records that this component copies or unpacks `source` to `copy`. To read the copy is to read the source.
    pub fn note_copy(&self, copy: &Path, source: &Path, run: &Run) -> Result<()> {
        let source = source.real_path().unwrap_or_else(|_| source.into());
        IntakeRef::of(run)?.note_copy(copy.to_string_lossy().into(), source.to_string_lossy().into())
    }

    /// Fails if `path` is a failed run's copy of input that has gone, unless `successor` has its bytes too.
    pub fn check_replaces(&self, path: &Path, successor: &Path, run: &Run) -> Result<()> {
        unfinished::check_finished(path, File::open(successor).ok().as_ref(), MOVE_AWAY, run)
    }

    /// Keeps the next run from replacing the copy at `path` if this run fails and the copy's source is gone.
    pub fn protect_copy(&self, path: &Path, run: &Run) -> Result<()> {
        unfinished::lower_flag(path, run)?;
        unfinished::note_output(path, run)?;
        intake::release_copies_on_failure(run)
    }

    /// Those of the files and folders in `named` that may be moved or deleted. A file stays for the next run if it has
    /// changed since the run read it, or if `named` is a listing and the file has arrived since the run
    /// [listed its input](super::note_listing). It fails if a folder holds such a file.
    pub fn without_unread(&self, named: Vec<PathBuf>, is_listing: bool, run: &Run) -> Result<Vec<PathBuf>> {
        let (intake, mut taken) = (IntakeRef::of(run)?, Vec::new());
        'named: for path in named {
            for file in files_at(&path) {
                let Some(cause) = self.why_unread(&file, is_listing, &intake)? else { continue };
                if file != path {
                    return Err(error!("{} {cause}, and would go unread with its folder", file.display())
                        .help("name the files with a glob, which leaves such a file for the next run"));
                }
                tracing::warn!("{} {cause}, so it stays", file.display());
                continue 'named;
            }
            taken.push(path);
        }
        Ok(taken)
    }

    fn why_unread(&self, file: &Path, is_listing: bool, intake: &IntakeRef) -> Result<Option<&'static str>> {
        let Some(place) = real_place(file).filter(|_| file.is_file()) else { return Ok(None) };
        Ok(if self.writer(&place)?.is_some() {
            None
        } else if intake.has_changed(place.to_string_lossy().into())? {
            Some("has changed since the run read it")
        } else if is_listing && intake.is_late(intake::listed_name(file)?)? && !self.has_read(file)? {
            Some("arrived after the run had listed its input")
        } else {
            None
        })
    }

    /// Records that this component has written `path`, so that no other replaces it unasked.
    pub fn note(&self, path: &Path) -> Result<()> {
        let entry =
            LedgerEntry { component: self.component.clone(), is_fetched: true, ..LedgerEntry::default() };
        self.ledger.note_file(path, entry)
    }

    /// Records that this component changes `path` in some other way, which needs no links followed.
    pub fn note_change(&self, path: &Path) -> Result<()> {
        resolve(path).map_or(Ok(()), |real| self.ledger.note_change(&real))
    }
}

/// `path`, or the files below it if it is a folder, less Rowmill's own. No link is followed.
fn files_at(path: &Path) -> Vec<PathBuf> {
    let (mut waiting, mut files) = (vec![path.to_owned()], Vec::new());
    while let Some(path) = waiting.pop() {
        if path.symlink_metadata().is_ok_and(|facts| facts.is_dir()) {
            let entries = path.read_dir().into_iter().flatten().flatten();
            let entries = entries.filter(|entry| !entry.file_name().to_string_lossy().contains(".rowmill-"));
            waiting.extend(entries.map(|entry| entry.path()));
        } else {
            files.push(path);
        }
    }
    files
}

/// `path` with the links to its folder followed.
pub fn real_place(path: &Path) -> Option<PathBuf> {
    Some(Path::new(".").join(path.parent()?).real_path().ok()?.join(path.file_name()?))
}

/// Records that this component is about to move or delete the file `name` on a server.
pub fn note_remote_file_taken(name: &str, run: &Run) -> Result<()> {
    run.note_input_used_up(format!("had moved or deleted {name}"))
}

/// Records that the run reads `path`. Rows that are then written to it may be a new version of its own.
pub(crate) fn note_read(path: &Path, run: &Run) -> Result<()> {
    let real = path.real_path().unwrap_or_else(|_| path.into());
    let (ledger, name) = (FileLedgerRef::of(run)?, real.to_string_lossy().into_owned());
    if let Some(origin) = IntakeRef::of(run)?.note_read(name.clone())?
        && ledger.entry(origin.clone())?.is_none()
    {
        ledger.note_read(origin)?;
    }
    ledger.note_read(name)
}

/// Records that the run has looked for `path` in vain. A rerun may take another way once the file is there.
pub fn note_missing(path: &Path, run: &Run) -> Result<()> {
    let Ok(real) = resolve(path) else { return Ok(()) };
    let (ledger, name) = (FileLedgerRef::of(run)?, real.to_string_lossy().into_owned());
    if ledger.entry(name.clone())?.is_none() { ledger.note_read(name) } else { Ok(()) }
}

/// Who may add to a file that this run has written, when `append` is not set.
#[derive(Clone)]
pub(super) enum Sharing {
    /// Nobody, with this advice.
    Never(&'static str),
    /// Only the component that wrote it.
    Alone,
    /// Any component whose rows have this hash.
    Rows(u64),
    /// Any component that writes this format.
    Sections(&'static str),
}

impl Destination {
    /// Says what the rows look like: the names of the columns, and whatever decides their spelling. Another
    /// component of the run adds to the file only if it has said the same, and has the same framing.
    pub fn holding(self, rows: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        rows.hash(&mut hasher);
        Self { sharing: Sharing::Rows(hasher.finish()), ..self }
    }

    /// For a `format` in which each component of the run has a section of its own, as the sheets of a workbook.
    pub fn in_sections(self, format: &'static str) -> Self {
        Self { sharing: Sharing::Sections(format), ..self }
    }

    /// For a file that can't be added to. Writing one that this run has written fails with `help`, unless
    /// `append` is false.
    pub fn written_once(self, help: &'static str) -> Self {
        Self { sharing: Sharing::Never(help), ..self }
    }

    /// For a file that is replaced each time, by a component with no `append`. One that holds what a failed run
    /// has taken from its source is protected, as if `append` were not set.
    pub fn downloaded(self) -> Self {
        Self { is_download: true, ..self }
    }

    fn shape(&self) -> Option<u64> {
        let mut hasher = DefaultHasher::new();
        match self.sharing {
            Sharing::Never(_) | Sharing::Alone => return None,
            Sharing::Rows(rows) => rows.hash(&mut hasher),
            Sharing::Sections(format) => format.hash(&mut hasher),
        }
        self.framing.hash_format(&mut hasher);
        Some(hasher.finish())
    }

    /// What the ledger says of the file once this has been committed.
    pub(super) fn entry(&self) -> LedgerEntry {
        LedgerEntry {
            component: self.component.to_string(),
            shape: self.shape(),
            is_fetched: self.is_download,
            ..LedgerEntry::default()
        }
    }

    /// Whether the rows that were last committed are known to look as these do.
    pub(super) fn has_shape_of(&self, earlier: &LedgerEntry) -> bool {
        earlier.shape == self.shape() && (earlier.shape.is_some() || *earlier.component == *self.component)
    }

    /// Whether the rows go after those of a file that exists. It fails if they may not replace them either.
    pub(super) fn adds(&self, earlier: Option<&LedgerEntry>) -> Result<bool> {
        match (self.append, earlier) {
            (Some(true), _) => Ok(true),
            (None, Some(earlier)) => self.check_follows(earlier).map(|()| true),
            (_, None) if !self.may_replace => {
                Err(error!("it exists already")
                    .help("write to another file, or set `replace = true` to lose it"))
            }
            (None, None) | (Some(false), _) => Ok(false),
        }
    }

    /// Refuses to lose the rows of a failed run unasked, by replacing them with `successor` or with nothing.
    pub(super) fn check_loses_nothing(
        &self,
        earlier: Option<&LedgerEntry>,
        successor: Option<&File>,
        run: &Run,
    ) -> Result<()> {
        let help = match (self.append, earlier) {
            (_, None) if self.is_download => MOVE_AWAY,
            (None, None) if matches!(self.sharing, Sharing::Never(_)) => {
                "move it away, or write to another file"
            }
            (None, None) => {
                "move it away, or set `append`: true adds the remaining rows to it, and false loses those it holds"
            }
            _ => return Ok(()),
        };
        unfinished::check_finished(&self.real_place()?, successor, help, run)
    }

    /// Refuses to add unasked to a file that has taken the place of this run's, whose rows are then gone.
    pub(super) fn check_not_replaced(&self, earlier: Option<&LedgerEntry>, now: Stamp) -> Result<()> {
        let left = earlier.and_then(|earlier| earlier.stamp);
        if self.append.is_none() && left.is_some_and(|left| left.is_of_another_file(now)) {
            return Err(error!("another run or program has replaced it since this run wrote to it").help(
                "give each run a file of its own, or set `append = true` to add to whatever is there",
            ));
        }
        Ok(())
    }

    fn check_follows(&self, earlier: &LedgerEntry) -> Result<()> {
        let writer = &earlier.component;
        match self.sharing {
            Sharing::Never(help) => {
                Err(error!("{writer} has written it before in this run, and it can't be added to").help(help))
            }
            _ if **writer != *self.component && !self.has_shape_of(earlier) => Err(error!(
                "{writer} has written it in this run, and not with these columns in this format"
            )
            .help(
                "write to another file, or set `append`: true keeps what it holds, and false replaces that",
            )),
            Sharing::Rows(_) | Sharing::Alone if earlier.was_read => {
                Err(error!("{writer} has written it in this run, and it has been read since")
                    .help("set `append`: true adds these rows to it, and false makes them its new version"))
            }
            _ => Ok(()),
        }
    }

    /// For a writer that got no rows: whether an earlier run's file at `path` stays, because nothing is new.
    /// It can't stay where a later subjob would take its rows for this run's.
    pub(super) fn leaves_old(&self, path: &Path, context: &Context) -> Result<bool> {
        let is_of_last_run = self.append.is_none()
            && context.run.has_no_new_rows()?
            && path.exists()
            && context.ledger.entry_of(path)?.is_none();
        if !is_of_last_run {
            return Ok(false);
        }
        let leaves = !context.run.may_take_files_later()?;
        let fate = if leaves { "left as it was" } else { "emptied, as a later subjob may take it" };
        tracing::info!("there are no new rows, so {} is {fate}", self.path.display());
        Ok(leaves)
    }

    /// As [`Destination::real_path`], where a folder of parts may stand too.
    pub(super) fn real_place(&self) -> Result<PathBuf> {
        self.path.real_path().or_else(|_| resolve(&self.path))
    }

    /// For the run's first commit to the file. An unfinished run's rows are gone then, unless they are added to.
    pub(super) fn note_first_commit(&self, run: &Run) -> Result<()> {
        let place = self.real_place()?;
        match self.append {
            Some(true) => unfinished::note_output(&place, run),
            _ => unfinished::lower_flag(&place, run),
        }
    }

    /// Tells of committed rows, which a second attempt would add to and the next run may replace.
    pub(super) fn note_lasting(&self, run: &Run) -> Result<()> {
        if self.append != Some(false) || self.is_download {
            unfinished::note_output(&self.real_place()?, run)?;
        }
        match self.append {
            Some(false) => run.note_replaceable(format!("its rows in {}", self.path.display())),
            _ if matches!(self.sharing, Sharing::Never(_)) => {
                run.note_lasting(format!("{} is written", self.path.display()))
            }
            _ => run.note_lasting(format!("rows are committed to {}", self.path.display())),
        }
    }
}
