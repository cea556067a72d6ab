//! Classes whose objects have an identity or can change, and what reaches outside the row.

mod array;
mod job;
mod object;
mod throwable;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use array::Array;
pub use throwable::Throwable;

use crate::table::Function;

pub static TABLES: &[&[Function]] = &[array::TABLE, job::TABLE, object::TABLE, throwable::TABLE];

/// An object's contents. No lock is held while other code runs, so a panic leaves them whole.
fn locked<T>(contents: &Mutex<T>) -> MutexGuard<'_, T> {
    contents.lock().unwrap_or_else(PoisonError::into_inner)
}
