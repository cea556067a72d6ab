//! Java's exceptions. Each is an [`Error`] whose code is its class.

use rowmill_sdk::{Error, ErrorKind};

use crate::syntax::Span;

/// Each class, and the class that it extends.
const CLASSES: [(&str, &str); 25] = [
    ("Throwable", "Object"),
    ("Error", "Throwable"),
    ("OutOfMemoryError", "Error"),
    ("StackOverflowError", "Error"),
    ("Exception", "Throwable"),
    ("InterruptedException", "Exception"),
    ("IOException", "Exception"),
    ("FileNotFoundException", "IOException"),
    ("UnsupportedEncodingException", "IOException"),
    ("NoSuchAlgorithmException", "Exception"),
    ("ParseException", "Exception"),
    ("RuntimeException", "Exception"),
    ("ArithmeticException", "RuntimeException"),
    ("ClassCastException", "RuntimeException"),
    ("IllegalArgumentException", "RuntimeException"),
    ("NumberFormatException", "IllegalArgumentException"),
    ("PatternSyntaxException", "IllegalArgumentException"),
    ("IllegalStateException", "RuntimeException"),
    ("IndexOutOfBoundsException", "RuntimeException"),
    ("ArrayIndexOutOfBoundsException", "IndexOutOfBoundsException"),
    ("StringIndexOutOfBoundsException", "IndexOutOfBoundsException"),
    ("NegativeArraySizeException", "RuntimeException"),
    ("NoSuchElementException", "RuntimeException"),
    ("NullPointerException", "RuntimeException"),
    ("UnsupportedOperationException", "RuntimeException"),
];

/// An exception of one of the known classes.
#[cold]
pub fn exception(class: &'static str, message: String) -> Error {
    debug_assert!(find_class(class).is_some(), "{class} is not in the list of exceptions");
    Error::new(message).with_code(class)
}

/// Returns an exception with a formatted message: `throw!(ArithmeticException, "{n} / 0")`.
macro_rules! throw {
    ($class:ident, $($format:tt)*) => {
        return Err($crate::exception::exception(stringify!($class), format!($($format)*)))
    };
}
pub(crate) use throw;

pub fn find_class(name: &str) -> Option<&'static str> {
    CLASSES.iter().map(|(class, _)| *class).find(|class| *class == name)
}

pub fn parent_class(name: &str) -> Option<&'static str> {
    CLASSES.iter().find(|(class, _)| *class == name).map(|(_, parent)| *parent)
}

pub fn class_of(error: &Error) -> &'static str {
    error.code.as_deref().and_then(find_class).unwrap_or("RuntimeException")
}

/// An exception on its way out.
#[derive(Clone)]
pub struct Thrown {
    pub error: Error,
    /// The operation that failed, unless the message needs no more.
    cause: Option<Span>,
    fatal: bool,
}

impl Thrown {
    /// The failure of an operation, which the final message will quote.
    #[cold]
    pub fn in_operation(error: Error, operation: &Span) -> Box<Self> {
        let mut thrown = Self::at(error, operation);
        thrown.cause = Some(operation.clone()).filter(|_| !thrown.is_fatal());
        thrown
    }

    #[cold]
    pub fn at(mut error: Error, span: &Span) -> Box<Self> {
        error.place.get_or_insert_with(|| span.place());
        let fatal = error.kind != ErrorKind::Failure || error.exit_code.is_some();
        Box::new(Self { error, cause: None, fatal })
    }

    /// A failure that is not the code's own.
    pub fn fatal(error: Error) -> Box<Self> {
        Box::new(Self { error, cause: None, fatal: true })
    }

    /// `operand` was null where `operation` needs a value.
    #[cold]
    pub fn null(operand: &Span, operation: &Span) -> Box<Self> {
        let error = exception("NullPointerException", format!("`{}` is null", operand.excerpt()))
            .help("test it for null first, or use `?.` or `??`")
            .at_place(operand.place());
        if operand.text() == operation.text() {
            Self::at(error, operand)
        } else {
            Self::in_operation(error, operation)
        }
    }

    /// Whether it ends the work, rather than one row. Nothing catches such an error.
    pub fn is_fatal(&self) -> bool {
        self.fatal
    }

    pub fn into_error(mut self) -> Error {
        if let Some(cause) = self.cause {
            self.error.message = format!("{}, in `{}`", self.error.message, cause.excerpt());
        }
        self.error
    }
}
