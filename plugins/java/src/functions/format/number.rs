//! The conversions of `String.format` that spell numbers.

use std::fmt::Write;

use rowmill_sdk::{Decimal, Result, Rounding};
use rowmill_sdk_text as text;

use super::{Locale, Specifier, ZEROS};
use crate::{
    functions::boxed::in_radix,
    objects::BigInteger,
    spell,
    value::{Val, Variant},
};

impl Specifier {
    /// Appends `value`, if it is a number of the kind that the conversion takes.
    pub(super) fn write_number(&self, value: &Val, locale: &Locale, out: &mut String) -> Result<bool> {
        let whole = value.as_long().filter(|_| value.if_char().is_none());
        match (self.conversion, whole, value.variant()) {
            ('d' | 'x', ..) if let Some(BigInteger(number)) = value.object() => {
                let digits = number.magnitude().to_str_radix(if self.conversion == 'x' { 16 } else { 10 });
                self.signed(*number < 0.into(), true, locale, out, |out| Ok(out.write_str(&digits)?))?;
            }
            ('d', Some(whole), _) => self.signed(whole < 0, true, locale, out, |out| {
                spell::append(out, |bytes| text::write_unscaled(i128::from(whole).abs(), 0, bytes));
                Ok(())
            })?,
            ('o' | 'x', Some(whole), _) => self.unsigned(whole, value, out),
            ('e' | 'f' | 'g', _, Variant::Decimal(number)) => {
                self.signed(number.signum() < 0, true, locale, out, |out| {
                    self.magnitude(&number.abs(), out)
                })?;
            }
            ('e' | 'f' | 'g', _, Variant::Float(_) | Variant::Double(_)) => {
                let number = value.as_double().unwrap_or_default();
                // Java rounds the digits that a double prints as, not its binary value.
                match self.clearly_rounded(number.abs()).or_else(|| Val::double(number.abs()).as_decimal()) {
                    Some(digits) => self.signed(number.is_sign_negative(), true, locale, out, |out| {
                        self.magnitude(&digits, out)
                    })?,
                    None if number.is_nan() => out.push_str("NaN"),
                    None => {
                        self.signed(number < 0.0, false, locale, out, |out| Ok(out.write_str("Infinity")?))?
                    }
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// What `%f` rounds to, if that is too far from a tie for the exact digits to matter.
    fn clearly_rounded(&self, number: f64) -> Option<Decimal> {
        let places = self.precision.filter(|places| self.conversion == 'f' && *places <= 12)? as i32;
        let scaled = number * 10f64.powi(places);
        let (whole, rest) = (scaled as i64, scaled - scaled as i64 as f64);
        (scaled < 1e12 && (rest - 0.5).abs() > 0.01)
            .then(|| Decimal::new((whole + i64::from(rest > 0.5)).into(), places))
    }

    /// Appends what `magnitude` does, with its sign, its groups and its zeros.
    fn signed(
        &self,
        negative: bool,
        has_digits: bool,
        locale: &Locale,
        out: &mut String,
        magnitude: impl FnOnce(&mut String) -> Result<()>,
    ) -> Result<()> {
        let start = out.len();
        out.extend(if negative {
            Some(if self.flags.brackets { '(' } else { '-' })
        } else {
            self.flags.plus
        });
        let digits = out.len();
        magnitude(out)?;
        if locale.point != '.'
            && let Some(point) = out[digits..].find('.')
        {
            out.replace_range(digits + point..=digits + point, locale.point.encode_utf8(&mut [0; 4]));
        }
        if self.flags.groups {
            let whole = out[digits..].bytes().take_while(u8::is_ascii_digit).count();
            (1..whole.div_ceil(3)).for_each(|group| out.insert(digits + whole - 3 * group, locale.thousands));
        }
        out.extend((negative && self.flags.brackets).then_some(')'));
        if self.flags.zeros && has_digits {
            self.pad(start, digits, ZEROS, out);
        }
        Ok(())
    }

    /// Appends the bits of a whole number, at the width of its type.
    fn unsigned(&self, whole: i64, value: &Val, out: &mut String) {
        let bits = match value.variant() {
            Variant::Byte(number) => number.cast_unsigned().into(),
            Variant::Short(number) => number.cast_unsigned().into(),
            Variant::Int(number) => number.cast_unsigned().into(),
            _ => whole.cast_unsigned(),
        };
        let ((radix, prefix), start) =
            (if self.conversion == 'x' { (16, "0x") } else { (8, "0") }, out.len());
        out.push_str(if self.flags.radix_prefix { prefix } else { "" });
        let digits = out.len();
        in_radix(bits, radix, out);
        if self.flags.zeros {
            self.pad(start, digits, ZEROS, out);
        }
    }

    fn magnitude(&self, number: &Decimal, out: &mut String) -> Result<()> {
        let precision = self.precision.unwrap_or(6) as i32;
        if self.conversion == 'f' {
            return fixed(number, precision, out);
        }
        let digits = if self.conversion == 'g' { precision.max(1) } else { precision + 1 };
        let rounded = number.round(digits as u32, Rounding::HalfUp)?;
        let exponent =
            if rounded.signum() == 0 { 0 } else { rounded.precision() as i32 - 1 - rounded.scale() };
        if self.conversion == 'g' && (-4..digits).contains(&exponent) {
            return fixed(&rounded, digits - 1 - exponent, out);
        }
        fixed(&rounded.multiply(&Decimal::new(1, exponent))?, digits - 1, out)?;
        Ok(write!(out, "e{exponent:+03}")?)
    }
}

fn fixed(number: &Decimal, places: i32, out: &mut String) -> Result<()> {
    let rounded = if number.scale() == places {
        number.clone()
    } else {
        number.with_scale(places, Rounding::HalfUp)?
    };
    spell::append(out, |bytes| text::write_decimal(&rounded, bytes));
    Ok(())
}
