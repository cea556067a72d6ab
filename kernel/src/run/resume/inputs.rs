//! Which input files have arrived or changed since the work that a resumed run skips has read them.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use glob::Pattern;
use rowmill_sdk::{Error, FilePath, RealPath, error};
use serde::{Deserialize, Serialize};

use crate::{plan::FILE_NAMES, run::state::real_path};

/// A file, a folder or a glob that a subjob has read.
#[derive(Clone, Serialize, Deserialize)]
pub struct Input {
    pub path: String,
    is_glob: bool,
    /// When the subjob began, since 1970. A file's own time tells the rest, so a run lists and stamps nothing.
    at: Duration,
}

impl Input {
    pub fn new(file: &FilePath) -> Self {
        let at = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let path = file.glob.clone().unwrap_or_else(|| file.to_string_lossy().into());
        Self { path, is_glob: file.glob.is_some(), at }
    }
}

/// The inputs of skipped work, each with the time of its earliest reading.
#[derive(Default)]
pub struct SkippedInputs {
    paths: BTreeMap<PathBuf, Duration>,
    globs: BTreeMap<Pattern, Duration>,
}

impl SkippedInputs {
    pub fn add(&mut self, input: &Input) {
        let earliest = match Pattern::new(&input.path).ok().filter(|_| input.is_glob) {
            Some(_) => {
                let Some(glob) = real_glob(&input.path) else { return };
                self.globs.entry(glob).or_insert(input.at)
            }
            None => self.paths.entry(real(input.path.as_ref())).or_insert(input.at),
        };
        *earliest = input.at.min(*earliest);
    }

    /// Whether the real `file` is newer than its reading, or than the listing that would have found it.
    pub fn is_unread(&self, file: &Path) -> bool {
        let listed = || {
            let globs = self
                .globs
                .iter()
                .filter(|(glob, _)| glob.matches_path_with(file, FILE_NAMES))
                .map(|(_, at)| at);
            globs.chain(file.ancestors().filter_map(|folder| self.paths.get(folder))).min()
        };
        let read = self.paths.get(file).or_else(listed);
        read.is_some_and(|read| changed_at(file).is_some_and(|changed| changed > *read))
    }

    /// The real files that `named` stands for, and that are unread.
    pub fn unread_in(&self, named: &FilePath) -> Vec<PathBuf> {
        let matches =
            named.glob.iter().filter_map(|glob| glob::glob_with(glob, FILE_NAMES).ok()).flatten().flatten();
        let mut waiting: Vec<_> = matches.chain([named.path.clone()]).map(|path| real(&path)).collect();
        let mut unread = Vec::new();
        while let Some(path) = waiting.pop() {
            if !fs::symlink_metadata(&path).is_ok_and(|metadata| metadata.is_dir()) {
                unread.extend(self.is_unread(&path).then_some(path));
            } else if self.may_cover(&path) {
                waiting.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()));
            }
        }
        unread
    }

    /// A loop that moves each file to an archive must not list the archive each time.
    fn may_cover(&self, folder: &Path) -> bool {
        let overlaps = |other: &Path| other.starts_with(folder) || folder.starts_with(other);
        folder.ancestors().any(|outer| self.paths.contains_key(outer))
            || self.paths.range(folder.to_owned()..).next().is_some_and(|(path, _)| overlaps(path))
            || self.globs.keys().any(|glob| overlaps(&crate::plan::fixed_part(glob.as_str())))
    }
}

pub fn unread(file: &Path, danger: &str) -> Error {
    error!("{} has arrived or changed since the failed run read its input, and {danger}", file.display()).help(
        "move it away, resume, and put it back for the next run, less any rows that the failed run has loaded",
    )
}

/// `path` with the links to its folder followed, and to itself if it is a folder.
pub fn real(path: &Path) -> PathBuf {
    let path = Path::new(".").join(path);
    path.real_path().ok().filter(|real| real.is_dir()).unwrap_or_else(|| real_path(&path))
}

fn real_glob(glob: &str) -> Option<Pattern> {
    let parts: Vec<_> = Path::new(glob).components().collect();
    let fixed = parts.iter().take_while(|part| !part.as_os_str().to_string_lossy().contains(['*', '?', '[']));
    let count = fixed.count();
    let folder = Pattern::escape(real(&PathBuf::from_iter(&parts[..count])).to_str()?);
    Pattern::new(Path::new(&folder).join(PathBuf::from_iter(&parts[count..])).to_str()?).ok()
}

/// A file that is moved in keeps the time at which it was written, so that time alone would not do.
pub fn changed_at(file: &Path) -> Option<Duration> {
    rowmill_sdk_os::changed_at(file).ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()
}
