//! The methods that everything has.

use rowmill_sdk::Result;

use crate::{
    functions::string,
    run::Zone,
    table::plain_functions,
    types::Ty,
    value::{Class, Val},
};

struct ClassName(String);

impl Class for ClassName {
    const TYPE: Ty = Ty::Class("Class", &[]);

    fn write(&self, out: &mut String, _zone: &Zone) -> Result<()> {
        out.extend(["class ", &self.0]);
        Ok(())
    }

    fn equals(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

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

    #[java("Object.compareTo")]
    fn compare(value: &Val, other: &Val) -> Result<i32> {
        match value.as_str().zip(other.as_str()) {
            Some((text, other)) => Ok(string::compare(text, other)),
            None => Ok(super::hashed::compare(value, other)? as i32),
        }
    }

    /// ((Object) "a").getClass() => class java.lang.String
    #[java("Object.getClass")]
    fn class_of(value: &Val) -> ClassName {
        ClassName(value.ty().full_name())
    }

    /// Integer.class.getSimpleName() => Integer
    #[java("operator class")]
    fn class_named(name: &str) -> ClassName {
        ClassName(name.into())
    }

    #[java("Class.getName", "Class.getCanonicalName")]
    fn name(class: &ClassName) -> &str {
        &class.0
    }

    #[java("Class.getSimpleName")]
    fn simple_name(class: &ClassName) -> &str {
        class.0.rsplit('.').next().unwrap_or_default()
    }
);
