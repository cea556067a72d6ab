//! What Unix and Windows do differently with files and programs, a kit of Rowmill's SDK.
//!
//! Each function here has one meaning, and a body for each system in `unix.rs` and `windows/`. So the kernel and
//! the packs need no branches of their own.
#![warn(missing_docs)]

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;

use std::{
    borrow::Cow,
    ffi::OsStr,
    fs::{self, File, OpenOptions, TryLockError},
    io::{self, ErrorKind},
    path::Path,
    process::{Child, Command},
    thread,
    time::{Duration, Instant, SystemTime},
};

#[cfg(windows)]
pub use system::on_console_event;

/// Whether names that differ only in letter case are one file, and so whether a glob ignores case.
pub const IGNORES_CASE: bool = cfg!(windows);

/// How long a virus scanner, an indexer or a process that is ending may keep a file from being used.
const PATIENCE: Duration = Duration::from_secs(2);

/// A file's device, and its number there. Two names with one identity are one file.
pub type Identity = (u64, u64);

/// The identity of an open file.
pub fn identity(file: &File) -> io::Result<Identity> {
    system::identity(file)
}

/// The identity of the file or folder that `path` leads to.
pub fn identity_at(path: &Path) -> io::Result<Identity> {
    system::identity_at(path)
}

/// When a file was last written, renamed or given other permissions. A copy or a move can't keep this time.
pub fn changed_at(path: &Path) -> io::Result<SystemTime> {
    system::changed_at(path)
}

/// Whether `path` still names `file`, which another process may have deleted since it was opened.
pub fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    match identity_at(path) {
        Err(error) if error.kind() == ErrorKind::NotFound || system::may_pass(&error) => Ok(false),
        named => Ok(named? == identity(file)?),
    }
}

/// A path as a key, which is the same for all spellings that differ only where the system ignores case.
pub fn path_key(path: &str) -> String {
    if IGNORES_CASE { path.to_lowercase() } else { path.into() }
}

/// Locks `file` until it is closed, if nobody holds it, and gives whether it did. Others can still read the file.
pub fn try_lock(file: &File) -> io::Result<bool> {
    was_free(system::try_lock(file, true))
}

/// Whether a process holds `file` by [`try_lock`]. If none does, none can until `file` is closed.
pub fn is_locked(file: &File) -> io::Result<bool> {
    was_free(system::try_lock(file, false)).map(|was_free| !was_free)
}

fn was_free(locked: Result<(), TryLockError>) -> io::Result<bool> {
    match locked {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Whether the cause is that another program has the file open and won't share it, as Excel does on Windows.
pub fn is_in_use(error: &io::Error) -> bool {
    system::is_in_use(error)
}

/// Opens a file. On Windows it waits a moment for one that is in use, or that is deleted and still open.
pub fn open(options: &OpenOptions, path: &Path) -> io::Result<File> {
    patiently(|| options.open(path))
}

/// Renames a file or a folder, and replaces any file at `to`. It waits as [`open`] does.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    patiently(|| fs::rename(from, to))
}

/// Deletes a file. It waits as [`open`] does.
pub fn remove_file(path: &Path) -> io::Result<()> {
    patiently(|| fs::remove_file(path))
}

/// Fails if a program has the file open in a way that keeps it from being deleted or replaced. On Windows most
/// programs do, even those that only read. It waits as [`open`] does.
pub fn check_removable(path: &Path) -> io::Result<()> {
    patiently(|| system::check_removable(path))
}

fn patiently<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let started = Instant::now();
    loop {
        match attempt() {
            Err(error) if system::may_pass(&error) && started.elapsed() < PATIENCE => {
                thread::sleep(started.elapsed() / 10 + Duration::from_millis(1));
            }
            outcome => return outcome,
        }
    }
}

/// Lets only its owner and the machine's administrators use a file, or a folder and what is made in it.
pub fn make_private(path: &Path) -> io::Result<()> {
    system::make_private(path)
}

/// Hides a folder whose name starts with a dot, which is not enough on Windows.
pub fn hide(path: &Path) -> io::Result<()> {
    system::hide(path)
}

/// Standard output and standard error, as files.
pub fn output_streams() -> [io::Result<File>; 2] {
    system::output_streams().map(|stream| stream.map(File::from))
}

/// Waits until the pipe on standard input has more to read, or has ended. Other threads may go on meanwhile.
pub fn wait_for_input() {
    system::wait_for_input();
}

/// Gives `new` the access list of `old`, which it is about to replace. On Unix it does nothing, since a file's
/// permissions are in its metadata there.
pub fn copy_access_list(old: &Path, new: &Path) -> io::Result<()> {
    system::copy_access_list(old, new)
}

/// A command for `program`. On Windows a name with no extension also finds a `.cmd` or `.bat` file, as `az` is.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    system::command(program.as_ref())
}

/// A command that gives `script` to the system's shell, which is `sh` or `cmd`.
pub fn shell(script: &str) -> Command {
    system::shell(script, false)
}

/// As [`shell`], where `cmd` also replaces each `!NAME!` with that variable, after it has parsed the line.
pub fn shell_with_variables(script: &str) -> Command {
    system::shell(script, true)
}

/// What a program has printed. On Windows, bytes that are not UTF-8 are recoded from the console's code page.
pub fn printed_text(bytes: &[u8]) -> Cow<'_, [u8]> {
    system::printed_text(bytes)
}

/// A program and all that it starts: a process group on Unix, and a job object on Windows.
///
/// Ctrl-C in the terminal doesn't reach them. On Windows they end with this process, unless they are released.
pub struct ProcessGroup(system::Group);

impl ProcessGroup {
    /// Starts `command` as the first of a new group.
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        system::Group::spawn(command).map(|(child, group)| (child, Self(group)))
    }

    /// Ends them all at once.
    pub fn kill(&self) {
        self.0.kill();
    }

    /// Asks them to end, and gives whether it could. Windows has no such request.
    pub fn terminate(&self) -> bool {
        self.0.terminate()
    }

    /// Whether any is left after [`terminate`](Self::terminate).
    pub fn is_ending(&self) -> bool {
        self.0.is_ending()
    }

    /// Lets those that are left go on by themselves, as a server that a script has started should.
    pub fn release(&self) {
        self.0.release();
    }
}
