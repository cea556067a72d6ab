//! `--talend`: runs the old job, and compares what it has changed with Rowmill's outputs.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use rowmill_sdk::prelude::*;

use super::{
    compare::Comparer,
    copies::real_path,
    finding::{Finding, Outcome, Verification, shown},
    old_job::OldJob,
    sandbox::{Database, Outputs},
    tables,
    watch::{self, Depth, Snapshot},
};
use crate::words::grouped;

/// MySQL notes in whole seconds when a table was written, and PostgreSQL counts writes a moment after them.
const STAMP_DELAY: Duration = Duration::from_millis(1100);

pub fn compare(
    outputs: &Outputs,
    old_job: &OldJob,
    report: &Path,
    comparer: &Comparer,
    verification: &mut Verification,
) -> Result<()> {
    let arguments = comparer.arguments;
    let mut folders = outputs.folders.clone();
    for folder in [Path::new("."), &Path::new(".").join(&arguments.job).with_file_name("")] {
        folders.entry(real_path(folder)?).or_insert(Depth::Top);
    }
    for folder in &arguments.watch {
        folders.insert(real_path(folder)?, Depth::All);
    }
    verification.watched = folders.keys().map(|folder| shown(folder)).collect();
    verification.findings.extend(add_subfolders(&mut folders));

    let let_stamps_settle = || {
        if !outputs.databases.is_empty() {
            thread::sleep(STAMP_DELAY);
        }
    };
    let_stamps_settle();
    let stamps = outputs.databases.iter().map(|database| database.server.table_stamps());
    let stamps = stamps.collect::<Result<Vec<_>>>()?;
    let snapshot =
        Snapshot::take(folders, outputs.files.keys().chain(outputs.unchanged_sqlite.keys()).cloned());
    let printed = comparer.folder.join("printed-by-talend.txt");
    let failure =
        old_job.run(arguments.talend.as_deref().unwrap_or_default(), arguments.timeout, &printed)?;
    let_stamps_settle();

    let mut changed = snapshot.changed_files();
    let report = real_path(report)?;
    changed.retain(|path| !path.starts_with(comparer.folder) && *path != report);
    for log in changed.clone() {
        if let Some(main) = tables::without_sqlite_suffix(&log).filter(|main| tables::is_sqlite(main)) {
            changed.remove(&log);
            changed.extend(tables::holds_sqlite_changes(&log).then_some(main));
        }
    }

    let findings = &mut verification.findings;
    findings.extend(failure);
    findings.extend(files(outputs, &changed, comparer));
    for (database, stamps) in outputs.databases.iter().zip(stamps) {
        findings.extend(tables_of(database, &stamps, comparer));
    }
    findings.extend(comparer.printed(&printed, &outputs.printed));
    Ok(())
}

/// Has the subfolders of each folder watched too, and names the folders that are too large for that.
fn add_subfolders(folders: &mut BTreeMap<PathBuf, Depth>) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut covered = BTreeSet::new();
    // A folder comes ahead of those inside it, which then need no walk of their own.
    for root in folders.keys() {
        let is_watched_whole = root.ancestors().any(|outer| folders.get(outer) == Some(&Depth::All));
        if is_watched_whole || covered.contains(root) {
            continue;
        }
        match watch::with_subfolders(root) {
            Some(subfolders) => covered.extend(subfolders),
            None => {
                let reason = format!(
                    "they hold more than {} files, so they are watched only with `--watch`",
                    grouped(watch::MAX_WATCHED as u64)
                );
                let subject = format!("the subfolders of {}", shown(root));
                findings.push(Finding::new(subject, Outcome::NotCompared, reason));
            }
        }
    }
    for folder in covered {
        folders.entry(folder).or_insert(Depth::Top);
    }
    findings
}

/// `changed` has the real files that the old job has written or deleted.
fn files(outputs: &Outputs, changed: &BTreeSet<PathBuf>, comparer: &Comparer) -> Vec<Finding> {
    let copies = &outputs.files;
    let mut findings = Vec::new();
    let mut paths: BTreeSet<&PathBuf> = copies.keys().chain(changed).collect();
    for (old, new, copy) in renamed(copies, changed) {
        paths.remove(old);
        paths.remove(new);
        let subject = format!("{} (Rowmill's {})", shown(old), shown(new));
        if !comparer.arguments.ignore_digits_in_names {
            let summary = "the names differ; `--ignore-digits-in-names` accepts that";
            findings.push(Finding::new(&subject, Outcome::Differs, summary));
        }
        findings.extend(comparer.files(&subject, old, copy));
    }
    for path in paths {
        let subject = shown(path);
        let differs = |summary: &str| vec![Finding::new(&subject, Outcome::Differs, summary)];
        let left_by_talend = changed.contains(path).then(|| path.is_file());
        findings.extend(match (left_by_talend, copies.get(path)) {
            (_, Some(_)) if path.exists() && !path.is_file() => {
                vec![Finding::new(&subject, Outcome::NotCompared, "it is not a regular file")]
            }
            (Some(true), Some(Some(copy))) => comparer.files(&subject, path, copy),
            (Some(false), Some(None)) => vec![Finding::new(&subject, Outcome::Same, "both jobs delete it")],
            (Some(true), Some(None)) => differs("Talend writes it, and Rowmill deletes it"),
            (Some(false), Some(Some(_))) => differs("Talend deletes it, and Rowmill writes it"),
            // An update that sets the same values may leave the file alone.
            (Some(true), None) if let Some(copy) = outputs.unchanged_sqlite.get(path) => {
                comparer.files(&subject, path, copy)
            }
            (Some(true), None) => differs("only Talend writes it"),
            (Some(false), None) => differs("only Talend deletes it"),
            (None, Some(Some(copy))) if path.is_file() => {
                let compared = comparer.files(&subject, path, copy);
                match compared.iter().all(|finding| finding.outcome == Outcome::Same) {
                    true => vec![unwritten(&subject)],
                    false => differs("only Rowmill writes it"),
                }
            }
            (None, Some(Some(_))) => differs("only Rowmill writes it"),
            (None, _) => differs("only Rowmill deletes it"),
        });
    }
    findings
}

/// An output that is left from an earlier run proves nothing about this one.
fn unwritten(subject: &str) -> Finding {
    let summary = "the old job didn't write it, though what was there already is the same as Rowmill's";
    Finding::new(subject, Outcome::NotCompared, summary)
}

/// The files that only one side has written, and whose names differ only in their digits. Each is given as
/// Talend's path, Rowmill's path and Rowmill's copy.
fn renamed<'a>(
    copies: &'a BTreeMap<PathBuf, Option<PathBuf>>,
    changed: &'a BTreeSet<PathBuf>,
) -> Vec<(&'a PathBuf, &'a PathBuf, &'a PathBuf)> {
    let pattern = |path: &Path| path.to_string_lossy().replace(|letter: char| letter.is_ascii_digit(), "0");
    let mut alike: BTreeMap<String, (Vec<_>, Vec<_>)> = BTreeMap::new();
    for old in changed.iter().filter(|path| path.is_file() && !copies.contains_key(*path)) {
        alike.entry(pattern(old)).or_default().0.push(old);
    }
    for (new, copy) in copies.iter().filter(|(path, _)| !changed.contains(*path)) {
        alike.entry(pattern(new)).or_default().1.extend(copy.iter().map(|copy| (new, copy)));
    }
    let groups = alike.into_values().filter(|(old, new)| old.len() == new.len());
    groups
        .flat_map(|(old, new)| old.into_iter().zip(new))
        .map(|(old, (new, copy))| (old, new, copy))
        .collect()
}

fn tables_of(database: &Database, before: &IndexMap<String, String>, comparer: &Comparer) -> Vec<Finding> {
    let after = match database.server.table_stamps() {
        Ok(after) => after,
        Err(error) => return vec![Finding::unreadable(&database.name, &error)],
    };
    let is_changed = |table: &&String| before.get(*table) != after.get(*table);
    let changed: BTreeSet<&String> = before.keys().chain(after.keys()).filter(is_changed).collect();
    let mut findings = Vec::new();
    for (table, new) in &database.tables {
        let subject = tables::subject(table, &database.name);
        let old = tables::dump_from_server(&database.server, table, comparer.folder, false);
        let mut finding = comparer.tables(&subject, &old, new);
        if finding.outcome == Outcome::Same && after.contains_key(table) && !changed.contains(table) {
            finding.summary += ", which were there before the old job ran";
            // With no write at all, the old job may well have gone to another database.
            if changed.is_empty() {
                finding = unwritten(&subject);
            }
        }
        findings.push(finding);
    }
    for table in changed.into_iter().filter(|table| !database.tables.contains_key(*table)) {
        let summary = "it changed while the old job ran, and Rowmill doesn't write it";
        findings.push(Finding::new(tables::subject(table, &database.name), Outcome::Differs, summary));
    }
    findings
}
