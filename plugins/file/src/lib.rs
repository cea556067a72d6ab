//! The file pack.

rowmill_sdk::pack! { name: "file" }
