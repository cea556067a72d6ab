//! A grouping during one run of its subjob.
//!
//! Groups that outgrow memory are scattered as rows of states, and all later rows follow them. So each
//! group still gets its values in row order, and the number of its first row gives it its place.

use std::{
    collections::VecDeque,
    sync::{Arc, LazyLock, Mutex},
};

use rowmill_sdk::{Splits, memory::ReservationRef, prelude::*};

use super::{
    groups::{Grouping, Partial, Totals},
    held::{Groups, Part, Register, Started},
};
use crate::{
    keys::{Keys, Routed, partition_count},
    partitions::{Partitions, Shard},
    sieve::{Backlog, Sieve, Sifted},
    spill::{self, KEY, Merge, NUMBER, Pages, Scatter, Spill},
    store::{cells, memory::Slabs},
};

/// Past this, what is left of a partition is one large group or a few, which dividing can't help.
const DEEPEST: u32 = 4;

pub struct Grouper {
    grouping: Arc<Grouping>,
    /// Whether it gets rows of states, which were made ahead of a shuffle.
    is_condensed: bool,
    partitions: usize,
    state: Ordered<State>,
    backlog: Backlog,
}

struct State {
    /// One for each aggregate that takes distinct values.
    sieves: Vec<Sieve>,
    of_sieves: ReservationRef,
    groups: Partitions<Groups>,
    /// The batches that have been queued, and are not in the register yet.
    queued: VecDeque<Later<Started>>,
    register: Register,
    /// Where the register's keys are kept.
    slabs: Arc<Mutex<Slabs>>,
    of_groups: ReservationRef,
    /// Where rows go once the groups don't fit, and how many have gone there.
    scatter: Option<(Scatter, usize)>,
    /// Whether the rows there are numbered by their serial numbers.
    has_serials: bool,
}

/// Work that is put off until after the turn. The first thread that needs its result does it.
type Later<T> = Arc<LazyLock<Result<T>, Box<dyn FnOnce() -> Result<T> + Send>>>;

fn later<T>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Later<T> {
    Arc::new(LazyLock::new(Box::new(work)))
}

fn result_of<T>(later: &Later<T>) -> Result<&T> {
    LazyLock::force(later).as_ref().map_err(Error::clone)
}

/// A batch that is ready for its turn.
struct Arrival {
    partial: Partial,
    routed: Arc<Routed>,
    /// `partial` in the order of `routed`, without its keys.
    by_partition: Partial,
}

impl Arrival {
    fn new(grouping: &Grouping, partial: Partial, partitions: usize) -> Result<Self> {
        let routed = Arc::new(Routed::new(grouping.keys(&partial.keys)?, partitions));
        Ok(Self { by_partition: partial.by_partition(&routed)?, partial, routed })
    }
}

/// The rank of each row in each sieve.
fn ranks(sifted: Vec<Sifted>) -> Result<Vec<Vec<u8>>> {
    sifted.into_iter().map(|sifted| Ok(sifted.ranks()?.each)).collect()
}

fn scatter_numbered(scatter: &mut Scatter, count: &mut usize, partial: &Partial, keys: &Keys) -> Result<()> {
    let numbers =
        partial.keys.serials().cloned().map_or_else(|| spill::numbers(*count as i64, keys.len()), Ok)?;
    let head = vec![keys.to_column()?, numbers];
    *count += keys.len();
    scatter.push(&Batch::new(keys.len(), [head, partial.columns()].concat())?)
}

impl State {
    /// Queues rows for their groups, or scatters them. The caller finishes what was queued, after its turn.
    fn add(
        &mut self,
        grouping: &Arc<Grouping>,
        Arrival { partial, routed, by_partition }: Arrival,
        ranks: impl FnOnce() -> Result<Vec<Vec<u8>>> + Send + 'static,
        run: &Run,
    ) -> Result<Option<(Later<Partial>, Later<Started>)>> {
        self.has_serials = partial.keys.serials().is_some();
        self.stay_in_budget(grouping, run)?;
        if let Some((scatter, count)) = &mut self.scatter {
            return scatter_numbered(scatter, count, &partial.with_ranks(ranks()?)?, &routed.keys)
                .map(|()| None);
        }
        let order = routed.clone();
        let rows = later(move || {
            let in_order =
                |ranks: Vec<u8>| order.rows.values().iter().map(|&row| ranks[row as usize]).collect();
            by_partition.with_ranks(ranks()?.into_iter().map(in_order).collect())
        });
        let (grouping, shared_rows) = (grouping.clone(), rows.clone());
        let queued = self.groups.queue(routed.clone(), move |groups, partition, routed| {
            groups.add(&grouping, result_of(&shared_rows)?, routed, partition)
        })?;
        let keys = partial.keys;
        let slabs = self.slabs.clone();
        let started = later(move || Started::new(&keys, &routed, &queued.finish()?, &slabs));
        self.queued.push_back(started.clone());
        Ok(Some((rows, started)))
    }

    /// Scatters the groups if they no longer fit. The batches that are still queued count as rows on their way.
    fn stay_in_budget(&mut self, grouping: &Grouping, run: &Run) -> Result<()> {
        while let Some(started) = self.queued.pop_front_if(|started| LazyLock::get(started).is_some()) {
            self.register.push(result_of(&started)?.clone());
        }
        if self.scatter.is_some() || self.of_groups.resize(self.groups.bytes() + self.register.bytes())? {
            return Ok(());
        }
        let (totals, parts) = self.take_groups(grouping)?;
        let (scatter, count) = self.scatter.insert((Scatter::new(Spill::new(run)?, 0), 0));
        for part in parts {
            let partial = part.partial(&totals)?;
            scatter_numbered(scatter, count, &partial, &grouping.keys(&partial.keys)?)?;
        }
        self.of_groups.resize(0).map(drop)
    }

    /// The totals of each partition, and the groups in their order.
    fn take_groups(
        &mut self,
        grouping: &Grouping,
    ) -> Result<(Vec<Totals>, impl Iterator<Item = Part> + use<>)> {
        for started in self.queued.drain(..) {
            self.register.push(result_of(&started)?.clone());
        }
        self.slabs = Arc::default();
        let groups = self.groups.replace(|| Groups::new(grouping))?;
        let totals = Vec::from_iter(groups.into_iter().map(|groups| groups.totals));
        let parts = std::mem::take(&mut self.register).into_parts(&totals);
        Ok((totals, parts))
    }
}

/// Does what [`State::add`] has put off. The ranks come first, so that no partition is locked while they are found.
fn finish_adding(added: Option<(Later<Partial>, Later<Started>)>) -> Result<()> {
    let Some((rows, started)) = added else { return Ok(()) };
    result_of(&rows)?;
    result_of(&started).map(drop)
}

impl Grouper {
    pub fn new(grouping: &Arc<Grouping>, is_condensed: bool, run: &Run) -> Result<Self> {
        let partitions = if grouping.key.positions.is_empty() && grouping.distinct_count() == 0 {
            1
        } else {
            partition_count(run)?
        };
        let state = Ordered::new(State {
            sieves: (0..grouping.distinct_count()).map(|_| Sieve::new(false, partitions)).collect(),
            of_sieves: run.reserve()?,
            groups: Partitions::new(partitions, || Groups::new(grouping)),
            queued: VecDeque::new(),
            register: Register::default(),
            slabs: Arc::new(Slabs::for_budget(run)?.into()),
            of_groups: run.reserve()?,
            scatter: None,
            has_serials: false,
        });
        Ok(Self { grouping: grouping.clone(), is_condensed, partitions, state, backlog: Backlog::default() })
    }
}

impl Transform for Grouper {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let grouping = &self.grouping;
        let partial = grouping.collapse(match self.is_condensed {
            true => grouping.partial_of(&rows, grouping.key.forms.len())?,
            false => grouping.lift(rows, out)?,
        })?;
        let distinct = partial.distinct_keys(partial.keys.columns(), &grouping.key.forms)?;
        let distinct = Vec::from_iter(distinct.into_iter().map(|keys| Routed::new(keys, self.partitions)));
        let arrival = Arrival::new(grouping, partial, self.partitions)?;

        let mut state = out.turn(&self.state)?;
        let is_open = state.sieves.first().is_some_and(|sieve| !sieve.is_closed());
        if is_open && !state.of_sieves.resize(state.sieves.iter().map(Sieve::bytes).sum())? {
            state.sieves.iter_mut().try_for_each(|sieve| sieve.close(out))?;
        }
        let sifted = state.sieves.iter_mut().zip(distinct).map(|(sieve, keys)| sieve.sift(keys));
        let sifted = sifted.collect::<Result<Vec<_>>>()?;
        if state.sieves.iter().any(Sieve::is_closed) {
            drop(state);
            let rows = arrival.partial.keys.with_columns(arrival.partial.columns())?;
            return self.backlog.hold(
                &rows,
                sifted.into_iter().map(Sifted::ranks).collect::<Result<_>>()?,
                out,
            );
        }
        let added = state.add(grouping, arrival, move || ranks(sifted), out)?;
        drop(state);
        finish_adding(added)
    }

    fn finish(&self, run: &Run) -> Result<Option<Rest>> {
        let (grouping, state) = (self.grouping.clone(), &mut *self.state.lock()?);
        state.of_sieves.resize(0)?;
        for decided in self.backlog.release(std::mem::take(&mut state.sieves))? {
            run.check_stopped()?;
            let (rows, ranks) = decided?.open()?;
            let partial = grouping.partial_of(&rows, grouping.key.forms.len())?;
            let arrival = Arrival::new(&grouping, partial, self.partitions)?;
            finish_adding(state.add(&grouping, arrival, move || Ok(ranks), run)?)?;
        }
        state.stay_in_budget(&grouping, run)?;
        let Some((scatter, _)) = state.scatter.take() else {
            let (totals, parts) = state.take_groups(&grouping)?;
            let reservation = std::mem::replace(&mut state.of_groups, run.reserve()?);
            let send = move |part: Part, out: &mut Out| {
                let _counted_until_sent = &reservation;
                out.send(grouping.main, grouping.finish(part.partial(&totals)?)?)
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
    let head = NUMBER + 1;
    let mut groups = Groups::new(grouping);
    let mut register = Register::default();
    let mut pages = partition.into_iter();
    let mut fits = true;
    while fits && let Some(page) = pages.next() {
        let rows = page.rows()?;
        let routed = Routed::new(Keys::from_column(rows.column(KEY)), 1);
        let partial = grouping.partial_of(&rows, head + grouping.key.forms.len())?;
        let ranks = groups.add(grouping, &partial, &routed, 0)?;
        register.push(Started::new(&partial.keys, &routed, &ranks, &Mutex::default())?);
        fits = groups.bytes() + register.bytes() <= room || groups.table.len() <= 1 || depth >= DEEPEST;
    }
    drop(groups.table);
    let totals = [groups.totals];
    let partials = register.into_parts(&totals).map(move |part| part.partial(&totals));
    if !fits {
        let mut scatter = Scatter::new(spill.clone(), depth);
        for partial in partials {
            let partial = partial?;
            scatter.push(&Batch::new(partial.keys.len(), partial.columns())?)?;
        }
        pages.try_for_each(|page| scatter.push(&page.rows()?))?;
        let runs = scatter.finish()?.into_iter().map(|pages| sum_up(grouping, pages, room, depth + 1, spill));
        return Merge::to_one_run(runs.collect::<Result<_>>()?, spill);
    }
    let mut run = Vec::new();
    for partial in partials {
        let mut partial = partial?;
        let numbers = partial.keys.column(NUMBER).clone();
        partial.keys = partial.keys.with_columns(partial.keys.columns()[head..].to_vec())?;
        let rows = grouping.finish(partial)?;
        run.extend(spill.write(&rows.with_columns([&[numbers], rows.columns()].concat())?)?);
    }
    Ok(run)
}
