//! Rows drawn in boxes: one table of them all, or a box for each.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use rowmill_sdk::prelude::*;
use rowmill_sdk_text::Formatter;

/// The characters in some UTF-8, which is how Talend measures text.
pub fn width(text: &[u8]) -> usize {
    text.iter().filter(|&&byte| byte as i8 >= -0x40).count()
}

/// What both kinds of box show.
pub struct Cells {
    pub title: String,
    pub names: Vec<String>,
    pub formatters: Vec<Formatter>,
}

impl Cells {
    /// The text of each field of one row.
    fn of_row<'a>(&'a self, rows: &'a Batch, row: usize) -> impl Iterator<Item = Vec<u8>> + 'a {
        self.formatters.iter().zip(rows.columns()).map(move |(formatter, column)| {
            let mut text = Vec::new();
            match column.validity().is_some_and(|valid| valid.is_null(row)) {
                true => text.extend_from_slice(b"null"),
                false => formatter.write(column, row, &mut text),
            }
            text
        })
    }
}

/// Draws the lines of a box whose columns have these widths.
struct Frame(Vec<usize>);

impl Frame {
    /// Columns at least as wide as `widths`, and together wide enough for `title`.
    fn around(title: &str, widths: Vec<usize>) -> Self {
        let mut frame = Self(widths);
        let lacking = width(title.as_bytes()).saturating_sub(frame.inner_width());
        match frame.0.last_mut() {
            Some(last) => *last += lacking,
            None => frame.0.push(lacking),
        }
        frame
    }

    fn inner_width(&self) -> usize {
        (self.0.iter().sum::<usize>() + self.0.len()).saturating_sub(1)
    }

    /// A horizontal line. Its ends replace dashes where they are longer than one character.
    fn rule(&self, left: &str, joint: &str, right: &str, text: &mut Vec<u8>) {
        let dashes = self.0.iter().map(|&width| "-".repeat(width)).collect::<Vec<_>>().join(joint);
        let kept =
            dashes.get(left.len() - 1..dashes.len().saturating_sub(right.len() - 1)).unwrap_or_default();
        text.extend([left, kept, right, "\n"].concat().bytes());
    }

    fn title(&self, title: &str, text: &mut Vec<u8>) {
        let padding = self.inner_width() - width(title.as_bytes());
        let (left, right) = (" ".repeat(padding / 2), " ".repeat(padding - padding / 2));
        text.extend(["|", &left, title, &right, "|\n"].concat().bytes());
    }

    fn row(&self, cells: impl IntoIterator<Item = impl AsRef<[u8]>>, text: &mut Vec<u8>) {
        for (cell, column_width) in cells.into_iter().zip(&self.0) {
            text.push(b'|');
            text.extend_from_slice(cell.as_ref());
            text.resize(text.len() + column_width - width(cell.as_ref()), b' ');
        }
        text.extend_from_slice(b"|\n");
    }
}

pub struct Table {
    cells: Arc<Cells>,
    main: Port,
    widths: Vec<AtomicUsize>,
    held: Ordered<Vec<Batch>>,
}

impl Table {
    pub fn new(cells: Arc<Cells>, main: Port) -> Self {
        let widths = cells.names.iter().map(|name| width(name.as_bytes()).into()).collect();
        Self { cells, main, widths, held: Ordered::default() }
    }
}

impl Transform for Table {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        for row in 0..rows.len() {
            for (cell, widest) in self.cells.of_row(&rows, row).zip(&self.widths) {
                if width(&cell) > widest.load(Relaxed) {
                    widest.fetch_max(width(&cell), Relaxed);
                }
            }
        }
        out.turn(&self.held)?.push(rows.clone());
        out.deliver(self.main, rows)
    }

    fn finish(&self, _run: &Run) -> Result<Option<Rest>> {
        let (cells, held) = (self.cells.clone(), std::mem::take(&mut *self.held.lock()?));
        let frame =
            Frame::around(&cells.title, self.widths.iter().map(|width| width.load(Relaxed)).collect());
        // One call prints it all, so that two tables of a subjob never mix.
        Ok(Some(Rest::once(move |out| {
            let mut text = Vec::new();
            frame.rule(".", "+", ".", &mut text);
            frame.title(&cells.title, &mut text);
            frame.rule("|=", "+", "=|", &mut text);
            frame.row(&cells.names, &mut text);
            frame.rule("|=", "+", "=|", &mut text);
            for rows in held {
                (0..rows.len()).for_each(|row| frame.row(cells.of_row(&rows, row), &mut text));
                out.print_rows(std::mem::take(&mut text))?;
            }
            frame.rule("'", "+", "'", &mut text);
            text.push(b'\n');
            out.print_rows(text)
        })))
    }
}

pub struct Vertical {
    cells: Arc<Cells>,
    main: Port,
    rows_shown: Ordered<usize>,
}

impl Vertical {
    pub fn new(cells: Arc<Cells>, main: Port) -> Self {
        Self { cells, main, rows_shown: Ordered::default() }
    }

    fn draw(&self, number: usize, values: Vec<Vec<u8>>, text: &mut Vec<u8>) {
        let with_margins = |cell: &[u8]| [b" ", cell, b" "].concat();
        let names = ["key"].into_iter().chain(self.cells.names.iter().map(String::as_str));
        let values = [&b"value"[..]].into_iter().chain(values.iter().map(Vec::as_slice));
        let lines: Vec<_> =
            names.zip(values).map(|(name, value)| [name.as_bytes(), value].map(with_margins)).collect();
        let widest = |side: usize| lines.iter().map(|line| width(&line[side])).max().unwrap_or(0);

        let title = format!("#{number}. {}", self.cells.title);
        let frame = Frame::around(&title, vec![widest(0), widest(1)]);
        frame.rule(".", "-", ".", text);
        frame.title(&title, text);
        for part in [&lines[..1], &lines[1..]] {
            frame.rule("+", "+", "+", text);
            part.iter().for_each(|line| frame.row(line, text));
        }
        frame.rule("+", "+", "+", text);
        text.push(b'\n');
    }
}

impl Transform for Vertical {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let first = {
            let mut shown = out.turn(&self.rows_shown)?;
            *shown += rows.len();
            *shown - rows.len() + 1
        };
        let mut text = Vec::new();
        (0..rows.len())
            .for_each(|row| self.draw(first + row, self.cells.of_row(&rows, row).collect(), &mut text));
        out.print_rows(text)?;
        out.deliver(self.main, rows)
    }
}
