//! tSleep.

use rowmill_sdk::{Inputs, Period, prelude::*};

/// Waits for a while. On a flow it waits before each row, which passes through.
///
/// A signal ends the wait at once.
///
/// ```toml
/// [components.wait]
/// type = "tSleep"
/// pause = "10ms"
///
/// [components.then]
/// type = "tJava"
/// on_subjob_ok = "wait"
/// code = 'System.out.println("awake");'
/// ```
///
/// ```text
/// awake
/// ```
#[settings]
pub struct Sleep {
    /// How long to wait, such as `"250ms"` or `"10s"`.
    pause: Period,
}

impl Component for Sleep {
    fn describe() -> Descriptor {
        Descriptor::with_inputs(Inputs::Optional).reach(Reach::Nothing)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        // Its use on a flow is to pace what follows, so a row must be through before the next wait.
        plan.effects(|effects| effects.irreversible = true);
        Ok(Work::alone_or_on_flow(plan, move |rows, out| {
            (0..rows.len()).try_for_each(|_| out.sleep(self.pause.0))?;
            Ok(rows)
        }))
    }
}
