//! What `check --connect` tests of a database. It logs in and has statements described, and runs none.

use std::{
    path::Path,
    sync::{Arc, Mutex},
};

use rowmill_sdk::{ErrorKind, Handle, Lifetime, Probe, Template, prelude::*};
use rowmill_sdk_sql::{Address, SqlColumn};

use super::{Database, Endpoint, Held, Session};
use crate::sql::{Dialect, Effect, Step, Tables, script};

/// The settings that say where a database is, and who connects.
pub(super) const LOGIN: [&str; 10] =
    ["url", "host", "port", "database", "username", "password", "tls", "tls_ca", "options", "connection"];

/// A component's probe, with its session if the login has passed.
pub struct Inspector<'a> {
    pub probe: Probe<'a>,
    session: Option<Arc<Session>>,
    /// Its database's part of the names of resources.
    place: String,
}

/// The outcome of the one login to a database. Wrong passwords that are repeated may lock an account.
#[derive(Default)]
struct Login(Mutex<Option<Result<Arc<Session>>>>);

/// What a tDBConnection leaves for the probes of its users.
struct Opened {
    session: Option<Arc<Session>>,
    place: String,
}

fn opened_key(name: &str) -> String {
    format!("probed database connection {name}")
}

fn opened(run: &Run, name: &str) -> Option<Arc<Opened>> {
    run.find_shared(opened_key(name)).ok()??.open()
}

impl Endpoint {
    fn missing_file(&self) -> Option<&Path> {
        let file = Path::new(&self.address.location);
        (self.dialect == Some(Dialect::Sqlite) && file != ":memory:" && !file.exists()).then_some(file)
    }

    /// An empty database in memory stands in for a file that is missing.
    fn session_to_inspect(self: &Arc<Self>, run: &Run) -> Result<Arc<Session>> {
        let log_in = || {
            let mut address = self.address.clone();
            address.describes_only = true;
            address.must_exist = true;
            let connection = match self.dialect {
                _ if self.missing_file().is_some() => self.driver.connect(in_memory())?,
                Some(Dialect::Sqlite) => self.driver.connect(address).context(|| self.name.clone())?,
                _ => self.connect_to(address, run)?,
            };
            Session::open(run, self, connection, true, Lifetime::RootJob)
        };
        let login = run.shared::<Login>(Lifetime::RootJob, &format!("{} probed", self.key))?;
        login.0.lock()?.get_or_insert_with(log_in).clone()
    }

    fn inspect<'a>(self: &Arc<Self>, plan: &Plan, probe: Probe<'a>, may_create: bool) -> Inspector<'a> {
        let is_known = ["url", "host", "port", "database"].iter().all(|setting| plan.is_known(setting));
        let missing = self.missing_file().filter(|_| is_known);
        let needs = missing.map(|file| if may_create { file.with_file_name("*") } else { file.into() });
        let mut session = None;
        probe.test("its login", &LOGIN, &Vec::from_iter(needs.as_deref().map(Probe::file)), |run| {
            let folder = missing.and_then(Path::parent).filter(|folder| !folder.as_os_str().is_empty());
            let opened = match (missing, folder) {
                (_, Some(folder)) if !folder.is_dir() => {
                    Err(error!("there is no folder {}", folder.display()))
                }
                (Some(_), _) if !may_create => Err(error!("there is no file {}", self.name)),
                _ => self.session_to_inspect(run),
            };
            session = Some(opened.map_err(|error| error.at(["url"]))?);
            Ok(())
        });
        probe.makes(missing.filter(|_| may_create).map(Probe::file));
        let Address { location, host, port, database, .. } = &self.address;
        let place = match (is_known, self.dialect) {
            (false, _) => "*".into(),
            (true, Some(Dialect::Sqlite)) => location.clone(),
            (true, _) if self.address.jdbc_url.is_some() => self.name.clone(),
            (true, _) => format!("{location}{host} {port:?} {database:?}"),
        };
        Inspector { probe, session, place }
    }

    /// Tests the login of a tDBConnection, and keeps its session for the components that name it.
    pub fn probe_connection(self: &Arc<Self>, plan: &Plan, shared_name: Option<&str>) -> Result<()> {
        let Some(probe) = plan.probe() else { return Ok(()) };
        let run = plan.run()?;
        let earlier = shared_name.and_then(|name| opened(&run, name));
        probe.makes([]);
        let (session, place) = match earlier {
            Some(earlier) => (earlier.session.clone(), earlier.place.clone()),
            None => {
                let inspector = self.inspect(plan, probe, true);
                (inspector.session, inspector.place)
            }
        };
        let opened = Handle::new(Opened { session, place });
        if let Some(name) = shared_name {
            run.share(Lifetime::RootJob, opened_key(name), opened.clone())?;
        }
        run.share(Lifetime::Job, opened_key(plan.name()), opened).map(drop)
    }
}

pub(super) fn in_memory() -> Address {
    let mut address = Address::default();
    address.location = ":memory:".into();
    address
}

impl Database {
    /// During `check --connect`, tests the login. A component that `writes` makes a file that is missing.
    pub fn inspect<'a>(&self, plan: &'a Plan, writes: bool) -> Option<Inspector<'a>> {
        let probe = plan.probe()?;
        let name = match self {
            Self::Own(endpoint) => return Some(endpoint.inspect(plan, probe, writes)),
            Self::Shared(name) => name,
        };
        probe.makes([]);
        let opened = opened(&plan.run().ok()?, name);
        let session = opened.as_ref().and_then(|opened| opened.session.clone());
        Some(Inspector { probe, session, place: opened.map_or("*".into(), |opened| opened.place.clone()) })
    }
}

impl Inspector<'_> {
    /// Tests something of `tables`, and gives what the test has found.
    pub fn test<T>(
        &self,
        what: &str,
        settings: &[&str],
        tables: &Tables,
        test: impl FnOnce(&mut Held) -> Result<T>,
    ) -> Option<T> {
        let needs: Vec<_> = tables.named.iter().map(|table| self.resource(table)).collect();
        let mut found = None;
        self.probe.test(what, settings, &needs, |run| {
            let no_session = || error!("its database is not connected").of_kind(ErrorKind::NeedsData);
            found = Some(test(&mut self.session.as_ref().ok_or_else(no_session)?.hold(run)?)?);
            Ok(())
        });
        found
    }

    /// Declares that the component creates `tables`, or any table.
    pub fn creates(&self, tables: Option<&Tables>) {
        let Some(tables) = tables else { return self.probe.makes(["table *".into()]) };
        // Another spelling of the host may lead to the same database.
        let names = |table: &String| [self.resource(table), format!("table * {table}")];
        self.probe.makes(tables.written.iter().flat_map(names));
    }

    fn resource(&self, table: &str) -> String {
        format!("table {} {table}", self.place)
    }

    /// Has the database describe the statements of `query`, and then `judge` the columns of the last.
    pub fn test_script<T>(
        &self,
        query: &Template,
        is_known: bool,
        judge: impl FnOnce(Vec<SqlColumn>) -> Result<T>,
    ) -> Option<T> {
        let is_plain = |step: &Step| {
            matches!(step.effect, Effect::Query | Effect::Change)
                && ["select", "with", "insert", "update", "delete", "merge", "values"].contains(&&*step.verb)
        };
        let tables = Tables::of(query, None);
        let found = self.test("its `query`", &["query"], &tables, |held| {
            let untested = |reason: Error| reason.of_kind(ErrorKind::NeedsData);
            if !is_known {
                return Err(untested(error!("only the run can tell its text")));
            }
            let mut columns = Vec::new();
            for step in script(query, held.dialect())? {
                if !is_plain(&step) {
                    return Err(untested(error!("only running `{}` can test it", step.verb.to_uppercase())));
                }
                // Without its values, a server may be unable to tell a statement's types.
                let has_values = !step.statement.values().is_empty();
                columns = held.describe(step.statement).map_err(|error| match error.code.as_deref() {
                    Some("42P18" | "42P08" | "42725" | "42883" | "42804") if has_values => untested(error),
                    _ => error.at(["query"]),
                })?;
            }
            judge(columns)
        });
        let is_harmless = |step: &Step| match step.effect {
            Effect::Setting | Effect::Begin | Effect::Commit | Effect::Rollback => step.verb != "attach",
            _ => is_plain(step) && (step.verb != "select" || tables.written.is_empty()),
        };
        let dialect = self.session.as_ref().map_or(Dialect::STANDARD, |session| session.dialect);
        if !script(query, dialect).is_ok_and(|steps| steps.iter().all(is_harmless)) {
            self.creates(None);
        }
        found
    }
}
