//! Our containers, taken apart and put together as a JVM's copies of them are. A map's keys and values take turns.

use rowmill_sdk::Result;

use super::{
    Array, Builder, Collection, array, builder, collection,
    hashed::Order,
    iterator,
    map::{self, Entry, Map},
    time,
};
use crate::{
    files::{InputStream, Reader},
    table::Mut,
    value::{Val, Variant},
};

pub fn items(container: &Val) -> Option<Vec<Val>> {
    let pairs = |map: &Map| map.pairs().flat_map(<[Val; 2]>::from).collect();
    let of_array = || container.object().map(Array::to_vec);
    container.object().map(Collection::to_vec).or_else(of_array).or_else(|| container.object().map(pairs))
}

fn put_all(map: &Map, items: &[Val]) -> Result<()> {
    items
        .as_chunks()
        .0
        .iter()
        .try_for_each(|[key, value]| map::put(Mut(map, Val::NULL_REF), key, value).map(drop))
}

/// Replaces what a container holds. `contents` is an array of items, the bytes of a `byte[]`, or a builder's text.
pub fn refill(container: &Val, contents: &Val) -> Result<()> {
    let items = items(contents).unwrap_or_default();
    if let Some((bytes, contents)) = container.as_bytes().zip(contents.as_bytes()) {
        bytes.write().iter_mut().zip(&*contents.read()).for_each(|(old, new)| *old = *new);
    } else if let Some(text) = container.object::<Builder>() {
        builder::set_length(Mut(text, container), 0)?;
        text.push(contents.as_str().unwrap_or_default())?;
    } else if let Some(array) = container.object() {
        (0..)
            .zip(&items)
            .try_for_each(|(index, item)| array::set(Mut(array, container), index, item).map(drop))?;
    } else if let Some(collection) = container.object() {
        collection::clear(Mut(collection, container))?;
        items.iter().try_for_each(|item| collection::add(Mut(collection, container), item).map(drop))?;
    } else if let Some(map) = container.object() {
        map::clear(Mut(map, container))?;
        put_all(map, &items)?;
    }
    Ok(())
}

/// An object of `class` with these contents. It refuses changes, which would not reach what it is a copy of.
pub fn make(class: &str, contents: &Val) -> Result<Val> {
    let items = items(contents).unwrap_or_default();
    let list = |items| Val::new_object(Collection::list(items).frozen());
    Ok(match (class, contents.variant()) {
        (_, Variant::Bytes(bytes)) => Val::new_object(InputStream::of_bytes(bytes.read().clone())),
        (_, Variant::String(text)) => Val::new_object(Reader(InputStream::of_bytes(text.as_bytes().into()))),
        ("Set", _) => Val::new_object(Collection::set(Order::Inserted, &items)?.frozen()),
        ("Iterator", _) => Val::new_object(iterator::iterator(&list(items))),
        ("Entry", _) if let [key, value] = &items[..] => Val::new_object(Entry([key.clone(), value.clone()])),
        ("Map", _) => {
            let map = Map::new(Order::Inserted);
            put_all(&map, &items)?;
            Val::new_object(map.frozen())
        }
        _ => list(items),
    })
}

pub fn temporal(text: &str, class: &'static str) -> Result<Val> {
    time::text::parse_iso(text, class).map(Val::new_object)
}
