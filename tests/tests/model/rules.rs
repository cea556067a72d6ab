//! What docs/incremental.md promises, as checks on the runs so far.

use crate::{
    fault::{Action, Fault, Moment, Report},
    job::{Job, Load, Output, Paging, SourceKind},
    render::Site,
    world::{Outcome, World},
};

/// The warning of a run that succeeds and leaves its rows to be delivered again.
const HELD_BACK: &str = "the state has not moved";
const ENDED_BY_SIGKILL: i32 = 137;
const ENDED_BY_SIGTERM: i32 = 143;
const ENDED_BY_SIGXFSZ: i32 = 153;

pub struct Rules<'a> {
    pub job: &'a Job,
    pub sites: &'a [Site],
}

impl Rules<'_> {
    /// Checks the latest run, and the outputs if that run should have completed them.
    pub fn check(&self, world: &World) -> Result<(), String> {
        let run = world.runs.last().unwrap();
        self.check_status(run)?;
        if !self.is_complete(run) {
            return Ok(());
        }
        if run.log.contains(HELD_BACK) && run.fired().all(|fault| self.leaves_no_trace(fault)) {
            return Err("the state has not moved, although nothing failed for good".into());
        }
        for (position, load) in self.job.loads.iter().enumerate() {
            load.outputs.iter().try_for_each(|&output| self.check_output(world, position, output))?;
        }
        Ok(())
    }

    /// Whether the run has delivered every row and stored its state, so that none of them may come again.
    pub fn is_settled(&self, run: &Outcome) -> bool {
        self.is_complete(run) && !run.log.contains(HELD_BACK)
    }

    /// Whether the run has succeeded without giving up on any rows.
    fn is_complete(&self, run: &Outcome) -> bool {
        run.status.success() && !run.fired().any(|fault| self.load_of(fault).may_give_up())
    }

    fn site_of(&self, fault: &Fault) -> &Site {
        self.sites.iter().find(|site| site.name == fault.site).unwrap()
    }

    fn load_of(&self, fault: &Fault) -> &Load {
        &self.job.loads[self.site_of(fault).load]
    }

    /// Whether a run that succeeds after this fault must store its state.
    fn leaves_no_trace(&self, fault: &Fault) -> bool {
        let load = self.load_of(fault);
        let failed_in_child = load.source == SourceKind::Child && !self.site_of(fault).is_with_outputs;
        fault.action != Action::Sigterm && !load.retries_a_child() && !failed_in_child
    }

    /// Whether all that the run's faults did can be undone, and their subjobs have enough retries.
    fn must_succeed(&self, run: &Outcome) -> bool {
        run.fired().all(|fault| {
            let load = self.load_of(fault);
            let failures = run.fired().filter(|other| self.load_of(other).name == load.name).count();
            // The work of parallel items on one connection can't be told apart.
            let can_be_undone = |output: &Output| {
                output.waits_for_subjob() || (*output == Output::SharedConnection && !load.is_parallel())
            };
            fault.action == Action::Fail
                && fault.moment != Moment::Commit
                && self.site_of(fault).is_with_outputs
                && failures <= load.retries
                && load.outputs.iter().all(can_be_undone)
        })
    }

    /// Whether a page that failed for good may have left rows in `output`, which the next page has too.
    fn may_repeat(&self, run: &Outcome, load: &Load, output: Output) -> bool {
        let leaves_rows = |fault: &Fault| {
            let may_strike_commit =
                fault.moment == Moment::Commit || matches!(fault.action, Action::LimitGrowth { .. });
            self.load_of(fault).name == load.name && (may_strike_commit || !output.waits_for_subjob())
        };
        let goes_on = load.may_give_up() || load.is_parallel();
        load.paging == Paging::Overlapping && goes_on && run.fired().any(leaves_rows)
    }

    fn check_status(&self, run: &Outcome) -> Result<(), String> {
        if run.has_hung {
            return Err("the run has hung".into());
        }
        let code = run.code();
        let explains = |fault: &Fault| match fault.action {
            Action::Fail => code == 1,
            Action::Sigterm => code == ENDED_BY_SIGTERM,
            Action::Sigkill => code == ENDED_BY_SIGKILL,
            Action::LimitGrowth { .. } => code == 1 || code == ENDED_BY_SIGXFSZ,
        };
        if code != 0 && (self.must_succeed(run) || !run.fired().any(explains)) {
            return Err(format!("no fault explains the exit status {code}"));
        }
        Ok(())
    }

    fn check_output(&self, world: &World, position: usize, output: Output) -> Result<(), String> {
        let load = &self.job.loads[position];
        let file = load.file_of(output);
        let deliveries = world.deliveries(load, output)?;
        let rows = &world.sources[position];
        if let Some(stray) = deliveries.iter().find(|delivery| rows.iter().all(|row| row.id != delivery.id)) {
            return Err(format!("{file} has the row {}, which no source had", stray.id));
        }
        for row in rows {
            let id = row.id;
            let mut runs: Vec<_> =
                deliveries.iter().filter(|delivery| delivery.id == id).map(|delivery| delivery.run).collect();
            runs.sort();
            let Some(&last) = runs.last() else { return Err(format!("{file} has lost the row {id}")) };
            let is_repeat =
                |pair: &&[usize]| pair[0] == pair[1] && !self.may_repeat(&world.runs[pair[0]], load, output);
            if let Some(pair) = runs.windows(2).find(is_repeat) {
                return Err(format!("{file} got the row {id} twice in run {}", pair[0]));
            }
            if let Some(settled) = (row.since..last).find(|&run| self.is_settled(&world.runs[run])) {
                return Err(format!(
                    "{file} got the row {id} in run {last}, after run {settled} had stored it"
                ));
            }
            let is_aborted = |run: &&usize| !was_prepared(&world.runs[**run], load, id);
            if let Some(run) = runs.iter().find(is_aborted).filter(|_| output.waits_for_subjob()) {
                return Err(format!("{file} kept the row {id} from a subjob that failed in run {run}"));
            }
        }
        Ok(())
    }
}

/// Whether a subjob with this row got as far as its commit.
fn was_prepared(run: &Outcome, load: &Load, id: i64) -> bool {
    let wanted = format!("{}_among ", load.name);
    let has_row = |report: &Report| matches!(report, Report::Prepared { site, ids } if site.starts_with(&wanted) && ids.contains(&id));
    run.reports.iter().any(has_row)
}
