//! Talend loads in bulk by way of a file. A tDBOutput needs none, unless the job has one anyway.

use serde_json::json;

use super::{server, vendor::Vendor, writing};
use crate::{
    components::text,
    project::Column,
    translate::{Step, Topic},
};

/// The parameters that describe the file, or tune the loader.
const FILE: &str = "FILENAME REMOTE_FILENAME APPEND CREATE LOCAL_FILE INCLUDEHEADER HEADER FIRST_ROW FILETYPE \
    FIELDSEPARATOR FIELDS_TERMINATED_BY ROWSEPARATOR LINES_TERMINATED_BY ROW_TERMINATED_BY ESCAPE_CHAR ESCAPED_BY \
    TEXT_ENCLOSURE ENCLOSED_BY NULLSTRING RECORDS_CONTAIN_NULL_VALUE STANDARD_CONFORMING_STRING FORCENOTNULL \
    FLUSHONROW FLUSHONROW_NUM CODE_PAGE DATA_FILE_TYPE TYPE ENCODING BCP_UTILITY OUTPUT OUTPUT_FILE_NAME \
    ROW_TERMINATED_EXPORT FIRE_TRIGGERS CHECK_DISK_SPACE";

/// Those that say how rows are spelled on their way to Oracle's loader or to Redshift, and where they wait in S3.
const STAGING: &str = "ADVANCED_SEPARATOR THOUSANDS_SEPARATOR DECIMAL_SEPARATOR USE_FIELDS_ENCLOSURE \
    FIELDS_ENCLOSURE_LEFT FIELDS_ENCLOSURE_RIGHT USE_DATE_PATTERN PRESERVE_BLANKS TRAILING_NULLCOLS NLS_LANGUAGE \
    SET_NLS_TERRITORY NLS_TERRITORY ORACLE_ENCODING STRING_BUILDER_SIZE FILE DELETE_LOCALFILE COMPRESS COMPRESSION \
    USE_EXISTING_CONNECTION_S3 CONNECTION_S3 CREDENTIAL_PROVIDER ACCESS_KEY SECRET_KEY REGION BUCKET KEY DATEFORMAT \
    DATE_PATTERN TIMEFORMAT TIME_PATTERN";

/// How MySQL's files spell null.
const NULL: &str = "\\N";

pub fn load_rows(step: &Step) {
    // Talend would also load what the file held before.
    step.block_if_on("APPEND", &[]);
    load(step, text::written_columns(step));
    server::ignore(step, STAGING);
    step.notice(Topic::Differs, "a bulk load writes no file on the way");
}

fn load(step: &Step, columns: &[Column]) {
    let is_oracle = Vendor::of(step.node) == Vendor::Oracle;
    let action = match (step.word("ACTION"), step.word("DATA_ACTION")) {
        ("" | "INSERT", "" | "INSERT") => "insert",
        (_, "APPEND" | "REPLACE" | "TRUNCATE") if is_oracle => "insert",
        (_, "UPDATE") | ("UPDATE", _) => "update",
        (_, "REPLACE") => "upsert",
        (_, "IGNORE") => "insert_if_absent",
        _ => return step.block_whole(&format!("{}: its action", step.node.kind)),
    };
    writing::write(step, action, columns);
    // Oracle's loader empties the table for these two, unless the table's own action has.
    match (step.word("DATA_ACTION"), step.current("table_action").as_str()) {
        ("REPLACE", None) if is_oracle => step.set("table_action", "clear"),
        ("TRUNCATE", None) if is_oracle => step.set("table_action", "truncate"),
        ("REPLACE" | "TRUNCATE", Some("create_if_not_exists")) if is_oracle => {
            step.block_setting("DATA_ACTION")
        }
        _ => {}
    }
    server::ignore(step, FILE);
}

fn separator(step: &Step) -> String {
    step.text("FIELDS_TERMINATED_BY").or_else(|| step.text("FIELDSEPARATOR")).unwrap_or(";".into())
}

fn warn(step: &Step) {
    step.notice(Topic::Differs, "a bulk file is CSV in UTF-8, with no backslash escapes");
}

pub fn write_file(step: &Step) {
    step.becomes("tFileOutputDelimited");
    step.set("file", step.path("FILENAME"));
    step.set("append", step.flag("APPEND"));
    step.set("separator", separator(step));
    step.set("header", step.flag("INCLUDEHEADER"));
    let marks_nulls = Vendor::of(step.node) == Vendor::MySql;
    let schema = step.schema_with(text::written_columns(step), |column, entry| {
        entry.retain(|key, _| key == "type");
        entry.extend((marks_nulls && column.kind == "String").then(|| ("default".into(), json!(NULL))));
    });
    step.set("schema", schema);
    step.passes_rows();
    server::ignore(step, FILE);
    warn(step);
}

pub fn load_file(step: &Step) {
    // The table's columns say how each text is read.
    let as_text = |column: &Column| Column { kind: "String".into(), ..column.clone() };
    let texts: Vec<_> = step.node.columns().iter().map(as_text).collect();
    if texts.is_empty() || !matches!(step.word("FILETYPE"), "" | "CSVFILE") {
        return step.block_whole(&format!("{}: a file that is not CSV, or has no schema", step.node.kind));
    }
    let nothing = if Vendor::of(step.node) == Vendor::MySql {
        NULL.into()
    } else {
        step.text("NULLSTRING").unwrap_or_default()
    };
    let first_row = step.number("FIRST_ROW").and_then(|row| row.as_u64()).unwrap_or(1);
    let skip = first_row.saturating_sub(1) + u64::from(step.flag("HEADER"));
    let reader = json!({
        "type": "tFileInputDelimited",
        "file": step.path("REMOTE_FILENAME").or_else(|| step.path("FILENAME")),
        "schema": step.schema_named(&format!("{}_file", step.node.name), &texts, |_, _| ()),
        "header": false,
        "skip": (skip > 0).then_some(skip),
        "separator": separator(step),
        "null": [nothing],
        "keep_controls": true,
    });
    step.set("input", step.add_before("file", reader));
    load(step, step.node.columns());
    warn(step);
}
