//! For a component that can serve many items of a loop in one run of its subjob.

use crate::{Error, Plan, interface};

interface! {
    /// Takes what has come of the items of a [`Role::Items`](crate::spread::Role::Items).
    #[doc(hidden)]
    pub trait ItemsOutcome => ItemsOutcomeRef {
        /// The first `done` items have succeeded. The next has failed with `failure`, or else was not tried.
        fn report(done: usize, failure: Option<Error>) -> ();
    }
}

impl Plan {
    /// Declares that a component with no input can do its work for many items of a loop in one run. It then gets
    /// a [`Role::Items`](crate::spread::Role::Items), and its [recipe](Plan::recipe)'s results for all of them.
    /// It must stop at the first item that fails, and keep the work of those before.
    pub fn repeats_for_items(&self) {
        self.planned.borrow_mut().repeats_for_items = true;
    }

    /// Declares that a source would be planned the same whichever local file its path `setting` named, and that
    /// it only reads that file. A loop then starts this plan for the file of each item, which it gives as a
    /// [`Role::ItemFile`](crate::spread::Role::ItemFile), and sends the rows of many items through one run of the subjob.
    pub fn reads_item_file(&self, setting: &str) {
        self.planned.borrow_mut().item_file = Some(setting.into());
    }
}
