//! How a component reaches its database.

mod apart;
mod client;
mod counts;
mod deadlock;
mod faults;
mod independent;
mod items;
mod jdbc;
mod last_copies;
mod ledger;
mod loads;
mod options;
mod probe;
mod reading;
mod rehearsal;
mod reread;
mod retry;
mod sandbox;
mod session;
mod spare;
mod statements;
mod takers;
mod transaction;
mod url;
mod watch;

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
    time::{Duration, Instant},
};

pub use client::Client;
pub use counts::Growth;
pub use faults::{is_row_fault, is_session_fault};
pub use ledger::Repeat;
pub use loads::Load;
pub use options::ZeroDates;
pub use reading::Reading;
use rowmill_sdk::{ErrorKind, Period, Secret, Template, prelude::*};
use rowmill_sdk_sql::{
    Address, CONNECT_TIMEOUT, ConnectionRef, DialectsRef, DriverRef, PipelineRef, SqlColumn,
};
pub use session::{Manners, Session, Uncommitted};
pub use takers::may_change_rows;
pub use transaction::Held;
use url::{Url, is_loopback};

use crate::sql::{Dialect, Step, Tables};

#[settings]
#[derive(Default)]
pub struct Server {
    /// The database: `sqlite:shop.db`, `postgres://user:password@host:5432/shop`, `mysql://…`,
    /// `mssql://…`, `oracle://…`, `snowflake://…`, a `jdbc:` URL, or `odbc:` and a connection string.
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
    /// A PEM file of authorities to trust besides the system's. It may hold the server's own certificate.
    tls_ca: Option<FilePath>,
    /// A PEM file with the client's certificate, for a server that asks for one.
    tls_certificate: Option<FilePath>,
    /// The private key of that certificate, unless its file holds the key too.
    tls_key: Option<FilePath>,
    /// Further options of the URL, as `name=value` with `&` or `;` between them.
    options: Option<String>,
    /// How long connecting and logging in may take. By default, a minute.
    connect_timeout: Option<Period>,
    /// Whether to connect through a JDBC driver in the job's `jars`. By default, a `jdbc:` URL does if no
    /// other driver takes it, and so do Oracle, Db2 and Snowflake when their JAR is given.
    jdbc: Option<bool>,
    /// The JDBC driver's class, for an old JAR that doesn't name it.
    driver_class: Option<String>,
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
    /// The SQL that the driver brings, for products that we don't know.
    dialects: Option<DialectsRef>,
    /// What sends many statements in one round trip, if the driver can.
    pipeline: Option<PipelineRef>,
    address: Address,
    /// Its dialect, if that is known without connecting.
    dialect: Option<Dialect>,
    /// What errors call it.
    name: String,
    /// The same for all that connect to it in the same way.
    key: String,
    connect_timeout: Duration,
    zero_dates: ZeroDates,
}

/// A planned [`Link`].
#[derive(Clone)]
pub enum Database {
    Own(Arc<Endpoint>),
    /// The name of a tDBConnection.
    Shared(String),
}

impl Server {
    pub fn at(url: Template) -> Self {
        Self { url: Some(url), ..Self::default() }
    }

    /// Whether a setting replaces a part of the URL, which must then be taken apart.
    fn amends_url(&self) -> bool {
        let has_place = [&self.host, &self.database].into_iter().flatten().any(|part| !part.is_empty());
        let has_files = [&self.tls_ca, &self.tls_certificate, &self.tls_key].into_iter().any(Option::is_some);
        has_place || has_files || self.port.is_some() || self.tls.is_some()
    }

    pub fn plan(self, plan: &Plan) -> Result<Arc<Endpoint>> {
        let Some(url) = &self.url else {
            return Err(error!("it has no `url`").help("give a `url`, such as \"sqlite:shop.db\""));
        };
        let hide = |secret: &str| if secret.is_empty() { Ok(()) } else { plan.hide(secret) };
        let at_url = |error: Error| error.at(["url"]);
        let scheme = Url::scheme_of(url).map_err(at_url)?;
        let is_jdbc = jdbc::takes(plan, url, &scheme, self.jdbc).map_err(at_url)?;
        let options = self.options.iter().flat_map(|options| options.split(['&', ';']));
        let parsed = match is_jdbc && jdbc::is_jdbc_url(url) && !self.amends_url() {
            true => Url::whole(scheme, jdbc::whole_url(url, hide).map_err(at_url)?, options, hide)?,
            false => {
                let mut parsed = Url::parse(url, hide).map_err(at_url)?;
                parsed.read_options(options, &url.folder, hide).map_err(|error| error.at(["options"]))?;
                parsed
            }
        };
        let Url { scheme, mut address, tls, connect_timeout, zero_dates } = parsed;
        let given = |text: Option<String>| text.filter(|text| !text.is_empty());
        address.host = given(self.host).or(given(Some(address.host))).unwrap_or_else(|| "localhost".into());
        address.port = self.port.or(address.port);
        address.database = given(self.database).or(address.database);
        address.username = given(self.username).or(address.username);
        address.password = given(self.password.map(|secret| secret.0)).or(address.password);
        address.tls_ca = self.tls_ca.map(|file| file.path).or(address.tls_ca);
        address.tls_certificate = self.tls_certificate.map(|file| file.path).or(address.tls_certificate);
        address.tls_key = self.tls_key.map(|file| file.path).or(address.tls_key);
        let has_tls_files =
            address.tls_ca.is_some() || address.tls_certificate.is_some() || address.tls_key.is_some();
        address.tls = self.tls.or(tls).unwrap_or(has_tls_files || !is_loopback(&address.host));
        address.timezone.clone_from(&plan.job().timezone);
        address.knows_instants = true;

        address.scheme.clone_from(&scheme);
        if is_jdbc {
            address.jars.clone_from(&plan.job().jars);
            address.driver_class = given(self.driver_class);
        }

        let route = if is_jdbc { jdbc::SCHEME } else { &scheme };
        let dialects = plan.service(&format!("sql-dialect/{route}"))?.map(DialectsRef);
        let pipeline = plan.service(&format!("sql-pipeline/{route}"))?.map(PipelineRef);
        let driver = DriverRef(plan.service(&format!("sql/{route}"))?.ok_or_else(|| {
            error!("no pack has a driver for `{scheme}`")
                .help("use `sqlite:`, `postgres://`, `mysql://` or `mssql://`, or reach it through `jdbc:` or `odbc:`")
                .at(["url"])
        })?);
        let product = given(Some(driver.product()?));
        let name = match (scheme.as_str(), address.port) {
            _ if let Some(url) = &address.jdbc_url => jdbc::place(url).into(),
            ("sqlite", _) => address.location.clone(),
            _ if !address.location.is_empty() => format!("the {scheme} source"),
            (_, Some(port)) => format!("{scheme}://{}:{port}", address.host),
            (_, None) => format!("{scheme}://{}", address.host),
        };
        if route == "sqlite" && address.location != ":memory:" {
            address.location = real_path(&address.location);
        }
        let mut hasher = DefaultHasher::new();
        // A child job with further JARs still reaches the same database.
        let jars = std::mem::take(&mut address.jars);
        address.hash(&mut hasher);
        address.jars = jars;
        let key = format!("database {scheme} {:x}", hasher.finish());
        let dialect = product.as_deref().map(Dialect::of);
        // A driver has time to try a host's second address.
        let connect_timeout =
            self.connect_timeout.map(|limit| limit.0).or(connect_timeout).unwrap_or(2 * CONNECT_TIMEOUT);
        Ok(Arc::new(Endpoint {
            driver,
            dialects,
            pipeline,
            address,
            dialect,
            name,
            key,
            connect_timeout,
            zero_dates,
        }))
    }
}

/// One name for a file that links and `..` give many, and that may not exist yet.
fn real_path(path: &str) -> String {
    let path = std::path::Path::new(path);
    let in_real_folder = || Some(path.parent()?.real_path().ok()?.join(path.file_name()?));
    path.real_path().ok().or_else(in_real_folder).as_deref().unwrap_or(path).display().to_string()
}

impl Endpoint {
    fn dialect_of(&self, connection: &ConnectionRef) -> Result<Dialect> {
        let product = connection.product()?;
        match (Dialect::of(&product), &self.dialects) {
            (Dialect::Standard(_), Some(dialects)) => {
                Dialect::with_rules(dialects.rules(product)?.unwrap_or_default())
            }
            (dialect, _) => Ok(dialect),
        }
    }

    fn connect(self: &Arc<Self>, run: &Run, must_exist: bool) -> Result<ConnectionRef> {
        let mut address = self.address.clone();
        address.must_exist = must_exist;
        let job = run.job()?;
        if job.rehearsal {
            address.take_option("createDatabaseIfNotExist");
            address.must_exist |= address.jdbc_url.is_some();
        }
        match job.sandbox {
            Some(sandbox) => self.connect_in(sandbox, address, run),
            None => self.connect_to(address, run),
        }
    }

    /// Connects, unless a signal comes or the time limit passes first.
    fn connect_to(&self, address: Address, run: &Run) -> Result<ConnectionRef> {
        let driver = self.driver.clone();
        let started = Instant::now();
        let keep_waiting = || match started.elapsed() < self.connect_timeout {
            true => run.check_signal(),
            false => Err(error!("the server has not answered in {:?}", self.connect_timeout)
                .help("check the host and the port, or raise `connect_timeout`")),
        };
        let connection = match self.dialect {
            Some(Dialect::Sqlite) => driver.connect(address),
            _ => apart::apart(move || driver.connect(address), keep_waiting),
        };
        connection.context(|| format!("can't connect to {}", self.name))
    }

    fn connect_now(&self, must_exist: bool) -> Result<ConnectionRef> {
        let mut address = self.address.clone();
        address.must_exist = must_exist;
        self.driver.connect(address)
    }

    /// Connects, and creates no file: an empty database in memory stands in for one that is missing.
    fn rehearse(self: &Arc<Self>, run: &Run) -> Result<ConnectionRef> {
        if self.dialect != Some(Dialect::Sqlite) || std::path::Path::new(&self.address.location).exists() {
            return self.connect(run, true);
        }
        self.driver.connect(probe::in_memory())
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

    /// As [`Link::plan`], for a component that changes `tables`.
    pub fn plan_writing(self, plan: &Plan, tables: &Tables) -> Result<Database> {
        let database = self.plan(plan)?;
        database.claim_locks(plan, tables);
        Ok(database)
    }
}

impl Database {
    /// Declares the locks that changing `tables` takes until the subjob ends.
    pub fn claim_locks(&self, plan: &Plan, tables: &Tables) {
        let Self::Own(endpoint) = self else { return };
        match (endpoint.dialect, endpoint.address.location.as_str()) {
            (Some(Dialect::Sqlite), ":memory:") => plan.claim_lock(&endpoint.key),
            (Some(Dialect::Sqlite), file) => plan.claim_exclusive_lock(format!("sqlite file {file}")),
            _ => tables.written.iter().for_each(|table| plan.claim_lock(format!("{} {table}", endpoint.key))),
        }
    }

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
        tables: &Tables,
        script: impl Fn(Dialect) -> Result<(Vec<Step>, Step)>,
    ) -> Result<Vec<SqlColumn>> {
        let run = plan.run()?;
        let session = self.reader(&run, tables).map_err(|error| match self {
            // No tDBConnection has run during `graph --connect`.
            Self::Shared(_) => error.of_kind(ErrorKind::NeedsData),
            Self::Own(_) => error,
        })?;
        let (earlier, last) = script(session.dialect)?;
        session.hold(&run)?.describe_after(earlier, last.statement)
    }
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
