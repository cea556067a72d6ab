//! The Logs & Errors pack.

rowmill_sdk::pack! { name: "logs" }
