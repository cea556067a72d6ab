//! `Numeric`, `Mathematical`, `DataOperation` and `Relational`, where they are not the JDK's own.

use rowmill_sdk::{Decimal, Result};

use crate::{
    exception::throw,
    functions::{
        boxed::{compare_floating, double_text, exact_int, parse_double, parse_int_in},
        decimal,
    },
    table::{access::Sequences, functions},
    value::{Char, Val},
};

functions!(
    /// `start` at the first call with this name, and `step` more at each later one.
    #[java("static Numeric.sequence")]
    fn sequence(name: &str, start: i32, step: i32, run: Sequences) -> Result<i32> {
        let mut sequences = run.sequences()?;
        let Some(last) = sequences.get_mut(name) else {
            sequences.insert(name.into(), start);
            return Ok(start);
        };
        let Some(next) = last.checked_add(step) else {
            throw!(ArithmeticException, "overflow: the sequence `{name}` has passed {last}")
        };
        *last = next;
        Ok(next)
    }

    /// Sets a sequence's last value, so that its next is one step on.
    #[java("static Numeric.resetSequence")]
    fn reset_sequence(name: &str, last: i32, run: Sequences) -> Result<()> {
        run.sequences()?.insert(name.into(), last);
        Ok(())
    }

    #[java("static Numeric.removeSequence")]
    fn remove_sequence(name: &str, run: Sequences) -> Result<()> {
        run.sequences()?.remove(name);
        Ok(())
    }

    /// Numeric.convertString2BigDecimal("9V99", "123") => 1.23
    #[java("static Numeric.convertString2BigDecimal")]
    fn implied_decimal(picture: &str, digits: &str) -> Result<Decimal> {
        let places = picture.split_once('V').map_or(0, |(_, fraction)| fraction.matches('9').count());
        decimal::move_point_left(&decimal::parse(digits)?, places as i32)
    }

    #[java("static Numeric.convertImpliedDecimalFormat -> Float")]
    fn implied_float(picture: &str, digits: &str) -> Result<f32> {
        Ok(implied_decimal(picture, digits)?.to_f64() as f32)
    }

    /// Mathematical.NUM("12") + "|" + Mathematical.NUM("1.2") => 1|0
    #[java("static Mathematical.NUM")]
    fn is_digits(text: &str) -> i32 {
        (!text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())).into()
    }

    #[java("static Mathematical.DIV")]
    fn whole_quotient(number: f64, divisor: f64) -> Result<i32> {
        if divisor == 0.0 {
            throw!(ArithmeticException, "{number} can't be divided by zero");
        }
        exact_int((number / divisor) as i64)
    }

    #[java("static Mathematical.SDIV")]
    fn int_quotient(number: i32, divisor: i32) -> Result<i32> {
        whole_quotient(number.into(), divisor.into())
    }

    #[java("static Mathematical.MOD")]
    fn remainder(number: f64, divisor: f64) -> f64 {
        number % divisor
    }

    #[java("static Mathematical.NEG")]
    fn negate(number: f64) -> f64 {
        -number
    }

    /// Mathematical.FFIX(3.14159, 2) + "|" + Mathematical.FFIX(2, 2) => 3.14|2.0
    #[java("static Mathematical.FFIX")]
    fn rounded<'a>(number: f64, places: i32, out: &'a mut String) -> &'a str {
        let factor = 10f64.powi(places);
        double_text((number * factor + 0.5).floor() / factor, out)
    }

    #[java("static Mathematical.FFLT")]
    fn rounded_to_14<'a>(number: f64, out: &'a mut String) -> &'a str {
        rounded(number, 14, out)
    }

    #[java("static Mathematical.SADD")]
    fn add_texts(number: &str, other: &str) -> Result<f64> {
        Ok(parse_double(number)? + parse_double(other)?)
    }

    #[java("static Mathematical.SMUL")]
    fn multiply_texts(number: &str, other: &str) -> Result<f64> {
        Ok(parse_double(number)? * parse_double(other)?)
    }

    /// Mathematical.SSUB("3", "1").length() => 3
    #[java("static Mathematical.SSUB")]
    fn subtract_texts<'a>(number: &str, other: &str, out: &'a mut String) -> Result<&'a str> {
        Ok(double_text(parse_double(number)? - parse_double(other)?, out))
    }

    #[java("static Mathematical.SCMP")]
    fn compare_texts(number: &str, other: &str) -> Result<i32> {
        Ok(compare_floating(parse_double(number)?, parse_double(other)?))
    }

    #[java("static Mathematical.BITAND")]
    fn and(bits: i32, other: i32) -> i32 {
        bits & other
    }

    #[java("static Mathematical.BITOR")]
    fn or(bits: i32, other: i32) -> i32 {
        bits | other
    }

    #[java("static Mathematical.BITXOR")]
    fn xor(bits: i32, other: i32) -> i32 {
        bits ^ other
    }

    #[java("static Mathematical.BITNOT")]
    fn invert(bits: i32) -> i32 {
        !bits
    }

    /// The digit, not the character with that code.
    ///
    /// DataOperation.CHAR(7) => 7
    #[java("static DataOperation.CHAR")]
    fn digit(number: i32) -> Char {
        Char(char::from_digit(number as u32, 10).map_or(0, u32::from))
    }

    #[java("static DataOperation.XTD")]
    fn from_hex(text: &str) -> Result<i32> {
        parse_int_in(text, 16)
    }

    /// Relational.ISNULL("") + "|" + Relational.isNull(null) => false|1
    #[java("static Relational.ISNULL")]
    fn is_null(value: &Val) -> bool {
        value.is_null()
    }

    #[java("static Relational.isNull")]
    fn null_as_number(value: &Val) -> i32 {
        value.is_null().into()
    }

    #[java("static Relational.NOT")]
    fn not(value: bool) -> bool {
        !value
    }
);
