//! How many items run together.

use std::time::Duration;

/// Fewer items than this run singly, since a group costs as much as a few of them.
pub const SMALLEST_GROUP: usize = 8;
/// A group's rows show only when it commits, so slow items form smaller groups.
const LONGEST_GROUP: Duration = Duration::from_secs(1);

/// Groups shrink towards an item that goes wrong, and grow again after it.
pub struct Pace {
    /// The most items that are worth the risk of an undone group.
    trusted: usize,
    /// How many items would take [`LONGEST_GROUP`], at the speed of the latest.
    timely: usize,
    /// How many items must run singly before the next group.
    singly: usize,
    /// What `singly` becomes when even the smallest group is undone.
    pause: usize,
}

impl Default for Pace {
    fn default() -> Self {
        Self { trusted: usize::MAX, timely: 0, singly: 0, pause: SMALLEST_GROUP }
    }
}

impl Pace {
    /// The size of the next group, which is `most` or fewer. Gives nothing if the next item is to run singly.
    pub fn next_group(&self, most: usize) -> Option<usize> {
        let count = most.min(self.trusted).min(self.timely);
        (self.singly == 0 && count >= SMALLEST_GROUP).then_some(count)
    }

    pub fn note_single(&mut self, time: Duration) {
        self.singly = self.singly.saturating_sub(1);
        self.note_speed(1, time);
    }

    pub fn note_done(&mut self, items: usize, time: Duration) {
        self.trusted = self.trusted.saturating_mul(2);
        self.pause = SMALLEST_GROUP;
        self.note_speed(items, time);
    }

    pub fn note_undone(&mut self, items: usize) {
        self.trusted = (items / 4).max(SMALLEST_GROUP);
        if items <= SMALLEST_GROUP {
            self.singly = self.pause;
            self.pause = self.pause.saturating_mul(2);
        }
    }

    /// Only so many of a group's `items` were `done`. Work on the others is wasted, so the next is about twice that.
    pub fn note_cut_short(&mut self, items: usize, done: usize) {
        self.note_undone(items.min(8 * done));
    }

    fn note_speed(&mut self, items: usize, time: Duration) {
        self.timely = (items as f64 * LONGEST_GROUP.div_duration_f64(time)) as usize;
    }
}
