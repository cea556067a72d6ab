//! Arrays.

use std::sync::RwLockReadGuard;

use rowmill_sdk::Result;

use super::{Contents, hashed::sort, write_items};
use crate::{
    exception::throw,
    limits::check_items,
    run::Zone,
    table::{Mut, Target, functions},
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

    fn filled(ty: Ty, value: &Val, sizes: &[usize]) -> Self {
        let item = |_| match sizes.len() {
            1 => value.clone(),
            _ => Val::new_object(Self::filled(ty.argument(0), value, &sizes[1..])),
        };
        Self::new(ty, (0..sizes[0]).map(item).collect())
    }
}

impl Class for Array {
    const TYPE: Ty = Ty::Array(&Ty::Object);
    const MUTABLE: bool = true;

    fn own_type(&self) -> Ty {
        self.ty
    }
}

fn position(index: i32, length: usize) -> Result<usize> {
    match usize::try_from(index) {
        Ok(position) if position < length => Ok(position),
        _ => {
            throw!(ArrayIndexOutOfBoundsException, "the index {index} is outside an array of length {length}")
        }
    }
}

functions!(
    /// "a,b".split(",")[1] => b
    /// "a,b".split(",")[2] => error the index 2 is outside an array of length 2
    #[java("operator []")]
    fn get(array: &Array, index: i32) -> Result<Val> {
        let items = array.items();
        Ok(items[position(index, items.len())?].clone())
    }

    #[java("operator []")]
    fn get_byte(bytes: &[u8], index: i32) -> Result<i8> {
        Ok(bytes[position(index, bytes.len())?] as i8)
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

    #[java("operator length")]
    fn count_bytes(bytes: &[u8]) -> i32 {
        bytes.len() as i32
    }

    /// new int[] {4, 5}[1] => 5
    #[java("operator {}")]
    fn of(ty: Target, items: &[Val]) -> Array {
        Array::new(ty.0, items.to_vec())
    }

    /// (new int[2][3])[1].length => 3
    /// new int[100000][100000] => error overflow
    #[java("operator new[]")]
    fn filled(ty: Target, value: &Val, sizes: &[Val]) -> Result<Array> {
        let sizes = sizes.iter().map(|size| match usize::try_from(size.as_long().unwrap_or(0)) {
            Ok(size) => Ok(size),
            Err(_) => throw!(NegativeArraySizeException, "an array can't have {} items", size.shown()),
        });
        let sizes = sizes.collect::<Result<Vec<_>>>()?;
        check_items(sizes.iter().fold(1, |count: usize, size| count.saturating_mul(*size.max(&1))))?;
        Ok(Array::filled(ty.0, value, &sizes))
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

    /// Arrays.toString(Arrays.copyOfRange(new int[] {1, 2, 3}, 1, 3)) => [2, 3]
    #[java("static Arrays.copyOfRange -> T")]
    fn copy_range(array: &Array, from: i32, to: i32) -> Result<Array> {
        let items = array.items();
        let (from, end) = (position(from, items.len() + 1)?, position(to, items.len() + 1)?);
        Ok(Array::new(array.ty, items[from.min(end)..end].to_vec()))
    }
);
