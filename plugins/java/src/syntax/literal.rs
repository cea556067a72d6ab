//! The values of number, string and character literals.

use rowmill_sdk::Result;

use super::Span;
use crate::value::{Char, Val};

/// A whole number that is too large for an `int` is a `long`, with or without its `L`.
pub fn number(span: &Span, negative: bool) -> Result<Val> {
    let text = span.text().replace('_', "").to_ascii_lowercase();
    let invalid = || span.error(format!("`{}` is not a number that Java can hold", span.excerpt()));
    if !text.starts_with("0x") && text.contains(['.', 'e', 'f', 'd']) {
        let signed = if negative { format!("-{text}") } else { text };
        let value = match signed.strip_suffix('f') {
            Some(digits) => digits.parse().ok().filter(|number: &f32| number.is_finite()).map(Val::float),
            None => {
                let digits = signed.strip_suffix('d').unwrap_or(&signed);
                digits.parse().ok().filter(|number: &f64| number.is_finite()).map(Val::double)
            }
        };
        return value.ok_or_else(invalid);
    }
    let (digits, long) = text.strip_suffix('l').map_or((text.as_str(), false), |digits| (digits, true));
    let (digits, radix) = match digits.as_bytes() {
        [b'0', b'x', ..] => (&digits[2..], 16),
        [b'0', b'b', ..] => (&digits[2..], 2),
        [b'0', _, ..] => (&digits[1..], 8),
        _ => (digits, 10),
    };
    let magnitude = u64::from_str_radix(digits, radix).map_err(|_| invalid())?;
    // Any other radix spells out the bits, the sign among them.
    let unsigned = match u32::try_from(magnitude) {
        _ if radix == 10 => i128::from(magnitude),
        Ok(bits) if !long => (bits as i32).into(),
        _ => (magnitude as i64).into(),
    };
    let value = i64::try_from(if negative { -unsigned } else { unsigned }).map_err(|_| invalid())?;
    Ok(i32::try_from(value).ok().filter(|_| !long).map_or(Val::long(value), Val::int))
}

pub fn quoted(span: &Span) -> Result<Val> {
    let text = span.text();
    let (units, mistake) = rowmill_sdk_java::unescape(text);
    if let Some(backslash) = mistake {
        let start = span.end - text.len();
        let escape = span.part(start + backslash, start + text.ceil_char_boundary(backslash + 2));
        let error = escape.error(format!("`{}` is not an escape in Java", escape.text()));
        return Err(error.help("write `\\\\` for a backslash"));
    }
    match units[..] {
        _ if text.starts_with('"') => {
            let value = String::from_utf16_lossy(&units).into();
            // The library is parsed when it is first needed, which may be while code is running on this thread.
            crate::heap::share_all();
            Ok(value)
        }
        [unit] => Ok(Val::char(Char(unit.into()))),
        _ => Err(span.error("single quotes hold one character").help("put text in double quotes")),
    }
}
