//! Components that make rows, keep them, or send them on as they are.

use serde_json::{Value, json};

use super::{cut, text};
use crate::{
    document::Table,
    java,
    project::{Column, Link, Role, Row},
    translate::{Step, Topic},
};

/// What a blank expression stands for.
fn unset(column: &Column) -> Option<&str> {
    Some(&*column.default).filter(|java| !java::is_blank(java)).or(column.zero())
}

/// Sets `schema` and `columns` from a table that has a row for each column.
pub fn computed_columns(step: &Step, rows: &[Row], cell: &str, translate: impl Fn(&Column, &str) -> String) {
    let columns = step.node.columns();
    let computed = columns.iter().enumerate().map(|(position, column)| {
        let row = rows.iter().find(|row| row.get("SCHEMA_COLUMN") == column.name).or(rows.get(position));
        let java = row.map(|row| row.get(cell)).filter(|java| !java::is_blank(java)).or(unset(column));
        (column.name.clone(), json!(java.map_or("null".into(), |java| translate(column, java))))
    });
    step.set("schema", step.schema(columns));
    step.set("columns", computed.collect::<Table>());
    ["schema", "columns"].into_iter().for_each(|key| step.set_empty(key));
}

pub fn fixed_flow(step: &Step) {
    let columns = step.node.columns();
    step.ignore(&[
        "USE_SINGLEMODE",
        "USE_INTABLE",
        "VALUES",
        "INTABLE",
        "INLINECONTENT",
        "ROWSEPARATOR",
        "FIELDSEPARATOR",
    ]);
    let count = step.number("NB_ROWS").unwrap_or(json!(1));
    if step.flag("USE_INLINECONTENT") {
        inline_content(step);
    } else if step.flag("USE_INTABLE") {
        let value = |row: &Row, column: &Column| {
            let java = Some(row.get(&column.name)).filter(|java| !java::is_blank(java)).or(unset(column));
            step.value_of(java.unwrap_or("null"))
        };
        let rows = step.rows("INTABLE").iter().map(|row| columns.iter().map(|own| value(row, own)).collect());
        step.set("schema", step.schema(columns));
        step.set("rows", rows.collect::<Vec<Vec<Value>>>());
    } else {
        // These are computed afresh for each row.
        step.becomes("tRowGenerator");
        step.set("rows", count);
        return computed_columns(step, step.rows("VALUES"), "VALUE", |_, java| step.expression_of(java));
    }
    step.set_unless("repeat", count, 1);
}

fn inline_content(step: &Step) {
    let columns = step.node.columns();
    step.set("schema", cut::pieces_schema(step, columns));
    let content = step.node.parameters.get("INLINECONTENT").map_or("", |own| &own.value);
    step.set("content", java::template(&[java::Piece::Text(content.into())]));
    step.set("separator", step.text("FIELDSEPARATOR"));
    step.set_unless("row_separator", step.text("ROWSEPARATOR"), "\n");
    step.set("quote", "");
    step.set("check_fields", false);
    if columns.iter().any(|column| column.kind == "String") {
        step.set("null", [""]);
    }
    text::lenient_values(step, false, columns);
}

pub fn row_generator(step: &Step) {
    step.set_unless("rows", step.number("NB_ROWS"), 100);
    computed_columns(step, step.rows("VALUES"), "ARRAY", |column, java| match java::list(java, ",").len() {
        0 | 1 => step.expression_of(java),
        // One of a list is drawn for each row.
        count => format!(
            "new {}[] {{ {} }}[Numeric.random(0, {})]",
            column.java_type(),
            step.expression_of(java),
            count - 1
        ),
    });
}

pub fn split_row(step: &Step) {
    let columns = step.node.columns();
    let made = |row: &Row| {
        let computed = columns.iter().filter_map(|column| {
            let java = Some(row.get(&column.name)).filter(|java| !java::is_blank(java)).or(unset(column))?;
            Some((column.name.clone(), json!(step.expression_of(java))))
        });
        computed.collect::<Table>()
    };
    step.set("schema", step.schema(columns));
    step.set("rows", step.rows("COL_MAPPING").iter().map(made).collect::<Vec<_>>());
}

/// Has each output take the `given` columns by their places, whatever their names.
fn by_position(step: &Step, given: &[Column]) {
    for link in step.outputs() {
        let pairs = || link.columns.iter().zip(given);
        if pairs().all(|(wanted, own)| wanted.name == own.name) {
            step.gives(link, given.to_vec());
            continue;
        }
        let columns =
            pairs().map(|(wanted, own)| (wanted.name.clone(), json!(format!("input_row.{}", own.name))));
        let main = json!({ "schema": step.schema(&link.columns), "columns": columns.collect::<Table>() });
        step.extend(link, "tMap", json!({ "outputs": { "main": main } }));
    }
}

pub fn replicate(step: &Step) {
    by_position(step, step.input_columns());
}

pub fn buffer_output(step: &Step) {
    // It says how bytes travel to the parent job, which gets the same bytes either way.
    step.ignore(&["USE_BASE64"]);
    text::spell_columns(step);
    step.is_bypassed();
}

pub fn dummy_row(step: &Step) {
    step.becomes("tReplicate");
    step.passes_rows();
}

/// Any of the four components around a partitioned flow.
pub fn partition(step: &Step) {
    dummy_row(step);
    step.notice(Topic::Differs, "a partitioned flow runs as one partition");
    step.ignore(&["NUM_PARTITIONS", "QUEUE_SIZE", "HASH_PARTITION", "HASH_KEYS"]);
    step.ignore(&["DEPART_COMPONENT", "IS_SORTING"]);
}

pub fn unite(step: &Step) {
    let (inputs, columns) = (step.inputs(Role::Rows), step.node.columns());
    let port = |link: &&Link| {
        let is_alike = |(one, other): (&Column, &Column)| one.rowmill_type() == other.rowmill_type();
        if link.columns.len() == columns.len() && link.columns.iter().zip(columns).all(is_alike) {
            return step.port(link);
        }
        let pairs = columns.iter().zip(&link.columns);
        let taken: Table =
            pairs.map(|(own, from)| (own.name.clone(), json!(format!("input_row.{}", from.name)))).collect();
        let main = json!({ "schema": step.schema(columns), "columns": taken });
        step.add_before(
            &link.name,
            json!({ "type": "tMap", "input": step.port(link), "outputs": { "main": main } }),
        )
    };
    step.set("input", inputs.iter().map(port).collect::<Vec<_>>());
    step.set("by", "position");
    let first = step.input_columns();
    let is_kept = first.len() == columns.len()
        && first.iter().zip(columns).all(|(one, other)| one.rowmill_type() == other.rowmill_type());
    by_position(step, if is_kept { first } else { columns });
}

pub fn hash_output(step: &Step) {
    let owner = step.word("LIST");
    let is_linked = step.flag("LINK_WITH");
    step.set("link_with", is_linked.then_some(owner));
    step.set_unless("append", step.flag_or("APPEND", true) || is_linked, true);
    let key: Vec<_> = text::written_columns(step).iter().filter(|own| own.key).map(|own| &own.name).collect();
    if step.word("KEYS_MANAGEMENT") == "KEEP_FIRST" && !key.is_empty() {
        step.prepare("first", "tUniqRow", json!({ "key": key }));
    }
    step.ignore(&[
        "DATA_WRITE_MODEL",
        "BASE_FILE_PATH",
        "MEMORY_HEAP_MAX_SIZE",
        "HASH_KEY_FROM_INPUT_CONNECTOR",
    ]);
    step.is_bypassed();
}

pub fn hash_input(step: &Step) {
    if !step.switch("LINK_WITH", &["BASE_FILE_PATH"]) {
        return step.block_whole("tHashInput: rows that were kept in a file");
    }
    step.ignore(&["BASE_FILE_PATH"]);
    step.set("from", step.word("LIST"));
    step.set("schema", step.schema(step.node.columns()));
    step.set_unless("clear", step.flag("RELEASE_CACHE"), false);
    step.set("missing", step.flag("MAY_BE_EMPTY").then_some("skip"));
}

pub fn buffer_input(step: &Step) {
    step.set("schema", step.schema(step.node.columns()));
    step.set("by_position", true);
    step.block_if_on("ADVANCED_SEPARATOR", &["THOUSANDS_SEPARATOR", "DECIMAL_SEPARATOR"]);
    step.ignore(&["ENCODING"]);
}
