//! Secrets in 16 bytes for each spelling, for a run that meets one in each of its rows.

use std::{
    collections::BTreeSet,
    hash::{DefaultHasher, Hash, Hasher},
};

const HEAD: usize = 8;

/// The first bytes, the length and a hash of each text. Two texts that share those only cost some needless stars.
#[derive(Default)]
pub struct Digests(BTreeSet<Digest>);

type Digest = ([u8; HEAD], u32, u32);

fn digest(text: &[u8]) -> Option<Digest> {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    Some((*text.first_chunk()?, text.len().try_into().ok()?, hasher.finish() as u32))
}

impl Digests {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Gives false for a text that is too short to have a digest.
    pub fn add(&mut self, text: &str) -> bool {
        digest(text.as_bytes()).map(|digest| self.0.insert(digest)).is_some()
    }

    pub fn contains(&self, text: &str) -> bool {
        !self.is_empty() && digest(text.as_bytes()).is_some_and(|digest| self.0.contains(&digest))
    }

    /// The length of the longest secret that `text` starts with.
    pub fn longest_prefix(&self, text: &str) -> Option<usize> {
        let head = *text.as_bytes().first_chunk()?;
        let next_length = |after: &u32| {
            let mut longer = self.0.range((head, after.checked_add(1)?, 0)..=(head, u32::MAX, u32::MAX));
            longer.next().map(|(_, length, _)| *length)
        };
        let lengths = std::iter::successors(next_length(&0), next_length).map(|length| length as usize);
        lengths.filter(|&length| text.get(..length).is_some_and(|start| self.contains(start))).last()
    }

    /// Whether a secret may start with `start`.
    pub fn has_start(&self, start: &str) -> bool {
        let padded = |filler| std::array::from_fn(|at| start.as_bytes().get(at).copied().unwrap_or(filler));
        let length = start.len().try_into().unwrap_or(u32::MAX);
        self.0.range((padded(0), length, 0)..=(padded(u8::MAX), u32::MAX, u32::MAX)).next().is_some()
    }
}
