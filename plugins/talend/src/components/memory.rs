//! Components that keep values for later Java: tMemorizeRows and tSetEnv.

use super::{code::for_each_row, variables::Variables};
use crate::{
    java,
    project::{Column, Job, Node},
    translate::Step,
};

/// Properties that Java's own classes read, so that setting one does more than to keep a value.
const MACHINE_PROPERTIES: [&str; 11] = [
    "javax.",
    "jdk.",
    "sun.",
    "aws.",
    "http.proxy",
    "https.proxy",
    "ftp.proxy",
    "socksProxy",
    "user.timezone",
    "user.language",
    "line.separator",
];

/// The key in `globalMap` of the array that holds a column's latest values, the newest first.
fn key(node: &Node, column: &Column) -> String {
    java::quote(&format!("{}.{}", node.name, column.name))
}

fn array(node: &Node, column: &Column) -> String {
    format!("(({}[]) globalMap.get({}))", column.java_type(), key(node, column))
}

fn input_columns<'a>(job: &'a Job, node: &Node) -> &'a [Column] {
    let input = job.links_to(&node.name).find(|link| link.has_rows() && node.kind == "tMemorizeRows");
    input.map_or(&[], |link| &link.columns)
}

pub fn variables(job: &Job, node: &Node) -> Variables {
    let columns = input_columns(job, node);
    let arrays =
        columns.iter().map(|column| (column.name.clone(), format!("globalMap.get({})", key(node, column))));
    let count = columns
        .first()
        .map(|_| ("NB_LINE_ROWS".into(), format!("Integer.valueOf({})", node.value("ROW_COUNT"))));
    arrays.chain(count).collect()
}

/// Talend's code has each array as a local too.
pub fn locals(job: &Job, node: &Node) -> Variables {
    let local = |column: &Column| (format!("{}_{}", column.name, node.name), array(node, column));
    input_columns(job, node).iter().map(local).collect()
}

pub fn memorize_rows(step: &Step) {
    let node = step.node;
    let columns = step.input_columns();
    let count = step.word("ROW_COUNT");
    let create = |column: &Column| {
        format!("globalMap.put({}, new {}[{count}]);\n", key(node, column), column.java_type())
    };
    // Putting the array back has each later component see it as it is for its own row.
    let shift = |column: &Column| {
        let Column { name, .. } = column;
        format!(
            "{kind}[] {name}_kept = {array};\n\
             for (int i = {name}_kept.length - 1; i > 0; i--) {name}_kept[i] = {name}_kept[i - 1];\n\
             {name}_kept[0] = input_row.{name};\n\
             globalMap.put({key}, {name}_kept);\n",
            kind = column.java_type(),
            array = array(node, column),
            key = key(node, column),
        )
    };
    let kept = columns.iter().zip(step.rows("SPECIFY_COLS")).filter(|(_, row)| row.is_on("MEMORIZE_IT"));
    step.becomes("tJavaFlex");
    step.set("start", step.code_of(&columns.iter().map(create).collect::<String>()));
    step.set("main", step.code_of(&kept.map(|(column, _)| shift(column)).collect::<String>()));
    step.passes_rows();
}

/// For all its name, it sets Java's system properties, and no program sees those.
pub fn set_env(step: &Step) {
    let mut code = String::new();
    for row in step.rows("PARAMS") {
        let name = java::without_comments(row.get("NAME"));
        let value = java::operand(&java::without_comments(row.get("VALUE")));
        let known = java::constant(&name).unwrap_or_default();
        if MACHINE_PROPERTIES.iter().any(|start| known.starts_with(start)) {
            step.block("a property that changes how Java itself works", &known);
            continue;
        }
        let old = format!("System.getProperty({name})");
        let start = format!("({old} == null ? \"\" : {old} + System.getProperty(\"path.separator\")) + ");
        code += &format!(
            "System.setProperty({name}, {}{value});\n",
            if row.is_on("APPEND") { &start } else { "" }
        );
    }
    for_each_row(step, &code);
}
