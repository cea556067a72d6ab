//! `BigInteger`. It has as many digits at most as a decimal does.

use std::cmp::Ordering;

use rowmill_sdk::{
    Decimal, Result, Rounding,
    bigdecimal::{
        BigDecimal, Signed, Zero,
        num_bigint::{BigInt, Sign},
    },
};
use rowmill_sdk_text::quoted;

use crate::{
    exception::throw,
    functions::decimal,
    run::Zone,
    table::{Bytes, plain_functions},
    types::Ty,
    value::Class,
};

pub struct BigInteger(pub BigInt);

impl Class for BigInteger {
    const TYPE: Ty = Ty::Class("BigInteger", &[]);

    fn write(&self, out: &mut String, _zone: &Zone) -> Result<()> {
        out.push_str(&self.0.to_string());
        Ok(())
    }

    fn equals(&self, other: &Self) -> bool {
        self.0 == other.0
    }

    fn hash_code(&self) -> i32 {
        let step = |hash: i32, word: u32| hash.wrapping_mul(31).wrapping_add(word.cast_signed());
        self.0.iter_u32_digits().rev().fold(0, step).wrapping_mul(sign(self))
    }

    fn compare(&self, other: &Self) -> Option<Ordering> {
        Some(self.0.cmp(&other.0))
    }
}

pub(super) fn limited(number: BigInt) -> Result<BigInteger> {
    Decimal::from_big(BigDecimal::new(number.clone(), 0)).map(|_| BigInteger(number))
}

fn divisor(number: &BigInteger) -> Result<&BigInt> {
    if number.0.is_zero() { throw!(ArithmeticException, "division by zero") } else { Ok(&number.0) }
}

plain_functions!(
    #[java("new BigInteger")]
    fn parse_in(text: &str, radix: i32) -> Result<BigInteger> {
        let is_fit =
            (2..=36).contains(&radix) && text.len() as u64 <= 4 * Decimal::MAX_DIGITS && !text.contains('_');
        match is_fit.then(|| BigInt::parse_bytes(text.as_bytes(), radix as u32)).flatten() {
            Some(number) => limited(number),
            None => throw!(NumberFormatException, "{} is not a whole number", quoted(text)),
        }
    }

    #[java("new BigInteger")]
    pub fn parse(text: &str) -> Result<BigInteger> {
        parse_in(text, 10)
    }

    /// new BigInteger(1, new byte[] {-1, 0}).toString(16) => ff00
    #[java("new BigInteger")]
    fn of_magnitude(sign: i32, bytes: Bytes) -> Result<BigInteger> {
        limited(BigInt::from_bytes_be(Sign::Plus, &bytes) * sign.signum())
    }

    #[java("new BigInteger")]
    fn of_bytes(bytes: Bytes) -> Result<BigInteger> {
        limited(BigInt::from_signed_bytes_be(&bytes))
    }

    #[java("static BigInteger.valueOf")]
    fn of_long(number: i64) -> BigInteger {
        BigInteger(number.into())
    }

    #[java("BigDecimal.toBigInteger")]
    fn whole_part(number: &Decimal) -> Result<BigInteger> {
        Ok(unscaled(&number.with_scale(0, Rounding::Down)?))
    }

    #[java("BigDecimal.unscaledValue")]
    fn unscaled(number: &Decimal) -> BigInteger {
        BigInteger(number.to_big().into_bigint_and_scale().0)
    }

    #[java("new BigDecimal")]
    pub fn to_decimal(number: &BigInteger) -> Result<Decimal> {
        with_scale(number, 0)
    }

    #[java("new BigDecimal")]
    fn with_scale(number: &BigInteger, scale: i32) -> Result<Decimal> {
        Decimal::from_big(BigDecimal::new(number.0.clone(), scale.into()))
    }

    #[java("BigInteger.add")]
    fn add(number: &BigInteger, other: &BigInteger) -> Result<BigInteger> {
        limited(&number.0 + &other.0)
    }

    #[java("BigInteger.subtract")]
    fn subtract(number: &BigInteger, other: &BigInteger) -> Result<BigInteger> {
        limited(&number.0 - &other.0)
    }

    #[java("BigInteger.multiply")]
    fn multiply(number: &BigInteger, other: &BigInteger) -> Result<BigInteger> {
        limited(&number.0 * &other.0)
    }

    #[java("BigInteger.divide")]
    fn divide(number: &BigInteger, other: &BigInteger) -> Result<BigInteger> {
        Ok(BigInteger(&number.0 / divisor(other)?))
    }

    #[java("BigInteger.remainder")]
    fn remainder(number: &BigInteger, other: &BigInteger) -> Result<BigInteger> {
        Ok(BigInteger(&number.0 % divisor(other)?))
    }

    /// new BigInteger("-5").mod(BigInteger.valueOf(97)) => 92
    #[java("BigInteger.mod")]
    fn modulo(number: &BigInteger, other: &BigInteger) -> Result<BigInteger> {
        if !other.0.is_positive() {
            throw!(ArithmeticException, "the modulus {} is not positive", other.0);
        }
        Ok(BigInteger((&number.0 % &other.0 + &other.0) % &other.0))
    }

    #[java("BigInteger.pow")]
    fn power(number: &BigInteger, exponent: i32) -> Result<BigInteger> {
        whole_part(&decimal::power(&to_decimal(number)?, exponent)?)
    }

    #[java("BigInteger.negate")]
    fn negate(number: &BigInteger) -> BigInteger {
        BigInteger(-&number.0)
    }

    #[java("BigInteger.abs")]
    fn abs(number: &BigInteger) -> BigInteger {
        BigInteger(number.0.abs())
    }

    #[java("BigInteger.signum")]
    fn sign(number: &BigInteger) -> i32 {
        number.0.cmp(&BigInt::ZERO) as i32
    }

    #[java("BigInteger.toString")]
    fn text_in(number: &BigInteger, radix: i32) -> String {
        number.0.to_str_radix(if (2..=36).contains(&radix) { radix as u32 } else { 10 })
    }

    #[java("BigInteger.toByteArray")]
    fn bytes(number: &BigInteger) -> Vec<u8> {
        number.0.to_signed_bytes_be()
    }

    #[java("BigInteger.longValue", "BigInteger.longValueExact")]
    fn long(number: &BigInteger) -> Result<i64> {
        decimal::long(&to_decimal(number)?)
    }

    #[java("BigInteger.intValue", "BigInteger.intValueExact")]
    fn int(number: &BigInteger) -> Result<i32> {
        decimal::int(&to_decimal(number)?)
    }
);
