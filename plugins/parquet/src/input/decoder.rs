//! Decoding one file on many threads.
//!
//! A row group may be of any size, and a column can only be decoded from its start. So the columns are divided
//! among lanes, each with a reader of its own. A thread that wants a batch goes to whichever lanes are free. It
//! decodes the batches ahead of its own there too, and leaves those for the threads that want them.
//! While the lanes that it needs are taken, as when a large page is unpacked, it decodes later batches in the others.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use rowmill_sdk::{arrow_array::ArrayRef, prelude::*};

/// A wider file has several columns in each lane.
pub const MOST_LANES: usize = 32;

/// About the most bytes, and the most batches, that are decoded before any thread wants them.
const EARLY_BYTES: u64 = 8 << 20;
const EARLY_BATCHES: u64 = 16;

pub struct Decoder {
    pub name: Arc<str>,
    /// The rows that the footer promises.
    rows: u64,
    lanes: Vec<Mutex<Lane>>,
    /// How many batches a thread that has to wait may decode beyond its own.
    reach: u64,
    is_broken: AtomicBool,
}

/// Why a batch can't be had.
#[derive(Clone)]
pub struct Failure {
    /// The first batch that can't.
    pub batch: u64,
    pub cause: Error,
}

struct Lane {
    reader: ParquetRecordBatchReader,
    next: u64,
    /// The batches that have been decoded and not yet taken, by number.
    ready: BTreeMap<u64, Vec<ArrayRef>>,
    failure: Option<Failure>,
}

impl Decoder {
    /// The `readers` give batches of [`Batch::USUAL_ROWS`], and have the wanted columns among them in order.
    /// A row takes about `row_bytes` once it is decoded.
    pub fn new(name: Arc<str>, rows: u64, row_bytes: u64, readers: Vec<ParquetRecordBatchReader>) -> Self {
        let lane = |reader| Mutex::new(Lane { reader, next: 0, ready: BTreeMap::new(), failure: None });
        let reach = (EARLY_BYTES / Batch::USUAL_ROWS as u64 / row_bytes.max(1)).min(EARLY_BATCHES);
        let lanes = readers.into_iter().map(lane).collect();
        Self { name, rows, lanes, reach, is_broken: AtomicBool::new(false) }
    }

    /// How many rows the batch with this number has. Past the file's end, that is none.
    pub fn rows_in(&self, batch: u64) -> usize {
        self.rows.saturating_sub(Self::rows_before(batch)).min(Batch::USUAL_ROWS as u64) as usize
    }

    pub fn rows_before(batch: u64) -> u64 {
        batch * Batch::USUAL_ROWS as u64
    }

    /// Whether the first batch is known to fail, so that the file gives no rows at all.
    pub fn is_broken(&self) -> bool {
        self.is_broken.load(Relaxed)
    }

    /// Decodes the first batch now, so that [`Decoder::is_broken`] is certain.
    pub fn try_first_batch(&self) -> Result<()> {
        for lane in &self.lanes {
            self.advance(&mut *lane.lock()?, 0);
        }
        Ok(())
    }

    /// The columns of one batch, which can be taken once. Of several failures it gives the earliest, and of those
    /// the one in the first column, whichever thread has met which.
    pub fn take(&self, batch: u64) -> Result<Result<Vec<ArrayRef>, Failure>> {
        let mut taken = vec![Ok(Vec::new()); self.lanes.len()];
        let mut left = Vec::from_iter(0..self.lanes.len());
        while let Some(&first) = left.first() {
            let free = left.iter().find_map(|&number| Some((number, self.lanes[number].try_lock().ok()?)));
            let (number, mut lane) = match free {
                Some(free) => free,
                None if self.decode_early(batch) => continue,
                None => (first, self.lanes[first].lock()?),
            };
            self.advance(&mut lane, batch);
            taken[number] = match (lane.ready.remove(&batch), &lane.failure) {
                (Some(columns), _) => Ok(columns),
                (None, Some(failure)) => Err(failure.clone()),
                (None, None) => bail!("a batch of {} was read twice", self.name),
            };
            left.retain(|&other| other != number);
        }
        let earliest =
            taken.iter().filter_map(|lane| lane.as_ref().err()).min_by_key(|failure| failure.batch);
        Ok(match earliest {
            Some(failure) => Err(failure.clone()),
            None => Ok(taken.into_iter().flatten().flatten().collect()),
        })
    }

    /// Decodes one more batch within reach of `batch` in the free lane that is furthest behind, if there is one.
    fn decode_early(&self, batch: u64) -> bool {
        let may_go_on = |lane: &Lane| {
            lane.failure.is_none() && lane.next <= batch + self.reach && self.rows_in(lane.next) > 0
        };
        let free = self.lanes.iter().filter_map(|lane| lane.try_lock().ok()).filter(|lane| may_go_on(lane));
        let Some(mut lane) = free.min_by_key(|lane| lane.next) else { return false };
        let next = lane.next;
        self.advance(&mut lane, next);
        true
    }

    /// Decodes a lane up to and with the batch `last`, or until it fails.
    fn advance(&self, lane: &mut Lane, last: u64) {
        while lane.next <= last && lane.failure.is_none() {
            let batch = lane.next;
            match self.decode(&mut lane.reader, batch).context(|| format!("can't read {}", self.name)) {
                Ok(columns) => drop(lane.ready.insert(batch, columns)),
                Err(cause) => {
                    self.is_broken.fetch_or(batch == 0, Relaxed);
                    lane.failure = Some(Failure { batch, cause });
                }
            }
            lane.next += 1;
        }
    }

    fn decode(&self, reader: &mut ParquetRecordBatchReader, batch: u64) -> Result<Vec<ArrayRef>> {
        let rows = reader.next().transpose()?.filter(|rows| rows.num_rows() == self.rows_in(batch));
        let has_surplus = self.rows_in(batch + 1) == 0 && reader.next().transpose()?.is_some();
        match rows {
            Some(rows) if !has_surplus => Ok(rows.into_parts().1),
            _ => bail!("a column doesn't have the {} rows that the footer gives", self.rows),
        }
    }
}
