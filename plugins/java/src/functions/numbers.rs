//! The boxed numbers, and Talend's `Numeric`.

use rowmill_sdk::Result;

use crate::{
    exception::{exception, throw},
    table::{access::Sequences, functions},
    value::Val,
};

functions!(
    /// Integer.parseInt("-12") => -12
    /// Integer.parseInt("1x") => error "1x" is not an int
    #[java("static Integer.parseInt", "static Integer.valueOf -> Integer")]
    fn parse_int(text: &str) -> Result<i32> {
        text.parse().map_err(|_| {
            exception("NumberFormatException", format!("{} is not an int", Val::from(text).shown()))
        })
    }

    #[java("const Integer.MAX_VALUE")]
    fn largest_int() -> i32 {
        i32::MAX
    }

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
);
