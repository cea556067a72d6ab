//! What keeps any code, however it is written, from overflowing the stack or swallowing memory.

use rowmill_sdk::{Error, Result};

use crate::exception::exception;

/// How deep expressions and statements may nest.
pub const MAX_NESTING: usize = 200;
/// How many calls of routines may be under way at once.
pub const MAX_CALLS: usize = 5_000;
/// The bytes of one string.
pub const MAX_TEXT: usize = 128 << 20;
/// The bytes of all the strings that one operation makes for a batch.
pub const MAX_BATCH_TEXT: usize = 1 << 30;
/// The items of one array or collection.
pub const MAX_ITEMS: usize = 20_000_000;

/// Runs `work` with room on the stack for `levels` of a tree.
#[inline]
pub fn with_stack<T>(levels: usize, work: impl FnOnce() -> T) -> T {
    const LEVEL: usize = if cfg!(debug_assertions) { 8 << 10 } else { 1 << 10 };
    let needed = (128 << 10) + levels * LEVEL;
    if stacker::remaining_stack().is_some_and(|left| left >= needed) {
        return work();
    }
    on_grown_stack(needed, work)
}

#[cold]
#[inline(never)]
fn on_grown_stack<T>(needed: usize, work: impl FnOnce() -> T) -> T {
    let was_grown = IS_GROWN.replace(true);
    let outcome = stacker::grow(needed + (2 << 20), work);
    IS_GROWN.set(was_grown);
    outcome
}

thread_local!(static IS_GROWN: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });

/// Runs `work` on a stack that the system has given to a thread, with room to spare. A JVM can use no other.
pub fn on_own_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    if !IS_GROWN.get() && stacker::remaining_stack().is_none_or(|left| left >= 512 << 10) {
        return work();
    }
    let outcome = std::thread::scope(|scope| scope.spawn(work).join());
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Fails if a string of this many bytes is too long. Call it before the string is made.
#[inline]
pub fn check_text(bytes: usize) -> Result<()> {
    if bytes > MAX_TEXT {
        Err(too_large(format!("a string may have {} MiB", MAX_TEXT >> 20)))
    } else {
        Ok(())
    }
}

/// Fails if an array or a collection of this many items is too large.
#[inline]
pub fn check_items(items: usize) -> Result<()> {
    if items > MAX_ITEMS {
        Err(too_large(format!("a collection may have {MAX_ITEMS} items")))
    } else {
        Ok(())
    }
}

#[cold]
pub fn too_large(limit: String) -> Error {
    exception("OutOfMemoryError", format!("overflow: {limit} at most"))
}
