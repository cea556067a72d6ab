//! One run of a watermark: which rows are new, and where the mark goes.

use std::{collections::HashMap, sync::Arc};

use rowmill_sdk::{DateTime, JobInfo, arrow_buffer::BooleanBufferBuilder, prelude::*, text};
use xxhash_rust::xxh3::xxh3_128;

use super::{
    ledger::Pass,
    point::{self, Point, Scale},
    state::Fingerprint,
};

/// What planning has settled.
pub struct Layout {
    pub column: usize,
    pub column_name: String,
    pub scale: Scale,
    pub key: Vec<usize>,
    /// Whether the key is the whole row, for want of a real one. Equal rows are then separate rows.
    pub counts_repeats: bool,
    /// The `start` setting, which counts only while no state is stored.
    pub start: Option<Point>,
    pub lookback: Point,
    pub main: Port,
}

pub struct Sieve {
    layout: Arc<Layout>,
    job: JobInfo,
    /// The mark stops short of this, or one mistyped year would hold back every later row.
    horizon: Option<Point>,
    pass: Arc<Pass>,
    /// With no key, how often this run of the subjob has met each row.
    met: Ordered<HashMap<Fingerprint, u32>>,
}

impl Sieve {
    pub fn new(layout: Arc<Layout>, pass: Arc<Pass>, run: &Run) -> Result<Self> {
        // A day's grace covers a source whose clock is in another zone.
        let horizon = layout.scale.is_time().then_some(point::whole(run.now()?.0 + DateTime::DAY));
        Ok(Self { layout, job: run.job()?, horizon, pass, met: Ordered::default() })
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
}

impl Transform for Sieve {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let (mut candidates, mut bad, mut older, mut bytes) = (Vec::new(), Vec::new(), 0, Vec::new());
        for (row, value) in rows.column(self.layout.column).values().enumerate() {
            match self.layout.scale.point(value, &self.job) {
                Ok(point) if Some(&point) < self.pass.floor.as_ref() => older += 1,
                Ok(point) => candidates.push((row, self.fingerprint(&rows, row, &point, &mut bytes), point)),
                Err(error) => bad.push(BadRow::new(row, error.in_column(&self.layout.column_name))),
            }
        }
        let good = out.reject_among(&rows, bad)?;

        let mut new = BooleanBufferBuilder::new(rows.len());
        new.append_n(rows.len(), false);
        let mut repeated = 0;
        let mut met = out.turn(&self.met)?;
        let mut admission = self.pass.admission()?;
        for (row, mut fingerprint, point) in candidates.into_iter().filter(|(row, ..)| good.value(*row)) {
            if self.layout.counts_repeats {
                let times = met.entry(fingerprint).or_default();
                fingerprint = fingerprint.wrapping_add((*times).into());
                *times = times.saturating_add(1);
            }
            let moves_mark = self.horizon.as_ref().is_none_or(|horizon| point <= *horizon);
            match admission.admit(point, fingerprint, moves_mark)? {
                true => new.set_bit(row, true),
                false => repeated += 1,
            }
        }
        drop((admission, met));

        out.drop_rows(older, "older than the mark");
        out.drop_rows(repeated, "passed before");
        out.send(self.layout.main, rows.filter(&new.finish())?)
    }

    fn finish(&self, run: &Run) -> Result<Option<Rest>> {
        if !self.pass.end()? {
            run.note_no_new_rows()?;
        }
        if let Some(highest) = self.pass.ledger.highest()? {
            run.set_own("HIGHEST", highest)?;
        }
        Ok(None)
    }
}
