//! The hash table, which numbers keys in the order that they are first seen.

use rowmill_sdk::{arrow_buffer::BooleanBuffer, prelude::*};

use super::Keys;
use crate::store::memory::{self, AHEAD, prefetch};

/// Stands for no key, or no row.
pub const NONE: u32 = u32::MAX;

/// With 32 bits of hash, there can't be more slots than twice this.
const MAX_KEYS: usize = 1 << 31;

/// An open table with linear probing, at most half full.
pub struct KeyTable {
    /// A key's hash above its number plus one, or zero. A key's home is the top bits of its hash, so
    /// growing reads no key, and goes through both tables from start to end.
    slots: Vec<u64>,
    shift: u32,
    keys: Keys,
}

impl Default for KeyTable {
    fn default() -> Self {
        Self { slots: vec![0; 2], shift: u32::BITS - 1, keys: Keys::default() }
    }
}

impl KeyTable {
    /// How many keys it holds.
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// The number of each of `keys`, whose hashes these are. A new key gets the next number.
    pub fn number_all(&mut self, keys: &Keys, hashes: &[u32]) -> Result<Vec<u32>> {
        self.number_some(keys, 0..keys.len(), hashes)
    }

    /// As [`KeyTable::number_all`], for the keys at `rows`. There is a hash for each of those.
    pub fn number_some(
        &mut self,
        keys: &Keys,
        rows: impl Iterator<Item = usize>,
        hashes: &[u32],
    ) -> Result<Vec<u32>> {
        self.reserve(self.len() + hashes.len())?;
        let numbers = rows.zip(hashes).enumerate().map(|(position, (row, &hash))| {
            look_ahead(hashes, position, |_| self);
            self.find(hash, keys, row).unwrap_or_else(|vacancy| {
                let number = self.len() as u32;
                self.slots[vacancy] = u64::from(hash) << 32 | u64::from(number + 1);
                self.keys.push(keys, row);
                number
            })
        });
        Ok(numbers.collect())
    }

    /// Makes room for `count` keys in all.
    pub fn reserve(&mut self, count: usize) -> Result<()> {
        if count > MAX_KEYS {
            bail!("there are more than {MAX_KEYS} different keys");
        }
        memory::reserve(&mut self.keys.packed, count);
        if count * 2 <= self.slots.len() {
            return Ok(());
        }
        let size = (count * 2).next_power_of_two();
        let old = std::mem::replace(&mut self.slots, memory::zeros(size));
        self.shift = u32::BITS - size.ilog2();
        for slot in old.into_iter().filter(|&slot| slot != 0) {
            let mut position = self.home((slot >> 32) as u32);
            while self.slots[position] != 0 {
                position = (position + 1) & (size - 1);
            }
            self.slots[position] = slot;
        }
        Ok(())
    }

    #[inline(always)]
    fn home(&self, hash: u32) -> usize {
        (hash >> self.shift) as usize
    }

    /// The key's number, or else the slot that it would go in.
    #[inline(always)]
    fn find(&self, hash: u32, keys: &Keys, row: usize) -> Result<u32, usize> {
        let mut position = self.home(hash);
        loop {
            let slot = self.slots[position];
            let Some(number) = (slot as u32).checked_sub(1) else { return Err(position) };
            if (slot >> 32) as u32 == hash && self.keys.equal(number as usize, keys, row) {
                return Ok(number);
            }
            position = (position + 1) & (self.slots.len() - 1);
        }
    }
}

/// Asks for the slot of a later key, and for the key in the slot of a nearer one.
#[inline(always)]
fn look_ahead<'a>(hashes: &[u32], position: usize, table_of: impl Fn(u32) -> &'a KeyTable) {
    if let Some(&far) = hashes.get(position + 2 * AHEAD) {
        prefetch(&table_of(far).slots, table_of(far).home(far));
        let near = hashes[position + AHEAD];
        let table = table_of(near);
        let slot = table.slots[table.home(near)];
        let number = std::hint::select_unpredictable((slot >> 32) as u32 == near, slot as u32, 1);
        prefetch(&table.keys.packed, number.wrapping_sub(1) as usize);
    }
}

/// Looks for each key in the table that its hash picks. Gives what `found` makes of its hash and its
/// number, or [`NONE`].
pub fn find_all<'a>(
    keys: &Keys,
    table_of: impl Fn(u32) -> &'a KeyTable,
    found: impl Fn(u32, u32) -> u32,
) -> Vec<u32> {
    let hashes = keys.hashes();
    let numbers = hashes.iter().enumerate().map(|(row, &hash)| {
        look_ahead(&hashes, row, &table_of);
        table_of(hash).find(hash, keys, row).unwrap_or(NONE)
    });
    // A loop of its own lets the reads that `found` makes overlap.
    let mut numbers: Vec<u32> = numbers.collect();
    for (number, &hash) in numbers.iter_mut().zip(&hashes).filter(|(number, _)| **number != NONE) {
        *number = found(hash, *number);
    }
    numbers
}

/// Marks the rows whose keys were new, given the numbers that a table of `known` keys gave them.
pub fn first_rows(numbers: &[u32], known: usize) -> BooleanBuffer {
    let mut next = known as u32;
    BooleanBuffer::collect_bool(numbers.len(), |row| {
        let is_new = numbers[row] == next;
        next += u32::from(is_new);
        is_new
    })
}
