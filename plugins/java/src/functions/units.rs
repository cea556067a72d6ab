//! Between UTF-8, which strings are held in, and Java's UTF-16 units. Most strings are short, and have accents in places
//! that no processor can predict, so these take few branches.

/// The top bit of each byte of a word.
const TOPS: u64 = 0x8080_8080_8080_8080;

/// As `is_ascii` of a slice, which looks at a short one byte by byte.
#[inline(always)]
pub fn is_ascii(bytes: &[u8]) -> bool {
    let bits = match (bytes.first_chunk(), bytes.last_chunk(), bytes.last_chunk()) {
        _ if bytes.len() > 64 => return bytes.is_ascii(),
        (_, _, Some(last)) => bytes
            .as_chunks()
            .0
            .iter()
            .fold(u64::from_le_bytes(*last), |bits, word| bits | u64::from_le_bytes(*word)),
        (Some(first), Some(last), _) => (u32::from_le_bytes(*first) | u32::from_le_bytes(*last)).into(),
        _ if bytes.is_empty() => 0,
        _ => (bytes[0] | bytes[bytes.len() / 2] | bytes[bytes.len() - 1]).into(),
    };
    bits & TOPS == 0
}

/// Each first byte of a character is a unit, and that of a four-byte one is two.
#[inline(always)]
fn units_in_byte(byte: u8) -> usize {
    usize::from(byte & 0xC0 != 0x80) + usize::from(byte >= 0xF0)
}

/// The sum of [`units_in_byte`] for eight bytes.
#[inline(always)]
fn units_in_word(bytes: &[u8; 8]) -> usize {
    let word = u64::from_le_bytes(*bytes);
    let firsts = (!word | word << 1) & TOPS;
    let pairs = word & word << 1 & word << 2 & word << 3 & TOPS;
    (((firsts >> 7) + (pairs >> 7)).wrapping_mul(TOPS >> 7) >> 56) as usize
}

pub fn count(bytes: &[u8]) -> usize {
    let (words, rest) = bytes.as_chunks();
    words.iter().map(units_in_word).chain(rest.iter().copied().map(units_in_byte)).sum()
}

/// The byte at which the unit `index` falls, which may be the end. One inside a pair falls after it.
pub fn byte_at(text: &str, index: usize) -> Option<usize> {
    let (bytes, mut start, mut units) = (text.as_bytes(), 0, 0);
    for after in bytes.as_chunks().0.iter().map(units_in_word) {
        if units + after >= index {
            break;
        }
        (start, units) = (start + 8, units + after);
    }
    // The unit is reached within eight bytes, if at all. Each byte ahead of that counts.
    let mut end = start;
    for &byte in bytes[start..].iter().take(8) {
        end += usize::from(units < index);
        units += units_in_byte(byte);
    }
    (units >= index).then(|| text.ceil_char_boundary(end))
}

/// Replaces `out` by what `wrap` gives for each unit of `text`.
#[inline]
pub fn decode<T: Copy>(text: &str, out: &mut Vec<T>, wrap: impl Fn(u16) -> T) {
    out.clear();
    match text.bytes().fold(0, u8::max) {
        ..0x80 => out.extend(text.bytes().map(u16::from).map(wrap)),
        0xF0.. => out.extend(text.encode_utf16().map(wrap)),
        _ => {
            out.resize(text.len(), wrap(0));
            let (mut unit, mut count) = (0_u16, 0);
            for byte in text.bytes().map(u16::from) {
                let is_first = byte & 0xC0 != 0x80;
                // A first byte's own bits. Of a three-byte one, the top bit of these is always clear.
                let first = std::hint::select_unpredictable(byte < 0x80, byte, byte & 0x1F);
                unit = std::hint::select_unpredictable(is_first, first, unit << 6 | byte & 0x3F);
                count += usize::from(is_first);
                out[count - 1] = wrap(unit);
            }
            out.truncate(count);
        }
    }
}

/// Appends `text` in upper or in lower case, if it has only ASCII and those letters of Latin-1 whose other case is
/// there too. Gives whether it has.
#[inline]
pub fn change_latin_case(text: &str, to_upper: bool, out: &mut Vec<u8>) -> bool {
    /// The first byte of the characters from `À` to `ÿ`.
    const LATIN: u8 = 0xC3;
    // `ß` and `ÿ` have their capitals elsewhere.
    let is_other = |byte: u8| (byte >= 0xC0) & (byte != LATIN) | (byte == 0x9F) | (byte == 0xBF);
    if text.bytes().fold(false, |found, byte| found | is_other(byte)) {
        return false;
    }
    let (ascii, latin, sign) = if to_upper { (b'a', 0xA0, 0xB7) } else { (b'A', 0x80, 0x97) };
    let changes =
        |byte: u8| (byte.wrapping_sub(ascii) < 26) | (byte.wrapping_sub(latin) < 31) & (byte != sign);
    out.extend(text.bytes().map(|byte| byte ^ u8::from(changes(byte)) << 5));
    true
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_gives_what_the_standard_library_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let latin: Vec<char> = ('\0'..='ÿ').filter(|letter| !('\u{80}'..'À').contains(letter)).collect();
        let alphabets: [&[char]; 4] =
            [&['a'], &['a', 'a', 'a', 'é'], &latin, &['a', 'µ', 'ߔ', '€', '\u{fffd}', '😀']];
        for round in 0..4000 {
            let alphabet = alphabets[round % 4];
            let text: String = (0..random.usize(..80) >> random.u8(..3))
                .map(|_| alphabet[random.usize(..alphabet.len())])
                .collect();
            let (units, mut decoded) = (Vec::from_iter(text.encode_utf16()), vec![1]);
            super::decode(&text, &mut decoded, |unit| unit);
            assert_eq!(decoded, units);
            assert_eq!(
                (super::is_ascii(text.as_bytes()), super::count(text.as_bytes())),
                (text.is_ascii(), units.len())
            );
            let index = random.usize(..units.len() + 2);
            let has_enough =
                |end: &usize| text.is_char_boundary(*end) && text[..*end].encode_utf16().count() >= index;
            assert_eq!(
                super::byte_at(&text, index),
                (0..=text.len()).find(has_enough),
                "{index} in {text:?}"
            );
            for (to_upper, wanted) in [(true, text.to_uppercase()), (false, text.to_lowercase())] {
                let mut changed = Vec::new();
                let has_changed = super::change_latin_case(&text, to_upper, &mut changed);
                assert_eq!(changed, if has_changed { wanted.as_bytes() } else { &[] });
                assert!(has_changed || round % 4 > 1);
            }
        }
    }
}
