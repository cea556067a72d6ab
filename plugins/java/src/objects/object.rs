//! The methods that everything has.

use rowmill_sdk::Result;

use crate::{run::Zone, table::plain_functions, value::Val};

plain_functions!(
    /// ((Object) 1.5).toString() => 1.5
    #[java("Object.toString", "static String.valueOf", "static Objects.toString")]
    fn to_string<'a>(value: &Val, zone: &Zone, out: &'a mut String) -> Result<&'a str> {
        value.write(out, zone).map(|()| out.as_str())
    }

    /// ((Object) 1).equals(1L) => false
    #[java("Object.equals", "static Objects.equals")]
    fn equals(value: &Val, other: &Val) -> bool {
        value.equals(other)
    }

    /// "hello".hashCode() => 99162322
    #[java("Object.hashCode", "static Objects.hashCode")]
    fn hash_code(value: &Val) -> i32 {
        value.hash_code()
    }

    #[java("static Objects.isNull")]
    fn is_null(value: &Val) -> bool {
        value.is_null()
    }

    #[java("static Objects.nonNull")]
    fn is_not_null(value: &Val) -> bool {
        !value.is_null()
    }
);
