//! Calls between libraries. An [`interface!`](crate::interface) is a plain trait on both sides.

mod guard;
mod handle;
#[doc(hidden)]
pub mod host;
mod interface;
pub(crate) mod log;
mod packet;
#[doc(hidden)]
pub mod translate;

pub(crate) use guard::silence_guarded_panics;
pub use guard::{BUG, guard};
pub use handle::Handle;
#[doc(hidden)]
pub use handle::{Serve, serve, unknown_method};
pub use packet::Blob;
pub(crate) use packet::arrays;
#[doc(hidden)]
pub use rowmill_abi as abi;
