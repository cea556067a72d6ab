//! SFTP.

use std::{io::Read, path::Path, sync::Arc, time::Duration};

use rowmill_sdk::{jiff::Timestamp, prelude::*};
use russh::{
    Disconnect, Preferred,
    client::{self, Handle, KeyboardInteractiveAuthResponse as Asked},
    keys::{self, HashAlg, PrivateKeyWithHashAlg, PublicKey, PublicKeyOrCertificate},
};
use russh_sftp::{
    client::{SftpSession, error::Error as SftpError},
    protocol::StatusCode,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    runtime::Runtime,
};

use super::{
    connection::Site,
    session::{Entry, Folders, Kind},
};
use crate::remote::{Facts, Store, Take, pour};

/// How long a server has to take a goodbye.
const PARTING: Duration = Duration::from_millis(50);

pub struct Sftp {
    files: SftpSession,
    ssh: Handle<Trusted>,
    // Declared last, since the others need it while they are dropped.
    runtime: Runtime,
}

/// The keys that the server may show.
struct Trusted {
    fingerprints: Vec<String>,
    known: Vec<PublicKey>,
    /// These are refused, whatever else vouches for them.
    revoked: Vec<PublicKey>,
}

impl Trusted {
    fn of(site: &Site) -> Result<Self> {
        let fingerprints = site.login.host_key.clone();
        let usual_file =
            || Some(std::env::home_dir()?.join(".ssh/known_hosts")).filter(|file| file.is_file());
        let file = site.login.known_hosts.as_ref().map(|file| file.path.clone()).or_else(usual_file);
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
struct Refusal(Error);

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
    let user = site.username.as_deref().ok_or_else(|| error!("SFTP needs a `username`"))?;
    if let Some(file) = &site.login.private_key {
        let passphrase =
            site.login.passphrase.as_ref().map(|secret| secret.0.as_str()).filter(|text| !text.is_empty());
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

impl Sftp {
    pub fn open(site: &Site) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (trusted, timeout) = (Trusted::of(site)?, site.login.timeout.0);
        let mut config = client::Config::default();
        (config.preferred, config.nodelay) = (trusted.preferences(), true);
        let open = async {
            let connected = client::connect(Arc::new(config), (site.host.as_str(), site.port), trusted).await;
            let mut ssh = connected.map_err(|refusal| refusal.0)?;
            log_in(&mut ssh, site).await?;
            let channel = ssh.channel_open_session().await?;
            channel.request_subsystem(true, "sftp").await?;
            let config = russh_sftp::client::Config {
                request_timeout_secs: timeout.as_secs().max(1),
                ..Default::default()
            };
            Ok::<_, Error>((SftpSession::new_with_config(channel.into_stream(), config).await?, ssh))
        };
        let opened = runtime.block_on(async { tokio::time::timeout(timeout, open).await });
        let (files, ssh) = opened.map_err(|_| error!("the server gave no answer in {timeout:?}"))??;
        Ok(Self { files, ssh, runtime })
    }
}

/// The result, unless the server says that there is no such file.
fn if_there<T>(result: Result<T, SftpError>) -> Result<Option<T>> {
    match result {
        Err(SftpError::Status(status)) if status.status_code == StatusCode::NoSuchFile => Ok(None),
        result => Ok(Some(result?)),
    }
}

impl Store for Sftp {
    fn facts(&mut self, path: &str) -> Result<Option<Facts>> {
        let found = if_there(self.runtime.block_on(self.files.metadata(path)))?;
        Ok(found.map(|found| Facts {
            is_folder: found.file_type().is_dir(),
            size: found.size,
            modified: found.mtime.and_then(|seconds| Timestamp::from_second(seconds.into()).ok()),
        }))
    }

    fn read(&mut self, path: &str, take: Take) -> Result<()> {
        self.runtime.block_on(async {
            let (mut file, mut block) = (self.files.open(path).await?, vec![0; 256 << 10]);
            while let count @ 1.. = file.read(&mut block).await? {
                take(&block[..count])?;
            }
            Ok(file.close().await?)
        })
    }

    fn write(&mut self, path: &str, bytes: &mut dyn Read, _size: u64) -> Result<()> {
        let _inside = self.runtime.enter();
        let mut file = self.runtime.block_on(self.files.create(path))?;
        pour(bytes, &mut |piece| Ok(self.runtime.block_on(file.write_all(piece))?))?;
        Ok(self.runtime.block_on(file.close())?)
    }

    fn delete(&mut self, path: &str) -> Result<()> {
        Ok(self.runtime.block_on(self.files.remove_file(path))?)
    }
}

impl Folders for Sftp {
    fn list(&mut self, folder: &str) -> Result<Option<Vec<Entry>>> {
        let listed = if_there(self.runtime.block_on(self.files.read_dir(if folder.is_empty() {
            "."
        } else {
            folder
        })))?;
        let entry = |entry: russh_sftp::client::fs::DirEntry| {
            let kind = match entry.file_type() {
                kind if kind.is_dir() => Kind::Folder,
                kind if kind.is_symlink() => Kind::Link,
                _ => Kind::File,
            };
            Entry { name: entry.file_name(), kind }
        };
        Ok(listed.map(|entries| entries.map(entry).collect()))
    }

    fn make_folder(&mut self, path: &str) -> Result<()> {
        Ok(self.runtime.block_on(self.files.create_dir(path))?)
    }

    fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        // The protocol forbids this, and some servers refuse it with a status that ends the library's session.
        if self.runtime.block_on(self.files.symlink_metadata(to)).is_ok() {
            bail!("{to} is there already");
        }
        Ok(self.runtime.block_on(self.files.rename(from, to))?)
    }

    fn answers(&mut self) -> bool {
        self.runtime.block_on(self.files.canonicalize(".")).is_ok()
    }
}

impl Drop for Sftp {
    fn drop(&mut self) {
        // All the work is done or has failed, and the socket closes anyway.
        let _ = self.runtime.block_on(async {
            let parted =
                tokio::time::timeout(PARTING, self.ssh.disconnect(Disconnect::ByApplication, "", "en")).await;
            tokio::task::yield_now().await;
            parted
        });
    }
}
