//! Logging in to an SSH server, for SFTP and for commands.

use std::{path::Path, sync::Arc, time::Duration};

use rowmill_sdk::{Secret, prelude::*};
use russh::{
    Disconnect, Preferred,
    client::{self, Handle, KeyboardInteractiveAuthResponse as Asked},
    keys::{self, HashAlg, PrivateKeyWithHashAlg, PublicKey, PublicKeyOrCertificate},
};
use tokio::runtime::Runtime;

use crate::ftp::Site;

/// How long a server has to take a goodbye.
const PARTING: Duration = Duration::from_millis(50);

#[settings]
pub struct Keys {
    /// For SSH and SFTP, the user's private key, in OpenSSH's, PEM or PuTTY's format.
    private_key: Option<FilePath>,
    /// What that key is encrypted with.
    passphrase: Option<Secret>,
    /// For SSH and SFTP, the fingerprints that the server's key may have, such as `SHA256:uNiV…`.
    #[default]
    host_key: Vec<String>,
    /// The file that lists revoked keys, and with no `host_key` the server's. By default it is
    /// `~/.ssh/known_hosts`.
    known_hosts: Option<FilePath>,
}

pub fn runtime() -> Result<Runtime> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?)
}

/// Connects, verifies the server's key, and only then logs in.
pub async fn connect(site: &Site) -> Result<Handle<Trusted>> {
    let trusted = Trusted::of(site)?;
    let mut config = client::Config::default();
    config.preferred = trusted.preferences();
    config.nodelay = true;
    let connected = client::connect(Arc::new(config), (site.host.as_str(), site.port), trusted).await;
    let mut ssh = connected.map_err(|refusal| refusal.0)?;
    log_in(&mut ssh, site).await?;
    Ok(ssh)
}

pub fn disconnect(ssh: &Handle<Trusted>, runtime: &Runtime) {
    // All the work is done or has failed, and the socket closes anyway.
    let _ = runtime.block_on(async {
        let parted = tokio::time::timeout(PARTING, ssh.disconnect(Disconnect::ByApplication, "", "en")).await;
        tokio::task::yield_now().await;
        parted
    });
}

/// The keys that the server may show.
pub struct Trusted {
    fingerprints: Vec<String>,
    known: Vec<PublicKey>,
    /// These are refused, whatever else vouches for them.
    revoked: Vec<PublicKey>,
}

impl Trusted {
    fn of(site: &Site) -> Result<Self> {
        let fingerprints = site.login.keys.host_key.clone();
        let usual_file =
            || Some(std::env::home_dir()?.join(".ssh/known_hosts")).filter(|file| file.is_file());
        let file = site.login.keys.known_hosts.as_ref().map(|file| file.path.clone()).or_else(usual_file);
        let revoked = file.as_deref().map(revoked_keys).transpose()?.unwrap_or_default();
        let known = match file.filter(|_| fingerprints.is_empty()) {
            Some(file) => keys::known_hosts::known_host_keys_path(&site.host, site.port, file)?,
            None => Vec::new(),
        };
        Ok(Self { fingerprints, known: known.into_iter().map(|(_, key)| key).collect(), revoked })
    }

    /// A server has keys of several kinds, and is asked first for the kinds that are on record.
    fn preferences(&self) -> Preferred {
        let mut preferred = Preferred::default();
        let is_on_record = |kind: &keys::Algorithm| {
            self.known
                .iter()
                .map(PublicKey::algorithm)
                .any(|own| own == *kind || (own.is_rsa() && kind.clone().is_rsa()))
        };
        preferred.key.to_mut().sort_by_key(|kind| !is_on_record(kind));
        preferred
    }
}

/// The keys that a file of known hosts marks `@revoked`. One that is revoked for any host is trusted for none.
fn revoked_keys(file: &Path) -> Result<Vec<PublicKey>> {
    let bytes = std::fs::read(file).context(|| format!("can't read {}", file.display()))?;
    let revoked = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        // A key of a kind that can't be read is one that no server can show either.
        ["@revoked", _hosts, _kind, key, ..] => keys::parse_public_key_base64(key).ok(),
        _ => None,
    };
    Ok(String::from_utf8_lossy(&bytes).lines().filter_map(revoked).collect())
}

/// An [`Error`] as russh carries it.
#[derive(Debug)]
pub struct Refusal(Error);

impl From<russh::Error> for Refusal {
    fn from(error: russh::Error) -> Self {
        Self(error.into())
    }
}

impl client::Handler for Trusted {
    type Error = Refusal;

    async fn check_server_key(&mut self, shown: &PublicKeyOrCertificate) -> Result<bool, Refusal> {
        let PublicKeyOrCertificate::PublicKey { key, .. } = shown else { return Ok(false) };
        let fingerprint = key.fingerprint(HashAlg::Sha256).to_string();
        if self.revoked.iter().any(|revoked| revoked.key_data() == key.key_data()) {
            return Err(Refusal(
                error!("the server's key, {fingerprint}, is marked `@revoked` among the known hosts")
                    .help("another machine may be posing as the server: ask its owner for the new key"),
            ));
        }
        if self.fingerprints.contains(&fingerprint)
            || self.known.iter().any(|own| own.key_data() == key.key_data())
        {
            return Ok(true);
        }
        let shown = format!("{} key, {fingerprint},", key.algorithm());
        Err(Refusal(match self.fingerprints.is_empty() && self.known.is_empty() {
            true => error!("the server's {shown} is not known")
                .help("ask the server's owner if that is its fingerprint, and then put it in `host_key`"),
            false => error!("the server's {shown} is not the one on record")
                .help("another machine may be posing as the server: ask its owner if the key has changed"),
        }))
    }
}

async fn log_in(ssh: &mut Handle<Trusted>, site: &Site) -> Result<()> {
    let user = site.username.as_deref().ok_or_else(|| error!("it needs a `username`"))?;
    if let Some(file) = &site.login.keys.private_key {
        let passphrase = site
            .login
            .keys
            .passphrase
            .as_ref()
            .map(|secret| secret.0.as_str())
            .filter(|text| !text.is_empty());
        let key = keys::load_secret_key(&**file, passphrase).map_err(|cause| {
            error!("can't read the key {}: {cause}", file.display())
                .help("check `private_key` and `passphrase`")
        })?;
        let hash = match key.algorithm().is_rsa() {
            true => ssh.best_supported_rsa_hash().await?.unwrap_or(Some(HashAlg::Sha256)),
            false => None,
        };
        if ssh.authenticate_publickey(user, PrivateKeyWithHashAlg::new(Arc::new(key), hash)).await?.success()
        {
            return Ok(());
        }
    }
    if let Some(password) = &site.password {
        if ssh.authenticate_password(user, password).await?.success() {
            return Ok(());
        }
        // Some servers take a password only as the answer to a question.
        let (mut asked, mut answers) =
            (ssh.authenticate_keyboard_interactive_start(user, None).await?, vec![password.clone()]);
        while let Asked::InfoRequest { prompts, .. } = &asked
            && prompts.len() <= answers.len()
        {
            asked = ssh
                .authenticate_keyboard_interactive_respond(answers.drain(..prompts.len()).collect())
                .await?;
        }
        if matches!(asked, Asked::Success) {
            return Ok(());
        }
    }
    Err(error!("the server did not accept the user `{user}`")
        .help("check `username`, and `password` or `private_key`"))
}
