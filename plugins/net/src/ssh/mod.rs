//! tSSH.

mod known_hosts;
pub mod login;
mod private_key;
mod remote;
mod script;

use std::{sync::Arc, time::Duration};

use login::Keys;
use remote::Remote;
use rowmill_sdk::{ComponentName, Period, Secret, Splits, Template, prelude::*};
use script::Script;

use crate::{
    ftp::{Access, Login, Protocol, Site},
    remote::Link,
    system::watch::{self, Variables, Watching},
};

/// Runs a command on another machine over SSH, and waits for it.
///
/// The server must show a key that `host_key` or `known_hosts` has. If it doesn't, no password is sent.
///
/// As in [tSystem](tSystem.md), a `{{ }}` value is never read as code. Values reach the server on standard input,
/// so they are not part of the shell's command line. That needs a POSIX login shell, such as `sh` or `bash`. A
/// `shell` script with no values, `env` or `directory` is sent as it is, to any kind of server.
///
/// What the command prints goes to standard output, or, if a component reads the port, becomes rows with the one
/// column `line`. Its error output goes to the log. An exit status other than 0 fails the job. When the job is
/// stopped or the time is up, the server is asked to kill the command. OpenSSH does so from version 7.9.
///
/// ```toml
/// [context]
/// server = { type = "string", env = "EXAMPLE_SSH_URL" }
/// fingerprint = { type = "string", env = "EXAMPLE_SFTP_HOST_KEY" }
/// password = { type = "secret", env = "EXAMPLE_PASSWORD" }
/// item = "bolt"
///
/// [components.search]
/// type = "tSSH"
/// url = "{{ context.server }}"
/// host_key = "{{ context.fingerprint }}"
/// username = "shop"
/// password = "{{ context.password }}"
/// shell = "grep -F -e {{ context.item }} outbox/prices.csv"
///
/// [components.show]
/// type = "tLogRow"
/// input = "search"
/// ```
///
/// ```text
/// bolt,0.25
/// ```
#[settings]
pub struct Ssh {
    /// The program and its arguments.
    #[default]
    command: Vec<Template>,
    /// In place of `command`, a script for the user's login shell.
    shell: Option<Template>,
    /// The folder that it runs in. By default it is the one that the user logs in to.
    directory: Option<Template>,
    /// More variables for its environment.
    #[default]
    env: IndexMap<String, String>,
    /// Its standard input, which is otherwise empty.
    #[default]
    stdin: String,
    #[serde(flatten)]
    watching: Watching,
    /// In place of `url`, a tFTPConnection to an SFTP server, whose login is used.
    connection: Option<ComponentName>,
    /// The server, as `ssh://host`. It may hold a port, a user and a password.
    url: Option<Template>,
    /// The user.
    username: Option<String>,
    /// The user's password.
    password: Option<Secret>,
    #[serde(flatten)]
    keys: Keys,
    /// How long connecting and logging in may take.
    #[default(Period(Duration::from_secs(60)))]
    connect_timeout: Period,
}

const VARIABLES: Variables = Variables { status: "EXIT_CODE", output: "STDOUT", errors: "STDERR" };

impl Component for Ssh {
    fn describe() -> Descriptor {
        VARIABLES.describe()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let main = watch::output(plan, &self.watching);
        let Self { command, shell, directory, env, stdin, watching, .. } = self;
        let Self { connection, url, username, password, keys, connect_timeout: timeout, .. } = self;
        let certificates = Default::default();
        let login =
            Login { url, username, password, keys, certificates, encoding: None, active: false, timeout };
        let link = Access { connection, login }.plan(plan)?;
        if let Link::Own(site) = &link {
            check_is_ssh(site).map_err(|error| error.at(["url"]))?;
        }
        link.probe(plan, &[], |_, _| Ok(()));
        plan.probe().inspect(|probe| probe.skip("its command", "only running it can test it"));
        crate::remote::probe_upload(plan);
        let script = match (shell, &command[..]) {
            (Some(shell), []) => Script::of_shell(&shell),
            (None, [_, ..]) => Script::of_command(&command),
            _ => bail!("it needs either `command` or `shell`"),
        };
        let request = script?.with_env(&env)?.in_folder(directory.as_ref())?.request(&stdin)?;
        let planned = Arc::new((link, request, watching));
        Ok(Work::source(move |_| {
            let planned = planned.clone();
            Ok(Splits::new([Ok(())], move |(), out: &mut Out| {
                let (link, request, watching) = &*planned;
                let site = link.server(out)?;
                check_is_ssh(&site).map_err(|error| error.at(["connection"]))?;
                let mut remote = Remote::start(&site, request, watching.timeout, out)
                    .context(|| format!("can't log in to {}, port {}", site.host, site.port))?;
                watching.watch(&format!("ssh {}", site.host), &mut remote, &VARIABLES, main, out)
            }))
        }))
    }
}

fn check_is_ssh(site: &Site) -> Result<()> {
    match site.protocol {
        Protocol::Sftp => Ok(()),
        _ => Err(error!("an FTP server runs no commands").help("write `ssh://HOST`")),
    }
}
