//! tAdvancedFileOutputXML.

use rowmill_sdk::prelude::*;

use super::{
    Shape,
    file::{self, FileSettings},
    layout::{Layout, Target},
};

/// Writes rows as nested XML, with groups and namespaces, and passes them on.
///
/// A group gathers rows that follow each other, so sort them first. Nothing is held in memory. Values are
/// written as tFileOutputXML writes them.
///
/// ```toml
/// [components.lines]
/// type = "tFixedFlowInput"
/// schema = { order = "int", item = "string", quantity = "int" }
/// rows = [[7, "bolt", 2], [7, "nut", 5], [8, "pin", 1]]
///
/// [components.write]
/// type = "tAdvancedFileOutputXML"
/// input = "lines"
/// file = "-"
/// loop = "/s:orders/order/line"
/// groups = ["/s:orders/order"]
/// namespaces.s = "urn:shop"
///
/// [components.write.tree]
/// "/s:orders/@version" = { text = "1.0" }
/// "../@id" = "order"
/// "@quantity" = "quantity"
/// "." = "item.toUpperCase()"
/// ```
///
/// ```xml
/// <?xml version="1.0" encoding="UTF-8"?>
/// <s:orders xmlns:s="urn:shop" version="1.0">
///   <order id="7">
///     <line quantity="2">BOLT</line>
///     <line quantity="5">NUT</line>
///   </order>
///   <order id="8">
///     <line quantity="1">PIN</line>
///   </order>
/// </s:orders>
/// ```
#[settings]
pub struct NestedOutput {
    #[serde(flatten)]
    file: FileSettings,
    #[serde(flatten)]
    shape: Shape,
}

impl Component for NestedOutput {
    fn describe() -> Descriptor {
        file::descriptor()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let main = file::ports(plan);
        self.file.plan(
            Layout::plan(self.shape, Target::File, &plan.input_table(), &[], plan)?,
            None,
            false,
            main,
            plan,
        )
    }
}
