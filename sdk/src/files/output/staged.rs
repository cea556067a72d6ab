//! One output file, from its first byte to its commit.

use std::{
    fs::{self, File, Metadata},
    io::{self, Seek, SeekFrom, Write},
    path::Path,
    sync::Arc,
};

use super::{
    Destination,
    framing::read_at,
    ledger::{Ledger, Writer},
    lock::Lock,
    target::{if_exists, nearest_folder},
};
use crate::{Result, bail, error};

pub(super) struct Staged {
    pub destination: Destination,
    writer: Writer,
    ledger: Arc<Ledger>,
    /// The whole new file, with no name yet. An append takes only the rows from it.
    content: File,
    size: u64,
    prepared: Option<Prepared>,
}

struct Prepared {
    lock: Lock,
    replaces: bool,
}

impl Staged {
    /// Changes nothing but what a killed run has left, and fails now for whatever it can foresee.
    pub fn open(destination: Destination, writer: Writer, ledger: Arc<Ledger>) -> Result<Self> {
        let folder = nearest_folder(&writer.path)?;
        let content = tempfile::tempfile_in(folder)
            .map_err(|cause| error!("no file can be made in {}: {cause}", folder.display()))?;
        Lock::recover(&writer.path)?;
        let framing = destination.framing.clone();
        let mut staged = Self { destination, writer, ledger, content, size: 0, prepared: None };
        // Another writer may be halfway through the header of a file that was empty.
        if let Some(old) = staged.open_old()?
            && staged.adds()?
            && old.metadata()?.len() >= framing.opening().len() as u64
        {
            framing.joint(&old)?;
        }
        staged.write(framing.opening())?;
        Ok(staged)
    }

    pub fn path(&self) -> &Path {
        &self.writer.path
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if self.prepared.is_some() {
            bail!("it was written to after its subjob had ended");
        }
        self.content.write_all(bytes)?;
        self.size += bytes.len() as u64;
        Ok(())
    }

    fn adds(&self) -> Result<bool> {
        self.destination.append.map_or_else(|| self.ledger.has_written(&self.writer), Ok)
    }

    /// Opening it for writing is also what keeps a read-only file from being replaced.
    fn open_old(&self) -> io::Result<Option<File>> {
        if_exists(File::options().read(true).write(true).open(self.path()))
    }

    pub fn prepare(&mut self) -> Result<()> {
        let path = self.writer.path.clone();
        let nearest = nearest_folder(&path)?;
        for folder in path.ancestors().skip(1) {
            self.ledger.sync_later(folder)?;
            if folder == nearest {
                break;
            }
            fs::create_dir_all(folder)?;
        }

        // Only under the lock is it settled who is first among parallel iterations.
        let lock = Lock::take(&path)?;
        let found: Result<_> = self.open_old().map_err(Into::into).and_then(|old| Ok((self.adds()?, old)));
        let replaces = !matches!(found, Ok((true, Some(_))));
        let Prepared { lock, .. } = self.prepared.insert(Prepared { lock, replaces });
        let old = found.map(|(_, old)| old)?;
        let is_synced = old.is_some() && self.ledger.affords_sync(self.size);
        let changed = match old {
            Some(old) if !replaces => append(&self.content, old, &self.destination, lock, is_synced)?,
            old => name(&self.content, &lock.successor(), old.map(|old| old.metadata()).transpose()?)?,
        };
        if is_synced { Ok(changed.sync_all()?) } else { self.ledger.sync_later(&path) }
    }

    pub fn commit(&mut self) -> Result<()> {
        if let Some(Prepared { lock, replaces: true }) = &self.prepared {
            fs::rename(lock.successor(), self.path())?;
        }
        self.ledger.note_written(self.writer.clone())?;
        self.prepared.take().map_or(Ok(()), |prepared| prepared.lock.release())
    }

    pub fn abort(&mut self) -> Result<()> {
        let Some(Prepared { mut lock, .. }) = self.prepared.take() else { return Ok(()) };
        lock.undo()?;
        lock.release()
    }
}

/// Copies the rows of `content` to the end of `old`, and gives that file.
fn append(
    mut content: &File,
    mut old: File,
    to: &Destination,
    lock: &mut Lock,
    is_synced: bool,
) -> Result<File> {
    const NOTED: usize = 64;
    let (joint, rows_start) = (to.framing.joint(&old)?, to.framing.opening().len() as u64);
    let added = joint.len() as u64 + content.metadata()?.len() - rows_start;
    let first_bytes = [joint, &read_at(content, rows_start, NOTED)?].concat();
    lock.note_append(old.seek(SeekFrom::End(0))?, added, first_bytes)?;
    if is_synced {
        lock.sync()?;
    }
    old.write_all(joint)?;
    content.seek(SeekFrom::Start(rows_start))?;
    io::copy(&mut content, &mut old)?;
    Ok(old)
}

/// Makes `content` the file at `path`, with the owner and permissions of `old`, and gives that file.
fn name(mut content: &File, path: &Path, old: Option<Metadata>) -> io::Result<File> {
    inherit(content, old.as_ref())?;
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
    inherit(&copy, old.as_ref())?;
    content.rewind()?;
    io::copy(&mut content, &mut copy)?;
    Ok(copy)
}

fn inherit(file: &File, old: Option<&Metadata>) -> io::Result<()> {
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
