//! A line for each row.

use std::sync::Arc;

use rowmill_sdk::prelude::*;
use rowmill_sdk_lines::{Delimiters, LineWriter};
use rowmill_sdk_text::Formatter;

use super::{LogRow, boxes::width};

#[derive(Clone)]
pub struct Basic {
    header: Option<String>,
    lines: Arc<Lines>,
    main: Port,
}

enum Lines {
    Plain(Box<LineWriter>),
    Dressed(Vec<Dressed>),
}

/// A column that may have a name ahead of its values, and padding.
struct Dressed {
    before: String,
    formatter: Formatter,
    length: i16,
}

impl Basic {
    pub fn plan(settings: &LogRow, formatters: Vec<Formatter>, main: Port, plan: &Plan) -> Result<Self> {
        let (input, LogRow { separator, lengths, .. }) = (plan.input(), settings);
        Error::all(lengths.keys().filter_map(|name| Some(input.find(name).err()?.at(["lengths", name]))))?;
        let between_names = settings.header_separator.as_ref().unwrap_or(separator);
        let header = settings.header.then(|| input.names().collect::<Vec<_>>().join(between_names) + "\n");

        let lines =
            if settings.name_prefix || settings.column_names || !lengths.is_empty() || input.is_empty() {
                let prefix = if settings.name_prefix { format!("[{}] ", plan.name()) } else { String::new() };
                let columns =
                    input.names().zip(formatters).enumerate().map(|(position, (name, formatter))| {
                        let lead = if position == 0 { &prefix } else { separator };
                        let before =
                            if settings.column_names { format!("{lead}{name}: ") } else { lead.clone() };
                        Dressed { before, formatter, length: lengths.get(name).copied().unwrap_or(0) }
                    });
                Lines::Dressed(columns.collect())
            } else {
                let delimiters =
                    Delimiters { separator: separator.clone(), quote: None, ..Delimiters::default() };
                Lines::Plain(LineWriter::new(input, formatters, delimiters)?.into())
            };
        Ok(Self { header, lines: lines.into(), main })
    }

    pub fn start(&self, run: &Run) -> Result<Self> {
        if let Some(header) = &self.header {
            run.print(header.clone().into())?;
        }
        Ok(self.clone())
    }
}

impl Transform for Basic {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let mut text = Vec::new();
        match &*self.lines {
            Lines::Plain(lines) => lines.write(&rows, &mut text),
            Lines::Dressed(columns) => {
                for row in 0..rows.len() {
                    columns
                        .iter()
                        .zip(rows.columns())
                        .for_each(|(how, column)| how.write(column, row, &mut text));
                    text.push(b'\n');
                }
            }
        }
        out.print_rows(text)?;
        out.deliver(self.main, rows)
    }
}

impl Dressed {
    fn write(&self, column: &Column, row: usize, text: &mut Vec<u8>) {
        text.extend_from_slice(self.before.as_bytes());
        let start = text.len();
        self.formatter.write(column, row, text);
        if self.length != 0 && column.validity().is_none_or(|valid| valid.is_valid(row)) {
            let padding = usize::from(self.length.unsigned_abs()).saturating_sub(width(&text[start..]));
            let at = if self.length > 0 { start } else { text.len() };
            text.splice(at..at, std::iter::repeat_n(b' ', padding));
        }
    }
}
