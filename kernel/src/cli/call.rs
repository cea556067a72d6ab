//! Running a job for a pack's command, on behalf of another program.

use std::{sync::Arc, time::Duration};

use rowmill::{
    plan::Data,
    problem::{Checked, Problem},
    run::{self, Drive, Options, Session},
    workbench,
};
use rowmill_sdk_host::workbench::{AdapterRef, Call, Rehearsal};

use super::{Cli, run::Arguments};

impl Cli {
    /// Gives the exit status.
    pub(super) fn call_job(&self, mut arguments: Arguments, call: Call) -> u8 {
        self.console.set_style(arguments.log.style_of_run());
        if call.takes_output {
            self.console.print_to_log();
        }
        arguments.context.values = call.context;
        arguments.is_called = true;
        let drive = match call.adapter.map(|adapter| self.parts(&arguments, &adapter).map(Arc::new)) {
            None => Drive::Run,
            Some(Ok(rehearsal)) if call.rehearses => Drive::Rehearse { rehearsal, sandbox: None },
            Some(Ok(parts)) => Drive::Adapted(parts),
            Some(Err(mistakes)) => return self.invalid(&mistakes),
        };
        self.run_job(arguments, drive)
    }

    /// Checks the job, and asks `adapter` for its parts. The check is silent, since the run repeats its warnings.
    fn parts(&self, arguments: &Arguments, adapter: &AdapterRef) -> Checked<Rehearsal> {
        let drive = Drive::Check { opens_data: false };
        let options = Options { drive, now: arguments.now.clone(), ..Options::default() };
        let session = Session::new(self.packs.clone(), self.console.held(None), options);
        let frame = tracing::dispatcher::with_default(&session.console.dispatch(), || -> Checked<_> {
            let frame =
                run::open(&session, session.read(&arguments.job)?, &arguments.context.given()?, None)?;
            frame.planner().check().map(|_| frame)
        })?;
        let mut outlines = workbench::undated_account(&frame, None, Duration::ZERO).jobs;
        adapter
            .parts(outlines.remove(0), outlines, Data::writers_and_readers(&frame.job))
            .map_err(|error| error.into_each().into_iter().map(Problem::from).collect())
    }
}
