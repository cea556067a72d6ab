//! The rows that a run loads into the tables of one database, so that nothing takes them out unnoticed: the next item
//! of a loop, or the run after a failed one.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
};

use rowmill_sdk::{Lifetime, prelude::*};

use super::{
    Growth, Held, Session,
    last_copies::{LastCopies, check_is_empty, key_of},
    reread::Reread,
};
use crate::sql::Tables;

/// A table that a component writes.
#[derive(Clone)]
pub struct Load {
    /// Its name as it stands in SQL.
    pub table: String,
    pub growth: Growth,
}

pub struct Loads {
    place: String,
    state: Arc<Mutex<State>>,
    pub last_copies: LastCopies,
}

#[derive(Default)]
struct State {
    /// By their names in SQL.
    emptied: HashMap<String, Emptied>,
}

/// The last time that the run has emptied a table.
#[derive(Clone)]
struct Emptied {
    names: HashSet<String>,
    component: String,
    loop_position: Vec<usize>,
    has_rows: bool,
    /// The names in the SQL that has run since it got rows.
    named_since: HashSet<String>,
}

impl Loads {
    pub fn of(run: &Run, session: &Session) -> Result<Self> {
        let place = session.peer.endpoint.place();
        let last_copies = LastCopies::of(&place, run)?;
        Ok(Self { state: run.shared(Lifetime::RootJob, &format!("{place} loads"))?, last_copies, place })
    }

    /// What the kernel calls `table`, which is no path.
    fn name_of(&self, table: &str) -> String {
        format!("table {table} of {}", self.place)
    }

    fn key_of(&self, name: &str) -> String {
        key_of(name, &self.place)
    }

    /// Comes before `table` is emptied, and fails if that would lose rows which nothing has used.
    pub fn check_emptying(&self, table: &str, tables: &Tables, held: &mut Held) -> Result<()> {
        let run = held.run;
        let (component, loop_position) =
            (format!("{} {}", run.job()?.name, run.component()?), run.loop_position()?);
        let earlier = self.state.lock()?.emptied.get(table).cloned();
        if let Some(earlier) = &earlier
            && (earlier.has_rows && earlier.component == component && earlier.loop_position != loop_position)
            && !Reread::of(run, held.session)?.may_have_used(&earlier.named_since, tables, held)?
        {
            return Err(error!(
                "it has the rows of the loop's item before, which emptying it again would lose"
            )
            .help(
                "to keep them all, empty the table ahead of the loop and leave out `table_action`; \
                 if they are not needed, delete them with a tDBRow",
            ));
        }
        tables.written.iter().try_for_each(|name| self.last_copies.check_clean_up(name, table, held))?;
        if earlier.is_none() && !run.job()?.rehearsal {
            if let Some(cause) = run.read_flag(self.key_of(table))? {
                check_is_empty(table, &cause, held)?;
            }
            run.lower_flag(self.key_of(table))?;
        }
        run.note_shared_output(self.name_of(table), true)?;
        let names = tables.written.clone();
        let emptied =
            Emptied { names, component, loop_position, has_rows: false, named_since: HashSet::new() };
        self.state.lock()?.emptied.insert(table.into(), emptied);
        Ok(())
    }

    /// Records that SQL uses `tables`. With no names it is a procedure, which may use any.
    pub fn note_use(&self, tables: &Tables) -> Result<()> {
        self.last_copies.note_use(tables)?;
        let mut state = self.state.lock()?;
        for emptied in state.emptied.values_mut().filter(|emptied| emptied.has_rows) {
            emptied.has_rows = !tables.is_call();
            if !emptied.named_since.is_superset(&tables.named) {
                emptied.named_since.extend(tables.named.iter().cloned());
            }
        }
        Ok(())
    }

    /// Records that rows in the table of `load` outlast their subjob, and whether they are committed now.
    pub fn note_rows(&self, load: &Load, tables: &Tables, is_committed: bool, run: &Run) -> Result<()> {
        let mut state = self.state.lock()?;
        if let Some(emptied) = state.emptied.get_mut(&load.table) {
            emptied.has_rows = true;
            if is_committed && !run.job()?.rehearsal {
                run.flag_if_input_is_used_up(self.key_of(&load.table))?;
            }
        }
        if is_committed {
            self.last_copies.note_loaded(&tables.written, run)?;
            run.note_shared_output(self.name_of(&load.table), false)?;
        }
        Ok(())
    }

    /// Records that the job's own SQL has been committed, for so many `rows` of a flow. It has passed on the rows of
    /// the tables that it reads. A procedure may have done so, or may only have written a log.
    pub fn note_sql_committed(&self, tables: &Tables, rows: u64, run: &Run) -> Result<()> {
        let read = &tables.named - &tables.written;
        self.last_copies.note_passed_on(&read, run)?;
        if rows > 0 || tables.named.contains("select") {
            self.last_copies.note_loaded(&tables.filled, run)?;
        }
        for (table, emptied) in &mut self.state.lock()?.emptied {
            let is_passed_on = !read.is_disjoint(&emptied.names);
            emptied.has_rows &= !(is_passed_on || tables.is_call());
            if is_passed_on {
                run.lower_flag(self.key_of(table))?;
            }
        }
        Ok(())
    }
}
