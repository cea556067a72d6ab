//! Writing whole batches, and still finding each row that the database refuses.

use std::sync::atomic::{AtomicI64, Ordering};

use rowmill_sdk::{ErrorKind, arrow_array::UInt32Array, prelude::*};

use crate::{
    fit::Fits,
    link::{Held, Session, is_row_fault},
};

/// Hands a flow's batches to `S` in order, fitted to a table.
pub struct Batches<S> {
    /// Where the table's columns are among the flow's.
    columns: Vec<usize>,
    fits: Fits,
    main: Port,
    /// Whether a refused batch leaves nothing in the table, so that it can be tried again in halves.
    undoable: bool,
    /// With it, whether a row has failed the job, so that no later one may be written.
    state: Ordered<(S, bool)>,
    rejected: AtomicI64,
}

impl<S> Batches<S> {
    pub fn new(columns: Vec<usize>, fits: Fits, main: Port, undoable: bool, state: S) -> Self {
        Self { columns, fits, main, undoable, state: Ordered::new((state, false)), rejected: 0.into() }
    }

    /// `write` does all the rows that it gets or none, and its inner error says why not. A refused
    /// batch is halved until its bad rows stand alone. `room` is the most rows that it can take now.
    pub fn process(
        &self,
        session: &Session,
        rows: Batch,
        out: &mut Out,
        room: impl Fn(&S) -> usize,
        write: impl Fn(&mut Held, &mut S, &Batch) -> Result<Result<()>>,
    ) -> Result<()> {
        let (fitted, mut bad) = self.fits.apply(&rows.select(&self.columns))?;
        let stops = out.stops_at_bad_row();
        let mut is_good = vec![true; rows.len()];
        bad.iter().for_each(|bad| is_good[bad.row] = false);
        let good = (0..rows.len() as u32).take_while(|&row| !stops || is_good[row as usize]);
        let good: UInt32Array = good.filter(|&row| is_good[row as usize]).collect();
        let fitted = if bad.is_empty() { fitted } else { fitted.take(&good)? };

        let mut turn = out.turn(&self.state)?;
        let (state, failed) = &mut *turn;
        if std::mem::replace(failed, true) {
            return Err(error!("an earlier row has failed").of_kind(ErrorKind::Stopped));
        }
        let mut waiting = vec![(0, fitted.len())];
        session.watched(out, |held| {
            while let Some((start, all)) = waiting.pop().filter(|&(_, all)| all > 0) {
                out.check_stopped()?;
                let count = if self.undoable || stops { all.min(room(state)) } else { 1 };
                waiting.extend((count < all).then_some((start + count, all - count)));
                match write(held, state, &fitted.slice(start, count))? {
                    Ok(()) => {}
                    Err(error) if !is_row_fault(&error) || (count > 1 && !self.undoable) => {
                        return Err(error);
                    }
                    Err(_) if count > 1 => {
                        waiting.extend([(start + count / 2, count - count / 2), (start, count / 2)])
                    }
                    Err(error) => {
                        bad.push(BadRow::new(good.value(start) as usize, error));
                        if stops {
                            break;
                        }
                    }
                }
            }
            Ok(())
        })?;
        *failed = stops && !bad.is_empty();
        drop(turn);

        let count = rows.len();
        let written = out.reject(rows, bad)?;
        self.rejected.fetch_add((count - written.len()) as i64, Ordering::Relaxed);
        out.deliver(self.main, written)
    }

    /// Gives the state to `finish`, and sets `NB_LINE_REJECTED`.
    pub fn finish(&self, run: &Run, finish: impl FnOnce(&mut S) -> Result<()>) -> Result<()> {
        run.set_own("NB_LINE_REJECTED", Value::integer(self.rejected.load(Ordering::Relaxed)))?;
        finish(&mut self.state.lock()?.0)
    }
}
