//! What a path leads to.

use std::{
    fs,
    io::{self, ErrorKind},
    path::{Component, Path, PathBuf},
};

use crate::{Result, bail};

const MAX_LINKS: usize = 40;

pub(super) fn is_standard_output(path: &Path) -> bool {
    ["-", "/dev/stdout"].iter().any(|name| path == Path::new(name))
}

/// Whether it is a device, a pipe or a stream that the process was given, none of which can be replaced.
pub(super) fn is_direct(path: &Path) -> bool {
    ["/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|stream| path.starts_with(stream))
        || path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// The path with every link followed, even where the file or its folders don't exist yet.
pub(super) fn resolve(path: &Path) -> Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        if path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) {
            bail!("it is a folder, and not a file");
        }
        let Ok(linked) = fs::read_link(&path) else {
            let folder = nearest_folder(&path)?;
            let mut real = folder.canonicalize()?;
            for part in path.strip_prefix(folder)?.components() {
                match part {
                    Component::ParentDir => drop(real.pop()),
                    name => real.push(name),
                }
            }
            return Ok(real);
        };
        path.pop();
        path.push(linked);
    }
    bail!("its symbolic links form a loop")
}

/// The innermost of the folders above `path` that exists.
pub(super) fn nearest_folder(path: &Path) -> Result<&Path> {
    match path.ancestors().skip(1).find(|above| above.exists()) {
        Some(folder) if folder.is_dir() => Ok(folder),
        Some(file) => bail!("{} is not a folder", file.display()),
        None => bail!("its drive does not exist"),
    }
}

/// The hidden file beside `path` that serves it in some `role`.
pub(super) fn beside(path: &Path, role: &str) -> PathBuf {
    // A name may be as long as names can be already, so a long one is cut and gains a checksum.
    const KEPT: usize = 200;
    let mut name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    if name.len() > KEPT {
        let sum = name.bytes().fold(0u64, |sum, byte| sum.wrapping_mul(257).wrapping_add(byte.into()));
        name = format!("{}{sum:x}", &name[..name.floor_char_boundary(KEPT)]);
    }
    path.with_file_name(format!(".{name}.rowmill-{role}"))
}

/// The result of an operation on a file, or nothing if there is no such file.
pub(super) fn if_exists<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
