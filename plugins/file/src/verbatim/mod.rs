//! The text that this thread has last read, kept so that a writer can copy the fields which no step has changed.
//!
//! One thread takes a morsel from its reader to its writers, and a column that only passes through keeps its
//! buffers. Buffers never change, and these are kept alive, so a column with the same buffers has the same
//! values. After a filter or a join, the rows' lines tell which they were, and the values themselves are compared.
//! A writer that finds no such column spells the values, which gives the same bytes.

mod sameness;

use std::{cell::RefCell, ops::Range, sync::Arc};

use rowmill_sdk::{Origin, prelude::*};
use rowmill_sdk_lines::{Carried, LineWriter};
use rowmill_sdk_text::{SharedText, Span, lanes::Width};
use sameness::Stored;

/// A longer text is not kept, since no budget counts it.
const LONGEST_TEXT: usize = 4 << 20;

/// With fewer than one row in so many left of a batch, spelling those costs less than looking over its cells.
const SPARSEST: usize = 4;

thread_local! {
    /// A file with several types of record gives a batch for each.
    static LAST_READ: RefCell<Vec<Verbatim>> = const { RefCell::new(Vec::new()) };
}

/// Where one batch was read from.
pub struct Verbatim {
    pub text: SharedText,
    pub cells: Arc<Vec<Span>>,
    /// Where each row's cells start among `cells`.
    pub firsts: Vec<u32>,
    /// The columns whose every cell is its value's plain spelling, each with its position in a record.
    pub columns: Vec<(Column, usize)>,
    pub origin: Option<Origin>,
}

/// Frees the last morsel, so that the next can use its memory.
pub fn forget() {
    LAST_READ.with_borrow_mut(Vec::clear);
}

/// Appends a line for each of `rows`.
pub fn write(writer: &LineWriter, rows: &Batch, out: &mut Vec<u8>) {
    LAST_READ.with_borrow(|batches| {
        let carried =
            batches.iter().map(|batch| batch.carried(writer, rows)).find(|carried| !carried.is_empty());
        writer.write_carrying(rows, &carried.unwrap_or_default(), out);
    });
}

impl Verbatim {
    /// Keeps it until this thread reads another morsel.
    pub fn remember(self) {
        if self.columns.len() > 1 && !self.firsts.is_empty() && self.text.len() <= LONGEST_TEXT {
            LAST_READ.with_borrow_mut(|batches| {
                batches.retain(|batch| Arc::ptr_eq(&batch.cells, &self.cells));
                batches.push(self);
            });
        }
    }

    /// The runs of two or more columns of `rows` that are neighbours in the text too.
    fn carried(&self, writer: &LineWriter, rows: &Batch) -> Vec<Carried<'_>> {
        if rows.len() == self.firsts.len() {
            return self.runs(
                &self.fields_of(writer, rows, |read, written| read.shares_buffers(written)),
                &self.firsts,
            );
        }
        let Some(picks) = self.picks(rows) else { return Vec::new() };
        let fields = self.fields_of(writer, rows, |read, written| read.gives(&picks, written));
        self.runs(&fields, &Vec::from_iter(picks.iter().map(|&row| self.firsts[row as usize])))
    }

    /// Which of its rows each of `rows` seems to be, going by their lines.
    fn picks(&self, rows: &Batch) -> Option<Vec<u32>> {
        let (first_line, origin) = (self.origin.as_ref()?.line(0), rows.origin()?);
        let pick =
            |row: usize| origin.line(row).wrapping_sub(first_line).min(self.firsts.len() as u64) as u32;
        let is_known = |&pick: &u32| pick as usize != self.firsts.len();
        if rows.len() * SPARSEST < self.firsts.len() {
            return None;
        }
        let picks = Vec::from_iter((0..rows.len()).map(pick));
        picks.iter().all(is_known).then_some(picks)
    }

    /// The runs among columns that are these `fields` of the records whose cells start at `firsts`.
    fn runs(&self, fields: &[Option<usize>], firsts: &[u32]) -> Vec<Carried<'_>> {
        let Some((first, last)) = fields.iter().flatten().min().zip(fields.iter().flatten().max()) else {
            return Vec::new();
        };
        let gaps = self.unusual_gaps(*first..*last);
        let are_neighbours = |left: &Option<usize>, right: &Option<usize>| {
            left.is_some_and(|left| *right == Some(left + 1) && gaps[left - first] == 0)
        };
        let mut carried = Vec::new();
        let mut start = 0;
        for run in fields.chunk_by(are_neighbours) {
            if let [Some(first), .., Some(last)] = *run {
                let cell = |row_start: u32, field: usize| self.cells[row_start as usize + field];
                let span =
                    |&row_start| Span { start: cell(row_start, first).start, end: cell(row_start, last).end };
                carried.push(Carried {
                    columns: start..start + run.len(),
                    text: self.text.as_bytes(),
                    spans: firsts.iter().map(span).collect(),
                    separator: self.text.as_bytes()[cell(self.firsts[0], first).end as usize],
                });
            }
            start += run.len();
        }
        carried
    }

    /// For each column of `rows` that `writer` may copy, its position in a record.
    fn fields_of(
        &self,
        writer: &LineWriter,
        rows: &Batch,
        are_same: impl Fn(&Stored, &Stored) -> bool,
    ) -> Vec<Option<usize>> {
        let read = Vec::from_iter(self.columns.iter().map(|(column, _)| Stored::of(column)));
        // Columns mostly keep their order, so each search starts where the last has ended.
        let mut next = 0;
        let field_of = |(position, column): (usize, &Column)| {
            let written = writer.may_carry(position).then(|| Stored::of(column))?;
            let is_same = |&at: &usize| are_same(&read[at], &written);
            let found = (next..read.len()).chain(0..next).find(is_same)?;
            next = found + 1;
            Some(self.columns[found].1)
        };
        rows.columns().iter().enumerate().map(field_of).collect()
    }

    /// For each of `fields`, zero if in every row just one byte stands between it and the next. Quotes take more.
    fn unusual_gaps(&self, fields: Range<usize>) -> Vec<u32> {
        let mut gaps = vec![0; fields.len()];
        // The first row has often been read last, since it straddles two blocks.
        let (first_row, others) = self.firsts.split_at(1);
        let all_cells = others.first().zip(others.last()).filter(|_| others.is_sorted());
        let all_cells =
            all_cells.map(|(&first, &last)| &self.cells[first as usize..=last as usize + fields.end]);
        let in_doubt = if all_cells.is_some_and(are_one_byte_apart) { first_row } else { &self.firsts };
        for &row_start in in_doubt {
            let cells = &self.cells[row_start as usize + fields.start..][..=fields.len()];
            for ((gap, cell), next) in gaps.iter_mut().zip(cells).zip(&cells[1..]) {
                *gap |= next.start.wrapping_sub(cell.end) ^ 1;
            }
        }
        gaps
    }
}

/// Whether just one byte stands between each cell and the next. One long loop is much faster than one for each row.
fn are_one_byte_apart(cells: &[Span]) -> bool {
    Width::widest().run_loops(
        #[inline(always)]
        || {
            for (cells, following) in cells.chunks(1024).zip(cells[1..].chunks(1024)) {
                let mut unusual = 0;
                for (cell, next) in cells.iter().zip(following) {
                    unusual |= next.start.wrapping_sub(cell.end) ^ 1;
                }
                if unusual != 0 {
                    return false;
                }
            }
            true
        },
    )
}

#[cfg(test)]
mod tests {
    use rowmill_sdk::{JobInfo, arrow_array::UInt32Array};
    use rowmill_sdk_lines::Delimiters;
    use rowmill_sdk_text::{Formatter, Parser, ReadOptions};

    use super::*;

    const KINDS: [(&str, [&str; 4]); 4] = [
        ("int", ["12", "-7", "", "012"]),
        ("decimal(6,2)", ["0.50", "-12.25", "", "1.5"]),
        (
            "string",
            ["plain", "", "a text that is much longer than one step of the writer's copying loop", "a;b"],
        ),
        ("string", ["é", "", "x", "a,b"]),
    ];

    #[test]
    fn copied_fields_are_the_same_as_spelled_ones() -> Result<()> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut copied_columns = [0; 2];
        for _ in 0..3500 {
            let kinds = Vec::from_iter((0..random.usize(2..6)).map(|_| KINDS[random.usize(..KINDS.len())]));
            let (count, oddness) = (random.usize(1..150), random.choice([0, 0, 1, 20]).unwrap());
            let mut text = String::new();
            let mut cells = Vec::new();
            let row_end = random.choice(["\n", "\n", "\r\n", ","]).unwrap();
            for (number, (_, samples)) in (1..).zip(kinds.iter().cycle().take(count * kinds.len())) {
                let sample = samples[if random.u8(..) < oddness { 3 } else { random.usize(..3) }];
                let quote = if random.u8(..) < oddness { "\"" } else { "" };
                cells.push(Span::new(text.len() + quote.len(), text.len() + quote.len() + sample.len()));
                text += &format!(
                    "{quote}{sample}{quote}{}",
                    if number % kinds.len() == 0 { row_end } else { "," }
                );
            }
            let text = SharedText::new(text.into_bytes()).unwrap();
            let (mut all, mut columns) = (Vec::new(), Vec::new());
            for (position, (kind, _)) in kinds.iter().enumerate() {
                let parser = Parser::new(
                    &Field::new("", kind.parse()?),
                    &ReadOptions::default(),
                    &JobInfo::default(),
                )?;
                let spans = cells[position..].iter().step_by(kinds.len()).copied();
                let (column, is_verbatim) = parser.parse_verbatim(&text, spans, &mut Vec::new())?;
                columns.extend(is_verbatim.then(|| (column.clone(), position)));
                all.push(column);
            }
            let firsts = (0..count).map(|row| (row * kinds.len()) as u32).collect();
            let origin = Origin::consecutive("in.csv".into(), 5);
            let read = Verbatim { text, cells: cells.into(), firsts, columns, origin: Some(origin.clone()) };

            let changed = random.usize(..all.len());
            match random.u8(..5) {
                0 => all.swap(0, changed),
                1 => all[changed] = all[changed].take(&(0..count as u32).rev().collect())?,
                // A null keeps the value that was read under it.
                2 => {
                    let valid = (0..count).map(|_| random.u8(..20) > 0).collect();
                    let rows = UInt32Array::new((0..count as u32).collect(), Some(valid));
                    all[changed] = all[changed].take(&rows)?;
                }
                _ => {}
            }
            let fields = Vec::from_iter(all.iter().map(|column| Field::new("", column.kind())));
            let delimiters = Delimiters {
                separator: random.choice([",", ";", ".", "||"]).unwrap().into(),
                quote: random.choice([Some('"'), Some('"'), None]).unwrap(),
                quote_all: random.u8(..8) == 0,
                ..Delimiters::default()
            };
            let writer = LineWriter::new(&fields, vec![Formatter::default(); all.len()], delimiters)?;
            let mut rows = Batch::new(count, all)?.with_origin(origin);
            let is_joined = random.bool();
            if is_joined {
                let matches = |row| std::iter::repeat_n(row, random.choice([0, 1, 1, 1, 2]).unwrap());
                rows = rows.take(&(0..count as u32).flat_map(matches).collect())?;
                // The lines are only a hint, so wrong ones must do no harm.
                if random.u8(..8) == 0 {
                    rows = rows.with_origin(Origin::consecutive("in.csv".into(), random.u64(4..7)));
                }
            }
            let copied = read.carried(&writer, &rows).iter().map(|run| run.columns.len()).sum::<usize>();
            copied_columns[usize::from(is_joined)] += copied;
            read.remember();
            let (mut copied, mut spelled) = (b"kept".to_vec(), b"kept".to_vec());
            write(&writer, &rows, &mut copied);
            writer.write(&rows, &mut spelled);
            assert_eq!(String::from_utf8(copied)?, String::from_utf8(spelled)?);
        }
        assert!(
            copied_columns.iter().all(|&count| count > 300),
            "only {copied_columns:?} columns were copied"
        );
        Ok(())
    }
}
