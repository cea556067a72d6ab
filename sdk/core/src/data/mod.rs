//! Types, values, schemas, and the Arrow batches that rows travel in.

mod batch;
mod builder;
mod calendar;
mod column;
mod decimal;
mod instant;
mod kernels;
mod layout;
mod schema;
mod selection;
mod types;
mod value;

pub use batch::{Batch, Origin};
pub use builder::ColumnBuilder;
pub use calendar::{Date, DateTime};
pub use column::Column;
pub use decimal::{Decimal, Rounding};
pub use instant::{Instant, Occurs};
pub use layout::BatchLayout;
pub use schema::{Field, Schema};
pub(crate) use selection::Selection;
pub use types::Type;
pub use value::Value;
