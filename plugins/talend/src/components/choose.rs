//! Components that choose among rows or columns, or put rows in order.

use serde_json::json;

use crate::{
    document::Table,
    java,
    project::{Column, Row},
    translate::{Step, Topic},
};

pub fn filter_row(step: &Step) {
    let mut tests: Vec<String> = step.rows("CONDITIONS").iter().map(|row| condition(step, row)).collect();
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
    step.set("key", keys.iter().map(|row| row.get("SCHEMA_COLUMN")).collect::<Vec<_>>());
    let is_decimal = |row: &&Row| {
        step.input()
            .and_then(|link| link.column(row.get("SCHEMA_COLUMN")))
            .is_some_and(|own| own.kind == "BigDecimal")
    };
    if keys.iter().any(is_decimal) && !step.flag("CHANGE_HASH_AND_EQUALS_FOR_BIGDECIMAL") {
        step.notice(Topic::Differs, "tUniqRow takes 1.0 and 1.00 for the same key");
    }
    if !blind.is_empty() {
        step.notice(Topic::Lossy, "ignore_case: keys that differ only in case are duplicates");
        step.set("ignore_case", blind);
    }
    step.set_unless("duplicates_once", step.flag("ONLY_ONCE_EACH_DUPLICATED_KEY"), false);
    step.ignore(&[
        "UNIQUE_KEY.CASE_SENSITIVE",
        "IS_VIRTUAL_COMPONENT",
        "BUFFER_SIZE",
        "TEMP_DIRECTORY",
        "CHANGE_HASH_AND_EQUALS_FOR_BIGDECIMAL",
    ]);
    step.passes_rows();
    if keys.is_empty() {
        // With no key, Talend sends every row to both outputs.
        step.becomes("tReplicate");
        step.set("duplicates_once", ());
        step.outputs().for_each(|link| step.route(link, &step.node.name));
    }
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
}
