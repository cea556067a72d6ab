//! The boxed numbers, and `Boolean`.

use std::{cmp::Ordering, str::FromStr};

use rowmill_sdk::{Error, Result};
use rowmill_sdk_text as text;

use super::string::trim;
use crate::{
    exception::{exception, throw},
    operators::{cast, truncate},
    run::Zone,
    spell,
    table::{Spelling, Target, functions},
    types::Ty,
    value::Val,
};

#[cold]
fn not_a(kind: &str, text: &str) -> Error {
    exception("NumberFormatException", format!("{} is not {kind}", text::quoted(text)))
}

fn whole<T: TryFrom<i64>>(text: &str, radix: i32, kind: &str) -> Result<T> {
    let number = (2..=36).contains(&radix).then(|| i64::from_str_radix(text, radix as u32).ok()).flatten();
    number.and_then(|number| number.try_into().ok()).ok_or_else(|| not_a(kind, text))
}

/// Java takes spaces around a float and a letter after it, and only its own words for the odd ones.
fn floating<T: FromStr>(text: &str, kind: &str) -> Result<T> {
    let trimmed = trim(text);
    let is_word = matches!(trimmed.strip_prefix(['+', '-']).unwrap_or(trimmed), "NaN" | "Infinity");
    let number = trimmed.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(trimmed);
    let is_spelled = is_word || number.ends_with(|last: char| last.is_ascii_digit() || last == '.');
    number.parse().ok().filter(|_| is_spelled).ok_or_else(|| not_a(kind, text))
}

fn narrowed<T: TryFrom<i64> + Default>(value: &Val, to: Ty, zone: &Zone) -> Result<T> {
    let narrow = if zone.job.wraps_integers { truncate } else { cast };
    Ok(narrow(value, Target(to))?.as_long().and_then(|number| number.try_into().ok()).unwrap_or_default())
}

/// The order of `Double.compare`, in which -0.0 is less than 0.0 and NaN is greatest.
fn order(number: f64, other: f64) -> Ordering {
    let plain = |number: f64| if number.is_nan() { f64::NAN.abs() } else { number };
    plain(number).total_cmp(&plain(other))
}

/// Appends the digits of `number`.
#[inline]
pub fn in_radix(mut number: u64, radix: u32, out: &mut String) -> &str {
    let (mut digits, mut start) = ([0; 64], 64);
    while number > 0 || start == digits.len() {
        let rest = if radix.is_power_of_two() {
            number >> radix.trailing_zeros()
        } else {
            number / u64::from(radix)
        };
        start -= 1;
        digits[start] = b"0123456789abcdefghijklmnopqrstuvwxyz"[(number - rest * u64::from(radix)) as usize];
        number = rest;
    }
    out.extend(digits[start..].iter().map(|&digit| char::from(digit)));
    out
}

functions!(
    /// Integer.parseInt("-12") => -12
    /// Integer.parseInt("1x") => error "1x" is not an int
    #[java(
        "static Integer.parseInt",
        "static Integer.valueOf -> Integer",
        "new Integer",
        "static Mathematical.INT"
    )]
    fn parse_int(text: &str) -> Result<i32> {
        text.parse().map_err(|_| not_a("an int", text))
    }

    #[java("static Integer.parseInt", "static Integer.valueOf -> Integer")]
    pub fn parse_int_in(text: &str, radix: i32) -> Result<i32> {
        whole(text, radix, "an int")
    }

    #[java("static Long.parseLong", "static Long.valueOf -> Long", "new Long")]
    fn parse_long(text: &str) -> Result<i64> {
        text.parse().map_err(|_| not_a("a long", text))
    }

    #[java("static Long.parseLong", "static Long.valueOf -> Long")]
    fn parse_long_in(text: &str, radix: i32) -> Result<i64> {
        whole(text, radix, "a long")
    }

    #[java("static Short.parseShort", "static Short.valueOf -> Short", "new Short")]
    fn parse_short(text: &str) -> Result<i16> {
        whole(text, 10, "a short")
    }

    #[java("static Byte.parseByte", "static Byte.valueOf -> Byte", "new Byte")]
    fn parse_byte(text: &str) -> Result<i8> {
        whole(text, 10, "a byte")
    }

    /// Double.parseDouble(" 1e3d ") => 1000.0
    /// Double.parseDouble("1,5") => error "1,5" is not a double
    #[java(
        "static Double.parseDouble",
        "static Double.valueOf -> Double",
        "new Double",
        "static Mathematical.REAL"
    )]
    pub fn parse_double(text: &str) -> Result<f64> {
        floating(text, "a double")
    }

    #[java("static Float.parseFloat", "static Float.valueOf -> Float", "new Float")]
    fn parse_float(text: &str) -> Result<f32> {
        floating(text, "a float")
    }

    #[java("static Boolean.parseBoolean", "static Boolean.valueOf -> Boolean", "new Boolean")]
    fn parse_boolean(text: Option<&str>) -> bool {
        text.is_some_and(|text| text.eq_ignore_ascii_case("true"))
    }

    #[java("static Integer.valueOf -> Integer", "new Integer", "Integer.intValue")]
    fn int(number: i32) -> i32 {
        number
    }

    #[java("static Long.valueOf -> Long", "new Long", "Long.longValue", "Integer.longValue")]
    fn long(number: i64) -> i64 {
        number
    }

    #[java("static Short.valueOf -> Short", "new Short")]
    fn short(number: i16) -> i16 {
        number
    }

    #[java("static Byte.valueOf -> Byte", "new Byte")]
    fn byte(number: i8) -> i8 {
        number
    }

    #[java(
        "static Double.valueOf -> Double",
        "new Double",
        "Double.doubleValue",
        "Float.doubleValue",
        "Integer.doubleValue"
    )]
    fn double(number: f64) -> f64 {
        number
    }

    #[java("static Float.valueOf -> Float", "new Float", "Float.floatValue")]
    fn float(number: f32) -> f32 {
        number
    }

    #[java("static Boolean.valueOf -> Boolean", "new Boolean", "Boolean.booleanValue")]
    fn boolean(value: bool) -> bool {
        value
    }

    /// new BigDecimal("-2.9").intValue() => -2
    /// Long.valueOf(3000000000L).intValue() => error overflow
    #[java("Number.intValue")]
    fn int_value(number: &Val, zone: &Zone) -> Result<i32> {
        narrowed(number, Ty::Int, zone)
    }

    #[java("Number.longValue")]
    fn long_value(number: &Val, zone: &Zone) -> Result<i64> {
        narrowed(number, Ty::Long, zone)
    }

    #[java("Number.shortValue")]
    fn short_value(number: &Val, zone: &Zone) -> Result<i16> {
        narrowed(number, Ty::Short, zone)
    }

    #[java("Number.byteValue")]
    fn byte_value(number: &Val, zone: &Zone) -> Result<i8> {
        narrowed(number, Ty::Byte, zone)
    }

    #[java("Number.doubleValue")]
    fn double_value(number: &Val) -> f64 {
        number.as_double().unwrap_or_default()
    }

    #[java("Number.floatValue")]
    fn float_value(number: &Val) -> f32 {
        match number.as_big_decimal() {
            Some(exact) => exact.to_exact_text().parse().unwrap_or_default(),
            _ => number.as_long().map_or_else(|| double_value(number) as f32, |whole| whole as f32),
        }
    }

    #[java(
        "static Integer.toString",
        "static Long.toString",
        "static Short.toString",
        "static Byte.toString"
    )]
    fn whole_text(number: i64) -> Spelling<'static> {
        Spelling::Whole(number, 0)
    }

    /// Integer.toString(-255, 16) => -ff
    #[java("static Integer.toString", "static Long.toString")]
    fn whole_text_in<'a>(number: i64, radix: i32, out: &'a mut String) -> &'a str {
        out.extend((number < 0).then_some('-'));
        in_radix(number.unsigned_abs(), if (2..=36).contains(&radix) { radix as u32 } else { 10 }, out)
    }

    #[java("static Double.toString")]
    pub fn double_text<'a>(number: f64, out: &'a mut String) -> &'a str {
        spell::append(out, |bytes| text::write_double(number, bytes));
        out
    }

    #[java("static Float.toString")]
    fn float_text<'a>(number: f32, out: &'a mut String) -> &'a str {
        spell::append(out, |bytes| text::write_float(number, bytes));
        out
    }

    #[java("static Boolean.toString")]
    fn boolean_text(value: bool) -> &'static str {
        if value { "true" } else { "false" }
    }

    #[java("static Integer.toHexString", "static DataOperation.DTX")]
    fn int_in_hex<'a>(number: i32, out: &'a mut String) -> &'a str {
        in_radix(number.cast_unsigned().into(), 16, out)
    }

    #[java("static Long.toHexString")]
    fn long_in_hex<'a>(number: i64, out: &'a mut String) -> &'a str {
        in_radix(number.cast_unsigned(), 16, out)
    }

    #[java("static Integer.toBinaryString")]
    fn int_in_binary<'a>(number: i32, out: &'a mut String) -> &'a str {
        in_radix(number.cast_unsigned().into(), 2, out)
    }

    #[java("static Long.toBinaryString")]
    fn long_in_binary<'a>(number: i64, out: &'a mut String) -> &'a str {
        in_radix(number.cast_unsigned(), 2, out)
    }

    #[java("static Integer.compare", "static Long.compare", "Integer.compareTo", "Long.compareTo")]
    fn compare_whole(number: i64, other: i64) -> i32 {
        number.cmp(&other) as i32
    }

    #[java("static Short.compare", "static Byte.compare", "Short.compareTo", "Byte.compareTo")]
    fn compare_small(number: i16, other: i16) -> i32 {
        i32::from(number) - i32::from(other)
    }

    #[java("static Double.compare", "static Float.compare", "Double.compareTo", "Float.compareTo")]
    pub fn compare_floating(number: f64, other: f64) -> i32 {
        order(number, other) as i32
    }

    #[java("static Boolean.compare", "Boolean.compareTo")]
    fn compare_booleans(value: bool, other: bool) -> i32 {
        value.cmp(&other) as i32
    }

    #[java("static Integer.signum", "static Long.signum")]
    fn sign(number: i64) -> i32 {
        number.signum() as i32
    }

    #[java("static Double.isNaN", "static Float.isNaN", "Double.isNaN", "Float.isNaN")]
    fn is_nan(number: f64) -> bool {
        number.is_nan()
    }

    #[java("static Double.isInfinite", "static Float.isInfinite", "Double.isInfinite", "Float.isInfinite")]
    fn is_infinite(number: f64) -> bool {
        number.is_infinite()
    }

    #[java("static Double.isFinite", "static Float.isFinite")]
    fn is_finite(number: f64) -> bool {
        number.is_finite()
    }

    #[java("static Math.toIntExact")]
    pub fn exact_int(number: i64) -> Result<i32> {
        let Ok(narrow) = number.try_into() else {
            throw!(ArithmeticException, "overflow: {number} does not fit the type int")
        };
        Ok(narrow)
    }

    #[java("const Integer.MAX_VALUE")]
    fn largest_int() -> i32 {
        i32::MAX
    }

    #[java("const Integer.MIN_VALUE")]
    fn least_int() -> i32 {
        i32::MIN
    }

    #[java("const Long.MAX_VALUE")]
    fn largest_long() -> i64 {
        i64::MAX
    }

    #[java("const Long.MIN_VALUE")]
    fn least_long() -> i64 {
        i64::MIN
    }

    #[java("const Short.MAX_VALUE")]
    fn largest_short() -> i16 {
        i16::MAX
    }

    #[java("const Short.MIN_VALUE")]
    fn least_short() -> i16 {
        i16::MIN
    }

    #[java("const Byte.MAX_VALUE")]
    fn largest_byte() -> i8 {
        i8::MAX
    }

    #[java("const Byte.MIN_VALUE")]
    fn least_byte() -> i8 {
        i8::MIN
    }

    #[java("const Double.MAX_VALUE")]
    fn largest_double() -> f64 {
        f64::MAX
    }

    #[java("const Double.MIN_VALUE")]
    fn tiniest_double() -> f64 {
        f64::from_bits(1)
    }

    #[java("const Double.NaN")]
    fn not_a_number() -> f64 {
        f64::NAN
    }

    #[java("const Double.POSITIVE_INFINITY")]
    fn infinity() -> f64 {
        f64::INFINITY
    }

    #[java("const Double.NEGATIVE_INFINITY")]
    fn negative_infinity() -> f64 {
        f64::NEG_INFINITY
    }

    #[java("const Float.MAX_VALUE")]
    fn largest_float() -> f32 {
        f32::MAX
    }

    #[java("const Float.MIN_VALUE")]
    fn tiniest_float() -> f32 {
        f32::from_bits(1)
    }

    #[java("const Float.NaN")]
    fn not_a_float() -> f32 {
        f32::NAN
    }

    #[java("const Boolean.TRUE -> Boolean")]
    fn yes() -> bool {
        true
    }

    #[java("const Boolean.FALSE -> Boolean")]
    fn no() -> bool {
        false
    }
);
