//! Rows lined up for a terminal.

use rowmill_sdk::{Result, Value};
use rowmill_sdk_host::workbench;
use unicode_width::UnicodeWidthStr;

use crate::words;

/// The longest text that an Arrow view holds in itself. Two such texts are equal exactly if their views are.
pub const INLINE: u32 = 12;

/// How null is shown, and how a test writes it.
pub const NULL: &str = "<null>";

pub fn cell(value: &Value) -> String {
    if value.is_null() { NULL.into() } else { text(value) }
}

/// As `to_string`, but bytes that are not UTF-8 are escaped, so that different ones never look alike.
pub fn text(value: &Value) -> String {
    match value {
        Value::Bytes(bytes) if str::from_utf8(bytes).is_err() => bytes.escape_ascii().to_string(),
        value => value.to_string(),
    }
}

#[derive(Default)]
pub struct Table {
    lines: Vec<Line>,
    /// Whether each column is lined up on the right, as numbers are.
    pub on_right: Vec<bool>,
    /// How wide a cell may be.
    pub widest: Option<usize>,
}

enum Line {
    Cells(Vec<String>),
    Rule,
    /// Points at some cells of the line above.
    Marks(Vec<bool>),
}

impl Table {
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Into<String>>) {
        self.lines.push(Line::Cells(cells.into_iter().map(Into::into).collect()));
    }

    pub fn rule(&mut self) {
        self.lines.push(Line::Rule);
    }

    pub fn marks(&mut self, marked: impl IntoIterator<Item = bool>) {
        self.lines.push(Line::Marks(marked.into_iter().collect()));
    }

    /// Its text, with the secrets starred out and each line after `indent`.
    pub fn draw(mut self, indent: &str) -> Result<String> {
        let bench = workbench::open()?;
        for line in &mut self.lines {
            let Line::Cells(cells) = line else { continue };
            // Secrets go first, since a part of one would not be known again.
            *cells = bench.mask(std::mem::take(cells))?;
        }
        Ok(self.draw_as_it_is(indent))
    }

    /// As [`Table::draw`], for cells that hold no secret.
    pub fn draw_as_it_is(mut self, indent: &str) -> String {
        let mut widths = Vec::new();
        for line in &mut self.lines {
            let Line::Cells(cells) = line else { continue };
            widths.resize(widths.len().max(cells.len()), 0);
            for (cell, width) in cells.iter_mut().zip(&mut widths) {
                *cell = words::shortened(&with_edges(cell), self.widest.unwrap_or(usize::MAX));
                *width = cell.width().max(*width);
            }
        }
        let draw = |line: &Line| {
            let cells = widths.iter().enumerate().map(|(column, &width)| match line {
                Line::Rule => "─".repeat(width),
                Line::Marks(marked) => {
                    (if marked.get(column) == Some(&true) { "^" } else { " " }).repeat(width)
                }
                Line::Cells(cells) => {
                    let text = cells.get(column).map_or("", String::as_str);
                    let padding = " ".repeat(width - text.width());
                    if self.on_right.get(column) == Some(&true) {
                        padding + text
                    } else {
                        format!("{text}{padding}")
                    }
                }
            });
            format!("{indent}{}", cells.collect::<Vec<_>>().join("  ")).trim_end().to_owned() + "\n"
        };
        self.lines.iter().map(draw).collect()
    }
}

/// In quotes if it has spaces at an end, which would not be seen.
fn with_edges(text: &str) -> String {
    let text = words::visible(text);
    if text.trim() == text { text } else { format!("\"{text}\"") }
}
