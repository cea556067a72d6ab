//! Text files with several kinds of record.

use serde_json::{Value, json};

use super::{cut, delimited, text};
use crate::{
    document::Table,
    java,
    project::{Column, Link, Role, Row},
    translate::{Property, Step, Topic},
};

pub fn input(step: &Step) {
    step.set("file", step.path("FILENAME"));
    text::encoding(step);
    step.set("keep_controls", true);
    if delimited::dialect(step, None) {
        step.set_lossy("check_quotes", false, text::UNCHECKED_QUOTES);
    }
    step.set_unless("indicator", step.number("COLUMNINDEX"), 0);
    step.set_unless("trim", step.flag_or("TRIMALL", true), false);
    step.set_lossy("check_fields", false, text::UNCHECKED_FIELDS);
    text::number_separators(step);
    let columns: Vec<Column> = step.node.schemas.iter().flat_map(|own| own.columns.clone()).collect();
    text::lenient_values(step, step.flag("CHECK_DATE"), &columns);
    text::bad_rows(step, step.flag("DIE_ON_ERROR"));
    text::lenient_end(step);
    let records = step.rows("SCHEMAS").iter().map(|row| (row.get("SCHEMA").into(), record(step, row)));
    step.set("records", records.collect::<Table>());
    step.ignore(&["MULTI_SEPARATORS", "MULTI_KEYVALUES", "SCHEMAS.FIELDDELIMITED"]);
}

fn cell(row: &Row, name: &str) -> String {
    java::constant(row.get(name)).unwrap_or(row.get(name).into())
}

/// The columns of a record, of which only the one that its children carry is a key.
fn columns(step: &Step, record: &Row) -> Vec<Column> {
    let schema = step.node.schemas.iter().find(|own| own.label == record.get("SCHEMA"));
    let key = cell(record, "KEY_COLUMN_INDEX").parse().ok();
    let columns = schema.iter().flat_map(|own| &own.columns).enumerate();
    columns.map(|(position, column)| Column { key: Some(position) == key, ..column.clone() }).collect()
}

fn record(step: &Step, row: &Row) -> Value {
    let (name, mut own) = (row.get("SCHEMA"), columns(step, row));
    let parent =
        step.rows("SCHEMAS").iter().find(|other| cell(other, "RECORD") == cell(row, "PARENT_RECORD"));
    let links = || step.outputs().filter(|link| link.schema == name);
    links().for_each(|link| step.route(link, &format!("{}.{name}", step.node.name)));
    // A child's last column is not in the file, but holds its parent's key.
    if let Some((parent, last)) = parent.and_then(|parent| Some((parent, own.pop()?))) {
        let Some(key) = columns(step, parent).into_iter().find(|column| column.key) else {
            step.block("a parent whose key is its running number", parent.get("SCHEMA"));
            return Value::Null;
        };
        step.notice(
            Topic::Differs,
            "a parent record whose key repeats, or a child with no parent, is a bad row",
        );
        let is_taken = own.iter().any(|column| column.name == key.name);
        let added = if is_taken { format!("{}_{}", parent.get("SCHEMA"), key.name) } else { key.name };
        let schema = json!({ &last.name: { "type": last.rowmill_type(), "source": added } });
        for link in links() {
            step.extend(link, "tConvertType", json!({ "schema": schema }));
            step.gives(link, [&link.columns[..], &[Column::new(&added, "String")]].concat());
        }
    }
    json!({
        "code": cell(row, "RECORD"),
        "schema": cut::pieces_schema(step, &own),
        "parent": parent.map(|parent| parent.get("SCHEMA")),
        "cardinality": Some(cell(row, "CARDINALITY").replace(',', "..")).filter(|own| !own.is_empty()),
        "separator": step.flag("USE_MULTISEPARATORS").then(|| cell(row, "FIELDDELIMITED")),
    })
}

pub fn positional_input(step: &Step) {
    step.set("file", step.path("FILE_NAME"));
    text::reading_encoding(step);
    step.set_unless("row_separator", step.text("ROWSEPARATOR"), "\n");
    text::line_range(step);
    if step.current("limit") == 0 {
        step.set("limit", ());
    }
    let span = java::constant(step.word("HEADER_RECORD_POSITION")).and_then(|span| {
        let (start, end) = span.split_once('-')?;
        let (start, end): (u32, u32) = (start.parse().ok()?, end.parse().ok()?);
        Some((start, end.checked_sub(start)?))
    });
    span.is_none().then(|| step.block_setting("HEADER_RECORD_POSITION"));
    step.set("indicator", span.map(|(start, _)| start));
    step.set("indicator_length", span.map(|(_, length)| length));

    // To Talend, a record that no link takes is of an unknown kind.
    let links: Vec<_> = step.outputs().filter(|link| link.connector != "REJECT").collect();
    let record = |link: &&Link| {
        let row = step.rows("SCHEMAS").iter().find(|row| cell(row, "SCHEMA") == link.name)?;
        step.route(link, &format!("{}.{}", step.node.name, link.name));
        Some((link.name.clone(), positional_record(step, link, row)))
    };
    step.set("records", links.iter().filter_map(record).collect::<Table>());
    let columns: Vec<Column> = links.iter().flat_map(|link| link.columns.clone()).collect();
    step.set("padding", "");
    if step.flag_or("TRIMALL", true) {
        step.set("trim", true);
    } else if columns.iter().any(|column| column.kind != "String") {
        // Talend would still trim those, and Rowmill can't choose columns for each kind of record.
        step.block("values other than strings, with no trimming", "TRIMALL = false");
    }
    step.set_lossy("check_fields", false, text::UNCHECKED_FIELDS);
    text::number_separators(step);
    text::lenient_values(step, step.flag("CHECK_DATE"), &columns);
    let dies = step.flag("DIE_ON_ERROR");
    (dies != step.flag("DIE_ON_UNKNOWN_HEADER")).then(|| step.block_setting("DIE_ON_UNKNOWN_HEADER"));
    step.has_reject().then(|| step.block("its rejects", ""));
    text::bad_rows(step, dies);
    // Talend's code for this component reads no default.
    for column in step.node.columns() {
        [Property::Default, Property::Pattern]
            .into_iter()
            .for_each(|property| step.honours(column, property));
    }
    step.ignore(&["PROCESS_LONG_ROW", "SCHEMAS.KEY_COLUMN", "SCHEMAS.PARENT_KEY_COLUMN"]);
}

fn positional_record(step: &Step, link: &Link, row: &Row) -> Value {
    (!cell(row, "PARENT_ROW").is_empty()).then(|| step.block("a record with a parent", &link.name));
    row.is_on("CHECK_ROW_SIZE").then(|| step.block("a check of a record's size", &link.name));
    let widths = cell(row, "PATTERN");
    let schema = step.schema_named(&link.name, &link.columns, |column, table| {
        table.shift_remove("key");
        let width = link.columns.iter().zip(widths.split(',')).find(|(other, _)| other.name == column.name);
        let width = width.map(|(_, width)| width.trim()).filter(|width| *width != "*");
        table.extend(width.map(|width| ("length".into(), step.value_of(width))));
    });
    json!({ "code": step.text_of(row.get("HEADER")), "schema": schema })
}

pub fn output(step: &Step) {
    let (rows, inputs) = (step.rows("SCHEMAS"), step.inputs(Role::Rows));
    let link_of = |row: &Row| inputs.iter().copied().find(|link| link.name == cell(row, "SCHEMA"));
    let kinds: Vec<(&Row, &Link)> = rows.iter().filter_map(|row| Some((row, link_of(row)?))).collect();
    let children_of = |parent: &str| {
        kinds.iter().copied().filter(|(row, _)| cell(row, "PARENT_ROW") == parent).collect::<Vec<_>>()
    };
    let [(root_row, root)] = children_of("")[..] else {
        return step.block_whole("tFileOutputMSDelimited: other than one kind of record with no parent");
    };
    text::output_file(step);
    delimited::output_dialect(step);
    let has_own_separators = step.flag("USEMULTISEPARATOR");
    let separator = |row: &Row| has_own_separators.then(|| step.text_of(row.get("FIELD_SEPARATOR")));
    separator(root_row).inspect(|separator| step.set("separator", separator));
    let schema = |link: &Link| step.schema_named(&link.name, &link.columns, text::for_writing);
    step.set("input", rounded_port(step, root));
    step.set("schema", schema(root));

    // Each kind follows its parent, and siblings keep the order of the table.
    let mut records = Table::new();
    let mut waiting = children_of(&root.name);
    waiting.reverse();
    while let Some((row, link)) = waiting.pop() {
        let record = json!({
            "input": rounded_port(step, link),
            "schema": schema(link),
            "separator": separator(row),
            "parent": Some(cell(row, "PARENT_ROW")).filter(|parent| *parent != root.name),
            "on": { cell(row, "KEY_COLUMN"): cell(row, "PARENT_KEY_COLUMN") },
        });
        if records.insert(link.name.clone(), record).is_none() {
            waiting.extend(children_of(&link.name).into_iter().rev());
        }
    }
    if records.len() + 1 != inputs.len() {
        step.block("an input that has no place in the file", "");
    }
    step.set("records", records);
    step.set_empty("records");
    for column in step.node.columns() {
        [Property::Precision, Property::Pattern]
            .into_iter()
            .for_each(|property| step.honours(column, property));
    }
    step.ignore(&["BASED_ON_INPUT_SCHEMAS"]);
    step.ignore(&["SCHEMAS.FIELD_SEPARATOR", "SCHEMAS.KEY_COLUMN", "SCHEMAS.PARENT_KEY_COLUMN"]);
}

/// The port with a link's rows, their decimals rounded as Talend writes them.
fn rounded_port(step: &Step, link: &Link) -> String {
    let rounded = text::rounded_decimals(&link.columns);
    if rounded.is_empty() {
        return step.port(link);
    }
    let mut settings = text::computing(rounded.into());
    (settings["type"], settings["input"]) = (json!("tMap"), json!(step.port(link)));
    step.add_before(&link.name, settings)
}
