//! An exact decimal number with a scale of its own, as Java's `BigDecimal` is.

mod arithmetic;

use std::{cmp::Ordering, fmt, str::FromStr};

pub use arithmetic::Rounding;
use bigdecimal::{BigDecimal, ToPrimitive, num_bigint::BigInt};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Error, Result, error};

/// A decimal of any size. It compares by value, so `1.0 == 1.00`.
#[derive(Clone, Debug)]
pub struct Decimal(Repr);

/// Nearly every value fits 128 bits, and then needs no allocation.
#[derive(Clone, Debug)]
enum Repr {
    Small { unscaled: i128, scale: i32 },
    Big(Box<BigDecimal>),
}

impl Decimal {
    /// The most digits that a value may spell out to. Without a limit, `1e999999999` fills memory.
    pub const MAX_DIGITS: u64 = 10_000;

    /// `unscaled` × 10<sup>−scale</sup>.
    #[inline]
    pub fn new(unscaled: i128, scale: i32) -> Self {
        Self(Repr::Small { unscaled, scale })
    }

    /// The same value, unless it has more than [`Decimal::MAX_DIGITS`].
    pub fn from_big(value: BigDecimal) -> Result<Self> {
        let (unscaled, scale) = value.as_bigint_and_scale();
        if value.digits().max(scale.unsigned_abs()) > Self::MAX_DIGITS {
            return Err(error!("overflow: a decimal may have {} digits at most", Self::MAX_DIGITS));
        }
        Ok(match unscaled.to_i128() {
            Some(unscaled) => Self::new(unscaled, scale as i32),
            None => Self(Repr::Big(Box::new(value))),
        })
    }

    /// The same value, for arithmetic past 128 bits.
    pub fn to_big(&self) -> BigDecimal {
        match &self.0 {
            Repr::Small { unscaled, scale } => BigDecimal::new(BigInt::from(*unscaled), i64::from(*scale)),
            Repr::Big(value) => (**value).clone(),
        }
    }

    /// Its unscaled value and its scale, if the first fits 128 bits.
    #[inline]
    pub fn parts(&self) -> Option<(i128, i32)> {
        match self.0 {
            Repr::Small { unscaled, scale } => Some((unscaled, scale)),
            Repr::Big(_) => None,
        }
    }

    /// Its digits after the point. It is negative for a value like `1E+3`.
    #[inline]
    pub fn scale(&self) -> i32 {
        match &self.0 {
            Repr::Small { scale, .. } => *scale,
            Repr::Big(value) => value.fractional_digit_count() as i32,
        }
    }

    /// Its unscaled value at another scale, if no digit is lost and that fits 128 bits.
    #[inline]
    pub fn unscaled_at(&self, wanted: i32) -> Option<i128> {
        if let Some((unscaled, scale)) = self.parts()
            && let Some(factor) = 10i128.checked_pow(wanted.abs_diff(scale))
        {
            return match wanted >= scale {
                true => unscaled.checked_mul(factor),
                false => (unscaled % factor == 0).then(|| unscaled / factor),
            };
        }
        let value = self.to_big();
        let rescaled = value.with_scale(i64::from(wanted));
        rescaled.as_bigint_and_scale().0.to_i128().filter(|_| rescaled == value)
    }

    /// What a `decimal(precision,scale)` column would hold for it, if it fits with no digit lost.
    #[inline]
    pub fn fit(&self, precision: u8, scale: u8) -> Option<i128> {
        self.unscaled_at(i32::from(scale))
            .filter(|unscaled| unscaled.unsigned_abs() < 10u128.pow(precision.into()))
    }

    /// Text that keeps the scale: plain digits, or `12E+3` where the scale is negative.
    pub fn to_exact_text(&self) -> String {
        match self.scale() {
            0.. => self.to_string(),
            scale => format!("{}E+{}", self.to_big().as_bigint_and_scale().0, -scale),
        }
    }
}

impl FromStr for Decimal {
    type Err = Error;

    /// Reads a sign, digits with at most one point, and an exponent.
    fn from_str(text: &str) -> Result<Self> {
        let invalid = || error!("{text:?} is not a decimal");
        let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let unsigned = number.strip_prefix(['+', '-']).unwrap_or(number);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let digits = || whole.bytes().chain(fraction.bytes());
        let count = whole.len() + fraction.len();
        if count == 0 || count as u64 > 2 * Self::MAX_DIGITS || !digits().all(|byte| byte.is_ascii_digit()) {
            return Err(invalid());
        }
        let scale = fraction.len() as i64 - i64::from(exponent.parse::<i32>().map_err(|_| invalid())?);
        let sign = if number.starts_with('-') { -1 } else { 1 };
        if count <= 38 && scale.unsigned_abs() <= Self::MAX_DIGITS {
            let unscaled = digits().fold(0, |sum, byte| sum * 10 + i128::from(byte - b'0'));
            return Ok(Self::new(sign * unscaled, scale as i32));
        }
        let unscaled = BigInt::parse_bytes(&digits().collect::<Vec<_>>(), 10).ok_or_else(invalid)?;
        Self::from_big(BigDecimal::new(unscaled * sign, scale))
    }
}

impl fmt::Display for Decimal {
    /// Plain digits, with no exponent.
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let signed = match &self.0 {
            Repr::Small { unscaled, .. } => unscaled.to_string(),
            Repr::Big(value) => value.as_bigint_and_scale().0.to_string(),
        };
        let (sign, digits) = signed.split_at(usize::from(signed.starts_with('-')));
        match self.scale() {
            ..0 if digits == "0" => formatter.write_str("0"),
            scale @ ..=0 => write!(formatter, "{signed}{}", "0".repeat(scale.unsigned_abs() as usize)),
            scale => {
                let scale = scale as usize;
                let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
                write!(formatter, "{sign}{whole:0>1}.{fraction:0>scale$}")
            }
        }
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let scale = self.scale().max(other.scale());
        match (self.unscaled_at(scale), other.unscaled_at(scale)) {
            (Some(left), Some(right)) => left.cmp(&right),
            _ => self.to_big().cmp(&other.to_big()),
        }
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Decimal {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Decimal {}

impl Serialize for Decimal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_exact_text().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Decimal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
