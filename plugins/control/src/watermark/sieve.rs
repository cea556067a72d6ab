//! One run of a watermark: which rows are new, and where the mark goes.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use rowmill_sdk::{DateTime, JobInfo, arrow_buffer::BooleanBufferBuilder, prelude::*, text};
use xxhash_rust::xxh3::xxh3_128;

use super::{
    point::{self, Point, Scale},
    state::{Fingerprint, State},
};

/// What planning has settled.
pub struct Layout {
    pub column: usize,
    pub scale: Scale,
    pub key: Vec<usize>,
    /// Whether the key is the whole row, for want of a real one. Equal rows are then separate rows.
    pub counts_repeats: bool,
    pub lookback: Point,
    pub scope: Option<String>,
    pub main: Port,
}

pub struct Sieve {
    layout: Arc<Layout>,
    column: String,
    job: JobInfo,
    floor: Option<Point>,
    /// The mark stops short of this, or one mistyped year would hold back every later row.
    horizon: Option<Point>,
    /// The rows that earlier runs have passed.
    earlier: HashSet<Fingerprint>,
    progress: Ordered<Progress>,
}

struct Progress {
    state: State,
    /// How often this run has met each row.
    met: HashMap<Fingerprint, u32>,
    /// The length of `state.passed` at which to prune it again.
    prune_at: usize,
}

impl Sieve {
    pub fn new(layout: Arc<Layout>, state: State, run: &Run) -> Result<Self> {
        // A day's grace covers a source whose clock is in another zone.
        let horizon = layout.scale.is_time().then_some(point::whole(run.now()?.0 + DateTime::DAY));
        Ok(Self {
            column: state.column.clone(),
            job: run.job()?,
            floor: state.floor(&layout.lookback)?,
            horizon,
            earlier: state.passed.iter().map(|(_, fingerprint)| *fingerprint).collect(),
            progress: Ordered::new(Progress { state, met: HashMap::new(), prune_at: 0 }),
            layout,
        })
    }

    /// Each cell is followed by its length, or a mark for null, so that no two keys spell alike.
    fn fingerprint(&self, rows: &Batch, row: usize, point: &Point, bytes: &mut Vec<u8>) -> Fingerprint {
        bytes.clear();
        let key = self.layout.key.iter().map(|&column| rows.column(column).value(row));
        for value in key.chain([point.clone().into()]) {
            let start = bytes.len();
            text::write_value(&value, bytes);
            let length = if value.is_null() { u32::MAX } else { (bytes.len() - start) as u32 };
            bytes.extend(length.to_le_bytes());
        }
        xxh3_128(bytes)
    }

    /// Whether a row passes. If so, it is remembered.
    fn admit(&self, point: Point, fingerprint: Fingerprint, progress: &mut Progress) -> bool {
        let met = progress.met.entry(fingerprint).or_default();
        let repeats = std::mem::replace(met, met.saturating_add(1));
        let fingerprint = fingerprint.wrapping_add(repeats.into());
        if (repeats > 0 && !self.layout.counts_repeats) || self.earlier.contains(&fingerprint) {
            return false;
        }
        let state = &mut progress.state;
        if state.mark.as_ref() < Some(&point) && self.horizon.as_ref().is_none_or(|horizon| point <= *horizon)
        {
            state.mark = Some(point.clone());
        }
        state.passed.push((point, fingerprint));
        true
    }
}

impl Transform for Sieve {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let (mut candidates, mut bad, mut older, mut bytes) = (Vec::new(), Vec::new(), 0, Vec::new());
        for (row, value) in rows.column(self.layout.column).values().enumerate() {
            match self.layout.scale.point(value, &self.job) {
                Ok(point) if Some(&point) < self.floor.as_ref() => older += 1,
                Ok(point) => candidates.push((row, self.fingerprint(&rows, row, &point, &mut bytes), point)),
                Err(error) => bad.push(BadRow::new(row, error.in_column(&self.column))),
            }
        }
        let good = out.reject_among(&rows, bad)?;

        let mut new = BooleanBufferBuilder::new(rows.len());
        new.append_n(rows.len(), false);
        let mut repeated = 0;
        let mut progress = out.turn(&self.progress)?;
        for (row, fingerprint, point) in candidates.into_iter().filter(|(row, ..)| good.value(*row)) {
            match self.admit(point, fingerprint, &mut progress) {
                true => new.set_bit(row, true),
                false => repeated += 1,
            }
        }
        if progress.state.passed.len() > progress.prune_at {
            progress.state.prune(&self.layout.lookback)?;
            progress.prune_at = 2 * progress.state.passed.len();
        }
        drop(progress);

        out.drop_rows(older, "older than the mark");
        out.drop_rows(repeated, "passed before");
        out.send(self.layout.main, rows.filter(&new.finish())?)
    }

    fn finish(&self, run: &Run) -> Result<Option<Rest>> {
        let state = &mut self.progress.lock()?.state;
        state.prune(&self.layout.lookback)?;
        // Until a row has passed there is nothing to keep, and `start` can still be corrected.
        if state.mark.is_some() || !state.passed.is_empty() {
            state.save(self.layout.scope.as_deref(), run)?;
        }
        Ok(None)
    }
}
