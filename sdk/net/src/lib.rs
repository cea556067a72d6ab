//! What every client of a server needs: whom to trust, and when to try again.
#![warn(missing_docs)]

pub mod retry;
pub mod tls;
