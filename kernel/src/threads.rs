//! The kernel's threads, and the locks between them.

use std::{
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread::{Builder, JoinHandle},
};

use rowmill_sdk::{Result, error};

/// A row goes through a whole chain of steps on one stack, and so do nested loops and child jobs.
/// Only the pages that are touched cost memory.
const STACK_BYTES: usize = 256 << 20;

pub fn builder() -> Builder {
    Builder::new().stack_size(STACK_BYTES)
}

pub fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<JoinHandle<T>> {
    Ok(builder().spawn(work)?)
}

/// As [`spawn`], for a thread that will do the bulk of the work.
pub fn spawn_main<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<JoinHandle<T>> {
    spawn(|| {
        // A thread's heap grows by a system call for each page, unless it has been larger before.
        drop(std::hint::black_box(Vec::<u8>::with_capacity(15 << 20)));
        work()
    })
}

pub fn join<T>(thread: JoinHandle<T>) -> Result<T> {
    thread.join().map_err(|_| error!("the kernel panicked"))
}

/// Locks what stays consistent even if a holder panicked, as all the kernel's shared data does.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `task` for each number below `count` on up to `threads` threads, this one among them, and
/// gives the failure with the lowest number.
pub fn spread(threads: usize, count: usize, task: impl Fn(usize) -> Result<()> + Sync) -> Result<()> {
    let next = AtomicUsize::new(0);
    let failures = Mutex::new(Vec::new());
    let work = || {
        while let Some(part) = Some(next.fetch_add(1, Relaxed)).filter(|&part| part < count) {
            if let Err(error) = task(part) {
                next.store(count, Relaxed);
                lock(&failures).push((part, error));
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..threads.min(count) {
            // If no thread can be had, those that there are do the work.
            let _ = builder().spawn_scoped(scope, work);
        }
        work();
    });
    lock(&failures).drain(..).min_by_key(|(part, _)| *part).map_or(Ok(()), |(_, error)| Err(error))
}
