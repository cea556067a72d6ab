//! The server's connections to its hub, and its clients' transactions.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use rowmill_sdk::{Error, Result, bail, error};
use uuid::Uuid;

use crate::{hub::Hub, store::Store};

/// Below a client's usual timeout, so that it hears why its write has to wait.
const LOCK_PATIENCE: Duration = Duration::from_secs(50);
const MAX_IDLE_CONNECTIONS: usize = 4;
const MAX_TRANSACTIONS: usize = 100;
/// Starts the id of every transaction that a hub has begun.
const OWN_ID: &str = "hub-";

/// A transaction's connection, and when it was last used. One that has expired has none.
type Slot = Arc<Mutex<Option<(Hub, Instant)>>>;

pub struct Sessions {
    path: PathBuf,
    timeout: Duration,
    /// Starts the ids that this run of the server gives out.
    prefix: String,
    idle: Mutex<Vec<Hub>>,
    /// By user and id.
    transactions: Mutex<HashMap<(String, String), Slot>>,
}

impl Sessions {
    pub fn new(path: &Path, timeout: Duration) -> Self {
        let prefix = format!("{OWN_ID}{:08x}-", Uuid::new_v4().as_fields().0);
        Self { path: path.into(), timeout, prefix, idle: Mutex::default(), transactions: Mutex::default() }
    }

    fn connect(&self, user: &str) -> Result<Hub> {
        let idle = self.idle.lock()?.pop();
        let mut hub = idle.map_or_else(|| Hub::open(&self.path, LOCK_PATIENCE), Ok)?;
        hub.user = user.into();
        Ok(hub)
    }

    pub fn with_hub<T>(
        &self,
        user: &str,
        transaction: Option<&str>,
        work: impl FnOnce(&mut Hub) -> Result<T>,
    ) -> Result<T> {
        if let Some(id) = transaction {
            let slot = self.join(user, id)?;
            let mut slot = slot.lock()?;
            let (hub, used) = slot.as_mut().ok_or_else(|| self.lost())?;
            let outcome = work(hub);
            *used = Instant::now();
            return outcome;
        }
        let mut hub = self.connect(user)?;
        let outcome = work(&mut hub);
        let mut idle = self.idle.lock()?;
        if idle.len() < MAX_IDLE_CONNECTIONS {
            idle.push(hub);
        }
        outcome
    }

    /// As on Talend's server, an id that is not known starts a transaction.
    fn join(&self, user: &str, id: &str) -> Result<Slot> {
        self.check_id(id)?;
        let (mut transactions, key) = (self.transactions.lock()?, (user.to_owned(), id.to_owned()));
        if let Some(slot) = transactions.get(&key) {
            return Ok(slot.clone());
        } else if transactions.values().filter(|slot| is_open(slot)).count() >= MAX_TRANSACTIONS {
            bail!("{MAX_TRANSACTIONS} transactions are open already");
        }
        let mut hub = self.connect(user)?;
        hub.hold_changes();
        Ok(transactions.entry(key).or_insert(Arc::new(Mutex::new(Some((hub, Instant::now()))))).clone())
    }

    /// An id from before a restart must not pass for a new one, or its commit would seem to succeed.
    fn check_id(&self, id: &str) -> Result<()> {
        if id.starts_with(OWN_ID) && !id.starts_with(&self.prefix) { Err(self.lost()) } else { Ok(()) }
    }

    fn lost(&self) -> Error {
        error!(
            "the transaction was rolled back, because it was idle for {:?} or the server was restarted",
            self.timeout
        )
    }

    pub fn begin(&self, user: &str) -> Result<String> {
        let id = format!("{}{}", self.prefix, Uuid::new_v4().simple());
        self.join(user, &id).map(|_| id)
    }

    pub fn list(&self, user: &str) -> Result<String> {
        let transactions = self.transactions.lock()?;
        let own = transactions.iter().filter(|((owner, _), slot)| owner == user && is_open(slot));
        Ok(own.map(|((_, id), _)| format!("{id}\n")).collect())
    }

    pub fn end(&self, user: &str, id: &str, commit: bool) -> Result<()> {
        let id = percent_encoding::percent_decode_str(id).decode_utf8()?;
        let slot = self.transactions.lock()?.remove(&(user.into(), id.to_string()));
        let Some(slot) = slot else { return if commit { self.check_id(&id) } else { Ok(()) } };
        // Closing a connection rolls it back.
        let open = slot.lock()?.take();
        if commit { open.ok_or_else(|| self.lost())?.0.commit() } else { Ok(()) }
    }

    /// Rolls back the transactions that their clients have left, since each keeps others from writing.
    pub fn expire(&self) -> Result<()> {
        let slots: Vec<_> = self.transactions.lock()?.values().cloned().collect();
        for mut slot in slots.iter().filter_map(|slot| slot.try_lock().ok()) {
            slot.take_if(|(_, used)| used.elapsed() > self.timeout);
        }
        Ok(())
    }
}

fn is_open(slot: &Slot) -> bool {
    slot.try_lock().map_or(true, |slot| slot.is_some())
}
