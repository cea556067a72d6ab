//! The embedded hub: containers, views and users in one SQLite file.

mod catalog;
mod delete;
mod inspect;
mod query;
mod search;
mod shelf;
mod text;
mod users;
mod write;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

pub use inspect::key_of;
use rowmill_sdk::{Context, RealPath, Result, bail, error, jiff::Timestamp};
use rusqlite::{Connection, ErrorCode, OpenFlags};
pub use search::Found;
pub use users::{Profile, verify_password};

use crate::{
    filter::Filter,
    model::Model,
    store::{Container, Each, Key, NAP, OnRefusal, Put, Range, Removal, Search, Store, Watch},
    xml::Element,
};

/// Marks an SQLite file as a hub.
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"RMhb");
const FORMAT: i32 = 1;
/// How long a command waits for another writer.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct Hub {
    db: Connection,
    path: PathBuf,
    /// Whom the journal and `${user_context…}` mean.
    pub user: String,
    stocks: HashMap<String, Arc<catalog::Stock>>,
    changes: Changes,
    growth: write::Growth,
    patience: Duration,
    watch: Option<Watch>,
}

#[derive(Clone, Copy, PartialEq)]
enum Changes {
    CommitAtOnce,
    Held,
    /// A failure has undone what was held, so no commit may seem to succeed.
    Lost,
}

impl Hub {
    /// Opens a hub that exists. A write waits as long as `patience` for another to end.
    pub fn open(path: &Path, patience: Duration) -> Result<Self> {
        if !path.exists() {
            return Err(
                error!("there is no hub at {}", path.display()).help("make one with `rowmill hub init`")
            );
        }
        Self::connect(path, patience, false)
    }

    pub fn open_or_create(path: &Path, patience: Duration) -> Result<Self> {
        Self::connect(path, patience, true)
    }

    fn connect(path: &Path, patience: Duration, may_create: bool) -> Result<Self> {
        let patience = patience.min(Duration::from_secs(86_400));
        let db = open_file(path, patience, may_create).context(|| path.display())?;
        let (user, stocks, growth) = Default::default();
        Ok(Self {
            db,
            path: path.into(),
            user,
            stocks,
            changes: Changes::CommitAtOnce,
            growth,
            patience,
            watch: None,
        })
    }

    /// Runs `read` on one state of the hub, whatever others write meanwhile.
    pub fn reading<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.check_not_lost()?;
        if self.has_changes() {
            self.restore_indexes()?;
            return read(self);
        }
        self.db.execute_batch("BEGIN")?;
        let outcome = read(self);
        self.end("ROLLBACK")?;
        outcome
    }

    /// Runs `write` in the transaction that is open or held, or else in one of its own.
    pub fn writing<T>(&mut self, write: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.check_not_lost()?;
        let opens = !self.has_changes();
        if opens {
            self.lock()?;
        }
        let before = self.db.total_changes();
        let outcome = write(self).and_then(|value| {
            self.db.prepare_cached("UPDATE hub SET revision = random()")?.execute([])?;
            Ok(value)
        });
        let untouched = self.has_changes() && self.db.total_changes() == before;
        match &outcome {
            Ok(_) if opens && self.changes == Changes::CommitAtOnce => self.commit()?,
            Ok(_) => {}
            Err(_) if opens => self.end("ROLLBACK")?,
            Err(error) if error.code.is_some() || untouched => {}
            Err(_) => {
                self.end("ROLLBACK")?;
                if self.changes == Changes::Held {
                    self.changes = Changes::Lost;
                }
            }
        }
        outcome
    }

    /// Writes all of `records`, or none of them if one is refused.
    pub fn put_all(&mut self, batches: Vec<(Put, Vec<Element>)>) -> Result<Vec<Key>> {
        self.writing(|hub| {
            hub.db.execute_batch("SAVEPOINT batches")?;
            let mut keys = Vec::new();
            let outcome = batches.into_iter().try_for_each(|(put, records)| {
                let outcomes = hub.write_records(&put, records, OnRefusal::Stop)?;
                outcomes.into_iter().try_for_each(|key| key.map(|key| keys.push(key)))
            });
            if hub.has_changes() {
                hub.db.execute_batch(if outcome.is_ok() {
                    "RELEASE batches"
                } else {
                    "ROLLBACK TO batches; RELEASE batches"
                })?;
            }
            outcome.map(|()| keys)
        })
    }

    /// A number that differs after any change.
    pub fn revision(&self) -> Result<i64> {
        Ok(self.db.prepare_cached("SELECT revision FROM hub")?.query_row([], |row| row.get(0))?)
    }

    fn lock(&self) -> Result<()> {
        // SQLite's own wait can't be ended, so it is made in short steps.
        self.db.busy_timeout(NAP)?;
        let locked = self.wait_for_lock();
        self.db.busy_timeout(self.patience)?;
        locked
    }

    fn wait_for_lock(&self) -> Result<()> {
        let started = Instant::now();
        while let Err(error) = self.db.execute_batch("BEGIN IMMEDIATE") {
            if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) {
                return Err(error).context(|| self.path.display());
            }
            self.watch.as_ref().map_or(Ok(()), |watch| watch())?;
            if started.elapsed() > self.patience {
                return Err(error!("the hub {} is locked by another transaction", self.path.display())
                    .help("let that one end first, or raise `read_timeout`"));
            }
        }
        Ok(())
    }

    fn end(&mut self, statement: &str) -> Result<()> {
        self.growth = write::Growth::default();
        if self.has_changes() {
            self.db.execute_batch(statement).context(|| self.path.display())?;
        }
        Ok(())
    }

    fn check_not_lost(&self) -> Result<()> {
        if self.changes == Changes::Lost {
            bail!("an earlier failure has undone this transaction's changes, so it can only be rolled back");
        }
        Ok(())
    }
}

fn open_file(path: &Path, patience: Duration, may_create: bool) -> Result<Connection> {
    if may_create {
        create_private(path)?;
    }
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    // SQLite gives a meaning of its own to some relative names, such as `:memory:`.
    let db = Connection::open_with_flags(std::path::absolute(path)?, flags)?;
    db.busy_timeout(patience)?;
    let number = |pragma| db.pragma_query_value(None, pragma, |row| row.get::<_, i32>(0));
    let not_a_hub =
        || error!("this file is not a hub").help("`rowmill hub init` makes one, under a new name");
    match number("application_id") {
        Ok(APPLICATION_ID) if number("user_version")? <= FORMAT => {}
        Ok(APPLICATION_ID) => {
            let format = number("user_version")?;
            return Err(error!("this hub has format {format}, and this Rowmill reads up to {FORMAT}")
                .help("upgrade Rowmill"));
        }
        Ok(0) if may_create && number("page_count")? == 0 => db.execute_batch(&format!(
            "PRAGMA page_size = 8192; PRAGMA journal_mode = WAL; BEGIN;
             PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT}; {} COMMIT;",
            include_str!("format.sql")
        ))?,
        Err(error) if error.sqlite_error_code() != Some(ErrorCode::NotADatabase) => return Err(error.into()),
        _ => return Err(not_a_hub()),
    }
    db.execute_batch("PRAGMA cache_size = -32768; PRAGMA journal_size_limit = 16777216; PRAGMA threads = 2")?;
    db.set_prepared_statement_cache_capacity(128);
    text::register(&db)?;
    Ok(db)
}

/// Makes an empty file that only its owner can read, unless there is one. SQLite gives the files that it
/// keeps beside a hub the same permissions.
fn create_private(path: &Path) -> Result<()> {
    let mut options = std::fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => Err(error.into()),
        Err(_) => Ok(()),
        Ok(_) => {
            // Windows takes no mode. A drive with no permissions refuses this, and can still hold a hub.
            let _ = rowmill_sdk_os::make_private(path);
            Ok(())
        }
    }
}

/// A name for the lock that a writer of the hub at `path` takes.
pub fn lock_name(path: &Path) -> String {
    format!("mdm/hub/{}", path.real_path().as_deref().unwrap_or(path).display())
}

fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

impl Store for Hub {
    fn watch(&mut self, watch: Watch) {
        self.watch = Some(watch);
    }

    fn lock_name(&self) -> Option<String> {
        Some(lock_name(&self.path))
    }

    fn ping(&mut self) -> Result<()> {
        self.revision().map(drop)
    }

    fn check_container(&mut self, container: &Container) -> Result<()> {
        self.model(container).map(drop)
    }

    fn model(&mut self, container: &Container) -> Result<Arc<Model>> {
        Ok(self.stock(&container.name)?.model.clone())
    }

    fn search(&mut self, search: &Search, range: Range, each: &mut Each) -> Result<()> {
        self.reading(|hub| {
            let mut found = hub.find(search, range.limit.map(|limit| limit.saturating_add(range.skip)))?;
            hub.rows(&mut found, range.skip, range.limit, each)
        })
    }

    fn get(&mut self, container: &Container, key: &Key) -> Result<String> {
        Ok(self.item(container, key)?.xml)
    }

    fn put(&mut self, put: &Put, records: Vec<Element>, on_refusal: OnRefusal) -> Result<Vec<Result<Key>>> {
        self.writing(|hub| hub.write_records(put, records, on_refusal))
    }

    fn set_task(&mut self, container: &Container, key: &Key, task: &str) -> Result<()> {
        self.writing(|hub| hub.write_task(container, key, task))
    }

    fn delete(
        &mut self,
        removal: &Removal,
        keys: Vec<Key>,
        on_refusal: OnRefusal,
    ) -> Result<Vec<Result<()>>> {
        self.writing(|hub| hub.delete_keys(removal, keys, on_refusal))
    }

    fn delete_where(&mut self, removal: &Removal, entity: &str, filter: &Filter) -> Result<u64> {
        self.writing(|hub| hub.delete_matches(removal, entity, filter))
    }

    fn hold_changes(&mut self) {
        self.changes = Changes::Held;
    }

    fn has_changes(&self) -> bool {
        !self.db.is_autocommit()
    }

    fn prepare(&mut self) -> Result<()> {
        self.check_not_lost()?;
        self.restore_indexes()
    }

    fn commit(&mut self) -> Result<()> {
        let outcome = self.prepare().and_then(|()| self.end("COMMIT"));
        if outcome.is_err() {
            self.rollback()?;
        }
        outcome
    }

    fn rollback(&mut self) -> Result<()> {
        if self.changes == Changes::Lost {
            self.changes = Changes::Held;
        }
        self.end("ROLLBACK")
    }
}
