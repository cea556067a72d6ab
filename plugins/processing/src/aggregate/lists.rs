//! The fold that joins a group's values as text.
//!
//! Each value is added to the end of one log, with the place of the one before it in its group. So adding
//! touches no list, and the lists are only put together at the end, on all threads.

use std::ops::Range;

use rowmill_sdk::prelude::*;

use super::{
    folds::States,
    words::{Lane, Words},
};
use crate::store::{memory::prefetch, packed::MAX_BYTES};

/// The place of no value.
const NOWHERE: i64 = -1;

/// A value in the log starts with the place of the one before it, then its length.
const HEAD: usize = size_of::<i64>() + size_of::<u32>();

pub struct Lists {
    separator: String,
    /// The place of a group's last value, and the length of its list.
    lane: Lane<2>,
    log: Vec<u8>,
}

impl Lists {
    pub fn new(separator: &str, words: &mut Words) -> Self {
        Self { separator: separator.into(), lane: words.lane([NOWHERE, 0]), log: Vec::new() }
    }

    /// The value at `place`, and the place of the one before it.
    fn value(&self, place: i64) -> (&[u8], i64) {
        let (head, rest) = self.log[place as usize..].split_at(HEAD);
        let before = head.first_chunk().map_or(NOWHERE, |bytes| i64::from_ne_bytes(*bytes));
        (&rest[..head.last_chunk().map_or(0, |bytes| u32::from_ne_bytes(*bytes)) as usize], before)
    }
}

impl States for Lists {
    fn merge(&mut self, words: &mut Words, groups: &[u32], states: &[Column]) -> Result<()> {
        let (texts, mut longest) = (states[0].texts(), 0);
        words.change(self.lane, groups, states[0].validity(), |[last, length], row| {
            let (text, before) = (texts.value(row), std::mem::replace(last, self.log.len() as i64));
            self.log.extend(before.to_ne_bytes());
            self.log.extend((text.len() as u32).to_ne_bytes());
            self.log.extend_from_slice(text.as_bytes());
            *length += (text.len() + if before == NOWHERE { 0 } else { self.separator.len() }) as i64;
            longest = longest.max(*length);
        });
        if longest as usize > MAX_BYTES {
            bail!("a list is longer than the limit of 1 GiB");
        }
        Ok(())
    }

    fn columns(&self, words: &Words, groups: Range<usize>) -> Result<Vec<Column>> {
        let [lasts, lengths] = [0, 1].map(|word| words.read(self.lane, word, groups.clone()));
        let mut size = 0;
        let ends = Vec::from_iter(lengths.iter().map(|&length| {
            size += length as usize;
            size
        }));
        // Lists fill from their ends, a value of each in turn, so that the reads of the log overlap.
        let mut bytes = vec![0; size];
        let mut open =
            Vec::from_iter(lasts.iter().copied().zip(ends.iter().copied()).filter(|own| own.0 != NOWHERE));
        while !open.is_empty() {
            open.retain_mut(|(place, end)| {
                let (text, before) = self.value(*place);
                let separator = if before == NOWHERE { "" } else { &self.separator };
                for piece in [text, separator.as_bytes()] {
                    *end -= piece.len();
                    bytes[*end..][..piece.len()].copy_from_slice(piece);
                }
                prefetch(&self.log, before as usize);
                *place = before;
                before != NOWHERE
            });
        }
        let all = String::from_utf8(bytes)?;
        let list = |group: usize| &all[ends[group] - lengths[group] as usize..ends[group]];
        Ok(vec![Column::from_texts(
            (0..lasts.len()).map(|group| (lasts[group] != NOWHERE).then(|| list(group))),
        )])
    }

    fn bytes(&self) -> usize {
        self.log.len()
    }
}
