//! The table of functions. Each is a plain Rust function of single values, listed in [`functions!`]:
//!
//! ```text
//! functions!(
//!     /// The text before the first `mark`, or all of it if there is none.
//!     ///
//!     /// "DHL|250".before("|") => DHL
//!     #[java("String.before")]
//!     fn before<'a>(text: &'a str, mark: &str) -> &'a str {
//!         text.split_once(mark).map_or(text, |(head, _)| head)
//!     }
//! );
//! ```
//!
//! Its Rust types say all the rest: its Java signature, what null does, and its effects. From them
//! come an entry for the walker, one for machine code, and a loop over columns. A lifetime is named `'a`.
//! Each line of the doc comment with `=>` is an example that the tests run. After `=>` stands what
//! `String.valueOf` gives, or `error` and some words of the message.
//!
//! | Name | In Java |
//! |---|---|
//! | `String.trim` | a method, whose first parameter is the receiver |
//! | `static Math.abs` | a static method |
//! | `const Math.PI` | a static field |
//! | `new BigDecimal` | a constructor |
//! | `Map.get -> V` | with a result of another type than Rust's: any Java type with no spaces, in which `E` or `K` is the receiver's first type argument and `V` its second. `A` is the type that all arguments have, and `T` alone the receiver's |
//!
//! | Parameter | Is |
//! |---|---|
//! | `bool`, `i8`, `i16`, `i32`, `i64`, `f32`, `f64`, `Char`, `&str`, `&Decimal`, `DateTime`, `JavaDate`, `Bytes` | that type. Null fails the row, with a message that names it |
//! | `&T` where `T:` [`Class`](crate::value::Class) | an object, or a pattern that is compiled from a string |
//! | `Option` of any of those | the same, or null |
//! | `&Val` | any `Object`, or null |
//! | `&[Val]` | `Object...` |
//! | `&mut String` | no argument: an empty buffer to build the result in, and return as `&str` |
//! | `&Zone`, `Target`, and those in [`access`] | no argument: something of the run's, and the effect of using it |
//!
//! A result is any of the plain types, `String`, `Cow<str>`, [`Spelling`], `Vec<u8>`, `Val`, a class, a `Vec` for an
//! array, or nothing, and may be inside `Option` and `Result`. Fail with `throw!`.

pub mod access;
mod argument;
mod indexed;
mod macros;
mod output;
mod reader;
mod sink;
mod spelling;
mod text_sink;

pub use argument::{Argument, Bytes, Columns, Mut, MutBytes, Narrow, Row, Target, Wide};
pub use indexed::Indexed;
pub(crate) use macros::{column_loop, constants, define, enumeration, functions, no_loop, plain_functions};
pub use output::{Fresh, MadeText, Output};
use reader::Rest;
pub use reader::{Reader, Texts};
use rowmill_sdk::Error;
pub use sink::{Faults, fill};
pub use spelling::{Appender, Spelling};
pub use text_sink::{TextSink, inline_view};

use crate::{
    native::Direct,
    run::Vector,
    types::Ty,
    value::{Prepare, Val},
};

pub struct Function {
    pub names: &'static [&'static str],
    #[cfg(test)]
    pub doc: &'static str,
    pub parameters: &'static [Parameter],
    pub result: Ty,
    /// Whether the result may be null.
    pub nullable: bool,
    /// Whether the result is an object that can be changed.
    pub fresh: bool,
    pub one: fn(Row) -> Result<Val, Fault>,
    /// The entry for machine code.
    #[cfg_attr(not(feature = "machine-code"), allow(dead_code))]
    pub direct: Direct,
    pub column_loop: Option<fn(Columns, &mut Faults) -> Vector>,
}

#[derive(Clone, Copy)]
pub struct Parameter {
    /// What Java passes for it, if anything.
    pub ty: Option<Ty>,
    pub nullable: bool,
    /// Whether it takes all the arguments that remain.
    pub rest: bool,
    pub prepare: Option<Prepare>,
    pub effect: Option<Effect>,
}

impl Parameter {
    const HIDDEN: Self = Self { ty: None, nullable: true, rest: false, prepare: None, effect: None };
}

/// What a function does besides giving a value. Its first argument names the sequence or the entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// It reads something that holds for a batch, such as the time, but not when the job is checked.
    Clock,
    Machine,
    Random,
    Sequence,
    ReadsGlobal,
    WritesGlobal,
    ReadsContext,
    WritesContext,
    ReadsProperty,
    WritesProperty,
    Prints,
    ReadsFiles,
    WritesFiles,
    /// It does something else that can be noticed, such as waiting.
    Acts,
    /// It changes an object of this class.
    Mutates(&'static str),
}

/// Why a call gave no value.
pub enum Fault {
    /// An argument was null that may not be. Its caller can tell which.
    Null,
    Error(Error),
    /// A routine's method has thrown this, where the function called it.
    Thrown(Box<crate::exception::Thrown>),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl Function {
    /// The parameters that Java passes.
    pub fn passed(&self) -> impl Iterator<Item = &Parameter> + Clone {
        self.parameters.iter().filter(|parameter| parameter.ty.is_some())
    }

    /// Calls it for each row.
    pub fn many(&self, mut columns: Columns, faults: &mut Faults) -> Vector {
        if let Some(column_loop) = self.column_loop {
            return column_loop(columns, faults);
        }
        let (mut arguments, mut buffer) = (Rest::open(&mut columns), String::new());
        let Columns { rows, ty, env, .. } = columns;
        fill(rows, ty, faults, |row, sink: &mut Vec<Val>| {
            sink.push((self.one)(Row { arguments: arguments.get(row), ty, env, buffer: Some(&mut buffer) })?);
            Ok(())
        })
    }

    pub fn effects(&self) -> impl Iterator<Item = Effect> {
        self.parameters.iter().filter_map(|parameter| parameter.effect)
    }
}

/// One name of a function, taken apart.
#[derive(Clone, Copy)]
pub struct Entry {
    pub form: Form,
    pub class: &'static str,
    /// It is empty for a constructor and an operator.
    pub member: &'static str,
    pub result: Option<&'static str>,
    pub function: &'static Function,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Method,
    Static,
    Constant,
    New,
    /// An operator or a conversion, which only the checker asks for.
    Operator,
}

/// Every name of every function.
pub fn entries() -> &'static [Entry] {
    static ENTRIES: std::sync::LazyLock<Vec<Entry>> = std::sync::LazyLock::new(|| {
        let tables = [
            crate::operators::TABLES,
            crate::functions::TABLES,
            crate::objects::TABLES,
            crate::files::TABLES,
        ];
        let functions = tables.into_iter().flatten().flat_map(|table| table.iter());
        functions.flat_map(|function| function.names.iter().map(move |name| entry(name, function))).collect()
    });
    &ENTRIES
}

fn entry(name: &'static str, function: &'static Function) -> Entry {
    let mut words = name.split(' ');
    let (form, path) = match words.next().unwrap_or_default() {
        "static" => (Form::Static, words.next()),
        "const" => (Form::Constant, words.next()),
        "new" => (Form::New, words.next()),
        "operator" => (Form::Operator, words.next()),
        path => (Form::Method, Some(path)),
    };
    let path = path.unwrap_or_default();
    let (class, member) = path.rsplit_once('.').unwrap_or((path, ""));
    Entry { form, class, member, result: words.nth(1), function }
}
