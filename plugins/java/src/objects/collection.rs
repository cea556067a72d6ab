//! Lists and sets.

use std::{cmp::Ordering, collections::VecDeque};

use rowmill_sdk::Result;

use super::{
    Array, Copyable, ReadMostly, array,
    hashed::{Hashed, Key, Order, compare, sort},
    inside,
    map::View,
    write_items,
};
use crate::{
    exception::throw,
    heap::Writing,
    limits::check_items,
    run::Zone,
    table::{Mut, Target, plain_functions},
    types::Ty,
    value::{Class, Val},
};

pub struct Collection {
    items: ReadMostly<Items>,
    is_set: bool,
    /// Whether it is a view of a map or a copy of part of a list, which a change would not reach.
    frozen: bool,
    /// Whether `push` adds at its end, and not at its start as in a `Deque`.
    is_stack: bool,
}

#[derive(Clone)]
enum Items {
    /// It serves as a queue and a stack too, so both its ends must be cheap.
    List(VecDeque<Val>),
    Set(Box<Hashed>),
    View(View),
}

impl Copyable for Items {
    fn item_count(&self) -> usize {
        match self {
            Self::List(list) => list.len(),
            Self::Set(set) => set.len(),
            Self::View(_) => 0,
        }
    }
}

impl Items {
    #[inline(always)]
    fn add(&mut self, item: &Val, key: Option<Key>) -> Result<bool> {
        match (self, key) {
            (Self::Set(set), Some(key)) => Ok(set.insert(key, Val::NULL)?.is_none()),
            (items, _) => {
                let list = items.list()?;
                check_items(list.len() + 1).map(|()| list.push_back(item.clone())).map(|()| true)
            }
        }
    }

    #[inline(always)]
    fn list(&mut self) -> Result<&mut VecDeque<Val>> {
        if let Self::List(list) = self { Ok(list) } else { throw!(ClassCastException, "a Set is no List") }
    }
}

impl Collection {
    #[inline(always)]
    pub fn list(items: Vec<Val>) -> Self {
        Self {
            items: ReadMostly::new(Items::List(items.into())),
            is_set: false,
            frozen: false,
            is_stack: false,
        }
    }

    pub fn set(order: Order, items: &[Val]) -> Result<Self> {
        let mut set = Hashed::new(order);
        items.iter().try_for_each(|item| set.insert(Key::new(item), Val::NULL).map(drop))?;
        Ok(Self {
            items: ReadMostly::new(Items::Set(set.into())),
            is_set: true,
            frozen: false,
            is_stack: false,
        })
    }

    pub fn view(view: View) -> Self {
        Self {
            is_set: view.is_set(),
            items: ReadMostly::new(Items::View(view)),
            frozen: true,
            is_stack: false,
        }
    }

    pub fn frozen(self) -> Self {
        Self { frozen: true, ..self }
    }

    pub fn is_set(&self) -> bool {
        self.is_set
    }

    /// The order of its items, if it is a set.
    pub fn set_order(&self) -> Option<Order> {
        match &*self.items.read() {
            Items::List(_) => None,
            Items::Set(set) => Some(set.order()),
            Items::View(view) => view.is_set().then_some(Order::Inserted),
        }
    }

    /// The index of the item that was pushed last.
    fn top(&self) -> Result<i32> {
        match (size(self), self.is_stack) {
            (0, true) => throw!(EmptyStackException, "the stack is empty"),
            (0, false) => throw!(NoSuchElementException, "the list is empty"),
            (size, is_stack) => Ok(if is_stack { size - 1 } else { 0 }),
        }
    }

    #[inline(always)]
    fn key<'k>(&self, item: &'k Val) -> Option<Key<'k>> {
        self.is_set().then(|| Key::new(item))
    }

    pub fn to_vec(&self) -> Vec<Val> {
        match &*self.items.read() {
            Items::List(list) => list.iter().map(Val::clone_locally).collect(),
            Items::View(view) => view.items(),
            Items::Set(set) => set.map_in_order(|key, _| key.clone_locally()),
        }
    }

    /// The first key of a set or of a map's view, and its item.
    pub fn first_keyed(&self) -> Option<(Val, Val)> {
        match &*self.items.read() {
            Items::List(_) => None,
            Items::View(view) => view.first(),
            Items::Set(set) => set.first().map(|(key, _)| (key.clone(), key)),
        }
    }

    /// Its items, but for that of a `key` which [`Collection::first_keyed`] gave.
    pub fn items_except(&self, key: &Val) -> Vec<Val> {
        if let Items::View(view) = &*self.items.read() {
            return view.items_except(key);
        }
        self.to_vec().into_iter().filter(|item| !item.equals(key)).collect()
    }

    #[inline(always)]
    fn change(&self) -> Result<Writing<'_, Items>> {
        if self.frozen {
            throw!(UnsupportedOperationException, "this collection can't be changed");
        }
        Ok(self.items.write())
    }

    /// Keeps the items for which `keep` holds, and tells whether any went.
    fn retain(&self, keep: impl Fn(&Val) -> bool) -> Result<bool> {
        let (kept, gone): (Vec<_>, Vec<_>) = self.to_vec().into_iter().partition(keep);
        let keys: Vec<Key> = gone.iter().filter_map(|item| self.key(item)).collect();
        match &mut *self.change()? {
            Items::List(list) => *list = kept.into(),
            Items::View(_) => {}
            Items::Set(set) => keys.iter().for_each(|key| drop(set.remove(*key))),
        }
        Ok(!gone.is_empty())
    }
}

impl Class for Collection {
    const TYPE: Ty = Ty::Class("Collection", &[]);
    const MUTABLE: bool = true;

    fn own_type(&self) -> Ty {
        Ty::Class(if self.is_set() { "Set" } else { "List" }, &[])
    }

    fn write(&self, out: &mut String, zone: &Zone) -> Result<()> {
        write_items(&self.to_vec(), ["[", ", ", "]"], out, zone)
    }

    fn equals(&self, other: &Self) -> bool {
        let same_items = || match self.is_set() {
            true => contains_all(self, other),
            false => self.to_vec().iter().zip(&other.to_vec()).all(|(own, other)| own.equals(other)),
        };
        self.is_set() == other.is_set() && size(self) == size(other) && inside(same_items) == Some(true)
    }

    fn hash_code(&self) -> i32 {
        let (start, factor): (i32, _) = if self.is_set() { (0, 1) } else { (1, 31) };
        let step = |hash: i32, item: &Val| hash.wrapping_mul(factor).wrapping_add(item.hash_code());
        inside(|| self.to_vec().iter().fold(start, step)).unwrap_or(0)
    }
}

#[inline(always)]
fn position(index: i32, end: usize, size: usize) -> Result<usize> {
    #[cold]
    fn outside(index: i32, size: usize) -> Result<usize> {
        throw!(IndexOutOfBoundsException, "the index {index} is outside a list of size {size}")
    }
    usize::try_from(index).ok().filter(|position| *position < end).map_or_else(|| outside(index, size), Ok)
}

/// The key that `find` picks from a set, or from the map whose keys it is.
fn pick_key(collection: &Collection, find: impl FnOnce(&Hashed) -> Option<Val>) -> Option<Val> {
    match &*collection.items.read() {
        Items::List(_) => None,
        Items::Set(set) => find(set),
        Items::View(view) => view.pick_key(find),
    }
}

fn end(set: &Collection, wanted: Ordering) -> Result<Val> {
    pick_key(set, |keys| keys.end(wanted).cloned()).map_or_else(|| extreme(set, wanted), Ok)
}

fn extreme(collection: &Collection, wanted: Ordering) -> Result<Val> {
    if let Some(known) = pick_key(collection, |keys| keys.extreme(wanted)) {
        return Ok(known);
    }
    let mut items = collection.to_vec().into_iter();
    let Some(first) = items.next() else { throw!(NoSuchElementException, "the collection is empty") };
    items.try_fold(first, |best, item| Ok(if compare(&item, &best)? == wanted { item } else { best }))
}

plain_functions!(
    #[java(
        "new ArrayList -> List",
        "new LinkedList -> List",
        "new Vector -> List",
        "new ArrayDeque -> List",
        "new CopyOnWriteArrayList -> List",
        "static Collections.emptyList -> List"
    )]
    fn new_list() -> Collection {
        Collection::list(Vec::with_capacity(8))
    }

    #[java("new ArrayList -> List", "new Vector -> List")]
    fn new_list_with_capacity(_capacity: i32) -> Collection {
        new_list()
    }

    /// A stream is a list, and each of its steps runs at once for all its items.
    #[java("Collection.stream -> List<E>", "Collection.parallelStream -> List<E>", "List.toList -> List<E>")]
    fn stream(collection: &Collection) -> Collection {
        copy_list(collection)
    }

    #[java("new Stack -> List")]
    fn new_stack() -> Collection {
        Collection { is_stack: true, ..new_list() }
    }

    #[java("List.push")]
    fn push(list: Mut<Collection>, item: &Val) -> Result<()> {
        insert(list, if list.0.is_stack { size(list.0) } else { 0 }, item)
    }

    #[java("List.peek -> E")]
    fn peek(list: &Collection) -> Result<Val> {
        if is_empty(list) && !list.is_stack { Ok(Val::NULL) } else { get(list, list.top()?) }
    }

    #[java("List.pop -> E")]
    fn pop(list: Mut<Collection>) -> Result<Val> {
        remove_at(list, list.0.top()?)
    }

    #[java("new ArrayList -> List", "new LinkedList -> List", "new Vector -> List", "new ArrayDeque -> List")]
    fn copy_list(other: &Collection) -> Collection {
        Collection::list(other.to_vec())
    }

    /// Arrays.asList("a", "b").contains("b") => true
    #[java(
        "static Arrays.asList -> List<A>",
        "static List.of -> List<A>",
        "static Stream.of -> List<A>",
        "static IntStream.of -> List<A>",
        "static Collections.singletonList -> List<A>"
    )]
    fn list_of(items: &[Val]) -> Collection {
        Collection::list(items.to_vec())
    }

    /// Arrays.asList("a,b".split(",")).get(1).length() => 1
    #[java(
        "static Arrays.asList -> List<E>",
        "static List.of -> List<E>",
        "static Stream.of -> List<E>",
        "static Arrays.stream -> List<E>"
    )]
    fn list_of_array(array: &Array) -> Collection {
        Collection::list(array.to_vec())
    }

    #[java("new HashSet -> Set", "static Set.of -> Set", "static Collections.emptySet -> Set")]
    fn new_set() -> Result<Collection> {
        Collection::set(Order::Hashed, &[])
    }

    /// new HashSet<>(Arrays.asList("pear", "fig", "apple", "fig")) => [apple, pear, fig]
    #[java("new HashSet -> Set")]
    fn copy_set(other: &Collection) -> Result<Collection> {
        Collection::set(Order::Hashed, &other.to_vec())
    }

    #[java("static Set.of -> Set<A>", "static Collections.singleton -> Set<A>")]
    fn set_of(items: &[Val]) -> Result<Collection> {
        Collection::set(Order::Inserted, items)
    }

    #[java("new LinkedHashSet -> Set")]
    fn new_linked_set() -> Result<Collection> {
        set_of(&[])
    }

    #[java("new LinkedHashSet -> Set")]
    fn copy_linked_set(other: &Collection) -> Result<Collection> {
        set_of(&other.to_vec())
    }

    #[java("new TreeSet -> Set")]
    fn new_sorted_set() -> Result<Collection> {
        Collection::set(Order::NATURAL, &[])
    }

    #[java("operator TreeSet")]
    fn new_set_by_comparator(is_reversed: bool, ignores_case: bool) -> Result<Collection> {
        Collection::set(Order::sorted(is_reversed, ignores_case), &[])
    }

    /// new TreeSet<>(Arrays.asList(10, 9, 10)) => [9, 10]
    #[java("new TreeSet -> Set")]
    fn copy_sorted_set(other: &Collection) -> Result<Collection> {
        Collection::set(other.set_order().unwrap_or_default().of_sorted_copy()?, &other.to_vec())
    }

    #[java(
        "static Collections.unmodifiableList -> T",
        "static Collections.unmodifiableSet -> T",
        "static Collections.unmodifiableMap -> T",
        "static Collections.synchronizedList -> T",
        "static Collections.synchronizedSet -> T",
        "static Collections.synchronizedMap -> T"
    )]
    fn unchanged(collection: &Val) -> Val {
        collection.clone()
    }

    #[java("Collection.size")]
    fn size(collection: &Collection) -> i32 {
        match &*collection.items.read() {
            Items::List(list) => list.len() as i32,
            Items::Set(set) => set.len() as i32,
            Items::View(view) => view.size(),
        }
    }

    #[java("Collection.isEmpty")]
    fn is_empty(collection: &Collection) -> bool {
        size(collection) == 0
    }

    #[java("Collection.contains")]
    fn contains(collection: &Collection, item: &Val) -> bool {
        match &*collection.items.read() {
            Items::List(list) => list.iter().any(|own| own.equals(item)),
            Items::Set(set) => set.get(Key::new(item)).is_some(),
            Items::View(view) => view.contains(item),
        }
    }

    #[java("Collection.containsAll")]
    fn contains_all(collection: &Collection, other: &Collection) -> bool {
        other.to_vec().iter().all(|item| contains(collection, item))
    }

    #[java("Collection.add")]
    pub fn add(collection: Mut<Collection>, item: &Val) -> Result<bool> {
        let key = collection.0.key(item);
        collection.0.change()?.add(item, key)
    }

    #[java("Collection.addAll")]
    fn add_all(collection: Mut<Collection>, other: &Collection) -> Result<bool> {
        other.to_vec().iter().try_fold(false, |changed, item| Ok(add(collection, item)? | changed))
    }

    #[java("Collection.remove")]
    pub fn remove(collection: Mut<Collection>, item: &Val) -> Result<bool> {
        let Some(key) = collection.0.key(item) else {
            drop(collection.0.change()?);
            let index = index_of(collection.0, item);
            return if index < 0 { Ok(false) } else { remove_at(collection, index).map(|_| true) };
        };
        let mut items = collection.0.change()?;
        Ok(if let Items::Set(set) = &mut *items { set.remove(key).is_some() } else { false })
    }

    #[java("Collection.removeAll")]
    fn remove_all(collection: Mut<Collection>, other: &Collection) -> Result<bool> {
        collection.0.retain(|item| !contains(other, item))
    }

    #[java("Collection.retainAll")]
    fn retain_all(collection: Mut<Collection>, other: &Collection) -> Result<bool> {
        collection.0.retain(|item| contains(other, item))
    }

    #[java("Collection.clear")]
    pub fn clear(collection: Mut<Collection>) -> Result<()> {
        collection.0.retain(|_| false).map(drop)
    }

    #[java("Collection.toArray", "operator items")]
    fn to_array(collection: &Collection, ty: Target) -> Array {
        Array::new(ty.0, collection.to_vec())
    }

    #[java("Collection.toArray -> E[]")]
    fn to_array_like(collection: &Collection, like: &Array) -> Array {
        Array::new(like.own_type(), collection.to_vec())
    }

    /// String.join("/", Arrays.asList("a", "b")) => a/b
    #[java("static String.join")]
    fn join<'a>(between: &str, collection: &Collection, zone: &Zone, out: &'a mut String) -> Result<&'a str> {
        array::join(between, zone, out, &collection.to_vec())
    }

    /// Arrays.asList(1, 2).get(2) => error the index 2 is outside a list of size 2
    #[java("List.get -> E")]
    fn get(list: &Collection, index: i32) -> Result<Val> {
        let Items::List(items) = &*list.items.read() else { throw!(ClassCastException, "a Set is no List") };
        Ok(items[position(index, items.len(), items.len())?].clone_locally())
    }

    #[java("List.indexOf")]
    fn index_of(list: &Collection, item: &Val) -> i32 {
        let Items::List(items) = &*list.items.read() else { return -1 };
        items.iter().position(|own| own.equals(item)).map_or(-1, |position| position as i32)
    }

    #[java("List.set -> E")]
    fn set(list: Mut<Collection>, index: i32, item: &Val) -> Result<Val> {
        let mut guard = list.0.change()?;
        let items = guard.list()?;
        let position = position(index, items.len(), items.len())?;
        Ok(std::mem::replace(&mut items[position], item.clone()))
    }

    #[java("List.add")]
    fn insert(list: Mut<Collection>, index: i32, item: &Val) -> Result<()> {
        let mut guard = list.0.change()?;
        let items = guard.list()?;
        check_items(items.len() + 1)?;
        items.insert(position(index, items.len() + 1, items.len())?, item.clone());
        Ok(())
    }

    #[java("List.remove -> E")]
    pub fn remove_at(list: Mut<Collection>, index: i32) -> Result<Val> {
        let mut guard = list.0.change()?;
        let items = guard.list()?;
        Ok(items.remove(position(index, items.len(), items.len())?).unwrap_or_default())
    }

    /// A copy, which can't be changed.
    #[java("List.subList -> T")]
    fn part(list: &Collection, from: i32, to: i32) -> Result<Collection> {
        Ok(Collection::list((from..to).map(|index| get(list, index)).collect::<Result<_>>()?).frozen())
    }

    #[java("static Collections.sort")]
    fn sort_list(list: Mut<Collection>) -> Result<()> {
        sort(list.0.change()?.list()?.make_contiguous())
    }

    #[java("static Collections.reverse")]
    fn reverse(list: Mut<Collection>) -> Result<()> {
        list.0.change()?.list().map(|items| items.make_contiguous().reverse())
    }

    /// Collections.max(Arrays.asList(3, 11, 2)) => 11
    #[java("static Collections.max -> E")]
    fn largest(collection: &Collection) -> Result<Val> {
        extreme(collection, Ordering::Greater)
    }

    #[java("static Collections.min -> E")]
    fn smallest(collection: &Collection) -> Result<Val> {
        extreme(collection, Ordering::Less)
    }

    #[java("Set.first -> E")]
    fn first(set: &Collection) -> Result<Val> {
        end(set, Ordering::Less)
    }

    #[java("Set.last -> E")]
    fn last(set: &Collection) -> Result<Val> {
        end(set, Ordering::Greater)
    }
);
