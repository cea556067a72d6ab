//! Strings, copied into the slots of a tile and looked over for what needs quotes in the same pass.

use std::{hint::select_unpredictable, ops::Range};

use arrow_array::{Array, StringViewArray};
use arrow_buffer::NullBuffer;

use super::{
    Delimiters,
    tile::{Tail, Tile, valid_bits},
};

/// How many bytes are copied and looked over at once.
const STEP: usize = 32;
/// The longest string that an Arrow view holds in itself, after its length.
const INLINE: usize = 12;

/// Decides which strings are quoted, and quotes them.
pub(super) struct Quoter {
    delimiters: Delimiters,
    /// A string with no byte below this, and none of `specials`, needs no quotes. So one comparison
    /// finds both line breaks, and the tab that it finds too is cleared by a second look.
    lowest_plain: u8,
    specials: [u8; 4],
}

impl Quoter {
    pub fn new(delimiters: &Delimiters) -> Self {
        // No UTF-8 text holds this byte.
        const NONE: u8 = 0xFF;
        let mark = |mark: Option<char>| mark.map_or(NONE, |mark| mark as u8);
        let first = |text: &str| text.bytes().next().unwrap_or(NONE);
        let (quote, escape) = (mark(delimiters.quote), mark(delimiters.escape));
        let (lowest_plain, specials) = match delimiters {
            Delimiters { quote: None, .. } => (0, [NONE; 4]),
            Delimiters { quote_all: true, .. } => (0, [quote, escape, NONE, NONE]),
            _ => (b'\r' + 1, [quote, escape, first(&delimiters.separator), first(&delimiters.row_separator)]),
        };
        Self { delimiters: delimiters.clone(), lowest_plain, specials }
    }

    #[inline(always)]
    pub fn is_special(&self, byte: u8) -> bool {
        let [one, two, three, four] = self.specials;
        (byte < self.lowest_plain) | (byte == one) | (byte == two) | (byte == three) | (byte == four)
    }

    /// Whether any of the first `length` bytes is special. It has no branch, and so becomes vector code.
    #[inline(always)]
    fn finds_special(&self, bytes: &[u8; STEP], length: usize) -> bool {
        let (mut found, length) = (false, length.min(STEP) as u8);
        for (place, &byte) in bytes.iter().enumerate() {
            found |= self.is_special(byte) & ((place as i8) < length as i8);
        }
        found
    }

    /// Puts `text` at `at`, quoted if it needs that, and gives its end.
    fn put(&self, text: &[u8], bytes: &mut [u8], mut at: usize) -> usize {
        let mut push = |piece: &[u8]| {
            bytes[at..at + piece.len()].copy_from_slice(piece);
            at += piece.len();
        };
        let Delimiters { quote, escape, quote_all, .. } = self.delimiters;
        let Some(quote) = quote.filter(|_| quote_all || self.delimiters.needs_quotes(text)) else {
            push(text);
            return at;
        };
        let (quote, escape) = (quote as u8, escape.unwrap_or(quote) as u8);
        // Where every field is quoted, the quotes are part of the separator.
        let around = &[quote][usize::from(quote_all)..];
        push(around);
        let mut start = 0;
        for found in memchr::memchr2_iter(quote, escape, text) {
            push(&text[start..found]);
            push(&[escape]);
            start = found;
        }
        push(&text[start..]);
        push(around);
        at
    }
}

/// A column of strings.
pub(super) struct Texts<'a> {
    views: &'a [u128],
    /// The views as bytes, and then the buffers that they point into.
    sources: Vec<&'a [u8]>,
    nulls: Option<&'a NullBuffer>,
}

impl<'a> Texts<'a> {
    pub fn new(array: &'a StringViewArray) -> Self {
        let buffers = array.data_buffers().iter().map(|buffer| buffer.as_slice());
        let sources = [array.views().inner().as_slice()].into_iter().chain(buffers).collect();
        Self { views: array.views(), sources, nulls: array.nulls() }
    }

    /// The most bytes that one of them can take, with its quotes and escapes.
    pub fn widest(&self) -> usize {
        2 * self.views.iter().map(|&view| view as u32).max().unwrap_or(0) as usize + 2
    }

    /// The bytes from the start of the string in `row` to the end of whatever holds it.
    #[inline(always)]
    fn from_start_of(&self, row: usize, view: u128, length: usize) -> &'a [u8] {
        let is_inline = length <= INLINE;
        let source = select_unpredictable(is_inline, 0, (view >> 64) as u32 as usize + 1);
        let offset = select_unpredictable(is_inline, size_of::<u128>() * row + 4, (view >> 96) as usize);
        &self.sources[source][offset..]
    }

    /// Adds some `rows` to the tile, each with `tail` after it.
    #[inline(always)]
    pub fn add(&self, rows: Range<usize>, quoter: &Quoter, tail: Tail, tile: &mut Tile) {
        let (valid, (bytes, ends)) = (valid_bits(self.nulls, &rows), tile.slots());
        for (place, (end, &view)) in ends.iter_mut().zip(&self.views[rows.clone()]).enumerate() {
            let length = select_unpredictable(valid >> place & 1 != 0, view as u32 as usize, 0);
            let text = self.from_start_of(rows.start + place, view, length);
            let mut done = 0;
            let is_plain = loop {
                let Some(step) = text[done..].first_chunk::<STEP>() else { break false };
                bytes[*end + done..*end + done + STEP].copy_from_slice(step);
                if quoter.finds_special(step, length - done) {
                    break false;
                }
                done += STEP;
                if done >= length {
                    break true;
                }
            };
            let text_end = if is_plain { *end + length } else { quoter.put(&text[..length], bytes, *end) };
            *end = tail.put(bytes, text_end);
        }
    }
}
