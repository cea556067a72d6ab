//! One run of a subjob, as resuming sees it: what it leaves behind, and whether it may be skipped.

mod files;
mod hazards;
mod joint;
mod notes;
mod sums;

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::{Arc, Mutex},
};

use files::Files;
use indexmap::{IndexMap, IndexSet};
use rowmill_sdk::{JobInfo, Result, Variable, error, protocol::Json};

use super::{
    Connection, Journal,
    connection::{OpenWork, Waiting},
    hash,
    journal::is_of_whole_run,
    record::Record,
    refusal,
};
use crate::{
    job::When,
    plan::Data,
    problem::Problem,
    run::{Frame, state::Address, subjob::Failure},
    threads::lock,
};

/// What becomes of the subjobs that a frame runs.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Recording {
    /// Each has a record of its own.
    Each,
    /// They are done only when the subjob around them is, as in a child job that hands back rows.
    WithCaller,
    /// They answer the failure or the end of one run, or take its lock, and so run whenever they are started.
    Never,
}

pub struct Unit {
    pub(super) journal: Arc<Journal>,
    parent: Option<Arc<Unit>>,
    pub(super) key: u64,
    job: Arc<JobInfo>,
    /// Records from before this run number are void, since what they followed has been done again.
    floor: u32,
    facts: Mutex<Facts>,
}

#[derive(Default)]
struct Facts {
    variables: IndexSet<Variable>,
    /// See [`Record::bases`].
    bases: IndexMap<Variable, u64>,
    files: Files,
    in_memory: BTreeSet<String>,
    /// The objects that it has fetched, which count as left in memory if it `changes_objects`.
    objects: BTreeSet<String>,
    changes_objects: bool,
    notes: BTreeSet<String>,
    marks: IndexSet<Address>,
    has_own_marks: bool,
    /// The components that change something outside the process.
    writers: BTreeSet<usize>,
    has_lasting_work: bool,
    /// See [`Record::work`].
    work: u32,
    /// The connections that its writers have taken, and all the transactions that may hold its work.
    connections: Vec<(usize, Arc<Connection>)>,
    transactions: Vec<Arc<OpenWork>>,
    /// Whether it should run again if that does no harm, as a commit or the loading of a context should.
    prefers_repeat: bool,
    held_back: Option<String>,
    late_failure: Option<String>,
    /// How often each unit has started inside it, and which of their earlier records it has met.
    started: HashMap<u64, u32>,
    met: HashSet<u64>,
    /// In a resumed run, the keys of the items that its loop has listed.
    items: HashSet<u64>,
    /// The variables that already hold what the earlier records inside it have added.
    sums: HashSet<Variable>,
}

impl Facts {
    fn add_transaction(&mut self, transaction: Arc<OpenWork>) {
        if !self.transactions.iter().any(|known| Arc::ptr_eq(known, &transaction)) {
            self.transactions.retain(|known| !known.is_committed());
            self.transactions.push(transaction);
        }
    }
}

/// Has `run` run `subjob`, with a frame that notes what it does, unless a failed run has committed it.
pub fn run_unless_done(
    frame: &Frame,
    subjob: usize,
    run: impl FnOnce(&Frame) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let Some(parent) = &frame.unit else { return run(frame) };
    let journal = &parent.journal;
    if !journal.admits_unit() && !journal.is_resumed() {
        return run(&Frame { unit: None, ..frame.clone() });
    }
    let takes_lock = frame.job.takes_lock(subjob);
    let recording = if takes_lock { Recording::Never } else { frame.recording() };
    let key = parent.key_inside(frame, subjob, frame.item_key);
    let floor = parent.floor.max(if journal.is_resumed() { work_ahead(frame, subjob) } else { 0 });
    let unit = parent.inside(frame, key, floor);
    let frame = Frame { unit: Some(unit.clone()), recording, ..frame.clone() };

    let earlier = parent.meet(key).filter(|_| recording == Recording::Each);
    let record = earlier.filter(|record| record.run >= floor);
    let failed = |error| Failure::from(Problem::from(error));
    if journal.is_resumed() && recording != Recording::Never {
        lock(&parent.facts).items.insert(frame.item_key);
        journal.rechecks.search(&frame, Some(subjob)).map_err(failed)?;
    }
    let outcome = match record {
        // With no work of its own, a unit can just as well build on the new value.
        Some(record) if !record.repeats() && (record.writes || unit.outdated(&frame, record).is_none()) => {
            if !frame.is_in_any_loop() {
                tracing::info!(
                    "`{}` is skipped, as it has committed",
                    frame.full_name(first_name(&frame, subjob).map_or("", |name| name))
                );
            }
            unit.note_skipped(&frame, subjob);
            frame.check_signal().and_then(|()| unit.restore(&frame, record)).map_err(failed)
        }
        _ => {
            // The subjobs that took its rows may be skipped, and then never get those that are new by now.
            let marks = record.map_or(Ok(()), |record| unit.restore_marks(&frame, record)).map_err(failed);
            let sums = unit.check_adds_once(record).and_then(|()| unit.restore_sums(&frame, subjob));
            let ready = sums.and_then(|()| unit.check_hazards(&frame, subjob, earlier));
            let outcome = marks.and(ready.map_err(failed)).and_then(|()| run(&frame));
            let outcome = outcome.and_then(|()| unit.check_items_finished(&frame, subjob).map_err(failed));
            unit.end_files(&frame, subjob, outcome.is_ok());
            if outcome.is_ok() {
                unit.conclude(&frame, Some(subjob), None);
            }
            outcome
        }
    };
    if journal.is_resumed() && !takes_lock {
        frame.arrivals.note_work(subjob, floor.max(lock(&unit.facts).work));
    }
    unit.pass_up(recording);
    outcome
}

/// The name that a subjob goes by, which stays the same if its components are reordered.
fn first_name(frame: &Frame, subjob: usize) -> Option<&String> {
    frame.job.graph.subjobs[subjob].components.iter().map(|&id| &frame.job.component(id).name).min()
}

/// What the keys of the runs of `subjob` are made from, inside the unit `parent` and for the item `item`.
fn place_of(frame: &Frame, parent: u64, item: u64, subjob: usize) -> u64 {
    hash((parent, item, &frame.run.info.name, first_name(frame, subjob)))
}

/// In a resumed run, what `subjob` names, with its loops, its lookups and their child jobs.
fn data_with_loops(frame: &Frame, subjob: usize) -> Data {
    let (graph, footprints) = (&frame.job.graph, frame.footprints());
    let fires = graph.subjobs[subjob].fires.iter();
    let bodies = fires.filter(|firing| matches!(firing.when, When::EachItem | When::Reloaded));
    let subjobs = graph.reached_from(bodies.map(|firing| firing.target)).into_iter().chain([subjob]);
    let mut data = Data::default();
    subjobs
        .filter_map(|subjob| footprints.get(subjob))
        .for_each(|footprint| data.merge(footprint.all_data()));
    data
}

/// The latest run in which there was new work in a subjob that triggers `subjob`, or that writes what it takes.
fn work_ahead(frame: &Frame, subjob: usize) -> u32 {
    let (graph, footprints) = (&frame.job.graph, frame.footprints());
    let data = |subjob| data_with_loops(frame, subjob);
    let feeds = |other: usize| match footprints[other].runs_same_job_as(&footprints[subjob]) {
        true => data(other).spelled_out().feeds(&data(subjob).spelled_out()),
        false => data(other).feeds(&data(subjob)),
    };
    let leads_to_it = |&(other, _): &(usize, u32)| {
        let mut fires = graph.subjobs[other].fires.iter();
        other != subjob && (fires.any(|firing| firing.target == subjob) || feeds(other))
    };
    // No record is from before the first run.
    let later_work = frame.arrivals.work().into_iter().filter(|(_, run)| *run > 1);
    later_work.filter(leads_to_it).map(|(_, run)| run).max().unwrap_or(0)
}

impl Unit {
    pub(super) fn outermost(journal: Arc<Journal>, frame: &Frame) -> Arc<Self> {
        let (key, job) = (journal.earlier.salt, frame.run.info.clone());
        Arc::new(Self { journal, parent: None, key, job, floor: 0, facts: Mutex::default() })
    }

    fn inside(self: &Arc<Self>, frame: &Frame, key: u64, floor: u32) -> Arc<Self> {
        let (journal, job) = (self.journal.clone(), frame.run.info.clone());
        Arc::new(Self { journal, parent: Some(self.clone()), key, job, floor, facts: Mutex::default() })
    }

    /// Counts a start of `subjob` inside this unit, for the item with `item_key`, and gives that start's key.
    fn key_inside(&self, frame: &Frame, subjob: usize, item_key: u64) -> u64 {
        let place = place_of(frame, self.key, item_key, subjob);
        if frame.recording() != Recording::Each {
            return place;
        }
        hash((place, *lock(&self.facts).started.entry(place).and_modify(|times| *times += 1).or_default()))
    }

    /// The number of this run, from 1.
    pub fn run(&self) -> u32 {
        self.journal.earlier.runs + 1
    }

    /// The earlier record of a unit inside this one.
    fn meet(&self, key: u64) -> Option<&Record> {
        self.journal.earlier.records.get(&key).inspect(|_| _ = lock(&self.facts).met.insert(key))
    }

    /// Whether an earlier run has recorded units inside this one that have yet to come.
    pub fn has_records_ahead(&self) -> bool {
        self.journal
            .earlier
            .records_inside
            .get(&self.key)
            .is_some_and(|all| lock(&self.facts).met.len() < all.len())
    }

    /// Comes ahead of a retry, in which the units inside have the same keys again.
    pub fn start_again(&self) {
        let mut facts = lock(&self.facts);
        facts.started.clear();
        facts.met.clear();
    }

    pub(super) fn begin_group(self: &Arc<Self>, frame: &Frame, key: u64) -> Option<Arc<Self>> {
        self.journal.admits_unit().then(|| self.inside(frame, key, self.floor))
    }

    pub(super) fn end_group(&self, frame: &Frame, items: Option<(usize, u64)>) {
        if items.is_some() {
            self.conclude(frame, None, items);
        }
        self.pass_up(frame.recording());
    }

    /// The number of items and the sum of their hashes, if the group with this key is to be skipped.
    pub(super) fn find_group(&self, key: u64) -> Option<(usize, u64)> {
        self.meet(key).filter(|record| record.run >= self.floor && !record.repeats())?.items
    }

    pub(super) fn skip_group(&self, frame: &Frame, key: u64) -> Result<()> {
        self.meet(key).map_or(Ok(()), |record| self.restore(frame, record))
    }

    /// A hash of the value that `variable` has now.
    fn base_of(&self, frame: &Frame, variable: &Variable) -> u64 {
        hash((self.journal.earlier.salt, frame.get(variable).ok().map(|value| value.to_string())))
    }

    /// A variable that `record` has built on, as with `+=`, and that this run has given another value.
    fn outdated<'a>(&self, frame: &Frame, record: &'a Record) -> Option<&'a Variable> {
        let is_outdated = |(variable, base): &&(Variable, u64)| {
            self.journal.is_renewed(&self.job.pid, &variable.effect())
                && !self.is_restored_sum(variable)
                && self.base_of(frame, variable) != *base
        };
        record.bases.iter().find(is_outdated).map(|(variable, _)| variable)
    }

    /// Puts back what `record` has left. `frame` notes it in this unit, as if the work had been done now.
    fn restore(&self, frame: &Frame, record: &Record) -> Result<()> {
        if let Some(variable) = self.outdated(frame, record) {
            let name = variable.effect();
            let error =
                error!("a subjob that has committed has built on `{name}`, which new work has changed");
            return Err(refusal(error, "the run can't be resumed"));
        }
        self.skip_files(frame, record)?;
        for (variable, value) in
            record.variables.iter().filter(|(variable, _)| !self.is_restored_sum(variable))
        {
            frame.restore(variable, value.clone())?;
            self.journal.note_restored(&self.job.pid, &variable.effect());
        }
        record.in_memory.iter().for_each(|name| self.journal.lose(&self.job.pid, name));
        self.restore_marks(frame, record)?;
        record.held_back.iter().for_each(|reason| frame.hold_back_state(reason));
        if let Some(message) = &record.late_failure {
            lock(&frame.run.late_failure).get_or_insert_with(|| error!("{message}").into());
        }
        let mut facts = lock(&self.facts);
        record
            .bases
            .iter()
            .for_each(|(variable, base)| _ = facts.bases.entry(variable.clone()).or_insert(*base));
        facts.in_memory.extend(record.in_memory.iter().cloned());
        facts.late_failure = facts.late_failure.take().or_else(|| record.late_failure.clone());
        facts.work = facts.work.max(record.work);
        Ok(())
    }

    fn restore_marks(&self, frame: &Frame, record: &Record) -> Result<()> {
        for mark in &record.marks {
            let address = frame.session().state.restore(frame, mark, record.run)?;
            lock(&self.facts).marks.insert(address);
        }
        Ok(())
    }

    /// Records the unit, which has succeeded.
    fn conclude(&self, frame: &Frame, subjob: Option<usize>, items: Option<(usize, u64)>) {
        let mut facts = lock(&self.facts);
        // Another subjob may have committed the connection while this one was writing on it.
        for (_, connection) in std::mem::take(&mut facts.connections) {
            facts.add_transaction(connection.current());
        }
        if facts.changes_objects {
            let objects = std::mem::take(&mut facts.objects);
            facts.in_memory.extend(objects);
        }
        facts.has_lasting_work |= !facts.writers.is_empty();
        let writes = facts.has_lasting_work;
        if writes {
            facts.work = self.run();
        }
        // A unit that only fills a store runs again and reads what is new, but the units that took its rows don't.
        if writes {
            facts.files.inputs.append(&mut lock(&self.journal.held_inputs));
        } else if !facts.in_memory.is_empty() {
            lock(&self.journal.held_inputs).extend(facts.files.inputs.iter().cloned());
        }
        // Running it again gives the items or the child that have failed inside it another try.
        let is_unfinished = facts.held_back.is_some() || facts.late_failure.is_some();
        if frame.recording() != Recording::Each
            || (!writes && (is_unfinished || facts.prefers_repeat) && !facts.has_own_marks)
        {
            return;
        }
        let values =
            facts.variables.iter().filter_map(|variable| Some((variable.clone(), frame.get(variable).ok()?)));
        let mut record = Record {
            key: self.key,
            parent: self.parent.as_ref().map_or(0, |parent| parent.key),
            item: frame.iterator.and(subjob).map(|_| frame.item_key),
            run: self.run(),
            work: facts.work,
            writes,
            variables: values.collect(),
            bases: facts.bases.clone().into_iter().collect(),
            taken: facts.files.taken(),
            in_memory: facts.in_memory.clone(),
            notes: facts.notes.iter().map(|key| (key.clone(), Json::Null)).collect(),
            held_back: facts.held_back.clone(),
            late_failure: facts.late_failure.clone(),
            items,
            ..Record::default()
        };
        record.withhold(&frame.session().console.secrets);
        let is_repeated = record.repeats() || (!writes && (is_unfinished || facts.prefers_repeat));
        if is_repeated && !(record.repeats() && facts.has_own_marks) {
            return;
        }
        record.inputs = std::mem::take(&mut facts.files.inputs);
        let (marks, transactions) = (facts.marks.clone(), facts.transactions.clone());
        drop(facts);
        match marks
            .iter()
            .filter_map(|address| frame.session().state.carry(frame, address).transpose())
            .collect()
        {
            Ok(marks) => record.marks = marks,
            Err(error) => return self.journal.abandon(&error),
        }
        subjob.into_iter().filter(|_| !is_repeated).for_each(|subjob| self.journal.define(frame, subjob));
        // A kill may lose the record of an item that has changed nothing, which saves each one a system call.
        let is_urgent = record.work > 0 || frame.iterator.is_none();
        Waiting { record, is_urgent, transactions }.submit(&self.journal);
    }

    /// Adds what the unit has left to the one around it, whose record stands for all that is inside.
    fn pass_up(&self, recording: Recording) {
        let Some(parent) = self.parent.as_ref().filter(|parent| parent.parent.is_some()) else { return };
        let facts = std::mem::take(&mut *lock(&self.facts));
        let mut outer = lock(&parent.facts);
        let is_same_job = Arc::ptr_eq(&self.job, &parent.job);
        outer
            .in_memory
            .extend(facts.in_memory.into_iter().filter(|name| is_same_job || is_of_whole_run(name)));
        if is_same_job {
            // A variable that the outer unit has set already owes nothing to the value ahead of that unit.
            for (variable, base) in facts.bases {
                if !outer.variables.contains(&variable) {
                    outer.bases.entry(variable).or_insert(base);
                }
            }
            outer.variables.extend(facts.variables);
            outer.late_failure = outer.late_failure.take().or(facts.late_failure);
        }
        outer.files.inputs.extend(facts.files.inputs);
        outer.marks.extend(facts.marks);
        facts.transactions.into_iter().for_each(|transaction| outer.add_transaction(transaction));
        if recording != Recording::Each {
            outer.notes.extend(facts.notes);
        }
        if recording != Recording::Never {
            outer.work = outer.work.max(facts.work);
        }
        if recording == Recording::WithCaller {
            outer.has_lasting_work |= facts.has_lasting_work;
            outer.has_own_marks |= facts.has_own_marks;
        }
    }
}
