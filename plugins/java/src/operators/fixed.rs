//! Arithmetic on `decimal(p,s)`, as integers. The checker gives each result enough digits, and the
//! operands of a sum the same scale, so no operation can overflow.

use rowmill_sdk::{Decimal, Result, Rounding};

use super::exactly;
use crate::{
    exception::throw,
    table::{Narrow, Target, Wide, functions},
    types::Ty,
    value::Val,
};

const POWERS_OF_TEN: [i128; 39] = {
    let (mut powers, mut places) = ([1; 39], 1);
    while places < powers.len() {
        powers[places] = powers[places - 1] * 10;
        places += 1;
    }
    powers
};

/// The same digits, if the type `to`, which has their scale, holds that many.
#[inline]
fn fitted(unscaled: i128, to: Ty) -> Result<i128> {
    match to {
        Ty::Fixed(precision, scale) if unscaled.abs() >= POWERS_OF_TEN[usize::from(precision)] => {
            exactly(&Val::decimal(Decimal::new(unscaled, scale.into())), to).map(|_| unscaled)
        }
        _ => Ok(unscaled),
    }
}

/// What rounding adds to a quotient that left `rest`.
#[inline(always)]
fn carry(is_odd: bool, rest: i128, divisor: i128, rounding: Rounding) -> Result<i8> {
    let (is_negative, half) =
        ((rest < 0) != (divisor < 0), (rest.unsigned_abs() * 2).cmp(&divisor.unsigned_abs()));
    let moves = rest != 0 && rounding.moves_out(is_negative, is_odd, half)?;
    Ok(i8::from(moves) * if is_negative { -1 } else { 1 })
}

functions!(
    #[java("operator narrow+")]
    fn add_narrow(left: Narrow, right: Narrow) -> Narrow {
        Narrow(left.0.wrapping_add(right.0))
    }

    #[java("operator wide+")]
    fn add_wide(left: Wide, right: Wide) -> Wide {
        Wide(left.0.wrapping_add(right.0))
    }

    #[java("operator narrow-")]
    fn subtract_narrow(left: Narrow, right: Narrow) -> Narrow {
        Narrow(left.0.wrapping_sub(right.0))
    }

    #[java("operator wide-")]
    fn subtract_wide(left: Wide, right: Wide) -> Wide {
        Wide(left.0.wrapping_sub(right.0))
    }

    #[java("operator narrow*")]
    fn multiply_narrow(left: Narrow, right: Narrow) -> Narrow {
        Narrow(left.0.wrapping_mul(right.0))
    }

    #[java("operator widening*")]
    fn multiply_widening(left: Narrow, right: Narrow) -> Wide {
        Wide(i128::from(left.0) * i128::from(right.0))
    }

    #[java("operator wide*")]
    fn multiply_wide(left: Wide, right: Wide) -> Wide {
        Wide(left.0.wrapping_mul(right.0))
    }

    #[java("operator narrow")]
    fn of_int(number: Option<i32>) -> Option<Narrow> {
        number.map(|number| Narrow(number.into()))
    }

    #[java("operator wide")]
    fn of_long(number: Option<i64>) -> Option<Wide> {
        number.map(|number| Wide(number.into()))
    }

    #[java("operator narrow-to-narrow")]
    fn pad_narrow(number: Option<Narrow>, places: i32) -> Option<Narrow> {
        number.map(|number| Narrow(number.0.wrapping_mul(POWERS_OF_TEN[places as usize] as i64)))
    }

    #[java("operator narrow-to-wide")]
    fn pad_widening(number: Option<Narrow>, places: i32) -> Option<Wide> {
        pad_wide(number.map(|number| Wide(number.0.into())), places)
    }

    #[java("operator wide-to-wide")]
    fn pad_wide(number: Option<Wide>, places: i32) -> Option<Wide> {
        number.map(|number| Wide(number.0.wrapping_mul(POWERS_OF_TEN[places as usize])))
    }

    #[java("operator narrow<=>")]
    fn compare_narrow(left: Narrow, right: Narrow) -> i32 {
        left.0.cmp(&right.0) as i32
    }

    #[java("operator wide<=>")]
    fn compare_wide(left: Wide, right: Wide) -> i32 {
        left.0.cmp(&right.0) as i32
    }

    #[java("operator narrow/")]
    fn divide_narrow(top: Narrow, bottom: Narrow, rounding: &Rounding) -> Result<Narrow> {
        let Some(whole) = top.0.checked_div(bottom.0) else {
            throw!(ArithmeticException, "division by zero")
        };
        let rest = top.0 - whole * bottom.0;
        Ok(Narrow(whole + i64::from(carry(whole & 1 == 1, rest.into(), bottom.0.into(), *rounding)?)))
    }

    #[java("operator wide/")]
    fn divide_wide(top: Wide, bottom: Wide, rounding: &Rounding) -> Result<Wide> {
        let Some(whole) = top.0.checked_div(bottom.0) else {
            throw!(ArithmeticException, "division by zero")
        };
        Ok(Wide(whole + i128::from(carry(whole & 1 == 1, top.0 - whole * bottom.0, bottom.0, *rounding)?)))
    }

    #[java("operator narrow-into-narrow")]
    fn fit_narrow(number: Option<Narrow>, to: Target) -> Result<Option<Narrow>> {
        fit_narrowing(number.map(|number| Wide(number.0.into())), to)
    }

    #[java("operator narrow-into-wide")]
    fn fit_widening(number: Option<Narrow>, to: Target) -> Result<Option<Wide>> {
        fit_wide(number.map(|number| Wide(number.0.into())), to)
    }

    #[java("operator wide-into-narrow")]
    fn fit_narrowing(number: Option<Wide>, to: Target) -> Result<Option<Narrow>> {
        Ok(fit_wide(number, to)?.map(|number| Narrow(number.0 as i64)))
    }

    #[java("operator wide-into-wide")]
    fn fit_wide(number: Option<Wide>, to: Target) -> Result<Option<Wide>> {
        number.map(|number| fitted(number.0, to.0).map(Wide)).transpose()
    }

    #[java("operator narrow-to-double")]
    fn narrow_to_double(number: Option<Narrow>, scale: i32) -> Option<f64> {
        wide_to_double(number.map(|number| Wide(number.0.into())), scale)
    }

    #[java("operator wide-to-double")]
    fn wide_to_double(number: Option<Wide>, scale: i32) -> Option<f64> {
        number.map(|number| Decimal::new(number.0, scale).to_f64())
    }
);
