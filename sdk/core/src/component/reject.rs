//! Bad rows: each fails the job, goes to the `reject` port, or is dropped and counted.

use std::fmt::{Display, Write};

use arrow_array::UInt32Array;
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use serde::{Deserialize, Serialize};

use super::{Out, Port};
use crate::{Batch, Column, Error, Field, Result, Run, Schema, Type};

const ERROR_COLUMNS: [(&str, Type); 4] = [
    ("errorCode", Type::String),
    ("errorMessage", Type::String),
    ("errorLine", Type::Long),
    (BadRow::RECORD_COLUMN, Type::String),
];

/// A row of a batch that could not be handled.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BadRow {
    /// The row's position in the batch.
    pub row: usize,
    /// The cause, with the column and the value. The file and the line are added from the batch.
    pub error: Error,
    /// The row's original text, for the column `errorRecord`.
    #[serde(default)]
    pub record: Option<String>,
}

impl BadRow {
    /// How many causes the kernel is told of in one call, to show them.
    #[doc(hidden)]
    pub const REPORTED: usize = 5;

    /// The column of the `reject` port that holds [`record`](Self::record).
    pub const RECORD_COLUMN: &str = "errorRecord";

    /// The `errorCode` of a value that doesn't fit its column. A cause with a column and no code gets it.
    pub const INVALID_VALUE: &str = "invalid_value";
    /// The `errorCode` of a record that lacks fields, or is too narrow.
    pub const TOO_FEW_FIELDS: &str = "too_few_fields";
    /// The `errorCode` of a record that has extra fields, or is too wide.
    pub const TOO_MANY_FIELDS: &str = "too_many_fields";
    /// The `errorCode` of a record that breaks its format's syntax.
    pub const MALFORMED: &str = "malformed";
    /// The `errorCode` of bytes that are not of the `encoding`.
    pub const WRONG_ENCODING: &str = "wrong_encoding";
    /// The `errorCode` of text that a regular expression doesn't match.
    pub const NO_MATCH: &str = "no_match";
    /// The `errorCode` of a cause that has neither a code nor a column.
    const OTHER: &str = "bad_row";
    const CUT_SHORT: &str = "cut_short";

    /// Turns the cause of a file's last row into a fault of the file, which fails the job whatever
    /// `die_on_error` says, since nobody knows how many rows are missing.
    pub fn cut_short(cause: Error) -> Error {
        cause
            .context("the file ends in the middle of a row, so it seems cut short")
            .with_code(Self::CUT_SHORT)
            .help("get the whole file, or wait until it has been written")
    }

    /// A bad row with no text of its own.
    pub fn new(row: usize, error: Error) -> Self {
        Self { row, error, record: None }
    }

    /// Its cause, with the file and the line if `rows` knows them.
    pub fn located(&self, rows: &Batch) -> Error {
        let mut error = self.error.clone();
        error.serial = rows.serials().and_then(|serials| serials.value(self.row).as_long());
        match rows.origin() {
            Some(origin) => error.context(format!("{}, line {}", origin.source(), origin.line(self.row))),
            None => error,
        }
    }

    fn code(&self) -> &str {
        let general = if self.error.column.is_some() { Self::INVALID_VALUE } else { Self::OTHER };
        self.error.code.as_deref().unwrap_or(general)
    }
}

pub(super) struct RejectPort {
    pub port: Port,
    /// The component's own columns, less the error columns of an earlier reject.
    pub kept: Vec<usize>,
}

pub(super) fn schema(columns: &Schema) -> (Schema, Vec<usize>) {
    let is_kept = |position: &usize| ERROR_COLUMNS.iter().all(|(name, _)| *name != columns[*position].name);
    let kept: Vec<usize> = (0..columns.len()).filter(is_kept).collect();
    let errors = ERROR_COLUMNS.map(|(name, kind)| Field::new(name, kind));
    (kept.iter().map(|&position| columns[position].or_null()).chain(errors).collect(), kept)
}

impl Out<'_> {
    /// Whether the first bad row fails the job, so that nothing may be done for the rows after it.
    pub fn stops_at_bad_row(&self) -> bool {
        self.wiring.die_on_error && self.read_reject_port().is_none()
    }

    /// Reports the bad ones among `rows`, and gives the rows that go on.
    ///
    /// `rows` has the columns given to [`Plan::reject_output`](super::Plan::reject_output). `bad`
    /// may be in any order, and of several causes for one row the first counts.
    pub fn reject(&mut self, rows: Batch, bad: Vec<BadRow>) -> Result<Batch> {
        if bad.is_empty() {
            return Ok(rows);
        }
        rows.filter(&self.reject_among(&rows, bad)?)
    }

    /// As [`Out::reject`], but returns a mask of the rows that go on. Those are the good rows or, if a bad
    /// row fails the job, the rows before the first bad one.
    pub fn reject_among(&mut self, rows: &Batch, mut bad: Vec<BadRow>) -> Result<BooleanBuffer> {
        bad.sort_by_key(|bad| bad.row);
        bad.dedup_by_key(|bad| bad.row);
        let Some(first) = bad.first() else { return Ok(BooleanBuffer::new_set(rows.len())) };
        if self.stops_at_bad_row() {
            let mut error = first.located(rows);
            // An encoding is the whole file's, so going on would lose every row that has an accent.
            let is_fault_of_row = first.code() != BadRow::WRONG_ENCODING;
            if error.help.is_none() && is_fault_of_row && self.wiring.reject.is_some() {
                error = error.help(advice(&first.error, bad.len(), rows.len()));
            }
            self.emitted.failure.get_or_insert(error);
            return Ok(BooleanBuffer::collect_bool(rows.len(), |row| row < first.row));
        }
        if let Some(last) = bad.pop_if(|last| last.code() == BadRow::CUT_SHORT) {
            let good = self.reject_among(rows, bad)?;
            self.emitted.failure.get_or_insert(last.located(rows));
            return Ok(&good & &BooleanBuffer::collect_bool(rows.len(), |row| row < last.row));
        }

        if let Some(reject) = self.read_reject_port() {
            self.send(reject.port, self.as_rejects(rows, &bad)?)?;
        }
        let room = BadRow::REPORTED.saturating_sub(self.emitted.first_bad.len());
        self.emitted.first_bad.extend(bad.iter().take(room).map(|bad| bad.located(rows)));
        self.emitted.bad_rows += bad.len() as u64;

        let mut good = BooleanBufferBuilder::new(rows.len());
        good.append_n(rows.len(), true);
        bad.iter().for_each(|bad| good.set_bit(bad.row, false));
        Ok(good.finish())
    }

    /// The rows that `reasons` name, as the `reject` port lays them out. This is for a component that
    /// sends rows there that are unwanted rather than bad.
    pub fn as_rejects(&self, rows: &Batch, reasons: &[BadRow]) -> Result<Batch> {
        let kept = self.wiring.reject.as_ref().map_or(&[][..], |reject| &reject.kept);
        with_error_columns(&rows.select(kept), reasons, self)
    }

    fn read_reject_port(&self) -> Option<&RejectPort> {
        self.wiring.reject.as_ref().filter(|reject| reject.port.is_read())
    }
}

/// The help for the first of `bad` rows among so many `rows`. If most are bad, a setting is likely to be
/// wrong, and going on would lose them all.
fn advice(cause: &Error, bad: usize, rows: usize) -> String {
    if bad < 2 || 2 * bad <= rows {
        return "to keep bad rows and go on, read the `reject` port; to drop them, set `die_on_error = false`".into();
    }
    let suspects = match (cause.code.as_deref(), &cause.column) {
        (Some(BadRow::TOO_FEW_FIELDS | BadRow::TOO_MANY_FIELDS), _) => {
            "that `schema` has a column for each field, and any `separator` and `quote`".into()
        }
        (Some(BadRow::NO_MATCH), _) => "`pattern`".into(),
        (None | Some(BadRow::INVALID_VALUE), Some(column)) => {
            format!("the type and `pattern` of `{column}` in `schema`, and a reader's `null`")
        }
        _ => "the component's settings".into(),
    };
    format!("most rows here are bad, so check {suspects}; if they are right, read the `reject` port")
}

fn with_error_columns(kept: &Batch, bad: &[BadRow], run: &Run) -> Result<Batch> {
    let rows = kept.take(&bad.iter().map(|bad| bad.row as u32).collect::<UInt32Array>())?;
    let lines = (0..rows.len()).map(|row| rows.origin().map(|origin| origin.line(row) as i64));
    // Among several files, `errorLine` alone would not lead to the row.
    let file = rows.origin().filter(|origin| origin.is_one_of_several());
    let file = file.map(|origin| format!("{}: ", origin.source())).unwrap_or_default();
    let errors = [
        Column::from_texts(bad.iter().map(|bad| Some(bad.code()))),
        masked(&file, bad.iter().map(|bad| Some(&bad.error)), run)?,
        Column::from_values(Type::Long, lines)?,
        masked("", bad.iter().map(|bad| bad.record.as_deref()), run)?,
    ];
    rows.with_columns(rows.columns().iter().cloned().chain(errors).collect())
}

/// A column of `texts`, each after `prefix` and with its secrets starred out.
///
/// A call to the kernel costs more than a bad row does, so the texts are joined and masked in one.
fn masked(prefix: &str, texts: impl Iterator<Item = Option<impl Display>>, run: &Run) -> Result<Column> {
    /// Unicode keeps this code out of text.
    const END: char = '\u{FFFF}';
    let mut joined = String::new();
    let mut ranges = Vec::new();
    for text in texts {
        let start = joined.len();
        if let Some(text) = &text {
            joined.push_str(prefix);
            write!(joined, "{text}")?;
        }
        ranges.push(text.map(|_| start..joined.len()));
        joined.push(END);
    }
    let originals = ranges.iter().map(|range| range.clone().map(|range| &joined[range]));
    let starred = run.mask(joined.clone())?;
    if starred == joined {
        return Ok(Column::from_texts(originals));
    }
    let pieces: Vec<&str> = starred.split_terminator(END).collect();
    if pieces.len() == ranges.len() {
        return Ok(Column::from_texts(
            originals.zip(pieces).map(|(original, piece)| original.and(Some(piece))),
        ));
    }
    // A text holds the separator after all.
    let one_by_one = originals.map(|text| text.map(|text| run.mask(text.into())).transpose());
    Ok(Column::from_texts(one_by_one.collect::<Result<Vec<_>>>()?))
}
