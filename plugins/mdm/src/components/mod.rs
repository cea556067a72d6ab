//! The components. Each is written once, for any [`Store`](crate::store::Store).

mod access;
mod bulk_load;
mod connection;
mod delete;
mod hub_init;
mod input;
mod output;
mod reading;
mod session;
mod view_search;
mod writing;

use base64::{Engine, prelude::BASE64_STANDARD};
pub use bulk_load::BulkLoad;
pub use connection::{Close, Commit, Connect, Rollback};
pub use delete::Delete;
pub use hub_init::HubInit;
pub use input::Input;
pub use output::Output;
use rowmill_sdk::Value;
pub use view_search::ViewSearch;

/// A value as XML Schema spells it, unless it is null.
fn xml_text(value: Value) -> Option<String> {
    Some(match value {
        Value::Null => return None,
        Value::String(text) => text,
        Value::DateTime(_) | Value::Instant(_) => value.to_string().replacen(' ', "T", 1),
        Value::Bytes(bytes) => BASE64_STANDARD.encode(bytes),
        // Java's exponent is no part of a decimal.
        Value::Double(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        _ => value.to_string(),
    })
}
