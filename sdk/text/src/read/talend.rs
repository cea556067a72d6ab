//! Numbers and dates as the Java that Talend generates reads them.

use std::borrow::Cow;

use rowmill_sdk::{DateTime, Result, Type, Value, error};

use super::{
    number::{Marks, a},
    quoted,
};
use crate::DatePattern;

/// `text` without what Java's `trim` takes off, which leaves a no-break space.
pub(super) fn trim(text: &str) -> &str {
    text.trim_matches(is_space)
}

pub(super) fn is_space(letter: char) -> bool {
    letter <= ' '
}

/// Talend deletes every thousands separator, wherever it stands, and hands the rest to Java.
pub(super) fn number(text: &str, kind: Type, marks: Marks) -> Result<Value> {
    let mut plain = Cow::from(text);
    if let Some(thousands) = marks.thousands {
        plain = plain.replace(thousands, "").into();
    }
    if marks.point != '.' {
        plain = plain.replace(marks.point, ".").into();
    }
    let value = match kind {
        Type::Float => float(&plain).and_then(|digits| digits.parse().ok()).map(Value::Float),
        Type::Double => float(&plain).and_then(|digits| digits.parse().ok()).map(Value::Double),
        _ if plain.ends_with(['-', '+', ')']) => None,
        _ if !plain.is_ascii() || kind.is_integer() && plain.contains(['.', 'e', 'E']) => None,
        _ => return Marks { point: '.', thousands: None }.parse(&plain, kind),
    };
    value.ok_or_else(|| error!("{} is not {}", quoted(text), a(kind)))
}

/// The part of a Java float that Rust reads. Java allows spaces around it and a suffix, but only two words.
fn float(text: &str) -> Option<&str> {
    let text = trim(text);
    if matches!(text.strip_prefix(['+', '-']).unwrap_or(text), "NaN" | "Infinity") {
        return Some(text);
    }
    let digits = text.strip_suffix(['f', 'F', 'd', 'D']).unwrap_or(text);
    digits.contains(|letter: char| letter.is_ascii_digit()).then_some(digits)
}

/// Whether Talend takes the digits of this pattern by their places, as it does for its two commonest.
pub(super) fn is_read_by_places(pattern: &str) -> bool {
    matches!(pattern, "yyyy-MM-dd" | "yyyy-MM-dd HH:mm:ss")
}

/// What Talend sees of a text under such a pattern, if it has digits in all those places.
pub(super) fn by_places(pattern: &str, text: &str) -> Option<String> {
    let mut given = text.chars();
    let seen = |wanted: char| match given.next()? {
        letter if wanted.is_alphabetic() => letter.is_ascii_digit().then_some(letter),
        _ => Some(wanted),
    };
    pattern.chars().map(seen).collect()
}

impl DatePattern {
    /// The time that `text` starts with, as `TalendDate.parseDate` finds it. That is [`DatePattern::parse_start`],
    /// except for `yyyy-MM-dd` and `yyyy-MM-dd HH:mm:ss`, whose digits are taken by their places.
    #[inline]
    pub fn parse_as_talend(&self, text: &str) -> Result<DateTime> {
        let pattern = self.as_str();
        if !is_read_by_places(pattern) {
            return self.parse_start(text).map(|(time, _)| time);
        }
        if let Some(time) = self.read_by_layout(text.as_bytes()) {
            return Ok(time);
        }
        // Talend passes over a digit in a separator's place too, and so takes `2024013112` for a day in 2025.
        let is_separated = |(wanted, given): (char, char)| wanted.is_alphabetic() || !given.is_ascii_digit();
        match by_places(pattern, text).filter(|_| pattern.chars().zip(text.chars()).all(is_separated)) {
            Some(seen) => self.parse(&seen),
            None => Err(error!("{} is not a date of the pattern {pattern:?}", quoted(text))),
        }
    }
}

/// What Talend prints for a date of zeros, such as `0000-00-00`. Java rolls that back to 30 November of 2 BC.
pub(super) fn zero_date(text: &str) -> Option<DateTime> {
    let digits = text.bytes().filter(u8::is_ascii_digit);
    let is_zero =
        text.contains("0000") && digits.clone().count() >= 8 && digits.clone().all(|digit| digit == b'0');
    Some(rowmill_sdk::Date::new(2, 11, 30)?.midnight()).filter(|_| is_zero)
}
