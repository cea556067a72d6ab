//! HTTP.

mod body;
mod client;
mod credentials;
mod download;
mod reply;
mod request;
mod rest;

pub use client::{Client, Redirects, Transport};
pub use download::HttpRequest;
pub use reply::read_all;
pub use rest::RestClient;
