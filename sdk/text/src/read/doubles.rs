//! Doubles in plain digits, read for 64 cells at a time.
//!
//! The digits, the nearest double and the check of the spelling each wait for the one before. With a loop for
//! each, the processor works on many cells at once.

use super::{
    Span,
    kernels::{self, Scaled},
    shared::window_at,
    usual::{CELLS, Swept},
};
use crate::lanes::{Lanes, Vectorized};

/// Reads those of the `chosen` cells that [`kernels::scaled`] takes.
pub(super) struct Doubles<'a> {
    pub bytes: &'a [u8],
    pub cells: &'a [Span],
    pub chosen: u64,
    pub point: u8,
    pub thousands: Option<u8>,
    /// If not, no cell counts as verbatim.
    pub checks_spelling: bool,
    pub values: &'a mut [f64],
}

impl Vectorized for Doubles<'_> {
    type Output = Swept;

    #[inline(always)]
    fn run(self, _: impl Lanes) -> Swept {
        let mut numbers = [Scaled { negative: false, unscaled: 0, places: 0 }; CELLS];
        let (mut read, mut verbatim) = (0, 0);
        for (row, (number, &cell)) in numbers.iter_mut().zip(self.cells).enumerate() {
            if self.chosen >> row & 1 == 1
                && let Some(window) = window_at(self.bytes, cell)
                && let Some(scaled) = kernels::scaled(window, cell.len(), self.point, self.thousands)
            {
                *number = scaled;
                read |= 1 << row;
                verbatim |= u64::from(scaled.is_tidy(window, cell.len())) << row;
            }
        }
        for (value, number) in self.values.iter_mut().zip(&numbers) {
            let size = number.nearest_double().unwrap_or_else(|| near_tie(number));
            // Signs are hard to predict.
            *value = f64::from_bits(size.to_bits() | u64::from(number.negative) << 63);
        }
        if !self.checks_spelling {
            return Swept { read, verbatim: 0 };
        }
        for (row, (&value, number)) in self.values.iter().zip(&numbers).enumerate() {
            verbatim &= !(u64::from(!number.is_shortest(value)) << row);
        }
        Swept { read, verbatim }
    }
}

/// The double that is nearest to a number's size, which the standard library finds however near a tie it is.
#[cold]
fn near_tie(number: &Scaled) -> f64 {
    format!("{}e-{}", number.unscaled, number.places).parse().expect("digits and an exponent are a double")
}
