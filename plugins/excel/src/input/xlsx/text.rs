//! The text of shared strings and of cells.

use std::{borrow::Cow, io::BufRead};

use quick_xml::events::Event;
use rowmill_sdk::prelude::*;

use crate::input::{cell::Cell, events::Events};

pub fn shared_strings(part: impl BufRead) -> Result<Vec<Option<Cell>>> {
    let mut events = Events::new(part);
    let mut strings = Vec::new();
    let mut text = String::new();
    let mut is_after_tag = false;
    loop {
        while is_after_tag
            && let ahead = events.bytes().fill_buf()?
            && let Some((text, rest)) = plain_string(ahead)
        {
            strings.push(Cell::of_text(&unescaped(text.trim_ascii())));
            let length = ahead.len() - rest.len();
            events.bytes().consume(length);
        }
        is_after_tag = false;
        match events.next_or_end()? {
            Event::Start(tag) if tag.local_name().as_ref() == "si" => {
                is_after_tag = true;
                text.clear();
                rich_text(&mut events, &mut text)?;
                strings.push(Cell::of_text(&text));
            }
            Event::Eof => return Ok(strings),
            _ => {}
        }
    }
}

/// The shared string that `bytes` start with and the bytes after it, if it is one run with no entity.
fn plain_string(bytes: &[u8]) -> Option<(&str, &[u8])> {
    let rest = bytes.strip_prefix(b"<si><t>")?;
    let (text, rest) = rest.split_at(memchr::memchr3(b'<', b'&', b'\r', rest)?);
    Some((str::from_utf8(text).ok()?, rest.strip_prefix(b"</t></si>")?))
}

/// Appends the runs of the `<si>` or `<is>` that has just begun, without its phonetic hints.
pub fn rich_text(events: &mut Events<impl BufRead>, text: &mut String) -> Result<()> {
    let mut is_hint = false;
    let mut run = String::new();
    loop {
        match events.next()? {
            Event::Start(tag) if tag.local_name().as_ref() == "t" && !is_hint => {
                let keeps_spaces = tag.attributes_raw().contains("preserve");
                run.clear();
                events.append_content(&mut run)?;
                text.push_str(&unescaped(if keeps_spaces { &run } else { run.trim_ascii() }));
            }
            Event::Start(tag) if tag.local_name().as_ref() == "rPh" => is_hint = true,
            Event::End(tag) => match tag.local_name().as_ref() {
                "rPh" => is_hint = false,
                "si" | "is" => return Ok(()),
                _ => {}
            },
            _ => {}
        }
    }
}

/// Excel writes what XML can't hold as UTF-16 units, such as `_x000D_`.
pub fn unescaped(text: &str) -> Cow<'_, str> {
    if !text.contains("_x") {
        return text.into();
    }
    let mut units = Vec::new();
    let mut rest = text;
    while let Some(letter) = rest.chars().next() {
        let escape = rest.get(..7).and_then(|escape| escape.strip_prefix("_x")?.strip_suffix('_'));
        let digits = escape.filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()));
        match digits.and_then(|digits| u16::from_str_radix(digits, 16).ok()) {
            Some(unit) => {
                units.push(unit);
                rest = &rest[7..];
            }
            None => {
                units.extend_from_slice(letter.encode_utf16(&mut [0; 2]));
                rest = &rest[letter.len_utf8()..];
            }
        }
    }
    String::from_utf16_lossy(&units).into()
}

#[cfg(test)]
mod tests {
    use std::io::BufReader;

    use super::*;

    #[test]
    fn plain_strings_are_what_the_xml_parser_gives() -> Result<()> {
        const PIECES: [&str; 8] = ["tea", " ", "é", "&amp;", "\r\n", "_x000D_", "</t><t>", ">"];
        let mut random = fastrand::Rng::with_seed(1);
        let mut part = String::from("<sst>");
        for _ in 0..2000 {
            let text =
                String::from_iter((0..random.usize(..4)).map(|_| PIECES[random.usize(..PIECES.len())]));
            part += &match random.u8(..10) {
                0 => "<si/>".into(),
                1 => format!("\n<si><t xml:space='preserve'>{text}</t></si>"),
                _ => format!("<si><t>{text}</t></si>"),
            };
        }
        // No plain string fits a buffer of one byte.
        let texts = |buffer: usize| -> Result<Vec<_>> {
            let cells = shared_strings(BufReader::with_capacity(buffer, part.as_bytes()))?;
            Ok(cells.iter().map(|cell| cell.as_ref().map(|cell| cell.text().into_owned())).collect())
        };
        assert_eq!(texts(1)?.len(), 2000);
        assert_eq!(texts(500)?, texts(1)?);
        Ok(())
    }
}
