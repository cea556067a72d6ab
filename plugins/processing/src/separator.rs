//! Cutting the texts of a column into pieces.

use memchr::memmem::Finder;
use regex::Regex;
use rowmill_sdk::prelude::*;
use rowmill_sdk_regex::regex;
use rowmill_sdk_text::{SharedText, Span};

/// What stands between pieces.
pub enum Separator {
    Byte(u8),
    Text(Box<Finder<'static>>),
    Pattern(Regex),
}

/// The pieces of each row's text, one row after another. A null has none.
pub struct Pieces {
    pub spans: Vec<Span>,
    /// Where each row's pieces start in `spans`, and then where the last ones end.
    starts: Vec<u32>,
}

impl Pieces {
    #[inline]
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[Span]> {
        self.starts.windows(2).map(|ends| &self.spans[ends[0] as usize..ends[1] as usize])
    }
}

impl Separator {
    /// From the settings `separator` and `regex`.
    pub fn new(separator: &str, is_regex: bool) -> Result<Self> {
        let outcome = match separator.as_bytes() {
            [] => Err(error!("the separator is empty")),
            _ if is_regex => regex(separator).map(Self::Pattern),
            &[byte] => Ok(Self::Byte(byte)),
            bytes => Ok(Self::Text(Box::new(Finder::new(bytes).into_owned()))),
        };
        outcome.map_err(|error| error.at(["separator"]))
    }

    /// Cuts `rows`, which lie end to end in `text`.
    pub fn cut(&self, text: &SharedText, rows: &[Span]) -> Pieces {
        match self {
            Self::Byte(byte) => {
                let marks = marks(text.as_bytes(), *byte);
                cut_each(rows, |row, between| {
                    for start in row.range().step_by(WINDOW) {
                        let mut bits = window(&marks, start, row.end as usize - start);
                        while bits != 0 {
                            let found = start - row.start as usize + bits.trailing_zeros() as usize;
                            between.mark(found, found + 1);
                            bits &= bits - 1;
                        }
                    }
                })
            }
            Self::Text(finder) => cut_each(rows, |row, between| {
                let found = finder.find_iter(&text.as_bytes()[row.range()]);
                found.for_each(|start| between.mark(start, start + finder.needle().len()));
            }),
            // As in Java, an empty match at the start cuts nothing off.
            Self::Pattern(pattern) => cut_each(rows, |row, between| {
                let found = pattern.find_iter(&text[row.range()]).filter(|found| found.end() > 0);
                found.for_each(|found| between.mark(found.start(), found.end()));
            }),
        }
    }
}

/// Collects the pieces between the separators of one row.
struct Between {
    spans: Vec<Span>,
    row_start: usize,
    piece_start: usize,
}

impl Between {
    /// Notes a separator, by its bytes within the row.
    #[inline]
    fn mark(&mut self, start: usize, end: usize) {
        self.spans.push(Span::new(self.piece_start, self.row_start + start));
        self.piece_start = self.row_start + end;
    }
}

#[inline]
fn cut_each(rows: &[Span], find: impl Fn(Span, &mut Between)) -> Pieces {
    let mut between = Between { spans: Vec::with_capacity(rows.len() * 4), row_start: 0, piece_start: 0 };
    let mut starts = Vec::with_capacity(rows.len() + 1);
    starts.push(0);
    for &row in rows {
        if row != Span::ABSENT {
            (between.row_start, between.piece_start) = (row.start as usize, row.start as usize);
            find(row, &mut between);
            between.mark(row.len(), row.len());
        }
        starts.push(between.spans.len() as u32);
    }
    Pieces { spans: between.spans, starts }
}

/// The bits that eight bytes of marks hold, whichever bit of the first they start at.
const WINDOW: usize = 56;

/// A bit for each byte of `text` that is `wanted`, then eight bytes to spare. Pieces are short, so
/// one pass over them all is much quicker than a search for each.
fn marks(text: &[u8], wanted: u8) -> Vec<u8> {
    const LOW: u64 = u64::from_ne_bytes([0x7f; 8]);
    let mark = |bytes: &[u8; 8]| {
        let difference = u64::from_le_bytes(*bytes) ^ u64::from_ne_bytes([wanted; 8]);
        let top_if_zero = !(((difference & LOW) + LOW) | difference | LOW);
        // The product gathers the top bit of each byte in its highest byte.
        (top_if_zero.wrapping_mul(0x0002_0408_1020_4081) >> 56) as u8
    };
    let (words, rest) = text.as_chunks();
    let mut last = [!wanted; 8];
    last[..rest.len()].copy_from_slice(rest);
    let mut marks = Vec::with_capacity(words.len() + 9);
    marks.extend(words.iter().map(mark));
    marks.push(mark(&last));
    marks.extend([0; 8]);
    marks
}

/// The marks of up to `length` bytes from `start`.
#[inline]
fn window(marks: &[u8], start: usize, length: usize) -> u64 {
    let word = marks[start / 8..].first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes));
    (word >> (start % 8)) & ((1 << length.min(WINDOW)) - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_separator_cuts_as_split_does() -> Result<()> {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut text = || {
                let letters = (0..random.usize(..150)).map(|_| ['|', 'a', 'é', '}', 'ü'][random.usize(..5)]);
                Some(letters.collect::<String>()).filter(|text| text.len() % 9 != 1)
            };
            let texts: Vec<_> = (0..20).map(|_| text()).collect();
            let (text, rows) = SharedText::gather(Column::from_texts(texts.clone()).texts())?;
            for (setting, is_regex, literal) in [("|", false, "|"), ("||", false, "||"), ("[é]", true, "é")]
            {
                let pieces = Separator::new(setting, is_regex)?.cut(&text, &rows);
                assert_eq!(pieces.rows().len(), texts.len());
                for (pieces, whole) in pieces.rows().zip(&texts) {
                    let expected = whole.iter().flat_map(|whole| whole.split(literal));
                    assert!(pieces.iter().map(|piece| &text[piece.range()]).eq(expected), "seed {seed}");
                }
            }
        }
        Ok(())
    }
}
