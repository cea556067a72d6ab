//! Comparing one output of Talend's with one of Rowmill's, by way of `diff`.

use std::path::Path;

use rowmill_sdk::prelude::*;

use super::{
    Arguments,
    finding::{Finding, Outcome},
    tables::{self, Dump},
};
use crate::{
    diff::{self, Verdict},
    reader::ReaderOptions,
    words::{counted, grouped},
};

pub const STANDARD_OUTPUT: &str = "standard output";

/// Formats whose bytes differ from one writer to the next, though they hold the same.
const CONTAINERS: [&str; 5] = ["xlsx", "xlsm", "xls", "ods", "parquet"];

pub struct Comparer<'a> {
    pub arguments: &'a Arguments,
    /// Where tables are dumped.
    pub folder: &'a Path,
}

impl<'a> Comparer<'a> {
    pub fn new(arguments: &'a Arguments, folder: &'a Path) -> Self {
        Self { arguments, folder }
    }

    /// An SQLite file gives a finding for each table.
    pub fn files(&self, subject: &str, old: &Path, new: &Path) -> Vec<Finding> {
        let findings = match tables::is_sqlite(old) && tables::is_sqlite(new) {
            true => self.sqlite_files(subject, old, new),
            false => self.plain_files(subject, [old, new], &self.arguments.options).map(|found| vec![found]),
        };
        findings.unwrap_or_else(|error| vec![Finding::unreadable(subject, &error)])
    }

    /// Nothing if neither side has printed anything.
    pub fn printed(&self, old: &Path, new: &Path) -> Option<Finding> {
        let options = diff::Options { lines: true, ..self.arguments.options.clone() };
        let has_printed = [old, new].iter().any(|path| path.metadata().is_ok_and(|facts| facts.len() > 0));
        let compared = has_printed.then(|| self.plain_files(STANDARD_OUTPUT, [old, new], &options))?;
        Some(compared.unwrap_or_else(|error| Finding::unreadable(STANDARD_OUTPUT, &error)))
    }

    fn plain_files(&self, subject: &str, [old, new]: [&Path; 2], options: &diff::Options) -> Result<Finding> {
        if diff::have_same_bytes(old, new)? {
            let size = counted(new.metadata()?.len(), "byte");
            return Ok(Finding::new(subject, Outcome::Same, format!("the same {size}")));
        }
        let by_line = diff::Options { lines: true, ..options.clone() };
        let verdict = match compare([old, new], options).or_else(|_| compare([old, new], &by_line)) {
            Ok(verdict) => verdict,
            Err(error) => {
                let finding =
                    Finding::new(subject, Outcome::Differs, "the bytes differ, and can't be read as rows");
                return Ok(
                    finding.with_detail(format!("{error}\nFor text that is not UTF-8, give `--encoding`"))
                );
            }
        };
        let extension = new.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let (outcome, summary) = match extension.as_str() {
            _ if !verdict.are_same => (Outcome::Differs, "the rows differ"),
            "zip" => (
                Outcome::NotCompared,
                "the rows are the same, but the names of the entries were not compared",
            ),
            extension if CONTAINERS.contains(&extension) => {
                (Outcome::Same, "the same values, in other bytes")
            }
            "gz" | "zst" if compare([old, new], &by_line).is_ok_and(|lines| lines.are_same) => {
                (Outcome::Same, "the same lines, in other bytes")
            }
            _ if !options.allowances().is_empty() => {
                (Outcome::Same, "the same rows under the options, in other bytes")
            }
            _ => {
                // Whoever reads the file next may well depend on its quotes or its line endings.
                let summary = "the rows are the same, but the bytes differ; `--rows-only` accepts that";
                let lines = compare([old, new], &by_line).ok().filter(|lines| !lines.are_same);
                let unseen = || "The lines differ only in what ends them, or in how they are encoded".into();
                let detail = lines.map_or_else(unseen, |lines| lines.text);
                return Ok(Finding::new(subject, Outcome::Differs, summary).with_detail(detail));
            }
        };
        let is_telling = outcome != Outcome::Same || !verdict.notes.is_empty();
        Ok(Finding::new(subject, outcome, summary).with_detail(if is_telling {
            verdict.text
        } else {
            String::new()
        }))
    }

    fn sqlite_files(&self, subject: &str, old: &Path, new: &Path) -> Result<Vec<Finding>> {
        let shapes = [tables::sqlite_tables(old)?, tables::sqlite_tables(new)?];
        let names = shapes[0].keys().chain(shapes[1].keys().filter(|table| !shapes[0].contains_key(*table)));
        let compare_table = |table: &String| {
            let [old, new] = [(old, &shapes[0]), (new, &shapes[1])].map(|(file, shapes)| {
                shapes
                    .get(table)
                    .map(|shape| tables::dump_from_sqlite(file, table, shape, self.folder))
                    .transpose()
            });
            self.tables(&tables::subject(table, subject), &old, &new)
        };
        Ok(names.map(compare_table).collect())
    }

    /// A side with no dump has no such table.
    pub fn tables(&self, subject: &str, old: &Result<Option<Dump>>, new: &Result<Option<Dump>>) -> Finding {
        match (old, new) {
            (Err(error), _) | (_, Err(error)) => Finding::unreadable(subject, error),
            (Ok(None), Ok(None)) => Finding::new(subject, Outcome::Same, "neither job leaves such a table"),
            (Ok(Some(_)), Ok(None)) => {
                Finding::new(subject, Outcome::Differs, "only Talend leaves this table")
            }
            (Ok(None), Ok(Some(_))) => {
                Finding::new(subject, Outcome::Differs, "only Rowmill leaves this table")
            }
            (Ok(Some(old)), Ok(Some(new))) => {
                let finding = self.table_rows(subject, &old.file, new);
                if finding.outcome == Outcome::Same && old.rows != new.rows {
                    let counts = format!(
                        "Talend leaves {}, and Rowmill {}",
                        counted(old.rows, "row"),
                        grouped(new.rows)
                    );
                    return Finding::new(subject, Outcome::Differs, counts);
                }
                finding
            }
        }
    }

    /// Compares the file of one dump with another dump. Their rows have no order.
    pub fn table_rows(&self, subject: &str, old: &Path, new: &Dump) -> Finding {
        let reader = ReaderOptions { separator: Some(",".into()), skip: Some(0), ..ReaderOptions::default() };
        let given = &self.arguments.options;
        let is_among =
            |names: &[String], name: &String| names.iter().any(|other| other.eq_ignore_ascii_case(name));
        let is_usable = |key: &&Vec<String>| {
            !key.is_empty()
                && key.iter().all(|name| is_among(&new.columns, name) && !is_among(&given.ignore, name))
        };
        let key = [&given.key, &new.key].into_iter().find(is_usable).cloned().unwrap_or_default();
        let options = diff::Options { any_order: key.is_empty(), key, lines: false, reader, ..given.clone() };
        let same = Finding::new(subject, Outcome::Same, format!("the same {}", counted(new.rows, "row")));
        if diff::have_same_bytes(old, &new.file).unwrap_or(false) {
            return same;
        }
        match compare([old, &new.file], &options) {
            Ok(verdict) if verdict.are_same => same,
            Ok(verdict) => {
                Finding::new(subject, Outcome::Differs, "the rows differ").with_detail(verdict.text)
            }
            Err(error) => Finding::unreadable(subject, &error),
        }
    }
}

/// What `diff` says, with each side called after its engine.
fn compare(paths: [&Path; 2], options: &diff::Options) -> Result<Verdict> {
    let [old, new] = paths.map(Path::to_string_lossy);
    let verdict = diff::compare(&old, &new, options, false)?;
    // The path of a copy ends in the real one, so it goes first.
    Ok(Verdict { text: verdict.text.replace(&*new, "Rowmill's").replace(&*old, "Talend's"), ..verdict })
}
