//! The lock on a target, which also holds the [journal](super::journal) of an append.
//!
//! It is a file beside the target that exists only while it is held. So one that is found unheld was
//! left by a run that was killed while it committed, and says what to undo.

use std::{
    fs::{File, Metadata},
    io::{self, Read, Seek, Write},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use rowmill_sdk::{Error, RealPath, Result, Run, bail};
use rowmill_sdk_os::{identity, is_at, remove_file, try_lock};

use super::{
    journal::{Append, Journal, Tail, lock_path, rows_path},
    target::{beside, if_exists, inherit, open_old, open_to_lock},
    transaction::Context,
};

/// A wait for a lock looks again after a tenth of the time that it has waited, within these bounds.
const SHORTEST_NAP: Duration = Duration::from_micros(200);
const LONGEST_NAP: Duration = Duration::from_millis(20);
/// A wait that lasts so long is logged.
const LONG_WAIT: Duration = Duration::from_secs(5);

pub(super) struct Lock {
    file: File,
    target: PathBuf,
    /// Why a killed run's append could not be undone. Its journal then stays, until the target is replaced.
    damage: Option<Error>,
}

/// Takes back an append to `path` that a kill has cut off, and waits for one that is going on. It is for a
/// component that hands a file on as it is stored, as a copy does. [`InputFiles`](crate::InputFiles)
/// leaves out such an append by itself.
pub fn repair(path: &Path, run: &Run) -> Result<()> {
    let target = if path.is_symlink() { path.real_path()? } else { path.into() };
    if !lock_path(&target).metadata().is_ok_and(|facts| facts.len() > 0) {
        return Ok(());
    }
    let lock = Lock::wait(&target, run, |_| Ok(()))?;
    let whole = lock.check_whole();
    lock.release().and(whole)
}

impl Lock {
    /// Waits for the lock on `target`, and undoes what a killed run has left.
    pub fn take(target: &Path, context: &Context) -> Result<Self> {
        let name = |file: &File| identity(file).map(|(device, inode)| format!("the lock {device}:{inode}"));
        // Two paths can be one file, as on a drive that ignores letter case.
        let lock = Self::wait(target, &context.run, |file| match context.files.is_claimed(name(file)?)? {
            true => bail!("another component of the subjob writes it too, by another name"),
            false => Ok(()),
        })?;
        context.files.claim(name(&lock.file)?)?;
        Ok(lock)
    }

    /// `may_wait` is asked before each wait for a lock file that is held.
    fn wait(target: &Path, run: &Run, may_wait: impl Fn(&File) -> Result<()>) -> Result<Self> {
        let started = Instant::now();
        let mut is_logged = false;
        loop {
            let file = open_to_lock(&lock_path(target))?;
            if !try_lock(&file)? {
                may_wait(&file)?;
                if started.elapsed() >= LONG_WAIT && !std::mem::replace(&mut is_logged, true) {
                    tracing::info!("waiting for another run to finish writing {}", target.display());
                }
                run.sleep((started.elapsed() / 10).clamp(SHORTEST_NAP, LONGEST_NAP))?;
            } else if let Some(lock) = Self::enter(file, target)? {
                return Ok(lock);
            }
        }
    }

    /// Gives nothing if the holder before has removed `file`, which is locked.
    fn enter(file: File, target: &Path) -> Result<Option<Self>> {
        if !is_at(&file, &lock_path(target))? {
            return Ok(None);
        }
        let mut lock = Self { file, target: target.into(), damage: None };
        lock.undo()?;
        Ok(Some(lock))
    }

    /// Undoes what a killed run has left at `target`, if anything. A live holder has done that already.
    pub fn recover(target: &Path) -> Result<()> {
        if !lock_path(target).exists() {
            return Ok(());
        }
        let file = open_to_lock(&lock_path(target))?;
        if try_lock(&file)? { Self::enter(file, target)?.map_or(Ok(()), Self::release) } else { Ok(()) }
    }

    /// The name that the holder may give to the file that will replace the target.
    pub fn successor(&self) -> PathBuf {
        beside(&self.target, "new")
    }

    /// Fails if the target has a torn row that could not be taken back.
    pub fn check_whole(&self) -> Result<()> {
        self.damage.clone().map_or(Ok(()), Err)
    }

    /// Says that the target has been replaced or removed, and any torn row with it.
    pub fn forget_damage(&mut self) {
        self.damage = None;
    }

    /// Notes an append before it begins. The note quotes rows, so it gets the permissions of the `target`.
    pub fn note(&mut self, append: Append, target: &Metadata) -> Result<()> {
        // A lock file that another user's killed run has left is not ours to change.
        let _ = inherit(&self.file, Some(target));
        self.file.rewind()?;
        Ok(self.file.write_all(&serde_json::to_vec(&Journal::new(append))?)?)
    }

    /// Has the note of an append reach the disk ahead of the rows.
    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }

    /// Takes back all that was done under the lock.
    pub fn undo(&mut self) -> Result<()> {
        if_exists(remove_file(&self.successor()))?;
        let mut text = Vec::new();
        if self.file.metadata()?.len() > 0 {
            self.file.rewind()?;
            self.file.read_to_end(&mut text)?;
        }
        if let Some(journal) = Journal::parse(&text)? {
            self.take_back(&journal.append)?;
        }
        if self.damage.is_none() { Ok(self.clear()?) } else { Ok(()) }
    }

    fn take_back(&mut self, append: &Append) -> Result<()> {
        let Some(mut target) = open_old(&self.target)? else { return Ok(()) };
        match append.tail(&target, &self.target)? {
            Tail::Untouched => {}
            Tail::Mixed => self.damage = Some(append.torn(&self.target)),
            Tail::Changed => {
                let name = self.target.display();
                tracing::warn!("{name} has changed since an append to it was cut off, so that is not undone");
            }
            Tail::Ours => {
                target.set_len(append.start)?;
                target.seek(io::SeekFrom::End(0))?;
                target.write_all(&append.old_closing)?;
                target.sync_data()?;
            }
        }
        Ok(())
    }

    /// Drops the journal, and then the rows that it refers to.
    fn clear(&self) -> io::Result<()> {
        if self.file.metadata()?.len() > 0 {
            self.file.set_len(0)?;
        }
        if_exists(remove_file(&rows_path(&self.target))).map(drop)
    }

    /// Lets the next writer in. An append is committed by this.
    pub fn release(self) -> Result<()> {
        if self.damage.is_some() {
            return Ok(());
        }
        self.clear()?;
        Ok(remove_file(&lock_path(&self.target))?)
    }
}
