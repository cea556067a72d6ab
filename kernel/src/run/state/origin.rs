//! Where the rows behind some state came from. Sharing state between two sources would lose rows, and
//! starting afresh would repeat them, so a run with another source is refused.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use rowmill_sdk::{
    Error, Result, Value, Variable, error,
    secrets::{STARS, is_secret_name, passwords, without_passwords},
};
use rowmill_sdk_host::manage;
use serde::{Deserialize, Serialize};

use crate::{
    document::{Content, Item},
    job::{Component, context::Flavour},
    run::{Drive, Frame},
    secrets::Secrets,
    settings::holes,
};

/// The settings that say which server or database a component talks to.
const ADDRESS_SETTINGS: [&str; 5] = ["url", "host", "port", "database", "endpoint"];
/// The settings that say which files a component reads. Their `{{ }}` are compared as any others are.
const FILE_SETTINGS: [&str; 2] = ["file", "directory"];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Origin {
    /// With no scope: the values that were passed in to the job, and the items of its loops.
    given: BTreeMap<String, String>,
    /// A digest of each setting and context variable that chooses the source.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    source: BTreeMap<String, String>,
    /// Whether a calling program gave the rows, in place of the job's own source.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_from_caller: bool,
    /// A rehearsal stores no mark, so it may take rows from either.
    #[serde(skip)]
    is_rehearsed: bool,
}

impl Origin {
    /// The origin of the rows that reach the component `id` in this run. A scope is the user's word on
    /// which values tell sources apart, so with one only the servers' addresses count.
    pub fn of(frame: &Frame, id: usize, has_scope: bool, salt: &str) -> Self {
        let mut source = BTreeMap::new();
        for (holder, component) in sources(frame, id) {
            // The values that were passed in to this job are compared by themselves, or left to the scope.
            let is_passed_in = |name: &str| {
                Arc::ptr_eq(&holder.run, &frame.run)
                    && frame.run.context.passed_in.contains_key(&format!("context.{name}"))
            };
            for (key, item) in component.settings.table().into_iter().flatten() {
                let file = item.text().ok().filter(|_| !has_scope && FILE_SETTINGS.contains(&key.as_str()));
                if let Some(address) =
                    address(holder, key, item, is_passed_in).or(file.map(without_passwords))
                {
                    source.insert(format!("`{}.{key}`", component.name), digest(salt, &address));
                }
                let choosing = variables_in(holder, key, item).into_iter().filter(|_| !has_scope);
                source.extend(
                    choosing.map(|(name, value)| (format!("`context.{name}`"), digest(salt, &value))),
                );
            }
        }
        Self {
            given: if has_scope { BTreeMap::new() } else { given(frame) },
            source,
            is_from_caller: is_from_caller(frame, id),
            is_rehearsed: frame.run.info.rehearsal,
        }
    }

    pub fn without_secrets(&self, secrets: &Secrets) -> Self {
        let given = self.given.iter().filter(|(name, _)| !is_secret_name(name));
        Self {
            given: given.map(|(name, value)| (name.clone(), shown(value, secrets))).collect(),
            ..self.clone()
        }
    }

    /// Refuses a run with other passed-in values than those of this stored origin, unless the user says
    /// that it `is_same_source`. Nobody can say that for all the items of a loop at once.
    pub fn check_given(&self, frame: &Frame, is_same_source: bool) -> Result<()> {
        let (then, now) = (self.without_secrets(&frame.session().console.secrets).given, given(frame));
        let mut names =
            now.keys().chain(then.keys()).filter(|name| !(is_same_source && name.starts_with("context.")));
        let Some(name) = names.find(|name| then.get(*name) != now.get(*name)) else { return Ok(()) };
        let show = |value: Option<&String>| value.map_or("not given".into(), |value| format!("{value:?}"));
        let (then, now) = (show(then.get(name)), show(now.get(name)));
        let error =
            error!("it needs a `scope`: its mark was taken when {name} was {then}, and now that is {now}");
        Err(match name.starts_with("context.") {
            true => with_advice(error),
            false => error.help(
                "if each item is a source of its own, set `scope` to the item; if they are pages of one source, set it to a constant",
            ),
        })
    }

    /// Refuses the origin `now` if it differs from this stored one in anything that both know.
    pub fn check_source(&self, now: &Self) -> Result<()> {
        if self.is_from_caller != now.is_from_caller && !now.is_rehearsed {
            let source = if self.is_from_caller { "given rows" } else { "the job's own source" };
            return Err(error!("its state is of another source: its mark was taken from {source}").help(
                "keep the marks apart with another `--state` folder; if the source is the same, run once with `--same-source`",
            ));
        }
        let differs =
            |(name, digest): &(&String, &String)| self.source.get(*name).is_some_and(|then| then != *digest);
        match now.source.iter().find(differs) {
            Some((name, _)) => Err(with_advice(error!("its state is of another source: {name} has changed"))),
            None => Ok(()),
        }
    }
}

fn with_advice(error: Error) -> Error {
    error.help(
        "for another source, set `scope` to what tells them apart, such as \"{{ context.region }}\", and each starts afresh; \
         if the source is the same, run once with `--same-source`, or set a constant `scope` if the value keeps changing",
    )
}

pub fn digest(salt: &str, text: &str) -> String {
    manage::checksum(format!("{salt}{text}").as_bytes())
}

/// `text` with stars for the passwords of its logins. A token stays, since it may say whose data is meant.
pub fn without_logins(text: &str) -> String {
    let mut starred = text.to_owned();
    for password in passwords(text).into_iter().rev() {
        let before = text[..password.start].trim_end_matches(['\'', '"']).to_ascii_lowercase();
        if [":", "/", "password=", "pwd="].iter().any(|end| before.ends_with(end)) {
            starred.replace_range(password, STARS);
        }
    }
    starred
}

fn shown(value: &str, secrets: &Secrets) -> String {
    secrets.mask(&without_passwords(value))
}

fn given(frame: &Frame) -> BTreeMap<String, String> {
    let items = frame.items.iter().map(|(variable, value)| match variable {
        Variable::Context(name) | Variable::Global(name) => (name.clone(), value.to_string()),
    });
    let all = frame.run.context.passed_in.clone().into_iter().chain(items);
    all.filter(|(name, _)| !is_secret_name(name))
        .map(|(name, value)| (name, shown(&value, &frame.session().console.secrets)))
        .collect()
}

/// Whether a calling program's rows take the place of a component above `id`.
fn is_from_caller(frame: &Frame, id: usize) -> bool {
    let Drive::Adapted(parts) = &frame.session().drive else { return false };
    let graph = &frame.job.graph;
    let is_given =
        |id| frame.outer.is_none() && parts.replaced.contains_key(&frame.job.component(id).name.to_string());
    graph.inputs[id][..graph.main_inputs[id]]
        .iter()
        .any(|link| is_given(link.from) || is_from_caller(frame, link.from))
}

/// The components that fetch the rows which reach `id`, each with the frame of its job: those above it,
/// those that ask for its variables, and those that they name, such as a connection.
fn sources(frame: &Frame, id: usize) -> Vec<(&Frame, &Component)> {
    let Frame { job, outer, .. } = frame;
    let components = &job.file.components;
    let variables_start = format!("{}.", job.component(id).name);
    let asks = |&other: &usize| {
        let texts = texts("", &components[other].settings);
        texts.iter().flat_map(|(_, text)| holes(text)).any(|hole| hole.contains(&variables_start))
    };
    let of_caller = |name: &str| {
        let mut frames = outer.iter().flat_map(|outer| outer.outwards()).map(|attempt| &attempt.frame);
        frames.find_map(|frame| Some((frame, frame.job.file.components.get(name)?)))
    };

    let mut waiting: Vec<_> = (0..components.len()).filter(asks).chain([id]).collect();
    let mut visited = BTreeSet::new();
    let mut found = Vec::new();
    while let Some(next) = waiting.pop() {
        if !visited.insert(next) {
            continue;
        }
        let main_inputs = &job.graph.inputs[next][..job.graph.main_inputs[next]];
        waiting.extend(main_inputs.iter().map(|link| link.from));
        let Ok(settings) = components[next].settings.table() else { continue };
        if main_inputs.is_empty() || settings.contains_key("url") {
            found.push((frame, &components[next]));
            for name in settings.values().filter_map(|item| item.text().ok()) {
                match components.get_index_of(name) {
                    Some(named) => waiting.push(named),
                    None => found.extend(of_caller(name)),
                }
            }
        }
    }
    found
}

/// The server that a setting names, with the context's values put in, unless it uses one that `is_exempt`.
fn address(frame: &Frame, key: &str, item: &Item, is_exempt: impl Fn(&str) -> bool) -> Option<String> {
    let written = item.value().ok().filter(|_| ADDRESS_SETTINGS.contains(&key))?.to_string();
    let mut address = written.clone();
    for hole in holes(&written) {
        let values: Vec<_> =
            names_in(hole).map(|name| frame.run.context.get(name).unwrap_or_default().to_string()).collect();
        if names_in(hole).any(&is_exempt) {
            return None;
        }
        address = address.replace(&format!("{{{{{hole}}}}}"), &values.concat());
    }
    let address = without_passwords(&address);
    // The path of a web address holds pages and dates, and a query holds options.
    let end = match address.split_once("://") {
        Some((scheme @ ("http" | "https"), rest)) => {
            rest.find(['/', '?']).map(|at| scheme.len() + "://".len() + at)
        }
        _ => address.find('?'),
    };
    Some(address[..end.unwrap_or(address.len())].into())
}

/// The context variables in a setting that may choose a source, with their values. Credentials don't, nor
/// do dates, and what Java has assigned may be a cursor or a mark.
fn variables_in<'a>(frame: &Frame, key: &'a str, item: &'a Item) -> Vec<(&'a str, String)> {
    let mut variables = Vec::new();
    for (key, text) in texts(key, item) {
        for (hole, name) in holes(text).flat_map(|hole| names_in(hole).map(move |name| (hole, name))) {
            let Some(declaration) = frame.job.file.context.get(name) else { continue };
            let marked = text.replace(&format!("{{{{{hole}}}}}"), "\0");
            let is_credential = is_secret_name(key)
                || (declaration.flavour == Flavour::Secret && is_secret_name(name))
                || !without_passwords(&marked).contains('\0');
            if !is_credential && !declaration.field.kind.is_temporal() && !frame.run.context.is_assigned(name)
            {
                let value: Value = frame.run.context.get(name).unwrap_or_default();
                // A path variable is absolute, and a job may be moved with its files.
                let folder = std::path::absolute(frame.job.file.folder().join(".")).unwrap_or_default();
                let text = value.to_string().replace(folder.to_string_lossy().trim_end_matches('/'), "");
                variables.push((name, without_passwords(&text)));
            }
        }
    }
    variables
}

/// Each text in `item`, with the nearest key above it.
fn texts<'a>(key: &'a str, item: &'a Item) -> Vec<(&'a str, &'a str)> {
    match &item.content {
        Content::Text(text) => vec![(key, text)],
        Content::Scalar(_) => Vec::new(),
        Content::List(items) => items.iter().flat_map(|item| texts(key, item)).collect(),
        Content::Table(table) => table.iter().flat_map(|(key, item)| texts(key, item)).collect(),
    }
}

/// The names after each `context.` in an expression.
pub fn names_in(expression: &str) -> impl Iterator<Item = &str> {
    let names = expression.split("context.").skip(1);
    names.filter_map(|rest| rest.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next())
}
