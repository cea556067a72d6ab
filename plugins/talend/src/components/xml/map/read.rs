//! The documents that a tXMLMap reads.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{
    as_table,
    places::{Place, documents, loops, places, resolve},
};
use crate::{
    document::Table,
    java,
    project::{Attributes, Column, Element, Link, Role},
    translate::Step,
};

/// The column that says for which outputs' loops a row was read, where outputs have different loops.
const PASS: &str = "xml_pass";

/// What has become of the inputs' documents.
#[derive(Default)]
pub struct Reading {
    /// What Talend's Java calls a place in a document, and the column that it is now.
    pub columns: IndexMap<String, String>,
    /// The condition for each output that takes only the rows of its own loops.
    pub conditions: IndexMap<String, String>,
}

/// A document in a column, and the places in it that the map uses.
struct Document<'a> {
    field: &'a str,
    places: Vec<Place<'a>>,
    /// Positions among the places, each with its column.
    used: Vec<(usize, Column)>,
}

impl Reading {
    /// Has an input's documents read, and gives its table as a tMap would have it.
    pub fn input(&mut self, step: &Step, tree: &Element) -> Element {
        let mut table = as_table(tree, "inputTables");
        let mut links = step.inputs(Role::Rows).into_iter().chain(step.inputs(Role::Lookup));
        let Some(link) = links.find(|link| link.name == tree.get("name")) else { return table };
        for root in documents(tree) {
            let document = self.document(step, link, root, &mut table);
            let all_loops = loops(&document.places);
            if link.role == Role::Rows {
                self.read_main(step, link, &document);
            } else if all_loops.len() > 1 {
                step.block("a lookup's document with several loops", &link.name);
            } else if !document.used.is_empty() {
                step.route(link, &document.read(step, step.port(link), &all_loops, None));
            }
        }
        table
    }

    /// Gives a column to each place that is read or is a key. The keys join `table`.
    fn document<'a>(
        &mut self,
        step: &Step,
        link: &Link,
        root: &'a Element,
        table: &mut Element,
    ) -> Document<'a> {
        let mut document = Document { field: root.get("name"), places: places(root), used: Vec::new() };
        for (position, place) in document.places.iter().enumerate() {
            let called = format!("[{}.{}:{}]", link.name, document.field, place.path);
            let key = place.node.get("expression");
            if place.path.contains("/@xmlns") || !step.node.data.mentions(&called) && java::is_blank(key) {
                continue;
            }
            let is_added =
                |name: &str| self.columns.values().any(|added| added.ends_with(&format!(".{name}")));
            let column = place.column(|name| name == PASS || link.column(name).is_some() || is_added(name));
            let entry = Element::new("mapperTableEntries").with_attribute("name", &column.name);
            table.children.push(entry.with_attribute("expression", key));
            self.columns.insert(called, format!("{}.{}", link.name, column.name));
            document.used.push((position, column));
        }
        document
    }

    /// Talend goes through the main document once for each output, by the loops that the output has chosen.
    fn read_main(&mut self, step: &Step, link: &Link, document: &Document) {
        let is_linked = |tree: &&Element| step.outputs().any(|link| link.name == tree.get("name"));
        let outputs: Vec<_> = step.node.data.all("outputTrees").filter(is_linked).collect();
        let mut passes = IndexMap::<Vec<&str>, (Vec<&Place>, Vec<&str>)>::new();
        for tree in &outputs {
            let chosen = document.loops_of(step, tree);
            let paths = chosen.iter().map(|place| &*place.path).collect();
            passes.entry(paths).or_insert((chosen, Vec::new())).1.push(tree.get("name"));
        }
        if passes.len() == 1 {
            return step.set("input", document.read(step, step.main_port(), &passes[0].0, None));
        }
        let has_rejects = outputs.iter().any(|tree| tree.is("reject") || tree.is("rejectInnerJoin"));
        if passes.len() > 1 && (has_rejects || !step.inputs(Role::Lookup).is_empty()) {
            step.block("outputs with different loops, beside a lookup or an output for rejects", &link.name);
        }
        let mut ports = Vec::new();
        for ((chosen, names), pass) in passes.values().zip(1..) {
            ports.push(document.read(step, step.main_port(), chosen, Some(pass)));
            self.conditions.extend(names.iter().map(|&name| (name.into(), format!("{PASS} == {pass}"))));
        }
        if !ports.is_empty() {
            step.set("input", step.add_before("passes", json!({ "type": "tUnite", "input": ports })));
        }
    }
}

impl<'a> Document<'a> {
    /// The loops that give an output its rows. Several give each combination of their nodes.
    fn loops_of(&self, step: &Step, output: &Element) -> Vec<&Place<'a>> {
        let all = loops(&self.places);
        if all.len() == 1 {
            return all;
        }
        let choices = output.all("inputLoopNodesTables").map(|table| table.get("inputloopnodes"));
        let choices: Vec<_> = choices.filter(|references| !references.is_empty()).collect();
        let place_of = |reference: &str| {
            let node = resolve(&step.node.data, reference)?;
            self.places.iter().find(|place| std::ptr::eq(place.node, node))
        };
        let chosen = match choices[..] {
            [references] => references.split_whitespace().map(place_of).collect(),
            _ => None,
        };
        chosen.unwrap_or_else(|| {
            step.block("an output that has no single choice among the input's loops", output.get("name"));
            all
        })
    }

    /// Adds a tExtractXMLField after `port` for each of the loops, and gives the last. The first reads every
    /// place that is not inside one of the others.
    fn read(&self, step: &Step, port: String, loops: &[&Place], pass: Option<usize>) -> String {
        let prefix = |place: &Place| {
            let (_, prefix) = place.path.split_once("/@xmlns:")?;
            Some((prefix.to_owned(), json!(place.node.get("defaultValue"))))
        };
        let namespaces: Table = self.places.iter().filter_map(prefix).collect();
        let reader_of = |place: &Place| loops.iter().rposition(|each| place.is_within(each)).unwrap_or(0);
        loops.iter().enumerate().fold(port, |port, (reader, each)| {
            let own = self.used.iter().map(|(position, column)| (&self.places[*position], column));
            let own: Vec<_> = own.filter(|(place, _)| reader_of(place) == reader).collect();
            let entry = |(place, column): &(&Place, &Column)| {
                (column.name.clone(), typed(step, column, source(place, each)))
            };
            let mut schema: Table = own.iter().map(entry).collect();
            // A loop gives its rows even if nothing is read from it, and a schema needs a column.
            if pass.is_some() || schema.is_empty() {
                schema.insert(PASS.into(), json!({ "type": "int", "source": pass.unwrap_or(1).to_string() }));
            }
            let has = |wanted: fn(&str) -> bool| own.iter().any(|(_, column)| wanted(&column.kind));
            let settings = json!({
                "type": "tExtractXMLField",
                "input": port,
                "field": self.field,
                "keep_field": true,
                "required": true,
                "loop": loop_path(each),
                "schema": schema,
                "namespaces": namespaces,
                "check_names": false,
                "spelling": has(|kind| kind != "String").then_some("talend"),
                "validate_date": has(|kind| kind == "Date").then_some(false),
            });
            step.add_before(self.field, settings)
        })
    }
}

fn typed(step: &Step, column: &Column, source: String) -> Value {
    json!({
        "type": column.rowmill_type(),
        "pattern": column.date_pattern().map(|java| step.text_of(java)),
        "nullable": column.is_primitive().then_some(false),
        "default": column.zero_value(),
        "source": source,
    })
}

/// The XPath of a loop. Where a document lacks an optional one, the nearest ancestor that it has is the loop.
fn loop_path(each: &Place) -> String {
    let mut paths = vec![each.path.clone()];
    let mut lacking = each.path.as_str();
    while let Some((above, _)) =
        lacking.rsplit_once('/').filter(|cut| each.node.is("optional") && !cut.0.is_empty())
    {
        paths.push(format!("{above}[not({lacking})]"));
        lacking = above;
    }
    paths.join(" | ")
}

/// The XPath of `place` from the node of the loop `each`.
fn source(place: &Place, each: &Place) -> String {
    let steps: Vec<_> = place.path.split('/').skip(1).collect();
    let loop_steps: Vec<_> = each.path.split('/').skip(1).collect();
    let shared = steps.iter().zip(&loop_steps).take_while(|(step, loop_step)| step == loop_step).count();
    // An optional loop's node may be at any depth, so the shared ancestor is counted from the root.
    let way_up = match each.node.is("optional") {
        true => vec![format!("ancestor-or-self::*[last() - {}]", shared.saturating_sub(1))],
        false => vec!["..".into(); loop_steps.len() - shared],
    };
    let way: Vec<_> = way_up.iter().map(String::as_str).chain(steps[shared..].iter().copied()).collect();
    if way.is_empty() { ".".into() } else { way.join("/") }
}
