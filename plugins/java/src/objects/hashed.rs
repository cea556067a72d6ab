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
    functions::string::compare_ignoring_case,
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
    Sorted(Sorting),
}

/// The comparator of a `TreeMap` or a `TreeSet`.
#[derive(Clone, Copy, PartialEq)]
pub struct Sorting {
    pub is_reversed: bool,
    /// Whether strings that differ only in case are one key.
    pub ignores_case: bool,
}

impl Order {
    pub const NATURAL: Self = Self::sorted(false, false);

    pub const fn sorted(is_reversed: bool, ignores_case: bool) -> Self {
        Self::Sorted(Sorting { is_reversed, ignores_case })
    }

    #[inline(always)]
    fn ignores_case(self) -> bool {
        matches!(self, Self::Sorted(Sorting { ignores_case: true, .. }))
    }

    /// The order of `new TreeMap<>(other)` or `new TreeSet<>(other)`, where `other` has this one.
    pub fn of_sorted_copy(self) -> Result<Self> {
        // Java keeps the comparator or not by the declared type of `other`, which is not known here.
        if matches!(self, Self::Sorted(_)) && self != Self::NATURAL {
            throw!(UnsupportedOperationException, "copy what has a comparator with `putAll` or `addAll`");
        }
        Ok(Self::NATURAL)
    }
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

/// A key in ascending order. Of those that tie, as 1.0 and 1.00 do, the first to be added comes first.
#[derive(Clone)]
struct Ranked {
    key: Val,
    added: usize,
    ignores_case: bool,
}

impl Ranked {
    fn compare_keys(&self, other: &Self) -> Ordering {
        match self.key.as_str().zip(other.key.as_str()) {
            Some((text, other)) if self.ignores_case => compare_ignoring_case(text, other).cmp(&0),
            _ => compare(&self.key, &other.key).unwrap_or(Ordering::Equal),
        }
    }
}

impl Ord for Ranked {
    fn cmp(&self, other: &Self) -> Ordering {
        self.compare_keys(other).then(self.added.cmp(&other.added))
    }
}

impl PartialOrd for Ranked {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Ranked {
    fn eq(&self, other: &Self) -> bool {
        self.added == other.added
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
        match self.entries.find(key.spread(), |entry| entry.has(key)) {
            None if self.order.ignores_case() => self.in_any_case(key).map(|entry| &entry.value),
            found => found.map(|entry| &entry.value),
        }
    }

    /// The entry whose key is `key` but for its case, if case is ignored.
    #[inline(never)]
    fn in_any_case(&self, key: Key) -> Option<&Entry> {
        key.value.as_str().filter(|_| self.order.ignores_case())?;
        let wanted = self.ranked(key.value.clone(), 0);
        let found = self.ranked.range(&wanted..).next().filter(|next| next.compare_keys(&wanted).is_eq())?;
        self.entry_of(found)
    }

    fn entry_of(&self, ranked: &Ranked) -> Option<&Entry> {
        self.entries.find(Key::new(&ranked.key).spread(), |entry| entry.added == ranked.added)
    }

    fn ranked(&self, key: Val, added: usize) -> Ranked {
        Ranked { key, added, ignores_case: self.order.ignores_case() }
    }

    /// Gives the value that the key had.
    #[inline(always)]
    pub fn insert(&mut self, key: Key, value: Val) -> Result<Option<Val>> {
        match self.entries.find_mut(key.spread(), |entry| entry.has(key)) {
            Some(entry) => Ok(Some(std::mem::replace(&mut entry.value, value))),
            None if self.order.ignores_case() => self.insert_in_any_case(key, value),
            None => self.add(key, value).map(|()| None),
        }
    }

    /// A key keeps its first spelling.
    #[inline(never)]
    fn insert_in_any_case(&mut self, key: Key, value: Val) -> Result<Option<Val>> {
        let Some((hash, added)) = self.in_any_case(key).map(|entry| (entry.key().spread(), entry.added))
        else {
            return self.add(key, value).map(|()| None);
        };
        let entry = self.entries.find_mut(hash, |entry| entry.added == added);
        Ok(entry.map(|entry| std::mem::replace(&mut entry.value, value)))
    }

    /// Adds a key that it lacks.
    fn add(&mut self, key: Key, value: Val) -> Result<()> {
        check_items(self.len() + 1)?;
        if let Order::Sorted(_) = self.order {
            compare(key.value, self.ranked.first().map_or(key.value, |other| &other.key))?;
            self.ranked.insert(self.ranked(key.value.clone(), self.added));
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
        let spelled = self.order.ignores_case().then(|| self.in_any_case(key).cloned()).flatten();
        let key = spelled.as_ref().map_or(key, Entry::key);
        let (entry, _) = self.entries.find_entry(key.spread(), |entry| entry.has(key)).ok()?.remove();
        let buckets = self.buckets();
        if let Some(listed) = self.listed.get_mut() {
            listed.remove(&entry.place(buckets));
        }
        self.ranked.remove(&self.ranked(entry.key, entry.added));
        Some(entry.value)
    }

    pub fn clear(&mut self) {
        self.entries.clear();
        self.ranked.clear();
        self.listed.take();
    }

    /// Its naturally least or greatest key, if that is at one of its ends.
    pub fn extreme(&self, wanted: Ordering) -> Option<Val> {
        self.ranked_end(wanted).filter(|_| !self.order.ignores_case()).cloned()
    }

    /// Its first key for `Less` and its last for `Greater`, if it is sorted and has any.
    pub fn end(&self, wanted: Ordering) -> Option<&Val> {
        let is_reversed = matches!(self.order, Order::Sorted(Sorting { is_reversed: true, .. }));
        self.ranked_end(if is_reversed { wanted.reverse() } else { wanted })
    }

    fn ranked_end(&self, wanted: Ordering) -> Option<&Val> {
        let end = if wanted.is_lt() { self.ranked.first() } else { self.ranked.last() };
        end.map(|ranked| &ranked.key)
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
            Order::Sorted(_) => Key::new(self.end(Ordering::Less)?),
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
            Order::Sorted(Sorting { is_reversed, ignores_case }) => {
                if ignores_case {
                    entries = self.ranked.iter().filter_map(|ranked| self.entry_of(ranked)).collect();
                } else {
                    // Each key was compared when it was added, and a routine's exception fails the function anyway.
                    _ = sort_by_key(&mut entries, |entry| &entry.key);
                }
                if is_reversed {
                    entries.reverse();
                }
            }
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
