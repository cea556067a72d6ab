//! tPrejob and tPostjob.

use rowmill_sdk::{control::Starts, prelude::*};

/// Starts what must run before the rest of the job, wherever it stands in the file.
///
/// It does nothing itself: other subjobs name it in a trigger. If one of them fails, the rest of the
/// job doesn't run, but tPostjob does.
///
/// ```toml
/// [components.work]
/// type = "tJava"
/// code = 'System.out.println("work");'
///
/// [components.first]
/// type = "tPrejob"
///
/// [components.set_up]
/// type = "tJava"
/// on_component_ok = "first"
/// code = 'System.out.println("set up");'
/// ```
///
/// ```text
/// set up
/// work
/// ```
#[settings]
pub struct Prejob {}

impl Component for Prejob {
    fn describe() -> Descriptor {
        Descriptor::source().starts(Starts::First).reach(Reach::Nothing)
    }

    fn plan(self, _plan: &Plan) -> Result<Work> {
        Ok(Work::action(|_| Ok(())))
    }
}

/// Starts what must run after the rest of the job, even after a failure, SIGINT or SIGTERM.
///
/// It does nothing itself: other subjobs name it in a trigger.
///
/// ```toml
/// [components.last]
/// type = "tPostjob"
///
/// [components.tidy_up]
/// type = "tJava"
/// on_component_ok = "last"
/// code = 'System.out.println("tidy up");'
///
/// [components.work]
/// type = "tJava"
/// code = 'System.out.println("work");'
/// ```
///
/// ```text
/// work
/// tidy up
/// ```
#[settings]
pub struct Postjob {}

impl Component for Postjob {
    fn describe() -> Descriptor {
        Descriptor::source().starts(Starts::Last).reach(Reach::Nothing)
    }

    fn plan(self, _plan: &Plan) -> Result<Work> {
        Ok(Work::action(|_| Ok(())))
    }
}
