//! `BigDecimal`.

use rowmill_sdk::{Decimal, Result};

use crate::table::functions;

functions!(
    #[java("new BigDecimal")]
    fn parse(text: &str) -> Result<Decimal> {
        text.parse().map_err(|error: rowmill_sdk::Error| error.with_code("NumberFormatException"))
    }

    #[java("BigDecimal.add")]
    fn add(number: &Decimal, other: &Decimal) -> Result<Decimal> {
        number.add(other)
    }

    /// new BigDecimal("2.50").multiply(new BigDecimal("1.1")) => 2.750
    #[java("BigDecimal.multiply")]
    fn multiply(number: &Decimal, other: &Decimal) -> Result<Decimal> {
        number.multiply(other)
    }
);
