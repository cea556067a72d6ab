//! The methods of `String`. An index or a length counts UTF-16 units, as in Java.

use rowmill_sdk::Result;

use super::{
    character::{is_white, lower_unit, upper_unit},
    units::{self, is_ascii},
};
use crate::{
    exception::throw,
    limits::check_text,
    objects::Collection,
    table::{Indexed, Spelling, functions},
    value::{Char, Val},
};

/// The byte at which a UTF-16 index falls. One inside a pair falls after it.
#[inline]
pub fn byte_at(text: &str, index: i32) -> Option<usize> {
    let index = usize::try_from(index).ok()?;
    if is_ascii(text.as_bytes().get(..index)?) { Some(index) } else { units::byte_at(text, index) }
}

/// As [`byte_at`], with an index that is too low or too high taken for the nearest end.
#[inline]
pub fn nearest_byte(text: &str, index: i32) -> usize {
    byte_at(text, index.max(0)).unwrap_or(text.len())
}

/// As `str::find`, which takes longer to get ready than a short text takes to search.
#[inline]
pub fn find(text: &str, part: &str) -> Option<usize> {
    match part.as_bytes() {
        bytes @ [first, ..] if (16..=64).contains(&text.len()) => {
            memchr::memchr_iter(*first, text.as_bytes())
                .find(|&at| bytes.len() == 1 || text.as_bytes()[at..].iter().take(bytes.len()).eq(bytes))
        }
        bytes @ [first, ..] if text.len() < 16 => text
            .as_bytes()
            .windows(bytes.len())
            .position(|own| own[0] == *first && (own.len() == 1 || own == bytes)),
        _ => text.find(part),
    }
}

/// The difference at the first unit that differs, or else in length.
fn difference(text: &str, other: &str, fold: impl Fn(u32) -> u32) -> i32 {
    let shared =
        text.bytes().zip(other.bytes()).take_while(|(own, other)| own == other && own.is_ascii()).count();
    let (text, other) = (&text[shared..], &other[shared..]);
    let pairs = text.encode_utf16().zip(other.encode_utf16());
    let mut differences = pairs.map(|(left, right)| fold(left.into()) as i32 - fold(right.into()) as i32);
    differences.find(|difference| *difference != 0).unwrap_or_else(|| length(text) - length(other))
}

#[inline]
pub fn length(text: &str) -> i32 {
    (if is_ascii(text.as_bytes()) { text.len() } else { units::count(text.as_bytes()) }) as i32
}

#[inline(always)]
pub fn substring(text: &str, begin: i32, end: i32) -> Result<&str> {
    if let Some(start) = text.get(..end as usize).filter(|start| is_ascii(start.as_bytes()))
        && let Some(part) = start.get(begin as usize..)
    {
        return Ok(part);
    }
    substring_otherwise(text, begin, end)
}

fn substring_otherwise(text: &str, begin: i32, end: i32) -> Result<&str> {
    match byte_at(text, begin).zip(byte_at(text, end)) {
        Some((from, to)) if begin <= end => Ok(&text[from..to]),
        _ => throw!(
            StringIndexOutOfBoundsException,
            "{} has no part from {begin} to {end}",
            Val::from(text).shown()
        ),
    }
}

#[inline]
pub fn char_at(text: &str, index: i32) -> Result<Char> {
    let unit = usize::try_from(index).ok().and_then(|index| match text.as_bytes().get(..=index) {
        Some(start) if is_ascii(start) => Some(start[index].into()),
        _ => text.encode_utf16().nth(index),
    });
    match unit {
        Some(unit) => Ok(Char(unit.into())),
        None => {
            throw!(StringIndexOutOfBoundsException, "{} has no index {index}", Val::from(text).shown())
        }
    }
}

#[inline]
pub fn index_from(text: &str, part: &str, from: i32) -> i32 {
    let from = nearest_byte(text, from);
    find(&text[from..], part).map_or(-1, |start| length(&text[..from + start]))
}

/// As [`substring`], given the `rest` of `text` from near `begin`. An error tells of the whole text.
#[inline]
pub fn substring_near<'a>(
    text: &'a str,
    (rest, skipped): (&'a str, i32),
    begin: i32,
    end: i32,
) -> Result<&'a str> {
    substring(rest, begin - skipped, end.saturating_sub(skipped)).or_else(|_| substring(text, begin, end))
}

/// As [`char_at`], likewise.
#[inline]
pub fn char_near(text: &str, (rest, skipped): (&str, i32), index: i32) -> Result<Char> {
    char_at(rest, index - skipped).or_else(|_| char_at(text, index))
}

functions!(
    /// "é😀".length() => 3
    #[java("String.length")]
    fn indexed_length(text: Indexed) -> i32 {
        let (rest, skipped) = text.near(i32::MAX);
        skipped + length(rest)
    }

    #[java("String.isEmpty")]
    fn is_empty(text: &str) -> bool {
        text.is_empty()
    }

    #[java("String.isBlank")]
    fn is_blank(text: &str) -> bool {
        strip(text).is_empty()
    }

    #[java("String.equals", "String.contentEquals")]
    fn equals(text: &str, other: Option<&str>) -> bool {
        Some(text) == other
    }

    /// "École".equalsIgnoreCase("éCOLE") => true
    #[java("String.equalsIgnoreCase")]
    fn equals_ignoring_case(text: &str, other: Option<&str>) -> bool {
        other.is_some_and(|other| match text.is_ascii() && other.is_ascii() {
            true => text.eq_ignore_ascii_case(other),
            false => compare_ignoring_case(text, other) == 0,
        })
    }

    /// "a".compareTo("C") => 30
    #[java("String.compareTo")]
    pub fn compare(text: &str, other: &str) -> i32 {
        difference(text, other, |unit| unit)
    }

    #[java("String.compareToIgnoreCase")]
    pub fn compare_ignoring_case(text: &str, other: &str) -> i32 {
        difference(text, other, |unit| lower_unit(upper_unit(unit)))
    }

    /// "héllo".substring(1, 3) => él
    /// "abc".substring(2, 9) => error "abc"
    #[java("String.substring", "String.subSequence")]
    fn indexed_substring<'a>(text: Indexed<'a>, begin: i32, end: i32) -> Result<&'a str> {
        substring_near(text.text, text.near(begin), begin, end)
    }

    #[java("String.substring")]
    fn substring_from<'a>(text: Indexed<'a>, begin: i32) -> Result<&'a str> {
        let (rest, skipped) = text.near(begin);
        match byte_at(rest, begin - skipped) {
            Some(start) => Ok(&rest[start..]),
            None => substring(text.text, begin, length(text.text)),
        }
    }

    /// "abc".charAt(1) => b
    #[java("String.charAt")]
    fn indexed_char_at(text: Indexed, index: i32) -> Result<Char> {
        char_near(text.text, text.near(index), index)
    }

    #[java("String.codePointAt")]
    fn code_point_at(text: Indexed, index: i32) -> Result<i32> {
        let unit = indexed_char_at(text, index)?.0;
        let (rest, skipped) = text.near(index);
        let pair = rest[nearest_byte(rest, index - skipped)..]
            .chars()
            .next()
            .filter(|_| (0xd800..0xdc00).contains(&unit));
        Ok(pair.map_or(unit, u32::from) as i32)
    }

    #[java("String.toCharArray")]
    fn to_chars(text: &str) -> Vec<Char> {
        let mut letters = Vec::new();
        units::decode(text, &mut letters, |unit| Char(unit.into()));
        letters
    }

    /// "héllo".indexOf("l") => 2
    #[java("String.indexOf")]
    pub fn index_of(text: &str, part: &str) -> i32 {
        find(text, part).map_or(-1, |start| length(&text[..start]))
    }

    #[java("String.indexOf")]
    fn indexed_index_from(text: Indexed, part: &str, from: i32) -> i32 {
        let (rest, skipped) = text.near(from);
        let found = index_from(rest, part, from - skipped);
        if found < 0 { found } else { skipped + found }
    }

    #[java("String.indexOf")]
    fn index_of_char(text: Indexed, letter: i32) -> i32 {
        index_of_char_from(text, letter, 0)
    }

    #[java("String.indexOf")]
    fn index_of_char_from(text: Indexed, letter: i32, from: i32) -> i32 {
        char::from_u32(letter as u32)
            .map_or(-1, |letter| indexed_index_from(text, letter.encode_utf8(&mut [0; 4]), from))
    }

    #[java("String.lastIndexOf")]
    fn last_index_of(text: &str, part: &str) -> i32 {
        text.rfind(part).map_or(-1, |start| length(&text[..start]))
    }

    #[java("String.lastIndexOf")]
    pub fn last_index_from(text: &str, part: &str, from: i32) -> i32 {
        let end = text.floor_char_boundary(nearest_byte(text, from) + part.len());
        match last_index_of(&text[..end], part) {
            _ if from < 0 => -1,
            // `from` was in the middle of a pair.
            found if found > from => last_index_from(text, part, from - 1),
            found => found,
        }
    }

    #[java("String.lastIndexOf")]
    fn last_index_of_char(text: &str, letter: i32) -> i32 {
        last_index_of_char_from(text, letter, i32::MAX)
    }

    #[java("String.lastIndexOf")]
    fn last_index_of_char_from(text: &str, letter: i32, from: i32) -> i32 {
        char::from_u32(letter as u32)
            .map_or(-1, |letter| last_index_from(text, letter.encode_utf8(&mut [0; 4]), from))
    }

    #[java("String.contains")]
    fn contains(text: &str, part: &str) -> bool {
        find(text, part).is_some()
    }

    #[java("String.startsWith")]
    fn starts_with(text: &str, start: &str) -> bool {
        text.starts_with(start)
    }

    #[java("String.startsWith")]
    fn starts_with_at(text: Indexed, start: &str, at: i32) -> bool {
        let (rest, skipped) = text.near(at);
        byte_at(rest, at - skipped).is_some_and(|at| rest[at..].starts_with(start))
    }

    #[java("String.endsWith")]
    fn ends_with(text: &str, end: &str) -> bool {
        text.ends_with(end)
    }

    /// " a ".trim() + "|" => a|
    #[java("String.trim")]
    pub fn trim(text: &str) -> &str {
        text.trim_matches(|letter| letter <= ' ')
    }

    #[java("String.strip")]
    fn strip(text: &str) -> &str {
        strip_end(strip_start(text))
    }

    #[java("String.stripLeading")]
    pub fn strip_start(text: &str) -> &str {
        text.trim_start_matches(is_white)
    }

    #[java("String.stripTrailing")]
    pub fn strip_end(text: &str) -> &str {
        text.trim_end_matches(is_white)
    }

    /// "straße".toUpperCase() => STRASSE
    #[java("String.toUpperCase")]
    fn upper(text: &str) -> Spelling<'_> {
        Spelling::Upper(text)
    }

    #[java("String.toLowerCase")]
    fn lower(text: &str) -> Spelling<'_> {
        Spelling::Lower(text)
    }

    #[java("String.concat")]
    fn concat<'a>(text: &str, more: &str, out: &'a mut String) -> Result<&'a str> {
        check_text(text.len() + more.len())?;
        out.extend([text, more]);
        Ok(out)
    }

    /// "a.b.c".replace(".", "") => abc
    #[java("String.replace")]
    pub fn replace<'a>(text: &'a str, old: &str, new: &str, out: &'a mut String) -> Result<&'a str> {
        if !contains(text, old) {
            return Ok(text);
        }
        for (position, piece) in text.split(old).enumerate() {
            out.extend([if position > 0 { new } else { "" }, piece]);
            check_text(out.len())?;
        }
        Ok(out)
    }

    #[java("String.replace")]
    fn replace_char<'a>(text: &str, old: Char, new: Char, out: &'a mut String) -> &'a str {
        match [old, new].map(|letter| u8::try_from(letter.0).ok().filter(u8::is_ascii)) {
            [Some(old), Some(new)] => crate::spell::append(out, |bytes| {
                bytes.extend(text.bytes().map(|byte| if byte == old { new } else { byte }));
            }),
            _ => out.extend(
                text.chars().map(|letter| if letter as u32 == old.0 { new.to_char() } else { letter }),
            ),
        }
        out
    }

    /// "ab".repeat(2) => abab
    /// "ab".repeat(2000000000) => error overflow
    #[java("String.repeat")]
    pub fn repeat(text: &str, times: i32) -> Result<String> {
        let Ok(times) = usize::try_from(times) else {
            throw!(IllegalArgumentException, "text can't be repeated {times} times")
        };
        check_text(text.len().saturating_mul(times)).map(|()| text.repeat(times))
    }

    #[java("new String", "String.intern")]
    fn same(text: &str) -> &str {
        text
    }

    #[java("new String")]
    fn empty() -> &'static str {
        ""
    }

    /// "aXb".regionMatches(true, 1, "x", 0, 1) => true
    #[java("String.regionMatches")]
    fn part_matches_as_told(
        text: Indexed,
        any_case: bool,
        start: i32,
        other: Indexed,
        from: i32,
        count: i32,
    ) -> bool {
        let part = |text, start: i32| indexed_substring(text, start, start.saturating_add(count.max(0))).ok();
        let parts = part(text, start).zip(part(other, from));
        parts.is_some_and(|(own, other)| own == other || (any_case && equals_ignoring_case(own, Some(other))))
    }

    #[java("String.regionMatches")]
    fn part_matches(text: Indexed, start: i32, other: Indexed, from: i32, count: i32) -> bool {
        part_matches_as_told(text, false, start, other, from, count)
    }

    /// "aé".chars() => [97, 233]
    #[java("String.chars -> List<Integer>")]
    fn unit_numbers(text: &str) -> Collection {
        Collection::list(text.encode_utf16().map(|unit| Val::int(unit.into())).collect())
    }

    /// The parts between any of the `marks`, or with null between white space, less the empty ones.
    #[java("static StringUtils.split")]
    fn split_at_any<'a>(text: Option<&'a str>, marks: Option<&str>) -> Option<Vec<&'a str>> {
        let is_mark = |letter| marks.map_or_else(|| is_white(letter), |marks| marks.contains(letter));
        Some(text?.split(is_mark).filter(|part| !part.is_empty()).collect())
    }

    /// StringUtils.split(",a,,b", ',') => [a, b]
    #[java("static StringUtils.split")]
    fn split_at_char(text: Option<&str>, mark: Char) -> Option<Vec<&str>> {
        split_at_any(text, Some(mark.to_char().encode_utf8(&mut [0; 4])))
    }

    /// StringUtils.getLevenshteinDistance("kitten", "sitting") => 3
    #[java("static StringUtils.getLevenshteinDistance")]
    fn edit_distance(text: &str, other: &str) -> i32 {
        let units = |text: &str| text.encode_utf16().collect::<Vec<_>>();
        strsim::generic_levenshtein::<Vec<u16>, Vec<u16>, _, _>(&units(text), &units(other)) as i32
    }

    /// StringUtils.swapCase("aÉ1") => Aé1
    #[java("static StringUtils.swapCase")]
    fn swap_case(text: Option<&str>) -> Option<String> {
        let swapped = |letter: char| {
            if letter.is_uppercase() { lower_unit(letter.into()) } else { upper_unit(letter.into()) }
        };
        Some(text?.chars().map(|letter| Char(swapped(letter)).to_char()).collect())
    }
);
