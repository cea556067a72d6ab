//! The profiles that Amazon's tools keep in files. Only keys that are written there count: no program is run, and
//! no server is asked for any.

use std::{collections::HashMap, fs, io::ErrorKind, path::PathBuf};

use rowmill_sdk::prelude::*;
use rusty_s3::Credentials;

use super::connection::variable;

pub struct Profile {
    pub credentials: Credentials,
    pub region: Option<String>,
}

impl Profile {
    pub fn with_keys(name: &str) -> Result<Self> {
        let in_config = if name == "default" { name.into() } else { format!("profile {name}") };
        let mut entries = section(file("AWS_CONFIG_FILE", "config"), &in_config)?;
        entries.extend(section(file("AWS_SHARED_CREDENTIALS_FILE", "credentials"), name)?);
        // The keys of such a profile only serve to ask for the role's.
        if entries.contains_key("role_arn") {
            return Err(error!("the profile {name:?} assumes a role")
                .help("pass the role's temporary keys in the `AWS_` variables"));
        }
        let keys = entries.remove("aws_access_key_id").zip(entries.remove("aws_secret_access_key"));
        let (key, secret) = keys.ok_or_else(|| error!("there is no profile {name:?} that has keys"))?;
        let credentials = match entries.remove("aws_session_token") {
            Some(token) => Credentials::new_with_token(key, secret, token),
            None => Credentials::new(key, secret),
        };
        Ok(Self { credentials, region: entries.remove("region") })
    }
}

fn file(variable_name: &str, usual_name: &str) -> Option<PathBuf> {
    variable(variable_name)
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".aws").join(usual_name)))
}

/// The entries under `[title]`. A file that is missing has none.
fn section(file: Option<PathBuf>, title: &str) -> Result<HashMap<String, String>> {
    let Some(file) = file else { return Ok(HashMap::new()) };
    let text = match fs::read_to_string(&file) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        read => read.context(|| format!("can't read {}", file.display()))?,
    };
    let mut entries = HashMap::new();
    let mut is_inside = false;
    for line in text.lines().map(str::trim) {
        if let Some((found, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            is_inside = found.trim() == title;
        } else if let Some((name, value)) = line.split_once('=').filter(|_| is_inside) {
            entries.insert(name.trim().to_lowercase(), value.trim().into());
        }
    }
    Ok(entries)
}
