//! Finding, starting and stopping programs.

use std::{
    borrow::Cow,
    env,
    ffi::OsStr,
    io,
    os::windows::{
        io::{AsRawHandle, HandleOrNull, OwnedHandle},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command},
    ptr::{null, null_mut},
    thread,
    time::Duration,
};

use windows_sys::Win32::{
    Foundation::HANDLE,
    Globalization::{CP_OEMCP, MultiByteToWideChar},
    System::{
        JobObjects::*,
        Pipes::PeekNamedPipe,
        Threading::{CREATE_NO_WINDOW, CREATE_SUSPENDED},
    },
};

use super::checked;

#[link(name = "ntdll")]
unsafe extern "system" {
    /// The standard library doesn't give the thread of a new process, which `ResumeThread` would need.
    fn NtResumeProcess(process: HANDLE) -> i32;
}

/// A read that waits would hold up every other use of the handle, and a library may look at it as it loads.
pub fn wait_for_input() {
    const GLANCE: Duration = Duration::from_millis(50);
    let (input, mut waiting) = (io::stdin().as_raw_handle(), 0);
    // SAFETY: it is given no buffer to fill, and `waiting` outlives the call. A bad handle only makes it fail.
    while unsafe { PeekNamedPipe(input, null_mut(), 0, null_mut(), &mut waiting, null_mut()) } != 0
        && waiting == 0
    {
        thread::sleep(GLANCE);
    }
}

/// The standard library adds only `.exe` to a name. It does quote the arguments of a batch file for `cmd`.
pub fn command(program: &OsStr) -> Command {
    let name = Path::new(program);
    let folders: Vec<PathBuf> = match name.components().count() {
        _ if name.extension().is_some() => Vec::new(),
        1 => env::split_paths(&env::var_os("PATH").unwrap_or_default())
            .filter(|folder| folder.has_root())
            .collect(),
        _ => vec![PathBuf::new()],
    };
    let mut candidates = folders.iter().flat_map(|folder| {
        ["exe", "cmd", "bat"].map(|extension| folder.join(name).with_extension(extension))
    });
    Command::new(candidates.find(|path| path.is_file()).as_deref().unwrap_or(name))
}

pub fn shell(script: &str, expands_late: bool) -> Command {
    let mut command = Command::new("cmd");
    // `cmd` doesn't know the usual quoting of arguments. With /S it takes the outer quotes off and keeps all others.
    command.raw_arg(format!("/D /V:{} /S /C \"{script}\"", if expands_late { "ON" } else { "OFF" }));
    command
}

pub fn printed_text(bytes: &[u8]) -> Cow<'_, [u8]> {
    let (Err(_), Ok(length)) = (str::from_utf8(bytes), i32::try_from(bytes.len())) else {
        return bytes.into();
    };
    let mut units = vec![0; bytes.len()];
    // SAFETY: both buffers have `length` items.
    let count =
        unsafe { MultiByteToWideChar(CP_OEMCP, 0, bytes.as_ptr(), length, units.as_mut_ptr(), length) };
    if count > 0 {
        String::from_utf16_lossy(&units[..count as usize]).into_bytes().into()
    } else {
        bytes.into()
    }
}

/// A job object.
pub struct Group(OwnedHandle);

impl Group {
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        // SAFETY: both arguments may be null, and nothing else owns the new handle.
        let job = unsafe { HandleOrNull::from_raw_handle(CreateJobObjectW(null(), null())) };
        let group = Self(job.try_into().map_err(|_| io::Error::last_os_error())?);
        group.set_limits(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)?;
        // It must be in the job before it can start others. A hidden console keeps Ctrl-C from it.
        let mut child = command.creation_flags(CREATE_SUSPENDED | CREATE_NO_WINDOW).spawn()?;
        let process = child.as_raw_handle();
        // SAFETY: both handles are open.
        let started = checked(unsafe { AssignProcessToJobObject(group.0.as_raw_handle(), process) })
            .and_then(|()| {
                // SAFETY: as above.
                let status = unsafe { NtResumeProcess(process) };
                if status < 0 {
                    Err(io::Error::other(format!("it can't be resumed: status {status:#x}")))
                } else {
                    Ok(())
                }
            });
        started.inspect_err(|_| drop(child.kill()))?;
        Ok((child, group))
    }

    fn set_limits(&self, flags: JOB_OBJECT_LIMIT) -> io::Result<()> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags;
        let (job, size) = (self.0.as_raw_handle(), size_of_val(&limits) as u32);
        // SAFETY: the handle is open, and `limits` has the type and size of that class of information.
        checked(unsafe {
            SetInformationJobObject(job, JobObjectExtendedLimitInformation, (&raw const limits).cast(), size)
        })
    }

    pub fn kill(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), 1) };
    }

    pub fn terminate(&self) -> bool {
        false
    }

    pub fn is_ending(&self) -> bool {
        false
    }

    pub fn release(&self) {
        // It can't fail where it has worked before.
        let _ = self.set_limits(0);
    }
}
