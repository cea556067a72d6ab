//! tXMLMap, as a tMap with a tExtractXMLField ahead of it for each document that it reads, and a
//! tWriteXMLField after it for each that it builds.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{
    output::{fixed, relative},
    text,
    tree::{Paths, declaration},
};
use crate::{
    components::map as flat,
    document::Table,
    java,
    project::{Attributes, Column, Element, Link, Role},
    translate::Step,
};

/// An element or an attribute of a document's tree.
struct Place<'a> {
    path: String,
    node: &'a Element,
}

/// All the places in a document, in order.
fn places(document: &Element) -> Vec<Place<'_>> {
    fn add<'a>(parent: &'a Element, above: &str, paths: &mut Paths, places: &mut Vec<Place<'a>>) {
        for node in parent.all("children") {
            let path = match node.get("nodeType") {
                "ATTRIBUT" => format!("{above}/@{}", node.get("name")),
                "NAME_SPACE" => declaration(above, node.get("name").trim_start_matches("(default)")),
                _ => paths.next(above, node.get("name")),
            };
            places.push(Place { path: path.clone(), node });
            add(node, &path, paths, places);
        }
    }
    let mut places = Vec::new();
    add(document, "", &mut Paths::default(), &mut places);
    places
}

/// A tree under the names that a tMap has for a table and its entries.
fn as_table(tree: &Element, name: &str) -> Element {
    let mut table = tree.clone();
    table.name = name.into();
    let entries = table.children.iter_mut().filter(|child| child.name == "nodes");
    entries.for_each(|entry| entry.name = "mapperTableEntries".into());
    table
}

fn documents(table: &Element) -> impl Iterator<Item = &Element> {
    table.children.iter().filter(|node| node.child("children").is_some())
}

/// The path of a document's one loop.
fn loop_of(step: &Step, places: &[Place]) -> String {
    let loops: Vec<_> =
        places.iter().filter(|place| place.node.is("loop")).map(|place| &*place.path).collect();
    if loops.len() > 1 {
        step.block("a document with several loops", &loops.join("\n"));
    }
    loops.first().copied().or(places.first().map(|root| &*root.path)).unwrap_or("/").into()
}

/// A name for the column that holds what is at `path`.
fn column_for(path: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let last = path.rsplit(['/', ':', '@']).next().unwrap_or_default();
    let name = format!("xml_{}", last.replace(|letter: char| !letter.is_alphanumeric(), "_"));
    (1..)
        .map(|number| if number == 1 { name.clone() } else { format!("{name}_{number}") })
        .find(|name| !is_taken(name))
        .unwrap_or(name)
}

/// `path` as an XPath from the node at `each`.
fn from_loop(path: &str, each: &str) -> String {
    let (own, each): (Vec<_>, Vec<_>) = (path.split('/').collect(), each.split('/').collect());
    let shared = own.iter().zip(&each).take_while(|(own, each)| own == each).count();
    let steps: Vec<_> =
        std::iter::repeat_n("..", each.len() - shared).chain(own[shared..].iter().copied()).collect();
    if steps.is_empty() { ".".into() } else { steps.join("/") }
}

pub fn map(step: &Step) {
    let data = &step.node.data;
    // What Talend's Java calls a place in a document, and the column that it is now.
    let mut columns = IndexMap::new();
    let tables = data.all("inputTrees").map(|tree| input(step, tree, &mut columns)).collect::<Vec<_>>();
    let respell = |java: &str| {
        columns.iter().fold(java.to_owned(), |java: String, (place, column): (&String, &String)| {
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
        outputs.insert(link.name.clone(), output(step, link, table));
    }
    step.set("outputs", outputs);
    if !step.flag_or("DIE_ON_ERROR", true) {
        text::bad_rows(step, false);
    }
    step.ignore(&["MAP", "KEEP_ORDER_FOR_DOCUMENT"]);
}

/// Has an input's documents read, and gives its table as a tMap would have it.
fn input(step: &Step, tree: &Element, columns: &mut IndexMap<String, String>) -> Element {
    let mut table = as_table(tree, "inputTables");
    let links = step.inputs(Role::Rows).into_iter().chain(step.inputs(Role::Lookup));
    let Some(link) = links.into_iter().find(|link| link.name == tree.get("name")) else { return table };
    for document in documents(tree) {
        let (places, field) = (places(document), document.get("name"));
        let (each, mut schema, mut namespaces) = (loop_of(step, &places), Table::new(), Table::new());
        for Place { path, node } in &places {
            let (called, key) = (format!("[{}.{field}:{path}]", link.name), node.get("expression"));
            if let Some((_, prefix)) = path.split_once("/@xmlns:") {
                namespaces.insert(prefix.into(), json!(node.get("defaultValue")));
            } else if step.node.data.mentions(&called) || !java::is_blank(key) {
                let name =
                    column_for(path, |name| columns.values().any(|own| own.ends_with(&format!(".{name}"))));
                let column =
                    Column { pattern: node.get("pattern").into(), ..Column::new(&name, node.get("type")) };
                let pattern = column.date_pattern().map(|java| step.text_of(java));
                let source = from_loop(path, &each);
                schema.insert(
                    name.clone(),
                    json!({ "type": column.rowmill_type(), "pattern": pattern, "source": source }),
                );
                table.children.push(
                    Element::new("mapperTableEntries")
                        .with_attribute("name", &name)
                        .with_attribute("expression", key),
                );
                columns.insert(called, format!("{}.{name}", link.name));
            }
        }
        if schema.is_empty() {
            continue;
        }
        let mut settings = json!({ "field": field, "keep_field": true, "loop": each, "schema": schema, "namespaces": namespaces });
        if link.role == Role::Rows {
            step.prepare(field, "tExtractXMLField", settings);
        } else {
            (settings["type"], settings["input"]) = (json!("tExtractXMLField"), json!(step.port(link)));
            step.route(link, &step.add_before(&link.name, settings));
        }
    }
    table
}

fn output(step: &Step, link: &Link, tree: &Element) -> Value {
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
    let (each, mut contents, mut key) = (loop_of(step, &places), Table::new(), Vec::new());
    for Place { path, node } in &places {
        let java = node.get("expression");
        let content = if !java::is_blank(java) {
            let name = column_for(path, |name| columns.contains_key(name));
            let pattern = Column { pattern: node.get("pattern").into(), ..Column::new("", node.get("type")) };
            let pattern = pattern.date_pattern().map(|java| step.text_of(java));
            columns.insert(name.clone(), json!(step.expression_of(java)));
            key.extend(node.is("aggregate").then(|| name.clone()));
            pattern.map_or(json!(name), |pattern| json!({ "value": name, "pattern": pattern }))
        } else if node.child("children").is_none()
            && (!path.contains('@') || !node.get("defaultValue").is_empty())
        {
            fixed(node.get("defaultValue"))
        } else {
            continue;
        };
        contents.insert(relative(path, &each), content);
    }
    (output["schema"], output["pass"], output["columns"]) = (Value::Null, Value::Null, columns.into());

    let groups = places.iter().filter(|place| place.node.is("group")).map(|place| &place.path);
    let settings = json!({
        "field": field,
        "all_in_one": (key.is_empty() && tree.is("allInOne")).then_some(true),
        "group_by": key,
        "declaration": "UTF-8",
        "loop": each,
        "groups": groups.collect::<Vec<_>>(),
        "tree": contents,
        "nulls": (tree.get("enableEmptyElement") != "false").then_some("empty"),
    });
    step.extend(link, "tWriteXMLField", settings);
    // The nameless column stands for those of the document, which then have to be left out.
    let given = flat_columns.cloned().map(|column| Column { pattern: String::new(), ..column });
    step.gives(link, given.chain([Column::new("", "String"), Column::new(field, "String")]).collect());
    output
}
