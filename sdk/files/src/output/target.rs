//! What a path leads to.

use std::{
    fs::{self, File, Metadata, TryLockError},
    io::{self, ErrorKind, Seek},
    path::{Component, Path, PathBuf},
    time::SystemTime,
};

use rowmill_sdk::{Result, bail};
use serde::{Deserialize, Serialize};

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
pub(crate) fn nearest_folder(path: &Path) -> Result<&Path> {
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

/// Makes `content` the file at `path`, with the owner and permissions of `old`, and gives that file.
pub(super) fn give_name(mut content: &File, path: &Path, old: Option<&Metadata>) -> io::Result<File> {
    inherit(content, old)?;
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, linkat};
        let unnamed = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(content));
        if linkat(CWD, unnamed, CWD, path, AtFlags::SYMLINK_FOLLOW).is_ok() {
            return content.try_clone();
        }
    }
    // Other systems, and network drives, can't give a name to a file that has none.
    let mut copy = File::create_new(path)?;
    inherit(&copy, old)?;
    content.rewind()?;
    io::copy(&mut content, &mut copy)?;
    Ok(copy)
}

/// Gives `file` the owner and permissions of `old`.
pub(super) fn inherit(file: &File, old: Option<&Metadata>) -> io::Result<()> {
    let Some(old) = old else { return Ok(()) };
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only root may give a file away, and only a member may give it to a group.
        let _ =
            fchown(file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(file, None, Some(old.gid())));
    }
    match file.metadata()?.permissions() == old.permissions() {
        true => Ok(()),
        false => file.set_permissions(old.permissions()),
    }
}

/// Opening a file for writing is also what keeps a read-only one from being replaced.
pub(super) fn open_old(path: &Path) -> io::Result<Option<File>> {
    if_exists(File::options().read(true).write(true).open(path))
}

/// Opens or makes a file whose only use is to be locked. It never follows a link.
pub(super) fn open_to_lock(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).create(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, rustix::fs::OFlags::NOFOLLOW.bits() as i32);
    options.open(path)
}

/// Locks `file` if nobody holds it, and gives whether it did.
pub(super) fn try_lock(file: &File) -> io::Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// A file's device and inode, on a system that has them.
#[cfg_attr(not(unix), allow(unused_variables))]
pub(super) fn identity(facts: &Metadata) -> Option<(u64, u64)> {
    #[cfg(unix)]
    return Some((std::os::unix::fs::MetadataExt::dev(facts), std::os::unix::fs::MetadataExt::ino(facts)));
    #[cfg(not(unix))]
    return None;
}

/// Whether `path` still names `file`.
pub(super) fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    let opened = identity(&file.metadata()?);
    Ok(if_exists(path.metadata())?.is_some_and(|named| identity(&named) == opened))
}

/// The result of an operation on a file, or nothing if there is no such file.
pub(super) fn if_exists<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// What changes when a file does.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Stamp {
    identity: Option<(u64, u64)>,
    length: u64,
    modified: Option<SystemTime>,
}

pub(super) fn stamp(facts: &Metadata) -> Stamp {
    Stamp { identity: identity(facts), length: facts.len(), modified: facts.modified().ok() }
}

impl Stamp {
    /// Some network drives renumber a file that is untouched, so a new identity alone proves nothing.
    pub fn is_of_another_file(self, other: Self) -> bool {
        self.identity != other.identity && (self.length, self.modified) != (other.length, other.modified)
    }
}
