//! A Talend component, with its settings as they are stored.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
};

use indexmap::IndexMap;

use super::Attributes;
use super::{column::Column, xml::Element};
use crate::components::{self, Trait};
use crate::java;

#[derive(Clone, Default)]
pub struct Node {
    /// Its unique name, such as `tDBInput_1`.
    pub name: String,
    /// Its type, such as `tMysqlInput`.
    pub kind: String,
    pub parameters: IndexMap<String, Parameter>,
    pub schemas: Vec<Schema>,
    /// What a tMap or the like keeps besides its parameters.
    pub data: Element,
    /// Where it stood on the canvas.
    pub position: Option<(i32, i32)>,
}

#[derive(Clone, Default)]
pub struct Parameter {
    /// How Studio edits it, such as `CHECK` or `TABLE`.
    pub field: String,
    pub value: String,
    pub rows: Vec<Row>,
    /// Whether Studio showed it. Old versions don't say.
    pub shown: bool,
}

/// A row of a table parameter, and the names of the cells that have been read.
#[derive(Clone, Default)]
pub struct Row(pub IndexMap<String, String>, Arc<Mutex<HashSet<String>>>);

#[derive(Clone, Default)]
pub struct Schema {
    pub name: String,
    pub connector: String,
    pub label: String,

    pub columns: Vec<Column>,
}

impl Node {
    pub(super) fn read(element: &Element) -> Self {
        let schema = |metadata: &Element| Schema {
            name: metadata.get("name").into(),
            connector: metadata.get("connector").into(),
            label: metadata.get("label").into(),

            columns: metadata.all("column").map(Column::read).collect(),
        };
        let parameters = element.all("elementParameter");
        let mut node = Self {
            kind: element.get("componentName").into(),
            parameters: parameters.map(|own| (own.get("name").into(), Parameter::read(own))).collect(),
            schemas: element.all("metadata").map(schema).collect(),
            data: element.child("nodeData").cloned().unwrap_or_default(),
            position: element.get("posX").parse().ok().zip(element.get("posY").parse().ok()),
            ..Self::default()
        };
        node.name = node.value("UNIQUE_NAME").into();
        node
    }

    /// A node that Talend adds to a job by itself.
    pub fn new(kind: &str, name: &str) -> Self {
        Self { kind: kind.into(), name: name.into(), ..Self::default() }
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.parameters.insert(name.into(), Parameter { value: value.into(), ..Parameter::default() });
        self
    }

    /// The same node with some parameters of another, whose names end in `suffix` there.
    pub fn copying(mut self, other: &Self, names: &[&str], suffix: &str) -> Self {
        for name in names {
            let own = other.parameters.get(&format!("{name}{suffix}")).cloned();
            self.parameters.extend(own.map(|own| ((*name).into(), Parameter { shown: false, ..own })));
        }
        self
    }

    /// Changes every text that may hold Java.
    pub fn respell(&mut self, respell: &impl Fn(&str) -> String) {
        for own in self.parameters.values_mut() {
            let cells = own.rows.iter_mut().flat_map(|row| row.0.values_mut());
            cells.chain([&mut own.value]).for_each(|text| *text = respell(text));
        }
        self.data
            .respell(&|name, text| if name.starts_with("expression") { respell(text) } else { text.into() });
    }

    /// Whether a name stands in any of its settings, outside strings and comments.
    pub fn mentions(&self, name: &str) -> bool {
        self.texts().any(|text| java::mentions(text, name)) || self.data.mentions(name)
    }

    /// Whether any of its parameters holds some text.
    pub fn mentions_text(&self, part: &str) -> bool {
        self.texts().any(|text| text.contains(part))
    }

    /// The value of each of its parameters and cells.
    pub fn texts(&self) -> impl Iterator<Item = &String> {
        let parameters = self.parameters.values();
        parameters.flat_map(|parameter| {
            parameter.rows.iter().flat_map(|row| row.0.values()).chain([&parameter.value])
        })
    }

    /// As [`Node::respell`], but passes over prose, keywords and the names of columns, in which a word
    /// may only look like a variable.
    pub fn respell_java(&mut self, respell: &impl Fn(&str) -> String) {
        const PROSE: &str = "UNIQUE_NAME LABEL HINT COMMENT INLINECONTENT IMPORT CONNECTION_FORMAT";
        const JAVA_CELLS: &str = "VALUE ARRAY RVALUE PARAM_VALUE_COLUMN PARAMETER_VALUE FILEMASK";
        let is_among = |name: &str, words: &str| words.split(' ').any(|word| word == name);
        let columns: Vec<_> = self.schemas.iter().flat_map(|schema| &schema.columns).collect();
        let is_column = |text: &str| columns.iter().any(|column| column.name == text.trim());
        for (name, parameter) in self.parameters.iter_mut().filter(|(name, _)| !is_among(name, PROSE)) {
            if !parameter.field.ends_with("LIST") && !is_column(&parameter.value) {
                parameter.value = respell(&parameter.value);
            }
            for (key, cell) in parameter.rows.iter_mut().flat_map(|row| &mut row.0) {
                let is_word = cell.trim().chars().all(|letter| letter.is_alphanumeric() || letter == '_');
                if !is_word || is_column(key) || is_among(key, JAVA_CELLS) && name != "MAP" {
                    *cell = respell(cell);
                }
            }
        }
        self.data
            .respell(&|name, text| if name.starts_with("expression") { respell(text) } else { text.into() });
    }

    pub fn with_columns(mut self, columns: Vec<Column>) -> Self {
        self.schemas.push(Schema { name: self.name.clone(), columns, ..Schema::default() });
        self
    }

    /// A parameter as it is stored, or nothing if it is absent.
    pub fn value(&self, name: &str) -> &str {
        self.parameters.get(name).map_or("", |parameter| parameter.value.trim())
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.value(name) == "true"
    }

    /// Whether components of its type have a trait.
    pub fn is(&self, wanted: Trait) -> bool {
        components::has_trait(&self.kind, wanted)
    }

    pub fn is_active(&self) -> bool {
        self.value("ACTIVATE") != "false"
    }

    /// The columns of its main schema.
    pub fn columns(&self) -> &[Column] {
        let is_main = |schema: &&Schema| matches!(&*schema.connector, "FLOW" | "MAIN" | "");
        let any = self.schemas.iter().find(|schema| schema.connector != "REJECT");
        self.schemas.iter().find(is_main).or(any).map_or(&[], |schema| &schema.columns)
    }
}

impl Parameter {
    fn read(element: &Element) -> Self {
        // The cells are one flat list, in which a row ends when a column comes round again.
        let mut rows: Vec<Row> = Vec::new();
        for cell in element.all("elementValue") {
            let (column, value) = (cell.get("elementRef").to_owned(), cell_value(cell));
            match rows.last_mut() {
                Some(Row(cells, _)) if !cells.contains_key(&column) => _ = cells.insert(column, value),
                _ => rows.push(Row(IndexMap::from([(column, value)]), Arc::default())),
            }
        }
        let shown = element.get("show") != "false";
        Self { field: element.get("field").into(), value: element.get("value").into(), rows, shown }
    }
}

/// Studio stores a cell in hexadecimal if it has a character that XML can't hold.
fn cell_value(cell: &Element) -> String {
    let stored = cell.get("value");
    let byte = |start: usize| u8::from_str_radix(stored.get(start..start + 2)?, 16).ok();
    let bytes: Option<Vec<u8>> = match cell.is("hexValue") {
        true => (0..stored.len()).step_by(2).map(byte).collect(),
        false => None,
    };
    bytes.map_or_else(|| stored.into(), |bytes| String::from_utf8_lossy(&bytes).into_owned())
}

impl Row {
    pub fn new<const N: usize>(cells: [(&str, String); N]) -> Self {
        Self(cells.into_iter().map(|(column, value)| (column.into(), value)).collect(), Arc::default())
    }

    /// A cell, or nothing if it is absent.
    pub fn get(&self, column: &str) -> &str {
        if let Ok(mut read) = self.1.lock() {
            read.insert(column.into());
        }
        self.0.get(column).map_or("", |value| value.trim())
    }

    pub fn was_read(&self, column: &str) -> bool {
        self.1.lock().is_ok_and(|read| read.contains(column))
    }

    pub fn is_on(&self, column: &str) -> bool {
        self.get(column) == "true"
    }
}
