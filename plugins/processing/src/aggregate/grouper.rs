//! A grouping during one run of its subjob.
//!
//! Groups that outgrow memory are scattered as rows of states, and all later rows follow them. So each
//! group still gets its values in row order, and the number of its first row gives it its place.

use std::{
    ops::DerefMut,
    sync::{Arc, Mutex},
};

use rowmill_sdk::{Splits, memory::ReservationRef, prelude::*};

use super::groups::{Grouping, Partial, Totals};
use crate::{
    keys::{KeyTable, Keys, first_rows},
    sieve::{Backlog, Sieve},
    spill::{self, KEY, Merge, NUMBER, Pages, Scatter, Spill},
    store::cells,
};

/// Past this, what is left of a partition is one large group or a few, which dividing can't help.
const DEEPEST: u32 = 4;

pub struct Grouper {
    grouping: Arc<Grouping>,
    /// Whether it gets rows of states, which were made ahead of a shuffle.
    is_condensed: bool,
    state: Ordered<State>,
    /// Locked before the turn is passed. So batches are merged in order too, while the next is numbered.
    groups: Mutex<Groups>,
    backlog: Backlog,
}

struct State {
    /// One for each aggregate that takes distinct values.
    sieves: Vec<Sieve>,
    of_sieves: ReservationRef,
    table: KeyTable,
    of_groups: ReservationRef,
    /// Where rows go once the groups don't fit, and how many have gone there.
    scatter: Option<(Scatter, usize)>,
    /// Whether the rows there are numbered by their serial numbers.
    has_serials: bool,
}

/// The groups that are in memory, by the numbers that a [`KeyTable`] has given them.
#[derive(Default)]
struct Groups {
    count: usize,
    totals: Totals,
    /// The key columns of each group's first row.
    keys: Vec<Batch>,
    key_bytes: usize,
}

impl Groups {
    fn new(grouping: &Grouping) -> Self {
        Self { totals: Totals::new(&grouping.aggregates), ..Self::default() }
    }

    fn bytes(&self) -> usize {
        self.totals.bytes() + self.key_bytes
    }

    /// Merges each row into the group with its number, of `count` groups in all.
    fn add(&mut self, grouping: &Grouping, partial: &Partial, numbers: &[u32], count: usize) -> Result<()> {
        self.totals.merge(partial, numbers, count, &grouping.aggregates)?;
        let known = std::mem::replace(&mut self.count, count);
        if count > known {
            let new = cells::compact(&partial.keys.filter(&first_rows(numbers, known))?)?;
            self.key_bytes += new.memory_size();
            self.keys.push(new);
        }
        Ok(())
    }

    /// The totals, and the keys in parts of a batch's size, each with the number of its first group.
    fn into_parts(self) -> (Totals, impl Iterator<Item = (usize, Vec<Batch>)>) {
        let most = (cells::BATCH_BYTES * self.count / self.bytes().max(1)).clamp(1, Batch::USUAL_ROWS);
        let sliced = self.keys.into_iter().flat_map(move |keys| Vec::from_iter(keys.slices(most)));
        let (mut keys, mut count) = (sliced, 0);
        let parts = std::iter::from_fn(move || {
            let (first, mut part) = (count, Vec::new());
            while count - first < most
                && let Some(keys) = keys.next()
            {
                count += keys.len();
                part.push(keys);
            }
            (count > first).then_some((first, part))
        });
        (self.totals, parts)
    }

    /// Gives each group's state, as rows that stand for all that it has had.
    fn into_partials(self) -> impl Iterator<Item = Result<Partial>> {
        let (totals, parts) = self.into_parts();
        parts.map(move |(first, keys)| totals.partial(Batch::concat(&keys)?, first))
    }
}

fn scatter_numbered(scatter: &mut Scatter, count: &mut usize, partial: &Partial, keys: &Keys) -> Result<()> {
    let numbers =
        partial.keys.serials().cloned().map_or_else(|| spill::numbers(*count as i64, keys.len()), Ok)?;
    let head = vec![keys.to_column()?, numbers];
    *count += keys.len();
    scatter.push(&Batch::new(keys.len(), [head, partial.columns()].concat())?)
}

impl Grouper {
    pub fn new(grouping: &Arc<Grouping>, is_condensed: bool, run: &Run) -> Result<Self> {
        let state = State {
            sieves: grouping.sieves(),
            of_sieves: run.reserve()?,
            table: KeyTable::default(),
            of_groups: run.reserve()?,
            scatter: None,
            has_serials: false,
        };
        let (state, groups) = (Ordered::new(state), Mutex::new(Groups::new(grouping)));
        Ok(Self { grouping: grouping.clone(), is_condensed, state, groups, backlog: Backlog::default() })
    }

    /// Adds rows to their groups, and lets go of `state` as early as it can.
    fn add(
        &self,
        mut state: impl DerefMut<Target = State>,
        partial: &Partial,
        (keys, hashes): (&Keys, &[u32]),
        run: &Run,
    ) -> Result<()> {
        if let Some((scatter, count)) = &mut state.scatter {
            return scatter_numbered(scatter, count, partial, keys);
        }
        let (numbers, count) = (state.table.number_all(keys, hashes)?, state.table.len());
        let mut groups = self.groups.lock()?;
        if state.of_groups.resize(state.table.bytes() + groups.bytes())? {
            drop(state);
            return groups.add(&self.grouping, partial, &numbers, count);
        }
        groups.add(&self.grouping, partial, &numbers, count)?;
        (state.table, state.has_serials) = (KeyTable::default(), partial.keys.serials().is_some());
        let (scatter, count) = state.scatter.insert((Scatter::new(Spill::new(run)?, 0), 0));
        for partial in std::mem::take(&mut *groups).into_partials() {
            let partial = partial?;
            scatter_numbered(scatter, count, &partial, &self.grouping.keys(&partial.keys)?)?;
        }
        state.of_groups.resize(0).map(drop)
    }
}

impl Transform for Grouper {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let grouping = &*self.grouping;
        let partial = grouping.collapse(match self.is_condensed {
            true => grouping.partial_of(&rows, grouping.key.forms.len())?,
            false => grouping.lift(rows, out)?,
        })?;
        let distinct = partial.distinct_keys(partial.keys.columns(), &grouping.key.forms)?;
        let keys = grouping.keys(&partial.keys)?;
        let (hashes, distinct_hashes) =
            (keys.hashes(), distinct.iter().map(Keys::hashes).collect::<Vec<_>>());

        let mut state = out.turn(&self.state)?;
        let sought = state.sieves.iter_mut().zip(distinct.iter().zip(&distinct_hashes));
        let ranks =
            sought.map(|(sieve, (keys, hashes))| sieve.sift(keys, hashes)).collect::<Result<Vec<_>>>()?;
        if state.sieves.iter().any(Sieve::is_closed) {
            drop(state);
            return self.backlog.hold(&partial.keys.with_columns(partial.columns())?, ranks, out);
        }
        if !ranks.is_empty() && !state.of_sieves.resize(state.sieves.iter().map(Sieve::bytes).sum())? {
            state.sieves.iter_mut().try_for_each(|sieve| sieve.close(out))?;
        }
        let partial = partial.with_ranks(ranks.into_iter().map(|ranks| ranks.each).collect())?;
        self.add(state, &partial, (&keys, &hashes), out)
    }

    fn finish(&self, run: &Run) -> Result<Option<Rest>> {
        let (grouping, state) = (self.grouping.clone(), &mut *self.state.lock()?);
        state.of_sieves.resize(0)?;
        for decided in self.backlog.release(std::mem::take(&mut state.sieves))? {
            run.check_stopped()?;
            let (rows, ranks) = decided?.open()?;
            let partial = grouping.partial_of(&rows, grouping.key.forms.len())?;
            let partial = partial.with_ranks(ranks)?;
            let keys = grouping.keys(&partial.keys)?;
            self.add(&mut *state, &partial, (&keys, &keys.hashes()), run)?;
        }
        let Some((scatter, _)) = state.scatter.take() else {
            state.table = KeyTable::default();
            let (totals, parts) = std::mem::take(&mut *self.groups.lock()?).into_parts();
            let reservation = std::mem::replace(&mut state.of_groups, run.reserve()?);
            let send = move |(first, keys): (usize, Vec<Batch>), out: &mut Out| {
                let _counted_until_sent = &reservation;
                out.send(grouping.main, grouping.finish(Batch::concat(&keys)?, first, &totals)?)
            };
            return Ok(Some(Rest::new(Splits::new(parts.map(Ok), send))));
        };
        let (spill, main, has_serials) = (scatter.spill.clone(), grouping.main, state.has_serials);
        let own = spill.clone();
        let runs = spill
            .each_partition(scatter.finish()?, move |pages, room| sum_up(&grouping, pages, room, 1, &own))?;
        Ok(Some(Rest::new(Splits::new(
            Merge::new(runs, &spill)?.parts(),
            move |part: Vec<Batch>, out: &mut Out| {
                let rows = cells::gather(&part, &spill::in_order(&part, 0))?;
                let serials = has_serials.then(|| rows.column(0).clone());
                out.send(main, rows.with_columns(rows.columns()[1..].to_vec())?.with_serials(serials)?)
            },
        ))))
    }
}

/// The finished row of each group in one partition, after the number of its first row.
fn sum_up(grouping: &Grouping, partition: Pages, room: usize, depth: u32, spill: &Spill) -> Result<Pages> {
    // The columns that scattering has put in front go along with those of the key.
    let (head, mut table, mut groups) = (NUMBER + 1, KeyTable::default(), Groups::new(grouping));
    let mut pages = partition.into_iter();
    while let Some(page) = pages.next() {
        let rows = page.rows()?;
        let (keys, partial) = (
            Keys::from_column(rows.column(KEY)),
            grouping.partial_of(&rows, head + grouping.key.forms.len())?,
        );
        let numbers = table.number_all(&keys, &keys.hashes())?;
        groups.add(grouping, &partial, &numbers, table.len())?;
        if table.bytes() + groups.bytes() > room && table.len() > 1 && depth < DEEPEST {
            drop(table);
            let mut scatter = Scatter::new(spill.clone(), depth);
            for partial in groups.into_partials() {
                let partial = partial?;
                scatter.push(&Batch::new(partial.keys.len(), partial.columns())?)?;
            }
            pages.try_for_each(|page| scatter.push(&page.rows()?))?;
            let runs =
                scatter.finish()?.into_iter().map(|pages| sum_up(grouping, pages, room, depth + 1, spill));
            return Merge::to_one_run(runs.collect::<Result<_>>()?, spill);
        }
    }
    let ((totals, parts), mut run) = (groups.into_parts(), Vec::new());
    for (first, keys) in parts {
        let keys = Batch::concat(&keys)?;
        let rows = grouping.finish(keys.with_columns(keys.columns()[head..].to_vec())?, first, &totals)?;
        run.extend(
            spill.write(&rows.with_columns([&[keys.column(NUMBER).clone()], rows.columns()].concat())?)?,
        );
    }
    Ok(run)
}
