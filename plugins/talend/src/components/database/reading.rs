//! Queries, statements and stored procedures.

use serde_json::json;

use super::{pushdown, record_sets, server, splice, vendor::Vendor};
use crate::{components::text, document::Table, project::Column, translate::Step};

pub fn input(step: &Step) {
    let (columns, vendor) = (step.node.columns(), Vendor::of(step.node));
    step.becomes("tDBInput");
    server::link(step);
    let query = query(step);
    step.set("schema", (!columns.is_empty()).then(|| step.schema_with(columns, refuse_null)));
    zero_date(step, columns);
    let has_dates = columns.iter().any(|column| column.kind == "Date");
    step.set_unless("epoch_millis", has_dates && Vendor::of(step.node) == Vendor::Sqlite, false);
    step.set_unless("by_position", columns.len() > 1, false);
    if columns
        .iter()
        .any(|own| matches!(&*own.kind, "Integer" | "Long" | "Short" | "Byte" | "Float" | "Character"))
    {
        step.set_lossy("truncate", true, "a query's numbers lose the digits that their columns lack");
    }
    step.set_unless("check_fields", splice::least_columns(&query, vendor) >= columns.len(), true);
    let trimmed =
        step.rows("TRIM_COLUMN").iter().filter(|row| row.is_on("TRIM")).map(|row| row.get("SCHEMA_COLUMN"));
    let is_string = |name: &&str| columns.iter().any(|own| own.name == *name && own.kind == "String");
    match step.flag("TRIM_ALL_COLUMN") {
        true => step.set("trim", true),
        false => step.set("trim_columns", trimmed.filter(is_string).collect::<Vec<_>>()),
    }
    if step.flag(record_sets::BY_NAME) {
        let source = |column: &Column, table: &mut Table| {
            table.extend(
                (column.database_name != column.name).then(|| ("source".into(), json!(column.database_name))),
            )
        };
        step.set("schema", step.schema_with(columns, source));
        ["by_position", "check_fields"].into_iter().for_each(|key| step.set(key, ()));
    }
    step.set_unless(
        "java_trim",
        ["trim", "trim_columns"].iter().any(|key| !step.current(key).is_null()),
        false,
    );
    // Rows always stream.
    server::ignore(
        step,
        "TABLE USE_CURSOR CURSOR_SIZE ENABLE_STREAM NO_NULL_VALUES SET_QUERY_TIMEOUT QUERY_TIMEOUT_IN_SECONDS",
    );
}

/// A query's null fails Talend in a decimal that is not nullable, as it does in a primitive.
fn refuse_null(column: &Column, entry: &mut crate::document::Table) {
    if column.kind == "BigDecimal" && !column.nullable {
        entry.insert("nullable".into(), json!(false));
    }
}

/// Talend reads MySQL's date of zeros as 31 December of 2 BC, which it prints as this, and writes back as zeros.
pub fn zero_date(step: &Step, columns: &[Column]) {
    if Vendor::of(step.node) == Vendor::MySql && columns.iter().any(|column| column.kind == "Date") {
        step.set("zero_date", "0002-12-31");
    }
}

fn query(step: &Step) -> String {
    let mut values = Vec::new();
    if step.switch("USE_PREPAREDSTATEMENT", &["SET_PREPAREDSTATEMENT_PARAMETERS"]) {
        let mut rows: Vec<_> = step.rows("SET_PREPAREDSTATEMENT_PARAMETERS").iter().collect();
        rows.sort_by_key(|row| row.get("PARAMETER_INDEX").parse::<u32>().ok());
        values.extend(rows.iter().map(|row| row.get("PARAMETER_VALUE").to_owned()));
    }
    // A value is bound in its own type, and a single one needs no index.
    step.ignore(&["SET_PREPAREDSTATEMENT_PARAMETERS"]);
    let query = splice::query(step, step.word("QUERY"), &values);
    step.set("query", &query);
    query
}

/// How often a component commits, if that was chosen to show its rows early. Otherwise all commit together.
pub fn commit_every(step: &Step) -> Option<i64> {
    const TALENDS: i64 = 10_000;
    let every = step.number("COMMIT_EVERY")?.as_i64()?;
    Some(every).filter(|every| (1..TALENDS).contains(every) && server::connection_of(step.node).is_none())
}

pub fn row(step: &Step) {
    step.becomes("tDBRow");
    server::link(step);
    query(step);
    step.set_unless("auto_commit", commit_every(step) == Some(1), false);
    text::bad_rows(step, step.flag("DIE_ON_ERROR"));
    step.passes_rows();
    if step.input().is_none() && step.outputs().next().is_some() {
        // Alone, Talend's passes on one row of nulls.
        step.runs_on_one_row();
    }
    step.switch("PROPAGATE_RECORD_SET", &["RECORD_SET_COLUMN"])
        .then(|| step.block_setting("RECORD_SET_COLUMN"));
    step.ignore(&pushdown::NAMES);
    server::ignore(step, "TABLE USE_NB_LINE SET_QUERY_TIMEOUT QUERY_TIMEOUT_IN_SECONDS");
}

pub fn procedure(step: &Step) {
    step.becomes("tDBSP");
    server::link(step);
    let name = step.text("SP_NAME").unwrap_or_default();
    let schema = server::db_schema(step).filter(|_| !name.contains('.'));
    step.set("procedure", schema.map_or(name.clone(), |schema| format!("{schema}.{name}")));
    step.set("quote_names", false);
    let (mut parameters, mut outs) = (Vec::new(), Vec::new());
    for row in step.rows("SP_ARGS") {
        let mode = match row.get("TYPE") {
            "IN" => None,
            "OUT" => Some("out"),
            "INOUT" => Some("in_out"),
            _ => return step.block_whole("a stored procedure that gives a record set"),
        };
        parameters.push(json!({ "column": row.get("COLUMN"), "mode": mode }));
        outs.extend(mode.map(|_| row.get("COLUMN")));
    }
    step.set("parameters", parameters);
    if step.switch("IS_FUNCTION", &["RETURN"]) {
        step.set("returns", step.word("RETURN"));
        outs.push(step.word("RETURN"));
    }
    let added: Vec<_> =
        step.node.columns().iter().filter(|own| outs.contains(&own.name.as_str())).cloned().collect();
    step.set("schema", (!added.is_empty()).then(|| step.schema(&added)));
    let mut given = step.input_columns().to_vec();
    for column in added {
        match given.iter_mut().find(|own| own.name == column.name) {
            Some(own) => *own = column,
            None => given.push(column),
        }
    }
    step.gives_all(&given);
    step.ignore(&["RETURN_BDTYPE"]);
    let changes_session = |name: &&str| !matches!(step.word(name), "" | "NONE");
    ["NLS_LANGUAGE", "NLS_TERRITORY"]
        .into_iter()
        .filter(changes_session)
        .for_each(|name| step.block_setting(name));
}
