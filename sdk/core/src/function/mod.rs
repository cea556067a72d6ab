//! Lifts a plain Rust function for one value into a call over a batch. See [`macro@crate::function`].

mod values;

pub use values::{Argument, Outcome, ResultValue};

use crate::{
    BadRow, Batch, Column, Field, Result, Type, bail,
    language::{Applied, Body, BodyRef, Function},
};

/// What `#[function]` implements, for a type with the function's name.
#[doc(hidden)]
pub trait Lifted {
    const ABOUT: &str;
    const PARAMETERS: &[&str];

    fn types() -> (Vec<Type>, Type);
    fn apply(arguments: &Batch) -> Result<Applied>;
}

/// A Rust function whose parameters are `Arguments`.
#[doc(hidden)]
pub trait Plain<'a, Arguments> {
    fn types(&self) -> (Vec<Type>, Type);
    fn apply(&self, arguments: &'a Batch) -> Result<Applied>;
}

macro_rules! plain {
    ($($argument:ident $position:literal),*) => {
        impl<'a, F: Fn($($argument),*) -> R, R: Outcome, $($argument: Argument<'a>),*> Plain<'a, ($($argument,)*)>
            for F
        {
            fn types(&self) -> (Vec<Type>, Type) {
                (vec![$($argument::KIND),*], R::Value::KIND)
            }

            #[allow(unused_variables, reason = "a function may have no parameters")]
            fn apply(&self, arguments: &'a Batch) -> Result<Applied> {
                each_row(arguments.len(), |row| Some(self($($argument::read(arguments.column($position), row)?),*)))
            }
        }
    };
}

plain!();
plain!(A 0);
plain!(A 0, B 1);
plain!(A 0, B 1, C 2);
plain!(A 0, B 1, C 2, D 3);
plain!(A 0, B 1, C 2, D 3, E 4);
plain!(A 0, B 1, C 2, D 3, E 4, G 5);

/// `call` gives nothing for a row with a null that the function doesn't take.
fn each_row<R: Outcome>(rows: usize, call: impl Fn(usize) -> Option<R>) -> Result<Applied> {
    let mut failures = Vec::new();
    let values = (0..rows)
        .map(|row| call(row)?.settle().map_err(|error| failures.push(BadRow::new(row, error))).ok()?);
    Ok(Applied { column: R::Value::collect(values)?, failures })
}

pub(crate) fn offer<F: Lifted>(name: &str) -> Function {
    let (kinds, result) = F::types();
    Function {
        name: name.into(),
        about: F::ABOUT
            .lines()
            .map(|line| line.strip_prefix(' ').unwrap_or(line))
            .collect::<Vec<_>>()
            .join("\n"),
        parameters: F::PARAMETERS.iter().zip(&kinds).map(|(name, kind)| Field::new(*name, *kind)).collect(),
        result,
        body: BodyRef::new(Checked { name: name.into(), kinds, apply: F::apply }),
    }
}

struct Checked {
    name: String,
    kinds: Vec<Type>,
    apply: fn(&Batch) -> Result<Applied>,
}

impl Body for Checked {
    fn apply(&self, arguments: Batch) -> Result<Applied> {
        if !arguments.columns().iter().map(Column::kind).eq(self.kinds.iter().copied()) {
            bail!("`{}` was called with arguments of the wrong types", self.name);
        }
        let mut applied = (self.apply)(&arguments)?;
        for failure in &mut applied.failures {
            failure.error = failure.error.clone().context(format_args!("`{}`", self.name));
        }
        Ok(applied)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Value, error, function};

    /// The text before `mark`.
    #[function]
    fn before<'a>(text: &'a str, mark: &str) -> &'a str {
        text.split_once(mark).map_or(text, |(head, _)| head)
    }

    #[function]
    fn share(total: i64, parts: Option<i32>) -> Result<i64> {
        total.checked_div(parts.unwrap_or(1).into()).ok_or_else(|| error!("there are no parts"))
    }

    #[test]
    fn a_function_describes_itself() {
        let function = offer::<before>("before");
        assert_eq!(function.signature(), "before(text: string, mark: string): string");
        assert_eq!(function.about, "The text before `mark`.");
        assert_eq!(function.call_once(&["DHL|250".into(), "|".into()]).unwrap(), "DHL".into());
    }

    #[test]
    fn null_gives_null_unless_it_is_taken_and_failures_are_data() {
        let function = offer::<share>("share");
        let rows = [(Some(6_i64), Some(2)), (None, Some(2)), (Some(6), None), (Some(6), Some(0))];
        let rows = rows.map(|(total, parts)| [Value::from(total), parts.into()]);
        let applied = function.call(Batch::from_rows(&function.parameters, rows).unwrap()).unwrap();
        assert!(applied.column.values().eq([Some(3_i64), None, Some(6), None].map(Value::from)));
        let failures: Vec<_> = applied.failures.iter().map(|bad| (bad.row, bad.error.to_string())).collect();
        assert_eq!(failures, [(3, "`share`: there are no parts".into())]);
    }

    #[test]
    fn arguments_of_other_types_are_refused() {
        let arguments = Batch::new(1, vec![Column::nulls(Type::Int, 1); 2]).unwrap();
        assert!(offer::<before>("before").call(arguments).is_err());
    }
}
