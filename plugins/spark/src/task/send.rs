//! Dividing the rows of a channel among partitions.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::{Arc, Mutex},
};

use rowmill_sdk::{
    arrow_array::{Int64Array, cast::AsArray, types::Int64Type},
    prelude::*,
    spread::{Keyed, KeyerRef, Spread},
};
use rowmill_sdk_host::workbench::{Engine, Part, PlannedSteps};

use super::Task;
use crate::{
    stages::{Channel, Place, Route},
    wire::{self, Goal},
};

/// A serial number is its task's, above this many bits that count the task's rows.
const ROW_BITS: u32 = 38;

/// Rows wait until each partition has about this much, within limits for them all.
const BLOCK_BYTES: usize = 512 << 10;
const WAITING_BYTES: (usize, usize) = (2 << 20, 64 << 20);

/// How many keys are sampled for each partition of a sort.
const SAMPLES_A_PARTITION: usize = 64;

pub struct Sending {
    task: Arc<Task>,
    number: usize,
    /// What gives the keys, with the run of its step.
    keyer: Option<(KeyerRef, Run)>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    rows: u64,
    blocks: usize,
    waiting: Vec<Batch>,
    waiting_bytes: usize,
    are_condensed: bool,
    /// The partition of each row that waits.
    partitions: Vec<u32>,
    /// The bytes that each partition has had.
    sent: BTreeMap<usize, usize>,
    checksum: DefaultHasher,
    /// The key of every row whose number is a multiple of two to the power of `sparseness`.
    samples: Vec<Vec<u8>>,
    sparseness: u32,
}

impl Sending {
    pub fn part(task: &Arc<Task>, number: usize, steps: &PlannedSteps, engine: &Engine) -> Result<Part> {
        let keyer = match &task.brief.outlets[&number] {
            Channel {
                route: route @ (Route::Hash { .. } | Route::Range),
                reader: Some((step, input)),
                ..
            } => {
                let keyer = keyer(steps[step].spread.as_ref(), *route, *input);
                Some((
                    keyer.ok_or_else(|| error!("`{step}` has no keys here"))?,
                    engine.run_of(step.clone())?,
                ))
            }
            _ => None,
        };
        let task = task.clone();
        Ok(Part::planned_by(move |plan, _| {
            plan.effects(|effects| effects.ordered = true);
            let (task, keyer) = (task.clone(), keyer.clone());
            Ok(Work::transform(move |_| {
                Ok(Self { task: task.clone(), number, keyer: keyer.clone(), state: Mutex::default() })
            }))
        }))
    }

    fn channel(&self) -> &Channel {
        &self.task.brief.outlets[&self.number]
    }

    fn keyed(&self, rows: &Batch) -> Result<Keyed> {
        let (keyer, run) = self.keyer.as_ref().ok_or_else(|| error!("the channel has no keys"))?;
        keyer.keys(rows.clone(), run.clone())
    }

    /// Numbers `rows` if they will need it. Gives each one's partition, and what to send in their place.
    fn route(&self, rows: &mut Batch, first: u64) -> Result<(Vec<u32>, Option<Batch>)> {
        let (brief, task) = (&self.task.brief, self.task.number);
        let in_proportion = |part: usize, whole: usize| (part * brief.partitions / whole) as u32;
        let partitions = match self.channel().route {
            Route::Hash { .. } => {
                if self.channel().reader.as_ref().is_some_and(|(_, input)| *input == 0) {
                    let first = ((task as u64) << ROW_BITS | first) as i64;
                    let serials = Int64Array::from_iter_values(first..first + rows.len() as i64);
                    *rows = rows.clone().with_serials(Some(Column::new(Type::Long, serials)?))?;
                }
                let Keyed { keys, condensed } = self.keyed(rows)?;
                let hashes = keys.array().as_primitive::<Int64Type>().iter().zip(first..);
                let partition = |(hash, row): (Option<i64>, u64)| match hash {
                    Some(hash) => (((hash as u64 >> 32) * brief.partitions as u64) >> 32) as u32,
                    None => (row % brief.partitions as u64) as u32,
                };
                return Ok((hashes.map(partition).collect(), condensed));
            }
            Route::Range => {
                let (keys, bounds) = (self.keyed(rows)?.keys, &brief.bounds[&self.number]);
                let partition =
                    |key: &[u8]| bounds.partition_point(|(start, of)| (&start[..], *of) <= (key, task));
                keys.array().as_binary_view().bytes_iter().map(|key| partition(key) as u32).collect()
            }
            Route::Serial => {
                let serials = rows.serials().filter(|serials| serials.numbers::<Int64Type>().is_sorted());
                let lost = || error!("`{}` has lost the order of its rows", self.channel().feed.from);
                let serials = serials.ok_or_else(lost)?.numbers::<Int64Type>().iter();
                serials
                    .map(|&serial| in_proportion((serial >> ROW_BITS) as usize, brief.numbering_tasks))
                    .collect()
            }
            Route::Together { nth, inputs } => {
                vec![in_proportion(nth * brief.tasks + task, inputs * brief.tasks); rows.len()]
            }
            Route::Broadcast => bail!("only the driver broadcasts"),
        };
        Ok((partitions, None))
    }

    fn flush(&self, state: &mut State) -> Result<()> {
        if state.waiting.is_empty() {
            return Ok(());
        }
        let (rows, mut each) = (Batch::concat(&state.waiting)?, vec![Vec::new(); self.task.brief.partitions]);
        (state.waiting, state.waiting_bytes) = (Vec::new(), 0);
        state.partitions.drain(..).zip(0..).for_each(|(partition, row)| each[partition as usize].push(row));
        for (partition, own) in each.into_iter().enumerate().filter(|(_, own)| !own.is_empty()) {
            let own = if own.len() == rows.len() { rows.clone() } else { rows.take(&Vec::<u32>::into(own))? };
            let (output, from) = (&mut *self.task.output.lock()?, (self.task.number, state.blocks));
            let bytes = wire::write_block(output, partition, self.number, from, state.are_condensed, &own)?;
            *state.sent.entry(partition).or_default() += bytes.len();
            if self.task.brief.checks_values {
                state.checksum.write(&bytes);
            }
        }
        state.blocks += 1;
        Ok(())
    }

    /// Keeps evenly spaced keys, and thins them out whenever there are too many.
    fn sample(&self, rows: &Batch, state: &mut State) -> Result<()> {
        let (keys, brief) = (self.keyed(rows)?.keys, &self.task.brief);
        let most = 2 * (SAMPLES_A_PARTITION * brief.partitions).div_ceil(brief.tasks);
        for (key, row) in keys.array().as_binary_view().bytes_iter().zip(state.rows..) {
            if row.trailing_zeros() >= state.sparseness {
                state.samples.push(key.into());
            }
            if state.samples.len() > most {
                state.samples = state.samples.drain(..).step_by(2).collect();
                state.sparseness += 1;
            }
        }
        Ok(())
    }
}

fn keyer(spread: Option<&Spread>, route: Route, input: usize) -> Option<KeyerRef> {
    Some(match (spread?, route) {
        (Spread::Groups(keyer) | Spread::Sorted(keyer), _) => keyer.clone(),
        (Spread::Joined(all), Route::Hash { lookup }) => {
            let keys = all.iter().find(|keys| Some(keys.input) == lookup)?;
            if input == keys.input { keys.of_lookup.clone() } else { keys.of_main.clone() }
        }
        _ => return None,
    })
}

/// Whether two batches can be one block, which names one file.
fn are_alike(one: &Batch, other: &Batch) -> bool {
    let kinds = |rows: &Batch| Vec::from_iter(rows.columns().iter().map(Column::kind));
    one.origin().map(|own| own.source()) == other.origin().map(|own| own.source())
        && kinds(one) == kinds(other)
}

impl Transform for Sending {
    fn process(&self, mut rows: Batch, _out: &mut Out) -> Result<()> {
        let state = &mut *self.state.lock()?;
        if self.task.brief.goal == Goal::Sample {
            return self.sample(&rows, state).map(|()| state.rows += rows.len() as u64);
        }
        let (partitions, condensed) = self.route(&mut rows, state.rows)?;
        state.rows += rows.len() as u64;
        u32::hash_slice(&partitions, &mut state.checksum);

        let (is_condensed, rows) =
            (condensed.is_some(), condensed.unwrap_or_else(|| self.channel().narrow(&rows)));
        if state.waiting.last().is_some_and(|last| !are_alike(last, &rows)) {
            self.flush(state)?;
        }
        (state.are_condensed, state.waiting_bytes) = (is_condensed, state.waiting_bytes + rows.memory_size());
        state.waiting.push(rows);
        state.partitions.extend(partitions);
        let enough = (self.task.brief.partitions * BLOCK_BYTES).clamp(WAITING_BYTES.0, WAITING_BYTES.1);
        // Rows with no columns take no memory but that of their partitions.
        if state.waiting_bytes + size_of_val(&state.partitions[..]) < enough {
            Ok(())
        } else {
            self.flush(state)
        }
    }

    fn finish(&self, _run: &Run) -> Result<Option<Rest>> {
        let state = &mut *self.state.lock()?;
        self.flush(state)?;
        let (mut outcome, weight) = (self.task.outcome.lock()?, 1 << state.sparseness);
        outcome.samples.insert(self.number, state.samples.drain(..).map(|key| (key, weight)).collect());
        outcome.checksum = outcome.checksum.wrapping_add(state.checksum.finish());
        if self.channel().to == Place::Driver {
            outcome.for_driver.extend(std::mem::take(&mut state.sent));
        }
        Ok(None)
    }
}
