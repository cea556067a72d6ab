//! Components that choose among rows or columns, or put rows in order.

use serde_json::json;

use super::text;
use crate::{
    document::Table,
    java,
    project::{Column, Link, Row},
    translate::{Step, Topic},
};

pub fn filter_row(step: &Step) {
    let conditions = step.rows("CONDITIONS");
    let mut tests: Vec<String> = conditions.iter().map(|row| condition(step, row)).collect();
    if step.switch("USE_ADVANCED", &["ADVANCED_COND"]) {
        tests
            .extend(step.java("ADVANCED_COND").map(|java| java::without_comments(&step.expression_of(java))));
    }
    let operator = if step.word("LOGICAL_OP") == "||" { " || " } else { " && " };
    let is_loose = |test: &str| tests.len() > 1 && (test.contains("||") || test.contains('?'));
    let bracketed: Vec<_> =
        tests.iter().map(|test| if is_loose(test) { format!("({test})") } else { test.clone() }).collect();
    step.set("condition", if tests.is_empty() { "true".into() } else { bracketed.join(operator) });
    if step.has_reject() {
        // A row that fails the condition is no bad row, but one that it can't be computed for is.
        step.set("max_rejects", 0);
    }
    step.passes_rows();

    let names = conditions.iter().map(|row| condition_name(step, row)).chain(["advanced condition".into()]);
    let failures: Vec<_> = tests.iter().map(String::as_str).zip(names).collect();
    let shows_message = |link: &&Link| link.connector == "REJECT" && link.column("errorMessage").is_some();
    for link in step.outputs().filter(shows_message).filter(|_| !failures.is_empty()) {
        let message = error_message(&failures, operator.contains('&'));
        step.extend(link, "tMap", text::computing(json!({ "errorMessage": message })));
    }
}

/// What Talend's `errorMessage` calls a row of the table.
fn condition_name(step: &Step, row: &Row) -> String {
    let (name, target) = (row.get("INPUT_COLUMN"), row.get("RVALUE"));
    let is_primitive = step.input().and_then(|link| link.column(name)).is_some_and(Column::is_primitive);
    let form = match row.get("FUNCTION") {
        "" if is_primitive || target == "null" => "$source$operator$target",
        "" => "$source.compareTo($target) $operator 0",
        function => function.split_once(':').map_or(function, |(_null_test, rest)| rest),
    };
    form.replace("$source", name).replace("$operator", row.get("OPERATOR")).replace("$target", target)
}

/// Java for the message of a rejected row, which names each of these tests that has failed.
fn error_message(tests: &[(&str, String)], needs_all: bool) -> String {
    if !needs_all || tests.len() == 1 {
        let each: Vec<_> = tests.iter().map(|(_, name)| format!("{name} failed")).collect();
        return java::quote(&each.join("|"));
    }
    let if_failed = |(test, name): &(&str, String)| {
        format!("({} ? \"\" : {})", java::operand(test), java::quote(&format!("|{name} failed")))
    };
    format!("({}).substring(1)", tests.iter().map(if_failed).collect::<Vec<_>>().join(" + "))
}

/// A row of the table. A null column fails every test but one for null.
fn condition(step: &Step, row: &Row) -> String {
    let (name, operator, target) = (row.get("INPUT_COLUMN"), row.get("OPERATOR"), row.get("RVALUE"));
    let Some(column) = step.input().and_then(|link| link.column(name)) else { return name.into() };
    let (source, function) = (format!("input_row.{name}"), row.get("FUNCTION"));
    let target = java::operand(&java::without_comments(target));
    let test = match (function, column.kind.as_str()) {
        ("", _) if target == "null" => return step.expression_of(&format!("{source} {operator} null")),
        ("", "String") if !matches!(operator, "==" | "!=") => {
            format!("{source}.compareTo({target}) {operator} 0")
        }
        ("", _) => format!("{source} {operator} {}", typed(column, &target)),
        _ => {
            let function = function.replace("$source", &source).replace("$operator", operator);
            return step.expression_of(&function.replace("$target", &target));
        }
    };
    let is_safe = column.is_primitive()
        || operator == "==" && java::constant(&target).is_some() && column.kind == "String";
    step.expression_of(&if is_safe { test } else { format!("{source} != null && {test}") })
}

/// Talend reads the value as the column's type, so that `"2"` is a number.
fn typed(column: &Column, target: &str) -> String {
    let text = java::constant(target).unwrap_or(target.into());
    match (column.kind.as_str(), text.parse::<f64>().is_ok()) {
        ("Float", true) => format!("{text}f"),
        ("Long", true) => format!("{text}L"),
        ("BigDecimal", true) => format!("new BigDecimal({})", java::quote(&text)),
        ("Integer" | "Short" | "Byte" | "Double", true) => text,
        ("Boolean", _) if text.parse::<bool>().is_ok() => text,
        ("Character", _) if text.chars().count() == 1 && target.starts_with('"') => {
            format!("{target}.charAt(0)")
        }
        _ => target.into(),
    }
}

pub fn filter_columns(step: &Step) {
    let own = step.node.columns().iter().filter_map(|column| step.input()?.column(&column.name));
    let kept: Vec<Column> = own.cloned().collect();
    step.set("keep", kept.iter().map(|column| &column.name).collect::<Vec<_>>());
    step.gives_all(&kept);
}

pub fn sample_row(step: &Step) {
    step.set("range", step.text("RANGE").map(|range| range.trim().to_owned()));
    step.passes_rows();
}

pub fn uniq_row(step: &Step) {
    let keys: Vec<_> = step.rows("UNIQUE_KEY").iter().filter(|row| row.is_on("KEY_ATTRIBUTE")).collect();
    let is_string =
        |name: &&str| step.input_columns().iter().any(|own| own.name == *name && own.kind == "String");
    let blind = keys.iter().filter(|row| !row.is_on("CASE_SENSITIVE")).map(|row| row.get("SCHEMA_COLUMN"));
    let blind: Vec<_> = blind.filter(is_string).collect();
    let names: Vec<_> = keys.iter().map(|row| row.get("SCHEMA_COLUMN")).collect();
    step.passes_rows();
    step.set("key", key_with_places(step, &names));
    if !blind.is_empty() {
        step.notice(Topic::Lossy, "ignore_case: keys that differ only in case are duplicates");
        step.set("ignore_case", blind);
    }
    step.set_unless("duplicates_once", step.flag("ONLY_ONCE_EACH_DUPLICATED_KEY"), false);
    step.ignore(&["UNIQUE_KEY.CASE_SENSITIVE", "IS_VIRTUAL_COMPONENT", "BUFFER_SIZE", "TEMP_DIRECTORY"]);
    if keys.is_empty() {
        // With no key, Talend sends every row to both outputs.
        step.becomes("tReplicate");
        step.set("duplicates_once", ());
        step.outputs().for_each(|link| step.route(link, &step.node.name));
    }
}

/// To Java, 1.0 and 1.00 are not equal. So a decimal's number of places joins the key, unless Talend is
/// told to compare by value.
fn key_with_places(step: &Step, names: &[&str]) -> Vec<String> {
    let is_by_value = step.flag("CHANGE_HASH_AND_EQUALS_FOR_BIGDECIMAL");
    let input = step.input_columns();
    let decimals =
        input.iter().filter(|column| column.kind == "BigDecimal" && names.contains(&&*column.name));
    let places: Table = decimals
        .filter(|_| !is_by_value)
        .map(|Column { name, .. }| (format!("{name}_places"), json!(format!("input_row.{name}?.scale()"))))
        .collect();
    if !places.is_empty() {
        step.prepare("places", "tMap", text::computing(json!(places)));
        let added = places.keys().map(|name| Column::new(name, "Integer"));
        step.gives_all(&input.iter().cloned().chain(added).collect::<Vec<_>>());
    }
    names.iter().map(|&name| name.into()).chain(places.keys().cloned()).collect()
}

pub fn sort_row(step: &Step) {
    step.becomes("tSortRow");
    let (mut by, mut texts, mut given) = (Vec::new(), Table::new(), step.input_columns().to_vec());
    for row in step.rows("CRITERIA") {
        let mut name = row.get("COLNAME").to_owned();
        let is_text = given
            .iter()
            .any(|own| own.name == name && matches!(&*own.kind, "String" | "Character" | "Object"));
        if row.get("SORT") == "alpha" && !is_text {
            // Anything can be sorted by its text, in which 10 comes before 9.
            let text = format!("{name}_as_text");
            texts.insert(text.clone(), json!(format!("\"\" + input_row.{name}")));
            given.push(Column::new(&text, "String"));
            name = text;
        }
        by.push(if row.get("ORDER") == "desc" { name + " desc" } else { name });
    }
    if !texts.is_empty() {
        step.prepare("keys", "tMap", json!({ "outputs": { "main": { "pass": ["*"], "columns": texts } } }));
    }
    if by.is_empty() {
        step.becomes("tReplicate");
    }
    step.set("by", by);
    step.gives_all(&given);
    step.ignore(&["EXTERNAL", "TEMPFILE", "CREATEDIR", "EXTERNAL_SORT_BUFFERSIZE"]);
    step.ignore(&["FILENAME", "FIELDSEPARATOR", "SORT_CMDPATH", "MAX_MEMORY", "TEMP_DIR", "ADD_EOF"]);
    step.ignore(&["SET_INPUT_TEMP_DIR", "INPUT_TEMP_DIR"]);
}
