//! The tS3 components, for Amazon S3 and the stores that speak its protocol.

mod answer;
mod arrivals;
mod bucket;
mod buckets;
mod connection;
mod copy;
mod download;
mod keys;
mod machine;
mod objects;
mod scheme;

pub use buckets::{BucketCreate, BucketDelete, BucketExist, BucketList};
pub use connection::{Close, Connection};
pub use copy::CopyObject;
pub use objects::{Delete, Get, List, Put};
pub use scheme::scheme;
