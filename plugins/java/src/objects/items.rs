//! What an array holds. Reading it mostly takes no lock, so threads can share a table, and machine code can
//! index it.

use std::sync::atomic::{
    AtomicBool, AtomicU64,
    Ordering::{Acquire, Relaxed, Release},
};

use rowmill_sdk::Result;

use super::{Array, ReadMostly};
use crate::{
    exception::throw,
    native::{Kind, Operand, Register, View},
    operators::exactly,
    types::Ty,
    value::Val,
};

pub enum Items {
    /// Primitives, which are never null.
    Words(&'static Ty, Box<[AtomicU64]>),
    Objects {
        length: usize,
        /// The items that the array was made with. They stay while it lives, since they may be borrowed.
        first: First,
        /// All its items, once any has been changed.
        changed: ReadMostly<Vec<Val>>,
        is_changed: AtomicBool,
    },
}

pub enum First {
    Values(Box<[Val]>),
    /// Those of an array of arrays.
    Rows(Box<[Register]>),
}

impl First {
    #[inline(always)]
    fn get(&self, position: usize) -> Option<&Val> {
        match self {
            Self::Values(values) => values.get(position),
            Self::Rows(rows) => rows.get(position).map(Register::value),
        }
    }

    fn to_vec(&self) -> Vec<Val> {
        match self {
            Self::Values(values) => values.to_vec(),
            Self::Rows(rows) => rows.iter().map(|row| row.value().clone()).collect(),
        }
    }
}

/// The primitive of the type `ty` that a word holds.
#[inline]
pub fn read_word(word: &AtomicU64, ty: &Ty) -> Val {
    Val::plain(Kind::of(ty).unwrap_or_default(), word.load(Relaxed))
}

/// The word for storing `value` as a primitive of the type `ty`.
#[inline]
pub fn word_for(value: &Val, ty: &Ty) -> Result<u64> {
    match Operand::of(value) {
        Some(operand) if Some(operand.kind) == Kind::of(ty) => Ok(operand.word),
        _ if value.is_null() => throw!(NullPointerException, "null can't be stored as the type {ty}"),
        _ => Ok(Operand::of(&exactly(value, *ty)?).unwrap_or_default().word),
    }
}

impl Items {
    #[inline(always)]
    pub fn objects(values: Vec<Val>) -> Self {
        let length = values.len();
        let has_rows = !values.is_empty() && values.iter().all(|value| value.object::<Array>().is_some());
        let first = match has_rows {
            true => First::Rows(values.into_iter().map(Register::new).collect()),
            false => First::Values(values.into()),
        };
        Self::Objects { length, first, changed: ReadMostly::new(Vec::new()), is_changed: false.into() }
    }

    /// Nulls, which are about to be replaced.
    pub fn nulls(count: usize) -> Self {
        Self::Objects {
            length: count,
            first: First::Values(Box::new([])),
            changed: ReadMostly::new(vec![Val::NULL; count]),
            is_changed: true.into(),
        }
    }

    /// Each of `values` must have the primitive type `ty`.
    #[inline]
    pub fn words(ty: &'static Ty, values: impl Iterator<Item = Val>) -> Self {
        Self::Words(ty, values.map(|value| value.words()[1].into()).collect())
    }

    /// Other items, which are held as these are.
    pub fn like(&self, values: Vec<Val>) -> Self {
        match self {
            Self::Words(ty, _) => Self::words(ty, values.into_iter()),
            Self::Objects { .. } => Self::objects(values),
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Words(_, words) => words.len(),
            Self::Objects { length, .. } => *length,
        }
    }

    #[inline(always)]
    pub fn get(&self, position: usize) -> Option<Val> {
        match self {
            Self::Words(ty, words) => Some(read_word(words.get(position)?, ty)),
            Self::Objects { changed, is_changed, .. } if is_changed.load(Acquire) => {
                changed.read().get(position).map(Val::clone_locally)
            }
            Self::Objects { first, .. } => first.get(position).map(Val::clone_locally),
        }
    }

    /// Puts `values` in place of the items from `start` on, as far as there are any.
    #[inline]
    pub fn set<'v>(&self, start: usize, values: impl ExactSizeIterator<Item = &'v Val>) -> Result<()> {
        match self {
            Self::Words(ty, words) => {
                for (word, value) in words.iter().skip(start).zip(values) {
                    word.store(word_for(value, ty)?, Relaxed);
                }
            }
            Self::Objects { first, changed, is_changed, .. } => {
                let mut items = changed.write();
                if !is_changed.load(Relaxed) {
                    *items = first.to_vec();
                    is_changed.store(true, Release);
                }
                if let First::Rows(rows) = first {
                    rows.iter()
                        .skip(start)
                        .take(values.len())
                        .for_each(|row| row.is_replaced.store(true, Relaxed));
                }
                items.iter_mut().skip(start).zip(values).for_each(|(item, value)| item.clone_from(value));
            }
        }
        Ok(())
    }

    pub fn to_vec(&self) -> Vec<Val> {
        match self {
            Self::Words(ty, words) => words.iter().map(|word| read_word(word, ty)).collect(),
            Self::Objects { changed, is_changed, .. } if is_changed.load(Acquire) => changed.read().clone(),
            Self::Objects { first, .. } => first.to_vec(),
        }
    }

    /// Sorts them if they are integers, and tells whether they are.
    pub fn sort_integers(&self) -> bool {
        let Self::Words(Ty::Short | Ty::Char | Ty::Int | Ty::Long, words) = self else { return false };
        let mut numbers: Vec<i64> = words.iter().map(|word| word.load(Relaxed).cast_signed()).collect();
        numbers.sort_unstable();
        words.iter().zip(numbers).for_each(|(word, number)| word.store(number.cast_unsigned(), Relaxed));
        true
    }

    #[inline]
    pub fn view(&self) -> View {
        match self {
            Self::Words(_, words) => View::of_words(words),
            Self::Objects { first: First::Rows(rows), .. } => View::of_rows(rows),
            Self::Objects { .. } => View::default(),
        }
    }
}
