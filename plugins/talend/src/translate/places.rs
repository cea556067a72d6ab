//! The hosts, URLs, databases, buckets and paths that a job names, in any of its contexts.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::{Captures, Regex};
use serde_json::Value;

use super::{
    Scope,
    context::{decoded, is_secret},
    maps::names_host,
    passwords::typed_passwords,
};
use crate::{
    java::{self, Kind},
    project::Variable,
};

/// Stands for a value that only a run can tell.
pub const UNKNOWN: &str = "…";

const DATABASE_SCHEMES: [&str; 9] =
    ["jdbc:", "odbc:", "sqlite:", "postgres:", "mysql:", "mssql:", "oracle:", "db2:", "snowflake:"];
/// Outside a file's setting, other text that starts with a slash is more often an XPath or a part of a URL.
const UNIX_ROOTS: [&str; 14] = [
    "Users", "Volumes", "app", "data", "etc", "home", "media", "mnt", "opt", "srv", "talend", "tmp", "usr",
    "var",
];
/// Their URLs name XML namespaces, and no job calls them.
const NAMESPACE_HOSTS: [&str; 2] = ["://www.w3.org/", "://schemas.xmlsoap.org/"];

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

static HOLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\{\{ (?:raw\(context\.(\w+)\)|context\.(\w+)|(?s:.*?)) \}\}"));
static LOGIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"://[^/\s]*@"));
static HOST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)(?:://|@(?://)?|\b(?:server|host)\s*=\s*)([\w.…-]+)(?:[:,](\d+))?"));
static MENTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x) (?<url>\b(?:jdbc:\w+:|[a-z][a-z0-9]+://)[^\s"'<>{}|\\]+)
        | (?:^|[\s"'=(])(?<path>(?:[A-Za-z]:[/\\]|/)[^\s"'<>{}|;]+)
        | \b(?<address>(?:\d{1,3}\.){3}\d{1,3})\b"#,
    )
});

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PlaceKind {
    Host,
    Url,
    Database,
    Bucket,
    Path,
}

#[derive(Default)]
pub struct Places(pub BTreeSet<(PlaceKind, String)>);

/// `template` with the values of some context variables, and [`UNKNOWN`] for any other value.
pub fn filled(template: &str, variables: &[Variable]) -> String {
    let value = |hole: &Captures| {
        let name = hole.get(1).or(hole.get(2)).map(|name| name.as_str());
        let variable =
            variables.iter().find(|variable| Some(&*variable.name) == name && !is_secret(variable));
        variable
            .map(|variable| decoded(&variable.value).trim().to_owned())
            .filter(|value| !value.is_empty())
            .unwrap_or(UNKNOWN.into())
    };
    HOLE.replace_all(template, value).into()
}

/// The context variables that a template reads, if it reads nothing else.
pub fn variables_in(template: &str) -> Option<Vec<&str>> {
    HOLE.captures_iter(template).map(|hole| Some(hole.get(1).or(hole.get(2))?.as_str())).collect()
}

/// The host of a URL or a connection string, and its port.
pub fn host_of(url: &str) -> Option<(String, Option<String>)> {
    let url = LOGIN.replace(url, "://");
    let found = HOST.captures(&url).filter(|found| !found[1].contains(UNKNOWN))?;
    Some((found[1].to_lowercase(), found.get(2).map(|port| port.as_str().into())))
}

fn has_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [drive, b':', b'/' | b'\\', ..] if drive.is_ascii_alphabetic())
}

/// Whether a path starts with a drive, a server's name or `..\`.
pub fn is_windows_path(path: &str) -> bool {
    has_drive(path) || ["\\\\", "//", "..\\"].iter().any(|start| path.starts_with(start))
}

/// Whether a text that may be anything is surely a path.
fn is_path(text: &str) -> bool {
    let root = text.strip_prefix('/').and_then(|rest| rest.split_once('/'));
    // Two backslashes and a short name may be a regular expression.
    let share = text.strip_prefix("\\\\").and_then(|rest| rest.split_once('\\'));
    has_drive(text)
        || text.starts_with("..\\")
        || share.is_some_and(|(server, _)| server.len() > 2 && server.starts_with(char::is_alphanumeric))
        || root.is_some_and(|(root, _)| UNIX_ROOTS.contains(&root))
}

impl Places {
    fn add(&mut self, kind: PlaceKind, name: &str) {
        let mut name = name.trim().to_owned();
        typed_passwords(&name).into_iter().rev().for_each(|password| name.replace_range(password, UNKNOWN));
        match kind {
            _ if name.is_empty() || name.starts_with(UNKNOWN) => {}
            PlaceKind::Url | PlaceKind::Database => self.add_url(&name),
            PlaceKind::Path if name.contains("://") && !has_drive(&name) => self.add_url(&name),
            PlaceKind::Path if name.starts_with("..\\") => _ = self.0.insert((kind, name)),
            PlaceKind::Path => _ = self.0.insert((kind, name.replace('\\', "/"))),
            PlaceKind::Host if name.contains(char::is_whitespace) || name.ends_with(".:") => {}
            PlaceKind::Host => {
                _ = self.0.insert((kind, name.trim_end_matches(UNKNOWN).trim_end_matches(':').to_lowercase()))
            }
            PlaceKind::Bucket => _ = self.0.insert((kind, name)),
        }
    }

    fn add_url(&mut self, url: &str) {
        if NAMESPACE_HOSTS.iter().any(|host| url.contains(host)) {
            return;
        }
        if let Some(path) = url.strip_prefix("file://") {
            return self.add(
                PlaceKind::Path,
                Some(&path[path.len().min(1)..]).filter(|rest| is_windows_path(rest)).unwrap_or(path),
            );
        }
        if let Some(object) = url.strip_prefix("s3://") {
            return self.add(PlaceKind::Bucket, object.split('/').next().unwrap_or(object));
        }
        if let Some((_, file)) = url.split_once("sqlite:").or(url.split_once("DBQ=")) {
            self.add(PlaceKind::Path, file);
        } else if let Some((host, port)) = host_of(url) {
            self.add(PlaceKind::Host, &format!("{host}:{}", port.unwrap_or_default()));
        }
        // A query may hold a key. Only Oracle's names a database.
        let url = LOGIN.replace(url, "://");
        let end = if url.contains("?sid=") { url.find('&') } else { url.find('?') };
        let is_database = DATABASE_SCHEMES.iter().any(|scheme| url.starts_with(scheme));
        let kind = if is_database { PlaceKind::Database } else { PlaceKind::Url };
        self.0.insert((kind, url[..end.unwrap_or(url.len())].into()));
    }

    /// Adds what a text of any sort names, such as a command.
    fn add_mentions(&mut self, text: &str) {
        if is_path(text) && !text.contains('\n') {
            return self.add(PlaceKind::Path, &filled(text, &[]));
        }
        for mention in MENTION.captures_iter(text) {
            match (mention.name("url"), mention.name("path"), mention.name("address")) {
                (Some(url), ..) => self.add(PlaceKind::Url, url.as_str()),
                (_, Some(path), _) if is_path(path.as_str()) => self.add(PlaceKind::Path, path.as_str()),
                (.., Some(address)) => self.add(PlaceKind::Host, address.as_str()),
                _ => {}
            }
        }
    }

    pub fn add_java(&mut self, java: &str) {
        let literals = java::tokens(java).into_iter().filter(|token| token.kind == Kind::Text);
        literals.for_each(|literal| self.add_mentions(&java::unquote(literal.text)));
    }

    fn add_setting(&mut self, value: &Value, is_known: &impl Fn(&str) -> bool) {
        match value {
            Value::String(text) if is_known(text) => {}
            Value::String(text) if text.contains('"') => self.add_java(text),
            Value::String(text) => self.add_mentions(text),
            Value::Array(items) => items.iter().for_each(|item| self.add_setting(item, is_known)),
            Value::Object(table) => table.values().for_each(|item| self.add_setting(item, is_known)),
            _ => {}
        }
    }
}

impl Scope<'_> {
    /// Notes a setting that names a place.
    pub(super) fn note_place(&self, kind: PlaceKind, template: &str) {
        self.draft.borrow_mut().addresses.insert((kind, template.into()));
    }

    pub(super) fn places(&self) -> Places {
        let mut places = std::mem::take(&mut self.draft.borrow_mut().places);
        let draft = self.draft.borrow();
        let contexts: Vec<&[Variable]> =
            self.job.contexts.iter().map(|context| &*context.variables).collect();
        for (kind, template) in &draft.addresses {
            let contexts = if contexts.is_empty() { &[&[][..]] } else { &contexts[..] };
            contexts.iter().for_each(|variables| places.add(*kind, &filled(template, variables)));
        }
        let is_known = |text: &str| draft.addresses.iter().any(|(_, template)| template == text);
        for component in draft.components.values() {
            // These are paths on a server, or in a document.
            let local = component
                .settings
                .iter()
                .filter(|(key, _)| !["directory", "loop", "label", "schema"].contains(&&***key));
            local.for_each(|(_, value)| places.add_setting(value, &is_known));
        }
        let in_addresses: BTreeSet<_> =
            draft.addresses.iter().filter_map(|(_, template)| variables_in(template)).flatten().collect();
        for variable in contexts
            .concat()
            .iter()
            .filter(|variable| !is_secret(variable) && !in_addresses.contains(&*variable.name))
        {
            let value = decoded(&variable.value);
            let is_host = names_host(&variable.name)
                && value.contains(char::is_alphabetic)
                && value.contains('.')
                && !value.contains(['/', '\\', '@']);
            if is_host { places.add(PlaceKind::Host, &value) } else { places.add_mentions(&value) }
        }
        places
    }
}
