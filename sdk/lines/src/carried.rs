//! Neighbouring fields that are copied from the text they were read from, and not spelled again.

use std::ops::Range;

use rowmill_sdk_text::{
    Span,
    lanes::{Lanes, Vectorized},
};

use super::{
    quoter::{NONE, STEP, Specials, padded},
    tile::{Tail, Tile, window},
};

/// Neighbouring columns of a batch, and some text that holds each row's values in their plain spelling.
pub struct Carried<'a> {
    /// Their positions in the batch.
    pub columns: Range<usize>,
    /// What the spans point into.
    pub text: &'a [u8],
    /// For each row, the bytes from the start of the first of these fields to the end of the last.
    pub spans: Vec<Span>,
    /// The byte that stands between those fields in `text`.
    pub separator: u8,
}

/// [`Carried`] fields that make whole lines. Where those follow each other in the text, it is copied in one go.
pub(super) struct WholeLines<'a> {
    pub copying: Copying<'a>,
    pub out: &'a mut Vec<u8>,
}

impl Vectorized for WholeLines<'_> {
    /// Whether it has appended the lines, each with a line feed. If not, it has changed nothing.
    type Output = bool;

    #[inline(always)]
    fn run(self, lanes: impl Lanes) -> bool {
        let Self { copying: Copying { carried, new_separator, specials, .. }, out } = self;
        let &Carried { text, separator, ref spans, ref columns } = carried;
        let Some((first, last)) = spans.first().zip(spans.last()) else { return false };
        // A line with nothing but separators gets quotes.
        let follows = |span: &Span, next: &Span| {
            (span.end.wrapping_add(1) == next.start)
                & (text.get(span.end as usize) == Some(&b'\n'))
                & (next.len() >= columns.len())
        };
        let mut pairs = spans.iter().zip(&spans[1..]);
        if first.len() < columns.len() || !pairs.all(|(span, next)| follows(span, next)) {
            return false;
        }
        let Some(lines) = text.get(first.start as usize..last.end as usize) else { return false };
        let specials = specials.map(|byte| if byte == b'\n' { NONE } else { byte });
        let before = out.len();
        out.reserve(lines.len() + STEP);
        let (steps, rest) = lines.as_chunks::<STEP>();
        let (mut found_specials, mut separators, mut feeds) = (0, 0, 0);
        for (steps, within) in [(steps, u64::MAX), (&[padded(rest)][..], !(u64::MAX << rest.len()))] {
            for step in steps {
                found_specials |= lanes.find(step, specials) & within;
                separators += (lanes.find(step, [separator]) & within).count_ones() as usize;
                feeds += (lanes.find(step, [b'\n']) & within).count_ones() as usize;
                out.extend_from_slice(&lanes.replace(step, separator, new_separator));
            }
            if found_specials != 0 {
                break;
            }
        }
        let is_plain = found_specials == 0
            && separators == spans.len() * (columns.len() - 1)
            && feeds + 1 == spans.len();
        out.truncate(if is_plain { before + lines.len() } else { before });
        out.extend(is_plain.then_some(b'\n'));
        is_plain
    }
}

/// [`Carried`] fields on their way to one writer.
pub(super) struct Copying<'a> {
    carried: &'a Carried<'a>,
    new_separator: u8,
    specials: Specials,
    /// Among the rows that were last measured.
    longest: usize,
}

impl<'a> Copying<'a> {
    pub fn new(carried: &'a Carried, new_separator: u8, specials: Specials) -> Self {
        // The old separator is replaced, and one inside a field is found by counting.
        let specials = specials.map(|byte| if byte == carried.separator { NONE } else { byte });
        Self { carried, new_separator, specials, longest: 0 }
    }

    /// The most bytes that one of `rows` takes.
    #[inline(always)]
    pub fn measure(&mut self, rows: Range<usize>) -> usize {
        let mut longest = 0;
        for span in &self.carried.spans[rows] {
            longest = longest.max(span.end.wrapping_sub(span.start));
        }
        self.longest = longest as usize;
        self.longest
    }

    /// Adds some of the `rows` that were last measured to the tile, each with `tail` after it. It gives false
    /// if a field may need quotes, and the tile is then of no use.
    #[inline(always)]
    pub fn add(&self, lanes: impl Lanes, rows: Range<usize>, tail: Tail, tile: &mut Tile) -> bool {
        let &Carried { text, separator, ref spans, ref columns } = self.carried;
        let (new_separator, specials) = (self.new_separator, self.specials);
        let (slots, ends) = tile.parts();
        // Lengths are hard to predict, so most rows take the same number of steps.
        let least = self.longest.min(2 * STEP);
        let mut found_specials = 0;
        let mut separators = 0;
        for (end, span) in ends.iter_mut().zip(&spans[rows.clone()]) {
            let mut done = 0;
            while done < span.len().max(least) {
                let rest = text.get(span.start as usize + done..).unwrap_or_default();
                let last;
                let step = match rest.first_chunk() {
                    Some(step) => step,
                    None => {
                        last = padded(rest);
                        &last
                    }
                };
                let within = !u64::MAX.unbounded_shl(span.len().saturating_sub(done) as u32);
                found_specials |= lanes.find(step, specials) & within;
                separators += (lanes.find(step, [separator]) & within).count_ones() as usize;
                *window(slots, *end + done) = lanes.replace(step, separator, new_separator);
                done += STEP;
            }
            *end = tail.put(slots, *end + span.len());
        }
        found_specials == 0 && separators == rows.len() * (columns.len() - 1)
    }
}
