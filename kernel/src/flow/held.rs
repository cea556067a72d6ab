//! Values that a pack needs for as long as some rows are in the subjob, such as objects that a column names.

use std::cell::RefCell;

use rowmill_sdk::Handle;

thread_local! {
    /// Those of the morsel that this thread carries. There is no list if its rows' values may outlive it.
    static HELD: RefCell<Option<Vec<Handle>>> = const { RefCell::new(None) };
}

/// Holds `value` until this thread's morsel ends, if that is the end of its rows. Gives whether it does.
pub fn hold_with_rows(value: Handle) -> bool {
    HELD.with_borrow_mut(|held| held.as_mut().map(|held| held.push(value)).is_some())
}

/// Carries one morsel, and then lets go of what was held for it.
pub(super) fn holding(is_end_of_rows: bool, carry: impl FnOnce()) {
    let outer = HELD.replace(is_end_of_rows.then(Vec::new));
    carry();
    drop(HELD.replace(outer));
}
