//! `Iterator`.

use rowmill_sdk::Result;

use super::{
    Collection, Contents,
    collection::{remove, remove_at},
};
use crate::{
    exception::throw,
    table::{Mut, access::ChangesCollection, plain_functions},
    types::Ty,
    value::{Class, Val},
};

/// It goes through the items that its collection had when it was made.
pub struct Iterator {
    collection: Val,
    items: Vec<Val>,
    /// How many items it has given, and how many of those it has removed.
    counts: Contents<(usize, usize)>,
}

impl Class for Iterator {
    const TYPE: Ty = Ty::Class("Iterator", &[]);
    const MUTABLE: bool = true;
}

plain_functions!(
    /// Arrays.asList("a").iterator().next() => a
    #[java("Collection.iterator -> Iterator<E>")]
    fn iterator(collection: &Val) -> Iterator {
        let items = collection.object().map(Collection::to_vec).unwrap_or_default();
        Iterator { collection: collection.clone(), items, counts: Contents::default() }
    }

    #[java("Iterator.hasNext")]
    fn has_next(iterator: &Iterator) -> bool {
        iterator.counts.read().0 < iterator.items.len()
    }

    #[java("Iterator.next -> E")]
    fn next(iterator: Mut<Iterator>) -> Result<Val> {
        let (given, _) = &mut *iterator.0.counts.write();
        let Some(item) = iterator.0.items.get(*given) else {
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
        match collection.is_set() {
            true => remove(Mut(collection, own), &iterator.0.items[*given - 1]).map(drop),
            false => remove_at(Mut(collection, own), (*given - *removed) as i32).map(drop),
        }
    }
);
