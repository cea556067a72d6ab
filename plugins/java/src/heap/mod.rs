//! What makes Java's objects cheap. Most are made for one row, and no other thread ever sees them.
//!
//! | Module | Saves |
//! |---|---|
//! | [`stamp`] | atomic operations, by telling which objects only one thread can reach |
//! | [`lock`] | the locks of those objects |
//! | [`allocator`] | calls of the system's allocator, by keeping small blocks for the next row |

mod allocator;
mod lock;
mod stamp;

pub use lock::{Contents, Reading, Writing};
pub use stamp::{Stamp, share_all};

/// Runs Java code. What it makes is confined to this thread until it ends, or until [`share_all`].
pub fn confined<T>(work: impl FnOnce() -> T) -> T {
    let _recycling = allocator::Recycling::start();
    let _confinement = stamp::Confinement::start();
    work()
}
