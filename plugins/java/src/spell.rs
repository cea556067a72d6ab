//! Values as Java's `toString` spells them.

use std::fmt::Write;

use rowmill_sdk::{Decimal, Result};
use rowmill_sdk_text as text;

use crate::{run::Zone, value::Val};

/// Appends what one of the SDK's writers spells, such as `text::write_integer`. `write` may only append.
#[inline]
#[allow(unsafe_code, reason = "checking all of `out` again would make appending quadratic")]
pub fn append(out: &mut String, write: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = std::mem::take(out).into_bytes();
    let start = bytes.len();
    write(&mut bytes);
    let added = &bytes[start..];
    if !added.is_ascii() && std::str::from_utf8(added).is_err() {
        let mended = String::from_utf8_lossy(added).into_owned();
        bytes.splice(start.., mended.into_bytes());
    }
    // SAFETY: the bytes up to `start` came from a `String`, and those after it have been checked.
    *out = unsafe { String::from_utf8_unchecked(bytes) };
}

impl Val {
    /// Appends `String.valueOf(self)`.
    pub fn write(&self, out: &mut String, zone: &Zone) -> Result<()> {
        match self {
            Self::String(text) => out.push_str(text),
            Self::Null => out.push_str("null"),
            Self::Boolean(value) => out.push_str(if *value { "true" } else { "false" }),
            Self::Char(letter) => out.push(letter.to_char()),
            Self::Byte(_) | Self::Short(_) | Self::Int(_) | Self::Long(_) => {
                append(out, |bytes| text::write_integer(self.as_long().unwrap_or_default(), bytes));
            }
            Self::Float(number) => append(out, |bytes| text::write_float(*number, bytes)),
            Self::Double(number) => append(out, |bytes| text::write_double(*number, bytes)),
            Self::Decimal(number) => write_decimal(number, out)?,
            Self::Day(day) => append(out, |bytes| text::write_date(*day, bytes)),
            Self::Date(time) => {
                let pattern = zone.usual_pattern()?;
                append(out, |bytes| time.write(pattern, bytes));
            }
            Self::Bytes(bytes) => out.push_str(&String::from_utf8_lossy(&bytes.read())),
            Self::Object(object) => object.write_to(out, zone)?,
        }
        Ok(())
    }

    /// The value as a message shows it.
    pub fn shown(&self) -> String {
        match self {
            Self::String(text) => text::quoted(text),
            Self::Null | Self::Object(_) => self.ty().to_string(),
            _ => rowmill_sdk::Value::from(self.clone()).to_string(),
        }
    }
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
