//! Database drivers. A pack that offers a [`DriverRef`] as the service `sql/SCHEME` makes every
//! database component work with the URLs of that scheme.
//!
//! A driver carries statements and values. The components write the SQL, in the dialect of the
//! product that the driver names. A driver's errors carry their SQLSTATE as their
//! [code](rowmill_sdk::Error::with_code), which tells a row's fault from a lost connection.
#![warn(missing_docs)]

mod clock;
mod collector;
mod copier;
mod dialect;
mod jdbc;
#[doc(hidden)]
pub mod mysql;
#[doc(hidden)]
pub mod oracle;
mod pipeline;
mod product;
mod session_clock;
mod session_zone;
#[doc(hidden)]
pub mod sql_server;
mod statement;
#[cfg(feature = "tls")]
mod tls;

use std::{
    net::{TcpStream, ToSocketAddrs},
    path::PathBuf,
    time::Duration,
};

pub use clock::{from_utc, to_utc, zone_name, zone_rule};
pub use collector::Collector;
#[doc(hidden)]
pub use copier::{Copier, CopierRef, Passage};
pub use dialect::{DialectRules, Dialects, DialectsRef, SavepointSql};
#[doc(hidden)]
pub use jdbc::{JdbcJars, JdbcJarsRef};
use jiff::tz::TimeZone;
#[doc(hidden)]
pub use pipeline::{Executed, Pipeline, PipelineRef};
#[doc(hidden)]
pub use product::Product;
use rowmill_sdk::{Batch, Error, Result, Type, interface};
use serde::{Deserialize, Serialize};
pub use session_clock::{Gives, SessionClock, spell_offset};
pub use session_zone::SessionZone;
pub use statement::{Insert, Output, Statement};

/// How long a driver waits for a server to accept a connection.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// How long a connection is silent before its driver asks whether the server is still there.
pub const KEEPALIVE: Duration = Duration::from_secs(60);

/// The error for a connection that broke because of `cause`.
pub fn lost(cause: impl Into<Error>) -> Error {
    cause.into().context("the connection to the database was lost").with_code("08006")
}

interface! {
    /// Opens connections to one kind of database. Offer it in `pack!` as `services: { "sql/shop": driver }`.
    ///
    /// # Threads
    /// Any of the kernel's threads may call it, and several may connect at once.
    ///
    /// # Example
    /// ```
    /// use rowmill_sdk::{Handle, Result};
    /// # use rowmill_sdk_sql as sql;
    /// # fn log_in(_: std::net::TcpStream, _: &sql::Address) -> Result<sql::ConnectionRef> { rowmill_sdk::bail!("") }
    ///
    /// struct Shop;
    ///
    /// impl sql::Driver for Shop {
    ///     fn product(&self) -> Result<String> {
    ///         Ok("ShopDB".into())
    ///     }
    ///
    ///     fn connect(&self, address: sql::Address) -> Result<sql::ConnectionRef> {
    ///         address.refuse_options()?;
    ///         log_in(address.open_socket(7000)?, &address)
    ///     }
    /// }
    ///
    /// fn driver() -> Handle {
    ///     sql::DriverRef::new(Shop).0
    /// }
    /// ```
    pub trait Driver => DriverRef {
        /// What [`Connection::product`] will give, or nothing if only a connection can tell.
        fn product() -> String;
        /// Connects. Each statement commits by itself until [`Connection::begin`].
        fn connect(address: Address) -> ConnectionRef;
    }
}

interface! {
    /// An open connection, which [`Driver::connect`] returns. `plugins/mysql` in Rowmill's source is the shortest
    /// whole one.
    ///
    /// # Threads
    /// Components share a connection, so calls come from any thread, even at once. Keep the socket in a `Mutex`,
    /// so that each call waits for the one before. Only `cancel` must not wait.
    ///
    /// # Example
    /// The end of `query`, which hands over the rows that the server has sent:
    ///
    /// ```
    /// use rowmill_sdk::{Result, Type, Value};
    /// # use rowmill_sdk_sql as sql;
    ///
    /// fn hand_over(ids: &[i64], receiver: sql::ReceiverRef) -> Result<()> {
    ///     let mut collector = sql::Collector::new([Some(Type::Long)], receiver.named(["id"]));
    ///     for &id in ids {
    ///         collector.push(0, &Value::Long(id));
    ///         collector.end_row()?;
    ///     }
    ///     collector.finish()
    /// }
    /// ```
    pub trait Connection => ConnectionRef {
        /// The database's name for itself, such as `PostgreSQL`. One that the components don't know
        /// gets standard SQL, or what the pack's [`Dialects`] say.
        fn product() -> String;
        /// The columns that a statement would give, found without changing anything.
        fn describe(statement: Statement) -> Vec<SqlColumn>;
        /// Runs a statement, and hands its rows to a [`Collector`] as they arrive, once
        /// [`ReceiverRef::named`] has given the names of its columns.
        fn query(statement: Statement, receiver: ReceiverRef) -> ();
        /// Runs a statement, and gives the number of rows that it matched, changed or not.
        fn execute(statement: Statement) -> u64;
        /// Adds rows to a table by the fastest way. Each column has the type that
        /// [`Connection::describe`] gave, if it gave one, but see [`SqlColumn::zoned`].
        fn insert(insert: Insert, rows: Batch) -> ();
        /// Starts a transaction.
        fn begin() -> ();
        /// Ends the transaction, and fails unless its work has been kept.
        fn commit() -> ();
        /// Undoes the transaction.
        fn rollback() -> ();
        /// Asks the call that is running to stop. This one call doesn't wait for the others.
        fn cancel() -> ();
    }
}

interface! {
    /// Takes the rows of a query.
    pub trait Receiver => ReceiverRef {
        /// Takes some rows. If it fails, the query stops with that error.
        fn rows(rows: Batch) -> ();
        /// Takes the names of the query's columns, ahead of its rows. Without them, columns go by position.
        fn names(names: Vec<String>) -> ();
    }
}

impl ReceiverRef {
    /// Tells the receiver the query's [names](Receiver::names), unless it is of a pack that takes none.
    pub fn named(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let _ = self.names(names.into_iter().map(Into::into).collect());
        self
    }
}

/// Where a database is, and who connects to it.
#[derive(Clone, Default, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Address {
    /// What follows the scheme in a URL with no `//`, such as a path or a connection string.
    pub location: String,
    /// The server's name or address.
    pub host: String,
    /// Its port, unless that is the usual one.
    pub port: Option<u16>,
    /// The database on it.
    pub database: Option<String>,
    /// The user.
    pub username: Option<String>,
    /// The user's password.
    pub password: Option<String>,
    /// The URL's other options.
    pub options: Vec<(String, String)>,
    /// Whether to use TLS, and verify the server's certificate.
    pub tls: bool,
    /// A PEM file of further authorities to trust.
    pub tls_ca: Option<PathBuf>,
    /// Whether only `tls_ca` is trusted, and then under any name, as `sslmode=verify-ca` asks.
    pub tls_ca_alone: bool,
    /// The name that the server's certificate must bear, if that is not `host`.
    pub tls_name: Option<String>,
    /// A PEM file with the client's certificate.
    pub tls_certificate: Option<PathBuf>,
    /// The private key of that certificate, unless its file holds the key too.
    pub tls_key: Option<PathBuf>,
    /// The name of the job's time zone, if it is not the machine's.
    pub timezone: Option<String>,
    /// Whether the caller writes an `instant` to each column that is described as one. An older pack sees a
    /// `datetime` there, and writes that.
    pub knows_instants: bool,
    /// Whether a database that is a file must be there already.
    pub must_exist: bool,
    /// Whether the caller only describes statements, so that a database that is a file need not be locked.
    pub describes_only: bool,
    /// The kind of database that the URL names, for a driver that takes several.
    pub scheme: String,
    /// For a JDBC driver, the URL as it was written. It is then not divided into the fields above.
    pub jdbc_url: Option<String>,
    /// For a JDBC driver, its class, if its JAR doesn't name that.
    pub driver_class: Option<String>,
    /// For a JDBC driver, the job's [`jars`](rowmill_sdk::JobInfo::jars).
    pub jars: Vec<PathBuf>,
}

impl Address {
    /// The zone in which a time with an offset is read, and one without is written.
    pub fn zone(&self) -> Result<TimeZone> {
        let mut job = rowmill_sdk::JobInfo::default();
        job.timezone.clone_from(&self.timezone);
        job.zone()
    }

    /// Connects to the server, by whichever of its addresses answers. The socket has a [`KEEPALIVE`].
    pub fn open_socket(&self, usual_port: u16) -> Result<TcpStream> {
        let places = (self.host.as_str(), self.port.unwrap_or(usual_port)).to_socket_addrs()?;
        let mut outcome = Err(Error::new("the host has no address"));
        for place in places {
            outcome = outcome.or_else(|_| Ok(TcpStream::connect_timeout(&place, CONNECT_TIMEOUT)?));
        }
        let socket = outcome?;
        socket.set_nodelay(true)?;
        socket2::SockRef::from(&socket)
            .set_tcp_keepalive(&socket2::TcpKeepalive::new().with_time(KEEPALIVE))?;
        Ok(socket)
    }

    /// Takes an option out of those of the URL. Its name may be in any case.
    pub fn take_option(&mut self, name: &str) -> Option<String> {
        self.options.extract_if(.., |(own, _)| own.eq_ignore_ascii_case(name)).last().map(|(_, value)| value)
    }

    /// Fails if the URL has an option left, which the driver doesn't know.
    pub fn refuse_options(&self) -> Result<()> {
        match self.options.first() {
            Some((name, _)) => Err(Error::new(format!("the URL's option `{name}` is not known"))
                .help("check its spelling, or take it out if the job can do without what it asks for")),
            None => Ok(()),
        }
    }
}

/// A column of a query or a table.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SqlColumn {
    /// Its name.
    pub name: String,
    /// The type that holds its values. With none, it takes any value and is read as text.
    pub kind: Option<Type>,
    /// The most characters or bytes that it holds.
    pub length: Option<u32>,
    /// The most digits that it keeps after the point, of a number or a second, if its type doesn't say.
    pub scale: Option<i16>,
    /// The most significant digits that it keeps of a `decimal`.
    pub significant: Option<u8>,
    /// Whether it holds a moment. If its type is `datetime` all the same, as from a driver that doesn't know
    /// `instant`, text that is written to it stays text, and keeps its offset.
    pub zoned: bool,
    /// Whether the database gives its text back in a spelling of its own, as for a UUID.
    pub respells: bool,
    /// Whether it is written as text, but the empty text is none of its values, as for a UUID.
    pub lacks_empty: bool,
    /// The encoding in which it keeps text, if the database would store `?` for a character that this lacks.
    pub encoding: Option<String>,
    /// How many different times it can hold in each minute, if `scale` can't say.
    pub ticks_per_minute: Option<u32>,
}

impl SqlColumn {
    /// A column with no limits but its type's.
    pub fn new(name: impl Into<String>, kind: impl Into<Option<Type>>) -> Self {
        Self { name: name.into(), kind: kind.into(), ..Self::default() }
    }

    /// A `DECIMAL(precision, scale)` of any size.
    pub fn decimal(name: impl Into<String>, precision: i64, scale: i64) -> Self {
        match (u8::try_from(precision), u8::try_from(scale).ok()) {
            (Ok(precision @ 1..=Type::MAX_PRECISION), Some(scale)) if scale <= precision => {
                Self::new(name, Type::Decimal { precision, scale })
            }
            _ => Self { scale: scale.try_into().ok(), ..Self::new(name, Type::BigDecimal) },
        }
    }

    /// The same, with a limit on its length.
    pub fn with_length(self, length: Option<u32>) -> Self {
        Self { length, ..self }
    }
}
