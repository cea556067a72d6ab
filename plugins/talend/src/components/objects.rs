//! What components do with a column that holds objects, once `expand::objects` has seen to their Java.

use serde_json::json;

use super::{Trait, has_trait};
use crate::{
    java,
    project::{Column, Link, Node, Role, Row},
    translate::{Step, Topic},
};

/// The parameter that holds an expression which changes the object in a column.
pub const CHANGED_OBJECT: &str = "CHANGED_OBJECT";

/// Whether Java gives the columns of a component's outputs their values.
pub fn is_computed(node: &Node) -> bool {
    has_trait(&node.kind, Trait::Computes) && !node.is_on("USE_INLINECONTENT")
}

/// Gives a component the text of each object that it would print, cut or compare.
pub fn spell_input(step: &Step) {
    if let Some(java) = step.java(CHANGED_OBJECT) {
        step.block("an expression that changes the object in a column", java);
    }
    let others = step.inputs(Role::Rows).into_iter().skip(1).chain(step.inputs(Role::Lookup));
    let unspelled = others.flat_map(|link| &link.columns).find(|column| column.is_encoded());
    if let Some(column) = unspelled.filter(|_| !keeps_objects(step)) {
        step.block("objects in a column of its second input", &column.name);
    }
    let statements: Vec<_> = spelled(step).map(|column| spelling(step, column)).collect();
    if !statements.is_empty() {
        step.prepare("text", "tJavaRow", json!({ "code": statements.join("\n") }));
    }
}

/// Has each encoded column of a component's outputs hold objects.
pub fn restore_outputs(step: &Step) {
    let encoded = |link: &'_ Link| {
        link.columns.iter().filter(|column| column.is_encoded()).cloned().collect::<Vec<_>>()
    };
    for (link, columns) in
        step.outputs().map(|link| (link, encoded(link))).filter(|(_, columns)| !columns.is_empty())
    {
        step.notice(Topic::Differs, "a column holds a copy of its list or object");
        let is_lost = |column: &&Column| spelled(step).any(|given| given.name == column.name);
        match columns.iter().find(is_lost) {
            Some(_) if link.connector == "REJECT" => {}
            Some(_) if has_trait(&step.node.kind, Trait::PassesRows) && !keeps_objects(step) => {
                step.is_bypassed()
            }
            Some(column) => step.block("passing on an object whose text it uses", &column.name),
            None => parse_lists(step, link, &columns),
        }
    }
}

fn keeps_objects(step: &Step) -> bool {
    [Trait::KeepsObjects, Trait::Computes].iter().any(|wanted| has_trait(&step.node.kind, *wanted))
}

/// The encoded columns of its input that a component takes as text.
fn spelled<'a>(step: &Step<'a>) -> impl Iterator<Item = &'a Column> {
    let (node, keeps_objects) = (step.node, keeps_objects(step));
    let is_named = move |name: &str| {
        let cells = ["CRITERIA", "CONDITIONS", "SUBSTITUTIONS"]
            .into_iter()
            .filter_map(|table| node.parameters.get(table));
        let is_null_test = |row: &&Row| row.get("RVALUE") == "null" && row.get("FUNCTION").is_empty();
        let rows = cells.flat_map(|table| &table.rows).filter(|row| !is_null_test(row));
        let mut cells = rows.flat_map(|row| row.0.values());
        cells.any(|cell| cell == name) || node.parameters.values().any(|parameter| parameter.value == name)
    };
    step.input_columns()
        .iter()
        .filter(move |column| column.is_encoded() && (!keeps_objects || is_named(&column.name)))
}

fn spelling(step: &Step, column: &Column) -> String {
    let value = format!("ObjectText.decode(input_row.{})", column.name);
    let text = match super::database::vendor::split(&step.node.kind) {
        Some(_) => format!(
            "{value} instanceof Date ? TalendDate.formatDate(\"yyyy-MM-dd HH:mm:ss.SSS\", (Date) {value}) : {value}?.toString()"
        ),
        None if step.node.kind == "tBufferOutput" && column.kind == Column::LIST_TEXT => {
            format!("ParserUtils.parseTo_String((List) {value}, \",\")")
        }
        None => format!("{value}?.toString()"),
    };
    format!("output_row.{} = {text};", column.name)
}

/// Makes lists of the text that a reader has found for its List columns.
fn parse_lists(step: &Step, link: &Link, columns: &[Column]) {
    let is_passed = |column: &&Column| step.input().is_some_and(|input| input.column(&column.name).is_some());
    let is_reader = matches!(&*step.node.kind, "tFixedFlowInput" | "tBufferInput" | "tRunJob")
        || step.node.kind.starts_with("tExtract")
        || has_trait(&step.node.kind, Trait::GivesRows) && step.node.kind != "tHashInput";
    let lists = columns.iter().filter(|column| column.kind == Column::LIST_TEXT && !is_passed(column));
    // The reader of an array has made its list already.
    let is_array = |column: &Column| {
        step.current("as_list").as_array().is_some_and(|names| names.contains(&json!(column.name)))
            && !step.current("as_xml").as_array().is_some_and(|names| names.contains(&json!(column.name)))
    };
    let lists: Vec<_> =
        lists.filter(|column| is_reader && !is_computed(step.node) && !is_array(column)).collect();
    let separator = match &*step.node.kind {
        _ if lists.is_empty() => return,
        kind if super::database::vendor::split(kind).is_some() => {
            return step.block("a List column", &lists[0].name);
        }
        "tFileInputDelimited" => step.expression("FIELDSEPARATOR").unwrap_or(java::quote(";")),
        "tBufferInput" | "tRunJob" => java::quote(","),
        _ => "null".into(),
    };
    let parse = |column: &&Column| {
        let name = &column.name;
        let list = format!("ParserUtils.parseTo_List(input_row.{name}, {separator})");
        format!("output_row.{name} = \"\".equals(input_row.{name}) ? null : ObjectText.encode({list});")
    };
    step.extend(link, "tJavaRow", json!({ "code": lists.iter().map(parse).collect::<Vec<_>>().join("\n") }));
}
