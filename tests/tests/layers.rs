//! The kernel's modules import one way, and it names no component.

use std::{collections::BTreeSet, fs, path::Path};

use rowmill_tests::repository;

/// From the bottom up. A module may import only those before it.
const LAYERS: [&str; 17] = [
    "threads",
    "private",
    "source",
    "problem",
    "secrets",
    "memory",
    "console",
    "document",
    "packs",
    "job",
    "settings",
    "plan",
    "flow",
    "run",
    "delegate",
    "workbench",
    "cli",
];

/// Layers that are next to each other here, and still must not know of each other.
const STRANGERS: [(&str, &[&str]); 1] = [("flow", &["document", "packs", "job", "settings", "plan"])];

/// The text of a file, or of all the files in a folder.
fn code(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| code(&entry.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path).unwrap(),
    }
}

/// The first name of each `crate::` path, those in `crate::{a, b::{c, d}}` too.
fn imports(code: &str) -> BTreeSet<&str> {
    let first_name = |path: &'_ str| {
        path.find(|letter: char| !letter.is_alphanumeric() && letter != '_').unwrap_or(path.len())
    };
    let mut names = BTreeSet::new();
    for path in code.split("crate::").skip(1) {
        let mut starts = vec![0];
        let mut depth = 0;
        for (at, letter) in path.char_indices().take_while(|_| path.starts_with('{')) {
            depth += i32::from(letter == '{') - i32::from(letter == '}');
            match (depth, letter) {
                (0, _) => break,
                (1, '{' | ',') => starts.push(at + 1),
                _ => {}
            }
        }
        let items = starts.into_iter().map(|start| path[start..].trim_start());
        names.extend(items.map(|item| &item[..first_name(item)]).filter(|name| !name.is_empty()));
    }
    names
}

#[test]
fn imports_are_found_in_nested_groups() {
    let code = "use crate::{run::{self, Frame}, flow}; crate::job::When::Reloaded";
    assert_eq!(imports(code), BTreeSet::from(["flow", "job", "run"]));
}

#[test]
fn each_module_imports_only_those_below_it() {
    for entry in fs::read_dir(repository().join("kernel/src")).unwrap() {
        let path = entry.unwrap().path();
        let module = path.file_stem().unwrap().to_str().unwrap();
        if ["lib", "main"].contains(&module) {
            continue;
        }
        let level = LAYERS
            .iter()
            .position(|layer| *layer == module)
            .unwrap_or_else(|| panic!("`{module}` has no layer"));
        for import in imports(&code(&path)) {
            assert!(LAYERS[..=level].contains(&import), "`{module}` imports `{import}`, which is above it");
            let are_strangers =
                STRANGERS.iter().any(|(layer, others)| *layer == module && others.contains(&import));
            assert!(!are_strangers, "`{module}` must not know of `{import}`");
        }
    }
}

#[test]
fn the_kernel_names_no_component() {
    let code = code(&repository().join("kernel/src"));
    let mut names =
        code.split('"').filter(|text| text.starts_with('t') && text.chars().all(char::is_alphabetic));
    assert_eq!(names.find(|name| name[1..].starts_with(char::is_uppercase)), None);
}
