//! tForeach.

use rowmill_sdk::prelude::*;

/// Runs the subjobs that iterate over it once for each value of a list.
///
/// ```toml
/// [components.each]
/// type = "tForeach"
/// values = ["north", "south"]
///
/// [components.show]
/// type = "tJava"
/// iterate = "each"
/// code = 'System.out.println(each.CURRENT_ITERATION + " " + each.CURRENT_VALUE);'
/// ```
///
/// ```text
/// 1 north
/// 2 south
/// ```
#[settings]
pub struct Foreach {
    /// The values, each of which keeps its type.
    values: Vec<Value>,
}

impl Component for Foreach {
    fn describe() -> Descriptor {
        super::iterator(Descriptor::source()).reach(Reach::Nothing).sets(
            "CURRENT_VALUE",
            None,
            "This iteration's value.",
        )
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let name = plan.name().to_owned();
        Ok(Work::action(move |run| {
            let mut values = self.values.iter().zip(1..);
            values.try_for_each(|(value, number)| {
                run.iterate(super::item(&name, number, [("CURRENT_VALUE", value.clone())]))
            })
        }))
    }
}
