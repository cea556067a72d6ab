//! Whether another run has replaced a table, or a file on a server, that has the rows of a failed run.
//!
//! Each such output has a folder under `ROWMILL_HOME`, with a token from each unfinished run that has written to it.
//! A run that replaces the output's rows deletes the tokens of the others.

use std::{fs, path::PathBuf};

use rowmill_sdk::{Result, bail};
use rowmill_sdk_host::manage;
use serde::{Deserialize, Serialize};

use crate::{packs, private};

#[derive(Clone, Serialize, Deserialize)]
pub struct SharedOutput {
    /// A checksum of its name, which may hold a secret.
    checksum: String,
    writer: String,
}

impl SharedOutput {
    pub fn new(name: &str, writer: &str) -> Self {
        Self { checksum: manage::checksum(name.as_bytes()), writer: writer.into() }
    }

    fn folder(&self) -> Result<PathBuf> {
        Ok(packs::home()?.join("written").join(&self.checksum))
    }

    /// Leaves the token of the run whose journal has this `salt`.
    pub fn claim(&self, salt: u64, replaces: bool) -> Result<()> {
        let folder = self.folder()?;
        if replaces {
            // Usually there is none.
            let _ = fs::remove_dir_all(&folder);
        }
        private::create_folder(&folder)?;
        Ok(fs::write(folder.join(salt.to_string()), "")?)
    }

    pub fn release(&self, salt: u64) {
        // The folder stays while it has the token of another run.
        let _ = self.folder().map(|folder| {
            fs::remove_file(folder.join(salt.to_string())).and_then(|()| fs::remove_dir(folder))
        });
    }

    pub fn check(&self, salt: u64) -> Result<()> {
        if !self.folder()?.join(salt.to_string()).exists() {
            bail!(
                "another run has since replaced what `{}` had written, which would be skipped",
                self.writer
            );
        }
        Ok(())
    }
}
