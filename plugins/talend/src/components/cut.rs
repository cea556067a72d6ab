//! Components that cut up or change the text of a column.

use serde_json::{Value, json};

use super::{lines, text};
use crate::{
    java,
    project::{Column, Row},
    translate::Step,
};

/// Sets what the extractors share, and gives the columns that take the pieces: those that the input lacks.
fn extraction(step: &Step) -> Vec<Column> {
    let (field, input) = (step.word("FIELD"), step.input_columns());
    let is_new = |column: &&Column| input.iter().all(|own| own.name != column.name);
    let new: Vec<Column> = step.node.columns().iter().filter(is_new).cloned().collect();
    let keeps_field = step.outputs().any(|link| link.column(field).is_some());
    step.set("field", field);
    step.set_unless("keep_field", keeps_field, false);
    if step.flag_or("IGNORE_SOURCE_NULL", true) {
        step.set_lossy("ignore_null", true, "a row whose field is null is dropped");
    }
    step.set_unless("trim", step.flag("TRIM"), false);
    text::lenient_values(step, step.flag("CHECK_DATE") | step.flag("CHECK_FIELDS_NUM"), &new);
    text::bad_rows(step, step.flag("DIE_ON_ERROR"));
    let kept = input.iter().filter(|own| keeps_field || own.name != field);
    step.gives_all(&kept.chain(&new).cloned().collect::<Vec<_>>());
    new
}

/// The schema of pieces, in which an empty primitive is zero.
pub fn pieces_schema(step: &Step, columns: &[Column]) -> Value {
    step.schema_with(columns, |column, table| {
        table.extend(column.zero_value().map(|zero| ("default".into(), zero)));
        text::for_reading(step, column, table);
    })
}

/// Talend's separators are regular expressions, though few need to be.
fn separator(step: &Step, name: &str, default: &str) {
    let separator = step.text(name).unwrap_or(default.into());
    let is_plain = |text: &str| {
        !text.is_empty() && !text.contains(['\\', '|', '.', '*', '+', '?', '^', '$', '(', ')', '[', '{'])
    };
    let escaped = separator.strip_prefix('\\').filter(|rest| rest.len() == 1 && !is_plain(rest));
    step.set_unless("separator", escaped.unwrap_or(&separator), default);
    step.set_unless("regex", escaped.is_none() && !is_plain(&separator), false);
}

/// An extractor whose columns are all its input's cuts nothing, and can only drop a row for a null field.
/// Says whether this is one.
fn cuts_nothing(step: &Step) -> bool {
    let is_given = |column: &Column| step.input().is_some_and(|link| link.column(&column.name).is_some());
    if !step.node.columns().iter().all(is_given) || step.flag("CHECK_FIELDS_NUM") || step.has_reject() {
        return false;
    }
    let field = step.word("FIELD");
    if step.flag_or("IGNORE_SOURCE_NULL", true) {
        step.becomes("tFilterRow");
        step.set("condition", format!("input_row.{field} != null"));
    } else {
        step.becomes("tReplicate");
    }
    step.passes_rows();
    step.ignore(&["FIELDSEPARATOR", "PATTERN", "ADVANCED_OPTION", "FORMATS", "TRIM", "CHECK_DATE"]);
    step.ignore(&["ADVANCED_SEPARATOR", "THOUSANDS_SEPARATOR", "DECIMAL_SEPARATOR", "DIE_ON_ERROR"]);
    true
}

pub fn extract_delimited(step: &Step) {
    if cuts_nothing(step) {
        return;
    }
    step.set("schema", pieces_schema(step, &extraction(step)));
    separator(step, "FIELDSEPARATOR", ";");
    text::number_separators(step);
    if !step.flag("CHECK_FIELDS_NUM") {
        step.set_lossy("check_fields", false, text::UNCHECKED_FIELDS);
    }
}

pub fn extract_positional(step: &Step) {
    if !cuts_nothing(step) {
        lines::fixed_widths(step, &extraction(step));
    }
}

pub fn extract_regex(step: &Step) {
    step.ignore(&["REGEX_HELP"]);
    let adds_nothing = step
        .node
        .columns()
        .iter()
        .all(|own| step.input().is_some_and(|link| link.column(&own.name).is_some()));
    if adds_nothing && step.word("REGEX").starts_with("\"^") {
        // It can match only once, and so is a filter, for which all of Java's patterns will do.
        let (field, pattern) = (step.word("FIELD"), step.word("REGEX"));
        let test = format!(
            "input_row.{field} != null && Pattern.compile({pattern}).matcher(input_row.{field}).find()"
        );
        step.becomes("tFilterRow");
        step.set("condition", step.expression_of(&test));
        step.ignore(&["DIE_ON_ERROR", "CHECK_FIELDS_NUM", "IGNORE_SOURCE_NULL"]);
        return step.passes_rows();
    }
    step.set("schema", pieces_schema(step, &extraction(step)));
    step.set_empty("schema");
    step.set("pattern", step.text("REGEX"));
    step.set("every_match", true);
    step.set_unless("check_fields", step.flag("CHECK_FIELDS_NUM"), true);
    // A text that doesn't match never fails the job.
    text::bad_rows(step, false);
    step.set("max_rejects", ());
}

pub fn normalize(step: &Step) {
    step.set("column", step.word("NORMALIZE_COLUMN"));
    separator(step, "ITEMSEPARATOR", ",");
    step.set_unless("trim", step.flag("TRIM"), false);
    step.set_unless("java_trim", step.flag("TRIM"), false);
    step.set_unless("drop_trailing_empty", step.flag("DISCARD_TRAILING_EMPTY_STR"), false);
    step.block_if_on("CSV_OPTION", &["ESCAPE_CHAR", "TEXT_ENCLOSURE"]);
    if step.flag("DEDUPLICATE") {
        step.outputs().for_each(|link| step.extend(link, "tUniqRow", Value::Null));
    }
    step.passes_rows();
}

pub fn replace(step: &Step) {
    let mut rules = Vec::new();
    let is_string = |row: &&Row| {
        step.input()
            .and_then(|link| link.column(row.get("INPUT_COLUMN")))
            .is_none_or(|own| own.kind == "String")
    };
    let is_regex = !step.flag_or("STRICT_MATCH", true);
    if step.switch("SIMPLE_MODE", &["SUBSTITUTIONS"]) {
        // Talend passes over the rules for other types.
        rules.extend(
            step.rows("SUBSTITUTIONS").iter().filter(is_string).map(|row| simple_rule(step, row, is_regex)),
        );
    }
    if step.switch("ADVANCED_MODE", &["ADVANCED_SUBST"]) {
        rules.extend(step.rows("ADVANCED_SUBST").iter().filter(is_string).map(|row| {
            let (find, with) =
                (step.value_of(row.get("SEARCH_COLUMN")), step.value_of(row.get("REPLACE_COLUMN")));
            json!({ "column": row.get("INPUT_COLUMN"), "find": find, "with": with, "regex": true })
        }));
    }
    if rules.is_empty() {
        step.becomes("tReplicate");
    }
    step.set("rules", rules);
    step.passes_rows();
}

fn simple_rule(step: &Step, row: &Row, is_regex: bool) -> Value {
    let (pattern, is_glob) = (row.get("SEARCH_PATTERN"), row.is_on("USE_GLOB"));
    let find = match java::constant(pattern) {
        Some(glob) if is_glob => json!(glob_as_regex(&glob)),
        _ => {
            is_glob.then(|| step.block("a computed glob", pattern));
            step.value_of(pattern)
        }
    };
    json!({
        "column": row.get("INPUT_COLUMN"),
        "find": find,
        "with": step.value_of(row.get("REPLACE_STRING")),
        "match": (row.is_on("WHOLE_WORD") || pattern == "null").then_some("whole"),
        "ignore_case": (!row.is_on("CASE_SENSITIVE")).then_some(true),
        "regex": (is_regex || is_glob).then_some(true),
    })
}

fn glob_as_regex(glob: &str) -> String {
    let part = |letter: char| match letter {
        '*' => ".*".into(),
        '?' => ".?".into(),
        '.' | '+' | '(' | ')' | '|' | '^' | '$' | '{' | '}' => format!("\\{letter}"),
        _ => letter.to_string(),
    };
    glob.chars().map(part).collect()
}
