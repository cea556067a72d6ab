//! Parquet's hybrid of runs and packed bits, for null bits and for the numbers of a dictionary's values.

use rowmill_sdk::arrow_buffer::BooleanBuffer;

/// Numbers are looked over for a run so many at a time. Bits are packed in groups of eight.
const BLOCK: usize = 32 * 8;

/// Appends the definition levels of a flat column, after their length. Those are its null bits.
pub fn put_levels(valid: &BooleanBuffer, page: &mut Vec<u8>) {
    let mut levels = Vec::new();
    if valid.has_false() {
        let groups = valid.len().div_ceil(8);
        put_header(groups << 1 | 1, &mut levels);
        let start = levels.len();
        levels.extend(valid.bit_chunks().iter_padded().flat_map(u64::to_le_bytes));
        levels.truncate(start + groups);
    } else {
        put_header(valid.len() << 1, &mut levels);
        levels.push(1);
    }
    page.extend((levels.len() as u32).to_le_bytes());
    page.extend(levels);
}

/// Appends numbers below `limit`, after the bits that each takes.
pub fn put_numbers(numbers: &[u16], limit: usize, page: &mut Vec<u8>) {
    let width = limit.max(2).next_power_of_two().ilog2() as usize;
    page.push(width as u8);
    let mut rest = numbers;
    while let Some(&first) = rest.first() {
        let run = rest.iter().take_while(|&&number| number == first).count();
        let count = if run >= BLOCK { run } else { rest.len().min(BLOCK) };
        if run >= BLOCK {
            put_header(run << 1, page);
            page.extend_from_slice(&first.to_le_bytes()[..width.div_ceil(8)]);
        } else {
            put_header(count.div_ceil(8) << 1 | 1, page);
            for group in rest[..count].chunks(8) {
                let bits = group.iter().rfold(0u128, |bits, &number| bits << width | u128::from(number));
                // A copy of one length, whose end the next writes over, costs less than a call for each group.
                let end = page.len() + width;
                page.extend_from_slice(&bits.to_le_bytes());
                page.truncate(end);
            }
        }
        rest = &rest[count..];
    }
}

/// Seven bits to a byte, the lowest first.
fn put_header(mut header: usize, page: &mut Vec<u8>) {
    while header >= 0x80 {
        page.push(header as u8 | 0x80);
        header >>= 7;
    }
    page.push(header as u8);
}
