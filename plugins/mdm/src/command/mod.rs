//! `rowmill hub`.

mod init;
mod serve;
mod views;

use std::{path::Path, time::Duration};

use clap::Parser;
use rowmill_sdk::{Context, Result, error};
use serde::de::DeserializeOwned;

use crate::xml;

/// How long a command waits for another writer.
const PATIENCE: Duration = Duration::from_secs(60);

/// Makes or serves an embedded MDM hub
#[derive(Parser)]
#[command(name = "hub", bin_name = "rowmill hub", no_binary_name = true)]
enum Command {
    /// Makes a hub, or adds a container, views or users to one
    Init(init::Init),
    /// Offers a hub over Talend MDM's SOAP protocol, and prints its URL
    Serve(serve::Serve),
}

pub fn hub(arguments: Vec<String>) -> Result<i32> {
    match Command::try_parse_from(arguments) {
        Ok(Command::Init(init)) => init.run().map(|()| 0),
        Ok(Command::Serve(serve)) => serve.run().map(|()| 0),
        Err(usage) => Ok(usage.print().map(|()| usage.exit_code())?),
    }
}

/// Passwords come from the environment, because any user of a machine can read a command line.
fn password_in(variable: &str) -> Result<String> {
    let password = std::env::var(variable).ok().filter(|password| !password.is_empty());
    password.ok_or_else(|| error!("the environment variable `{variable}` holds no password"))
}

fn read_text(path: &Path) -> Result<String> {
    xml::decode(&std::fs::read(path).context(|| path.display())?).context(|| path.display())
}

fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T> {
    toml::from_str(&read_text(path)?).context(|| path.display())
}
