//! Arithmetic with the scale rules of Java's `BigDecimal`: in 128 bits if it can, else at any size.

use std::cmp::Ordering;

use bigdecimal::{
    BigDecimal, Signed, Zero,
    num_bigint::{BigInt, Sign},
};

use super::{Decimal, Repr};
use crate::{Result, bail, error};

/// The code of an operation that has no result, as Java names it.
const ARITHMETIC: &str = "ArithmeticException";

/// Which way a value goes when it loses digits, as in Java's `RoundingMode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// Away from zero.
    Up,
    /// Towards zero.
    Down,
    /// Towards positive infinity.
    Ceiling,
    /// Towards negative infinity.
    Floor,
    /// To the nearest, and from a tie away from zero.
    HalfUp,
    /// To the nearest, and from a tie towards zero.
    HalfDown,
    /// To the nearest, and from a tie to the even digit.
    HalfEven,
    /// Losing a digit is an error.
    Unnecessary,
}

impl Rounding {
    /// Whether an inexact quotient moves away from zero. `rest` compares what was cut off with a half.
    #[inline]
    pub fn moves_out(self, negative: bool, odd: bool, rest: Ordering) -> Result<bool> {
        Ok(match self {
            Self::Up => true,
            Self::Down => false,
            Self::Ceiling => !negative,
            Self::Floor => negative,
            Self::HalfUp => rest.is_ge(),
            Self::HalfDown => rest.is_gt(),
            Self::HalfEven => rest.is_gt() || (rest.is_eq() && odd),
            Self::Unnecessary => {
                return Err(error!("rounding is necessary, since digits would be lost").with_code(ARITHMETIC));
            }
        })
    }
}

impl Decimal {
    /// The digits of a quotient that has no scale of its own, as in `MathContext.DECIMAL128`.
    pub const QUOTIENT_DIGITS: u32 = 34;

    /// The sum, at the larger scale.
    #[inline]
    pub fn add(&self, other: &Self) -> Result<Self> {
        let scale = self.scale().max(other.scale());
        let small = || self.unscaled_at(scale)?.checked_add(other.unscaled_at(scale)?);
        match small() {
            Some(sum) => Ok(Self::new(sum, scale)),
            None => Self::from_digits(self.digits_at(scale) + other.digits_at(scale), scale),
        }
    }

    /// The difference, at the larger scale.
    pub fn subtract(&self, other: &Self) -> Result<Self> {
        self.add(&other.negate())
    }

    /// The product, at the sum of the scales.
    pub fn multiply(&self, other: &Self) -> Result<Self> {
        let scale = checked_scale(i64::from(self.scale()) + i64::from(other.scale()))?;
        match self.parts().zip(other.parts()).and_then(|((left, _), (right, _))| left.checked_mul(right)) {
            Some(product) => Ok(Self::new(product, scale)),
            None => Self::from_digits(self.digits() * other.digits(), scale),
        }
    }

    /// The quotient, rounded to `scale`.
    pub fn divide(&self, divisor: &Self, scale: i32, rounding: Rounding) -> Result<Self> {
        if divisor.signum() == 0 {
            return Err(error!("division of {self} by zero").with_code(ARITHMETIC));
        }
        let shift = checked_scale(scale.into())? + divisor.scale() - self.scale();
        let (top_scale, bottom_scale) = (self.scale() + shift.max(0), divisor.scale() - shift.min(0));
        let negative = self.signum() != divisor.signum();
        let outwards = if negative { -1 } else { 1 };
        if let Some(top) = self.unscaled_at(top_scale).filter(|top| *top != i128::MIN)
            && let Some(bottom) = divisor.unscaled_at(bottom_scale)
        {
            let quotient = top / bottom;
            let rest = (top - quotient * bottom).unsigned_abs();
            let half = (rest * 2).cmp(&bottom.unsigned_abs());
            let moves = rest != 0 && rounding.moves_out(negative, quotient & 1 == 1, half)?;
            return Ok(Self::new(quotient + if moves { outwards } else { 0 }, scale));
        }
        let (top, bottom) = (self.digits_at(top_scale), divisor.digits_at(bottom_scale));
        let quotient = &top / &bottom;
        let rest = (top - &quotient * &bottom).abs();
        let half = (&rest * 2u8).cmp(&bottom.abs());
        let moves = !rest.is_zero() && rounding.moves_out(negative, quotient.bit(0), half)?;
        Self::from_digits(quotient + if moves { outwards } else { 0 }, scale)
    }

    /// The quotient, rounded to `digits` significant digits. An exact one has no needless zeros.
    pub fn divide_to_digits(&self, divisor: &Self, digits: u32, rounding: Rounding) -> Result<Self> {
        let preferred = self.scale() - divisor.scale();
        if self.signum() == 0 {
            return self.divide(divisor, preferred, rounding);
        }
        let mantissa = |number: &Self| number.abs().with_point_at(number.precision() as i32);
        let carry = i64::from(mantissa(self) >= mantissa(divisor));
        let whole_digits = i64::from(self.precision()) - i64::from(divisor.precision()) + carry;
        let scale = checked_scale(i64::from(digits) - whole_digits + i64::from(preferred))?;
        let quotient = self.divide(divisor, scale, rounding)?.round(digits, rounding)?;
        let shortest = quotient.strip_trailing_zeros();
        if shortest.scale() == quotient.scale() || shortest.multiply(divisor)? != *self {
            return Ok(quotient);
        }
        shortest.with_scale(shortest.scale().max(preferred.min(quotient.scale())), rounding)
    }

    /// What `/` gives: the quotient, rounded half-even to [`Decimal::QUOTIENT_DIGITS`].
    pub fn quotient(&self, divisor: &Self) -> Result<Self> {
        self.divide_to_digits(divisor, Self::QUOTIENT_DIGITS, Rounding::HalfEven)
    }

    /// The whole part of the quotient, at the scale that Java's `divideToIntegralValue` gives.
    pub fn whole_quotient(&self, divisor: &Self) -> Result<Self> {
        let preferred = self.scale() - divisor.scale();
        let whole = self.divide(divisor, 0, Rounding::Down)?.strip_trailing_zeros();
        let scale = if whole.signum() == 0 { preferred } else { whole.scale().max(preferred) };
        whole.with_scale(scale, Rounding::Down)
    }

    /// What is left after division, with the sign of `self`.
    pub fn remainder(&self, divisor: &Self) -> Result<Self> {
        self.subtract(&self.whole_quotient(divisor)?.multiply(divisor)?)
    }

    /// The value, rounded or padded to `scale`.
    pub fn with_scale(&self, scale: i32, rounding: Rounding) -> Result<Self> {
        self.divide(&Self::new(1, 0), scale, rounding)
    }

    /// The value, rounded to at most `digits` significant digits. 0 stands for no limit.
    pub fn round(&self, digits: u32, rounding: Rounding) -> Result<Self> {
        match self.precision().checked_sub(digits) {
            // Rounding 999 up makes one more digit, which the second round takes off.
            Some(excess @ 1..) if digits > 0 => {
                self.with_scale(self.scale() - excess as i32, rounding)?.round(digits, rounding)
            }
            _ => Ok(self.clone()),
        }
    }

    /// The same value, at the smallest scale that holds it.
    pub fn strip_trailing_zeros(&self) -> Self {
        match self.parts() {
            Some((0, _)) => Self::new(0, 0),
            Some((mut unscaled, mut scale)) => {
                while unscaled % 10 == 0 {
                    (unscaled, scale) = (unscaled / 10, scale - 1);
                }
                Self::new(unscaled, scale)
            }
            None => Self::from_big(self.to_big().normalized()).unwrap_or_else(|_| self.clone()),
        }
    }

    /// The value with the other sign.
    pub fn negate(&self) -> Self {
        match self.parts().and_then(|(unscaled, _)| unscaled.checked_neg()) {
            Some(unscaled) => Self::new(unscaled, self.scale()),
            None => Self(Repr::Big(Box::new(-self.to_big()))),
        }
    }

    /// The value with no sign.
    pub fn abs(&self) -> Self {
        if self.signum() < 0 { self.negate() } else { self.clone() }
    }

    /// -1, 0 or 1.
    pub fn signum(&self) -> i32 {
        match &self.0 {
            Repr::Small { unscaled, .. } => unscaled.signum() as i32,
            Repr::Big(value) if value.sign() == Sign::Minus => -1,
            Repr::Big(_) => 1,
        }
    }

    /// The number of digits in its unscaled value.
    pub fn precision(&self) -> u32 {
        match &self.0 {
            Repr::Small { unscaled, .. } => unscaled.unsigned_abs().checked_ilog10().unwrap_or(0) + 1,
            Repr::Big(value) => value.digits() as u32,
        }
    }

    /// The nearest `double`.
    pub fn to_f64(&self) -> f64 {
        match self.parts() {
            // Both numbers are exact as doubles, so the one division rounds correctly.
            Some((unscaled, scale @ 0..=18)) if unscaled.unsigned_abs() < 1 << 53 => {
                unscaled as i64 as f64 / 10i64.pow(scale as u32) as f64
            }
            _ => self.to_exact_text().parse().unwrap_or(f64::NAN),
        }
    }

    fn digits(&self) -> BigInt {
        self.to_big().into_bigint_and_scale().0
    }

    /// Its unscaled value at a scale that is at least its own.
    fn digits_at(&self, scale: i32) -> BigInt {
        self.digits() * BigInt::from(10).pow(scale.abs_diff(self.scale()))
    }

    fn from_digits(digits: BigInt, scale: i32) -> Result<Self> {
        Self::from_big(BigDecimal::new(digits, scale.into()))
    }

    /// The same digits at another scale.
    fn with_point_at(&self, scale: i32) -> Self {
        match self.parts() {
            Some((unscaled, _)) => Self::new(unscaled, scale),
            None => Self(Repr::Big(Box::new(BigDecimal::new(self.digits(), scale.into())))),
        }
    }
}

fn checked_scale(scale: i64) -> Result<i32> {
    if scale.unsigned_abs() > Decimal::MAX_DIGITS {
        bail!("overflow: a decimal may have {} digits at most", Decimal::MAX_DIGITS);
    }
    Ok(scale as i32)
}

#[cfg(test)]
mod tests {
    use bigdecimal::RoundingMode;

    use super::*;

    fn any_decimal(random: &mut fastrand::Rng) -> Decimal {
        let digits: String = (0..random.usize(1..45)).map(|_| random.digit(10)).collect();
        let sign = if random.bool() { "-" } else { "" };
        format!("{sign}{digits}e{}", random.i32(-12..4)).parse().unwrap()
    }

    #[test]
    fn arithmetic_agrees_with_the_bigdecimal_crate() {
        let modes = [
            (Rounding::Up, RoundingMode::Up),
            (Rounding::Down, RoundingMode::Down),
            (Rounding::Ceiling, RoundingMode::Ceiling),
            (Rounding::Floor, RoundingMode::Floor),
            (Rounding::HalfUp, RoundingMode::HalfUp),
            (Rounding::HalfDown, RoundingMode::HalfDown),
            (Rounding::HalfEven, RoundingMode::HalfEven),
        ];
        let mut random = fastrand::Rng::with_seed(7);
        for (rounding, mode) in modes.into_iter().cycle().take(3000) {
            let (left, right) = (any_decimal(&mut random), any_decimal(&mut random));
            let (big_left, big_right) = (left.to_big(), right.to_big());
            assert_eq!(left.subtract(&right).unwrap().to_big(), &big_left - &big_right);
            assert_eq!(left.multiply(&right).unwrap().to_big(), &big_left * &big_right);
            let scale = left.scale() - random.i32(-2..4);
            let rounded = left.with_scale(scale, rounding).unwrap();
            assert_eq!(rounded.to_big(), big_left.with_scale_round(scale.into(), mode));
            if right.signum() != 0 {
                let digits = u64::from(Decimal::QUOTIENT_DIGITS).try_into().unwrap();
                let expected = (&big_left / &big_right).with_precision_round(digits, RoundingMode::HalfEven);
                assert_eq!(left.quotient(&right).unwrap().to_big(), expected);
            }
        }
    }

    #[test]
    fn an_exact_quotient_has_the_scale_that_java_gives() {
        for (top, bottom, expected) in [("10.00", "4", "2.50"), ("1", "8", "0.125"), ("100", "0.1", "100E+1")]
        {
            let quotient = top.parse::<Decimal>().unwrap().quotient(&bottom.parse().unwrap());
            assert_eq!(quotient.unwrap().to_exact_text(), expected);
        }
    }
}
