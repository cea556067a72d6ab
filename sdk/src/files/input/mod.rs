//! Opening what a reader reads.
