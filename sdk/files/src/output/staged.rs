//! One output file, from its first byte to its commit.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Seek, SeekFrom, Write},
    path::PathBuf,
    sync::Arc,
};

use rowmill_sdk::{Result, error};

use super::{
    Assembly, Destination,
    body::{Body, Outlet},
    framing::read_at,
    gathering::Gathering,
    journal::{Append, rows_path},
    ledger::LedgerEntry,
    lock::Lock,
    spare::{Reuse, Spare},
    target::{check_removable, give_name, inherit, nearest_folder, open_old, replace, stamp, stamp_at},
    transaction::{Context, Steps},
};

pub(super) struct Staged {
    destination: Destination,
    path: PathBuf,
    context: Context,
    /// The whole new file, with no name yet. An append takes only the rows from it.
    pub body: Arc<Body>,
    /// The parts that tasks write for it.
    pub gathering: Option<Gathering>,
    has_gathered_rows: bool,
    lock: Option<Lock>,
    change: Change,
}

/// What the commit does to the file.
#[derive(Clone, Copy, PartialEq)]
enum Change {
    /// The file is not this run's, before or after.
    Nothing,
    /// The rows, if there are any, are at its end already.
    Append,
    /// Its successor holds the old rows and the new ones.
    Extend,
    Replace,
    Remove,
}

impl Staged {
    /// Changes nothing but what a killed run has left, and fails now for whatever it can foresee.
    pub fn open(destination: Destination, path: PathBuf, context: Context) -> Result<Self> {
        let folder = nearest_folder(&path)?;
        let content = tempfile::tempfile_in(folder)
            .map_err(|cause| error!("no file can be made in {}: {cause}", folder.display()))?;
        Lock::recover(&path)?;
        let framing = &destination.framing;
        if let Some(old) = open_old(&path)? {
            let earlier = context.ledger.entry_of(&path)?;
            let adds = destination.adds(earlier.as_ref())?;
            // A file that the run has given such rows will take more, unless it has changed, as the commit finds out.
            let is_ours = earlier.is_some_and(|earlier| destination.has_shape_of(&earlier));
            // Another writer may be halfway through its commit, so only what is sure is checked here.
            let is_cheap =
                destination.codec.is_none() && destination.assemble.is_none() && !framing.is_enclosed();
            if adds && is_cheap && !is_ours && old.metadata()?.len() >= framing.opening.len() as u64 {
                framing.joint(&old, true, false)?;
            }
        }
        let body = Body::new(&destination, Outlet::File(content));
        body.send(&framing.opening)?;
        Ok(Self {
            destination,
            path,
            context,
            body,
            gathering: None,
            has_gathered_rows: false,
            lock: None,
            change: Change::Nothing,
        })
    }

    fn has_rows(&self) -> bool {
        self.has_gathered_rows || !self.body.has_no_rows()
    }

    fn is_discarded(&self) -> bool {
        self.body.is_discarded() && !self.has_gathered_rows
    }

    /// Does all of the change that `lock` can undo.
    fn change(&self, lock: &mut Lock) -> Result<Change> {
        if !self.has_rows() && self.destination.leaves_old(&self.path, &self.context)? {
            return Ok(Change::Nothing);
        }
        let old = open_old(&self.path)?;
        let earlier = self.context.ledger.entry_of(&self.path)?;
        let adds = old.is_some() && self.destination.adds(earlier.as_ref())?;
        if self.is_discarded() {
            if old.is_none() || adds {
                return Ok(Change::Nothing);
            }
            return self
                .destination
                .check_loses_nothing(earlier.as_ref(), None, &self.context.run)
                .map(|()| Change::Remove);
        }
        if let Some(old) = old.as_ref().filter(|_| adds) {
            self.destination.check_not_replaced(earlier.as_ref(), stamp(old)?)?;
            lock.check_whole()?;
        }
        let is_synced = old.is_some() && self.context.syncs.affords_sync(self.body.file()?.metadata()?.len());
        let (changed, change) = match old {
            Some(old) if adds && self.destination.assemble.is_none() => {
                let is_ours = earlier.is_some_and(|earlier| self.destination.has_shape_of(&earlier));
                (self.append(&old, lock, is_ours, is_synced)?, Change::Append)
            }
            Some(old) if adds => (self.extend(&old, lock, earlier)?, Change::Extend),
            old => {
                let assembled =
                    self.destination.assemble.as_ref().map(|assemble| assemble(self.assembly(None)?));
                let assembled = assembled.transpose()?;
                let new = assembled.as_ref().unwrap_or(self.body.file()?);
                if old.is_some() {
                    self.destination.check_loses_nothing(earlier.as_ref(), Some(new), &self.context.run)?;
                }
                let facts = old.map(|old| old.metadata()).transpose()?;
                (give_name(new, &lock.successor(), facts.as_ref())?, Change::Replace)
            }
        };
        if is_synced {
            changed.sync_all()?
        } else {
            self.context.syncs.sync_later(&self.path)?
        }
        Ok(change)
    }

    fn assembly(&self, old: Option<&File>) -> Result<Assembly> {
        Assembly::new(&self.path, old, self.body.file()?, nearest_folder(&self.path)?, &self.context.run)
    }

    /// Assembles the successor from `old` and the new rows, and gives that file. If the run has written
    /// the file before, it will likely do so again.
    fn extend(&self, old: &File, lock: &Lock, earlier: Option<LedgerEntry>) -> Result<File> {
        let run = &self.context.run;
        let assemble = self.destination.assemble.as_ref().ok_or_else(|| error!("it can't be assembled"))?;
        let mut parts = self.assembly(Some(old))?;
        parts.was_read = earlier.as_ref().is_some_and(|earlier| earlier.was_read);
        let reuse = parts.reuse.clone();
        *reuse.lock()? = Reuse::of(&self.path, old, run)?;
        let new = assemble(parts)?;
        let reuse = reuse.lock()?;
        let facts = old.metadata()?;
        let new = match &reuse.used {
            Some(spare) => {
                inherit(&new, Some(&facts))?;
                fs::rename(&spare.path, lock.successor())?;
                new
            }
            None => give_name(&new, &lock.successor(), Some(&facts))?,
        };
        if earlier.is_some() {
            Spare::keep(&self.path, &new, reuse.kept.clone(), run)?;
        }
        Ok(new)
    }

    /// Copies the new rows to the end of `old`, and gives that file.
    fn append(&self, old: &File, lock: &mut Lock, is_ours: bool, is_synced: bool) -> Result<File> {
        const NOTED: usize = 256;
        let framing = &self.destination.framing;
        let mut content = self.body.file()?;
        let rows_start = framing.opening.len() as u64;
        let copied = content.metadata()?.len() - rows_start;
        let joint = framing.joint(old, copied > framing.closing.len() as u64, is_ours)?;
        let facts = old.metadata()?;
        let old_closing = if facts.len() == 0 { Vec::new() } else { framing.closing.clone() };
        let start = facts.len() - old_closing.len() as u64;
        if copied > NOTED as u64 {
            give_name(content, &rows_path(&self.path), Some(&facts))?;
        }
        let append = Append {
            start,
            end: start + joint.len() as u64 + copied,
            first_bytes: [joint.as_slice(), &read_at(content, rows_start, NOTED)?].concat(),
            rest_at: Some(rows_start + NOTED as u64),
            old_closing,
        };
        lock.note(append, &facts)?;
        if is_synced {
            lock.sync()?;
        }
        if start < facts.len() {
            old.set_len(start)?;
        }
        // In this mode, a line that another program adds at the same moment is not written over.
        let mut end = File::options().append(true).open(&self.path)?;
        end.write_all(&joint)?;
        content.seek(SeekFrom::Start(rows_start))?;
        let mut rows = BufReader::with_capacity(copied.clamp(1, 1 << 20) as usize, content);
        while let piece @ [_, ..] = rows.fill_buf()? {
            let length = piece.len();
            end.write_all(piece)?;
            rows.consume(length);
        }
        Ok(end)
    }
}

impl Steps for Staged {
    fn destination(&self) -> &Destination {
        &self.destination
    }

    fn prepare(&mut self) -> Result<()> {
        // A file that tasks write parts of has no closing, so their rows can go after its end.
        self.body.end()?;
        if let Some(gathering) = self.gathering.take() {
            self.has_gathered_rows = gathering.join(self.body.file()?)?;
        }
        if self.is_discarded() && Some(nearest_folder(&self.path)?) != self.path.parent() {
            return Ok(());
        }
        self.context.syncs.create_folders(&self.path)?;
        // Only under the lock is it settled who is first among parallel iterations.
        let mut lock = Lock::take(&self.path, &self.context)?;
        let change = self.change(&mut lock);
        self.lock = Some(lock);
        self.change = change?;
        if matches!(self.change, Change::Extend | Change::Replace | Change::Remove) {
            check_removable(&self.path)?;
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        let Some(lock) = &mut self.lock else { return Ok(()) };
        match self.change {
            Change::Extend | Change::Replace => replace(&lock.successor(), &self.path)?,
            Change::Remove => rowmill_sdk_os::remove_file(&self.path)?,
            Change::Nothing | Change::Append => {}
        }
        if self.change != Change::Nothing {
            lock.forget_damage();
            let ledger = &self.context.ledger;
            let earlier = ledger.entry_of(&self.path)?;
            if earlier.is_none() {
                self.destination.note_first_commit(&self.context.run)?;
            }
            let was_read = matches!(self.change, Change::Append | Change::Extend)
                && earlier.is_some_and(|earlier| earlier.was_read);
            let stamp = stamp_at(&self.path).ok();
            ledger.note_file(&self.path, LedgerEntry { was_read, stamp, ..self.destination.entry() })?;
        }
        self.lock.take().map_or(Ok(()), Lock::release)?;
        if self.has_rows() { self.destination.note_lasting(&self.context.run) } else { Ok(()) }
    }

    fn abort(&mut self) -> Result<()> {
        self.gathering = None;
        if let Some(mut lock) = self.lock.take() {
            lock.undo()?;
            lock.release()?;
        }
        self.context.run.undo_rows(None)
    }
}
