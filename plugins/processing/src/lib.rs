//! The processing pack.

rowmill_sdk::pack! { name: "processing" }
