//! Noticing which files change while the old job runs.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
    time::SystemTime,
};

use rowmill_sdk_os as os;
use walkdir::WalkDir;

/// The most files and folders that are watched under a folder which the user has not named.
pub const MAX_WATCHED: usize = 100_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// The folder's own files, and those of subfolders that are new.
    Top,
    All,
}

/// What changes when a file is written.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp {
    length: u64,
    modified: Option<SystemTime>,
    identity: Option<os::Identity>,
    /// When it last changed in any way, which a copy that keeps the time can't hide.
    changed: Option<SystemTime>,
}

impl Stamp {
    /// Nothing if there is no regular file.
    pub fn of(path: &Path) -> Option<Self> {
        let facts = path.metadata().ok().filter(|facts| facts.is_file())?;
        Some(Self {
            length: facts.len(),
            modified: facts.modified().ok(),
            identity: os::identity_at(path).ok(),
            changed: os::changed_at(path).ok(),
        })
    }
}

fn entries(folder: &Path, depth: Depth) -> impl Iterator<Item = walkdir::DirEntry> + use<> {
    let levels = if depth == Depth::All { usize::MAX } else { 1 };
    WalkDir::new(folder).follow_links(true).max_depth(levels).sort_by_file_name().into_iter().flatten()
}

pub fn files_under(folder: &Path, depth: Depth) -> impl Iterator<Item = PathBuf> + use<> {
    entries(folder, depth).filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
}

/// `root` and the folders inside it, apart from hidden ones and links. Nothing if they hold more than
/// [`MAX_WATCHED`] entries, since the working directory may be a whole home folder.
pub fn with_subfolders(root: &Path) -> Option<Vec<PathBuf>> {
    let is_visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut entries = WalkDir::new(root).into_iter().filter_entry(is_visible).flatten();
    let folders = entries.by_ref().take(MAX_WATCHED).filter(|entry| entry.file_type().is_dir());
    let folders: Vec<_> = folders.map(walkdir::DirEntry::into_path).collect();
    entries.next().is_none().then_some(folders)
}

/// The files of some folders, as they were at one time.
pub struct Snapshot {
    roots: BTreeMap<PathBuf, Depth>,
    files: HashMap<PathBuf, Option<Stamp>>,
    folders: HashSet<PathBuf>,
}

impl Snapshot {
    /// `files` are noted even if their folders can't be listed.
    pub fn take(roots: BTreeMap<PathBuf, Depth>, files: impl Iterator<Item = PathBuf>) -> Self {
        let mut files: HashSet<PathBuf> = files.collect();
        let mut folders = HashSet::new();
        for entry in roots.iter().flat_map(|(root, depth)| entries(root, *depth)) {
            if entry.file_type().is_dir() { &mut folders } else { &mut files }.insert(entry.into_path());
        }
        let stamped = files.into_iter().map(|path| {
            let stamp = Stamp::of(&path);
            (path, stamp)
        });
        Self { files: stamped.collect(), roots, folders }
    }

    /// The files that have been written or deleted since, but for those that take this process's own output.
    pub fn changed_files(&self) -> BTreeSet<PathBuf> {
        let mut paths: BTreeSet<PathBuf> = self.files.keys().cloned().collect();
        for entry in self.roots.iter().flat_map(|(root, depth)| entries(root, *depth)) {
            if !entry.file_type().is_dir() {
                paths.insert(entry.into_path());
            } else if !self.folders.contains(entry.path()) {
                paths.extend(files_under(entry.path(), Depth::All));
            }
        }
        let streams: Vec<_> = os::output_streams().iter().flatten().flat_map(os::identity).collect();
        paths.retain(|path| {
            let stamp = Stamp::of(path);
            let is_stream =
                stamp.and_then(|stamp| stamp.identity).is_some_and(|file| streams.contains(&file));
            stamp != self.files.get(path).copied().flatten() && !is_stream
        });
        paths
    }
}
