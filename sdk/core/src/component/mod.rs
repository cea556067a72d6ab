//! Components: describe, plan, then work.

mod descriptor;
mod effects;
mod lift;
mod lineage;
mod out;
mod plan;
mod reject;
mod rows;
mod uses;
mod work;

pub use descriptor::{DeclaredVariable, Descriptor, Inputs, Reach};
pub use effects::Effects;
pub use lineage::Lineage;
pub use out::{Ordered, Out, Port, Position, Turn};
pub use plan::Plan;
pub use reject::BadRow;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
pub use work::{Rest, Sink, Source, Splits, Transform, Work};

use crate::{Result, Run};

/// A kind of step in a job. The type holds its [settings](macro@crate::settings).
///
/// The type's doc comment is its reference page: one sentence of purpose, then what a user would not
/// expect, then an example that the tests run. In the example, a fenced block after a line like
/// `` `orders.csv`: `` is a file, an `sh` block has `rowmill` commands to run first, and the last
/// other `toml` block is the job. The blocks after that are what the job prints, or the files that it
/// writes. If it is meant to fail, say that it "exits with" its status.
pub trait Component: DeserializeOwned + JsonSchema {
    /// What holds whatever the settings are. By default, it takes one input.
    fn describe() -> Descriptor {
        Descriptor::transform()
    }

    /// Checks the settings against the inputs, declares the ports, and says what the work will be.
    /// It must change nothing, since `check` calls it too.
    fn plan(self, plan: &Plan) -> Result<Work>;

    /// Sets variables that are needed before the component runs, if [`Descriptor::primes`] asks.
    fn prime(self, _run: &Run) -> Result<()> {
        Ok(())
    }
}
