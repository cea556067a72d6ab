//! The catchers, which turn a job's events into rows with Talend's columns.

mod assertions;
mod log;
mod meters;
mod stats;

pub use assertions::AssertCatcher;
pub use log::LogCatcher;
pub use meters::FlowMeterCatcher;
use rowmill_sdk::{
    JobInfo, Splits,
    control::{Event, Starts},
    prelude::*,
};
pub use stats::StatCatcher;

/// A column's name and type, and how an event fills it.
type Cell = (&'static str, Type, fn(&Event, &JobInfo) -> Value);

const MOMENT: Cell = ("moment", Type::DateTime, |event, _| event.moment.into());
const PID: Cell = ("pid", Type::String, |_, job| job.pid.as_str().into());
const ROOT_PID: Cell = ("root_pid", Type::String, |_, job| job.root_pid.as_str().into());
const FATHER_PID: Cell = ("father_pid", Type::String, |_, job| job.father_pid.as_str().into());
const PROJECT: Cell = ("project", Type::String, |_, job| job.project.as_str().into());
const JOB: Cell = ("job", Type::String, |_, job| job.name.as_str().into());
const CONTEXT: Cell = ("context", Type::String, |_, job| job.context_name.as_str().into());
const ORIGIN: Cell = ("origin", Type::String, |event, _| event.origin.clone().into());

/// The columns that tStatCatcher and tFlowMeterCatcher start with.
const MONITORING: [Cell; 11] = [
    MOMENT,
    PID,
    FATHER_PID,
    ROOT_PID,
    ("system_pid", Type::Long, |_, _| i64::from(std::process::id()).into()),
    PROJECT,
    JOB,
    ("job_repository_id", Type::String, |_, _| Value::Null),
    ("job_version", Type::String, |_, _| Value::Null),
    CONTEXT,
    ORIGIN,
];

fn descriptor() -> Descriptor {
    Descriptor::source().starts(Starts::OnEvent).reach(Reach::Nothing)
}

/// The work of a catcher with these columns, for the events of these kinds.
fn catch<'a>(plan: &Plan, kinds: impl IntoIterator<Item = &'a str>, cells: Vec<Cell>) -> Work {
    kinds.into_iter().for_each(|kind| plan.listen_to(kind));
    let mut schema: Schema = cells.iter().map(|&(name, kind, _)| Field::new(name, kind)).collect();
    schema[0].pattern = Some("yyyy-MM-dd HH:mm:ss".into());
    let main = plan.output("main", &schema);
    Work::source(move |run| {
        let (job, mut events) = (run.job()?, run.events()?);
        // A failure that the job chose, as with tDie, has been published as an event of its own.
        events.retain(|event| event.kind != Event::FAILURE || event.field("exit_code").is_null());
        let row = |event| cells.iter().map(|(_, _, fill)| fill(event, &job)).collect::<Vec<_>>();
        let batches =
            events.chunks(Batch::USUAL_ROWS).map(|events| Batch::from_rows(&schema, events.iter().map(row)));
        Ok(Splits::new(batches.collect::<Vec<_>>(), move |rows, out| out.send(main, rows)))
    })
}

/// The kinds whose switch is on.
fn chosen<const N: usize>(switches: [(bool, &str); N]) -> impl Iterator<Item = &str> {
    switches.into_iter().filter_map(|(on, kind)| on.then_some(kind))
}
