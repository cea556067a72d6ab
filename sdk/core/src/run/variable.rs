//! The variables of a job.

use serde::{Deserialize, Serialize};

/// The name of a variable.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Variable {
    /// `context.NAME`.
    Context(String),
    /// An entry of `globalMap`, where components' variables are too.
    Global(String),
}

impl Variable {
    /// A component's variable, such as `orders.NB_LINE`.
    pub fn of(component: &str, name: &str) -> Self {
        Self::Global(format!("{component}_{name}"))
    }

    /// A column of a component's current row, such as `each.price`.
    pub fn of_row(component: &str, column: &str) -> Self {
        Self::Global(format!("{component}.{column}"))
    }

    /// Its name in [`Effects`](crate::Effects).
    pub fn effect(&self) -> String {
        match self {
            Self::Context(name) => format!("context.{name}"),
            Self::Global(key) => format!("global.{key}"),
        }
    }
}
