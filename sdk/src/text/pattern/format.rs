//! A time, written by a pattern.

use super::{DatePattern, Item, Layout, TimeDigits, fields::Parts, zone};
use crate::{DateTime, text::write::append};

impl DatePattern {
    /// Appends `time` as UTF-8.
    #[inline]
    pub fn write(&self, time: DateTime, out: &mut Vec<u8>) {
        match &self.layout {
            Some(layout) => append(out, |window| layout.put(window, TimeDigits::of(time))),
            None => self.write_items(time, out),
        }
    }

    /// `time` as text.
    pub fn format(&self, time: DateTime) -> String {
        let mut text = Vec::new();
        self.write(time, &mut text);
        String::from_utf8_lossy(&text).into_owned()
    }

    pub(in crate::text) fn layout(&self) -> Option<&Layout> {
        self.layout.as_ref()
    }

    pub(super) fn write_items(&self, time: DateTime, out: &mut Vec<u8>) {
        let parts = Parts::of(time);
        for item in &self.items {
            match *item {
                Item::Literal(ref text) => out.extend_from_slice(text.as_bytes()),
                Item::Field { letter: letter @ (b'z' | b'Z' | b'X'), count } => {
                    out.extend_from_slice(zone::spell(&self.zone(), time, letter, count).as_bytes());
                }
                Item::Field { letter, count } => {
                    self.write_field(letter, count, parts.value(letter, self.locale), out);
                }
            }
        }
    }

    fn write_field(&self, letter: u8, count: usize, value: i64, out: &mut Vec<u8>) {
        if let Some(mut names) = self.locale.names(letter, count) {
            let name = names.find(|name| name.0 == value).map_or("", |name| name.1);
            return out.extend_from_slice(name.as_bytes());
        }
        match (letter, count) {
            (b'y' | b'Y', 2) => write_padded(value % 100, 2, out),
            (b'S', _) if self.is_fraction(count) => {
                let end = out.len() + count;
                write_padded(value, 6, out);
                out.resize(end, b'0');
            }
            (b'S', _) => write_padded(value / 1000, count, out),
            _ => write_padded(value, count, out),
        }
    }
}

fn write_padded(number: i64, width: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number);
    out.extend(std::iter::repeat_n(b'0', width.saturating_sub(digits.len())).chain(digits.bytes()));
}
