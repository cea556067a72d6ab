//! Strings, copied into the slots of a tile and looked over for what needs quotes in the same pass.

use std::{hint::select_unpredictable, ops::Range};

use arrow_array::{Array, StringViewArray};
use arrow_buffer::NullBuffer;

use super::{
    quoter::{Quoter, STEP, Specials, find},
    tile::{ROWS, Tail, Tile, valid_bits, window},
};

/// An Arrow view: a length of four bytes, and then a short string padded with zeros, or else four
/// bytes of a long one, the number of its buffer, and its offset there.
type View = [u8; 16];
/// The longest string that a view holds in itself.
const INLINE: usize = 12;

/// One of the four numbers that a view can be read as.
#[inline(always)]
fn number(view: &View, position: usize) -> usize {
    u32::from_le_bytes(view.as_chunks().0[position]) as usize
}

/// A column of strings.
pub(super) struct Texts<'a> {
    views: &'a [View],
    /// The views as bytes, and then the buffers that they point into.
    sources: Vec<&'a [u8]>,
    nulls: Option<&'a NullBuffer>,
    /// Among the rows that were last measured.
    longest: usize,
}

impl<'a> Texts<'a> {
    pub fn new(array: &'a StringViewArray) -> Self {
        let views = array.views().inner().as_slice();
        let sources = [views].into_iter().chain(array.data_buffers().iter().map(|buffer| buffer.as_slice()));
        Self { views: views.as_chunks().0, sources: sources.collect(), nulls: array.nulls(), longest: 0 }
    }

    /// The most bytes that one of `rows` can take, with its quotes and escapes.
    #[inline(always)]
    pub fn measure(&mut self, rows: Range<usize>) -> usize {
        self.longest =
            self.views[rows].iter().fold(0, |longest, view| longest.max(number(view, 0) as u32)) as usize;
        2 * self.longest + 2
    }

    /// Adds some of the `rows` that were last measured to the tile, each with `tail` after it.
    #[inline(always)]
    pub fn add(&self, rows: Range<usize>, quoter: &Quoter, tail: Tail, tile: &mut Tile) {
        let (mut valid, (slots, ends)) = (valid_bits(self.nulls, &rows), tile.parts());
        let mut length_of = |view: &View| {
            let length = select_unpredictable(valid & 1 != 0, number(view, 0), 0);
            valid >>= 1;
            length
        };
        let (views, specials, sources) =
            (&self.views[rows.clone()], quoter.specials, self.sources.as_slice());
        if self.longest <= INLINE && !any_inline_special(views, specials) {
            for (end, view) in ends.iter_mut().zip(views) {
                window(slots, *end)[..INLINE].copy_from_slice(&view[4..]);
                *end = tail.put(slots, *end + length_of(view));
            }
            return;
        }

        for ((end, view), row) in ends.iter_mut().zip(views).zip(rows) {
            let length = length_of(view);
            let source = select_unpredictable(length <= INLINE, 0, number(view, 2) + 1);
            let offset = select_unpredictable(length <= INLINE, size_of::<View>() * row + 4, number(view, 3));
            // It runs on to the end of its buffer, so that whole steps can be read.
            let text = &sources[source][offset..];
            let (mut rest, mut at, text_end) = (text, *end, *end + length);
            let special = loop {
                let Some((step, after)) = rest.split_first_chunk::<STEP>() else { break Some(None) };
                let found = find(step, |byte| specials.has(byte));
                window(slots, at)[..STEP].copy_from_slice(step);
                if found < STEP.min(text_end - at) {
                    break Some(Some(step[found]));
                }
                (rest, at) = (after, at + STEP);
                if at >= text_end {
                    break None;
                }
            };
            let text_end = match special {
                None => text_end,
                Some(special) => quoter.put(text, length, special, slots, *end),
            };
            *end = tail.put(slots, text_end);
        }
    }
}

/// Whether any of the strings that `views` hold in themselves may have a special byte.
#[inline(always)]
fn any_inline_special(views: &[View], specials: Specials) -> bool {
    const IS_TEXT: [[bool; 16]; ROWS] = {
        let mut view = [true; _];
        (view[0], view[1], view[2], view[3]) = (false, false, false, false);
        [view; _]
    };
    let mut found = false;
    for (&byte, &is_text) in views.as_flattened().iter().zip(IS_TEXT.as_flattened()) {
        found |= specials.has(byte) & is_text;
    }
    found
}
