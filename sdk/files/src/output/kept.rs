//! Input files that the job has moved or deleted while a failure would still lose their rows.
//!
//! Each stays beside its place under a hidden name. Its folder has a marker, which the run holds a shared lock on.
//! So a later run can tell at one look that a killed run has left files there.

use std::{
    collections::{HashMap, hash_map::Entry},
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use glob::{MatchOptions, Pattern};
use rowmill_sdk::{Context, FilePath, Result, Run, error};
use rowmill_sdk_os::{path_key, try_lock};

use super::{
    target::{beside, open_to_lock},
    unfinished::starts_with,
};

const MARKER: &str = ".rowmill-keeping";

/// A warning names at most so many files.
const NAMED: usize = 5;

/// Where the rows of a file are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reason {
    /// In a transaction, so the file can go back if that is rolled back.
    Uncommitted,
    /// In a store. Those may have been only a summary of rows that were loaded, so the user must say what to do.
    InMemory,
}

impl Reason {
    fn role(self) -> &'static str {
        match self {
            Self::Uncommitted => "uncommitted-",
            Self::InMemory => "kept-",
        }
    }
}

struct Kept {
    place: PathBuf,
    hidden: PathBuf,
    reason: Reason,
}

impl Kept {
    /// The file that has the name `hidden`, if it is one of these.
    fn named(hidden: PathBuf) -> Option<Self> {
        let (name, role) = hidden.file_name()?.to_str()?.strip_prefix('.')?.rsplit_once(".rowmill-")?;
        let reason = [Reason::Uncommitted, Reason::InMemory]
            .into_iter()
            .find(|reason| role.starts_with(reason.role()))?;
        let place = hidden.with_file_name(name);
        // A long name has been cut, so only the user can put it back.
        let reason = if beside(&place, role) == hidden { reason } else { Reason::InMemory };
        Some(Self { place, hidden, reason })
    }

    /// Makes it a file of its own. `mv` refuses to move a file onto another link to it, as the one that was archived is.
    fn separate(&self) -> io::Result<()> {
        let facts = self.hidden.symlink_metadata()?;
        #[cfg(unix)]
        let is_linked = std::os::unix::fs::MetadataExt::nlink(&facts) > 1;
        #[cfg(not(unix))]
        let is_linked = true;
        if !(facts.is_file() && is_linked) {
            return Ok(());
        }
        let copy = beside(&self.place, "copying");
        let replace = || {
            let mut file = File::create(&copy)?;
            file.set_permissions(facts.permissions())?;
            io::copy(&mut File::open(&self.hidden)?, &mut file)?;
            file.set_modified(facts.modified()?)?;
            file.sync_all()?;
            fs::rename(&copy, &self.hidden)
        };
        replace().inspect_err(|_| _ = fs::remove_file(&copy))
    }

    /// Readies it to be loaded again, and gives whether it has got its name back.
    fn put_back(&self) -> bool {
        // On a full disk, the link still has the rows.
        let _ = self.separate();
        self.reason == Reason::Uncommitted
            && self.place.symlink_metadata().is_err()
            && fs::rename(&self.hidden, &self.place).is_ok()
    }

    /// Deletes it if its place has its rows anyway, and gives whether it did.
    fn discard_if_spare(&self) -> bool {
        let has_come_again = || starts_with(&File::open(&self.place)?, &File::open(&self.hidden)?);
        has_come_again().unwrap_or(false) && fs::remove_file(&self.hidden).is_ok()
    }
}

/// Those of one holder of rows.
#[derive(Default)]
pub(super) struct KeptFiles {
    files: Vec<Kept>,
    markers: HashMap<PathBuf, File>,
}

impl KeptFiles {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// Keeps what is at `place`, which can then be deleted as if nothing had happened.
    pub fn keep(&mut self, place: &Path, reason: Reason) -> Result<()> {
        let mut keep = || -> io::Result<()> {
            // A program may have taken it already.
            let Ok(facts) = place.symlink_metadata() else { return Ok(()) };
            if let Entry::Vacant(marker) = self.markers.entry(place.with_file_name(MARKER)) {
                let file = open_to_lock(marker.key())?;
                marker.insert(file).lock_shared()?;
            }
            let names =
                (self.files.len()..).map(|number| beside(place, &format!("{}{number}", reason.role())));
            let hidden = names.into_iter().find(|name| name.symlink_metadata().is_err()).unwrap_or_default();
            if facts.is_dir() {
                fs::rename(place, &hidden)?;
                fs::create_dir(place)?;
            } else {
                // Some drives have no links.
                fs::hard_link(place, &hidden).or_else(|_| fs::copy(place, &hidden).map(drop))?;
            }
            self.files.push(Kept { place: place.into(), hidden, reason });
            Ok(())
        };
        keep().context(|| format!("can't keep {} until its rows are safe", place.display()))
    }

    /// Comes when their rows are safe.
    pub fn discard(self) {
        for Kept { hidden, .. } in &self.files {
            // The job may have deleted the folder since.
            let _ = fs::remove_file(hidden).or_else(|_| fs::remove_dir_all(hidden));
        }
        self.markers.into_iter().for_each(|(path, marker)| remove_marker(&path, marker));
    }

    /// Comes when their rows are lost.
    pub fn save(self) {
        // A folder has gone after its files.
        let (returned, aside): (Vec<_>, Vec<_>) =
            self.files.iter().rev().filter(|file| !file.discard_if_spare()).partition(|file| file.put_back());
        warn(returned.iter().rev().map(|file| &file.place), "were rolled back, so they are put back");
        let cause = match aside.first().map(|file| file.reason) {
            Some(Reason::InMemory) => "were held in memory when the run failed",
            _ => "were rolled back",
        };
        warn(
            aside.iter().rev().map(|file| &file.hidden),
            &format!("{cause}, so they are kept under these names"),
        );
        if aside.is_empty() {
            self.markers.into_iter().for_each(|(path, marker)| remove_marker(&path, marker));
        }
    }
}

/// Leaves the marker if the folder has other files that are kept, as another run's may be.
fn remove_marker(path: &Path, marker: File) {
    if marker.unlock().is_ok() && try_lock(&marker).unwrap_or(false) && kept_beside(path).is_empty() {
        drop(marker);
        let _ = fs::remove_file(path);
    }
}

fn kept_beside(marker: &Path) -> Vec<Kept> {
    let entries = marker.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    entries.filter_map(|entry| Kept::named(entry.path())).collect()
}

fn warn<'a>(files: impl ExactSizeIterator<Item = &'a PathBuf>, fate: &str) {
    let count = files.len();
    let mut names: Vec<_> = files.take(NAMED).map(|path| path.display().to_string()).collect();
    names.extend((count > NAMED).then(|| format!("and {} more", count - NAMED)));
    if !names.is_empty() {
        tracing::warn!("the rows of files that were moved or deleted {fate}: {}", names.join(", "));
    }
}

/// Comes before `folder` is searched for input. Puts back what an earlier run took away without committing its rows:
/// the folder itself, or a file in it whose name `is_wanted`. It fails if only the user can tell whether to.
pub fn recover_input(folder: &Path, is_wanted: impl Fn(&str) -> bool, run: &Run) -> Result<()> {
    let folder = std::path::absolute(Path::new(".").join(folder))?;
    let key = |path: &Path| PathBuf::from(path_key(&path.to_string_lossy()));
    let outermost_first = Vec::from_iter(folder.ancestors()).into_iter().rev();
    for marker_path in outermost_first.map(|outer| outer.join(MARKER)) {
        let Ok(marker) = File::open(&marker_path) else { continue };
        if run.job()?.rehearsal || !try_lock(&marker)? {
            continue;
        }
        let is_input = |file: &Kept| {
            let name = file.place.file_name().unwrap_or_default().to_string_lossy();
            key(&folder).starts_with(key(&file.place))
                || (file.place.parent() == Some(&folder) && (file.hidden.is_dir() || is_wanted(&name)))
        };
        let (returned, aside): (Vec<_>, Vec<_>) = kept_beside(&marker_path)
            .into_iter()
            .filter(|file| is_input(file) && !file.discard_if_spare())
            .partition(Kept::put_back);
        warn(
            returned.iter().map(|file| &file.place),
            "were not committed by an earlier run, so they are put back",
        );
        if let Some(Kept { place, hidden, .. }) = aside.first() {
            return Err(error!(
                "a run that failed took {} away before its rows were safe, and has kept it as {}",
                place.display(),
                hidden.display()
            )
            .help("give each such file its name back to load it again, or delete it if its rows have been loaded"));
        }
        remove_marker(&marker_path, marker);
    }
    Ok(())
}

/// As [`recover_input`], for a file or a glob.
pub fn recover_named(file: &FilePath, run: &Run) -> Result<()> {
    let (Some(folder), Some(name)) = (file.parent(), file.file_name()) else { return Ok(()) };
    let glob = file.glob.as_ref().map(Path::new);
    let mask = glob.and_then(|glob| Pattern::new(glob.file_name()?.to_str()?).ok());
    let name = path_key(&name.to_string_lossy());
    let options = MatchOptions { require_literal_leading_dot: false, ..crate::GLOB_OPTIONS };
    let is_wanted = |found: &str| {
        name == path_key(found) || mask.as_ref().is_some_and(|mask| mask.matches_with(found, options))
    };
    recover_input(folder, is_wanted, run)?;
    let folders = glob
        .filter(|_| !folder.is_dir())
        .and_then(|glob| glob::glob_with(glob.parent()?.to_str()?, options).ok());
    folders.into_iter().flatten().flatten().try_for_each(|folder| recover_input(&folder, is_wanted, run))
}
