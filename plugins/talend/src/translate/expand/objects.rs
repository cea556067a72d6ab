//! List and Object columns, which hold their values as the text of `ObjectText`.
//!
//! Java that reads such a column decodes it, and Java that sets one encodes it. An Object column that
//! only ever holds text, as one from a reader does, stays a plain string. `components::objects` has what
//! the other components do with an encoded column.

use std::cell::RefCell;

use indexmap::IndexSet;

use super::locals::{STATEMENTS, has_statements};
use crate::{
    components::{
        Trait, has_trait,
        objects::{CHANGED_OBJECT, is_computed},
    },
    java::{self, Change, Code, Kind},
    project::{Attributes, Column, Job, Link, Node, Role},
};

/// The methods that change a list or a map.
const CHANGERS: [&str; 9] = ["add", "addAll", "put", "putAll", "set", "remove", "removeAll", "clear", "sort"];

pub fn encode(job: &mut Job) {
    while let Some((link, position)) = next_to_encode(job) {
        let column = &mut job.links[link].columns[position];
        column.kind = if column.kind == "List" { Column::LIST_TEXT } else { Column::OBJECT_TEXT }.into();
    }
    if !job.links.iter().flat_map(|link| &link.columns).any(Column::is_encoded) {
        return;
    }
    let marked = job.clone();
    for node in &mut job.nodes {
        let flows = Flows::of(&marked, node);
        if has_statements(node) {
            flows.through_locals(node);
        }
        let changed = RefCell::new(None);
        node.respell_java(&|java| {
            java::replace(java, |code, at| {
                let (span, text) = flows.reading(code, at).filter(|(span, _)| !code.is_assigned(span))?;
                let method = (span.end..).find(|&at| code.text(at) != ")").map(|dot| code.text(dot + 1));
                if method.is_some_and(|method| CHANGERS.contains(&method)) {
                    changed.replace(Some(java.to_owned()));
                }
                Some((span, text))
            })
        });
        if let Some(java) = changed.take() {
            *node = node.clone().with(CHANGED_OBJECT, &java);
        }
        flows.encode_expressions(node);
    }
    for link in job.links.iter_mut().filter(|link| link.role == Role::RunIf) {
        let flows = Flows { job: &marked, input: None, outputs: Vec::new() };
        link.settings.respell_java(&|java| java::replace(java, |code, at| flows.reading(code, at)));
    }
}

/// The positions of a link and of a column of its that may hold more than text, and is not marked yet.
fn next_to_encode(job: &Job) -> Option<(usize, usize)> {
    job.links.iter().enumerate().filter(|(_, link)| link.has_rows()).find_map(|(number, link)| {
        let holds_objects = |(position, column): (usize, &Column)| match &*column.kind {
            "List" => true,
            "Object" => {
                job.node(&link.source).is_some_and(|source| gives_objects(job, source, link, position))
            }
            _ => false,
        };
        Some((number, link.columns.iter().enumerate().position(holds_objects)?))
    })
}

fn gives_objects(job: &Job, source: &Node, link: &Link, position: usize) -> bool {
    let name = &link.columns[position].name;
    let flows = Flows::of(job, source);
    if is_computed(source) {
        let mut gives = false;
        each_expression(&mut source.clone(), link, position, &mut |java| gives |= !flows.is_text(java));
        let is_propagated = source.is_on("DATA_AUTO_PROPAGATE") && flows.input_column(name).is_some();
        return gives || is_propagated || has_statements(source) && flows.assigns_objects(source, name);
    }
    let writers = job.nodes.iter().filter(|node| {
        let store = source.value("LIST");
        source.kind == "tHashInput"
            && (node.name == store || node.kind == "tHashOutput" && node.value("LIST") == store)
    });
    let mut inputs =
        writers.chain([source]).flat_map(|node| job.links_to(&node.name)).filter(|input| input.has_rows());
    // Some components take columns by position, and others rename them in a table.
    let rows = source.parameters.values().flat_map(|parameter| &parameter.rows);
    let mut renames = rows.filter(|row| row.get("OUTPUT_COLUMN") == name);
    match renames.next() {
        Some(row) if row.get("FUNCTION") == "list_object" => true,
        Some(row) => {
            let given = row.0.values().map(|cell| cell.rsplit('.').next().unwrap_or_default());
            let given: Vec<_> = given.collect();
            matches!(row.get("FUNCTION"), "" | "first" | "last")
                && inputs
                    .any(|input| given.iter().filter_map(|name| input.column(name)).any(Column::is_encoded))
        }
        None => {
            let is_spelled = link.connector == "REJECT" && !has_trait(&source.kind, Trait::KeepsObjects);
            let same = |input: &Link| {
                input.column(name).or(input.columns.get(position)).is_some_and(Column::is_encoded)
            };
            !is_spelled && inputs.any(same)
        }
    }
}

/// Visits each expression that gives a column of an output its value.
fn each_expression(node: &mut Node, link: &Link, position: usize, visit: &mut dyn FnMut(&mut String)) {
    let name = &*link.columns[position].name;
    let tables = node.data.children.iter_mut().filter(|table| {
        table.name == "outputTables" && [table.get("name"), table.get("isJoinTableOf")].contains(&&*link.name)
    });
    for entry in tables.flat_map(|table| &mut table.children).filter(|entry| entry.get("name") == name) {
        entry.attributes.iter_mut().filter(|(key, _)| key == "expression").for_each(|(_, java)| visit(java));
    }
    for (table, parameter) in &mut node.parameters {
        for (number, row) in parameter.rows.iter_mut().enumerate() {
            let is_its_row =
                row.get("SCHEMA_COLUMN") == name || row.get("SCHEMA_COLUMN").is_empty() && number == position;
            for (key, java) in &mut row.0 {
                match &**table {
                    "VALUES" | "MAPPING" if is_its_row && key == "VALUE" => visit(java),
                    "VALUES" if is_its_row && key == "ARRAY" => {
                        let mut choices = java::list(java, ",");
                        choices.iter_mut().for_each(&mut *visit);
                        *java = choices.join(", ");
                    }
                    "INTABLE" | "COL_MAPPING" if key == name => visit(java),
                    _ => {}
                }
            }
        }
    }
}

/// The links of one component.
struct Flows<'a> {
    job: &'a Job,
    input: Option<&'a Link>,
    outputs: Vec<&'a Link>,
}

impl<'a> Flows<'a> {
    fn of(job: &'a Job, node: &Node) -> Self {
        let input = job.links_to(&node.name).find(|link| link.role == Role::Rows);
        Self { job, input, outputs: job.links_from(&node.name).filter(|link| link.has_rows()).collect() }
    }

    fn input_column(&self, name: &str) -> Option<&'a Column> {
        self.input?.column(name).filter(|column| column.is_encoded())
    }

    /// The link and the column of `row1.price` at `at`.
    fn column(&self, code: &Code, at: usize) -> Option<(&'a Link, &'a Column)> {
        let link = match code.text(at) {
            _ if !code.starts_name(at) || code.text(at + 1) != "." || code.text(at + 3) == "(" => None,
            "input_row" => self.input,
            "output_row" => self.outputs.first().copied(),
            row => self.job.flow(row),
        }?;
        Some((link, link.column(code.text(at + 2))?))
    }

    fn is_output(&self, link: &Link) -> bool {
        self.outputs.iter().any(|output| output.name == link.name)
    }

    /// Whether an expression plainly gives a string or null.
    fn is_text(&self, java: &str) -> bool {
        let code = Code::new(java);
        code.len() == 0 || java::constant(java).is_some() || self.is_text_at(&code, 0, "")
    }

    /// The same, for the tokens from `at` up to the sign `end`.
    fn is_text_at(&self, code: &Code, at: usize, end: &str) -> bool {
        let is_string =
            |(_, column): (&Link, &Column)| column.java_type() == "String" && !column.is_encoded();
        (code.is(at, Kind::Text) || code.text(at) == "null") && code.text(at + 1) == end
            || self.column(code, at).is_some_and(is_string) && code.text(at + 3) == end
    }

    fn assigns_objects(&self, node: &Node, name: &str) -> bool {
        STATEMENTS.iter().map(|part| Code::new(node.value(part))).any(|code| {
            (0..code.len()).any(|at| {
                self.column(&code, at)
                    .is_some_and(|(link, column)| self.is_output(link) && column.name == name)
                    && code.is_assigned(&(at..at + 3))
                    && !self.is_text_at(&code, at + 4, ";")
            })
        })
    }

    /// An encoded column at `at`, or the entry of `globalMap` in which a loop has put one.
    fn reading(&self, code: &Code, at: usize) -> Option<Change> {
        if let Some((_, column)) = self.column(code, at).filter(|(_, column)| column.is_encoded()) {
            let is_done = code.reads(at.wrapping_sub(4), &["ObjectText", ".", "decode", "("]);
            return (!is_done)
                .then(|| (at..at + 3, column.reading(&format!("{}.{}", code.text(at), column.name))));
        }
        let is_get = code.reads(at, &["globalMap", ".", "get", "("]) && code.text(at + 5) == ")";
        let key = (is_get && code.is(at + 4, Kind::Text)).then(|| java::unquote(code.text(at + 4)))?;
        let is_encoded = |link: &Link| {
            let listed = self.job.node(&link.target).and_then(|node| node.parameters.get("MAP"));
            let row = listed
                .into_iter()
                .flat_map(|map| &map.rows)
                .find(|row| java::constant(row.get("KEY")).as_ref() == Some(&key));
            let name = row.map(|row| row.get("VALUE")).or(key.strip_prefix(&format!("{}.", link.name)));
            name.and_then(|name| link.column(name)).is_some_and(Column::is_encoded)
        };
        let is_iterated =
            |link: &&Link| self.job.node(&link.target).is_some_and(|node| node.kind == "tFlowToIterate");
        let is_object = self.job.links.iter().filter(is_iterated).any(is_encoded);
        is_object.then(|| (at..at + 6, format!("ObjectText.decode(globalMap.get({}))", code.text(at + 4))))
    }

    /// Gives statements a local for each encoded column that they name, so that they can change its object.
    fn through_locals(&self, node: &mut Node) {
        let is_source = self.input.is_none();
        if node.kind == "tJava" && !is_source {
            return;
        }
        let main = if node.kind == "tJavaFlex" { "CODE_MAIN" } else { "CODE" };
        // A source keeps its row from one round to the next, and may start to fill it ahead of the loop.
        let first = if node.kind == "tJavaFlex" && is_source { "CODE_START" } else { main };
        let (mut read, mut written) = (IndexSet::new(), IndexSet::new());
        for part in IndexSet::from([first, main]) {
            let code = java::replace(node.value(part), |code, at| {
                let (link, column) = self.column(code, at).filter(|(_, column)| column.is_encoded())?;
                let (side, names) = match self.input.is_some_and(|input| input.name == link.name) {
                    true => ("input", &mut read),
                    false => self.is_output(link).then_some(("output", &mut written))?,
                };
                names.insert(column.name.clone());
                Some((at..at + 3, format!("{side}_{}", column.name)))
            });
            *node = node.clone().with(part, &code);
        }
        let class = |column: &Column| if column.kind == Column::LIST_TEXT { "List" } else { "Object" };
        let (mut declarations, mut endings) = (String::new(), String::new());
        for column in
            self.outputs.iter().take(1).flat_map(|link| &link.columns).filter(|column| column.is_encoded())
        {
            let name = &column.name;
            let is_propagated = node.is_on("DATA_AUTO_PROPAGATE") && self.input_column(name).is_some();
            if written.contains(name) || is_propagated && read.contains(name) {
                read.extend(is_propagated.then(|| name.clone()));
                let value = if is_propagated { format!("input_{name}") } else { "null".into() };
                declarations += &format!("{} output_{name} = {value};\n", class(column));
                endings += &format!("\noutput_row.{name} = ObjectText.encode(output_{name});");
            }
        }
        for column in read.iter().rev().filter_map(|name| self.input_column(name)) {
            let value = column.reading(&format!("input_row.{}", column.name));
            declarations.insert_str(0, &format!("{} input_{} = {value};\n", class(column), column.name));
        }
        *node = node.clone().with(first, &(declarations + node.value(first)));
        *node = node.clone().with(main, &(node.value(main).to_owned() + &endings));
    }

    /// Encodes what expressions give to an output's columns, and to the keys of a lookup.
    fn encode_expressions(&self, node: &mut Node) {
        let mut encode = |java: &mut String| *java = self.encoded(java);
        let outputs = if is_computed(node) { &self.outputs[..] } else { &[] };
        for link in outputs.iter().take(if node.kind == "tMap" { outputs.len() } else { 1 }) {
            for (position, _) in link.columns.iter().enumerate().filter(|(_, column)| column.is_encoded()) {
                each_expression(node, link, position, &mut encode);
            }
        }
        for table in node.data.children.iter_mut().filter(|table| table.name == "inputTables") {
            let Some(lookup) = self.job.flow(table.get("name")) else { continue };
            let keys = table.children.iter_mut();
            for key in keys.filter(|key| lookup.column(key.get("name")).is_some_and(Column::is_encoded)) {
                key.attributes
                    .iter_mut()
                    .filter(|(name, _)| name == "expression")
                    .for_each(|(_, java)| encode(java));
            }
        }
    }

    /// A column that is only passed on needs no decoding.
    fn encoded(&self, java: &str) -> String {
        let line = java::without_comments(java);
        let line = line.trim_end_matches([';', ' ']);
        let held = line.trim_start_matches("((List) ").strip_prefix("ObjectText.decode(");
        match held.map(|held| held.trim_end_matches(')')) {
            _ if self.is_text(line) => java.into(),
            Some(held) if Code::new(held).len() == 3 => held.into(),
            _ => format!("ObjectText.encode({line})"),
        }
    }
}
