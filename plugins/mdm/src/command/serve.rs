//! `rowmill hub serve`.

use std::{
    io::Write,
    net::{IpAddr, TcpListener},
    path::PathBuf,
};

use clap::Args;
use rowmill_sdk::{Context, Period, Result, error};

use crate::{
    hub::{Hub, PATIENCE, Profile},
    serve::{Listening, Service, listen},
    setup::password_in,
    soap::Dialect,
};

#[derive(Args)]
pub struct Serve {
    /// The hub's file
    hub: PathBuf,
    /// The address to listen on
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
    bind: IpAddr,
    /// The port to listen on, or 0 for any that is free
    #[arg(long, default_value_t = 8180)]
    port: u16,
    /// A user whose password is set first. A new one is an administrator
    #[arg(long, value_name = "NAME", requires = "password_env")]
    user: Option<String>,
    /// The environment variable that holds that password
    #[arg(long, value_name = "VARIABLE", requires = "user")]
    password_env: Option<String>,
    /// A PEM certificate chain, to serve over HTTPS
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The largest request, in MiB
    #[arg(long, value_name = "MIB", default_value_t = 32, value_parser = clap::value_parser!(u16).range(1..=1024))]
    max_request: u16,
    /// How long a transaction may be idle before it is rolled back
    #[arg(long, value_name = "PERIOD", default_value = "5m", value_parser = period)]
    transaction_timeout: Period,
}

fn period(text: &str) -> Result<Period, String> {
    text.parse::<Period>().map_err(|error| error.to_string())
}

impl Serve {
    pub fn run(self) -> Result<()> {
        self.set_password()?;
        let tls = self
            .tls_cert
            .as_ref()
            .zip(self.tls_key.as_ref())
            .map(|(certificate, key)| Listening::tls_from(certificate, key))
            .transpose()?;
        let socket = TcpListener::bind((self.bind, self.port))
            .context(|| format!("listening on port {} of {}", self.port, self.bind))?;
        let url = format!(
            "{}://{}{}",
            if tls.is_some() { "https" } else { "http" },
            socket.local_addr()?,
            Dialect::Six.paths().soap
        );
        if tls.is_none() && !self.bind.is_loopback() {
            writeln!(
                std::io::stderr(),
                "warning: without --tls-cert, passwords and records cross the network as they are"
            )?;
        }
        let listening = Listening { socket, tls, max_request: usize::from(self.max_request) << 20 };
        listen(listening, Service::new(&self.hub, self.transaction_timeout.0), || {
            Ok(writeln!(std::io::stdout(), "{url}")?)
        })
    }

    fn set_password(&self) -> Result<()> {
        let mut hub = Hub::open(&self.hub, PATIENCE)?;
        if let Some((user, variable)) = self.user.as_ref().zip(self.password_env.as_ref()) {
            let profile = hub.profile(user)?.unwrap_or(Profile { admin: true, ..Profile::default() });
            hub.put_user(user, &profile, Some(&password_in(variable)?))?;
        }
        let help = "set one with `--user NAME --password-env VARIABLE`";
        hub.any_password_hash()?
            .map(drop)
            .ok_or_else(|| error!("no user of this hub has a password").help(help))
    }
}
