//! Strings, copied into the slots of a tile and looked over for what needs quotes in the same pass.

use std::{hint::select_unpredictable, ops::Range};

use arrow_array::{Array, StringViewArray};
use arrow_buffer::NullBuffer;
use rowmill_sdk_text::lanes::Lanes;

use super::{
    quoter::{Quoter, STEP, Specials},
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
    pub fn add(&self, lanes: impl Lanes, rows: Range<usize>, quoter: &Quoter, tail: Tail, tile: &mut Tile) {
        let (mut valid, (slots, ends)) = (valid_bits(self.nulls, &rows), tile.parts());
        let mut length_of = |view: &View| {
            let length = select_unpredictable(valid & 1 != 0, number(view, 0), 0);
            valid >>= 1;
            length
        };
        let (views, specials, sources) =
            (&self.views[rows.clone()], quoter.specials, self.sources.as_slice());
        if self.longest <= INLINE && !any_inline_special(lanes, views, specials) {
            for (end, view) in ends.iter_mut().zip(views) {
                window(slots, *end)[..INLINE].copy_from_slice(&view[4..]);
                *end = tail.put(slots, *end + length_of(view));
            }
            return;
        }

        // Lengths and quotes are both hard to predict. So most strings take the same number of steps,
        // and those that need a second look are only noted on the way.
        let (least, mut noted, mut count) = (self.longest.min(2 * STEP), [Noted::default(); ROWS], 0);
        for (place, (end, view)) in ends.iter_mut().zip(views).enumerate() {
            let length = length_of(view);
            let steps = from_start(sources, view, rows.start + place).as_chunks::<STEP>().0;
            let mut first = 0;
            if let Some([step, later @ ..]) = steps.get(..length.max(least).div_ceil(STEP)) {
                first = lanes.find(step, specials).trailing_zeros() as usize;
                *window(slots, *end) = *step;
                for (done, step) in (STEP..).step_by(STEP).zip(later) {
                    let further = done + lanes.find(step, specials).trailing_zeros() as usize;
                    first = select_unpredictable(first == done, further, first);
                    *window(slots, *end + done) = *step;
                }
            }
            noted[count % ROWS] = Noted { place, start: *end, first };
            count += usize::from(first < length);
            *end = tail.put(slots, *end + length);
        }
        for &Noted { place, start, first } in &noted[..count] {
            let (text, length) =
                (from_start(sources, &views[place], rows.start + place), number(&views[place], 0));
            let text_end = quoter.put(lanes, text, length, text[first], slots, start);
            ends[place] = tail.put(slots, text_end);
        }
    }
}

/// A string that has a special byte, or is too near the end of its buffer for whole steps.
#[derive(Clone, Copy, Default)]
struct Noted {
    place: usize,
    start: usize,
    /// Where the first special byte is, or else 0.
    first: usize,
}

/// The bytes from the start of the string in `row` to the end of whatever holds it.
#[inline(always)]
fn from_start<'a>(sources: &[&'a [u8]], view: &View, row: usize) -> &'a [u8] {
    let is_inline = number(view, 0) <= INLINE;
    let source = select_unpredictable(is_inline, 0, number(view, 2) + 1);
    &sources[source][select_unpredictable(is_inline, size_of::<View>() * row + 4, number(view, 3))..]
}

/// Whether any of the strings that `views` hold in themselves may have a special byte.
#[inline(always)]
fn any_inline_special(lanes: impl Lanes, views: &[View], specials: Specials) -> bool {
    const IS_TEXT: u64 = 0xfff0_fff0_fff0_fff0;
    let ((steps, rest), mut last) = (views.as_flattened().as_chunks(), [0; STEP]);
    if !rest.is_empty() {
        last[..rest.len()].copy_from_slice(rest);
    }
    let mut found = lanes.find(&last, specials);
    for step in steps {
        found |= lanes.find(step, specials);
    }
    found & IS_TEXT != 0
}
