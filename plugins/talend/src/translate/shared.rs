//! What came from Talend's repository, written once for all the jobs that use it.

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
};

use indexmap::IndexSet;

use super::{
    Scope,
    layout::{file_name, numbered},
};
use crate::{
    document::{Document, Table},
    java::{self, Kind},
    project::Item,
};

#[derive(Default)]
pub struct Shared {
    pub files: BTreeMap<PathBuf, String>,
    /// Each file by its name in lower case, since some file systems can't tell the difference.
    spellings: HashMap<String, PathBuf>,
    /// The settings of each server as its first user has them, by its project and its name.
    pub servers: HashMap<(PathBuf, String), Table>,
    /// The keys that were typed into jobs, by the start of the names of their secrets.
    pub logins: HashMap<String, Vec<String>>,
}

impl Scope<'_> {
    /// Includes the file that `write` makes for a name, and gives that name.
    pub(super) fn share(&self, sort: &str, name: &str, write: impl Fn(&str, &mut Document)) -> String {
        let (name, file) = self.share_file(sort, name, write);
        self.draft.borrow_mut().includes.insert(file);
        name
    }

    /// Gives the name, and the job's way to the file. Each job has its own copy of a repository's item, and
    /// one that has drifted from the others gets a number.
    pub(super) fn share_file(
        &self,
        sort: &str,
        name: &str,
        write: impl Fn(&str, &mut Document),
    ) -> (String, String) {
        let (folder, mut shared) =
            (self.import.layout.shared(self.item, sort), self.import.shared.borrow_mut());
        let name = numbered(&file_name(name), |name| {
            let (path, mut document) = (folder.join(format!("{name}.toml")), Document::default());
            write(name, &mut document);
            let text = document.finish();
            let spelling =
                shared.spellings.entry(path.to_string_lossy().to_lowercase()).or_insert(path.clone());
            let fits = *spelling == path && *shared.files.entry(path.clone()).or_insert(text.clone()) == text;
            if fits {
                self.report_password(&path.display().to_string(), &shared.files[&path]);
            }
            fits
        });
        let file = self.import.layout.relative(self.item, &folder.join(format!("{name}.toml")));
        (name, file)
    }

    /// Copies the routines that the job's Java names, and those that they name in turn.
    pub(super) fn routines(&self) -> Vec<String> {
        let all = self.import.workspace.routines.iter();
        let own: Vec<_> = all.filter(|(item, _)| item.project == self.item.project).collect();
        let mut names: IndexSet<String> = self.draft.borrow().names.clone();
        let (mut paths, mut next) = (Vec::new(), 0);
        while let Some(name) = names.get_index(next) {
            if let Some((item, source)) = own.iter().find(|(item, _)| item.name == *name) {
                self.report_password(&format!("the routine {}", item.name), source);
                let tokens = java::tokens(source);
                names.extend(
                    tokens.iter().filter(|own| own.kind == Kind::Name).map(|own| own.text.to_owned()),
                );
                item.libraries.iter().for_each(|library| self.offer_jar(library));
                self.draft.borrow_mut().names_library |= super::jars::names_library(source);
                paths.push(self.copy_routine(item, source));
            }
            next += 1;
        }
        paths
    }

    fn copy_routine(&self, routine: &Item, source: &str) -> String {
        let path = self.import.layout.shared(self.item, "routines").join(file_name(&routine.name) + ".java");
        let files = &mut self.import.shared.borrow_mut().files;
        let copy = files.entry(path.clone()).or_insert_with(|| self.import.maps.java(source));
        self.draft.borrow_mut().places.add_java(copy);
        self.import.layout.relative(self.item, &path)
    }
}
