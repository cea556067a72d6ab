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
pub use path::list_separator;
use rowmill_sdk::Error;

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
fn located(path: &str, env: &Env) -> PathBuf {
    if path.is_empty() { PathBuf::new() } else { env.zone().job.folder.join(path) }
}

/// Makes a change to the file system, unless the job only rehearses.
fn change(env: &Env, make: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    if env.zone().job.rehearsal { Ok(()) } else { make() }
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
