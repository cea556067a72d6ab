//! How a component reaches its store, and whose transaction it writes in.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use rowmill_sdk::{ComponentName, Handle, Lifetime, Period, Secret, Template, TransactionRef, prelude::*};

use super::{connection::Connection, session::Session};
use crate::{
    hub::{self, Hub},
    soap::{Client, Dialect, Server},
    store::{Area, Container, Store},
};

#[settings]
pub struct Access {
    /// A Talend MDM server, such as `http://mdm:8180/talendmdm/services/soap`, or `hub:PATH` for a hub.
    url: Option<Template>,
    /// The server's version: `"5.6"`, or `"6"` for 6.0 and later. By default the path in `url` tells.
    version: Option<String>,
    /// The user. A hub's file asks for no password, but takes this user's properties.
    username: Option<String>,
    /// The user's password.
    password: Option<Secret>,
    /// How long to wait for a connection to the server.
    #[default(Period(Server::TIMEOUT))]
    connect_timeout: Period,
    /// How long to wait for the server's answer, or for another writer of a hub.
    #[default(Period(Server::TIMEOUT))]
    read_timeout: Period,
    /// How often a read is tried again if the server is busy or the network fails. A write never is.
    #[default(Server::RETRIES)]
    retries: u32,
    /// The PEM certificate of the authority that signed the server's, in place of the system's authorities.
    ca_file: Option<FilePath>,
    /// The PEM file of a certificate to show to a server that asks for one.
    tls_certificate: Option<FilePath>,
    /// The private key of that certificate, unless its file holds the key too.
    tls_key: Option<FilePath>,
    /// Whether the conditions of a search are checked against the server's data model first, since the
    /// server treats a condition that it can't apply as true. The conditions of a delete are always
    /// checked.
    #[default(true)]
    check_conditions: bool,
}

#[derive(Clone)]
pub enum Address {
    Hub { path: PathBuf, user: String, patience: Duration },
    Server { server: Box<Server>, check_conditions: bool },
}

impl Access {
    pub fn address(self, plan: &Plan) -> Result<Address> {
        let url = self.url.ok_or_else(|| {
            error!("it needs a `url`").help("give a server's URL, `hub:PATH` or a `connection`")
        })?;
        if let Some(path) = url.to_text().strip_prefix("hub:") {
            let user = self.username.unwrap_or_default();
            return Ok(Address::Hub { path: url.folder.join(path), user, patience: self.read_timeout.0 });
        }
        let dialect = self.version.map(|version| match version.split('.').next() {
            Some("5") => Ok(Dialect::Five),
            Some("6" | "7" | "8") => Ok(Dialect::Six),
            _ => {
                Err(error!("there is no version {version:?}").help("write \"5.6\" or \"6\"").at(["version"]))
            }
        });
        let url = url.to_url();
        // The password is hidden before anything can fail and quote the job's line.
        let written = url.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@')?.0.split_once(':'));
        written.map_or(Ok(()), |(_, password)| plan.hide(password))?;
        let mut server = Server::new(&url, dialect.transpose()?).map_err(|error| error.at(["url"]))?;
        if !server.password.is_empty() {
            plan.hide(&server.password)?;
        }
        server.username = self.username.unwrap_or(server.username);
        server.password = self.password.map_or(server.password, |password| password.0);
        (server.connect_timeout, server.read_timeout) = (self.connect_timeout.0, self.read_timeout.0);
        (server.retries, server.ca_file) = (self.retries, self.ca_file.map(|file| file.path));
        server.tls_certificate = self.tls_certificate.map(|file| file.path);
        server.tls_key = self.tls_key.map(|file| file.path);
        Ok(Address::Server { server: server.into(), check_conditions: self.check_conditions })
    }
}

impl Address {
    /// With `holds_for`, changes wait for a commit.
    pub fn open(&self, holds_for: Option<Lifetime>, run: &Run) -> Result<Session> {
        let store: Box<dyn Store> = match self {
            Self::Hub { path, user, patience } => {
                claim_file(path, holds_for.unwrap_or(Lifetime::Subjob), run)?;
                let mut hub = Hub::open(path, *patience)?;
                hub.user.clone_from(user);
                Box::new(hub)
            }
            Self::Server { server, check_conditions } => {
                Box::new(Client::new((**server).clone(), *check_conditions)?)
            }
        };
        Ok(Session::new(store, holds_for, run))
    }

    /// A name for the lock that a writer takes, if it takes one.
    fn lock_name(&self) -> Option<String> {
        if let Self::Hub { path, .. } = self { Some(hub::lock_name(path)) } else { None }
    }

    /// A hub has one writer at a time, so those of a subjob share a transaction, which ends with it.
    fn open_to_write(&self, run: &Run) -> Result<Session> {
        let Some(name) = self.lock_name() else { return self.open(None, run) };
        if let Some(shared) = run.find_shared(name.clone())?.and_then(|shared| shared.open::<Session>()) {
            return Ok((*shared).clone());
        }
        let session = self.open(Some(Lifetime::Subjob), run)?;
        run.share(Lifetime::Subjob, name, Handle::new(session.clone()))?;
        run.enlist(Lifetime::Subjob, TransactionRef::new(session.clone()))?;
        Ok(session)
    }
}

/// Each pack has its own SQLite, and two in one process can't see each other's locks: one would delete the log
/// that the other is writing to. So a pack shares a value of its own under this key while it has a file open.
pub fn claim_file(path: &Path, lifetime: Lifetime, run: &Run) -> Result<()> {
    struct Claim;
    let key = format!("sqlite file {}", path.real_path().as_deref().unwrap_or(path).display());
    if run.find_shared(key.clone())?.is_some_and(|claim| claim.open::<Claim>().is_none()) {
        return Err(error!("a database component of this run has opened the hub {}", path.display())
            .help("query the hub's file after the last MDM component, or in another run"));
    }
    run.share(lifetime, key, Handle::new(Claim)).map(drop)
}

#[settings]
pub struct Target {
    /// A tMDMConnection to use, in place of `url` and the settings that go with it.
    connection: Option<ComponentName>,
    #[serde(flatten)]
    access: Access,
    /// The data container.
    container: String,
    /// Which part of the container.
    #[default]
    store: Area,
    /// The container's data model on a server. By default it has the container's name.
    model: Option<String>,
}

/// The container that a component works on, and the way to it.
pub struct Route {
    pub container: Container,
    way: Way,
}

enum Way {
    Own(Address),
    Through(String),
}

impl Target {
    pub fn route(self, plan: &Plan) -> Result<Route> {
        let way = match self.connection {
            Some(ComponentName(name)) => Way::Through(name),
            None => Way::Own(self.access.address(plan)?),
        };
        let model = self.model.unwrap_or_else(|| self.container.clone());
        Ok(Route { container: Container { name: self.container, area: self.store, model }, way })
    }

    pub fn route_to_write(self, plan: &Plan) -> Result<Route> {
        let route = self.route(plan)?;
        let lock = match &route.way {
            Way::Own(address) => address.lock_name(),
            Way::Through(connection) => Some(Connection::key(connection)),
        };
        lock.into_iter().for_each(|lock| plan.claim_lock(lock));
        Ok(route)
    }
}

impl Route {
    fn session(&self, run: &Run, open: impl FnOnce(&Address) -> Result<Session>) -> Result<Session> {
        match &self.way {
            Way::Own(address) => open(address),
            Way::Through(name) => match &*Connection::find(run, name)? {
                Connection::Held(session) => Ok(session.clone()),
                Connection::AutoCommit(address) => open(address),
            },
        }
    }

    pub fn open_to_read(&self, run: &Run) -> Result<Session> {
        self.session(run, |address| address.open(None, run))
    }

    /// A container that is missing fails here, and doesn't make every record a bad row.
    pub fn open_to_write(&self, run: &Run) -> Result<Session> {
        let session = self.session(run, |address| address.open_to_write(run))?;
        session.admit_writer(run)?;
        session.lock(run)?.check_container(&self.container)?;
        Ok(session)
    }
}
