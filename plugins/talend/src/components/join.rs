//! The components besides tMap that have a lookup.

use serde_json::json;

use crate::{
    document::Table,
    project::{Column, Link, Role},
    translate::Step,
};

/// The component's lookup. Without one, it is blocked.
fn lookup<'a>(step: &Step<'a>) -> Option<&'a Link> {
    let lookup = step.inputs(Role::Lookup).first().copied();
    if lookup.is_none() {
        step.block_whole(&format!("{}: no lookup", step.node.kind));
    }
    lookup
}

/// A tMap, since Talend's tJoin also renames columns.
pub fn join(step: &Step) {
    let Some(lookup) = lookup(step) else { return };
    let on = step.rows("JOIN_KEY").iter();
    let on: Table = on.map(|row| (row.get("LOOKUP_COLUMN").into(), json!(row.get("INPUT_COLUMN")))).collect();
    let (is_inner, takes_columns) = (step.flag("USE_INNER_JOIN"), step.flag("USE_LOOKUP_COLS"));
    let taken = step.rows("LOOKUP_COLS");
    let mut outputs = Table::new();
    for link in step.outputs() {
        let is_reject = link.connector == "REJECT";
        let columns = link.columns.iter().enumerate().filter_map(|(position, column)| {
            let row = taken.iter().find(|row| takes_columns && row.get("OUTPUT_COLUMN") == column.name);
            let looked_up = row.filter(|_| !is_reject).map(|row| {
                let value = format!(
                    "{}.{}",
                    lookup.name,
                    row.get("LOOKUP_COLUMN").rsplit('.').next().unwrap_or_default()
                );
                column.zero().map_or(value.clone(), |zero| format!("{value} ?? {zero}"))
            });
            let is_own = row.is_none() && position < step.node.columns().len();
            let copied = step
                .input_columns()
                .get(position)
                .filter(|_| is_own)
                .map(|own| format!("input_row.{}", own.name));
            Some((column.name.clone(), json!(looked_up.or(copied).or(column.zero().map(String::from))?)))
        });
        let (schema, columns) =
            (step.schema_named(&link.name, &link.columns, |_, _| ()), columns.collect::<Table>());
        outputs.insert(
            link.name.clone(),
            json!({ "catch": is_reject.then_some("lookup"), "schema": schema, "columns": columns }),
        );
        step.route(link, &format!("{}.{}", step.node.name, link.name));
        step.gives(link, link.columns.clone());
    }
    if outputs.is_empty() {
        outputs.insert("main".into(), json!({ "pass": ["*"] }));
    }
    step.ignore(&["LOOKUP_COLS", "JOIN_KEY"]);
    step.becomes("tMap");
    step.set("lookups", json!({ &lookup.name: { "input": step.port(lookup), "on": on, "join": is_inner.then_some("inner") } }));
    step.set("outputs", outputs);
}

pub fn interval_match(step: &Step) {
    let Some(lookup) = lookup(step) else { return };
    let column = |name| step.word(name).rsplit('.').next().unwrap_or_default();
    let found = column("LOOKUP_COLUMN");
    step.set("lookup", step.port(lookup));
    step.set("column", column("MAIN_COLUMN"));
    step.set("min", column("LOOKUP_MIN"));
    step.set("max", column("LOOKUP_MAX"));
    step.set("columns", [found]);
    step.set("bisect", true);
    step.set_unless("includes_max", step.flag("LOOKUP_MAX_BOUNDS"), true);
    if !step.flag_or("LOOKUP_MIN_BOUNDS", true) {
        step.block_setting("LOOKUP_MIN_BOUNDS");
    }
    let value = format!("input_row.{found} == null ? null : \"\" + input_row.{found}");
    let main = json!({ "pass": ["*", format!("-{found}")], "columns": { "LOOKUP": value } });
    step.outputs().for_each(|link| step.extend(link, "tMap", json!({ "outputs": { "main": main } })));
    step.gives_all(&[step.input_columns(), &[Column::new("LOOKUP", "String")]].concat());
}

pub fn replace_list(step: &Step) {
    let Some(lookup) = lookup(step) else { return };
    let chosen: Vec<_> = step.rows("COLUMN_OPTIONS").iter().filter(|row| row.is_on("REPLACE")).collect();
    if chosen.iter().any(|row| row.is_on("CASE_INSENSITIVE")) {
        step.block_setting("COLUMN_OPTIONS");
    }
    step.set("lookup", step.port(lookup));
    step.set("find", step.word("LOOKUP_SEARCH_COLUMN").rsplit('.').next());
    step.set("with", step.word("LOOKUP_REPLACEMENT_COLUMN").rsplit('.').next());
    step.set("columns", chosen.iter().map(|row| row.get("SCHEMA_COLUMN")).collect::<Vec<_>>());
    step.set("match", "in_turn");
    step.passes_rows();
}
