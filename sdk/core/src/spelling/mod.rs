//! How each type is spelled when nothing says otherwise.
//!
//! It is in the core for the sake of `Display`. Packs get these functions from the text kit.

pub mod digits;
#[cfg(test)]
mod tests;

use std::fmt;

use digits::{TimeDigits, append, short_digits};

use crate::{Date, DateTime, Decimal, Instant, Type, Value};

/// Appends a whole number.
#[inline]
pub fn write_integer(number: i64, out: &mut Vec<u8>) {
    append(out, |window| digits::integer(window, number, short_digits(number)));
}

/// Appends `unscaled` × 10<sup>−scale</sup>, which is how a `decimal(p,s)` column holds its values.
#[inline]
pub fn write_unscaled(unscaled: i128, scale: u8, out: &mut Vec<u8>) {
    match (i64::try_from(unscaled), scale) {
        (_, 39..) => write_decimal(&Decimal::new(unscaled, scale.into()), out),
        (Ok(narrow), ..=digits::FEW_PLACES) => {
            append(out, |window| digits::decimal(window, narrow, short_digits(narrow), scale, b'.'))
        }
        _ => {
            let mut text = [[0; 8]; 10];
            text[..5]
                .copy_from_slice(&digits::eights(unscaled).map(|eight| digits::ascii(digits::spread(eight))));
            append(out, |window| digits::wide_decimal(window, unscaled < 0, &text, scale, b'.'));
        }
    }
}

/// Appends a decimal in plain digits, with all its scale.
pub fn write_decimal(number: &Decimal, out: &mut Vec<u8>) {
    match number.parts() {
        Some((unscaled, scale)) if (0..=Type::MAX_PRECISION.into()).contains(&scale) => {
            write_unscaled(unscaled, scale as u8, out);
        }
        _ => out.extend_from_slice(number.to_string().as_bytes()),
    }
}

/// Appends a `float` as Java prints it.
pub fn write_float(number: f32, out: &mut Vec<u8>) {
    append(out, |window| digits::float(window, number, zmij::Buffer::new().format(number)));
}

/// Appends a `double` as Java prints it.
pub fn write_double(number: f64, out: &mut Vec<u8>) {
    append(out, |window| digits::float(window, number, zmij::Buffer::new().format(number)));
}

/// Appends a day as `yyyy-MM-dd`.
#[inline]
pub fn write_date(day: Date, out: &mut Vec<u8>) {
    append(out, |window| digits::date(window, TimeDigits::of(day.midnight())));
}

/// Appends a time as `yyyy-MM-dd HH:mm:ss`, with three or six more digits if it has a fraction.
#[inline]
pub fn write_date_time(time: DateTime, out: &mut Vec<u8>) {
    append(out, |window| digits::date_time(window, TimeDigits::of(time)));
}

/// Appends a moment as [`write_date_time`] does a time, on clocks that are `offset` seconds ahead of UTC,
/// and then that offset as `+02:00`. It is written in UTC if those clocks have no such spelling.
pub fn write_instant(moment: Instant, offset: i32, out: &mut Vec<u8>) {
    let has_spelling = offset % 60 == 0 && DateTime::from_micros(moment.clock_at(offset).0).is_some();
    let offset = if has_spelling { offset } else { 0 };
    write_date_time(moment.clock_at(offset), out);
    let sign = if offset < 0 { b'-' } else { b'+' };
    let [hours, minutes] = [offset.abs() / 3600, offset.abs() / 60 % 60].map(|part| part as u8);
    out.extend([sign, b'0' + hours / 10, b'0' + hours % 10, b':', b'0' + minutes / 10, b'0' + minutes % 10]);
}

/// Appends any value as UTF-8. Null is nothing, `bytes` are taken for UTF-8 text, and a moment is in UTC.
pub fn write_value(value: &Value, out: &mut Vec<u8>) {
    let mut text = |text: &str| out.extend_from_slice(text.as_bytes());
    match value {
        Value::Null => {}
        Value::String(string) => text(string),
        Value::Boolean(truth) => text(if *truth { "true" } else { "false" }),
        Value::Char(letter) => text(letter.encode_utf8(&mut [0; 4])),
        Value::Bytes(bytes) => text(&String::from_utf8_lossy(bytes)),
        Value::Handle(_) => text("(an object)"),
        Value::Byte(number) => write_integer((*number).into(), out),
        Value::Short(number) => write_integer((*number).into(), out),
        Value::Int(number) => write_integer((*number).into(), out),
        Value::Long(number) => write_integer(*number, out),
        Value::Float(number) => write_float(*number, out),
        Value::Double(number) => write_double(*number, out),
        Value::Decimal(number) => write_decimal(number, out),
        Value::Date(day) => write_date(*day, out),
        Value::DateTime(time) => write_date_time(*time, out),
        Value::Instant(moment) => write_instant(*moment, 0, out),
    }
}

impl fmt::Display for Value {
    /// What [`write_value`] gives.
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if let Self::String(text) = self {
            return formatter.pad(text);
        }
        let mut text = Vec::new();
        write_value(self, &mut text);
        formatter.pad(&String::from_utf8_lossy(&text))
    }
}
