//! Counts that a component leaves in its variables.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use rowmill_sdk::{prelude::*, spread::Spread};

/// Some counts, during one run of a subjob.
pub struct Tally<const N: usize>([(&'static str, AtomicUsize); N]);

impl<const N: usize> Tally<N> {
    pub fn new(names: [&'static str; N]) -> Self {
        Self(names.map(|name| (name, AtomicUsize::new(0))))
    }

    pub fn add(&self, counts: [usize; N]) {
        for ((_, total), count) in self.0.iter().zip(counts) {
            total.fetch_add(count, Relaxed);
        }
    }

    /// Sets the variables, which are `int`s as in Talend.
    pub fn publish(&self, run: &Run) -> Result<()> {
        self.0
            .iter()
            .try_for_each(|(name, total)| run.set_own(name, Value::integer(total.load(Relaxed) as i64)))
    }
}

/// As [`Work::each_batch`], where `process` gives what to add to the variables `names`.
pub fn work<const N: usize>(
    plan: &Plan,
    names: [&'static str; N],
    process: impl Fn(Batch, &mut Out) -> Result<[usize; N]> + Send + Sync + 'static,
) -> Work {
    plan.spreads(Spread::Rows);
    let process = Arc::new(process);
    Work::transform(move |_| Ok(Counting { tally: Tally::new(names), process: process.clone() }))
}

struct Counting<const N: usize, F> {
    tally: Tally<N>,
    process: Arc<F>,
}

impl<const N: usize, F> Transform for Counting<N, F>
where
    F: Fn(Batch, &mut Out) -> Result<[usize; N]> + Send + Sync + 'static,
{
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        (self.process)(rows, out).map(|counts| self.tally.add(counts))
    }

    fn finish(&self, run: &Run) -> Result<Option<Rest>> {
        self.tally.publish(run).map(|()| None)
    }
}
