//! How steps that keep many rows hold them.

pub mod cells;
pub mod memory;
pub mod packed;
