//! Comparing two folders, file by file.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
};

use rowmill_sdk::prelude::*;

use super::Options;
use crate::{command, words};

/// Prints what differs, and says whether nothing does.
pub fn compare(old: &Path, new: &Path, options: &Options) -> Result<bool> {
    let mut files = [BTreeSet::new(), BTreeSet::new()];
    for (folder, files) in [old, new].into_iter().zip(&mut files) {
        list(folder, Path::new(""), &[], files).context(|| format!("can't read {}", folder.display()))?;
    }
    let (mut equal, mut different) = (0, 0);
    for name in files[0].union(&files[1]) {
        let difference = match files.each_ref().map(|files| files.contains(name)) {
            [true, true] => compare_files(&old.join(name), &new.join(name), options)?,
            [is_old, _] => Some(format!("only in {}\n", if is_old { old } else { new }.display())),
        };
        match difference {
            Some(text) => {
                different += 1;
                command::print(&format!("== {}\n{text}\n", words::visible(&name.to_string_lossy())))?;
            }
            None => equal += 1,
        }
    }
    let (old, new) = (old.display(), new.display());
    command::print(&match different {
        0 => format!("{old} and {new} have the same rows in {}\n", words::counted(equal, "file")),
        _ => format!(
            "{old} and {new} differ in {} of {}\n",
            words::grouped(different),
            words::counted(equal + different, "file")
        ),
    })?;
    Ok(different == 0)
}

/// How two files differ, if they do.
fn compare_files(old: &Path, new: &Path, options: &Options) -> Result<Option<String>> {
    if have_same_bytes(old, new)
        .context(|| format!("can't compare {} with {}", old.display(), new.display()))?
    {
        return Ok(None);
    }
    match super::compare(&old.to_string_lossy(), &new.to_string_lossy(), options, false) {
        Ok(verdict) if verdict.are_same => {
            // The bytes differ, so what was left out of the comparison must not go unsaid.
            verdict
                .notes
                .iter()
                .try_for_each(|note| command::print(&format!("note: {}\n", words::visible(note))))?;
            Ok(None)
        }
        Ok(verdict) => Ok(Some(verdict.text)),
        Err(error) => Ok(Some(format!("the bytes differ, and can't be read as rows: {error}\n"))),
    }
}

/// Links are followed, unless they lead back to one of the folders `above`.
fn list(root: &Path, folder: &Path, above: &[PathBuf], files: &mut BTreeSet<PathBuf>) -> io::Result<()> {
    let real = root.join(folder).real_path()?;
    if above.contains(&real) {
        return Ok(());
    }
    let above = [above, &[real]].concat();
    for entry in fs::read_dir(root.join(folder))? {
        let entry = entry?;
        let name = folder.join(entry.file_name());
        if entry.path().is_dir() {
            list(root, &name, &above, files)?;
        } else if entry.path().is_file() || !entry.path().exists() {
            // A broken link is listed too, and then can't be compared.
            files.insert(name);
        }
    }
    Ok(())
}

pub fn have_same_bytes(old: &Path, new: &Path) -> io::Result<bool> {
    if old.metadata()?.len() != new.metadata()?.len() {
        return Ok(false);
    }
    let (mut old, mut new) = (BufReader::new(File::open(old)?), BufReader::new(File::open(new)?));
    loop {
        let (one, other) = (old.fill_buf()?, new.fill_buf()?);
        let length = one.len().min(other.len());
        if length == 0 || one[..length] != other[..length] {
            return Ok(one.is_empty() && other.is_empty());
        }
        old.consume(length);
        new.consume(length);
    }
}
