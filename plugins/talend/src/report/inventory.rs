//! The hosts, URLs, databases, buckets and paths of all the jobs.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::Serialize;

use crate::translate::places::{PlaceKind, Places, UNKNOWN, is_windows_path};

/// Sibling folders are listed under their parent if that has at least so many parts. One with fewer, such as
/// `C:/Users/ada`, holds folders that go to different places.
const SPECIFIC_PARTS: usize = 4;
const WIDTH: usize = 110;

/// Each place, with the jobs that use it.
type Users = BTreeMap<String, BTreeSet<String>>;

#[derive(Default, Serialize)]
pub struct Inventory {
    hosts: Users,
    databases: Users,
    urls: Users,
    buckets: Users,
    paths: Users,
    /// The folders that `--map-path` could move, none of them inside another.
    path_prefixes: Users,
}

impl Inventory {
    pub fn new(jobs: impl IntoIterator<Item = (String, Places)>) -> Self {
        let mut all = Self::default();
        for (job, places) in jobs {
            for (kind, place) in places.0 {
                let users = match kind {
                    PlaceKind::Host => &mut all.hosts,
                    PlaceKind::Database => &mut all.databases,
                    PlaceKind::Url => &mut all.urls,
                    PlaceKind::Bucket => &mut all.buckets,
                    PlaceKind::Path => &mut all.paths,
                };
                users.entry(place).or_default().insert(job.clone());
            }
        }
        let prefixes = prefixes(all.paths.keys().filter_map(|path| folder_of(path)));
        for (path, jobs) in &all.paths {
            if let Some(prefix) = prefixes.iter().find(|prefix| is_under(path, prefix)) {
                all.path_prefixes.entry((*prefix).into()).or_default().extend(jobs.iter().cloned());
            }
        }
        all
    }
}

/// The known part of the folder of an absolute path. A name with no extension is taken for a folder.
fn folder_of(path: &str) -> Option<&str> {
    let known = path.split(UNKNOWN).next().filter(|_| path.starts_with('/') || is_windows_path(path))?;
    let (parent, name) = known.rsplit_once(['/', '\\'])?;
    let is_folder = known.len() == path.len() && !name.is_empty() && !name.contains(['.', '*']);
    // A whole drive would take in all the other prefixes.
    let is_drive = !parent.contains('/') && !name.is_empty();
    Some(if is_folder || is_drive { known } else { parent }).filter(|folder| folder.len() > 2)
}

fn is_under(path: &str, folder: &str) -> bool {
    let parts = path.split_at_checked(folder.len());
    parts.is_some_and(|(start, rest)| {
        start.eq_ignore_ascii_case(folder)
            && (rest.is_empty() || rest.starts_with(['/', '\\']) || rest.starts_with(UNKNOWN))
    })
}

fn prefixes<'a>(folders: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut folders: Vec<&str> = BTreeSet::from_iter(folders).into_iter().collect();
    let specific =
        |folder: &'a str| folder.match_indices('/').nth(SPECIFIC_PARTS - 1).map(|(end, _)| &folder[..end]);
    let mut families: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for folder in &folders {
        specific(folder).inspect(|top| families.entry(top.to_lowercase()).or_default().push(folder));
    }
    for family in families.values() {
        let ancestors = std::iter::successors(Some(family[0]), |folder| Some(folder.rsplit_once('/')?.0));
        folders.extend(
            ancestors.into_iter().find(|common| family.iter().all(|folder| is_under(folder, common))),
        );
    }
    folders.sort_by_key(|folder| folder.len());
    let mut outermost: Vec<&str> = Vec::new();
    for folder in folders {
        if !outermost.iter().any(|outer| is_under(folder, outer)) {
            outermost.push(folder);
        }
    }
    outermost
}

impl fmt::Display for Inventory {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        section(out, "Hosts, which --map-host can rewrite", self.hosts.iter())?;
        section(out, "Databases", self.databases.iter())?;
        section(out, "URLs, which --map-url can rewrite", self.urls.iter())?;
        section(out, "Buckets", self.buckets.iter())?;
        section(out, "Paths", self.paths.iter())?;
        let is_unix = |prefix: &str| prefix.starts_with('/') && !prefix.starts_with("//");
        let prefixes =
            |of_windows| self.path_prefixes.iter().filter(move |(prefix, _)| is_unix(prefix) != of_windows);
        section(out, "Windows paths, which --map-path can rewrite", prefixes(true))?;
        section(out, "Unix paths, which --map-path can rewrite", prefixes(false))
    }
}

fn section<'a>(
    out: &mut fmt::Formatter,
    heading: &str,
    places: impl Iterator<Item = (&'a String, &'a BTreeSet<String>)>,
) -> fmt::Result {
    for (number, (place, jobs)) in places.enumerate() {
        if number == 0 {
            writeln!(out, "\n{heading}:")?;
        }
        let mut line = format!("  {place} (");
        for (position, job) in jobs.iter().enumerate() {
            if position > 0 && line.len() + job.len() > WIDTH {
                writeln!(out, "{}", line.trim_end())?;
                line = "      ".into();
            }
            line += &format!("{job}, ");
        }
        writeln!(out, "{})", line.trim_end_matches(", "))?;
    }
    Ok(())
}
