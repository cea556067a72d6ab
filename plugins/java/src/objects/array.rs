//! Arrays.

use std::{ops::Range, sync::atomic::Ordering::Relaxed};

use rowmill_sdk::Result;

use super::{hashed::sort, items::Items, write_items};
use crate::{
    exception::throw,
    limits::check_items,
    native::View,
    run::Zone,
    table::{Fresh, Mut, Target, plain_functions},
    types::Ty,
    value::{Class, Val},
};

pub struct Array {
    ty: Ty,
    items: Items,
}

impl Array {
    #[inline(always)]
    pub fn new(ty: Ty, items: Vec<Val>) -> Self {
        Self { ty, items: Items::objects(items) }
    }

    /// Each of `values` must have the primitive type `item`.
    #[inline]
    pub fn of_primitives(item: &'static Ty, values: impl Iterator<Item = Val>) -> Self {
        Self { ty: Ty::Array(item), items: Items::words(item, values) }
    }

    /// A copy of its items.
    pub fn to_vec(&self) -> Vec<Val> {
        self.items.to_vec()
    }

    /// `value` is null, or a primitive's zero.
    fn filled(ty: Ty, value: &Val, sizes: &[Val]) -> Val {
        let size = sizes[0].as_long().unwrap_or(0) as usize;
        let items = match ty {
            Ty::Bytes => return Val::new_bytes(vec![0; size]),
            _ if sizes.len() > 1 => {
                Items::objects((0..size).map(|_| Self::filled(ty.argument(0), value, &sizes[1..])).collect())
            }
            Ty::Array(item) if !value.is_null() => Items::Words(item, (0..size).map(|_| 0.into()).collect()),
            _ => Items::nulls(size),
        };
        Val::new_object(Self { ty, items })
    }

    /// One of its type, with other items.
    fn with_items(&self, items: Vec<Val>) -> Self {
        Self { ty: self.ty, items: self.items.like(items) }
    }
}

impl Class for Array {
    const TYPE: Ty = Ty::Array(&Ty::Object);
    const MUTABLE: bool = true;
    const HAS_VIEW: bool = true;

    #[inline]
    fn is_leaf(&self) -> bool {
        matches!(self.items, Items::Words(..))
    }

    fn own_type(&self) -> Ty {
        self.ty
    }

    #[inline]
    fn view(&self) -> View {
        self.items.view().with_length(self.items.len())
    }

    /// A `char[]` is its text. Any other is its items, where Java would give an address.
    fn write(&self, out: &mut String, zone: &Zone) -> Result<()> {
        match self.ty.argument(0) {
            Ty::Char => text_of(self, out).map(drop),
            _ => write_items(&self.to_vec(), ["[", ", ", "]"], out, zone),
        }
    }
}

#[inline(always)]
pub fn position(index: i32, length: usize) -> Result<usize> {
    #[cold]
    fn outside(index: i32, length: usize) -> Result<usize> {
        throw!(ArrayIndexOutOfBoundsException, "the index {index} is outside an array of length {length}")
    }
    usize::try_from(index)
        .ok()
        .filter(|position| *position < length)
        .map_or_else(|| outside(index, length), Ok)
}

/// `count` items from `from` on.
pub fn range(from: i32, count: i32, length: usize) -> Result<Range<usize>> {
    match (usize::try_from(from), usize::try_from(count)) {
        (Ok(from), Ok(count)) if from + count <= length => Ok(from..from + count),
        _ => throw!(
            ArrayIndexOutOfBoundsException,
            "an array of length {length} has no {count} items from {from}"
        ),
    }
}

/// The items from `from` to `to`, with `padding` for those past the end.
pub fn padded_copy<T: Clone>(
    length: usize,
    item_at: impl Fn(usize) -> Option<T>,
    from: i32,
    to: i32,
    padding: T,
) -> Result<Vec<T>> {
    let Ok(count) = usize::try_from(i64::from(to) - i64::from(from)) else {
        throw!(IllegalArgumentException, "an array has no part from {from} to {to}")
    };
    check_items(count)?;
    let start = position(from, length + 1)?;
    Ok((start..start + count).map(|position| item_at(position).unwrap_or_else(|| padding.clone())).collect())
}

plain_functions!(
    /// "a,b".split(",")[1] => b
    /// "a,b".split(",")[2] => error the index 2 is outside an array of length 2
    #[java("operator []")]
    fn get(array: &Array, index: i32) -> Result<Val> {
        match array.items.get(index as usize) {
            Some(item) => Ok(item),
            None => position(index, array.items.len()).map(|_| Val::NULL),
        }
    }

    #[java("operator []=")]
    pub fn set(array: Mut<Array>, index: i32, value: &Val) -> Result<Val> {
        let items = &array.0.items;
        items.set(position(index, items.len())?, [value].into_iter())?;
        Ok(value.clone())
    }

    #[java("operator length")]
    fn length(array: &Array) -> i32 {
        array.items.len() as i32
    }

    /// new int[] {4, 5}[1] => 5
    #[java("operator primitive{}")]
    fn of_primitive_items(ty: Target, items: &[Val]) -> Fresh {
        match ty.0 {
            Ty::Array(item) => Fresh(Val::new_object(Array::of_primitives(item, items.iter().cloned()))),
            _ => of(ty, items),
        }
    }

    /// new Integer[] {4, null}[1] => null
    #[java("operator {}")]
    fn of(ty: Target, items: &[Val]) -> Fresh {
        Fresh(match ty.0 {
            Ty::Bytes => Val::new_bytes(items.iter().map(|item| item.as_long().unwrap_or(0) as u8).collect()),
            ty => Val::new_object(Array::new(ty, items.to_vec())),
        })
    }

    /// (new int[2][3])[1].length => 3
    /// new int[100000][100000] => error overflow
    #[java("operator new[]")]
    fn filled(ty: Target, value: &Val, sizes: &[Val]) -> Result<Fresh> {
        let mut count: usize = 1;
        for size in sizes {
            let Ok(size) = usize::try_from(size.as_long().unwrap_or(0)) else {
                throw!(NegativeArraySizeException, "an array can't have {} items", size.shown())
            };
            count = count.saturating_mul(size.max(1));
        }
        check_items(count)?;
        Ok(Fresh(Array::filled(ty.0, value, sizes)))
    }

    /// Arrays.toString("a,b".split(",")) => [a, b]
    #[java("static Arrays.toString")]
    fn spell<'a>(array: &Array, zone: &Zone, out: &'a mut String) -> Result<&'a str> {
        write_items(&array.to_vec(), ["[", ", ", "]"], out, zone).map(|()| out.as_str())
    }

    /// String.join("-", "a,b".split(",")) => a-b
    #[java("static String.join")]
    fn join_array<'a>(between: &str, array: &Array, zone: &Zone, out: &'a mut String) -> Result<&'a str> {
        join(between, zone, out, &array.to_vec())
    }

    /// String.join("-", "a", null) => a-null
    #[java("static String.join")]
    pub fn join<'a>(between: &str, zone: &Zone, out: &'a mut String, items: &[Val]) -> Result<&'a str> {
        write_items(items, ["", between, ""], out, zone).map(|()| out.as_str())
    }

    #[java("static Arrays.sort")]
    fn sort_array(array: Mut<Array>) -> Result<()> {
        if array.0.items.sort_integers() {
            return Ok(());
        }
        let mut items = array.0.to_vec();
        sort(&mut items).and_then(|()| array.0.items.set(0, items.iter()))
    }

    #[java("static Arrays.fill")]
    fn fill_array(array: Mut<Array>, value: &Val) -> Result<()> {
        array.0.items.set(0, std::iter::repeat_n(value, array.0.items.len()))
    }

    /// Arrays.toString(Arrays.copyOfRange(new int[] {1, 2, 3}, 1, 4)) => [2, 3, 0]
    #[java("static Arrays.copyOfRange -> T")]
    fn copy_range(array: &Array, from: i32, to: i32) -> Result<Array> {
        let (item_at, length) = (|position| array.items.get(position), array.items.len());
        Ok(array.with_items(padded_copy(length, item_at, from, to, Val::zero(array.ty.argument(0)))?))
    }

    #[java("static Arrays.copyOf -> T")]
    fn copy_start(array: &Array, length: i32) -> Result<Array> {
        copy_range(array, 0, length)
    }

    #[java("[].clone -> T")]
    fn copy(array: &Array) -> Array {
        array.with_items(array.to_vec())
    }

    #[java("static System.arraycopy")]
    fn copy_into(source: &Array, from: i32, target: Mut<Array>, to: i32, count: i32) -> Result<()> {
        let part: Vec<Val> =
            range(from, count, source.items.len())?.filter_map(|at| source.items.get(at)).collect();
        target.0.items.set(range(to, count, target.0.items.len())?.start, part.iter())
    }

    #[java("static Arrays.equals")]
    fn same_items(array: &Array, other: &Array) -> bool {
        let (own, other) = (array.to_vec(), other.to_vec());
        own.len() == other.len() && own.iter().zip(&other).all(|(own, other)| own.equals(other))
    }

    /// new String("abc".toCharArray()) => abc
    #[java("new String", "static String.copyValueOf")]
    fn text_of<'a>(letters: &Array, out: &'a mut String) -> Result<&'a str> {
        part_of(letters, 0, length(letters), out)
    }

    #[java("new String", "static String.valueOf")]
    fn part_of<'a>(letters: &Array, from: i32, count: i32, out: &'a mut String) -> Result<&'a str> {
        let unit = |position: usize| match &letters.items {
            Items::Words(_, words) => words[position].load(Relaxed) as u16,
            items => items.get(position).and_then(|unit| unit.as_long()).unwrap_or(0) as u16,
        };
        let units = range(from, count, letters.items.len())?.map(unit);
        out.extend(char::decode_utf16(units).map(|letter| letter.unwrap_or('?')));
        Ok(out)
    }
);
