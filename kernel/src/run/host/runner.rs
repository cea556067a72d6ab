//! The kernel's answers to a running component.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use rowmill_sdk::{
    Batch, Blob, DateTime, Error, ExchangeRef, Handle, JobInfo, Lifetime, Reach, Result, Runner, TaskRef,
    TransactionRef, Value, Variable,
    control::{ChildJob, ChildOutcome, ContextEntry, Event, Loaded, ProgressRef, Reloaded},
    error,
    language::{Evaluated, HistoryRef},
    memory::{Budget, KeptRef, ReservationRef},
    protocol::Json,
    spread::Role,
};

use super::{ComponentHost, NB_LINE};
use crate::{
    flow::Exchange,
    plan::LockUse,
    problem::Problem,
    run::{child, events, loops::Items, subjob, used_input::Certainty, watch},
    threads::lock,
};

impl Runner for ComponentHost {
    fn job(&self) -> Result<JobInfo> {
        Ok((*self.attempt.frame.run.info).clone())
    }

    fn now(&self) -> Result<DateTime> {
        Ok(self.attempt.frame.run.now())
    }

    fn get(&self, variables: Vec<Variable>) -> Result<Vec<Value>> {
        let frame = &self.attempt.frame;
        let get = |variable| {
            let value = frame.get(variable);
            self.unit().map_or(Ok(()), |unit| unit.note_get(&frame.run.info, variable, &value))?;
            value
        };
        variables.iter().map(get).collect()
    }

    fn set(&self, variable: Variable, value: Value) -> Result<Value> {
        if matches!(&variable, Variable::Global(key) if key.ends_with(NB_LINE))
            && variable == Variable::of(&self.component().name, NB_LINE)
        {
            self.has_set_row_count.store(true, Relaxed);
        }
        let earlier = self.attempt.frame.set(&variable, self.with_real_path(value)?)?;
        Ok(self.keep_earlier(variable, earlier))
    }

    fn remove_global(&self, key: String) -> Result<Value> {
        let earlier = self.attempt.frame.globals.remove(&key);
        let variable = Variable::Global(key);
        self.attempt.frame.note_set(&variable);
        Ok(self.keep_earlier(variable, earlier))
    }

    fn global_keys(&self) -> Result<Vec<String>> {
        Ok(self.attempt.frame.globals.keys())
    }

    fn component(&self) -> Result<String> {
        Ok(self.component().name.clone())
    }

    fn context(&self) -> Result<Vec<ContextEntry>> {
        Ok(self.attempt.frame.run.context.entries())
    }

    fn load_context(&self, name: String, value: Value) -> Result<Loaded> {
        let loaded = self.attempt.frame.run.context.load(&name, value)?;
        // The values may be what was mended before the run is resumed.
        self.unit().inspect(|unit| unit.prefer_repeat());
        if matches!(loaded, Loaded::Set) {
            self.attempt.frame.note_set(&Variable::Context(name));
        }
        Ok(loaded)
    }

    fn print(&self, text: Blob) -> Result<()> {
        self.print_or_hold(&text)
    }

    fn mask(&self, text: String) -> Result<String> {
        Ok(self.attempt.frame.session().console.secrets.mask(&text))
    }

    fn hide(&self, secret: String) -> Result<()> {
        self.attempt.frame.session().console.secrets.hide(&secret);
        Ok(())
    }

    fn publish(&self, mut events: Vec<Event>) -> Result<()> {
        let (frame, origin) = (&self.attempt.frame, Some(self.component().name.as_str()));
        self.attempt.if_tentative(|tentative| {
            let wanted = events.drain(..).filter(|event| frame.run.catchers.listen_to(&event.kind));
            tentative.events.extend(wanted.map(|event| events::stamp(frame, origin, event)));
        });
        if !events.is_empty() {
            events::publish(frame, origin, events);
        }
        Ok(())
    }

    fn events(&self) -> Result<Vec<Event>> {
        Ok(self.attempt.frame.events.as_deref().cloned().unwrap_or_default())
    }

    fn iterate(&self, mut item: Vec<(Variable, Value)>) -> Result<()> {
        for (_, value) in &mut item {
            *value = self.with_real_path(std::mem::take(value))?;
        }
        self.iteration.iterate(item, None)
    }

    fn iterate_rows(
        &self,
        variables: Vec<(Variable, usize)>,
        items: Batch,
    ) -> Result<(usize, Option<Error>)> {
        if variables.iter().any(|(_, column)| *column >= items.columns().len()) {
            return Err(error!("a variable of its loop takes a column that the items lack"));
        }
        let mut done = 0;
        let items = Items { rows: items, variables: &variables, adjust: &|value| self.with_real_path(value) };
        let outcome = self.iteration.iterate_rows(&items, &mut done);
        Ok((done, outcome.err()))
    }

    fn evaluated_ahead(&self) -> Result<Option<Result<Evaluated>>> {
        Ok(lock(&self.evaluated_ahead).pop_front())
    }

    fn history(&self) -> Result<Option<HistoryRef>> {
        Ok(lock(&self.history).clone())
    }

    fn hold_with_rows(&self, value: Handle) -> Result<bool> {
        Ok(crate::flow::hold_with_rows(value))
    }

    fn reload(&self, lookup: Reloaded, variables: Vec<(Variable, Value)>) -> Result<Vec<Batch>> {
        let graph = &self.attempt.frame.job.graph;
        let link = graph.inputs[self.id].get(lookup.0).ok_or_else(|| error!("it has no such lookup"))?;
        let frame = self.attempt.inner_frame();
        variables.into_iter().try_for_each(|(variable, value)| frame.set(&variable, value).map(drop))?;
        let rows = subjob::collect(&frame, graph.subjob_holding(link.from), link.from, &link.port);
        rows.map_err(Problem::into_error)?.drain()
    }

    fn run_job(&self, job: ChildJob) -> Result<ChildOutcome> {
        child::run(&self.attempt, self.id, job)
    }

    fn fail_at_end(&self, error: Error) -> Result<()> {
        let failure = self.component().failure(error);
        let held = self.attempt.if_tentative(|tentative| {
            tentative.late_failure.get_or_insert_with(|| failure.clone());
        });
        if held.is_none() {
            self.attempt.frame.fail_at_end(failure);
        }
        Ok(())
    }

    fn check_stopped(&self) -> Result<()> {
        self.attempt.stop.check()
    }

    fn check_signal(&self) -> Result<()> {
        self.attempt.frame.check_signal()
    }

    fn sleep(&self, duration: Duration) -> Result<()> {
        self.attempt.frame.session().pool.idle(|| watch::sleep(duration, || self.attempt.stop.check()))
    }

    fn enlist(&self, lifetime: Lifetime, transaction: TransactionRef) -> Result<()> {
        if lifetime != Lifetime::Subjob {
            *lock(&self.lasting_transaction) = Some(lifetime);
        }
        self.resources(lifetime).enlist(&self.component().name, transaction);
        Ok(())
    }

    fn undo_rows(&self, rows: Option<u64>) -> Result<()> {
        let run = &self.attempt.frame.run;
        let rows = rows.unwrap_or_else(|| self.delivered.swap(0, Relaxed));
        run.session.stats.roll_back(&run.info.name, &self.component().name, rows);
        Ok(())
    }

    fn note_lasting(&self, what: String) -> Result<()> {
        self.note_lasting_in_job(what, self.attempt.frame.run.info.root_pid.clone())
    }

    fn note_lasting_in_job(&self, what: String, pid: String) -> Result<()> {
        // A store in memory tells of its rows too, and those are gone with the process.
        let is_in_memory = self.reach == Reach::Nothing && self.fills_memory.load(Relaxed);
        self.unit().filter(|_| !is_in_memory).inspect(|unit| unit.note_lasting_work());
        let in_job = self.attempt.outwards().enumerate().filter(|(_, outer)| outer.frame.run.info.pid == pid);
        let reached = match self.reach {
            Reach::Writes => in_job.last().map_or(usize::MAX, |(outermost, _)| outermost + 1),
            // What stays inside the process, such as a buffer, is gone when a child job starts again.
            _ => 1,
        };
        for attempt in self.attempt.outwards().take(reached) {
            attempt.lasting.get_or_init(|| self.named_work(&what));
        }
        self.note_replaceable_beyond(reached, &what);
        Ok(())
    }

    fn note_replaceable(&self, what: String) -> Result<()> {
        self.note_replaceable_beyond(1, &what);
        Ok(())
    }

    fn note_transaction_end(&self, key: String, is_committed: bool) -> Result<()> {
        let Some(unit) = self.unit() else { return Ok(()) };
        let connection =
            self.attempt.find_shared(&key).and_then(|shared| self.attempt.find_connection(&shared));
        let upstream = self.attempt.frame.job.graph.upstream_of(self.id);
        let ended = connection.as_ref().map(|connection| (connection, is_committed));
        unit.note_transaction_end(self.id, ended, |user| upstream.contains(&user));
        Ok(())
    }

    fn note_auto_commit(&self, key: String) -> Result<()> {
        let shared = self.attempt.find_shared(&key);
        for resources in self.attempt.visible_resources() {
            lock(&resources.connections).retain(|(known, _)| Some(known) != shared.as_ref());
        }
        Ok(())
    }

    fn remember(&self, key: String, fact: Json) -> Result<()> {
        if let Some(unit) = self.unit() {
            unit.remember(key, fact);
        }
        Ok(())
    }

    fn recall(&self, key: String) -> Result<Option<Json>> {
        Ok(self.unit().and_then(|unit| unit.recall(&key)))
    }

    fn note_output(&self, place: String, name: String, fact: Json) -> Result<Json> {
        let writer = || self.attempt.frame.full_name(&self.component().name);
        Ok(self.unit().map_or(Json::Null, |unit| unit.note_output(&place, &name, writer(), fact)))
    }

    fn unchecked_outputs(&self, place: String) -> Result<Vec<(String, Json)>> {
        let journal = self.attempt.frame.session().journal.get();
        Ok(journal.map(|journal| journal.rechecks.unchecked_at(&place)).unwrap_or_default())
    }

    fn note_outputs_checked(&self, place: String, loss: Option<Error>) -> Result<()> {
        if let Some(journal) = self.attempt.frame.session().journal.get() {
            journal.rechecks.note_checked(&place, loss);
        }
        Ok(())
    }

    fn at_failure(&self, task: TaskRef) -> Result<()> {
        if let Some(journal) = self.attempt.frame.session().journal.get() {
            journal.rechecks.add_task(task);
        }
        Ok(())
    }

    fn note_no_new_rows(&self) -> Result<()> {
        lock(&self.attempt.exhausted).insert(self.id);
        Ok(())
    }

    fn has_no_new_rows(&self) -> Result<bool> {
        Ok(self.attempt.has_no_new_rows(self.id))
    }

    fn may_take_files_later(&self) -> Result<bool> {
        Ok(self.attempt.outwards().any(|attempt| attempt.frame.may_take_files_later()))
    }

    fn may_be_retried(&self) -> Result<bool> {
        Ok(self.attempt.outwards().flat_map(|attempt| &attempt.retries).any(|allowance| allowance.has_left()))
    }

    fn outermost_loop(&self) -> Result<Option<String>> {
        let loops = self.attempt.outwards().filter_map(|attempt| {
            let frame = &attempt.frame;
            Some(frame.full_name(&frame.job.component(frame.iterator?).name))
        });
        Ok(loops.last())
    }

    fn note_input_used_up(&self, what: String) -> Result<()> {
        if matches!(self.attempt.frame.job.lock_use(self.id), Some(LockUse::Takes | LockUse::Releases)) {
            return Ok(());
        }
        self.unit().inspect(|unit| unit.note_lasting_work());
        lock(&self.attempt.takers).insert(self.id);
        self.attempt.note_used_input(self.id, &what, Certainty::Told)
    }

    fn flag_if_input_is_used_up(&self, flag: String) -> Result<()> {
        // A catcher's file holds the events of one run, and none of its input.
        if self.attempt.frame.events.is_some() && std::path::Path::new(&flag).is_absolute() {
            return Ok(());
        }
        self.attempt.frame.session().journal.get().inspect(|journal| journal.note_flag(flag.as_ref(), true));
        self.attempt.frame.run.used_input.add_flag(flag.into())
    }

    fn read_flag(&self, flag: String) -> Result<Option<String>> {
        match self.attempt.frame.job.lock_use(self.id) {
            Some(_) => Ok(None),
            None => self.attempt.frame.run.used_input.read_flag(flag.as_ref()),
        }
    }

    fn lower_flag(&self, flag: String) -> Result<()> {
        self.attempt.frame.session().journal.get().inspect(|journal| journal.note_flag(flag.as_ref(), false));
        self.attempt.frame.run.used_input.lower_flag(flag.as_ref())
    }

    fn follows_failure(&self) -> Result<bool> {
        Ok(self.attempt.frame.outwards().any(|frame| frame.follows_failure))
    }

    fn uncommitted_writer(&self) -> Result<Option<String>> {
        Ok(self.attempt.outwards().find_map(|attempt| attempt.writer.get().cloned()))
    }

    fn loop_position(&self) -> Result<Vec<usize>> {
        let in_loops = self.attempt.frame.outwards().filter(|frame| frame.iterator.is_some());
        Ok(in_loops.map(|frame| frame.item_number).collect())
    }

    fn note_shared_output(&self, name: String, replaces: bool) -> Result<()> {
        let frame = &self.attempt.frame;
        if let Some(journal) = frame.session().journal.get() {
            journal.note_shared_output(&name, replaces, &frame.full_name(&self.component().name));
        }
        Ok(())
    }

    fn find_shared(&self, key: String) -> Result<Option<Handle>> {
        let shared = self.attempt.find_shared(&key);
        if let Some(unit) = self.unit() {
            unit.check_shared(&key)?;
            let written = shared.as_ref().filter(|_| self.reach == Reach::Writes);
            if let Some(connection) = written.and_then(|shared| self.attempt.find_connection(shared)) {
                unit.note_connection(self.id, connection);
            }
        }
        Ok(shared)
    }

    fn share(&self, lifetime: Lifetime, key: String, value: Handle) -> Result<Handle> {
        let key_of_job = (lifetime == Lifetime::Job).then(|| key.clone());
        let found =
            lock(&self.resources(lifetime).shared).entry(key).or_insert_with(|| value.clone()).clone();
        key_of_job.map_or(Ok(()), |key| self.note_shared(&key, &value, &found))?;
        Ok(found)
    }

    fn unshare(&self, key: String) -> Result<()> {
        self.attempt.visible_resources().find_map(|resources| lock(&resources.shared).remove(&key));
        Ok(())
    }

    fn service(&self, name: String) -> Result<Option<Handle>> {
        self.attempt.frame.job.service(self.id, &name, &self.attempt.frame.run.info)
    }

    fn load_state(&self, scope: Option<String>) -> Result<Option<Json>> {
        self.attempt.frame.session().state.load(&self.attempt, self.id, scope.as_deref())
    }

    fn save_state(&self, scope: Option<String>, state: Json) -> Result<()> {
        self.attempt.frame.session().state.save(&self.attempt, self.id, scope.as_deref(), state)
    }

    fn track_state(&self, scope: Option<String>, progress: ProgressRef) -> Result<()> {
        self.attempt.frame.session().state.track(&self.attempt, self.id, scope.as_deref(), progress)
    }

    fn hold_back_state(&self, reason: String) -> Result<()> {
        self.attempt.frame.hold_back_state(&reason);
        Ok(())
    }

    fn keep(&self, rows: Batch) -> Result<KeptRef> {
        self.attempt.frame.session().memory.keep(rows).map(KeptRef::new)
    }

    fn spill(&self, rows: Batch) -> Result<KeptRef> {
        self.attempt.stop.check()?;
        self.attempt.frame.session().memory.spill(&rows).map(KeptRef::new)
    }

    fn exchange(&self, partitions: usize) -> Result<ExchangeRef> {
        Ok(ExchangeRef::new(Exchange::new(&self.attempt.frame.session().memory, partitions)))
    }

    fn reserve(&self) -> Result<ReservationRef> {
        Ok(ReservationRef::new(self.attempt.frame.session().memory.reserve()))
    }

    fn budget(&self) -> Result<Budget> {
        Ok(self.attempt.frame.session().memory.budget())
    }

    fn wanted_columns(&self, port: usize) -> Result<Vec<bool>> {
        self.wanted
            .get(port)
            .cloned()
            .ok_or_else(|| error!("which columns are wanted is not known until rows move"))
    }

    fn favours_bulk(&self) -> Result<bool> {
        Ok(self.favours_bulk)
    }

    fn role(&self) -> Result<Role> {
        Ok(lock(&self.role).clone())
    }

    fn spread(&self, count: usize, task: TaskRef) -> Result<()> {
        let attempt = self.attempt.clone();
        self.attempt.frame.session().pool.spread(count, usize::MAX, move |part| {
            attempt.frame.check_signal()?;
            task.run(part)
        })
    }
}
