//! `StringBuilder` and `StringBuffer`.

use std::ops::Range;

use rowmill_sdk::Result;

use super::Contents;
use crate::{
    exception::throw,
    functions::string,
    landmarks::Landmarks,
    limits::check_text,
    run::Zone,
    table::{MadeText, Mut, functions},
    types::Ty,
    value::{Char, Class, Kind, Val},
};

pub struct Builder(Contents<Text>);

#[derive(Default)]
struct Text {
    text: String,
    /// The first half of a pair that was appended last. It stands in `text` as `?` until the second comes.
    half: Option<u16>,
    landmarks: Landmarks,
}

impl Class for Builder {
    const TYPE: Ty = Ty::Class("StringBuilder", &[]);
    const MUTABLE: bool = true;

    #[inline]
    fn is_leaf(&self) -> bool {
        true
    }

    fn write(&self, out: &mut String, _zone: &Zone) -> Result<()> {
        out.push_str(&self.0.read().text);
        Ok(())
    }
}

impl Builder {
    pub fn push(&self, text: &str) -> Result<()> {
        let mut own = self.0.write();
        check_text(own.text.len() + text.len())?;
        own.half = None;
        own.text.push_str(text);
        Ok(())
    }

    #[inline(always)]
    pub fn append(&self, value: &Val, zone: &Zone) -> Result<()> {
        if value.is(Kind::Object) {
            // It may be, or hold, this very builder.
            return self.push(&spelled(value, zone)?);
        }
        self.0.write().append(value, zone)
    }
}

impl Text {
    /// Most builders never outgrow this many bytes.
    const ROOM: usize = 64;

    fn new(start: &str) -> Self {
        let mut text = String::with_capacity(start.len() + Self::ROOM);
        text.push_str(start);
        Self { text, ..Self::default() }
    }

    #[inline(always)]
    fn append(&mut self, value: &Val, zone: &Zone) -> Result<()> {
        let half = self.half.take();
        match value.if_char() {
            Some(Char(unit @ 0xD800..0xE000)) => self.append_half(half, unit as u16),
            Some(letter) => self.text.push(letter.to_char()),
            None => value.write(&mut self.text, zone)?,
        }
        check_text(self.text.len())
    }

    #[cold]
    fn append_half(&mut self, before: Option<u16>, unit: u16) {
        match before.and_then(|first| char::decode_utf16([first, unit]).next()?.ok()) {
            Some(letter) => {
                self.text.pop();
                self.landmarks.forget_after(self.text.len());
                self.text.push(letter);
            }
            None => {
                self.half = Some(unit);
                self.text.push('?');
            }
        }
    }

    fn length(&mut self) -> i32 {
        self.landmarks.index(&self.text, self.text.len())
    }

    /// The bytes of a range of UTF-16 units, whose end may be past the text's.
    fn bytes(&mut self, start: i32, end: i32) -> Result<Range<usize>> {
        let length = self.length();
        if start < 0 || start > end.min(length) {
            throw!(
                StringIndexOutOfBoundsException,
                "a text of length {length} has no part from {start} to {end}"
            );
        }
        let mut byte = |index: i32| {
            let (rest, skipped) = self.landmarks.near(&self.text, index);
            self.text.len() - rest.len() + string::nearest_byte(rest, index - skipped)
        };
        Ok(byte(start)..byte(end.min(length)))
    }
}

fn spelled(value: &Val, zone: &Zone) -> Result<String> {
    let mut text = String::new();
    value.write(&mut text, zone).map(|()| text)
}

functions!(
    #[java("new StringBuilder", "new StringBuffer")]
    fn empty() -> Builder {
        of("")
    }

    #[java("new StringBuilder", "new StringBuffer")]
    fn with_capacity(_capacity: i32) -> Builder {
        empty()
    }

    #[java("new StringBuilder", "new StringBuffer")]
    fn of(text: &str) -> Builder {
        Builder(Contents::new(Text::new(text)))
    }

    /// new StringBuilder("a").append(1).append('b').append((String) null) => a1bnull
    /// new StringBuilder().append("😀".charAt(0)).append("😀".charAt(1)) => 😀
    #[java("StringBuilder.append -> T")]
    fn append(builder: Mut<Builder>, value: &Val, zone: &Zone) -> Result<Val> {
        builder.0.append(value, zone).map(|()| builder.1.clone())
    }

    /// new StringBuilder("héllo").replace(1, 3, "-") => h-lo
    #[java("StringBuilder.replace -> T")]
    fn replace(builder: Mut<Builder>, start: i32, end: i32, text: &str) -> Result<Val> {
        let mut own = builder.0.0.write();
        check_text(own.text.len() + text.len())?;
        let bytes = own.bytes(start, end)?;
        own.half = None;
        // A change that keeps both lengths, as `setCharAt` mostly does, moves no landmark.
        if !(text.len() == bytes.len() && text.is_ascii() && own.text[bytes.clone()].is_ascii()) {
            own.landmarks.forget_after(bytes.start);
        }
        match (bytes.is_empty(), bytes.end == own.text.len() && text.is_empty()) {
            (true, _) => own.text.insert_str(bytes.start, text),
            (_, true) => own.text.truncate(bytes.start),
            _ => own.text.replace_range(bytes, text),
        }
        Ok(builder.1.clone())
    }

    /// new StringBuilder("12").insert(0, 0) => 012
    #[java("StringBuilder.insert -> T")]
    fn insert(builder: Mut<Builder>, index: i32, value: &Val, zone: &Zone, out: &mut String) -> Result<Val> {
        value.write(out, zone).and_then(|()| replace(builder, index, index, out))
    }

    #[java("StringBuilder.delete -> T")]
    fn delete(builder: Mut<Builder>, start: i32, end: i32) -> Result<Val> {
        replace(builder, start, end, "")
    }

    /// new StringBuilder("a,").deleteCharAt(1) => a
    /// new StringBuilder("a").deleteCharAt(1) => error has no index 1
    #[java("StringBuilder.deleteCharAt -> T")]
    fn delete_char(builder: Mut<Builder>, index: i32) -> Result<Val> {
        char_at(builder.0, index).and_then(|_| delete(builder, index, index + 1))
    }

    #[java("StringBuilder.setCharAt")]
    fn set_char(builder: Mut<Builder>, index: i32, letter: Char) -> Result<()> {
        char_at(builder.0, index)?;
        replace(builder, index, index + 1, letter.to_char().encode_utf8(&mut [0; 4])).map(drop)
    }

    #[java("StringBuilder.setLength")]
    pub fn set_length(builder: Mut<Builder>, wanted: i32) -> Result<()> {
        let own = length(builder.0);
        let padding = wanted.saturating_sub(own).max(0) as usize;
        check_text(padding)?;
        replace(builder, wanted.min(own), own, &"\0".repeat(padding)).map(drop)
    }

    /// new StringBuilder("ab😀").reverse() => 😀ba
    #[java("StringBuilder.reverse -> T")]
    fn reverse(builder: Mut<Builder>) -> Val {
        let mut own = builder.0.0.write();
        let mut reversed = Text::new("");
        reversed.text.extend(own.text.chars().rev());
        *own = reversed;
        builder.1.clone()
    }

    #[java("StringBuilder.length")]
    fn length(builder: &Builder) -> i32 {
        builder.0.write().length()
    }

    #[java("StringBuilder.toString")]
    fn spelling(builder: &Builder) -> MadeText {
        MadeText(builder.0.read().text.as_str().into())
    }

    #[java("StringBuilder.isEmpty")]
    fn is_empty(builder: &Builder) -> bool {
        builder.0.read().text.is_empty()
    }

    #[java("StringBuilder.charAt")]
    fn char_at(builder: &Builder, index: i32) -> Result<Char> {
        let Text { text, landmarks, .. } = &mut *builder.0.write();
        string::char_near(text, landmarks.near(text, index), index)
    }

    #[java("StringBuilder.indexOf")]
    fn index_of(builder: &Builder, part: &str) -> i32 {
        let own = builder.0.read();
        own.text.find(part).map_or(-1, |start| string::length(&own.text[..start]))
    }

    #[java("StringBuilder.lastIndexOf")]
    fn last_index_of(builder: &Builder, part: &str) -> i32 {
        let own = builder.0.read();
        own.text.rfind(part).map_or(-1, |start| string::length(&own.text[..start]))
    }

    /// new StringBuilder("abc").substring(1, 2) => b
    #[java("StringBuilder.substring")]
    fn substring(builder: &Builder, start: i32, end: i32) -> Result<String> {
        let Text { text, landmarks, .. } = &mut *builder.0.write();
        string::substring_near(text, landmarks.near(text, start), start, end).map(String::from)
    }

    #[java("StringBuilder.substring")]
    fn substring_from(builder: &Builder, start: i32) -> Result<String> {
        substring(builder, start, length(builder))
    }

    #[java("operator widen")]
    fn text(builder: Option<&Builder>) -> Option<String> {
        builder.map(|builder| builder.0.read().text.clone())
    }
);
