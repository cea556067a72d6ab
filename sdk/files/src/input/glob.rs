//! The files that a glob matches.
//!
//! The `glob` crate matches the names, but its own walk can't take a name that is not UTF-8.

use std::{
    fs, io,
    path::{Component, Path, PathBuf},
};

use glob::{MatchOptions, Pattern};
use rowmill_sdk::{Context, RealPath, Result};

/// How a glob matches local files. As in a shell, a wildcard passes over hidden files, which include outputs that
/// are still being written. On Windows it ignores letter case.
pub const GLOB_OPTIONS: MatchOptions = MatchOptions {
    case_sensitive: !rowmill_sdk_os::IGNORES_CASE,
    require_literal_separator: false,
    require_literal_leading_dot: true,
};

/// In name order.
pub(super) fn matches(glob: &str) -> Result<Vec<PathBuf>> {
    let mut found = vec![PathBuf::new()];
    for part in Path::new(glob).components() {
        let text = part.as_os_str().to_string_lossy();
        if !matches!(part, Component::Normal(_)) || !text.contains(['*', '?', '[']) {
            found.iter_mut().for_each(|path| path.push(part));
            continue;
        }
        let pattern = Pattern::new(&text).context(|| format!("{glob} is not a glob"))?;
        let is_match = |path: &PathBuf| {
            pattern.matches_with(&path.file_name().unwrap_or_default().to_string_lossy(), GLOB_OPTIONS)
        };
        for folder in std::mem::take(&mut found) {
            if text == "**" {
                add_folders(folder, &mut found)?;
            } else {
                found.extend(entries(&folder)?.into_iter().filter(is_match));
            }
        }
    }
    found.retain(|path| path.symlink_metadata().is_ok() && !path.is_dir());
    found.sort();
    found.dedup();
    Ok(found)
}

/// Whether a path names the file that Excel keeps beside a workbook that is open.
pub(super) fn is_lock_file(path: impl AsRef<Path>) -> bool {
    path.as_ref().file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"~$"))
}

/// Adds `folder` and those under it, but for hidden ones and links that lead back up.
fn add_folders(folder: PathBuf, found: &mut Vec<PathBuf>) -> Result<()> {
    for entry in entries(&folder)? {
        let is_hidden = entry.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".");
        if !is_hidden && entry.is_dir() && !leads_back(&entry)? {
            add_folders(entry, found)?;
        }
    }
    found.push(folder);
    Ok(())
}

fn leads_back(folder: &Path) -> Result<bool> {
    if !folder.is_symlink() {
        return Ok(false);
    }
    let target = folder.real_path()?;
    let is_target = |above: &Path| Path::new(".").join(above).real_path().is_ok_and(|real| real == target);
    Ok(folder.ancestors().skip(1).any(is_target))
}

/// What a folder holds, which is nothing if there is no such folder.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = fs::read_dir(Path::new(".").join(folder))
        .and_then(|entries| entries.map(|entry| Ok(folder.join(entry?.file_name()))).collect());
    match listed {
        // Systems differ in how they say that it is a file.
        Err(error)
            if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
                || folder.is_file() =>
        {
            Ok(Vec::new())
        }
        listed => listed.context(|| format!("can't read {}", folder.display())),
    }
}
