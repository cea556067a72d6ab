//! The page that someone signs off. It has no script.

use std::{
    fs,
    io::{Read, Write},
    path::Path,
};

use rowmill_sdk::prelude::*;

use super::finding::{Finding, Outcome, Verification, component_name};
use crate::{
    picture::page::{cell, context, head, section, table},
    words::markup,
};

const STYLE: &str = include_str!("page.css");
const UNFINISHED: &str = "This comparison has not finished";
const SUBTITLE: &str = "Rowmill beside Talend";

pub fn write_unfinished(path: &Path) -> Result<()> {
    let body = format!("<h1>{UNFINISHED}</h1>\n<p>There is nothing to sign off.</p>\n");
    save(path, "Not finished", &body)
}

pub fn write(path: &Path, verification: &Verification) -> Result<()> {
    // Secrets are starred first, since an escaped one would not be known again.
    let text = |text: &str| verification.mask(text).map(|text| markup(&text));
    let account = &verification.account;
    let name = account.jobs.first().map_or("job", |job| &job.name);
    let outcome = verification.outcome();
    let status = match outcome {
        Outcome::NotCompared => "incomplete",
        Outcome::LeftOut => "same in part",
        other => other.word(),
    };
    let mut body = format!(
        "<div class=\"heading\"><h1>{}</h1><span class=\"status {}\">{status}</span>\
         <span class=\"soft\">{SUBTITLE} · {}</span></div>\n<p class=\"verdict\">{}</p>\n",
        text(name)?,
        tint(outcome),
        text(&account.started)?,
        text(&verification.verdict())?,
    );

    let mut rows = Vec::new();
    let mut details = String::new();
    for (number, Finding { subject, outcome, summary, detail }) in verification.findings.iter().enumerate() {
        let mut subject = text(subject)?;
        if !detail.is_empty() {
            details += &format!("<h3 id=\"detail-{number}\">{subject}</h3>\n<pre>{}</pre>\n", text(detail)?);
            subject = format!("<a href=\"#detail-{number}\">{subject}</a>");
        }
        rows.push(format!(
            "<td><span class=\"status {}\">{}</span></td><td>{subject}</td><td>{}</td>",
            tint(*outcome),
            outcome.word(),
            with_code(&text(summary)?),
        ));
    }
    body += &section("Outputs", table("<th>result</th><th>output</th><th>why</th>", rows.into_iter()));
    body += &section("Details", details);

    let facts = facts(verification).into_iter().filter(|(_, value)| !value.is_empty());
    let facts = facts.map(|(name, value)| Ok(format!("{}<td>{}</td>", cell(Some(name)), text(&value)?)));
    body += &section("What was run", table("", facts.collect::<Result<Vec<_>>>()?.into_iter()));
    let mut masked = account.clone();
    for value in masked.context.iter_mut().filter_map(|(_, value)| value.as_mut()) {
        *value = verification.mask(value)?;
    }
    body += &section("Context", context(&masked));
    body += &section("Sign-off", SIGN_OFF.into());
    save(path, &verification.mask(name)?, &body)
}

const SIGN_OFF: &str = "<p class=\"soft\">This page holds for one run, on the data that was there. A table is compared by \
    the names of its columns and its rows, and a workbook by its values. Types, indexes, views, cell formats and standard error are not compared.</p>\n\
    <div class=\"signatures\"><p>Name</p><p>Date</p><p>Signature</p></div>\n";

fn facts(verification: &Verification) -> Vec<(&str, String)> {
    let jobs = &verification.account.jobs;
    let files: Vec<_> = jobs.iter().map(|job| job.path.display().to_string()).collect();
    let idle_writers = jobs.iter().flat_map(|job| {
        let idle = job.components.iter().filter(|component| {
            component.reach == Reach::Writes && component.tally.as_ref().is_none_or(|tally| tally.runs == 0)
        });
        idle.map(move |component| component_name(&verification.account, &job.name, &component.name))
    });
    vec![
        ("Rowmill's job", files.join(", ")),
        ("Rowmill's version", env!("CARGO_PKG_VERSION").into()),
        verification.old_side.clone(),
        ("Options", verification.allowances.join(" ")),
        ("Folders watched for Talend's files", verification.watched.join(", ")),
        ("Writers that this run never came to", idle_writers.collect::<Vec<_>>().join(", ")),
    ]
}

/// The class that colours an outcome.
fn tint(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Differs => "error",
        Outcome::NotCompared => "if",
        Outcome::LeftOut => "rows",
        Outcome::Same => "ok",
    }
}

/// Marks what stands in backticks as code.
fn with_code(text: &str) -> String {
    if !text.matches('`').count().is_multiple_of(2) {
        return text.into();
    }
    let pieces = text.split('`').enumerate();
    pieces
        .map(
            |(position, piece)| {
                if position % 2 == 1 { format!("<code>{piece}</code>") } else { piece.into() }
            },
        )
        .collect()
}

/// A slip in `--report` must not replace a job, an input or an output.
fn holds_other_content(path: &Path) -> Result<bool> {
    /// More than a page's head and styles.
    const START: u64 = 1 << 16;
    if !path.exists() {
        return Ok(false);
    }
    let mut start = Vec::new();
    fs::File::open(path)?.take(START).read_to_end(&mut start)?;
    let start = String::from_utf8_lossy(&start);
    let is_page = start.starts_with("<!doctype html>")
        && [UNFINISHED, SUBTITLE].iter().any(|mark| start.contains(mark));
    Ok(!is_page && !start.is_empty())
}

/// The page holds rows, so it starts as a temporary file, which only its owner can read.
fn save(path: &Path, title: &str, body: &str) -> Result<()> {
    let write = || -> Result<()> {
        if path.symlink_metadata().is_ok_and(|facts| !facts.is_file()) {
            bail!("it is not a regular file");
        }
        if holds_other_content(path)? {
            bail!("it is not a page that `verify` wrote, so give `--report` another file");
        }
        let folder = Path::new(".").join(path.parent().unwrap_or(path));
        fs::create_dir_all(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        write!(file, "{}<style>\n{STYLE}</style>\n<main>\n{body}</main>\n</html>\n", head(title))?;
        Ok(file.persist(path).map(drop)?)
    };
    write().context(|| format!("can't write {}", path.display()))
}
