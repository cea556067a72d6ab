//! The core of Rowmill's SDK: components, rows, types, settings, errors and functions.
//!
//! Every pack links it, under the name `rowmill_sdk`. The crate of that name re-exports it with the kits.
#![warn(missing_docs)]

// The macros name this crate as its users do.
extern crate self as rowmill_sdk;

#[doc(hidden)]
pub mod boundary;
mod component;
pub mod control;
mod data;
mod error;
#[doc(hidden)]
pub mod function;
pub mod language;
pub mod memory;
mod pack;
#[doc(hidden)]
pub mod protocol;
mod real_path;
mod run;
pub mod sandbox;
pub mod secrets;
mod settings;
#[doc(hidden)]
pub mod spelling;
pub mod spread;

pub use arrow_array;
pub use arrow_buffer;
pub use bigdecimal;
#[doc(inline)]
pub use boundary::{Blob, Handle, guard};
pub use component::*;
pub use data::*;
pub use error::{Context, Error, ErrorDetails, ErrorKind, Place, Result};
pub use indexmap;
pub use jiff;
pub use memory::ExchangeRef;
#[doc(hidden)]
pub use pack::{Offer, TARGET_SUFFIX, joined, joined_length};
pub use real_path::{RealPath, without_verbatim_prefix};
/// Makes a plain Rust function for one value into one that expressions can call, once [`pack!`] lists it.
///
/// It takes up to six of `&str`, `bool`, `i8` to `i64`, `f32`, `f64`, `char`, [`Decimal`], [`Date`],
/// [`DateTime`], [`Instant`] and `Vec<u8>`. It returns one of those, a `String` or a `Cow<str>`, which may
/// be in an `Option` or a `Result`. A null argument gives null, unless its parameter is an `Option`. An
/// error makes the row a bad one.
///
/// The kernel calls it on many threads at once. The result must depend on the arguments alone, since calls
/// may be reordered, repeated or left out.
///
/// Its doc comment is its reference page. Each line `call => result` there is a test, in which both
/// sides are expressions, or the result is `fails`.
///
/// ```
/// /// The text before the first `mark`, or all of it if there is none.
/// ///
/// /// before("DHL|250", "|") => "DHL"
/// #[rowmill_sdk::function]
/// fn before<'a>(text: &'a str, mark: &str) -> &'a str {
///     text.split_once(mark).map_or(text, |(head, _)| head)
/// }
///
/// rowmill_sdk::pack! { name: "texts", functions: { before: before } }
/// # fn main() {}
/// ```
pub use rowmill_macros::function;
/// Makes a struct or an enum into settings that a job can give.
///
/// Doc comments become the reference. A field is required unless it is an `Option`, or is marked
/// `#[default]` or `#[default(value)]`. `#[serde(flatten)]` takes in another struct of settings.
pub use rowmill_macros::settings;
pub use run::*;
pub use schemars;
pub use serde;
pub use serde_json;
pub use settings::*;
pub use tracing;

/// The names that nearly every component uses.
pub mod prelude {
    pub use indexmap::IndexMap;

    pub use crate::{
        BadRow, Batch, Column, ColumnBuilder, Component, Context, Descriptor, Error, Expression, Field,
        FilePath, Ordered, Out, Plan, Port, Reach, RealPath, Rest, Result, Run, Schema, Sink, Source,
        Transform, Type, Value, Work, bail, error, function, settings,
    };
}
