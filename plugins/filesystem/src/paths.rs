//! The files and folders that a setting names.

use std::{
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use rowmill_sdk::{ErrorKind, Probe, prelude::*};
use rowmill_sdk_files::{
    InputFile, InputFiles, Missing, WrittenFiles, files_resource, note_listing, recover_named,
};

/// For `check --connect`, tests that the file, folder or glob in `setting` is there.
pub fn probe_source(plan: &Plan, setting: &str, file: &FilePath, missing: Missing) {
    let Some(probe) = plan.probe() else { return };
    let needs = [files_resource(file), Probe::file(&file.join("*"))];
    probe.test(&format!("its `{setting}`"), &[setting], &needs, |_| {
        match named(file, missing).map_err(|error| error.at([setting]))?.is_empty() {
            true => Err(error!("there is no {}, which `missing = \"skip\"` lets pass", file.display())
                .of_kind(ErrorKind::NeedsData)),
            false => Ok(()),
        }
    });
}

/// What `file` names, or else what it matches as a glob, in name order.
pub fn named(file: &FilePath, missing: Missing) -> Result<Vec<PathBuf>> {
    let found = match (file.symlink_metadata(), &file.glob) {
        (Ok(_), _) => vec![file.path.clone()],
        (_, Some(glob)) => {
            glob::glob_with(glob, rowmill_sdk_files::GLOB_OPTIONS)?.collect::<Result<_, _>>()?
        }
        (Err(error), None)
            if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) =>
        {
            Vec::new()
        }
        (Err(error), None) => return Err(error).context(|| file.display()),
    };
    if found.is_empty() && missing == Missing::Fail {
        let problem = if file.glob.is_some() { "nothing matches" } else { "there is no file" };
        return Err(
            error!("{problem} {}", file.display()).help("check the path, or set `missing = \"skip\"`")
        );
    }
    Ok(found)
}

/// As [`named`], for files that become the run's input.
pub fn named_as_input(file: &FilePath, missing: Missing, run: &Run) -> Result<Vec<PathBuf>> {
    recover_named(file, run)?;
    let found = named(file, missing)?;
    file.glob.iter().try_for_each(|glob| note_listing(std::slice::from_ref(glob), &found, run))?;
    Ok(found)
}

/// As [`named`], for files that are to be moved or deleted.
pub fn named_to_take(file: &FilePath, missing: Missing, run: &Run) -> Result<Vec<PathBuf>> {
    let found = named(file, missing)?;
    // A loop may have the name from a second listing.
    let is_listed = file.glob.is_some() || file.is_dir() || run.outermost_loop()?.is_some();
    WrittenFiles::of(run)?.without_unread(found, is_listed, run)
}

/// A file or a folder, and its path in a copy or an archive.
pub struct Entry {
    pub path: PathBuf,
    pub inner: PathBuf,
    pub is_folder: bool,
}

/// `root` under the name `inner`, then all that it holds, in name order. Links are followed, and
/// the hidden files and folders of commits that are under way are left out.
pub fn tree(root: &Path, inner: &Path) -> impl Iterator<Item = Result<Entry>> {
    let is_staging = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() > 0 && name.starts_with('.') && name.contains(".rowmill-")
    };
    let entries = walkdir::WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    entries.filter_entry(move |entry| !is_staging(entry)).map(move |entry| {
        let entry = entry?;
        let is_folder = entry.file_type().is_dir();
        // Reading a pipe or a device might never end.
        if !is_folder && !entry.file_type().is_file() {
            bail!("{} is neither a file nor a folder", entry.path().display());
        }
        let inner = inner.iter().chain(entry.path().strip_prefix(root)?).collect();
        Ok(Entry { path: entry.into_path(), inner, is_folder })
    })
}

/// A path as variables hold it: absolute, and with forward slashes.
pub fn text(path: &Path) -> String {
    let absolute = std::path::absolute(path);
    absolute.as_deref().unwrap_or(path).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

pub fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn folder(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

/// Refuses a setting that should be part of a file's name, and could lead to another folder.
pub fn check_name(name: &str, setting: &str) -> Result<()> {
    if name.contains(['/', '\\']) || name == ".." {
        return Err(error!("{name:?} is a path, and `{setting}` takes only a name").at([setting]));
    }
    Ok(())
}

/// The bytes of a file or a pipe as they are stored. A wait for them ends when the job is told to stop.
pub fn open<'a>(path: &Path, run: &'a Run) -> Result<Stoppable<'a, InputFile>> {
    let file = InputFiles::find_any(&FilePath::new(path), run)?.unpacking(false).next();
    Ok(Stoppable(file.ok_or_else(|| error!("can't read {}: there is no such file", path.display()))??, run))
}

/// A reader or a writer that notices when the job is told to stop, however large the file.
pub struct Stoppable<'a, R>(pub R, pub &'a Run);

impl<T> Stoppable<'_, T> {
    fn check(&self) -> io::Result<()> {
        self.1.check_stopped().map_err(|error| io::Error::other(error.to_string()))
    }
}

impl<W: Write> Write for Stoppable<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.check()?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl<R: Read> Read for Stoppable<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.check()?;
        self.0.read(buffer)
    }
}
