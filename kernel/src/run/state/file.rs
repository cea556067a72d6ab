//! One job's state on disk: a JSON file that only its owner can read, and that holds no secret.

use std::{
    fs::{self, File},
    io::{ErrorKind, Write},
    path::Path,
    sync::Arc,
};

use indexmap::IndexMap;
use rowmill_sdk::{Result, bail, error, protocol::Json, secrets::without_passwords};
use serde::{Deserialize, Serialize};

use super::origin::{Origin, digest, without_logins};
use crate::{private, secrets::Secrets};

const FORMAT: u32 = 1;

pub struct StateFile {
    pub project: String,
    /// As the run sees them.
    pub entries: IndexMap<Key, Entry>,
    pub on_disk: IndexMap<Key, Entry>,
    pub salt: Arc<str>,
    _lock: Option<File>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    project: String,
    /// Goes into every digest, so that no table of digests gives a secret away.
    #[serde(default = "new_salt")]
    salt: Arc<str>,
    entries: Vec<Entry>,
}

fn new_salt() -> Arc<str> {
    format!("{:032x}", fastrand::u128(..)).into()
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub component: String,
    context: String,
    scope_digest: Option<String>,
    pub salt: Arc<str>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    component: String,
    context: String,
    /// With stars for its secrets, once it is stored.
    scope: Option<String>,
    /// What tells a scope from others that have the same stars.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    scope_digest: Option<String>,
    #[serde(flatten)]
    pub origin: Origin,
    /// Null if the component has had nothing to keep.
    pub value: Arc<Json>,
}

impl Entry {
    pub fn new(key: &Key, scope: Option<&str>, origin: Origin, value: Arc<Json>) -> Self {
        let (component, context) = (key.component.clone(), key.context.clone());
        Self { component, context, scope: scope.map(String::from), scope_digest: None, origin, value }
    }

    /// An entry that only tells its key.
    pub fn empty(key: &Key) -> Self {
        Self {
            scope_digest: key.scope_digest.clone(),
            ..Self::new(key, None, Origin::default(), Arc::default())
        }
    }

    pub fn without_secrets(&self, key: &Key, secrets: &Secrets) -> Self {
        let scope = self.scope.as_deref().map(|scope| secrets.mask(&without_passwords(scope)));
        let has_stars = scope != self.scope || self.scope_digest.is_some();
        Self {
            scope,
            scope_digest: key.scope_digest.clone().filter(|_| has_stars),
            origin: self.origin.without_secrets(secrets),
            ..self.clone()
        }
    }
}

impl StateFile {
    pub fn open(path: &Path, project: &str, locks: bool) -> Result<Self> {
        let lock = locks.then(|| take_lock(path)).transpose()?;
        let Stored { project, salt, entries, .. } = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Stored { format: FORMAT, project: project.into(), salt: new_salt(), entries: Vec::new() }
            }
            text => parse(&text?)?,
        };
        let mut file =
            Self { project, entries: IndexMap::new(), on_disk: IndexMap::new(), salt, _lock: lock };
        for entry in entries {
            file.entries.insert(file.key_of(&entry), entry);
        }
        file.on_disk = file.entries.clone();
        Ok(file)
    }

    /// A new password in a scope makes no new key.
    pub fn key(&self, component: &str, context: &str, scope: Option<&str>) -> Key {
        let scope_digest = scope.map(|scope| digest(&self.salt, &without_logins(scope)));
        Key { component: component.into(), context: context.into(), scope_digest, salt: self.salt.clone() }
    }

    /// The key of an entry that has been stored.
    pub fn key_of(&self, entry: &Entry) -> Key {
        let key = self.key(&entry.component, &entry.context, entry.scope.as_deref());
        Key { scope_digest: entry.scope_digest.clone().or(key.scope_digest), ..key }
    }

    /// Replaces the file in one step, even across a power cut.
    pub fn store(&self, path: &Path, secrets: &Secrets) -> Result<()> {
        let kept = self.on_disk.iter().filter(|(_, entry)| !entry.value.is_null());
        let entries = kept.map(|(key, entry)| entry.without_secrets(key, secrets)).collect();
        let stored =
            Stored { format: FORMAT, project: self.project.clone(), salt: self.salt.clone(), entries };

        let next = path.with_extension("next");
        let mut file = private::create(&next)?;
        file.write_all(&serde_json::to_vec_pretty(&stored)?)?;
        file.sync_all()?;
        rowmill_sdk_os::rename(&next, path)?;
        if cfg!(unix) {
            File::open(path.parent().unwrap_or(path))?.sync_all()?;
        }
        Ok(())
    }
}

fn take_lock(path: &Path) -> Result<File> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let lock = private::create(&path.with_extension("lock"))?;
    if !rowmill_sdk_os::try_lock(&lock)? {
        bail!("it is locked by another run of this job");
    }
    Ok(lock)
}

fn parse(text: &[u8]) -> Result<Stored> {
    let damaged = |error| {
        error!("it is damaged: {error}").help("restore it; if you delete it, every row is loaded again")
    };
    let json: Json = serde_json::from_slice(text).map_err(damaged)?;
    match json["format"].as_u64() {
        Some(format) if format > FORMAT.into() => {
            bail!("it has format {format}, which takes a newer Rowmill")
        }
        _ => serde_json::from_value(json).map_err(damaged),
    }
}
