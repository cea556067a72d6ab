//! A unit that stands for several items of a loop, each of which a resumed run must know by itself.

use super::{Recording, Unit};
use crate::{
    run::{
        Frame,
        resume::{Input, record::Member},
    },
    threads::lock,
};

impl Unit {
    /// Says that this unit has run `subjob` for the items with these `keys`. A reader has `inputs`, one for each.
    ///
    /// It comes ahead of the commit, so that a long list doesn't lengthen the time in which a kill leaves committed
    /// work with no record. The items count as done only once the unit has its record.
    pub fn note_items(&self, frame: &Frame, subjob: usize, keys: &[u64], inputs: &[Input]) {
        let Some(parent) = self.parent.as_ref().filter(|_| frame.recording() == Recording::Each) else {
            let recorded = inputs.iter().take(keys.len()).filter(|_| frame.recording() != Recording::Never);
            return lock(&self.facts).files.inputs.extend(recorded.cloned());
        };
        if keys.iter().all(|_| self.journal.admits_unit()) {
            let member = |(position, &item_key): (usize, &u64)| Member {
                key: parent.key_inside(frame, subjob, item_key),
                input: inputs.get(position).cloned(),
            };
            self.journal.note_members(self.key, keys.iter().enumerate().map(member).collect());
        }
    }
}
