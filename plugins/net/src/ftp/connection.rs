//! Where a server is and how to log in, and the components that open and close a shared connection.

use std::{sync::Arc, time::Duration};

use percent_encoding::percent_decode_str;
use reqwest::Url;
use rowmill_sdk::{ComponentName, Period, Secret, Template, prelude::*};
use rowmill_sdk_files::{Encoding, Missing};

use super::{names::Names, plain::Ftp, session::Session, sftp::Sftp};
use crate::{
    certificates::Certificates,
    remote::{self, Link, Masks, Server, Sessions},
    ssh::login::Keys,
};

#[settings]
pub struct Login {
    /// The server: `sftp://host`, `ftpes://host` for FTP that turns to TLS, `ftps://host` for TLS from the
    /// start, or `ftp://host`, which encrypts nothing. It may hold a port, a user and a password.
    pub url: Option<Template>,
    /// The user. With none, FTP logs in as `anonymous`.
    pub username: Option<String>,
    /// The user's password.
    pub password: Option<Secret>,
    #[serde(flatten)]
    pub keys: Keys,
    #[serde(flatten)]
    pub certificates: Certificates,
    /// The encoding of the server's file names. By default it is UTF-8.
    pub encoding: Option<Encoding>,
    /// For FTP, has the server connect back to this machine for each transfer.
    #[default]
    pub active: bool,
    /// How long to wait for the server, at each step.
    #[default(Period(Duration::from_secs(60)))]
    pub timeout: Period,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    Ftp,
    ExplicitTls,
    ImplicitTls,
    Sftp,
}

/// A planned [`Login`].
pub struct Site {
    pub protocol: Protocol,
    pub host: String,
    pub port: u16,
    pub username: Option<String>,
    pub password: Option<String>,
    pub names: Names,
    pub login: Login,
}

impl Site {
    /// What tells its files from those of other servers and users.
    pub fn name(&self) -> String {
        format!("{}@{}:{}", self.username.as_deref().unwrap_or_default(), self.host, self.port)
    }
}

impl Login {
    fn site(self) -> Result<Site> {
        let url = self.url.as_ref().ok_or_else(|| error!("the setting `url` is missing"))?.to_url();
        let malformed = || {
            error!("this is not the URL of a server")
                .help("write `sftp://HOST`, `ftpes://HOST` or `ftp://HOST`")
                .at(["url"])
        };
        let url = Url::parse(&url).map_err(|_| malformed())?;
        let (protocol, usual_port) = match url.scheme() {
            "ftp" => (Protocol::Ftp, 21),
            "ftpes" => (Protocol::ExplicitTls, 21),
            "ftps" => (Protocol::ImplicitTls, 990),
            "sftp" | "ssh" => (Protocol::Sftp, 22),
            _ => return Err(malformed()),
        };
        if !["", "/"].contains(&url.path()) {
            return Err(error!("the URL names only the server")
                .help("put the folder in `directory`")
                .at(["url"]));
        }
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        Ok(Site {
            protocol,
            host: decoded(url.host_str().ok_or_else(malformed)?).trim_matches(['[', ']']).into(),
            port: url.port().unwrap_or(usual_port),
            username: self.username.clone().or(Some(decoded(url.username()))).filter(|name| !name.is_empty()),
            password: self.password.clone().map(|password| password.0).or(url.password().map(decoded)),
            names: self
                .encoding
                .map_or(Ok(Names::UTF_8), Names::new)
                .map_err(|error| error.at(["encoding"]))?,
            login: self,
        })
    }

    fn plan(self, plan: &Plan) -> Result<Arc<Site>> {
        let site = self.site()?;
        site.password.as_deref().map_or(Ok(()), |password| plan.hide(password))?;
        Ok(Arc::new(site))
    }
}

impl Server for Site {
    type Session = Session;

    const OPENED_BY: &str = "tFTPConnection";
    const LOGIN: &[&str] = &[
        "url",
        "username",
        "password",
        "private_key",
        "passphrase",
        "host_key",
        "known_hosts",
        "ca_file",
        "tls_certificate",
        "tls_key",
    ];

    fn place(&self) -> String {
        self.name()
    }

    fn open(&self) -> Result<Session> {
        let session = match self.protocol {
            Protocol::Sftp => Sftp::open(self).map(Session::new),
            _ => Ftp::open(self).map(Session::new),
        };
        session.context(|| format!("can't log in to {}, port {}", self.host, self.port))
    }

    fn answers(session: &mut Session) -> bool {
        session.answers()
    }
}

/// How a component reaches its server.
#[settings]
pub struct Access {
    /// In place of `url`, the tFTPConnection to use.
    pub connection: Option<ComponentName>,
    #[serde(flatten)]
    pub login: Login,
}

impl Access {
    pub fn plan(self, plan: &Plan) -> Result<Link<Site>> {
        match (self.connection, &self.login.url) {
            (Some(name), None) => Ok(Link::Shared(name)),
            (None, Some(_)) => self.login.plan(plan).map(Link::Own),
            _ => bail!("it needs either `url` or `connection`"),
        }
    }
}

impl Link<Site> {
    pub fn recheck(&self, plan: &Plan) -> Result<()> {
        remote::recheck(plan, self, |session, path, stamp, run| remote::fate(session, path, stamp, run))
    }

    /// For `check --connect`, tests the login, and that the folder `directory` is on the server.
    pub fn probe_folder(&self, plan: &Plan, directory: &str, masks: &Masks, missing: Missing) {
        self.probe(plan, &["directory"], |session, _| {
            let listed = session.entries(directory, masks, Missing::Fail).map(drop);
            listed.map_err(|error| remote::unless_skipped(error.at(["directory"]), missing))
        });
    }
}

/// Logs in to an FTP or SFTP server, for the components that name it as their `connection`.
///
/// An SFTP server must show a key that `host_key` or `known_hosts` has, and a server with TLS a certificate
/// for its name. If it doesn't, no password is sent. A connection that the server has dropped while it was
/// idle is opened again. Files are transferred byte for byte, and a relative path starts where the user
/// logs in.
///
/// ```toml
/// [context]
/// server = { type = "string", env = "EXAMPLE_SFTP_URL" }
/// fingerprint = { type = "string", env = "EXAMPLE_SFTP_HOST_KEY" }
/// password = { type = "secret", env = "EXAMPLE_PASSWORD" }
///
/// [components.supplier]
/// type = "tFTPConnection"
/// url = "{{ context.server }}"
/// host_key = "{{ context.fingerprint }}"
/// username = "shop"
/// password = "{{ context.password }}"
///
/// [components.get]
/// type = "tFTPGet"
/// connection = "supplier"
/// directory = "outbox"
/// to = "inbox"
/// ```
///
/// `inbox/prices.csv`:
///
/// ```csv
/// item,price
/// bolt,0.25
/// ```
#[settings]
pub struct Connection {
    #[serde(flatten)]
    login: Login,
}

impl Component for Connection {
    fn describe() -> Descriptor {
        Descriptor::source().reach(Reach::Reads).rechecks()
    }

    fn recheck(self, plan: &Plan) -> Result<()> {
        Link::Own(self.login.plan(plan)?).recheck(plan)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let site = self.login.plan(plan)?;
        remote::probe_connection(plan, &site);
        Ok(Work::action(move |run| {
            let sessions = Sessions::new(site.clone());
            sessions.with(|_| Ok(()))?;
            remote::share(sessions, run)
        }))
    }
}

/// Closes a tFTPConnection, if it is open.
///
/// The end of the job does so too.
///
/// ```toml
/// [context]
/// server = { type = "string", env = "EXAMPLE_FTP_URL" }
///
/// [components.supplier]
/// type = "tFTPConnection"
/// url = "{{ context.server }}"
///
/// [components.close]
/// type = "tFTPClose"
/// connection = "supplier"
///
/// [components.say]
/// type = "tJava"
/// code = 'System.out.println("closed");'
/// ```
///
/// ```text
/// closed
/// ```
#[settings]
pub struct Close {
    /// The tFTPConnection.
    connection: ComponentName,
}

impl Component for Close {
    fn describe() -> Descriptor {
        Connection::describe()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        Ok(remote::close(plan, self.connection))
    }
}
