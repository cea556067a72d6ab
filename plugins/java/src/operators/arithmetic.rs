//! Arithmetic and logic. Where Java would wrap round, an integer overflows.

use std::fmt::Display;

use rowmill_sdk::{Decimal, Error, Result};

use crate::{exception::exception, table::functions};

#[cold]
fn failure(left: impl Display, symbol: &str, right: i64, kind: &str) -> Error {
    match (symbol, right) {
        ("/" | "%", 0) => exception("ArithmeticException", format!("division of {left} by zero")),
        _ => {
            exception("ArithmeticException", format!("overflow: {left} {symbol} {right} does not fit {kind}"))
        }
    }
}

macro_rules! integer {
    ($module:ident, $rust:ty, $unsigned:ty, $kind:literal) => {
        pub mod $module {
            use super::*;

            functions!(
                #[java("operator +")]
                fn add(left: $rust, right: $rust) -> Result<$rust> {
                    left.checked_add(right).ok_or_else(|| failure(left, "+", right.into(), $kind))
                }

                #[java("operator -")]
                fn subtract(left: $rust, right: $rust) -> Result<$rust> {
                    left.checked_sub(right).ok_or_else(|| failure(left, "-", right.into(), $kind))
                }

                #[java("operator *")]
                fn multiply(left: $rust, right: $rust) -> Result<$rust> {
                    left.checked_mul(right).ok_or_else(|| failure(left, "*", right.into(), $kind))
                }

                #[java("operator wrapping+")]
                fn add_wrapping(left: $rust, right: $rust) -> $rust {
                    left.wrapping_add(right)
                }

                #[java("operator wrapping-")]
                fn subtract_wrapping(left: $rust, right: $rust) -> $rust {
                    left.wrapping_sub(right)
                }

                #[java("operator wrapping*")]
                fn multiply_wrapping(left: $rust, right: $rust) -> $rust {
                    left.wrapping_mul(right)
                }

                #[java("operator /")]
                fn divide(left: $rust, right: $rust) -> Result<$rust> {
                    left.checked_div(right).ok_or_else(|| failure(left, "/", right.into(), $kind))
                }

                #[java("operator %")]
                fn remainder(left: $rust, right: $rust) -> Result<$rust> {
                    if right == 0 { Err(failure(left, "%", 0, $kind)) } else { Ok(left.wrapping_rem(right)) }
                }

                #[java("operator negate")]
                fn negate(number: $rust) -> Result<$rust> {
                    subtract(0, number)
                }

                #[java("operator &")]
                fn and(left: $rust, right: $rust) -> $rust {
                    left & right
                }

                #[java("operator |")]
                fn or(left: $rust, right: $rust) -> $rust {
                    left | right
                }

                #[java("operator ^")]
                fn either(left: $rust, right: $rust) -> $rust {
                    left ^ right
                }

                #[java("operator <<")]
                fn shift_left(bits: $rust, places: i64) -> $rust {
                    bits.wrapping_shl(places as u32)
                }

                #[java("operator >>")]
                fn shift_right(bits: $rust, places: i64) -> $rust {
                    bits.wrapping_shr(places as u32)
                }

                #[java("operator >>>")]
                fn shift_right_unsigned(bits: $rust, places: i64) -> $rust {
                    (bits as $unsigned).wrapping_shr(places as u32) as $rust
                }
            );
        }
    };
}

integer!(int, i32, u32, "an int");
integer!(long, i64, u64, "a long");

macro_rules! floating {
    ($module:ident, $rust:ty, $($name:ident $symbol:tt),*) => {
        pub mod $module {
            super::functions!(
                $(
                    #[java(concat!("operator ", stringify!($symbol)))]
                    fn $name(left: $rust, right: $rust) -> $rust {
                        left $symbol right
                    }
                )*

                #[java("operator negate")]
                fn negate(number: $rust) -> $rust {
                    -number
                }
            );
        }
    };
}

floating!(float, f32, add +, subtract -, multiply *, divide /, remainder %);
floating!(double, f64, add +, subtract -, multiply *, divide /, remainder %);

fn arithmetic(result: Result<Decimal>) -> Result<Decimal> {
    result.map_err(|error| error.with_code("ArithmeticException"))
}

functions!(
    #[java("operator +")]
    fn add(left: &Decimal, right: &Decimal) -> Result<Decimal> {
        arithmetic(left.add(right))
    }

    #[java("operator -")]
    fn subtract(left: &Decimal, right: &Decimal) -> Result<Decimal> {
        arithmetic(left.subtract(right))
    }

    #[java("operator *")]
    fn multiply(left: &Decimal, right: &Decimal) -> Result<Decimal> {
        arithmetic(left.multiply(right))
    }

    /// new BigDecimal("10.00") / 4 => 2.50
    /// new BigDecimal("2") / 3 => 0.6666666666666666666666666666666667
    #[java("operator /")]
    fn divide(left: &Decimal, right: &Decimal) -> Result<Decimal> {
        arithmetic(left.quotient(right))
    }

    /// new BigDecimal("-7.5") % 2 => -1.5
    #[java("operator %")]
    fn remainder(left: &Decimal, right: &Decimal) -> Result<Decimal> {
        arithmetic(left.remainder(right))
    }

    #[java("operator negate")]
    fn negate(number: &Decimal) -> Decimal {
        number.negate()
    }

    #[java("operator !")]
    fn not(value: bool) -> bool {
        !value
    }

    #[java("operator &")]
    fn and(left: bool, right: bool) -> bool {
        left & right
    }

    #[java("operator |")]
    fn or(left: bool, right: bool) -> bool {
        left | right
    }

    #[java("operator ^")]
    fn either(left: bool, right: bool) -> bool {
        left ^ right
    }
);
