//! A time, written by a pattern.

use jiff::tz::TimeZone;
use rowmill_sdk::{
    DateTime, Instant,
    spelling::digits::{TimeDigits, append},
};

use super::{DatePattern, Item, Layout, fields::Parts, zone};

impl DatePattern {
    /// Appends `time` as UTF-8.
    #[inline]
    pub fn write(&self, time: DateTime, out: &mut Vec<u8>) {
        match &self.layout {
            Some(layout) => append(out, |window| layout.put(window, TimeDigits::of(time))),
            None => self.write_items(time, None, out),
        }
    }

    /// Appends `moment` as UTF-8, on the clocks of the pattern's zone.
    pub fn write_instant(&self, moment: Instant, out: &mut Vec<u8>) {
        let offset = moment.offset(&self.zone());
        if !self.has_zone() {
            return self.write(moment.clock_at(offset), out);
        }
        // The offset that is shown has no seconds, and the text must still spell this very moment.
        let time = moment.clock_at(offset - offset % 60);
        match DateTime::from_micros(time.0) {
            Some(time) => self.write_items(time, Some(moment), out),
            None => self.clone().in_zone(TimeZone::UTC).write(moment.clock_at(0), out),
        }
    }

    /// `time` as text.
    pub fn format(&self, time: DateTime) -> String {
        let mut text = Vec::new();
        self.write(time, &mut text);
        String::from_utf8_lossy(&text).into_owned()
    }

    #[doc(hidden)]
    pub fn layout(&self) -> Option<&Layout> {
        self.layout.as_ref()
    }

    /// `moment` says which one `time` is, in an hour that comes twice.
    pub(super) fn write_items(&self, time: DateTime, moment: Option<Instant>, out: &mut Vec<u8>) {
        let parts = Parts::of(time);
        for item in &self.items {
            match *item {
                Item::Literal(ref text) => out.extend_from_slice(text.as_bytes()),
                Item::Field { letter: letter @ (b'z' | b'Z' | b'X'), count } => {
                    let zone = self.zone();
                    let moment = moment.unwrap_or_else(|| time.occurs_in(&zone).latest());
                    // With hours alone, a column's text would spell another moment in a zone such as India's.
                    let needs_minutes = !self.as_java && count == 1 && moment.offset(&zone) % 3600 != 0;
                    let count = if needs_minutes { 2 } else { count };
                    out.extend_from_slice(zone::spell(&zone, moment, letter, count).as_bytes());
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
