//! The keys that parents have had, each with the line on which it was first seen.
//!
//! Whether a key repeats must be known at once, so keys that outgrow memory can't wait for the end of the
//! file. They go to disk as a sorted run, and a few bits for each stay behind to tell where not to look.

use std::{
    collections::hash_map::Entry,
    fmt::{self, Write},
    hash::BuildHasher,
};

use foldhash::{HashMap, quality::RandomState};
use rowmill_sdk::{
    memory::{KeptRef, ReservationRef},
    prelude::*,
    serde::{Deserialize, Serialize},
};

const PAGE_KEYS: usize = 256;

/// The keys for each word of a run's filter. About one absent key in two hundred then passes it.
const KEYS_A_WORD: usize = 4;

/// The values of a key, in the little memory that keeping all of them calls for.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(crate = "rowmill_sdk::serde")]
pub enum Key {
    Number(i64),
    Text(Box<str>),
}

impl Key {
    pub fn new(key: &[Value]) -> Self {
        if let [only] = key
            && let Some(number) = only.as_long()
        {
            return Self::Number(number);
        }
        let mut text = String::new();
        for value in key {
            // Each length keeps the parts apart, and equal decimals are one key whatever their scale.
            let start = text.len();
            let _ = match value {
                Value::Decimal(number) => write!(text, "{}", number.to_big().normalized()),
                value => write!(text, "{value}"),
            };
            let length = (!value.is_null()).then_some(text.len() - start + 1);
            let _ = write!(text, ":{}", length.unwrap_or(0));
        }
        Self::Text(text.into())
    }

    /// About what it takes in a hash table that is growing.
    fn bytes(&self) -> usize {
        4 * size_of::<(Self, u64)>() + if let Self::Text(text) = self { text.len() + 24 } else { 0 }
    }
}

/// Different keys differ as text too, since only those that are no number have a colon.
impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(formatter),
            Self::Text(text) => text.fmt(formatter),
        }
    }
}

pub struct SeenKeys {
    recent: HashMap<Key, u64>,
    recent_bytes: usize,
    reservation: ReservationRef,
    spilled: Vec<SpilledKeys>,
}

struct SpilledKeys {
    /// Each with its first key, and holding keys as text beside their lines.
    pages: Vec<(Key, KeptRef)>,
    last: Key,
    filter: Filter,
}

impl SeenKeys {
    pub fn new(run: &Run) -> Result<Self> {
        Ok(Self {
            recent: HashMap::default(),
            recent_bytes: 0,
            reservation: run.reserve()?,
            spilled: Vec::new(),
        })
    }

    /// Notes a key, unless it has been seen. Then it gives the line where it was.
    pub fn note(&mut self, key: Key, line: u64) -> Result<Option<u64>> {
        if let Some(first) = self.spilled.iter().find_map(|keys| keys.line_of(&key).transpose()) {
            return first.map(Some);
        }
        Ok(match self.recent.entry(key) {
            Entry::Occupied(first) => Some(*first.get()),
            Entry::Vacant(entry) => {
                self.recent_bytes += entry.key().bytes();
                entry.insert(line);
                None
            }
        })
    }

    /// Moves the recent keys to disk if they no longer fit.
    pub fn stay_in_budget(&mut self, run: &Run) -> Result<()> {
        if self.recent_bytes == 0 || self.reservation.resize(self.recent_bytes)? {
            return Ok(());
        }
        let mut keys = Vec::from_iter(std::mem::take(&mut self.recent));
        keys.sort_unstable();
        let page = |keys: &[(Key, u64)]| {
            let texts = Column::from_texts(keys.iter().map(|(key, _)| Some(key.to_string())));
            let lines = Column::from_values(Type::Long, keys.iter().map(|&(_, line)| line as i64))?;
            Ok((keys[0].0.clone(), run.spill(Batch::new(keys.len(), vec![texts, lines])?)?))
        };
        let (pages, filter) = (keys.chunks(PAGE_KEYS).map(page).collect::<Result<_>>()?, Filter::of(&keys));
        self.spilled.extend(keys.pop().map(|(last, _)| SpilledKeys { pages, last, filter }));
        self.recent_bytes = 0;
        self.reservation.resize(0).map(drop)
    }
}

impl SpilledKeys {
    fn line_of(&self, key: &Key) -> Result<Option<u64>> {
        if *key > self.last || !self.filter.may_hold(key) {
            return Ok(None);
        }
        let Some((_, page)) = self.pages[..self.pages.partition_point(|(first, _)| first <= key)].last()
        else {
            return Ok(None);
        };
        let (page, text) = (page.rows()?, key.to_string());
        let row = page.column(0).texts().iter().position(|own| own == Some(&text));
        Ok(row.and_then(|row| page.column(1).value(row).as_long()).map(|line| line as u64))
    }
}

/// A Bloom filter, in which each key sets four bits of one word.
struct Filter {
    words: Vec<u64>,
    hasher: RandomState,
}

impl Filter {
    fn of(keys: &[(Key, u64)]) -> Self {
        let mut filter =
            Self { words: vec![0; keys.len().div_ceil(KEYS_A_WORD)], hasher: RandomState::default() };
        for (key, _) in keys {
            let (word, bits) = filter.place(key);
            filter.words[word] |= bits;
        }
        filter
    }

    fn may_hold(&self, key: &Key) -> bool {
        let (word, bits) = self.place(key);
        self.words[word] & bits == bits
    }

    fn place(&self, key: &Key) -> (usize, u64) {
        let hash = self.hasher.hash_one(key);
        (
            (hash >> 24) as usize % self.words.len(),
            (0..4).fold(0, |bits, part| bits | 1 << (hash >> (6 * part) & 63)),
        )
    }
}
