//! Arithmetic on `decimal(p,s)`, as integers. The checker gives each result enough digits, and the
//! operands of a sum the same scale, so nothing here can overflow.

use crate::table::{Narrow, Wide, functions};

const POWERS_OF_TEN: [i128; 39] = {
    let (mut powers, mut places) = ([1; 39], 1);
    while places < powers.len() {
        powers[places] = powers[places - 1] * 10;
        places += 1;
    }
    powers
};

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
);
