//! What sets and maps are made of: a hash table that lists its keys in the order that Java would.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
    hash::BuildHasher,
    sync::OnceLock,
};

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use rowmill_sdk::Result;

use super::Copyable;
use crate::{
    exception::throw,
    limits::check_items,
    value::{Kind, Val, Variant},
};

/// The keys that a table has room for at first. Growing from nothing costs more than the room does.
const FIRST_ROOM: usize = 14;
/// The most keys that [`Hashed::rank`] takes.
const FEW: usize = 32;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Order {
    /// That of Java's buckets.
    #[default]
    Hashed,
    Inserted,
    Sorted,
}

/// A key. It is hashed before any lock is taken, since that may read the collection itself.
#[derive(Clone, Copy)]
pub struct Key<'k> {
    hash: u64,
    value: &'k Val,
}

impl<'k> Key<'k> {
    #[inline(always)]
    pub fn new(value: &'k Val) -> Self {
        let hash = match value.as_long() {
            Some(number) => number as u64,
            None if value.is_short_text() => {
                FixedState::default().hash_one(<(u64, u64)>::from(value.words()))
            }
            None => Self::hash_otherwise(value),
        };
        Self { hash, value }
    }

    fn hash_otherwise(value: &Val) -> u64 {
        value.as_str().map_or_else(|| value.hash_code() as u64, |text| FixedState::default().hash_one(text))
    }

    /// Its hash with all bits mixed, as the table needs.
    #[inline(always)]
    fn spread(self) -> u64 {
        let product = u128::from(self.hash) * 0x9E37_79B9_7F4A_7C15;
        product as u64 ^ (product >> 64) as u64
    }

    /// Its bucket among so many of Java's.
    #[inline]
    fn bucket(self, buckets: usize) -> usize {
        let hash = match self.value {
            _ if buckets == 1 => 0,
            value if value.as_str().is_some() || value.is(Kind::Long) => self.value.hash_code() as u32,
            _ => self.hash as u32,
        };
        (hash ^ (hash >> 16)) as usize & (buckets - 1)
    }
}

#[derive(Clone)]
struct Entry {
    hash: u64,
    /// The number of keys that had been added before its own.
    added: usize,
    key: Val,
    value: Val,
}

impl Entry {
    fn key(&self) -> Key<'_> {
        Key { hash: self.hash, value: &self.key }
    }

    #[inline(always)]
    fn has(&self, key: Key) -> bool {
        self.hash == key.hash && self.key.equals(key.value)
    }

    /// Where Java lists it.
    fn place(&self, buckets: usize) -> (usize, usize) {
        (self.key().bucket(buckets), self.added)
    }
}

/// A key in its natural order. Of those that tie, as 1.0 and 1.00 do, the first to be added comes first.
#[derive(Clone)]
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

#[derive(Clone, Default)]
pub struct Hashed {
    order: Order,
    entries: HashTable<Entry>,
    /// The keys again, if they are sorted, so that the first and the last are found without a search.
    ranked: BTreeSet<Ranked>,
    /// The keys of any other order by bucket and number, from the time that the first is asked for.
    listed: OnceLock<BTreeMap<(usize, usize), (u64, Val)>>,
    added: usize,
    /// The most keys that it has had, which decides Java's number of buckets.
    largest: usize,
}

impl Copyable for Hashed {
    fn item_count(&self) -> usize {
        self.len()
    }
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

    #[inline(always)]
    pub fn get(&self, key: Key) -> Option<&Val> {
        self.entries.find(key.spread(), |entry| entry.has(key)).map(|entry| &entry.value)
    }

    /// Gives the value that the key had.
    #[inline(always)]
    pub fn insert(&mut self, key: Key, value: Val) -> Result<Option<Val>> {
        match self.entries.find_mut(key.spread(), |entry| entry.has(key)) {
            Some(entry) => Ok(Some(std::mem::replace(&mut entry.value, value))),
            None => self.add(key, value).map(|()| None),
        }
    }

    /// Adds a key that it lacks.
    fn add(&mut self, key: Key, value: Val) -> Result<()> {
        check_items(self.len() + 1)?;
        if self.order == Order::Sorted {
            compare(key.value, self.ranked.first().map_or(key.value, |other| &other.0))?;
            self.ranked.insert(Ranked(key.value.clone(), self.added));
        }
        let buckets = self.listed.get().map(|_| self.buckets());
        self.largest = self.largest.max(self.len() + 1);
        if buckets.is_some_and(|buckets| buckets != self.buckets()) {
            self.listed.take();
        }
        if let Some((listed, buckets)) = self.listed.get_mut().zip(buckets) {
            listed.insert((key.bucket(buckets), self.added), (key.hash, key.value.clone()));
        }
        if self.entries.capacity() == 0 {
            self.entries.reserve(FIRST_ROOM, |entry| entry.key().spread());
        }
        let entry = Entry { hash: key.hash, added: self.added, key: key.value.clone(), value };
        self.entries.insert_unique(key.spread(), entry, |entry| entry.key().spread());
        self.added += 1;
        Ok(())
    }

    pub fn remove(&mut self, key: Key) -> Option<Val> {
        let (entry, _) = self.entries.find_entry(key.spread(), |entry| entry.has(key)).ok()?.remove();
        let buckets = self.buckets();
        if let Some(listed) = self.listed.get_mut() {
            listed.remove(&entry.place(buckets));
        }
        self.ranked.remove(&Ranked(entry.key, entry.added));
        Some(entry.value)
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

    /// The first of its keys and values, found without listing the others each time.
    pub fn first(&self) -> Option<(Val, Val)> {
        let list = || {
            let buckets = self.buckets();
            self.entries.iter().map(|entry| (entry.place(buckets), (entry.hash, entry.key.clone()))).collect()
        };
        let key = match self.order {
            Order::Sorted => Key::new(&self.ranked.first()?.0),
            _ => {
                let (hash, value) = self.listed.get_or_init(list).first_key_value()?.1;
                Key { hash: *hash, value }
            }
        };
        Some((key.value.clone(), self.get(key)?.clone()))
    }

    /// What `make` gives for each key and its value, in order.
    #[inline]
    pub fn map_in_order<T>(&self, mut make: impl FnMut(&Val, &Val) -> T) -> Vec<T> {
        self.in_order().iter().map(|entry| make(&entry.key, &entry.value)).collect()
    }

    fn in_order(&self) -> Vec<&Entry> {
        let mut entries: Vec<_> = self.entries.iter().collect();
        match self.order {
            // Each key was compared when it was added, and a routine's exception fails the function anyway.
            Order::Sorted => _ = sort_by_key(&mut entries, |entry| &entry.key),
            _ if self.len() <= FEW && self.buckets().max(self.added) < 1 << 15 => self.rank(&mut entries),
            _ => entries.sort_by_cached_key(|entry| entry.place(self.buckets())),
        }
        entries
    }

    /// Sorts a few entries by counting those ahead of each, which takes no branch that could be mispredicted.
    fn rank<'h>(&'h self, entries: &mut [&'h Entry]) {
        let (mut places, buckets) = ([i32::MAX; FEW], self.buckets());
        for (place, entry) in places.iter_mut().zip(&*entries) {
            let (bucket, added) = entry.place(buckets);
            *place = (bucket << 15 | added) as i32;
        }
        for (place, entry) in places.iter().zip(&self.entries) {
            entries[places.iter().map(|other| i32::from(other < place)).sum::<i32>() as usize] = entry;
        }
    }
}

/// Java's natural order, which holds among the values of one class.
#[inline]
pub fn compare(left: &Val, right: &Val) -> Result<Ordering> {
    match left.as_long().zip(right.as_long()) {
        Some((left, right)) => Ok(left.cmp(&right)),
        None => compare_otherwise(left, right),
    }
}

fn compare_otherwise(left: &Val, right: &Val) -> Result<Ordering> {
    Ok(match (left.variant(), right.variant()) {
        (Variant::String(left), Variant::String(right)) => compare_texts(left, right),
        (Variant::Null, _) | (_, Variant::Null) => {
            throw!(NullPointerException, "null has no place in an order")
        }
        (Variant::Boolean(left), Variant::Boolean(right)) => left.cmp(&right),
        (Variant::Float(left), Variant::Float(right)) => left.total_cmp(&right),
        (Variant::Double(left), Variant::Double(right)) => left.total_cmp(&right),
        (Variant::Decimal(left), Variant::Decimal(right)) => left.cmp(right),
        (Variant::Object, _) if let Some(order) = left.compare_objects(right) => order,
        _ if let Some((left, right)) = left.as_time().zip(right.as_time()) => left.cmp(&right),
        _ => throw!(ClassCastException, "{} and {} have no order", left.shown(), right.shown()),
    })
}

/// The order of UTF-16. It is that of the bytes, except that pairs come before the units from U+E000 on.
#[inline]
fn compare_texts(left: &str, right: &str) -> Ordering {
    match left.bytes().zip(right.bytes()).find(|(left, right)| left != right) {
        Some((0xEE.., 0xEE..)) => left.encode_utf16().cmp(right.encode_utf16()),
        Some((left, right)) => left.cmp(&right),
        None => left.len().cmp(&right.len()),
    }
}

pub fn sort(items: &mut [Val]) -> Result<()> {
    sort_by_key(items, |item| item)
}

fn sort_by_key<T: Clone>(items: &mut [T], key: impl Fn(&T) -> &Val) -> Result<()> {
    let [first, _, ..] = &*items else { return Ok(()) };
    if key(first).is(Kind::Object) {
        return merge_sort(items, &|later, earlier| Ok(compare(key(later), key(earlier))?.is_lt()));
    }
    items.iter().try_for_each(|item| compare(key(first), key(item)).map(drop))?;
    items.sort_by(|one, other| compare(key(one), key(other)).unwrap_or(Ordering::Equal));
    Ok(())
}

/// A stable sort for a routine's `compareTo`, which may throw or contradict itself. The standard library's may panic then.
fn merge_sort<T: Clone>(items: &mut [T], goes_before: &impl Fn(&T, &T) -> Result<bool>) -> Result<()> {
    if items.len() <= 8 {
        for next in 1..items.len() {
            let mut at = next;
            while at > 0 && goes_before(&items[at], &items[at - 1])? {
                items.swap(at, at - 1);
                at -= 1;
            }
        }
        return Ok(());
    }
    let middle = items.len() / 2;
    merge_sort(&mut items[..middle], goes_before)?;
    merge_sort(&mut items[middle..], goes_before)?;
    if !goes_before(&items[middle], &items[middle - 1])? {
        return Ok(());
    }
    // The items change only once all comparisons have been made, so an exception loses none.
    let (mut merged, mut left, mut right) = (Vec::with_capacity(items.len()), 0, middle);
    while left < middle && right < items.len() {
        let from = if goes_before(&items[right], &items[left])? { &mut right } else { &mut left };
        merged.push(items[*from].clone());
        *from += 1;
    }
    merged.extend_from_slice(&items[left..middle]);
    items[..right].swap_with_slice(&mut merged);
    Ok(())
}
