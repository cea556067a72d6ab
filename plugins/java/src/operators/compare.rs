//! Comparisons. `==` compares values, and null equals only null.

use rowmill_sdk::Decimal;

use crate::{
    jars::{self, JvmObject},
    run::JavaDate,
    table::{Narrow, Wide, functions},
    value::{Kind, Val},
};

macro_rules! ordered {
    ($module:ident, $rust:ty, $prefix:literal) => {
        ordered!($module, $rust, $prefix, less <, at_most <=, more >, at_least >=);
    };
    ($module:ident, $rust:ty, $prefix:literal, $($name:ident $symbol:tt),*) => {
        pub mod $module {
            use super::*;

            functions!(
                $(
                    #[java(concat!("operator ", $prefix, stringify!($symbol)))]
                    fn $name(left: $rust, right: $rust) -> bool {
                        left $symbol right
                    }
                )*

                #[java(concat!("operator ", $prefix, "=="))]
                fn equal(left: Option<$rust>, right: Option<$rust>) -> bool {
                    left == right
                }
            );
        }
    };
}

ordered!(int, i32, "");
ordered!(long, i64, "");
ordered!(float, f32, "");
ordered!(double, f64, "");
ordered!(decimal, &Decimal, "");
ordered!(date, JavaDate, "");
ordered!(narrow, Narrow, "narrow");
ordered!(wide, Wide, "wide");

functions!(
    /// "ab".substring(1) == "b" => true
    #[java("operator ==")]
    fn equal_texts(left: Option<&str>, right: Option<&str>) -> bool {
        left == right
    }

    #[java("operator ==")]
    fn equal_booleans(left: Option<bool>, right: Option<bool>) -> bool {
        left == right
    }

    /// `==` where a type is known only at run time.
    ///
    /// (Object) 1L == 1 => true
    #[java("operator same")]
    fn same(left: &Val, right: &Val) -> bool {
        left.equals(right) || left.as_decimal().is_some_and(|left| Some(left) == right.as_decimal())
    }

    /// (Object) "a" instanceof String => true
    #[java("operator instanceof")]
    fn is_instance(value: &Val, class: &str) -> bool {
        match value.any_object() {
            Some(object) if object.is_a(class) => true,
            Some(_) => value
                .object::<JvmObject>()
                .is_some_and(|object| class != "String" && jars::becomes(object.ty, class)),
            None => !value.is_null() && value.ty().is_a(class),
        }
    }

    #[java("operator identical")]
    fn is_identical(left: &Val, right: &Val) -> bool {
        match () {
            _ if let Some((left, right)) = left.object().zip(right.object()) => {
                JvmObject::is_identical(left, right)
            }
            _ if left.is(Kind::Object) => left.identity() == right.identity(),
            _ => left.is_null() && right.is_null(),
        }
    }
);
