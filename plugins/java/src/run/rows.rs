//! Selections of a batch's rows.

use rowmill_sdk::arrow_buffer::{BooleanBuffer, ScalarBuffer};

/// Positions of rows, in ascending order.
pub type Rows = ScalarBuffer<u32>;

/// `length` bits, of which those at `positions` are set.
pub fn mask(positions: &[u32], length: usize) -> BooleanBuffer {
    if positions.len() == length {
        return BooleanBuffer::new_set(length);
    }
    // The word at hand stays in a register, so that no store waits for the one before it.
    let (mut words, mut word, mut last) = (vec![0_u64; length.div_ceil(64)], 0, 0);
    for &at in positions {
        word = if at / 64 == last { word } else { 0 } | 1 << (at % 64);
        last = at / 64;
        words[last as usize] = u64::to_le(word);
    }
    BooleanBuffer::new(words.into(), 0, length)
}

/// The rows whose bit is set.
pub fn pick(rows: &Rows, bits: &BooleanBuffer) -> Rows {
    let count = bits.count_set_bits();
    if count == rows.len() {
        return rows.clone();
    }
    let mut picked = Vec::with_capacity(count);
    for (mut word, rows) in bits.bit_chunks().iter_padded().zip(rows.chunks(64)) {
        picked.extend((0..word.count_ones()).map(|_| {
            let at = word.trailing_zeros() as usize;
            word &= word - 1;
            rows[at]
        }));
    }
    picked.into()
}

/// `rows` less `some` of them.
pub fn without(rows: &Rows, some: &Rows) -> Rows {
    pick(rows, &!&mask(&positions(some, rows), rows.len()))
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
