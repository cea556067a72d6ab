//! A string parameter that its function indexes.

use rowmill_sdk::arrow_array::StringViewArray;

use super::{Columns, Parameter, Reader, Texts, argument::Passed};
use crate::{landmarks, run::Vector, value::Val};

/// As `&str`, but it can [remember](landmarks) where the indexes of a long text fall.
#[derive(Clone, Copy)]
pub struct Indexed<'a> {
    pub text: &'a str,
    owner: Owner<'a>,
}

#[derive(Clone, Copy)]
enum Owner<'a> {
    Value(&'a Val),
    Cell(&'a StringViewArray, usize),
}

impl<'a> Indexed<'a> {
    /// Its rest from a little ahead of `index`, and how many units that leaves out.
    #[inline(always)]
    pub fn near(self, index: i32) -> (&'a str, i32) {
        if self.text.len() <= landmarks::SHORT || index <= landmarks::SHORT as i32 {
            return (self.text, 0);
        }
        match self.owner {
            Owner::Value(value) => near_in_value(value, self.text, index),
            Owner::Cell(array, row) => near_in_cell(array, row, self.text, index),
        }
    }
}

// These take the parts of an `Indexed`, which can then stay in the processor's registers.
#[cold]
#[inline(never)]
fn near_in_value<'a>(value: &Val, text: &'a str, index: i32) -> (&'a str, i32) {
    landmarks::near(text, index, || Box::new(value.clone()))
}

#[cold]
#[inline(never)]
fn near_in_cell<'a>(array: &StringViewArray, row: usize, text: &'a str, index: i32) -> (&'a str, i32) {
    // The third word of a long text's view is the number of its buffer.
    let buffer = (array.views()[row] >> 64) as u32 as usize;
    landmarks::near(text, index, || Box::new(array.data_buffers()[buffer].clone()))
}

pub struct IndexedTexts<'v> {
    texts: Texts<'v>,
    array: Option<&'v StringViewArray>,
    same: &'v Val,
}

impl<'v> Reader<'v> for IndexedTexts<'v> {
    fn open(columns: &mut Columns<'v>) -> Self {
        let vector = &columns.arguments[0];
        let array = if let Vector::Column(column) = vector { Some(column.texts()) } else { None };
        Self { texts: Texts::open(columns), array, same: vector.same() }
    }
}

impl<'a> Passed<'a> for Indexed<'a> {
    const PASSED: Parameter = <&str>::PASSED;
    type Reader<'v> = IndexedTexts<'v>;

    #[inline(always)]
    fn of(value: &'a Val) -> Option<Self> {
        Some(Self { text: value.as_str()?, owner: Owner::Value(value) })
    }

    #[inline(always)]
    fn at(reader: &'a mut Self::Reader<'_>, row: usize) -> Option<Self> {
        match reader.array {
            Some(array) => Some(Self { text: reader.texts.get(row)?, owner: Owner::Cell(array, row) }),
            None => Self::of(reader.same),
        }
    }
}
