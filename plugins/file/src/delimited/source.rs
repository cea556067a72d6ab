//! One run of the reader.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use rowmill_sdk::prelude::*;

use super::{Reader, survey::Layout};
use crate::records::{Cutter, Morsel, Rows, Seam, Split};

pub struct Reading {
    reader: Arc<Reader>,
    /// The cutter, and a split that it has cut already.
    cutter: Mutex<(Cutter<Layout>, Option<Split<Layout>>)>,
    progress: Ordered<Progress>,
    /// Whether no more splits are wanted. Those already cut give nothing.
    is_done: AtomicBool,
}

struct Progress {
    seam: Seam,
    /// How many more rows the limit allows.
    allowed: Option<u64>,
}

impl Reading {
    pub fn new(reader: Arc<Reader>, cutter: Cutter<Layout>, first: Option<Split<Layout>>) -> Self {
        let progress = Ordered::new(Progress { seam: Seam::default(), allowed: reader.settings.limit });
        Self { reader, cutter: Mutex::new((cutter, first)), progress, is_done: AtomicBool::new(false) }
    }

    /// The part of reading that is done in order. It gives nothing once the limit has been reached.
    fn join(&self, morsel: Result<Morsel<Layout>>, out: &Out) -> Result<Option<Morsel<Layout>>> {
        let mut progress = out.turn(&self.progress)?;
        if self.is_done.load(Relaxed) {
            return Ok(None);
        }
        let mut morsel = morsel?;
        progress.seam.join(&mut morsel, |morsel| match self.reader.settings.footer.checked_sub(1) {
            Some(last) => morsel.records().len() - filled(morsel).nth_back(last).unwrap_or(0),
            None => 0,
        });
        if let Some(allowed) = &mut progress.allowed {
            let taken = filled(&morsel).take(usize::try_from(*allowed).unwrap_or(usize::MAX));
            let (count, end) = taken.fold((0, 0), |(count, _), position| (count + 1, position + 1));
            *allowed -= count;
            if *allowed == 0 {
                morsel.truncate(end);
                morsel.failure = None;
            }
        }
        self.is_done.store(progress.allowed == Some(0) || morsel.failure.is_some(), Relaxed);
        Ok(Some(morsel))
    }
}

/// The positions of the records that are not blank.
fn filled(morsel: &Morsel<Layout>) -> impl DoubleEndedIterator<Item = usize> {
    let records = morsel.records().iter().enumerate();
    records
        .filter(|(_, record)| !morsel.is_blank(record, morsel.file.layout.width))
        .map(|(position, _)| position)
}

impl Source for Reading {
    type Split = Split<Layout>;

    fn next_split(&self, _: &Run) -> Result<Option<Self::Split>> {
        if self.is_done.load(Relaxed) {
            return Ok(None);
        }
        let (cutter, first) = &mut *self.cutter.lock()?;
        Ok(first.take().or_else(|| cutter.next(|head| self.reader.survey.of(head))))
    }

    fn read(&self, split: Self::Split, out: &mut Out) -> Result<()> {
        let Some(mut morsel) = self.join(split.index(), out)? else { return Ok(()) };
        let (failure, width) = (morsel.failure.take(), morsel.file.layout.width);
        let rows = morsel.into_rows(width, out)?;
        let Reader { parsers, main, .. } = &*self.reader;
        for records in rows.records.chunks(Rows::<Layout>::MOST_CELLS / parsers.len().max(1)) {
            let (batch, mut bad) = rows.parse(records, parsers, &rows.file.layout.columns)?;
            rows.quote_records(records, &mut bad);
            let stops = !bad.is_empty() && out.stops_at_bad_row();
            let good = out.reject(batch, bad)?;
            out.send(*main, good)?;
            if stops {
                break;
            }
        }
        failure.map_or(Ok(()), Err)
    }

    fn progress(&self) -> Option<(u64, u64)> {
        self.cutter.lock().ok()?.0.progress()
    }
}
