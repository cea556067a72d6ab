//! tFlowMeterCatcher.

use rowmill_sdk::{control::Event, prelude::*};

use super::{Cell, MONITORING};
use crate::flow_meter::READING;

/// Gives a row for each tFlowMeter, once the meter's subjob has succeeded.
///
/// The columns are those of tStatCatcher up to `origin`, then `label`, `count`, `reference` and
/// `thresholds`. The counts are `int`s, as in Talend, so one above 2,147,483,647 is null.
///
/// ```toml
/// [components.orders]
/// type = "tFixedFlowInput"
/// schema = { price = "int" }
/// rows = [[30], [5], [80]]
///
/// [components.big]
/// type = "tFilterRow"
/// input = "orders"
/// condition = "price > 10"
///
/// [components.meter]
/// type = "tFlowMeter"
/// label = "big orders"
/// input = "big"
/// reference = "orders"
///
/// [components.caught]
/// type = "tFlowMeterCatcher"
///
/// [components.brief]
/// type = "tMap"
/// input = "caught"
/// outputs.main.pass = ["label", "count", "reference"]
///
/// [components.show]
/// type = "tLogRow"
/// input = "brief"
/// ```
///
/// ```text
/// big orders|2|3
/// ```
#[settings]
pub struct FlowMeterCatcher {}

const CELLS: [Cell; 4] = [
    ("label", Type::String, |event, _| event.field("label")),
    ("count", Type::Int, |event, _| count(event, "count")),
    ("reference", Type::Int, |event, _| count(event, "reference")),
    ("thresholds", Type::String, |event, _| event.field("thresholds")),
];

fn count(event: &Event, field: &str) -> Value {
    event.field(field).as_long().and_then(|count| i32::try_from(count).ok()).into()
}

impl Component for FlowMeterCatcher {
    fn describe() -> Descriptor {
        super::descriptor()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        Ok(super::catch(plan, [READING], [&MONITORING[..], &CELLS].concat()))
    }
}
