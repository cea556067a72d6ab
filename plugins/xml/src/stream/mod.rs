//! Reading a large file in pieces, each of which is a small document that gives the same rows.

mod cutter;
mod needs;
#[cfg(test)]
mod tests;

pub use cutter::{Cutter, Piece, too_long};
pub use needs::Needs;
