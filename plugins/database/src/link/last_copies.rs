//! Tables with the only copy of some rows, because a run has loaded them, used up its input, and failed.
//!
//! Neither the rerun nor the clean-up after the failure may delete such rows. A load raises a flag for each component
//! whose SQL has deleted from its table or run a routine, and one for the clean-up. Any other component may still
//! empty the table, as the user does to go on.

use std::{
    collections::{HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
    sync::{Arc, Mutex},
};

use rowmill_sdk::{Lifetime, prelude::*};

use super::{Held, Session};
use crate::sql::{Dialect, Tables, with_values};

/// Stands for all the components that follow a failure.
const CLEAN_UP: &str = "a clean-up";

/// Stands for any table, since a routine names none.
const ANY_TABLE: &str = "";

pub struct LastCopies {
    place: String,
    state: Arc<Mutex<State>>,
}

/// Tables go by their plain names.
#[derive(Default)]
struct State {
    /// The components that have deleted from each table.
    deleters: HashMap<String, HashSet<String>>,
    /// By flag, what an earlier run has written in it.
    inherited: HashMap<String, Option<String>>,
    /// For each table that the run has loaded, the flags that stay until its rows are passed on.
    loaded: HashMap<String, HashSet<String>>,
    /// The names that the run's SQL has read.
    read: HashSet<String>,
}

/// A table whose rows must not be deleted.
pub struct Guarded {
    name: String,
    /// Its name in SQL.
    table: String,
    /// What used up the input of the run that loaded it.
    cause: String,
}

/// The tables that one component might delete such rows from.
#[derive(Default)]
pub struct Guards {
    /// By a `DELETE` with a `WHERE`.
    pub of_deletes: Vec<Guarded>,
    pub of_routines: Vec<Guarded>,
}

/// The kernel records flags and notes, and a name could hold a word that is also a password.
pub fn key_of(name: &str, place: &str) -> String {
    let mut hasher = DefaultHasher::new();
    format!("table {name} of {place}").hash(&mut hasher);
    format!("table {}", hasher.finish())
}

impl LastCopies {
    pub fn of(place: &str, run: &Run) -> Result<Self> {
        Ok(Self {
            place: place.into(),
            state: run.shared(Lifetime::RootJob, &format!("{place} last copies"))?,
        })
    }

    fn flag(&self, name: &str, deleter: &str) -> String {
        key_of(&format!("{name} emptied by {deleter}"), &self.place)
    }

    /// Comes before a component's SQL runs. It fails if that would empty a guarded table, and gives those whose
    /// fate only the server can tell.
    pub fn guard(&self, tables: &Tables, session: &Session, run: &Run) -> Result<Guards> {
        let mut guards = Guards::default();
        // A tDBSP has no SQL.
        let runs_routine = tables.runs_routine || tables.named.is_empty();
        if (tables.deleted.is_empty() && !runs_routine) || run.job()?.rehearsal {
            return Ok(guards);
        }
        let deleter = format!("{} {}", run.job()?.name, run.component()?);
        for deletion in &tables.deleted {
            let (name, table) = (deletion.name.clone(), deletion.table.clone());
            self.state.lock()?.deleters.entry(name.clone()).or_default().insert(deleter.clone());
            let Some(cause) = self.cause(&name, &deleter, run)? else { continue };
            if !deletion.is_whole {
                guards.of_deletes.push(Guarded { name, table, cause });
                continue;
            }
            check_is_empty(&table, &cause, &mut session.hold(run)?).context(|| format!("table `{name}`"))?;
            self.state.lock()?.inherited.insert(self.flag(&name, &deleter), None);
            run.lower_flag(self.flag(&name, &deleter))?;
        }
        if runs_routine {
            self.state.lock()?.deleters.entry(ANY_TABLE.into()).or_default().insert(deleter.clone());
            if self.cause(ANY_TABLE, &deleter, run)?.is_some() {
                guards.of_routines = self.all_guarded(&deleter, &mut session.hold(run)?)?;
            }
        }
        Ok(guards)
    }

    /// What used up the input of the rows in the table `name`, if `deleter` must leave them.
    fn cause(&self, name: &str, deleter: &str, run: &Run) -> Result<Option<String>> {
        if let Some(cause) = self.cause_for_clean_up(name, run)? {
            return Ok(Some(cause));
        }
        let (flag, mut state) = (self.flag(name, deleter), self.state.lock()?);
        if !state.inherited.contains_key(&flag) {
            let cause = run.read_flag(flag.clone())?;
            if cause.is_some() {
                // This run's success lowers it.
                run.flag_if_input_is_used_up(flag.clone())?;
            }
            state.inherited.insert(flag.clone(), cause);
        }
        Ok(state.inherited[&flag].clone().filter(|_| !state.read.contains(name)))
    }

    fn cause_for_clean_up(&self, name: &str, run: &Run) -> Result<Option<String>> {
        if run.follows_failure()? { run.read_flag(self.flag(name, CLEAN_UP)) } else { Ok(None) }
    }

    /// Fails if the table `name`, which is `table` in SQL, has rows that the clean-up after a failure must leave.
    pub fn check_clean_up(&self, name: &str, table: &str, held: &mut Held) -> Result<()> {
        self.cause_for_clean_up(name, held.run)?.map_or(Ok(()), |cause| check_is_empty(table, &cause, held))
    }

    fn all_guarded(&self, deleter: &str, held: &mut Held) -> Result<Vec<Guarded>> {
        let (dialect, run) = (held.dialect(), held.run);
        let follows_failure = run.follows_failure()?;
        let mut guarded = Vec::new();
        // Not every database has such a catalogue.
        for rows in held.enquire(|held| held.fetch(dialect.all_tables().into()))?.unwrap_or_default() {
            for (schema, table) in rows.column(0).values().zip(rows.column(1).values()) {
                let name = table.to_string().to_lowercase();
                // A routine that follows a load is there to take its rows further.
                if !follows_failure && self.state.lock()?.loaded.contains_key(&name) {
                    continue;
                }
                let table = [schema, table].map(|part| dialect.quote(&part.to_string())).join(".");
                guarded.extend(self.cause(&name, deleter, run)?.map(|cause| Guarded { name, table, cause }));
            }
        }
        Ok(guarded)
    }

    /// Records that SQL reads `tables`.
    pub fn note_use(&self, tables: &Tables) -> Result<()> {
        let read = &mut self.state.lock()?.read;
        for name in tables.named.difference(&tables.written) {
            if !read.contains(name) {
                read.insert(name.clone());
            }
        }
        Ok(())
    }

    /// Records that rows are committed to the tables `names`.
    pub fn note_loaded(&self, names: &HashSet<String>, run: &Run) -> Result<()> {
        let State { deleters, loaded, inherited, .. } = &mut *self.state.lock()?;
        for name in names.iter().map(String::as_str).chain((!names.is_empty()).then_some(ANY_TABLE)) {
            let deleters = [name, ANY_TABLE].into_iter().filter_map(|name| deleters.get(name)).flatten();
            let raised = loaded.entry(name.into()).or_default();
            for flag in deleters.map(String::as_str).chain([CLEAN_UP]).map(|deleter| self.flag(name, deleter))
            {
                if raised.insert(flag.clone()) && !run.job()?.rehearsal {
                    inherited.entry(flag.clone()).or_default();
                    run.flag_if_input_is_used_up(flag)?;
                }
            }
        }
        Ok(())
    }

    /// Records that SQL which has read the tables `names` is committed.
    pub fn note_passed_on(&self, names: &HashSet<String>, run: &Run) -> Result<()> {
        let loaded = &mut self.state.lock()?.loaded;
        let mut flags =
            loaded.iter_mut().filter(|(name, _)| names.contains(*name)).flat_map(|(_, flags)| flags.drain());
        flags.try_for_each(|flag| run.lower_flag(flag))
    }
}

impl Held<'_> {
    /// Has `delete` run the statement `sql`, and undoes that if it has deleted guarded rows.
    pub(super) fn guarding_delete(
        &mut self,
        sql: &str,
        delete: impl FnOnce(&mut Self) -> Result<u64>,
    ) -> Result<u64> {
        let guarded = self.author.map_or(&[][..], |author| &author.guards.of_deletes);
        let Some(guarded) = guarded.iter().find(|guarded| sql.contains(&guarded.table)) else {
            return delete(self);
        };
        self.undoably(|held| if delete(held)? == 0 { Ok(0) } else { Err(held.refuse(guarded)) })
    }

    /// Does `work`, which may run routines, and undoes it if a guarded table has fewer rows afterwards.
    pub(super) fn guarding_routines<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let guarded = self.author.map_or(&[][..], |author| &author.guards.of_routines);
        if guarded.is_empty() {
            return work(self);
        }
        // A table that is gone, or that the user may not read, has no rows to lose here.
        let count = |held: &mut Self, guarded: &Guarded| {
            let query = format!("SELECT COUNT(*) FROM {}", guarded.table);
            held.enquire(|held| held.count(query)).map(|count| count.unwrap_or(0))
        };
        let before = guarded.iter().map(|guarded| count(self, guarded)).collect::<Result<Vec<_>>>()?;
        for (guarded, _) in guarded.iter().zip(&before).filter(|(_, rows)| **rows > 0) {
            if self.may_delete_for_good(guarded)? {
                return Err(guarded.refusal());
            }
        }
        self.undoably(|held| {
            let done = work(held)?;
            for (guarded, &before) in guarded.iter().zip(&before) {
                if count(held, guarded)? < before {
                    return Err(held.refuse(guarded));
                }
            }
            Ok(done)
        })
    }

    /// Does `work` in a transaction, even where each statement would commit by itself.
    fn undoably<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.commits_each_batch() && !self.in_transaction() { self.attempt(work)? } else { work(self) }
    }

    /// The failure that follows a deletion of guarded rows, which no later commit may keep.
    fn refuse(&mut self, guarded: &Guarded) -> Error {
        if !self.ends_with_subjob() {
            self.spoil("it would delete rows that may not come again");
        }
        guarded.refusal()
    }

    /// Whether a routine of MySQL's deletes from the table in a way that no rollback would undo.
    fn may_delete_for_good(&mut self, guarded: &Guarded) -> Result<bool> {
        // If the session's database has a table of this name, that one is meant, and only routines that reach it count.
        let sql = "SELECT 1 FROM information_schema.routines WHERE LOWER(routine_definition) REGEXP \
                   CONCAT(IF(LOWER(routine_definition) LIKE '%commit%', '(delete|', '('), \
                   'truncate|drop)[^;]*[^[:alnum:]_;]', ?, '([^[:alnum:]_]|$)') \
                   AND IF(EXISTS (SELECT 1 FROM information_schema.tables \
                   WHERE table_schema = DATABASE() AND LOWER(table_name) = ?), \
                   INSTR(?, CONCAT('`', DATABASE(), '`.')) = 1 AND (routine_schema = DATABASE() \
                   OR INSTR(LOWER(routine_definition), LOWER(DATABASE())) > 0), TRUE)";
        let Guarded { name, table, .. } = guarded;
        Ok(self.dialect() == Dialect::MySql && self.finds_any(with_values(sql, &[name, name, table]))?)
    }
}

impl Guarded {
    fn refusal(&self) -> Error {
        refusal(&self.cause).context(format!("table `{}`", self.name))
    }
}

fn refusal(cause: &str) -> Error {
    error!("it holds rows that may not come again, from a run that failed after {cause}").help(
        "take the rows where they belong, empty the table of those that the job deletes, and run the job again",
    )
}

/// Fails if `table` still has the rows of a run that failed after `cause`.
pub fn check_is_empty(table: &str, cause: &str, held: &mut Held) -> Result<()> {
    let any_row = held.dialect().any_row(table);
    // The table may have been dropped since.
    let has_rows = held.enquire(|held| held.finds_any(any_row.into()))?.unwrap_or(false);
    if has_rows { Err(refusal(cause)) } else { Ok(()) }
}
