//! Telling the objects that only one thread can reach, which need no atomic count and no lock.
//!
//! Each object has the [`Stamp`] of the period in which its thread made it. A thread ends its period before it lets
//! another reach any value, which shares all its objects at once, with no need to trace them. So an object whose
//! period is still running can be in the hands of no other thread.
//!
//! **Call [`share_all`] before a value goes anywhere that another thread can look.** [`Contents`](super::Contents)
//! does that by itself, and so does the end of [`confined`](super::confined). A `Mutex`, a `OnceLock` or a handle does
//! not. A debug build panics if a thread meets another's confined object.

use std::{
    cell::Cell,
    sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
};

const CLOCK_BITS: u32 = 8;

/// The number of the running period of a thread. Threads that share a clock only end each other's periods early.
#[repr(align(128))]
struct Clock(AtomicU64);

static CLOCKS: [Clock; 1 << CLOCK_BITS] = [const { Clock(AtomicU64::new(0)) }; _];

thread_local! {
    static CURRENT: Cell<Stamp> = const { Cell::new(Stamp::SHARED) };
    static OWN_CLOCK: u8 = {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        THREADS.fetch_add(1, Relaxed) as u8
    };
}

/// The number of a period, above that of its clock.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp(u64);

impl Stamp {
    /// That of a period which no clock ever reaches.
    const SHARED: Self = Self(u64::MAX);

    /// That of an object which is made now.
    #[inline(always)]
    pub fn current() -> Self {
        CURRENT.get()
    }

    /// Ends the running period of a clock, and gives the stamp of the next.
    fn next_on(clock: u8) -> Self {
        let period = CLOCKS[usize::from(clock)].0.fetch_add(1, Relaxed) + 1;
        Self(period << CLOCK_BITS | u64::from(clock))
    }

    /// Whether no other thread can reach its object. A thread that was handed the object sees that its period has
    /// ended, since that came before the handing.
    #[inline(always)]
    pub fn is_confined(self) -> bool {
        let clock = self.0 as u8;
        let is_running = CLOCKS[usize::from(clock)].0.load(Relaxed) == self.0 >> CLOCK_BITS;
        debug_assert!(
            !is_running || CURRENT.get() == self,
            "an object has left its thread without `share_all`"
        );
        is_running
    }
}

/// Lets other threads use all that this thread has made so far.
#[inline]
pub fn share_all() {
    let current = CURRENT.get();
    if current != Stamp::SHARED {
        CURRENT.set(Stamp::next_on(current.0 as u8));
    }
}

/// While this lasts, new objects are confined.
pub(super) struct Confinement {
    is_outermost: bool,
}

impl Confinement {
    pub fn start() -> Self {
        let is_outermost = CURRENT.get() == Stamp::SHARED;
        if is_outermost {
            CURRENT.set(OWN_CLOCK.with(|clock| Stamp::next_on(*clock)));
        }
        Self { is_outermost }
    }
}

impl Drop for Confinement {
    fn drop(&mut self) {
        share_all();
        if self.is_outermost {
            CURRENT.set(Stamp::SHARED);
        }
    }
}
