//! Work that a resumed run would do twice, leave undone, or do to rows that it has not read.

use std::collections::BTreeSet;

use rowmill_sdk::{Reach, Result, error};

use super::{Record, Recording, Unit, data_with_loops, place_of};
use crate::{
    job::When,
    plan::Data,
    run::{
        Frame,
        resume::{hash, recheck::distrust},
    },
    threads::lock,
};

impl Unit {
    fn is_wary(&self) -> bool {
        self.journal.is_resumed() && !self.journal.trusts_outputs
    }

    /// Notes what `subjob`, which is skipped, had read.
    pub(super) fn note_skipped(&self, frame: &Frame, subjob: usize) {
        let key = hash((&frame.job.file.path, subjob));
        lock(&self.journal.skipped_data).entry(key).or_insert_with(|| data_with_loops(frame, subjob));
    }

    /// Comes before `subjob` runs, with its earlier `record` if new work has made that void.
    pub(super) fn check_hazards(&self, frame: &Frame, subjob: usize, record: Option<&Record>) -> Result<()> {
        if !self.is_wary() || frame.recording() == Recording::Never {
            return Ok(());
        }
        let components = &frame.job.graph.subjobs[subjob].components;
        let name = || frame.full_name(&frame.job.component(components[0]).name);
        let data = self.journal.data_of(frame, subjob, || Data::of(&frame.job, components.iter().copied()));
        // Behind a mark, it gets only new rows.
        if record.is_some_and(|record| record.writes && record.marks.is_empty())
            && let Some(output) = data.appended_unless_cleared(&self.journal.data_so_far())
        {
            let error = error!(
                "`{}` has committed and must run again after new work, which would add its rows to {output} twice",
                name()
            );
            return Err(distrust(error, "remove the rows that it has added"));
        }
        let was_read = |table: &&str| {
            lock(&self.journal.skipped_data)
                .values()
                .any(|data| data.read_tables().any(|read| read == *table))
        };
        let is_own = |table: &&str| self.journal.has_table(hash((self.journal.earlier.salt, *table)));
        match data.swept_tables().filter(was_read).find(|table| !is_own(table)) {
            Some(table) => {
                let error = error!(
                    "`{}` would change rows that have come into `{table}` since skipped work read it",
                    name()
                );
                Err(distrust(error, "set aside any such rows until the next run"))
            }
            None => Ok(()),
        }
    }

    /// Comes after the loop of `subjob`. Fails if an item that was partly done is no longer listed, as when the
    /// loop had moved its file ahead of the failure.
    pub(super) fn check_items_finished(&self, frame: &Frame, subjob: usize) -> Result<()> {
        let (earlier, graph) = (&self.journal.earlier, &frame.job.graph);
        let Some(keys) = earlier.records_inside.get(&self.key).filter(|_| self.is_wary()) else {
            return Ok(());
        };
        let facts = lock(&self.facts);
        let unlisted = keys.iter().filter(|key| !facts.met.contains(key)).map(|key| &earlier.records[key]);
        let items: BTreeSet<u64> =
            unlisted.filter_map(|record| record.item.filter(|_| record.work > 0)).collect();
        let items = items.into_iter().filter(|item| !facts.items.contains(item));

        let components =
            |subjob: usize| graph.subjobs[subjob].components.iter().map(|&id| frame.job.component(id));
        let bodies = graph.subjobs[subjob].fires.iter().filter(|firing| {
            firing.when == When::EachItem
                && !frame
                    .job
                    .component(firing.holder)
                    .descriptor()
                    .is_some_and(|descriptor| descriptor.gathers)
        });
        let mut due = Vec::from_iter(bodies.map(|firing| firing.target));
        let mut position = 0;
        while let Some(&next) = due.get(position) {
            for firing in &graph.subjobs[next].fires {
                let is_certain = matches!(firing.when, When::SubjobOk | When::ComponentOk | When::AllOk)
                    && firing.condition.is_none();
                due.extend(Some(firing.target).filter(|target| is_certain && !due.contains(target)));
            }
            position += 1;
        }
        due.retain(|&subjob| {
            components(subjob).any(|component| {
                component.descriptor().is_some_and(|descriptor| descriptor.reach == Reach::Writes)
                    || component.settings.table().is_ok_and(|settings| settings.contains_key("job"))
            })
        });
        for item in items {
            let is_recorded = |subjob| {
                earlier.records.contains_key(&hash((place_of(frame, self.key, item, subjob), 0_u32)))
            };
            // A commit leaves no record, but then a subjob that follows it has one.
            let is_undone = |&&subjob: &&usize| !graph.reached_from([subjob]).into_iter().any(is_recorded);
            if let Some(undone) = due.iter().find(is_undone).and_then(|&subjob| components(subjob).next()) {
                let name = frame.full_name(&undone.name);
                let error = error!(
                    "an item that was partly done is no longer listed, so `{name}` would never run for it"
                );
                return Err(distrust(error, "do the rest of that item by hand"));
            }
        }
        Ok(())
    }
}
