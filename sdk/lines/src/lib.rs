//! Rows as lines of delimited text.
//!
//! A batch is written a tile of rows at a time. Each row of the tile has a slot that it can't outgrow,
//! and one typed loop for each column adds a field to every slot. So nothing is decided again for each
//! cell, and no row waits for the length of the one before. The slots are then copied out.
#![warn(missing_docs)]

mod carried;
mod delimiters;
mod formulas;
mod quoter;
#[cfg(test)]
mod tests;
mod texts;
mod tile;
mod values;

use arrow_array::{Array, builder::StringViewBuilder};
pub use carried::Carried;
use carried::{Copying, WholeLines};
pub use delimiters::Delimiters;
pub use formulas::guard_formula;
use quoter::Quoter;
use rowmill_sdk::{Batch, Column, Field, Result, Type, bail, spelling::digits::Window};
use rowmill_sdk_text::{
    Formatter,
    lanes::{Lanes, Vectorized, Width},
};
use texts::Texts;
use tile::{ROWS, Tail, Tile};
use values::{Kernel, Values};

/// Writes the rows of a flow as lines of delimited UTF-8.
pub struct LineWriter {
    width: Width,
    delimiters: Delimiters,
    quoter: Quoter,
    /// What each line starts with.
    head: Vec<Tail>,
    fields: Vec<FieldWriter>,
    /// The bytes of a line that are not its fields'.
    bare_length: usize,
    guards_formulas: bool,
}

struct FieldWriter {
    formatter: Formatter,
    /// How the values go straight into the slots, unless they are made into strings first.
    kernel: Option<Kernel>,
    /// What comes after the field.
    tails: Vec<Tail>,
}

/// One column of a batch, or a few that are copied together, ready to be written.
enum Cells<'a> {
    Copied(Copying<'a>),
    Values(Values<'a>),
    Texts(Texts<'a>),
}

struct Output<'a> {
    text: &'a mut Vec<u8>,
    ends: Option<&'a mut Vec<usize>>,
}

/// Some UTF-8 for each row of a batch.
pub struct Spelled {
    text: Vec<u8>,
    /// After a zero, where each row's text ends.
    ends: Vec<usize>,
}

impl Spelled {
    /// The text of one row.
    #[inline]
    pub fn row(&self, row: usize) -> &[u8] {
        &self.text[self.ends[row]..self.ends[row + 1]]
    }

    /// The texts of all the rows, end to end.
    pub fn all(&self) -> &[u8] {
        &self.text
    }
}

/// Gives [`Formatter`] the speed of the line writer.
pub trait SpellColumn: Sized {
    /// Every value of `column`, which is much faster than [`Formatter::write`] for each row.
    fn spell(&self, column: &Column) -> Result<Spelled>;

    /// As [`SpellColumn::spell`], for each column of `rows` by its own formatter.
    fn spell_each(formatters: &[Self], rows: &Batch) -> Result<Vec<Spelled>>;
}

impl SpellColumn for Formatter {
    fn spell(&self, column: &Column) -> Result<Spelled> {
        let bare = Delimiters { row_separator: String::new(), quote: None, ..Delimiters::default() };
        let writer = LineWriter::new(&[Field::new("", column.kind())], vec![self.clone()], bare)?;
        Ok(writer.spell(&Batch::new(column.len(), vec![column.clone()])?))
    }

    fn spell_each(formatters: &[Self], rows: &Batch) -> Result<Vec<Spelled>> {
        formatters.iter().zip(rows.columns()).map(|(formatter, column)| formatter.spell(column)).collect()
    }
}

impl LineWriter {
    /// The writer of rows with these `fields`, each of which has one of the `formatters`.
    pub fn new(fields: &[Field], formatters: Vec<Formatter>, delimiters: Delimiters) -> Result<Self> {
        delimiters.check()?;
        if fields.is_empty() {
            bail!("there are no columns to write");
        }
        // Quotes around every field are just a longer separator.
        let quote = delimiters.quote.filter(|_| delimiters.quote_all).map(String::from).unwrap_or_default();
        let between = format!("{quote}{}{quote}", delimiters.separator);
        let last = format!("{quote}{}", delimiters.row_separator);
        let quoter = Quoter::new(&delimiters);
        let writers =
            fields.iter().zip(formatters).enumerate().map(|(position, (field, formatter))| FieldWriter {
                kernel: Kernel::of(field.kind, &formatter, |byte| quoter.specials.contains(&byte)),
                formatter,
                tails: Tail::split(if position + 1 < fields.len() { &between } else { &last }),
            });
        Ok(Self {
            width: Width::widest(),
            head: if quote.is_empty() { Vec::new() } else { Tail::split(&quote) },
            fields: writers.collect(),
            bare_length: quote.len() + (fields.len() - 1) * between.len() + last.len(),
            quoter,
            delimiters,
            guards_formulas: false,
        })
    }

    /// Whether each text goes through [`guard_formula`]. It starts out false.
    pub fn guarding_formulas(self, guards_formulas: bool) -> Self {
        Self { guards_formulas, ..self }
    }

    /// Appends a line for each of `rows`.
    pub fn write(&self, rows: &Batch, out: &mut Vec<u8>) {
        self.write_to(rows, &[], &mut Output { text: out, ends: None });
    }

    /// Whether the column at `position` may be among those that are [`Carried`].
    pub fn may_carry(&self, position: usize) -> bool {
        let Delimiters { separator, quote_all, .. } = &self.delimiters;
        separator.len() == 1
            && !quote_all
            && !self.guards_formulas
            && self.fields[position].formatter.is_plain()
    }

    /// As [`LineWriter::write`], but it copies the `carried` columns, which are in order, unless any needs quotes.
    pub fn write_carrying(&self, rows: &Batch, carried: &[Carried], out: &mut Vec<u8>) {
        if let [only] = carried
            && only.columns.len() == self.fields.len()
            && self.delimiters.row_separator == "\n"
            && self.width.run(WholeLines { copying: self.copying(only), out })
        {
            return;
        }
        let before = out.len();
        if !self.write_to(rows, carried, &mut Output { text: out, ends: None }) {
            out.truncate(before);
            self.write(rows, out);
        }
    }

    /// The line of each of `rows`, for a writer that does more than put them one after another.
    pub fn spell(&self, rows: &Batch) -> Spelled {
        let (mut text, mut ends) = (Vec::new(), vec![0]);
        ends.reserve(rows.len());
        self.write_to(rows, &[], &mut Output { text: &mut text, ends: Some(&mut ends) });
        Spelled { text, ends }
    }

    fn copying<'a>(&self, carried: &'a Carried) -> Copying<'a> {
        Copying::new(carried, self.delimiters.separator.as_bytes()[0], self.quoter.specials)
    }

    /// It gives false, and stops, if a `carried` field may need quotes.
    fn write_to(&self, rows: &Batch, carried: &[Carried], out: &mut Output) -> bool {
        let guarded = self.guards_formulas.then(|| formulas::guard_rows(rows)).flatten();
        let rows = guarded.as_ref().unwrap_or(rows);
        let columns = || self.fields.iter().zip(rows.columns());
        let spelled: Vec<_> = columns().map(|(field, column)| field.spell(column)).collect();
        let mut cells = Vec::new();
        let mut runs = carried.iter().peekable();
        for (position, ((field, column), spelled)) in columns().zip(&spelled).enumerate() {
            let of_field =
                match (runs.peek().copied().filter(|run| run.columns.contains(&position)), &field.kernel) {
                    (Some(run), _) if position + 1 < run.columns.end => continue,
                    (Some(run), _) => {
                        runs.next();
                        Cells::Copied(self.copying(run))
                    }
                    (None, Some(kernel)) => Cells::Values(Values::new(kernel, column)),
                    (None, None) => {
                        Cells::Texts(Texts::new(spelled.as_ref().unwrap_or_else(|| column.texts())))
                    }
                };
            cells.push((of_field, &field.tails[..]));
        }
        Tile::lend(|tile| self.width.run(Tiles { writer: self, rows, cells: &mut cells, tile, out }))
    }

    #[inline(always)]
    fn write_tiles(
        &self,
        lanes: impl Lanes,
        rows: &Batch,
        cells: &mut [(Cells, &[Tail])],
        tile: &mut Tile,
        out: &mut Output,
    ) -> bool {
        let mut start = 0;
        while start < rows.len() {
            let wanted = start..rows.len().min(start + ROWS);
            let mut longest = self.bare_length;
            for (cells, _) in &mut *cells {
                longest += match cells {
                    Cells::Copied(copying) => copying.measure(wanted.clone()),
                    Cells::Values(_) => Kernel::WIDEST,
                    Cells::Texts(texts) => texts.measure(wanted.clone()),
                };
            }
            let taken = start..start + tile.begin(wanted.len(), longest);
            if taken.is_empty() {
                self.write_plainly(rows, start, out);
                start += 1;
                continue;
            }
            tile.add_to_all(&self.head);
            for (cells, tails) in &*cells {
                match cells {
                    Cells::Copied(copying) => {
                        if !copying.add(lanes, taken.clone(), tails[0], tile) {
                            return false;
                        }
                    }
                    Cells::Values(values) => values.add(taken.clone(), tails[0], tile),
                    Cells::Texts(texts) => texts.add(lanes, taken.clone(), &self.quoter, tails[0], tile),
                }
                tile.add_to_all(&tails[1..]);
            }
            self.push_tile(tile, out);
            start = taken.end;
        }
        true
    }

    #[inline(always)]
    fn push_tile(&self, tile: &Tile, out: &mut Output) {
        let (shortest, longest) = tile.extremes();
        if longest > size_of::<Window>() || (shortest == self.bare_length && self.delimiters.quote.is_some())
        {
            for (slot, length) in tile.lines() {
                self.push_line(&slot[..length], out);
            }
            return;
        }
        // A copy of one length, whose end the next writes over, costs less than a call for each line.
        for (slot, length) in tile.lines() {
            let end = out.text.len() + length;
            out.text.extend_from_slice(&slot[..size_of::<Window>()]);
            out.text.truncate(end);
            out.end_line();
        }
    }

    /// Writes a row that may be too long for a tile.
    #[cold]
    fn write_plainly(&self, rows: &Batch, row: usize, out: &mut Output) {
        let texts = self.fields.iter().zip(rows.row(row)).map(|(field, value)| field.formatter.text(&value));
        let line = self.delimiters.join(texts) + &self.delimiters.row_separator;
        self.push_line(line.as_bytes(), out);
    }

    #[inline(always)]
    fn push_line(&self, line: &[u8], out: &mut Output) {
        // A line with nothing but separators would be read as no row at all.
        if line.len() == self.bare_length
            && let Delimiters { quote: Some(quote), quote_all: false, .. } = self.delimiters
        {
            out.text.extend_from_slice(&[quote as u8; 2]);
        }
        out.text.extend_from_slice(line);
        out.end_line();
    }
}

/// The writing of one batch, which is compiled for each width.
struct Tiles<'a, 'c, 't, 'o> {
    writer: &'a LineWriter,
    rows: &'a Batch,
    /// Each with what comes after it.
    cells: &'a mut [(Cells<'c>, &'c [Tail])],
    tile: &'a mut Tile<'t>,
    out: &'a mut Output<'o>,
}

impl Vectorized for Tiles<'_, '_, '_, '_> {
    type Output = bool;

    #[inline(always)]
    fn run(self, lanes: impl Lanes) -> bool {
        self.writer.write_tiles(lanes, self.rows, self.cells, self.tile, self.out)
    }
}

impl Output<'_> {
    #[inline(always)]
    fn end_line(&mut self) {
        if let Some(ends) = &mut self.ends {
            ends.push(self.text.len());
        }
    }
}

impl FieldWriter {
    /// The column as strings, if it has no kernel and doesn't hold its own spelling already.
    fn spell(&self, column: &Column) -> Option<arrow_array::StringViewArray> {
        let is_spelled = match column.kind() {
            Type::String | Type::Char => true,
            Type::BigDecimal => {
                self.formatter.is_plain() && column.texts().bytes_iter().all(|text| !text.contains(&b'E'))
            }
            _ => false,
        };
        if is_spelled || self.kernel.is_some() {
            return None;
        }
        let (mut texts, mut text) = (StringViewBuilder::with_capacity(column.array().len()), Vec::new());
        for row in 0..column.len() {
            text.clear();
            self.formatter.write(column, row, &mut text);
            texts.append_value(String::from_utf8_lossy(&text));
        }
        Some(texts.finish())
    }
}
