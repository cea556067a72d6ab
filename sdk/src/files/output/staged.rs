//! One output file, from its first byte to its commit.

use std::{
    fs::{self, File, Metadata},
    io::{self, Seek, SeekFrom, Write},
    path::Path,
    sync::Arc,
};

use super::{
    Assembly, Destination,
    framing::read_at,
    gathering::Gathering,
    ledger::{Ledger, Writer},
    lock::{Append, Lock},
    target::{if_exists, nearest_folder},
};
use crate::{Result, bail, error};

pub(super) struct Staged {
    pub destination: Destination,
    writer: Writer,
    ledger: Arc<Ledger>,
    /// The whole new file, with no name yet. An append takes only the rows from it.
    content: File,
    pub is_discarded: bool,
    /// The parts that tasks write for it.
    pub gathering: Option<Gathering>,
    prepared: Option<Prepared>,
}

struct Prepared {
    lock: Lock,
    change: Change,
}

/// What is left for the commit to do.
#[derive(Clone, Copy)]
enum Change {
    Nothing,
    Replace,
    Remove,
}

impl Staged {
    /// Changes nothing but what a killed run has left, and fails now for whatever it can foresee.
    pub fn open(destination: Destination, writer: Writer, ledger: Arc<Ledger>) -> Result<Self> {
        let folder = nearest_folder(&writer.path)?;
        let content = tempfile::tempfile_in(folder)
            .map_err(|cause| error!("no file can be made in {}: {cause}", folder.display()))?;
        Lock::recover(&writer.path)?;
        let framing = destination.framing.clone();
        let mut staged = Self {
            destination,
            writer,
            ledger,
            content,
            is_discarded: false,
            gathering: None,
            prepared: None,
        };
        if let Some(old) = staged.open_old()? {
            let to = &staged.destination;
            // Another writer may be halfway through its commit, so only what is sure is checked here.
            let is_cheap = to.codec.is_none() && to.assemble.is_none() && !framing.is_enclosed();
            if staged.adds()? && is_cheap && old.metadata()?.len() >= framing.opening.len() as u64 {
                framing.joint(&old, true, false)?;
            }
        }
        staged.write(&framing.opening)?;
        Ok(staged)
    }

    pub fn path(&self) -> &Path {
        &self.writer.path
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if self.prepared.is_some() {
            bail!("it was written to after its subjob had ended");
        }
        Ok(self.content.write_all(bytes)?)
    }

    fn adds(&self) -> Result<bool> {
        self.destination.adds(&self.writer, &self.ledger)
    }

    /// Opening it for writing is also what keeps a read-only file from being replaced.
    fn open_old(&self) -> io::Result<Option<File>> {
        if_exists(File::options().read(true).write(true).open(self.path()))
    }

    pub fn prepare(&mut self) -> Result<()> {
        if let Some(gathering) = self.gathering.take() {
            self.is_discarded &= !gathering.join(&mut self.content)?;
        }
        self.content.write_all(&self.destination.framing.closing)?;
        let nearest = nearest_folder(self.path())?;
        if self.is_discarded && Some(nearest) != self.path().parent() {
            return Ok(());
        }
        for folder in self.path().ancestors().skip(1) {
            self.ledger.sync_later(folder)?;
            if folder == nearest {
                break;
            }
            fs::create_dir_all(folder)?;
        }
        // Only under the lock is it settled who is first among parallel iterations.
        let mut lock = Lock::take(self.path())?;
        let change = self.change(&mut lock);
        self.prepared = Some(Prepared { lock, change: *change.as_ref().unwrap_or(&Change::Nothing) });
        change.map(drop)
    }

    /// Does all of the change that `lock` can undo.
    fn change(&self, lock: &mut Lock) -> Result<Change> {
        let (old, path) = (self.open_old()?, self.path());
        let adds = old.is_some() && self.adds()?;
        if self.is_discarded {
            return Ok(if old.is_some() && !adds { Change::Remove } else { Change::Nothing });
        }
        let is_synced = old.is_some() && self.ledger.affords_sync(self.content.metadata()?.len());
        let (changed, change) = match (old, &self.destination.assemble) {
            (Some(old), None) if adds => (self.append(old, lock, is_synced)?, Change::Nothing),
            (old, assemble) => {
                let parts = || {
                    Assembly::new(path, old.as_ref().filter(|_| adds), &self.content, nearest_folder(path)?)
                };
                let assembled = assemble.as_ref().map(|assemble| assemble(parts()?)).transpose()?;
                let (new, facts) =
                    (assembled.as_ref().unwrap_or(&self.content), old.map(|old| old.metadata()));
                (name(new, &lock.successor(), facts.transpose()?)?, Change::Replace)
            }
        };
        if is_synced {
            changed.sync_all()?
        } else {
            self.ledger.sync_later(path)?
        }
        Ok(change)
    }

    /// Copies the new rows to the end of `old`, and gives that file.
    fn append(&self, mut old: File, lock: &mut Lock, is_synced: bool) -> Result<File> {
        const NOTED: usize = 64;
        let (framing, mut content) = (&self.destination.framing, &self.content);
        let rows_start = framing.opening.len() as u64;
        let copied = content.metadata()?.len() - rows_start;
        let joint = framing.joint(
            &old,
            copied > framing.closing.len() as u64,
            self.ledger.has_written(&self.writer)?,
        )?;
        let length = old.metadata()?.len();
        let old_closing = if length == 0 { Vec::new() } else { framing.closing.clone() };
        let start = length - old_closing.len() as u64;
        let first_bytes = [joint.as_slice(), &read_at(content, rows_start, NOTED)?].concat();
        lock.note(Append { start, end: start + joint.len() as u64 + copied, first_bytes, old_closing })?;
        if is_synced {
            lock.sync()?;
        }
        if start < length {
            old.set_len(start)?;
        }
        old.seek(SeekFrom::Start(start))?;
        old.write_all(&joint)?;
        content.seek(SeekFrom::Start(rows_start))?;
        io::copy(&mut content, &mut old)?;
        Ok(old)
    }

    pub fn commit(&mut self) -> Result<()> {
        match &self.prepared {
            Some(Prepared { lock, change: Change::Replace }) => fs::rename(lock.successor(), self.path())?,
            Some(Prepared { change: Change::Remove, .. }) => fs::remove_file(self.path())?,
            _ => {}
        }
        self.ledger.note_written(self.writer.clone())?;
        self.prepared.take().map_or(Ok(()), |prepared| prepared.lock.release())
    }

    pub fn abort(&mut self) -> Result<()> {
        self.gathering = None;
        let Some(Prepared { mut lock, .. }) = self.prepared.take() else { return Ok(()) };
        lock.undo()?;
        lock.release()
    }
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
