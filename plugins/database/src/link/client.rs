//! Which session a component gets, and how the work of a subjob's writers ends with the subjob.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, AtomicUsize, Ordering},
    },
};

use rowmill_sdk::{Handle, Lifetime, Transaction, TransactionRef, prelude::*, tracing};

use super::{
    Database, Endpoint, Held, Session,
    ledger::Author,
    loads::Loads,
    reread::{self, Reread},
    shared_session,
    spare::Spare,
};
use crate::sql::{Dialect, Tables};

/// A component's way to change a database, in one run of its subjob.
#[derive(Clone)]
pub struct Client {
    pub session: Arc<Session>,
    author: Arc<Author>,
    work: Arc<SubjobWork>,
}

impl Client {
    pub fn hold(&self) -> Result<Held<'_>> {
        let mut held = self.session.hold(&self.author.run)?;
        held.author = Some(&self.author);
        self.work.holds.fetch_add(1, Ordering::Relaxed);
        Ok(held)
    }

    /// A number that changes whenever the session is used by any but the writers of this subjob, or the
    /// database is `on_any_connection`.
    pub fn other_uses(&self, on_any_connection: bool) -> u64 {
        let holds = if on_any_connection { &*self.session.peer.holds } else { &self.session.holds };
        holds.load(Ordering::Relaxed).wrapping_sub(self.work.holds.load(Ordering::Relaxed))
    }

    /// Has `write` called if the subjob fails, ahead of the rollback, unless a signal has come.
    pub fn before_abort(&self, write: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
        let author = self.author.clone();
        self.work.last_writes.lock()?.push(Box::new(move || {
            author.is_winding_up.store(true, Ordering::Relaxed);
            write()
        }));
        Ok(())
    }

    /// How many components of the subjob change something through the session.
    pub fn writers(&self) -> Result<usize> {
        Ok(self.work.authors.lock()?.len())
    }

    /// Whether it is all the same to the subjob's other writers when this one's rows reach its table.
    pub fn is_independent(&self) -> Result<bool> {
        let mut others = self.work.authors.lock()?.clone();
        others.retain(|author| !Arc::ptr_eq(author, &self.author));
        let others: Vec<&Tables> = others.iter().map(|author| &author.tables).collect();
        Ok(others.is_empty() || reread::are_unrelated(&self.author.tables, &others, &mut self.hold()?)?)
    }

    /// Does `work` for each of `rows`, and lists those for which it gave an inner error. If the job
    /// `stops` at a bad row, so does this.
    pub fn each_row<T>(
        &self,
        rows: impl IntoIterator<Item = T>,
        stops: bool,
        mut work: impl FnMut(&mut Held, T) -> Result<Result<()>>,
    ) -> Result<Vec<BadRow>> {
        self.hold()?.guarding_routines(|held| {
            let mut bad = Vec::new();
            for (position, row) in rows.into_iter().enumerate() {
                self.author.run.check_stopped()?;
                bad.extend(work(held, row)?.err().map(|error| BadRow::new(position, error)));
                if stops && !bad.is_empty() {
                    break;
                }
            }
            Ok(bad)
        })
    }
}

impl Database {
    /// A session for a query of `tables`. Each query streams over its own, unless it has to see the
    /// work of a writer that is waiting for it.
    pub fn reader(&self, run: &Run, tables: &Tables) -> Result<Arc<Session>> {
        let session = self.reading_session(run, tables)?;
        Reread::of(run, &session)?.note_query(tables, run)?;
        Loads::of(run, &session)?.note_use(tables)?;
        Ok(session)
    }

    fn reading_session(&self, run: &Run, tables: &Tables) -> Result<Arc<Session>> {
        let endpoint = match self {
            Self::Shared(name) => return shared_session(run, name),
            Self::Own(endpoint) => endpoint,
        };
        if let Some(session) = session_to_join(run, endpoint, tables, Purpose::Reading)? {
            return Ok(session);
        }
        endpoint.claim_file(run)?;
        match Spare::of(run, endpoint)?.take()? {
            Some(session) => Ok(session),
            None => Session::open(run, endpoint, endpoint.connect(run, true)?, true, Lifetime::RootJob),
        }
    }

    /// Takes back a reader's session, for when the same component runs again.
    pub fn release(&self, run: &Run, session: &Arc<Session>) -> Result<()> {
        match self {
            Self::Own(endpoint) if session.auto_commit => Spare::of(run, endpoint)?.keep(session),
            _ => Ok(()),
        }
    }

    /// A client for changes to `tables`. All that write to one database in a subjob share one
    /// transaction, so they can't wait for each other's locks, and they commit together.
    pub fn writer(&self, run: &Run, tables: &Tables) -> Result<Client> {
        let endpoint = match self {
            Self::Shared(name) => return SubjobWork::join(run, shared_session(run, name)?, tables, false),
            Self::Own(endpoint) => endpoint,
        };
        let slot = run.shared::<Slot>(Lifetime::Subjob, &format!("{} writers", endpoint.key))?;
        let mut slot = slot.0.lock()?;
        let joined = session_to_join(run, endpoint, tables, Purpose::Writing)?;
        let session = match joined.or_else(|| slot.clone()) {
            Some(session) => session,
            None => {
                let session = Session::connect(run, endpoint, false, Lifetime::Subjob)?;
                let outer = OpenWork::nearest(run, endpoint)?;
                let open = OpenWork { session: session.clone(), tables: Mutex::default(), outer };
                run.share(Lifetime::Subjob, endpoint.key.clone(), Handle::new(open))?;
                slot.insert(session).clone()
            }
        };
        for open in OpenWork::outwards(run, endpoint)?.filter(|open| Arc::ptr_eq(&open.session, &session)) {
            let mut written = open.tables.lock()?;
            tables
                .written
                .iter()
                .for_each(|name| *written.entry(name.clone()).or_default() |= tables.is_followed);
        }
        let is_owner = slot.as_ref().is_some_and(|own| Arc::ptr_eq(own, &session));
        SubjobWork::join(run, session, tables, is_owner)
    }

    /// A client whose statements each commit by themselves, unless the connection is shared.
    pub fn auto_committing(&self, run: &Run, tables: &Tables) -> Result<Client> {
        match self {
            Self::Shared(_) => self.writer(run, tables),
            Self::Own(endpoint) => {
                SubjobWork::join(run, Session::connect(run, endpoint, true, Lifetime::Subjob)?, tables, true)
            }
        }
    }

    /// A client for a query that changes rows, on the session that [`Database::reader`] gave.
    pub fn changing_reader(run: &Run, session: Arc<Session>, tables: &Tables) -> Result<Client> {
        SubjobWork::join(run, session, tables, false)
    }
}

/// The session of a subjob's writers to one URL.
#[derive(Default)]
struct Slot(Mutex<Option<Arc<Session>>>);

/// The transaction of a running subjob, as what runs inside that subjob sees it.
struct OpenWork {
    session: Arc<Session>,
    /// The tables whose changes another connection would miss or wait for, each with whether it
    /// [is followed](Tables::is_followed).
    tables: Mutex<HashMap<String, bool>>,
    /// That of a subjob further out.
    outer: Option<Arc<OpenWork>>,
}

impl OpenWork {
    fn nearest(run: &Run, endpoint: &Endpoint) -> Result<Option<Arc<Self>>> {
        Ok(run.find_shared(endpoint.key.clone())?.and_then(|shared| shared.open()))
    }

    fn outwards(run: &Run, endpoint: &Endpoint) -> Result<impl Iterator<Item = Arc<Self>> + use<>> {
        Ok(std::iter::successors(Self::nearest(run, endpoint)?, |open| open.outer.clone()))
    }
}

#[derive(Clone, Copy)]
enum Purpose {
    Reading,
    Writing,
}

/// The session of this subjob, or of one that it runs inside, whose work on `tables` another
/// connection would miss or wait for.
fn session_to_join(
    run: &Run,
    endpoint: &Endpoint,
    tables: &Tables,
    purpose: Purpose,
) -> Result<Option<Arc<Session>>> {
    for open in OpenWork::outwards(run, endpoint)? {
        let written = open.tables.lock()?;
        let mut shared_tables = tables.named.iter().filter_map(|name| written.get(name));
        let joins = match purpose {
            Purpose::Reading => {
                !open.session.dialect.reads_snapshots() || shared_tables.any(|&is_followed| is_followed)
            }
            // SQLite has one writer at a time, whatever the table.
            Purpose::Writing => open.session.dialect == Dialect::Sqlite || shared_tables.next().is_some(),
        };
        if joins {
            return Ok(Some(open.session.clone()));
        }
    }
    Ok(None)
}

/// What the writers of one attempt of a subjob have done on one session.
struct SubjobWork {
    session: Arc<Session>,
    /// Whether the transaction ends with the subjob. If not, it is a tDBConnection's or an enclosing subjob's.
    owns_transaction: bool,
    run: Run,
    attempt: usize,
    authors: Mutex<Vec<Arc<Author>>>,
    /// How many times they have held the session.
    holds: AtomicU64,
    /// See [`Client::before_abort`]. They refer to their clients, so a commit must drop them.
    last_writes: Mutex<Vec<LastWrite>>,
}

type LastWrite = Box<dyn FnOnce() -> Result<()> + Send>;

#[derive(Default)]
struct Enlisted(Mutex<Vec<Arc<SubjobWork>>>);

impl SubjobWork {
    fn join(run: &Run, session: Arc<Session>, tables: &Tables, owns_transaction: bool) -> Result<Client> {
        static ATTEMPTS: AtomicUsize = AtomicUsize::new(0);
        let enlisted = run.shared::<Enlisted>(Lifetime::Subjob, "database work")?;
        let mut enlisted = enlisted.0.lock()?;
        let work = match enlisted.iter().find(|work| Arc::ptr_eq(&work.session, &session)) {
            Some(work) => work.clone(),
            None => {
                let work = Arc::new(Self {
                    session: session.clone(),
                    owns_transaction,
                    run: run.clone(),
                    attempt: ATTEMPTS.fetch_add(1, Ordering::Relaxed),
                    authors: Mutex::default(),
                    holds: AtomicU64::new(0),
                    last_writes: Mutex::default(),
                });
                run.enlist(Lifetime::Subjob, TransactionRef::sharing(work.clone()))?;
                enlisted.push(work.clone());
                work
            }
        };
        let author = Author::new(run, work.attempt, &session, tables.clone())?;
        work.authors.lock()?.push(author.clone());
        Ok(Client { author, session, work })
    }
}

impl Transaction for SubjobWork {
    fn prepare(&self) -> Result<()> {
        if self.owns_transaction { self.session.hold(&self.run)?.prepare() } else { Ok(()) }
    }

    fn commit(&self) -> Result<()> {
        self.last_writes.lock()?.clear();
        let mut held = self.session.hold(&self.run)?;
        if !self.owns_transaction {
            return held.keep_attempt(self.attempt);
        }
        held.commit()?;
        held.park_or_close();
        Ok(())
    }

    fn abort(&self) -> Result<()> {
        let last_writes = std::mem::take(&mut *self.last_writes.lock()?);
        for write in last_writes.into_iter().filter(|_| self.run.check_signal().is_ok()) {
            write().unwrap_or_else(|error| {
                tracing::warn!("rows ahead of the failure were not written: {error}")
            });
        }
        if self.session.is_stuck() {
            return Ok(());
        }
        let mut held = self.session.hold(&self.run)?;
        if !self.owns_transaction {
            return held.undo_attempt(self.attempt);
        }
        held.close();
        Ok(())
    }
}
