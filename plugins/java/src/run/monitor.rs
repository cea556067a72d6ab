//! What `synchronized` code takes turns by. One lock stands for the monitors of all objects, so none can wait for another.

use std::{
    cell::{Cell, OnceCell},
    sync::{Arc, Condvar, Mutex, PoisonError},
    time::Duration,
};

use rowmill_sdk::{Lifetime, Result};

use super::{Env, Space, env::once};

/// How often code that waits for its turn asks whether to stop.
const PATIENCE: Duration = Duration::from_millis(50);

#[derive(Default)]
struct Lock {
    is_held: Mutex<bool>,
    freed: Condvar,
}

/// One [`Env`]'s hold on the lock of its run.
#[derive(Default)]
pub struct Monitor {
    /// Whether the code uses anything that other code can reach. If not, it takes no turns.
    pub is_needed: Cell<bool>,
    /// How many `synchronized` blocks the code is in.
    depth: Cell<usize>,
    lock: OnceCell<Arc<Lock>>,
}

impl Monitor {
    fn release(&self) {
        if let Some(lock) = self.lock.get() {
            *lock.is_held.lock().unwrap_or_else(PoisonError::into_inner) = false;
            lock.freed.notify_one();
        }
    }
}

/// A fatal error skips the end of a block, and a whole program has no such end.
impl Drop for Monitor {
    fn drop(&mut self) {
        if self.depth.get() > 0 {
            self.release();
        }
    }
}

impl Env {
    /// Waits for its turn, and then sees what was assigned in earlier turns.
    pub fn enter_monitor(&self) -> Result<()> {
        let Monitor { is_needed, depth, lock } = &self.monitor;
        if depth.get() > 0 {
            depth.update(|depth| depth + 1);
        } else if is_needed.get() {
            let run = self.run()?;
            let lock = once(lock, || run.shared(Lifetime::RootJob, "java.monitor"))?;
            let mut is_held = lock.is_held.lock()?;
            while *is_held {
                run.check_stopped()?;
                is_held = lock.freed.wait_timeout(is_held, PATIENCE)?.0;
            }
            *is_held = true;
            drop(is_held);
            depth.set(1);
            self.write_back(is_shared)?;
        }
        Ok(())
    }

    /// If that `is_wanted`, keeps all other `synchronized` code waiting until this is dropped.
    pub(super) fn take_turn(&self, is_wanted: bool) -> Result<()> {
        if is_wanted && self.run().is_ok() { self.enter_monitor() } else { Ok(()) }
    }

    /// Lets other code have its turn during `work`, which may wait for that code.
    pub fn out_of_turn(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let depth = self.monitor.depth.take();
        if depth == 0 {
            return work();
        }
        self.monitor.release();
        work()?;
        self.enter_monitor().map(|()| self.monitor.depth.set(depth))
    }

    pub fn leave_monitor(&self) -> Result<()> {
        let depth = &self.monitor.depth;
        if depth.replace(depth.get().saturating_sub(1)) != 1 {
            return Ok(());
        }
        let written = self.write_back(is_shared);
        self.monitor.release();
        written
    }
}

/// Each parallel item has its own entries of `globalMap`.
fn is_shared(space: Space) -> bool {
    space != Space::Global
}
