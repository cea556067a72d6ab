//! Values as Java's `toString` spells them.

use std::fmt::Write;

use rowmill_sdk::{Decimal, Result};
use rowmill_sdk_text as text;

use crate::{
    objects::{Instance, Override},
    run::Zone,
    value::{Val, Variant},
};

/// Appends what one of the SDK's writers spells, such as `text::write_integer`. `write` may only append.
#[inline]
#[allow(unsafe_code, reason = "checking all of `out` again would make appending quadratic")]
pub fn append(out: &mut String, write: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = std::mem::take(out).into_bytes();
    let start = bytes.len();
    write(&mut bytes);
    let added = &bytes[start..];
    if !crate::functions::units::is_ascii(added) && std::str::from_utf8(added).is_err() {
        let mended = String::from_utf8_lossy(added).into_owned();
        bytes.splice(start.., mended.into_bytes());
    }
    // SAFETY: the bytes up to `start` came from a `String`, and those after it have been checked.
    *out = unsafe { String::from_utf8_unchecked(bytes) };
}

impl Val {
    /// Appends `String.valueOf(self)`.
    #[inline]
    pub fn write(&self, out: &mut String, zone: &Zone) -> Result<()> {
        match self.as_str() {
            Some(text) => push(out, text, self),
            None => self.write_otherwise(out, zone)?,
        }
        Ok(())
    }

    fn write_otherwise(&self, out: &mut String, zone: &Zone) -> Result<()> {
        match self.variant() {
            Variant::String(text) => out.push_str(text),
            Variant::Null => out.push_str("null"),
            Variant::Boolean(value) => out.push_str(if value { "true" } else { "false" }),
            Variant::Char(letter) => out.push(letter.to_char()),
            Variant::Byte(_) | Variant::Short(_) | Variant::Int(_) | Variant::Long(_) => {
                append(out, |bytes| text::write_integer(self.as_long().unwrap_or_default(), bytes));
            }
            Variant::Float(number) => append(out, |bytes| text::write_float(number, bytes)),
            Variant::Double(number) => append(out, |bytes| text::write_double(number, bytes)),
            Variant::Decimal(number) => write_decimal(number, out)?,
            Variant::Day(day) => append(out, |bytes| text::write_date(day, bytes)),
            Variant::Date(time) => {
                let pattern = zone.usual_pattern()?;
                append(out, |bytes| time.write(pattern, bytes));
            }
            Variant::Bytes(bytes) => out.push_str(&String::from_utf8_lossy(&bytes.read())),
            Variant::Object => match Instance::call(self, Override::ToString, None) {
                Some(text) => text?.write(out, zone)?,
                None => self.any_object().map_or(Ok(()), |object| object.write_to(out, zone))?,
            },
        }
        Ok(())
    }

    /// The value as a message shows it.
    pub fn shown(&self) -> String {
        match self.variant() {
            Variant::String(text) => text::quoted(text),
            Variant::Null | Variant::Object => self.ty().to_string(),
            _ => rowmill_sdk::Value::from(self.clone()).to_string(),
        }
    }
}

/// Appends `text`, which is that of `value`. A short one is copied with its whole words, which needs no call.
#[inline(always)]
#[allow(unsafe_code, reason = "the bytes past the text are cut off again before anything sees them")]
fn push(out: &mut String, text: &str, value: &Val) {
    if !value.is_short_text() {
        return out.push_str(text);
    }
    let [first, second] = value.words();
    let padded = (u128::from(second) << 64 | u128::from(first)) >> 8;
    // SAFETY: what stays of the added bytes is `text`. Nothing between can panic with other bytes in place.
    let bytes = unsafe { out.as_mut_vec() };
    let end = bytes.len() + text.len();
    bytes.extend_from_slice(&padded.to_le_bytes());
    bytes.truncate(end);
}

/// `BigDecimal.toString`, which uses an exponent for a negative scale or a tiny value.
fn write_decimal(number: &Decimal, out: &mut String) -> Result<()> {
    let exponent = number.precision() as i32 - 1 - number.scale();
    if number.scale() >= 0 && exponent >= -6 {
        append(out, |bytes| text::write_decimal(number, bytes));
        return Ok(());
    }
    Ok(write!(out, "{}E{exponent:+}", number.multiply(&Decimal::new(1, exponent))?)?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn appending_any_bytes_equals_lossy_decoding() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let mut added = Vec::from("aé€😀".as_bytes());
            added.retain(|_| random.u8(..8) > 0);
            let mut text = String::from("ß");
            super::append(&mut text, |bytes| bytes.extend_from_slice(&added));
            assert_eq!(text, format!("ß{}", String::from_utf8_lossy(&added)));
        }
    }
}
