//! Copying many tables from one database to another, side by side.

mod cascades;
mod catalogue;
mod changes;
mod choice;
mod copy;
mod definitions;
mod keys;
mod marks;
mod record;
mod tally;
mod transfer;

use std::sync::{Arc, Mutex};

use catalogue::Side;
pub use choice::Choice;
pub use copy::Copied;
use copy::TableCopy;
use rowmill_sdk::{JobInfo, boundary::guard, prelude::*};
use rowmill_sdk_sql::CopierRef;

use crate::{
    link::{Endpoint, Session},
    sql::Dialect,
};

/// A tDBSync, as it is planned.
pub struct Rules {
    pub from: Arc<Endpoint>,
    pub from_schema: Option<String>,
    pub to: Arc<Endpoint>,
    pub to_schema: Option<String>,
    pub copier: Option<CopierRef>,
    pub choice: Choice,
    pub keys: IndexMap<String, Vec<String>>,
    pub incremental: Vec<String>,
    pub lookback: Option<Value>,
    pub deletes: bool,
    pub connections: usize,
}

/// What has come of each table, by its name.
pub type Outcomes = Vec<(String, Result<Copied>)>;

/// One run of a tDBSync.
struct Syncing<'a> {
    rules: &'a Rules,
    run: &'a Run,
    job: JobInfo,
    from: Side,
    to: Side,
}

/// The connections of one thread.
struct Sessions {
    source: Arc<Session>,
    target: Arc<Session>,
}

impl Rules {
    /// Fails only if no table can be tried, or a signal comes.
    pub fn sync(&self, run: &Run) -> Result<Outcomes> {
        let sessions = self.connect(run)?;
        let from = Side::new(&self.from, self.from_schema.as_deref(), &mut sessions.source.hold(run)?);
        let to = Side::new(&self.to, self.to_schema.as_deref(), &mut sessions.target.hold(run)?);
        let from = from.map_err(|error| error.at(["from"]))?;
        let to = to.map_err(|error| error.at(["to"]))?;
        if from.place() == to.place() {
            return Err(error!("`from` and `to` are the same")
                .help("name another database, or another schema in `to_schema`")
                .at(["to"]));
        }
        let listed = sessions.source.hold(run)?.texts(from.dialect.tables_of(&from.schema));
        let chosen =
            self.choice.among(listed.map_err(|error| error.at(["from"]))?, &self.keys, to.dialect)?;
        record::create_table(&to, &mut sessions.target.hold(run)?).map_err(|error| error.at(["to"]))?;

        let syncing = Syncing { rules: self, run, job: run.job()?, from, to };
        let mut outcomes = syncing.side_by_side(&chosen.tables, sessions)?;
        if outcomes.iter().any(|(_, outcome)| outcome.is_ok()) {
            syncing.retry_dependants(&mut outcomes, self.deletes)?;
        }
        if self.deletes {
            syncing.retry_deleting_last(&mut outcomes)?;
        }
        outcomes.extend(chosen.refused.into_iter().map(|(name, error)| (name, Err(error))));
        Ok(outcomes)
    }

    fn connect(&self, run: &Run) -> Result<Sessions> {
        let source = self.from.independent_session(run, false).map_err(|error| error.at(["from"]))?;
        let target = self.to.independent_session(run, true).map_err(|error| error.at(["to"]))?;
        Ok(Sessions { source, target })
    }
}

impl Syncing<'_> {
    /// The threads mostly wait for the servers, so they are not the kernel's.
    fn side_by_side(&self, tables: &[String], first: Sessions) -> Result<Outcomes> {
        let waiting = Mutex::new(tables.iter());
        let outcomes = Mutex::new(Outcomes::new());
        let work = |sessions: Sessions| {
            let mut sessions = Some(sessions);
            loop {
                let Some(table) = waiting.lock()?.next() else { return Ok::<_, Error>(()) };
                let outcome = self.copy(table, &mut sessions, self.rules.deletes);
                self.run.check_signal()?;
                outcomes.lock()?.push((table.clone(), outcome));
            }
        };
        // SQLite has one writer at a time.
        let threads =
            if self.to.dialect == Dialect::Sqlite { 1 } else { self.rules.connections.min(tables.len()) };
        std::thread::scope(|scope| {
            // If a server takes no more connections, those that it has taken do the work.
            let helper = || self.rules.connect(self.run).map_or(Ok(()), work);
            let helpers: Vec<_> = (1..threads).map(|_| scope.spawn(helper)).collect();
            work(first)?;
            helpers
                .into_iter()
                .try_for_each(|helper| helper.join().map_err(|_| error!("a table's thread broke off"))?)
        })?;
        let mut outcomes = outcomes.into_inner()?;
        outcomes.sort_by(|one, other| one.0.cmp(&other.0));
        Ok(outcomes)
    }

    /// A table whose foreign key has refused a row, or that has lost a deadlock, may succeed now that others are
    /// done. Each round brings one more level of such tables in.
    fn retry_dependants(&self, outcomes: &mut Outcomes, deletes: bool) -> Result<()> {
        let mut sessions = None;
        let mut has_progressed = true;
        while std::mem::take(&mut has_progressed) {
            for (table, outcome) in outcomes.iter_mut().filter(|(_, outcome)| may_depend(outcome)) {
                *outcome = self.copy(table, &mut sessions, deletes);
                self.run.check_signal()?;
                has_progressed |= outcome.is_ok();
            }
        }
        Ok(())
    }

    /// A child's new rows may wait for its parent's, while the parent's deletes wait for the child's. Such tables
    /// get their rows first, and their deletes in a second transaction.
    fn retry_deleting_last(&self, outcomes: &mut Outcomes) -> Result<()> {
        let waiting = outcomes.iter().filter(|(_, outcome)| may_depend(outcome));
        let mut written: Outcomes = waiting
            .filter_map(|(table, outcome)| Some((table.clone(), Err(outcome.as_ref().err()?.clone()))))
            .collect();
        self.retry_dependants(&mut written, false)?;
        if !written.iter().any(|(_, outcome)| outcome.is_ok()) {
            return Ok(());
        }
        self.retry_dependants(outcomes, true)?;
        for (table, first) in written {
            if let (Ok(first), Some((_, Ok(last)))) =
                (first, outcomes.iter_mut().find(|(name, _)| *name == table))
            {
                let mut counts = first.counts;
                counts.deleted += last.counts.deleted;
                *last = Copied { counts, ..first };
            }
        }
        Ok(())
    }

    /// A failure may leave a connection broken, or in the middle of a query, so the next table gets new ones.
    fn copy(&self, table: &str, kept: &mut Option<Sessions>, deletes: bool) -> Result<Copied> {
        let sessions = kept.take().map_or_else(|| self.rules.connect(self.run), Ok)?;
        let copied = {
            let mut source = sessions.source.hold(self.run)?;
            let mut target = sessions.target.hold(self.run)?;
            let copied =
                guard(|| TableCopy::new(self, table, &mut source)?.run(&mut source, &mut target, deletes));
            copied.inspect_err(|_| target.close())?
        };
        *kept = Some(sessions);
        Ok(copied)
    }
}

/// Whether a table has failed in a way that another table's copy may mend.
fn may_depend(outcome: &Result<Copied>) -> bool {
    outcome
        .as_ref()
        .is_err_and(|error| matches!(error.code.as_deref(), Some("23503" | "23000" | "40001" | "40P01")))
}
