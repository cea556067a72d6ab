//! Letting morsels through in order.
//!
//! A morsel waits only for those with lower numbers, and the lowest never waits. So nothing queues,
//! nothing deadlocks, and no more morsels are in memory than there are threads.

use std::{
    collections::BTreeSet,
    sync::{
        Arc, Condvar, Mutex, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use crate::threads::{Pool, lock};

/// Most waits are for one write of one morsel, which is over before a sleeping thread would wake.
const SPIN: Duration = Duration::from_millis(1);

pub struct Turnstiles {
    /// For each turnstile, the morsel whose turn it is.
    turn: Vec<AtomicU64>,
    waiting: Mutex<Waiting>,
    changed: Condvar,
    /// The pool that a sleeping thread lends its place to, if waits are long.
    lent_to: Option<Arc<Pool>>,
}

#[derive(Default)]
struct Waiting {
    /// Each turnstile and morsel where the morsel needed no turn, and has passed before its turn came.
    passed_early: BTreeSet<(usize, u64)>,
    sleepers: usize,
}

impl Turnstiles {
    pub fn new(count: usize, first_morsel: u64, lent_to: Option<Arc<Pool>>) -> Self {
        let turn = (0..count).map(|_| AtomicU64::new(first_morsel)).collect();
        Self { turn, waiting: Mutex::default(), changed: Condvar::new(), lent_to }
    }

    pub fn count(&self) -> usize {
        self.turn.len()
    }

    /// Returns when every earlier morsel has passed. Each does, even if it fails.
    pub fn wait(&self, turnstile: usize, morsel: u64) {
        let is_due = || self.turn[turnstile].load(Ordering::Acquire) >= morsel;
        if is_due() {
            return;
        }
        let started = Instant::now();
        while started.elapsed() < SPIN {
            std::thread::yield_now();
            if is_due() {
                return;
            }
        }
        let sleep = || {
            let mut waiting = lock(&self.waiting);
            waiting.sleepers += 1;
            waiting = self.changed.wait_while(waiting, |_| !is_due()).unwrap_or_else(PoisonError::into_inner);
            waiting.sleepers -= 1;
        };
        match &self.lent_to {
            Some(pool) => pool.idle(sleep),
            None => sleep(),
        }
    }

    /// Says that `morsel` is done with these turnstiles.
    pub fn pass(&self, turnstiles: impl IntoIterator<Item = usize>, morsel: u64) {
        let mut waiting = lock(&self.waiting);
        for turnstile in turnstiles {
            if self.turn[turnstile].load(Ordering::Relaxed) != morsel {
                waiting.passed_early.insert((turnstile, morsel));
                continue;
            }
            let mut next = morsel + 1;
            while waiting.passed_early.remove(&(turnstile, next)) {
                next += 1;
            }
            self.turn[turnstile].store(next, Ordering::Release);
        }
        if waiting.sleepers > 0 {
            self.changed.notify_all();
        }
    }
}
