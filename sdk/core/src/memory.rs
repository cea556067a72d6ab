//! Staying within `--memory`: counting what a step holds, and having the kernel keep what doesn't fit.

use serde::{Deserialize, Serialize};

use crate::{Batch, Position, interface};

/// The bytes that steps may hold.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Budget {
    /// For all steps together.
    pub total: usize,
    /// What no step holds now.
    pub spare: usize,
}

interface! {
    /// Counts the memory that a step holds itself against the budget, until the reservation is dropped.
    #[doc(hidden)]
    pub trait Reservation => ReservationRef {
        /// Asks to hold `bytes` in all. If the answer is `false`, the step should spill rows to disk.
        /// A step may always hold an eighth of the budget, whatever the others do.
        fn resize(bytes: usize) -> bool;
    }
}

interface! {
    /// A batch that the kernel keeps, in memory or on disk, until this is dropped.
    #[doc(hidden)]
    pub trait Kept => KeptRef {
        /// Its rows, which can be had any number of times.
        fn rows() -> Batch;
    }
}

interface! {
    /// The batches of a blocking step or a lookup, kept by partition.
    #[doc(hidden)]
    pub trait Exchange => ExchangeRef {
        /// Adds a batch to each of some partitions.
        fn put(position: Position, parts: Vec<(usize, Batch)>) -> ();
        /// Takes out a partition's earliest batch.
        fn take(partition: usize) -> Option<(Position, Batch)>;
    }
}
