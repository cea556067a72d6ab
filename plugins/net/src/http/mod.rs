//! HTTP.

mod client;
mod download;
mod reply;
mod request;
mod rest;

pub use client::{Client, Redirects, Transport};
pub use download::HttpRequest;
pub use reply::{bad_row, read_all};
pub use rest::RestClient;
