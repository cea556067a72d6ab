//! Which strings are quoted, and how. The searches have no branch, and so become vector code.

use super::{
    Delimiters,
    tile::{Slots, window},
};

/// How many bytes are copied and looked over at once.
pub(super) const STEP: usize = 32;
/// No UTF-8 text holds this byte.
const NONE: u8 = 0xFF;

pub(super) struct Quoter {
    delimiters: Delimiters,
    pub specials: Specials,
}

/// The bytes that make a string worth a second look.
#[derive(Clone, Copy)]
pub(super) struct Specials {
    /// How many bytes from the line feed on. Four of them reach the carriage return.
    line_breaks: u8,
    others: [u8; 4],
}

impl Specials {
    #[inline(always)]
    pub fn has(self, byte: u8) -> bool {
        let [one, two, three, four] = self.others;
        let is_line_break = byte.wrapping_sub(b'\n') < self.line_breaks;
        is_line_break | (byte == one) | (byte == two) | (byte == three) | (byte == four)
    }
}

/// The place of the first byte of `step` that is wanted, or `usize::MAX`.
#[inline(always)]
pub(super) fn find(step: &[u8; STEP], is_wanted: impl Fn(u8) -> bool) -> usize {
    let mut first = u8::MAX;
    for (place, &byte) in step.iter().enumerate() {
        first = first.min(place as u8 | u8::from(is_wanted(byte)).wrapping_sub(1));
    }
    first as i8 as usize
}

impl Quoter {
    pub fn new(delimiters: &Delimiters) -> Self {
        let mark = |mark: Option<char>| mark.map_or(NONE, |mark| mark as u8);
        let first = |text: &str| text.bytes().next().unwrap_or(NONE);
        let (quote, escape) = (mark(delimiters.quote), mark(delimiters.escape));
        let (line_breaks, others) = match delimiters {
            Delimiters { quote: None, .. } => (0, [NONE; 4]),
            Delimiters { quote_all: true, .. } => (0, [quote, escape, NONE, NONE]),
            _ => (4, [quote, escape, first(&delimiters.separator), first(&delimiters.row_separator)]),
        };
        Self { delimiters: delimiters.clone(), specials: Specials { line_breaks, others } }
    }

    /// Puts the first `length` bytes of `source` at `at`, quoted if they need that, and gives the end.
    /// `likeliest` is the one of those bytes that is the likeliest to need it.
    #[inline(always)]
    pub fn put(
        &self,
        source: &[u8],
        length: usize,
        likeliest: u8,
        slots: &mut Slots,
        mut at: usize,
    ) -> usize {
        let Delimiters { ref separator, quote, escape, quote_all, .. } = self.delimiters;
        let [quote, escape] = quote.map_or([NONE; 2], |quote| [quote as u8, escape.unwrap_or(quote) as u8]);
        let settles = |byte: u8| (byte == quote) | (byte == b'\n') | (separator.as_bytes() == [byte]);
        // Where every field is quoted, the quotes are part of the separator.
        let encloses = quote != NONE
            && !quote_all
            && (settles(likeliest) || self.delimiters.needs_quotes(&source[..length]));

        window(slots, at)[0] = quote;
        at += usize::from(encloses);
        let mut done = 0;
        while done < length {
            let last;
            let step = match source[done..].first_chunk() {
                Some(step) => step,
                None => {
                    last = padded(&source[done..]);
                    &last
                }
            };
            window(slots, at)[..STEP].copy_from_slice(step);
            let (found, most) =
                (find(step, |byte| (byte == quote) | (byte == escape)), STEP.min(length - done));
            if found < most {
                window(slots, at + found)[..2].copy_from_slice(&[escape, source[done + found]]);
                (done, at) = (done + found + 1, at + found + 2);
            } else {
                (done, at) = (done + most, at + most);
            }
        }
        window(slots, at)[0] = quote;
        at + usize::from(encloses)
    }
}

/// The last bytes of a buffer, as a whole step.
#[cold]
fn padded(rest: &[u8]) -> [u8; STEP] {
    let mut step = [0; STEP];
    step[..rest.len()].copy_from_slice(rest);
    step
}
