//! Classes whose objects have an identity or can change, and what reaches outside the row.

pub mod array;
pub mod big_integer;
mod builder;
pub mod bytes;
mod calendar;
mod cipher;
mod collection;
pub mod copies;
mod date;
pub mod digest;
mod hashed;
mod instance;
mod items;
mod iterator;
pub mod job;
mod map;
mod matcher;
mod number_format;
mod object;
mod properties;
mod random;
mod read_mostly;
mod text;
mod throwable;
mod time;
mod timestamp;

use std::cell::Cell;

pub use array::Array;
pub use big_integer::BigInteger;
pub use builder::Builder;
pub use collection::Collection;
pub use instance::{Blueprint, Instance, Override};
use read_mostly::{Copyable, ReadMostly};
pub use throwable::Throwable;
pub use timestamp::Timestamp;

use crate::{
    exception::throw,
    heap::Contents,
    limits::check_text,
    run::Zone,
    table::Function,
    value::{Kind, Val},
};
use rowmill_sdk::Result;

pub static TABLES: &[&[Function]] = &[
    array::TABLE,
    big_integer::TABLE,
    builder::TABLE,
    bytes::TABLE,
    calendar::TABLE,
    calendar::fields::TABLE,
    cipher::TABLE,
    cipher::fields::TABLE,
    collection::TABLE,
    date::TABLE,
    digest::TABLE,
    instance::TABLE,
    iterator::TABLE,
    job::TABLE,
    map::TABLE,
    matcher::TABLE,
    matcher::fields::TABLE,
    number_format::TABLE,
    object::TABLE,
    properties::TABLE,
    random::TABLE,
    text::TABLE,
    throwable::TABLE,
    time::TABLE,
    time::days::TABLE,
    time::months::TABLE,
    time::units::TABLE,
    time::text::TABLE,
    time::text::resolver_styles::TABLE,
    timestamp::TABLE,
];

/// Goes one level into a collection's items, unless it seems to hold itself.
fn inside<T>(look: impl FnOnce() -> T) -> Option<T> {
    thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });
    let depth = DEPTH.replace(DEPTH.get() + 1);
    let seen = (depth < 16).then(look);
    DEPTH.set(depth);
    seen
}

/// Appends `items` as Java's collections spell them, between `open` and `close`.
fn write_items(
    items: &[Val],
    [open, between, close]: [&str; 3],
    out: &mut String,
    zone: &Zone,
) -> Result<()> {
    out.push_str(open);
    for (position, item) in items.iter().enumerate() {
        out.push_str(if position > 0 { between } else { "" });
        let is_object = item.is(Kind::Object);
        let mut write = || item.write(out, zone);
        let Some(written) = (if is_object { inside(write) } else { Some(write()) }) else {
            throw!(StackOverflowError, "overflow: a collection is nested too deep to be printed")
        };
        written.and_then(|()| check_text(out.len()))?;
    }
    out.push_str(close);
    Ok(())
}
