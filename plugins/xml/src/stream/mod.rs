//! Reading a large file in pieces, each of which is a small document that gives the same rows.

mod cutter;
mod needs;
#[cfg(test)]
mod tests;

pub use cutter::{Cutter, Piece};
pub use needs::Needs;
