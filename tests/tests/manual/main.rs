//! Runs the examples in the manual, and follows its links. `README.md` beside this file has the rules.

mod examples;
mod page;
mod shell;

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
};

use libtest_mimic::{Arguments, Failed, Trial};
use page::{Marker, Page};
use rowmill_tests::repository;

fn main() {
    let mut manual = pages_in("docs");
    manual.push(repository().join("README.md"));

    let mut trials = Vec::new();
    for path in manual.clone() {
        let name = format!("the examples in {} work", name_of(&path));
        trials.push(Trial::test(name, move || examples::follow(&Page::read(&path)?)));
    }
    trials.push(Trial::test("few examples are left out", move || few_are_left_out(&manual)));
    trials.push(Trial::test("every link resolves", links_resolve));
    trials.push(Trial::test("the README links to every page", readme_lists_the_pages));
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn pages_in(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(repository().join(folder)).expect("the folder is there");
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    paths.sort();
    paths
}

fn name_of(path: &Path) -> String {
    path.strip_prefix(repository()).unwrap_or(path).display().to_string()
}

fn few_are_left_out(manual: &[PathBuf]) -> Result<(), Failed> {
    let mut blocks = Vec::new();
    for path in manual {
        blocks.extend(Page::read(path)?.blocks);
    }
    let left_out = blocks.iter().filter(|block| matches!(block.marker, Some(Marker::NotRun))).count();
    if left_out * 5 > blocks.len() {
        return Err(format!("{left_out} of {} examples are marked `not run`", blocks.len()).into());
    }
    Ok(())
}

fn links_resolve() -> Result<(), Failed> {
    let mut pages = HashMap::new();
    for path in ["", "docs", "docs/components"].into_iter().flat_map(pages_in) {
        pages.insert(path.canonicalize()?, Page::read(&path)?);
    }

    let mut broken = Vec::new();
    for page in pages.values() {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let has_anchor = |target: PathBuf| {
                pages.get(&target).is_some_and(|target| target.anchors.iter().any(|known| known == anchor))
            };
            if !target.canonicalize().is_ok_and(|target| anchor.is_empty() || has_anchor(target)) {
                broken.push(format!("{}: the link {link} leads nowhere", name_of(&page.path)));
            }
        }
    }
    broken.sort();
    if broken.is_empty() { Ok(()) } else { Err(broken.join("\n").into()) }
}

fn readme_lists_the_pages() -> Result<(), Failed> {
    let readme = Page::read(&repository().join("README.md"))?;
    let mut unlisted: Vec<_> = pages_in("docs").iter().map(|path| name_of(path)).collect();
    unlisted.retain(|name| !readme.links.contains(name));
    if unlisted.is_empty() { Ok(()) } else { Err(format!("README.md has no link to {unlisted:?}").into()) }
}
