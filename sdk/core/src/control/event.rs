//! What catchers read.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{DateTime, Value};

/// Something that happened in a job. Packs agree on kinds of their own; the kernel's are here.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Event {
    /// What sort of thing happened.
    pub kind: String,
    /// The component that it happened in, or none for the job itself. The kernel fills it in.
    pub origin: Option<String>,
    /// When. The kernel fills it in.
    pub moment: DateTime,
    /// The rest. The kernel stars out the secrets in its texts.
    pub fields: IndexMap<String, Value>,
}

impl Event {
    /// A component has failed. Its fields are `message`, and `exit_code` if the job chose to fail.
    pub const FAILURE: &str = "failure";
    /// The job, or a component with `stats = true`, has begun.
    pub const BEGIN: &str = "begin";
    /// It has ended. Its fields are `success` and `milliseconds`.
    pub const END: &str = "end";

    /// An event with no fields.
    pub fn new(kind: &str) -> Self {
        Self { kind: kind.into(), ..Self::default() }
    }

    /// The same, with one more field.
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.fields.insert(name.into(), value.into());
        self
    }

    /// A field, or null if it has none of that name.
    pub fn field(&self, name: &str) -> Value {
        self.fields.get(name).cloned().unwrap_or_default()
    }
}
