//! Writing whole batches, and still finding each row that the database refuses.

use std::num::NonZeroU64;

use rowmill_sdk::{ErrorKind, arrow_array::UInt32Array, prelude::*, tracing};
use rowmill_sdk_sql::Statement;

use super::Counts;
use crate::{
    fit::Fits,
    link::{Client, Held, Repeat, is_row_fault},
    sql::Dialect,
};

/// What puts a flow's rows into a table.
pub trait Target: Send + 'static {
    /// Takes all of `rows` or none. The inner error says why none. See [`Held::attempt`].
    fn write(&mut self, held: &mut Held, rows: &Batch) -> Result<Result<Counts>>;

    /// Comes after the last row.
    fn close(&mut self, held: &mut Held) -> Result<Counts>;
}

/// How a component's rows get to its table.
pub struct Route {
    pub client: Client,
    /// Where the table's columns are among the flow's.
    pub columns: Vec<usize>,
    pub fits: Fits,
    pub main: Port,
    /// Whether a refused batch leaves nothing in the table, so that it can be tried again in halves.
    pub undoable: bool,
    pub repeat: Repeat,
    /// Why a row may leave the table as it was, in a few words.
    pub skip_reason: &'static str,
    pub commit_every: Option<NonZeroU64>,
    pub generated_key: Option<GeneratedKey>,
}

/// The key that the database gives each new row.
pub struct GeneratedKey {
    /// Gives the key of the row that has just been inserted.
    pub query: Statement,
    /// Its column in `main`, which replaces one of the flow's or follows them all.
    pub position: usize,
}

/// Hands a flow's batches to `T` in order, fitted to a table.
pub struct Batches<T> {
    route: Route,
    progress: Ordered<Progress<T>>,
}

struct Progress<T> {
    target: T,
    counts: Counts,
    rejected: usize,
    /// The rows since the last commit.
    uncommitted: u64,
    /// Whether a row has failed the job, so that no later one may be written.
    has_failed: bool,
    /// The generated keys of the rows that the latest batch has added.
    keys: Vec<Value>,
}

impl<T: Target> Batches<T> {
    pub fn new(route: Route, target: T) -> Self {
        let progress = Progress {
            target,
            counts: Counts::default(),
            rejected: 0,
            uncommitted: 0,
            has_failed: false,
            keys: Vec::new(),
        };
        Self { route, progress: Ordered::new(progress) }
    }

    /// Writes `rows`, and lists those that are refused. A refused batch is halved until its bad rows
    /// stand alone. If the job `stops` at a bad row, so does this.
    fn write(&self, progress: &mut Progress<T>, rows: &Batch, stops: bool, run: &Run) -> Result<Vec<BadRow>> {
        let Route { client, undoable, repeat, commit_every, main, generated_key, .. } = &self.route;
        let every = commit_every.map_or(u64::MAX, NonZeroU64::get);
        let mut held = client.hold()?;
        let mut bad = Vec::new();
        let mut waiting = vec![(0, rows.len())];
        while let Some((start, all)) = waiting.pop().filter(|&(_, all)| all > 0) {
            run.check_stopped()?;
            let room = usize::try_from(every - progress.uncommitted).unwrap_or(usize::MAX);
            let count = if (*undoable || stops) && generated_key.is_none() { all.min(room) } else { 1 };
            waiting.extend((count < all).then_some((start + count, all - count)));
            let has_transactions = *undoable || held.dialect() != Dialect::MySql;
            if !has_transactions {
                held.credit_without_transaction(*repeat)?;
            }
            match progress.target.write(&mut held, &rows.slice(start, count))? {
                Ok(counts) => {
                    if let Some(key) = generated_key {
                        // Each database has its own type for it.
                        let value = held.fetch_value(key.query.clone())?.to_string().parse::<i64>();
                        progress.keys.push(
                            value
                                .map_err(|_| error!("the table has generated no key").at(["generated_key"]))?
                                .into(),
                        );
                    }
                    let dropped = if main.is_read() { 0 } else { counts.skipped };
                    if has_transactions {
                        held.credit(count as u64 - dropped, *repeat)?;
                    }
                    progress.counts += counts;
                    progress.uncommitted += count as u64;
                    if progress.uncommitted == every {
                        progress.uncommitted = 0;
                        held.commit()?;
                    }
                }
                Err(error) if !is_row_fault(&error) || (count > 1 && !undoable) => return Err(error),
                Err(_) if count > 1 => {
                    waiting.extend([(start + count / 2, count - count / 2), (start, count / 2)])
                }
                Err(error) => {
                    bad.push(BadRow::new(start, error));
                    if stops {
                        break;
                    }
                }
            }
        }
        Ok(bad)
    }
}

impl<T: Target> Transform for Batches<T> {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let Route { columns, fits, main, skip_reason, .. } = &self.route;
        let (fitted, mut bad) = fits.apply(&rows.select(columns))?;
        let stops = out.stops_at_bad_row();
        let mut is_good = vec![true; rows.len()];
        bad.iter().for_each(|bad| is_good[bad.row] = false);
        let good = (0..rows.len() as u32).take_while(|&row| !stops || is_good[row as usize]);
        let good: UInt32Array = good.filter(|&row| is_good[row as usize]).collect();
        let fitted = if bad.is_empty() { fitted } else { fitted.take(&good)? };

        let mut progress = out.turn(&self.progress)?;
        if std::mem::replace(&mut progress.has_failed, true) {
            return Err(error!("an earlier row has failed").of_kind(ErrorKind::Stopped));
        }
        let skipped_before = progress.counts.skipped;
        let refused = self.write(&mut progress, &fitted, stops, out)?;
        let skipped = (progress.counts.skipped - skipped_before) as usize;
        progress.rejected += rows.len() - fitted.len() + refused.len();
        bad.extend(refused.into_iter().map(|bad| BadRow::new(good.value(bad.row) as usize, bad.error)));
        progress.has_failed = stops && !bad.is_empty();
        let keys = std::mem::take(&mut progress.keys);
        drop(progress);

        let mut written = out.reject(rows, bad)?;
        if let Some(GeneratedKey { position, .. }) = self.route.generated_key {
            let mut columns = written.columns().to_vec();
            columns
                .splice(position..columns.len().min(position + 1), [Column::from_values(Type::Long, keys)?]);
            written = written.with_columns(columns)?;
        }
        // A step below may write the same rows to another table, so it gets those that were skipped too.
        if main.is_read() {
            return out.send(*main, written);
        }
        out.drop_rows(skipped, skip_reason);
        out.deliver(*main, written.slice(0, written.len().saturating_sub(skipped)))
    }

    fn finish(&self, run: &Run) -> Result<Option<Rest>> {
        let mut progress = self.progress.lock()?;
        let last = progress.target.close(&mut self.route.client.hold()?)?;
        progress.counts += last;
        let skipped = progress.counts.skipped;
        if skipped > 0 && self.route.main.is_read() {
            let (name, reason) = (run.component()?, self.route.skip_reason);
            tracing::warn!("`{name}` passed on {skipped} rows without writing them ({reason})");
        }
        run.set_own("NB_LINE_SKIPPED", Value::integer(skipped as i64))?;
        run.set_own("NB_LINE_REJECTED", Value::integer(progress.rejected as i64))?;
        progress.counts.publish(run).map(|()| None)
    }
}
