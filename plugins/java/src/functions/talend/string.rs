//! `StringHandling` and `TalendString`.

use rowmill_sdk::Result;

use crate::{
    exception::throw,
    functions::{
        regex::{self, Regex},
        string::{self, length, nearest_byte},
    },
    limits::check_text,
    run::Zone,
    table::{Spelling, functions},
    value::{Char, Val},
};

/// What Talend makes of each character from U+00C0 to U+00FF.
const UNACCENTED: &str = "A A A A A A AE C E E E E I I I I D N O O O O O * 0 U U U U Y _ B \
                          a a a a a a ae c e e e e i i i i d n o o o o o / 0 u u u u y _ y";

/// The routines that came from Informatica give null for an empty string too.
fn filled(text: Option<&str>) -> Option<&str> {
    text.filter(|text| !text.is_empty())
}

/// Appends what brings `text` up to `width`.
fn padding(text: &str, width: i32, pad: &str, out: &mut String) -> Result<()> {
    let lacking = usize::try_from(width - length(text)).unwrap_or(0);
    check_text(lacking)?;
    out.extend(if pad.is_empty() { " " } else { pad }.chars().cycle().take(lacking));
    Ok(())
}

/// Where each occurrence of `part` starts, overlapping ones too.
fn occurrences<'a>(text: &'a str, part: &'a str) -> impl DoubleEndedIterator<Item = usize> + 'a {
    text.char_indices()
        .map(|(start, _)| start)
        .filter(move |&start| !part.is_empty() && text[start..].starts_with(part))
}

functions!(
    /// StringHandling.LEN(null) => -1
    #[java("static StringHandling.LEN")]
    fn len(text: Option<&str>) -> i32 {
        text.map_or(-1, length)
    }

    #[java("static StringHandling.UPCASE")]
    fn upcase(text: Option<&str>) -> Option<Spelling<'_>> {
        text.map(Spelling::Upper)
    }

    #[java("static StringHandling.DOWNCASE")]
    fn downcase(text: Option<&str>) -> Option<Spelling<'_>> {
        text.map(Spelling::Lower)
    }

    #[java("static StringHandling.TRIM")]
    fn trim(text: Option<&str>) -> Option<&str> {
        text.map(string::trim)
    }

    /// "|" + StringHandling.BTRIM(" a ") + "|" => | a|
    #[java("static StringHandling.BTRIM")]
    fn trim_back(text: Option<&str>) -> Option<&str> {
        text.map(|text| text.trim_end_matches(|letter| letter <= ' '))
    }

    #[java("static StringHandling.FTRIM")]
    fn trim_front(text: Option<&str>) -> Option<&str> {
        text.map(|text| text.trim_start_matches(|letter| letter <= ' '))
    }

    #[java("static StringHandling.DQUOTE")]
    fn double_quoted(text: Option<&str>) -> Option<String> {
        text.map(|text| format!("\"{text}\""))
    }

    #[java("static StringHandling.SQUOTE")]
    fn single_quoted(text: Option<&str>) -> Option<String> {
        text.map(|text| format!("'{text}'"))
    }

    /// StringHandling.LEFT("abc", 9) + StringHandling.RIGHT("abc", 2) => abcbc
    #[java("static StringHandling.LEFT")]
    fn left(text: Option<&str>, count: i32) -> Result<Option<&str>> {
        text.map(|text| string::substring(text, 0, count.min(length(text)))).transpose()
    }

    #[java("static StringHandling.RIGHT")]
    fn right(text: Option<&str>, count: i32) -> Result<Option<&str>> {
        let right = |text| string::substring(text, length(text).saturating_sub(count).max(0), length(text));
        text.map(right).transpose()
    }

    #[java("static StringHandling.INDEX")]
    fn index(text: Option<&str>, part: Option<&str>) -> i32 {
        text.zip(part).map_or(-1, |(text, part)| string::index_of(text, part))
    }

    /// StringHandling.COUNT("aaa", "aa") => 2
    #[java("static StringHandling.COUNT")]
    fn count(text: Option<&str>, part: Option<&str>) -> i32 {
        text.zip(part).map_or(0, |(text, part)| occurrences(text, part).count() as i32)
    }

    /// StringHandling.EREPLACE("a1b22", "\\d+", "-") => a-b-
    #[java("static StringHandling.CHANGE", "static StringHandling.EREPLACE")]
    fn change<'a>(
        text: Option<&'a str>,
        regex: Option<&Regex>,
        new: Option<&str>,
        out: &'a mut String,
    ) -> Result<Option<&'a str>> {
        match (text, regex, new) {
            (Some(text), Some(regex), Some(new)) => regex::replace_all(text, regex, new, out).map(Some),
            _ => Ok(text),
        }
    }

    /// Whether its characters are in sorted order.
    #[java("static StringHandling.ALPHA")]
    fn is_sorted(text: Option<&str>) -> bool {
        text.is_some_and(|text| text.encode_utf16().is_sorted())
    }

    #[java("static StringHandling.IS_ALPHA")]
    fn is_letters(text: Option<&str>) -> bool {
        text.is_some_and(|text| text.chars().all(char::is_alphabetic))
    }

    #[java("static StringHandling.SPACE")]
    fn spaces(count: i32) -> Result<String> {
        string::repeat(" ", count.max(0))
    }

    #[java("static StringHandling.STR")]
    fn repeated(letter: Char, count: i32) -> Result<String> {
        string::repeat(letter.to_char().encode_utf8(&mut [0; 4]), count.max(0))
    }

    /// `start` counts from 1, or if it is negative from the end.
    ///
    /// StringHandling.SUBSTR("abcde", 2, 2) + StringHandling.SUBSTR("abcde", -2, null) => bcde
    #[java("static StringHandling.SUBSTR")]
    fn part(text: Option<&str>, start: i32, count: Option<i32>) -> Option<&str> {
        let text = filled(text)?;
        let rest = &text[nearest_byte(text, if start < 0 { length(text) + start } else { start - 1 })..];
        Some(&rest[..nearest_byte(rest, count.unwrap_or(i32::MAX))])
    }

    #[java("static StringHandling.LTRIM")]
    fn strip_left(text: Option<&str>) -> Option<&str> {
        strip_left_of(text, None)
    }

    /// StringHandling.LTRIM("0012", "0") => 12
    #[java("static StringHandling.LTRIM")]
    fn strip_left_of<'a>(text: Option<&'a str>, letters: Option<&str>) -> Option<&'a str> {
        let text = filled(text)?;
        Some(letters.map_or_else(
            || string::strip_start(text),
            |own| text.trim_start_matches(|letter| own.contains(letter)),
        ))
    }

    #[java("static StringHandling.RTRIM")]
    fn strip_right(text: Option<&str>) -> Option<&str> {
        strip_right_of(text, None)
    }

    #[java("static StringHandling.RTRIM")]
    fn strip_right_of<'a>(text: Option<&'a str>, letters: Option<&str>) -> Option<&'a str> {
        let text = filled(text)?;
        Some(letters.map_or_else(
            || string::strip_end(text),
            |own| text.trim_end_matches(|letter| own.contains(letter)),
        ))
    }

    /// StringHandling.LPAD("7", 4, "ab") => aba7
    #[java("static StringHandling.LPAD")]
    fn pad_left_with<'a>(
        text: Option<&str>,
        width: i32,
        pad: Option<&str>,
        out: &'a mut String,
    ) -> Result<Option<&'a str>> {
        let Some(text) = filled(text).filter(|_| width > 0) else { return Ok(None) };
        padding(text, width, pad.unwrap_or_default(), out)?;
        out.push_str(text);
        Ok(Some(out))
    }

    #[java("static StringHandling.LPAD")]
    fn pad_left<'a>(text: Option<&str>, width: i32, out: &'a mut String) -> Result<Option<&'a str>> {
        pad_left_with(text, width, None, out)
    }

    #[java("static StringHandling.RPAD")]
    fn pad_right_with<'a>(
        text: Option<&str>,
        width: i32,
        pad: Option<&str>,
        out: &'a mut String,
    ) -> Result<Option<&'a str>> {
        let Some(text) = filled(text).filter(|_| width > 0) else { return Ok(None) };
        out.push_str(text);
        padding(text, width, pad.unwrap_or_default(), out)?;
        Ok(Some(out))
    }

    #[java("static StringHandling.RPAD")]
    fn pad_right<'a>(text: Option<&str>, width: i32, out: &'a mut String) -> Result<Option<&'a str>> {
        pad_right_with(text, width, None, out)
    }

    /// Where the `nth` occurrence is, counted from 1 at a positive `start`. From a negative one, it
    /// looks backwards.
    ///
    /// StringHandling.INSTR("a-b-c", "-", 1, 2) + "|" + StringHandling.INSTR("a-b-c", "-", 3, 1) => 4|2
    /// StringHandling.INSTR("a-b-c", "-", -1, 2) => 2
    #[java("static StringHandling.INSTR")]
    fn position(
        text: Option<&str>,
        part: Option<&str>,
        start: Option<i32>,
        nth: Option<i32>,
    ) -> Result<Option<i32>> {
        let (start, nth) = (start.unwrap_or(1), nth.unwrap_or(1));
        let fits = |text: &&str| start.unsigned_abs().max(1) < length(text) as u32;
        let (Some(text), Some(part)) = (text.filter(fits), filled(part)) else { return Ok(None) };
        let Some(skipped) = usize::try_from(nth).ok().and_then(|nth| nth.checked_sub(1)) else {
            throw!(IllegalArgumentException, "an occurrence is counted from 1, and this is {nth}");
        };
        let searched = match start {
            ..0 => &text[..nearest_byte(text, length(text) + start + 1)],
            _ => &text[nearest_byte(text, start - 1)..],
        };
        let mut all = occurrences(searched, part);
        let found = if start < 0 { all.nth_back(skipped) } else { all.nth(skipped) };
        Ok(Some(found.map_or(0, |at| length(&searched[..at]) + 1)))
    }

    /// `side` is positive for the left, negative for the right, and 0 for both.
    ///
    /// TalendString.talendTrim("$$a$", '$', 1) => a$
    #[java("static TalendString.talendTrim")]
    fn trim_side(text: Option<&str>, letter: Char, side: i32) -> Option<&str> {
        let text = if side >= 0 { text?.trim_start_matches(letter.to_char()) } else { text? };
        Some(if side <= 0 { text.trim_end_matches(letter.to_char()) } else { text })
    }

    /// TalendString.removeAccents("Crème Æÿ") => Creme AEy
    #[java("static TalendString.removeAccents")]
    fn remove_accents<'a>(text: &'a str, out: &'a mut String) -> &'a str {
        if text.is_ascii() {
            return text;
        }
        for letter in text.chars() {
            match (letter as usize).checked_sub(0xc0).and_then(|place| UNACCENTED.split(' ').nth(place)) {
                Some(plain) => out.push_str(plain),
                None => out.push(letter),
            }
        }
        out
    }

    /// TalendString.replaceSpecialCharForXML("<a&'b'>") => &lt;a&amp;&apos;b&apos;&gt;
    #[java("static TalendString.replaceSpecialCharForXML")]
    fn escape_xml<'a>(text: &str, out: &'a mut String) -> &'a str {
        for letter in text.chars() {
            match letter {
                '&' => out.push_str("&amp;"),
                '<' => out.push_str("&lt;"),
                '>' => out.push_str("&gt;"),
                '\'' => out.push_str("&apos;"),
                '"' => out.push_str("&quot;"),
                _ => out.push(letter),
            }
        }
        out
    }

    /// TalendString.unionString("-", "a", null, 1) => a-null-1
    #[java("static TalendString.unionString")]
    fn union<'a>(separator: &str, zone: &Zone, out: &'a mut String, values: &[Val]) -> Result<&'a str> {
        for (position, value) in values.iter().enumerate() {
            out.push_str(if position > 0 { separator } else { "" });
            value.write(out, zone)?;
        }
        check_text(out.len()).map(|()| out.as_str())
    }

    #[java("static TalendString.checkCDATAForXML")]
    fn escape_unless_cdata<'a>(text: &'a str, out: &'a mut String) -> &'a str {
        if text.starts_with("<![CDATA[") && text.ends_with("]]>") { text } else { escape_xml(text, out) }
    }
);
