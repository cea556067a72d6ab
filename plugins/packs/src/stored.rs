//! The small files that this pack keeps.

use std::{fs, path::Path};

use rowmill_sdk::{Context, Error, Result};
use serde::{Serialize, de::DeserializeOwned};

pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    toml::from_slice(bytes).map_err(|error| Error::new(error.message()))
}

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || parse(&fs::read(path)?);
    read().context(|| format!("can't read {}", path.display()))
}

pub fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    replace(path, toml::to_string(value)?.as_bytes())
}

/// Writes a file, and its folder if need be, so that it appears whole.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let folder = Path::new(".").join(path.parent().unwrap_or(path));
        fs::create_dir_all(&folder)?;
        // In a temporary folder, since a temporary file would be readable by its owner alone.
        let scratch = tempfile::tempdir_in(folder)?;
        let staged = scratch.path().join("staged");
        fs::write(&staged, bytes).and_then(|()| rowmill_sdk_os::rename(&staged, path))
    };
    write().context(|| format!("can't write {}", path.display()))
}
