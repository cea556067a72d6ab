//! A hub's users: their passwords, and what `${user_context…}` reads.

use std::collections::BTreeMap;

use argon2::{
    Argon2,
    password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash},
};
use rowmill_sdk::{Result, error, serde_json};
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::Hub;

/// A hub stores this as JSON, so its fields are part of the hub's format.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// Whether the user may change models, containers and views.
    pub admin: bool,
    pub given_name: String,
    pub family_name: String,
    pub language: String,
    pub properties: BTreeMap<String, String>,
}

fn hash_password(password: &str) -> Result<String> {
    let hash = Argon2::default().hash_password(password.as_bytes());
    Ok(hash.map_err(|cause| error!("the password could not be hashed: {cause}"))?.to_string())
}

pub fn verify_password(password: &str, hash: &str) -> bool {
    PasswordHash::new(hash)
        .is_ok_and(|hash| Argon2::default().verify_password(password.as_bytes(), &hash).is_ok())
}

impl Hub {
    pub fn profile(&self, user: &str) -> Result<Option<Profile>> {
        let stored = self.look_up("SELECT profile FROM users WHERE name = ?", user)?;
        Ok(stored.map(|profile| serde_json::from_str(&profile)).transpose()?)
    }

    pub fn password_hash(&self, user: &str) -> Result<Option<String>> {
        self.look_up("SELECT password_hash FROM users WHERE name = ?", user)
    }

    /// The password hash of some user, if any has one.
    pub fn any_password_hash(&self) -> Result<Option<String>> {
        Ok(self.list("SELECT password_hash FROM users WHERE password_hash NOT NULL LIMIT 1")?.pop())
    }

    /// Adds or changes a user, who keeps the old password if there is no new one.
    pub fn put_user(&mut self, user: &str, profile: &Profile, password: Option<&str>) -> Result<()> {
        if user.is_empty() || user.contains([':', '/']) {
            return Err(error!("{user:?} can't name a user").help("choose a name with no `:` or `/`"));
        }
        let values = params![user, serde_json::to_string(profile)?, password.map(hash_password).transpose()?];
        let upsert = "INSERT INTO users VALUES (?1, ?2, ?3)
            ON CONFLICT DO UPDATE SET profile = ?2, password_hash = coalesce(?3, password_hash)";
        self.writing(|hub| Ok(hub.db.execute(upsert, values).map(drop)?))
    }

    /// What `${user_context.NAME}` stands for. Talend's server drops a condition on a blank one.
    pub(super) fn user_value(&self, name: &str) -> Result<String> {
        if self.user.is_empty() {
            return Err(error!("`${{user_context.{name}}}` needs a user").help("set `username`"));
        }
        let mut profile = self.profile(&self.user)?.unwrap_or_default();
        let property = name.strip_prefix("properties[").and_then(|rest| rest.strip_suffix(']'));
        let value = match (name, property) {
            (_, Some(property)) => {
                profile.properties.remove(property.trim_matches(['"', '\''])).unwrap_or_default()
            }
            ("id" | "username", _) => self.user.clone(),
            ("givenname", _) => profile.given_name,
            ("familyname", _) => profile.family_name,
            ("language", _) => profile.language,
            _ => {
                let known = ["id", "username", "givenname", "familyname", "language", "properties[\"name\"]"];
                return Err(error!("a user has no `{name}`").suggest(name, known));
            }
        };
        if value.trim().is_empty() {
            return Err(error!("the user `{}` has no value for `{name}`", self.user)
                .help("set it with `rowmill hub init --users`"));
        }
        Ok(value)
    }
}
