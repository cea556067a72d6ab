//! Grouping rows: each batch gives partial states, which merge in row order and finish in parallel.

use std::{ops::Range, sync::Arc};

use rowmill_sdk::{ExchangeRef, Splits, arrow_array::UInt32Array, language::Program, prelude::*};

use super::{folds::States, function::Aggregate, words::Words};
use crate::{
    keys::{Form, KeyColumns, KeyTable, Keys, first_rows},
    store::cells,
};

/// A batch is summed up by itself if this many of its first rows make at most half as many groups.
const SAMPLE_ROWS: usize = 256;

/// With more groups than this, a batch is merged in blocks, so that the states that one function has
/// fetched are still at hand for the next.
const CACHED_GROUPS: usize = 1 << 16;
const BLOCK_ROWS: usize = 1024;

/// A planned grouping.
pub struct Grouping {
    pub key: KeyColumns,
    /// Computes the arguments that are more than a column's name.
    pub program: Option<Program>,
    pub aggregates: Vec<Aggregate>,
    /// The order to send the columns in, where those of the key come before the aggregates.
    pub order: Vec<usize>,
    pub main: Port,
}

/// Rows that each stand for part of a group.
pub struct Partial {
    pub keys: Batch,
    /// For each aggregate, the columns of each of its folds.
    states: Vec<Vec<Vec<Column>>>,
    /// For each aggregate that takes distinct values, those values.
    distinct: Vec<Option<Column>>,
}

impl Partial {
    pub fn slice(&self, rows: Range<usize>) -> Self {
        let slice = |column: &Column| column.slice(rows.start, rows.len());
        let slice_fold = |columns: &Vec<Column>| columns.iter().map(slice).collect();
        Self {
            keys: self.keys.slice(rows.start, rows.len()),
            states: self.states.iter().map(|folds| folds.iter().map(slice_fold).collect()).collect(),
            distinct: self.distinct.iter().map(|values| values.as_ref().map(slice)).collect(),
        }
    }
}

/// The state of every group, by its number.
#[derive(Default)]
pub struct Totals {
    words: Words,
    each: Vec<Total>,
}

/// One aggregate's part in that.
struct Total {
    folds: Vec<Box<dyn States>>,
    /// If it takes distinct values, the pairs of group and value that it has had.
    seen: KeyTable,
}

impl Totals {
    pub fn new(aggregates: &[Aggregate]) -> Self {
        let mut words = Words::default();
        let total = |aggregate: &Aggregate| Total {
            folds: aggregate.folds.iter().map(|fold| fold.start(&mut words)).collect(),
            seen: KeyTable::default(),
        };
        Self { each: aggregates.iter().map(total).collect(), words }
    }

    /// Merges each row of `partial` into its group, of `count` groups in all.
    pub fn merge(
        &mut self,
        partial: &Partial,
        groups: &[u32],
        count: usize,
        aggregates: &[Aggregate],
    ) -> Result<()> {
        self.words.grow_to(count);
        let size = if count > CACHED_GROUPS { BLOCK_ROWS } else { groups.len().max(1) };
        for (start, groups) in (0..).step_by(size).zip(groups.chunks(size)) {
            let Partial { states, distinct, .. } = partial.slice(start..start + groups.len());
            for (position, total) in self.each.iter_mut().enumerate() {
                let outcome =
                    total.merge(&states[position], distinct[position].as_ref(), groups, &mut self.words);
                outcome.map_err(|error| error.in_column(&aggregates[position].field.name))?;
            }
        }
        Ok(())
    }

    fn states(&self, groups: Range<usize>) -> Result<Vec<Vec<Vec<Column>>>> {
        self.each
            .iter()
            .map(|total| total.folds.iter().map(|fold| fold.columns(&self.words, groups.clone())).collect())
            .collect()
    }
}

impl Total {
    fn merge(
        &mut self,
        states: &[Vec<Column>],
        distinct: Option<&Column>,
        groups: &[u32],
        words: &mut Words,
    ) -> Result<()> {
        let mut folds = self.folds.iter_mut().zip(states);
        let Some(values) = distinct else {
            return folds.try_for_each(|(fold, states)| fold.merge(words, groups, states));
        };
        let numbers = cells::from_words(Type::Int, groups.to_vec(), None)?;
        let pairs = Keys::new(groups.len(), [(&numbers, &Form::Plain), (values, &Form::of(values.kind()))])?;
        let known = self.seen.len();
        let fresh: Vec<u32> =
            first_rows(&self.seen.number_all(&pairs, &pairs.hashes())?, known).set_indices_u32().collect();
        let groups: Vec<u32> = fresh.iter().map(|&row| groups[row as usize]).collect();
        let fresh = UInt32Array::from(fresh);
        folds.try_for_each(|(fold, states)| {
            fold.merge(
                words,
                &groups,
                &states.iter().map(|state| state.take(&fresh)).collect::<Result<Vec<_>>>()?,
            )
        })
    }
}

impl Grouping {
    pub fn into_work(self) -> Work {
        let grouping = Arc::new(self);
        Work::transform(move |run| {
            let groups = Ordered::new((KeyTable::default(), Totals::new(&grouping.aggregates)));
            Ok(Grouper { grouping: grouping.clone(), groups, keys: run.exchange(1)? })
        })
    }

    /// Each good row as a group of its own.
    pub fn lift(&self, mut rows: Batch, out: &mut Out) -> Result<Partial> {
        if let Some(program) = &self.program {
            let mut evaluated = program.run(&rows, out)?;
            rows = out.reject(rows, evaluated.failures)?;
            rows = rows.with_columns([rows.columns(), &evaluated.sections.remove(0).columns].concat())?;
        }
        let (mut states, mut distinct) = (Vec::new(), Vec::new());
        for aggregate in &self.aggregates {
            let values = aggregate.argument.map(|position| rows.column(position));
            states.push(
                aggregate.folds.iter().map(|fold| fold.lift(values, rows.len())).collect::<Result<_>>()?,
            );
            distinct.push(values.filter(|_| aggregate.is_distinct).cloned());
        }
        Ok(Partial { keys: rows.select(&self.key.positions).with_origin(None), states, distinct })
    }

    pub fn keys(&self, keys: &Batch) -> Result<Keys> {
        Keys::new(keys.len(), keys.columns().iter().zip(&self.key.forms))
    }

    /// Sums a batch up where that pays, which leaves less to do in row order. The batch alone decides
    /// it, so that floats are added in the same order at any thread count.
    fn collapse(&self, partial: Partial) -> Result<Partial> {
        if partial.keys.len() < 2 * SAMPLE_ROWS || partial.distinct.iter().any(Option::is_some) {
            return Ok(partial);
        }
        let (mut table, sample) = (KeyTable::default(), self.keys(&partial.keys.slice(0, SAMPLE_ROWS))?);
        table.number_all(&sample, &sample.hashes())?;
        if table.len() > SAMPLE_ROWS / 2 {
            return Ok(partial);
        }
        let keys = self.keys(&partial.keys)?;
        let groups = table.number_all(&keys, &keys.hashes())?;
        let mut totals = Totals::new(&self.aggregates);
        totals.merge(&partial, &groups, table.len(), &self.aggregates)?;
        let keys = partial.keys.filter(&first_rows(&groups, 0))?;
        Ok(Partial { keys, states: totals.states(0..table.len())?, ..partial })
    }

    /// The rows of the groups with these keys, the first of which has the number `first`.
    pub fn finish(&self, keys: Batch, first: usize, totals: &Totals) -> Result<Batch> {
        let mut columns = keys.columns().to_vec();
        for (aggregate, state) in self.aggregates.iter().zip(totals.states(first..first + keys.len())?) {
            columns.push(aggregate.finish(&state.concat())?);
        }
        Ok(keys.with_columns(columns)?.select(&self.order))
    }
}

/// A grouping during one run of its subjob.
struct Grouper {
    grouping: Arc<Grouping>,
    groups: Ordered<(KeyTable, Totals)>,
    /// The key columns of each group's first row.
    keys: ExchangeRef,
}

impl Transform for Grouper {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let grouping = &self.grouping;
        let partial = grouping.collapse(grouping.lift(rows, out)?)?;
        let keys = grouping.keys(&partial.keys)?;
        let hashes = keys.hashes();

        let mut turn = out.turn(&self.groups)?;
        let (table, totals) = &mut *turn;
        let known = table.len();
        let groups = table.number_all(&keys, &hashes)?;
        totals.merge(&partial, &groups, table.len(), &grouping.aggregates)?;
        let has_new = table.len() > known;
        drop(turn);

        if has_new {
            let new = cells::compact(&partial.keys.filter(&first_rows(&groups, known))?)?;
            self.keys.put(out.position(), vec![(0, new)])?;
        }
        Ok(())
    }

    fn finish(&self, _run: &Run) -> Result<Option<Rest>> {
        let (_, totals) = std::mem::take(&mut *self.groups.lock()?);
        let (grouping, held, mut count) = (self.grouping.clone(), self.keys.clone(), 0);
        let mut next_keys = move || {
            let (first, mut parts) = (count, Vec::new());
            while count - first < Batch::USUAL_ROWS
                && let Some((_, keys)) = held.take(0)?
            {
                count += keys.len();
                parts.push(keys);
            }
            Ok((count > first).then_some((first, parts)))
        };
        let splits = std::iter::from_fn(move || next_keys().transpose());
        Ok(Some(Rest::new(Splits::new(splits, move |(first, parts): (usize, Vec<Batch>), out: &mut Out| {
            out.send(grouping.main, grouping.finish(Batch::concat(&parts)?, first, &totals)?)
        }))))
    }
}
