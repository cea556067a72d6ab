//! A Dynamic column, as however many columns its file or its query has.
//!
//! It leaves the schemas, so that translators see only the fixed columns, and Java reads it through
//! `Dynamic.of`. `components::dynamic` then has each component carry the other columns, or blocks it.

use crate::{
    components::dynamic::{DYNAMIC_COLUMN, is_dynamic, whole_of},
    java::{self, Code},
    project::{Job, Link, Role},
};

pub fn set_apart(job: &mut Job) {
    for link in job.links.iter_mut().filter(|link| link.has_rows()) {
        let position = link.columns.iter().position(is_dynamic);
        link.dynamic = position.map(|position| (position, link.columns.remove(position)));
    }
    let links = job.links.clone();
    for node in &mut job.nodes {
        if let Some(position) = node.columns().iter().position(is_dynamic) {
            *node = node.clone().with(DYNAMIC_COLUMN, &position.to_string());
        }
        // tLogRow prints it as one value.
        let is_printed = node.kind == "tLogRow";
        for columns in node.schemas.iter_mut().map(|schema| &mut schema.columns) {
            match columns.iter().position(is_dynamic) {
                Some(position) if is_printed => columns[position].kind = "String".into(),
                Some(position) => drop(columns.remove(position)),
                None => {}
            }
        }
        let inputs: Vec<_> =
            links.iter().filter(|link| link.target == node.name && link.dynamic.is_some()).collect();
        if !inputs.is_empty() {
            node.respell_java(&|java| {
                java::replace(java, |code, at| {
                    let input = inputs.iter().find(|input| is_named(input, code, at))?;
                    Some((at..at + 3, whole_of(input)))
                })
            });
        }
    }
}

fn is_named(input: &Link, code: &Code, at: usize) -> bool {
    let is_row = code.text(at) == input.name || code.text(at) == "input_row" && input.role == Role::Rows;
    let is_column =
        input.dynamic.as_ref().is_some_and(|(_, column)| code.reads(at + 1, &[".", &column.name]));
    code.starts_name(at) && is_row && is_column
}
