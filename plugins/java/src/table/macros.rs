//! The macros that fill the table.

/// Defines functions, and lists them in a static named `TABLE`. See the [module](super).
macro_rules! functions {
    ($($functions:tt)*) => { $crate::table::define!(column_loop; $($functions)*); };
}

/// As [`functions!`], for those that a loop of their own would not speed up. They compile faster.
macro_rules! plain_functions {
    ($($functions:tt)*) => { $crate::table::define!(no_loop; $($functions)*); };
}

macro_rules! column_loop {
    ($name:ident($($parameter:ident: $kind:ty),*)) => {{
        fn whole_columns<'a>(mut columns: Columns, faults: &mut Faults) -> $crate::run::Vector {
            $(let mut $parameter = <$kind as Argument>::Reader::open(&mut columns);)*
            fill(columns.rows, columns.ty, faults, |row, sink| {
                Output::add_to(self::$name($(Argument::read(&mut $parameter, row)?),*), sink)
            })
        }
        Some(whole_columns)
    }};
}

macro_rules! no_loop {
    ($($signature:tt)*) => {
        None
    };
}

macro_rules! define {
    ($make_loop:ident; $(
        $(#[doc = $doc:literal])*
        #[java($($java:expr),+ $(,)?)]
        $visibility:vis fn $name:ident $(<$life:lifetime>)? ($($parameter:ident: $kind:ty),* $(,)?)
            $(-> $result:ty)? $body:block
    )*) => {
        $(
            $(#[doc = $doc])*
            #[inline]
            #[allow(clippy::ptr_arg, clippy::too_many_arguments)]
            $visibility fn $name $(<$life>)? ($($parameter: $kind),*) $(-> $result)? $body
        )*

        #[allow(unused_mut, unused_variables, unused_parens, unused_imports)]
        #[allow(clippy::extra_unused_lifetimes, clippy::unit_arg, clippy::let_unit_value)]
        pub static TABLE: &[$crate::table::Function] = &[$({
            use $crate::table::{Argument, Columns, Fault, Faults, Function, Output, Reader as _, Row, fill};
            use $crate::{native::{Context, Operand, Operands, Out}, tree::Node};

            #[inline(always)]
            fn one_row(mut row: Row) -> std::result::Result<$crate::value::Val, Fault> {
                $(let $parameter = Argument::take(&mut row)?;)*
                let result = self::$name($($parameter),*);
                if row.env.callbacks.has_failed()
                    && let Some(thrown) = row.env.callbacks.take_failure()
                {
                    return Err(Fault::Thrown(thrown));
                }
                Output::into_val(result, row.ty)
            }

            $crate::native::with_abi! {
                [] fn direct(context: &mut Context, node: &Node, operands: Operands, out: Out) -> Operand {
                    $crate::native::call_directly(context, node, operands, out, one_row)
                }
            }

            const fn describe<'a>() -> Function {
                Function {
                    names: &[$($java),+],
                    #[cfg(test)]
                    doc: concat!($($doc, "\n"),*),
                    parameters: const { &[$(<$kind as Argument>::PARAMETER),*] },
                    result: <($($result)?) as Output>::TYPE,
                    nullable: <($($result)?) as Output>::NULLABLE,
                    fresh: <($($result)?) as Output>::FRESH,
                    one: one_row,
                    direct,
                    column_loop: $crate::table::$make_loop!($name($($parameter: $kind),*)),
                }
            }
            describe()
        }),*];
    };
}

/// Defines `int` fields of a class, for Rust and for Java, and lists them in `fields::TABLE`.
macro_rules! constants {
    ($class:literal: $($name:ident $number:literal,)*) => {
        $(#[allow(dead_code)] const $name: i32 = $number;)*

        #[allow(non_snake_case)]
        pub mod fields {
            $crate::table::plain_functions!($(
                #[java(concat!("const ", $class, ".", stringify!($name)))]
                fn $name() -> i32 {
                    $number
                }
            )*);
        }
    };
}

/// Defines an enum, for Rust and for Java, and lists its constants in `$module::TABLE`.
macro_rules! enumeration {
    ($name:ident as $path:literal in $module:ident: $($constant:ident)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        pub enum $name { $($constant),* }

        impl $name {
            #[allow(dead_code)]
            const ALL: &[Self] = &[$(Self::$constant),*];
        }

        impl $crate::value::Class for $name {
            const TYPE: $crate::types::Ty = $crate::types::Ty::Class(stringify!($name), &[]);

            fn write(&self, out: &mut String, _zone: &$crate::run::Zone) -> rowmill_sdk::Result<()> {
                Ok(std::fmt::Write::write_fmt(out, format_args!("{self:?}"))?)
            }

            fn equals(&self, other: &Self) -> bool {
                self == other
            }

            fn compare(&self, other: &Self) -> Option<std::cmp::Ordering> {
                Some((*self as u8).cmp(&(*other as u8)))
            }
        }

        #[allow(non_snake_case)]
        pub mod $module {
            $crate::table::plain_functions!($(
                #[java(concat!("const ", $path, ".", stringify!($constant)))]
                fn $constant() -> super::$name {
                    super::$name::$constant
                }
            )*);
        }
    };
}

pub(crate) use {column_loop, constants, define, enumeration, functions, no_loop, plain_functions};
