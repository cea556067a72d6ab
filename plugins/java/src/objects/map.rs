//! Maps.

use std::sync::Arc;

use rowmill_sdk::{Result, Run};

use super::{
    ReadMostly,
    collection::Collection,
    hashed::{Hashed, Key, Order},
    inside, job, write_items,
};
use crate::{
    exception::throw,
    run::{Env, Zone},
    table::{
        Mut,
        access::{ReadGlobal, WriteGlobal},
        plain_functions,
    },
    types::Ty,
    value::{Class, Kind, Val},
};

/// Its entries, or else the job whose `globalMap` it stands for. A clone shares them. The flag marks a copy of
/// a JAR's map, which a change would not reach.
#[derive(Clone)]
pub struct Map(Arc<ReadMostly<Hashed>>, Option<Arc<Owner>>, bool);

/// The job that a `globalMap` belongs to, which may hand it to a child job.
struct Owner {
    pid: String,
    run: Run,
}

impl Owner {
    fn find(&self, key: &Val) -> Option<Val> {
        let key = key.as_str()?;
        self.reach(|env| job::get(key, ReadGlobal(env))).ok().filter(|value| !value.is_null())
    }

    #[inline(never)]
    fn reach<T>(&self, work: impl FnOnce(&Env) -> Result<T>) -> Result<T> {
        let env = Env::current();
        if env.job()?.pid == self.pid {
            return work(&env);
        }
        env.of_run(self.run.clone()).enter(|env| work(env).and_then(|value| env.flush().map(|()| value)))
    }
}

pub struct Entry(pub(super) [Val; 2]);

/// A map's keys, values or entries, as they are whenever it is asked.
#[derive(Clone)]
pub struct View {
    map: Map,
    part: Part,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Keys,
    Values,
    Entries,
}

impl View {
    pub fn is_set(&self) -> bool {
        self.part != Part::Values
    }

    pub fn size(&self) -> i32 {
        size(&self.map)
    }

    pub fn items(&self) -> Vec<Val> {
        match self.map.1 {
            Some(_) => self.map.pairs().map(|pair| self.item(pair)).collect(),
            None => self.map.0.read().map_in_order(|key, value| match self.part {
                Part::Keys => key.clone_locally(),
                _ => self.item((key.clone_locally(), value.clone_locally())),
            }),
        }
    }

    /// The map's first key, and its item. `globalMap` has none at hand.
    pub fn first(&self) -> Option<(Val, Val)> {
        let pair = self.map.0.read().first()?;
        Some((pair.0.clone(), self.item(pair)))
    }

    /// The items of all keys but `key`.
    pub fn items_except(&self, key: &Val) -> Vec<Val> {
        self.map.pairs().filter(|(other, _)| !other.equals(key)).map(|pair| self.item(pair)).collect()
    }

    #[inline(always)]
    fn item(&self, (key, value): (Val, Val)) -> Val {
        match self.part {
            Part::Keys => key,
            Part::Values => value,
            Part::Entries => Val::new_object(Entry([key, value])),
        }
    }

    pub fn contains(&self, item: &Val) -> bool {
        match self.part {
            Part::Keys => contains_key(&self.map, item),
            Part::Values => contains_value(&self.map, item),
            Part::Entries => item.object().is_some_and(|Entry([key, value])| {
                self.map.find(key).is_some_and(|found| found.equals(value))
            }),
        }
    }

    /// The key that `find` picks from the map, if this is a view of the keys.
    pub fn pick_key(&self, find: impl FnOnce(&Hashed) -> Option<Val>) -> Option<Val> {
        find(&self.map.0.read()).filter(|_| self.part == Part::Keys)
    }
}

impl Map {
    pub fn new(order: Order) -> Self {
        Self(ReadMostly::new(Hashed::new(order)).into(), None, false)
    }

    fn copy(order: Order, other: &Self) -> Result<Self> {
        let mut entries = Hashed::new(order);
        other.pairs().try_for_each(|(key, value)| entries.insert(Key::new(&key), value).map(drop))?;
        Ok(Self(ReadMostly::new(entries).into(), None, false))
    }

    pub fn frozen(self) -> Self {
        Self(self.0, self.1, true)
    }

    #[inline(always)]
    fn change(&self) -> Result<impl std::ops::DerefMut<Target = Hashed>> {
        if self.2 {
            throw!(UnsupportedOperationException, "this copy of a JAR's map can't be changed");
        }
        Ok(self.0.write())
    }

    pub fn order(&self) -> Order {
        self.0.read().order()
    }

    pub fn pairs(&self) -> impl Iterator<Item = (Val, Val)> + use<> {
        match &self.1 {
            Some(owner) => owner.reach(job::globals).unwrap_or_default().into_iter(),
            None => self.0.read().map_in_order(|key, value| (key.clone(), value.clone())).into_iter(),
        }
    }

    fn entries(&self) -> Vec<Val> {
        self.pairs().map(|pair| Val::new_object(Entry(pair.into()))).collect()
    }

    #[inline(always)]
    fn find(&self, key: &Val) -> Option<Val> {
        if let Some(owner) = &self.1 {
            return owner.find(key);
        }
        let key = Key::new(key);
        self.0.read().get(key).map(Val::clone_locally)
    }
}

impl Class for Map {
    const TYPE: Ty = Ty::Class("Map", &[]);
    const MUTABLE: bool = true;

    fn write(&self, out: &mut String, zone: &Zone) -> Result<()> {
        write_items(&self.entries(), ["{", ", ", "}"], out, zone)
    }

    fn equals(&self, other: &Self) -> bool {
        let has = |(key, value): (Val, Val)| other.find(&key).is_some_and(|found| found.equals(&value));
        size(self) == size(other) && inside(|| self.pairs().all(has)) == Some(true)
    }

    fn hash_code(&self) -> i32 {
        inside(|| self.entries().iter().map(Val::hash_code).fold(0, i32::wrapping_add)).unwrap_or(0)
    }
}

impl Class for Entry {
    const TYPE: Ty = Ty::Class("Entry", &[]);

    #[inline]
    fn is_leaf(&self) -> bool {
        self.0.iter().all(|part| !part.is(Kind::Object))
    }

    fn write(&self, out: &mut String, zone: &Zone) -> Result<()> {
        write_items(&self.0, ["", "=", ""], out, zone)
    }

    fn equals(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(own, other)| own.equals(other))
    }

    fn hash_code(&self) -> i32 {
        self.0[0].hash_code() ^ self.0[1].hash_code()
    }
}

fn global_key(key: &Val) -> Result<&str> {
    let Some(key) = key.as_str() else {
        throw!(ClassCastException, "{} is no key of `globalMap`", key.shown())
    };
    Ok(key)
}

plain_functions!(
    /// `globalMap` as a value. Code that has it may write any entry.
    #[java("operator globalMap")]
    fn globals(env: WriteGlobal) -> Result<Map> {
        let owner = Owner { pid: env.job()?.pid.clone(), run: env.run()?.clone() };
        Ok(Map(Arc::default(), Some(owner.into()), false))
    }

    /// new HashMap<String, Integer>().get("a") => null
    #[java("new HashMap", "new ConcurrentHashMap", "new Hashtable", "static Collections.emptyMap")]
    fn new_map() -> Map {
        Map::new(Order::Hashed)
    }

    #[java("new HashMap", "new ConcurrentHashMap")]
    fn with_capacity(_capacity: i32) -> Map {
        new_map()
    }

    #[java("new HashMap", "new ConcurrentHashMap")]
    fn copy_map(other: &Map) -> Result<Map> {
        Map::copy(Order::Hashed, other)
    }

    #[java("new LinkedHashMap")]
    fn new_linked_map() -> Map {
        Map::new(Order::Inserted)
    }

    #[java("new LinkedHashMap")]
    fn copy_linked_map(other: &Map) -> Result<Map> {
        Map::copy(Order::Inserted, other)
    }

    #[java("new TreeMap")]
    fn new_sorted_map() -> Map {
        Map::new(Order::NATURAL)
    }

    #[java("operator TreeMap")]
    fn new_map_by_comparator(is_reversed: bool, ignores_case: bool) -> Map {
        Map::new(Order::sorted(is_reversed, ignores_case))
    }

    /// new TreeMap<>(Map.of("b", 1, "a", 2)) => {a=2, b=1}
    #[java("new TreeMap")]
    fn copy_sorted_map(other: &Map) -> Result<Map> {
        Map::copy(other.order().of_sorted_copy()?, other)
    }

    /// Keys and their values in turn.
    #[java("static Map.of", "static Collections.singletonMap")]
    pub fn map_of(items: &[Val]) -> Result<Map> {
        let mut entries = Hashed::new(Order::Inserted);
        for pair in items.chunks(2) {
            let [key, value] = pair else {
                throw!(IllegalArgumentException, "the key {} has no value", pair[0].shown())
            };
            entries.insert(Key::new(key), value.clone())?;
        }
        Ok(Map(ReadMostly::new(entries).into(), None, false))
    }

    #[java("Map.size")]
    fn size(map: &Map) -> i32 {
        (if map.1.is_some() { map.pairs().count() } else { map.0.read().len() }) as i32
    }

    #[java("Map.isEmpty")]
    fn is_empty(map: &Map) -> bool {
        size(map) == 0
    }

    #[java("Map.get -> V")]
    pub fn get(map: &Map, key: &Val) -> Val {
        map.find(key).unwrap_or_default()
    }

    /// Map.of("a", 1).getOrDefault("b", 0) => 0
    #[java("Map.getOrDefault -> V")]
    fn get_or(map: &Map, key: &Val, default: &Val) -> Val {
        map.find(key).unwrap_or_else(|| default.clone())
    }

    #[java("Map.containsKey")]
    fn contains_key(map: &Map, key: &Val) -> bool {
        map.find(key).is_some()
    }

    #[java("Map.containsValue")]
    fn contains_value(map: &Map, wanted: &Val) -> bool {
        map.pairs().any(|(_, value)| value.equals(wanted))
    }

    #[java("Map.put -> V")]
    pub fn put(map: Mut<Map>, key: &Val, value: &Val) -> Result<Val> {
        if let Some(owner) = &map.0.1 {
            return owner.reach(|env| job::put(global_key(key)?, value, WriteGlobal(env)));
        }
        let key = Key::new(key);
        Ok(map.0.change()?.insert(key, value.clone())?.unwrap_or_default())
    }

    #[java("Map.putIfAbsent -> V")]
    fn put_if_absent(map: Mut<Map>, key: &Val, value: &Val) -> Result<Val> {
        map.0.find(key).filter(|old| !old.is_null()).map_or_else(|| put(map, key, value), Ok)
    }

    #[java("Map.putAll")]
    fn put_all(map: Mut<Map>, other: &Map) -> Result<()> {
        other.pairs().try_for_each(|(key, value)| put(map, &key, &value).map(drop))
    }

    #[java("Map.remove -> V")]
    fn remove(map: Mut<Map>, key: &Val) -> Result<Val> {
        if let Some(owner) = &map.0.1 {
            return owner.reach(|env| job::remove(global_key(key)?, WriteGlobal(env)));
        }
        let key = Key::new(key);
        Ok(map.0.change()?.remove(key).unwrap_or_default())
    }

    #[java("Map.clear")]
    pub fn clear(map: Mut<Map>) -> Result<()> {
        if map.0.1.is_some() {
            return map.0.pairs().try_for_each(|(key, _)| remove(map, &key).map(drop));
        }
        map.0.change()?.clear();
        Ok(())
    }

    /// A view, through which the map can't be changed. So are the values and the entries.
    #[java("Map.keySet -> Set<K>")]
    pub fn keys(map: &Map) -> Collection {
        Collection::view(View { map: map.clone(), part: Part::Keys })
    }

    #[java("Map.values -> Collection<V>")]
    fn values(map: &Map) -> Collection {
        Collection::view(View { map: map.clone(), part: Part::Values })
    }

    /// Map.of("a", 1).entrySet() => [a=1]
    #[java("Map.entrySet -> Set<Entry<K,V>>")]
    fn entries(map: &Map) -> Collection {
        Collection::view(View { map: map.clone(), part: Part::Entries })
    }

    #[java("Entry.getKey -> K")]
    fn key(entry: &Entry) -> Val {
        entry.0[0].clone()
    }

    #[java("Entry.getValue -> V")]
    fn value(entry: &Entry) -> Val {
        entry.0[1].clone()
    }
);
