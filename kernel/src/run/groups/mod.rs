//! Running many items of a loop at once, where nothing in the loop can tell.
//!
//! The code of the loop's sources and actions runs as one chain, item by item. The rows of all the items then go
//! through each subjob as one batch, and commit together. A group in which anything goes wrong is undone, and
//! its items run again in smaller groups and at last singly. So a failure is always that of an ordinary item.
//!
//! A subjob that starts with a reader or with a statement has groups of [another kind](joint).

mod item_files;
mod joint;
mod pace;
mod plan;
mod source;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

pub use joint::{Group, Joint};
pub use pace::{Pace, SMALLEST_GROUP};
pub use plan::{Body, Grouping, add_with_triggered, is_barred};
use rowmill_sdk::{
    Batch, Error, Position, Result, Run, Value, Variable, bail,
    language::{Chained, StepResults},
    memory::Exchange as _,
};

use self::plan::Part;
use super::{ActiveComponent, Attempt, ComponentStats, Frame, host::ComponentHost, wiring};
use crate::{flow::Counts, plan::Blueprint, problem::Problem, threads::lock};

/// The scope of the names in a job's own expressions, outside any composite.
const JOB_SCOPE: &str = "";
/// A group's rows and printed text are held in memory until it commits.
const MOST_ROWS: usize = 16 << 10;

/// What passes between a loop and the subjobs of an item that runs singly.
#[derive(Default)]
pub struct ItemNotes {
    /// The blueprints of the components that have succeeded.
    pub plans: Mutex<HashMap<usize, Arc<Blueprint>>>,
    /// What each component's code has given for this item already, in a group that the item has ended.
    pub results: Mutex<HashMap<usize, StepResults>>,
    /// What each component has failed with for this item already, in such a group.
    pub failures: Mutex<HashMap<usize, Error>>,
}

/// What became of a group.
pub enum Outcome {
    Done,
    /// So many items are done. The next has failed with these results, which its subjobs have yet to see.
    Failing(usize, ItemNotes),
    /// It has left no trace.
    Undone,
    /// Its rows were ready, but some of them could not be committed.
    Failed(Problem),
}

/// One attempt of all the subjobs for some items, whose rows have moved and are not yet committed.
struct Moved {
    attempt: Arc<Attempt>,
    items: usize,
    components: Vec<ActiveComponent>,
    /// The rows of each part's source.
    rows: Vec<Batch>,
}

impl Grouping {
    /// Runs the loop for `items`. The variables that its code doesn't use are left for the caller to set.
    pub fn run(&self, frame: &Frame, items: &Batch) -> Result<Outcome> {
        let items = items.select(&self.columns);
        if self.has_flows() { self.run_on_trial(frame, &items) } else { self.run_code(frame, items) }
    }

    /// The size of the largest group.
    pub fn most_items(&self) -> usize {
        MOST_ROWS / self.parts.iter().map(|part| part.source.rows_per_item()).sum::<usize>().max(1)
    }

    /// The subjob that holds the component of `problem`.
    pub fn subjob_of(&self, frame: &Frame, problem: &Problem) -> Option<usize> {
        let mut ids = self.parts.iter().flat_map(|part| &part.plans).map(|plan| plan.id);
        let id = ids.find(|&id| problem.component.as_ref() == Some(&frame.job.component(id).name))?;
        frame.job.graph.subjobs.iter().position(|subjob| subjob.components.contains(&id))
    }

    fn run_head(&self, attempt: &Arc<Attempt>, items: Batch) -> Result<Chained> {
        self.head.run(items, None, self.host(attempt))
    }

    fn host(&self, attempt: &Arc<Attempt>) -> Run {
        Run::new(ComponentHost::new(attempt.clone(), self.parts[0].plans[0].id))
    }

    /// Where there is only code, the chain stops just where the items would, and nothing needs undoing.
    fn run_code(&self, frame: &Frame, items: Batch) -> Result<Outcome> {
        let chained = self.run_head(&Attempt::new(frame.clone()), items)?;
        if chained.rows > 0 {
            for (part, results) in self.parts.iter().zip(chained.results) {
                let rows = part.source.rows(chained.rows, results, &frame.run.info)?;
                part.conclude_alone(frame, chained.rows, rows)?;
            }
        }
        let Some(failing) = chained.failing else { return Ok(Outcome::Done) };
        // The subjobs after the failing one have not run, and must do so if the loop recovers.
        let has_failed = |results: &StepResults| {
            results.iter().any(|result| !result.as_ref().is_ok_and(|evaluated| evaluated.failures.is_empty()))
        };
        let reached = failing.iter().position(has_failed).map_or(0, |failed| failed + 1);
        let results = self.parts.iter().map(|part| part.plans[0].id).zip(failing).take(reached);
        Ok(Outcome::Failing(
            chained.rows,
            ItemNotes { results: Mutex::new(results.collect()), ..ItemNotes::default() },
        ))
    }

    fn run_on_trial(&self, frame: &Frame, items: &Batch) -> Result<Outcome> {
        let printed = Arc::new(Mutex::new(Vec::new()));
        let frame = Frame { held_output: Some(printed.clone()), ..frame.clone() };
        let attempts = [Attempt::new(frame.clone()), Attempt::new(frame.clone())];
        let variables = self.variables_now(&frame);
        let Some(linker) = frame.linker()? else { return Ok(Outcome::Undone) };
        let checkpoint = linker.checkpoint(self.host(&attempts[0]))?;

        // The last item goes by itself, so that it leaves its own counts in variables such as `NB_LINE`.
        let last = items.len() - 1;
        let tried = self.move_rows(&attempts[0], items.slice(0, last)).and_then(|most| {
            let moved = [most, self.move_rows(&attempts[1], items.slice(last, 1))?];
            frame.check_signal()?;
            attempts[0].resources.prepare()?;
            Ok(moved)
        });
        let [most, last] = match tried {
            Ok(moved) => moved,
            Err(problem) => {
                attempts.iter().for_each(|attempt| drop(attempt.resources.end(Err(problem.clone()))));
                checkpoint.abort()?;
                variables.into_iter().try_for_each(|(variable, value)| frame.restore(&variable, value))?;
                return Ok(Outcome::Undone);
            }
        };

        let printed = std::mem::take(&mut *lock(&printed));
        let shown = if printed.is_empty() { Ok(()) } else { frame.session().console.print(&printed) };
        let outcome = shown.map_err(Problem::from).and_then(|()| self.conclude(most));
        let outcome = attempts[0].resources.end_prepared(outcome).and_then(|()| self.conclude(last));
        Ok(attempts[1].resources.end(outcome).map_or_else(Outcome::Failed, |()| Outcome::Done))
    }

    /// Each variable that a group may change, with its value.
    fn variables_now(&self, frame: &Frame) -> Vec<(Variable, Value)> {
        let written = self.effects.writes.iter().filter_map(|name| match name.split_once('.')? {
            ("global", key) => Some(Variable::Global(key.into())),
            ("context", name) => Some(Variable::Context(name.into())),
            _ => None,
        });
        let plans = self.parts.iter().flat_map(|part| &part.plans);
        let variables = written.chain(plans.flat_map(|plan| variables_of(frame, plan.id)));
        variables.filter_map(|variable| Some((variable.clone(), frame.get(&variable).ok()?))).collect()
    }

    fn move_rows(&self, attempt: &Arc<Attempt>, items: Batch) -> Result<Moved, Problem> {
        let frame = &attempt.frame;
        let count = items.len();
        let chained = self.run_head(attempt, items)?;
        check(chained.failing.is_none())?;
        let mut moved =
            Moved { attempt: attempt.clone(), items: count, components: Vec::new(), rows: Vec::new() };
        for (part, results) in self.parts.iter().zip(chained.results) {
            let rows = part.source.rows(count, results, &frame.run.info)?;
            if part.has_flow() {
                let source = part.source.giving(&frame.job.component(part.plans[0].id).name, rows.clone())?;
                let plans = [&[source], &part.plans[1..]].concat();
                moved.components.extend(wiring::move_group(attempt, &plans, chained.history.clone())?);
            }
            moved.rows.push(rows);
        }
        check_drops_no_rows(&moved.components)?;
        Ok(moved)
    }

    fn conclude(&self, moved: Moved) -> Result<(), Problem> {
        moved.components.iter().for_each(|component| component.conclude_runs(true, moved.items as u64));
        super::totals::commit(&moved.attempt);
        for (part, rows) in self.parts.iter().zip(moved.rows).filter(|(part, _)| !part.has_flow()) {
            part.conclude_alone(&moved.attempt.frame, moved.items, rows)?;
        }
        Ok(())
    }
}

impl Part {
    /// Counts so many runs of an action or of a gathering source, and keeps the latter's `rows`.
    fn conclude_alone(&self, frame: &Frame, items: usize, rows: Batch) -> Result<()> {
        let mut counts = Counts { runs: items as u64, ..Counts::default() };
        if let Some(gathered) = &self.gathered {
            counts.rows_in = rows.len() as u64;
            counts.send("main", counts.rows_in);
            gathered.put(Position::default(), vec![(0, rows)])?;
        }
        super::totals::add(frame, &[(self.plans[0].id, [counts.runs, counts.rows_in, 0])]);
        frame.session().stats.record(ComponentStats::new(
            frame,
            self.plans[0].id,
            self.gathered.is_some(),
            counts,
        ));
        Ok(())
    }
}

/// Each item warns of the bad rows that it drops, and so must run singly if it has any.
fn check_drops_no_rows(components: &[ActiveComponent]) -> Result<()> {
    let mut rejects = components.iter().map(|component| &component.node.rejects);
    check(rejects.all(|rejects| rejects.policy.keeps_rows || rejects.so_far().0 == 0))
}

fn check(is_clean: bool) -> Result<()> {
    if !is_clean {
        bail!("an item of the group has a bad row");
    }
    Ok(())
}

/// The variables that a run of a component sets.
fn variables_of(frame: &Frame, id: usize) -> impl Iterator<Item = Variable> {
    let component = frame.job.component(id);
    let declared = component.descriptor().into_iter().flat_map(|descriptor| &descriptor.variables);
    let names = declared.map(|variable| variable.name.as_str()).chain(["NB_LINE"]);
    names.map(|name| Variable::of(&component.name, name))
}
