//! What sets and maps are made of: a hash table that lists its keys in the order that Java would.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, Hash, Hasher},
    sync::OnceLock,
};

use foldhash::{HashMap, fast::FixedState};
use rowmill_sdk::Result;

use crate::{exception::throw, limits::check_items, value::Val};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Order {
    /// That of Java's buckets.
    #[default]
    Hashed,
    Inserted,
    Sorted,
}

/// A key. It is hashed before any lock is taken, since that may read the collection itself.
#[derive(Clone)]
pub struct Key(u64, Val);

impl Key {
    pub fn new(value: &Val) -> Self {
        let hash = match value {
            Val::String(text) => FixedState::default().hash_one(text.as_str()),
            Val::Long(number) => *number as u64,
            _ => value.hash_code() as u64,
        };
        Self(hash, value.clone())
    }

    /// Its bucket among so many of Java's.
    fn bucket(&self, buckets: usize) -> usize {
        let hash = match self.1 {
            _ if buckets == 1 => 0,
            Val::String(_) | Val::Long(_) => self.1.hash_code() as u32,
            _ => self.0 as u32,
        };
        (hash ^ (hash >> 16)) as usize % buckets
    }
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.0);
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 && self.1.equals(&other.1)
    }
}

impl Eq for Key {}

/// A key in its natural order. Of those that tie, as 1.0 and 1.00 do, the first to be added comes first.
struct Ranked(Val, usize);

impl Ord for Ranked {
    fn cmp(&self, other: &Self) -> Ordering {
        compare(&self.0, &other.0).unwrap_or(Ordering::Equal).then(self.1.cmp(&other.1))
    }
}

impl PartialOrd for Ranked {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Ranked {
    fn eq(&self, other: &Self) -> bool {
        self.1 == other.1
    }
}

impl Eq for Ranked {}

#[derive(Default)]
pub struct Hashed {
    order: Order,
    /// Each value, after the number of keys that had been added before its own.
    entries: HashMap<Key, (usize, Val)>,
    /// The keys again, if they are sorted, so that the first and the last are found without a search.
    ranked: BTreeSet<Ranked>,
    /// The keys of any other order by bucket and number, from the time that the first is asked for.
    listed: OnceLock<BTreeMap<(usize, usize), Key>>,
    added: usize,
    /// The most keys that it has had, which decides Java's number of buckets.
    largest: usize,
}

impl Hashed {
    pub fn new(order: Order) -> Self {
        Self { order, ..Self::default() }
    }

    pub fn order(&self) -> Order {
        self.order
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn get(&self, key: &Key) -> Option<&Val> {
        self.entries.get(key).map(|(_, value)| value)
    }

    /// Gives the value that the key had.
    pub fn insert(&mut self, key: Key, value: Val) -> Result<Option<Val>> {
        if let Some((_, old)) = self.entries.get_mut(&key) {
            return Ok(Some(std::mem::replace(old, value)));
        }
        check_items(self.len() + 1)?;
        if self.order == Order::Sorted {
            compare(&key.1, self.ranked.first().map_or(&key.1, |other| &other.0))?;
            self.ranked.insert(Ranked(key.1.clone(), self.added));
        }
        let buckets = self.listed.get().map(|_| self.buckets());
        self.largest = self.largest.max(self.len() + 1);
        if buckets.is_some_and(|buckets| buckets != self.buckets()) {
            self.listed.take();
        }
        if let Some((listed, buckets)) = self.listed.get_mut().zip(buckets) {
            listed.insert((key.bucket(buckets), self.added), key.clone());
        }
        self.entries.insert(key, (self.added, value));
        self.added += 1;
        Ok(None)
    }

    pub fn remove(&mut self, key: &Key) -> Option<Val> {
        let (key, (added, value)) = self.entries.remove_entry(key)?;
        let buckets = self.buckets();
        if let Some(listed) = self.listed.get_mut() {
            listed.remove(&(key.bucket(buckets), added));
        }
        self.ranked.remove(&Ranked(key.1, added));
        Some(value)
    }

    pub fn clear(&mut self) {
        self.entries.clear();
        self.ranked.clear();
        self.listed.take();
    }

    /// Its least or its greatest key, if it is sorted and has any.
    pub fn extreme(&self, wanted: Ordering) -> Option<Val> {
        let end = if wanted.is_lt() { self.ranked.first() } else { self.ranked.last() };
        end.map(|ranked| ranked.0.clone())
    }

    /// Java's number of buckets. Keys that keep the order in which they came are all in one.
    fn buckets(&self) -> usize {
        if self.order == Order::Hashed {
            (self.largest * 4).div_ceil(3).next_power_of_two().max(16)
        } else {
            1
        }
    }

    /// The first of [`Hashed::pairs`], found without listing the others each time.
    pub fn first(&self) -> Option<(Val, Val)> {
        let list = || {
            let buckets = self.buckets();
            self.entries
                .iter()
                .map(|(key, (added, _))| ((key.bucket(buckets), *added), key.clone()))
                .collect()
        };
        let key = match self.order {
            Order::Sorted => Key::new(&self.ranked.first()?.0),
            _ => self.listed.get_or_init(list).first_key_value()?.1.clone(),
        };
        let value = self.get(&key)?.clone();
        Some((key.1, value))
    }

    /// Its keys and values, in order.
    pub fn pairs(&self) -> Vec<(Val, Val)> {
        let buckets = self.buckets();
        let mut entries: Vec<_> = self.entries.iter().collect();
        match self.order {
            Order::Sorted => {
                entries.sort_by(|one, other| compare(&one.0.1, &other.0.1).unwrap_or(Ordering::Equal))
            }
            _ => entries.sort_by_cached_key(|(key, (added, _))| (key.bucket(buckets), *added)),
        }
        entries.into_iter().map(|(key, (_, value))| (key.1.clone(), value.clone())).collect()
    }
}

/// Java's natural order, which holds among the values of one class.
pub fn compare(left: &Val, right: &Val) -> Result<Ordering> {
    Ok(match (left, right) {
        (Val::Null, _) | (_, Val::Null) => throw!(NullPointerException, "null has no place in an order"),
        (Val::String(left), Val::String(right)) => left.encode_utf16().cmp(right.encode_utf16()),
        (Val::Boolean(left), Val::Boolean(right)) => left.cmp(right),
        (Val::Float(left), Val::Float(right)) => left.total_cmp(right),
        (Val::Double(left), Val::Double(right)) => left.total_cmp(right),
        (Val::Decimal(left), Val::Decimal(right)) => left.cmp(right),
        (Val::Object(left), _) if let Some(order) = left.compare_to(right) => order,
        _ if let Some((left, right)) = left.as_long().zip(right.as_long()) => left.cmp(&right),
        _ if let Some((left, right)) = left.as_time().zip(right.as_time()) => left.cmp(&right),
        _ => throw!(ClassCastException, "{} and {} have no order", left.shown(), right.shown()),
    })
}

pub fn sort(items: &mut [Val]) -> Result<()> {
    if let [first, _, ..] = &*items {
        items.iter().try_for_each(|item| compare(first, item).map(drop))?;
    }
    items.sort_by(|one, other| compare(one, other).unwrap_or(Ordering::Equal));
    Ok(())
}
