//! Files: `File`, `Path`, `Files`, and streams. A relative path starts at the job's folder.
//!
//! What code writes is there at once, and stays if the job fails. A test or a preview writes nothing.

mod file;
mod input;
mod output;
mod path;
mod whole;

use std::{io, path::PathBuf};

pub use input::{InputStream, Reader};
pub use output::Writer;
pub use path::{File, Path, list_separator};
use rowmill_sdk::{Error, FilePath};
use rowmill_sdk_files::WrittenFiles;
use rowmill_sdk_text::check_native_path;

use crate::{exception::exception, run::Env, table::Function};

pub static TABLES: &[&[Function]] = &[
    file::TABLE,
    input::TABLE,
    output::TABLE,
    path::TABLE,
    whole::TABLE,
    whole::copy_options::TABLE,
    whole::open_options::TABLE,
];

/// Where a path leads. As in Java, the empty one leads nowhere.
fn real_place(path: &str, env: &Env) -> PathBuf {
    if path.is_empty() { PathBuf::new() } else { env.zone().job.folder.join(path) }
}

/// Where a path is read, which in a sandbox may be the job's own copy.
pub fn located(path: &str, env: &Env) -> PathBuf {
    let real = real_place(path, env);
    match &env.zone().job.sandbox {
        Some(sandbox) => sandbox.for_reading(FilePath::new(real)).map(|copy| copy.path).unwrap_or_default(),
        None => real,
    }
}

/// Where a path is changed. In a test or a preview, nothing is.
fn place_to_change(path: &str, env: &Env) -> io::Result<Option<PathBuf>> {
    check_native_path(path).map_err(|error| io::Error::other(error.to_string()))?;
    let real = real_place(path, env);
    let job = &env.zone().job;
    let Some(sandbox) = &job.sandbox else { return Ok((!job.rehearsal).then_some(real)) };
    let copy = sandbox.for_changing(FilePath::new(real));
    copy.map(|copy| Some(copy.path)).map_err(|error| io::Error::other(error.to_string()))
}

/// Makes a change to the file system at `path`, unless the job only rehearses.
fn change(path: &str, env: &Env, make: impl FnOnce(PathBuf) -> io::Result<()>) -> io::Result<()> {
    place_to_change(path, env)?.map_or(Ok(()), make)
}

/// Moves or deletes what is at `path`. A rerun won't find it, so the files that a failed run has written are kept.
fn take_away(path: &str, env: &Env, take: impl FnOnce(PathBuf) -> io::Result<()>) -> io::Result<()> {
    change(path, env, |place| {
        if let (Ok(run), true) = (env.run(), place.exists()) {
            let noted = WrittenFiles::of(run).and_then(|written| written.note_taken(&place, run));
            noted.map_err(|error| io::Error::other(error.to_string()))?;
        }
        take(place)
    })
}

/// As [`take_away`], but leaves a file that holds the only copy of a failed run's rows.
fn delete_with(path: &str, env: &Env, remove: impl FnOnce(PathBuf) -> io::Result<()>) -> io::Result<()> {
    if let (Ok(run), Some(place)) = (env.run(), place_to_change(path, env)?) {
        let checked = WrittenFiles::of(run).and_then(|written| written.check_deletes(&place, run));
        checked.map_err(|error| io::Error::other(error.to_string()))?;
    }
    take_away(path, env, remove)
}

/// What `java.io` throws for a file that it can't open.
fn not_opened(path: &str) -> impl FnOnce(io::Error) -> Error {
    move |cause| exception("FileNotFoundException", format!("can't open {path}: {cause}"))
}

/// What `java.nio` throws.
fn failed(path: &str) -> impl FnOnce(io::Error) -> Error {
    move |cause| {
        let class = match cause.kind() {
            io::ErrorKind::NotFound => "NoSuchFileException",
            io::ErrorKind::AlreadyExists => "FileAlreadyExistsException",
            _ => "IOException",
        };
        exception(class, format!("{path}: {cause}"))
    }
}
