//! tBlocker.

use rowmill_sdk::{Inputs, Lookup, prelude::*};

/// Stands in an imported job for something of Talend's that Rowmill can't do, and fails `check`.
///
/// Do what `original` did in some other way, or decide that the job can do without, and delete the
/// blocker. One that stands for a whole component keeps its ports, so that the rest of the job is
/// still checked. See [Talend](../talend.md#blockers).
///
/// This job exits with 2, and leaves its output as it was.
///
/// `out.csv`:
///
/// ```text
/// old
/// ```
///
/// ```toml
/// [components.read]
/// type = "tFixedFlowInput"
/// schema.id = "int"
/// rows = [[1]]
///
/// [components.write]
/// type = "tFileOutputDelimited"
/// input = "read"
/// file = "out.csv"
///
/// [components.tFileInputDelimited_1_blocker]
/// type = "tBlocker"
/// what = "tFileInputDelimited: the setting RANDOM"
/// original = "RANDOM = true"
/// ```
///
/// `out.csv`:
///
/// ```text
/// old
/// ```
#[settings]
#[expect(dead_code, reason = "`original` is for people, and the kernel links the `lookups`")]
pub struct Blocker {
    /// What can't be done. The report ranks blockers by this.
    what: String,
    /// What the Talend job said.
    original: Option<rowmill_sdk::Code>,
    /// The ports that the component read besides its `input`.
    #[default]
    lookups: Vec<Lookup>,
    /// The ports that the component gave, each with its columns.
    #[default]
    outputs: IndexMap<String, Schema>,
}

pub const HELP: &str = "this was not imported: do it another way, or do without, and delete the tBlocker";

impl Component for Blocker {
    fn describe() -> Descriptor {
        Descriptor::with_inputs(Inputs::Optional)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        for (port, schema) in &self.outputs {
            plan.output(port, schema);
        }
        Err(Error::new(self.what).help(HELP).at(["original"]))
    }
}
