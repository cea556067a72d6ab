//! The hash table, which numbers keys in the order that they are first seen.

use std::hint::select_unpredictable;

use rowmill_sdk::{arrow_buffer::BooleanBuffer, prelude::*};
use rowmill_sdk_text::lanes::{Lanes, Vectorized, Width};

use super::Keys;
use crate::store::memory::{self, AHEAD, prefetch};

/// Stands for no key, or no row.
pub const NONE: u32 = u32::MAX;

const MAX_KEYS: usize = 1 << 31;

const SLOTS: usize = 8;

/// The most keys for each bucket. About one bucket in fifteen then runs over into the next.
const LOAD: usize = 5;

/// Keys are sought this many at a time, so that what one step fetches is in the cache for the next.
const BLOCK: usize = 256;

/// An open table of buckets. A key's home is the top bits of its hash, so growing reads no key, and goes
/// through the table once, from its end to its start.
///
/// Whether a key is there is a toss-up, so a branch on it would often be guessed wrong. A first pass
/// therefore settles, with no such branch, the keys that are in their home bucket. Most others are new.
pub struct KeyTable {
    buckets: Vec<Bucket>,
    keys: Keys,
}

/// One cache line. It fills from its start, and no hash is zero.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Bucket {
    hashes: [u32; SLOTS],
    numbers: [u32; SLOTS],
}

impl Bucket {
    /// Fills an empty slot. It writes every slot, so that later reads need not wait to learn which one has changed.
    #[inline(always)]
    fn put(&mut self, slot: usize, hash: u32, number: u32) {
        for (words, new) in [(&mut self.hashes, hash), (&mut self.numbers, number)] {
            for (position, word) in (0..).zip(words) {
                *word |= new & u32::from(position == slot as u32).wrapping_neg();
            }
        }
    }
}

impl Default for KeyTable {
    fn default() -> Self {
        Self { buckets: vec![Bucket::default()], keys: Keys::default() }
    }
}

impl KeyTable {
    /// How many keys it holds.
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// The most that it takes before its next step of growth is done, in which both sizes are there at once.
    pub fn bytes(&self) -> usize {
        let buckets = size_of_val(&self.buckets[..]);
        let is_nearly_full = self.len() > self.buckets.len() * LOAD / 8 * 7;
        2 * self.keys.bytes() + if is_nearly_full { 2 * buckets } else { buckets }
    }

    /// The number of each of `keys`, whose hashes these are. A new key gets the next number.
    pub fn number_all(&mut self, keys: &Keys, hashes: &[u32]) -> Result<Vec<u32>> {
        self.number_some(keys, |row| row, hashes)
    }

    /// As [`KeyTable::number_all`], for the key at the row that `row_of` gives for each hash.
    pub(super) fn number_some(
        &mut self,
        keys: &Keys,
        row_of: impl Fn(usize) -> usize,
        hashes: &[u32],
    ) -> Result<Vec<u32>> {
        Width::widest().run(Numbering { table: self, sought: Sought { keys, row_of, hashes } })
    }

    /// Makes room for `count` keys in all.
    fn reserve(&mut self, count: usize) -> Result<()> {
        if count > MAX_KEYS {
            bail!("there are more than {MAX_KEYS} different keys");
        }
        memory::reserve(&mut self.keys.packed, count);
        if count > self.buckets.len() * LOAD {
            self.grow_to(count.div_ceil(LOAD).next_power_of_two());
        }
        Ok(())
    }

    /// It grows in place, since fresh memory costs the system more than moving the keys does.
    fn grow_to(&mut self, size: usize) {
        let old_size = self.buckets.len();
        memory::reserve(&mut self.buckets, size);
        self.buckets.resize(size, Bucket::default());
        // Counting is quicker here than searching a bucket that has just been written.
        let mut counts = vec![0u8; size];
        // The few keys that belong in a bucket which has not been emptied yet.
        let mut put_off = Vec::new();
        for emptied in (0..old_size).rev() {
            let Bucket { hashes, numbers } = std::mem::take(&mut self.buckets[emptied]);
            for (hash, number) in hashes.into_iter().zip(numbers).take_while(|&(hash, _)| hash != 0) {
                if !self.move_in(hash, number, emptied, &mut counts) {
                    put_off.push((hash, number));
                }
            }
        }
        for (hash, number) in put_off {
            self.move_in(hash, number, 0, &mut counts);
        }
    }

    /// Puts a key in the first bucket with room from its home on, unless the way there passes one below `lowest`.
    #[inline(always)]
    fn move_in(&mut self, hash: u32, number: u32, lowest: usize, counts: &mut [u8]) -> bool {
        let mut position = self.home(hash);
        while position >= lowest {
            let (bucket, slot) = (&mut self.buckets[position], usize::from(counts[position]));
            if slot < SLOTS {
                (bucket.hashes[slot], bucket.numbers[slot]) = (hash, number);
                counts[position] += 1;
                return true;
            }
            position = (position + 1) & (counts.len() - 1);
        }
        false
    }

    #[inline(always)]
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.buckets.len() as u64) >> 32) as usize
    }

    #[inline(always)]
    fn prefetch_home(&self, hash: u32) {
        prefetch(&self.buckets, self.home(hash));
    }

    /// The key's number, or else the bucket and the slot where it belongs.
    #[inline(always)]
    fn find(&self, lanes: impl Lanes, hash: u32, keys: &Keys, row: usize) -> Result<u32, (usize, usize)> {
        let mut position = self.home(hash);
        loop {
            let bucket = &self.buckets[position];
            let mut slots = lanes.find_word(&bucket.hashes, hash);
            while slots != 0 {
                let number = bucket.numbers[slots.trailing_zeros() as usize % SLOTS];
                if self.keys.equal(number as usize, keys, row) {
                    return Ok(number);
                }
                slots &= slots - 1;
            }
            if let free @ 1.. = lanes.find_word(&bucket.hashes, 0) {
                return Err((position, free.trailing_zeros() as usize % SLOTS));
            }
            position = (position + 1) & (self.buckets.len() - 1);
        }
    }
}

/// Some keys: for each of `hashes`, the one at the row that `row_of` gives.
struct Sought<'a, R> {
    keys: &'a Keys,
    row_of: R,
    hashes: &'a [u32],
}

impl<R: Fn(usize) -> usize> Sought<'_, R> {
    /// Sets the `numbers` of the keys from `start` on that are the first with their hash in their home bucket.
    /// Gives the positions in `numbers` of the others.
    #[inline(always)]
    fn find_at_home<'t, 'u>(
        &self,
        lanes: impl Lanes,
        table_of: impl Fn(u32) -> &'t KeyTable,
        start: usize,
        numbers: &mut [u32],
        unsettled: &'u mut [usize; BLOCK],
    ) -> &'u [usize] {
        let hashes = &self.hashes[start..];
        if start == 0 {
            hashes.iter().take(2 * AHEAD).for_each(|&hash| table_of(hash).prefetch_home(hash));
        }
        for (position, (number, &hash)) in numbers.iter_mut().zip(hashes).enumerate() {
            if let Some(&later) = hashes.get(position + 2 * AHEAD) {
                table_of(later).prefetch_home(later);
            }
            let table = table_of(hash);
            let home = table.home(hash);
            let bucket = &table.buckets[home];
            // With no such hash this is the first key of all, which the next loop tells apart.
            let slots = lanes.find_word(&bucket.hashes, hash);
            *number =
                select_unpredictable(slots != 0, bucket.numbers[slots.trailing_zeros() as usize % SLOTS], 0);
            prefetch(&table.keys.packed, *number as usize);
            prefetch(&table.buckets, home + usize::from((slots == 0) & (bucket.hashes[SLOTS - 1] != 0)));
        }
        if self.keys.has_long() {
            for (&number, &hash) in numbers.iter().zip(hashes) {
                table_of(hash).keys.prefetch_long(number as usize);
            }
        }
        // With the comparisons in a loop of their own, none waits to learn where the one before has written.
        let mut differs = [false; BLOCK];
        for (position, ((&number, &hash), differs)) in
            numbers.iter().zip(hashes).zip(&mut differs).enumerate()
        {
            let (known, row) = (&table_of(hash).keys, (self.row_of)(start + position));
            *differs = known.len() == 0 || !known.equal(number as usize, self.keys, row);
        }
        let mut count = 0;
        for (position, &differs) in differs[..numbers.len()].iter().enumerate() {
            unsettled[count % BLOCK] = position;
            count += usize::from(differs);
        }
        &unsettled[..count]
    }
}

/// Gives the number of each key, and new keys the next numbers.
struct Numbering<'a, R> {
    table: &'a mut KeyTable,
    sought: Sought<'a, R>,
}

impl<R: Fn(usize) -> usize> Vectorized for Numbering<'_, R> {
    type Output = Result<Vec<u32>>;

    #[inline(always)]
    fn run(self, lanes: impl Lanes) -> Result<Vec<u32>> {
        let Self { table, sought } = self;
        let (mut numbers, mut unsettled) = (vec![NONE; sought.hashes.len()], [0; BLOCK]);
        for (start, numbers) in (0..).step_by(BLOCK).zip(numbers.chunks_mut(BLOCK)) {
            let unsettled = sought.find_at_home(lanes, |_| table, start, numbers, &mut unsettled);
            table.reserve(table.len() + unsettled.len())?;
            for &position in unsettled {
                let (hash, row) = (sought.hashes[start + position], (sought.row_of)(start + position));
                numbers[position] = match table.find(lanes, hash, sought.keys, row) {
                    Ok(number) => number,
                    Err((bucket, slot)) => {
                        let number = table.len() as u32;
                        table.buckets[bucket].put(slot, hash, number);
                        table.keys.push(sought.keys, row);
                        number
                    }
                };
            }
        }
        Ok(numbers)
    }
}

/// Gives the number of each key in the table that its hash picks, or [`NONE`].
struct Finding<'a, R, T> {
    table_of: T,
    sought: Sought<'a, R>,
}

impl<'t, R: Fn(usize) -> usize, T: Fn(u32) -> &'t KeyTable> Vectorized for Finding<'_, R, T> {
    type Output = Vec<u32>;

    #[inline(always)]
    fn run(self, lanes: impl Lanes) -> Vec<u32> {
        let Self { table_of, sought } = self;
        let (mut numbers, mut unsettled) = (vec![NONE; sought.hashes.len()], [0; BLOCK]);
        for (start, numbers) in (0..).step_by(BLOCK).zip(numbers.chunks_mut(BLOCK)) {
            for &position in sought.find_at_home(lanes, &table_of, start, numbers, &mut unsettled) {
                let (hash, row) = (sought.hashes[start + position], (sought.row_of)(start + position));
                numbers[position] = table_of(hash).find(lanes, hash, sought.keys, row).unwrap_or(NONE);
            }
        }
        numbers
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
    let mut numbers = find_some(keys, |row| row, &hashes, table_of);
    // A loop of its own lets the reads that `found` makes overlap.
    for (number, &hash) in numbers.iter_mut().zip(&hashes).filter(|(number, _)| **number != NONE) {
        *number = found(hash, *number);
    }
    numbers
}

/// The number of the key at the row that `row_of` gives for each hash, in the table that the hash picks, or [`NONE`].
pub(super) fn find_some<'a>(
    keys: &Keys,
    row_of: impl Fn(usize) -> usize,
    hashes: &[u32],
    table_of: impl Fn(u32) -> &'a KeyTable,
) -> Vec<u32> {
    Width::widest().run(Finding { table_of, sought: Sought { keys, row_of, hashes } })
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

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn keys_keep_their_numbers_as_the_table_grows_however_their_hashes_crowd() -> Result<()> {
        // Crowding at the top makes buckets run over into the first, and at the bottom into those not moved yet.
        let spreads: [fn(u32) -> u32; 4] =
            [|hash| hash, |hash| hash >> 5, |hash| !(hash >> 5), |hash| hash & 0xfc00_0000];
        for seed in 0..40 {
            let mut random = fastrand::Rng::with_seed(seed);
            let hash_of =
                |&key: &u128| spreads[seed as usize % 4]((key as u32).wrapping_mul(0x9e37_79b9)).max(1);
            let (mut table, mut known) = (KeyTable::default(), HashMap::new());
            for _ in 0..8 {
                let packed = Vec::from_iter((0..random.usize(..2 * BLOCK)).map(|_| random.u128(..1500)));
                let hashes = Vec::from_iter(packed.iter().map(hash_of));
                let expected = Vec::from_iter(packed.iter().map(|&key| {
                    let next = known.len() as u32;
                    *known.entry(key).or_insert(next)
                }));
                let keys = Keys { packed, long: Vec::new() };
                assert_eq!(table.number_all(&keys, &hashes)?, expected, "seed {seed}");
                assert_eq!(find_some(&keys, |row| row, &hashes, |_| &table), expected, "seed {seed}");
            }
        }
        Ok(())
    }
}
