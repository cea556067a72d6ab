//! A pack that fails or kills a run at an exact point, for the model test.
#![cfg(unix)]

mod fault;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use fault::{Action, FAULTS, Fault, Moment, Report};
use rowmill_sdk::{Lifetime, Transaction, TransactionRef, prelude::*};
use rustix::process::{Resource, Rlimit, Signal, getpid, kill_process, setrlimit};

/// How many attempts have started at each site.
static ATTEMPTS: Mutex<BTreeMap<String, usize>> = Mutex::new(BTreeMap::new());

/// Passes rows on, until a fault of the run is due. Their first column is an id.
#[settings]
struct Trap {
    /// The name by which faults choose it.
    site: String,
}

impl Component for Trap {
    fn plan(self, plan: &Plan) -> Result<Work> {
        plan.may_use_up_input(false);
        let main = plan.output("main", plan.input());
        Ok(Work::transform(move |run| {
            let attempt = Arc::new(Attempt::start(&self.site, run)?);
            run.enlist(Lifetime::Subjob, TransactionRef::sharing(attempt.clone()))?;
            Ok(Passing { attempt, main })
        }))
    }
}

struct Attempt {
    site: String,
    /// The faults of this attempt, each with its position among those of the run.
    faults: Vec<(usize, Fault)>,
    ids: Ordered<Vec<i64>>,
    run: Run,
}

impl Attempt {
    fn start(site: &str, run: &Run) -> Result<Self> {
        let mut attempts = ATTEMPTS.lock().unwrap();
        let started = attempts.entry(site.into()).or_default();
        let faults: Vec<Fault> = serde_json::from_str(&std::env::var(FAULTS)?)?;
        let is_due = |(_, fault): &(usize, Fault)| fault.site == site && fault.attempts.contains(started);
        let faults = faults.into_iter().enumerate().filter(is_due).collect();
        *started += 1;
        Ok(Self { site: site.into(), faults, ids: Ordered::new(Vec::new()), run: run.clone() })
    }

    /// Brings about the first fault whose moment has come.
    fn fire(&self, has_come: impl Fn(Moment) -> bool) -> Result<()> {
        let Some((position, fault)) = self.faults.iter().find(|(_, fault)| has_come(fault.moment)) else {
            return Ok(());
        };
        report(&Report::Fired(*position))?;
        match &fault.action {
            Action::Fail => bail!("the trap at {} has sprung", self.site),
            Action::Sigkill => kill_process(getpid(), Signal::KILL)?,
            Action::Sigterm => {
                kill_process(getpid(), Signal::TERM)?;
                // The run goes on only once it knows, so that the outcome doesn't depend on timing.
                while self.run.check_signal().is_ok() {
                    std::thread::sleep(Duration::from_millis(1));
                }
            }
            Action::LimitGrowth { file, bytes } => {
                let limit = Some(file.metadata().map_or(0, |metadata| metadata.len()) + bytes);
                setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
                setrlimit(Resource::Fsize, Rlimit { current: limit, maximum: None })?;
            }
        }
        Ok(())
    }
}

fn report(report: &Report) -> Result<()> {
    println!("{}", serde_json::to_string(report)?);
    Ok(())
}

impl Transaction for Attempt {
    fn prepare(&self) -> Result<()> {
        self.fire(|moment| moment == Moment::Prepare)?;
        report(&Report::Prepared { site: self.site.clone(), ids: self.ids.lock()?.clone() })
    }

    fn commit(&self) -> Result<()> {
        self.fire(|moment| moment == Moment::Commit)
    }

    fn abort(&self) -> Result<()> {
        Ok(())
    }
}

struct Passing {
    attempt: Arc<Attempt>,
    main: Port,
}

impl Transform for Passing {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let mut ids = out.turn(&self.attempt.ids)?;
        for row in rows.slices(1) {
            self.attempt.fire(|moment| moment == Moment::AfterRows(ids.len()))?;
            ids.extend(row.column(0).value(0).as_long());
            out.send(self.main, row)?;
            // The outputs must have had this row by the time of a fault at the next one.
            out.flush()?;
        }
        Ok(())
    }

    fn finish(&self, _run: &Run) -> Result<Option<Rest>> {
        let passed = self.attempt.ids.lock()?.len();
        self.attempt.fire(|moment| matches!(moment, Moment::AfterRows(rows) if rows >= passed))?;
        Ok(None)
    }
}

rowmill_sdk::pack! { name: "trap", components: { tTrap: Trap } }
