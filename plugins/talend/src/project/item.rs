//! An entry of Talend's repository: an `.item` file, and what its `.properties` say of it.

use std::path::{Path, PathBuf};

use super::Attributes;
use super::{
    files::{Files, PROJECT_FILE},
    xml::Element,
};

/// The folders at the top of a project.
const JOB_FOLDERS: [&str; 4] = ["process", "process_mr", "process_storm", "joblets"];
const OTHER_FOLDERS: [&str; 3] = ["code", "context", "metadata"];

/// The system routines that Rowmill's Java has. The paid editions add others, which are imported as a user's are.
const BUILT_IN: &str = "DataOperation Mathematical Numeric Relational StringHandling TalendDataGenerator TalendDate TalendString TalendStringUtil";

#[derive(Clone)]
pub struct Item {
    pub path: PathBuf,
    /// The folder of its project.
    pub project: PathBuf,
    /// Its folder in Studio's tree.
    pub folder: PathBuf,
    pub kind: Kind,
    pub id: String,
    pub name: String,
    pub version: String,
    pub description: String,
    pub deleted: bool,
    /// The JARs that a routine needs.
    pub libraries: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Job,
    Joblet,
    Routine,
    /// A context, a connection or a schema. Jobs hold copies of those, so only its name matters.
    Other,
}

impl Item {
    pub fn read(files: &Files, path: &Path) -> Self {
        let properties =
            files.text(&path.with_extension("properties")).and_then(|text| super::xml::parse(&text));
        let properties = properties.unwrap_or_default();
        let property = properties.child("Property").cloned().unwrap_or_default();
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let is_version = |text: &str| text.split('.').all(|part| part.parse::<u32>().is_ok());
        let (name, version) = stem.rsplit_once('_').filter(|(_, end)| is_version(end)).unwrap_or((&stem, ""));
        let or = |own: &str, fallback: &str| if own.is_empty() { fallback } else { own }.to_owned();
        let (project, folder) = locate(files, path);
        let description = [property.get("purpose"), property.get("description")].join("\n");
        let imports = properties.all("RoutineItem").flat_map(|routine| routine.all("imports"));
        Self {
            kind: kind(files, path, &properties),
            path: path.into(),
            project,
            folder,
            id: or(property.get("id"), name),
            name: or(property.get("label"), name),
            version: or(property.get("version"), version),
            description: description.trim().into(),
            libraries: imports.map(|import| or(import.get("mODULE"), import.get("mVN"))).collect(),
            deleted: properties.child("ItemState").is_some_and(|state| state.is("deleted")),
        }
    }

    /// Its version as numbers, so that 0.10 comes after 0.9.
    pub fn age(&self) -> Vec<u32> {
        self.version.split('.').filter_map(|part| part.parse().ok()).collect()
    }
}

fn kind(files: &Files, path: &Path, properties: &Element) -> Kind {
    let is_under = |folder: &str| path.iter().any(|part| part == folder);
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_built_in = is_under("system")
        && BUILT_IN.split(' ').any(|routine| name.split(['_', '.']).next() == Some(routine));
    let routine = if is_built_in { Kind::Other } else { Kind::Routine };
    match properties.children.iter().map(|child| child.name.as_str()).find(|name| name.ends_with("Item")) {
        Some("ProcessItem") => Kind::Job,
        Some("JobletProcessItem") => Kind::Joblet,
        Some("RoutineItem") => routine,
        Some(_) => Kind::Other,
        None if is_under("routines") => routine,
        None => match files.text(path).unwrap_or_default() {
            text if text.contains(":JobletProcess") => Kind::Joblet,
            text if text.contains(":ProcessType") || is_under("process") && !is_under("metadata") => {
                Kind::Job
            }
            _ => Kind::Other,
        },
    }
}

/// The project that a file is in, and its folder below that project's `process` or the like.
fn locate(files: &Files, path: &Path) -> (PathBuf, PathBuf) {
    let folder = path.parent().unwrap_or(path);
    let is_top = |folder: &Path| JOB_FOLDERS.iter().chain(&OTHER_FOLDERS).any(|top| folder.ends_with(top));
    let marked = folder.ancestors().find(|folder| files.has(&folder.join(PROJECT_FILE)));
    let outermost_top = folder.ancestors().filter(|folder| is_top(folder)).last();
    let project = marked.or(outermost_top.and_then(Path::parent)).unwrap_or(Path::new(""));
    let inside = folder.strip_prefix(project).unwrap_or(folder);
    let below_top = JOB_FOLDERS.iter().find_map(|top| inside.strip_prefix(top).ok());
    (project.into(), below_top.unwrap_or(inside).into())
}
