//! A connection that components share, and the components that end its transaction.

use std::sync::Arc;

use rowmill_sdk::{Handle, Inputs, Lifetime, Transaction, TransactionRef, prelude::*, tracing};

use crate::link::{Held, Manners, Server, Session, Uncommitted, shared_key, shared_session};

/// Opens a connection, whose transaction is shared by the components that name it as their
/// `connection`, in this job and the jobs that it runs.
///
/// Nothing is kept until a tDBCommit runs. Work that is neither committed nor rolled back when the
/// job ends is rolled back, and fails the job. The work of a subjob that fails is undone. A reader and
/// any number of writers may use it at once.
///
/// ```toml
/// [components.shop]
/// type = "tDBConnection"
/// url = "sqlite:shop.db"
///
/// [components.fill]
/// type = "tDBRow"
/// connection = "shop"
/// query = "create table items (name text); insert into items values ('tea')"
///
/// [components.items]
/// type = "tDBInput"
/// connection = "shop"
/// query = "select name from items"
///
/// [components.show]
/// type = "tLogRow"
/// input = "items"
///
/// [components.keep]
/// type = "tDBCommit"
/// connection = "shop"
/// ```
///
/// ```text
/// tea
/// ```
#[settings]
pub struct Connection {
    #[serde(flatten)]
    server: Server,
    /// Commits each statement, and each batch of rows, by itself.
    #[default]
    auto_commit: bool,
    /// A name under which the connection stays open until the outermost job ends. Each tDBConnection
    /// of that name then uses the one connection.
    shared_name: Option<String>,
    #[serde(flatten)]
    manners: Manners,
}

impl Component for Connection {
    fn describe() -> Descriptor {
        Descriptor::source().reach(Reach::Reads).rechecks()
    }

    fn recheck(self, plan: &Plan) -> Result<()> {
        self.server.recheck(plan)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let (endpoint, name) = (self.server.plan(plan)?, plan.name().to_owned());
        endpoint.probe_connection(plan, self.shared_name.as_deref())?;
        Ok(Work::action(move |run| {
            let open = |lifetime, name: &str| -> Result<Handle> {
                let session = Session::connect(run, &endpoint, self.auto_commit, lifetime)?;
                session.hold(run)?.adopt(self.manners);
                run.enlist(
                    lifetime,
                    TransactionRef::new(JobEnd {
                        session: session.clone(),
                        name: name.into(),
                        run: run.clone(),
                    }),
                )?;
                Ok(Handle::new(session))
            };
            let shared = match &self.shared_name {
                Some(common) => match run
                    .find_shared(shared_key(common))?
                    .filter(|shared| Session::inside(shared).is_some())
                {
                    Some(shared) => {
                        shared_session(run, common)?.hold(run)?.adopt(self.manners);
                        shared
                    }
                    None => replace(run, Lifetime::RootJob, common, open(Lifetime::RootJob, common)?)?,
                },
                None => open(Lifetime::Job, &name)?,
            };
            let commits_by_itself = Session::inside(&shared).is_some_and(|session| session.auto_commit);
            replace(run, Lifetime::Job, &name, shared)?;
            if commits_by_itself { run.note_auto_commit(shared_key(&name)) } else { Ok(()) }
        }))
    }
}

/// Shares a session under `name`, in place of one that an earlier iteration or retry has left there.
fn replace(run: &Run, lifetime: Lifetime, name: &str, session: Handle) -> Result<Handle> {
    let there = run.share(lifetime, shared_key(name), session.clone())?;
    if there == session {
        return Ok(session);
    }
    if let Some(earlier) = Session::inside(&there) {
        close(&mut earlier.hold(run)?, name, run)?;
    }
    run.unshare(shared_key(name))?;
    run.share(lifetime, shared_key(name), session)
}

/// Closes a session, and deals with the work that it has left.
fn close(held: &mut Held, name: &str, run: &Run) -> Result<()> {
    let outcome = match held.pending_work() {
        None => Ok(()),
        Some(Uncommitted::Commit) => held.commit(),
        Some(Uncommitted::Rollback) => {
            tracing::warn!("{}", never_committed(name));
            Ok(())
        }
        Some(Uncommitted::Fail) => Err(never_committed(name)),
    };
    held.close();
    outcome.and_then(|()| note_end(held, name, true, run))
}

/// Tells the kernel what has become of the work so far, which decides whether a resumed run repeats it.
fn note_end(held: &mut Held, name: &str, keeps: bool, run: &Run) -> Result<()> {
    run.note_transaction_end(shared_key(name), !held.take_rollback() && keeps)
}

fn never_committed(name: &str) -> Error {
    error!("the work on the connection `{name}` was never committed, and has been rolled back")
        .help("add a tDBCommit or a tDBRollback, or set `auto_commit = true` on the tDBConnection")
}

struct JobEnd {
    session: Arc<Session>,
    name: String,
    run: Run,
}

impl JobEnd {
    /// The session, unless it is stuck. One that commits by itself stays open for a catcher of the job's end.
    fn ending(&self) -> Result<Option<Held<'_>>> {
        if self.session.is_stuck() {
            return Ok(None);
        }
        let held = self.session.hold(&self.run)?;
        Ok((!self.session.auto_commit || held.pending_work().is_some()).then_some(held))
    }
}

impl Transaction for JobEnd {
    fn prepare(&self) -> Result<()> {
        let Some(mut held) = self.ending()? else { return Ok(()) };
        close(&mut held, &self.name, &self.run)?;
        if held.has_undone_work() {
            self.run.hold_back_state(format!("work on the connection `{}` was rolled back", self.name))?;
        }
        Ok(())
    }

    fn commit(&self) -> Result<()> {
        Ok(())
    }

    fn abort(&self) -> Result<()> {
        let Some(mut held) = self.ending()? else { return Ok(()) };
        if held.pending_work().is_some() {
            tracing::warn!("{}", never_committed(&self.name));
        }
        held.close();
        Ok(())
    }
}

#[settings]
struct Ending {
    /// The name of the tDBConnection.
    connection: String,
    /// Whether to close the connection afterwards.
    #[default]
    close: bool,
}

impl Ending {
    fn plan(self, plan: &Plan, keeps: bool) -> Result<Work> {
        let main = plan.output("main", plan.input());
        plan.nothing_to_probe();
        let ending = Arc::new(self);
        Ok(Work::transform(move |_| Ok(AtEnd { ending: ending.clone(), keeps, main })))
    }
}

struct AtEnd {
    ending: Arc<Ending>,
    /// Whether it commits, rather than rolls back.
    keeps: bool,
    main: Port,
}

impl Transform for AtEnd {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        out.deliver(self.main, rows)
    }

    fn finish(&self, run: &Run) -> Result<Option<Rest>> {
        let shared = run.find_shared(shared_key(&self.ending.connection))?;
        // What it had left was dealt with when it closed.
        if shared.is_some_and(|shared| Session::inside(&shared).is_none()) {
            return Ok(None);
        }
        let session = shared_session(run, &self.ending.connection)?;
        if session.is_stuck() && !self.keeps {
            return Ok(None);
        }
        let mut held = session.hold(run)?;
        if self.keeps { held.commit() } else { held.rollback() }?;
        note_end(&mut held, &self.ending.connection, self.keeps, run)?;
        if self.ending.close {
            close(&mut held, &self.ending.connection, run)?;
        }
        Ok(None)
    }
}

/// Commits the work that has been done on a tDBConnection.
///
/// The connection can be used again afterwards. On a flow, it commits once, after the last row.
///
/// ```toml
/// [components.shop]
/// type = "tDBConnection"
/// url = "sqlite:shop.db"
///
/// [components.create]
/// type = "tDBRow"
/// connection = "shop"
/// query = "create table items (name text)"
///
/// [components.keep]
/// type = "tDBCommit"
/// on_subjob_ok = "create"
/// connection = "shop"
///
/// [components.tables]
/// type = "tDBInput"
/// url = "sqlite:shop.db"
/// query = "select name from sqlite_schema"
///
/// [components.show]
/// type = "tLogRow"
/// input = "tables"
/// ```
///
/// ```text
/// items
/// ```
#[settings]
pub struct Commit {
    #[serde(flatten)]
    ending: Ending,
}

impl Component for Commit {
    fn describe() -> Descriptor {
        Descriptor::with_inputs(Inputs::Optional).confined()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        self.ending.plan(plan, true)
    }
}

/// Undoes the work that has been done on a tDBConnection since its last commit.
///
/// The connection can be used again afterwards. On a flow, it rolls back once, after the last row.
///
/// ```toml
/// [components.shop]
/// type = "tDBConnection"
/// url = "sqlite:shop.db"
///
/// [components.create]
/// type = "tDBRow"
/// connection = "shop"
/// query = "create table items (name text)"
///
/// [components.undo]
/// type = "tDBRollback"
/// connection = "shop"
///
/// [components.tables]
/// type = "tDBInput"
/// connection = "shop"
/// query = "select count(*) from sqlite_schema"
///
/// [components.show]
/// type = "tLogRow"
/// input = "tables"
/// ```
///
/// ```text
/// 0
/// ```
#[settings]
pub struct Rollback {
    #[serde(flatten)]
    ending: Ending,
}

impl Component for Rollback {
    fn describe() -> Descriptor {
        Descriptor::with_inputs(Inputs::Optional).reach(Reach::Nothing)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        self.ending.plan(plan, false)
    }
}

/// Closes a tDBConnection before the job's end would.
///
/// Work that was neither committed nor rolled back is rolled back, and fails the job. A connection
/// that isn't open is left alone, so this can stand in a postjob.
///
/// ```toml
/// [components.shop]
/// type = "tDBConnection"
/// url = "sqlite:shop.db"
///
/// [components.rows]
/// type = "tDBInput"
/// connection = "shop"
/// query = "select 'open'"
///
/// [components.show]
/// type = "tLogRow"
/// input = "rows"
///
/// [components.done]
/// type = "tDBClose"
/// connection = "shop"
/// ```
///
/// ```text
/// open
/// ```
#[settings]
pub struct Close {
    /// The name of the tDBConnection.
    connection: String,
}

impl Component for Close {
    fn describe() -> Descriptor {
        Descriptor::source().reach(Reach::Nothing)
    }

    fn plan(self, _plan: &Plan) -> Result<Work> {
        Ok(Work::action(move |run| {
            match run.find_shared(shared_key(&self.connection))?.as_ref().and_then(Session::inside) {
                Some(session) if !session.is_stuck() => close(&mut session.hold(run)?, &self.connection, run),
                _ => Ok(()),
            }
        }))
    }
}
