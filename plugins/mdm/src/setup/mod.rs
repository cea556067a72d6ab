//! Makes a hub, or adds to one, from the files that describe it.

mod views;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use rowmill_sdk::{Context, Result, error};
use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    hub::{Hub, PATIENCE, Profile},
    model::Model,
    store::{Store, Watch},
    view::View,
    xml,
};

/// What a hub is to have.
#[derive(Default)]
pub struct Setup {
    /// A container's name and its XSD.
    pub container: Option<(String, String)>,
    pub views: Vec<View>,
    users: BTreeMap<String, User>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct User {
    password_env: Option<String>,
    #[serde(flatten)]
    profile: Profile,
}

impl Setup {
    pub fn read(container: Option<(&str, &Path)>, views: &[PathBuf], users: Option<&Path>) -> Result<Self> {
        let mut setup =
            Self { users: users.map(read_toml).transpose()?.unwrap_or_default(), ..Self::default() };
        if let Some((name, file)) = container {
            let xsd = read_text(file)?;
            Model::from_xsd(&xsd).context(|| file.display())?;
            setup.container = Some((name.into(), xsd));
        }
        for path in views {
            setup.views.extend(views::read(path)?);
        }
        Ok(setup)
    }

    /// Does all of it or none, and says what the hub has then.
    pub fn apply(&self, path: &Path, watch: Option<Watch>) -> Result<String> {
        let is_new = !path.exists();
        path.parent().map(std::fs::create_dir_all).transpose().context(|| path.display())?;
        let mut hub = Hub::open_or_create(path, PATIENCE)?;
        watch.into_iter().for_each(|watch| hub.watch(watch));
        let outcome = hub.writing(|hub| {
            self.container.iter().try_for_each(|(name, xsd)| hub.put_model(name, xsd))?;
            self.views.iter().try_for_each(|view| hub.put_view(view))?;
            self.users.iter().try_for_each(|(name, user)| {
                let password = user.password_env.as_deref().map(password_in).transpose()?;
                hub.put_user(name, &user.profile, password.as_deref())
            })?;
            Ok(format!("containers: {}; views: {}", hub.containers()?.join(", "), hub.view_names()?.len()))
        });
        drop(hub);
        if outcome.is_err() && is_new {
            std::fs::remove_file(path)?;
        }
        outcome
    }
}

/// Passwords come from the environment, because any user of a machine can read a command line.
pub fn password_in(variable: &str) -> Result<String> {
    let password = std::env::var(variable).ok().filter(|password| !password.is_empty());
    password.ok_or_else(|| error!("the environment variable `{variable}` holds no password"))
}

fn read_text(path: &Path) -> Result<String> {
    xml::decode(&std::fs::read(path).context(|| path.display())?).context(|| path.display())
}

fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = read_text(path)?;
    // The parser's own wording quotes the line, where someone may have typed a password.
    toml::from_str(&text).map_err(|error| {
        let line = error
            .span()
            .map_or(0, |span| text.bytes().take(span.start).filter(|&byte| byte == b'\n').count());
        error!("{}, line {}: {}", path.display(), line + 1, error.message())
    })
}
