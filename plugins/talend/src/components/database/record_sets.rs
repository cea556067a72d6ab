//! A statement that hands its record set to a tParseRecordSet, as a query and a tMap.

use serde_json::json;

use super::vendor;
use crate::{
    document::Table,
    java,
    project::{Column, Job, Link, Node, Role, Row},
    translate::{RowName, Step},
};

/// The parameter of a query whose columns are found by name.
pub const BY_NAME: &str = "BY_NAME";

/// Makes a query of each such statement. One that runs for each row becomes the tParseRecordSet's lookup.
pub fn make_queries(job: &mut Job) {
    for position in 0..job.links.len() {
        let link = job.links[position].clone();
        let Some((mut query, parser)) = query_of(job, &link) else { continue };
        job.links[position].columns = query.columns().to_vec();
        // Talend's row of this name has the input's columns, which must not be taken for the query's.
        job.links[position].name = format!("{}_records", link.source);
        forget_record_set(job, &link, &parser);
        let feeds = |input: &&mut Link| input.role == Role::Rows && input.target == query.name;
        if let Some(input) = job.links.iter_mut().find(feeds) {
            input.target = parser;
            query.respell_java(&|java| {
                java::replace(java, |code, at| {
                    let is_row = code.starts_name(at) && code.reads(at, &[&input.name, "."]);
                    let column = input.column(code.text(at + 2)).filter(|_| is_row)?;
                    Some((
                        at..at + 3,
                        format!(
                            "(({}) globalMap.get({}))",
                            column.java_type(),
                            java::quote(&key(&link, column))
                        ),
                    ))
                })
            });
            job.links[position].role = Role::Lookup;
        }
        job.nodes.iter_mut().filter(|node| node.name == link.source).for_each(|node| *node = query.clone());
    }
}

/// People fill the record set's column ahead of the statement from the statement's own row, as a placeholder.
fn forget_record_set(job: &mut Job, records: &Link, parser: &str) {
    let column = job.node(parser).map_or("", |parser| parser.value("RECORDSET_FIELD")).to_owned();
    let upstream: Vec<_> = job.ancestry(&records.source).iter().map(|link| link.source.clone()).collect();
    for node in job.nodes.iter_mut().filter(|node| upstream.contains(&node.name)) {
        node.respell_java(&|java| {
            if java.trim() == format!("{}.{column}", records.name) { "null".into() } else { java.into() }
        });
    }
}

/// The key in `globalMap` under which the query of `records` finds a column of the current row.
fn key(records: &Link, column: &Column) -> String {
    format!("{}.{}", records.source, column.name)
}

/// The query that stands for the source of `link`, and the name of the tParseRecordSet.
fn query_of(job: &Job, link: &Link) -> Option<(Node, String)> {
    let statement = job.node(&link.source).filter(|node| node.is_on("PROPAGATE_RECORD_SET"))?;
    let parser = job.node(&link.target).filter(|node| node.kind == "tParseRecordSet")?;
    let is_only_output = job.links_from(&link.source).filter(|link| link.has_rows()).count() == 1;
    if !is_only_output || parser.value("RECORDSET_FIELD") != statement.value("RECORD_SET_COLUMN") {
        return None;
    }
    let mut columns = Vec::new();
    for column in parser.columns() {
        let Some(attribute) = attribute(parser, column) else { continue };
        // Talend parses a date that has a pattern from the value's text.
        let kind = if column.date_pattern().is_some() { "String" } else { &column.kind };
        columns.push(Column { database_name: java::constant(attribute)?, ..Column::new(&column.name, kind) });
    }
    let kind = format!("{}Input", vendor::split(&statement.kind).and(statement.kind.strip_suffix("Row"))?);
    let mut query = Node { kind, schemas: Vec::new(), ..statement.clone() }.with_columns(columns);
    for name in ["PROPAGATE_RECORD_SET", "RECORD_SET_COLUMN", "DIE_ON_ERROR", "COMMIT_EVERY", "USE_NB_LINE"] {
        query.parameters.shift_remove(name);
    }
    Some((query.with(BY_NAME, "true"), parser.name.clone()))
}

/// The Java that names a column's source in the record set, unless the column is the input's.
fn attribute<'a>(parser: &'a Node, column: &Column) -> Option<&'a str> {
    let is_its = |row: &&Row| row.get("SCHEMA_COLUMN") == column.name;
    let row = parser.parameters.get("ATTRIBUTE_TABLE")?.rows.iter().find(is_its)?;
    Some(row.get("VALUE")).filter(|java| !java::is_blank(java))
}

pub fn parse(step: &Step) {
    let lookup = step.inputs(Role::Lookup).first().copied();
    let is_query = |link: &&Link| step.scope.job.node(&link.source).is_some_and(|node| node.is_on(BY_NAME));
    let Some(records) = lookup.or(step.input()).filter(is_query) else {
        return step.block_whole(
            "tParseRecordSet: a record set that doesn't come straight from a statement, by name",
        );
    };
    step.becomes("tMap");
    step.ignore(&["RECORDSET_FIELD", "ATTRIBUTE_TABLE"]);
    let given = if lookup.is_some() { step.input_columns() } else { &[] };
    if lookup.is_some() {
        step.name_row(&records.name, RowName::Prefix(records.name.clone()));
        let query = step.scope.job.node(&records.source);
        let is_used = |column: &&Column| {
            query.is_some_and(|query| query.mentions_text(&java::quote(&key(records, column))))
        };
        let entry = |column: &Column| (key(records, column), json!(format!("input_row.{}", column.name)));
        let set: Table = given.iter().filter(is_used).map(entry).collect();
        step.set(
            "lookups",
            json!({ &records.name: { "reload": step.port(records), "set": set, "join": "inner" } }),
        );
    }
    let value = |column: &Column| {
        let unset = Some(&*column.default).filter(|java| !java::is_blank(java)).or(column.zero());
        if attribute(step.node, column).is_none() {
            let is_given = given.iter().any(|input| input.name == column.name);
            return if is_given {
                format!("input_row.{}", column.name)
            } else {
                column.zero().unwrap_or("null").into()
            };
        }
        let found = format!("{}.{}", records.name, column.name);
        step.expression_of(&match (column.date_pattern(), &*column.kind, unset) {
            (Some(pattern), ..) => {
                format!("{found} == null ? null : TalendDate.parseDate({pattern}, {found}.trim())")
            }
            (_, "String", Some(unset)) => format!("{found}?.trim() ?? {unset}"),
            (_, "String", None) => format!("{found}?.trim()"),
            (_, "Date" | "Object", _) | (.., None) => found,
            (.., Some(unset)) => format!("{found} ?? {unset}"),
        })
    };
    let columns: Table =
        step.node.columns().iter().map(|column| (column.name.clone(), json!(value(column)))).collect();
    step.set(
        "outputs",
        json!({ "main": { "schema": step.schema(step.node.columns()), "columns": columns } }),
    );
}
