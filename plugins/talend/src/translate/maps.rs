//! `--map-path`, `--map-host` and `--map-url`, which rewrite Talend's jobs before they are translated.

use std::{
    collections::BTreeSet,
    str::FromStr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use super::context::decoded;
use crate::{
    java::{self, Kind},
    project::{Job, Node, Variable},
};

/// Parameters that look like local paths, and are paths on a server or in a document.
const NOT_LOCAL: [&str; 4] = ["REMOTEDIR", "LOOP_QUERY", "MAPPING", "OBJECT_PREFIX"];

#[derive(clap::Args)]
pub struct Maps {
    /// Rewrite the paths that start with FROM, as in 'C:/data=/srv/data'
    #[arg(long = "map-path", value_name = "FROM=TO")]
    paths: Vec<Mapping>,
    /// Rewrite a host, with or without its port, as in 'db1.corp:5432=localhost:6432'
    #[arg(long = "map-host", value_name = "FROM=TO", value_parser = host_mapping)]
    hosts: Vec<Mapping>,
    /// Rewrite the URLs that start with FROM, as in 'https://api.corp/v1=http://localhost:8080'
    #[arg(long = "map-url", value_name = "FROM=TO")]
    urls: Vec<Mapping>,
}

#[derive(Clone)]
struct Mapping {
    from: String,
    to: String,
    is_used: Arc<AtomicBool>,
}

impl FromStr for Mapping {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (from, to) =
            text.split_once('=').filter(|(from, _)| !from.is_empty()).ok_or("write it as FROM=TO")?;
        Ok(Self {
            from: from.replace('\\', "/").trim_end_matches('/').into(),
            to: to.trim_end_matches('/').into(),
            is_used: Arc::default(),
        })
    }
}

fn host_mapping(text: &str) -> Result<Mapping, &'static str> {
    let mapping: Mapping = text.parse()?;
    let is_host = |side: &str| {
        let (host, _) = host_and_port(side);
        !host.is_empty() && host.chars().all(is_in_host)
    };
    match is_host(&mapping.from) && is_host(&mapping.to) {
        true => Ok(mapping),
        false => Err("each side is HOST or HOST:PORT, and --map-url takes a URL"),
    }
}

fn is_in_host(letter: char) -> bool {
    letter.is_alphanumeric() || ".-_".contains(letter)
}

fn host_and_port(text: &str) -> (&str, Option<&str>) {
    let parts = text.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    parts.map_or((text, None), |(host, port)| (host, Some(port)))
}

/// Whether a variable's name says that it holds a host.
pub fn names_host(variable: &str) -> bool {
    ["host", "server", "serveur"].iter().any(|word| variable.to_lowercase().contains(word))
}

impl Maps {
    /// The mappings that have matched nothing, as they were typed.
    pub fn unused(&self) -> Vec<String> {
        let options = [("path", &self.paths), ("host", &self.hosts), ("url", &self.urls)];
        let all = options.into_iter().flat_map(|(option, maps)| maps.iter().map(move |map| (option, map)));
        let unused = all.filter(|(_, map)| !map.is_used.load(Relaxed));
        unused.map(|(option, map)| format!("--map-{option} {}={}", map.from, map.to)).collect()
    }

    /// Rewrites the settings, Java and contexts of `jobs`. A variable that any job takes a host from is
    /// rewritten in all, since jobs share variables and pass them on.
    pub fn rewrite(&self, jobs: &mut [Job]) {
        if self.paths.is_empty() && self.hosts.is_empty() && self.urls.is_empty() {
            return;
        }
        let nodes = jobs.iter().flat_map(|job| &job.nodes);
        let addresses = nodes.flat_map(|node| {
            address_parameters(node)
                .map(|(host, port)| (node.value(&host).to_owned(), node.value(&port).to_owned()))
        });
        let addresses: BTreeSet<_> = addresses.filter(|(host, _)| host.starts_with("context.")).collect();
        for job in jobs {
            let original = job.clone();
            self.rewrite_texts(job);
            self.rewrite_host_parameters(job, &original);
            self.rewrite_host_variables(job, &original, &addresses);
        }
    }

    fn rewrite_texts(&self, job: &mut Job) {
        for node in job.nodes.iter_mut().chain(job.links.iter_mut().map(|link| &mut link.settings)) {
            let kept = NOT_LOCAL.map(|name| {
                node.parameters.get_key_value(name).map(|(name, kept)| (name.clone(), kept.clone()))
            });
            node.respell(&|java| self.java(java));
            node.parameters.extend(kept.into_iter().flatten());
        }
        for variable in job.contexts.iter_mut().flat_map(|context| &mut context.variables) {
            let stored = match &*variable.kind {
                "List Of Value" => variable.value.split(';').next().unwrap_or_default(),
                _ => &variable.value,
            };
            if let Some(mapped) = self.text(&decoded(stored), false) {
                variable.value = java::quote(&mapped);
            }
        }
    }

    /// A host that has a parameter of its own may be any word, and has its port in another.
    fn rewrite_host_parameters(&self, job: &mut Job, original: &Job) {
        let defaults = original.contexts.first().map_or(&[][..], |context| &context.variables);
        for (node, before) in job.nodes.iter_mut().zip(&original.nodes) {
            for (host, port) in address_parameters(before) {
                let (host_java, port_java) = (before.value(&host), before.value(&port));
                let Some((new_host, new_port)) = self.address(host_java, port_java, defaults) else {
                    continue;
                };
                let is_literal = !host_java.starts_with("context.");
                if is_literal {
                    node.parameters[&host].value = java::quote(new_host);
                }
                if let Some(new_port) = new_port.filter(|_| is_literal || !port_java.starts_with("context."))
                {
                    node.parameters.entry(port).or_default().value = java::quote(new_port);
                }
            }
        }
    }

    fn rewrite_host_variables(&self, job: &mut Job, original: &Job, addresses: &BTreeSet<(String, String)>) {
        for (context, before) in job.contexts.iter_mut().zip(&original.contexts) {
            let named = before.variables.iter().filter(|variable| names_host(&variable.name));
            let named = named.map(|variable| (format!("context.{}", variable.name), String::new()));
            for (host, port) in named.chain(addresses.iter().cloned()) {
                let Some((new_host, new_port)) = self.address(&host, &port, &before.variables) else {
                    continue;
                };
                for variable in &mut context.variables {
                    let java = format!("context.{}", variable.name);
                    let value = if java == host { Some(new_host) } else { new_port.filter(|_| java == port) };
                    value.inspect(|value| variable.value = (*value).into());
                }
            }
        }
    }

    /// The new host, and any new port, for the Java that gives the old ones.
    fn address(&self, host: &str, port: &str, variables: &[Variable]) -> Option<(&str, Option<&str>)> {
        let value = |java: &str| match java.strip_prefix("context.") {
            Some(name) => {
                variables.iter().find(|variable| variable.name == name).map(|found| decoded(&found.value))
            }
            None => java::constant(java).or(java.parse::<u16>().ok().map(|port| port.to_string())),
        };
        let host = value(host)?;
        let with_port = value(port).map(|port| format!("{host}:{port}"));
        let find = |wanted: &str| self.hosts.iter().find(|map| map.from.eq_ignore_ascii_case(wanted.trim()));
        let map = with_port.and_then(|wanted| find(&wanted)).or_else(|| find(&host))?;
        map.is_used.store(true, Relaxed);
        Some(host_and_port(&map.to))
    }

    /// `java`, with its string literals rewritten.
    pub fn java(&self, java: &str) -> String {
        let mut written = String::new();
        for token in java::tokens(java) {
            let is_continuation = written.trim_end().ends_with('+');
            let literal = (token.kind == Kind::Text).then(|| java::unquote(token.text));
            match literal.and_then(|text| self.text(&text, is_continuation)) {
                Some(mapped) => written += &java::quote(&mapped),
                None => written += token.text,
            }
        }
        written
    }

    /// What a text becomes, if a mapping fits. One that `is_continuation` of another starts no Unix path.
    fn text(&self, text: &str, is_continuation: bool) -> Option<String> {
        let mapped = self.paths_in(&self.hosts_in(&self.urls_in(text)), is_continuation);
        (mapped != text).then_some(mapped)
    }

    /// A URL that was put together from several settings, unless one of those has been rewritten.
    pub fn whole_url(&self, url: &str) -> String {
        let is_mapped = self.urls.iter().any(|map| url.starts_with(&map.to) && map.to.starts_with(&map.from));
        if is_mapped { url.into() } else { self.urls_in(url) }
    }

    fn urls_in(&self, text: &str) -> String {
        replace(text, &self.urls, |map, before, after| {
            let is_whole =
                !before.ends_with(is_in_host) && !after.starts_with(|next| is_in_host(next) || next == ':');
            is_whole.then(|| (map.to.clone(), 0))
        })
    }

    fn hosts_in(&self, text: &str) -> String {
        const LEADS: [&str; 6] = ["//", "\\\\", "@", "host=", "server=", "-h "];
        let has_logins =
            ["://", "jdbc:", "ssh ", "scp ", "sftp ", "rsync "].iter().any(|mark| text.contains(mark));
        replace(text, &self.hosts, |map, before, after| {
            let (old_host, old_port) = host_and_port(&map.from);
            let (new_host, new_port) = host_and_port(&map.to);
            let is_whole =
                !before.ends_with(is_in_host) && !after.trim_start_matches('.').starts_with(is_in_host);
            // A plain word may be data, and what follows an `@` may be the domain of a mail address.
            let is_surely_host = old_host.contains('.') || old_host == "localhost" || old_port.is_some();
            let is_led = LEADS.iter().any(|lead| before.to_lowercase().ends_with(lead));
            if !is_whole || !(is_surely_host || is_led) || before.ends_with('@') && !has_logins {
                return None;
            }
            let digits =
                after.strip_prefix(':').map_or(0, |rest| rest.bytes().take_while(u8::is_ascii_digit).count());
            // A port that is not in this text is in another setting, or is joined on later.
            let has_room =
                old_port.is_some() || digits > 0 || before.ends_with("://") && !after.starts_with(':');
            Some(match new_port.or(old_port).filter(|_| has_room) {
                Some(port) => (
                    format!("{new_host}:{port}"),
                    if digits > 0 && old_port.is_none() { digits + 1 } else { 0 },
                ),
                None => (new_host.into(), 0),
            })
        })
    }

    fn paths_in(&self, text: &str, is_continuation: bool) -> String {
        let ends_word = |letter: char| letter.is_whitespace() || "\"';|<>".contains(letter);
        replace(text, &self.paths, |map, before, after| {
            let is_unix = map.from.is_empty() || map.from.starts_with('/') && !map.from.starts_with("//");
            let starts_path = match before {
                "" => !(is_continuation && is_unix),
                _ if map.from.is_empty() => false,
                _ => {
                    before.ends_with(|last| ends_word(last) || "=,(".contains(last))
                        || ["sqlite:", "file:", "file:///"].iter().any(|scheme| before.ends_with(scheme))
                }
            };
            // A path that starts the text may have spaces in it, so it ends only where another one starts.
            let next_path = || after[..after.find(":\\").or(after.find(":/"))?].rfind(' ');
            let end = if before.is_empty() { next_path() } else { after.find(ends_word) };
            let length = end.unwrap_or(after.len());
            let rest = after[..length].replace('\\', "/");
            (starts_path && (rest.is_empty() || rest.starts_with('/')))
                .then(|| (format!("{}{rest}", map.to), length))
        })
    }
}

/// The names of each parameter that holds a host, and of the one that holds its port.
fn address_parameters(node: &Node) -> impl Iterator<Item = (String, String)> {
    let hosts = node.parameters.keys().filter(|name| name.ends_with("HOST") || *name == "SERVER");
    hosts.map(|host| match &**host {
        "HOST" if node.is_on("FTPS") => (host.clone(), "FTPS_PORT".into()),
        _ => (host.clone(), host.replace("HOST", "PORT").replace("SERVER", "PORT")),
    })
}

/// Replaces each `FROM` in `text`, the longest first. As on Windows, case and the kind of slash don't count.
/// `judge` gets the text before and after a match, and gives what takes the place of it and of some more bytes.
fn replace(
    text: &str,
    maps: &[Mapping],
    judge: impl Fn(&Mapping, &str, &str) -> Option<(String, usize)>,
) -> String {
    if maps.is_empty() {
        return text.into();
    }
    let plain = text.replace('\\', "/");
    let (mut written, mut done) = (String::new(), 0);
    for (at, _) in text.char_indices() {
        let fitting = maps.iter().filter(|_| at >= done).filter_map(|map| {
            let end = at + map.from.len();
            plain.get(at..end).filter(|found| found.eq_ignore_ascii_case(&map.from))?;
            Some((map, judge(map, &text[..at], &text[end..])?))
        });
        if let Some((map, (new, more))) = fitting.max_by_key(|(map, _)| map.from.len()) {
            map.is_used.store(true, Relaxed);
            written += &text[done..at];
            written += &new;
            done = at + map.from.len() + more;
        }
    }
    written + &text[done..]
}
