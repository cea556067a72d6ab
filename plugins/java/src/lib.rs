//! The java pack.

rowmill_sdk::pack! { name: "java" }
