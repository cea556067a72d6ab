//! Selections of a batch's rows.

use rowmill_sdk::arrow_buffer::{BooleanBuffer, ScalarBuffer};

/// Positions of rows, in ascending order.
pub type Rows = ScalarBuffer<u32>;

/// `length` bits, of which those at `positions` are set.
pub fn mask(positions: &[u32], length: usize) -> BooleanBuffer {
    if positions.len() == length {
        return BooleanBuffer::new_set(length);
    }
    let mut flags = vec![false; length];
    positions.iter().for_each(|&at| flags[at as usize] = true);
    BooleanBuffer::collect_bool(length, |at| flags[at])
}

/// The rows whose bit is set.
pub fn pick(rows: &Rows, bits: &BooleanBuffer) -> Rows {
    let count = bits.count_set_bits();
    if count == rows.len() {
        return rows.clone();
    }
    let mut picked = Vec::with_capacity(count);
    picked.extend(bits.set_indices().map(|at| rows[at]));
    picked.into()
}

/// `rows` less `some` of them, in a batch of `length`.
pub fn without(rows: &Rows, some: &Rows, length: usize) -> Rows {
    (&mask(rows, length) ^ &mask(some, length)).set_indices_u32().collect()
}

/// The rows that come before the row `end`.
pub fn before(rows: &Rows, end: usize) -> Rows {
    rows.slice(0, rows.partition_point(|&row| (row as usize) < end))
}

/// Where `some` of `rows` stand among them.
pub fn positions(some: &Rows, rows: &Rows) -> Rows {
    let end = rows.last().map_or(0, |&last| last as usize + 1);
    if end == rows.len() {
        return some.clone();
    }
    let mut position_of = vec![0; end];
    rows.iter().zip(0..).for_each(|(&row, at)| position_of[row as usize] = at);
    some.iter().map(|&row| position_of[row as usize]).collect()
}
