//! The first rows of a source, as text.

use std::sync::OnceLock;

use rowmill_sdk::{
    Origin,
    arrow_array::{Array, StringViewArray},
    prelude::*,
};
use rowmill_sdk_host::workbench::Account;

use super::{dates, shapes};
use crate::reader::Reader;

/// One column of a sample.
#[derive(Clone)]
pub struct Texts {
    pub name: String,
    pieces: Vec<Piece>,
    /// Whether the format itself says that they are strings, and no numbers.
    pub are_strings: bool,
    summary: OnceLock<Summary>,
    /// For each spelling of dates that has been tried, whether it reads all the values.
    pub fits_spelling: [OnceLock<bool>; dates::SPELLINGS],
}

/// The column's part of one batch.
#[derive(Clone)]
struct Piece {
    first_row: usize,
    texts: StringViewArray,
    origin: Option<Origin>,
}

/// What one pass over a column finds.
#[derive(Clone)]
pub struct Summary {
    shapes: Vec<String>,
    /// The first cell of each shape with its spaces, and how many cells have that shape.
    pub counts: Vec<(String, usize)>,
}

impl Texts {
    fn new(name: String, pieces: Vec<Piece>, are_strings: bool) -> Self {
        let fits_spelling = [const { OnceLock::new() }; _];
        Self { name, pieces, are_strings, summary: OnceLock::new(), fits_spelling }
    }

    /// Some of its rows, as a column of their own.
    pub fn subset(&self, rows: &[usize], name: String, are_strings: bool) -> Self {
        let texts = rows.iter().map(|&row| self.cell(row)).collect();
        let lines = rows.iter().map(|&row| self.line(row) as i64).collect();
        let origin = Some(Origin::on_lines("".into(), lines));
        Self::new(name, vec![Piece { first_row: 0, texts, origin }], are_strings)
    }

    fn piece_of(&self, row: usize) -> (&Piece, usize) {
        let piece = &self.pieces[self.pieces.partition_point(|piece| piece.first_row <= row) - 1];
        (piece, row - piece.first_row)
    }

    /// A row's text, unless it has none at all.
    pub fn cell(&self, row: usize) -> Option<&str> {
        let (Piece { texts, .. }, row) = self.piece_of(row);
        texts.is_valid(row).then(|| texts.value(row))
    }

    pub fn line(&self, row: usize) -> u64 {
        let (piece, row) = self.piece_of(row);
        piece.origin.as_ref().map_or(0, |origin| origin.line(row))
    }

    pub fn len(&self) -> usize {
        self.pieces.last().map_or(0, |piece| piece.first_row + piece.texts.len())
    }

    pub fn summary(&self) -> &Summary {
        self.summary.get_or_init(|| {
            let counts = shapes::count(self.pieces.iter().map(|piece| &piece.texts));
            let trimmed = counts.iter().map(|(text, _)| text.trim()).filter(|text| !text.is_empty());
            let trimmed = StringViewArray::from_iter_values(trimmed);
            Summary {
                shapes: shapes::count([&trimmed].into_iter())
                    .into_iter()
                    .map(|(first, _)| first.into())
                    .collect(),
                counts: counts.into_iter().map(|(first, count)| (first.into(), count)).collect(),
            }
        })
    }

    /// Among the [filled](Texts::filled) cells, the first of each [shape](shapes).
    pub fn shapes(&self) -> impl Iterator<Item = &str> {
        self.summary().shapes.iter().map(String::as_str)
    }

    /// The cells that hold more than spaces, without those, each after the number of its row.
    pub fn filled(&self) -> impl Iterator<Item = (usize, &str)> {
        let cells = self.pieces.iter().flat_map(|piece| (piece.first_row..).zip(&piece.texts));
        cells.filter_map(|(row, text)| Some((row, text?.trim()))).filter(|(_, text)| !text.is_empty())
    }
}

pub struct Sample {
    pub columns: Vec<Texts>,
    pub rows: usize,
    /// Whether the source has no more rows than these.
    pub is_whole: bool,
    pub bad_rows: u64,
}

impl Sample {
    /// Reads up to `limit` rows. Bad ones are only counted.
    pub fn take(reader: &Reader, limit: usize) -> Result<Self> {
        Self::take_strictly(&reader.clone().with("die_on_error", false), limit)
    }

    /// As [`Sample::take`], but fails at a bad row.
    pub fn take_strictly(reader: &Reader, limit: usize) -> Result<Self> {
        let read = reader.tap(limit).collect()?;
        let column = |(position, field): (usize, &Field)| {
            let mut next_row = 0;
            let pieces = read.batches.iter().map(|rows| {
                let first_row = next_row;
                next_row += rows.len();
                Piece {
                    first_row,
                    texts: rows.column(position).texts().clone(),
                    origin: rows.origin().cloned(),
                }
            });
            Texts::new(field.name.clone(), pieces.collect(), false)
        };
        let rows = read.batches.iter().map(Batch::len).sum();
        let columns = read.schema.iter().enumerate().map(column).collect();
        Ok(Self { columns, rows, is_whole: rows < limit, bad_rows: bad_rows(&read.account).0 })
    }
}

/// How many bad rows the reader of a job dropped, and the cause of the first.
pub fn bad_rows(account: &Account) -> (u64, Option<&str>) {
    let tally = account.jobs.first().and_then(|job| job.components.first()?.tally.as_ref());
    tally.map_or((0, None), |tally| {
        (tally.dropped.get("bad rows").copied().unwrap_or(0), tally.causes.first().map(String::as_str))
    })
}
