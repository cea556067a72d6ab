//! tXMLMap, as a tMap with a tExtractXMLField ahead of it for each document that it reads, and a
//! tWriteXMLField after it for each that it builds.

mod passes;
mod places;
mod read;

use indexmap::IndexMap;
use places::{Place, as_written, documents, loops, places};
use read::Reading;
use serde_json::{Value, json};

use super::{
    output::{fixed, relative},
    text,
};
use crate::{
    components::map as flat,
    document::Table,
    java,
    project::{Attributes, Column, Element, Link},
    translate::Step,
};

/// A tree under the names that a tMap has for a table and its entries.
fn as_table(tree: &Element, name: &str) -> Element {
    let mut table = tree.clone();
    table.name = name.into();
    let entries = table.children.iter_mut().filter(|child| child.name == "nodes");
    entries.for_each(|entry| entry.name = "mapperTableEntries".into());
    table
}

pub fn map(step: &Step) {
    let data = &step.node.data;
    let mut reading = Reading::default();
    let tables = data.all("inputTrees").map(|tree| reading.input(step, tree)).collect::<Vec<_>>();
    let respell = |java: &str| {
        reading.columns.iter().fold(java.to_owned(), |java: String, (place, column): (&String, &String)| {
            java.replace(place, column)
        })
    };
    let variables = data.all("varTables").map(|table| as_table(table, "varTables"));
    let outputs = data.all("outputTrees").map(|tree| as_table(tree, "outputTables"));
    let mut flattened = Element::default();
    flattened.children.extend(tables.into_iter().chain(variables).chain(outputs));
    flattened.respell(&|_, value| respell(value));
    step.becomes("tMap");
    flat::inputs(step, &flattened);

    let mut outputs = Table::new();
    for link in step.outputs() {
        let Some(table) = flattened.all("outputTables").find(|own| own.get("name") == link.name) else {
            continue;
        };
        step.route(link, &format!("{}.{}", step.node.name, link.name));
        let passes = reading.passes.get(&link.name).map_or(&[][..], Vec::as_slice);
        outputs.insert(link.name.clone(), output(step, link, table, passes));
    }
    take_own_passes(step, &reading, &mut outputs);
    flat::set_outputs(step, outputs);
    if !step.flag_or("DIE_ON_ERROR", true) {
        text::bad_rows(step, false);
    }
    step.ignore(&["MAP", "KEEP_ORDER_FOR_DOCUMENT"]);
}

/// Has each output take only the rows of its own passes. An output for rejects can then no longer catch what the
/// others leave, so it tests their filters itself.
fn take_own_passes(step: &Step, reading: &Reading, outputs: &mut Table) {
    let filter_of = |output: &Value| output["filter"].as_str().map(java::operand);
    let ordinary = outputs.values().filter(|output| output["catch"].is_null());
    let refusals: Vec<_> = ordinary
        .map(|output| filter_of(output).map_or("false".into(), |filter| format!("!{filter}")))
        .collect();
    for (name, passes) in &reading.passes {
        let Some(output) = outputs.get_mut(name) else { continue };
        let numbers: Vec<_> = passes.iter().map(|(number, _)| *number).collect();
        let mut conditions = vec![passes::is_among(&numbers)];
        if output["catch"] == "both" {
            step.block("an output for both kinds of rejects, beside outputs with other loops", name);
        } else if output["catch"] == "filter" {
            output["catch"] = Value::Null;
            conditions.extend_from_slice(&refusals);
        }
        conditions.extend(filter_of(output));
        output["filter"] = json!(conditions.join(" && "));
    }
}

/// `passes` are the numbers of the output's passes, each with the loop that it writes.
fn output(step: &Step, link: &Link, tree: &Element, passes: &[(usize, Option<String>)]) -> Value {
    tree.is("errorReject").then(|| step.block("an output for errors", &link.name));
    let mut output = flat::output(step, link, tree);
    let Some(document) = documents(tree).next() else { return output };
    if documents(tree).count() > 1 {
        step.block("an output with several documents", &link.name);
    }

    // The document's values are further columns, each of its expression's own type.
    let (places, field) = (places(document), document.get("name"));
    let flat_columns = link.columns.iter().filter(|column| column.name != field);
    let java_of = |name: &str| {
        tree.children.iter().find(|node| node.get("name") == name).map_or("", |node| node.get("expression"))
    };
    let typed = |column: &Column| {
        let value = Some(java_of(&column.name))
            .filter(|java| !java::is_blank(java))
            .map(|java| step.expression_of(java));
        let value = value.as_deref().or(column.zero()).unwrap_or("null");
        (column.name.clone(), json!({ "value": value, "type": column.rowmill_type() }))
    };
    let mut columns: Table = flat_columns.clone().map(typed).collect();
    let all_loops = loops(&places);
    let each = all_loops.first().map_or("/", |place| &place.path);
    let condition =
        |(number, path): &(usize, Option<String>)| Some((path.clone()?, passes::is_among(&[*number])));
    let conditions: IndexMap<String, String> = passes.iter().filter_map(condition).collect();
    let mut contents = Table::new();
    let mut key = Vec::new();
    let keeps_empty = tree.get("enableEmptyElement") != "false";
    for place @ Place { path, node } in as_written(&places) {
        let java = node.get("expression");
        let content = if !java::is_blank(java) {
            let column = place.column(|name| columns.contains_key(name));
            let pattern = column.date_pattern().map(|java| step.text_of(java));
            let name = column.name;
            let mut value = step.expression_of(java);
            // Talend computes a loop's values only in its own pass, unless they tell documents apart.
            let own_loop = all_loops.iter().find(|each| place.is_within(each) && !node.is("aggregate"));
            if let Some(condition) = own_loop.and_then(|each| conditions.get(&each.path)) {
                value = format!("{condition} ? {} : null", java::operand(&java::without_comments(&value)));
            }
            columns.insert(name.clone(), json!(value));
            key.extend(node.is("aggregate").then(|| name.clone()));
            pattern.map_or(json!(name), |pattern| json!({ "value": name, "pattern": pattern }))
        } else if node.child("children").is_none()
            && (keeps_empty && !path.contains("@xmlns") || !node.get("defaultValue").is_empty())
        {
            fixed(node.get("defaultValue"))
        } else {
            continue;
        };
        contents.insert(relative(path, each), content);
    }
    if !conditions.is_empty() {
        columns.insert(passes::PASS.into(), json!(passes::PASS));
    }
    (output["schema"], output["pass"], output["columns"]) = (Value::Null, Value::Null, columns.into());

    let groups = places.iter().filter(|place| place.node.is("group")).map(|place| &place.path);
    let groups: Vec<_> = groups.collect();
    if !groups.is_empty() && !conditions.is_empty() {
        step.block("a document with both groups and several loops", &link.name);
    }
    let joins_rows = !key.is_empty() || tree.is("allInOne");
    let settings = json!({
        "field": field,
        "all_in_one": (key.is_empty() && tree.is("allInOne")).then_some(true),
        "group_by": key,
        "match_nulls": (!key.is_empty()).then_some(false),
        "columns_from": (joins_rows && flat_columns.clone().next().is_some()).then_some("last"),
        "first_row_only": (joins_rows && each.rfind('/') == Some(0)).then_some(true),
        "declaration": "UTF-8",
        "loop": each,
        "mix_loops": (!conditions.is_empty()).then_some(true),
        "loops": conditions,
        "groups": groups,
        "tree": contents,
        "nulls": if keeps_empty { "empty" } else { "prune" },
        "empty_attributes": keeps_empty.then_some(true),
    });
    step.extend(link, "tWriteXMLField", settings);
    // The nameless column stands for those of the document, which then have to be left out.
    let given = flat_columns.cloned().map(|column| Column { pattern: String::new(), ..column });
    step.gives(link, given.chain([Column::new("", "String"), Column::new(field, "String")]).collect());
    output
}
