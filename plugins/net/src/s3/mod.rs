//! The tS3 components, for Amazon S3 and the stores that speak its protocol.

mod bucket;
mod connection;
mod objects;
mod scheme;

pub use connection::{Close, Connection};
pub use objects::{Delete, Get, List, Put};
pub use scheme::scheme;
