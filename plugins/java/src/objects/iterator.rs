//! `Iterator`.

use std::sync::OnceLock;

use rowmill_sdk::Result;

use super::{
    Collection, Contents,
    collection::{remove, remove_at},
};
use crate::{
    exception::throw,
    heap::share_all,
    table::{Mut, access::ChangesCollection, plain_functions},
    types::Ty,
    value::{Class, Val},
};

/// It goes through a copy of its collection's items. A set or a map is copied only when its second item
/// is asked for, since a loop often takes just the first.
pub struct Iterator {
    collection: Val,
    /// The first key and its item, if the collection is not copied at once.
    first: Option<(Val, Val)>,
    /// The items after `first`.
    rest: OnceLock<Vec<Val>>,
    /// How many items it has given, and how many of those it has removed.
    counts: Contents<(usize, usize)>,
}

impl Iterator {
    fn item(&self, position: usize) -> Option<&Val> {
        let Some((key, first)) = &self.first else { return self.rest.get()?.get(position) };
        let Some(position) = position.checked_sub(1) else { return Some(first) };
        let collection = self.collection.object::<Collection>()?;
        let list_rest = || {
            let rest = collection.items_except(key);
            if !self.counts.is_confined() {
                share_all();
            }
            rest
        };
        self.rest.get_or_init(list_rest).get(position)
    }
}

impl Class for Iterator {
    const TYPE: Ty = Ty::Class("Iterator", &[]);
    const MUTABLE: bool = true;
}

plain_functions!(
    /// Arrays.asList("a").iterator().next() => a
    #[java("Collection.iterator -> Iterator<E>")]
    pub fn iterator(collection: &Val) -> Iterator {
        let first = collection.object().and_then(Collection::first_keyed);
        let rest = match first {
            Some(_) => OnceLock::new(),
            None => collection.object().map(Collection::to_vec).unwrap_or_default().into(),
        };
        Iterator { collection: collection.clone(), first, rest, counts: Contents::default() }
    }

    #[java("Iterator.hasNext")]
    fn has_next(iterator: &Iterator) -> bool {
        iterator.item(iterator.counts.read().0).is_some()
    }

    #[java("Iterator.next -> E")]
    fn next(iterator: Mut<Iterator>) -> Result<Val> {
        let (given, _) = &mut *iterator.0.counts.write();
        let Some(item) = iterator.0.item(*given) else {
            throw!(NoSuchElementException, "the iterator has no more items")
        };
        *given += 1;
        Ok(item.clone())
    }

    #[java("Iterator.remove")]
    fn remove_current(iterator: Mut<Iterator>, _changes: ChangesCollection) -> Result<()> {
        let ((given, removed), own) = (&mut *iterator.0.counts.write(), &iterator.0.collection);
        let Some(collection) = own.object::<Collection>().filter(|_| given > removed) else {
            throw!(IllegalStateException, "the iterator has given no item to remove")
        };
        *removed += 1;
        match iterator.0.item(*given - 1).filter(|_| collection.is_set()) {
            Some(item) => remove(Mut(collection, own), item).map(drop),
            None => remove_at(Mut(collection, own), (*given - *removed) as i32).map(drop),
        }
    }
);
