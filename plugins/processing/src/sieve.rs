//! Telling the first row of each key from the later ones, however many keys there are.
//!
//! A sieve that has run out of memory is closed: it still knows its keys, but takes no new ones. The rows
//! with other keys stay undecided, and wait in a [`Backlog`] until the input has ended.

use std::{collections::BTreeMap, ops::Range, sync::Mutex};

use rowmill_sdk::{Position, memory::KeptRef, prelude::*};

use crate::{
    keys::{KeyTable, Keys, NONE, find_all},
    spill::{self, KEY, Merge, NUMBER, Pages, Scatter, Spill},
    store::cells,
};

const UNDECIDED: u8 = 0;
pub const FIRST: u8 = 1;
/// Only a sieve that counts tells this from [`LATER`].
pub const SECOND: u8 = 2;
pub const LATER: u8 = 3;

#[derive(Default)]
pub struct Sieve {
    keys: KeyTable,
    /// If it counts, the latest rank of each key.
    counts: Option<Vec<u8>>,
    /// Once it is closed, the keys of the undecided rows.
    undecided: Option<Scatter>,
    undecided_rows: i64,
}

/// Which of its key each row is.
pub struct Ranks {
    pub each: Vec<u8>,
    /// The numbers of the rows that are undecided.
    undecided: Range<i64>,
}

impl Sieve {
    pub fn new(counts: bool) -> Self {
        Self { counts: counts.then(Vec::new), ..Self::default() }
    }

    pub fn bytes(&self) -> usize {
        self.keys.bytes() + self.counts.as_ref().map_or(0, Vec::capacity)
    }

    pub fn is_closed(&self) -> bool {
        self.undecided.is_some()
    }

    pub fn close(&mut self, run: &Run) -> Result<()> {
        self.undecided = Some(Scatter::new(Spill::new(run)?, 0));
        Ok(())
    }

    pub fn sift(&mut self, keys: &Keys, hashes: &[u32]) -> Result<Ranks> {
        let (each, first) = (self.rank(keys, hashes)?, self.undecided_rows);
        if let Some(scatter) = &mut self.undecided {
            let key = Batch::new(keys.len(), vec![keys.to_column()?])?
                .filter(&cells::equal_to(&each, UNDECIDED))?;
            scatter
                .push(&key.with_columns(vec![key.column(0).clone(), spill::numbers(first, key.len())?])?)?;
            self.undecided_rows += key.len() as i64;
        }
        Ok(Ranks { each, undecided: first..self.undecided_rows })
    }

    fn rank(&mut self, keys: &Keys, hashes: &[u32]) -> Result<Vec<u8>> {
        let mut next = self.keys.len() as u32;
        let numbers = match self.is_closed() {
            true => find_all(keys, |_| &self.keys, |_, number| number),
            false => self.keys.number_all(keys, hashes)?,
        };
        let Some(counts) = &mut self.counts else {
            let rank = |number: u32| {
                let is_new = number == next;
                next += u32::from(is_new);
                if number == NONE { UNDECIDED } else { std::hint::select_unpredictable(is_new, FIRST, LATER) }
            };
            return Ok(numbers.into_iter().map(rank).collect());
        };
        counts.resize(self.keys.len(), UNDECIDED);
        let count = |count: &mut u8| {
            *count = (*count + 1).min(LATER);
            *count
        };
        Ok(numbers
            .into_iter()
            .map(|number| counts.get_mut(number as usize).map_or(UNDECIDED, count))
            .collect())
    }

    /// The numbers and the ranks of the undecided rows.
    fn decide(self) -> Result<Option<Merge>> {
        let Self { keys, counts, undecided: Some(scatter), .. } = self else { return Ok(None) };
        let (counts, spill) = (counts.is_some(), scatter.spill.clone());
        drop(keys);
        let own = spill.clone();
        let runs = spill
            .each_partition(scatter.finish()?, move |pages, room| decide(pages, counts, room, 1, &own))?;
        Merge::new(runs, &spill).map(Some)
    }
}

/// Ranks the rows of one partition, with a sieve of its own.
fn decide(partition: Pages, counts: bool, room: usize, depth: u32, spill: &Spill) -> Result<Pages> {
    let (mut sieve, mut decided) = (Sieve::new(counts), Vec::new());
    for page in partition {
        let rows = page.rows()?;
        let keys = Keys::from_column(rows.column(KEY));
        let ranks = sieve.rank(&keys, &keys.hashes())?;
        let undecided = cells::equal_to(&ranks, UNDECIDED);
        let ranked = vec![rows.column(NUMBER).clone(), cells::from_words(Type::Byte, ranks, None)?];
        decided.extend(spill.write(&rows.with_columns(ranked)?.filter(&!&undecided)?)?);
        if let Some(scatter) = &mut sieve.undecided {
            scatter.push(&rows.filter(&undecided)?)?;
        } else if sieve.bytes() > room {
            sieve.undecided = Some(Scatter::new(spill.clone(), depth));
        }
    }
    let partitions = sieve.undecided.take().map_or(Ok(Vec::new()), Scatter::finish)?;
    drop(sieve);
    let others = partitions.into_iter().map(|pages| decide(pages, counts, room, depth + 1, spill));
    Merge::to_one_run(others.chain([Ok(decided)]).collect::<Result<_>>()?, spill)
}

/// Rows that wait for their ranks in some sieves.
#[derive(Default)]
pub struct Backlog(Mutex<BTreeMap<Position, Parked>>);

type Parked = (KeptRef, Vec<Range<i64>>);

/// A batch that has waited, with the ranks of its undecided rows in each sieve.
pub struct Decided {
    rows: KeptRef,
    ranks: Vec<(Range<i64>, Vec<Batch>)>,
}

impl Backlog {
    /// `ranks` has those of each sieve. Rows that were decided may have been taken out of both.
    pub fn hold(&self, rows: &Batch, ranks: Vec<Ranks>, out: &Out) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let (mut columns, mut undecided) = (rows.columns().to_vec(), Vec::new());
        for own in ranks {
            columns.push(cells::from_words(Type::Byte, own.each, None)?);
            undecided.push(own.undecided);
        }
        let kept = out.spill(rows.with_columns(columns)?)?;
        self.0.lock()?.insert(out.position(), (kept, undecided));
        Ok(())
    }

    /// Gives the batches in order.
    pub fn release(&self, sieves: Vec<Sieve>) -> Result<impl Iterator<Item = Result<Decided>> + use<>> {
        let mut merges = sieves.into_iter().map(Sieve::decide).collect::<Result<Vec<_>>>()?;
        Ok(std::mem::take(&mut *self.0.lock()?).into_values().map(move |(rows, undecided)| {
            let ranks = merges.iter_mut().zip(undecided).map(|(merge, numbers)| {
                let parts = merge.as_mut().map_or(Ok(Vec::new()), |merge| merge.below(numbers.end))?;
                Ok((numbers, parts))
            });
            Ok(Decided { rows, ranks: ranks.collect::<Result<_>>()? })
        }))
    }
}

impl Decided {
    /// The rows, and their ranks in each sieve.
    pub fn open(self) -> Result<(Batch, Vec<Vec<u8>>)> {
        let rows = self.rows.rows()?;
        let (own, earlier) = rows.columns().split_at(rows.columns().len() - self.ranks.len());
        let ranks = earlier.iter().zip(&self.ranks).map(|(earlier, (numbers, parts))| {
            let mut decided = vec![UNDECIDED; (numbers.end - numbers.start) as usize];
            for part in parts {
                for (number, &rank) in
                    spill::numbers_in(part, 0).iter().zip(&cells::words::<u8>(part.column(1)))
                {
                    decided[(number - numbers.start) as usize] = rank;
                }
            }
            let mut ranks = cells::words::<u8>(earlier).to_vec();
            ranks
                .iter_mut()
                .filter(|rank| **rank == UNDECIDED)
                .zip(decided)
                .for_each(|(rank, new)| *rank = new);
            ranks
        });
        Ok((rows.with_columns(own.to_vec())?, ranks.collect()))
    }
}
