//! Variables that the items of a loop build on, as with `context.n += 1`.
//!
//! An item that has moved its file is not listed again, so its record is never met. Such a loop starts with the
//! value that its last recorded item has left, and the items that it skips add nothing.

use indexmap::IndexMap;
use rowmill_sdk::{Result, Variable, error};

use super::{Record, Unit, refusal};
use crate::{run::Frame, threads::lock};

impl Unit {
    /// Comes before `subjob` runs.
    pub(super) fn restore_sums(&self, frame: &Frame, subjob: usize) -> Result<()> {
        let earlier = &self.journal.earlier;
        let Some(keys) = earlier.records_inside.get(&self.key) else { return Ok(()) };
        let records = || keys.iter().filter_map(|key| earlier.records.get(key));
        let components = &frame.job.graph.subjobs[subjob].components;
        let may_lack_items =
            earlier.used_input.is_some() && components.iter().any(|&id| frame.job.component(id).iterates());
        if !may_lack_items || records().any(|record| record.items.is_some() || record.run < self.floor) {
            return Ok(());
        }
        let mut latest = IndexMap::new();
        for record in records() {
            for (variable, value) in &record.variables {
                let adds = !record.repeats() && record.bases.iter().any(|(based, _)| based == variable);
                let (is_sum, last) = latest.entry(variable).or_insert((true, value));
                *is_sum &= adds;
                *last = value;
            }
        }
        let first_base = |variable: &Variable| {
            records()
                .flat_map(|record| &record.bases)
                .find(|(based, _)| based == variable)
                .map(|(_, base)| *base)
        };
        for (variable, (_, value)) in latest.into_iter().filter(|(_, (is_sum, _))| *is_sum) {
            let base = self.base_of(frame, variable);
            // Otherwise new work ahead of the loop has changed the value that the items had started from.
            if first_base(variable) == Some(base) {
                frame.restore(variable, value.clone())?;
                let mut facts = lock(&self.facts);
                facts.bases.entry(variable.clone()).or_insert(base);
                facts.sums.insert(variable.clone());
            }
        }
        Ok(())
    }

    pub(super) fn is_restored_sum(&self, variable: &Variable) -> bool {
        self.parent.as_ref().is_some_and(|parent| lock(&parent.facts).sums.contains(variable))
    }

    /// Fails if the unit, which is about to run despite its `record`, is counted in a sum already.
    pub(super) fn check_adds_once(&self, record: Option<&Record>) -> Result<()> {
        let mut based = record.iter().flat_map(|record| &record.bases).map(|(variable, _)| variable);
        based.find(|variable| self.is_restored_sum(variable)).map_or(Ok(()), |variable| {
            let error = error!("a subjob would add to `{}` a second time", variable.effect());
            Err(refusal(error, "the run can't be resumed"))
        })
    }
}
