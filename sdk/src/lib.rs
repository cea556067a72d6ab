//! All that the author of a Rowmill pack touches.
//!
//! A pack is a `cdylib` crate that lists what it offers in [`pack!`]. A [`Component`] is a struct
//! of settings and a function that plans its work:
//!
//! ```
//! use rowmill_sdk::prelude::*;
//!
//! /// Keeps the rows for which a condition holds.
//! #[settings]
//! pub struct Keep {
//!     /// A row is kept when this is true.
//!     when: Expression,
//! }
//!
//! impl Component for Keep {
//!     fn plan(self, plan: &Plan) -> Result<Work> {
//!         let when = plan.condition(&self.when)?;
//!         let main = plan.output("main", plan.input());
//!         Ok(Work::each_batch(move |rows, out| {
//!             let (keep, bad) = when.test(&rows, out)?;
//!             let good = out.reject_among(&rows, bad)?;
//!             out.send(main, rows.filter(&(&keep & &good))?)
//!         }))
//!     }
//! }
//!
//! rowmill_sdk::pack! { name: "keep", components: { tKeep: Keep } }
//! ```
//!
//! The kits hold what only some packs need. Each is a feature, and all but `java`, `net` and `xml` are on by default:
//!
//! | Feature | Module | For |
//! |---|---|---|
//! | `text` | `text` | parsing and formatting values, and date patterns |
//! | `lines` | `text` | writing rows as delimited text |
//! | `regex` | `text` | reading the groups of a regular expression as fields |
//! | `files` | `files` | reading and committing files, with globs, compression and encodings |
//! | `sql` | `sql` | a database driver |
//! | `host` | `workbench`, `manage`, `testing` | a command that works on jobs or on packs |
//! | `arrow-select` | `arrow_select` | Arrow's own selection kernels |
//! | `java` | `java` | cutting Java into tokens |
//! | `net` | `net` | TLS trust, and the retrying of requests |
//! | `xml` | `xml` | reading a small XML document as a tree |
#![warn(missing_docs)]

#[cfg(feature = "arrow-select")]
pub use arrow_select;
// The reference shows only what is named here. The macros and the kernel use the rest of the core.
#[doc(hidden)]
pub use rowmill_sdk_core::*;
#[doc(inline)]
pub use rowmill_sdk_core::{
    BadRow, Batch, Blob, Code, Column, ColumnBuilder, Component, ComponentName, Context, Date, DateTime,
    Decimal, Descriptor, Effects, Error, ErrorDetails, ErrorKind, ExchangeRef, Expression, Field, FilePath,
    Handle, Inputs, Instant, JobInfo, Lifetime, Lineage, Lookup, Occurs, Ordered, Origin, Out, Part, Period,
    Place, Plan, Port, Position, Probe, Reach, Rest, Result, Rounding, RowTemplate, Run, Schema, Secret,
    Sink, Source, Splits, Template, Transaction, TransactionRef, Transform, Turn, Type, Value, Variable,
    Work, bail, control, error, function, guard, interface, memory, pack, sandbox, secrets, settings, spread,
};
#[doc(no_inline)]
pub use rowmill_sdk_core::{
    arrow_array, arrow_buffer, bigdecimal, indexmap, jiff, schemars, serde, serde_json, tracing,
};
// Released packs import these from the top.
#[cfg(feature = "arrow")]
#[doc(inline)]
pub use rowmill_sdk_arrow as arrow;
#[doc(hidden)]
pub use rowmill_sdk_core::{control::*, memory::*};
#[cfg(feature = "files")]
#[doc(inline)]
pub use rowmill_sdk_files as files;
#[cfg(feature = "host")]
#[doc(inline)]
pub use rowmill_sdk_host::{manage, testing, workbench};
#[cfg(feature = "java")]
#[doc(inline)]
pub use rowmill_sdk_java as java;
#[cfg(feature = "marks")]
#[doc(inline)]
pub use rowmill_sdk_marks as marks;
#[cfg(feature = "net")]
#[doc(inline)]
pub use rowmill_sdk_net as net;
#[cfg(feature = "sql")]
#[doc(inline)]
pub use rowmill_sdk_sql as sql;
#[cfg(feature = "xml")]
#[doc(inline)]
pub use rowmill_sdk_xml as xml;

/// For components that compute many expressions at once, as tMap does.
///
/// For one condition or one template, see [`Plan::condition`] and [`Plan::template`].
pub mod language {
    #[doc(hidden)]
    pub use rowmill_sdk_core::language::*;
    pub use rowmill_sdk_core::language::{
        Condition, Evaluated, Formula, Gate, Local, Program, ProgramSource, RowFormatter, Section, Table,
        Taken,
    };
}

/// Text to values and back.
#[cfg(feature = "text")]
pub mod text {
    #[cfg(feature = "files")]
    pub use rowmill_sdk_files::{Ruler, Units, WidthOptions, Widths};
    #[cfg(feature = "lines")]
    pub use rowmill_sdk_lines::*;
    #[cfg(feature = "regex")]
    pub use rowmill_sdk_regex::*;
    pub use rowmill_sdk_text::*;
}

/// The names that nearly every component uses, and the methods that the kits add to them.
pub mod prelude {
    pub use rowmill_sdk_core::prelude::*;
    #[cfg(feature = "lines")]
    pub use rowmill_sdk_lines::SpellColumn as _;
    #[cfg(feature = "text")]
    pub use rowmill_sdk_text::{Convert as _, ConvertColumn as _};
}
