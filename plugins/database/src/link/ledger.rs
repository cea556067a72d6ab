//! Whose work an open transaction holds, so that its end can be reported to the kernel.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use rowmill_sdk::prelude::*;

use super::{
    Held, Session,
    counts::{Counts, Growth},
    last_copies::Guards,
    loads::{Load, Loads},
    reread::Reread,
};
use crate::sql::Tables;

/// One component, in one attempt of its subjob.
pub struct Author {
    pub run: Run,
    /// The number of that attempt, which the subjob's other writers share.
    pub attempt: usize,
    pub may_be_retried: bool,
    job: String,
    component: String,
    has_lasting_work: AtomicBool,
    /// Whether its subjob has failed, and it is writing the rows that came before that.
    pub is_winding_up: AtomicBool,
    pub tables: Tables,
    pub guards: Guards,
    reread: Reread,
    loads: Loads,
    counts: Counts,
    load: OnceLock<Load>,
    has_filled_table: AtomicBool,
    has_changed_tables: AtomicBool,
}

impl Author {
    pub fn new(run: &Run, attempt: usize, session: &Session, tables: Tables) -> Result<Arc<Self>> {
        let loads = Loads::of(run, session)?;
        let guards = loads.last_copies.guard(&tables, session, run)?;
        Ok(Arc::new(Self {
            run: run.clone(),
            attempt,
            may_be_retried: run.may_be_retried()?,
            job: run.job()?.name,
            component: run.component()?,
            has_lasting_work: false.into(),
            is_winding_up: false.into(),
            tables,
            guards,
            reread: Reread::of(run, session)?,
            loads,
            counts: Counts::of(run, &session.peer.endpoint)?,
            load: OnceLock::new(),
            has_filled_table: false.into(),
            has_changed_tables: false.into(),
        }))
    }

    /// No change is harmless to a table that a retry reads: the rows that were deleted would be missing from
    /// the second attempt, and those that were updated would be updated again. A rerun would miss them too.
    pub fn weigh(&self, repeat: Repeat, held: &mut Held) -> Result<Repeat> {
        if repeat == Repeat::Nothing {
            return Ok(repeat);
        }
        let names_no_table = repeat == Repeat::Unknown && self.tables.written.is_empty();
        let seen = self.reread.note_change(&self.tables, names_no_table, held)?;
        if self.load.get().is_none() {
            self.loads.note_use(&self.tables)?;
        }
        // The subjob's record must name the tables, even if another subjob commits the change.
        if !self.has_changed_tables.swap(true, Relaxed) {
            self.count(0)?;
        }
        if seen.by_rerun {
            held.note_input_used_up("had changed tables that the run reads")?;
        }
        Ok(if seen.by_retry && self.may_be_retried { repeat.max(Repeat::Harmful) } else { repeat })
    }

    /// Has `prepare` do the table action of `load`. If that `empties` the table, it fails rather than lose rows.
    pub fn begin_load<T>(
        &self,
        load: Load,
        empties: bool,
        held: &mut Held,
        prepare: impl FnOnce(&mut Held) -> Result<T>,
    ) -> Result<T> {
        let load = self.load.get_or_init(|| load);
        if !empties {
            return prepare(held);
        }
        self.loads.check_emptying(&load.table, &self.tables, held)?;
        self.counts.forget(&self.tables, &self.run)?;
        let prepared = prepare(held)?;
        held.credit(0, Repeat::Harmless)?;
        self.reread.note_emptied(&self.tables).map(|()| prepared)
    }

    /// Records that `rows` of its rows have been committed, by work that can be repeated as `repeat` says.
    pub fn note_committed(&self, rows: u64, repeat: Repeat) -> Result<()> {
        if repeat != Repeat::Nothing || rows > 0 {
            self.count(rows)?;
        }
        match self.load.get() {
            Some(load) if rows > 0 => self.loads.note_rows(load, &self.tables, true, &self.run)?,
            None if repeat == Repeat::Unknown => {
                self.loads.note_sql_committed(&self.tables, rows, &self.run)?
            }
            _ => {}
        }
        if rows > 0 { self.note_replaceable() } else { Ok(()) }
    }

    /// Records that its rows outlast its subjob, in a transaction or in a table that has none.
    pub fn note_delivered(&self) -> Result<()> {
        self.load.get().map_or(Ok(()), |load| self.loads.note_rows(load, &self.tables, false, &self.run))?;
        self.note_replaceable()
    }

    /// Keeps what its work, of which so many `rows` are committed now, means for the sizes of its tables.
    fn count(&self, rows: u64) -> Result<()> {
        let Self { counts, tables, run, .. } = self;
        let growth = self.load.get().map_or(Growth::Unknown, |load| load.growth);
        if growth == Growth::Unknown {
            counts.forget(tables, run)?;
        }
        let loaded = self
            .load
            .get()
            .into_iter()
            .flat_map(|load| tables.written.iter().map(|name| (name, &load.table)));
        let mut all = loaded.chain(tables.targets.iter().map(|(name, table)| (name, table)));
        all.try_for_each(|(name, table)| counts.add((name, table), growth, rows, run))
    }

    /// If it empties its table first, its next run will replace its rows.
    fn note_replaceable(&self) -> Result<()> {
        if self.tables.is_emptied && !self.has_filled_table.swap(true, Relaxed) {
            self.run.note_replaceable("its rows in a table that it empties first".into())?;
        }
        Ok(())
    }

    /// Has the kernel refuse a retry that would repeat this work. `fate` ends the sentence.
    pub fn note_lasting(&self, fate: impl FnOnce() -> String) -> Result<()> {
        if self.has_lasting_work.swap(true, Relaxed) {
            return Ok(());
        }
        self.run.note_lasting(format!("its work {}", fate()))
    }
}

/// What comes of doing some work twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Repeat {
    /// No statement of it has succeeded.
    Nothing,
    /// The same as of doing it once, as with an upsert.
    Harmless,
    /// The table may get rows twice.
    Harmful,
    /// It is the job's own SQL, which may do anything to any table.
    Unknown,
}

pub struct Entry {
    pub author: Arc<Author>,
    /// The rows that its author counts as delivered.
    rows: u64,
    pub repeat: Repeat,
    /// Whether its attempt is over.
    has_ended: bool,
}

impl Entry {
    pub fn note_lasting(&self, fate: impl FnOnce() -> String) -> Result<()> {
        if self.repeat <= Repeat::Harmless { Ok(()) } else { self.author.note_lasting(fate) }
    }

    pub fn note_committed(&self) -> Result<()> {
        self.author.note_committed(self.rows, self.repeat)
    }

    pub fn has_rows(&self) -> bool {
        self.rows > 0
    }

    pub fn note_undone(&self) -> Result<()> {
        if self.has_ended && self.has_rows() {
            self.author.run.note_replaceable("its rows, which are rolled back".into())?;
        }
        self.author.run.undo_rows(Some(self.rows))
    }

    fn is_running_in(&self, attempt: usize) -> bool {
        !self.has_ended && self.author.attempt == attempt
    }
}

#[derive(Default)]
pub struct Ledger(Vec<Entry>);

impl Ledger {
    pub fn add(&mut self, author: &Arc<Author>, rows: u64, repeat: Repeat) {
        match self.0.iter_mut().rfind(|entry| Arc::ptr_eq(&entry.author, author)) {
            Some(entry) => {
                entry.rows += rows;
                entry.repeat = entry.repeat.max(repeat);
            }
            None => self.0.push(Entry { author: author.clone(), rows, repeat, has_ended: false }),
        }
    }

    pub fn entries(&self) -> &[Entry] {
        &self.0
    }

    pub fn of_attempt(&self, attempt: usize) -> impl Iterator<Item = &Entry> {
        self.0.iter().filter(move |entry| entry.is_running_in(attempt))
    }

    pub fn take_attempt(&mut self, attempt: usize) -> Vec<Entry> {
        self.0.extract_if(.., |entry| entry.is_running_in(attempt)).collect()
    }

    pub fn take_all(&mut self) -> Vec<Entry> {
        std::mem::take(&mut self.0)
    }

    /// Keeps one entry for all the ended runs of a component, so that a long loop doesn't grow the ledger.
    pub fn end_attempt(&mut self, attempt: usize) {
        for mut entry in self.take_attempt(attempt) {
            let Author { job, component, .. } = &*entry.author;
            let is_earlier_run = |other: &Entry| {
                other.has_ended && other.author.job == *job && other.author.component == *component
            };
            if let Some(position) = self.0.iter().position(is_earlier_run) {
                let earlier = self.0.swap_remove(position);
                entry.rows += earlier.rows;
                entry.repeat = entry.repeat.max(earlier.repeat);
            }
            self.0.push(Entry { has_ended: true, ..entry });
        }
    }
}
