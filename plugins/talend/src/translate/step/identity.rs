//! Java's `==` on strings, which compares identity where Rowmill's compares values.
//!
//! The two agree on strings that the job's own literals supply. But a string that was read from outside
//! is never the same object as a literal, whatever its letters.

use super::Step;
use crate::{
    components::{Trait, database},
    java::{self, Change, Code, Kind},
    project::{Attributes, Job, Link, Node, Role},
    translate::Topic,
};

/// What may stand on either side of a comparison without taking one of its operands.
const BEFORE: [&str; 7] = ["(", "&", "|", "?", ":", ",", "return"];
const AFTER: [&str; 8] = ["", ")", "&", "|", "?", ":", ",", ";"];

impl Step<'_> {
    /// `java` with Talend's fixed result in place of each comparison of a literal with a string that was read.
    pub(super) fn with_identity(&self, java: &str) -> String {
        java::replace(java, |code, at| self.fixed_comparison(code, at))
    }

    fn fixed_comparison(&self, code: &Code, at: usize) -> Option<Change> {
        // Either `row.column == "text"` or `"text" == row.column`, in which `==` is two tokens.
        let (row, sign, literal) =
            if code.is(at, Kind::Text) { (at + 3, at + 1, at) } else { (at, at + 3, at + 5) };
        let is_comparison = matches!(code.text(sign), "=" | "!") && code.text(sign + 1) == "=";
        let is_whole = (at == 0 || BEFORE.contains(&code.text(at - 1))) && AFTER.contains(&code.text(at + 6));
        if !(is_comparison && is_whole && code.is(literal, Kind::Text) && code.text(row + 1) == ".") {
            return None;
        }
        let job = self.scope.job;
        let link = job.flow(code.text(row)).or(self.input().filter(|_| code.text(row) == "input_row"))?;
        let reader = origin(job, link, code.text(row + 2))?;
        let is_query = reader.kind.ends_with("Input") && database::vendor::split(&reader.kind).is_some();
        // A file's reader gives the literal `""` itself for an empty field.
        let is_file = reader.kind == "tFileInputDelimited" && code.text(literal) != "\"\"";
        let has_default = reader.columns().iter().any(|column| column.default == code.text(literal));
        if !(is_query || is_file) || has_default {
            return None;
        }
        let result = code.text(sign) == "!";
        let column = format!("{}.{}", code.text(row), code.text(row + 2));
        let written = format!("{column} {}= {}", code.text(sign), code.text(literal));
        self.notice(
            Topic::Differs,
            format!("`{written}` compares identity, so it is always {result}, as in Talend: `equals` was probably meant"),
        );
        Some((at..at + 6, result.to_string()))
    }
}

/// The component that made a column's value, before others handed it on untouched.
fn origin<'a>(job: &'a Job, mut link: &'a Link, column: &str) -> Option<&'a Node> {
    let mut column = column.to_owned();
    // A job whose links go round in a circle has no origin.
    for _ in &job.links {
        link.column(&column).filter(|found| found.kind == "String")?;
        let source = job.node(&link.source)?;
        if source.kind == "tMap" {
            let table = source.data.all("outputTables").find(|table| table.get("name") == link.name)?;
            let entry = table.all("mapperTableEntries").find(|entry| entry.get("name") == column)?;
            let (row, name) = entry.get("expression").trim().split_once('.')?;
            (link, column) = (job.flow(row)?, name.into());
        } else if source.is(Trait::PassesRows) {
            link = job.links_to(&source.name).find(|input| input.role == Role::Rows)?;
        } else {
            return Some(source);
        }
    }
    None
}
