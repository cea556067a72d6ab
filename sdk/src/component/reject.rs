//! Bad rows: each fails the job, goes to the `reject` port, or is dropped and counted.

use arrow_array::UInt32Array;
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use serde::{Deserialize, Serialize};

use super::{Out, Port};
use crate::{Batch, Column, Error, Field, Result, Schema, Type};

const ERROR_COLUMNS: [(&str, Type); 4] = [
    ("errorCode", Type::String),
    ("errorMessage", Type::String),
    ("errorLine", Type::Long),
    ("errorRecord", Type::String),
];

/// A row of a batch that could not be handled.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BadRow {
    /// Its position in the batch.
    pub row: usize,
    /// The cause, with the column and the value. The file and the line are added from the batch.
    pub error: Error,
    /// Its text as it came, if it came as text.
    #[serde(default)]
    pub record: Option<String>,
}

impl BadRow {
    /// How many causes the kernel is told of in one call, to show them.
    pub(crate) const REPORTED: usize = 5;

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
}

pub(super) struct RejectPort {
    pub port: Port,
    /// The component's own columns, less the error columns of an earlier reject.
    pub kept: Vec<usize>,
}

pub(super) fn schema(own: &Schema) -> (Schema, Vec<usize>) {
    let is_own = |position: &usize| ERROR_COLUMNS.iter().all(|(name, _)| *name != own[*position].name);
    let kept: Vec<usize> = (0..own.len()).filter(is_own).collect();
    let errors = ERROR_COLUMNS.map(|(name, kind)| Field::new(name, kind));
    (kept.iter().map(|&position| own[position].or_null()).chain(errors).collect(), kept)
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

    /// As [`Out::reject`], but marks the rows that go on: the good ones, or if the job fails, those
    /// ahead of the first bad one.
    pub fn reject_among(&mut self, rows: &Batch, mut bad: Vec<BadRow>) -> Result<BooleanBuffer> {
        bad.sort_by_key(|bad| bad.row);
        bad.dedup_by_key(|bad| bad.row);
        let Some(first) = bad.first() else { return Ok(BooleanBuffer::new_set(rows.len())) };
        if self.stops_at_bad_row() {
            let mut error = first.located(rows);
            if error.help.is_none() && self.wiring.reject.is_some() {
                error = error
                    .help("to go on past bad rows, read the `reject` port or set `die_on_error = false`");
            }
            self.emitted.failure.get_or_insert(error);
            return Ok(BooleanBuffer::collect_bool(rows.len(), |row| row < first.row));
        }

        if let Some(reject) = self.read_reject_port() {
            let (port, own) = (reject.port, rows.select(&reject.kept));
            self.send(port, with_error_columns(&own, &bad)?)?;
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
        with_error_columns(&rows.select(kept), reasons)
    }

    fn read_reject_port(&self) -> Option<&RejectPort> {
        self.wiring.reject.as_ref().filter(|reject| reject.port.is_read())
    }
}

fn with_error_columns(own: &Batch, bad: &[BadRow]) -> Result<Batch> {
    let rows = own.take(&bad.iter().map(|bad| bad.row as u32).collect::<UInt32Array>())?;
    let lines = (0..rows.len()).map(|row| rows.origin().map(|origin| origin.line(row) as i64));
    let errors = [
        Column::from_texts(bad.iter().map(|bad| bad.error.code.as_deref())),
        Column::from_texts(bad.iter().map(|bad| Some(bad.error.to_string()))),
        Column::from_values(Type::Long, lines)?,
        Column::from_texts(bad.iter().map(|bad| bad.record.as_deref())),
    ];
    rows.with_columns(rows.columns().iter().cloned().chain(errors).collect())
}
