//! What the rest of the kernel tells a unit, and asks of it, while its subjob runs.

use std::sync::Arc;

use rowmill_sdk::{Effects, JobInfo, Reach, Result, Value, Variable, protocol::Json};

use super::{Connection, Recording, Unit, is_of_whole_run};
use crate::{
    plan::{Blueprint, effects_of},
    run::{Frame, state::Address},
    threads::lock,
};

impl Unit {
    /// Fails if the components need what a skipped unit had left in memory.
    pub fn note_plans(&self, frame: &Frame, plans: &[Arc<Blueprint>]) -> Result<()> {
        for plan in plans {
            let declared = frame.job.component(plan.id).descriptor().map(|descriptor| descriptor.reach);
            let reach = plan.planned.reach.or(declared).unwrap_or_default();
            self.note_files(frame, plan, reach)?;
            if reach == Reach::Writes {
                lock(&self.facts).writers.insert(plan.id);
                if self.journal.is_resumed() && frame.recording() != Recording::Never {
                    self.journal.rechecks.require(frame)?;
                }
            }
            effects_of(plan).try_for_each(|effects| self.note_effects(frame, effects))?;
        }
        Ok(())
    }

    pub fn note_effects(&self, frame: &Frame, effects: &Effects) -> Result<()> {
        let mut facts = lock(&self.facts);
        for name in effects.writes.iter().filter(|name| effects.reads.contains(name)) {
            let variable = match name.split_once('.') {
                Some(("context", name)) => Variable::Context(name.into()),
                Some(("global", key)) => Variable::Global(key.into()),
                _ => continue,
            };
            let base = self.base_of(frame, &variable);
            facts.bases.entry(variable).or_insert(base);
        }
        facts.changes_objects |= effects.opaque;
        facts.in_memory.extend(effects.writes.iter().filter(|name| is_of_whole_run(name)).cloned());
        if !self.journal.is_resumed() {
            return Ok(());
        }
        // An iterator declares that its loop may do anything.
        let mut used = Effects::default();
        used.reads.extend(
            effects.reads.iter().chain(&effects.writes).filter(|name| is_of_whole_run(name)).cloned(),
        );
        self.journal.check_kept(&self.job.pid, |name| used.may_read(name))
    }

    /// `job` is the one that has the variable.
    pub fn note_set(&self, job: &Arc<JobInfo>, variable: &Variable) {
        if self.journal.is_resumed() {
            self.journal.regain(&job.pid, &variable.effect());
        }
        let mut facts = lock(&self.facts);
        if Arc::ptr_eq(job, &self.job) && !facts.variables.contains(variable) {
            facts.variables.insert(variable.clone());
        }
    }

    /// Fails if the variable would have had a value from a skipped unit, which no record holds.
    pub fn note_get(&self, job: &JobInfo, variable: &Variable, value: &Result<Value>) -> Result<()> {
        if let Ok(Value::Handle(_)) = value {
            lock(&self.facts).objects.insert(variable.effect());
        }
        if self.journal.is_resumed() {
            self.journal.check_kept(&job.pid, |name| name == variable.effect())
        } else {
            Ok(())
        }
    }

    /// Notes a use of the value that a job shares under `key`. Fails if a skipped unit has filled it.
    pub fn note_shared(&self, key: &str, fills: bool) -> Result<()> {
        self.check_shared(key)?;
        let name = format!("shared.{key}");
        let mut facts = lock(&self.facts);
        if fills {
            facts.in_memory.insert(name)
        } else {
            facts.objects.insert(name)
        };
        Ok(())
    }

    pub fn check_shared(&self, key: &str) -> Result<()> {
        let is_it = |lost: &str| lost.strip_prefix("shared.") == Some(key);
        if self.journal.is_resumed() { self.journal.check_kept(&self.job.pid, is_it) } else { Ok(()) }
    }

    /// Notes that the component `id` may write on `connection`.
    pub fn note_connection(&self, id: usize, connection: Arc<Connection>) {
        let mut facts = lock(&self.facts);
        facts.add_transaction(connection.current());
        if !facts.connections.iter().any(|(user, known)| *user == id && Arc::ptr_eq(known, &connection)) {
            facts.connections.push((id, connection));
        }
    }

    /// Notes that the component `id` has ended a transaction, after the components that `have_ended` their work.
    pub fn note_transaction_end(
        &self,
        id: usize,
        ended: Option<(&Arc<Connection>, bool)>,
        have_ended: impl Fn(usize) -> bool,
    ) {
        let mut facts = lock(&self.facts);
        facts.writers.remove(&id);
        facts.prefers_repeat = true;
        let Some((connection, is_committed)) = ended else { return };
        facts.connections.retain(|(user, known)| !(Arc::ptr_eq(known, connection) && have_ended(*user)));
        drop(facts);
        connection.end_transaction(&self.journal, is_committed);
    }

    pub fn note_lasting_work(&self) {
        lock(&self.facts).has_lasting_work = true;
    }

    pub fn prefer_repeat(&self) {
        lock(&self.facts).prefers_repeat = true;
    }

    pub fn note_mark(&self, address: Address) {
        let mut facts = lock(&self.facts);
        facts.marks.insert(address);
        facts.has_own_marks = true;
    }

    /// Comes with each failure, ahead of its error branches.
    pub fn hold_back_state(&self, reason: &str) {
        self.journal.change_outputs(|outputs| outputs.settle(true));
        for unit in std::iter::successors(Some(self), |unit| unit.parent.as_deref()) {
            lock(&unit.facts).held_back.get_or_insert_with(|| reason.into());
        }
    }

    pub fn note_late_failure(&self, message: String) {
        lock(&self.facts).late_failure.get_or_insert(message);
    }

    pub fn remember(&self, key: String, note: Json) {
        let mut facts = lock(&self.facts);
        facts.files.note(&key);
        facts.notes.insert(key.clone());
        drop(facts);
        self.journal.remember(key, note);
    }

    /// A unit that runs again doesn't build on its own earlier work.
    pub fn recall(&self, key: &str) -> Option<Json> {
        let (note, author) = self.journal.earlier.notes.get(key)?;
        (*author != Some(self.key)).then(|| note.clone())
    }
}
