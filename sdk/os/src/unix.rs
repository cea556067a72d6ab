//! Linux and macOS.

use std::{
    borrow::Cow,
    ffi::OsStr,
    fs::{self, File, Permissions, TryLockError},
    io,
    os::fd::{AsFd, OwnedFd},
    os::unix::{
        fs::{MetadataExt, PermissionsExt},
        process::CommandExt,
    },
    path::Path,
    process::{Child, Command},
    time::{Duration, SystemTime},
};

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

use crate::Identity;

pub fn identity(file: &File) -> io::Result<Identity> {
    file.metadata().map(|facts| (facts.dev(), facts.ino()))
}

pub fn identity_at(path: &Path) -> io::Result<Identity> {
    path.metadata().map(|facts| (facts.dev(), facts.ino()))
}

pub fn changed_at(path: &Path) -> io::Result<SystemTime> {
    let facts = path.metadata()?;
    Ok(SystemTime::UNIX_EPOCH + Duration::new(facts.ctime().max(0) as u64, facts.ctime_nsec() as u32))
}

pub fn try_lock(file: &File, is_exclusive: bool) -> Result<(), TryLockError> {
    if is_exclusive { file.try_lock() } else { file.try_lock_shared() }
}

pub fn is_in_use(_: &io::Error) -> bool {
    false
}

pub fn may_pass(_: &io::Error) -> bool {
    false
}

pub fn check_removable(_: &Path) -> io::Result<()> {
    Ok(())
}

pub fn make_private(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(if path.is_dir() { 0o700 } else { 0o600 }))
}

pub fn hide(_: &Path) -> io::Result<()> {
    Ok(())
}

pub fn output_streams() -> [io::Result<OwnedFd>; 2] {
    [io::stdout().as_fd().try_clone_to_owned(), io::stderr().as_fd().try_clone_to_owned()]
}

pub fn wait_for_input() {
    let _ = io::Read::read_exact(&mut io::stdin(), &mut [0]);
}

pub fn copy_access_list(_: &Path, _: &Path) -> io::Result<()> {
    Ok(())
}

pub fn command(program: &OsStr) -> Command {
    Command::new(program)
}

pub fn shell(script: &str, _expands_late: bool) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

pub fn printed_text(bytes: &[u8]) -> Cow<'_, [u8]> {
    bytes.into()
}

/// A signal to it fails only if nothing is left in it.
pub struct Group(Pid);

impl Group {
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let child = command.process_group(0).spawn()?;
        let group = Self(Pid::from_child(&child));
        Ok((child, group))
    }

    pub fn kill(&self) {
        let _ = kill_process_group(self.0, Signal::KILL);
    }

    pub fn terminate(&self) -> bool {
        kill_process_group(self.0, Signal::TERM).is_ok()
    }

    pub fn is_ending(&self) -> bool {
        test_kill_process_group(self.0).is_ok()
    }

    pub fn release(&self) {}
}
