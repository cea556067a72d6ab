//! The documents that a tXMLMap reads.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{
    as_table,
    passes::{PASS, Pass, passes},
    places::{Place, documents, loops, places},
};
use crate::{
    components::text,
    document::Table,
    java,
    project::{Attributes, Column, Element, Link, Role},
    translate::Step,
};

/// The column with the number of the main row that a row was read from.
const ROW: &str = "xml_row";

/// What has become of the inputs' documents.
#[derive(Default)]
pub struct Reading {
    /// What Talend's Java calls a place in a document, and the column that it is now.
    pub columns: IndexMap<String, String>,
    /// Where there are several passes, the numbers of each output's, with the loops that they write.
    pub passes: IndexMap<String, Vec<(usize, Option<String>)>>,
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
    pub fn input<'a>(&mut self, step: &Step<'a>, tree: &'a Element) -> Element {
        let mut table = as_table(tree, "inputTables");
        let mut links = step.inputs(Role::Rows).into_iter().chain(step.inputs(Role::Lookup));
        let Some(link) = links.find(|link| link.name == tree.get("name")) else { return table };
        if link.role == Role::Rows && documents(tree).next().is_none() {
            self.read_main(step, link, None);
        }
        for root in documents(tree) {
            let document = self.document(step, link, root, &mut table);
            let all_loops = loops(&document.places);
            if link.role == Role::Rows {
                self.read_main(step, link, Some(&document));
            } else if all_loops.len() > 1 {
                step.block("a lookup's document with several loops", &link.name);
            } else if !document.used.is_empty() {
                step.route(link, &document.read(step, step.port(link), &Pass::over(all_loops), None));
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
            let called = document.java_name(link, place);
            let key = place.node.get("expression");
            if place.path.contains("/@xmlns") || !step.node.data.mentions(&called) && java::is_blank(key) {
                continue;
            }
            let is_added =
                |name: &str| self.columns.values().any(|added| added.ends_with(&format!(".{name}")));
            let column = place
                .column(|name| name == PASS || name == ROW || link.column(name).is_some() || is_added(name));
            let entry = Element::new("mapperTableEntries").with_attribute("name", &column.name);
            table.children.push(entry.with_attribute("expression", key));
            self.columns.insert(called, format!("{}.{}", link.name, column.name));
            document.used.push((position, column));
        }
        document
    }

    /// Gives the tMap a row for each node of each pass.
    fn read_main<'a>(&mut self, step: &Step<'a>, link: &Link, document: Option<&Document<'a>>) {
        let passes = passes(step, document.map_or(&[], |document| &document.places));
        if let [] | [_] = passes[..] {
            if let Some((document, pass)) = document.zip(passes.first()) {
                step.set("input", document.read(step, step.main_port(), pass, None));
            }
            return;
        }
        for (pass, number) in passes.iter().zip(1..) {
            for &output in &pass.outputs {
                self.passes.entry(output.into()).or_default().push((number, pass.writes.clone()));
            }
        }
        let Some(document) = document else {
            let numbers: Vec<_> = (1..=passes.len()).map(|number| number.to_string()).collect();
            step.prepare("listed", "tMap", text::computing(json!({ PASS: java::quote(&numbers.join(",")) })));
            return step.prepare("passes", "tNormalize", json!({ "column": PASS }));
        };
        document.block_keys_from_loops(step, link, &passes);
        // Only a document with several loops and a variable can show in what order the passes ran.
        let has_variables = step.node.data.all("varTables").any(|table| !table.children.is_empty());
        let keeps_order = has_variables || passes.iter().any(|pass| pass.writes.is_some());
        if keeps_order {
            let mut numbering = text::computing(json!({ ROW: "Var.number" }));
            numbering["vars"] = json!({ "number": { "value": "(Var.number ?? 0L) + 1", "type": "long" } });
            step.prepare("numbered", "tMap", numbering);
        }
        let read = |(pass, number)| document.read(step, step.main_port(), pass, Some(number));
        let ports: Vec<_> = passes.iter().zip(1..).map(read).collect();
        step.set("input", step.add_before("passes", json!({ "type": "tUnite", "input": ports })));
        if keeps_order {
            step.prepare("ordered", "tSortRow", json!({ "by": [ROW] }));
        }
    }
}

impl Document<'_> {
    /// In a pass, Talend leaves out of a join each key that comes from a loop which only other passes use.
    fn block_keys_from_loops(&self, step: &Step, link: &Link, passes: &[Pass]) {
        let is_used_by_all = |each: &&Place| passes.iter().all(|pass| pass.loops.contains(each));
        let partly_used: Vec<_> =
            loops(&self.places).into_iter().filter(|each| !is_used_by_all(each)).collect();
        let lookups = || step.node.data.all("inputTrees").filter(|tree| tree.get("name") != link.name);
        for place in self.places.iter().filter(|place| partly_used.iter().any(|each| place.is_within(each))) {
            let called = self.java_name(link, place);
            if lookups().any(|tree| tree.mentions(&called)) {
                step.block("a lookup by a value from a loop that only some outputs use", &called);
            }
        }
    }

    fn java_name(&self, link: &Link, place: &Place) -> String {
        format!("[{}.{}:{}]", link.name, self.field, place.path)
    }

    /// Adds a tExtractXMLField after `port` for each of the loops, and gives the last. The first reads every
    /// place that is not inside one of the others.
    fn read(&self, step: &Step, port: String, pass: &Pass, number: Option<usize>) -> String {
        let loops = &pass.loops;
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
                (column.name.clone(), typed(step, column, source(place, each, pass)))
            };
            let mut schema: Table = own.iter().map(entry).collect();
            // A loop gives its rows even if nothing is read from it, and a schema needs a column.
            if number.is_some() || schema.is_empty() {
                let source = format!("'{}'", number.unwrap_or(1));
                schema.insert(PASS.into(), json!({ "type": "string", "source": source }));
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
fn source(place: &Place, each: &Place, pass: &Pass) -> String {
    let path = match pass.others.iter().find(|other| place.is_within(other) && !each.is_within(other)) {
        Some(other) if pass.sees_others => format!("{}[1]{}", other.path, &place.path[other.path.len()..]),
        Some(_) => return "self::*[false()]".into(),
        None => place.path.clone(),
    };
    let steps: Vec<_> = path.split('/').skip(1).collect();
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
