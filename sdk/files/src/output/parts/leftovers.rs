//! The parts that an earlier, longer run has left, which a reader of all the parts would take for this run's.
//!
//! A name proves nothing, since `sales2024.csv` need not be a part of `sales.csv`. So each part is marked with
//! an extended attribute, and only a file that still fits its mark is deleted.

use std::{
    collections::{BTreeSet, HashMap},
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::Mutex,
};

use rowmill_sdk::{Lifetime, RealPath, Result, error};

use super::{around_number, numbered};
use crate::output::{Destination, pack_key, transaction::Context};

/// The names in each folder when the run first wrote parts there. A loop would otherwise list it for each item.
type Listings = Mutex<HashMap<PathBuf, BTreeSet<String>>>;

/// The parts of `whole` from the number `next` on. It fails if a file that may not be one comes next.
pub(super) fn find(whole: &Destination, next: usize, context: &Context) -> Result<Vec<PathBuf>> {
    let path = |number| numbered(&whole.path, number);
    let end = (next..).find(|&number| !path(number).is_file()).unwrap_or(next);
    let further = listed_numbers(&whole.path, context)?.into_iter().filter(|&number| number > end);
    let mut leftovers = Vec::new();
    for number in (next..end).chain(further) {
        let part = path(number);
        if is_marked(&part, &whole.path) && whole.may_replace {
            context.claim(&part.real_path()?)?;
            leftovers.push(part);
        } else if number < end {
            return Err(error!("{} would pass for one of its parts", part.display()).help(
                "move it away or write to another name; if it is a part from an earlier run, delete it",
            ));
        }
    }
    Ok(leftovers)
}

/// The numbers of the files beside `whole` that are named as its parts are.
fn listed_numbers(whole: &Path, context: &Context) -> Result<BTreeSet<usize>> {
    let listings = context.run.shared::<Listings>(Lifetime::RootJob, &pack_key("the folders of parts"))?;
    let mut listings = listings.lock()?;
    let folder = std::path::absolute(whole)?.with_file_name("");
    let names = listings.entry(folder).or_insert_with_key(|folder| {
        // A folder may let files be written and not listed.
        let entries = folder.read_dir().into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
    });
    let (stem, extensions) = around_number(whole);
    // `:` is the character after `9`.
    let with_digit = names.range(format!("{stem}0")..format!("{stem}:"));
    Ok(with_digit
        .filter_map(|name| name.strip_prefix(&stem)?.strip_suffix(&extensions)?.parse().ok())
        .collect())
}

/// The mark of `file`, under the name `part`, for as long as nobody changes or renames it.
fn mark_of(file: &File, part: &Path, whole: &Path) -> io::Result<String> {
    let facts = file.metadata()?;
    let changed = facts.modified()?.duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
    let [part, whole] = [part, whole].map(|path| path.file_name().unwrap_or_default().display());
    Ok(format!("{part} of {whole}, {} bytes at {}", facts.len(), changed.as_nanos()))
}

/// Marks `file`, which will be `part`. Where a drive keeps no marks, a shorter run is refused instead.
pub(super) fn mark(file: &File, part: &Path, whole: &Path) -> io::Result<()> {
    attribute::set(file, &mark_of(file, part, whole)?);
    Ok(())
}

fn is_marked(part: &Path, whole: &Path) -> bool {
    let fits = |file: File| mark_of(&file, part, whole).is_ok_and(|mark| attribute::is(&file, &mark));
    part.is_file() && File::open(part).is_ok_and(fits)
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
mod attribute {
    use std::fs::File;

    use rustix::fs::{XattrFlags, fgetxattr, fsetxattr};

    const NAME: &str = "user.rowmill.part";

    pub fn set(file: &File, mark: &str) {
        let _ = fsetxattr(file, NAME, mark.as_bytes(), XattrFlags::empty());
    }

    pub fn is(file: &File, mark: &str) -> bool {
        let mut found = vec![0; mark.len()];
        fgetxattr(file, NAME, &mut found[..]).is_ok() && found == mark.as_bytes()
    }
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
mod attribute {
    use std::fs::File;

    pub fn set(_: &File, _: &str) {}

    pub fn is(_: &File, _: &str) -> bool {
        false
    }
}
