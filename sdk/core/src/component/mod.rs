//! Components: describe, plan, then work.

mod descriptor;
mod effects;
mod lift;
mod lineage;
mod out;
mod plan;
mod probe;
mod reject;
mod rows;
mod uses;
mod work;

pub use descriptor::{DeclaredVariable, Descriptor, Inputs, Reach};
pub use effects::Effects;
pub use lineage::Lineage;
pub use out::{Ordered, Out, Port, Position, Turn};
pub use plan::Plan;
pub use probe::Probe;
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
///
/// # Threads
/// The kernel reads the settings into a new value for each call, and makes the call on whichever thread is
/// planning. Parallel loops plan on several threads at once. Rows reach only the [`Work`] that `plan` returns.
///
/// # Example
/// ```
/// use rowmill_sdk::prelude::*;
///
/// /// Adds a column with the length of a text.
/// #[settings]
/// pub struct Length {
///     /// The column to measure.
///     column: String,
/// }
///
/// impl Component for Length {
///     fn describe() -> Descriptor {
///         Descriptor::transform().reach(Reach::Nothing).rejects()
///     }
///
///     fn plan(self, plan: &Plan) -> Result<Work> {
///         let column = plan.input().find(&self.column).map_err(|error| error.at(["column"]))?;
///         let output = plan.input().iter().cloned().chain([Field::new("length", Type::Long)]).collect();
///         Ok(Work::each_row(plan, &output, move |row| {
///             let length = row[column].as_str().map(|text| text.chars().count() as i64);
///             row.push(length.into());
///             Ok(())
///         }))
///     }
/// }
/// ```
pub trait Component: DeserializeOwned + JsonSchema {
    /// The facts that hold for any settings, such as the number of inputs. The default is one input.
    fn describe() -> Descriptor {
        Descriptor::transform()
    }

    /// Checks the settings against the inputs, declares the ports, and returns the work to do.
    /// Planning must change nothing outside the process, because `rowmill check` plans too.
    fn plan(self, plan: &Plan) -> Result<Work>;

    /// Sets variables that are needed before the component runs, if [`Descriptor::primes`] asks.
    fn prime(self, _run: &Run) -> Result<()> {
        Ok(())
    }

    /// Looks at the [unchecked outputs](Run::unchecked_outputs) that its login reaches, if
    /// [`Descriptor::rechecks`] asks. It must change nothing. `plan` has no inputs, and some settings may not be
    /// [known](Plan::is_known).
    fn recheck(self, _plan: &Plan) -> Result<()> {
        Ok(())
    }
}
