//! Grouping a column's texts by shape. Two texts have one shape if they differ only in their significant
//! digits, so all that [`numbers`](super::numbers) says of a column it also says of the first text of each shape.

use foldhash::HashMap;
use rowmill_sdk::arrow_array::{Array, StringViewArray};

use crate::table::INLINE;

/// The first text of each shape, in their order, and how many texts have that shape. Nulls are left out.
pub fn count<'a>(pieces: impl Iterator<Item = &'a StringViewArray>) -> Vec<(&'a str, usize)> {
    let mut counts: Vec<(&str, usize)> = Vec::new();
    let mut short = HashMap::<u128, usize>::default();
    let mut long = HashMap::<Vec<u64>, usize>::default();
    let mut words = Vec::new();
    for texts in pieces {
        for (row, &view) in texts.views().iter().enumerate().filter(|(row, _)| texts.is_valid(*row)) {
            let mut shaper = Shaper::default();
            let length = view as u32;
            let number = if length <= INLINE {
                let [low, high] = [shaper.next((view >> 32) as u64), shaper.next((view >> 96) as u64)];
                let shape = u128::from(high) << 96 | u128::from(low) << 32 | u128::from(length);
                *short.entry(shape).or_insert(counts.len())
            } else {
                let text = texts.value(row).as_bytes();
                let (whole_words, rest) = text.as_chunks();
                let last = text.last_chunk().map_or(0, |last| u64::from_le_bytes(*last));
                words.clear();
                for word in whole_words {
                    words.push(shaper.next(u64::from_le_bytes(*word)));
                }
                words.extend([shaper.next(last.unbounded_shr(64 - 8 * rest.len() as u32)), length.into()]);
                let known = long.get(&words).copied();
                known.unwrap_or_else(|| *long.entry(words.clone()).or_insert(counts.len()))
            };
            match counts.get_mut(number) {
                Some((_, count)) => *count += 1,
                None => counts.push((texts.value(row), 1)),
            }
        }
    }
    counts
}

/// Turns the significant digits of one text into nines, eight bytes at a time.
#[derive(Default)]
struct Shaper {
    /// All ones after the first digit that is not zero.
    has_begun: u64,
    /// All ones after an `e`, since an exponent's digits decide the scale.
    has_ended: u64,
}

impl Shaper {
    #[inline(always)]
    fn next(&mut self, word: u64) -> u64 {
        const ONES: u64 = u64::from_le_bytes([1; 8]);
        const TOPS: u64 = ONES << 7;
        // Each mask has the top bit of the bytes that it is about.
        let at_least = |word: u64, byte: u8| ((word & !TOPS) + ONES * u64::from(0x80 - byte)) & !word & TOPS;
        let within = |word: u64, first: u8, last: u8| at_least(word, first) & !at_least(word, last + 1);
        let from_first = |mask: u64| mask | mask.wrapping_neg();
        let begun = self.has_begun | from_first(within(word, b'1', b'9'));
        let ended = self.has_ended | from_first(within(word | (ONES * 0x20), b'e', b'e'));
        self.has_begun = (begun as i64 >> 63) as u64;
        self.has_ended = (ended as i64 >> 63) as u64;
        let significant = ((within(word, b'0', b'9') & begun & !ended) >> 7) * 0xff;
        word & !significant | (ONES * u64::from(b'9')) & significant
    }
}

#[cfg(test)]
mod tests {
    use rowmill_sdk::prelude::IndexMap;

    use super::*;

    fn plain_shape(text: &str) -> Vec<u8> {
        let mut shape = text.as_bytes().to_vec();
        let mut is_significant = false;
        for byte in shape.iter_mut().take_while(|byte| !matches!(byte, b'e' | b'E')) {
            is_significant |= matches!(byte, b'1'..=b'9');
            *byte = if is_significant && byte.is_ascii_digit() { b'9' } else { *byte };
        }
        shape
    }

    #[test]
    fn texts_are_grouped_as_their_plain_shapes_are() {
        const LETTERS: [char; 14] = ['0', '0', '#', '#', '#', '#', 'e', 'E', '/', ':', 'å', '°', ' ', '\0'];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let length = random.usize(..30);
            let form: Vec<char> = (0..length).map(|_| LETTERS[random.usize(..LETTERS.len())]).collect();
            let text = |_| {
                let kept = &form[..length - random.usize(..=length.min(1))];
                let letters = kept.iter().map(|&letter| {
                    if letter == '#' { ['0', '1', '8', '9'][random.usize(..4)] } else { letter }
                });
                Some(letters.collect::<String>()).filter(|_| random.u8(..10) > 0)
            };
            let texts: StringViewArray = (0..30).map(text).collect();
            let mut expected = IndexMap::<Vec<u8>, (&str, usize)>::new();
            for text in texts.iter().flatten() {
                expected.entry(plain_shape(text)).or_insert((text, 0)).1 += 1;
            }
            let pieces = [texts.slice(0, 10), texts.slice(10, 20)];
            assert_eq!(count(pieces.iter()), Vec::from_iter(expected.into_values()));
        }
    }
}
