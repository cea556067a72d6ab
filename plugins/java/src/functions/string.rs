//! The methods of `String`. An index or a length counts UTF-16 units, as in Java.

use rowmill_sdk::Result;

use crate::{
    exception::throw,
    limits::check_text,
    table::functions,
    value::{Char, Val},
};

/// The byte at which a UTF-16 index falls. One inside a pair falls after it.
#[inline]
fn byte_at(text: &str, index: i32) -> Option<usize> {
    let index = usize::try_from(index).ok()?;
    if text.as_bytes().get(..index)?.is_ascii() {
        return Some(index);
    }
    let mut units = 0;
    let mut ends = text.char_indices().map(|(start, letter)| (start + letter.len_utf8(), letter.len_utf16()));
    ends.find_map(|(end, width)| {
        units += width;
        (units >= index).then_some(end)
    })
}

functions!(
    /// "é😀".length() => 3
    #[java("String.length")]
    pub fn length(text: &str) -> i32 {
        (if text.is_ascii() { text.len() } else { text.encode_utf16().count() }) as i32
    }

    #[java("String.isEmpty")]
    fn is_empty(text: &str) -> bool {
        text.is_empty()
    }

    #[java("String.equals")]
    fn equals(text: &str, other: Option<&str>) -> bool {
        Some(text) == other
    }

    /// "héllo".substring(1, 3) => él
    /// "abc".substring(2, 9) => error "abc"
    #[java("String.substring")]
    pub fn substring(text: &str, begin: i32, end: i32) -> Result<&str> {
        match byte_at(text, begin).zip(byte_at(text, end)) {
            Some((from, to)) if begin <= end => Ok(&text[from..to]),
            _ => throw!(
                StringIndexOutOfBoundsException,
                "{} has no part from {begin} to {end}",
                Val::from(text).shown()
            ),
        }
    }

    #[java("String.substring")]
    fn substring_from(text: &str, begin: i32) -> Result<&str> {
        substring(text, begin, length(text))
    }

    /// "abc".charAt(1) => b
    #[java("String.charAt")]
    pub fn char_at(text: &str, index: i32) -> Result<Char> {
        match usize::try_from(index).ok().and_then(|index| text.encode_utf16().nth(index)) {
            Some(unit) => Ok(Char(unit.into())),
            None => {
                throw!(StringIndexOutOfBoundsException, "{} has no index {index}", Val::from(text).shown())
            }
        }
    }

    /// "héllo".indexOf("l") => 2
    #[java("String.indexOf")]
    pub fn index_of(text: &str, part: &str) -> i32 {
        text.find(part).map_or(-1, |start| length(&text[..start]))
    }

    #[java("String.contains")]
    fn contains(text: &str, part: &str) -> bool {
        text.contains(part)
    }

    #[java("String.startsWith")]
    fn starts_with(text: &str, start: &str) -> bool {
        text.starts_with(start)
    }

    #[java("String.endsWith")]
    fn ends_with(text: &str, end: &str) -> bool {
        text.ends_with(end)
    }

    /// " a ".trim() + "|" => a|
    #[java("String.trim")]
    fn trim(text: &str) -> &str {
        text.trim_matches(|letter| letter <= ' ')
    }

    /// "straße".toUpperCase() => STRASSE
    #[java("String.toUpperCase")]
    fn upper<'a>(text: &str, out: &'a mut String) -> &'a str {
        if text.is_ascii() {
            out.push_str(text);
            out.make_ascii_uppercase();
        } else {
            out.extend(text.chars().flat_map(char::to_uppercase));
        }
        out
    }

    #[java("String.toLowerCase")]
    fn lower<'a>(text: &str, out: &'a mut String) -> &'a str {
        if text.is_ascii() {
            out.push_str(text);
            out.make_ascii_lowercase();
        } else {
            out.push_str(&text.to_lowercase());
        }
        out
    }

    /// "ab".repeat(2) => abab
    /// "ab".repeat(2000000000) => error overflow
    #[java("String.repeat")]
    fn repeat(text: &str, times: i32) -> Result<String> {
        let Ok(times) = usize::try_from(times) else {
            throw!(IllegalArgumentException, "text can't be repeated {times} times")
        };
        check_text(text.len().saturating_mul(times)).map(|()| text.repeat(times))
    }
);
