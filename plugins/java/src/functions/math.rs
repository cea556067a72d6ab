//! `Math`, and the routines of Talend's that are the same functions.

use rowmill_sdk::Result;

use super::boxed::exact_int;
use crate::{
    exception::{exception, throw},
    run::Zone,
    table::{access::Random, functions},
};

fn fitting<T>(result: Option<T>) -> Result<T> {
    result
        .ok_or_else(|| exception("ArithmeticException", "overflow: the result does not fit its type".into()))
}

/// An exact result, or what Java gives in its place if the job's integers wrap round.
fn fitting_or<T>(result: Option<T>, wrapped: T, zone: &Zone) -> Result<T> {
    fitting(result.or(zone.job.wraps_integers.then_some(wrapped)))
}

functions!(
    /// Math.abs(Integer.MIN_VALUE) => error overflow
    #[java("static Math.abs")]
    fn abs_int(number: i32, zone: &Zone) -> Result<i32> {
        fitting_or(number.checked_abs(), number, zone)
    }

    #[java("static Math.abs")]
    fn abs_long(number: i64, zone: &Zone) -> Result<i64> {
        fitting_or(number.checked_abs(), number, zone)
    }

    #[java("static Math.abs")]
    fn abs_float(number: f32) -> f32 {
        number.abs()
    }

    #[java("static Math.max", "static Integer.max")]
    fn max_int(number: i32, other: i32) -> i32 {
        number.max(other)
    }

    #[java("static Math.max", "static Long.max")]
    fn max_long(number: i64, other: i64) -> i64 {
        number.max(other)
    }

    #[java("static Math.max", "static Float.max")]
    fn max_float(number: f32, other: f32) -> f32 {
        max_double(number.into(), other.into()) as f32
    }

    /// Math.max(1.0, Double.NaN) => NaN
    #[java("static Math.max", "static Double.max")]
    fn max_double(number: f64, other: f64) -> f64 {
        if number.is_nan() || (!other.is_nan() && number.total_cmp(&other).is_gt()) { number } else { other }
    }

    #[java("static Math.min", "static Integer.min")]
    fn min_int(number: i32, other: i32) -> i32 {
        number.min(other)
    }

    #[java("static Math.min", "static Long.min")]
    fn min_long(number: i64, other: i64) -> i64 {
        number.min(other)
    }

    #[java("static Math.min", "static Float.min")]
    fn min_float(number: f32, other: f32) -> f32 {
        -max_float(-number, -other)
    }

    #[java("static Math.min", "static Double.min")]
    fn min_double(number: f64, other: f64) -> f64 {
        -max_double(-number, -other)
    }

    /// Math.round(-2.5) => -2
    /// Math.round(1e19) => error overflow
    #[java("static Math.round", "static DataOperation.FIX")]
    pub fn round(number: f64, zone: &Zone) -> Result<i64> {
        let below = number.floor();
        let rounded = if number - below >= 0.5 { below + 1.0 } else { below };
        fitting_or((rounded as i128).try_into().ok(), rounded as i64, zone)
    }

    #[java("static Math.round")]
    fn round_float(number: f32, zone: &Zone) -> Result<i32> {
        let rounded = round(number.into(), zone)?;
        fitting_or(rounded.try_into().ok(), number as i32, zone)
    }

    #[java("static Math.signum")]
    fn sign(number: f64) -> f64 {
        if number == 0.0 { number } else { number.signum() }
    }

    #[java("static Math.signum")]
    fn sign_float(number: f32) -> f32 {
        sign(number.into()) as f32
    }

    #[java("static Math.pow")]
    fn power(base: f64, exponent: f64) -> f64 {
        // C's `pow` gives 1 for these.
        if exponent.is_nan() || (base.abs() == 1.0 && exponent.is_infinite()) {
            f64::NAN
        } else {
            base.powf(exponent)
        }
    }

    #[java("static Math.atan2")]
    fn angle(y: f64, x: f64) -> f64 {
        y.atan2(x)
    }

    #[java("static Math.hypot")]
    fn hypotenuse(x: f64, y: f64) -> f64 {
        x.hypot(y)
    }

    /// Math.floorDiv(-7, 2) + "|" + Math.floorMod(-7, 2) => -4|1
    #[java("static Math.floorDiv")]
    fn floor_divide(number: i64, divisor: i64) -> Result<i64> {
        let is_inexact = floor_modulo(number, divisor)? != 0;
        Ok(fitting(number.checked_div(divisor))? - i64::from(is_inexact && (number < 0) != (divisor < 0)))
    }

    #[java("static Math.floorDiv")]
    fn floor_divide_int(number: i32, divisor: i32) -> Result<i32> {
        exact_int(floor_divide(number.into(), divisor.into())?)
    }

    #[java("static Math.floorMod")]
    fn floor_modulo(number: i64, divisor: i64) -> Result<i64> {
        if divisor == 0 {
            throw!(ArithmeticException, "{number} can't be divided by zero");
        }
        let rest = number.wrapping_rem(divisor);
        Ok(if rest != 0 && (rest < 0) != (divisor < 0) { rest + divisor } else { rest })
    }

    #[java("static Math.floorMod")]
    fn floor_modulo_int(number: i64, divisor: i32) -> Result<i32> {
        exact_int(floor_modulo(number, divisor.into())?)
    }

    #[java("static Math.addExact", "static Integer.sum")]
    fn add_int(number: i32, other: i32) -> Result<i32> {
        fitting(number.checked_add(other))
    }

    #[java("static Math.addExact", "static Long.sum")]
    fn add_long(number: i64, other: i64) -> Result<i64> {
        fitting(number.checked_add(other))
    }

    #[java("static Math.multiplyExact")]
    fn multiply_int(number: i32, other: i32) -> Result<i32> {
        fitting(number.checked_mul(other))
    }

    #[java("static Math.multiplyExact")]
    fn multiply_long(number: i64, other: i64) -> Result<i64> {
        fitting(number.checked_mul(other))
    }

    #[java("static Math.random")]
    fn random(random: Random) -> f64 {
        random.rng().f64()
    }

    #[java("const Math.PI")]
    fn pi() -> f64 {
        std::f64::consts::PI
    }

    #[java("const Math.E")]
    fn e() -> f64 {
        std::f64::consts::E
    }

    #[java("static Math.abs", "static Mathematical.ABS")]
    fn abs(number: f64) -> f64 {
        number.abs()
    }

    #[java("static Math.floor")]
    fn floor(number: f64) -> f64 {
        number.floor()
    }

    #[java("static Math.ceil")]
    fn ceil(number: f64) -> f64 {
        number.ceil()
    }

    #[java("static Math.rint")]
    fn round_ties_even(number: f64) -> f64 {
        number.round_ties_even()
    }

    #[java("static Math.sqrt", "static Mathematical.SQRT")]
    fn sqrt(number: f64) -> f64 {
        number.sqrt()
    }

    #[java("static Math.cbrt")]
    fn cbrt(number: f64) -> f64 {
        number.cbrt()
    }

    #[java("static Math.exp", "static Mathematical.EXP")]
    fn exp(number: f64) -> f64 {
        number.exp()
    }

    #[java("static Math.log", "static Mathematical.LN")]
    fn ln(number: f64) -> f64 {
        number.ln()
    }

    #[java("static Math.log10")]
    fn log10(number: f64) -> f64 {
        number.log10()
    }

    #[java("static Math.sin", "static Mathematical.SIN")]
    fn sin(number: f64) -> f64 {
        number.sin()
    }

    #[java("static Math.cos", "static Mathematical.COS")]
    fn cos(number: f64) -> f64 {
        number.cos()
    }

    #[java("static Math.tan", "static Mathematical.TAN")]
    fn tan(number: f64) -> f64 {
        number.tan()
    }

    #[java("static Math.asin", "static Mathematical.ASIN")]
    fn asin(number: f64) -> f64 {
        number.asin()
    }

    #[java("static Math.acos", "static Mathematical.ACOS")]
    fn acos(number: f64) -> f64 {
        number.acos()
    }

    #[java("static Math.atan", "static Mathematical.ATAN")]
    fn atan(number: f64) -> f64 {
        number.atan()
    }

    #[java("static Math.sinh", "static Mathematical.SINH")]
    fn sinh(number: f64) -> f64 {
        number.sinh()
    }

    #[java("static Math.cosh", "static Mathematical.COSH")]
    fn cosh(number: f64) -> f64 {
        number.cosh()
    }

    #[java("static Math.tanh", "static Mathematical.TANH")]
    fn tanh(number: f64) -> f64 {
        number.tanh()
    }

    #[java("static Math.toRadians")]
    fn to_radians(number: f64) -> f64 {
        number.to_radians()
    }

    #[java("static Math.toDegrees")]
    fn to_degrees(number: f64) -> f64 {
        number.to_degrees()
    }
);
