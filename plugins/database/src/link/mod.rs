//! How a component reaches its database.

mod faults;
mod reading;
mod session;
mod spare;
mod url;

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

pub use faults::is_row_fault;
pub use reading::Reading;
use rowmill_sdk::{
    ErrorKind, Handle, Lifetime, Secret, Template, Transaction, TransactionRef,
    prelude::*,
    sql::{Address, ConnectionRef, DriverRef, SqlColumn, Statement},
};
pub use session::{Held, Manners, Session, Uncommitted};
use spare::Spare;
use url::{Url, is_loopback};

use crate::sql::Dialect;

#[settings]
pub struct Server {
    /// The database: `sqlite:shop.db`, `postgres://user:password@host:5432/shop`, `mysql://…`,
    /// `mssql://…`, `oracle://…`, `snowflake://…`, or `odbc:` and a connection string.
    url: Option<Template>,
    /// The server, in place of the URL's.
    host: Option<String>,
    /// The port, in place of the URL's.
    port: Option<u16>,
    /// The database on the server, in place of the URL's.
    database: Option<String>,
    /// The user, in place of the URL's.
    username: Option<String>,
    /// The password, in place of the URL's.
    password: Option<Secret>,
    /// Whether to use TLS, which verifies the server's certificate. By default it is on for any host
    /// but this machine.
    tls: Option<bool>,
    /// A PEM file of authorities to trust besides the system's.
    tls_ca: Option<FilePath>,
    /// Further options of the URL, as `name=value` with `&` or `;` between them.
    options: Option<String>,
}

#[settings]
pub struct Link {
    /// The name of a tDBConnection of this job or of one that runs it, in place of `url`.
    pub connection: Option<String>,
    #[serde(flatten)]
    server: Server,
}

/// A database, and the driver for it.
pub struct Endpoint {
    driver: DriverRef,
    address: Address,
    /// Its dialect, if that is known without connecting.
    dialect: Option<Dialect>,
    /// What errors call it.
    name: String,
    /// The same for all that connect to it in the same way.
    key: String,
}

/// A planned [`Link`].
#[derive(Clone)]
pub enum Database {
    Own(Arc<Endpoint>),
    /// The name of a tDBConnection.
    Shared(String),
}

impl Server {
    pub fn plan(self, plan: &Plan) -> Result<Arc<Endpoint>> {
        let Some(url) = &self.url else {
            return Err(error!("it has no `url`").help("give a `url`, such as \"sqlite:shop.db\""));
        };
        let hide = |secret: &str| if secret.is_empty() { Ok(()) } else { plan.hide(secret) };
        let mut parsed = Url::parse(url, hide).map_err(|error| error.at(["url"]))?;
        let options = self.options.iter().flat_map(|options| options.split(['&', ';']));
        parsed.read_options(options, &url.folder, hide).map_err(|error| error.at(["options"]))?;
        let Url { scheme, mut address, tls } = parsed;
        let given = |text: Option<String>| text.filter(|text| !text.is_empty());
        address.host = given(self.host).or(given(Some(address.host))).unwrap_or_else(|| "localhost".into());
        address.port = self.port.or(address.port);
        address.database = given(self.database).or(address.database);
        address.username = given(self.username).or(address.username);
        address.password = given(self.password.map(|secret| secret.0)).or(address.password);
        address.tls_ca = self.tls_ca.map(|file| file.path).or(address.tls_ca);
        address.tls = self.tls.or(tls).unwrap_or(address.tls_ca.is_some() || !is_loopback(&address.host));
        address.timezone.clone_from(&plan.job().timezone);

        let driver = DriverRef(plan.service(&format!("sql/{scheme}"))?.ok_or_else(|| {
            error!("no pack has a driver for `{scheme}`")
                .help("use `sqlite:`, `postgres://`, `mysql://` or `mssql://`, or reach it through `odbc:`")
                .at(["url"])
        })?);
        let product = given(Some(driver.product()?));
        let name = match (scheme.as_str(), address.port) {
            ("sqlite", _) => address.location.clone(),
            _ if !address.location.is_empty() => format!("the {scheme} source"),
            (_, Some(port)) => format!("{scheme}://{}:{port}", address.host),
            (_, None) => format!("{scheme}://{}", address.host),
        };
        if scheme == "sqlite" && address.location != ":memory:" {
            address.location = real_path(&address.location);
        }
        let mut hasher = DefaultHasher::new();
        address.hash(&mut hasher);
        let key = format!("database {scheme} {:x}", hasher.finish());
        Ok(Arc::new(Endpoint { driver, address, dialect: product.as_deref().map(Dialect::of), name, key }))
    }
}

/// One name for a file that links and `..` give many, and that may not exist yet.
fn real_path(path: &str) -> String {
    let path = std::path::Path::new(path);
    let in_real_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_real_folder).as_deref().unwrap_or(path).display().to_string()
}

impl Endpoint {
    fn connect(&self, must_exist: bool) -> Result<ConnectionRef> {
        let mut address = self.address.clone();
        address.must_exist = must_exist;
        self.driver.connect(address).context(|| format!("can't connect to {}", self.name))
    }

    /// Connects, and creates no file: an empty database in memory stands in for one that is missing.
    fn rehearse(&self) -> Result<ConnectionRef> {
        if self.dialect != Some(Dialect::Sqlite) || std::path::Path::new(&self.address.location).exists() {
            return self.connect(true);
        }
        let mut address = Address::default();
        address.location = ":memory:".into();
        self.driver.connect(address)
    }
}

impl Link {
    pub fn plan(self, plan: &Plan) -> Result<Database> {
        match (self.connection, &self.server.url) {
            (Some(_), Some(_)) => Err(error!("it has both a `connection` and a `url`")
                .help("keep one of them")
                .at(["connection"])),
            (Some(name), None) => Ok(Database::Shared(name)),
            (None, None) => Err(error!("it doesn't say which database to use").help(
                "give a `url`, such as \"sqlite:shop.db\", or a `connection` that names a tDBConnection",
            )),
            (None, Some(_)) => self.server.plan(plan).map(Database::Own),
        }
    }

    /// As [`Link::plan`], for a component that changes the database.
    pub fn plan_writing(self, plan: &Plan) -> Result<Database> {
        let database = self.plan(plan)?;
        match &database {
            Database::Own(endpoint) if endpoint.dialect == Some(Dialect::Sqlite) => {
                plan.claim_lock(&endpoint.key)
            }
            _ => {}
        }
        Ok(database)
    }
}

impl Database {
    pub fn dialect(&self) -> Option<Dialect> {
        match self {
            Self::Own(endpoint) => endpoint.dialect,
            Self::Shared(_) => None,
        }
    }

    /// The columns of the statement that `query` writes for this database, found while planning.
    pub fn describe(
        &self,
        plan: &Plan,
        query: impl Fn(Dialect) -> Result<Statement>,
    ) -> Result<Vec<SqlColumn>> {
        match self {
            Self::Own(endpoint) => {
                let connection = endpoint.connect(true)?;
                connection.describe(query(Dialect::of(&connection.product()?))?)
            }
            Self::Shared(name) => {
                // No tDBConnection has run during `check --connect`.
                let session = plan.run().and_then(|run| shared_session(&run, name));
                let session = session.map_err(|error| error.of_kind(ErrorKind::NeedsData))?;
                session.hold()?.describe(query(session.dialect)?)
            }
        }
    }

    /// A session for a query. Each query streams over its own, unless it would wait for a writer
    /// that is waiting for it.
    pub fn reader(&self, run: &Run) -> Result<Arc<Session>> {
        match self {
            Self::Shared(name) => shared_session(run, name),
            Self::Own(endpoint) => match writers_session(run, endpoint)? {
                Some(session) if !session.dialect.reads_snapshots() => Ok(session),
                _ => match Spare::of(run, endpoint)?.take()? {
                    Some(session) => Ok(session),
                    None => Session::open(run, endpoint, endpoint.connect(true)?, true),
                },
            },
        }
    }

    /// Takes back a reader's session, for when the same component runs again.
    pub fn release(&self, run: &Run, session: &Arc<Session>) -> Result<()> {
        match self {
            Self::Own(endpoint) if session.auto_commit => Spare::of(run, endpoint)?.keep(session),
            _ => Ok(()),
        }
    }

    /// A session for changes. All that write to one database in a subjob share one transaction, so
    /// they can't wait for each other's locks, and they commit together.
    pub fn writer(&self, run: &Run) -> Result<Arc<Session>> {
        let endpoint = match self {
            Self::Shared(name) => return shared_session(run, name),
            Self::Own(endpoint) => endpoint,
        };
        let slot = run.shared::<Slot>(Lifetime::Subjob, &format!("{} writers", endpoint.key))?;
        let mut slot = slot.0.lock()?;
        if let Some(session) = &*slot {
            return Ok(session.clone());
        }
        // SQLite has one writer at a time, and the subjob that this one runs inside may be it.
        let outer = writers_session(run, endpoint)?.filter(|session| session.dialect == Dialect::Sqlite);
        let is_guest = outer.is_some();
        let session =
            outer.map_or_else(|| Session::open(run, endpoint, endpoint.connect(false)?, false), Ok)?;
        run.share(Lifetime::Subjob, endpoint.key.clone(), Handle::new(session.clone()))?;
        run.enlist(Lifetime::Subjob, TransactionRef::new(SubjobWork { session: session.clone(), is_guest }))?;
        Ok(slot.insert(session).clone())
    }

    /// A session in which each statement commits by itself, unless the connection is shared.
    pub fn auto_committing(&self, run: &Run) -> Result<Arc<Session>> {
        match self {
            Self::Shared(name) => shared_session(run, name),
            Self::Own(endpoint) => Session::connect(run, endpoint, true),
        }
    }
}

#[derive(Default)]
struct Slot(std::sync::Mutex<Option<Arc<Session>>>);

/// What the writers of one subjob have done to one database.
struct SubjobWork {
    session: Arc<Session>,
    /// Whether the transaction is an enclosing subjob's.
    is_guest: bool,
}

impl Transaction for SubjobWork {
    fn prepare(&self) -> Result<()> {
        if self.is_guest { Ok(()) } else { self.session.hold()?.prepare() }
    }

    fn commit(&self) -> Result<()> {
        if self.is_guest { Ok(()) } else { self.session.hold()?.commit() }
    }

    fn abort(&self) -> Result<()> {
        let mut held = self.session.hold()?;
        match self.is_guest {
            true => held.spoil("a subjob that wrote to it inside this one has failed"),
            false => held.close(),
        }
        Ok(())
    }
}

fn writers_session(run: &Run, endpoint: &Endpoint) -> Result<Option<Arc<Session>>> {
    Ok(run.find_shared(endpoint.key.clone())?.as_ref().and_then(Session::inside))
}

/// The key under which a tDBConnection shares its session.
pub fn shared_key(name: &str) -> String {
    format!("database connection {name}")
}

pub fn shared_session(run: &Run, name: &str) -> Result<Arc<Session>> {
    run.find_shared(shared_key(name))?.as_ref().and_then(Session::inside).ok_or_else(|| {
        error!("the connection `{name}` is not open")
            .help("a tDBConnection of that name must run first, and a tDBClose, tDBCommit or tDBRollback must not have closed it")
            .at(["connection"])
    })
}
