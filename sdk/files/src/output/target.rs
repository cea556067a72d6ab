//! What a path leads to.

use std::{
    fs::{self, File, Metadata},
    io::{self, ErrorKind, Seek},
    path::{Component, Path, PathBuf},
    time::SystemTime,
};

use rowmill_sdk::{Error, RealPath, Result, bail, error};
use rowmill_sdk_os as os;
use serde::{Deserialize, Serialize};

const MAX_LINKS: usize = 40;

pub(super) fn is_standard_output(path: &Path) -> bool {
    ["-", "/dev/stdout"].iter().any(|name| path == Path::new(name))
}

/// Whether it is a device, a pipe or a stream that the process was given, none of which can be replaced.
pub(super) fn is_direct(path: &Path) -> bool {
    let is_windows_device = |whole: PathBuf| whole.as_os_str().as_encoded_bytes().starts_with(br"\\.\");
    ["/dev/null", "/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|stream| path.starts_with(stream))
        || (cfg!(windows) && std::path::absolute(path).is_ok_and(is_windows_device))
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
            // On a drive that ignores letter case, this is the one name of a file that has many.
            if let Ok(real) = path.real_path() {
                return Ok(real);
            }
            let folder = nearest_folder(&path)?;
            let mut real = folder.real_path()?;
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
    io::copy(&mut io::BufReader::with_capacity(1 << 20, content), &mut copy)?;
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
pub(super) fn open_old(path: &Path) -> Result<Option<File>> {
    if_exists(os::open(File::options().read(true).write(true), path)).map_err(with_advice)
}

/// Puts the file `new` in the place of any at `path`, for the same people to use.
pub(super) fn replace(new: &Path, path: &Path) -> Result<()> {
    // There may be no old file, and not every drive has access lists.
    let _ = os::copy_access_list(path, new);
    os::rename(new, path).map_err(with_advice)
}

/// Fails if another program keeps the file from being deleted or replaced, as only Windows lets it. Asked ahead of
/// a commit, it keeps that from stopping half way.
pub fn check_removable(path: &Path) -> Result<()> {
    os::check_removable(path).map_err(with_advice)
}

fn with_advice(cause: io::Error) -> Error {
    match os::is_in_use(&cause) {
        true => {
            error!("another program has it open").help("close it there, as in Excel, and run the job again")
        }
        false => cause.into(),
    }
}

/// Opens or makes a file whose only use is to be locked. It never follows a link.
pub(super) fn open_to_lock(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).create(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, rustix::fs::OFlags::NOFOLLOW.bits() as i32);
    os::open(&options, path)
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
    identity: Option<os::Identity>,
    length: u64,
    modified: Option<SystemTime>,
}

pub(super) fn stamp(file: &File) -> io::Result<Stamp> {
    Ok(Stamp::new(&file.metadata()?, os::identity(file)?))
}

pub(super) fn stamp_at(path: &Path) -> io::Result<Stamp> {
    Ok(Stamp::new(&path.metadata()?, os::identity_at(path)?))
}

impl Stamp {
    fn new(facts: &Metadata, identity: os::Identity) -> Self {
        Self { identity: Some(identity), length: facts.len(), modified: facts.modified().ok() }
    }

    pub fn length(self) -> u64 {
        self.length
    }

    /// Some network drives renumber a file that is untouched, so a new identity alone proves nothing.
    pub fn is_of_another_file(self, other: Self) -> bool {
        self.identity != other.identity && (self.length, self.modified) != (other.length, other.modified)
    }
}
