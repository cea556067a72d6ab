//! Identities, locks and access lists.

use std::{
    fs::{File, TryLockError},
    io,
    os::windows::{
        fs::OpenOptionsExt,
        io::{AsHandle, AsRawHandle, OwnedHandle},
    },
    path::Path,
    ptr::null_mut,
    time::{Duration, SystemTime},
};

use windows_sys::{
    Win32::{
        Foundation::{
            ERROR_ACCESS_DENIED, ERROR_DELETE_PENDING, ERROR_LOCK_VIOLATION, ERROR_SHARING_VIOLATION,
            LocalFree,
        },
        Security::{
            Authorization::{ConvertStringSecurityDescriptorToSecurityDescriptorW, SDDL_REVISION_1},
            DACL_SECURITY_INFORMATION, GetKernelObjectSecurity, SetKernelObjectSecurity,
        },
        Storage::FileSystem::*,
        System::IO::OVERLAPPED,
    },
    w,
};

use super::checked;
use crate::Identity;

/// Opens a file or a folder for `access`, which no program that has the file open can refuse.
fn open_facts(path: &Path, access: u32) -> io::Result<File> {
    File::options().access_mode(access).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)
}

pub fn identity(file: &File) -> io::Result<Identity> {
    let mut facts = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the handle is open, and `facts` has the type that the call fills.
    checked(unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut facts) })?;
    Ok((
        facts.dwVolumeSerialNumber.into(),
        u64::from(facts.nFileIndexHigh) << 32 | u64::from(facts.nFileIndexLow),
    ))
}

pub fn identity_at(path: &Path) -> io::Result<Identity> {
    identity(&open_facts(path, FILE_READ_ATTRIBUTES)?)
}

pub fn changed_at(path: &Path) -> io::Result<SystemTime> {
    /// Windows counts in steps of 100 ns from the year 1601.
    const STEPS_TO_1970: i64 = 116_444_736_000_000_000;
    let file = open_facts(path, FILE_READ_ATTRIBUTES)?;
    let mut facts = FILE_BASIC_INFO::default();
    let size = size_of_val(&facts) as u32;
    // SAFETY: the handle is open, and `facts` has the type and size of that class of information.
    checked(unsafe {
        GetFileInformationByHandleEx(file.as_raw_handle(), FileBasicInfo, (&raw mut facts).cast(), size)
    })?;
    // A FAT drive keeps no time of change, and a copy may keep it but never the time of creation.
    let latest = facts.ChangeTime.max(facts.CreationTime).max(facts.LastWriteTime);
    Ok(SystemTime::UNIX_EPOCH + Duration::from_nanos((latest - STEPS_TO_1970).max(0) as u64) * 100)
}

/// Windows keeps others from reading the bytes that are locked, so this locks one that is far past the end.
pub fn try_lock(file: &File, is_exclusive: bool) -> Result<(), TryLockError> {
    let mut place = OVERLAPPED::default();
    place.Anonymous.Anonymous.OffsetHigh = 1 << 30;
    let flags = LOCKFILE_FAIL_IMMEDIATELY | if is_exclusive { LOCKFILE_EXCLUSIVE_LOCK } else { 0 };
    // SAFETY: the handle is open and not asynchronous, so the call is done with `place` when it returns.
    checked(unsafe { LockFileEx(file.as_raw_handle(), flags, 0, 1, 0, &mut place) }).map_err(|error| {
        if is_any(&error, [ERROR_LOCK_VIOLATION]) {
            TryLockError::WouldBlock
        } else {
            TryLockError::Error(error)
        }
    })
}

fn is_any<const N: usize>(error: &io::Error, codes: [u32; N]) -> bool {
    error.raw_os_error().is_some_and(|code| codes.contains(&(code as u32)))
}

pub fn is_in_use(error: &io::Error) -> bool {
    is_any(error, [ERROR_SHARING_VIOLATION, ERROR_LOCK_VIOLATION])
}

/// Access is also denied to a file that is deleted and still open, and to a rename over one that is open.
pub fn may_pass(error: &io::Error) -> bool {
    is_in_use(error) || is_any(error, [ERROR_ACCESS_DENIED, ERROR_DELETE_PENDING])
}

/// Any other failure, such as a file that is not there, is left to the deletion itself.
pub fn check_removable(path: &Path) -> io::Result<()> {
    let opened = File::options().access_mode(DELETE).custom_flags(FILE_FLAG_OPEN_REPARSE_POINT).open(path);
    opened.err().filter(is_in_use).map_or(Ok(()), Err)
}

pub fn make_private(path: &Path) -> io::Result<()> {
    let file = open_facts(path, WRITE_DAC | READ_CONTROL)?;
    // Nothing is inherited from above. The owner, the system and the administrators have all rights, here and below.
    let list = w!("D:P(A;OICI;FA;;;S-1-3-4)(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)");
    let mut descriptor = null_mut();
    // SAFETY: the text ends with a NUL, and the descriptor is used only between its making and its freeing.
    unsafe {
        checked(ConvertStringSecurityDescriptorToSecurityDescriptorW(
            list,
            SDDL_REVISION_1,
            &mut descriptor,
            null_mut(),
        ))?;
        let outcome =
            checked(SetKernelObjectSecurity(file.as_raw_handle(), DACL_SECURITY_INFORMATION, descriptor));
        LocalFree(descriptor);
        outcome
    }
}

pub fn hide(path: &Path) -> io::Result<()> {
    let file = open_facts(path, FILE_WRITE_ATTRIBUTES)?;
    // A time of 0 is left as it is.
    let facts = FILE_BASIC_INFO { FileAttributes: FILE_ATTRIBUTE_HIDDEN, ..FILE_BASIC_INFO::default() };
    let size = size_of_val(&facts) as u32;
    // SAFETY: the handle is open, and `facts` has the type and size of that class of information.
    checked(unsafe {
        SetFileInformationByHandle(file.as_raw_handle(), FileBasicInfo, (&raw const facts).cast(), size)
    })
}

pub fn output_streams() -> [io::Result<OwnedHandle>; 2] {
    [io::stdout().as_handle().try_clone_to_owned(), io::stderr().as_handle().try_clone_to_owned()]
}

pub fn copy_access_list(old: &Path, new: &Path) -> io::Result<()> {
    /// Room for the largest access list, and the descriptor around it.
    const ROOM: u32 = 65 << 10;
    let (old, new) = (open_facts(old, READ_CONTROL)?, open_facts(new, WRITE_DAC | READ_CONTROL)?);
    let mut words = vec![0u32; ROOM as usize / 4];
    let descriptor = words.as_mut_ptr().cast();
    // SAFETY: the handles are open, and the first call fills at most `ROOM` bytes, which the second reads.
    unsafe {
        checked(GetKernelObjectSecurity(
            old.as_raw_handle(),
            DACL_SECURITY_INFORMATION,
            descriptor,
            ROOM,
            &mut 0,
        ))?;
        checked(SetKernelObjectSecurity(new.as_raw_handle(), DACL_SECURITY_INFORMATION, descriptor))
    }
}
