//! The values of a column as Parquet stores them, and their bounds.

use std::{
    cmp::Ordering,
    hash::{Hash, Hasher},
};

use parquet::{
    data_type::ByteArray,
    file::statistics::{Statistics, ValueStatistics},
};
use rowmill_sdk::{
    arrow_array::{ArrowPrimitiveType, GenericByteViewArray, cast::AsArray, types::ByteViewType},
    prelude::*,
};

/// The most bytes of a text that the footer gives as a bound.
const LONGEST_BOUND: usize = 64;
/// The longest text that an Arrow view holds in itself.
const INLINE: usize = 12;

/// A value in the plain encoding.
pub trait Plain: Copy + Hash + Ord {
    fn size(&self) -> usize;
    fn put_all(values: &[Self], page: &mut Vec<u8>);
    fn statistics(bounds: Option<[Self; 2]>, nulls: u64) -> Statistics;
}

macro_rules! plain_numbers {
    ($($number:ty),*) => {$(
        impl Plain for $number {
            fn size(&self) -> usize {
                size_of::<Self>()
            }

            fn put_all(values: &[Self], page: &mut Vec<u8>) {
                page.extend(values.iter().flat_map(|value| value.to_le_bytes()));
            }

            fn statistics(bounds: Option<[Self; 2]>, nulls: u64) -> Statistics {
                let [least, greatest] = [0, 1].map(|end| bounds.map(|bounds| bounds[end]));
                ValueStatistics::new(least, greatest, None, Some(nulls), false).with_backwards_compatible_min_max(true).into()
            }
        }
    )*};
}
plain_numbers!(i32, i64);

/// The least value and the greatest.
pub fn bounds<T: Plain>(values: &[T]) -> Option<[T; 2]> {
    let mut least = values.first()?;
    let mut greatest = least;
    for value in values {
        if value < least {
            std::hint::cold_path();
            least = value;
        } else if value > greatest {
            std::hint::cold_path();
            greatest = value;
        }
    }
    Some([*least, *greatest])
}

/// The values that are not null, of columns of the Arrow type `T`.
pub fn numbers<T: ArrowPrimitiveType, N>(pieces: &[Column], convert: impl Fn(T::Native) -> N) -> Vec<N> {
    let mut all = Vec::with_capacity(pieces.iter().map(Column::len).sum());
    for piece in pieces {
        let numbers = piece.numbers::<T>();
        match piece.validity() {
            Some(valid) => all.extend(valid.valid_indices().map(|row| convert(numbers[row]))),
            None => all.extend(numbers.iter().map(|&number| convert(number))),
        }
    }
    all
}

/// The values that are not null, of columns of texts or bytes.
pub fn texts(pieces: &[Column]) -> Vec<Text<'_>> {
    fn add<'a, T: ByteViewType>(piece: &Column, texts: &'a GenericByteViewArray<T>, all: &mut Vec<Text<'a>>) {
        let views = &texts.views()[..];
        let text = |row: usize| {
            let bytes: &[u8] = texts.value(row).as_ref();
            let start = match bytes.first_chunk::<INLINE>() {
                Some(&[a, b, c, d, rest @ ..]) => {
                    u128::from(u32::from_le_bytes([a, b, c, d])) | u128::from(u64::from_le_bytes(rest)) << 32
                }
                None => views[row] >> 32,
            };
            Text { head: start.swap_bytes() | bytes.len().min(INLINE + 1) as u128, bytes }
        };
        match piece.validity() {
            Some(valid) => all.extend(valid.valid_indices().map(text)),
            None => all.extend((0..views.len()).map(text)),
        }
    }
    let mut all = Vec::with_capacity(pieces.iter().map(Column::len).sum());
    for piece in pieces {
        match piece.array().as_binary_view_opt() {
            Some(bytes) => add(piece, bytes, &mut all),
            None => add(piece, piece.texts(), &mut all),
        }
    }
    all
}

#[derive(Clone, Copy)]
pub struct Text<'a> {
    /// Its first [`INLINE`] bytes, padded with zeros, and then its length up to one more. That settles most comparisons.
    head: u128,
    bytes: &'a [u8],
}

impl Text<'_> {
    #[inline(always)]
    fn is_short(&self) -> bool {
        self.bytes.len() <= INLINE
    }
}

impl Ord for Text<'_> {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        match self.head == other.head && !self.is_short() {
            true => self.bytes.cmp(other.bytes),
            false => self.head.cmp(&other.head),
        }
    }
}

impl PartialOrd for Text<'_> {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Text<'_> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.head == other.head && (self.is_short() || self.bytes == other.bytes)
    }
}

impl Eq for Text<'_> {}

impl Hash for Text<'_> {
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        if self.is_short() { hasher.write_u128(self.head) } else { hasher.write(self.bytes) }
    }
}

impl Plain for Text<'_> {
    fn size(&self) -> usize {
        size_of::<u32>() + self.bytes.len()
    }

    fn put_all(values: &[Self], page: &mut Vec<u8>) {
        for text in values {
            let end = page.len() + text.size();
            let length = text.bytes.len() as u32;
            page.extend_from_slice(&(text.head.swap_bytes() << 32 | u128::from(length)).to_le_bytes());
            if text.is_short() { page.truncate(end) } else { page.extend_from_slice(&text.bytes[INLINE..]) }
        }
    }

    /// A long bound is cut, so that it is still a bound, and still UTF-8 if the text is.
    fn statistics(bounds: Option<[Self; 2]>, nulls: u64) -> Statistics {
        let cut = bounds.and_then(|[least, greatest]| Some([below(least.bytes), above(greatest.bytes)?]));
        let is_exact = |end: usize| {
            cut.is_some() && bounds.is_some_and(|bounds| bounds[end].bytes.len() <= LONGEST_BOUND)
        };
        let bound = |end: usize| cut.as_ref().map(|cut| ByteArray::from(cut[end].clone()));
        let statistics = ValueStatistics::new(bound(0), bound(1), None, Some(nulls), false);
        statistics.with_min_is_exact(is_exact(0)).with_max_is_exact(is_exact(1)).into()
    }
}

fn below(text: &[u8]) -> Vec<u8> {
    let starts_character = |&at: &usize| text.get(at).is_none_or(|byte| byte & 0xC0 != 0x80);
    text[..(0..=text.len().min(LONGEST_BOUND)).rfind(starts_character).unwrap_or(0)].to_vec()
}

/// The start of a long text, up to a byte that can be raised by one within its character.
fn above(text: &[u8]) -> Option<Vec<u8>> {
    if text.len() <= LONGEST_BOUND {
        return Some(text.to_vec());
    }
    let can_rise = |&at: &usize| matches!(text[at], 0..=0x7E | 0x80..=0xBE) && text[at + 1] & 0xC0 != 0x80;
    let last = (0..LONGEST_BOUND).rfind(can_rise)?;
    Some([&text[..last], &[text[last] + 1]].concat())
}
