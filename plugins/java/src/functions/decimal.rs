//! `BigDecimal`, with `RoundingMode` and `MathContext`.

use rowmill_sdk::{Decimal, Error, Result, Rounding};
use rowmill_sdk_text as text;

use super::boxed::exact_int;
use crate::{
    exception::{exception, throw},
    spell,
    table::functions,
    types::Ty,
    value::{Class, Val},
};

impl Class for Rounding {
    const TYPE: Ty = Ty::Class("RoundingMode", &[]);

    fn equals(&self, other: &Self) -> bool {
        self == other
    }
}

struct MathContext(u32, Rounding);

impl Class for MathContext {
    const TYPE: Ty = Ty::Class("MathContext", &[]);
}

fn exact_long(number: &Decimal) -> Result<i64> {
    let whole = number.unscaled_at(0).and_then(|whole| whole.try_into().ok());
    whole.ok_or_else(|| {
        exception("ArithmeticException", format!("{number} is not a whole number that fits a long"))
    })
}

fn not_finite(number: f64) -> Error {
    exception("NumberFormatException", format!("{} is not a decimal", Val::double(number).shown()))
}

functions!(
    #[java("new BigDecimal")]
    pub fn parse(text: &str) -> Result<Decimal> {
        text.parse().map_err(|error: Error| error.with_code("NumberFormatException"))
    }

    #[java("new BigDecimal", "static BigDecimal.valueOf")]
    fn from_whole(number: i64) -> Decimal {
        Decimal::new(number.into(), 0)
    }

    #[java("static BigDecimal.valueOf")]
    fn from_unscaled(unscaled: i64, scale: i32) -> Result<Decimal> {
        scale_by_ten(&from_whole(unscaled), scale.saturating_neg())
    }

    /// All the digits of its binary value, as in Java.
    ///
    /// new BigDecimal(0.375) => 0.375
    #[java("new BigDecimal")]
    fn from_binary(number: f64) -> Result<Decimal> {
        Decimal::from_big(number.try_into().map_err(|_| not_finite(number))?)
    }

    /// BigDecimal.valueOf(0.1) => 0.1
    #[java("static BigDecimal.valueOf")]
    pub fn from_double(number: f64) -> Result<Decimal> {
        Val::double(number).as_decimal().ok_or_else(|| not_finite(number))
    }

    #[java("new BigDecimal")]
    fn parse_within(text: &str, context: &MathContext) -> Result<Decimal> {
        round(&parse(text)?, context)
    }

    #[java("new BigDecimal")]
    fn from_binary_within(number: f64, context: &MathContext) -> Result<Decimal> {
        round(&from_binary(number)?, context)
    }

    #[java("BigDecimal.add")]
    fn add(number: &Decimal, other: &Decimal) -> Result<Decimal> {
        number.add(other)
    }

    #[java("BigDecimal.add")]
    fn add_within(number: &Decimal, other: &Decimal, context: &MathContext) -> Result<Decimal> {
        round(&number.add(other)?, context)
    }

    #[java("BigDecimal.subtract")]
    fn subtract(number: &Decimal, other: &Decimal) -> Result<Decimal> {
        number.subtract(other)
    }

    #[java("BigDecimal.subtract")]
    fn subtract_within(number: &Decimal, other: &Decimal, context: &MathContext) -> Result<Decimal> {
        round(&number.subtract(other)?, context)
    }

    /// new BigDecimal("2.50").multiply(new BigDecimal("1.1")) => 2.750
    #[java("BigDecimal.multiply")]
    fn multiply(number: &Decimal, other: &Decimal) -> Result<Decimal> {
        number.multiply(other)
    }

    #[java("BigDecimal.multiply")]
    fn multiply_within(number: &Decimal, other: &Decimal, context: &MathContext) -> Result<Decimal> {
        round(&number.multiply(other)?, context)
    }

    /// The exact quotient. `/` rounds one that has no end.
    ///
    /// BigDecimal.ONE.divide(new BigDecimal(8)) => 0.125
    /// BigDecimal.ONE.divide(new BigDecimal(3)) => error no exact
    #[java("BigDecimal.divide")]
    fn divide(number: &Decimal, divisor: &Decimal) -> Result<Decimal> {
        // No quotient that ends is longer than this.
        let digits = number.precision() + (10 * divisor.precision()).div_ceil(3);
        number.divide_to_digits(divisor, digits, Rounding::Unnecessary).map_err(|error| {
            match divisor.signum() {
                0 => error,
                _ => exception(
                    "ArithmeticException",
                    format!("{number} / {divisor} has no exact decimal value"),
                )
                .help("give a scale and a rounding mode, or write `/`"),
            }
        })
    }

    #[java("BigDecimal.divide")]
    fn divide_to_scale(
        number: &Decimal,
        divisor: &Decimal,
        scale: i32,
        rounding: &Rounding,
    ) -> Result<Decimal> {
        number.divide(divisor, scale, *rounding)
    }

    #[java("BigDecimal.divide")]
    fn divide_to_scale_by_code(
        number: &Decimal,
        divisor: &Decimal,
        scale: i32,
        rounding: i32,
    ) -> Result<Decimal> {
        number.divide(divisor, scale, rounding_by_code(rounding)?)
    }

    #[java("BigDecimal.divide")]
    fn divide_rounding(number: &Decimal, divisor: &Decimal, rounding: &Rounding) -> Result<Decimal> {
        number.divide(divisor, number.scale(), *rounding)
    }

    #[java("BigDecimal.divide")]
    fn divide_by_code(number: &Decimal, divisor: &Decimal, rounding: i32) -> Result<Decimal> {
        number.divide(divisor, number.scale(), rounding_by_code(rounding)?)
    }

    #[java("BigDecimal.divide")]
    fn divide_within(number: &Decimal, divisor: &Decimal, context: &MathContext) -> Result<Decimal> {
        if context.0 == 0 {
            divide(number, divisor)
        } else {
            number.divide_to_digits(divisor, context.0, context.1)
        }
    }

    #[java("BigDecimal.divideToIntegralValue")]
    fn whole_quotient(number: &Decimal, divisor: &Decimal) -> Result<Decimal> {
        number.whole_quotient(divisor)
    }

    #[java("BigDecimal.remainder")]
    fn remainder(number: &Decimal, divisor: &Decimal) -> Result<Decimal> {
        number.remainder(divisor)
    }

    #[java("BigDecimal.pow")]
    pub fn power(number: &Decimal, exponent: i32) -> Result<Decimal> {
        let Ok(exponent) = u32::try_from(exponent) else {
            throw!(ArithmeticException, "the power {exponent} is negative")
        };
        let mut bits = (0..u32::BITS - exponent.leading_zeros()).rev().map(|bit| exponent >> bit & 1 == 1);
        bits.try_fold(one(), |power, is_set| {
            let squared = power.multiply(&power)?;
            if is_set { squared.multiply(number) } else { Ok(squared) }
        })
    }

    /// new BigDecimal("2.345").setScale(2, RoundingMode.HALF_UP) => 2.35
    #[java("BigDecimal.setScale")]
    fn with_scale(number: &Decimal, scale: i32, rounding: &Rounding) -> Result<Decimal> {
        number.with_scale(scale, *rounding)
    }

    #[java("BigDecimal.setScale")]
    fn with_scale_by_code(number: &Decimal, scale: i32, rounding: i32) -> Result<Decimal> {
        number.with_scale(scale, rounding_by_code(rounding)?)
    }

    #[java("BigDecimal.setScale")]
    fn with_exact_scale(number: &Decimal, scale: i32) -> Result<Decimal> {
        number.with_scale(scale, Rounding::Unnecessary)
    }

    #[java("BigDecimal.round")]
    fn round(number: &Decimal, context: &MathContext) -> Result<Decimal> {
        number.round(context.0, context.1)
    }

    #[java("BigDecimal.scaleByPowerOfTen")]
    fn scale_by_ten(number: &Decimal, exponent: i32) -> Result<Decimal> {
        number.multiply(&Decimal::new(1, exponent.saturating_neg()))
    }

    #[java("BigDecimal.movePointRight")]
    fn move_point_right(number: &Decimal, places: i32) -> Result<Decimal> {
        let moved = scale_by_ten(number, places)?;
        if places == 0 { Ok(moved) } else { with_exact_scale(&moved, moved.scale().max(0)) }
    }

    #[java("BigDecimal.movePointLeft")]
    pub fn move_point_left(number: &Decimal, places: i32) -> Result<Decimal> {
        move_point_right(number, places.saturating_neg())
    }

    #[java("BigDecimal.stripTrailingZeros")]
    fn strip_zeros(number: &Decimal) -> Decimal {
        number.strip_trailing_zeros()
    }

    #[java("BigDecimal.negate")]
    fn negate(number: &Decimal) -> Decimal {
        number.negate()
    }

    #[java("BigDecimal.abs")]
    fn abs(number: &Decimal) -> Decimal {
        number.abs()
    }

    #[java("BigDecimal.max")]
    fn max(number: &Decimal, other: &Decimal) -> Decimal {
        if number >= other { number } else { other }.clone()
    }

    #[java("BigDecimal.min")]
    fn min(number: &Decimal, other: &Decimal) -> Decimal {
        if number <= other { number } else { other }.clone()
    }

    #[java("BigDecimal.compareTo", "operator <=>")]
    fn compare(number: &Decimal, other: &Decimal) -> i32 {
        number.cmp(other) as i32
    }

    #[java("BigDecimal.signum")]
    fn sign(number: &Decimal) -> i32 {
        number.signum()
    }

    #[java("BigDecimal.scale")]
    fn scale(number: &Decimal) -> i32 {
        number.scale()
    }

    #[java("BigDecimal.precision")]
    fn precision(number: &Decimal) -> i32 {
        number.precision() as i32
    }

    #[java("BigDecimal.doubleValue")]
    fn double(number: &Decimal) -> f64 {
        number.to_f64()
    }

    #[java("BigDecimal.longValueExact")]
    pub fn long(number: &Decimal) -> Result<i64> {
        exact_long(number)
    }

    #[java("BigDecimal.intValueExact")]
    pub fn int(number: &Decimal) -> Result<i32> {
        exact_int(exact_long(number)?)
    }

    #[java("BigDecimal.toPlainString")]
    fn plain<'a>(number: &Decimal, out: &'a mut String) -> &'a str {
        spell::append(out, |bytes| text::write_decimal(number, bytes));
        out
    }

    #[java("const BigDecimal.ZERO")]
    fn zero() -> Decimal {
        from_whole(0)
    }

    #[java("const BigDecimal.ONE")]
    fn one() -> Decimal {
        from_whole(1)
    }

    #[java("const BigDecimal.TEN")]
    fn ten() -> Decimal {
        from_whole(10)
    }

    #[java("new MathContext")]
    fn context(digits: i32, rounding: &Rounding) -> Result<MathContext> {
        let Ok(digits) = digits.try_into() else {
            throw!(IllegalArgumentException, "a precision can't be {digits}")
        };
        Ok(MathContext(digits, *rounding))
    }

    #[java("new MathContext")]
    fn context_half_up(digits: i32) -> Result<MathContext> {
        context(digits, &Rounding::HalfUp)
    }

    #[java("const MathContext.DECIMAL32")]
    fn decimal32() -> MathContext {
        MathContext(7, Rounding::HalfEven)
    }

    #[java("const MathContext.DECIMAL64")]
    fn decimal64() -> MathContext {
        MathContext(16, Rounding::HalfEven)
    }

    #[java("const MathContext.DECIMAL128")]
    fn decimal128() -> MathContext {
        MathContext(Decimal::QUOTIENT_DIGITS, Rounding::HalfEven)
    }

    #[java("static RoundingMode.valueOf")]
    fn rounding_by_code(code: i32) -> Result<Rounding> {
        let modes = [up(), down(), ceiling(), floor(), half_up(), half_down(), half_even(), unnecessary()];
        let Some(mode) = modes.get(code as usize) else {
            throw!(IllegalArgumentException, "there is no rounding mode {code}")
        };
        Ok(*mode)
    }

    #[java("const RoundingMode.UP", "const BigDecimal.ROUND_UP")]
    fn up() -> Rounding {
        Rounding::Up
    }

    #[java("const RoundingMode.DOWN", "const BigDecimal.ROUND_DOWN")]
    fn down() -> Rounding {
        Rounding::Down
    }

    #[java("const RoundingMode.CEILING", "const BigDecimal.ROUND_CEILING")]
    fn ceiling() -> Rounding {
        Rounding::Ceiling
    }

    #[java("const RoundingMode.FLOOR", "const BigDecimal.ROUND_FLOOR")]
    fn floor() -> Rounding {
        Rounding::Floor
    }

    #[java("const RoundingMode.HALF_UP", "const BigDecimal.ROUND_HALF_UP")]
    fn half_up() -> Rounding {
        Rounding::HalfUp
    }

    #[java("const RoundingMode.HALF_DOWN", "const BigDecimal.ROUND_HALF_DOWN")]
    fn half_down() -> Rounding {
        Rounding::HalfDown
    }

    #[java("const RoundingMode.HALF_EVEN", "const BigDecimal.ROUND_HALF_EVEN")]
    fn half_even() -> Rounding {
        Rounding::HalfEven
    }

    #[java("const RoundingMode.UNNECESSARY", "const BigDecimal.ROUND_UNNECESSARY")]
    fn unnecessary() -> Rounding {
        Rounding::Unnecessary
    }
);
