//! tChronometerStart and tChronometerStop.

use std::{
    sync::{Mutex, OnceLock},
    time::Instant,
};

use rowmill_sdk::{ComponentName, Lifetime, jiff, prelude::*, tracing};

/// Starts a stopwatch, which tChronometerStop reads.
///
/// ```toml
/// [components.watch]
/// type = "tChronometerStart"
///
/// [components.report]
/// type = "tJava"
/// on_subjob_ok = "watch"
/// code = "System.out.println(watch.STARTTIME > 0);"
/// ```
///
/// ```text
/// true
/// ```
#[settings]
pub struct ChronometerStart {}

impl Component for ChronometerStart {
    fn describe() -> Descriptor {
        let about = "When it started, in milliseconds since 1970.";
        Descriptor::source().reach(Reach::Nothing).sets("STARTTIME", Type::Long, about)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let key = watch_key(plan.name());
        Ok(Work::action(move |run| {
            *run.shared::<Watch>(Lifetime::Job, &key)?.lock()? = Some(Instant::now());
            run.set_own("STARTTIME", epoch_milliseconds(run)?)
        }))
    }
}

/// Measures the time since a tChronometerStart, or since the job began, and writes it to the log.
///
/// The duration is real time, even when `--now` has fixed the clock.
///
/// ```toml
/// [components.watch]
/// type = "tChronometerStart"
///
/// [components.work]
/// type = "tSleep"
/// pause = "20ms"
///
/// [components.took]
/// type = "tChronometerStop"
/// since = "watch"
///
/// [components.report]
/// type = "tJava"
/// code = "System.out.println(took.DURATION >= 20);"
/// ```
///
/// ```text
/// true
/// ```
#[settings]
pub struct ChronometerStop {
    /// The tChronometerStart to measure from. With none, it measures from the start of the job.
    since: Option<ComponentName>,
    /// What to call the duration in the log, in place of the component's name.
    caption: Option<String>,
    /// Whether to write the duration to the log.
    #[default(true)]
    log: bool,
}

impl Component for ChronometerStop {
    fn describe() -> Descriptor {
        Descriptor::source()
            .reach(Reach::Nothing)
            .primes()
            .sets("STOPTIME", Type::Long, "When it stopped, in milliseconds since 1970.")
            .sets("DURATION", Type::Long, "The time that it measured, in milliseconds.")
    }

    fn prime(self, run: &Run) -> Result<()> {
        job_start(run).map(drop)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let caption = self.caption.unwrap_or_else(|| plan.label().into());
        Ok(Work::action(move |run| {
            let start = match &self.since {
                None => job_start(run)?,
                Some(ComponentName(name)) => {
                    run.shared::<Watch>(Lifetime::Job, &watch_key(name))?.lock()?.ok_or_else(|| {
                        error!("`{name}` has not started a stopwatch")
                            .help("name a tChronometerStart that runs before this component")
                            .at(["since"])
                    })?
                }
            };
            let milliseconds = start.elapsed().as_millis() as i64;
            if self.log {
                tracing::info!("{caption}: {milliseconds} milliseconds");
            }
            run.set_own("STOPTIME", epoch_milliseconds(run)?)?;
            run.set_own("DURATION", milliseconds)
        }))
    }
}

type Watch = Mutex<Option<Instant>>;

fn watch_key(component: &str) -> String {
    format!("chronometer/{component}")
}

/// When this was first asked in the job, which priming does before its first subjob.
fn job_start(run: &Run) -> Result<Instant> {
    Ok(*run.shared::<OnceLock<Instant>>(Lifetime::Job, "chronometer")?.get_or_init(Instant::now))
}

/// The job's clock, as `System.currentTimeMillis()` counts.
fn epoch_milliseconds(run: &Run) -> Result<i64> {
    let wall_clock = jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::from_microsecond(run.now()?.0)?);
    Ok(run.job()?.zone()?.to_timestamp(wall_clock)?.as_millisecond())
}
