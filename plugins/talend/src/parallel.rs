//! Doing one thing to many items on all cores.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
};

/// Expressions are checked by recursion, as deep as they may nest.
const STACK: usize = 64 << 20;

/// What `work` makes of each item, in the items' order.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let take_items = || {
        let positions = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        positions.map_while(|position| Some((position, work(items.get(position)?)))).collect::<Vec<_>>()
    };
    let mut results = thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().stack_size(STACK).spawn_scoped(scope, take_items).ok();
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let helpers: Vec<_> = (1..cores).filter_map(spawn).collect();
        let mut results = take_items();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|(position, _)| *position);
    results.into_iter().map(|(_, result)| result).collect()
}
