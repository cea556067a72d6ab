//! The lock on a target, which is also the journal of an append.
//!
//! It is a file beside the target that exists only while it is held. So one that is found unheld was
//! left by a run that was killed while it committed, and says what to undo.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{
    framing::read_at,
    target::{beside, if_exists},
};
use crate::{Result, error};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Journal {
    format: u32,
    append: Append,
}

/// An append that has begun and not committed.
#[derive(Serialize, Deserialize)]
pub(super) struct Append {
    pub start: u64,
    pub end: u64,
    /// The first bytes that it adds, which show that the file is still the one that was added to.
    pub first_bytes: Vec<u8>,
    /// What the file had from `start` on.
    pub old_closing: Vec<u8>,
}

pub(super) struct Lock {
    file: File,
    target: PathBuf,
}

impl Lock {
    /// Waits for the lock on `target`, and undoes what a killed run has left.
    pub fn take(target: &Path) -> Result<Self> {
        let path = beside(target, "lock");
        let mut options = File::options();
        options.read(true).write(true).create(true);
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::custom_flags(
            &mut options,
            rustix::fs::OFlags::NOFOLLOW.bits() as i32,
        );
        loop {
            let file = options.open(&path)?;
            file.lock()?;
            // Whoever held it before has removed it.
            if is_at(&file, &path)? {
                let mut lock = Self { file, target: target.into() };
                lock.undo()?;
                return Ok(lock);
            }
        }
    }

    /// Undoes what a killed run has left at `target`, if anything.
    pub fn recover(target: &Path) -> Result<()> {
        if beside(target, "lock").exists() { Self::take(target)?.release() } else { Ok(()) }
    }

    /// The name that the holder may give to the file that will replace the target.
    pub fn successor(&self) -> PathBuf {
        beside(&self.target, "new")
    }

    /// Notes an append before it begins.
    pub fn note(&mut self, append: Append) -> Result<()> {
        let journal = Journal { format: FORMAT, append };
        self.file.rewind()?;
        Ok(self.file.write_all(&serde_json::to_vec(&journal)?)?)
    }

    /// Has the note of an append reach the disk ahead of the rows.
    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }

    /// Takes back all that was done under the lock.
    pub fn undo(&mut self) -> Result<()> {
        if_exists(fs::remove_file(self.successor()))?;
        let mut text = Vec::new();
        self.file.rewind()?;
        if self.file.read_to_end(&mut text)? == 0 {
            return Ok(());
        }
        // A journal that was itself cut off is of an append that never began.
        if let Ok(journal) = serde_json::from_slice::<Journal>(&text) {
            self.take_back(&journal)?;
        }
        Ok(self.file.set_len(0)?)
    }

    fn take_back(&self, journal: &Journal) -> Result<()> {
        if journal.format > FORMAT {
            return Err(error!("a newer Rowmill was cut off while it added to it").help("run that one again"));
        }
        let Some(mut target) = if_exists(File::options().read(true).write(true).open(&self.target))? else {
            return Ok(());
        };
        let (length, Append { start, end, first_bytes, old_closing }) =
            (target.metadata()?.len(), &journal.append);
        let added = read_at(&target, *start, first_bytes.len().max(old_closing.len()))?;
        if length == start + old_closing.len() as u64 && added == *old_closing {
            return Ok(());
        }
        let is_ours = first_bytes.iter().zip(&added).all(|(ours, found)| ours == found);
        if !(start..=end).contains(&&length) || !is_ours {
            let name = self.target.display();
            tracing::warn!("{name} has changed since an append to it was cut off, so that is not undone");
            return Ok(());
        }
        target.set_len(*start)?;
        target.seek(io::SeekFrom::End(0))?;
        target.write_all(old_closing)?;
        Ok(target.sync_data()?)
    }

    /// Lets the next writer in. An append is committed by this.
    pub fn release(self) -> Result<()> {
        // Only Unix can tell a waiter that the file it has locked is gone, so elsewhere it stays.
        Ok(if cfg!(unix) { fs::remove_file(beside(&self.target, "lock")) } else { self.file.set_len(0) }?)
    }
}

#[cfg(unix)]
fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    use std::os::unix::fs::MetadataExt;
    let own = file.metadata()?;
    Ok(if_exists(path.metadata())?.is_some_and(|named| (named.dev(), named.ino()) == (own.dev(), own.ino())))
}

#[cfg(not(unix))]
fn is_at(_: &File, _: &Path) -> io::Result<bool> {
    Ok(true)
}
