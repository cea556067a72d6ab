//! Each server's settings, written once for all the jobs, and the secrets that are named after it.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::Step;
use crate::{
    document::{Document, Table},
    translate::{
        Topic,
        groups::group_of,
        layout::{file_name, numbered},
        places::{self, PlaceKind},
    },
};

/// The settings of a connection that say where its server is. The others say who connects, and how.
const ADDRESS: [&str; 5] = ["url", "host", "port", "endpoint", "region"];

/// What a translator has said of its component's server.
#[derive(Default)]
pub struct Server {
    /// The keys of the settings that reach it.
    keys: Vec<String>,
    /// The provisional name of each secret, and what it is, such as `password`.
    secrets: Vec<(String, String)>,
    /// The keys that were typed into the component. They tell two logins to one server apart.
    typed: Vec<String>,
}

impl<'a> Step<'a> {
    /// Sets the settings that reach a server. They go into a file that all its users share.
    pub fn set_connection(&self, settings: Value) {
        for (key, value) in super::table(settings) {
            self.set(&key, value);
            self.server.borrow_mut().keys.push(key);
        }
    }

    /// Declares a secret that is read from the environment, and gives the setting that reads it. It is named for its
    /// entry in the repository, or else for `account`, or else for the component's server.
    pub fn secret(&self, account: Option<&str>, what: &str) -> String {
        let name = match self.repository_name().or(account) {
            Some(owner) => self.declare_secret(owner, what),
            None => {
                let provisional = format!("{}_{what}", self.node.name);
                self.server.borrow_mut().secrets.push((provisional.clone(), what.into()));
                provisional
            }
        };
        reading(&name)
    }

    /// As [`Step::secret`], for a key that was typed into the job.
    pub fn typed_secret(&self, key: &str, what: &str) -> String {
        self.server.borrow_mut().typed.push(key.into());
        self.secret(None, what)
    }

    fn declare_secret(&self, owner: &str, what: &str) -> String {
        let name =
            file_name(owner).trim_start_matches(|first: char| !first.is_alphabetic()).to_owned() + "_" + what;
        self.notice(Topic::Secret, name.to_uppercase());
        self.scope.draft.borrow_mut().secrets.insert(name.clone());
        name
    }

    fn repository_name(&self) -> Option<&'a str> {
        let id = self.node.value("PROPERTY:REPOSITORY_PROPERTY_TYPE");
        let name = self.scope.import.workspace.name_of(self.scope.item, id);
        name.filter(|_| self.node.value("PROPERTY:PROPERTY_TYPE") == "REPOSITORY")
    }

    /// A name for the host or the user in a setting. A group's variable goes by its name, since each context has
    /// another value. Jobs give the same names to their own variables, so those go by their values.
    pub fn name_for(&self, template: &str) -> String {
        let variables = self.scope.job.contexts.first().map_or(&[][..], |context| &context.variables);
        let filled = places::filled(template, variables);
        let read = places::variables_in(template).unwrap_or_default();
        let in_group = read.first().filter(|name| {
            variables.iter().any(|variable| variable.name == **name && group_of(variable).is_some())
        });
        let host = places::host_of(&filled).map(|(host, _)| host).filter(|_| filled.contains([':', '=']));
        let is_literal = places::host_of(&places::filled(template, &[])).is_some();
        words(&match (in_group, host) {
            (_, Some(host)) if is_literal => host,
            (Some(variable), _) => (*variable).into(),
            (_, Some(host)) => host,
            _ if filled.contains(places::UNKNOWN) => {
                format!("{} {}", self.scope.item.name, read.first().unwrap_or(&&*self.node.name))
            }
            _ => filled,
        })
    }

    fn setting(&self, key: &str) -> Option<String> {
        self.settings.borrow().get(key).map(|value| value.as_str().map_or(value.to_string(), String::from))
    }

    /// Notes the places that the component reaches, names its secrets, and moves its server to a shared file. Gives
    /// the name of the shared settings.
    pub(super) fn share_server(&self) -> Option<String> {
        let server = self.server.take();
        if let Some(url) = self.setting("url") {
            self.set("url", self.scope.import.maps.whole_url(&url));
        }
        for (key, kind) in [
            ("url", PlaceKind::Url),
            ("endpoint", PlaceKind::Url),
            ("proxy", PlaceKind::Url),
            ("bucket", PlaceKind::Bucket),
        ] {
            self.setting(key).inspect(|template| self.scope.note_place(kind, template));
        }
        if let Some(host) = self.setting("host") {
            self.scope
                .note_place(PlaceKind::Host, &format!("{host}:{}", self.setting("port").unwrap_or_default()));
        }
        let name = self.server_name(&server);
        self.name_secrets(&server, name.as_deref());
        if server.keys.is_empty() {
            self.share_origin();
            return None;
        }
        self.share_connection(&server.keys, &name?)
    }

    fn server_name(&self, server: &Server) -> Option<String> {
        let (protocol, address) = match (self.setting("url"), self.setting("host")) {
            (Some(url), _) => {
                let scheme = url.split([':', '{']).next().filter(|scheme| !scheme.starts_with("http"));
                (scheme.unwrap_or_default().to_owned(), url)
            }
            (_, Some(host)) if self.node.kind == "tSendMail" => ("mail".into(), host),
            (_, Some(host)) => (String::new(), host),
            _ if server.keys.is_empty() => return None,
            _ => ("s3".into(), self.setting("endpoint").or(self.setting("region")).unwrap_or_default()),
        };
        // What follows a value that starts a URL is its path.
        let start = address.split_inclusive("}}").next().filter(|start| start.starts_with("{{"));
        let name = words(&format!("{protocol} {}", self.name_for(start.unwrap_or(origin(&address)))));
        Some(if name.starts_with(char::is_alphabetic) { name } else { format!("http_{name}") })
    }

    fn name_secrets(&self, server: &Server, name: Option<&str>) {
        if server.secrets.is_empty() {
            return;
        }
        let user = self.setting("username").map(|user| self.name_for(&user)).unwrap_or_default();
        let owner = match name {
            Some(name) => words(&format!("{name} {user}")),
            None => format!("{}_{}", self.scope.item.name, self.node.name),
        };
        let owner = numbered(&owner.chars().take(56).collect::<String>(), |owner| {
            let logins = &mut self.scope.import.shared.borrow_mut().logins;
            server.typed.is_empty()
                || *logins.entry(owner.into()).or_insert(server.typed.clone()) == server.typed
        });
        for (provisional, what) in &server.secrets {
            let (old, new) = (reading(provisional), reading(&self.declare_secret(&owner, what)));
            let (mut settings, mut followers) = (self.settings.borrow_mut(), self.followers.borrow_mut());
            let mut draft = self.scope.draft.borrow_mut();
            let added = followers
                .iter_mut()
                .map(|(_, added)| added)
                .chain(draft.components.values_mut().map(|added| &mut added.settings));
            added
                .chain([&mut *settings])
                .flat_map(Table::values_mut)
                .for_each(|value| replace(value, &old, &new));
        }
    }

    /// A later user of a server overrides the first one's login with its own. Only one that lacks a setting of the
    /// first, or has another address under the same name, gets a numbered file.
    fn share_connection(&self, keys: &[String], server_name: &str) -> Option<String> {
        // A relative path would start at the shared file.
        let is_shareable = |key: &str, value: &Value| {
            let text = value.as_str().unwrap_or_default();
            let path = if key == "private_key" { Some(text) } else { text.strip_prefix("sqlite:") };
            places::variables_in(text).is_some()
                && path.is_none_or(|path| path.starts_with(['/', '{']) || places::is_windows_path(path))
        };
        let mut settings = self.settings.borrow_mut();
        let mut connection: Table =
            keys.iter().filter_map(|key| Some((key.clone(), settings.get(key)?.clone()))).collect();
        connection.retain(|key, value| is_shareable(key, value));
        if ADDRESS.iter().any(|key| settings.contains_key(*key) && !connection.contains_key(*key)) {
            return None;
        }
        let url = connection.get("url").and_then(Value::as_str).unwrap_or_default();
        let name = match self.repository_name() {
            Some(name) => file_name(name),
            None if url.starts_with("sqlite:") => {
                file_name(&format!("sqlite_{}", words(url.rsplit('/').next().unwrap_or(url))))
            }
            None => file_name(&words(&format!("{server_name} {}", self.database_name(url)))),
        };
        let mut first = Table::new();
        let name = numbered(&name, |name| {
            let mut shared = self.scope.import.shared.borrow_mut();
            let key = (self.scope.item.project.clone(), name.to_lowercase());
            first = shared.servers.entry(key).or_insert_with(|| connection.clone()).clone();
            ADDRESS.iter().all(|key| first.get(*key) == connection.get(*key))
                && first.keys().all(|key| connection.contains_key(key))
        });
        settings.retain(|key, value| first.get(key) != Some(value));
        let write = |name: &str, document: &mut Document| document.section(&["settings", name], &first);
        Some(self.scope.share("connections", &name, write))
    }

    fn database_name(&self, url: &str) -> String {
        let path =
            url.split_once("://").and_then(|(_, rest)| rest.split_once('/')).map_or("", |(_, path)| path);
        let database = path.trim_start_matches("?sid=").split(['?', '&', ';']).next().unwrap_or_default();
        self.name_for(database)
    }

    /// Moves the start of an HTTP URL to a shared context variable, unless the job would list that too.
    fn share_origin(&self) {
        let Some(url) = self.setting("url").filter(|url| url.starts_with("http")) else { return };
        let (origin, path) = url.split_at(origin(&url).len());
        if places::host_of(origin).is_none() || origin.contains(['{', '@']) || self.scope.lists_context() {
            return;
        }
        let write = |name: &str, document: &mut Document| {
            document.listing(&["context"], &Table::from_iter([(format!("{name}_url"), json!(origin))]));
        };
        let name = self.scope.share("connections", &words(origin), write);
        let url = reading(&format!("{name}_url")) + path;
        // The report has the URL already, with its origin spelled out.
        self.scope.note_place(PlaceKind::Url, &url);
        self.set("url", url);
    }
}

/// A URL without its path and its query.
fn origin(url: &str) -> &str {
    let start = url.find("://").map_or(url.len(), |scheme| scheme + "://".len());
    &url[..url[start..].find(['/', '?']).map_or(url.len(), |length| start + length)]
}

fn reading(variable: &str) -> String {
    format!("{{{{ context.{variable} }}}}")
}

/// The words of `text` as one name. A word that is repeated is kept once, unless it is a number of an address.
pub fn words(text: &str) -> String {
    let mut seen = IndexSet::new();
    let text = text.to_lowercase();
    let all = text.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    all.filter(|word| seen.insert(*word) || word.parse::<u32>().is_ok()).collect::<Vec<_>>().join("_")
}

fn replace(value: &mut Value, old: &str, new: &str) {
    match value {
        Value::String(text) if text.contains(old) => *text = text.replace(old, new),
        Value::Array(items) => items.iter_mut().for_each(|item| replace(item, old, new)),
        Value::Object(table) => table.values_mut().for_each(|item| replace(item, old, new)),
        _ => {}
    }
}
