//! The credentials in a request's headers and URL, which a server may quote in its answer.

use percent_encoding::percent_decode_str;
use rowmill_sdk::secrets::{is_secret_name, passwords};

pub fn is_credential(header: &str) -> bool {
    is_secret_name(header) || header.to_lowercase().ends_with("key")
}

/// The secret in a header's value, which may follow a scheme such as `Bearer`.
pub fn in_header(value: &str) -> &str {
    value.trim().rsplit(' ').next().unwrap_or(value)
}

/// The password of a URL and the keys in its query, decoded.
pub fn in_url(url: &str) -> impl Iterator<Item = String> {
    passwords(url).into_iter().map(|secret| percent_decode_str(&url[secret]).decode_utf8_lossy().into())
}
