//! Arrays.

use std::{ops::Range, sync::RwLockReadGuard};

use rowmill_sdk::Result;

use super::{Contents, hashed::sort, write_items};
use crate::{
    exception::throw,
    limits::check_items,
    run::Zone,
    table::{Fresh, Mut, Target, plain_functions},
    types::Ty,
    value::{Class, Val},
};

pub struct Array {
    ty: Ty,
    items: Contents<Vec<Val>>,
}

impl Array {
    pub fn new(ty: Ty, items: Vec<Val>) -> Self {
        Self { ty, items: Contents::new(items) }
    }

    pub fn items(&self) -> RwLockReadGuard<'_, Vec<Val>> {
        self.items.read()
    }

    fn filled(ty: Ty, value: &Val, sizes: &[usize]) -> Val {
        let item = |_| match sizes.len() {
            1 => value.clone(),
            _ => Self::filled(ty.argument(0), value, &sizes[1..]),
        };
        match ty {
            Ty::Bytes => Val::new_bytes(vec![0; sizes[0]]),
            _ => Val::new_object(Self::new(ty, (0..sizes[0]).map(item).collect())),
        }
    }
}

impl Class for Array {
    const TYPE: Ty = Ty::Array(&Ty::Object);
    const MUTABLE: bool = true;

    fn own_type(&self) -> Ty {
        self.ty
    }

    /// A `char[]` is its text. Any other is its items, where Java would give an address.
    fn write(&self, out: &mut String, zone: &Zone) -> Result<()> {
        match self.ty.argument(0) {
            Ty::Char => text_of(self, out).map(drop),
            _ => write_items(&self.items(), ["[", ", ", "]"], out, zone),
        }
    }
}

pub fn position(index: i32, length: usize) -> Result<usize> {
    match usize::try_from(index) {
        Ok(position) if position < length => Ok(position),
        _ => {
            throw!(ArrayIndexOutOfBoundsException, "the index {index} is outside an array of length {length}")
        }
    }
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
pub fn padded_copy<T: Clone>(items: &[T], from: i32, to: i32, padding: T) -> Result<Vec<T>> {
    let Ok(count) = usize::try_from(i64::from(to) - i64::from(from)) else {
        throw!(IllegalArgumentException, "an array has no part from {from} to {to}")
    };
    check_items(count)?;
    let rest = items[position(from, items.len() + 1)?..].iter().cloned();
    Ok(rest.chain(std::iter::repeat(padding)).take(count).collect())
}

plain_functions!(
    /// "a,b".split(",")[1] => b
    /// "a,b".split(",")[2] => error the index 2 is outside an array of length 2
    #[java("operator []")]
    fn get(array: &Array, index: i32) -> Result<Val> {
        let items = array.items();
        Ok(items[position(index, items.len())?].clone())
    }

    #[java("operator []=")]
    fn set(array: Mut<Array>, index: i32, value: &Val) -> Result<Val> {
        let mut items = array.0.items.write();
        let position = position(index, items.len())?;
        items[position] = value.clone();
        Ok(value.clone())
    }

    #[java("operator length")]
    fn length(array: &Array) -> i32 {
        array.items().len() as i32
    }

    /// new int[] {4, 5}[1] => 5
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
        let sizes = sizes.iter().map(|size| match usize::try_from(size.as_long().unwrap_or(0)) {
            Ok(size) => Ok(size),
            Err(_) => throw!(NegativeArraySizeException, "an array can't have {} items", size.shown()),
        });
        let sizes = sizes.collect::<Result<Vec<_>>>()?;
        check_items(sizes.iter().fold(1, |count: usize, size| count.saturating_mul(*size.max(&1))))?;
        Ok(Fresh(Array::filled(ty.0, value, &sizes)))
    }

    /// Arrays.toString("a,b".split(",")) => [a, b]
    #[java("static Arrays.toString")]
    fn spell<'a>(array: &Array, zone: &Zone, out: &'a mut String) -> Result<&'a str> {
        write_items(&array.items(), ["[", ", ", "]"], out, zone).map(|()| out.as_str())
    }

    /// String.join("-", "a,b".split(",")) => a-b
    #[java("static String.join")]
    fn join_array<'a>(between: &str, array: &Array, zone: &Zone, out: &'a mut String) -> Result<&'a str> {
        join(between, zone, out, &array.items())
    }

    /// String.join("-", "a", null) => a-null
    #[java("static String.join")]
    pub fn join<'a>(between: &str, zone: &Zone, out: &'a mut String, items: &[Val]) -> Result<&'a str> {
        write_items(items, ["", between, ""], out, zone).map(|()| out.as_str())
    }

    #[java("static Arrays.sort")]
    fn sort_array(array: Mut<Array>) -> Result<()> {
        sort(&mut array.0.items.write())
    }

    #[java("static Arrays.fill")]
    fn fill_array(array: Mut<Array>, value: &Val) {
        array.0.items.write().fill(value.clone());
    }

    /// Arrays.toString(Arrays.copyOfRange(new int[] {1, 2, 3}, 1, 4)) => [2, 3, 0]
    #[java("static Arrays.copyOfRange -> T")]
    fn copy_range(array: &Array, from: i32, to: i32) -> Result<Array> {
        let padded = padded_copy(&array.items(), from, to, Val::zero(array.ty.argument(0)))?;
        Ok(Array::new(array.ty, padded))
    }

    #[java("static Arrays.copyOf -> T")]
    fn copy_start(array: &Array, length: i32) -> Result<Array> {
        copy_range(array, 0, length)
    }

    #[java("[].clone -> T")]
    fn copy(array: &Array) -> Array {
        Array::new(array.ty, array.items().clone())
    }

    #[java("static System.arraycopy")]
    fn copy_into(source: &Array, from: i32, target: Mut<Array>, to: i32, count: i32) -> Result<()> {
        let part = {
            let items = source.items();
            items[range(from, count, items.len())?].to_vec()
        };
        let mut items = target.0.items.write();
        let range = range(to, count, items.len())?;
        items[range].clone_from_slice(&part);
        Ok(())
    }

    #[java("static Arrays.equals")]
    fn same_items(array: &Array, other: &Array) -> bool {
        let (own, other) = (array.items().clone(), other.items().clone());
        own.len() == other.len() && own.iter().zip(&other).all(|(own, other)| own.equals(other))
    }

    /// new String("abc".toCharArray()) => abc
    #[java("new String", "static String.copyValueOf")]
    fn text_of<'a>(letters: &Array, out: &'a mut String) -> Result<&'a str> {
        part_of(letters, 0, length(letters), out)
    }

    #[java("new String", "static String.valueOf")]
    fn part_of<'a>(letters: &Array, from: i32, count: i32, out: &'a mut String) -> Result<&'a str> {
        let letters = letters.items();
        let units =
            letters[range(from, count, letters.len())?].iter().map(|unit| unit.as_long().unwrap_or(0) as u16);
        out.extend(char::decode_utf16(units).map(|letter| letter.unwrap_or('?')));
        Ok(out)
    }
);
