//! `iterate`: running subjobs once for each item of a component.

use std::{
    sync::{Arc, Mutex},
    time::Instant,
};

use rowmill_sdk::{Batch, Error, Reach, Result, Value, Variable, boundary::guard};

use super::{
    Attempt, Frame,
    groups::{self, Grouping, ItemNotes, Joint, Outcome, Pace, SMALLEST_GROUP},
    resume::LoopRecord,
    subjob, triggers,
    wiring::{ComponentRows, Detour},
};
use crate::{
    flow::stopped,
    job::When,
    plan::graph::Firing,
    problem::Problem,
    threads::{Group, lock},
};

/// One component's loop, in one attempt of its subjob.
pub struct Loop {
    attempt: Arc<Attempt>,
    iterator: usize,
    /// Made for the first item.
    bodies: Mutex<Option<Vec<Body>>>,
    record: LoopRecord,
}

/// Some items of a loop, one in each row.
pub struct Items<'a> {
    pub rows: Batch,
    /// The variables that an item sets, each with the column that it takes.
    pub variables: &'a [(Variable, usize)],
    /// Gives the value that the job is to see.
    pub adjust: &'a dyn Fn(Value) -> Result<Value>,
}

impl Items<'_> {
    fn item(&self, row: usize) -> Result<Vec<(Variable, Value)>> {
        let value = |column: usize| (self.adjust)(self.rows.column(column).value(row));
        self.variables.iter().map(|(variable, column)| Ok((variable.clone(), value(*column)?))).collect()
    }

    /// Gives the variables the values of the item in `row`.
    pub fn set(&self, frame: &Frame, row: usize) -> Result<()> {
        self.item(row)?.into_iter().try_for_each(|(variable, value)| frame.set(&variable, value).map(drop))
    }
}

/// A subjob that the loop starts.
struct Body {
    subjob: usize,
    schedule: Schedule,
}

enum Schedule {
    OneByOne,
    /// Up to `limit` items run at a time.
    Parallel {
        limit: usize,
        items: Arc<Group>,
    },
    /// Its source runs for each item, and the rest of it once, on all those rows.
    Gathered(ComponentRows),
}

impl Loop {
    pub fn new(attempt: Arc<Attempt>, iterator: usize) -> Self {
        Self { attempt, iterator, bodies: Mutex::default(), record: LoopRecord::default() }
    }

    fn make_bodies(&self) -> Vec<Body> {
        let frame = &self.attempt.frame;
        let body = |firing: &Firing| {
            let gathers =
                frame.job.component(firing.holder).descriptor().is_some_and(|descriptor| descriptor.gathers);
            let parallel =
                frame.commons_with(firing.target, "parallel").filter_map(|common| common.parallel).max();
            let schedule = match super::side_by_side::items_at_once(
                frame,
                firing.target,
                parallel.map_or(1, usize::from),
            ) {
                _ if gathers => Schedule::Gathered(ComponentRows::empty(frame, firing.holder, "main")),
                1 => Schedule::OneByOne,
                limit => Schedule::Parallel { limit, items: Arc::default() },
            };
            Body { subjob: firing.target, schedule }
        };
        let firings = frame.job.graph.subjobs.iter().flat_map(|subjob| &subjob.fires);
        let of_this_loop =
            firings.filter(|firing| firing.when == When::EachItem && firing.after == self.iterator);
        let mut bodies: Vec<Body> = of_this_loop.map(body).collect();
        bodies.dedup_by_key(|body| body.subjob);
        bodies
    }

    /// What runs for each item, if that is always the same, and runs on this thread.
    fn bodies_of_group(&self) -> Option<Vec<groups::Body>> {
        let mut found = Vec::new();
        for Body { subjob, schedule } in lock(&self.bodies).get_or_insert_with(|| self.make_bodies()) {
            match schedule {
                Schedule::OneByOne => groups::add_with_triggered(&self.attempt.frame, *subjob, &mut found)?,
                Schedule::Parallel { .. } => return None,
                Schedule::Gathered(ComponentRows { component, rows, .. }) => {
                    found.push(groups::Body { components: vec![*component], gathered: Some(rows.clone()) })
                }
            }
        }
        (!found.is_empty() && !groups::is_barred(&self.item_frame(&[]))).then_some(found)
    }

    /// Runs each body for each of `items`, in groups where nothing can tell. Counts those that succeed in `done`.
    pub fn iterate_rows(&self, items: &Items, done: &mut usize) -> Result<()> {
        let mut bodies = (items.rows.len() > SMALLEST_GROUP).then(|| self.bodies_of_group()).flatten();
        let mut pace = Pace::default();
        let mut notes = ItemNotes::default();
        while *done < items.rows.len() {
            let is_replaying = self.attempt.frame.unit.as_ref().is_some_and(|unit| unit.has_records_ahead());
            if is_replaying || self.record.is_skipping() {
                let skipped = self.record.skip_group(&self.item_frame(&[]), items, *done)?;
                *done += skipped;
                if skipped == 0 {
                    self.iterate(items.item(*done)?, None)?;
                    *done += 1;
                }
                continue;
            }
            // An item that runs singly shows how the subjobs are planned now, and starts their files.
            let item_notes = bodies.is_some().then(|| Arc::new(std::mem::take(&mut notes)));
            let started = Instant::now();
            self.iterate(items.item(*done)?, item_notes.clone())?;
            *done += 1;
            pace.note_single(started.elapsed());
            let (Some(planned), Some(item_notes)) = (&bodies, item_notes) else { continue };
            let plans = lock(&item_notes.plans);
            let mut components = planned.iter().flat_map(|body| &body.components);
            let has_succeeded = components.all(|id| plans.contains_key(id));
            if !has_succeeded || pace.next_group(items.rows.len() - *done).is_none() {
                continue;
            }
            if let Some(joint) = Joint::plan(&self.item_frame(&[]), planned, &plans, items.variables) {
                notes = self.run_jointly(&joint, items, done, &mut pace)?;
                continue;
            }
            // Rows are gathered anew when a run is resumed, so the writers beside them need a record for each item.
            // So do items that are listed from outside, such as files, since a resumed run may find others.
            let descriptor = self.attempt.frame.job.component(self.iterator).descriptor();
            let may_list_others = descriptor.is_some_and(|descriptor| descriptor.reach == Reach::Reads);
            let can_be_resumed =
                |grouping: &Grouping| !(may_list_others || grouping.gathers() && grouping.has_flows());
            match Grouping::plan(&self.attempt.frame, planned, &plans, items.variables).filter(can_be_resumed)
            {
                Some(grouping) => notes = self.run_groups(&grouping, items, done, &mut pace)?,
                None => bodies = None,
            }
        }
        Ok(())
    }

    /// Runs groups until an item must run singly, and gives what is known of that item.
    fn run_groups(
        &self,
        grouping: &Grouping,
        items: &Items,
        done: &mut usize,
        pace: &mut Pace,
    ) -> Result<ItemNotes> {
        while let Some(count) = pace.next_group(grouping.most_items().min(items.rows.len() - *done)) {
            self.attempt.stop.check()?;
            let last = items.item(*done + count - 1)?;
            let frame = self.item_frame(&last);
            let frame = Frame { unit: self.record.begin_group(&frame), ..frame };
            if let Some(unit) = &frame.unit {
                unit.note_effects(&frame, &grouping.effects)?;
                grouping.has_flows().then(|| unit.note_lasting_work());
            }
            let started = Instant::now();
            match grouping.run(&frame, &items.rows.slice(*done, count))? {
                Outcome::Done => {
                    for (variable, value) in last {
                        if !grouping.effects.may_write(&variable.effect()) {
                            frame.set(&variable, value)?;
                        }
                    }
                    self.record.end_group(&frame, items, *done..*done + count, !grouping.gathers());
                    *done += count;
                    pace.note_done(count, started.elapsed());
                }
                Outcome::Failing(succeeded, notes) => {
                    // The variables have what the failing item has set, too.
                    let may_be_skipped = !grouping.gathers() && !grouping.sets_variables();
                    self.record.end_group(&frame, items, *done..*done + succeeded, may_be_skipped);
                    *done += succeeded;
                    return Ok(notes);
                }
                Outcome::Undone => pace.note_undone(count),
                Outcome::Failed(problem) => {
                    return Err(self.fail_group(&frame, grouping.subjob_of(&frame, &problem), problem));
                }
            }
        }
        Ok(ItemNotes::default())
    }

    /// Runs one group, and gives what is known of the item after it, which must run singly.
    fn run_jointly(
        &self,
        joint: &Joint,
        items: &Items,
        done: &mut usize,
        pace: &mut Pace,
    ) -> Result<ItemNotes> {
        let left = (items.rows.len() - *done).saturating_sub(1);
        let Some(count) = pace.next_group(Joint::MOST_ITEMS.min(left)) else {
            return Ok(ItemNotes::default());
        };
        self.attempt.stop.check()?;
        let rows = *done..*done + count;
        let keys = LoopRecord::keys_of(items, rows.clone());
        let frame = Frame {
            item_number: self.record.position() + 1,
            arrivals: Arc::default(),
            ..self.item_frame(&items.item(*done)?)
        };
        let started = Instant::now();
        let progress = joint.run(&frame, items, rows, &keys);
        let progress = progress.map_err(|problem| self.fail_group(&frame, Some(joint.subjob), problem))?;
        self.record.note_joint(&keys[..progress.done]);
        *done += progress.done;
        items.set(&frame, *done)?;
        match progress.done {
            0 => pace.note_undone(progress.tried),
            some if some < progress.tried => pace.note_cut_short(progress.tried, some),
            all => pace.note_done(all, started.elapsed()),
        }
        let first = frame.job.graph.subjobs[joint.subjob].components[0];
        let failures = progress.failure.map(|failure| (first, failure));
        Ok(ItemNotes { failures: Mutex::new(failures.into_iter().collect()), ..ItemNotes::default() })
    }

    /// Ends the loop. No error branch recovers from this, since the work of many items may be missing.
    fn fail_group(&self, frame: &Frame, subjob: Option<usize>, problem: Problem) -> Error {
        subjob::announce(frame, &problem);
        if let Some(subjob) = subjob {
            let _ = triggers::fire_error(frame, subjob, problem.clone().into());
        }
        note(&self.attempt, Err(problem));
        stopped()
    }

    fn item_frame(&self, item: &[(Variable, Value)]) -> Frame {
        let mut frame = self.attempt.loop_frame();
        frame.iterator = Some(self.iterator);
        frame.item_notes = None;
        frame.items.extend_from_slice(item);
        frame
    }

    /// Runs each body for one item, which is some variables with their values.
    pub fn iterate(&self, item: Vec<(Variable, Value)>, item_notes: Option<Arc<ItemNotes>>) -> Result<()> {
        self.attempt.stop.check()?;
        let set_item = |frame: &Frame| {
            item.iter().try_for_each(|(variable, value)| frame.set(variable, value.clone()).map(drop))
        };
        let frame = Frame {
            item_notes,
            item_key: self.record.note_single(&item),
            item_number: self.record.position(),
            arrivals: Arc::default(),
            ..self.item_frame(&item)
        };
        set_item(&frame)?;
        for Body { subjob, schedule } in lock(&self.bodies).get_or_insert_with(|| self.make_bodies()) {
            match schedule {
                Schedule::OneByOne => {
                    self.pass_point_of_no_return()?;
                    note(&self.attempt, subjob::run(&frame, *subjob));
                }
                Schedule::Parallel { limit, items } => {
                    self.pass_point_of_no_return()?;
                    let frame = Frame { globals: frame.globals.layer(), ..frame.clone() };
                    set_item(&frame)?;
                    self.start_beside(frame, *subjob, items, *limit)?;
                }
                Schedule::Gathered(gathered) => {
                    let rows =
                        subjob::collect(&frame, &[gathered.component], gathered.component, &gathered.port);
                    let outcome = rows.map(|rows| gathered.rows.append(&rows)).or_else(|problem| {
                        subjob::announce(&frame, &problem);
                        triggers::fire_error(&frame, *subjob, problem.into())
                    });
                    note(&self.attempt, outcome);
                }
            }
            self.check_items()?;
        }
        Ok(())
    }

    /// Starts an item on a thread of the pool, once fewer than `limit` are running.
    fn start_beside(&self, frame: Frame, subjob: usize, items: &Arc<Group>, limit: usize) -> Result<()> {
        let pool = &self.attempt.frame.session().pool;
        pool.keep_places(items, limit);
        pool.idle(|| items.wait_for(limit - 1));
        self.check_items()?;
        let iterator = self.attempt.clone();
        pool.run_now(items, move || {
            let outcome = guard(|| Ok(subjob::run(&frame, subjob)));
            note(&iterator, outcome.unwrap_or_else(|panic| Err(panic.into())));
        })
    }

    /// Waits for the items that are still running. If the iterator has `succeeded`, the subjobs that
    /// gathered rows then run.
    pub fn end(&self, succeeded: bool) -> Result<()> {
        if !self.attempt.frame.job.component(self.iterator).iterates() {
            return Ok(());
        }
        let bodies = lock(&self.bodies).replace(Vec::new()).unwrap_or_else(|| self.make_bodies());
        for body in &bodies {
            if let Schedule::Parallel { items, .. } = &body.schedule {
                let pool = &self.attempt.frame.session().pool;
                pool.keep_places(items, 0);
                pool.idle(|| items.wait_for(0));
            }
        }
        if succeeded {
            self.record.check_end()?;
        }
        for Body { subjob, schedule } in bodies.into_iter().filter(|_| succeeded) {
            if let Schedule::Gathered(rows) = schedule {
                self.check_items()?;
                self.pass_point_of_no_return()?;
                let frame = Frame { item_key: self.record.key_of_all(), ..self.attempt.loop_frame() };
                note(&self.attempt, subjob::run_with(&frame, subjob, &Detour::Given(rows)));
            }
        }
        self.check_items()
    }

    /// Each item commits by itself, so from the first one on the loop can't start again.
    fn pass_point_of_no_return(&self) -> Result<()> {
        if self.attempt.retries.is_empty() {
            return Ok(());
        }
        self.attempt.lasting.get_or_init(|| "some items of the loop have run".into());
        self.attempt.confirm()
    }

    /// Fails if an item has.
    fn check_items(&self) -> Result<()> {
        if lock(&self.attempt.item_failure).is_some() { Err(stopped()) } else { Ok(()) }
    }
}

/// Keeps the first failure of an item, which ends the loop.
fn note(iterator: &Attempt, outcome: Result<(), Problem>) {
    if let Err(problem) = outcome {
        lock(&iterator.item_failure).get_or_insert(problem);
    }
}
