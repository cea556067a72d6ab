//! TOML as a person would lay it out.

use serde_json::Value;
use toml_writer::{ToTomlKey, ToTomlValue, TomlStringBuilder};

/// Settings in the order that they are written.
pub type Table = serde_json::Map<String, Value>;

/// The widest that a list or a table is let be on one line.
const WIDTH: usize = 100;
/// Tables within tables are hard to read on one line.
const MAX_DEPTH: usize = 1;

#[derive(Default)]
pub struct Document {
    pub text: String,
}

impl Document {
    /// Starts a paragraph.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn comment(&mut self, words: &str) {
        for line in words.trim().lines() {
            let line = line.replace(|letter: char| letter.is_control(), " ");
            self.text += format!("# {line}").trim_end();
            self.text.push('\n');
        }
    }

    /// A `[header]`, with its keys and then its own sections.
    pub fn section(&mut self, path: &[&str], table: &Table) {
        let keys: Vec<_> = path.iter().map(|key| key.to_toml_key()).collect();
        self.text += &format!("[{}]\n", keys.join("."));
        self.entries(path, table);
        self.gap();
    }

    /// The keys of the table at `path`. A long table of long tables, such as a tMap's outputs, gives a
    /// section for each.
    pub fn entries(&mut self, path: &[&str], table: &Table) {
        let is_long = |value: &Value| value.is_object() && one_line(value, 0).is_none();
        let mut sections = Vec::new();
        for (key, value) in table {
            match value.as_object() {
                Some(inner) if inner.values().all(Value::is_object) && inner.values().any(is_long) => {
                    sections
                        .extend(inner.iter().filter_map(|(name, own)| Some((key, name, own.as_object()?))));
                }
                _ => self.entry(&key.to_toml_key(), value),
            }
        }
        for (key, name, table) in sections {
            self.gap();
            self.section(&[path, &[key, name]].concat(), table);
        }
    }

    /// A section in which each key has one line, however long, as the columns of a schema do.
    pub fn listing(&mut self, path: &[&str], table: &Table) {
        self.section(path, &Table::new());
        self.text.pop();
        for (key, value) in table {
            self.text += &format!("{} = {}\n", key.to_toml_key(), inline(value));
        }
        self.gap();
    }

    fn entry(&mut self, key: &str, value: &Value) {
        let is_single = value.as_object().is_some_and(|table| table.len() == 1);
        let written = match (one_line(value, key.len()).filter(|_| !is_single), value) {
            (Some(line), _) => line,
            (None, Value::Object(table)) if !table.is_empty() => {
                for (inner, value) in table {
                    self.entry(&format!("{key}.{}", inner.to_toml_key()), value);
                }
                return;
            }
            (None, Value::Array(items)) => format!("[\n{}]", lines(items)),
            (None, Value::String(text)) => text_block(text),
            (None, _) => inline(value),
        };
        self.text += &format!("{key} = {written}\n");
    }

    pub fn finish(self) -> String {
        self.text.trim_end().to_owned() + "\n"
    }
}

/// `value` on one line, if it reads well there after `indent` characters.
fn one_line(value: &Value, indent: usize) -> Option<String> {
    let line = inline(value);
    match value {
        Value::String(text) => (!text.trim().contains('\n')).then_some(line),
        _ => (indent + line.len() <= WIDTH && depth(value) <= MAX_DEPTH).then_some(line),
    }
}

fn depth(value: &Value) -> usize {
    value.as_object().map_or(0, |table| 1 + table.values().map(depth).max().unwrap_or(0))
}

fn inline(value: &Value) -> String {
    match value {
        Value::Null => "\"{{ null }}\"".into(),
        Value::String(text) => {
            let builder = TomlStringBuilder::new(text);
            let literal = builder.as_literal().filter(|_| !text.contains('\t'));
            let block = builder.as_ml_literal().filter(|_| !text.contains(['\t', '\n']));
            builder.as_basic_pretty().or(literal).or(block).unwrap_or(builder.as_basic()).to_toml_value()
        }
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Object(table) if table.is_empty() => "{}".into(),
        Value::Object(table) => {
            let entry =
                |(key, value): (&String, &Value)| format!("{} = {}", key.to_toml_key(), inline(value));
            format!("{{ {} }}", table.iter().map(entry).collect::<Vec<_>>().join(", "))
        }
        Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}

/// Text with its own line breaks, such as a query.
fn text_block(text: &str) -> String {
    let builder = TomlStringBuilder::new(text);
    builder.as_ml_literal().unwrap_or(builder.as_ml_basic()).to_toml_value()
}

/// The items of a long list. Plain ones share lines, and any other has its own.
fn lines(items: &[Value]) -> String {
    let mut lines: Vec<String> = Vec::new();
    for item in items {
        let (written, is_plain) = (inline(item), !item.is_array() && !item.is_object());
        match lines.last_mut() {
            Some(line) if is_plain && line.len() + written.len() < WIDTH => *line += &format!(" {written},"),
            _ => lines.push(format!("  {written},")),
        }
    }
    lines.join("\n") + "\n"
}
