//! Collecting strings for many rows, as Arrow's views.

use rowmill_sdk::{
    Column, Type,
    arrow_array::StringViewArray,
    arrow_buffer::{Buffer, ScalarBuffer},
};

use super::{
    Fault,
    sink::{Plain, Sink},
};
use crate::{
    limits::{MAX_BATCH_TEXT, check_text, too_large},
    run::Vector,
    types::Ty,
};

/// The most bytes that a view holds in itself.
const INLINE: usize = 12;

/// The view of a text that it holds in itself. Two overlapping loads are faster than a copy of any length.
#[inline(always)]
pub fn inline_view(text: &str) -> Option<u128> {
    let (bytes, length) = (text.as_bytes(), text.len());
    let packed = if length > INLINE {
        return None;
    } else if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        u128::from(u64::from_le_bytes(*first)) | u128::from(u64::from_le_bytes(*last)) << (8 * (length - 8))
    } else if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        (u64::from(u32::from_le_bytes(*first)) | u64::from(u32::from_le_bytes(*last)) << (8 * (length - 4)))
            .into()
    } else {
        bytes.iter().rev().fold(0, |packed, byte| packed << 8 | u32::from(*byte)).into()
    };
    Some(packed << 32 | length as u128)
}

pub struct TextSink {
    views: Plain<u128>,
    /// The texts that are too long for their views.
    long: Vec<u8>,
}

impl TextSink {
    #[inline(always)]
    pub fn push(&mut self, text: &str) -> Result<(), Fault> {
        let view = inline_view(text).map_or_else(|| self.add_long(text), Ok)?;
        self.views.values.push(view);
        Ok(())
    }

    #[inline]
    fn add_long(&mut self, text: &str) -> Result<u128, Fault> {
        let start = self.long.len();
        check_text(text.len()).and_then(|()| check_batch_text(start + text.len()))?;
        self.long.extend_from_slice(text.as_bytes());
        Ok(long_view(text, start))
    }

    /// One that holds the parts of `all` that have these lengths.
    pub(super) fn of_parts(all: String, lengths: Plain<u32>) -> Self {
        let mut end = 0;
        let views = lengths.map(|length| {
            let start = end;
            end += length as usize;
            let text = &all[start..end];
            inline_view(text).unwrap_or_else(|| long_view(text, start))
        });
        Self { views, long: all.into_bytes() }
    }
}

/// The view of a text that starts at this byte of the buffer.
#[inline(always)]
fn long_view(text: &str, start: usize) -> u128 {
    let prefix = text.as_bytes().first_chunk().map_or(0, |prefix| u32::from_le_bytes(*prefix));
    (start as u128) << 96 | u128::from(prefix) << 32 | text.len() as u128
}

#[inline]
pub(super) fn check_batch_text(bytes: usize) -> rowmill_sdk::Result<()> {
    match bytes > MAX_BATCH_TEXT {
        true => Err(too_large(format!("a batch's strings may have {} MiB", MAX_BATCH_TEXT >> 20))),
        false => Ok(()),
    }
}

impl Sink for TextSink {
    fn new(rows: usize) -> Self {
        Self { views: Plain::with_capacity(rows), long: Vec::new() }
    }

    fn push_null(&mut self) {
        self.views.add_null();
    }

    #[allow(unsafe_code, reason = "Arrow's own check would read every string again")]
    fn finish(self, _ty: Ty) -> Vector {
        let (nulls, views) = (self.views.validity(), ScalarBuffer::from(self.views.values));
        let buffers = Vec::from_iter((!self.long.is_empty()).then(|| Buffer::from_vec(self.long)));
        // SAFETY: each view is empty, holds a whole `str`, or points at one in the only buffer, which is
        // under 2 GiB. There are as many null bits as views.
        let texts = unsafe { StringViewArray::new_unchecked(views, buffers.into(), nulls) };
        Vector::Column(Column::new(Type::String, texts).expect("views are the layout of strings"))
    }
}

#[cfg(test)]
mod tests {
    use rowmill_sdk::arrow_array::Array;

    use super::*;

    #[test]
    fn its_column_is_valid_and_equals_arrows_own() {
        let mut random = fastrand::Rng::with_seed(5);
        for rows in 0..200 {
            let mut text = |_| {
                let text: String =
                    (0..random.usize(..18)).filter_map(|_| random.choice(['a', 'z', 'é', '\0'])).collect();
                (random.u8(..8) > 0).then_some(text)
            };
            let (texts, mut sink) = ((0..rows).map(&mut text).collect::<Vec<_>>(), TextSink::new(rows));
            for text in &texts {
                match text {
                    Some(text) => assert!(sink.push(text).is_ok()),
                    None => sink.push_null(),
                }
            }
            let column = sink.finish(Ty::String).to_column(Type::String, rows).unwrap();
            column.texts().to_data().validate_full().unwrap();
            assert_eq!(column.texts(), &StringViewArray::from_iter(texts));
        }
    }
}
