//! For each fingerprint, the rows of one side that wait for a row of the other.

use std::{collections::VecDeque, hint::black_box, num::NonZeroU64};

use foldhash::HashMap;

/// The slots of so many rows are fetched together, and are still in the cache when each is used.
pub const BLOCK: usize = 256;

/// A number that is the same for equal rows. Its top bits must be random.
pub type Fingerprint = NonZeroU64;

/// Where a row waits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub batch: u32,
    /// Where the row was when its batch began to wait.
    pub row: u32,
}

/// An open table with linear probing. Unlike the library's, it can fetch many slots before it needs them.
#[derive(Default)]
pub struct Queues {
    /// The earliest row of each fingerprint.
    slots: Vec<Option<(Fingerprint, Place)>>,
    filled: usize,
    /// The others, in the order that they came.
    later: HashMap<Fingerprint, VecDeque<Place>>,
}

impl Queues {
    /// Brings the slots of some fingerprints into the cache. These reads have no branch between them, so they overlap.
    pub fn fetch(&self, fingerprints: &[Fingerprint]) {
        let slots = fingerprints.iter().filter_map(|&fingerprint| self.slots.get(self.home(fingerprint)));
        black_box(slots.filter(|slot| slot.is_some()).count());
    }

    pub fn push(&mut self, fingerprint: Fingerprint, place: Place) {
        if 2 * self.filled >= self.slots.len() {
            self.grow();
        }
        let position = self.position(fingerprint);
        if self.slots[position].is_some() {
            self.later.entry(fingerprint).or_default().push_back(place);
        } else {
            self.slots[position] = Some((fingerprint, place));
            self.filled += 1;
        }
    }

    /// Takes out the earliest row with this fingerprint, if it `is_wanted`.
    #[inline]
    pub fn pop_if(&mut self, fingerprint: Fingerprint, is_wanted: impl Fn(Place) -> bool) -> Option<Place> {
        if self.filled == 0 {
            return None;
        }
        let position = self.position(fingerprint);
        let (_, earliest) = self.slots[position].filter(|&(_, place)| is_wanted(place))?;
        match self.later.get_mut(&fingerprint) {
            None => self.empty(position),
            Some(later) => {
                self.slots[position] = later.pop_front().map(|next| (fingerprint, next));
                if later.is_empty() {
                    self.later.remove(&fingerprint);
                }
            }
        }
        Some(earliest)
    }

    #[inline]
    fn home(&self, fingerprint: Fingerprint) -> usize {
        ((u128::from(fingerprint.get()) * self.slots.len() as u128) >> 64) as usize
    }

    /// The slot that has this fingerprint, or else the empty one where it belongs.
    #[inline]
    fn position(&self, fingerprint: Fingerprint) -> usize {
        let mut position = self.home(fingerprint);
        while self.slots[position].is_some_and(|(other, _)| other != fingerprint) {
            position = (position + 1) & (self.slots.len() - 1);
        }
        position
    }

    /// Empties a slot, and moves back each later one that could not be found across the gap.
    #[inline]
    fn empty(&mut self, mut gap: usize) {
        let last = self.slots.len() - 1;
        let mut position = (gap + 1) & last;
        while let Some((fingerprint, _)) = self.slots[position] {
            if position.wrapping_sub(self.home(fingerprint)) & last >= position.wrapping_sub(gap) & last {
                self.slots[gap] = self.slots[position];
                gap = position;
            }
            position = (position + 1) & last;
        }
        self.slots[gap] = None;
        self.filled -= 1;
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![None; (2 * self.slots.len()).max(16)];
        for (fingerprint, place) in std::mem::replace(&mut self.slots, larger).into_iter().flatten() {
            let position = self.position(fingerprint);
            self.slots[position] = Some((fingerprint, place));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_leave_in_the_order_that_plain_queues_give() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            // With their top bits set, they crowd at the end of the table and run over into its start.
            let crowding = [0, u64::MAX << 60][seed as usize % 2];
            let fingerprints = Vec::from_iter(
                (0..random.usize(1..200)).map(|_| Fingerprint::MIN | random.u64(..) | crowding),
            );
            let (mut queues, mut plain) = (Queues::default(), HashMap::<_, VecDeque<_>>::default());
            for row in 0..2000 {
                let fingerprint = fingerprints[random.usize(..fingerprints.len())];
                let queue = plain.entry(fingerprint).or_default();
                queues.fetch(&[fingerprint]);
                if random.u8(..5) < 2 {
                    queues.push(fingerprint, Place { batch: 0, row });
                    queue.push_back(Place { batch: 0, row });
                } else {
                    let is_wanted = row % 8 > 0;
                    assert_eq!(
                        queues.pop_if(fingerprint, |_| is_wanted),
                        queue.pop_front_if(|_| is_wanted),
                        "seed {seed}"
                    );
                }
            }
        }
    }
}
