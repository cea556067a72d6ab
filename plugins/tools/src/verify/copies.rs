//! The files of the sandbox: a tree that mirrors the real one, filled as the job comes to change it.
//!
//! It holds no links, so nothing that is written in it can reach a real file.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs, io,
    path::{Component, MAIN_SEPARATOR_STR, Path, PathBuf, Prefix},
};

use rowmill_sdk::prelude::*;

use super::watch::{Depth, Stamp, files_under};

/// Paths that name no file which could be changed.
const STREAMS: [&str; 5] = ["-", "/dev/stdout", "/dev/stderr", "/dev/stdin", "/dev/null"];

pub struct Copies {
    /// The sandbox's whole folder.
    sandbox: PathBuf,
    /// What stands for the root. On Windows it has a folder for each drive, and `UNC` for the shares.
    mirror: PathBuf,
    /// The real files and folders for which only the mirror counts from now on.
    taken: HashSet<PathBuf>,
    /// The real files among them, each with the stamp that its copy started with.
    copied: HashMap<PathBuf, Option<Stamp>>,
    /// The real folders that the job has used.
    pub folders: BTreeMap<PathBuf, Depth>,
}

impl Copies {
    pub fn new(sandbox: &Path) -> Self {
        Self {
            sandbox: sandbox.into(),
            mirror: sandbox.join("files"),
            taken: HashSet::new(),
            copied: HashMap::new(),
            folders: BTreeMap::new(),
        }
    }

    pub fn with_real_paths(&self, text: &str) -> String {
        let mirror = self.mirror.to_string_lossy();
        let mut pieces = text.split(&*mirror);
        let start = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(start, |text, inner| text + &with_drive(inner))
    }

    /// Where the job is to use `file`. A reader gets the real path, unless the job has changed something there.
    pub fn locate(&mut self, file: FilePath, changes: bool) -> Result<FilePath> {
        let is_stream = STREAMS.iter().any(|stream| file.path == Path::new(stream));
        if changes && file.scheme().is_some() {
            bail!("a URL can't be written in the sandbox");
        }
        if is_stream || file.scheme().is_some() || file.as_os_str().is_empty() {
            return Ok(file);
        }
        // Only the folders ahead of the first wildcard can be resolved.
        let is_fixed = |part: &Component| {
            file.glob.is_none() || !part.as_os_str().to_string_lossy().contains(['*', '?', '['])
        };
        let fixed_parts = file.components().take_while(is_fixed).count();
        let after_fixed = |path: &Path| path.components().skip(fixed_parts).collect::<PathBuf>();
        let fixed =
            real_path(&Path::new(".").join(file.components().take(fixed_parts).collect::<PathBuf>()))?;
        let fixed = self.original_of(&fixed).unwrap_or(fixed);
        if fixed.starts_with(&self.sandbox) {
            return Ok(file);
        }
        let folder = if fixed.is_dir() { &fixed } else { fixed.parent().unwrap_or(&fixed) };
        self.folders.entry(folder.into()).or_insert(Depth::Top);
        let copy = self.copy_of(&fixed)?;
        if !changes && !self.is_taken(&fixed) && !copy.exists() {
            return Ok(file);
        }

        let mut located = file.clone();
        let Some(glob) = &file.glob else {
            self.take(&fixed)?;
            located.path = copy;
            return Ok(located);
        };
        let rest = after_fixed(&file);
        if rest.components().any(|part| part == Component::ParentDir) {
            bail!("`verify` can't follow a `..` that comes after a wildcard");
        }
        let glob_in = |folder: &Path| {
            let folder = PathBuf::from(glob::Pattern::escape(&folder.to_string_lossy()));
            folder.join(after_fixed(glob.as_ref())).to_string_lossy().into_owned()
        };
        // A name such as `sales [1].csv` may be a file, and no glob at all.
        self.take(&fixed.join(&rest))?;
        let options =
            glob::MatchOptions { case_sensitive: !rowmill_sdk_os::IGNORES_CASE, ..glob::MatchOptions::new() };
        for found in glob::glob_with(&glob_in(&fixed), options).into_iter().flatten().flatten() {
            self.take(&found)?;
        }
        located.glob = Some(glob_in(&copy));
        located.path = copy.join(rest);
        Ok(located)
    }

    pub fn copy_of(&self, real: &Path) -> Result<PathBuf> {
        let mut copy = self.mirror.clone();
        for part in real.components() {
            match part {
                Component::Prefix(prefix) => match prefix.kind() {
                    Prefix::Disk(letter) => copy.push(char::from(letter).to_string()),
                    Prefix::UNC(server, share) => copy.extend(["UNC".as_ref(), server, share]),
                    _ => bail!("it is on neither a drive nor a share"),
                },
                Component::RootDir => {}
                name => copy.push(name),
            }
        }
        Ok(copy)
    }

    /// The real path that `copy` stands for, if it is in the mirror.
    fn original_of(&self, copy: &Path) -> Option<PathBuf> {
        let rooted = Path::new(MAIN_SEPARATOR_STR).join(copy.strip_prefix(&self.mirror).ok()?);
        Some(rooted.to_str().map_or(rooted.clone(), |rooted| with_drive(rooted).into()))
    }

    pub fn copied_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.copied.keys()
    }

    fn is_taken(&self, real: &Path) -> bool {
        real.ancestors().any(|above| self.taken.contains(above))
    }

    fn take(&mut self, real: &Path) -> Result<()> {
        if self.is_taken(real) || real.starts_with(&self.sandbox) {
            return Ok(());
        }
        // A writer must find the same folders there, and miss the same ones.
        let nearest = real.ancestors().skip(1).find(|above| above.is_dir());
        fs::create_dir_all(self.copy_of(nearest.unwrap_or(real))?)?;
        if real.is_dir() {
            self.folders.insert(real.into(), Depth::All);
        }
        let mut entries = walkdir::WalkDir::new(real).follow_links(true).into_iter();
        while let Some(entry) = entries.next() {
            // What can't be read here, such as a broken link, is not there for the job either.
            let Ok(entry) = entry else { continue };
            let is_folder = entry.file_type().is_dir();
            if self.taken.contains(entry.path()) || entry.path() == self.sandbox {
                if is_folder {
                    entries.skip_current_dir();
                }
            } else if is_folder {
                fs::create_dir_all(self.copy_of(entry.path())?)?;
            } else if entry.file_type().is_file() {
                self.copy_file(entry.path(), entry.depth() > 0)?;
            }
        }
        self.taken.insert(real.into());
        Ok(())
    }

    fn copy_file(&mut self, real: &Path, may_be_unreadable: bool) -> Result<()> {
        let copy = self.copy_of(real)?;
        // A writer has put it beside the path that it was given, as one does with the parts of a split file.
        if copy.exists() {
            self.copied.insert(real.into(), None);
            return Ok(());
        }
        let make_copy = || -> io::Result<()> {
            let mut original = fs::File::open(real)?;
            let facts = original.metadata()?;
            let mut file = fs::File::create_new(&copy)?;
            io::copy(&mut original, &mut file)?;
            file.set_modified(facts.modified()?)?;
            file.set_permissions(facts.permissions())
        };
        match make_copy() {
            Err(error) if may_be_unreadable && error.kind() == io::ErrorKind::PermissionDenied => {
                return Ok(());
            }
            made => made.context(|| format!("can't copy {} into the sandbox", real.display()))?,
        }
        self.copied.insert(real.into(), Stamp::of(&copy));
        Ok(())
    }

    /// Each real path whose copy the job has written, with that copy, or has deleted, with none.
    pub fn changes(&self) -> Result<BTreeMap<PathBuf, Option<PathBuf>>> {
        let mut changes: BTreeMap<_, _> = self.copied.keys().map(|real| (real.clone(), None)).collect();
        for copy in files_under(&self.mirror, Depth::All) {
            let Some(real) = self.original_of(&copy) else { continue };
            if self.copied.get(&real) == Some(&Stamp::of(&copy)) {
                changes.remove(&real);
            } else {
                changes.insert(real, Some(copy));
            }
        }
        changes.retain(|real, _| !is_bookkeeping(real));
        Ok(changes)
    }
}

/// Text that starts with a path in the mirror, with the real path there instead.
fn with_drive(inner: &str) -> String {
    match (inner.strip_prefix(r"\UNC\"), inner.get(1..2).zip(inner.get(2..))) {
        _ if !cfg!(windows) => inner.into(),
        (Some(share), _) => format!(r"\\{share}"),
        (None, Some((letter, rest))) => format!("{letter}:{rest}"),
        (None, None) => inner.into(),
    }
}

/// Whether it is a lock or a journal of Rowmill's, which is no output.
fn is_bookkeeping(path: &Path) -> bool {
    path.iter()
        .map(|name| name.to_string_lossy())
        .any(|name| name.starts_with('.') && name.contains(".rowmill-"))
}

/// An absolute path with no `..`, in which the links to folders are followed. It need not exist.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    let mut real = PathBuf::new();
    for part in std::path::absolute(path)?.components() {
        match part {
            Component::ParentDir => drop(real.pop()),
            part => real.push(part),
        }
        // On Windows a folder also has other spellings, in another case or in eight letters.
        if (real.is_symlink() || cfg!(windows) && real.file_name().is_some()) && real.is_dir() {
            real = real.real_path()?;
        }
    }
    Ok(real)
}
