//! How many rows each table must have for a resumed run to skip the work that wrote to it.
//!
//! A run that succeeds counts nothing. One that fails counts its tables at its end, and of one that is killed, the
//! rows that it had inserted are known.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use rowmill_sdk::{Lifetime, Task, TaskRef, prelude::*, serde_json};

use super::{Endpoint, Link, Server, apart, is_session_fault, probe::LOGIN};
use crate::sql::Tables;

/// How long counting may delay the end of a run that has failed.
const PATIENCE: Duration = Duration::from_secs(10);

/// What the rows that a component delivers do to its table.
#[derive(Clone, Copy, PartialEq)]
pub enum Growth {
    /// Each is a new row.
    Inserts,
    /// Each may be a row that the table has.
    Merges,
    /// The table may lose rows.
    Unknown,
}

/// Those of one database.
#[derive(Clone)]
pub struct Counts {
    endpoint: Arc<Endpoint>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// By a table's name in SQL, its plain name and the rows that it must have from this run and those it resumes.
    tables: HashMap<String, (String, u64)>,
    counts_at_failure: bool,
}

impl Counts {
    pub fn of(run: &Run, endpoint: &Arc<Endpoint>) -> Result<Self> {
        let state = run.shared(Lifetime::RootJob, &format!("{} counts", endpoint.place()))?;
        Ok(Self { endpoint: endpoint.clone(), state })
    }

    /// The kernel records keys, and a name could hold a word that is also a password.
    fn key_of(&self, table: &str) -> String {
        let mut hasher = DefaultHasher::new();
        (self.endpoint.place(), table).hash(&mut hasher);
        format!("count {}", hasher.finish())
    }

    fn record(&self, table: &str, (name, least): &(String, u64), run: &Run) -> Result<()> {
        let fact = serde_json::to_value((table, name, least))?;
        run.note_output(self.endpoint.place(), self.key_of(table), fact).map(drop)
    }

    /// Records that so many `rows` have been committed to `table`, whose plain name is `name`.
    pub fn add(&self, (name, table): (&str, &str), growth: Growth, rows: u64, run: &Run) -> Result<()> {
        let mut state = self.state.lock()?;
        if !std::mem::replace(&mut state.counts_at_failure, true) {
            run.at_failure(TaskRef::new(Counting { counts: self.clone(), run: run.clone() }))?;
        }
        let known = state.tables.entry(table.into()).or_insert_with(|| (name.into(), 0));
        known.1 = match growth {
            Growth::Inserts => known.1 + rows,
            Growth::Merges => known.1.max(rows.min(1)),
            Growth::Unknown => known.1,
        };
        self.record(table, known, run)
    }

    /// Records that the run itself may delete rows from `tables`.
    pub fn forget(&self, tables: &Tables, run: &Run) -> Result<()> {
        for (table, known) in &mut self.state.lock()?.tables {
            if tables.is_call() || tables.written.contains(&known.0) {
                known.1 = 0;
                self.record(table, known, run)?;
                run.remember(self.key_of(table), serde_json::Value::Null)?;
            }
        }
        Ok(())
    }

    /// Tells the kernel whether a table has lost rows since skipped work wrote to it.
    fn recheck(&self, run: &Run) -> Result<()> {
        let place = self.endpoint.place();
        let outputs = run.unchecked_outputs(place.clone())?;
        if outputs.is_empty() {
            return Ok(());
        }
        let mut session = None;
        for (key, fact) in outputs {
            let (table, name, least): (String, String, u64) = serde_json::from_value(fact)?;
            self.state.lock()?.tables.entry(table.clone()).or_insert((name, least));
            let expected = least.max(run.recall(key)?.and_then(|count| count.as_u64()).unwrap_or(0));
            if expected == 0 {
                continue;
            }
            let session = match &session {
                Some(session) => session,
                None => session.insert(self.endpoint.independent_session(run, false)?),
            };
            let loss = match session.hold(run)?.count(count_query(&table)) {
                Ok(count) if count >= expected => continue,
                Ok(count) => {
                    error!("skipped work had left {expected} rows in {table}, which now has {count}")
                }
                Err(error) if is_session_fault(&error) => return Err(error),
                Err(error) => error!("skipped work had written to {table}, which can't be counted: {error}"),
            };
            return run.note_outputs_checked(place, Some(loss));
        }
        run.note_outputs_checked(place, None)
    }
}

fn count_query(table: &str) -> String {
    format!("SELECT COUNT(*) FROM {table}")
}

/// The counting at the end of a run that has failed.
#[derive(Clone)]
struct Counting {
    counts: Counts,
    run: Run,
}

impl Task for Counting {
    fn run(&self, _part: usize) -> Result<()> {
        let Self { counts, run } = self.clone();
        run.check_signal()?;
        let count_all = move || {
            let tables = Vec::from_iter(counts.state.lock()?.tables.keys().cloned());
            let session = counts.endpoint.independent_session(&run, false)?;
            for table in tables {
                // The run may have dropped it, or it was a temporary one.
                if let Ok(count) = session.hold(&run)?.count(count_query(&table)) {
                    run.remember(counts.key_of(&table), count.into())?;
                }
            }
            Ok(())
        };
        let started = Instant::now();
        apart::apart(count_all, || match started.elapsed() < PATIENCE {
            true => self.run.check_signal(),
            false => Err(apart::silent()),
        })
    }
}

impl Server {
    /// See [`Component::recheck`].
    pub fn recheck(self, plan: &Plan) -> Result<()> {
        if self.url.is_none() || !LOGIN.iter().all(|setting| plan.is_known(setting)) {
            return Ok(());
        }
        let run = plan.run()?;
        Counts::of(&run, &self.plan(plan)?)?.recheck(&run)
    }
}

impl Link {
    /// A shared connection is checked by its tDBConnection.
    pub fn recheck(self, plan: &Plan) -> Result<()> {
        self.server.recheck(plan)
    }
}
