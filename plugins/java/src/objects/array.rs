//! Arrays.

use std::sync::{Mutex, MutexGuard};

use rowmill_sdk::Result;

use super::locked;
use crate::{
    exception::throw,
    limits::check_items,
    table::{Mut, Target, functions},
    types::Ty,
    value::{Class, Val},
};

pub struct Array {
    ty: Ty,
    items: Mutex<Vec<Val>>,
}

impl Array {
    pub fn new(ty: Ty, items: Vec<Val>) -> Self {
        Self { ty, items: items.into() }
    }

    pub fn items(&self) -> MutexGuard<'_, Vec<Val>> {
        locked(&self.items)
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
        let mut items = array.0.items();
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
);
